//! Lets go of sessions that can no longer be judged, without misjudging the counters that they may have changed.

use super::keys::Fate;
use super::session::Phase;
use super::{Driver, SessionId};
use crate::journal::Event;
use crate::time::Time;

impl Driver<'_> {
    /// Frees a session's key and state set.
    pub(super) fn let_go(&mut self, id: SessionId, fate: Fate) {
        let was_at_rest = fate != Fate::SetAside && self.has_quick_reset() && self.is_at_rest(id);
        let session = &mut self.sessions[id as usize];
        session.was_at_rest = was_at_rest;
        self.flight.land(&mut session.in_flight, self.now);
        self.judge.close(&mut session.set);
        session.aim = None;
        if let Some(link) = self.links.own.get_mut(id as usize) {
            link.is_abandoned = session.is_open;
        }
        let is_keyless = self.graph.model.key.is_none();
        self.keys.release(session.key, if is_keyless { Fate::Retired } else { fate });
        if is_keyless || fate == Fate::SetAside {
            self.note(Event::Abandon { session: id });
        }
        self.course.set_needs_reset(is_keyless && !self.links.kind.is_own);
        self.set_open(id, false);
    }

    /// The session stays out of use until the device can no longer be acting on its inputs.
    pub(super) fn enter_limbo(&mut self, id: SessionId, fate: Fate) {
        self.let_go(id, fate);
        self.set_phase(id, Phase::Limbo);
        self.prolong_limbo(id, self.now.max(self.quiet));
    }

    /// Counts the limbo from `since`, once the last input has been delivered.
    pub(super) fn prolong_limbo(&mut self, id: SessionId, since: Time) {
        // What the device still does on a link that is given up matters only to the counters.
        let is_moot = self.links.kind.is_own && !self.keeps_link(id) && self.graph.model.counters.is_empty();
        let session = &mut self.sessions[id as usize];
        // The link keeps the order, and the next session allows for a device that is still at its reset.
        if session.phase == Phase::Limbo && session.was_at_rest && session.undelivered.is_empty() {
            return self.leave_limbo(id);
        }
        if session.phase == Phase::Limbo {
            let end =
                if is_moot { self.now } else { since + self.settings.allowance + self.course.settling_time };
            session.due = if session.undelivered.is_empty() { end } else { Time::NEVER };
            self.set_alarm(id, end);
        }
    }

    /// From now until its limbo ends, the session may change the counters by any amount.
    pub(super) fn blind(&mut self, id: SessionId) {
        let was_blind = std::mem::replace(&mut self.sessions[id as usize].is_blind, true);
        self.ledger.blind_sessions += usize::from(!was_blind);
    }

    pub(super) fn leave_limbo(&mut self, id: SessionId) {
        let session = &mut self.sessions[id as usize];
        let was_blind = std::mem::take(&mut session.is_blind);
        if std::mem::take(&mut session.has_possible_changes) || was_blind {
            self.ledger.blind_sessions -= usize::from(was_blind);
            self.ledger.write_off(id, was_blind);
        }
        session.due = self.now;
        if self.graph.model.key.is_none() {
            self.keys.release(id.into(), Fate::Retired);
        }
        self.set_phase(id, Phase::Vacant);
    }
}
