//! Keeps a session's inputs in order, though they travel on different ports.
//!
//! Nothing orders two links. So an input on another port than the last is held back until the device has taken all
//! before it: until an output shows that, or for as long as the model lets an input wait.

use crate::driver::{Driver, SessionId};
use crate::model::Way;
use crate::time::{Nanos, Time};
use crate::wire;

#[derive(Clone, Copy, Default)]
struct Stream {
    last_way: Option<Way>,
    /// How many of the session's inputs the link has, and has not delivered yet.
    under_way: u32,
    /// When the last was delivered, less the pauses of the host up to then.
    delivered_at: Time,
}

struct Held {
    session: SessionId,
    /// When it is due by its refinement's spacing.
    due: Time,
}

pub struct InOrder {
    streams: Vec<Stream>,
    held: Vec<Held>,
    /// How long after it has left an input can still be waiting in the device.
    longest_wait: Nanos,
    pub next_turn: Time,
}

impl InOrder {
    pub fn new(driver: &Driver<'_>) -> Self {
        let patience = driver.graph().nodes.iter().map(|node| node.patience).max().unwrap_or_default();
        Self {
            streams: vec![Stream::default(); driver.settings().sessions as usize],
            held: Vec::new(),
            longest_wait: driver.settings().allowance + patience,
            next_turn: Time::NEVER,
        }
    }

    /// The session has new undelivered inputs.
    pub fn add(&mut self, session: SessionId) {
        self.held.push(Held { session, due: Time::LONG_AGO });
    }

    pub fn delivered(&mut self, session: SessionId, at: Time, driver: &Driver<'_>) {
        let stream = &mut self.streams[session as usize];
        stream.under_way = stream.under_way.saturating_sub(1);
        stream.delivered_at = at - driver.tally.paused;
        if let Some(next) = driver.undelivered(session).next().filter(|_| stream.under_way == 0) {
            self.held.push(Held { session, due: at + next.after });
        }
    }

    /// The links of one session, or of all, are new.
    pub fn forget(&mut self, session: Option<SessionId>) {
        match session {
            Some(session) => self.streams[session as usize] = Stream::default(),
            None => self.streams.fill(Stream::default()),
        }
    }

    /// Gives `send` the inputs that can go now, each with its session and its port.
    pub fn release(&mut self, driver: &mut Driver<'_>, mut send: impl FnMut(SessionId, Way, &[u8])) {
        self.next_turn = Time::NEVER;
        self.held.retain(|&Held { session, due }| {
            let stream = &mut self.streams[session as usize];
            let next = driver.undelivered(session).next().filter(|_| stream.under_way == 0);
            let Some(way) = next.map(|it| wire::unmark(&it.bytes).0) else { return false };
            // All that is known while the session is not judged, as around a `reset`.
            let at_worst = stream.delivered_at + driver.tally.paused + self.longest_wait;
            let due = match stream.last_way.is_none_or(|last| last == way) {
                true => due,
                false => due.max(driver.inputs_taken_by(session).unwrap_or(at_worst)),
            };
            if driver.now() < due {
                self.next_turn = self.next_turn.min(due);
                return true;
            }
            for part in driver.undelivered(session) {
                let (own_way, bytes) = wire::unmark(&part.bytes);
                if stream.under_way > 0 && (part.after > Nanos::ZERO || own_way != way) {
                    break;
                }
                send(session, way, bytes);
                (stream.last_way, stream.under_way) = (Some(way), stream.under_way + 1);
            }
            false
        });
    }
}
