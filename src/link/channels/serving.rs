//! The simulator's UDP socket on one port of a model.

use std::io;
use std::net::{SocketAddr, UdpSocket};

use socket2::{Domain, Socket, Type};

use super::Channel;
use super::dialler::{Dial, Opening, Patience};
use super::sockets::Sockets;

pub struct ServingDial {
    socket: UdpSocket,
    /// Where outputs go until a datagram comes from elsewhere, which cannot happen on a connected socket.
    pub tester: SocketAddr,
}

impl ServingDial {
    /// Ports that share the `local` address are told apart by the tester's. Without that, a free one is picked.
    pub fn new(local: SocketAddr, tester: Option<SocketAddr>, is_shared: bool) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(local), Type::DGRAM, None)?;
        socket.set_reuse_address(is_shared)?;
        socket.bind(&local.into())?;
        let tester = tester.map_or_else(|| UdpSocket::bind((local.ip(), 0))?.local_addr(), Ok)?;
        if is_shared {
            socket.connect(&tester.into())?;
        }
        Ok(Self { socket: socket.into(), tester })
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

impl Dial for ServingDial {
    fn dial(&self, _: &Patience<'_>) -> io::Result<Channel> {
        Sockets::serving(self.socket.try_clone()?, self.tester).map(Channel::Sockets)
    }

    fn opening(&self) -> Opening {
        Opening::AtOnce
    }
}
