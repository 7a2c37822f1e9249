//! A transition system with inputs and outputs, and the sets of states that its observable traces lead to.

use std::rc::Rc;

use foldhash::HashSet;

use super::automaton::{Automaton, Cause, Labels};
use crate::model::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    Input(u32),
    Output(u32),
    /// One window of silence, at rest or at work.
    Delta,
    Tick,
    Internal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub from: u32,
    pub action: Action,
    pub to: u32,
    pub span: Span,
}

#[derive(Debug, Default)]
pub struct Lts {
    /// `None` for a state in the middle of a reaction, where an input would have to wait.
    pub states: Vec<Option<String>>,
    pub starts: Vec<u32>,
    pub inputs: Labels,
    pub outputs: Labels,
    /// In order, once it is [`Self::indexed`].
    pub steps: Vec<Step>,
    firsts: Vec<u32>,
}

impl Lts {
    /// A time-out is the device's own move, at whatever time.
    pub fn of(automaton: &Automaton) -> Self {
        let mut lts = Self {
            states: automaton.states.iter().map(|it| Some(it.name.clone())).collect(),
            starts: automaton.starts.clone(),
            inputs: automaton.inputs.clone(),
            outputs: automaton.outputs.clone(),
            ..Self::default()
        };
        for arc in &automaton.arcs {
            let output = arc.output.map(Action::Output);
            let (first, second) = match arc.cause {
                Cause::Input(input) => (Action::Input(input), output),
                Cause::Own | Cause::Timeout(_) => (output.unwrap_or(Action::Internal), None),
                Cause::Delta => (Action::Delta, None),
                Cause::Tick => (Action::Tick, None),
            };
            let between = if second.is_some() { lts.add_state(None) } else { arc.to };
            lts.add_step(arc.from, first, between, arc.span);
            second.into_iter().for_each(|action| lts.add_step(between, action, arc.to, arc.span));
        }
        lts.indexed()
    }

    pub fn add_state(&mut self, name: Option<String>) -> u32 {
        self.states.push(name);
        self.states.len() as u32 - 1
    }

    pub fn add_step(&mut self, from: u32, action: Action, to: u32, span: Span) {
        self.steps.push(Step { from, action, to, span });
    }

    pub fn indexed(mut self) -> Self {
        self.steps.sort();
        self.steps.dedup_by_key(|it| (it.from, it.action, it.to));
        self.firsts = vec![0; self.states.len() + 1];
        self.steps.iter().for_each(|step| self.firsts[step.from as usize + 1] += 1);
        (1..self.firsts.len()).for_each(|index| self.firsts[index] += self.firsts[index - 1]);
        self
    }

    pub fn steps_from(&self, state: u32) -> &[Step] {
        &self.steps[self.firsts[state as usize] as usize..self.firsts[state as usize + 1] as usize]
    }

    pub(super) fn internal_steps(&self, state: u32) -> &[Step] {
        let all = self.steps_from(state);
        &all[all.partition_point(|it| it.action < Action::Internal)..]
    }
}

/// States in order, with all that internal steps lead to, less those that only have such steps.
pub type StateSet = Rc<[u32]>;

/// What can be observed of an [`Lts`].
pub struct Sets<'a> {
    pub lts: &'a Lts,
    /// Whether a state may stay silent for ever.
    is_quiescent: Vec<bool>,
    /// For each state, its class of those that internal steps join both ways.
    classes: Vec<u32>,
    /// Whether no internal step leaves a class.
    is_bottom: Vec<bool>,
    /// The number of the last search that came by each state.
    seen_by: Vec<u64>,
    searches: u64,
    /// How many states and steps have been looked at.
    pub work: usize,
}

impl<'a> Sets<'a> {
    pub fn new(lts: &'a Lts) -> Self {
        let classes = classes(lts);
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
        Self { lts, is_quiescent, seen_by: vec![0; classes.len()], classes, is_bottom, searches: 0, work: 0 }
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

    /// Whether every state of the set can take an input, perhaps after internal steps. `steps` are those that do.
    pub fn all_take(&self, set: &[u32], steps: &[Step]) -> bool {
        // Each state can get to a class that it cannot leave, so those decide.
        let class = |state: u32| self.classes[state as usize];
        let taking: HashSet<u32> = steps.iter().map(|it| class(it.from)).collect();
        set.iter().all(|&state| !self.is_bottom[class(state) as usize] || taking.contains(&class(state)))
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

/// The strongly connected components of the internal steps, each named by one of its states.
fn classes(lts: &Lts) -> Vec<u32> {
    const NONE: u32 = u32::MAX;
    let count = lts.states.len();
    let (mut classes, mut order) = (vec![NONE; count], vec![NONE; count]);
    // Gabow's search: `open` holds the states without a class yet, and `roots` where a class may begin in it.
    let (mut open, mut roots, mut path) = (Vec::new(), Vec::new(), Vec::new());
    for first in 0..count as u32 {
        let mut next = Some(first).filter(|&it| order[it as usize] == NONE);
        loop {
            match next.map(|state| (state, order[state as usize])) {
                Some((state, NONE)) => {
                    order[state as usize] = open.len() as u32;
                    roots.push(open.len() as u32);
                    open.push(state);
                    path.push((state, lts.internal_steps(state).iter()));
                }
                Some((state, place)) if classes[state as usize] == NONE => {
                    while roots.pop_if(|it| *it > place).is_some() {}
                }
                _ => {}
            }
            let Some((state, steps)) = path.last_mut() else { break };
            next = steps.next().map(|it| it.to);
            if next.is_none() {
                if let Some(place) = roots.pop_if(|it| *it == order[*state as usize]) {
                    open.drain(place as usize..).for_each(|member| classes[member as usize] = *state);
                }
                path.pop();
            }
        }
    }
    classes
}
