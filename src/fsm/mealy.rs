//! The table of a machine.

use std::ops::Range;

pub type State = u32;
pub type Input = u32;
pub type Output = u32;
pub type Word = Vec<Input>;

const UNDEFINED: (Output, State) = (Output::MAX, State::MAX);

/// A deterministic, possibly partial Mealy machine that starts in state 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mealy {
    states: usize,
    inputs: usize,
    /// By state, then by input.
    steps: Vec<(Output, State)>,
}

impl Mealy {
    /// A machine with no state yet.
    pub fn new(inputs: usize) -> Self {
        Self { states: 0, inputs, steps: Vec::new() }
    }

    /// Adds a state that defines no input.
    pub fn add_state(&mut self) -> State {
        self.steps.extend(std::iter::repeat_n(UNDEFINED, self.inputs));
        self.states += 1;
        self.states as State - 1
    }

    pub fn set(&mut self, state: State, input: Input, output: Output, next: State) {
        let slot = self.slot(state, input);
        self.steps[slot] = (output, next);
    }

    pub fn states(&self) -> usize {
        self.states
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn state_ids(&self) -> Range<State> {
        0..self.states as State
    }

    pub fn input_ids(&self) -> Range<Input> {
        0..self.inputs as Input
    }

    /// The place of a transition in tables of `states() * inputs()` entries.
    #[inline]
    pub fn slot(&self, state: State, input: Input) -> usize {
        state as usize * self.inputs + input as usize
    }

    #[inline]
    pub fn step(&self, state: State, input: Input) -> Option<(Output, State)> {
        Some(self.steps[self.slot(state, input)]).filter(|step| step.1 != UNDEFINED.1)
    }

    #[inline]
    pub fn next(&self, state: State, input: Input) -> Option<State> {
        self.step(state, input).map(|(_, next)| next)
    }

    /// The inputs that a state defines, each with the state that it leads to.
    pub fn moves(&self, state: State) -> impl Iterator<Item = (Input, State)> {
        self.input_ids().filter_map(move |input| Some((input, self.next(state, input)?)))
    }

    pub fn after(&self, state: State, word: &[Input]) -> Option<State> {
        word.iter().try_fold(state, |state, &input| self.next(state, input))
    }

    /// The length of the shortest prefix of `word` that both states define and answer differently.
    pub fn tells_apart(&self, mut a: State, mut b: State, word: &[Input]) -> Option<usize> {
        for (index, &input) in word.iter().enumerate() {
            let (left, right) = (self.step(a, input)?, self.step(b, input)?);
            if left.0 != right.0 {
                return Some(index + 1);
            }
            (a, b) = (left.1, right.1);
        }
        None
    }

    pub fn transitions(&self) -> usize {
        self.steps.iter().filter(|step| step.1 != UNDEFINED.1).count()
    }

    pub fn is_complete(&self) -> bool {
        self.transitions() == self.steps.len()
    }

    /// Makes every undefined input a loop that answers `output`.
    pub fn complete_with(&mut self, output: Output) {
        for (slot, step) in self.steps.iter_mut().enumerate().filter(|(_, step)| step.1 == UNDEFINED.1) {
            *step = (output, (slot / self.inputs) as State);
        }
    }

    /// For each state, the transitions into it, by input and then by source.
    pub(super) fn arrivals(&self) -> Vec<Vec<(Input, State)>> {
        let mut arrivals = vec![Vec::new(); self.states];
        for input in self.input_ids() {
            for state in self.state_ids() {
                if let Some(next) = self.next(state, input) {
                    arrivals[next as usize].push((input, state));
                }
            }
        }
        arrivals
    }

    /// Numbers the states so that two share a number if they define the same inputs and answer them alike.
    pub(super) fn classes_by_output(&self) -> Vec<u32> {
        let mut numbers = foldhash::HashMap::<Vec<Option<Output>>, u32>::default();
        let number = |state| {
            let row = self.input_ids().map(|input| self.step(state, input).map(|step| step.0)).collect();
            let fresh = numbers.len() as u32;
            *numbers.entry(row).or_insert(fresh)
        };
        self.state_ids().map(number).collect()
    }
}
