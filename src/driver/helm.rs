//! Steering by hand or by script. A pilot takes the strategy's place, and all judging stays as it is.

use std::cell::RefCell;

use super::keys::Fate;
use super::session::Phase;
use super::{Driver, Outlet, SessionId};
use crate::journal::Event;
use crate::judge::{Config, Sent, StateSet};
use crate::model::Expr;
use crate::strategy::Aim;
use crate::time::{Nanos, Time};
use crate::wire::{self, Key};

pub trait Pilot {
    /// Called in each turn of the loop, until the run winds down or a failure halts it.
    fn steer(&mut self, helm: &mut Helm<'_, '_>) -> Turn;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// There is nothing more to do before this instant, unless something is heard.
    Until(Time),
    /// The strategy drives all sessions in this turn.
    Strategy,
}

/// Why inputs were not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The session is not open, or an input is on its way, or an output is owed.
    NotReady,
    /// Some way that the device can be says nothing about them.
    Unspecified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It can be opened.
    Vacant,
    /// It can send.
    Ready,
    /// An input is on its way, or an output is owed.
    Busy,
    /// It is no longer judged, or its device is being reset. It will be vacant again.
    Resting,
    /// No key is left for it, or its device cannot be brought back to the start.
    Over,
}

pub struct Helm<'a, 'g> {
    driver: &'a mut Driver<'g>,
    outlet: AnyOutlet<'a>,
}

struct AnyOutlet<'a>(&'a mut dyn Outlet);

impl Outlet for AnyOutlet<'_> {
    fn has_room(&self) -> bool {
        self.0.has_room()
    }

    fn send(&mut self, session: SessionId, parts: &[Box<Sent>]) {
        self.0.send(session, parts);
    }

    fn reset_device(&mut self) -> bool {
        self.0.reset_device()
    }

    fn reopen(&mut self, session: SessionId) {
        self.0.reopen(session);
    }
}

impl<'g> Driver<'g> {
    /// The counters are then read only when the pilot asks, by the last session.
    pub fn piloted_by(mut self, pilot: Option<&'g RefCell<dyn Pilot + 'g>>) -> Self {
        if pilot.is_some() {
            self.course.audit_on_request_only();
        }
        self.pilot = pilot;
        self
    }

    pub fn standing(&self, id: SessionId) -> Standing {
        let session = &self.sessions[id as usize];
        match session.phase {
            Phase::Vacant => Standing::Vacant,
            Phase::Waiting if session.set.outlook().owes => Standing::Busy,
            Phase::Ready | Phase::Urgent | Phase::Waiting => Standing::Ready,
            Phase::Busy | Phase::Overdue => Standing::Busy,
            Phase::Limbo => Standing::Resting,
            Phase::Over => Standing::Over,
        }
    }

    /// `None` unless the session is being judged.
    pub fn state_set(&self, id: SessionId) -> Option<&StateSet> {
        let session = &self.sessions[id as usize];
        session.is_judged().then_some(&session.set)
    }

    /// How long the device can go on by itself after an input, as far as the model has constant bounds.
    pub fn afterlife(&self) -> Nanos {
        self.course.afterlife()
    }

    pub fn key(&self, id: SessionId) -> Key {
        self.sessions[id as usize].key
    }

    /// How many handlers of timers and of `may` the session has surely run. The count wraps.
    pub fn own_moves(&self, id: SessionId) -> u16 {
        self.sessions[id as usize].own_moves
    }

    /// Whether an output is owed anywhere, and whether a timer runs anywhere.
    pub fn is_under_way(&self) -> (bool, bool) {
        (self.count(Phase::Busy) + self.count(Phase::Overdue) > 0, self.count(Phase::Urgent) > 0)
    }

    /// Returns whether the pilot has done all for this turn.
    #[inline(never)]
    pub(super) fn let_pilot_steer(&mut self, outlet: &mut dyn Outlet) -> bool {
        let Some(pilot) = self.pilot.filter(|_| self.course.is_running()) else {
            self.pilot_wake = Some(Time::NEVER);
            return true;
        };
        let inputs = self.tally.inputs;
        let turn = pilot.borrow_mut().steer(&mut Helm { driver: self, outlet: AnyOutlet(outlet) });
        self.pilot_wake = match turn {
            Turn::Strategy => None,
            // Its delivery is news, and may be all that comes of it.
            Turn::Until(_) if self.tally.inputs != inputs || !self.course.is_running() => Some(self.now),
            Turn::Until(time) if self.flight.has_room() => Some(time),
            Turn::Until(time) => Some(time.min(self.flight.next_expiry())),
        };
        self.pilot_wake.is_some()
    }

