//! The faults that the device can still have, for all that it has shown.
//!
//! A *site* is where a fault can sit: a cell of the chart, or a cell that is taken right after another, which is how
//! an extra state shows. At each site the output can be wrong, or the device can go to any of the *suspects*.

use fastrand::Rng;

use super::DISCOUNT;
use super::chart::{Action, Chart, Place};
use super::contrast::{Contrast, MOST_SUSPECTS};

const WRONG_OUTPUT: u128 = 1 << MOST_SUSPECTS;
/// How likely all pairs together are to be at fault, against all cells.
const PAIRS: f32 = 0.5;
/// What a check that is yet to be made counts, against an output that is seen at once.
const CHECKED_LATER: f32 = 0.7;
const MOST_PAIRS: usize = 1 << 22;
/// The most that one session follows at once.
const MOST_LEADS: usize = 4096;

/// A fault that has struck if the device has it, and has not shown yet.
#[derive(Clone, Copy, Debug)]
pub struct Lead {
    site: u32,
    bit: u8,
    /// Where the device would be now.
    pub suspect: Place,
    pub mass: f32,
}

/// What one session's last steps have left open.
#[derive(Debug, Default)]
pub struct Trail {
    pub last: Option<usize>,
    pub leads: Vec<Lead>,
}

pub struct Doubts {
    pub chart: Chart,
    pub contrast: Contrast,
    /// By site: the faults that are ruled out, or that some session is following.
    settled: Vec<u128>,
    /// By site: the share of its faults that one visit and a check can expose.
    worth: Vec<f32>,
    /// How likely a pair is to be at fault, against a cell. It is 0 if there are too many to keep.
    pair_share: f32,
    /// By cell: the best of the pairs that it begins.
    pub best_pair: Vec<f32>,
    /// By place: the most that can be gained there.
    pub best: Vec<f32>,
    stale: Vec<u32>,
    scores: Vec<f32>,
}

impl Doubts {
    pub fn new(chart: Chart, rng: &mut Rng) -> Self {
        let (cells, width) = (chart.next.len(), chart.width);
        let pairs = if cells * width <= MOST_PAIRS { cells * width } else { 0 };
        let mut doubts = Self {
            contrast: Contrast::new(&chart, rng),
            settled: vec![0; cells + pairs],
            worth: Vec::with_capacity(cells + pairs),
            pair_share: if pairs > 0 { PAIRS / width as f32 } else { 0.0 },
            best_pair: vec![0.0; cells],
            best: vec![0.0; chart.places()],
            stale: Vec::new(),
            scores: vec![0.0; width],
            chart,
        };
        let places = 0..doubts.chart.places() as Place;
        let untouched: Vec<f32> = places.clone().map(|place| doubts.appraise(place, 0)).collect();
        doubts.worth.extend(doubts.chart.next.iter().map(|&next| untouched[next as usize]));
        for cell in 0..pairs / width {
            doubts.worth.extend_from_within(doubts.chart.row(doubts.chart.next[cell]));
            doubts.rank_pairs(cell);
        }
        places.for_each(|place| doubts.rank_cells(place));
        doubts
    }

    /// The first site of the pairs that begin with the cell `last`, and the mass of each before its own weight.
    #[inline]
    pub fn pairs_after(&self, last: Option<usize>) -> Option<(usize, f32)> {
        let last = last.filter(|&last| self.pair_share > 0.0 && !self.chart.is_rare[last])?;
        Some((self.chart.next.len() + last * self.chart.width, self.pair_share * self.chart.weight[last]))
    }

    /// The sites that a step visits, each with the mass of its wrong output, which its suspects share once more.
    #[inline]
    pub fn sites(
        &self,
        last: Option<usize>,
        cell: usize,
        action: Action,
    ) -> impl Iterator<Item = (usize, f32)> + use<> {
        let weight = self.chart.weight[cell];
        let pair = self.pairs_after(last).map(|(first, mass)| (first + action as usize, mass * weight));
        std::iter::once((cell, weight)).chain(pair).filter(|&(_, mass)| mass > 0.0)
    }

    /// The worth of a row of sites.
    #[inline]
    pub fn worth(&self, first: usize) -> &[f32] {
        &self.worth[first..][..self.chart.width]
    }

    #[inline]
    pub fn doubts_output(&self, site: usize) -> bool {
        self.settled[site] & WRONG_OUTPUT == 0
    }

    /// The faults by which a site that should lead to `next` may still lead elsewhere.
    #[inline]
    pub fn leads(&self, site: usize, next: Place, mass: f32) -> impl Iterator<Item = Lead> {
        leads(self.contrast.suspects(next), self.settled[site], site, mass)
    }

