//! A file's own graph, whatever its syntax.

use foldhash::HashMap;

use super::{LONGEST_LABEL, MOST_STATES, MOST_TRANSITIONS, Parsed, error, error_with_help, over_limit};
use crate::model::{Diagnostic, Reading, Span, printable};
use crate::time::Nanos;

#[derive(Debug, Default)]
pub struct Automaton {
    /// Whether it is a transition system, whose arcs have an input or an output but never both.
    pub is_system: bool,
    pub states: Vec<State>,
    /// The first is state 0.
    pub starts: Vec<u32>,
    /// By source, then by cause.
    pub arcs: Vec<Arc>,
    pub inputs: Labels,
    pub outputs: Labels,
    pub timers: Labels,
    /// One edge of the file can stand for several arcs.
    pub written_transitions: usize,
    /// Whether any label shows its own direction.
    pub has_marks: bool,
    /// About the first label that has no direction. Such labels are among the outputs.
    pub undirected: Option<Diagnostic>,
    /// About the options that name labels which the file lacks.
    pub unused_options: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug, Default)]
pub struct State {
    pub name: String,
    /// The timers that run here, with their lengths.
    pub timers: Vec<(u32, Nanos)>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Arc {
    pub from: u32,
    pub to: u32,
    pub cause: Cause,
    pub output: Option<u32>,
    /// Whether it stops all timers and starts those of its target.
    pub restarts: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Input(u32),
    Timeout(u32),
    /// The device's own choice. Without an output it is an internal step.
    Own,
    /// One window of silence, at rest or at work.
    Delta,
    Tick,
}

/// Texts, numbered in the order in which they first appear.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    all: Vec<(String, Span)>,
    numbers: HashMap<String, u32>,
}

impl Labels {
    pub fn number(&mut self, text: &str, at: Span) -> u32 {
        self.find(text).unwrap_or_else(|| {
            self.numbers.insert(text.to_owned(), self.all.len() as u32);
            self.all.push((text.to_owned(), at));
            self.all.len() as u32 - 1
        })
    }

    pub fn find(&self, text: &str) -> Option<u32> {
        self.numbers.get(text).copied()
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn text(&self, number: u32) -> &str {
        &self.all[number as usize].0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Span)> {
        self.all.iter().map(|(text, at)| (&text[..], *at))
    }
}

impl Arc {
    pub fn new(from: u32, (cause, output): (Cause, Option<u32>), to: u32, span: Span) -> Self {
        Self { from, to, cause, output, restarts: from != to, span }
    }
}

impl Automaton {
    pub fn require_directions(&self) -> Parsed<()> {
        self.undirected.clone().map_or(Ok(()), |error| Err(error.into()))
    }

    pub fn require_options(&self) -> Parsed<()> {
        self.unused_options.first().map_or(Ok(()), |error| Err(error.clone().into()))
    }

    pub fn add_state(&mut self, name: &str, span: Span) -> Parsed<u32> {
        if self.states.len() == MOST_STATES {
            return Err(over_limit(span, MOST_STATES, "states"));
        }
        self.states.push(State { name: printable(name), timers: Vec::new(), span });
        Ok(self.states.len() as u32 - 1)
    }

    pub fn add_arc(&mut self, arc: Arc) -> Parsed<()> {
        if self.arcs.len() == MOST_TRANSITIONS {
            return Err(over_limit(arc.span, MOST_TRANSITIONS, "transitions"));
        }
        self.arcs.push(arc);
        Ok(())
    }

    pub(super) fn arcs_from(&self, state: u32) -> &[Arc] {
        let first = self.arcs.partition_point(|arc| arc.from < state);
        &self.arcs[first..first + self.arcs[first..].partition_point(|arc| arc.from == state)]
    }

    /// Checks the labels, and puts states and arcs in order.
    pub fn finished(mut self, reading: &Reading) -> Parsed<Self> {
        for (text, at) in self.inputs.iter().chain(self.outputs.iter()) {
            if text.len() > LONGEST_LABEL {
                return Err(over_limit(at, LONGEST_LABEL, "bytes in a label"));
            }
            if text.is_empty() || text.contains(|c: char| c.is_control() && c != '\t') {
                let fault = if text.is_empty() { "is empty" } else { "holds a control character" };
                return Err(error(at, format!("this label {fault}, so it cannot travel as a line of text")));
            }
        }
        if let Some(reset) = &reading.reset
            && let Some((_, at)) = self.inputs.iter().find(|(text, _)| text == reset)
        {
            let help = "leave `--reset` out, or name a line that is not in the model";
            return Err(error_with_help(
                at,
                format!("the reset line `{reset}` is an input of the model"),
                help,
            ));
        }
        let start = *self.starts.first().ok_or_else(|| Diagnostic::error("the model has no start"))?;
        self.states[..=start as usize].rotate_right(1);
        let ends = self.arcs.iter_mut().flat_map(|arc| [&mut arc.from, &mut arc.to]);
        for state in ends.chain(&mut self.starts) {
            *state = if *state == start { 0 } else { *state + u32::from(*state < start) };
        }
        // Most files list their edges by source, which leaves the first sort nothing to do.
        self.arcs.sort_by_key(|arc| arc.from);
        self.arcs.chunk_by_mut(|a, b| a.from == b.from).for_each(|arcs| arcs.sort_by_key(|arc| arc.cause));
        self.warn_of_unreached_states();
        Ok(self)
    }

    fn warn_of_unreached_states(&mut self) {
        let (mut is_reached, mut waiting) = (vec![false; self.states.len()], self.starts.clone());
        while let Some(state) = waiting.pop() {
            if !std::mem::replace(&mut is_reached[state as usize], true) {
                waiting.extend(
                    self.arcs_from(state).iter().map(|arc| arc.to).filter(|&it| !is_reached[it as usize]),
                );
            }
        }
        let mut unreached = self.states.iter().zip(is_reached).filter(|(_, is_reached)| !is_reached);
        let Some((first, _)) = unreached.next() else { return };
        let text = match unreached.count() {
            0 => format!("the state `{}` is never reached", first.name),
            more => format!("the state `{}` and {more} more are never reached", first.name),
        };
        let start = format!("the model starts in `{}`", self.states[0].name);
        self.warnings.push(Diagnostic::warning(text).at(first.span).note(start));
    }
}
