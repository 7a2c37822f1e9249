//! How sessions come by their links, and how a device without a key gets back to its start.

use super::keys::Fate;
use super::session::Phase;
use super::{Driver, Ending, Outlet, SessionId};
use crate::model::{Store, Way};
use crate::strategy::{Aim, Wait};
use crate::time::{Nanos, Time, Window};
use crate::wire::Key;

/// What kind of link the driver is on. The default is one of datagrams that all sessions share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Linkage {
    /// Whether each session has a socket, connection or process of its own.
    pub is_own: bool,
    /// Whether it neither loses nor swaps messages.
    pub is_reliable: bool,
    /// Whether the device may need up to `Settings::startup` before it is first heard.
    pub starts_slowly: bool,
    /// Whether a new link leads to a new device, which needs no reset.
    pub makes_device: bool,
    /// Whether it confirms that an input has reached the device, which may then fail without ever having answered.
    pub confirms_inputs: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Absent,
    Opening,
    /// The device may be anywhere.
    Used,
    /// The model's `reset` has been sent.
    Reset,
}

/// A session's own link.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OwnLink {
    pub stage: Stage,
    /// Whether the tester has closed its half.
    pub is_shut: bool,
    /// Whether a transaction has ended on it.
    pub has_ended: bool,
    /// Whether the session sends no more, and whether it has begun to listen for a last window.
    pub is_finished: bool,
    has_lingered: bool,
    /// Whether the session was given up in the middle of a transaction.
    pub is_abandoned: bool,
}

#[derive(Debug)]
pub(super) struct Links {
    pub kind: Linkage,
    /// Empty if the link is shared.
    pub own: Vec<OwnLink>,
    /// Until the device has been heard, the run's time does not count before this.
    pub starts_by: Time,
    /// How many links are being opened.
    pub opening: u32,
    /// Whether the device has once been reset, by the model's inputs or by the link.
    pub has_reset_device: bool,
    /// What the link has last noticed that may explain a silence, and when.
    pub remark: Option<(Time, String)>,
}

impl Default for Links {
    fn default() -> Self {
        Self {
            kind: Linkage::default(),
            own: Vec::new(),
            starts_by: Time::LONG_AGO,
            opening: 0,
            has_reset_device: false,
            remark: None,
        }
    }
}

