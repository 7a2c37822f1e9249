//! The course of a run: when it drains to read the counters, when it winds down, and when it is over.

use super::session::Phase;
use super::{Cause, Driver, Ending, Outlet, SessionId};
use crate::explorer::Graph;
use crate::model::{CounterId, Expr, Fault, Op};
use crate::strategy::{Menus, Want};
use crate::time::{Nanos, Time};

/// The shortest time between exact reads, and how many times longer than its last drain the next comes at least.
const AUDIT_SPACING: Nanos = Nanos::millis(250);
const AUDIT_PAYBACK: i64 = 20;
/// While fewer inputs than this lie between two exact reads, their spacing grows up to the longest.
const AUDIT_WORTH: u64 = 100;
const LONGEST_AUDIT_SPACING: Nanos = Nanos::seconds(600);
/// How long a drain, or the wind-down at the end, waits for transactions that are merely open.
const PATIENCE: Nanos = Nanos::seconds(1);
/// How long an interrupted run waits for what it is owed.
const INTERRUPTED_PATIENCE: Nanos = Nanos::millis(250);
/// How many steps beyond `--steps` a session may take, on average, to finish.
const FINISHING_STEPS: u64 = 64;

/// The time between two rounds of aborts, which get no answer to pace them by.
const ABORT_SPACING: Nanos = Nanos::millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Unstarted,
    Running,
    /// Nothing new begins. Open transactions may finish until `soft`, and owed outputs come until `hard`.
    Closing {
        soft: Time,
        hard: Time,
    },
    /// A failure is certain. Nothing more is sent, and the tester only listens for what is overdue.
    Halted,
    /// The transactions left open are being aborted. The next round begins `at` that time, with session `next`.
    Aborting {
        next: SessionId,
        at: Time,
        until: Time,
    },
    Done,
}

/// A drain, which lasts until each counter has been read with nothing in flight.
struct Audit {
    since: Time,
    /// The counters still to be read, each with its exact reads so far.
    unread: Vec<(CounterId, u64)>,
}

pub struct Course {
    stage: Stage,
    pub started: Time,
    ends: Time,
    readable: Vec<CounterId>,
    audit: Audit,
    next_audit: Time,
    audit_spacing: Nanos,
    audited_inputs: u64,
    has_closing_audit: bool,
    needs_reset: bool,
    pub begun_sessions: u32,
    /// Whether a keyless device is at its start when the run begins.
    pub found_at_start: bool,
    /// When sessions without a timer were last let in again.
    pub admitted_since: Time,
    /// How long the device can go on changing counters after an input, as far as the model has constant bounds.
    pub settling_time: Nanos,
    longest_timer: Nanos,
}

impl Course {
    pub fn new(graph: &Graph, menus: &Menus, begun_sessions: u32) -> Self {
        let alternatives = graph.node_ids().flat_map(|node| &menus.of(node).alternatives);
        let mut readable: Vec<CounterId> = alternatives.flat_map(|it| it.reads.clone()).collect();
        readable.sort();
        readable.dedup();
        let bounds = graph.code.iter().filter_map(|op| match op {
            Op::Emit(emit) => emit.within.as_ref().map(|[_, max]| max),
            Op::Start { delay, .. } if graph.changes_counters_unasked => Some(&delay[1]),
            _ => None,
        });
        let longest = bounds.filter_map(Expr::constant).map(|max| Nanos(max as i64));
        let longest = longest.chain(graph.nodes.iter().map(|node| node.patience)).max().unwrap_or_default();
        let timers = graph
            .code
            .iter()
            .filter_map(|op| if let Op::Start { delay, .. } = op { Some(&delay[1]) } else { None });
        let longest_timer =
            timers.map(|max| max.constant().map_or(Nanos::LONGEST, |max| Nanos(max as i64))).max();
        Self {
            longest_timer: longest_timer.unwrap_or_default(),
            stage: Stage::Unstarted,
            started: Time::ZERO,
            ends: Time::NEVER,
            audit: Audit { since: Time::ZERO, unread: Vec::with_capacity(readable.len()) },
            next_audit: if readable.is_empty() { Time::NEVER } else { Time::LONG_AGO },
            readable,
            audit_spacing: Nanos::ZERO,
            audited_inputs: 0,
            has_closing_audit: false,
            needs_reset: graph.model.key.is_none(),
            found_at_start: true,
            begun_sessions,
            admitted_since: Time::ZERO,
            settling_time: longest * 2,
        }
    }

    #[inline]
    pub fn admits_ready_sessions(&self) -> bool {
        matches!(self.stage, Stage::Unstarted | Stage::Running) && self.audit.unread.is_empty()
    }

