//! The counters: what all sessions together have done to them, and which reads that allows.

use foldhash::HashMap;

use super::SessionId;
use crate::judge::Change;
use crate::model::{Counter, CounterId, Range, Value};

/// Wider than any counter, with room left to add to it.
const ANYTHING: Range = Range::new(Value::MIN / 4, Value::MAX / 4);

/// Increases and decreases, each summed apart as a positive number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Sums {
    up: Value,
    down: Value,
}

impl Sums {
    fn add(&mut self, amount: Value) {
        if amount < 0 { self.down -= amount } else { self.up += amount }
    }
}

#[derive(Debug)]
struct Account {
    /// The counter's value less all certain changes.
    base: Range,
    certain: Sums,
    possible: Sums,
    exact_reads: u64,
}

/// How an account stood when a session asked for a read.
#[derive(Clone, Copy, Debug, Default)]
struct Asked {
    certain: Sums,
    widenings: u32,
}

/// Few sessions have a part in an account at any moment, so the others take no room.
#[derive(Debug)]
pub struct Ledger {
    accounts: Vec<Account>,
    possible: HashMap<(SessionId, CounterId), Sums>,
    asked: HashMap<(SessionId, CounterId), Asked>,
    widenings: u32,
    /// The sessions that may have made changes of unknown size.
    pub blind_sessions: usize,
    /// How often one of those has left the counters unknown.
    pub blind_write_offs: u64,
}

impl Ledger {
    pub fn new(counters: &[Counter]) -> Self {
        let account = |it: &Counter| Account {
            base: it.start,
            certain: Sums::default(),
            possible: Sums::default(),
            exact_reads: 0,
        };
        Self {
            accounts: counters.iter().map(account).collect(),
            possible: HashMap::default(),
            asked: HashMap::default(),
            widenings: 0,
            blind_sessions: 0,
            blind_write_offs: 0,
        }
    }

    /// The counters no longer hold what the model says that they start with.
    pub fn forget_values(&mut self) {
        self.accounts.iter_mut().for_each(|account| account.base = ANYTHING);
    }

    /// Whether a read would be exact now.
    pub fn is_settled(&self) -> bool {
        self.blind_sessions == 0 && self.accounts.iter().all(|account| account.possible == Sums::default())
    }

    pub fn exact_reads(&self, counter: CounterId) -> u64 {
        self.accounts[counter.index()].exact_reads
    }

    #[inline]
    pub fn commit(&mut self, change: Change) {
        self.accounts[change.counter.index()].certain.add(change.amount);
    }

    /// Replaces the changes that `session` may have made.
    #[inline]
    pub fn set_possible<'a>(&mut self, session: SessionId, changes: impl Iterator<Item = &'a Change>) {
        for (index, account) in self.accounts.iter_mut().enumerate() {
            let Sums { up, down } =
                self.possible.remove(&(session, CounterId::new(index))).unwrap_or_default();
            account.possible = Sums { up: account.possible.up - up, down: account.possible.down - down };
        }
        for change in changes {
            self.accounts[change.counter.index()].possible.add(change.amount);
            self.possible.entry((session, change.counter)).or_default().add(change.amount);
        }
    }

    /// It will never be known whether the device made this change.
    pub fn doubt(&mut self, change: Change) {
        let base = &mut self.accounts[change.counter.index()].base;
        *base = base.hull(Range::new(base.min + change.amount, base.max + change.amount));
        self.widenings = self.widenings.wrapping_add(1);
    }

    /// Gives up on learning what a session did. If it `was_blind`, it may have done anything.
    pub fn write_off(&mut self, session: SessionId, was_blind: bool) {
        for (index, account) in self.accounts.iter_mut().enumerate() {
            let possible = self.possible.get(&(session, CounterId::new(index))).copied().unwrap_or_default();
            let widened = Range::new(account.base.min - possible.down, account.base.max + possible.up);
            account.base = if was_blind { ANYTHING } else { widened };
        }
        self.set_possible(session, std::iter::empty());
        self.blind_write_offs += u64::from(was_blind);
        self.widenings = self.widenings.wrapping_add(1);
    }

    /// `session` is about to send an input that can lead to a read.
    pub fn before_read(&mut self, session: SessionId) {
        for (index, Account { certain, .. }) in self.accounts.iter().enumerate() {
            self.asked.insert(
                (session, CounterId::new(index)),
                Asked { certain: *certain, widenings: self.widenings },
            );
        }
    }

    /// `session` takes a new key, under which it has asked for nothing.
    #[inline]
    pub fn forget_reads(&mut self, session: SessionId) {
        (0..self.accounts.len()).for_each(|index| _ = self.asked.remove(&(session, CounterId::new(index))));
    }

    /// Judges a read and learns from it. A wrong one gives the values that would have been right.
    pub fn read(&mut self, session: SessionId, counter: CounterId, value: Value) -> Result<(), Range> {
        if self.blind_sessions > 0 {
            return Ok(());
        }
        let Asked { certain: before, widenings } =
            self.asked.get(&(session, counter)).copied().unwrap_or_default();
        let account = &mut self.accounts[counter.index()];
        let Account { base, certain, possible, .. } = *account;
        let moved =
            Range::new(before.up - certain.down - possible.down, certain.up + possible.up - before.down);
        let allowed = Range::new(base.min + moved.min, base.max + moved.max);
        let shown = Range::new(value - moved.max, value - moved.min);
        let is_right = allowed.contains(value);
        // A read from before a widening may be from before the change that the widening stands for.
        if widenings == self.widenings {
            account.base = if is_right { base.intersect(shown) } else { shown };
            account.exact_reads += u64::from(moved.size() == 1);
        }
        if is_right { Ok(()) } else { Err(allowed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Time;

    const COUNTER: CounterId = CounterId(0);

    fn change(amount: Value) -> Change {
        Change { counter: COUNTER, amount, made_by: Time::NEVER }
    }

    fn ledger_at(value: Value) -> Ledger {
        let all = Range::new(0, 1000);
        let mut ledger =
            Ledger::new(&[Counter { name: String::new(), range: all, start: all, span: Default::default() }]);
        ledger.before_read(0);
        assert_eq!(ledger.read(0, COUNTER, value), Ok(()));
        ledger
    }

    #[test]
    fn a_read_may_show_any_part_of_the_changes_under_way() {
        let mut ledger = ledger_at(100);
        ledger.set_possible(1, [change(7)].iter());
        ledger.set_possible(2, [change(-5)].iter());
        assert_eq!(ledger.read(0, COUNTER, 108), Err(Range::new(95, 107)));
    }

    #[test]
    fn a_read_need_not_show_what_became_certain_after_it_was_asked_for() {
        let mut ledger = ledger_at(100);
        ledger.before_read(0);
        ledger.commit(change(7));
        assert_eq!(ledger.read(0, COUNTER, 100), Ok(()));
        ledger.before_read(0);
        assert_eq!(ledger.read(0, COUNTER, 100), Err(Range::only(107)));
    }

    #[test]
    fn a_lost_session_widens_the_range_until_the_next_exact_read() {
        let mut ledger = ledger_at(100);
        ledger.set_possible(1, [change(7)].iter());
        ledger.before_read(2);
        ledger.write_off(1, false);
        assert_eq!(ledger.read(2, COUNTER, 100), Ok(()), "an older read must not rule the change out");
        ledger.before_read(0);
        assert_eq!(ledger.read(0, COUNTER, 107), Ok(()));
        assert_eq!(ledger.read(0, COUNTER, 100), Err(Range::only(107)));
    }
}
