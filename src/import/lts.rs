//! A transition system with inputs and outputs.

use super::automaton::{Arc, Automaton, Cause, Labels};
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
    /// In order.
    pub steps: Vec<Step>,
    firsts: Vec<u32>,
}

impl Arc {
    pub(super) fn actions(&self) -> (Action, Option<Action>) {
        let output = self.output.map(Action::Output);
        match self.cause {
            Cause::Input(input) => (Action::Input(input), output),
            Cause::Own | Cause::Timeout(_) => (output.unwrap_or(Action::Internal), None),
            Cause::Delta => (Action::Delta, None),
            Cause::Tick => (Action::Tick, None),
        }
    }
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
            let (first, second) = arc.actions();
            let between = if second.is_some() { lts.add_state(None) } else { arc.to };
            lts.add_step(arc.from, first, between, arc.span);
            second.into_iter().for_each(|action| lts.add_step(between, action, arc.to, arc.span));
        }
        for (state, at_work) in (0..).zip(&automaton.states).filter(|(_, it)| !it.timers.is_empty()) {
            lts.add_step(state, Action::Tick, state, at_work.span);
        }
        lts.indexed()
    }

    pub(super) fn add_state(&mut self, name: Option<String>) -> u32 {
        self.states.push(name);
        self.states.len() as u32 - 1
    }

    pub(super) fn add_step(&mut self, from: u32, action: Action, to: u32, span: Span) {
        self.steps.push(Step { from, action, to, span });
    }

    fn indexed(mut self) -> Self {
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

    /// Whether some state has an internal step, or two steps with one action.
    pub(super) fn has_choices(&self) -> bool {
        self.steps.iter().any(|it| it.action == Action::Internal)
            || self.steps.array_windows().any(|[a, b]| (a.from, a.action) == (b.from, b.action))
    }

    /// With each state's steps moved to the state that stands for it, and no internal step within one.
    pub(super) fn merged(&self, stand_in: impl Fn(u32) -> u32) -> Self {
        let steps = self.steps.iter().map(|it| Step { from: stand_in(it.from), to: stand_in(it.to), ..*it });
        let merged = Self {
            states: self.states.clone(),
            starts: self.starts.iter().copied().map(&stand_in).collect(),
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            steps: steps.filter(|it| it.action != Action::Internal || it.from != it.to).collect(),
            firsts: Vec::new(),
        };
        merged.indexed()
    }

    /// For each state, its class of those that internal steps join both ways. Such steps never lead to a later class.
    pub(super) fn internal_classes(&self) -> Vec<u32> {
        const NONE: u32 = u32::MAX;
        let (mut classes, mut places) = (vec![NONE; self.states.len()], vec![NONE; self.states.len()]);
        // Gabow's search: `open` holds the states without a class yet, and `roots` where a class may begin in it.
        let (mut open, mut roots, mut path, mut count) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for first in 0..self.states.len() as u32 {
            let mut next = Some(first);
            loop {
                match next.map(|state| (state, places[state as usize])) {
                    Some((state, NONE)) => {
                        places[state as usize] = open.len() as u32;
                        roots.push(open.len() as u32);
                        open.push(state);
                        path.push((state, self.internal_steps(state).iter()));
                    }
                    Some((state, place)) if classes[state as usize] == NONE => {
                        while roots.pop_if(|it| *it > place).is_some() {}
                    }
                    _ => {}
                }
                let Some((state, steps)) = path.last_mut() else { break };
                next = steps.next().map(|it| it.to);
                if next.is_none() {
                    if let Some(place) = roots.pop_if(|it| *it == places[*state as usize]) {
                        open.drain(place as usize..).for_each(|member| classes[member as usize] = count);
                        count += 1;
                    }
                    path.pop();
                }
            }
        }
        classes
    }
}