impl Driver<'_> {
    /// For a link that has to be opened first. That is reported to [`Self::opened`].
    pub fn linked(mut self, kind: Linkage) -> Self {
        let own = vec![OwnLink::default(); if kind.is_own { self.sessions.len() } else { 0 }];
        self.links =
            Links { kind, own, starts_by: Time::NEVER, opening: u32::from(!kind.is_own), ..Links::default() };
        self.course.found_at_start |= kind.makes_device;
        self.forgo_restarts_unless_link_has_them();
        self
    }

    pub fn remark(&mut self, text: String) {
        self.links.remark = Some((self.now, text));
    }

    /// A session's own link, or the shared one, has opened, and the device begins on it `within` this window.
    pub fn opened(&mut self, id: SessionId, within: Window) {
        self.links.starts_by = within.latest;
        self.links.opening -= 1;
        let Some(link) = self.links.own.get_mut(id as usize) else {
            // A device that speaks first may have done so already.
            let is_new = self.course.needs_reset() && self.course.found_at_start && self.tally.steps() == 0;
            if is_new && self.graph.model.reset.is_none() {
                self.course.set_needs_reset(false);
                self.open(0, None);
            }
            return;
        };
        *link = OwnLink { stage: Stage::Used, ..OwnLink::default() };
        self.discard_undelivered(id);
        self.sessions[id as usize].due = self.now;
        if self.keeps_link(id) && !self.links.kind.makes_device || self.course.has_halted() {
            self.set_phase(id, Phase::Vacant);
        } else if self.issue_key(id).is_some_and(|key| self.begin_under(id, key, within)) {
            self.set_phase(id, Phase::Ready);
        }
    }

    /// When a session that opens now was at the model's start.
    #[inline]
    pub(super) fn start_window(&self, id: SessionId) -> Window {
        // A key means nothing to the device before its first input, but a keyless device has been running.
        if self.graph.model.key.is_some() {
            return Window::at(self.quiet.max(Time::ZERO - Nanos::LONGEST));
        }
        let starts_by = if self.tally.judged_outputs == 0 { self.starting_until() } else { Time::LONG_AGO };
        let resetting =
            if self.sessions[id as usize].was_at_rest { self.course.settling_time } else { Nanos::ZERO };
        Window::new(
            Time::ZERO - Nanos::LONGEST,
            starts_by.max(self.now + self.settings.allowance + resetting),
        )
    }

    /// Whether a session with its own link goes on by the model's `reset`, and not on a new link.
    pub(super) fn keeps_link(&self, id: SessionId) -> bool {
        let (model, link) = (&self.graph.model, self.links.own[id as usize]);
        model.reset.is_some()
            && !model.transport.endpoint.is_single_use
            && matches!(link.stage, Stage::Used | Stage::Reset)
            && !link.is_shut
    }

    /// Takes a vacant session a step on toward a device that is at its start. Returns whether it can open now.
    #[inline]
    pub(super) fn finds_device_at_start(&mut self, id: SessionId, outlet: &mut impl Outlet) -> bool {
        if self.links.kind.is_own {
            return self.renew_link(id, outlet);
        }
        !self.course.needs_reset() || self.restart_device(id, outlet)
    }

    #[inline]
    pub(super) fn issue_key(&mut self, id: SessionId) -> Option<Key> {
        match self.graph.model.key {
            Some(_) => self.keys.issue(id),
            None => self.keys.claim(id.into(), id).then_some(id.into()),
        }
    }

    /// Whether the run must not end yet, since a device that no longer accepts connections has not passed.
    pub(super) fn awaits_link(&self) -> bool {
        self.links.opening > 0
            && self.links.kind.is_reliable
            && self.tally.ending != Some(Ending::Interrupted)
    }

    /// Until when the latest device to have been opened may still be starting.
    pub(super) fn starting_until(&self) -> Time {
        if self.links.starts_by == Time::NEVER { Time::LONG_AGO } else { self.links.starts_by }
    }

    #[inline(never)]
    fn renew_link(&mut self, id: SessionId, outlet: &mut impl Outlet) -> bool {
        let (resets, link) = (self.keeps_link(id), self.links.own[id as usize]);
        if link.stage == Stage::Reset {
            self.links.own[id as usize] = OwnLink { stage: Stage::Used, ..OwnLink::default() };
            return true;
        }
        if resets || self.needs_abort(id) {
            self.send_reset(id, outlet);
        }
        if !resets && link.stage != Stage::Opening {
            outlet.reopen(id);
            self.links.opening += 1;
        }
        self.links.own[id as usize].stage = if resets { Stage::Reset } else { Stage::Opening };
        self.sessions[id as usize].due = Time::NEVER;
        self.set_phase(id, Phase::Limbo);
        false
    }

    /// Brings a keyless device on a shared link back to its start, by the model's `reset` or else by the link's.
    #[cold]
    fn restart_device(&mut self, id: SessionId, outlet: &mut impl Outlet) -> bool {
        let is_first_time =
            self.tally.inputs == 0 && self.tally.judged_outputs == 0 && self.course.found_at_start;
        if !self.send_reset(id, outlet) && !outlet.reset_device() {
            self.course.set_needs_reset(false);
            if !is_first_time {
                self.set_phase(id, Phase::Over);
            }
            return is_first_time;
        }
        self.await_reset(id);
        false
    }

    pub(super) fn await_reset(&mut self, id: SessionId) {
        self.links.has_reset_device = true;
        self.course.set_needs_reset(false);
        self.sessions[id as usize].due = Time::NEVER;
        self.issue_key(id);
        self.set_phase(id, Phase::Limbo);
    }

    /// The reset that [`Outlet::reset_device`] asked for is done.
    pub fn was_reset(&mut self) {
        if self.sessions[0].phase == Phase::Limbo {
            self.leave_limbo(0);
        }
    }

    /// The model need not say what these inputs do where the device is now, so their outputs go unjudged.
    pub(super) fn send_reset(&mut self, id: SessionId, outlet: &mut impl Outlet) -> bool {
        let Some(reset) = &self.graph.model.reset else { return false };
        reset.parts.iter().for_each(|part| _ = self.add_part(id, part, Some(&mut Store::default())));
        self.hand_over(id, outlet);
        true
    }

    /// Whether a session's own link still leads to a transaction that was given up.
    pub(super) fn needs_abort(&self, id: SessionId) -> bool {
        self.links
            .own
            .get(id as usize)
            .is_some_and(|it| it.is_abandoned && it.stage == Stage::Used && !it.is_shut)
    }

    /// Notes whether the inputs being put together close the session's link.
    #[inline]
    pub(super) fn note_closing(&mut self, id: SessionId) {
        if let Some(link) = self.links.own.get_mut(id as usize) {
            link.is_shut |= self.parts.iter().any(|it| self.graph.model.input(it.input).way == Way::Close);
            link.is_finished |= link.is_shut;
        }
    }

    /// Whether a session may send no more on its own link.
    #[inline]
    pub(super) fn is_finished(&mut self, id: SessionId) -> bool {
        self.links.own.get_mut(id as usize).is_some_and(|link| {
            let has_ended = link.has_ended || self.sessions[id as usize].set.may_have_ended();
            link.is_finished |= has_ended && self.graph.model.transport.endpoint.is_single_use;
            link.is_finished
        })
    }

    /// Listens for one quiescence window, and at the next call gives the link up.
    #[inline(never)]
    pub(super) fn finish_link(&mut self, id: SessionId) {
        let link = &mut self.links.own[id as usize];
        link.is_finished = true;
        let has_lingered = std::mem::replace(&mut link.has_lingered, true);
        self.set_open(id, false);
        if has_lingered {
            return self.spend(id);
        }
        let quiescence = self.graph.node(self.sessions[id as usize].set.configs()[0].node).quiescence;
        self.begin_wait(
            id,
            Wait { aim: Aim::Silence, until: self.now + quiescence + self.settings.allowance * 2 },
        );
    }

    /// Ends a session that has done nothing wrong.
    pub(super) fn spend(&mut self, id: SessionId) {
        let session = &self.sessions[id as usize];
        if session.has_possible_changes || session.is_blind {
            return self.enter_limbo(id, Fate::Spent);
        }
        // A session that can do nothing under a fresh key would do no more under the next.
        let phase = if session.log.count == 0 { Phase::Over } else { Phase::Vacant };
        self.let_go(id, Fate::Spent);
        self.set_phase(id, phase);
    }

    pub(super) fn discard_undelivered(&mut self, id: SessionId) {
        self.sessions[id as usize].undelivered.drain(..).for_each(|sent| self.judge.discard_input(sent));
    }
}
