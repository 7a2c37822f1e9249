//! The device's side of all sessions. Like the driver, it owns no clock and no socket.

mod player;
mod session;

pub use player::{Behaviour, Player};

use crate::model::Fault;
use crate::time::Time;

/// Who is at the other end, on a link that serves several. The numbers are the link's own.
pub type Peer = u32;

/// A device as a function of bytes and times. Times never decrease, and whatever is due has been done before the
/// next input comes.
pub trait Device {
    /// A gateway begins to serve a new tester.
    fn start(&mut self, _now: Time) {}

    /// The tester has asked a gateway to reset the device.
    fn reset(&mut self, now: Time) {
        self.start(now);
    }

    /// A connection has opened, on which the device may speak first.
    fn connect(&mut self, _peer: Peer, _now: Time) {}

    /// A connection has closed. Its number may come again.
    fn disconnect(&mut self, _peer: Peer) {}

    fn input(&mut self, bytes: &[u8], from: Peer, now: Time, emit: &mut impl FnMut(&[u8], Peer));

    /// When the device may next act by itself, or `Time::NEVER`.
    fn next_due(&self) -> Time {
        Time::NEVER
    }

    /// Does some of what is due at `now`.
    fn act(&mut self, _now: Time, _emit: &mut impl FnMut(&[u8], Peer)) {}

    /// Whether a gateway has to make room for inputs of over 2,048 bytes.
    fn takes_long_inputs(&self) -> bool {
        false
    }

    /// The rule of its own that a played model has broken, after which it cannot go on.
    fn fault(&self) -> Option<&Fault> {
        None
    }
}
