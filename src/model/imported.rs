//! What is kept of a model that came from another tool's file, and how the user wants that file read.

use serde::{Deserialize, Serialize};

use super::{Diagnostic, InputId};
use crate::time::Nanos;

#[derive(Clone, Debug, Default)]
pub struct Imported {
    /// Whether it is a transition system, and no machine.
    pub is_system: bool,
    /// As the file has them.
    pub states: usize,
    pub transitions: usize,
    /// The input that takes the device back to its start. No handler takes it.
    pub reset: Option<InputId>,
    pub warnings: Vec<Diagnostic>,
    /// Why the model cannot go on a link, if nothing says which labels are inputs.
    pub undirected: Option<Diagnostic>,
}

/// The lists hold labels, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    /// The line that resets the device, which does not answer it.
    pub reset: Option<String>,
    /// The outputs that stand for silence.
    pub silent: Vec<String>,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub internal: Vec<String>,
    /// Whether the `?` and `!` of a label travel with it.
    pub keeps_marks: bool,
    /// Whether an input is specified only where every state that the device may be in takes it.
    pub is_uioco: bool,
    /// What the timers of a timed machine count.
    #[serde(rename = "time_unit_ns")]
    pub time_unit: Option<Nanos>,
}

impl Reading {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Each list with its option.
    pub fn lists(&self) -> [(&'static str, &[String]); 4] {
        [
            ("--silent", &self.silent),
            ("--inputs", &self.inputs),
            ("--outputs", &self.outputs),
            ("--internal", &self.internal),
        ]
    }

    /// These options, and those of `other` where none is given.
    pub fn or(self, other: Self) -> Self {
        let list = |ours: Vec<String>, theirs| if ours.is_empty() { theirs } else { ours };
        Self {
            reset: self.reset.or(other.reset),
            silent: list(self.silent, other.silent),
            inputs: list(self.inputs, other.inputs),
            outputs: list(self.outputs, other.outputs),
            internal: list(self.internal, other.internal),
            keeps_marks: self.keeps_marks || other.keeps_marks,
            is_uioco: self.is_uioco || other.is_uioco,
            time_unit: self.time_unit.or(other.time_unit),
        }
    }
}