    /// Whether the device can do nothing more under the session's key unless it is sent something.
    pub fn is_at_rest(&self, id: SessionId) -> bool {
        let session = &self.sessions[id as usize];
        session.phase == Phase::Ready
            && !session.has_possible_changes
            && !session.is_blind
            && session.set.configs().iter().all(|config| !self.graph.node(config.node).has_may)
    }

    /// Takes the key from a session that is at rest.
    #[inline]
    pub(super) fn retire(&mut self, id: SessionId) {
        let session = &self.sessions[id as usize];
        let may_be_lost = self.settings.lossy || self.last_loss.0 >= session.active_at;
        let fate = match session.set.is_at_start(self.graph) {
            _ if may_be_lost && !session.is_pristine => Fate::SetAside,
            true if session.has_ended || session.is_pristine => Fate::Retired,
            _ => Fate::Spent,
        };
        self.let_go(id, fate);
        self.set_phase(id, Phase::Vacant);
    }

    /// Stops judging a session, with no blame to anyone.
    pub(super) fn abandon(&mut self, id: SessionId) {
        self.enter_limbo(id, Fate::SetAside);
        if self.sessions[id as usize].has_touched_counters || self.graph.changes_counters_unasked {
            self.blind(id);
        }
    }

    /// The books of inputs that the strategy did not choose.
    #[inline]
    pub(super) fn before_given_input(&mut self, id: SessionId) {
        let session = &mut self.sessions[id as usize];
        (session.due, session.aim) = (self.now, Some(Aim::Hold));
        if session.phase == Phase::Ready {
            self.note_calm(id);
            // Elsewhere a read may be on its way already.
            if !self.graph.model.counters.is_empty() {
                self.ledger.before_read(id);
            }
        }
    }
}

