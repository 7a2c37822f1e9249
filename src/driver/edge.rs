//! What a link may ask of the inputs that it has been handed, and do to them.

use super::observe::Seen;
use super::{Cause, Driver, SessionId};
use crate::model::InputId;
use crate::time::Time;

impl Driver<'_> {
    /// By when the device has taken all delivered inputs of a session, if its state set can tell.
    pub fn inputs_taken_by(&mut self, id: SessionId) -> Option<Time> {
        let (graph, is_done) = (self.graph, self.is_done());
        let session = Some(self.catch_up(id)).filter(|it| it.is_judged() && !is_done)?;
        match session.log.count {
            // What went before was under another key, or was a reset.
            0 => graph.model.key.is_some().then_some(Time::LONG_AGO),
            _ => Some(session.set.inputs_taken_by(graph)),
        }
    }

    /// Whether any output can still fail the device.
    pub fn is_judging(&self) -> bool {
        !self.course.has_halted() && self.sessions.iter().any(|session| session.is_judged())
    }

    /// Whether the model still says what a session's next undelivered input does, after the outputs that came first.
    pub fn still_specifies(&mut self, id: SessionId) -> bool {
        let session = &self.sessions[id as usize];
        let next = session.undelivered.last().map_or(&[][..], std::slice::from_ref);
        !session.is_judged() || self.judge.specifies(&session.set, next, self.now)
    }

    /// A session's undelivered inputs will never reach the device. With a `cause` they count as unjudged.
    pub fn withdraw(&mut self, id: SessionId, cause: Option<Cause>) {
        let session = &mut self.sessions[id as usize];
        let count = session.undelivered.len();
        self.flight.land(&mut session.in_flight, self.now);
        match cause {
            Some(cause) => self.tally.leave_unjudged(cause, count as u32),
            None => self.tally.inputs -= count as u64,
        }
        self.discard_undelivered(id);
        self.judge.marks.clear();
        if self.sessions[id as usize].is_judged() {
            self.conclude(id, Ok(()), Seen::Silence);
        }
    }

    /// The device was given `bytes` in place of a session's next undelivered input. Returns false if they are none.
    pub fn substitute(&mut self, id: SessionId, bytes: &[u8]) -> bool {
        let (mut fields, session) = (self.inputs.blank_fields(), &mut self.sessions[id as usize]);
        let is_usable = |it: &crate::wire::Decoded| self.graph.model.key.is_none() || it.key == session.key;
        let decoded = self.inputs.decode(bytes, &mut fields).filter(is_usable);
        let decoded = decoded.filter(|&it| self.inputs.is_in_range(it, &fields));
        let Some((decoded, sent)) = decoded.zip(session.undelivered.last_mut()) else { return false };
        (sent.input, sent.fields, sent.bytes) = (InputId::new(decoded.message), fields, bytes.to_vec());
        true
    }
}
