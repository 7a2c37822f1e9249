//! Drains the device now and then, to read each counter with nothing in flight.

use super::course::PATIENCE;
use super::session::Phase;
use super::{Driver, Outlet};
use crate::explorer::Graph;
use crate::model::CounterId;
use crate::strategy::{Menus, Want};
use crate::time::{Nanos, Time};

/// The shortest time between exact reads, and how many times longer than its last drain the next comes at least.
const SHORTEST_SPACING: Nanos = Nanos::millis(250);
const PAYBACK: i64 = 20;
/// While fewer inputs than this lie between two exact reads, their spacing grows up to the longest.
const WORTH_A_READ: u64 = 100;
const LONGEST_SPACING: Nanos = Nanos::seconds(600);
/// The inputs of the first stretch on a lossy link.
const FIRST_STRIDE: u64 = 256;
const PAYBACK_AMID_LOSSES: i64 = 2;

pub struct Audit {
    pub since: Time,
    pub next: Time,
    next_by_inputs: u64,
    readable: Vec<CounterId>,
    /// The counters still to be read, each with its exact reads so far.
    unread: Vec<(CounterId, u64)>,
    spacing: Nanos,
    /// The run's inputs and blind write-offs at the last audit.
    last: Option<(u64, u64)>,
}

impl Audit {
    pub fn new(graph: &Graph, menus: &Menus) -> Self {
        let alternatives = graph.node_ids().flat_map(|node| &menus.of(node).alternatives);
        let mut readable: Vec<CounterId> = alternatives.flat_map(|it| it.reads.clone()).collect();
        readable.sort();
        readable.dedup();
        Self {
            since: Time::ZERO,
            next: if readable.is_empty() { Time::NEVER } else { Time::LONG_AGO },
            next_by_inputs: u64::MAX,
            unread: Vec::with_capacity(readable.len()),
            readable,
            spacing: Nanos::ZERO,
            last: None,
        }
    }

    #[inline]
    pub fn is_under_way(&self) -> bool {
        !self.unread.is_empty()
    }

    #[inline]
    pub fn is_due(&self, now: Time, inputs: u64) -> bool {
        (now >= self.next || inputs >= self.next_by_inputs) && !self.is_under_way()
    }

    /// One lost transaction can leave a whole stretch unchecked. So a stretch that was spoilt is followed by one
    /// that is short enough to get through, and such pairs come often.
    fn plan_next(&mut self, now: Time, inputs: u64, write_offs: u64, is_lossy: bool) {
        let last = self.last.replace((inputs, write_offs));
        let (sent, lost) =
            last.map_or((inputs, 0), |last| (inputs - last.0, write_offs.saturating_sub(last.1)));
        let was_short = self.next_by_inputs != u64::MAX;
        self.spacing = if sent >= WORTH_A_READ || was_short { self.spacing / 2 } else { self.spacing * 2 }
            .clamp(SHORTEST_SPACING, LONGEST_SPACING);
        let payback = if was_short { PAYBACK_AMID_LOSSES } else { PAYBACK };
        self.next = now + self.spacing.max((now - self.since) * payback);
        self.next_by_inputs = match sent.checked_div(2 * lost) {
            Some(stride) if stride > 0 => inputs + stride,
            _ if is_lossy && last.is_none() => inputs + FIRST_STRIDE,
            _ => u64::MAX,
        };
    }
}

impl Driver<'_> {
    pub(super) fn begin_audit(&mut self) {
        let Audit { since, unread, readable, .. } = &mut self.course.audit;
        *since = self.now;
        unread.extend(readable.iter().map(|&counter| (counter, self.ledger.exact_reads(counter))));
    }

    #[inline(never)]
    pub(super) fn audit(&mut self, outlet: &mut impl Outlet) {
        let ledger = &self.ledger;
        self.course.audit.unread.retain(|&(counter, before)| ledger.exact_reads(counter) == before);
        let taken = self.now - self.course.audit.since;
        let is_drained = self.count(Phase::Busy) == 0 && ledger.is_settled() && outlet.has_room();
        // If nothing is under way and nobody can read, waiting will not help.
        let is_stuck = match self.course.audit.unread.last() {
            Some(&(counter, _)) if is_drained => {
                !self.ask_for_read(counter, outlet)
                    && self.count(Phase::Urgent) + self.count(Phase::Waiting) + self.count(Phase::Limbo) == 0
            }
            _ => false,
        };
        if is_stuck || taken >= PATIENCE || self.course.audit.unread.is_empty() {
            // After a failure there is no `pass` to earn.
            let write_offs = if self.tally.failures.is_empty() { self.ledger.blind_write_offs } else { 0 };
            let audit = &mut self.course.audit;
            audit.unread.clear();
            audit.plan_next(self.now, self.tally.inputs, write_offs, self.settings.lossy);
            if !self.settings.audits_at_intervals || self.pilot.is_some() {
                (audit.next, audit.next_by_inputs) = (Time::NEVER, u64::MAX);
            }
            self.course.admitted_since = self.now;
        }
    }

    fn ask_for_read(&mut self, counter: CounterId, outlet: &mut impl Outlet) -> bool {
        const MOST_TRIED: usize = 64;
        let candidates = if self.pilot.is_some() { MOST_TRIED } else { self.queues[0].len() };
        (0..candidates.min(MOST_TRIED)).any(|position| {
            let id = if self.pilot.is_some() { self.settings.sessions - 1 } else { self.queues[0][position] };
            let is_free = matches!(self.sessions[id as usize].phase, Phase::Vacant | Phase::Ready);
            if !is_free || !self.prepare(id, outlet) {
                return false;
            }
            self.sessions[id as usize].due = self.now;
            let is_asked = self.try_to_send(id, Want::ReadOf(counter), outlet);
            if let Some(journal) = self.journal.as_mut().filter(|_| is_asked) {
                journal.auditor = Some(id);
            }
            is_asked
        })
    }
}
