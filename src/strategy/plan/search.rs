//! A beam search for the next few actions: those that rule out the most faults soonest.

use std::ops::Range;

use fastrand::Rng;

use super::DISCOUNT;
use super::chart::{Action, Place};
use super::doubts::{Doubts, Trail, context};

const NONE: u32 = u32::MAX;
const LITTLE_FAITH: f64 = 1e-4;

/// The end of a sequence of actions.
#[derive(Clone, Debug)]
struct Node {
    parent: u32,
    action: Action,
    place: Place,
    last: Option<usize>,
    /// The mass of the faults ruled out on the way, each counted less the later it came.
    gain: f64,
    /// How much a gain at the next step counts.
    discount: f64,
    /// Its part of [`Search::masses`].
    masses: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Candidate {
    rank: f64,
    parent: u32,
    action: Action,
    next: Place,
}

#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub width: usize,
    pub depth: usize,
}

/// What a search goes by.
#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub doubts: &'a Doubts,
    /// By cell: how much a gain after it counts. It is 0 where the action is not to be taken.
    pub discounts: &'a [f32],
    pub lures: &'a [f64],
    /// Whether estimates only break ties, since what they promise may be out of reach.
    pub is_impatient: bool,
}

/// Holds the room that searching needs.
pub struct Search {
    nodes: Vec<Node>,
    /// For each node, the wrong places that the device may be in, each with the mass of the faults that lead there.
    masses: Vec<(Place, f32)>,
    /// By place: its entry among the masses in the making, and among the candidates.
    mass_at: Vec<u32>,
    candidate_at: Vec<u32>,
    candidates: Vec<Candidate>,
    /// The cells and pairs on the way to one node.
    visited: Vec<usize>,
    scores: Vec<f32>,
    worths: [Vec<f32>; 2],
}

impl Search {
    pub fn new(places: usize, width: usize) -> Self {
        Self {
            nodes: Vec::new(),
            masses: Vec::new(),
            mass_at: vec![NONE; places],
            candidate_at: vec![NONE; places],
            candidates: Vec::new(),
            visited: Vec::new(),
            scores: vec![0.0; width],
            worths: [vec![0.0; width], vec![0.0; width]],
        }
    }

    /// Leaves the best actions in `plan`, the first one last. It is empty if nothing is to be gained.
    pub fn run(
        &mut self,
        ground: Ground<'_>,
        place: Place,
        trail: &Trail,
        effort: Effort,
        rng: &mut Rng,
        plan: &mut Vec<Action>,
    ) {
        self.nodes.clear();
        self.masses.clear();
        trail.leads.iter().for_each(|lead| self.add_mass(lead.suspect, lead.mass));
        let masses = self.close_masses(0);
        self.nodes.push(Node {
            parent: NONE,
            action: 0,
            place,
            last: trail.last,
            gain: 0.0,
            discount: 1.0,
            masses,
        });
        let (mut level, mut best) = (0..1, 0);
        for depth in 1..=effort.depth {
            level.for_each(|node| self.expand(ground, node, rng));
            let mut candidates = std::mem::take(&mut self.candidates);
            candidates.iter().for_each(|it| self.candidate_at[it.next as usize] = NONE);
            candidates.sort_unstable_by(|a, b| b.rank.total_cmp(&a.rank));
            candidates.truncate(if depth == effort.depth { 1 } else { effort.width });
            level = self.nodes.len()..self.nodes.len() + candidates.len();
            candidates.drain(..).for_each(|it| self.grow(ground, it));
            self.candidates = candidates;
            if level.is_empty() {
                break;
            }
            best = level.start;
        }
        if ground.is_impatient {
            let surest = (0..self.nodes.len())
                .rev()
                .max_by(|&a, &b| self.nodes[a].gain.total_cmp(&self.nodes[b].gain));
            best = surest.filter(|&node| self.nodes[node].gain > 0.0).unwrap_or(best);
        }
        plan.clear();
        plan.extend(self.way_to(best).map(|(_, node)| node.action));
    }

    /// Each step back from a node, with the node before it.
    fn way_to(&self, node: usize) -> impl Iterator<Item = (&Node, &Node)> {
        let mut node = &self.nodes[node];
        std::iter::from_fn(move || {
            let parent = self.nodes.get(node.parent as usize)?;
            Some((parent, std::mem::replace(&mut node, parent)))
        })
    }

