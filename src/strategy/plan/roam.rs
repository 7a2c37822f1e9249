//! Longer paths, once every cell and pair is checked: to any place, on at random, and a check of where that has led.

use fastrand::Rng;

use super::chart::{Action, Chart, Place};
use super::discounts;
use super::lure::Lure;
use crate::fsm::SplittingTree;

/// Separating sequences for more places than this would hold up the run.
const MOST_SEPARATED: usize = 1024;
/// A random stretch is at most two to the power of this long.
const LONGEST_STRETCH: u32 = 10;

/// How far one session has come.
#[derive(Debug, Default)]
pub struct Trip {
    /// The next action is the last.
    actions: Vec<Action>,
    random_steps: u32,
    owes_check: bool,
}

impl Trip {
    /// The session is not where the trip would have it.
    pub fn abandon(&mut self) {
        self.actions.clear();
    }
}

pub struct Roamer {
    chart: Chart,
    lure: Lure,
    tree: Option<SplittingTree>,
    goals: Vec<f32>,
}

impl Roamer {
    pub fn new(chart: Chart, rng: &mut Rng) -> Self {
        Self {
            lure: Lure::new(&chart, &discounts(&chart)),
            tree: (chart.places() <= MOST_SEPARATED)
                .then(|| SplittingTree::new(&chart.machine(), rng.u64(..))),
            goals: vec![0.0; chart.places()],
            chart,
        }
    }

    /// `None` leaves the step to chance.
    pub fn next(&mut self, trip: &mut Trip, place: Place, rng: &mut Rng) -> Option<Action> {
        if trip.actions.is_empty() && trip.random_steps == 0 {
            if std::mem::take(&mut trip.owes_check) {
                let words = self.tree.as_ref().map_or(&[][..], |tree| tree.identifier(place));
                trip.actions.extend(rng.choice(words).into_iter().flatten().rev());
            }
            if trip.actions.is_empty() {
                self.set_out(trip, place, rng);
            }
        }
        let action = trip.actions.pop().filter(|&action| self.chart.is_open(self.chart.cell(place, action)));
        if action.is_none() {
            trip.abandon();
            // A sink has little to show.
            let is_sink = self
                .chart
                .row(place)
                .all(|cell| self.chart.next[cell] == place || self.chart.weight[cell] == 0.0);
            trip.random_steps =
                if is_sink { trip.random_steps / 2 } else { trip.random_steps.saturating_sub(1) };
        }
        action
    }

    fn set_out(&mut self, trip: &mut Trip, mut place: Place, rng: &mut Rng) {
        let goal = rng.usize(..self.goals.len());
        self.goals[goal] = 1.0;
        self.lure.update(&self.goals);
        self.goals[goal] = 0.0;
        let (chart, lures) = (&self.chart, &self.lure.of);
        while place as usize != goal && lures[place as usize] > 0.0 {
            let first = rng.u32(..chart.width as u32);
            let actions = (first..chart.width as u32).chain(0..first);
            let nearer =
                |cell| chart.is_open(cell) && lures[chart.next[cell] as usize] > lures[place as usize];
            let Some(action) = actions.into_iter().find(|&action| nearer(chart.cell(place, action))) else {
                break;
            };
            trip.actions.push(action);
            place = chart.next[chart.cell(place, action)];
        }
        trip.actions.reverse();
        // Each doubling of the length is half as likely, and so gets as many inputs.
        let longest = 4 << rng.u32(..).trailing_zeros().min(LONGEST_STRETCH - 2);
        (trip.random_steps, trip.owes_check) = (rng.u32(2..=longest), true);
    }
}
