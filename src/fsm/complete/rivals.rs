//! The states of the basis that a node has not been told from yet, and how a word rules them out.

use super::facts::{Facts, Node};
use crate::fsm::{Input, Output, State};

/// A state of the basis, and where the word so far has led it.
#[derive(Clone, Copy)]
struct Rival {
    origin: State,
    node: Node,
}

pub enum Fate {
    RuledOut,
    Follows(Node),
    /// Its answer is not known, or it has joined the state that it was to be told from.
    Lost,
}

impl Facts<'_> {
    /// What becomes of a rival at `node` by an input that takes the state under test by `step`.
    #[inline]
    pub fn fate(&self, node: Node, input: Input, step: (Output, State)) -> Fate {
        self.work.update(|work| work + 1);
        match (self.child(node, input), self.machine.step(self.state(node), input)) {
            (Some(_), Some((output, _))) if output != step.0 => Fate::RuledOut,
            (Some(child), Some((_, next))) if next != step.1 => Fate::Follows(child),
            _ => Fate::Lost,
        }
    }

    /// How many inputs of `word` it takes to tell `state` from a rival, if the facts allow it.
    pub fn rules_out(&self, mut state: State, mut rival: Node, word: &[Input]) -> Option<usize> {
        for (index, &input) in word.iter().enumerate() {
            let step = self.machine.step(state, input)?;
            match self.fate(rival, input, step) {
                Fate::RuledOut => return Some(index + 1),
                Fate::Follows(next) => (state, rival) = (step.1, next),
                Fate::Lost => break,
            }
        }
        None
    }

    /// The rivals that the words tried from a hanging node leave standing.
    pub fn rivals(&self, node: Option<Node>, state: State) -> Vec<State> {
        self.work.update(|work| work + self.machine.states() as u64);
        let mut standing = vec![true; self.machine.states()];
        standing[state as usize] = false;
        let others = self.machine.state_ids().filter(|&other| other != state);
        let mut rivals: Vec<Rival> = others.map(|origin| Rival { origin, node: origin }).collect();
        // Each entry is a transition to follow, with the range of the rivals that have come as far as its source.
        let all = 0..rivals.len();
        let below = |node, range: std::ops::Range<usize>| {
            self.children(node).map(move |(input, child)| (node, input, child, range.clone()))
        };
        let mut open: Vec<_> = node.into_iter().flat_map(|node| below(node, all.clone())).collect();
        while let Some((parent, input, child, range)) = open.pop() {
            let step = self.machine.step(self.state(parent), input).expect("it has been tried");
            rivals.truncate(range.end);
            for index in range.clone() {
                let Rival { origin, node } = rivals[index];
                if standing[origin as usize] {
                    match self.fate(node, input, step) {
                        Fate::RuledOut => standing[origin as usize] = false,
                        Fate::Follows(node) => rivals.push(Rival { origin, node }),
                        Fate::Lost => {}
                    }
                }
            }
            if rivals.len() > range.end {
                open.extend(below(child, range.end..rivals.len()));
            }
        }
        self.machine.state_ids().filter(|&rival| standing[rival as usize]).collect()
    }
}
