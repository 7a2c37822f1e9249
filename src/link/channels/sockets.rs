//! A session's own UDP socket, and its second one.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::dialler::{Dial, Opening, Patience, users_error};
use super::{Channel, Context, system};
use crate::link::batch::Group;
use crate::link::udp::refusal;
use crate::link::{Datagram, Notice, Peer, SECOND_PORT, clock};
use crate::model::EndpointRules;
use crate::time::{Nanos, Time, Window};

const LARGEST_DATAGRAM: usize = 1 << 16;
/// The most datagrams in one turn, so that a babbling device cannot hold up the others.
const MOST_READS: usize = 64;

#[derive(Default)]
struct Ports {
    /// When each was last left.
    left_at: Mutex<HashMap<u16, Instant>>,
    /// Those that sessions hold now, if the device is on this host too.
    is_ours: Vec<AtomicBool>,
}

pub struct SocketDial {
    remote: SocketAddr,
    local: SocketAddr,
    rules: EndpointRules,
    has_second: bool,
    is_same_host: bool,
    ports: Arc<Ports>,
    /// Linux stamps datagrams only some time after the first socket has asked, so one stays open throughout.
    _stamping: UdpSocket,
}

impl SocketDial {
    pub fn new(
        remote: SocketAddr,
        local: Option<SocketAddr>,
        rules: EndpointRules,
        has_second: bool,
    ) -> io::Result<Self> {
        let own: IpAddr = match (remote.is_ipv4(), remote.ip().is_loopback()) {
            (true, true) => Ipv4Addr::LOCALHOST.into(),
            (true, false) => Ipv4Addr::UNSPECIFIED.into(),
            (false, true) => Ipv6Addr::LOCALHOST.into(),
            (false, false) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let local = local.unwrap_or((own, 0).into());
        let is_same_host = UdpSocket::bind((remote.ip(), 0)).is_ok();
        let is_ours = (0..=u16::MAX).map(|_| AtomicBool::new(false)).collect();
        let ports = Arc::new(Ports { left_at: Mutex::default(), is_ours });
        let _stamping = stamped(UdpSocket::bind((local.ip(), 0))?)?;
        Ok(Self { remote, local, rules, has_second, is_same_host, ports, _stamping })
    }

    /// If nearly all ports are resting, this waits for one.
    fn rested_socket(&self, patience: &Patience<'_>) -> io::Result<UdpSocket> {
        const QUICK_TRIES: u64 = 16;
        for tries in 0.. {
            let socket = UdpSocket::bind((self.local.ip(), 0))?;
            let port = socket.local_addr()?.port();
            let left = self.ports.left_at.lock().ok().and_then(|left| left.get(&port).copied());
            if left.is_none_or(|left| left.elapsed() >= self.rules.rest.to_std()) {
                self.ports.is_ours[usize::from(port)].store(self.is_same_host, Ordering::Relaxed);
                return stamped(socket);
            }
            if patience.is_unwanted() {
                break;
            }
            if tries >= QUICK_TRIES {
                std::thread::sleep(Nanos::millis(1).to_std());
            }
        }
        Err(io::Error::other("every free port is resting"))
    }
}

fn stamped(socket: UdpSocket) -> io::Result<UdpSocket> {
    system::last_stamp(&socket);
    socket.set_nonblocking(true).map(|()| socket)
}

impl Dial for SocketDial {
    fn dial(&self, patience: &Patience<'_>) -> io::Result<Channel> {
        let main = match self.local.port() {
            0 => self.rested_socket(patience)?,
            _ => stamped(UdpSocket::bind(self.local).map_err(users_error)?)?,
        };
        if !self.rules.follows {
            main.connect(self.remote)?;
        }
        Ok(Channel::Sockets(Sockets {
            main,
            second: self.has_second.then(|| self.rested_socket(patience)).transpose()?,
            remote: self.remote,
            is_connected: !self.rules.follows,
            awaits_port: self.rules.follows,
            answers_anyone: false,
            drops: 0,
            ports: self.ports.clone(),
        }))
    }

    fn opening(&self) -> Opening {
        Opening::AtOnce
    }

    fn is_unbound(&self) -> bool {
        self.is_same_host && system::is_udp_port_free(self.remote.port())
    }
}

pub struct Sockets {
    main: UdpSocket,
    second: Option<UdpSocket>,
    remote: SocketAddr,
    is_connected: bool,
    /// Whether the first reply is still to tell the device's port.
    awaits_port: bool,
    /// Whether outputs go to whoever sent the last datagram, as a simulator's do.
    answers_anyone: bool,
    drops: u32,
    ports: Arc<Ports>,
}

impl Sockets {
    pub(super) fn serving(socket: UdpSocket, tester: SocketAddr) -> io::Result<Self> {
        Ok(Self {
            is_connected: socket.peer_addr().is_ok(),
            main: stamped(socket)?,
            second: None,
            remote: tester,
            awaits_port: false,
            answers_anyone: true,
            drops: 0,
            ports: Arc::default(),
        })
    }

