//! What words cost from a node that is to be identified.

use super::Setting;
use super::facts::{Facts, Node};
use super::roads::Roads;
use crate::fsm::{Input, Mealy, State, Word};

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub facts: &'a Facts<'a>,
    /// Whether an open test ends at a node.
    pub is_open: &'a dyn Fn(Node) -> bool,
    /// `None` if no test has come here yet.
    pub node: Option<Node>,
    pub state: State,
    /// The inputs that it takes to bring a test here.
    pub approach: f32,
    pub stranding: &'a Stranding,
}

/// How far a word has come.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub node: Option<Node>,
    pub state: State,
    pub cost: f32,
}

impl Place<'_> {
    pub fn start(&self) -> Cursor {
        self.arrive(self.node, self.state, self.approach)
    }

    #[inline]
    pub fn advance(&self, from: Cursor, input: Input, state: State) -> Cursor {
        self.arrive(from.node.and_then(|node| self.facts.child(node, input)), state, from.cost + 1.0)
    }

    #[inline]
    fn arrive(&self, node: Option<Node>, state: State, cost: f32) -> Cursor {
        Cursor { node, state, cost: if node.is_some_and(self.is_open) { 0.0 } else { cost } }
    }

    #[inline]
    pub fn cost_of_ending(&self, cursor: Cursor) -> f32 {
        cursor.cost + self.stranding.costs[cursor.state as usize]
    }

    pub fn cost(&self, words: &[Word]) -> f32 {
        let step = |at: Cursor, &input| {
            self.advance(
                at,
                input,
                self.facts.machine.next(at.state, input).expect("words keep to defined inputs"),
            )
        };
        words.iter().map(|word| self.cost_of_ending(word.iter().fold(self.start(), step))).sum()
    }

    /// The rivals that none of the words rules out.
    pub fn survivors(&self, words: &[Word], rivals: impl IntoIterator<Item = State>) -> Vec<State> {
        let survives =
            |&rival: &State| words.iter().all(|word| self.facts.rules_out(self.state, rival, word).is_none());
        rivals.into_iter().filter(survives).collect()
    }

    /// Drops and shortens words, the last first, as far as the same rivals stay ruled out.
    pub fn trimmed(&self, mut words: Vec<Word>, rivals: &[State]) -> Vec<Word> {
        let needs =
            |word: &Word| rivals.iter().map(|&rival| self.facts.rules_out(self.state, rival, word)).collect();
        let table: Vec<Vec<Option<usize>>> = words.iter().map(needs).collect();
        let count = |rival: usize| table.iter().filter_map(|row| row[rival]).count();
        let mut counts: Vec<usize> = (0..rivals.len()).map(count).collect();
        for (word, row) in words.iter_mut().zip(&table).rev() {
            let alone = row.iter().zip(&counts).filter(|(_, count)| **count == 1);
            word.truncate(alone.filter_map(|(need, _)| *need).max().unwrap_or(0));
            for (need, count) in row.iter().zip(&mut counts) {
                *count -= usize::from(need.is_some_and(|need| need > word.len()));
            }
        }
        words.retain(|word| !word.is_empty());
        words
    }
}

/// For each state, what it costs later that a test ends there while the work goes on elsewhere.
pub struct Stranding {
    costs: Vec<f32>,
    home: Option<State>,
    roads: Roads,
}

impl Stranding {
    pub fn new(machine: &Mealy) -> Self {
        Self { costs: vec![0.0; machine.states()], home: None, roads: Roads::all_of(machine) }
    }

    /// Supposes that the work goes on at `home`. Gives the work that this took.
    pub fn settle(&mut self, home: State, setting: &Setting<'_>) -> u64 {
        let (depth, mut work) = (setting.depth(home), 0);
        if self.home.replace(home) != Some(home) {
            self.costs.fill(setting.style.homing * (depth + 1) as f32);
            self.roads.survey(home, depth, |state, distance| {
                self.costs[state as usize] = setting.style.homing * distance as f32;
                work += 8;
            });
        }
        work
    }
}
