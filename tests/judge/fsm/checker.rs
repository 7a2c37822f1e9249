//! Decides whether a suite is complete, by searching all devices that pass it. It knows nothing of how suites are
//! made.
//!
//! The tests form a tree. A device that passes is a way to merge the tree's nodes into states. The search keeps
//! some nodes as states, takes a child of one of them, and either merges it with a state or keeps it as a new one.

use std::collections::HashSet;

use deltick::fsm::{Mealy, Output, Word};

/// Whether some device of at most `bound` states passes the tests and yet differs from the model.
pub fn lets_a_fault_pass(model: &Mealy, tests: &[Word], bound: usize) -> bool {
    let width = model.inputs();
    let mut edges = vec![None; width];
    for test in tests {
        let (mut node, mut state) = (0, 0);
        for &input in test {
            let (output, next) = model.step(state, input).expect("a test sends only what the model defines");
            let slot = node * width + input as usize;
            if edges[slot].is_none() {
                edges[slot] = Some((output, edges.len() / width));
                edges.extend(std::iter::repeat_n(None, width));
            }
            (node, state) = (edges[slot].unwrap().1, next);
        }
    }
    Search { model, width, bound, edges, states: vec![0], undo: Vec::new() }.finds_fault()
}

type Edge = Option<(Output, usize)>;

struct Search<'a> {
    model: &'a Mealy,
    width: usize,
    bound: usize,
    edges: Vec<Edge>,
    states: Vec<usize>,
    undo: Vec<(usize, Edge)>,
}

impl Search<'_> {
    fn finds_fault(&mut self) -> bool {
        let slots = self.states.iter().flat_map(|state| state * self.width..(state + 1) * self.width);
        let is_loose = |&slot: &usize| self.edges[slot].is_some_and(|edge| !self.states.contains(&edge.1));
        let loose: Vec<usize> = slots.filter(is_loose).collect();
        let mut choices = Vec::new();
        for slot in loose {
            let mut fitting = self.states.clone();
            fitting.retain(|&state| self.merged(slot, state, |_| true));
            if fitting.len() + usize::from(self.states.len() < self.bound) <= 1 {
                choices = vec![(slot, fitting)];
                break;
            }
            choices.push((slot, fitting));
        }
        if self.states.len() == self.bound && choices.len() > 1 && self.has_twins(&choices) {
            return false;
        }
        let Some((slot, fitting)) = choices.into_iter().min_by_key(|it| it.1.len()) else {
            return self.may_differ();
        };
        if fitting.into_iter().any(|state| self.merged(slot, state, Self::finds_fault)) {
            return true;
        }
        self.states.push(self.edges[slot].unwrap().1);
        let found = self.states.len() <= self.bound && self.finds_fault();
        self.states.pop();
        found
    }

    /// Whether two states are equivalent whatever is chosen. Another branch then has the same device with fewer.
    fn has_twins(&self, choices: &[(usize, Vec<usize>)]) -> bool {
        let outlook = |state: usize, input: usize| {
            let slot = state * self.width + input;
            let (output, target) = self.edges[slot]?;
            Some((output, choices.iter().find(|it| it.0 == slot).map_or(vec![target], |it| it.1.clone())))
        };
        let are_twins = |twins: &[usize]| {
            (0..self.width).all(|input| {
                outlook(twins[0], input).zip(outlook(twins[1], input)).is_some_and(|(a, b)| {
                    let stay = a.1.iter().chain(&b.1).all(|target| twins.contains(target));
                    a.0 == b.0 && (stay || a.1.len() == 1 && a.1 == b.1)
                })
            })
        };
        choices.iter().any(|(_, fitting)| fitting.len() == 2 && are_twins(fitting))
    }

    /// Leads an edge to a state, asks `then` if the answers agree, and takes it all back.
    fn merged(&mut self, slot: usize, state: usize, then: impl FnOnce(&mut Self) -> bool) -> bool {
        let (mark, (output, node)) = (self.undo.len(), self.edges[slot].unwrap());
        self.write(slot, Some((output, state)));
        let answer = self.fold(node, state) && then(self);
        for (slot, edge) in self.undo.drain(mark..).rev() {
            self.edges[slot] = edge;
        }
        answer
    }

    fn fold(&mut self, node: usize, into: usize) -> bool {
        let mut open = vec![(node, into)];
        while let Some((node, into)) = open.pop() {
            for input in 0..self.width {
                let slot = into * self.width + input;
                match (self.edges[node * self.width + input], self.edges[slot]) {
                    (None, _) => {}
                    (edge, None) => self.write(slot, edge),
                    (Some(a), Some(b)) if a.0 == b.0 => open.push((a.1, b.1)),
                    _ => return false,
                }
            }
        }
        true
    }

    fn write(&mut self, slot: usize, edge: Edge) {
        self.undo.push((slot, std::mem::replace(&mut self.edges[slot], edge)));
    }

    /// A transition that no test has fixed may answer anything.
    fn may_differ(&self) -> bool {
        let (mut seen, mut open) = (HashSet::from([(0, 0)]), vec![(0, 0)]);
        while let Some((state, node)) = open.pop() {
            for (input, next) in self.model.moves(state) {
                match self.edges[node * self.width + input as usize] {
                    Some((output, target)) if self.model.step(state, input) == Some((output, next)) => {
                        open.extend(seen.insert((next, target)).then_some((next, target)));
                    }
                    _ => return true,
                }
            }
        }
        false
    }
}
