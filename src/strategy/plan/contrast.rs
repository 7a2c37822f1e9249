//! How much each action does to tell a place from another that the device may be in instead.

use fastrand::Rng;

use super::chart::{Chart, Place};
use super::{DISCOUNT, discounts};

/// One bit each in a `u128`, beside the bit of a wrong output.
pub const MOST_SUSPECTS: usize = 127;
/// How many stand in for all the others in a larger chart.
const SAMPLED_SUSPECTS: usize = 15;
const LARGEST_TABLE: usize = 1 << 22;
/// What a suspect counts for each input that it takes to expose it, and where that number is not known.
const PROMISE: f32 = 0.7;
const STILL_APART: f32 = 0.3;
/// Suspects that take more inputs than this to expose are left to the longer paths.
const MOST_ROUNDS: usize = 32;

pub struct Contrast {
    /// By place, suspect and action. It is empty for a chart that is too large.
    table: Vec<f32>,
    /// For each place, those that can be mistaken for it.
    suspects: Vec<Vec<Place>>,
}

impl Contrast {
    pub fn new(chart: &Chart, rng: &mut Rng) -> Self {
        let count = chart.places() as Place;
        let promises = (chart.places() * chart.next.len() <= LARGEST_TABLE).then(|| Promises::new(chart));
        let differ = |a, b| a != b && promises.as_ref().is_none_or(|it| it.of(a, b) > 0.0);
        let suspects = (0..count).map(|place| {
            let mut all: Vec<Place> = match chart.places() <= MOST_SUSPECTS + 1 {
                true => (0..count).collect(),
                false => (0..SAMPLED_SUSPECTS).map(|_| rng.u32(..count)).collect(),
            };
            all.retain(|&other| differ(place, other));
            all
        });
        let table = promises.iter().flat_map(|it| pairs(chart).flat_map(|pair| it.parts(pair))).collect();
        Self { suspects: suspects.collect(), table }
    }

    #[inline]
    pub fn suspects(&self, place: Place) -> &[Place] {
        &self.suspects[place as usize]
    }

    /// Adds to each action's score its part in exposing `mass` of faults that have put the device at `suspect`.
    #[inline]
    pub fn score(&self, chart: &Chart, place: Place, suspect: Place, mass: f32, scores: &mut [f32]) {
        if !self.table.is_empty() {
            let row = &self.table[place as usize * chart.next.len()..][chart.row(suspect)];
            return scores.iter_mut().zip(row).for_each(|(score, part)| *score += mass * part);
        }
        let cells = |place| chart.output[chart.row(place)].iter().zip(&chart.next[chart.row(place)]);
        for (score, (ours, theirs)) in scores.iter_mut().zip(cells(place).zip(cells(suspect))) {
            let unless_merged = if ours.1 != theirs.1 { STILL_APART } else { 0.0 };
            *score += mass * if ours.0 != theirs.0 { 1.0 } else { unless_merged };
        }
    }
}

/// For each place and suspect, how cheaply they can be told apart. Unlike the length of a separating sequence, it
/// allows for actions that are dear or closed.
struct Promises<'c> {
    chart: &'c Chart,
    of_pairs: Vec<f32>,
}

impl<'c> Promises<'c> {
    fn new(chart: &'c Chart) -> Self {
        let mut this = Self { chart, of_pairs: vec![0.0; chart.places().pow(2)] };
        let worths: Vec<f32> = discounts(chart).iter().map(|it| it / DISCOUNT * PROMISE).collect();
        let mut open: Vec<_> = pairs(chart).filter(|(place, suspect)| place != suspect).collect();
        for _ in 0..MOST_ROUNDS {
            let mut has_risen = false;
            open.retain(|&(place, suspect)| {
                let parts = this.parts((place, suspect)).zip(&worths[chart.row(place)]);
                let best = parts.map(|(part, worth)| part * worth).fold(0.0, f32::max);
                has_risen |= best
                    > std::mem::replace(
                        &mut this.of_pairs[place as usize * chart.places() + suspect as usize],
                        best,
                    );
                best < PROMISE
            });
            if !has_risen {
                break;
            }
        }
        this
    }

    fn of(&self, place: Place, suspect: Place) -> f32 {
        self.of_pairs[place as usize * self.chart.places() + suspect as usize]
    }

    /// For each action: 1 if it exposes the suspect, and otherwise the promise of where it leads.
    fn parts(&self, (place, suspect): (Place, Place)) -> impl Iterator<Item = f32> {
        let chart = self.chart;
        chart.row(place).zip(0..).map(move |(cell, action)| match chart.follow(cell, action, suspect) {
            _ if !chart.is_open(cell) => 0.0,
            Some(other) => self.of(chart.next[cell], other),
            None => 1.0,
        })
    }
}

fn pairs(chart: &Chart) -> impl Iterator<Item = (Place, Place)> {
    let count = chart.places() as Place;
    (0..count).flat_map(move |place| (0..count).map(move |suspect| (place, suspect)))
}
