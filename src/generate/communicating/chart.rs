//! The states and arrows that one part can really be led through, and its paths with one loop.

use std::collections::VecDeque;

use indexmap::IndexMap;

use super::parts::Part;
use super::walk::{Effort, Spot, Walker};
use crate::model::{StateId, TransitionId};

/// A larger chart has too many paths in any case.
const MOST_LINKS: usize = 20_000;

pub struct Link {
    pub from: usize,
    pub to: usize,
    pub arrow: usize,
    /// Whether its move has an output.
    pub shows: bool,
    /// The handlers that it takes in the part's machines.
    handlers: Vec<TransitionId>,
}

/// Node 0 is the start.
pub struct Chart {
    pub links: Vec<Link>,
    /// For each node, the indices of its links.
    leaving: Vec<std::ops::Range<usize>>,
    /// For each node, the first link of a shortest way to the start.
    homeward: Vec<Option<usize>>,
}

impl Chart {
    pub fn new(walker: &mut Walker<'_>, part: &Part, start: Spot) -> Option<Self> {
        let (outline, machines) = (walker.outline, &part.machines);
        // The machines' states in each node, and one state of the whole session that has them.
        let mut nodes = IndexMap::<Vec<StateId>, Spot>::from([(walker.states_of(start, machines), start)]);
        let (mut links, mut leaving) = (Vec::<Link>::new(), Vec::new());
        while let Some((states, &spot)) = nodes.get_index(leaving.len()) {
            let (from, first) = (leaving.len(), links.len());
            let arrows: Vec<usize> = states.iter().flat_map(|&state| outline.leaving(state)).collect();
            for arrow in arrows.into_iter().filter(|&it| part.counts.as_ref().is_none_or(|all| all[it])) {
                let Some(hop) =
                    walker.toward(spot, arrow, machines, Effort::Brief).and_then(|mut it| it.pop())
                else {
                    continue;
                };
                let is_own = |it: &TransitionId| {
                    machines
                        .contains(&outline.written.member_of(outline.written.transitions[it.index()].state))
                };
                let handlers: Vec<_> = hop.label.handlers().filter(is_own).collect();
                let entry = nodes.entry(walker.states_of(hop.to, machines));
                let to = entry.index();
                entry.or_insert(hop.to);
                if !links[first..].iter().any(|it| it.to == to && it.handlers == handlers) {
                    links.push(Link { from, to, arrow, shows: !hop.label.outputs.is_empty(), handlers });
                }
            }
            leaving.push(first..links.len());
            if links.len() > MOST_LINKS {
                return None;
            }
        }
        Some(Self { homeward: homeward(&links, leaving.len()), links, leaving })
    }

    pub fn states(&self) -> usize {
        self.leaving.len()
    }

    /// Visits each path from the start up to its first loop or a dead end. Returns false as soon as `visit` does.
    pub fn each_path(&self, mut visit: impl FnMut(&[usize]) -> bool) -> bool {
        let (mut path, mut is_on_path) = (Vec::new(), vec![false; self.states()]);
        let mut open = vec![(0, self.leaving[0].clone())];
        while let Some((node, untried)) = open.last_mut() {
            is_on_path[*node] = true;
            let Some(link) = untried.next() else {
                is_on_path[*node] = false;
                open.pop();
                path.pop();
                continue;
            };
            let to = self.links[link].to;
            path.push(link);
            if !is_on_path[to] && !self.leaving[to].is_empty() {
                open.push((to, self.leaving[to].clone()));
            } else if visit(&path) {
                path.pop();
            } else {
                return false;
            }
        }
        true
    }

    pub fn has_at_most(&self, most: usize) -> bool {
        let mut left = most + 1;
        self.each_path(|_| {
            left -= 1;
            left > 0
        })
    }

    /// For each link, a shortest path that ends with it.
    pub fn each_link(&self, mut visit: impl FnMut(&[usize]) -> bool) -> bool {
        let mut arrivals = vec![None; self.states()];
        for (index, link) in self.links.iter().enumerate().rev().filter(|(_, it)| it.to != 0) {
            arrivals[link.to] = Some(index);
        }
        (0..self.links.len()).all(|last| {
            let mut path: Vec<usize> =
                std::iter::successors(Some(last), |&it| arrivals[self.links[it].from]).collect();
            path.reverse();
            visit(&path)
        })
    }

    /// Adds a shortest way back to the start, and then one to an output, which shows where the path has led.
    pub fn close(&self, path: &mut Vec<usize>) {
        let end = |path: &[usize]| path.last().map_or(0, |&it| self.links[it].to);
        while let Some(link) = self.homeward[end(path)] {
            path.push(link);
        }
        let (mut waiting, mut seen) =
            (VecDeque::from([(end(path), Vec::new())]), foldhash::HashSet::default());
        while let Some((node, way)) = waiting.pop_front() {
            for link in self.leaving[node].clone() {
                let longer = || [&way[..], &[link]].concat();
                if self.links[link].shows {
                    return path.extend(longer());
                }
                waiting.extend(seen.insert(self.links[link].to).then(|| (self.links[link].to, longer())));
            }
        }
    }
}

fn homeward(links: &[Link], nodes: usize) -> Vec<Option<usize>> {
    let mut entering = vec![Vec::new(); nodes];
    links.iter().enumerate().for_each(|(index, link)| entering[link.to].push(index));
    let (mut first, mut waiting) = (vec![None; nodes], VecDeque::from([0]));
    while let Some(node) = waiting.pop_front() {
        for &index in &entering[node] {
            let from = links[index].from;
            if from != 0 && first[from].is_none() {
                first[from] = Some(index);
                waiting.push_back(from);
            }
        }
    }
    first
}
