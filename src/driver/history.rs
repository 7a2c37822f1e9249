//! Each session's messages since it was last surely at the model's start, kept so that a failure can be explained.

use super::SessionId;
use crate::time::{Nanos, Time, Window};

/// The room that each session has to itself. A longer story moves to a buffer from a pool.
const OWN_BYTES: usize = 144;
/// What the pool may take in all, and the bounds on one session's share of that.
const POOL_BYTES: usize = 256 << 20;
const SHARES: [usize; 2] = [1 << 10, 256 << 10];
const HEADER_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Output,
    Input,
    /// An input to a session that was surely at the model's start.
    FirstInput,
}

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub direction: Direction,
    pub window: Window,
    pub bytes: &'a [u8],
}

/// A session's place in the history.
#[derive(Debug, Default)]
pub struct Log {
    length: u16,
    /// Where the latest transaction begins. The one before stays while there is room.
    transaction: u16,
    #[expect(clippy::box_collection, reason = "every session has one, and few use it")]
    spilled: Option<Box<Vec<u8>>>,
    /// How many events it has recorded under its key.
    pub count: u32,
}

pub struct History {
    rooms: Vec<[u8; OWN_BYTES]>,
    pool: Vec<Box<Vec<u8>>>,
    share: usize,
}

impl Event<'_> {
    #[inline]
    fn header(&self) -> [u8; HEADER_BYTES] {
        let width = (self.window.latest - self.window.earliest).0.clamp(0, (1 << 44) - 1) as u128;
        let rest = width << 20 | (self.bytes.len() as u128) << 2 | self.direction as u128;
        (rest << 64 | u128::from(self.window.earliest.0 as u64)).to_le_bytes()
    }
}

fn read_event<'a>(bytes: &mut &'a [u8]) -> Option<Event<'a>> {
    let header = u128::from_le_bytes(*bytes.split_off(..HEADER_BYTES)?.first_chunk()?);
    let (earliest, rest) = (Time(header as i64), (header >> 64) as u64);
    Some(Event {
        direction: [Direction::Output, Direction::Input, Direction::FirstInput][rest as usize & 3],
        window: Window::new(earliest, earliest + Nanos((rest >> 20) as i64)),
        bytes: bytes.split_off(..(rest as usize & 0xF_FFFF) >> 2)?,
    })
}

impl History {
    pub fn new(sessions: usize) -> Self {
        let share = (POOL_BYTES / sessions).clamp(SHARES[0], SHARES[1]);
        Self { rooms: vec![[0; OWN_BYTES]; sessions], pool: Vec::new(), share }
    }

    #[inline]
    pub fn clear(&mut self, log: &mut Log) {
        self.pool.extend(std::mem::take(log).spilled);
    }

    #[inline]
    pub fn record(&mut self, session: SessionId, log: &mut Log, event: Event<'_>) {
        log.count = log.count.saturating_add(1);
        if event.direction == Direction::FirstInput {
            if let Some(spilled) = log.spilled.take() {
                self.pool.push(spilled);
                log.length = 0;
            }
            log.transaction = log.length;
        }
        let (from, size) = (usize::from(log.length), HEADER_BYTES + event.bytes.len());
        match self.rooms[session as usize].get_mut(from..from + size) {
            Some(room) if log.spilled.is_none() => {
                room[..HEADER_BYTES].copy_from_slice(&event.header());
                room[HEADER_BYTES..].copy_from_slice(event.bytes);
                log.length += size as u16;
            }
            _ => self.make_room_and_record(session, log, event),
        }
    }

    #[inline(never)]
    fn make_room_and_record(&mut self, session: SessionId, log: &mut Log, event: Event<'_>) {
        let (room, kept) = (&mut self.rooms[session as usize], log.transaction.into()..log.length.into());
        if log.spilled.is_none() && kept.len() + HEADER_BYTES + event.bytes.len() <= OWN_BYTES {
            room.copy_within(kept.clone(), 0);
            *log = Log { length: kept.len() as u16, count: log.count - 1, ..Log::default() };
            return self.record(session, log, event);
        }
        let spilled = log.spilled.get_or_insert_with(|| {
            let mut buffer = self.pool.pop().unwrap_or_default();
            buffer.clear();
            buffer.extend_from_slice(&room[kept]);
            buffer
        });
        if spilled.len() > self.share {
            let mut rest = &spilled[..];
            while rest.len() > self.share / 2 && read_event(&mut rest).is_some() {}
            spilled.drain(..spilled.len() - rest.len());
        }
        spilled.extend_from_slice(&event.header());
        spilled.extend_from_slice(event.bytes);
    }

    /// Oldest first.
    pub fn events<'a>(&'a self, session: SessionId, log: &'a Log) -> Vec<Event<'a>> {
        let mut bytes =
            log.spilled.as_ref().map_or(&self.rooms[session as usize][..log.length.into()], |it| it);
        std::iter::from_fn(|| read_event(&mut bytes)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_transaction_is_kept_whole_up_to_its_share() {
        let (mut history, mut log, mut rng) = (History::new(1), Log::default(), fastrand::Rng::with_seed(1));
        let mut transaction: Vec<(Window, Vec<u8>)> = Vec::new();
        for number in 0..5000 {
            let direction =
                if number == 0 || rng.u8(..6) == 0 { Direction::FirstInput } else { Direction::Output };
            if direction == Direction::FirstInput {
                transaction.clear();
            }
            let bytes = vec![number as u8; [0, 9, 13, 300][rng.usize(..4)]];
            let window = Window::new(Time(number - 9), Time(number * 3));
            history.record(0, &mut log, Event { direction, window, bytes: &bytes });
            transaction.push((window, bytes));
            let kept: Vec<_> =
                history.events(0, &log).iter().map(|it| (it.window, it.bytes.to_vec())).collect();
            assert!(kept.ends_with(&transaction));
        }
        let event = Event { direction: Direction::Output, window: Window::default(), bytes: &[0; 1000] };
        (0..1000).for_each(|_| history.record(0, &mut log, event));
        assert!((100..300).contains(&history.events(0, &log).len()));
    }
}
