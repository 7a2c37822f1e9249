//! Shortest words from one state to the others.

use fastrand::Rng;

use super::{Input, Mealy, State, Word};

/// A breadth-first tree, so the prefixes of an access word are access words too.
#[derive(Clone, Debug)]
pub struct Access {
    order: Vec<State>,
    depths: Vec<Option<u32>>,
    parents: Vec<Option<(State, Input)>>,
}

impl Access {
    pub fn new(machine: &Mealy) -> Self {
        Self::from(machine, 0)
    }

    pub fn from(machine: &Mealy, root: State) -> Self {
        Self::search(machine, root, |_| {})
    }

    /// Another choice among the shortest words from the start.
    pub fn random(machine: &Mealy, rng: &mut Rng) -> Self {
        Self::search(machine, 0, |moves| rng.shuffle(moves))
    }

    fn search(machine: &Mealy, root: State, mut arrange: impl FnMut(&mut [(Input, State)])) -> Self {
        let (mut depths, mut parents) = (vec![None; machine.states()], vec![None; machine.states()]);
        depths[root as usize] = Some(0);
        let (mut order, mut done) = (vec![root], 0);
        while let Some(&state) = order.get(done) {
            done += 1;
            let mut moves: Vec<_> = machine.moves(state).collect();
            arrange(&mut moves);
            for (input, next) in moves {
                if depths[next as usize].is_none() {
                    depths[next as usize] = depths[state as usize].map(|depth| depth + 1);
                    parents[next as usize] = Some((state, input));
                    order.push(next);
                }
            }
        }
        Self { order, depths, parents }
    }

    /// The reachable states, nearest first.
    pub fn order(&self) -> &[State] {
        &self.order
    }

    pub fn depth(&self, state: State) -> Option<usize> {
        self.depths[state as usize].map(|depth| depth as usize)
    }

    /// The last transition on the way to a state.
    pub fn parent(&self, state: State) -> Option<(State, Input)> {
        self.parents[state as usize]
    }

    pub fn to(&self, mut state: State) -> Option<Word> {
        let mut word = vec![0; self.depth(state)?];
        for place in word.iter_mut().rev() {
            (state, *place) = self.parent(state)?;
        }
        Some(word)
    }
}
