//! Serves the sessions that may send: opens them, lets them wait, and puts their inputs together.

use super::keys::Fate;
use super::observe::{Seen, TOO_LATE};
use super::session::Phase;
use super::{Driver, Outlet, SessionId};
use crate::journal::Event;
use crate::model::{Part, Store};
use crate::strategy::{Aim, Moment, Wait, Want, fields_of};
use crate::time::{Time, Window};
use crate::wire::{self, Key};

/// How often an input is chosen anew when some configuration does not specify it.
const TRIALS: usize = 8;
/// Values that a layout cannot carry are only bad luck, so this many of those count as one trial.
const DRAWS_A_TRIAL: usize = 32;

impl<'g> Driver<'g> {
    /// Hands `outlet` the inputs that are due. Sessions with a running timer come first.
    #[inline]
    pub fn fill(&mut self, outlet: &mut impl Outlet) {
        self.steer(outlet);
        self.ramp_up();
        self.wake_sessions();
        self.flight.expire(self.now);
        if self.pilot.is_some() && self.let_pilot_steer(outlet) {
            return;
        }
        self.keep_pace();
        // Sessions that turn out to have nothing to send must not keep the loop from listening.
        let mut turns = 1024;
        while turns > 0 && self.flight.has_room() && outlet.has_room() && !self.may_not_send() {
            turns -= 1;
            let is_urgent = !self.queues[1].is_empty();
            if !is_urgent && !self.admits_ready_session() {
                break;
            }
            let Some(id) = self.queues[usize::from(is_urgent)].pop_front() else { break };
            let session = &mut self.sessions[id as usize];
            session.is_queued[usize::from(is_urgent)] = false;
            match (session.phase, is_urgent) {
                (Phase::Urgent, true) => self.serve(id, outlet),
                (Phase::Vacant | Phase::Ready, false) if self.prepare(id, outlet) => self.serve(id, outlet),
                _ => {}
            }
        }
    }

    #[inline]
    pub(super) fn admits_ready_session(&self) -> bool {
        self.course.admits_ready_sessions()
            && !self.has_used_up_steps()
            && self.flight.has_room_for_silence()
            && self.next_arrival() <= self.now
    }

    #[inline]
    fn wake_sessions(&mut self) {
        while let Some((time, id)) = self.wakes.pop_due(self.now) {
            let session = &mut self.sessions[id as usize];
            if session.wake_at != time {
                continue;
            }
            session.wake_at = Time::NEVER;
            if session.phase != Phase::Waiting {
                continue;
            }
            self.catch_up(id);
            let session = &mut self.sessions[id as usize];
            if session.due > self.now {
                self.wakes.no_later_than(session.due, id, &mut session.wake_at);
                continue;
            }
            let outlook = session.set.outlook();
            self.count_silences(id);
            let phase = if outlook.first_expiry == Time::NEVER { Phase::Ready } else { Phase::Urgent };
            self.set_phase(id, if outlook.owes { Phase::Busy } else { phase });
        }
    }

    /// Gives a session without a timer the key to go on under. Returns whether it can send now.
    #[inline]
    pub(super) fn prepare(&mut self, id: SessionId, outlet: &mut impl Outlet) -> bool {
        self.note_calm(id);
        let is_unique = self.graph.model.has_unique_keys;
        let is_spent = is_unique && self.is_used_and_like_new(id);
        let is_steered = self.is_under_way_on_plan(id);
        let session = &mut self.sessions[id as usize];
        session.due = session.due.max(self.flight.room_since).max(self.course.admitted_since);
        if session.phase == Phase::Ready {
            if !(session.has_ended || is_spent) || self.graph.model.key.is_none() {
                return true;
            }
            let can_emit = session.set.configs().iter().any(|config| self.graph.node(config.node).has_may);
            // On a lossy link, the input that ended the transaction in silence may not have arrived.
            let is_doubtful = self.settings.lossy && !session.is_pristine;
            if is_unique && session.has_possible_changes {
                self.enter_limbo(id, Fate::SetAside);
                return false;
            }
            let is_unsettled =
                can_emit || session.has_possible_changes || !session.set.is_at_start(self.graph);
            if !is_unique && (is_unsettled || !is_doubtful && (is_steered || session.rng.bool())) {
                return true;
            }
            let was_loss = self.last_loss.0 >= session.active_at;
            self.keys.release(
                session.key,
                if can_emit || is_doubtful || was_loss && !session.is_pristine {
                    Fate::SetAside
                } else {
                    Fate::Retired
                },
            );
        } else if !self.finds_device_at_start(id, outlet) {
            return false;
        }
        self.open(id, None)
    }

