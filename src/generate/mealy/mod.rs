//! The methods for models that are deterministic Mealy machines: those of PHACT, and complete suites.

mod complete;
mod expand;
mod outputs;
mod tours;

use clap::{Args, value_parser};

pub(super) use complete::{complete, if_affordable};
pub use expand::Expanded;
pub(super) use tours::{partitioned_tour, random, transition_tour};

use super::{Error, Request, Sink};
use crate::explorer::Graph;
use crate::fsm::{Input, Mealy, Separators, State};
use crate::report::{counted, thousands};
use crate::suite::Statement;

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Tours and random sequences")]
#[group(id = "tours")]
pub struct Options {
    /// Let each test go on where the last one ended
    #[arg(long, visible_alias = "no-resets")]
    pub no_reset: bool,
    /// How many random sequences [default: 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub tests: Option<u32>,
}

/// A model as a minimal machine, and the way from that machine's words to the tests of a suite.
pub struct Subject<'g> {
    expanded: Expanded<'g>,
    machine: Mealy,
    /// For each state of the minimal machine, the first of the model's that it stands for.
    representatives: Vec<State>,
    resets: bool,
}

impl<'g> Subject<'g> {
    pub fn new(graph: &'g Graph, request: &Request) -> Result<Self, Error> {
        Ok(Self::of(Expanded::new(graph, expand::MOST_STATES)?, request))
    }

    fn of(expanded: Expanded<'g>, request: &Request) -> Self {
        let minimal = expanded.machine.minimal();
        let mut representatives = vec![0; minimal.machine.states()];
        for state in expanded.machine.state_ids().rev() {
            minimal.class[state as usize]
                .into_iter()
                .for_each(|class| representatives[class as usize] = state);
        }
        Self { expanded, machine: minimal.machine, representatives, resets: !request.mealy.no_reset }
    }

    fn show_state(&self, state: State) -> String {
        self.expanded.show_state(self.representatives[state as usize])
    }

    fn separators(&self) -> Result<Separators, Error> {
        if self.machine.states() > Separators::MOST_STATES {
            return Err(Error::Unsuited(format!(
                "the model has {} different states, and this method tells at most {} apart; `--method tour` and \
                 `--method random` suit it",
                thousands(self.machine.states() as u64),
                thousands(Separators::MOST_STATES as u64),
            )));
        }
        Ok(Separators::new(&self.machine))
    }

    /// Begins the suite, and gives what takes its tests.
    fn begin<'a, 's>(
        &'a self,
        method: &str,
        finds: String,
        out: &'a mut Sink<'s>,
    ) -> Result<Pen<'a, 's>, Error> {
        out.begin(Statement {
            method: method.to_owned(),
            finds,
            resets: self.resets,
            observes_silence: true,
        })?;
        let (raw, minimal) = (self.expanded.machine.states(), self.machine.states());
        let merged = if raw > minimal {
            format!(" ({} before minimising)", thousands(raw as u64))
        } else {
            String::new()
        };
        let (states, inputs) = (counted(minimal, "state"), counted(self.machine.inputs(), "input"));
        let transitions = counted(self.machine.transitions(), "transition");
        out.note(format!("as a Mealy machine, the model has {states}{merged}, {inputs} and {transitions}"));
        let gaps = minimal * self.machine.inputs() - self.machine.transitions();
        if gaps > 0 && !self.expanded.graph.model.origin.completes_inputs {
            let gaps = counted(gaps, "case");
            out.note(format!(
                "no test sends an input where the model leaves it open ({gaps}); see --complete-inputs"
            ));
        }
        if !self.expanded.waits.is_empty() {
            out.note(
                "a wait for the next expiry counts as an input; `--method timers` tests how long timers run"
                    .into(),
            );
        }
        let sends = self.expanded.sends.iter().map(|send| out.action(send.clone())).collect();
        let waits = self.expanded.waits.iter().map(|wait| out.action(wait.clone())).collect();
        Ok(Pen { subject: self, out, sends, waits, state: 0, actions: Vec::new() })
    }
}

struct Pen<'a, 's> {
    subject: &'a Subject<'a>,
    out: &'a mut Sink<'s>,
    /// The sink's number for each input but the wait, and for the wait in each state of the model.
    sends: Vec<u32>,
    waits: Vec<u32>,
    /// Followed only in a model with timers, since how to wait depends on it.
    state: State,
    actions: Vec<u32>,
}

impl Pen<'_, '_> {
    fn test(&mut self, name: &str, word: &[Input]) -> Result<(), Error> {
        self.actions.clear();
        if self.waits.is_empty() {
            self.actions.extend(word.iter().map(|&input| self.sends[input as usize]));
        } else {
            self.state = if self.subject.resets { 0 } else { self.state };
            for &input in word {
                self.actions
                    .push(*self.sends.get(input as usize).unwrap_or(&self.waits[self.state as usize]));
                self.state =
                    self.subject.expanded.machine.next(self.state, input).expect("the input is defined");
            }
        }
        self.out.test(name, &self.actions)
    }
}
