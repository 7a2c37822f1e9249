//! Words that serve twice. A word may first *ride* over a few transitions and then identify the state that it has
//! come to. If that rules out the rivals of the present node too, the nodes on the way need less when their turn
//! comes.

use foldhash::HashSet;

use super::Setting;
use super::draft::Path;
use super::place::Place;
use super::search::Search;
use crate::fsm::{Input, State, Word};

const LONGEST: usize = 8;
/// How many inputs are compared for each step of a ride.
const CHOICES: usize = 6;

/// A node that is still to be identified: a state and K + 1 inputs, of which the first is unverified.
type Chore = (State, Word);

#[derive(Default)]
pub struct Rider {
    /// The transition that is being verified. No ride can help with its own nodes.
    pub current: (State, Input),
    /// The chores that rides have taken on.
    taken: HashSet<Chore>,
}

/// A path from the basis to the present node, and the ride after it.
struct Ride<'a> {
    setting: &'a Setting<'a>,
    place: &'a Place<'a>,
    rivals: &'a [State],
    /// The words of the present node without a ride.
    words: &'a [Word],
    plans: &'a [Vec<Word>],
    inputs: Word,
    /// One more than the inputs.
    states: Vec<State>,
    /// For each input of the ride, the chore that it ends.
    chores: Vec<Option<Chore>>,
}

impl Rider {
    /// Lengthens a ride greedily, and gives its words if they cost less than `words` in the end.
    pub fn improve(
        &mut self,
        setting: &Setting<'_>,
        (place, path, rivals): (&Place<'_>, &Path, &[State]),
        words: Vec<Word>,
        plans: &[Vec<Word>],
        search: &mut Search<'_>,
    ) -> Vec<Word> {
        let (machine, inputs, before) = (setting.machine, path.word.clone(), place.facts.work.get());
        let states =
            (0..=inputs.len()).filter_map(|length| machine.after(path.from, &inputs[..length])).collect();
        let mut ride =
            Ride { setting, place, rivals, words: &words, plans, inputs, states, chores: Vec::new() };
        let (mut least, mut best, mut length) = (place.cost(&words), None, 0);
        while ride.chores.len() < LONGEST.min(length + setting.extra_states + 1) {
            let mut moves: Vec<_> = machine.moves(ride.states[ride.inputs.len()]).collect();
            search.rng.shuffle(&mut moves);
            search.work += (10 * moves.len() + 100 * CHOICES) as u64;
            let weighed = moves.into_iter().filter_map(|step| {
                let is_useful = self.push(&mut ride, step) || ride.chores.len() <= setting.extra_states;
                let weight = is_useful.then(|| ride.weigh());
                ride.pop();
                weight.map(|(cost, words)| (cost, words, step))
            });
            let Some((cost, words, step)) = weighed.take(CHOICES).min_by(|a, b| a.0.total_cmp(&b.0)) else {
                break;
            };
            self.push(&mut ride, step);
            if cost < least {
                (least, best, length) = (cost, Some(words), ride.chores.len());
            }
        }
        search.work += place.facts.work.get() - before;
        self.taken.extend(ride.chores.into_iter().take(length).flatten());
        best.unwrap_or(words)
    }

    /// Whether the step ends a chore.
    fn push(&self, ride: &mut Ride<'_>, (input, next): (Input, State)) -> bool {
        ride.inputs.push(input);
        ride.states.push(next);
        let (facts, start) = (ride.place.facts, ride.inputs.len().checked_sub(ride.setting.extra_states + 1));
        let is_unverified = |&start: &usize| {
            let (state, input) = (ride.states[start], ride.inputs[start]);
            (state, input) != self.current && !facts.is_verified(state, input)
        };
        let chore =
            start.filter(is_unverified).map(|start| (ride.states[start], ride.inputs[start..].to_vec()));
        let chore = chore.filter(|chore| {
            facts.after(chore.0, &chore.1).is_none_or(|node| !facts.is_identified(node))
                && !self.taken.contains(chore)
                && !ride.chores.iter().flatten().any(|other| other == chore)
        });
        let is_chore = chore.is_some();
        ride.chores.push(chore);
        is_chore
    }
}

impl Ride<'_> {
    fn pop(&mut self) {
        self.inputs.pop();
        self.states.pop();
        self.chores.pop();
    }

    /// The rest of the ride from the input at `start`, followed by each word of the plan for where it ends.
    fn words_from(&self, start: usize) -> Vec<Word> {
        let plan = &self.plans[self.states[self.inputs.len()] as usize];
        plan.iter().map(|word| [&self.inputs[start..], word].concat()).collect()
    }

    /// All words for the present node, and their cost less what the chores are expected to save.
    fn weigh(&self) -> (f32, Vec<Word>) {
        let (start, extra_states) = (self.inputs.len() - self.chores.len(), self.setting.extra_states);
        let mut words = self.words_from(start);
        let left = self.place.survivors(&words, self.rivals.iter().copied());
        words.extend(self.place.trimmed(self.words.to_vec(), &left));
        let (mut cost, mut trust) = (self.place.cost(&words), self.setting.style.trust);
        let approach = self.place.approach + (extra_states + 1) as f32 - start as f32;
        for (end, _) in (start + 1..).zip(&self.chores).filter(|(_, chore)| chore.is_some()) {
            let (state, machine) = (self.states[end], self.setting.machine);
            let (place, plan) =
                (Place { node: None, state, approach, ..*self.place }, &self.plans[state as usize]);
            let rivals = machine.state_ids().filter(|&rival| rival != state && end < self.inputs.len());
            let left = place.survivors(&self.words_from(end), rivals);
            cost -= trust * (place.cost(plan) - place.cost(&place.trimmed(plan.clone(), &left)));
            // With extra states, the transitions of a ride may well be verified in another order.
            trust *= if extra_states > 0 { 0.5 } else { 1.0 };
        }
        (cost, words)
    }
}