    fn note_visited(&mut self, doubts: &Doubts, node: usize) {
        let mut visited = std::mem::take(&mut self.visited);
        visited.clear();
        let place = self.nodes[node].place;
        for (before, step) in self.way_to(node).filter(|(before, _)| before.place == place) {
            let cell = doubts.chart.cell(place, step.action);
            visited.extend(doubts.sites(before.last, cell, step.action).map(|(site, _)| site));
        }
        self.visited = visited;
    }

    /// Offers each action after a node. Only the best way into each place is kept, so that the beam stays varied.
    fn expand(&mut self, ground: Ground<'_>, index: usize, rng: &mut Rng) {
        let Ground { doubts, discounts, lures, is_impatient } = ground;
        let faith = if is_impatient { LITTLE_FAITH } else { DISCOUNT.into() };
        self.note_visited(doubts, index);
        let (chart, node) = (&doubts.chart, &self.nodes[index]);
        self.scores.fill(0.0);
        for &(suspect, mass) in &self.masses[node.masses.clone()] {
            doubts.contrast.score(chart, node.place, suspect, mass, &mut self.scores);
        }
        let row = chart.row(node.place);
        let (pairs, pair_mass) = doubts.pairs_after(node.last).unwrap_or((row.start, 0.0));
        for (worths, first) in self.worths.iter_mut().zip([row.start, pairs]) {
            worths.copy_from_slice(doubts.worth(first));
            self.visited.iter().for_each(|site| {
                worths.get_mut(site.wrapping_sub(first)).into_iter().for_each(|it| *it = 0.0)
            });
        }
        // Ties fall differently each time, so that longer paths vary.
        let start = rng.usize(..chart.width);
        for action in (start..chart.width).chain(0..start) {
            let cell = row.start + action;
            let (next, discount) = (chart.next[cell], f64::from(discounts[cell]));
            let sites = (self.worths[0][action] + self.worths[1][action] * pair_mass) * chart.weight[cell];
            let ahead = lures[next as usize].max(doubts.best_pair[cell].into());
            let hope = discount * (f64::from(self.scores[action] + sites) + faith * ahead);
            let rank = node.gain + node.discount * hope;
            if discount == 0.0 || rank == 0.0 {
                continue;
            }
            let candidate = Candidate { rank, parent: index as u32, action: action as Action, next };
            match self.candidates.get_mut(self.candidate_at[next as usize] as usize) {
                Some(rival) if rival.rank < rank => *rival = candidate,
                Some(_) => {}
                None => {
                    self.candidate_at[next as usize] = self.candidates.len() as u32;
                    self.candidates.push(candidate);
                }
            }
        }
    }

    fn grow(&mut self, ground: Ground<'_>, Candidate { parent, action, next, .. }: Candidate) {
        let (doubts, from) = (ground.doubts, self.nodes[parent as usize].clone());
        let (cell, first, mut exposed) = (doubts.chart.cell(from.place, action), self.masses.len(), 0.0);
        for at in from.masses {
            let (suspect, mass) = self.masses[at];
            match doubts.chart.follow(cell, action, suspect) {
                Some(suspect) if suspect != next => self.add_mass(suspect, mass),
                Some(_) => {}
                None => exposed += mass,
            }
        }
        self.note_visited(doubts, parent as usize);
        for (site, mass) in doubts.sites(from.last, cell, action) {
            if !self.visited.contains(&site) {
                exposed += mass * f32::from(doubts.doubts_output(site));
                doubts.leads(site, next, mass).for_each(|lead| self.add_mass(lead.suspect, lead.mass));
            }
        }
        let (discount, masses) =
            (from.discount * f64::from(ground.discounts[cell]), self.close_masses(first));
        let gain = from.gain + discount * f64::from(exposed);
        self.nodes.push(Node {
            parent,
            action,
            place: next,
            last: context(from.last, cell),
            gain,
            discount,
            masses,
        });
    }

    #[inline]
    fn add_mass(&mut self, suspect: Place, mass: f32) {
        let at = &mut self.mass_at[suspect as usize];
        match self.masses.get_mut(*at as usize) {
            Some((_, sum)) => *sum += mass,
            None => {
                *at = self.masses.len() as u32;
                self.masses.push((suspect, mass));
            }
        }
    }

    fn close_masses(&mut self, first: usize) -> Range<usize> {
        self.masses[first..].iter().for_each(|&(suspect, _)| self.mass_at[suspect as usize] = NONE);
        first..self.masses.len()
    }
}
