//! UDP, on the system's fastest path where it has one.

#[cfg(target_os = "linux")]
pub(super) mod linux;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use foldhash::HashMap;
use rustix::event::PollFlags;
use socket2::SockRef;

use super::clock::{self, Clock, WallOffset};
use super::wait::wait_for;
use super::{Batch, Datagram, Link, Peer, Receipt, Trouble};
use crate::time::{Nanos, Time, Window};

/// How many datagrams, or trains of them that the kernel has joined, one receive takes.
const SLOTS: usize = 32;
/// More than the largest datagram, and no power of two, so that the slots do not compete for one cache set.
const SLOT_BYTES: usize = (1 << 16) + 320;
/// The system grants as much of this as it lets an ordinary user have.
const WANTED_BUFFER_BYTES: [usize; 3] = [16 << 20, 4 << 20, 1 << 20];
/// A listener forgets its peers when it has met this many.
const MOST_PEERS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// Batches, offload, stamps and drop counts, each as far as the system has it.
    Best,
    /// One call a datagram, as on any system.
    Plain,
}

/// What one receive put into one slot.
#[derive(Clone, Copy, Debug, Default)]
struct Filled {
    length: usize,
    /// The size of each datagram, if the slot holds a train of them.
    stride: Option<usize>,
    wall_stamp: Option<i64>,
    from: Option<SocketAddr>,
    peer: Peer,
    arrival: Window,
}

pub struct UdpLink {
    socket: UdpSocket,
    is_connected: bool,
    #[cfg(target_os = "linux")]
    tuned: Option<linux::Tuned>,
    clock: Clock,
    offset: WallOffset,
    buffers: Vec<u8>,
    filled: Vec<Filled>,
    last_read: Time,
    last_empty: Time,
    peers: Vec<SocketAddr>,
    peer_numbers: HashMap<SocketAddr, Peer>,
    trouble: Trouble,
}

impl UdpLink {
    pub fn connect(remote: SocketAddr, local: Option<SocketAddr>, tuning: Tuning) -> io::Result<Self> {
        let any = if remote.is_ipv4() {
            (Ipv4Addr::UNSPECIFIED, 0).into()
        } else {
            (Ipv6Addr::UNSPECIFIED, 0).into()
        };
        let socket = UdpSocket::bind(local.unwrap_or(any))?;
        socket.connect(remote)?;
        Self::new(socket, true, tuning)
    }

    pub fn listen(local: SocketAddr, tuning: Tuning) -> io::Result<Self> {
        Self::new(UdpSocket::bind(local)?, false, tuning)
    }

    fn new(socket: UdpSocket, is_connected: bool, tuning: Tuning) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        // Linux caps the size silently, and other systems refuse what is too large.
        let options = SockRef::from(&socket);
        WANTED_BUFFER_BYTES.iter().any(|&size| options.set_recv_buffer_size(size).is_ok());
        WANTED_BUFFER_BYTES.iter().any(|&size| options.set_send_buffer_size(size).is_ok());
        let _ = tuning;
        Ok(Self {
            #[cfg(target_os = "linux")]
            tuned: (tuning == Tuning::Best).then(|| linux::Tuned::new(&socket)),
            socket,
            is_connected,
            clock: Clock::start(),
            offset: WallOffset::default(),
            buffers: vec![0; SLOTS * SLOT_BYTES],
            filled: Vec::with_capacity(SLOTS),
            last_read: Time::ZERO,
            last_empty: Time::ZERO,
            peers: Vec::new(),
            peer_numbers: HashMap::default(),
            trouble: Trouble::default(),
        })
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Fills slots. Only `WouldBlock` shows that the socket was empty: a short batch may have ended at an error.
    fn fill_slots(&mut self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if let Some(tuned) = &mut self.tuned {
            return tuned.receive(&self.socket, &mut self.buffers, !self.is_connected, &mut self.filled);
        }
        for slot in self.buffers.chunks_mut(SLOT_BYTES) {
            let (length, from) = self.socket.recv_from(slot)?;
            self.filled.push(Filled {
                length,
                from: Some(from).filter(|_| !self.is_connected),
                ..Filled::default()
            });
        }
        Ok(())
    }

    fn number_of(&mut self, peer: SocketAddr) -> Peer {
        *self.peer_numbers.entry(peer).or_insert_with(|| {
            self.peers.push(peer);
            self.peers.len() as Peer - 1
        })
    }

    /// Notes an error that says something of the network, and passes on any other.
    fn note(&mut self, error: io::Error) -> io::Result<()> {
        if error.kind() != ErrorKind::Interrupted {
            self.trouble.refusal = Some(refusal(&error).ok_or(error)?);
        }
        Ok(())
    }

