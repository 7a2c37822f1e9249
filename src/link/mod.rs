//! The only place with sockets and real clocks. A link moves datagrams, and knows nothing of models.

mod address;
mod batch;
#[cfg(unix)]
pub mod channels;
mod clock;
mod faulty;
mod notice;
mod parcels;
mod query;
mod route;
mod serial;
mod udp;
mod wait;

use std::io;

pub use address::{Address, Connection, Endpoint, SerialLine};
pub use batch::Batch;
pub use clock::WallOffset;
pub use faulty::{Faults, FaultyLink};
pub use notice::{Arrival, Notice, Order, SECOND_PORT};
pub use parcels::Parcels;
pub use route::{Bundling, Route};
pub use serial::SerialLink;
pub use udp::{Tuning, UdpLink};

pub use crate::sim::Peer;
use crate::time::{Nanos, Time, Window};

#[derive(Clone, Copy, Debug)]
pub struct Datagram<'a> {
    pub bytes: &'a [u8],
    pub peer: Peer,
    /// When it reached this host.
    pub arrival: Window,
}

/// What has gone wrong since the link was last asked.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Trouble {
    /// This host dropped a datagram.
    pub has_lost: bool,
    /// Why the other end seems not to be there.
    pub refusal: Option<String>,
    /// What may explain a silence.
    pub remark: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    /// The clock after the receive.
    pub now: Time,
    /// Everything that arrived before this instant has now been received.
    pub drained: Time,
    pub is_empty: bool,
}

pub trait Link {
    /// A monotonic clock.
    fn now(&mut self) -> Time;

    /// Takes what has arrived, without waiting. It stays in [`Self::datagrams`] until the next call.
    fn receive(&mut self) -> io::Result<Receipt>;

    fn datagrams(&self, each: impl FnMut(Datagram<'_>));

    /// The datagrams, and between them the notices of a link that has channels.
    #[inline]
    fn arrivals(&self, mut each: impl FnMut(Arrival<'_>)) {
        self.datagrams(|datagram| each(Arrival::Datagram(datagram)));
    }

    /// A drop shows by itself only when a later datagram arrives. If `thorough`, the link asks the system.
    fn trouble(&mut self, thorough: bool) -> Trouble;

    /// Sends the batch and empties it.
    fn send(&mut self, batch: &mut Batch) -> io::Result<()>;

    /// Returns when something has arrived, or after about `timeout`.
    fn sleep(&mut self, timeout: Nanos) -> io::Result<()>;
}
