//! All states and moves within limits, found breadth first and kept.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::{Label, Move, Rest, Space, Table};
use crate::model::{Fault, ids};

ids! {
    /// A state of an [`Lts`]. None is nearer to the start than one before it.
    Index,
    LabelId,
}

/// A model that breaks everywhere would fill the memory with its faults.
const MOST_FAULTS: usize = 1000;

/// No further state is expanded once either count is passed.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub states: usize,
    pub moves: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { states: 2_000_000, moves: 40_000_000 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub label: LabelId,
    pub to: Index,
}

pub struct Lts {
    /// Whether every state was expanded.
    pub is_complete: bool,
    /// Whether every value of every field was tried.
    pub is_exact: bool,
    /// The first moves that broke the model, each with the state that it left, unless it was `init`.
    pub faults: Vec<(Option<Index>, Label, Fault)>,
    /// Each state, and then its mark.
    table: Table,
    labels: IndexSet<Label, foldhash::fast::RandomState>,
    steps: Vec<Step>,
    /// Where the steps of `init` end, and then those of each expanded state.
    ends: Vec<u32>,
    /// For each state, the step that first reached it.
    arrivals: Vec<u32>,
    rests: Vec<Rest>,
}

impl Space<'_> {
    pub fn explore(&self, limits: Limits) -> Lts {
        self.explore_with(limits, |mark, _| Some(mark))
    }

    /// The product with a deterministic observer. `follow` gives its state after a move, or `None` to leave the
    /// move out. That state is the mark, and is 0 before `init`.
    pub fn explore_with(&self, limits: Limits, mut follow: impl FnMut(u32, &Move<'_>) -> Option<u32>) -> Lts {
        let mut lts = Lts::new(self.width());
        let (mut stepper, mut state, mut marked) = (self.stepper(), Vec::new(), Vec::new());
        let mut from = None;
        loop {
            let mark = from.map_or(0, |from| lts.mark(from));
            let visit = |it: &Move<'_>| {
                if let Some(mark) = follow(mark, it) {
                    marked.clear();
                    marked.extend(it.target.iter().copied().chain([mark.into()]));
                    lts.add(it.label, &marked);
                }
            };
            if from.is_some() {
                let rest = stepper.moves(&state, visit);
                lts.rests.push(rest);
            } else {
                stepper.starts(visit);
            }
            lts.ends.push(lts.steps.len() as u32);
            let room = MOST_FAULTS - lts.faults.len();
            lts.faults.extend(stepper.faults.drain(..).take(room).map(|(label, fault)| (from, label, fault)));
            lts.is_complete = lts.expanded() == lts.len();
            if lts.is_complete || lts.len() > limits.states || lts.steps.len() > limits.moves.min(1 << 31) {
                return Lts { is_exact: stepper.is_exact, ..lts };
            }
            let next = Index::new(lts.expanded());
            lts.state(next).clone_into(&mut state);
            from = Some(next);
        }
    }
}

impl Lts {
    fn new(width: usize) -> Self {
        Self {
            is_complete: false,
            is_exact: false,
            faults: Vec::new(),
            table: Table::new(width + 1),
            labels: IndexSet::default(),
            steps: Vec::new(),
            ends: Vec::new(),
            arrivals: Vec::new(),
            rests: Vec::new(),
        }
    }

