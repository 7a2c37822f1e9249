//! The sender. As in the study, it puts out at most one message for each that it gets.

use std::collections::{BTreeSet, HashMap};

use super::{NAK, NCF, ODATA, RDATA, SPM, datagram, split};

const DATA: u8 = 0x40;
const TIME_PASSES: u8 = 0x41;
const WINDOW: u32 = 7;
const ADVANCE: u32 = 2;

/// The two ways to read the rule that advances the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Reading {
    /// Raise the packet counter, then test the window
    CountFirst,
    /// Test the window, then raise the packet counter
    TestFirst,
}

pub struct Sender {
    reading: Reading,
    sessions: HashMap<u32, Session>,
}

#[derive(Default)]
struct Session {
    sent: u32,
    /// How many packets have left the window.
    dropped: u32,
    requested: BTreeSet<u32>,
    must_announce: bool,
    holds_data: bool,
}

impl Sender {
    pub fn new(reading: Reading) -> Self {
        Self { reading, sessions: HashMap::new() }
    }

    pub fn answer(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (kind, id, body) = split(bytes)?;
        let session = self.sessions.entry(id).or_default();
        let (kind, number) = match kind {
            NAK => {
                let number = u32::from_be_bytes(body.try_into().ok()?);
                if session.dropped < number && number <= session.sent {
                    session.requested.insert(number);
                }
                (NCF, number)
            }
            DATA | TIME_PASSES => {
                session.holds_data |= kind == DATA;
                session.most_urgent(self.reading)?
            }
            _ => return None,
        };
        Some(datagram(kind, id, &number.to_be_bytes()))
    }
}

impl Session {
    fn most_urgent(&mut self, reading: Reading) -> Option<(u8, u32)> {
        if std::mem::take(&mut self.must_announce) {
            return Some((SPM, self.dropped + 1));
        }
        if let Some(number) = self.requested.pop_first() {
            return Some((RDATA, number));
        }
        if !std::mem::take(&mut self.holds_data) {
            return None;
        }
        let counted = self.sent + u32::from(reading == Reading::CountFirst);
        if counted - self.dropped >= WINDOW {
            (self.dropped, self.must_announce) = (self.dropped + ADVANCE, true);
        }
        self.sent += 1;
        Some((ODATA, self.sent))
    }
}
