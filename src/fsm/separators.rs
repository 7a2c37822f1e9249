//! A shortest separating word for every pair of states.

use super::{Input, Mealy, State, Word};

const INSEPARABLE: u16 = 0;

/// Holds only the lengths, two bytes a pair; a word is found again by walking down them.
#[derive(Clone, Debug)]
pub struct Separators {
    lengths: Vec<u16>,
}

impl Separators {
    /// Callers refuse larger machines, whose table would pass 400 MB.
    pub const MOST_STATES: usize = 20_000;

    pub fn new(machine: &Mealy) -> Self {
        let mut table = Self { lengths: vec![INSEPARABLE; place(machine.states() as State, 0)] };
        let pairs = || machine.state_ids().flat_map(|a| (0..a).map(move |b| (a, b)));
        let (classes, complete) = (machine.classes_by_output(), machine.is_complete());
        for (a, b) in pairs().filter(|&(a, b)| classes[a as usize] != classes[b as usize]) {
            if complete || machine.input_ids().any(|input| machine.tells_apart(a, b, &[input]).is_some()) {
                table.lengths[place(a, b)] = 1;
            }
        }
        // Most pairs differ at once. Looking forward from the others is cheaper than backward from those.
        let mut frontier = Vec::new();
        for (a, b) in pairs() {
            if table.length(a, b).is_none() && table.toward(machine, a, b, 1).is_some() {
                table.lengths[place(a, b)] = 2;
                frontier.push((a, b));
            }
        }
        table.spread_backward(machine, frontier);
        table
    }

    fn spread_backward(&mut self, machine: &Mealy, mut frontier: Vec<(State, State)>) {
        let arrivals = machine.arrivals();
        let by_input: Vec<Vec<_>> =
            arrivals.iter().map(|all| all.chunk_by(|a, b| a.0 == b.0).collect()).collect();
        for length in 3..=u16::MAX {
            for (a, b) in std::mem::take(&mut frontier) {
                let mut others = by_input[b as usize].iter().peekable();
                for into_a in &by_input[a as usize] {
                    while others.next_if(|into_b| into_b[0].0 < into_a[0].0).is_some() {}
                    let Some(into_b) = others.next_if(|into_b| into_b[0].0 == into_a[0].0) else { continue };
                    for &(_, p) in *into_a {
                        for &(_, q) in *into_b {
                            if self.lengths[place(p, q)] == INSEPARABLE {
                                self.lengths[place(p, q)] = length;
                                frontier.push((p, q));
                            }
                        }
                    }
                }
            }
            if frontier.is_empty() {
                break;
            }
        }
    }

    #[inline]
    pub fn length(&self, a: State, b: State) -> Option<usize> {
        let length = if a == b { INSEPARABLE } else { self.lengths[place(a, b)] };
        (length != INSEPARABLE).then_some(length.into())
    }

    pub fn between(&self, machine: &Mealy, mut a: State, mut b: State) -> Option<Word> {
        let mut word = Word::new();
        for left in (1..self.length(a, b)?).rev() {
            let input = self.toward(machine, a, b, left)?;
            (a, b) = (machine.next(a, input)?, machine.next(b, input)?);
            word.push(input);
        }
        word.push(machine.input_ids().find(|&input| machine.tells_apart(a, b, &[input]).is_some())?);
        Some(word)
    }

    /// Whether every two states are separable, as in any minimal machine that is complete.
    pub fn all_separable(&self) -> bool {
        !self.lengths.contains(&INSEPARABLE)
    }

    /// An input after which the separating word has `length` inputs.
    fn toward(&self, machine: &Mealy, a: State, b: State, length: usize) -> Option<Input> {
        let after = |input| self.length(machine.next(a, input)?, machine.next(b, input)?);
        machine.input_ids().find(|&input| after(input) == Some(length))
    }
}

#[inline]
fn place(a: State, b: State) -> usize {
    let (high, low) = (a.max(b) as usize, a.min(b) as usize);
    high * high.saturating_sub(1) / 2 + low
}