    #[inline]
    pub fn has_halted(&self) -> bool {
        matches!(self.stage, Stage::Halted | Stage::Aborting { .. } | Stage::Done)
    }

    pub fn begin(&mut self, now: Time, duration: Option<Nanos>) {
        (self.stage, self.started, self.admitted_since) = (Stage::Running, now, now);
        self.ends = duration.map_or(Time::NEVER, |duration| now + duration);
    }

    pub fn audit_on_request_only(&mut self) {
        (self.next_audit, self.has_closing_audit) = (Time::NEVER, true);
    }

    pub fn is_auditing(&self) -> bool {
        !self.audit.unread.is_empty()
    }

    pub fn is_running(&self) -> bool {
        self.stage == Stage::Running
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.stage, Stage::Closing { .. })
    }

    pub fn has_tried_for(&self, now: Time, length: Nanos) -> bool {
        self.stage != Stage::Unstarted && now - self.started >= length
    }

    /// Whether an output can still belong to a transaction that an earlier run left open.
    pub fn may_be_left_over(&self, now: Time, follows_timer: bool) -> bool {
        !self.has_tried_for(
            now,
            self.settling_time + if follows_timer { self.longest_timer } else { Nanos::ZERO },
        )
    }

    /// How long the device can go on by itself after the run.
    pub fn afterlife(&self) -> Nanos {
        self.settling_time + self.longest_timer
    }

    pub fn needs_reset(&self) -> bool {
        self.needs_reset
    }

    pub fn set_needs_reset(&mut self, needs_reset: bool) {
        self.needs_reset = needs_reset;
    }

    /// Waits on purpose have to end before this.
    #[inline]
    pub fn horizon(&self) -> Time {
        if self.stage == Stage::Running { self.ends } else { Time::LONG_AGO }
    }

    /// When time alone changes the course.
    #[inline]
    pub fn next_turn(&self) -> Time {
        let audit = if self.audit.unread.is_empty() { Time::NEVER } else { self.audit.since + PATIENCE };
        match self.stage {
            Stage::Unstarted => Time::LONG_AGO,
            Stage::Running if self.audit.unread.is_empty() => self.ends.min(self.next_audit),
            Stage::Running => self.ends.min(audit),
            Stage::Closing { soft, hard } => soft.min(hard).min(audit),
            Stage::Aborting { at, .. } => at,
            Stage::Halted | Stage::Done => Time::NEVER,
        }
    }
}

