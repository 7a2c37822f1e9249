//! The model files of other tools, DOT and `.aut`, to a [`Model`] and back.
//!
//! A parser gives an [`Automaton`], which is the file's own graph. `machine` and `system` make a model of that.

mod aut;
mod automaton;
mod code;
mod dot;
mod labels;
mod lts;
mod machine;
mod reduce;
mod sets;
mod system;
mod write;

use std::path::Path;

pub use automaton::{Arc, Automaton, Cause, Labels};
pub use labels::unused_options;
pub use lts::{Action, Lts, Step};
pub use sets::{Sets, StateSet};

use crate::model::{Diagnostic, Model, Reading, Span};
use crate::time::Nanos;

/// What the timers of a timed machine count, unless set.
pub const DEFAULT_TIME_UNIT: Nanos = Nanos::millis(1);
/// In bytes, after unpacking.
pub const LARGEST_FILE: u64 = 128 << 20;
pub const MOST_STATES: usize = 1_000_000;
pub const MOST_TRANSITIONS: usize = 2_000_000;
/// In bytes.
const LONGEST_LABEL: usize = 4096;

/// Spans point into file 0.
pub type Parsed<T> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Dot,
    Aut,
}

impl Format {
    /// By the file's ending, before any `.gz`.
    pub fn by_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "dot" | "gv" => Some(Self::Dot),
            "aut" => Some(Self::Aut),
            _ => None,
        }
    }

    /// By how the text begins, or else by the file's ending. `None` for the model language.
    pub fn of(path: &Path, text: &str) -> Option<Self> {
        let by_text =
            if aut::begins(text) { Some(Self::Aut) } else { dot::begins(text).then_some(Self::Dot) };
        by_text.or_else(|| Self::by_name(path))
    }

    pub fn parse(self, text: &str, reading: &Reading) -> Parsed<Automaton> {
        let automaton = match self {
            Self::Dot => dot::automaton(text, reading),
            Self::Aut => aut::automaton(text, reading),
        };
        automaton?.finished(reading)
    }
}

/// A model without sources or origin, named after its file.
pub fn model(automaton: &Automaton, path: &Path, reading: &Reading) -> Parsed<Model> {
    let mut model = if automaton.is_system {
        system::model(automaton, reading)?
    } else {
        machine::model(automaton, reading)?
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".gz");
    model.name = crate::model::printable(name.rsplit_once('.').map_or(name, |(stem, _)| stem));
    Ok(model)
}

fn span(start: usize, end: usize) -> Span {
    Span { file: 0, start: start as u32, end: end as u32 }
}

fn error(at: Span, message: impl Into<String>) -> Box<Diagnostic> {
    Diagnostic::error(message).at(at).into()
}

fn error_with_help(at: Span, message: impl Into<String>, help: impl Into<String>) -> Box<Diagnostic> {
    error(at, message).help(help).into()
}

fn over_limit(at: Span, limit: usize, what: &str) -> Box<Diagnostic> {
    error(at, format!("the model passes the limit of {limit} {what}"))
}

fn probabilistic(at: Span) -> Box<Diagnostic> {
    let help = "a verdict cannot rest on probabilities; write each outcome as a transition of its own";
    error_with_help(at, "this is a probabilistic model, which deltick does not take", help)
}
