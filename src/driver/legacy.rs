//! What one run leaves behind in a device, which the next run of the same job has to allow for.

use super::keys::{Fate, Keys};
use super::session::Phase;
use super::uniques::Uniques;
use super::{Cause, Driver, Tally};
use crate::model::StateId;
use crate::time::{Nanos, Time};

/// A timer of hours is not waited for. Its keys stay set aside.
const LONGEST_REST: Nanos = Nanos::seconds(10);

#[derive(Clone, Debug)]
pub struct Legacy {
    keys: Keys,
    uniques: Uniques,
    /// Whether no session is known to be anywhere but at the model's start.
    is_at_start: bool,
    /// How long the device may still be busy with the run.
    pub rest: Nanos,
    /// The same if it answers at once, and timers that are too long to wait for are left running.
    pub brief_rest: Nanos,
}

impl Driver<'_> {
    /// Goes on from an earlier run, at least its `rest` after that has ended.
    pub fn after(mut self, legacy: Option<&Legacy>) -> Self {
        if let Some(legacy) = legacy {
            if self.graph.model.key.is_some() {
                self.keys.inherit(&legacy.keys);
            }
            self.uniques = legacy.uniques.clone();
            self.course.found_at_start = legacy.is_at_start;
            self.ledger.forget_values();
            self.follows_a_run = true;
        }
        self
    }

    /// What to allow for after a run of which nothing is known.
    pub fn into_unknown_legacy(mut self) -> Option<Legacy> {
        self.tally.leave_unjudged(Cause::RunEnded, 0);
        self.into_tally().legacy
    }

    /// Whether the device comes back to the start by itself under any key, as it does if timers lead on from every
    /// other state.
    pub fn recovers(&self) -> bool {
        let graph = self.graph;
        let recovers = graph.model.machine.states.len() == 1 && graph.model.machine.variables.is_empty()
            || graph
                .node_ids()
                .all(|node| graph.node(node).state == StateId(0) || !graph.on_timers(node).is_empty())
                && graph.model.machine.states.len() > 1;
        recovers && !graph.model.machine.has_members() && self.course.afterlife() <= LONGEST_REST
    }

    pub fn into_tally(mut self) -> Tally {
        let graph = self.graph;
        self.tally.coverage = std::mem::take(&mut self.strategy.coverage);
        self.dismiss_navigator();
        self.tally.findings.tasks = self.judge.sentry.take().map(|it| it.tasks).unwrap_or_default();
        self.close_journal();
        let recovers = self.recovers();
        // This frees the room that a million open keys take when they are set aside.
        drop(self.history);
        let (mut is_at_start, mut is_idle) =
            (self.tally.failures.is_empty() && self.tally.unjudged.is_empty(), true);
        for session in self.sessions.iter().filter(|it| it.is_judged() || it.phase == Phase::Overdue) {
            let is_calm = session.phase == Phase::Ready
                || session.phase == Phase::Waiting && session.set.outlook().deadline == Time::NEVER;
            let is_new =
                is_calm && session.set.is_at_start(graph) && (session.is_pristine || session.has_ended);
            let fate = match (is_new || graph.model.key.is_none(), is_calm) {
                (true, _) => Fate::Retired,
                (false, true) => Fate::Spent,
                (false, false) => Fate::SetAside,
            };
            self.keys.release(session.key, fate);
            (is_at_start, is_idle) = (is_at_start && is_new, is_idle && is_calm);
        }
        if recovers {
            self.keys.let_all_come_again();
        }
        let is_idle = is_idle && self.tally.failures.is_empty() && self.tally.unjudged.is_empty();
        // The next run has other processes, or links that owe nothing to these.
        let is_cut_off = self.links.kind.makes_device
            || self.links.kind.is_own
                && graph.model.transport.endpoint.is_single_use
                && graph.model.counters.is_empty();
        let rest =
            if is_idle || is_cut_off { Nanos::ZERO } else { self.course.afterlife().min(LONGEST_REST) };
        let timers =
            Some(self.course.afterlife() - self.course.settling_time).filter(|&it| it <= LONGEST_REST);
        let brief_rest = rest.min(timers.unwrap_or_default() + self.settings.allowance * 2);
        self.tally.legacy = Some(Legacy {
            keys: self.keys,
            uniques: self.uniques,
            is_at_start: is_at_start || recovers,
            rest,
            brief_rest,
        });
        self.tally
    }
}
