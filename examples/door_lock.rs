//! Tests a door lock's logic from `cargo test`, with no socket and no waiting.

use std::collections::BTreeMap;

use deltick::{Device, Nanos, Peer, Summary, Tester, Time};

const MODEL: &str = "
key door: u16;

input  Badge(card: u32) = [0x01, door, card];
output Opened           = [0x81, door];
output Refused          = [0x82, door];
output Locked           = [0x83, door];

machine Lock within 20ms {
    timer relock = 3s +- 5%;

    state Shut {
        on Badge(card) if card in 1000..2000 { emit Opened; start relock; goto Open; }
        on Badge { emit Refused; }
    }

    state Open {
        on Badge {}
        on relock { emit Locked; end Passed; }
    }
}";

struct Locks {
    open_for: Nanos,
    /// When each open door locks again.
    open: BTreeMap<[u8; 2], Time>,
}

impl Device for Locks {
    fn input(&mut self, bytes: &[u8], from: Peer, now: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        let &[0x01, high, low, a, b, c, d] = bytes else { return };
        if self.open.contains_key(&[high, low]) {
            return;
        }
        if (1000..2000).contains(&u32::from_be_bytes([a, b, c, d])) {
            self.open.insert([high, low], now + self.open_for);
            emit(&[0x81, high, low], from);
        } else {
            emit(&[0x82, high, low], from);
        }
    }

    fn next_due(&self) -> Time {
        self.open.values().copied().min().unwrap_or(Time::NEVER)
    }

    fn act(&mut self, now: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        for ([high, low], _) in self.open.extract_if(.., |_, due| *due <= now) {
            emit(&[0x83, high, low], 0);
        }
    }
}

fn test_locks(open_for: Nanos) -> Summary {
    let mut tester = Tester::from_text(MODEL).weight("wait", 1.0);
    tester.options.sessions = Some(4);
    tester.options.duration = Some(Nanos::seconds(60));
    tester.options.seed = Some(1);
    tester.in_memory(Locks { open_for, open: BTreeMap::new() }).unwrap_or_else(|error| panic!("{error}"))
}

fn main() {
    println!("{}", test_locks(Nanos::seconds(3)));
}

#[test]
fn the_locks_conform() {
    let summary = test_locks(Nanos::seconds(3));
    assert_eq!(summary.verdict, deltick::Verdict::Pass, "{summary}");
}

#[test]
fn a_lock_that_stays_open_too_long_fails() {
    let summary = test_locks(Nanos::millis(3300));
    assert!(summary.failures[0].message.contains("too late"), "{summary}");
}
