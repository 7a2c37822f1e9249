//! Mutants: copies of a model with one small fault each, to measure what a strategy or a suite can find.

mod edit;
mod operators;
mod same;
mod terms;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use self::same::{is_equivalent, is_plainly_equivalent};

use self::edit::Edit;
use self::operators::{Draft, Operators};
use crate::model::{Model, Span, TransitionId, Trigger, did_you_mean};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An output is missing, is another, or has a wrong field
    Output,
    /// A handler goes to the wrong state
    Target,
    /// A condition is wider, narrower or turned round
    Guard,
    /// A number is off by one
    Constant,
    /// A variable, a counter or another machine is not told of a change
    Update,
    /// A timer or an output is too soon or too late, or a timer is not started or stopped
    Timer,
    /// One way into a state leads to a copy of it that has a fault
    Extra,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["output", "target", "guard", "constant", "update", "timer", "extra"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Mutant {
    /// `KIND.STATE.TRIGGER.N`. It outlasts changes to the model's other handlers.
    pub name: String,
    pub kind: Kind,
    pub span: Span,
    /// What the mutant does, as in "leaves out Receipt".
    pub change: String,
    edit: Edit,
}

impl Mutant {
    pub fn applied_to(&self, model: &Model) -> Model {
        let mut mutant = model.clone();
        self.edit.apply(&mut mutant.machine);
        mutant
    }
}

/// In the order of the model's handlers. The same model always gives the same list.
pub fn mutants(model: &Model) -> Vec<Mutant> {
    let (operators, mut all) = (Operators::new(model), Vec::new());
    let mut counts = HashMap::<(Kind, String), u32>::default();
    let handlers = (0..model.machine.transitions.len()).map(|index| Some(TransitionId::new(index)));
    for handler in std::iter::once(None).chain(handlers) {
        let place = handler.map_or_else(|| "init".to_owned(), |id| place(model, id));
        for Draft { kind, span, change, edit } in operators.of(handler) {
            let count = counts.entry((kind, place.clone())).or_default();
            *count += 1;
            all.push(Mutant { name: format!("{}.{place}.{count}", kind.name()), kind, span, change, edit });
        }
    }
    all
}

pub fn find<'a>(all: &'a [Mutant], name: &str) -> Result<&'a Mutant, String> {
    all.iter().find(|it| it.name == name).ok_or_else(|| {
        let hint = did_you_mean(name, all.iter().map(|it| it.name.as_str()));
        let hint = hint.unwrap_or_else(|| "`deltick mutate SPEC --list` names them all".to_owned());
        format!("the model has no mutant `{name}`; {hint}")
    })
}

/// `STATE.TRIGGER`, in letters that need no quotes in a shell.
fn place(model: &Model, handler: TransitionId) -> String {
    let (machine, handler) = (&model.machine, model.transition(handler));
    let trigger = match handler.trigger {
        Trigger::Input(input) => &model.input(input).name,
        Trigger::Timer(timer) => &machine.timers[timer.index()].name,
        Trigger::Signal(signal) => &machine.signals[signal.index()],
        Trigger::When => "when",
        Trigger::May => "may",
    };
    let plain = |name: &str| {
        let words =
            name.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty());
        words.collect::<Vec<_>>().join("-").chars().take(40).collect::<String>()
    };
    format!("{}.{}", plain(&machine.states[handler.state.index()].name), plain(trigger))
}
