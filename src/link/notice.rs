//! What a link of several channels has to tell and to be told, besides datagrams.

use super::{Datagram, Peer};
use crate::driver::Closure;
use crate::time::Window;
use crate::wire::framing::Damage;

/// Added to a channel's number, this names its second UDP port.
pub const SECOND_PORT: Peer = 1 << 31;

#[derive(Clone, Copy, Debug)]
pub enum Arrival<'a> {
    Datagram(Datagram<'a>),
    Notice(&'a Notice),
}

#[derive(Clone, Debug)]
pub enum Notice {
    /// The other end has seen it open at some instant `within`, or will within the allowance.
    Opened {
        peer: Peer,
        within: Window,
    },
    /// A channel could not be opened in time, for this reason.
    Unopened(String),
    /// The oldest `count` messages have left this host. That is told before any reply to them.
    Delivered {
        peer: Peer,
        count: u32,
        within: Window,
    },
    Damaged {
        peer: Peer,
        bytes: Vec<u8>,
        damage: Damage,
    },
    /// Nothing more will be received. What came before has been handed over.
    Closed {
        peer: Peer,
        closure: Closure,
        within: Window,
    },
}

/// Carried out after the datagrams of the same batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Opens a bundle of channels from this number on, in place of any that has it.
    Open,
    /// Ends the sending half. This is delivered like a message.
    Shut,
    Drop,
}
