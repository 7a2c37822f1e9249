//! Judges one session at a time: which configurations of the model still explain what was observed.
//!
//! Call [`Judge::open`], then report each input, output and silence in the order observed. An input's window must
//! not begin before the end of a silence or of an output's window that was reported before it.

#![expect(
    clippy::vec_box,
    reason = "configurations move between lists at every step, and a box moves in one word"
)]

mod advance;
mod clocks;
mod config;
mod crossing;
mod explain;
mod merge;
mod sentry;
mod set;
mod starts;
mod zone;

pub use config::{Change, Config, Mark};
pub use explain::{Expectation, Kind, Mismatch};
pub use sentry::{Lookout, Sentry};
pub use set::{Outlook, Sent, StateSet};

use self::advance::Fate;
use self::explain::Miss;
use self::set::Waiting;
use crate::explorer::Graph;
use crate::model::{CounterId, Fault, FieldRule, OutputId, Store, Value};
use crate::time::{Time, Window};

/// The most configurations in a set, and the most that one observation may lead through.
pub const LARGEST_SET: usize = 1024;
const MOST_FORKS: usize = 16 * LARGEST_SET;
/// Marks that the configurations disagree on for this long are given up.
const MOST_MARKS: usize = 64;

/// Why a session cannot be judged any further.
#[derive(Debug)]
pub enum Halt {
    /// No configuration is left.
    Mismatch(Box<Mismatch>),
    /// An input may have landed where the model says nothing, after which anything is right.
    Unspecified,
    TooManyStates,
    /// The device may have gone where the model forbids tests to go.
    Forbidden,
    Fault(Box<Fault>),
}

impl From<Box<Fault>> for Halt {
    fn from(fault: Box<Fault>) -> Self {
        Self::Fault(fault)
    }
}

pub type Judged<T = ()> = Result<T, Halt>;

#[derive(Clone, Copy)]
enum Observation<'a> {
    Input,
    /// An input as it would be taken if nothing overtook it.
    Trial,
    Output {
        output: OutputId,
        fields: &'a Store,
        window: Window,
    },
    /// The loss of whichever output came next.
    LostOutput,
    /// An output that is still to be seen, though others came `by` then on `ports`, and more `until` then.
    Awaited {
        ports: crossing::PortSet,
        by: Time,
        until: Time,
    },
    Silence {
        until: Time,
    },
}

/// Holds the room that judging needs, so that it allocates nothing in the steady state.
pub struct Judge<'g> {
    graph: &'g Graph,
    /// What the last observation made certain.
    pub marks: Vec<Mark>,
    /// The counters that the last output showed.
    pub reads: Vec<(CounterId, Value)>,
    /// Without it, the model's observers and directives are left out.
    pub sentry: Option<Box<Sentry<'g>>>,
    /// Configurations that are still to be advanced.
    work: Vec<Box<Config>>,
    /// Configurations that the device reached by itself in silence, to see when that goes round in a circle.
    visited: Vec<Box<Config>>,
    missed: Vec<(Box<Config>, Miss)>,
    /// Of the set that is being built, once that is large.
    likenesses: foldhash::HashSet<u64>,
    forks: usize,
    spare_configs: Vec<Box<Config>>,
    spare_inputs: Vec<Box<Sent>>,
}

