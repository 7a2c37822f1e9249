//! Fixed tests that can be reviewed, stored, exported and run.
//!
//! A method says what a test does, as [`Action`]s. The [`Oracle`] adds what the model answers, which gives a [`Test`].

mod clocks;
mod fill;
mod freedom;
mod oracle;
mod pattern;
pub(crate) mod play;
mod read;
pub mod ttcn;
mod ways;
mod wording;
mod write;

use std::sync::Arc;

pub use clocks::Clocks;
pub use fill::Filler;
pub use freedom::Freedom;
pub use oracle::{Oracle, Unplayable};
pub use pattern::Pattern;
pub use read::{Closing, Error, Reader};
pub(crate) use ways::{Place, Way, Ways};
pub use write::{Format, Writer};

use crate::lang::Recipe;
use crate::model::{InputId, OutputId, Span, Store, TimerId, TransitionId, Trigger};
use crate::space::Label;
use crate::time::Nanos;

/// The version of suite files, and of their JSON.
pub const VERSION: u32 = 1;

/// What a method claims for its suite.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statement {
    pub method: String,
    /// What the suite is sure to find.
    pub finds: String,
    /// Otherwise each test goes on where the last one ended.
    pub resets: bool,
    /// Whether the tester listens after each input that gets no output.
    pub observes_silence: bool,
}

#[derive(Clone, Debug)]
pub struct Head {
    pub statement: Statement,
    pub recipe: Recipe,
}

/// One thing that a method has a test do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Without `fields`, values are found that take `handler`, or any handler.
    Send {
        input: InputId,
        fields: Option<Store>,
        handler: Option<TransitionId>,
    },
    Wait(Nanos),
    /// Waits until the timer has expired.
    Await(TimerId),
    /// Waits for as long as the timer is sure not to expire.
    Before(TimerId),
    /// Where the device has a choice, the action before counts only if it took this handler.
    Took(TransitionId),
    /// The same if it gave these outputs, or unless `is_strict` others that lead to the same state.
    Heard {
        outputs: Vec<(OutputId, Store)>,
        is_strict: bool,
    },
}

/// What the tester does in a step.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Act {
    /// Nothing: the device may speak first.
    Start,
    /// Open fields get values that take `handler`.
    Send {
        input: Pattern,
        handler: Option<Span>,
    },
    Wait(Nanos),
    Await(TimerId),
    Before(TimerId),
}

/// All that the device emits in one step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Response {
    pub outputs: Vec<Pattern>,
    pub is_unordered: bool,
}

#[derive(Debug)]
pub struct Step {
    pub act: Act,
    /// The test goes on after any one of these. Never empty.
    pub expected: Vec<Response>,
    /// What the model also allows, though the test cannot go on after it.
    pub detours: Vec<Response>,
    /// Its lines in a suite file.
    pub text: String,
    /// Known only while the suite is generated. It is for exports, which have no judge.
    pub timing: Timing,
}

/// As if the steps before had taken no time but their waits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Timing {
    /// How long the step's wait lasts at least and at most.
    pub wait: [Nanos; 2],
    /// How long its outputs can take after that.
    pub patience: Nanos,
    /// How long no timer can expire, from the step's start and from its end. Heartbeats do not count.
    pub calm: [Nanos; 2],
    /// Whether a `may` that changes something is enabled at its start or at its end.
    pub has_may: bool,
}

#[derive(Debug, Default)]
pub struct Test {
    pub number: u64,
    pub name: String,
    /// The first is [`Act::Start`].
    pub steps: Vec<Arc<Step>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub tests: u64,
    pub inputs: u64,
    /// What the method has to remark, such as the tasks that it could not cover.
    pub notes: Vec<String>,
}

/// A whole suite in memory.
#[derive(Clone, Debug)]
pub struct Suite {
    pub head: Head,
    pub tests: Vec<Arc<Test>>,
    pub closing: Closing,
}

impl Action {
    /// What the tester does to bring a move about, if anything.
    pub fn of(label: &Label) -> Option<Self> {
        match label.trigger? {
            Trigger::Input(input) => {
                Some(Self::Send { input, fields: Some(label.fields.clone()), handler: label.transition })
            }
            Trigger::Timer(timer) => Some(Self::Await(timer)),
            _ => None,
        }
    }

    pub fn send(input: InputId, fields: Store) -> Self {
        Self::Send { input, fields: Some(fields), handler: None }
    }
}

impl Timing {
    /// What holds of either way through a step.
    fn or(self, other: Self) -> Self {
        Self {
            wait: [self.wait[0].min(other.wait[0]), self.wait[1].max(other.wait[1])],
            patience: self.patience.max(other.patience),
            calm: [0, 1].map(|at| self.calm[at].min(other.calm[at])),
            has_may: self.has_may || other.has_may,
        }
    }
}

impl Test {
    /// Whether a correct device can keep it from being finished.
    pub fn needs_choice(&self) -> bool {
        let is_exposed = |step: &Step| step.timing.has_may && step.timing.wait[1] > Nanos::ZERO;
        self.steps.iter().any(|step| !step.detours.is_empty() || is_exposed(step))
    }

    pub fn inputs(&self) -> u64 {
        self.steps.iter().filter(|step| matches!(step.act, Act::Send { .. })).count() as u64
    }
}

impl Suite {
    pub fn inputs(&self) -> u64 {
        self.closing.totals.inputs
    }
}
