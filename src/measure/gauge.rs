//! Times each answer from the input that it answers.

use super::{Answers, Delays, PairLatency, Readings, delays};
use crate::driver::{Heard, Observer, SessionId};
use crate::explorer::Graph;
use crate::judge::Sent;
use crate::model::InputId;
use crate::time::{Nanos, Time};
use crate::wire::Key;

/// How many of a session's latest inputs can still be answered.
const KEPT: usize = 3;
/// The sessions that a plain run times.
const SAMPLED_SESSIONS: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Asking {
    /// When it last sent, until the first part has arrived.
    launched: Option<Time>,
    held: Nanos,
    /// The newest first, each with the time from which its answer counts.
    inputs: [Option<(InputId, Time)>; KEPT],
}

pub struct Gauge<'g> {
    pub answers: Answers<'g>,
    pub readings: Readings,
    /// From the tester's choice of an input to its arrival. Through a gateway, that is the time in the link.
    pub transit: Delays,
    sessions: Vec<Asking>,
}

impl<'g> Gauge<'g> {
    pub fn new(graph: &'g Graph, sessions: u32) -> Self {
        Self {
            answers: Answers::new(graph),
            readings: Readings::default(),
            transit: delays(),
            sessions: vec![Asking::default(); sessions as usize],
        }
    }

    /// Times only the first few sessions, which costs a run next to nothing.
    pub fn sampling(graph: &'g Graph, sessions: u32) -> Self {
        Self::new(graph, sessions.min(SAMPLED_SESSIONS))
    }

    pub fn pairs(&self) -> Vec<PairLatency> {
        self.answers.figures(&self.readings)
    }

    #[inline]
    fn time(&mut self, heard: Heard<'_>) -> Option<()> {
        let asking = self.sessions.get(heard.session? as usize)?;
        let (pair, input) = match heard.matched {
            Some(pc) => self.answers.at(pc)?,
            // A late answer is a failure, and still belongs in the tail.
            None => self.answers.after(asking.inputs[0]?.0, heard.output?)?,
        };
        let (_, since) = asking.inputs.iter().flatten().find(|(it, _)| *it == input)?;
        self.readings.record(pair, (heard.window.latest - *since).0.max(0) as u64);
        Some(())
    }
}

impl Observer for Gauge<'_> {
    fn sessions(&self) -> SessionId {
        self.sessions.len() as SessionId
    }

    fn launched(&mut self, session: SessionId, now: Time, held: Nanos) {
        if let Some(asking) = self.sessions.get_mut(session as usize) {
            (asking.launched, asking.held) = (Some(now), held);
        }
    }

    fn input(&mut self, session: SessionId, _key: Key, sent: &Sent, _is_first: bool) {
        let Some(Asking { launched, held, inputs }) = self.sessions.get_mut(session as usize) else { return };
        *inputs = [Some((sent.input, sent.arrival.earliest - *held)), inputs[0], inputs[1]];
        if let Some(launched) = launched.take() {
            self.transit.saturating_record((sent.arrival.earliest - launched).0.max(0) as u64);
        }
    }

    fn output(&mut self, heard: Heard<'_>) {
        self.time(heard);
    }
}