    /// Whether a session with unique keys is back where it began. Where the model has several ways to explain how it
    /// got there, no one `end` is certain, and only this shows that its transaction is over.
    pub(super) fn is_used_and_like_new(&self, id: SessionId) -> bool {
        let session = &self.sessions[id as usize];
        session.phase == Phase::Ready && session.log.count > 0 && self.is_like_new(id)
    }

    pub(super) fn is_like_new(&self, id: SessionId) -> bool {
        let (set, count) = (&self.sessions[id as usize].set, self.graph.model.machine.variables.len());
        let is_like = |new: &Store| set.configs().iter().all(|it| it.store.same_first(new, count));
        set.is_at_start(self.graph) && self.new_variables.as_ref().is_some_and(is_like)
    }

    /// The session owes nothing and has no timer running.
    #[inline]
    pub(super) fn note_calm(&mut self, id: SessionId) {
        let session = &mut self.sessions[id as usize];
        (session.calm_at, session.inputs_since_calm) = (self.quiet, 0);
        session.has_touched_counters = session.has_possible_changes;
    }

    #[inline]
    pub(super) fn open(&mut self, id: SessionId, wanted: Option<Key>) -> bool {
        let Some(key) = wanted.filter(|&key| self.keys.claim(key, id)).or_else(|| self.issue_key(id)) else {
            self.judge.close(&mut self.sessions[id as usize].set);
            self.set_phase(id, Phase::Over);
            return false;
        };
        self.begin_under(id, key, self.start_window(id))
    }

    /// The device reached the model's start under `key` within `start`. Returns whether the session can send now.
    #[inline]
    pub(super) fn begin_under(&mut self, id: SessionId, key: Key, start: Window) -> bool {
        self.note(Event::Open { session: id, key, window: start, is_midway: false });
        if self.judge.sentry.is_some() {
            self.begin_watch(id, start);
        }
        let session = &mut self.sessions[id as usize];
        (session.key, session.paused, session.aim) = (key, self.tally.paused, None);
        self.history.clear(&mut session.log);
        self.ledger.forget_reads(id);
        self.navigator.iter_mut().for_each(|navigator| navigator.begin(id));
        (session.has_ended, session.is_pristine, session.has_waited) = (false, true, false);
        let judged = self.judge.open(&mut session.set, start);
        let model = &self.graph.model;
        if (model.has_unique_keys || model.machine.has_members()) && self.new_variables.is_none() {
            self.new_variables = session.set.configs().first().map(|config| config.store.clone());
        }
        let outlook = session.set.outlook();
        if judged.is_ok() && outlook.deadline == Time::NEVER {
            self.phases[std::mem::replace(&mut session.phase, Phase::Ready) as usize] -= 1;
            self.phases[Phase::Ready as usize] += 1;
            if self.judge.sentry.is_some() {
                self.keep_watch(id);
            }
            return self.sessions[id as usize].is_judged();
        }
        self.conclude(id, judged, Seen::Silence);
        false
    }

