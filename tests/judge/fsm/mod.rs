//! The algorithms on Mealy tables, against naive searches on random machines.

mod checker;
mod complete;
mod public;
mod tables;
mod tours;

use std::collections::{HashSet, VecDeque};

use deltick::fsm::{Mealy, State};
use fastrand::Rng;

/// Leaves each input undefined with the chance `gaps`. The machine need not be minimal or connected.
fn random_machine(rng: &mut Rng, states: u32, inputs: usize, outputs: u32, gaps: f64) -> Mealy {
    let mut machine = Mealy::new(inputs);
    for _ in 0..states {
        let state = machine.add_state();
        for input in machine.input_ids() {
            if rng.f64() >= gaps {
                machine.set(state, input, rng.u32(..outputs), rng.u32(..states));
            }
        }
    }
    machine
}

/// The length of a shortest word on which two states differ. `gaps_show` counts a one-sided gap as a difference.
fn distance(left: (&Mealy, State), right: (&Mealy, State), gaps_show: bool) -> Option<usize> {
    let (mut seen, mut open) = (HashSet::new(), VecDeque::from([(left.1, right.1, 1)]));
    while let Some((a, b, length)) = open.pop_front() {
        for input in left.0.input_ids() {
            match (left.0.step(a, input), right.0.step(b, input)) {
                (Some(a), Some(b)) if a.0 != b.0 => return Some(length),
                (Some(a), Some(b)) if seen.insert((a.1, b.1)) => open.push_back((a.1, b.1, length + 1)),
                (Some(_), None) | (None, Some(_)) if gaps_show => return Some(length),
                _ => {}
            }
        }
    }
    None
}