impl<'g> Helm<'_, 'g> {
    pub fn driver(&self) -> &Driver<'g> {
        self.driver
    }

    /// Whether inputs can go now without flooding the device or the link.
    pub fn has_room(&self) -> bool {
        self.driver.flight.has_room() && self.outlet.has_room()
    }

    /// Gives a vacant session a key: the wanted one, unless that is in use or withdrawn. A device without keys may
    /// be reset first, after which the session is vacant again and has to be opened once more. On a link of its
    /// own it rests until that is open, and may then be ready without another call.
    pub fn open(&mut self, id: SessionId, wanted: Option<Key>) {
        let driver = &mut *self.driver;
        let is_linked = driver.links.kind.is_own || driver.links.starts_by != Time::NEVER;
        if driver.standing(id) != Standing::Vacant
            || !is_linked
            || !driver.finds_device_at_start(id, &mut self.outlet)
        {
            return;
        }
        driver.open(id, wanted.filter(|_| driver.graph.model.key.is_some()));
    }

    /// Goes on with a device that cannot be reset, and that the pilot knows to be at the model's start.
    pub fn open_as_found(&mut self, id: SessionId) {
        self.driver.open(id, None);
    }

    /// Whether a session that is retired now is judged again as soon as its device has been sent the reset.
    pub fn resets_at_once(&self, id: SessionId) -> bool {
        self.driver.has_quick_reset() && self.driver.is_at_rest(id)
    }

    /// Whether the pilot has not steered this driver before.
    pub fn is_first_turn(&self) -> bool {
        self.driver.pilot_wake.is_none()
    }

    /// A session that may have become vacant or ready since it was last given. Those with a running timer come first.
    #[inline]
    pub fn next_ready(&mut self) -> Option<SessionId> {
        let queue = usize::from(!self.driver.queues[1].is_empty());
        let id = self.driver.queues[queue].pop_front()?;
        self.driver.sessions[id as usize].is_queued[queue] = false;
        Some(id)
    }

    /// A timer that expires in this session before its first input is then not put down to a late tester.
    pub fn hold(&mut self, id: SessionId) {
        self.driver.sessions[id as usize].aim = Some(Aim::Hold);
    }

    /// Sends one input, or several as the parts of a refinement. Of each, `input`, `fields` and `after` count, and
    /// `bytes` if it is the malformed input and they are not empty.
    pub fn send(&mut self, id: SessionId, parts: &[Sent]) -> Result<(), Refusal> {
        let driver = &mut *self.driver;
        if driver.standing(id) != Standing::Ready || parts.is_empty() {
            return Err(Refusal::NotReady);
        }
        // Such a key or link has had its one transaction.
        if driver.graph.model.has_unique_keys && driver.sessions[id as usize].has_ended
            || driver.is_finished(id)
        {
            return Err(Refusal::Unspecified);
        }
        let (model, mut is_sound) = (&driver.graph.model, true);
        driver.catch_up(id);
        let session = &mut driver.sessions[id as usize];
        for part in parts {
            let (mut sent, message) = (driver.judge.blank_input(), model.input(part.input));
            (sent.input, sent.after) = (part.input, part.after);
            sent.fields.copy(0, &part.fields, 0, message.scalars.len());
            sent.bytes.clear();
            is_sound &= message.scalars.iter().zip(&part.fields.values).all(|(ty, &value)| ty.admits(value));
            if Some(part.input) != model.malformed {
                is_sound &= driver.uniques.fill_in(message, &mut sent.fields)
                    && wire::encode(message, session.key, &sent.fields, &mut sent.bytes);
                // The judge must go by what the device can read from the bytes.
                let mut read = driver.judge.blank_input();
                read.fields.clone_from(&sent.fields);
                let decoded = driver.inputs.decode(&sent.bytes, &mut read.fields);
                if decoded.is_some_and(|it| it.message == part.input.index()) {
                    std::mem::swap(&mut sent.fields, &mut read.fields);
                }
                driver.judge.discard_input(read);
            } else if part.bytes.is_empty() {
                is_sound &= wire::malformed(&driver.inputs, session.key, &mut session.rng, &mut sent.bytes);
            } else {
                sent.bytes.extend(&part.bytes);
            }
            driver.parts.push(sent);
        }
        let is_sure = |part: &Sent, config: &Config| {
            let last = driver.graph.on_input(config.node, part.input).last();
            last.is_some_and(|edge| matches!(edge.guard, Expr::Const(1)))
                && !driver.graph.node(config.node).has_may
                && driver.now < config.next_expiry().earliest
        };
        let is_plain = matches!((parts, session.set.configs()), ([part], [config]) if is_sure(part, config));
        if !is_sound || !is_plain && !driver.judge.specifies(&session.set, &driver.parts, driver.now) {
            driver.parts.drain(..).for_each(|part| driver.judge.discard_input(part));
            return Err(Refusal::Unspecified);
        }
        driver.before_given_input(id);
        driver.launch(id, false, &mut self.outlet);
        driver.sessions[id as usize].aim = Some(Aim::Hold);
        Ok(())
    }

    /// Takes the key from a session at rest, after which an output for it is a failure. Returns whether it did.
    pub fn retire(&mut self, id: SessionId) -> bool {
        let is_at_rest = self.driver.is_at_rest(id);
        if is_at_rest {
            self.driver.note(Event::Retire { session: id });
            self.driver.retire(id);
        }
        is_at_rest
    }

    /// Stops judging a session. It rests, and is then vacant.
    pub fn abandon(&mut self, id: SessionId) {
        if self.driver.sessions[id as usize].is_judged() {
            self.driver.abandon(id);
        }
    }

    /// Reads each counter once nothing is in flight. Send nothing until [`Self::is_reading`] is false again.
    pub fn read_counters(&mut self) {
        self.driver.begin_audit();
        self.driver.audit(&mut self.outlet);
    }

    /// The device has been in use, so its counters need not hold what the model says that they start with.
    pub fn forget_counters(&mut self) {
        self.driver.ledger.forget_values();
    }

    pub fn is_reading(&self) -> bool {
        self.driver.course.is_auditing()
    }

    /// How long to listen for an overdue output before calling it missing.
    pub fn listen_on_for(&mut self, length: Nanos) {
        self.driver.listen_on = length;
    }

    /// Ends the run once nothing is owed.
    pub fn finish(&mut self) {
        self.driver.close_course();
    }
}