    #[inline]
    fn serve(&mut self, id: SessionId, outlet: &mut impl Outlet) {
        let (now, horizon, allowance) = (self.now, self.course.horizon(), self.settings.allowance);
        self.catch_up(id);
        if self.is_finished(id) {
            return self.finish_link(id);
        }
        if (self.schedule.is_some() || id < self.observed_sessions)
            && let Some(until) = self.held_until(id)
        {
            return self.begin_wait(id, Wait { aim: Aim::Hold, until });
        }
        if self.guide.is_some() && self.pursue(id, outlet) {
            return;
        }
        let session = &mut self.sessions[id as usize];
        self.navigator.iter_mut().for_each(|navigator| navigator.locate(id, &session.set));
        let silence_is_due = session.log.count > 0 && now >= session.silence_due_at;
        let moment = Moment { now, horizon, allowance, has_waited: session.has_waited, silence_is_due };
        if session.aim.is_none()
            && let Some(wait) = self.strategy.wait(&session.set.configs()[0], moment, &mut session.rng)
            && !self.is_wait_forbidden(id, wait)
        {
            return self.begin_wait(id, wait);
        }
        if self.navigator.is_some() && self.course.is_running() && self.navigate(id, moment, outlet) {
            return;
        }
        let session = &self.sessions[id as usize];
        let has_waited_for_timer = session.aim.is_some_and(|aim| aim != Aim::Silence);
        let want = if has_waited_for_timer && self.is_in_race(id) { Want::SafeInRace } else { Want::Any };
        if !self.try_to_send(id, want, outlet) {
            self.have_nothing_to_send(id, moment);
        }
    }

    /// A wait that the job asks for.
    #[inline(never)]
    fn held_until(&mut self, id: SessionId) -> Option<Time> {
        let session = &self.sessions[id as usize];
        if !session.is_open || session.aim.is_some() {
            return None;
        }
        let config = &session.set.configs()[0];
        let hold = self.observers.iter().find_map(|it| it.borrow_mut().hold(id, config, self.now));
        let until = hold.map(|hold| self.now + hold).or_else(|| self.await_arrival(id));
        until.filter(|&until| self.now < until && self.now < self.course.horizon())
    }

    /// Whether a timer could overtake an input that is sent now.
    #[inline]
    fn is_in_race(&self, id: SessionId) -> bool {
        let can_overtake = |config: &crate::judge::Config| {
            config.next_expiry().earliest
                <= self.now + self.settings.allowance + self.graph.node(config.node).patience
        };
        self.sessions[id as usize].set.configs().iter().any(|config| can_overtake(config))
    }

    #[inline(never)]
    fn have_nothing_to_send(&mut self, id: SessionId, moment: Moment) {
        let session = &self.sessions[id as usize];
        if let Some(wait) =
            session.set.configs().iter().find_map(|config| self.strategy.forced_wait(config, moment))
            && !(self.can_restart() && self.is_wait_forbidden(id, wait))
        {
            return self.begin_wait(id, wait);
        }
        match self.sessions[id as usize].set.outlook().first_expiry {
            Time::NEVER if self.links.kind.is_own => self.finish_link(id),
            Time::NEVER => self.spend(id),
            _ => self.abandon(id),
        }
    }

    pub(super) fn begin_wait(&mut self, id: SessionId, Wait { aim, until }: Wait) {
        let session = &mut self.sessions[id as usize];
        (session.aim, session.due, session.active_at) = (Some(aim), until, self.now);
        session.has_ended &= aim == Aim::Silence;
        if aim == Aim::Silence {
            session.silence_due_at = self.now + self.strategy.silence_spacing(session.set.configs()[0].node);
        } else if aim != Aim::Hold {
            session.has_waited = true;
        }
        self.wakes.no_later_than(until, id, &mut session.wake_at);
        self.set_phase(id, Phase::Waiting);
    }

