//! What the search asks of each of the two models.

use crate::import::{Labels, StateSet};
use crate::model::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Specification,
    Implementation,
    /// An implementation that does only what it surely can: its timers keep their lengths, and no counter is read.
    Witness,
}

/// A line of text, by its number in the [`Alphabet`].
pub type Symbol = u32;

/// The messages of both models, which are the same if their lines are.
#[derive(Default)]
pub struct Alphabet {
    lines: Labels,
    /// Without secrets.
    shown: Vec<String>,
}

impl Alphabet {
    pub fn symbol(&mut self, line: &str, shown: impl FnOnce() -> String) -> Symbol {
        let symbol = self.lines.number(line, Span::default());
        if symbol as usize == self.shown.len() {
            self.shown.push(shown());
        }
        symbol
    }

    pub fn line(&self, symbol: Symbol) -> &str {
        self.lines.text(symbol)
    }

    pub fn shown(&self, symbol: Symbol) -> &str {
        &self.shown[symbol as usize]
    }

    /// For a line that one model gave, and in which the other sees a secret.
    pub fn show_as(&mut self, symbol: Symbol, text: String) {
        self.shown[symbol as usize] = text;
    }
}

/// An output, or silence, with the place in the model that allows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    pub output: Option<String>,
    pub span: Option<Span>,
}

pub struct Taken {
    /// Where the input leads. It is empty if no state takes it.
    pub after: StateSet,
    /// The states that cannot take it, even after internal steps, and are not in the middle of a reaction.
    pub lacking: Vec<u32>,
}

/// Whether a set can stay silent for good.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rests {
    Never,
    Perhaps,
    Surely,
}

pub trait Side {
    fn start(&mut self, alphabet: &mut Alphabet) -> StateSet;
    fn closure(&mut self, states: Vec<u32>) -> StateSet;
    /// The inputs that are worth trying. The set may take others.
    fn inputs(&mut self, set: &[u32], alphabet: &mut Alphabet) -> Vec<Symbol>;
    fn after_input(&mut self, set: &[u32], input: Symbol, alphabet: &mut Alphabet) -> Taken;
    fn outputs(&mut self, set: &[u32], alphabet: &mut Alphabet) -> Vec<(Symbol, StateSet, Span)>;
    /// `None` if that cannot be told.
    fn after_output(&mut self, set: &StateSet, output: Symbol, alphabet: &mut Alphabet) -> Option<StateSet>;
    fn after_silence(&mut self, set: &[u32]) -> StateSet;
    fn rests(&mut self, set: &[u32]) -> Rests;
    /// The outputs, as a reader would want them.
    fn allowed(&mut self, set: &[u32]) -> Vec<Observation>;
    fn name(&self, set: &[u32]) -> String;
    /// How many states and steps have been looked at.
    fn work(&self) -> usize;

    /// Whether silence only lets timers run down, and so brings nothing that waiting for them would not.
    fn only_waits_in_silence(&self) -> bool {
        false
    }

    /// Whether moves were lost, so that a set may lack states.
    fn has_gaps(&self) -> bool {
        false
    }

    /// What has been left out so far.
    fn doubts(&self) -> Vec<String> {
        Vec::new()
    }
}
