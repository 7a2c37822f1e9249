//! The delays that have been measured of each pair of input and output.

use std::borrow::Cow;

use super::{Delays, Spread, delays};

/// So many pairs have a histogram from their first delay on, so that a small model's run allocates nothing later.
const FIRST_PAIRS: usize = 32;
/// The others list their delays up to this many, since a histogram takes 270 kB and a model can have a million pairs.
const MOST_LISTED: usize = 8192;

#[derive(Clone, Debug, Default)]
pub struct Readings(Vec<Reading>);

#[derive(Clone, Debug)]
enum Reading {
    Listed(Vec<u64>),
    Counted(Box<Delays>),
}

impl Readings {
    #[inline]
    pub fn record(&mut self, pair: usize, nanos: u64) {
        match self.of(pair) {
            Reading::Listed(list) if pair >= FIRST_PAIRS && list.len() < MOST_LISTED => list.push(nanos),
            other => other.counted().saturating_record(nanos),
        }
    }

    pub fn add_to(&mut self, pair: usize, more: &Delays) {
        *self.of(pair).counted() += more;
    }

    pub fn add(&mut self, other: &Self) {
        for (pair, reading) in other.0.iter().enumerate() {
            match reading {
                Reading::Listed(list) => list.iter().for_each(|&nanos| self.record(pair, nanos)),
                Reading::Counted(more) => self.add_to(pair, more),
            }
        }
    }

    pub fn overall(&self) -> Delays {
        self.0.iter().fold(delays(), Reading::added_to)
    }

    pub fn get(&self, pair: usize) -> Delays {
        self.0.get(pair).into_iter().fold(delays(), Reading::added_to)
    }

    /// The pairs that have any delay.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Cow<'_, Delays>)> {
        self.measured().map(|(pair, reading)| match reading {
            Reading::Listed(_) => (pair, Cow::Owned(self.get(pair))),
            Reading::Counted(delays) => (pair, Cow::Borrowed(&**delays)),
        })
    }

    pub fn spreads(&self) -> impl Iterator<Item = (usize, Spread)> {
        self.measured().map(|(pair, reading)| match reading {
            Reading::Listed(list) => (pair, Spread::of_list(list.clone())),
            Reading::Counted(delays) => (pair, Spread::of(delays)),
        })
    }

    fn measured(&self) -> impl Iterator<Item = (usize, &Reading)> {
        self.0.iter().enumerate().filter(|(_, it)| !matches!(it, Reading::Listed(list) if list.is_empty()))
    }

    #[inline]
    fn of(&mut self, pair: usize) -> &mut Reading {
        if self.0.len() <= pair {
            self.0.resize(pair + 1, Reading::Listed(Vec::new()));
        }
        &mut self.0[pair]
    }
}

impl Reading {
    #[inline]
    fn counted(&mut self) -> &mut Delays {
        match self {
            Self::Counted(delays) => delays,
            Self::Listed(_) => {
                *self = Self::Counted(Self::added_to(delays(), self).into());
                self.counted()
            }
        }
    }

    fn added_to(mut sum: Delays, reading: &Self) -> Delays {
        match reading {
            Self::Listed(list) => list.iter().for_each(|&nanos| sum.saturating_record(nanos)),
            Self::Counted(delays) => sum += &**delays,
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_and_counted_delays_give_the_same_figures() {
        for count in [1, 100, MOST_LISTED as u64 + 1] {
            let (mut readings, mut twice) = (Readings::default(), Readings::default());
            for (pair, nanos) in (0..count).flat_map(|at| [0, FIRST_PAIRS].map(|pair| (pair, at * 7 % 2000)))
            {
                readings.record(pair, nanos);
            }
            let [counted, listed] = readings.spreads().map(|(_, it)| it).collect::<Vec<_>>()[..] else {
                panic!()
            };
            assert_eq!(counted, listed);
            (0..2).for_each(|_| twice.add(&readings));
            assert_eq!((twice.overall().len(), twice.get(FIRST_PAIRS).len()), (4 * count, 2 * count));
        }
    }
}
