//! The order in which transitions are verified: wherever open tests are at hand.

use std::collections::{BinaryHeap, VecDeque};

use fastrand::Rng;

use super::draft::Draft;
use super::facts::{Facts, Landing};
use crate::fsm::{Access, Input, Mealy, State};

pub struct Agenda {
    /// The inputs of each state that may be unverified, the next one last.
    pending: Vec<Vec<Input>>,
    /// Transitions by how many tests wait behind them, and then the latest first.
    blocking: BinaryHeap<(u32, u64, State, Input)>,
    waiting: Vec<Vec<u32>>,
    clock: u64,
    /// States in which tests have ended.
    idle: VecDeque<State>,
    is_idle: Vec<bool>,
    /// Where to begin when no open test is near any work, the shallowest last.
    fallback: Vec<State>,
    successors: Vec<Vec<State>>,
    /// For each state, the nearest that had work when last asked. Work only dwindles, so it stays the nearest.
    nearest: Vec<Option<State>>,
    /// When a search last came by.
    visits: Vec<u64>,
}

impl Agenda {
    pub fn new(machine: &Mealy, access: &Access, rng: &mut Rng) -> Self {
        let (mut pending, mut successors) = (Vec::new(), Vec::new());
        for state in machine.state_ids() {
            let mut moves: Vec<_> = machine.moves(state).collect();
            rng.shuffle(&mut moves);
            // A transition to a new neighbour comes first, since it shortens later journeys.
            let mut targets = vec![state];
            let (first, later): (Vec<_>, Vec<_>) = moves.into_iter().partition(|(_, next)| {
                let is_new = !targets.contains(next);
                targets.extend(is_new.then_some(next));
                is_new
            });
            pending.push(later.into_iter().chain(first).map(|(input, _)| input).collect());
            successors.push(targets);
        }
        Self {
            pending,
            blocking: BinaryHeap::new(),
            waiting: vec![vec![0; machine.inputs()]; machine.states()],
            clock: 0,
            idle: VecDeque::new(),
            is_idle: vec![false; machine.states()],
            fallback: access.order().iter().rev().copied().collect(),
            successors,
            nearest: machine.state_ids().map(Some).collect(),
            visits: vec![0; machine.states()],
        }
    }

    /// Takes note of where a test ends.
    pub fn landed(&mut self, Landing { state, behind }: Landing) {
        if let Some(input) = behind {
            let waiting = &mut self.waiting[state as usize][input as usize];
            (*waiting, self.clock) = (*waiting + 1, self.clock + 1);
            self.blocking.push((*waiting, self.clock, state, input));
        } else if !std::mem::replace(&mut self.is_idle[state as usize], true) {
            self.idle.push_back(state);
        }
    }

    pub fn next(&mut self, draft: &Draft<'_>) -> Option<(State, Input)> {
        // A transition has an entry for each count that it has had.
        if self.blocking.len() > 2 * self.waiting.len() * draft.facts.machine.inputs() {
            self.blocking
                .retain(|&(count, _, state, input)| self.waiting[state as usize][input as usize] == count);
        }
        while let Some((.., state, input)) = self.blocking.pop() {
            if !draft.facts.is_verified(state, input) {
                return Some((state, input));
            }
        }
        while let Some(&state) = self.idle.front() {
            if draft.is_open(state)
                && let Some(work) = self.nearest_work(&draft.facts, state)
            {
                return Some(work);
            }
            self.is_idle[state as usize] = false;
            self.idle.pop_front();
        }
        while let Some(&state) = self.fallback.last() {
            if let Some(work) = self.work_at(&draft.facts, state) {
                return Some(work);
            }
            self.fallback.pop();
        }
        None
    }

    fn work_at(&mut self, facts: &Facts<'_>, state: State) -> Option<(State, Input)> {
        let pending = &mut self.pending[state as usize];
        while pending.pop_if(|input| facts.is_verified(state, *input)).is_some() {}
        Some((state, *pending.last()?))
    }

    /// A state without work has only verified transitions, so the way there is free.
    fn nearest_work(&mut self, facts: &Facts<'_>, from: State) -> Option<(State, Input)> {
        if let Some(work) = self.work_at(facts, self.nearest[from as usize]?) {
            return Some(work);
        }
        self.clock += 1;
        let (mut queue, mut found) = (VecDeque::from([from]), None);
        while let Some(state) = queue.pop_front().filter(|_| found.is_none()) {
            found = self.work_at(facts, state);
            let is_new = |next: &&State| {
                std::mem::replace(&mut self.visits[**next as usize], self.clock) != self.clock
            };
            queue.extend(self.successors[state as usize].iter().filter(is_new));
        }
        self.nearest[from as usize] = found.map(|work| work.0);
        found
    }
}
