//! The tests under construction. A test stays open, so that a later word can go on where it ends instead of
//! paying for a reset and an access word.

use super::facts::{Facts, Landing, Node};
use super::roads::Roads;
use crate::fsm::{Access, Input, Mealy, State, Word};

/// A test this long is not continued, since a failure at its end would be tedious to reproduce.
const LONG: usize = 10_000;
/// Bounds on the open tests and their inputs, which bound the memory.
const MOST_OPEN: usize = 1 << 20;
const MOST_HELD: usize = 1 << 24;

/// A word from a state of the basis.
pub struct Path {
    pub from: State,
    pub word: Word,
}

pub struct Draft<'a> {
    pub facts: Facts<'a>,
    access: &'a Access,
    /// The open tests that end at each node.
    open: Vec<Vec<Word>>,
    open_by_state: Vec<usize>,
    held: usize,
    pub closed: Vec<Word>,
    /// The verified transitions.
    roads: Roads,
    /// The last one used.
    access_word: (State, Word),
    /// How many words have been added, their inputs, and the inputs and resets spent on coming to them.
    words: usize,
    inputs: usize,
    journeys: usize,
}

impl<'a> Draft<'a> {
    pub fn new(machine: &'a Mealy, access: &'a Access) -> Self {
        let mut roads = Roads::new(machine.states());
        for state in machine.state_ids() {
            access.parent(state).into_iter().for_each(|(parent, input)| roads.add(parent, input, state));
        }
        Self {
            facts: Facts::new(machine, access),
            access,
            open: vec![Vec::new(); machine.states()],
            open_by_state: vec![0; machine.states()],
            held: 0,
            closed: Vec::new(),
            roads,
            access_word: (0, Word::new()),
            words: 0,
            inputs: 0,
            journeys: 0,
        }
    }

    /// Whether an open test ends there.
    pub fn is_open(&self, node: Node) -> bool {
        self.open.get(node as usize).is_some_and(|tests| !tests.is_empty())
    }

    /// Inputs and resets so far.
    pub fn size(&self) -> usize {
        self.inputs + self.journeys
    }

    pub fn mean_journey(&self) -> f32 {
        self.journeys as f32 / self.words.max(1) as f32
    }

    /// Makes sure that some test tries `word` from a state of the basis. Gives the node after it.
    pub fn try_word(&mut self, from: State, word: &[Input]) -> Node {
        let (mut node, mut known, mut start) = (from, 0, (from, 0));
        while let Some(child) = word.get(known).and_then(|&input| self.facts.child(node, input)) {
            (node, known) = (child, known + 1);
            if self.facts.is_basis(node) || self.is_open(node) {
                start = (node, known);
            }
        }
        if known == word.len() {
            return node;
        }
        let mut test = self.take(start.0).unwrap_or_else(|| self.fetch(start.0, word.len()));
        test.extend_from_slice(&word[start.1..]);
        (self.words, self.inputs) = (self.words + 1, self.inputs + word.len() - start.1);
        let end = word[known..].iter().fold(node, |node, &input| self.facts.grow(node, input));
        self.open_by_state[self.facts.state(end) as usize] += 1;
        self.held += test.len();
        ends_of(&mut self.open, end).push(test);
        end
    }

    fn take(&mut self, node: Node) -> Option<Word> {
        let test = self.open.get_mut(node as usize)?.pop()?;
        self.open_by_state[self.facts.state(node) as usize] -= 1;
        self.held -= test.len();
        Some(test)
    }

    /// A test that ends in `goal`: the nearest open one, led there, or a new one if that is shorter.
    fn fetch(&mut self, goal: State, room: usize) -> Word {
        let depth = self.access.depth(goal).expect("the machine is minimal");
        let found = self.roads.nearest(goal, depth, |state, _| !self.open[state as usize].is_empty());
        let Some((state, mut test)) = found.and_then(|state| Some((state, self.take(state)?))) else {
            self.journeys += depth + 1;
            if self.access_word.0 != goal {
                self.access_word = (goal, self.access.to(goal).expect("the machine is minimal"));
            }
            let mut test = Word::with_capacity(depth + room);
            test.extend_from_slice(&self.access_word.1);
            return test;
        };
        let before = test.len();
        self.roads.lead(state, &mut test);
        self.journeys += test.len() - before;
        test
    }

    /// Marks a transition as verified. `landed` is told where the tests through it end now.
    ///
    /// Only here are tests closed early. They have passed a verified transition that is in no access word, so no
    /// later test can begin with one of them.
    pub fn verify(&mut self, state: State, input: Input, mut landed: impl FnMut(Landing)) {
        let mut moved = Vec::new();
        self.facts.verify(state, input, |old, new, landing| {
            moved.extend(ends_of(&mut self.open, old).drain(..).map(|test| (test, new, landing)));
        });
        let share = (MOST_OPEN / self.facts.machine.states()).clamp(64, 1 << 14);
        for (test, node, landing) in moved {
            let open = &mut self.open_by_state[self.facts.state(node) as usize];
            if test.len() >= LONG || *open > share || self.held > MOST_HELD {
                *open -= 1;
                self.held -= test.len();
                self.closed.push(test);
            } else {
                ends_of(&mut self.open, node).push(test);
                if landing.behind.is_none() {
                    self.roads.reconsider(node);
                }
                landed(landing);
            }
        }
        let target = self.facts.child(state, input).expect("it was just verified");
        self.roads.add(state, input, target);
    }

    pub fn close_all(&mut self) {
        self.closed.extend(self.open.drain(..).flatten());
    }
}

fn ends_of(open: &mut Vec<Vec<Word>>, node: Node) -> &mut Vec<Word> {
    if open.len() <= node as usize {
        open.resize(node as usize + 1, Vec::new());
    }
    &mut open[node as usize]
}