    fn all(&self) -> impl Iterator<Item = &UdpSocket> {
        std::iter::once(&self.main).chain(&self.second)
    }

    pub(super) fn descriptors(&self) -> [Option<BorrowedFd<'_>>; 2] {
        [Some(self.main.as_fd()), self.second.as_ref().map(AsFd::as_fd)]
    }

    /// Reads until both sockets are empty at once, since only then can the stamps give the order. Says whether more
    /// may be waiting.
    pub(super) fn read(&mut self, peer: Peer, since: Time, context: &mut Context) -> bool {
        let mut found = SmallVec::<[(Option<i64>, Peer, std::ops::Range<usize>); 8]>::new();
        let count = self.all().count();
        let (mut used, mut empty_in_a_row, mut side) = (0, 0, 0);
        for _ in 0..MOST_READS {
            if empty_in_a_row == count || context.buffer.len() - used < LARGEST_DATAGRAM {
                break;
            }
            let socket = self.second.as_ref().filter(|_| side == 1).unwrap_or(&self.main);
            match socket.recv_from(&mut context.buffer[used..]) {
                Ok((length, from)) => {
                    if self.answers_anyone {
                        self.remote = from;
                    }
                    let is_expected = from.port() == self.remote.port() || self.awaits_port;
                    if self.is_connected && side == 0 || from.ip() == self.remote.ip() && is_expected {
                        found.push((
                            system::last_stamp(socket),
                            peer | (side as Peer * SECOND_PORT),
                            used..used + length,
                        ));
                        used += length;
                        if side == 0 && std::mem::take(&mut self.awaits_port) {
                            self.remote = from;
                        }
                    }
                    empty_in_a_row = 0;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    (empty_in_a_row, side) = (empty_in_a_row + 1, (side + 1) % count);
                }
                Err(error) => context.trouble.refusal = refusal(&error).or(context.trouble.refusal.take()),
            }
        }
        if found.len() > 1 {
            found.sort_by_key(|(stamp, ..)| *stamp);
            let drops = self.all().filter_map(system::drop_count).fold(0, u32::wrapping_add);
            context.trouble.has_lost |= std::mem::replace(&mut self.drops, drops) != drops;
        }
        let (earliest, wall, now) = (context.clock.now(), clock::wall_now(), context.clock.now());
        context.offset.refresh(wall, Window::new(earliest, now));
        for (stamp, peer, place) in found {
            let arrival = context.offset.arrival(stamp, Window::new(since, now));
            context.news.datagram(Datagram { bytes: &context.buffer[place], peer, arrival });
        }
        empty_in_a_row < count
    }

    pub(super) fn send(&mut self, group: &Group, context: &mut Context) {
        let before = context.clock.now();
        // A port that the device has given up may have passed to another session, which must not hear this.
        let is_gone = self
            .ports
            .is_ours
            .get(usize::from(self.remote.port()))
            .is_some_and(|it| it.load(Ordering::Relaxed));
        for bytes in group.datagrams().filter(|_| !is_gone) {
            let attempt = || match self.second.as_ref().filter(|_| group.peer & SECOND_PORT != 0) {
                Some(second) => second.send_to(bytes, self.remote),
                None if self.is_connected => self.main.send(bytes),
                None => self.main.send_to(bytes, self.remote),
            };
            // An error may be about an earlier datagram.
            if let Err(error) = attempt() {
                context.trouble.refusal = refusal(&error).or(context.trouble.refusal.take());
                context.trouble.has_lost |= attempt().is_err();
            }
        }
        let (peer, within) = (group.peer & !SECOND_PORT, Window::new(before, context.clock.now()));
        context.news.first(Notice::Delivered { peer, count: group.count as u32, within });
    }
}

impl Drop for Sockets {
    fn drop(&mut self) {
        for port in self.all().flat_map(UdpSocket::local_addr).map(|it| it.port()) {
            if let Ok(mut left) = self.ports.left_at.lock() {
                left.insert(port, Instant::now());
            }
            self.ports.is_ours.get(usize::from(port)).inspect(|it| it.store(false, Ordering::Relaxed));
        }
    }
}
