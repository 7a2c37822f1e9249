//! One session's state set, and what can be asked of it between observations.

use smallvec::SmallVec;

use super::config::{Change, Config, Place};
use super::crossing::Heard;
use crate::explorer::Graph;
use crate::model::{InputId, Pc, StateId, Store};
use crate::time::{Nanos, Time, Window};

/// An input on its way to the device.
#[derive(Debug, Default)]
pub struct Sent {
    pub input: InputId,
    pub fields: Store,
    pub arrival: Window,
    /// The spacing from the part before, in a refinement.
    pub after: Nanos,
    /// Its form on the wire, which the judge does not look at.
    pub bytes: Vec<u8>,
}

/// Every configuration owes an output, or is idle with all inputs taken. An idle one stands for all that its timers
/// and `may` handlers can lead to, until an observation asks for those.
#[derive(Debug, Default)]
pub struct StateSet {
    pub(super) configs: SmallVec<[Box<Config>; 2]>,
    /// The inputs that some configuration has not taken yet.
    pub(super) waiting: Waiting,
    /// Whether a configuration that had run `end` was merged with another, which may have dropped its mark.
    pub(super) has_merged_end: bool,
    /// In a model with ports, the outputs that some configuration has put off.
    pub(super) heard: Option<Box<Heard>>,
}

pub(super) type Waiting = SmallVec<[Box<Sent>; 2]>;

/// What the set as a whole is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outlook {
    /// Whether an output is owed in some configuration.
    pub owes: bool,
    /// The first instant at which a timer can expire.
    pub first_expiry: Time,
    /// Silence past this instant changes the set.
    pub deadline: Time,
}

impl StateSet {
    pub fn configs(&self) -> &[Box<Config>] {
        &self.configs
    }

    #[inline]
    pub fn outlook(&self) -> Outlook {
        let mut outlook = Outlook { owes: false, first_expiry: Time::NEVER, deadline: Time::NEVER };
        for config in &self.configs {
            let expiry = config.next_expiry();
            let owes = config.place != Place::Idle;
            outlook.owes |= owes;
            outlook.first_expiry = outlook.first_expiry.min(expiry.earliest);
            outlook.deadline = outlook.deadline.min(if owes { config.due } else { expiry.latest });
        }
        outlook
    }

    /// Whether the device may have run an `end` that no mark has reported, since the configurations disagree on it.
    pub fn may_have_ended(&self) -> bool {
        self.has_merged_end || self.configs.iter().any(|config| config.has_marked_end())
    }

    /// Where some configuration owes an output.
    pub fn owed_at(&self) -> Option<Pc> {
        self.configs.iter().find_map(|it| if let Place::Owing(pc) = it.place { Some(pc) } else { None })
    }

    pub fn may_owe_nothing(&self) -> bool {
        self.configs.iter().any(|config| config.place == Place::Idle)
    }

    /// Whether every configuration has taken every input.
    pub fn has_taken_all(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether every configuration is in the first state, with nothing done that the others dispute.
    #[inline]
    pub fn is_at_start(&self, graph: &Graph) -> bool {
        self.configs.iter().all(|config| {
            graph.node(config.node).state == StateId(0)
                && config.marks.is_empty()
                && graph.model.machine.members_are_at_start(&config.store)
        })
    }

    /// Extends every deadline, for a pause of the host that the device may have shared.
    pub fn stretch(&mut self, extra: Nanos) {
        self.waiting.iter_mut().for_each(|sent| sent.arrival.latest = sent.arrival.latest + extra);
        let last_arrival =
            self.waiting.iter().map(|sent| sent.arrival.latest).fold(Time::LONG_AGO, Time::max);
        self.configs.iter_mut().for_each(|config| config.stretch(extra, last_arrival));
    }

    /// The changes to counters that some configuration has made, and that are not certain yet.
    #[inline]
    pub fn possible_changes(&self) -> impl Iterator<Item = &Change> {
        self.configs.iter().flat_map(|config| config.changes.iter())
    }

    /// Whether the device may already have changed a counter in a way that no configuration has come to.
    #[inline]
    pub fn may_change_counters_unseen(&self, graph: &Graph) -> bool {
        self.waiting.iter().any(|sent| graph.input_changes_counters(sent.input))
            || self.configs.iter().any(|config| match config.place {
                Place::Idle => graph.node(config.node).changes_counters,
                Place::Running(pc) | Place::Owing(pc) => graph.changes_counters_after(pc),
            })
    }

    /// Hands over the changes that every configuration has made by `now`.
    #[inline]
    pub fn take_certain_changes(&mut self, now: Time, mut certain: impl FnMut(Change)) {
        let mut index = 0;
        while let Some(&change) = self.configs.first().and_then(|first| first.changes.get(index)) {
            let is_same = |other: &Change| {
                other.is_like(&change) && other.amount == change.amount && other.made_by < now
            };
            if self.configs.iter().all(|config| config.changes.iter().any(is_same)) {
                self.configs
                    .iter_mut()
                    .for_each(|config| config.changes.retain(|other| !other.is_like(&change)));
                certain(change);
            } else {
                index += 1;
            }
        }
    }
}