impl<'g> Judge<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self {
            graph,
            marks: Vec::new(),
            reads: Vec::new(),
            sentry: None,
            work: Vec::new(),
            visited: Vec::new(),
            missed: Vec::new(),
            likenesses: Default::default(),
            forks: 0,
            spare_configs: Vec::new(),
            spare_inputs: Vec::new(),
        }
    }

    /// Room for the fields of any input.
    #[inline]
    pub fn blank_input(&mut self) -> Box<Sent> {
        self.spare_inputs.pop().unwrap_or_else(|| {
            let widest = self.graph.model.inputs.iter().map(|input| input.scalars.len()).max();
            Box::new(Sent { fields: Store::zeroed(widest.unwrap_or(0)), ..Sent::default() })
        })
    }

    pub fn discard_input(&mut self, sent: Box<Sent>) {
        self.spare_inputs.push(sent);
    }

    /// Puts the set at the model's start, which the device reached within `now`.
    #[inline]
    pub fn open(&mut self, set: &mut StateSet, now: Window) -> Judged {
        let mut config = set.configs.pop().or_else(|| self.spare_configs.pop()).unwrap_or_default();
        self.close(set);
        config.reset(self.graph, now);
        set.configs.push(config);
        if let Some(sentry) = &mut self.sentry {
            sentry.open(&mut set.configs[0])?;
        }
        self.observe(set, Observation::Input)
    }

    #[inline]
    pub fn close(&mut self, set: &mut StateSet) {
        set.has_merged_end = false;
        if let Some(heard) = &mut set.heard {
            self.forget_heard(heard);
        }
        while let Some(config) = set.configs.pop() {
            self.spare_configs.push(config);
        }
        while let Some(sent) = set.waiting.pop() {
            self.spare_inputs.push(sent);
        }
    }

    #[inline]
    pub fn input(&mut self, set: &mut StateSet, sent: Box<Sent>) -> Judged {
        set.waiting.push(sent);
        self.observe(set, Observation::Input)
    }

    #[inline]
    pub fn output(&mut self, set: &mut StateSet, output: OutputId, fields: &Store, window: Window) -> Judged {
        self.reads.clear();
        if !self.graph.model.ports.is_empty() {
            return self.output_on_port(set, output, fields, window);
        }
        self.observe(set, Observation::Output { output, fields, window })?;
        if !self.graph.model.counters.is_empty() {
            self.find_reads(set, fields);
        }
        Ok(())
    }

    /// The device has emitted nothing more up to and including `until`.
    pub fn silence(&mut self, set: &mut StateSet, until: Time) -> Judged {
        self.observe(set, Observation::Silence { until }).map_err(|halt| self.blame_backlog(set, halt))
    }

    /// Supposes that the next output was emitted and never seen.
    pub fn lose_output(&mut self, set: &mut StateSet) -> Judged {
        self.observe(set, Observation::LostOutput)
    }

    /// Whether every way that the device can be at `now` says what these inputs do.
    pub fn specifies(&mut self, set: &StateSet, inputs: &[Box<Sent>], now: Time) -> bool {
        let mut trial = StateSet::default();
        for config in &set.configs {
            let mut copy = self.spare_configs.pop().unwrap_or_default();
            copy.copy_from(config);
            trial.configs.push(copy);
        }
        let all_are = inputs.iter().all(|sent| {
            let mut copy = self.blank_input();
            copy.fields.clone_from(&sent.fields);
            (copy.input, copy.arrival) = (sent.input, Window::at(now));
            trial.waiting.push(copy);
            !matches!(self.observe(&mut trial, Observation::Trial), Err(Halt::Unspecified))
        });
        self.close(&mut trial);
        all_are
    }

    /// Nearly always there is one configuration, and it stays the only one. It is then advanced where it lies.
    #[inline(always)]
    fn observe(&mut self, set: &mut StateSet, observation: Observation<'_>) -> Judged {
        self.marks.clear();
        self.forks = 0;
        let (config, others) = set.configs.split_last_mut().expect("the set has been opened");
        let fate = self.advance(config, &set.waiting, observation);
        let saw_output = matches!(observation, Observation::Output { .. });
        if let (Ok(Ok(())), [], 0) = (&fate, others, self.forks) {
            self.settle_only(config, &mut set.waiting, saw_output);
            return Ok(());
        }
        self.observe_others(set, observation, fate)?;
        match &mut set.configs[..] {
            [only] => self.settle_only(only, &mut set.waiting, saw_output),
            _ => self.settle_many(set, saw_output),
        }
        Ok(())
    }

    /// Goes on after the last configuration has been advanced to its `fate`.
    #[inline(never)]
    fn observe_others(
        &mut self,
        set: &mut StateSet,
        observation: Observation<'_>,
        fate: Judged<Fate>,
    ) -> Judged {
        let mut next = set.configs.pop().map(|config| (config, fate));
        // The forks of that one come first.
        self.work.splice(..0, set.configs.drain(..).rev());
        let mut result = Ok(());
        while let Some((config, fate)) = next.take() {
            match fate {
                Ok(Ok(())) => result = self.admit(set, config),
                Ok(Err(miss)) => self.missed.push((config, miss)),
                Err(halt) => {
                    set.configs.push(config);
                    result = Err(halt);
                }
            }
            if let Some(mut config) = self.work.pop_if(|_| result.is_ok()) {
                let fate = self.advance(&mut config, &set.waiting, observation);
                next = Some((config, fate));
            }
        }
        self.tidy(set, observation, result)
    }

    /// After a failure the set holds the configurations that died last, for the counters that they may have changed.
    fn tidy(&mut self, set: &mut StateSet, observation: Observation<'_>, mut result: Judged) -> Judged {
        if result.is_ok() && set.configs.is_empty() {
            result =
                Err(Halt::Mismatch(Box::new(explain::mismatch(self.graph, &mut self.missed, observation))));
        }
        let dead = self.missed.drain(..).map(|(config, _)| config).chain(self.work.drain(..));
        if result.is_ok() {
            self.spare_configs.extend(dead)
        } else {
            set.configs.extend(dead)
        }
        self.spare_configs.append(&mut self.visited);
        result
    }

    /// As [`Self::settle_many`], where there is nobody to disagree with.
    #[inline(always)]
    fn settle_only(&mut self, only: &mut Config, waiting: &mut Waiting, saw_output: bool) {
        if only.taken < waiting.len() {
            self.spare_inputs.extend(waiting.drain(..only.taken));
        } else {
            while let Some(sent) = waiting.pop() {
                self.spare_inputs.push(sent);
            }
        }
        only.taken = 0;
        // A handler counts once its outputs have been seen.
        if saw_output || only.place == config::Place::Idle {
            only.marks.iter().for_each(|&mark| self.marks.push(mark));
            only.marks.clear();
        } else if only.marks.len() > MOST_MARKS {
            only.marks.clear();
        }
    }

    /// Lets go of the inputs that all configurations have taken, and of the marks that all have made.
    #[inline(never)]
    fn settle_many(&mut self, set: &mut StateSet, saw_output: bool) {
        let taken = set.configs.iter().map(|config| config.taken).min().unwrap_or(0);
        self.spare_inputs.extend(set.waiting.drain(..taken));
        set.configs.iter_mut().for_each(|config| config.taken -= taken);
        if saw_output || !set.outlook().owes {
            for mark in set.configs[0].marks.clone() {
                if set.configs.iter().all(|config| config.marks.iter().any(|other| other.agrees_with(mark))) {
                    self.marks.push(mark);
                    for marks in set.configs.iter_mut().map(|config| &mut config.marks) {
                        marks.iter().position(|other| other.agrees_with(mark)).map(|at| marks.remove(at));
                    }
                }
            }
        }
        set.configs
            .iter_mut()
            .filter(|config| config.marks.len() > MOST_MARKS)
            .for_each(|config| config.marks.clear());
    }

    /// A field is a read of a counter if every configuration takes it for one.
    #[inline]
    fn find_reads(&mut self, set: &StateSet, fields: &Store) {
        let rules = |config: &Config| {
            config.matched.and_then(|pc| self.graph.emit(pc)).map_or(&[][..], |emit| &emit.fields)
        };
        for (index, rule) in rules(&set.configs[0]).iter().enumerate() {
            if let FieldRule::Read(counter) = rule
                && set.configs.iter().all(|config| rules(config).get(index) == Some(rule))
            {
                self.reads.push((*counter, fields.values[index]));
            }
        }
    }
}

/// Keeps the allocation if its length is right. Every session holds such slices, and a `Vec` takes a word more.
#[inline]
fn refill<T: Copy>(slice: &mut Box<[T]>, length: usize, value: T) {
    if slice.len() == length { slice.fill(value) } else { *slice = vec![value; length].into() }
}
