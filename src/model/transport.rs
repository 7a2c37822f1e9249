//! What a model says of how its messages travel.

use super::PortId;
use crate::time::Nanos;

#[derive(Clone, Debug, Default)]
pub struct Transport {
    /// How messages are told apart on a stream.
    pub framing: Option<Framing>,
    pub endpoint: EndpointRules,
}

/// How a session of a model without a key treats its own socket, connection or process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EndpointRules {
    /// After the first reply, datagrams go to the port that it came from.
    pub follows: bool,
    /// Each transaction gets a new one.
    pub is_single_use: bool,
    /// How long a UDP port stays out of use after a session has left it.
    pub rest: Nanos,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Way {
    #[default]
    Main,
    /// Through the session's second UDP port.
    Second,
    /// The message has no bytes, and stands for closing the link.
    Close,
    /// On this port of a model that has ports.
    Port(PortId),
}

impl Way {
    /// Only ports have links of their own.
    pub fn shares_link(self, other: Self) -> bool {
        self == other || !matches!((self, other), (Self::Port(_), Self::Port(_)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Framing {
    Lines { end: Vec<u8> },
    Length(LengthHeader),
    StxEtx(Brackets),
    Slip,
    Cobs,
    Fixed { size: usize },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LengthHeader {
    /// In bytes.
    pub size: usize,
    pub digits: LengthDigits,
    /// Whether it counts the whole frame, and not only what follows it.
    pub is_inclusive: bool,
    /// Its place within the message, if it does not come before that.
    pub at: Option<usize>,
    /// Sent between the length and the message. As many bytes are skipped in what is received.
    pub tpdu: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LengthDigits {
    BigEndian,
    LittleEndian,
    Ascii,
    Bcd,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Brackets {
    pub start: u8,
    pub end: u8,
    /// Stands before a `start`, an `end` or itself within a message.
    pub escape: Option<u8>,
    /// Whether the exclusive or of the message and `end` follows.
    pub has_lrc: bool,
    /// Messages of one byte that travel outside any frame, such as ACK and NAK.
    pub bare: Vec<u8>,
}

impl Framing {
    pub const NAMES: [&str; 6] = ["lines", "length", "stx_etx", "slip", "cobs", "fixed"];

    /// A framing with its usual options.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "lines" => Self::Lines { end: b"\n".to_vec() },
            "length" => Self::Length(LengthHeader {
                size: 2,
                digits: LengthDigits::BigEndian,
                is_inclusive: false,
                at: None,
                tpdu: Vec::new(),
            }),
            "stx_etx" => Self::StxEtx(Brackets {
                start: 0x02,
                end: 0x03,
                escape: None,
                has_lrc: true,
                bare: Vec::new(),
            }),
            "slip" => Self::Slip,
            "cobs" => Self::Cobs,
            _ => return None,
        })
    }
}
