//! Shortest ways into a state.

use crate::fsm::{Input, Mealy, State, Word};

const UNSEEN: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Stop {
    state: State,
    distance: usize,
    /// The first step toward the goal, and the place of the stop that it leads to.
    onward: (Input, usize),
}

/// Some transitions, and a breadth-first search against their direction that goes only as far as it is asked and
/// is kept while the goal stays.
#[derive(Clone)]
pub struct Roads {
    /// For each state, one transition from each of its predecessors.
    arrivals: Vec<Vec<(State, Input)>>,
    stops: Vec<Stop>,
    places: Vec<u32>,
    expanded: usize,
    /// The stops before this one have been found wanting.
    cursor: usize,
}

impl Roads {
    pub fn new(states: usize) -> Self {
        let (arrivals, places) = (vec![Vec::new(); states], vec![UNSEEN; states]);
        Self { arrivals, stops: Vec::new(), places, expanded: 0, cursor: 0 }
    }

    pub fn all_of(machine: &Mealy) -> Self {
        let mut roads = Self::new(machine.states());
        for state in machine.state_ids() {
            machine.moves(state).for_each(|(input, next)| roads.add(state, input, next));
        }
        roads
    }

    pub fn add(&mut self, from: State, input: Input, to: State) {
        if from != to && self.arrivals[to as usize].iter().rev().all(|road| road.0 != from) {
            self.arrivals[to as usize].push((from, input));
            if (self.places[to as usize] as usize) < self.expanded {
                self.forget();
            }
        }
    }

    /// Tells the search that a state may be wanted now.
    pub fn reconsider(&mut self, state: State) {
        self.cursor = self.cursor.min(self.places[state as usize] as usize);
    }

    /// The nearest wanted state that is at most `within` inputs before the goal.
    pub fn nearest(
        &mut self,
        goal: State,
        within: usize,
        mut is_wanted: impl FnMut(State, usize) -> bool,
    ) -> Option<State> {
        if self.stops.first().is_none_or(|first| first.state != goal) {
            self.forget();
            self.visit(Stop { state: goal, distance: 0, onward: (0, 0) });
        }
        loop {
            while self.cursor == self.stops.len() {
                let stop = *self.stops.get(self.expanded).filter(|stop| stop.distance < within)?;
                for index in 0..self.arrivals[stop.state as usize].len() {
                    let (state, input) = self.arrivals[stop.state as usize][index];
                    self.visit(Stop { state, distance: stop.distance + 1, onward: (input, self.expanded) });
                }
                self.expanded += 1;
            }
            let stop = self.stops[self.cursor];
            if is_wanted(stop.state, stop.distance) {
                return Some(stop.state);
            }
            self.cursor += 1;
        }
    }

    /// Appends the way from a state that `nearest` has just found.
    pub fn lead(&self, from: State, word: &mut Word) {
        let mut stop = self.stops[self.places[from as usize] as usize];
        while stop.distance > 0 {
            word.push(stop.onward.0);
            stop = self.stops[stop.onward.1];
        }
    }

    /// Calls `each` with every state at most `within` inputs before the goal, and its distance.
    pub fn survey(&mut self, goal: State, within: usize, mut each: impl FnMut(State, usize)) {
        self.forget();
        self.nearest(goal, within, |state, distance| {
            each(state, distance);
            false
        });
    }

    fn visit(&mut self, stop: Stop) {
        if self.places[stop.state as usize] == UNSEEN {
            self.places[stop.state as usize] = self.stops.len() as u32;
            self.stops.push(stop);
        }
    }

    fn forget(&mut self) {
        self.stops.drain(..).for_each(|stop| self.places[stop.state as usize] = UNSEEN);
        (self.expanded, self.cursor) = (0, 0);
    }
}
