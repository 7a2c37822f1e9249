//! A sender and a receiver of Pragmatic General Multicast, for `specs/pgm`.

mod receiver;
mod sender;

pub use receiver::{Flaw, Receiver};
pub use sender::{Reading, Sender};

const SPM: u8 = 0x00;
const ODATA: u8 = 0x04;
const RDATA: u8 = 0x05;
const NAK: u8 = 0x08;
const NCF: u8 = 0x0a;

/// A datagram's type, its transport session, and the rest.
fn split(datagram: &[u8]) -> Option<(u8, u32, &[u8])> {
    let (kind, rest) = datagram.split_first()?;
    let (session, body) = rest.split_first_chunk()?;
    Some((*kind, u32::from_be_bytes(*session), body))
}

fn datagram(kind: u8, session: u32, body: &[u8]) -> Vec<u8> {
    [&[kind], &session.to_be_bytes()[..], body].concat()
}
