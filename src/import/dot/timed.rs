//! LearnLib's Mealy machines with local timers.

use super::parse::{Key, Node};
use super::start::Link;
use crate::import::automaton::{Arc, Automaton, Cause};
use crate::import::{Parsed, error, error_with_help, over_limit};
use crate::model::Reading;
use crate::time::Nanos;

const MOST_TIMERS: usize = 200;
/// How these machines write that there is no output.
pub const TIMED_SILENCE: &str = "void";

/// Reads each state's `timers="a=3500,b=5000"`.
pub fn add_timers(automaton: &mut Automaton, nodes: &[&Node<'_>], reading: &Reading) -> Parsed<()> {
    let unit = reading.time_unit.unwrap_or(crate::import::DEFAULT_TIME_UNIT);
    for (state, node) in automaton.states.iter_mut().zip(nodes) {
        for setting in list(&node.attributes.text(Key::Timers)) {
            let length = |count: &str| count.trim().parse::<i64>().ok()?.checked_mul(unit.0).map(Nanos);
            let parsed =
                setting.split_once('=').and_then(|(name, count)| Some((name.trim(), length(count)?)));
            let Some((name, length)) = parsed.filter(|&(_, it)| Nanos::ZERO < it && it <= Nanos::LONGEST)
            else {
                let help = "write it as `a=3500`, with a whole number above 0 that comes to 10 years at most";
                return Err(error_with_help(node.span, format!("`{setting}` sets no timer"), help));
            };
            let timer = automaton.timers.number(&crate::model::printable(name), node.span);
            if timer as usize == MOST_TIMERS {
                return Err(over_limit(node.span, MOST_TIMERS, "timers"));
            }
            if state.timers.iter().any(|&(it, _)| it == timer) {
                return Err(error(node.span, format!("this state sets the timer `{name}` twice")));
            }
            state.timers.push((timer, length));
        }
    }
    Ok(())
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|it| !it.is_empty())
}

/// For the reader, an output can be followed by the timers that start, as in `{a↦4}`.
pub fn without_settings(output: &str) -> &str {
    output
        .rsplit_once('{')
        .filter(|(_, settings)| settings.contains('↦'))
        .map_or(output, |(bare, _)| bare.trim())
}

/// The timer that an input such as `to[a]` stands for.
pub fn timeout(automaton: &Automaton, link: &Link<'_>, input: &str) -> Parsed<Option<Cause>> {
    let Some(name) = input.strip_prefix("to[").and_then(|it| it.strip_suffix(']')) else { return Ok(None) };
    let state = &automaton.states[link.from as usize];
    match automaton.timers.find(name.trim()).filter(|timer| state.timers.iter().any(|(it, _)| it == timer)) {
        Some(timer) => Ok(Some(Cause::Timeout(timer))),
        None => Err(error(link.span, format!("the state `{}` has no timer `{name}`", state.name))),
    }
}

/// A loop restarts all of its state's timers or none. A timer that has expired starts again in either case.
pub fn restarts(automaton: &Automaton, link: &Link<'_>, cause: Cause) -> Parsed<bool> {
    let mut named: Vec<_> = list(&link.resets.map(|it| it.text()).unwrap_or_default())
        .map(|it| automaton.timers.find(it))
        .collect();
    if link.from != link.to || named.is_empty() {
        return Ok(link.from != link.to);
    }
    let mut all: Vec<_> =
        automaton.states[link.from as usize].timers.iter().map(|&(it, _)| Some(it)).collect();
    named.sort_unstable();
    all.sort_unstable();
    match cause {
        _ if named == all => Ok(true),
        Cause::Timeout(timer) if named == [Some(timer)] => Ok(false),
        _ => Err(error(
            link.span,
            "a loop must reset all timers of its state, or only the one that has expired",
        )),
    }
}

/// In these machines, an input without an edge is ignored.
pub fn complete(automaton: &mut Automaton) -> Parsed<()> {
    let written: foldhash::HashSet<_> = automaton
        .arcs
        .iter()
        .filter_map(|arc| if let Cause::Input(input) = arc.cause { Some((arc.from, input)) } else { None })
        .collect();
    for state in 0..automaton.states.len() as u32 {
        for input in (0..automaton.inputs.count() as u32).filter(|&input| !written.contains(&(state, input)))
        {
            automaton.add_arc(Arc::new(
                state,
                (Cause::Input(input), None),
                state,
                automaton.states[state as usize].span,
            ))?;
        }
    }
    Ok(())
}
