//! How much each action does to tell a place from another that the device may be in instead.

use fastrand::Rng;

use super::chart::{Chart, Place};
use crate::fsm::Separators;

/// One bit each in a `u128`, beside the bit of a wrong output.
pub const MOST_SUSPECTS: usize = 127;
/// How many stand in for all the others in a larger chart.
const SAMPLED_SUSPECTS: usize = 15;
const LARGEST_TABLE: usize = 1 << 22;
/// What a suspect counts for each input that it takes to expose it, and where that number is not known.
const PROMISE: f32 = 0.7;
const STILL_APART: f32 = 0.3;

pub struct Contrast {
    /// By place, suspect and action. It is empty for a chart that is too large.
    table: Vec<f32>,
    /// For each place, those that can be mistaken for it.
    suspects: Vec<Vec<Place>>,
}

impl Contrast {
    pub fn new(chart: &Chart, rng: &mut Rng) -> Self {
        let count = chart.places() as Place;
        let separators =
            (chart.places() * chart.next.len() <= LARGEST_TABLE).then(|| Separators::new(&chart.machine()));
        let differ = |a, b| a != b && separators.as_ref().is_none_or(|it| it.length(a, b).is_some());
        let suspects = (0..count).map(|place| {
            let mut all: Vec<Place> = match chart.places() <= MOST_SUSPECTS + 1 {
                true => (0..count).collect(),
                false => (0..SAMPLED_SUSPECTS).map(|_| rng.u32(..count)).collect(),
            };
            all.retain(|&other| differ(place, other));
            all
        });
        Self { suspects: suspects.collect(), table: separators.map_or_else(Vec::new, |it| table(chart, &it)) }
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

/// An action counts fully if it exposes the suspect, and otherwise by the shortest separating sequence after it.
fn table(chart: &Chart, separators: &Separators) -> Vec<f32> {
    let count = chart.places() as Place;
    let pairs = || (0..count).flat_map(|place| (0..count).map(move |suspect| (place, suspect)));
    let promise = |(a, b)| {
        separators.length(a, b).filter(|_| a != b).map_or(0.0, |length| PROMISE.powi(length.min(100) as i32))
    };
    let promises: Vec<f32> = pairs().map(promise).collect();
    let row = |(place, suspect)| {
        let promises = &promises;
        chart.row(place).zip(0..).map(move |(cell, action)| match chart.follow(cell, action, suspect) {
            _ if !chart.is_open(cell) => 0.0,
            Some(other) => promises[(chart.next[cell] * count + other) as usize],
            None => 1.0,
        })
    };
    pairs().flat_map(row).collect()
}
