//! Finds the inputs and values that lead to a violation, a purpose or a coverage task, and those that must be avoided.
//!
//! A search runs the model with unknown fields, so it needs no small domains, and it stops at a budget, so it needs no
//! small model. What it finds only guides the tester: verdicts come from the judge alone.

mod avoid;
mod events;
mod facts;
mod frame;
mod moves;
mod plan;
mod reach;
mod routes;
mod search;
mod walker;

use smallvec::SmallVec;

pub use self::avoid::{Keeper, Lead};
pub use self::plan::{Action, Plan, Step};
pub use self::routes::{Listing, Route, Routes, Wishes, outcomes_outside_forbidden};
pub use self::search::{Budget, Chart, Search};

use self::reach::Reach;
use crate::explorer::Graph;
use crate::model::{Event, Model, Observer, Value};

/// Tells the finds of one quest apart. For a cover it is the task.
pub type Key = SmallVec<[Value; 4]>;

/// What the key of a property's find begins with: the model itself violates it there, or one fault would.
pub const VIOLATION: Value = 0;
pub const BRINK: Value = 1;

/// Each index is among those of its kind in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Violation(usize),
    Purpose(usize),
    Cover(usize),
    Outcomes,
    /// Any output, which shows that the device is there.
    Answer,
}

/// What a search looks for.
#[derive(Debug)]
pub struct Quest {
    pub goal: Goal,
    /// The properties that it follows. It keeps from violating them, unless that is its goal.
    pub properties: std::ops::Range<usize>,
    reach: Reach,
}

impl Quest {
    pub fn new(graph: &Graph, goal: Goal, avoids_violations: bool) -> Self {
        let all = &graph.model.directives;
        let properties = match goal {
            Goal::Violation(at) => at..at + 1,
            _ => 0..if avoids_violations { all.properties.len() } else { 0 },
        };
        let reach = match goal {
            Goal::Violation(at) => Reach::new(graph, &all.properties[at]),
            Goal::Purpose(at) => Reach::new(graph, &all.purposes[at]),
            _ => Reach::default(),
        };
        Self { goal, properties, reach }
    }

    /// Its properties, then its purpose.
    fn observers<'m>(&self, model: &'m Model) -> impl Iterator<Item = &'m Observer> {
        let purpose =
            if let Goal::Purpose(at) = self.goal { Some(&model.directives.purposes[at]) } else { None };
        model.directives.properties[self.properties.clone()].iter().chain(purpose)
    }

    /// Where one of its observers stands among those of a run with these wishes.
    pub fn place_of(&self, observer: usize, model: &Model, wishes: &Wishes) -> usize {
        let purpose = wishes.purposes.iter().position(|&it| self.goal == Goal::Purpose(it));
        self.properties
            .clone()
            .nth(observer)
            .unwrap_or(model.directives.properties.len() + purpose.unwrap_or(0))
    }

    /// The frame of the observer whose conclusion is the goal.
    fn focus(&self) -> Option<usize> {
        match self.goal {
            Goal::Violation(_) => Some(1),
            Goal::Purpose(_) => Some(self.properties.len() + 1),
            _ => None,
        }
    }

    /// Whether an event can matter to it anywhere.
    fn watches(&self, model: &Model, event: Event) -> bool {
        let cover =
            if let Goal::Cover(at) = self.goal { Some(&model.directives.covers[at].situation) } else { None };
        self.observers(model).flat_map(|it| &it.states).flat_map(|it| &it.rules).any(|it| it.event == event)
            || model
                .directives
                .forbidden
                .iter()
                .chain(cover)
                .filter_map(|it| it.path())
                .any(|it| it.heeds(event))
    }
}