impl Driver<'_> {
    #[inline]
    pub fn is_done(&self) -> bool {
        self.course.stage == Stage::Done
    }

    /// Winds the run down at once, as for Ctrl-C.
    pub fn interrupt(&mut self) {
        let hard = self.now + INTERRUPTED_PATIENCE;
        match self.course.stage {
            Stage::Halted | Stage::Aborting { .. } | Stage::Done => {}
            Stage::Closing { hard: sooner, .. } if sooner <= hard => {}
            _ => {
                self.tally.ending = Some(Ending::Interrupted);
                self.course.stage = Stage::Closing { soft: self.now, hard };
            }
        }
    }

    /// The network says that nothing listens at the device's address.
    pub fn refused(&mut self, reason: String) {
        match self.tally.outputs {
            0 => self.unreached(reason),
            _ if self.settings.stops_at_outage => self.stop_for_outage(reason, None),
            _ => self.refusal = Some(reason),
        }
    }

    /// The device cannot be reached, now or any longer.
    pub fn unreached(&mut self, reason: String) {
        if self.tally.outputs > 0 {
            let mut overdue: Vec<_> = self.overdue.keys().copied().collect();
            overdue.sort_unstable();
            overdue.into_iter().for_each(|id| self.give_up_listening(id));
        }
        self.stop(Ending::Unreached(reason));
    }

    /// Nothing new begins, and only what is owed is waited for.
    pub(super) fn close_course(&mut self) {
        if self.course.is_running() {
            self.tally.ending = Some(Ending::Limit);
            let hard = self.now.max(self.starting_until()) + PATIENCE + self.course.settling_time;
            self.course.stage = Stage::Closing { soft: self.now, hard };
        }
    }

    pub(super) fn model_fault(&mut self, fault: Fault) {
        self.stop(Ending::ModelFault(fault));
    }

    pub(super) fn on_failure(&mut self) {
        if !self.settings.keep_going && !self.course.has_halted() {
            (self.course.stage, self.tally.ending) = (Stage::Halted, Some(Ending::Failure));
        }
    }

    fn stop(&mut self, ending: Ending) {
        if !self.is_done() {
            (self.course.stage, self.tally.ending) = (Stage::Done, Some(ending));
        }
    }

    #[inline]
    pub(super) fn has_used_up_steps(&self) -> bool {
        self.settings.steps.is_some_and(|steps| self.tally.steps() >= steps)
    }

    /// Open transactions may finish after the last step, but those of some models never do.
    #[inline]
    pub(super) fn may_not_send(&self) -> bool {
        let grace = FINISHING_STEPS * u64::from(self.settings.sessions);
        self.course.has_halted()
            || self.settings.steps.is_some_and(|steps| self.tally.steps() >= steps.saturating_add(grace))
    }

    #[inline]
    pub(super) fn steer(&mut self, outlet: &mut impl Outlet) {
        let (now, course) = (self.now, &mut self.course);
        if course.stage == Stage::Unstarted {
            course.begin(now, self.settings.duration);
        } else if self.tally.judged_outputs == 0
            && self.tally.failures.is_empty()
            && now < self.links.starts_by
            && course.is_running()
        {
            // The time that a device takes to start is not the run's.
            course.ends = (course.ends + (now - course.started)).min(Time::NEVER);
            course.started = now;
        }
        self.tally.elapsed = now - course.started;
        let is_exhausted = self.count(Phase::Over) == self.settings.sessions;
        if self.course.stage == Stage::Running {
            if now >= self.course.ends || self.has_used_up_steps() || is_exhausted {
                self.tally.ending = Some(if is_exhausted { Ending::Exhausted } else { Ending::Limit });
                self.course.stage = Stage::Closing {
                    soft: now + PATIENCE,
                    hard: now.max(self.starting_until()) + PATIENCE * 2 + self.course.settling_time,
                };
            } else if now >= self.course.next_audit && self.course.audit.unread.is_empty() {
                self.begin_audit();
            }
        }
        if !self.course.audit.unread.is_empty() && !self.course.has_halted() {
            self.audit(outlet);
        }
        match self.course.stage {
            Stage::Closing { soft, hard } => self.wind_down(soft, hard, outlet),
            Stage::Halted if self.overdue.is_empty() => self.end_course(),
            Stage::Aborting { next, until, .. } if next == self.settings.sessions || now >= until => {
                self.course.stage = Stage::Done
            }
            Stage::Aborting { next, at, until } if now >= at => {
                self.course.stage =
                    Stage::Aborting { next: self.abort_some(next, outlet), at: now + ABORT_SPACING, until }
            }
            _ => {}
        }
    }

    fn end_course(&mut self) {
        self.course.stage = match self.graph.model.reset {
            Some(_) => Stage::Aborting { next: 0, at: self.now, until: self.now + PATIENCE },
            None => Stage::Done,
        };
    }

    #[inline(never)]
    fn wind_down(&mut self, soft: Time, hard: Time, outlet: &mut impl Outlet) {
        if self.now >= soft {
            self.course.stage = Stage::Closing { soft: Time::NEVER, hard };
        }
        let is_patient = self.now < soft && soft != Time::NEVER && !self.may_not_send();
        let is_owed = self.count(Phase::Busy) > 0 || !self.course.audit.unread.is_empty();
        let is_open = self.count(Phase::Urgent) + self.count(Phase::Waiting) > 0 && self.tally.open > 0;
        if !self.overdue.is_empty() || self.awaits_link() {
            self.course.stage = Stage::Closing { soft, hard: hard.max(self.now + Nanos::millis(1)) };
        } else if self.now < hard && (is_owed || is_open && is_patient) {
        } else if self.now < hard && !std::mem::replace(&mut self.course.has_closing_audit, true) {
            self.begin_audit();
            self.audit(outlet);
            self.wind_down(soft, hard, outlet);
        } else {
            for session in self
                .sessions
                .iter()
                .filter(|session| session.phase == Phase::Busy && session.in_flight.count > 0)
            {
                self.tally.leave_unjudged(Cause::RunEnded, session.in_flight.count);
            }
            self.end_course();
        }
    }

    pub(super) fn begin_audit(&mut self) {
        let Course { audit, readable, .. } = &mut self.course;
        audit.since = self.now;
        audit.unread.extend(readable.iter().map(|&counter| (counter, self.ledger.exact_reads(counter))));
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
            self.course.audit.unread.clear();
            let course = &mut self.course;
            let was_busy = self.tally.inputs
                - std::mem::replace(&mut course.audited_inputs, self.tally.inputs)
                >= AUDIT_WORTH;
            course.audit_spacing = if was_busy { course.audit_spacing / 2 } else { course.audit_spacing * 2 }
                .clamp(AUDIT_SPACING, LONGEST_AUDIT_SPACING);
            course.next_audit = match self.settings.audits_at_intervals && self.pilot.is_none() {
                true => self.now + course.audit_spacing.max(taken * AUDIT_PAYBACK),
                false => Time::NEVER,
            };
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
