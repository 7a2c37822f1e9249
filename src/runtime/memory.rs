//! A link to a party in the same thread, on a clock that jumps. Runs over it are exact, and take no longer than their work.

use std::io;

use super::Party;
use crate::link::{Batch, Datagram, Link, Parcels, Receipt, Trouble};
use crate::time::{Nanos, Time, Window};

/// What one turn of the near end's loop takes.
const TURN: Nanos = Nanos::micros(20);

pub struct MemoryLink<P> {
    pub far: P,
    now: Time,
    batch: Batch,
    coming: Parcels,
    received: Parcels,
}

impl<P: Party> MemoryLink<P> {
    pub fn new(far: P) -> Self {
        Self {
            far,
            now: Time::ZERO,
            batch: Batch::default(),
            coming: Parcels::default(),
            received: Parcels::default(),
        }
    }

    /// Lets time pass for the far end alone, as while the near one is frozen.
    pub fn pass(&mut self, length: Nanos) {
        let until = self.now + length;
        while self.now < until {
            self.now = self.far.next_turn().clamp(self.now + Nanos(1), until);
            self.turn_far(&mut Batch::default());
        }
    }

    /// Lets time pass for neither end, as in a pause of their host.
    pub fn stand_still(&mut self, length: Nanos) {
        self.now = self.now + length;
    }

    fn turn_far(&mut self, arriving: &mut Batch) {
        let arrival = Window::at(self.now);
        self.far.begin_turn(self.now, None);
        for bytes in arriving.take().iter().flat_map(|group| group.datagrams()) {
            self.far.receive(Datagram { bytes, peer: 0, arrival });
        }
        self.far.drained(self.now);
        self.far.poll(&mut self.batch);
        for bytes in self.batch.take().iter().flat_map(|group| group.datagrams()) {
            self.coming.push(Datagram { bytes, peer: 0, arrival });
        }
        self.far.sent(arrival);
    }
}

impl<P: Party> Link for MemoryLink<P> {
    fn now(&mut self) -> Time {
        self.now
    }

    fn receive(&mut self) -> io::Result<Receipt> {
        self.now = self.now + TURN;
        if self.far.next_turn() <= self.now {
            self.turn_far(&mut Batch::default());
        }
        if self.far.is_done() {
            return Err(io::Error::other("the far end has stopped"));
        }
        self.received.clear();
        std::mem::swap(&mut self.received, &mut self.coming);
        Ok(Receipt { now: self.now, drained: self.now, is_empty: self.received.is_empty() })
    }

    fn datagrams(&self, each: impl FnMut(Datagram<'_>)) {
        self.received.iter().for_each(each);
    }

    fn trouble(&mut self, _thorough: bool) -> Trouble {
        Trouble::default()
    }

    fn send(&mut self, batch: &mut Batch) -> io::Result<()> {
        self.turn_far(batch);
        Ok(())
    }

    fn sleep(&mut self, timeout: Nanos) -> io::Result<()> {
        if self.coming.is_empty() {
            self.now = (self.far.next_turn().min(self.now + timeout) - TURN).max(self.now);
        }
        Ok(())
    }
}
