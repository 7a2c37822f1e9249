//! Merges equivalent states and drops unreachable ones.

use super::{Access, Mealy, State};

#[derive(Clone, Debug)]
pub struct Minimal {
    /// Its states are numbered breadth first.
    pub machine: Mealy,
    /// What each old state became, if it was reachable.
    pub class: Vec<Option<State>>,
}

impl Mealy {
    /// Two states are merged if they define the same words and answer them alike. So a partial machine may keep
    /// states that no word separates.
    pub fn minimal(&self) -> Minimal {
        let blocks = equivalence(self);
        let (mut machine, mut class) = (Mealy::new(self.inputs()), vec![None; self.states()]);
        let (mut numbers, mut representatives) = (vec![None; self.states()], Vec::new());
        for &state in Access::new(self).order() {
            let number = numbers[blocks[state as usize] as usize].get_or_insert_with(|| {
                representatives.push(state);
                machine.add_state()
            });
            class[state as usize] = Some(*number);
        }
        for (new, old) in (0..).zip(representatives) {
            for input in self.input_ids() {
                if let Some((output, next)) = self.step(old, input) {
                    machine.set(new, input, output, class[next as usize].expect("a successor is reachable"));
                }
            }
        }
        Minimal { machine, class }
    }
}

/// Refines the partition by outputs. The largest part of a split block keeps its number, and only the
/// predecessors of renumbered states are looked at again, so a state is renumbered at most log n times.
fn equivalence(machine: &Mealy) -> Vec<u32> {
    let arrivals = machine.arrivals();
    let mut blocks = machine.classes_by_output();
    // A list may still hold states that have left the block.
    let mut members = vec![Vec::new(); blocks.iter().max().map_or(0, |&last| last as usize + 1)];
    machine.state_ids().for_each(|state| members[blocks[state as usize] as usize].push(state));
    let mut sizes: Vec<usize> = members.iter().map(Vec::len).collect();
    let mut suspects: Vec<State> = machine.state_ids().collect();
    while !suspects.is_empty() {
        let signed = |&state: &State| {
            let successors: Vec<u32> = machine.moves(state).map(|(_, next)| blocks[next as usize]).collect();
            (blocks[state as usize], successors, state)
        };
        let mut signatures: Vec<_> = suspects.iter().map(signed).collect();
        signatures.sort_unstable();
        let mut moved = Vec::new();
        for of_block in signatures.chunk_by(|a, b| a.0 == b.0) {
            let block = of_block[0].0;
            let alike = of_block.chunk_by(|a, b| a.1 == b.1);
            let mut parts: Vec<Vec<State>> = alike.map(|part| part.iter().map(|s| s.2).collect()).collect();
            parts.sort_by_key(Vec::len);
            let unsuspected = sizes[block as usize] - of_block.len();
            if let Some(largest) = parts.pop_if(|largest| largest.len() > unsuspected) {
                let mut rest = std::mem::replace(&mut members[block as usize], largest);
                rest.retain(|state| {
                    blocks[*state as usize] == block && suspects.binary_search(state).is_err()
                });
                parts.extend((!rest.is_empty()).then_some(rest));
            }
            for part in parts {
                part.iter().for_each(|&state| blocks[state as usize] = members.len() as u32);
                moved.extend_from_slice(&part);
                sizes[block as usize] -= part.len();
                sizes.push(part.len());
                members.push(part);
            }
        }
        suspects = moved.iter().flat_map(|&state| &arrivals[state as usize]).map(|from| from.1).collect();
        suspects.sort_unstable();
        suspects.dedup();
    }
    blocks
}
