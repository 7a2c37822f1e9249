//! One configuration: a way that the device can be, given all that was observed.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::clocks::{Clocks, Role};
use super::crossing::Backlog;
use super::sentry::Lookout;
use crate::explorer::{Graph, NodeId};
use crate::model::{CounterId, DeviationId, Level, OutcomeId, Pc, Store, TimerId, TransitionId, Value};
use crate::monitor::TaskId;
use crate::step::Effects;
use crate::time::{Delay, Nanos, Time, Window};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Place {
    #[default]
    Idle,
    Running(Pc),
    Owing(Pc),
}

/// What a configuration has done. It counts once every configuration agrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Took(TransitionId),
    Ended(OutcomeId),
    /// Against a SHOULD, or under a waiver.
    Deviated(DeviationId),
    /// Against a MUST.
    Broke(DeviationId),
    /// A coverage task that was still open.
    Reached(TaskId),
}

impl Mark {
    /// A device that has broken one of two rules has failed, though it cannot be told which.
    pub(super) fn agrees_with(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Broke(_), Self::Broke(_)))
    }
}

/// The sum of a session's changes to one counter in one direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed(8))] // The amount's own alignment would pad every configuration.
pub struct Change {
    pub counter: CounterId,
    pub amount: Value,
    /// When the device has made it for sure: `Time::LONG_AGO` once an output has shown that.
    pub made_by: Time,
}

impl Change {
    pub fn is_like(&self, other: &Self) -> bool {
        self.counter == other.counter && (self.amount < 0) == (other.amount < 0)
    }
}

#[derive(Debug, Default)]
pub struct Config {
    pub(super) place: Place,
    /// The node that it rests in, or in which the running handler began.
    pub node: NodeId,
    pub store: Store,
    pub(super) clocks: Clocks,
    /// How many of the session's waiting inputs it has taken.
    pub(super) taken: usize,
    /// Whether the arrival of the next of them is among the clocks.
    pub(super) next_has_arrived: bool,
    pub(super) handler_has_emitted: bool,
    /// Whether a timer or a `may` set off the running handler.
    pub(super) is_spontaneous: bool,
    /// Whether it has emitted the output that is being judged, and at which `emit`.
    pub(super) matched: Option<Pc>,
    /// Whether it was forked during the observation under judgement, and has not been advanced since.
    pub(super) is_fork: bool,
    /// While it owes outputs, when the first of them is overdue.
    pub(super) due: Time,
    /// The end of the last silence, or `Time::LONG_AGO` if an output has followed it.
    pub(super) silent_until: Time,
    pub(super) backlog: Backlog,
    pub(super) marks: SmallVec<[Mark; 2]>,
    pub(super) changes: SmallVec<[Change; 1]>,
    pub lookout: Option<Box<Lookout>>,
}

impl Config {
    #[inline]
    pub(super) fn reset(&mut self, graph: &Graph, now: Window) {
        let machine = &graph.model.machine;
        self.store.values.resize(machine.register_count, 0);
        self.clocks.reset(machine.timers.len(), now);
        if machine.measures_timers {
            self.clocks.starts.reset(machine.timers.len(), now);
        }
        (self.place, self.node, self.taken, self.matched) = (Place::Running(graph.init), NodeId(0), 0, None);
        (self.next_has_arrived, self.handler_has_emitted, self.is_spontaneous) = (false, false, false);
        (self.is_fork, self.silent_until) = (false, Time::LONG_AGO);
        self.backlog.clear();
        self.marks.clear();
        self.changes.clear();
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.store.clone_from(&other.store);
        self.clocks.copy_from(&other.clocks);
        (self.place, self.node, self.taken, self.matched) =
            (other.place, other.node, other.taken, other.matched);
        (self.next_has_arrived, self.handler_has_emitted) =
            (other.next_has_arrived, other.handler_has_emitted);
        (self.is_spontaneous, self.due, self.is_fork) = (other.is_spontaneous, other.due, false);
        self.silent_until = other.silent_until;
        self.backlog.copy_from(&other.backlog);
        self.marks.clone_from(&other.marks);
        self.changes.clone_from(&other.changes);
        self.lookout.clone_from(&other.lookout);
    }

    /// Whether this configuration can do whatever `other` can.
    pub(super) fn covers(&self, other: &Self, graph: &Graph) -> bool {
        let is_idle = self.place == Place::Idle;
        let covers_change = |(a, b): (&Change, &Change)| {
            (a.counter, a.amount) == (b.counter, b.amount) && a.made_by >= b.made_by
        };
        (self.place, self.node, self.taken, self.next_has_arrived)
            == (other.place, other.node, other.taken, other.next_has_arrived)
            && (is_idle || self.handler_has_emitted == other.handler_has_emitted)
            && self.store.same_first(&other.store, self.live_registers(graph))
            && self.backlog.places() == other.backlog.places()
            && self.changes.len() == other.changes.len()
            && self.changes.iter().zip(&other.changes).all(covers_change)
            && self.clocks.covers(&other.clocks)
            && self.lookout.iter().zip(&other.lookout).all(|(own, other)| own.covers(other))
    }

