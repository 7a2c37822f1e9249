//! Takes what the link has seen to the judge, and brings each session's books up to date.

use super::history::Direction;
use super::session::{Phase, Session};
use super::{Cause, Driver, Heard, SessionId};
use crate::journal::Event;
use crate::judge::{Halt, Judged, Mark};
use crate::model::{OutputId, Trigger};
use crate::strategy::Aim;
use crate::time::{Nanos, Time, Window};
use crate::wire::Key;

/// A tester that is later than this with an input takes the blame for a time-out that follows.
pub const TOO_LATE: Nanos = Nanos::millis(1);

/// What has just been judged.
#[derive(Clone, Copy)]
pub(super) enum Seen {
    Input(Window),
    /// It reached the tester at this instant.
    Output(Time),
    Silence,
}

impl Driver<'_> {
    /// The loop, and perhaps the device with it, stood still for this long.
    pub fn paused(&mut self, length: Nanos) {
        self.tally.pauses += 1;
        self.tally.paused += length;
        self.last_pause = self.now;
        self.note_upset(Event::Pause { at: self.now, length });
        self.tell(|it| it.paused(self.now, length));
    }

    /// Something that the device sent, or was sent, has been lost by no fault of its own.
    pub fn lost(&mut self, cause: Cause) {
        self.last_loss = (self.now.max(self.quiet), cause);
        self.note_upset(Event::Loss { at: self.last_loss.0, is_testers: cause == Cause::TesterDrop });
        self.tell(|it| it.lost(self.now, cause));
    }

    /// The oldest undelivered input of a session reached the device within `arrival`.
    #[inline]
    pub fn delivered(&mut self, id: SessionId, arrival: Window) {
        self.delivered_count += 1;
        let number = self.delivered_count;
        let session = self.catch_up(id);
        let Some(mut sent) = session.undelivered.pop() else { return };
        (sent.arrival, session.last_input) = (arrival, number);
        let is_first = std::mem::take(&mut session.is_pristine);
        let begins_story = is_first && (self.judge.sentry.is_none() || self.observers_are_at_start(id));
        let direction = if begins_story { Direction::FirstInput } else { Direction::Input };
        self.record(id, direction, arrival, &sent.bytes);
        self.tell_of(id, |it| it.input(id, self.sessions[id as usize].key, &sent, is_first));
        let session = &mut self.sessions[id as usize];
        if !session.is_judged() {
            self.judge.discard_input(sent);
            return self.prolong_limbo(id, arrival.latest);
        }
        let judged = self.judge.input(&mut session.set, sent);
        self.conclude(id, judged, Seen::Input(arrival));
    }

    /// The device emitted `bytes` within `window`, and they reached the tester at `received`.
    #[inline]
    pub fn output(&mut self, bytes: &[u8], window: Window, received: Time) {
        self.output_on(0, bytes, window, received);
    }

    /// As [`Self::output`], for the bytes on a keyless session's own link. A shared link has the number 0.
    #[inline]
    pub fn output_on(&mut self, link: SessionId, bytes: &[u8], window: Window, received: Time) {
        (self.tally.outputs, self.heard_at) = (self.tally.outputs + 1, received);
        let heard = |output, session, matched| Heard { bytes, window, output, session, matched };
        let Some(decoded) = self.outputs.decode(bytes, &mut self.fields) else {
            self.tell(|it| it.output(heard(None, None, None)));
            return self.malformed(link, bytes, window);
        };
        let output = OutputId::new(decoded.message);
        let (message, key) = (self.graph.model.output(output), decoded.key | Key::from(link));
        if message.ignored || message.is_ignored_after_end && self.has_ended(key) {
            return self.note_loose(bytes, window, !message.ignored);
        }
        let Some(id) = self.keys.session(key) else {
            self.tell(|it| it.output(heard(Some(output), None, None)));
            return self.stray(output, key, bytes, window);
        };
        self.catch_up(id);
        self.record(id, Direction::Output, window, bytes);
        let session = &mut self.sessions[id as usize];
        if !session.is_judged() || self.course.has_halted() {
            self.tell(|it| it.output(heard(Some(output), Some(id), None)));
            return self.heard_while_overdue(id, output, window);
        }
        self.tally.judged_outputs += 1;
        let judged = self.judge.output(&mut session.set, output, &self.fields, window);
        let is_right = judged.is_ok();
        if let Err(Halt::Mismatch(mismatch)) = &judged {
            self.watch_failure(id, (mismatch.later_outputs == 0).then_some((output, window)));
        }
        let matched = || self.sessions[id as usize].set.configs()[0].matched();
        self.tell_of(id, |it| it.output(heard(Some(output), Some(id), is_right.then(matched).flatten())));
        self.conclude(id, judged, Seen::Output(received));
        if is_right && !self.judge.reads.is_empty() {
            self.check_reads(id, window);
        }
    }

    /// Whether the last transaction under a key is over.
    #[inline(never)]
    fn has_ended(&self, key: Key) -> bool {
        match self.keys.session(key) {
            Some(id) => self.sessions[id as usize].has_ended || self.is_used_and_like_new(id),
            None => self.keys.was_issued(key),
        }
    }

    /// Every output that the device emitted up to `until` has been handed over.
    #[inline]
    pub fn quiet(&mut self, until: Time) {
        self.quiet = self.quiet.max(until);
        self.note_quiet(until);
        while let Some((time, id)) = self.alarms.pop_due(until) {
            if self.sessions[id as usize].alarm_at == time {
                self.sessions[id as usize].alarm_at = Time::NEVER;
                self.on_alarm(id, until);
            }
        }
    }

    fn on_alarm(&mut self, id: SessionId, until: Time) {
        let &mut Session { phase, due, .. } = self.catch_up(id);
        match phase {
            Phase::Overdue | Phase::Limbo if until < due => self.set_alarm(id, due),
            Phase::Overdue => self.give_up_listening(id),
            Phase::Limbo => self.leave_limbo(id),
            Phase::Vacant | Phase::Over => {}
            _ if self.course.has_halted() => {}
            _ if self.judge.sentry.is_some() && self.watch_silence(id, until) => {}
            _ => {
                let set = &mut self.sessions[id as usize].set;
                let deadline = set.outlook().deadline;
                if deadline < until {
                    let judged = self.judge.silence(set, until);
                    self.conclude(id, judged, Seen::Silence);
                } else {
                    self.update_counters(id);
                    self.set_alarm(id, deadline + Nanos(1));
                }
            }
        }
    }

    #[inline]
    pub(super) fn set_alarm(&mut self, id: SessionId, time: Time) {
        self.alarms.no_later_than(time, id, &mut self.sessions[id as usize].alarm_at);
    }

    #[inline(always)]
    pub(super) fn conclude(&mut self, id: SessionId, judged: Judged, seen: Seen) {
        match judged {
            Ok(()) => self.review(id, seen),
            Err(halt) => return self.halt(id, halt, seen),
        }
        if self.judge.sentry.is_some() {
            self.keep_watch(id);
        }
    }

    #[cold]
    fn halt(&mut self, id: SessionId, halt: Halt, seen: Seen) {
        match (halt, seen) {
            (Halt::Fault(fault), _) => self.model_fault(*fault),
            (Halt::Unspecified, _) => self.excuse(id, Cause::Unspecified),
            (Halt::Forbidden, _) => self.excuse(id, Cause::Forbidden),
            (Halt::TooManyStates, _) => self.excuse(id, Cause::TooManyStates),
            // An input cannot be the device's fault, so the link's stamps contradict each other.
            (Halt::Mismatch(_), Seen::Input(_)) => self.excuse(id, Cause::LinkGap),
            (Halt::Mismatch(mismatch), _) => self.blame(id, *mismatch),
        }
    }

    /// Moves a session to the phase that its state set calls for.
    #[inline(always)]
    fn review(&mut self, id: SessionId, seen: Seen) {
        if !self.judge.marks.is_empty() {
            self.count_marks(id);
            if !self.graph.model.deviations.is_empty() && !self.note_deviations(id) {
                return;
            }
        }
        if !self.graph.model.counters.is_empty() {
            self.update_counters(id);
        }
        let session = &mut self.sessions[id as usize];
        let outlook = session.set.outlook();
        self.alarms.no_later_than(outlook.deadline + Nanos(1), id, &mut session.alarm_at);
        let is_busy = outlook.owes || !session.undelivered.is_empty();
        if session.in_flight.count > 0 && session.undelivered.is_empty() {
            match seen {
                Seen::Output(received) if session.set.has_taken_all() => {
                    self.flight.answered(session.last_input, &mut session.in_flight, received);
                }
                Seen::Input(arrival) if !outlook.owes || session.set.may_owe_nothing() => {
                    let taken_by = arrival.latest + self.graph.node(session.set.configs()[0].node).patience;
                    self.flight.goes_unanswered(session.last_input, &mut session.in_flight, taken_by);
                }
                _ if is_busy => {}
                _ => self.flight.land(&mut session.in_flight, self.now),
            }
        }
        if session.phase == Phase::Waiting && self.goes_on_waiting(id, seen) {
            return;
        }
        if is_busy {
            return self.set_phase(id, Phase::Busy);
        }
        self.become_ready(id, outlook.first_expiry != Time::NEVER, seen);
    }

    #[inline(always)]
    fn become_ready(&mut self, id: SessionId, has_timer: bool, seen: Seen) {
        let session = &mut self.sessions[id as usize];
        match seen {
            Seen::Output(received) => (session.due, session.active_at) = (received, received),
            _ if session.phase == Phase::Busy || session.phase == Phase::Waiting => session.due = self.now,
            _ => {}
        }
        if has_timer {
            return self.set_phase(id, Phase::Urgent);
        }
        if session.set.is_at_start(self.graph) {
            // Only an output shows that the inputs before it were not lost.
            let is_shown = matches!(seen, Seen::Output(_));
            session.is_pristine |=
                is_shown && (session.has_ended || self.graph.model.machine.variables.is_empty());
            session.has_waited = false;
            self.set_open(id, false);
        }
        // Only an answer shows that a silent input has left the device's buffer, so this session goes on first.
        if matches!(seen, Seen::Input(_))
            && !std::mem::replace(&mut self.sessions[id as usize].is_queued[0], true)
        {
            self.queues[0].push_front(id);
        }
        self.set_phase(id, Phase::Ready);
    }

    /// A wait for a timer outlasts other outputs, or a heartbeat would keep a longer timer from ever expiring.
    #[inline(never)]
    fn goes_on_waiting(&mut self, id: SessionId, seen: Seen) -> bool {
        let session = &self.sessions[id as usize];
        let goes_on = match session.aim {
            Some(Aim::JustBefore(timer) | Aim::Race(timer) | Aim::Expiry(timer)) => {
                !session.has_ended
                    && session
                        .set
                        .configs()
                        .iter()
                        .all(|it| it.expiries()[timer.index()].earliest != Time::NEVER)
            }
            _ => !matches!(seen, Seen::Output(_)),
        };
        if !goes_on || matches!(seen, Seen::Output(_)) {
            self.count_silences(id);
        }
        if !goes_on {
            self.sessions[id as usize].aim = None;
        }
        goes_on
    }

    /// Counts the whole quiescence windows for which a waiting session has heard nothing.
    pub(super) fn count_silences(&mut self, id: SessionId) {
        let session = &mut self.sessions[id as usize];
        let node = self.graph.node(session.set.configs()[0].node);
        let windows = ((self.now - session.active_at).0 / node.quiescence.0).max(0) as u64;
        let has_timer = match session.aim {
            Some(Aim::Hold) => session.set.outlook().first_expiry != Time::NEVER,
            aim => aim != Some(Aim::Silence),
        };
        let store = &session.set.configs()[0].store;
        let ticks = has_timer || self.graph.model.machine.states_in(node.state, store).any(|it| it.ticks);
        *(if ticks { &mut self.tally.ticks } else { &mut self.tally.deltas }) += windows;
        session.active_at = self.now;
    }

    #[inline(always)]
    fn count_marks(&mut self, id: SessionId) {
        self.tell_of(id, |it| it.marked(id, &self.judge.marks));
        // One machine's `end` ends the transaction only if it leaves all of them as they began.
        let is_end = |mark: &Mark| matches!(mark, Mark::Ended(_));
        let have_members_ended = self
            .graph
            .model
            .machine
            .has_members()
            .then(|| self.judge.marks.iter().any(is_end) && self.is_like_new(id));
        let session = &mut self.sessions[id as usize];
        let mut is_testers_fault = false;
        for &mark in self.judge.marks.iter().filter(|mark| !matches!(mark, Mark::Reached(_))) {
            session.has_ended = have_members_ended.unwrap_or(is_end(&mark));
            if session.has_ended
                && let Some(link) = self.links.own.get_mut(id as usize)
            {
                link.has_ended = true;
            }
            match mark {
                Mark::Deviated(_) | Mark::Broke(_) | Mark::Reached(_) => {}
                Mark::Ended(_) if is_testers_fault => {}
                Mark::Ended(outcome) => self.tally.outcomes[outcome.index()] += 1,
                Mark::Took(transition) => {
                    self.strategy.coverage[transition.index()] += 1;
                    let trigger = self.graph.model.transition(transition).trigger;
                    if matches!(trigger, Trigger::Timer(_) | Trigger::May) {
                        session.own_moves = session.own_moves.wrapping_add(1);
                    }
                    if matches!(trigger, Trigger::Timer(it) if !self.graph.model.machine.timers[it.index()].is_window)
                    {
                        let meant_to_answer = matches!(session.aim, None | Some(Aim::JustBefore(_)));
                        let has_yet_to = matches!(session.phase, Phase::Urgent | Phase::Waiting)
                            && self.now - session.due > TOO_LATE;
                        is_testers_fault = std::mem::take(&mut session.sent_late)
                            || meant_to_answer && has_yet_to && !self.course.is_closing();
                        if is_testers_fault {
                            self.tally.leave_unjudged(
                                Cause::TesterLate,
                                std::mem::take(&mut session.inputs_since_calm),
                            );
                        }
                    }
                }
            }
        }
        // A late input that no timer has overtaken is not to blame for a later time-out.
        session.sent_late &= !session.undelivered.is_empty();
    }

    #[inline(always)]
    pub(super) fn update_counters(&mut self, id: SessionId) {
        let session = &mut self.sessions[id as usize];
        let is_blind = session.set.may_change_counters_unseen(self.graph);
        self.ledger.blind_sessions =
            self.ledger.blind_sessions + usize::from(is_blind) - usize::from(session.is_blind);
        session.is_blind = is_blind;
        if !session.has_possible_changes && session.set.possible_changes().next().is_none() {
            return;
        }
        let (ledger, is_lossy) = (&mut self.ledger, self.settings.lossy);
        let was_loss = self.last_loss.0 >= session.calm_at;
        session.set.take_certain_changes(self.quiet.max(Time::LONG_AGO + Nanos(1)), |change| {
            // Silence does not show that an input arrived, if the link can lose one.
            if change.made_by != Time::LONG_AGO && (is_lossy || was_loss) {
                ledger.doubt(change)
            } else {
                ledger.commit(change)
            }
        });
        ledger.set_possible(id, session.set.possible_changes());
        session.has_possible_changes = session.set.possible_changes().next().is_some();
        let next =
            session.set.possible_changes().map(|it| it.made_by).filter(|&time| time >= self.quiet).min();
        self.set_alarm(id, next.unwrap_or(Time::NEVER) + Nanos(1));
    }
}
