//! Proves a mutant equivalent: no test of the model can fail it.

use std::collections::VecDeque;

use foldhash::HashSet;

use crate::conform::{self, Relation, Subject};
use crate::explorer::Graph;
use crate::model::Trigger;
use crate::space::{Effect, Label, Move, Output, Space, Stepper};

const MOST_MOVES: usize = 1_000_000;
const FEW_MOVES: usize = 5000;

type Moves = Vec<(Label, Vec<u64>)>;

/// False also where that cannot be decided, as with wide data.
pub fn is_equivalent(mutant: &Graph, model: &Graph) -> bool {
    is_proved_within(MOST_MOVES, mutant, model) || conforms(mutant, model)
}

/// An attempt that costs less than a test.
pub fn is_plainly_equivalent(mutant: &Graph, model: &Graph) -> bool {
    is_proved_within(FEW_MOVES, mutant, model)
}

fn is_proved_within(moves: usize, mutant: &Graph, model: &Graph) -> bool {
    has_same_code(mutant, model) || Lockstep::holds(&Space::new(mutant), &Space::new(model), moves).is_some()
}

/// This also sees through internal steps, but knows too little of time for any model but an automaton without timers.
fn conforms(mutant: &Graph, model: &Graph) -> bool {
    model.model.imported.is_some() && model.model.machine.timers.iter().all(|it| it.is_window) && {
        let found = conform::compare(Subject::Graph(mutant), Subject::Graph(model), Relation::Ioco, false);
        found.difference.is_none() && found.doubts.is_empty()
    }
}

/// The fault lies in code that the model's constants and small variables switch off.
fn has_same_code(a: &Graph, b: &Graph) -> bool {
    let edges = |graph: &Graph| {
        graph.edges.iter().map(|it| (it.trigger, it.guard.clone(), it.entry)).collect::<Vec<_>>()
    };
    let nodes = |graph: &Graph| {
        graph.node_ids().map(|id| (graph.node(id).state, graph.edges_of(id).len())).collect::<Vec<_>>()
    };
    a.code == b.code && nodes(a) == nodes(b) && edges(a) == edges(b)
}

/// Whatever the mutant does on the model's inputs, the model can do, with the same times and counters.
struct Lockstep<'s> {
    spaces: [&'s Space<'s>; 2],
    seen: HashSet<[Vec<u64>; 2]>,
    open: VecDeque<[Vec<u64>; 2]>,
}

impl<'s> Lockstep<'s> {
    fn holds(mutant: &'s Space<'s>, model: &'s Space<'s>, mut budget: usize) -> Option<()> {
        let mut this = Self { spaces: [mutant, model], seen: HashSet::default(), open: VecDeque::new() };
        let (mut ours, mut theirs) = (mutant.stepper(), model.stepper());
        let ((done, ()), (allowed, ())) =
            (moves(&mut ours, |it, keep| it.starts(keep))?, moves(&mut theirs, |it, keep| it.starts(keep))?);
        this.follow(&done, &allowed)?;
        while let Some([our_state, their_state]) = this.open.pop_front() {
            let (allowed, their_rest) = moves(&mut theirs, |it, keep| it.moves(&their_state, keep))?;
            let (done, our_rest) = moves(&mut ours, |it, keep| it.own_moves(&our_state, keep))?;
            ((our_rest.is_urgent, our_rest.is_quiescent) == (their_rest.is_urgent, their_rest.is_quiescent))
                .then_some(())?;
            this.follow(&done, &allowed)?;
            for ways in allowed.chunk_by(|a, b| (a.0.trigger, &a.0.fields) == (b.0.trigger, &b.0.fields)) {
                let (Some(Trigger::Input(input)), fields) = (ways[0].0.trigger, &ways[0].0.fields) else {
                    continue;
                };
                let (mut done, is_taken) =
                    moves(&mut ours, |it, keep| it.take(&our_state, input, fields, keep))?;
                if !is_taken {
                    let ignored =
                        Label { trigger: ways[0].0.trigger, fields: fields.clone(), ..Label::default() };
                    done.push((ignored, our_state.clone()));
                }
                this.follow(&done, ways)?;
            }
            budget = budget.checked_sub(allowed.len() + 1)?;
        }
        Some(())
    }

    /// Pairs each of the mutant's moves with the first of the model's that looks the same.
    fn follow(&mut self, done: &Moves, allowed: &[(Label, Vec<u64>)]) -> Option<()> {
        let [ours, theirs] = self.spaces;
        let times = |space: &Space<'_>, state: &[u64]| {
            let node = space.graph.node(space.node(state));
            (node.quiescence, node.patience, space.running(state).collect::<Vec<_>>())
        };
        for (label, target) in done {
            let is_alike = |it: &&(Label, Vec<u64>)| {
                looks_the_same(label, &it.0) && times(ours, target) == times(theirs, &it.1)
            };
            let pair = [target.clone(), allowed.iter().find(is_alike)?.1.clone()];
            if self.seen.insert(pair.clone()) {
                self.open.push_back(pair);
            }
        }
        Some(())
    }
}

/// `None` unless they are all the moves that there are.
fn moves<T>(
    stepper: &mut Stepper<'_>,
    ask: impl FnOnce(&mut Stepper<'_>, &mut dyn FnMut(&Move<'_>)) -> T,
) -> Option<(Moves, T)> {
    let mut all = Vec::new();
    let answer = ask(stepper, &mut |it| all.push((it.label.clone(), it.target.to_vec())));
    (stepper.is_exact && stepper.faults.is_empty()).then_some((all, answer))
}

fn looks_the_same(a: &Label, b: &Label) -> bool {
    let placeless = |it: &Output| Output { span: Default::default(), ..it.clone() };
    // That a timer has stopped shows in the state.
    let is_felt = |(_, effect): &&(usize, Effect)| {
        matches!(effect, Effect::Start(..) | Effect::Change(..) | Effect::Deviate(_) | Effect::End(_))
    };
    (a.trigger, &a.fields) == (b.trigger, &b.fields)
        && a.outputs.iter().map(placeless).eq(b.outputs.iter().map(placeless))
        && a.effects.iter().filter(is_felt).eq(b.effects.iter().filter(is_felt))
}
