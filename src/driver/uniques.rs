//! Hands out the values of `unique` fields.

use super::Share;
use crate::model::{Message, Model, Range, Store, Value};

#[derive(Clone, Debug, Default)]
pub struct Uniques {
    /// For each of the model's series: its values, the one that it begins with, and how many have been used.
    series: Vec<(Range, Value, Value)>,
}

impl Uniques {
    /// `start` picks the place at which each series begins, so that runs differ.
    pub fn new(model: &Model, share: Share, start: u64) -> Self {
        let own = model.series.iter().map(|&range| share.of(range));
        Self { series: own.map(|range| (range, Value::from(start) % range.size(), 0)).collect() }
    }

    /// Counts up, and on from the least value after the greatest. Returns false once all have been used.
    #[inline]
    pub fn fill_in(&mut self, message: &Message, fields: &mut Store) -> bool {
        message.unique.iter().all(|&(scalar, series)| {
            let (range, first, used) = &mut self.series[series];
            fields.values[scalar] = range.min + (*first + *used) % range.size();
            *used += 1;
            *used <= range.size()
        })
    }
}
