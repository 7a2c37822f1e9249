//! Picks the actions that rule out the most faults for their inputs. It knows the model only as a [`Chart`].

mod chart;
mod contrast;
mod doubts;
mod lure;
mod roam;
mod search;

use fastrand::Rng;

pub use self::chart::{Action, Cell, Chart, Place};
pub use self::roam::{Roamer, Trip};

use self::doubts::{Doubts, Trail};
use self::lure::Lure;
use self::search::{Effort, Ground, Search};

/// What a gain counts for each input that comes before it.
const DISCOUNT: f32 = 0.9;
/// After so many steps that rule nothing out, a session goes for whatever is certain.
const PATIENCE: usize = 24;
/// How much of an update of the lures one step pays for.
const LURE_WORK_A_STEP: usize = 256;
/// A cell that leads elsewhere so many times in a row is given up.
const MOST_MISSES: u8 = 12;

/// What one session is about.
#[derive(Debug, Default)]
pub struct Route {
    trail: Trail,
    /// The next action is the last.
    plan: Vec<Action>,
    /// The steps since the last that ruled anything out.
    fruitless: usize,
}

pub struct Planner {
    doubts: Doubts,
    discounts: Vec<f32>,
    misses: Vec<u8>,
    lure: Lure,
    /// The steps since the lures were updated, if they are out of date.
    lure_age: Option<usize>,
    search: Search,
    effort: Effort,
}

impl Planner {
    pub fn new(chart: Chart, sessions: u32, rng: &mut Rng) -> Self {
        let discounts = discounts(&chart);
        // One session's planning holds up all others.
        let effort = match (sessions, chart.next.len()) {
            (1, ..=4096) => Effort { width: 8, depth: 16 },
            (1, _) => Effort { width: 4, depth: 16 },
            _ => Effort { width: 4, depth: 6 },
        };
        let (mut lure, search) = (Lure::new(&chart, &discounts), Search::new(chart.places(), chart.width));
        let doubts = Doubts::new(chart, rng);
        lure.update(&doubts.best);
        Self { doubts, misses: vec![0; discounts.len()], discounts, lure, lure_age: None, search, effort }
    }

    pub fn chart(&self) -> &Chart {
        &self.doubts.chart
    }

    /// `None` if nothing is to be gained from here.
    pub fn next(&mut self, route: &mut Route, place: Place, rng: &mut Rng) -> Option<Action> {
        if route.plan.is_empty() && route.fruitless < 8 * PATIENCE + 4 * self.chart().places() {
            self.plan(route, place, rng);
        }
        route.plan.last().copied()
    }

    fn plan(&mut self, route: &mut Route, place: Place, rng: &mut Rng) {
        if self.doubts.refresh() {
            self.lure_age.get_or_insert(0);
        }
        let is_impatient = route.fruitless > PATIENCE;
        let is_due = |age: &mut usize| *age * LURE_WORK_A_STEP >= self.lure.size || is_impatient;
        if self.lure_age.take_if(is_due).is_some() {
            self.lure.update(&self.doubts.best);
        }
        let ground =
            Ground { doubts: &self.doubts, discounts: &self.discounts, lures: &self.lure.of, is_impatient };
        self.search.run(ground, place, &route.trail, self.effort, rng, &mut route.plan);
        // The far half only served to judge the near one.
        if !is_impatient {
            route.plan.drain(..route.plan.len().saturating_sub(self.effort.depth / 2));
        }
    }

    /// The session has taken the action that [`Self::next`] gave.
    pub fn take(&mut self, route: &mut Route, place: Place) {
        let Some(action) = route.plan.pop() else { return };
        self.lure_age.iter_mut().for_each(|age| *age += 1);
        let has_gained = self.doubts.take(&mut route.trail, place, action);
        route.fruitless = if has_gained { 0 } else { route.fruitless + 1 };
    }

    /// The session is not where its route would have it.
    pub fn abandon(&mut self, route: &mut Route) {
        self.doubts.drop_trail(&mut route.trail);
        route.plan.clear();
    }

    /// A cell has led where the chart says.
    pub fn hit(&mut self, cell: usize) {
        self.misses[cell] = 0;
    }

    /// A cell could not be taken, or has led elsewhere.
    pub fn miss(&mut self, cell: usize) {
        self.misses[cell] = self.misses[cell].saturating_add(1);
        match self.misses[cell] {
            1..MOST_MISSES => self.doubts.reopen(cell),
            _ => self.close([cell]),
        }
    }

    pub fn close(&mut self, cells: impl IntoIterator<Item = usize>) {
        for cell in cells {
            (self.doubts.chart.cost[cell], self.discounts[cell]) = (f32::INFINITY, 0.0);
            self.doubts.reweigh(cell, 0.0);
        }
        self.doubts.refresh();
        self.lure = Lure::new(self.chart(), &self.discounts);
        self.lure.update(&self.doubts.best);
    }

    pub fn reweigh(&mut self, cell: usize, weight: f32) {
        if self.chart().is_open(cell) {
            self.doubts.reweigh(cell, weight);
        }
    }
}

fn discounts(chart: &Chart) -> Vec<f32> {
    chart.cost.iter().map(|&cost| DISCOUNT.powf(cost)).collect()
}

/// For each place, whether the start can be reached from it.
pub fn leads_home(chart: &Chart) -> Vec<bool> {
    let free: Vec<f32> = (0..chart.next.len()).map(|cell| chart.is_open(cell).into()).collect();
    let mut lure = Lure::new(chart, &free);
    lure.update(&(0..chart.places()).map(|place| f32::from(place == 0)).collect::<Vec<_>>());
    lure.of.iter().map(|&it| it > 0.0).collect()
}
