//! The states that a search has found, how it came to each, and which it takes up next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::rules::{Successor, split};
use crate::space::{Label, Space, Table};

pub type Index = u32;

/// What a start is reached from.
pub const ROOT: Index = Index::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// The nearest states first, which gives the shortest way to each
    #[value(alias = "breadth-first", alias = "bfs")]
    Breadth,
    /// The newest state first, which gets far in a model that is too large to explore
    #[value(alias = "depth-first", alias = "dfs")]
    Depth,
    /// First the states whose task is new, then those of a kind that has seldom been seen
    Coverage,
}

/// One move of a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    pub from: Index,
    /// `None` for a silence.
    pub label: Option<u32>,
    pub to: Index,
}

pub struct Tree<'s> {
    space: &'s Space<'s>,
    order: Order,
    states: Table,
    /// For each state, the move that it was found by and the number of inputs up to it.
    arrivals: Vec<(Hop, u32)>,
    pub labels: Vec<Label>,
    numbers: HashMap<Label, u32>,
    /// Breadth first, the states wait in the order of their numbers.
    taken: usize,
    waiting: BinaryHeap<(Reverse<u32>, Reverse<u32>, Index)>,
    /// How many states have been found in each node by each handler.
    kinds: HashMap<(u32, Option<u32>), u32>,
}

impl<'s> Tree<'s> {
    pub fn new(space: &'s Space<'s>, order: Order) -> Self {
        let (arrivals, labels, numbers, waiting, kinds) = Default::default();
        Self {
            space,
            order,
            states: Table::new(space.width() + 1),
            arrivals,
            labels,
            numbers,
            taken: 0,
            waiting,
            kinds,
        }
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn row(&self, index: Index) -> &[u64] {
        self.states.get(index as usize)
    }

    pub fn depth(&self, index: Index) -> u32 {
        self.arrivals.get(index as usize).map_or(0, |it| it.1)
    }

    pub fn quiescence(&self, index: Index) -> crate::time::Nanos {
        self.space.graph.node(self.space.node(split(self.row(index)).0)).quiescence
    }

    pub fn label(&self, hop: Hop) -> Option<&Label> {
        hop.label.map(|number| &self.labels[number as usize])
    }

    pub fn is_input(&self, hop: Hop) -> bool {
        self.label(hop).is_some_and(|it| it.input().is_some())
    }

    /// Adds the state that a move leads to, if that is new.
    #[inline]
    pub fn add(&mut self, from: Index, next: &Successor<'_>, is_promising: bool) -> Index {
        let (to, is_new) = self.states.insert(next.state);
        if is_new {
            let hop = self.hop(from, next, to as Index);
            let depth = self.depth(from) + u32::from(self.is_input(hop));
            self.arrivals.push((hop, depth));
            match self.order {
                Order::Breadth => {}
                Order::Depth => self.waiting.push((Reverse(0), Reverse(0), hop.to)),
                Order::Coverage => {
                    let handler = next.label.and_then(|it| it.transition).map(|it| it.0);
                    let seen =
                        self.kinds.entry((self.space.node(split(next.state).0).0, handler)).or_default();
                    *seen += 1;
                    self.waiting.push((
                        Reverse(if is_promising { 0 } else { *seen }),
                        Reverse(depth),
                        hop.to,
                    ));
                }
            }
        }
        to as Index
    }

    pub fn hop(&mut self, from: Index, next: &Successor<'_>, to: Index) -> Hop {
        let number = |label: &Label| {
            self.numbers.get(label).copied().unwrap_or_else(|| {
                self.numbers.insert(label.clone(), self.labels.len() as u32);
                self.labels.push(label.clone());
                self.labels.len() as u32 - 1
            })
        };
        Hop { from, label: next.label.map(number), to }
    }

    pub fn take_next(&mut self) -> Option<Index> {
        if self.order != Order::Breadth {
            return self.waiting.pop().map(|it| it.2);
        }
        (self.taken < self.len()).then(|| {
            self.taken += 1;
            self.taken as Index - 1
        })
    }

    /// From a start, up to and including `last`.
    pub fn path(&self, last: Hop) -> Vec<Hop> {
        let before = |hop: &Hop| self.arrivals.get(hop.from as usize).map(|it| it.0);
        let mut path = Vec::with_capacity(self.depth(last.from) as usize + 8);
        path.extend(std::iter::successors(Some(last), before));
        path.reverse();
        path
    }
}
