//! The monotonic clock, and the conversion of the kernel's wall-clock stamps to it.

use std::time::{Instant, SystemTime};

use crate::time::{Nanos, Time, Window};

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    start: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { start: Instant::now() }
    }

    #[inline]
    pub fn now(self) -> Time {
        Time(self.start.elapsed().as_nanos() as i64)
    }
}

/// Nanoseconds since 1970, as the kernel stamps datagrams.
#[inline]
pub fn wall_now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64)
}

/// The monotonic instant of the wall clock's zero. Slewing moves both clocks alike, so only a step changes it.
#[derive(Debug)]
pub struct WallOffset {
    zero: Window,
    /// Stamps cannot be trusted until the socket has been empty after this instant.
    stepped_at: Time,
}

impl Default for WallOffset {
    fn default() -> Self {
        Self { zero: Window::new(Time::LONG_AGO, Time::NEVER), stepped_at: Time::LONG_AGO }
    }
}

impl WallOffset {
    /// The wall clock read `wall` at some instant `between` two reads of the monotonic one.
    #[inline]
    pub fn refresh(&mut self, wall: i64, between: Window) {
        let zero = Window::new(between.earliest - Nanos(wall), between.latest - Nanos(wall));
        self.zero = self.zero.intersect(zero);
        if self.zero.is_empty() {
            (self.zero, self.stepped_at) = (zero, between.latest);
        }
    }

    /// When a datagram arrived, given that it did so `within` the time since the socket was last empty.
    #[inline]
    pub fn arrival(&self, stamp: Option<i64>, within: Window) -> Window {
        // A step too small to notice, or a coarse clock, must not put a reply before its request.
        const BLUR: Nanos = Nanos::micros(1);
        match stamp.filter(|_| within.earliest > self.stepped_at) {
            Some(stamp) => {
                let latest = (self.zero.latest + Nanos(stamp) + BLUR).min(within.latest);
                Window::new((self.zero.earliest + Nanos(stamp)).min(latest), latest)
            }
            None => within,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn micros(from: i64, to: i64) -> Window {
        Window::new(Time(from * 1000), Time(to * 1000))
    }

    #[test]
    fn stamps_are_set_aside_from_a_step_until_the_socket_has_been_empty() {
        let mut offset = WallOffset::default();
        offset.refresh(5_000_000, micros(100, 100));
        assert_eq!(offset.arrival(Some(4_950_000), micros(0, 100)), micros(50, 51));

        offset.refresh(9_000_000, micros(200, 200));
        assert_eq!(offset.arrival(Some(5_050_000), micros(100, 200)), micros(100, 200));
        assert_eq!(offset.arrival(Some(9_050_000), micros(210, 300)), micros(250, 251));
    }
}