    /// Takes a step as if the device answered rightly, since otherwise the run has what it came for. Returns whether
    /// that rules anything out.
    pub fn take(&mut self, trail: &mut Trail, place: Place, action: Action) -> bool {
        let cell = self.chart.cell(place, action);
        let (next, mut has_gained) = (self.chart.next[cell], false);
        trail.leads.retain_mut(|lead| {
            match self.chart.follow(cell, action, lead.suspect) {
                Some(suspect) if suspect != next => {
                    lead.suspect = suspect;
                    return true;
                }
                Some(_) => self.give_back(lead),
                None => has_gained = true,
            }
            false
        });
        for (site, mass) in self.sites(trail.last, cell, action) {
            if !self.doubts_output(site) && self.leads(site, next, mass).next().is_none() {
                continue;
            }
            has_gained |= self.doubts_output(site);
            trail.leads.extend(self.leads(site, next, mass));
            (self.settled[site], self.worth[site]) = (u128::MAX, 0.0);
            self.stale.push(site as u32);
        }
        if trail.leads.len() > MOST_LEADS {
            trail.leads.drain(..MOST_LEADS / 2).for_each(|lead| self.give_back(&lead));
        }
        trail.last = context(trail.last, cell);
        has_gained
    }

    /// A session has left the chart's way, so nothing follows from its last steps.
    pub fn drop_trail(&mut self, trail: &mut Trail) {
        trail.leads.drain(..).for_each(|lead| self.give_back(&lead));
        trail.last = None;
    }

    /// The step was not taken after all.
    pub fn reopen(&mut self, cell: usize) {
        self.settled[cell] &= !WRONG_OUTPUT;
        self.stale.push(cell as u32);
    }

    pub fn reweigh(&mut self, cell: usize, weight: f32) {
        self.chart.weight[cell] = weight;
        self.stale.push(cell as u32);
    }

    #[inline]
    fn give_back(&mut self, lead: &Lead) {
        self.settled[lead.site as usize] &= !(1 << lead.bit);
        if self.stale.last() != Some(&lead.site) {
            self.stale.push(lead.site);
        }
    }

    /// Brings the estimates up to date with the steps taken. Returns whether any has changed.
    pub fn refresh(&mut self) -> bool {
        let (cells, width) = (self.chart.next.len(), self.chart.width);
        let (mut stale, mut has_changed) = (std::mem::take(&mut self.stale), false);
        stale.sort_unstable();
        stale.dedup();
        for site in stale.drain(..).map(|site| site as usize) {
            let (first, cell) = match site.checked_sub(cells) {
                Some(pair) => {
                    (pair / width, self.chart.cell(self.chart.next[pair / width], (pair % width) as Action))
                }
                None => (site, site),
            };
            self.worth[site] = self.appraise(self.chart.next[cell], self.settled[site]);
            self.rank_pairs(first);
            let before = self.best[first / width];
            self.rank_cells((first / width) as Place);
            has_changed |= self.best[first / width] != before;
        }
        self.stale = stale;
        has_changed
    }

    fn appraise(&mut self, next: Place, settled: u128) -> f32 {
        self.scores.fill(0.0);
        for lead in leads(self.contrast.suspects(next), settled, 0, 1.0) {
            self.contrast.score(&self.chart, next, lead.suspect, lead.mass, &mut self.scores);
        }
        f32::from(settled & WRONG_OUTPUT == 0) + CHECKED_LATER * most(self.scores.iter().copied())
    }

    fn rank_pairs(&mut self, cell: usize) {
        self.best_pair[cell] = self.pairs_after(Some(cell)).map_or(0.0, |(first, mass)| {
            let weights = &self.chart.weight[self.chart.row(self.chart.next[cell])];
            mass * most(self.worth(first).iter().zip(weights).map(|(worth, weight)| worth * weight))
        });
    }

    fn rank_cells(&mut self, place: Place) {
        let cells = self.chart.row(place);
        self.best[place as usize] = most(
            cells.map(|cell| self.worth[cell] * self.chart.weight[cell] + DISCOUNT * self.best_pair[cell]),
        );
    }
}

#[inline]
fn leads(suspects: &[Place], settled: u128, site: usize, mass: f32) -> impl Iterator<Item = Lead> {
    let (mut open, mass) = (!settled & ((1 << suspects.len()) - 1), mass / suspects.len() as f32);
    std::iter::from_fn(move || {
        let bit = open.trailing_zeros() as u8;
        let suspect = *suspects.get(usize::from(bit))?;
        open &= open - 1;
        Some(Lead { site: site as u32, bit, suspect, mass })
    })
}

/// For numbers that are not negative, whose bits are in the same order as they are and quicker to compare.
#[inline]
fn most(values: impl Iterator<Item = f32>) -> f32 {
    f32::from_bits(values.map(|value| value.to_bits() as i32).fold(0, i32::max) as u32)
}

/// The cell that begins a pair with the next. A loop taken twice may have led into an extra state and out again.
#[inline]
pub fn context(last: Option<usize>, cell: usize) -> Option<usize> {
    (last != Some(cell)).then_some(cell)
}
