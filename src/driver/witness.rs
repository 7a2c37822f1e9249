//! Judges events that were recorded, by the same books as a live run.

use serde::{Deserialize, Serialize};

use super::keys::Fate;
use super::session::Phase;
use super::{Cause, Driver, Ending, SessionId, midway};
use crate::journal::{Event, Message};
use crate::judge::{Config, Kind};
use crate::model::{Expr, InputId};
use crate::step;
use crate::strategy::Aim;
use crate::time::{Nanos, Time, Window};
use crate::wire::Key;

/// What a record leaves open about a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Doubt {
    #[default]
    None,
    /// It was under way before the record began, and is judged from its next first input on.
    Midway,
    /// It may have been.
    MaybeMidway,
    /// Some of its values were secret, and others have been put in their place.
    Guessed,
}

/// How much is known of the time before the first event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Past {
    /// The device was as the model says that it starts.
    None,
    /// A run had been going on since this instant, and the events say which sessions were under way.
    Run(Time),
    /// Any key may have been in use.
    Unknown,
    /// Some were, so the counters are not judged until those transactions are over.
    Busy,
}

impl Driver<'_> {
    /// Call this first, then [`Self::witness`] for each event, then [`Self::end_of_record`].
    pub fn start_of_record(&mut self, now: Time, past: Past) {
        (self.now, self.past, self.record_began) = (now, past, now);
        self.is_witness = true;
        self.course.begin(if let Past::Run(began) = past { began } else { now }, None);
        if past != Past::None {
            self.ledger.forget_values();
        }
        self.ledger.blind_sessions += usize::from(past == Past::Busy);
    }

    #[inline]
    pub fn witness(&mut self, event: &Event<'_>) {
        match *event {
            Event::Input(ref message) => self.witness_input(message),
            Event::Output(ref message) if message.is_set_aside => self.note(*event),
            Event::Output(Message { session, bytes, window, .. }) => {
                self.advance_clock(window.latest);
                let link = session.filter(|_| self.graph.model.key.is_none());
                self.output_on(link.unwrap_or(0), bytes, window, window.latest);
            }
            Event::Open { session, key, window, is_midway } => {
                self.witness_open(session, key, window, is_midway)
            }
            Event::Retire { session } if self.is_at_rest(session) => {
                self.note(*event);
                self.retire(session);
            }
            Event::Retire { session } | Event::Abandon { session } => self.stop_following(session),
            Event::Quiet { until } => {
                self.advance_clock(until);
                self.flight.expire(until);
                self.quiet(until);
                if self.past == Past::Busy && until - self.record_began > self.course.afterlife() {
                    self.past = Past::Unknown;
                    self.ledger.blind_sessions -= 1;
                }
            }
            Event::Pause { at, length } => {
                self.advance_clock(at);
                self.paused(length.max(Nanos::ZERO).min(Nanos::LONGEST - self.tally.paused));
            }
            Event::Loss { at, is_testers } => {
                self.advance_clock(at);
                self.lost(if is_testers { Cause::TesterDrop } else { Cause::LinkGap });
            }
        }
    }

    /// What is owed and not overdue may have come after the record ends.
    pub fn end_of_record(&mut self) {
        let mut overdue: Vec<_> = self.overdue.keys().copied().collect();
        overdue.sort_unstable();
        overdue.into_iter().for_each(|id| self.give_up_listening(id));
        self.tally.elapsed = self.now - self.record_began;
        self.tally.ending.get_or_insert(Ending::Limit);
    }

    /// Some values are not the real ones, so they can fail neither a counter nor this session.
    pub fn doubt_values(&mut self, id: Option<SessionId>) {
        if let Some(session) =
            id.map(|id| &mut self.sessions[id as usize]).filter(|it| it.doubt != Doubt::Midway)
        {
            session.doubt = Doubt::Guessed;
        }
        if !std::mem::replace(&mut self.has_guessed, true) && self.graph.model.counts_secrets {
            self.ledger.blind_sessions += 1;
        }
    }

    /// Why a mismatch may be none of the device's doing.
    pub(super) fn benefit_of_doubt(&self, id: SessionId, kind: Kind) -> Option<Cause> {
        let session = &self.sessions[id as usize];
        match session.doubt {
            // An overdue output is listened for, since its coming shows that the guess led the right way.
            Doubt::Guessed if !matches!(kind, Kind::Early | Kind::Late | Kind::Missing) => {
                Some(Cause::Secret)
            }
            Doubt::MaybeMidway => {
                let events = self.events(id);
                let is_whole = events.len() == session.log.count as usize;
                (is_whole
                    && midway::explains(self.graph, &events, kind == Kind::Missing, self.past == Past::Busy))
                .then_some(Cause::Midway)
            }
            _ => None,
        }
    }

    fn stop_following(&mut self, id: SessionId) {
        self.give_up_listening(id);
        if self.sessions[id as usize].is_judged() {
            self.abandon(id);
        }
    }

    fn witness_open(&mut self, id: SessionId, key: Key, window: Window, is_midway: bool) {
        if self.is_at_rest(id) {
            self.retire(id);
        } else if self.sessions[id as usize].phase != Phase::Vacant {
            self.stop_following(id);
        }
        if self.sessions[id as usize].phase == Phase::Limbo {
            self.leave_limbo(id);
        }
        if let Some(other) = self.keys.session(key) {
            self.stop_following(other);
        }
        if is_midway || !self.keys.claim(key, id) {
            self.keys
                .release(key, if self.graph.model.key.is_some() { Fate::SetAside } else { Fate::Retired });
            self.note(Event::Open { session: id, key, window, is_midway: true });
            self.history.clear(&mut self.sessions[id as usize].log);
            (self.sessions[id as usize].key, self.sessions[id as usize].doubt) = (key, Doubt::Midway);
            return self.lose_sight(id);
        }
        self.last_opened = id;
        self.begin_under(id, key, window);
        let is_early = !self.recovers() || window.latest - self.record_began <= self.course.afterlife();
        let may_be_midway = matches!(self.past, Past::Unknown | Past::Busy) && is_early;
        self.sessions[id as usize].doubt = if may_be_midway { Doubt::MaybeMidway } else { Doubt::None };
    }

    /// The device acts under the session's key, and nothing is known of what it does.
    fn lose_sight(&mut self, id: SessionId) {
        if self.sessions[id as usize].phase != Phase::Overdue {
            self.set_phase(id, Phase::Limbo);
            self.prolong_limbo(id, self.now);
        }
        self.blind(id);
    }

    #[cold]
    fn catch_sight(&mut self, id: SessionId, window: Window) {
        let key = self.sessions[id as usize].key;
        self.keys.reinstate(key);
        // What it did so far is over, since it is back at the start.
        self.sessions[id as usize].doubt = Doubt::None;
        self.witness_open(id, key, Window::new(Time::ZERO - Nanos::LONGEST, window.earliest), false);
        if self.has_other_observers {
            self.sessions[id as usize].set.blind_observers(0..usize::MAX);
        }
        // The outputs of `init` came before the record began.
        if self.sessions[id as usize].phase == Phase::Busy {
            self.abandon(id);
        }
    }

    /// Comes before [`Self::witness`] for an input. A first input ends all doubt of where its session is.
    #[inline]
    pub fn before_recorded_input(&mut self, message: &Message<'_>) {
        self.advance_clock(message.window.earliest);
        let Some(id) = message.session.filter(|_| message.is_first) else { return };
        match self.sessions[id as usize].doubt {
            Doubt::Midway => self.catch_sight(id, message.window),
            Doubt::MaybeMidway => self.sessions[id as usize].doubt = Doubt::None,
            Doubt::None | Doubt::Guessed => {}
        }
    }

    /// The session of a captured input without a key: the one whose guard asks for these very values. Where that is
    /// not sure, the input counts as lost.
    #[inline(never)]
    fn addressee(&mut self, bytes: &[u8]) -> Option<SessionId> {
        const RECENT: u32 = 4096;
        let (graph, mut fields, count) = (self.graph, self.inputs.blank_fields(), self.settings.sessions);
        let input = InputId::new(self.inputs.decode(bytes, &mut fields)?.message);
        let asks_for_it = |config: &Config| {
            let edges = graph.on_input(config.node, input);
            edges.iter().any(|edge| edge.guard != Expr::TRUE) && {
                let mut store = config.store.clone();
                step::load_fields(graph, &mut store, &fields, graph.model.input(input).scalars.len());
                matches!(step::select(edges, &mut store), Ok(Some(edge)) if edge.guard != Expr::TRUE)
            }
        };
        let recent = (0..count.min(RECENT)).map(|back| (self.last_opened + count - back) % count);
        let mut found = recent.filter(|&id| {
            self.state_set(id).is_some_and(|set| set.configs().iter().any(|it| asks_for_it(it)))
        });
        let only = found.next().filter(|_| found.next().is_none());
        if only.is_none() {
            self.lost(Cause::LinkGap);
        }
        only
    }

    #[inline]
    fn witness_input(&mut self, message: &Message<'_>) {
        let Some(id) = message.session.or_else(|| self.addressee(message.bytes)) else { return };
        let mut sent = self.judge.blank_input();
        let decoded = self.inputs.decode(message.bytes, &mut sent.fields);
        let decoded = decoded.filter(|&it| self.inputs.is_in_range(it, &sent.fields));
        let input = decoded.map(|it| InputId::new(it.message)).or(self.graph.model.malformed);
        sent.input = input.unwrap_or_default();
        sent.bytes.clear();
        sent.bytes.extend_from_slice(message.bytes);
        let is_judged = self.sessions[id as usize].is_judged();
        self.tally.inputs += u64::from(is_judged);
        if is_judged && input.is_none() {
            self.excuse(id, Cause::Unspecified);
        }
        if is_judged && input.is_some() {
            self.before_given_input(id);
            self.take_off(id, 1, false, self.graph.input_changes_counters(sent.input));
            self.sessions[id as usize].aim = Some(Aim::Hold);
        } else {
            self.lose_sight(id);
        }
        if let Some(journal) = self.journal.as_mut().filter(|_| message.is_audit) {
            journal.auditor = Some(id);
        }
        self.sessions[id as usize].undelivered.push(sent);
        self.delivered(id, message.window);
    }
}
