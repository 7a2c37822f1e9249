//! Shortest ways into a state.

use crate::fsm::{Input, Mealy, State, Word};

const UNSEEN: u32 = u32::MAX;
/// The work goes back and forth between a few states, so the searches from the latest goals are kept.
const KEPT: usize = 8;

/// Some transitions, to be searched against their direction.
pub struct Roads {
    /// For each state, one transition from each of its predecessors.
    arrivals: Vec<Vec<(State, Input)>>,
    /// The latest first.
    searches: Vec<Search>,
}

/// A breadth-first search that goes only as far as it is asked.
#[derive(Clone)]
struct Search {
    stops: Vec<Stop>,
    /// Each state's place among the stops.
    places: Vec<u32>,
    expanded: usize,
    /// The stops before this one have been found wanting.
    cursor: usize,
}

#[derive(Clone, Copy)]
struct Stop {
    state: State,
    distance: u32,
    /// The first step toward the goal, and the place of the stop that it leads to.
    onward: (Input, u32),
}

impl Roads {
    pub fn new(states: usize) -> Self {
        let search = Search { stops: Vec::new(), places: vec![UNSEEN; states], expanded: 0, cursor: 0 };
        Self { arrivals: vec![Vec::new(); states], searches: vec![search; KEPT] }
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
            let outdated =
                self.searches.iter_mut().filter(|it| (it.places[to as usize] as usize) < it.expanded);
            outdated.for_each(Search::forget);
        }
    }

    /// Tells the searches that a state may be wanted now.
    pub fn reconsider(&mut self, state: State) {
        for search in &mut self.searches {
            search.cursor = search.cursor.min(search.places[state as usize] as usize);
        }
    }

    /// The nearest wanted state that is at most `within` inputs before the goal. `is_wanted` gets its distance too.
    pub fn nearest(
        &mut self,
        goal: State,
        within: usize,
        mut is_wanted: impl FnMut(State, usize) -> bool,
    ) -> Option<State> {
        self.turn_to(goal);
        let search = &mut self.searches[0];
        loop {
            while search.cursor == search.stops.len() {
                let stop =
                    *search.stops.get(search.expanded).filter(|stop| (stop.distance as usize) < within)?;
                for &(state, input) in &self.arrivals[stop.state as usize] {
                    search.visit(Stop {
                        state,
                        distance: stop.distance + 1,
                        onward: (input, search.expanded as u32),
                    });
                }
                search.expanded += 1;
            }
            let stop = search.stops[search.cursor];
            if is_wanted(stop.state, stop.distance as usize) {
                return Some(stop.state);
            }
            search.cursor += 1;
        }
    }

    /// Appends the way from a state that `nearest` has just found.
    pub fn lead(&self, from: State, word: &mut Word) {
        let Search { stops, places, .. } = &self.searches[0];
        let mut stop = stops[places[from as usize] as usize];
        while stop.distance > 0 {
            word.push(stop.onward.0);
            stop = stops[stop.onward.1 as usize];
        }
    }

    /// Calls `each` with every state at most `within` inputs before the goal, and its distance.
    pub fn survey(&mut self, goal: State, within: usize, mut each: impl FnMut(State, usize)) {
        self.reconsider(goal);
        self.nearest(goal, within, |state, distance| {
            each(state, distance);
            false
        });
    }

    fn turn_to(&mut self, goal: State) {
        let known = self.searches.iter().position(|it| it.places[goal as usize] == 0);
        self.searches[..=known.unwrap_or(KEPT - 1)].rotate_right(1);
        if known.is_none() {
            self.searches[0].forget();
            self.searches[0].visit(Stop { state: goal, distance: 0, onward: (0, 0) });
        }
    }
}

impl Search {
    #[inline]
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
