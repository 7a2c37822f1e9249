//! A transition system as one side of a comparison.

use super::side::{Alphabet, Observation, Rests, Side, Symbol, Taken};
use crate::import::{Action, Labels, Lts, Sets, StateSet, Step};
use crate::model::Span;

pub struct Table<'a> {
    sets: Sets<'a>,
    /// The symbol of each input and of each output.
    inputs: Vec<Symbol>,
    outputs: Vec<Symbol>,
}

impl<'a> Table<'a> {
    pub fn new(lts: &'a Lts) -> Self {
        Self { sets: Sets::new(lts), inputs: Vec::new(), outputs: Vec::new() }
    }
}

impl Side for Table<'_> {
    fn start(&mut self, alphabet: &mut Alphabet) -> StateSet {
        let lts = self.sets.lts;
        let mut symbols =
            |all: &Labels| all.iter().map(|(line, _)| alphabet.symbol(line, || line.to_owned())).collect();
        (self.inputs, self.outputs) = (symbols(&lts.inputs), symbols(&lts.outputs));
        self.closure(lts.starts.clone())
    }

    fn closure(&mut self, states: Vec<u32>) -> StateSet {
        self.sets.closure(states)
    }

    fn inputs(&mut self, set: &[u32], _: &mut Alphabet) -> Vec<Symbol> {
        let steps = set.iter().flat_map(|&state| self.sets.lts.steps_from(state));
        steps
            .filter_map(|it| {
                if let Action::Input(input) = it.action { Some(self.inputs[input as usize]) } else { None }
            })
            .collect()
    }

    fn after_input(&mut self, set: &[u32], input: Symbol, alphabet: &mut Alphabet) -> Taken {
        let action = self.sets.lts.inputs.find(alphabet.line(input)).map(Action::Input);
        let steps = action.map(|action| self.sets.steps_with(set, action)).unwrap_or_default();
        Taken { after: self.sets.after(&steps), lacking: self.sets.lacking(set, &steps) }
    }

    fn outputs(&mut self, set: &[u32], _: &mut Alphabet) -> Vec<(Symbol, StateSet, Span)> {
        let steps = self.sets.visible_steps(set);
        let by_output = steps.chunk_by(|a, b| a.action == b.action).filter_map(|steps| {
            let Action::Output(output) = steps[0].action else { return None };
            Some((self.outputs[output as usize], self.sets.after(steps), steps[0].span))
        });
        by_output.collect()
    }

    fn after_output(&mut self, set: &StateSet, output: Symbol, alphabet: &mut Alphabet) -> Option<StateSet> {
        let action = self.sets.lts.outputs.find(alphabet.line(output)).map(Action::Output);
        let steps = action.map(|action| self.sets.steps_with(set, action)).unwrap_or_default();
        Some(self.sets.after(&steps))
    }

    fn after_silence(&mut self, set: &[u32]) -> StateSet {
        self.sets.after_silence(set)
    }

    fn rests(&mut self, set: &[u32]) -> Rests {
        let loops = self.sets.silent_steps(set).any(|it| it.action == Action::Delta && it.from == it.to);
        if loops || set.iter().any(|&state| self.sets.is_quiescent(state)) {
            Rests::Surely
        } else {
            Rests::Perhaps
        }
    }

    fn allowed(&mut self, set: &[u32]) -> Vec<Observation> {
        let observation = |it: Step| {
            let Action::Output(output) = it.action else { return None };
            Some(Observation {
                output: Some(self.sets.lts.outputs.text(output).to_owned()),
                span: Some(it.span),
            })
        };
        let steps = set.iter().flat_map(|&state| self.sets.lts.steps_from(state));
        steps.copied().filter_map(observation).collect()
    }

    fn name(&self, set: &[u32]) -> String {
        self.sets.name(set)
    }

    fn work(&self) -> usize {
        self.sets.work
    }
}