    /// A hash that is the same wherever one configuration covers another.
    pub(super) fn likeness(&self, graph: &Graph) -> u64 {
        let values = &self.store.values[..self.live_registers(graph)];
        FixedState::default().hash_one((self.place, self.node, self.taken, values))
    }

    fn live_registers(&self, graph: &Graph) -> usize {
        let machine = &graph.model.machine;
        if self.place == Place::Idle { machine.variables.len() } else { machine.register_count }
    }

    pub(super) fn has_marked_end(&self) -> bool {
        self.marks.iter().any(|mark| matches!(mark, Mark::Ended(_)))
    }

    /// The `emit` that the last observation was, if it was an output.
    pub fn matched(&self) -> Option<Pc> {
        self.matched
    }

    /// From the first instant at which a timer can expire to the first by which one must.
    #[inline]
    pub fn next_expiry(&self) -> Window {
        self.clocks.next_expiry()
    }

    /// The window of each timer's expiry, which lies at `Time::NEVER` if it does not run.
    pub fn expiries(&self) -> &[Window] {
        self.clocks.expiries()
    }

    pub(super) fn stretch(&mut self, extra: Nanos, last_arrival: Time) {
        self.lookout.iter_mut().for_each(|lookout| lookout.stretch(extra));
        self.clocks.stretch(extra, last_arrival);
        self.due = (self.due + extra).min(Time::NEVER);
        for change in
            self.changes.iter_mut().filter(|it| it.made_by != Time::LONG_AGO && it.made_by != Time::NEVER)
        {
            change.made_by = change.made_by + extra;
        }
    }

    /// Ends the running handler in `node`. Returns false if its timing does not allow that.
    #[inline(always)]
    #[must_use]
    pub(super) fn finish_handler(&mut self, graph: &Graph, node: NodeId) -> bool {
        let patience = graph.node(self.node).patience;
        if !self.handler_has_emitted && !self.clocks.ends_silently(patience, graph.node(node).has_when) {
            return false;
        }
        let (until, slack) =
            if self.handler_has_emitted { (Role::Output, Nanos::ZERO) } else { (Role::Base, patience) };
        for change in self.changes.iter_mut().filter(|change| change.made_by == Time::NEVER) {
            change.made_by = self.clocks.window(until).latest + patience;
        }
        self.clocks.finish(until, slack);
        (self.place, self.node) = (Place::Idle, node);
        true
    }
}

/// The parts of a configuration that a handler's effects reach, apart from the registers that it computes on.
pub(super) struct Reach<'a> {
    pub clocks: &'a mut Clocks,
    pub marks: &'a mut SmallVec<[Mark; 2]>,
    pub changes: &'a mut SmallVec<[Change; 1]>,
    pub has_emitted: &'a mut bool,
    pub is_spontaneous: &'a mut bool,
}

impl Effects for Reach<'_> {
    #[inline(always)]
    fn start(&mut self, timer: TimerId, delay: Delay) {
        self.clocks.start(timer, delay);
    }

    #[inline]
    fn stop(&mut self, timer: TimerId) {
        self.clocks.stop(timer);
    }

    #[inline]
    fn change(&mut self, counter: CounterId, amount: Value) {
        let change = Change { counter, amount, made_by: Time::NEVER };
        match self.changes.iter_mut().find(|other| other.is_like(&change)) {
            Some(sum) => *sum = Change { amount: sum.amount + amount, ..change },
            None => self.changes.push(change),
        }
    }

    #[inline(always)]
    fn end(&mut self, outcome: OutcomeId) {
        self.clocks.stop_all();
        self.marks.push(Mark::Ended(outcome));
    }

    fn outcome(&mut self, outcome: OutcomeId) {
        self.marks.push(Mark::Ended(outcome));
    }

    fn took(&mut self, transition: TransitionId) {
        self.marks.push(Mark::Took(transition));
    }

    fn resume(&mut self) {
        if std::mem::take(self.has_emitted) {
            self.clocks.resume();
            *self.is_spontaneous = false;
        }
    }

    fn deviate(&mut self, deviation: DeviationId, level: Level) {
        self.marks.push(if level == Level::Must {
            Mark::Broke(deviation)
        } else {
            Mark::Deviated(deviation)
        });
    }

    fn elapsed(&self, timer: TimerId) -> Delay {
        self.clocks.starts.elapsed(timer, self.clocks.window(Role::Trigger))
    }
}