    /// Sends an input that every configuration specifies, if one is found.
    #[inline]
    pub(super) fn try_to_send(&mut self, id: SessionId, want: Want, outlet: &mut impl Outlet) -> bool {
        let mut trials = TRIALS * DRAWS_A_TRIAL;
        while trials > 0 {
            let session = &mut self.sessions[id as usize];
            let configs = session.set.configs();
            let config = &configs[if configs.len() > 1 { session.rng.usize(..configs.len()) } else { 0 }];
            let is_only_way = configs.len() == 1
                && !self.graph.node(config.node).has_may
                && self.now < config.next_expiry().earliest;
            // Advice gets one trial.
            let advised = self
                .navigator
                .as_mut()
                .and_then(|it| it.choose(id, &session.set, &mut self.strategy, want, &mut session.rng));
            let Some(alternative) = advised.or_else(|| self.strategy.choose(config, want, &mut session.rng))
            else {
                trials = if configs.len() == 1 { 0 } else { trials.saturating_sub(DRAWS_A_TRIAL) };
                continue;
            };
            let is_put_together = alternative.parts.iter().all(|part| self.add_part(id, part, None))
                && !self.are_parts_forbidden(id);
            if is_put_together
                && (is_only_way
                    || self.judge.specifies(&self.sessions[id as usize].set, &self.parts, self.now))
            {
                if alternative.leads_to_read {
                    self.ledger.before_read(id);
                }
                self.navigator.iter_mut().for_each(|navigator| navigator.followed(id));
                self.launch(id, alternative.is_silent, outlet);
                return true;
            }
            self.parts.drain(..).for_each(|part| self.judge.discard_input(part));
            self.navigator.iter_mut().for_each(|navigator| navigator.refused(id));
            trials = trials.saturating_sub(if is_put_together { DRAWS_A_TRIAL } else { 1 });
        }
        false
    }

    /// Takes the values from the strategy's last choice, unless `constants` stands in for it.
    #[inline]
    pub(super) fn add_part(&mut self, id: SessionId, part: &Part, constants: Option<&mut Store>) -> bool {
        let (model, session) = (&self.graph.model, &mut self.sessions[id as usize]);
        let mut sent = self.judge.blank_input();
        (sent.input, sent.after) = (part.input, part.after);
        sent.bytes.clear();
        let mut is_sound = match constants {
            Some(store) => fields_of(self.graph, part, store, &mut sent.fields),
            None => self.strategy.fields(part, &mut sent.fields),
        };
        if Some(part.input) == model.malformed {
            is_sound &= wire::malformed(&self.inputs, session.key, &mut session.rng, &mut sent.bytes);
        } else {
            let message = model.input(part.input);
            is_sound &= self.uniques.fill_in(message, &mut sent.fields)
                && wire::encode(message, session.key, &sent.fields, &mut sent.bytes);
        }
        self.parts.push(sent);
        is_sound
    }

    #[inline]
    pub(super) fn launch(&mut self, id: SessionId, is_silent: bool, outlet: &mut impl Outlet) {
        let held = self.take_arrival(id);
        self.tell_of(id, |it| it.launched(id, self.now, held));
        let session = &self.sessions[id as usize];
        let meant_to_be_in_time = matches!(session.aim, None | Some(Aim::JustBefore(_)));
        let sent_late = self.now - session.due > TOO_LATE && meant_to_be_in_time && self.is_in_race(id);
        self.due_times.push(session.due);
        let touches_counters = self.parts.iter().any(|part| self.graph.input_changes_counters(part.input));
        self.take_off(id, self.parts.len() as u32, is_silent, touches_counters);
        self.sessions[id as usize].sent_late = sent_late;
        self.note_closing(id);
        self.hand_over(id, outlet);
    }

    #[inline]
    pub(super) fn take_off(&mut self, id: SessionId, count: u32, is_silent: bool, touches_counters: bool) {
        let session = &mut self.sessions[id as usize];
        self.flight.take_off(&mut session.in_flight, count, is_silent);
        (session.aim, session.has_ended, session.active_at) = (None, false, self.now);
        session.has_touched_counters |= touches_counters;
        session.inputs_since_calm = session.inputs_since_calm.saturating_add(count);
        self.set_open(id, true);
        self.set_phase(id, Phase::Busy);
    }

    #[inline]
    pub(super) fn hand_over(&mut self, id: SessionId, outlet: &mut impl Outlet) {
        outlet.send(id, &self.parts);
        self.tally.inputs += self.parts.len() as u64;
        while let Some(part) = self.parts.pop() {
            self.sessions[id as usize].undelivered.push(part);
        }
    }
}
