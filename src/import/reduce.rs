//! Joins the states of a transition system that no observer can tell apart.

use foldhash::HashMap;

use super::lts::{Action, Lts};

/// A long chain takes a round for each state, so the work is bounded, in steps.
const MOST_WORK: usize = 30_000_000;

impl Lts {
    /// The quotient by branching bisimilarity, which keeps every verdict. Each block is stood for by its first state.
    /// `None` if it takes too long to find.
    pub(super) fn reduced(&self) -> Option<Self> {
        let blocks = self.blocks()?;
        let mut firsts = HashMap::default();
        let stand_ins: Vec<u32> =
            (0..).zip(blocks).map(|(state, block)| *firsts.entry(block).or_insert(state)).collect();
        Some(self.merged(|state| stand_ins[state as usize]))
    }

    /// Splits blocks by what their states can do, perhaps after internal steps within the block, until none splits.
    fn blocks(&self) -> Option<Vec<u32>> {
        let classes = self.internal_classes();
        let class = |state: u32| classes[state as usize] as usize;
        let mut steps = vec![Vec::new(); classes.iter().max().map_or(0, |&last| last as usize + 1)];
        self.steps.iter().for_each(|it| steps[class(it.from)].push((it.action, class(it.to))));
        let (mut blocks, mut count, mut work) = (vec![0; steps.len()], 1, 0);
        loop {
            let mut signatures: Vec<Vec<(Action, u32)>> = Vec::with_capacity(steps.len());
            for (from, steps) in steps.iter().enumerate() {
                let mut signature = Vec::new();
                for &(action, to) in steps {
                    match action == Action::Internal && blocks[to] == blocks[from] {
                        true => signature.extend(signatures.get(to).into_iter().flatten()),
                        false => signature.push((action, blocks[to])),
                    }
                }
                work += signature.len() + 8;
                signature.sort_unstable();
                signature.dedup();
                signatures.push(Some(signature).filter(|_| work <= MOST_WORK)?);
            }
            let mut numbers = HashMap::default();
            for (block, signature) in blocks.iter_mut().zip(&signatures) {
                let next = numbers.len() as u32;
                *block = *numbers.entry((*block, signature)).or_insert(next);
            }
            if std::mem::replace(&mut count, numbers.len()) == count {
                return Some(classes.iter().map(|&it| blocks[it as usize]).collect());
            }
        }
    }
}
