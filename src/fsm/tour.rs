//! Walks that identify no state: the shortest through every transition, and random ones.

use fastrand::Rng;
use foldhash::HashSet;

use super::flow::Network;
use super::{Input, Mealy, State, Word};

/// Without a reset, the tests would have to go on from this state to where it has no way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoWayBack(pub State);

/// Tests that take every transition of a connected machine, with the fewest inputs and resets in all.
///
/// This is the directed postman's problem. A flow of least cost says which transitions to repeat so that each state
/// is left as often as it is entered, and then there is a walk that takes them all.
pub fn transition_tour(machine: &Mealy, resets: bool) -> Result<Vec<Word>, NoWayBack> {
    // Each test ends in one further node, from which a reset leads to the start.
    let (end, mut network) = (machine.states(), Network::new(machine.states() + 1));
    let (mut arcs, mut steps) = (Vec::new(), vec![Vec::new(); end + 1]);
    (network.surplus[0], network.surplus[end]) = (1, -1);
    for state in machine.state_ids() {
        let (from, mut neighbours) = (state as usize, HashSet::default());
        for (input, next) in machine.moves(state) {
            let to = next as usize;
            steps[from].push((Some(input), to));
            network.surplus[from] -= 1;
            network.surplus[to] += 1;
            if to != from && neighbours.insert(to) {
                arcs.push((network.add_arc(from, to, 1), from, (Some(input), to)));
            }
        }
        arcs.push((network.add_arc(from, end, 0), from, (None, end)));
    }
    if resets {
        arcs.push((network.add_arc(end, 0, 1), end, (None, 0)));
    }
    network.balance().map_err(|state| NoWayBack(state as State))?;
    for (arc, from, step) in arcs {
        steps[from].extend(std::iter::repeat_n(step, network.flow(arc) as usize));
    }
    let walk = euler_walk(steps);
    Ok(walk
        .split(Option::is_none)
        .filter(|it| !it.is_empty())
        .map(|it| it.iter().flatten().copied().collect())
        .collect())
}

/// Takes each step once, from node 0. Where the walk is stuck it backs up, and splices in the rounds that it missed.
fn euler_walk(mut steps: Vec<Vec<(Option<Input>, usize)>>) -> Vec<Option<Input>> {
    let (mut trail, mut walk) = (vec![(None, 0)], Vec::new());
    while let Some(&(input, node)) = trail.last() {
        match steps[node].pop() {
            Some(step) => trail.push(step),
            None => walk.extend(trail.pop().map(|_| input)),
        }
    }
    walk.reverse();
    walk
}

/// It is shorter than `length` only if it comes to a state without inputs.
pub fn random_walk(machine: &Mealy, mut state: State, length: usize, rng: &mut Rng) -> Word {
    let step = || {
        let input;
        (input, state) = machine.moves(state).nth(rng.usize(..machine.moves(state).count().max(1)))?;
        Some(input)
    };
    std::iter::from_fn(step).take(length).collect()
}
