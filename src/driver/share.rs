//! One thread's part of a run.

use super::Driver;
use crate::model::{Range, Value};
use crate::wire::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub index: u32,
    pub count: u32,
}

impl Share {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Parts of like size. The same share of a larger whole is never smaller.
    pub fn of(self, whole: Range) -> Range {
        let [index, count] = [self.index, self.count].map(Value::from);
        let (each, extra) = (whole.size() / count, whole.size() % count);
        let start = |index: Value| whole.min + index * each + index.min(extra);
        Range::new(start(index), start(index + 1) - 1)
    }

    pub fn of_count(self, whole: u64) -> u64 {
        self.of(Range::new(1, whole.into())).size() as u64
    }
}

impl Driver<'_> {
    /// Ends the run if an output has come that belongs to another thread, since no silence means anything then.
    pub(super) fn is_for_other_thread(&mut self, key: Key) -> bool {
        let Some(space) = self.graph.model.key.as_ref().map(|it| it.ty.range()) else { return false };
        let is_others = space.contains(key.into()) && !self.settings.share.of(space).contains(key.into());
        if is_others {
            self.tally.has_crossed_links = true;
            self.unreached("it answered one thread's key on another's link; run with one thread".to_owned());
        }
        is_others
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_make_up_the_whole() {
        for (whole, count) in
            [(Range::new(5, 14), 3), (Range::new(0, u64::MAX.into()), 7), (Range::new(1, 2), 2)]
        {
            let parts: Vec<Range> = (0..count).map(|index| Share { index, count }.of(whole)).collect();
            assert_eq!((parts[0].min, parts[parts.len() - 1].max), (whole.min, whole.max));
            assert!(
                parts.windows(2).all(|it| it[0].max + 1 == it[1].min && it[0].size() - it[1].size() <= 1)
            );
        }
    }
}
