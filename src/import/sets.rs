//! The sets of states that the observable traces of a transition system lead to.

use std::rc::Rc;

use super::lts::{Action, Lts, Step};

/// States in order, with all that internal steps lead to, less those that only have such steps.
pub type StateSet = Rc<[u32]>;

/// What can be observed of an [`Lts`].
pub struct Sets<'a> {
    pub lts: &'a Lts,
    /// Whether a state may stay silent for ever.
    is_quiescent: Vec<bool>,
    /// For each state, those with an internal step to it.
    sources: Vec<Vec<u32>>,
    /// The number of the last search that came by each state.
    seen_by: Vec<u64>,
    searches: u64,
    /// How many states and steps have been looked at.
    pub work: usize,
}

impl<'a> Sets<'a> {
    pub fn new(lts: &'a Lts) -> Self {
        let classes = lts.internal_classes();
        let (mut is_bottom, mut can_act) = (vec![true; classes.len()], vec![false; classes.len()]);
        for step in &lts.steps {
            let class = classes[step.from as usize];
            is_bottom[class as usize] &=
                step.action != Action::Internal || classes[step.to as usize] == class;
            can_act[class as usize] |= !matches!(step.action, Action::Input(_) | Action::Internal);
        }
        // An internal loop is left if it can be. One that cannot is as silent as a state at rest.
        let is_quiescent =
            classes.iter().map(|&it| is_bottom[it as usize] && !can_act[it as usize]).collect();
        let mut sources = vec![Vec::new(); classes.len()];
        lts.steps
            .iter()
            .filter(|it| it.action == Action::Internal)
            .for_each(|it| sources[it.to as usize].push(it.from));
        Self { lts, is_quiescent, seen_by: vec![0; classes.len()], sources, searches: 0, work: 0 }
    }

    pub fn is_quiescent(&self, state: u32) -> bool {
        self.is_quiescent[state as usize]
    }

    pub fn closure(&mut self, states: impl IntoIterator<Item = u32>) -> StateSet {
        self.searches += 1;
        let (mut waiting, mut found): (Vec<u32>, Vec<u32>) = (states.into_iter().collect(), Vec::new());
        while let Some(state) = waiting.pop() {
            self.work += 1;
            if std::mem::replace(&mut self.seen_by[state as usize], self.searches) != self.searches {
                let internal = self.lts.internal_steps(state);
                waiting.extend(internal.iter().map(|it| it.to));
                let is_visible = internal.len() < self.lts.steps_from(state).len();
                found.extend((is_visible || self.is_quiescent[state as usize]).then_some(state));
            }
        }
        found.sort_unstable();
        found.into()
    }

    /// The steps with an input or an output, by action.
    pub fn visible_steps(&mut self, set: &[u32]) -> Vec<Step> {
        let all = set.iter().flat_map(|&state| self.lts.steps_from(state));
        let mut steps: Vec<Step> = all.filter(|it| it.action < Action::Delta).copied().collect();
        self.work += set.len() + steps.len();
        steps.sort_by_key(|it| it.action);
        steps
    }

    pub fn steps_with(&mut self, set: &[u32], action: Action) -> Vec<Step> {
        self.work += set.len();
        let with_it = |&state: &u32| {
            let all = self.lts.steps_from(state);
            all[all.partition_point(|it| it.action < action)..].iter().take_while(|it| it.action == action)
        };
        set.iter().flat_map(with_it).copied().collect()
    }

    /// The set after some steps with one action.
    pub fn after(&mut self, steps: &[Step]) -> StateSet {
        self.closure(steps.iter().map(|it| it.to))
    }

    /// The steps that the file labels as silence.
    pub fn silent_steps<'s>(&self, set: &'s [u32]) -> impl Iterator<Item = &'a Step> + use<'a, 's> {
        let lts = self.lts;
        let all = set.iter().flat_map(move |&state| lts.steps_from(state));
        all.filter(|it| matches!(it.action, Action::Delta | Action::Tick))
    }

    /// Empty if the set cannot be silent.
    pub fn after_silence(&mut self, set: &[u32]) -> StateSet {
        let resting = set.iter().copied().filter(|&state| self.is_quiescent[state as usize]);
        let all: Vec<u32> = resting.chain(self.silent_steps(set).map(|it| it.to)).collect();
        self.closure(all)
    }

    /// The states at rest in a set that no internal steps take to one of `steps`, which are in the set's order.
    pub fn lacking(&mut self, set: &[u32], steps: &[Step]) -> Vec<u32> {
        if steps.chunk_by(|a, b| a.from == b.from).count() == set.len() {
            return Vec::new();
        }
        // This marks the states in between too. The search back takes the mark from those that it comes by.
        self.closure(set.iter().copied());
        let mut waiting: Vec<u32> = steps.iter().map(|it| it.from).collect();
        while let Some(state) = waiting.pop() {
            if std::mem::take(&mut self.seen_by[state as usize]) == self.searches {
                waiting.extend(&self.sources[state as usize]);
            }
        }
        let lacks =
            |&it: &u32| self.seen_by[it as usize] == self.searches && self.lts.states[it as usize].is_some();
        set.iter().copied().filter(lacks).collect()
    }

    /// As in `s1` or `{s1, s4}`.
    pub fn name(&self, set: &[u32]) -> String {
        const SHOWN: usize = 6;
        let names: Vec<&str> =
            set.iter().filter_map(|&it| self.lts.states[it as usize].as_deref()).take(SHOWN).collect();
        match (&names[..], set.len()) {
            ([only], 1) => (*only).to_owned(),
            (_, ..=SHOWN) => format!("{{{}}}", names.join(", ")),
            (_, count) => format!("{{{} and {} more}}", names.join(", "), count - names.len()),
        }
    }
}