    /// Sends from the front of `bytes`, which are datagrams of `size`, and says how many went.
    fn send_some(&mut self, bytes: &[u8], size: usize, to: Option<SocketAddr>) -> io::Result<usize> {
        #[cfg(target_os = "linux")]
        if let Some(tuned) = self.tuned.as_mut().filter(|_| bytes.len() > size) {
            return tuned.send(&self.socket, bytes, size, to);
        }
        to.map_or_else(|| self.socket.send(&bytes[..size]), |to| self.socket.send_to(&bytes[..size], to))
            .map(|_| 1)
    }
}

impl Link for UdpLink {
    #[inline]
    fn now(&mut self) -> Time {
        self.last_read = self.clock.now();
        self.last_read
    }

    #[inline]
    fn receive(&mut self) -> io::Result<Receipt> {
        // Only a reading from before the receive shows how far the socket has been drained: the thread may stand
        // still for any time between the two.
        let before = self.last_read;
        self.filled.clear();
        let was_empty = match self.fill_slots() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => true,
            other => other.or_else(|error| self.note(error)).map(|()| false)?,
        };
        let mut now = self.now();
        if self.filled.iter().any(|filled| filled.wall_stamp.is_some()) {
            let (earliest, wall) = (now, clock::wall_now());
            now = self.now();
            self.offset.refresh(wall, Window::new(earliest, now));
        }
        if self.peers.len() >= MOST_PEERS {
            self.peers.clear();
            self.peer_numbers.clear();
        }
        for index in 0..self.filled.len() {
            let Filled { wall_stamp, from, .. } = self.filled[index];
            self.filled[index].arrival = self.offset.arrival(wall_stamp, Window::new(self.last_empty, now));
            self.filled[index].peer = from.map_or(0, |from| self.number_of(from));
        }
        if was_empty {
            self.last_empty = before;
        }
        // The socket is first in, first out, so under steady traffic the stamps show how far it has been read.
        let drained =
            self.filled.last().map_or(self.last_empty, |last| last.arrival.earliest.max(self.last_empty));
        Ok(Receipt { now, drained, is_empty: self.filled.is_empty() })
    }

    #[inline]
    fn datagrams(&self, mut each: impl FnMut(Datagram<'_>)) {
        for (&Filled { length, stride, peer, arrival, .. }, slot) in
            self.filled.iter().zip(self.buffers.chunks(SLOT_BYTES))
        {
            match stride {
                Some(stride) => {
                    slot[..length].chunks(stride).for_each(|bytes| each(Datagram { bytes, peer, arrival }))
                }
                None => each(Datagram { bytes: &slot[..length], peer, arrival }),
            }
        }
    }

    #[inline]
    fn trouble(&mut self, thorough: bool) -> Trouble {
        #[cfg(target_os = "linux")]
        if let Some(tuned) = &mut self.tuned {
            self.trouble.has_lost |= tuned.has_dropped(&self.socket, thorough);
        }
        let _ = thorough;
        std::mem::take(&mut self.trouble)
    }

    fn send(&mut self, batch: &mut Batch) -> io::Result<()> {
        /// An error may be about an earlier datagram, so each gets a few tries.
        const TRIES: usize = 4;
        for group in batch.take() {
            let to = self.peers.get(group.peer as usize).copied();
            let (mut sent, mut tries) = (0, 0);
            while sent < group.count && (self.is_connected || to.is_some()) {
                match self.send_some(&group.bytes[sent * group.size..], group.size, to) {
                    Ok(count) => (sent, tries) = (sent + count, 0),
                    Err(_) if tries == TRIES => (sent, self.trouble.has_lost) = (group.count, true),
                    Err(error) if error.kind() == ErrorKind::WouldBlock || is_out_of_buffers(&error) => {
                        tries += 1;
                        wait_for(&self.socket, PollFlags::OUT, Nanos::millis(100))?;
                    }
                    Err(error) => {
                        tries += 1;
                        self.note(error)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn sleep(&mut self, timeout: Nanos) -> io::Result<()> {
        wait_for(&self.socket, PollFlags::IN, timeout)?;
        self.now();
        Ok(())
    }
}

fn is_out_of_buffers(error: &io::Error) -> bool {
    rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::NOBUFS)
}

/// Why the other end seems not to be there, if the error tells that.
pub(super) fn refusal(error: &io::Error) -> Option<String> {
    use ErrorKind::{ConnectionRefused, ConnectionReset, HostUnreachable, NetworkDown, NetworkUnreachable};
    match error.kind() {
        ConnectionRefused | ConnectionReset => Some("nothing listens on that port".to_owned()),
        HostUnreachable | NetworkUnreachable | NetworkDown => Some(error.kind().to_string()),
        _ => None,
    }
}
