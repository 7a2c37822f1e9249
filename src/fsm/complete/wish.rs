//! The words that would identify each state best if all transitions were verified.

use super::Setting;
use super::facts::Facts;
use super::place::{Place, Stranding};
use super::search::Search;
use crate::fsm::{SplittingTree, State, Word};

pub struct Wish {
    pub words: Vec<Word>,
    /// About how many nodes will have this state.
    pub uses: f64,
    /// What each of them saves against the harmonised words.
    pub saving: f32,
}

/// Shares the budget out among the states by their uses.
pub fn wishes(
    setting: &Setting<'_>,
    tree: &SplittingTree,
    (search, stranding): (&mut Search<'_>, &mut Stranding),
    budget: f64,
) -> Vec<Wish> {
    let (machine, uses) = (setting.machine, uses(setting));
    let (facts, total) = (Facts::all_of(machine, &setting.access), uses.iter().sum::<f64>());
    let depth =
        machine.state_ids().map(|state| setting.depth(state)).sum::<usize>() as f32 / uses.len() as f32;
    let approach = 1.0 + setting.extra_states as f32 + (1.0 - setting.style.homing) * (1.0 + depth / 2.0);
    let mut allowance = 0;
    let wish = |(state, uses): (State, f64)| {
        let mut wish = Wish { words: tree.identifier(state).to_vec(), uses, saving: 0.0 };
        allowance += (budget * uses / total) as u64;
        if search.work < allowance {
            search.work += stranding.settle(state, setting);
            let place = Place { facts: &facts, is_open: &|_| false, node: None, state, approach, stranding };
            let (rivals, mut failures) = (facts.rivals(None, state), 0);
            while search.work < allowance && failures < 6 * wish.words.len().pow(2) {
                let saving = search.improve(&place, &mut wish.words, &rivals);
                wish.saving += saving.max(0.0);
                failures = if saving > 0.01 { 0 } else { failures + 1 };
            }
        }
        wish
    };
    machine.state_ids().zip(uses).map(wish).collect()
}

/// How many words of K + 1 inputs lead into each state.
fn uses(setting: &Setting<'_>) -> Vec<f64> {
    let machine = setting.machine;
    (0..=setting.extra_states).fold(vec![1.0; machine.states()], |before, _| {
        let mut uses = vec![0.0; machine.states()];
        for state in machine.state_ids() {
            machine.moves(state).for_each(|(_, next)| uses[next as usize] += before[state as usize]);
        }
        uses
    })
}
