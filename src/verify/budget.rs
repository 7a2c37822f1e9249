//! How much a verification may take, and how it is followed and stopped.

use std::time::Instant;

use crate::model::Value;
use crate::time::Nanos;

#[derive(Clone, Debug)]
pub struct Options {
    /// How many sessions share the counters.
    pub sessions: usize,
    pub time: Nanos,
    /// For the states of one search, in bytes.
    pub memory: usize,
    pub threads: usize,
    /// A handler that takes more valuations than this is tried only at their boundaries.
    pub largest_domain: Value,
    /// How many moves a search makes once it has left values out, and so can prove nothing.
    pub samples: u64,
    /// Whether to go on through all states after the last answer.
    pub all_states: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sessions: 1,
            time: Nanos::seconds(60),
            memory: 2 << 30,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            largest_domain: 4096,
            samples: 300_000,
            all_states: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub states: u64,
    pub expanded: u64,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Time,
    Memory,
    Samples,
    Interrupt,
}

pub struct Budget<'a> {
    pub options: &'a Options,
    /// Returns whether to go on.
    look_in: &'a mut dyn FnMut(Progress) -> bool,
    end: Instant,
    /// Of the present part of the work.
    deadline: Instant,
}

impl<'a> Budget<'a> {
    pub fn new(options: &'a Options, look_in: &'a mut dyn FnMut(Progress) -> bool) -> Self {
        let end = Instant::now() + options.time.to_std();
        Self { options, look_in, end, deadline: end }
    }

    /// Gives the next part one of so many equal shares of the time that is left.
    pub fn share(&mut self, shares: usize) {
        let now = Instant::now();
        self.deadline = now + self.end.saturating_duration_since(now) / shares as u32;
    }

    pub fn check(&mut self, progress: Progress) -> Option<Stop> {
        if !(self.look_in)(progress) {
            Some(Stop::Interrupt)
        } else if progress.bytes > self.options.memory
            || progress.states > crate::space::Table::CAPACITY as u64 / 2
        {
            Some(Stop::Memory)
        } else {
            (Instant::now() > self.deadline).then_some(Stop::Time)
        }
    }
}
