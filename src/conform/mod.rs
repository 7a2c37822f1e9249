//! Decides whether one model conforms to another, by ioco or uioco.
//!
//! The search follows each trace of the specification through both models, as a set of states in each.

mod explored;
mod places;
mod search;
mod side;
mod table;
mod times;

pub use search::{Difference, Event};
pub use side::Observation;

use self::explored::Explored;
use self::side::{Alphabet, Role, Side};
use self::table::Table;
use crate::explorer::Graph;
use crate::import::Lts;
use crate::space::{Options, Space};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    /// An input is specified where some possible state takes it
    #[default]
    Ioco,
    /// An input is specified where every possible state takes it
    Uioco,
}

/// A model to compare.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A file's own graph.
    Table(&'a Lts),
    /// A model with data or timers, whose states are found on the way.
    Graph(&'a Graph),
}

#[derive(Debug, Default)]
pub struct Comparison {
    /// How many pairs of sets were looked at.
    pub pairs: usize,
    /// A shortest one.
    pub difference: Option<Difference>,
    /// Why the models may differ although no difference was found, or may not although one was.
    pub doubts: Vec<String>,
    /// Whether either model has timers.
    pub is_timed: bool,
}

/// Unless `ignores_times`, times that differ are a doubt.
pub fn compare(
    implementation: Subject<'_>,
    specification: Subject<'_>,
    relation: Relation,
    ignores_times: bool,
) -> Comparison {
    let search = |role| {
        with_side(implementation, role, |ours| {
            with_side(specification, Role::Specification, |theirs| {
                search::search(ours, theirs, relation, &mut Alphabet::default())
            })
        })
    };
    let has_timers = |it| matches!(it, Subject::Graph(graph) if !graph.model.machine.timers.is_empty());
    let mut found = Comparison {
        is_timed: has_timers(implementation) || has_timers(specification),
        ..search(Role::Implementation)
    };
    if found.difference.is_some() {
        // Without time, an implementation can do more than it really can. A run with real times has to show it too.
        if matches!(implementation, Subject::Graph(_)) {
            match search(Role::Witness) {
                real @ Comparison { difference: Some(_), .. } => {
                    found = Comparison { is_timed: found.is_timed, ..real }
                }
                _ => found.doubts.push(
                    "this difference rests on times or counters, and was not confirmed with real ones"
                        .to_owned(),
                ),
            }
        }
    } else if let (Subject::Graph(ours), Subject::Graph(theirs), false) =
        (implementation, specification, ignores_times)
    {
        found.doubts.extend(times::difference(ours, theirs));
    }
    found
}

fn with_side<T>(subject: Subject<'_>, role: Role, then: impl FnOnce(&mut dyn Side) -> T) -> T {
    match subject {
        Subject::Table(lts) => then(&mut Table::new(lts)),
        Subject::Graph(graph) => {
            let options = Options {
                all_orders: true,
                fills_open_fields: role != Role::Specification,
                ..Options::default()
            };
            then(&mut Explored::new(&Space::with(graph, options), role))
        }
    }
}
