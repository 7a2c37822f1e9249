//! What only Linux can tell of a socket.

#![cfg_attr(target_os = "linux", expect(unsafe_code, reason = "no safe crate has these two requests"))]

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use other::*;

/// A read from a terminal that gives fewer bytes than this has emptied it.
pub const TERMINAL_BYTES: usize = 255;

/// The usual soft limit of 1,024 would allow a few hundred sessions.
pub fn allow_many_descriptors() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(1 << 16, |most| most.min(1 << 16));
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::net::UdpSocket;
    use std::os::fd::AsRawFd;

    pub use crate::link::udp::linux::drop_count;

    const SIOCGSTAMPNS: u32 = 0x8907;

    /// The bytes that a TCP socket has taken and not yet sent, as when the other end's window is full.
    pub fn unsent_bytes(socket: &File) -> usize {
        let mut count: libc::c_int = 0;
        // SAFETY: this request writes one `int`.
        unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCOUTQNSD as _, &raw mut count) };
        count as usize
    }

    /// Read from the kernel's tables, since binding the port to find out could take it from under the device.
    pub fn is_udp_port_free(port: u16) -> bool {
        let table = |name| std::fs::read_to_string(format!("/proc/net/{name}"));
        let suffix = format!(":{port:04X}");
        let is_bound = |line: &str| line.split_whitespace().nth(1).is_some_and(|it| it.ends_with(&suffix));
        table("udp").is_ok_and(|four| !(four + &table("udp6").unwrap_or_default()).lines().any(is_bound))
    }

    pub fn acknowledge_now(socket: &File) {
        let _ = rustix::net::sockopt::set_tcp_quickack(socket, true);
    }

    /// When the datagram last read arrived, in nanoseconds since 1970. The first call turns stamping on.
    pub fn last_stamp(socket: &UdpSocket) -> Option<i64> {
        let mut stamp: [libc::c_long; 2] = [0; 2];
        // SAFETY: this request writes two `long`s, the seconds and the nanoseconds.
        let result = unsafe { libc::ioctl(socket.as_raw_fd(), SIOCGSTAMPNS as _, &raw mut stamp) };
        #[allow(clippy::useless_conversion, reason = "a `long` is narrower on 32-bit systems")]
        (result == 0).then(|| i64::from(stamp[0]) * 1_000_000_000 + i64::from(stamp[1]))
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    use std::fs::File;
    use std::net::UdpSocket;

    pub fn unsent_bytes(_: &File) -> usize {
        0
    }

    pub fn is_udp_port_free(_: u16) -> bool {
        false
    }

    pub fn acknowledge_now(_: &File) {}

    pub fn last_stamp(_: &UdpSocket) -> Option<i64> {
        None
    }

    pub fn drop_count(_: &UdpSocket) -> Option<u32> {
        None
    }
}