    fn add(&mut self, label: &Label, marked: &[u64]) {
        let label =
            self.labels.get_index_of(label).unwrap_or_else(|| self.labels.insert_full(label.clone()).0);
        let (to, is_new) = self.table.insert(marked);
        self.arrivals.extend(is_new.then_some(self.steps.len() as u32));
        self.steps.push(Step { label: LabelId::new(label), to: Index::new(to) });
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// How many states, from the first on, have their steps.
    pub fn expanded(&self) -> usize {
        self.rests.len()
    }

    /// Without those of `init`.
    pub fn step_count(&self) -> usize {
        self.steps.len() - self.starts().len()
    }

    pub fn label_count(&self) -> usize {
        self.labels.len()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Index> + use<> {
        (0..self.len()).map(Index::new)
    }

    /// The ways through `init`.
    pub fn starts(&self) -> &[Step] {
        &self.steps[..self.ends[0] as usize]
    }

    pub fn steps(&self, from: Index) -> &[Step] {
        let bounds = self.ends.get(from.index()..from.index() + 2);
        bounds.map_or(&[], |bounds| &self.steps[bounds[0] as usize..bounds[1] as usize])
    }

    pub fn label(&self, id: LabelId) -> &Label {
        &self.labels[id.index()]
    }

    pub fn state(&self, index: Index) -> &[u64] {
        let marked = self.table.get(index.index());
        &marked[..marked.len() - 1]
    }

    pub fn mark(&self, index: Index) -> u32 {
        self.table.get(index.index())[self.state(index).len()] as u32
    }

    /// All false for a state that was not expanded.
    pub fn rest(&self, index: Index) -> Rest {
        self.rests.get(index.index()).copied().unwrap_or_default()
    }

    pub fn find(&self, state: &[u64], mark: u32) -> Option<Index> {
        self.table.find(&[state, &[mark.into()]].concat()).map(Index::new)
    }

    /// The last step of a shortest path to a state, and the state that it leaves, unless it is `init`.
    pub fn arrival(&self, to: Index) -> (Option<Index>, Step) {
        let at = self.arrivals[to.index()];
        let from = self.ends.partition_point(|&end| end <= at).checked_sub(1);
        (from.map(Index::new), self.steps[at as usize])
    }

    /// A shortest path from the start. Its first step is `init`.
    pub fn path_to(&self, to: Index) -> Vec<Step> {
        let back = std::iter::successors(Some(self.arrival(to)), |(from, _)| Some(self.arrival((*from)?)));
        let mut path: Vec<Step> = back.map(|(_, step)| step).collect();
        path.reverse();
        path
    }

    /// A shortest path whose last step `is_goal`, which is also given the state that the step leaves.
    pub fn path(&self, from: Index, mut is_goal: impl FnMut(Index, &Step) -> bool) -> Option<Vec<Step>> {
        let mut arrivals: HashMap<Index, Option<(Index, Step)>> = HashMap::from_iter([(from, None)]);
        let mut waiting = VecDeque::from([from]);
        while let Some(here) = waiting.pop_front() {
            for &step in self.steps(here) {
                if is_goal(here, &step) {
                    let back = std::iter::successors(Some((here, step)), |(from, _)| arrivals[from]);
                    let mut path: Vec<Step> = back.map(|(_, step)| step).collect();
                    path.reverse();
                    return Some(path);
                }
                if let Entry::Vacant(entry) = arrivals.entry(step.to) {
                    entry.insert(Some((here, step)));
                    waiting.push_back(step.to);
                }
            }
        }
        None
    }

    /// For each state, the fewest steps to one that `is_goal`, or `u32::MAX` if none can be reached.
    pub fn distances_to(&self, mut is_goal: impl FnMut(Index) -> bool) -> Vec<u32> {
        let all_steps =
            || self.ids().flat_map(|from| self.steps(from).iter().map(move |step| (from, step.to)));
        let mut firsts = vec![0; self.len() + 1];
        all_steps().for_each(|(_, to)| firsts[to.index()] += 1);
        (1..firsts.len()).for_each(|at| firsts[at] += firsts[at - 1]);
        let mut sources = vec![Index(0); self.step_count()];
        for (from, to) in all_steps() {
            firsts[to.index()] -= 1;
            sources[firsts[to.index()]] = from;
        }
        let mut waiting: VecDeque<Index> = self.ids().filter(|&it| is_goal(it)).collect();
        let mut distances = vec![u32::MAX; self.len()];
        waiting.iter().for_each(|goal| distances[goal.index()] = 0);
        while let Some(here) = waiting.pop_front() {
            for &from in &sources[firsts[here.index()]..firsts[here.index() + 1]] {
                if distances[from.index()] == u32::MAX {
                    distances[from.index()] = distances[here.index()] + 1;
                    waiting.push_back(from);
                }
            }
        }
        distances
    }
}
