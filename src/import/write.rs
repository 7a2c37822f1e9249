//! An automaton as the text of a DOT or `.aut` file.

use std::fmt::{self, Write};

use super::Format;
use super::automaton::{Arc, Automaton, Cause};
use super::dot::TIMED_SILENCE;
use super::lts::{Action, Lts};
use crate::model::Span;
use crate::time::Nanos;

impl Format {
    /// Timers are written as so many of `unit`.
    pub fn text(self, automaton: &Automaton, unit: Nanos) -> String {
        let mut text = String::new();
        let _ = match self {
            Self::Dot => dot(automaton, unit, &mut text),
            Self::Aut => aut(automaton, &mut text),
        };
        text
    }
}

fn label(automaton: &Automaton, action: Action) -> String {
    match action {
        Action::Input(input) => format!("?{}", automaton.inputs.text(input)),
        Action::Output(output) if automaton.undirected.is_some() => automaton.outputs.text(output).to_owned(),
        Action::Output(output) => format!("!{}", automaton.outputs.text(output)),
        Action::Delta => "delta".to_owned(),
        Action::Tick => "Tick".to_owned(),
        Action::Internal => "tau".to_owned(),
    }
}

fn aut(automaton: &Automaton, out: &mut String) -> fmt::Result {
    let mut lts = Lts::of(automaton);
    let start = if lts.starts.len() == 1 { 0 } else { lts.add_state(None) };
    for to in automaton.starts.iter().filter(|_| start != 0) {
        lts.add_step(start, Action::Internal, *to, Span::default());
    }
    writeln!(out, "des ({start}, {}, {})", lts.steps.len(), lts.states.len())?;
    lts.steps.iter().try_for_each(|step| {
        writeln!(
            out,
            "({}, \"{}\", {})",
            step.from,
            label(automaton, step.action).replace('"', "\\\""),
            step.to
        )
    })
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// In the style that LearnLib and AALpy read.
fn dot(automaton: &Automaton, unit: Nanos, out: &mut String) -> fmt::Result {
    writeln!(out, "digraph model {{")?;
    for (index, state) in automaton.states.iter().enumerate() {
        let timer = |&(timer, length): &(u32, Nanos)| {
            format!("{}={}", automaton.timers.text(timer), length.0 / unit.0)
        };
        let timers = Vec::from_iter(state.timers.iter().map(timer)).join(",");
        let timers = if timers.is_empty() { timers } else { format!(", timers={}", quoted(&timers)) };
        writeln!(out, "s{index} [label={}{timers}];", quoted(&state.name))?;
    }
    for arc in &automaton.arcs {
        writeln!(
            out,
            "s{} -> s{} [label={}{}];",
            arc.from,
            arc.to,
            edge_label(automaton, arc),
            resets(automaton, arc)
        )?;
    }
    for (index, start) in automaton.starts.iter().enumerate() {
        writeln!(out, "__start{index} [label=\"\", shape=none];\n__start{index} -> s{start} [label=\"\"];")?;
    }
    writeln!(out, "}}")
}

fn edge_label(automaton: &Automaton, arc: &Arc) -> String {
    let input = match arc.cause {
        Cause::Input(input) if !automaton.is_system => automaton.inputs.text(input).to_owned(),
        Cause::Timeout(timer) => format!("to[{}]", automaton.timers.text(timer)),
        _ => return quoted(&label(automaton, arc.actions().0)),
    };
    let silence = if automaton.timers.count() > 0 { TIMED_SILENCE } else { "" };
    let output = arc.output.map_or(silence, |output| automaton.outputs.text(output));
    if !input.contains('/') {
        return quoted(&format!("{input}/{output}"));
    }
    let [input, output] =
        [&input[..], output].map(|it| it.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    format!("<<table border=\"0\"><tr><td>{input}</td><td>/</td><td>{output}</td></tr></table>>")
}

fn resets(automaton: &Automaton, arc: &Arc) -> String {
    let timers = automaton.states[arc.to as usize].timers.iter().filter(|_| arc.restarts);
    let names = Vec::from_iter(timers.map(|&(timer, _)| automaton.timers.text(timer))).join(",");
    if names.is_empty() { names } else { format!(", resets={}", quoted(&names)) }
}
