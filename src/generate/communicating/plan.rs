//! Guesses which arrows to take so that another can be taken, without a search of the product.
//!
//! The guess supposes that a machine stays in every state that it has reached, which leaves one pass over the arrows
//! to do. So it may not work as it stands, but where it finds nothing, there is nothing to find.

use super::outline::Outline;
use crate::model::{StateId, Trigger};

/// A cost, and the arrow that gives it, unless it is there already.
type Best = Option<(u32, Option<usize>)>;

struct Costs<'o> {
    outline: &'o Outline<'o>,
    states: Vec<Best>,
    signals: Vec<Best>,
}

/// The arrows to take in turn for `goal`, from these states, while the machines that `is_held` stay where they are.
/// Signals follow by themselves, so their arrows are left out.
pub fn toward(
    outline: &Outline<'_>,
    goal: usize,
    states: &[StateId],
    is_held: impl Fn(usize) -> bool,
) -> Option<Vec<usize>> {
    let written = outline.written;
    let mut costs = Costs {
        outline,
        states: vec![None; written.states.len()],
        signals: vec![None; written.signals.len()],
    };
    states.iter().for_each(|state| costs.states[state.index()] = Some((0, None)));
    let mut has_changed = true;
    while costs.of(goal).is_none() && std::mem::take(&mut has_changed) {
        for (index, arrow) in outline.arrows.iter().enumerate() {
            let Some(cost) = costs.of(index) else { continue };
            let mut offer = |best: &mut Best| {
                if best.is_none_or(|(known, _)| cost < known) {
                    (*best, has_changed) = (Some((cost, Some(index))), true);
                }
            };
            arrow.raises.iter().for_each(|signal| offer(&mut costs.signals[signal.index()]));
            if !is_held(arrow.machine) {
                offer(&mut costs.states[arrow.to.index()]);
            }
        }
    }
    costs.of(goal)?;
    Some(costs.in_order(goal))
}

impl Costs<'_> {
    /// What must come before an arrow: its state, the states that it tests, and last its signal.
    fn before(&self, index: usize) -> impl Iterator<Item = Best> {
        let arrow = &self.outline.arrows[index];
        let cheapest = |states: &[StateId]| states.iter().filter_map(|it| self.states[it.index()]).min();
        let signal =
            if let Trigger::Signal(it) = arrow.trigger { Some(self.signals[it.index()]) } else { None };
        std::iter::once(self.states[arrow.from.index()])
            .chain(arrow.needs.iter().map(move |it| cheapest(&it.1)))
            .chain(signal)
    }

    fn of(&self, index: usize) -> Option<u32> {
        self.before(index).try_fold(1, |sum: u32, best| Some(sum.saturating_add(best?.0)))
    }

    fn in_order(&self, goal: usize) -> Vec<usize> {
        let (mut is_seen, mut waiting, mut order) =
            (vec![false; self.outline.arrows.len()], vec![goal], Vec::new());
        is_seen[goal] = true;
        while let Some(&index) = waiting.last() {
            if let Some(earlier) = self.before(index).filter_map(|best| best?.1).find(|&it| !is_seen[it]) {
                is_seen[earlier] = true;
                waiting.push(earlier);
            } else {
                let is_signal = matches!(self.outline.arrows[index].trigger, Trigger::Signal(_));
                order.extend(waiting.pop().filter(|_| !is_signal));
            }
        }
        order
    }
}
