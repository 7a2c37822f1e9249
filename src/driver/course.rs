//! The course of a run: when it begins, when it winds down, and when it is over.

use super::audit::Audit;
use super::session::Phase;
use super::{Cause, Driver, Ending, Outlet, SessionId};
use crate::explorer::Graph;
use crate::model::{Expr, Fault, Op};
use crate::strategy::Menus;
use crate::time::{Nanos, Time};

/// How long a drain, or the wind-down at the end, waits for transactions that are merely open.
pub const PATIENCE: Nanos = Nanos::seconds(1);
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

pub struct Course {
    stage: Stage,
    pub started: Time,
    ends: Time,
    pub audit: Audit,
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
            audit: Audit::new(graph, menus),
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
        matches!(self.stage, Stage::Unstarted | Stage::Running) && !self.audit.is_under_way()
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
        (self.audit.next, self.has_closing_audit) = (Time::NEVER, true);
    }

    pub fn is_auditing(&self) -> bool {
        self.audit.is_under_way()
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
        let audit = if self.audit.is_under_way() { self.audit.since + PATIENCE } else { Time::NEVER };
        match self.stage {
            Stage::Unstarted => Time::LONG_AGO,
            Stage::Running if !self.audit.is_under_way() => self.ends.min(self.audit.next),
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
            } else if self.course.audit.is_due(now, self.tally.inputs) {
                self.begin_audit();
            }
        }
        if self.course.is_auditing() && !self.course.has_halted() {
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
        let is_owed = self.count(Phase::Busy) > 0 || self.course.is_auditing();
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
}
