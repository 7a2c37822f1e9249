//! Random transition systems, and ioco worked out from its definition.

use std::collections::{BTreeSet, VecDeque};

use deltick::conform::{self, Comparison, Relation, Subject};
use deltick::import::{Format, Lts};
use deltick::model::Reading;
use fastrand::Rng;

const INPUTS: [&str; 2] = ["?a", "?b"];
const OUTPUTS: [&str; 2] = ["!x", "!y"];

type Set = BTreeSet<usize>;

/// It starts in state 0.
#[derive(Clone, Debug)]
pub struct System {
    pub states: usize,
    pub steps: Vec<(usize, &'static str, usize)>,
}

impl System {
    pub fn random(rng: &mut Rng, most_states: usize) -> Self {
        let mut system = Self { states: rng.usize(2..=most_states), steps: vec![(0, "?a", 1)] };
        (0..rng.usize(system.states..=2 * system.states)).for_each(|_| system.add_random_step(rng));
        system
    }

    fn add_random_step(&mut self, rng: &mut Rng) {
        let label = ["?a", "?b", "?a", "?b", "!x", "!y", "tau"][rng.usize(..7)];
        self.steps.push((rng.usize(..self.states), label, rng.usize(..self.states)));
    }

    /// With a step less, a step more, or both.
    pub fn changed(&self, rng: &mut Rng) -> Self {
        let (mut changed, kind) = (self.clone(), rng.u8(..3));
        if kind != 0 {
            changed.steps.swap_remove(rng.usize(..self.steps.len()));
        }
        if kind != 1 {
            changed.add_random_step(rng);
        }
        changed
    }

    /// Each state ignores the inputs that it cannot take, even after internal steps.
    pub fn input_enabled(&self) -> Self {
        let pairs = (0..self.states).flat_map(|state| INPUTS.map(|input| (state, input, state)));
        let loops =
            pairs.filter(|&(state, input, _)| self.after(&self.closure([state].into()), input).is_empty());
        Self { states: self.states, steps: self.steps.iter().copied().chain(loops).collect() }
    }

    pub fn text(&self) -> String {
        let lines = self.steps.iter().map(|(from, label, to)| format!("({from}, \"{label}\", {to})\n"));
        format!("des (0, {}, {})\n{}", self.steps.len(), self.states, String::from_iter(lines))
    }

    fn targets(&self, set: &Set, label: &str) -> Set {
        self.steps.iter().filter(|it| set.contains(&it.0) && it.1 == label).map(|it| it.2).collect()
    }

    fn closure(&self, set: Set) -> Set {
        (0..self.states).fold(set, |set, _| &set | &self.targets(&set, "tau"))
    }

    /// No output can come, and each internal step can be undone.
    fn is_quiescent(&self, state: usize) -> bool {
        let reached = self.closure([state].into());
        OUTPUTS.iter().all(|it| self.targets(&reached, it).is_empty())
            && reached.iter().all(|&it| self.closure([it].into()).contains(&state))
    }

    fn after(&self, set: &Set, label: &str) -> Set {
        match label {
            "delta" => set.iter().copied().filter(|&it| self.is_quiescent(it)).collect(),
            _ => self.closure(self.targets(set, label)),
        }
    }

    /// The length of a shortest trace after which this can show what `specification` cannot. With
    /// `only_at_rest`, each input follows a silence.
    pub fn shortest_difference(
        &self,
        specification: &Self,
        relation: Relation,
        only_at_rest: bool,
    ) -> Option<usize> {
        let (ours, theirs) = (self.input_enabled(), specification);
        let start = (ours.closure([0].into()), theirs.closure([0].into()));
        let (mut seen, mut waiting) = (BTreeSet::from([start.clone()]), VecDeque::from([(start, 0)]));
        while let Some(((our_set, their_set), length)) = waiting.pop_front() {
            for label in [&OUTPUTS[..], &["delta"], &INPUTS].concat() {
                let is_input = INPUTS.contains(&label);
                let after = |it: &Self, set: &Set| match is_input && only_at_rest {
                    true => it.after(&it.after(set, "delta"), label),
                    false => it.after(set, label),
                };
                let next = (after(&ours, &our_set), after(theirs, &their_set));
                if !is_input && !next.0.is_empty() && next.1.is_empty() {
                    return Some(length);
                }
                let lacks_it =
                    |&state: &usize| theirs.after(&theirs.closure([state].into()), label).is_empty();
                let is_left_out = is_input && relation == Relation::Uioco && their_set.iter().any(lacks_it);
                if !next.0.is_empty() && !next.1.is_empty() && !is_left_out && seen.insert(next.clone()) {
                    waiting.push_back((next, length + 1));
                }
            }
        }
        None
    }
}

/// What `conforms` finds between two texts in DOT or `.aut`.
pub fn compare(implementation: &str, specification: &str, relation: Relation) -> Comparison {
    let lts =
        |text| Lts::of(&Format::of("".as_ref(), text).unwrap().parse(text, &Reading::default()).unwrap());
    conform::compare(
        Subject::Table(&lts(implementation)),
        Subject::Table(&lts(specification)),
        relation,
        false,
    )
}
