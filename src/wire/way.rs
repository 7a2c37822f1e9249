//! Closing a link, and the port that a message takes.
//!
//! Within the tester these are bytes like any other message, with a marker in front. So whatever records, replays or
//! simulates messages handles them too, and only the edge of a real link puts the marker on or takes it off.

use crate::model::Way;

/// Random, so that no device's message begins with it.
const MARKER: [u8; 15] = *b"\xd7\x1c\x8e\xf3\x5a\xb0\x64\x29\xc5\x9b\x07\xee\x42\x7d\xa1";
/// What follows it. Traces store these.
const SECOND: u8 = 1;
const CLOSE: u8 = 2;
const PORT: u8 = 3;

/// Appends what stands before a message that goes this way.
#[inline]
pub fn mark(way: Way, out: &mut Vec<u8>) {
    let code: &[u8] = match way {
        Way::Main => return,
        Way::Second => &[SECOND],
        Way::Close => &[CLOSE],
        Way::Port(port) => &[PORT, port],
    };
    out.extend_from_slice(&MARKER);
    out.extend_from_slice(code);
}

/// Bytes that came this way, put together in `room`.
pub fn marked<'r>(way: Way, bytes: &[u8], room: &'r mut Vec<u8>) -> &'r [u8] {
    room.clear();
    mark(way, room);
    room.extend_from_slice(bytes);
    room
}

/// A message's way, and the bytes that really travel.
#[inline]
pub fn unmark(bytes: &[u8]) -> (Way, &[u8]) {
    match bytes.strip_prefix(&MARKER) {
        Some([SECOND, rest @ ..]) => (Way::Second, rest),
        Some([CLOSE]) => (Way::Close, &[]),
        Some([PORT, port, rest @ ..]) => (Way::Port(*port), rest),
        _ => (Way::Main, bytes),
    }
}
