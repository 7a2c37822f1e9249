//! A model of a Mealy or Moore machine: its own states, and a handler for each input or timer in each.

use super::Parsed;
use super::automaton::{Arc, Automaton, Cause};
use super::code::{Builder, choice};
use crate::model::{Expr, InputId, Model, Op, Reading, StateId, TimerId, Trigger};

pub fn model(automaton: &Automaton, reading: &Reading) -> Parsed<Model> {
    let mut builder = Builder::new(automaton, reading);
    for state in &automaton.states {
        builder.add_state(state.name.clone(), state.span)?;
    }
    automaton.timers.iter().for_each(|(name, span)| builder.add_timer(name, false, span));
    builder.model.machine.transitions.reserve(automaton.arcs.len());
    builder.model.machine.code.reserve(2 * automaton.arcs.len() + 1);
    choice(&mut builder, &automaton.starts, &|builder, &start| {
        start_timers(builder, automaton, start, |_| true);
        builder.push(Op::Goto(start));
        Ok(())
    })?;
    for arcs in automaton.arcs.chunk_by(|a, b| (a.from, a.cause) == (b.from, b.cause)) {
        let trigger = match arcs[0].cause {
            Cause::Input(input) => Trigger::Input(InputId(input)),
            Cause::Timeout(timer) => Trigger::Timer(TimerId(timer)),
            Cause::Own | Cause::Delta | Cause::Tick => Trigger::May,
        };
        builder.begin_handler(StateId(arcs[0].from), trigger, Vec::new(), arcs[0].span);
        choice(&mut builder, arcs, &|builder, arc| {
            take(builder, automaton, arc);
            Ok(())
        })?;
    }
    Ok(builder.finish())
}

fn take(builder: &mut Builder, automaton: &Automaton, arc: &Arc) {
    arc.output.into_iter().for_each(|output| builder.emit(output, None, arc.span));
    if arc.restarts {
        automaton.states[arc.from as usize].timers.iter().for_each(|&(timer, _)| builder.stop(timer));
    }
    start_timers(builder, automaton, arc.to, |timer| arc.restarts || arc.cause == Cause::Timeout(timer));
    builder.push(Op::Goto(arc.to));
}

fn start_timers(builder: &mut Builder, automaton: &Automaton, state: u32, is_due: impl Fn(u32) -> bool) {
    let state = &automaton.states[state as usize];
    for &(timer, length) in state.timers.iter().filter(|(timer, _)| is_due(*timer)) {
        builder.start(timer, [length; 2].map(|it| Expr::Const(it.0.into())), state.span);
    }
}
