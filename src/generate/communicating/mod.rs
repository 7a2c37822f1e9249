//! All paths with one loop, after ConDado: of the product of the machines, or of each part of it.
//!
//! A part's path names only its own machines' handlers. The walker adds what the other machines must do before each,
//! so that every test runs on the whole device.

mod chart;
mod outline;
mod parts;
mod plan;
mod walk;
mod write;

use self::outline::Outline;
use self::walk::Walker;
use self::write::{Writer, sizes};
use super::cover::{Goal, Rules};
use super::{Error, Request, Sink};
use crate::explorer::Graph;
use crate::report::thousands;
use crate::space::{self, Space};
use crate::suite::{Freedom, Statement};

const MOST_PATHS: usize = 200_000;

const FINDS_PATHS: &str = "Each path of states up to its first loop is taken, so a handler whose outputs are wrong \
                           after one such path is found.";
const FINDS_PARTS: &str = "Each path of each machine up to its first loop is taken, and each path of the handlers by \
                           which machines communicate, so a handler whose outputs are wrong after one such path is \
                           found, unless that depends on the state of a machine outside the part.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Product,
    Parts,
}

pub fn paths(graph: &Graph, request: &Request, scope: Scope, out: &mut Sink<'_>) -> Result<(), Error> {
    reject_unsuited(graph, request, scope)?;
    let (outline, freedom) = (Outline::new(&graph.model.machine), Freedom::new(graph));
    let options = space::Options {
        largest_domain: 16,
        keeps_variables_at_outputs: !graph.model.directives.forbidden.is_empty(),
        ..Default::default()
    };
    let space = Space::with(graph, options);
    let mut walker = Walker::new(&outline, &space, Rules::new(&space, &freedom, Goal::Handlers, None));
    let Some(start) = walker.hops(None, None).into_iter().next() else {
        return Err(Error::Unsuited(
            "every way through `init` is forbidden, or is an error in the model".to_owned(),
        ));
    };
    let mut writer = Writer::new(graph, walker, start);
    let statement = |method: &str, finds: &str| Statement {
        method: method.to_owned(),
        finds: finds.to_owned(),
        resets: true,
        observes_silence: true,
    };
    if scope == Scope::Product {
        let part = parts::whole(&outline);
        let chart = writer
            .chart(&part)
            .filter(|it| it.has_at_most(MOST_PATHS))
            .ok_or_else(|| too_many_paths(graph))?;
        out.begin(statement("paths", FINDS_PATHS))?;
        let tests = writer.write_part(&part, &chart, true, out)?;
        out.note(sizes("the model", &chart, tests));
    } else {
        out.begin(statement("communicating", FINDS_PARTS))?;
        parts::apart(&outline).iter().try_for_each(|part| writer.write_small_part(part, out))?;
    }
    writer.write_the_rest(out)
}

fn reject_unsuited(graph: &Graph, request: &Request, scope: Scope) -> Result<(), Error> {
    let problem = match scope {
        Scope::Parts if graph.model.machine.members.len() < 2 => {
            "the model has one machine, which `--method paths` suits"
        }
        _ if request.extra_states.is_some() => {
            "`--extra-states` does not go with a method that takes all paths"
        }
        _ if request.length.is_some() => "`--length` does not go with a method that takes all paths",
        _ => return Ok(()),
    };
    Err(Error::Unsuited(problem.to_owned()))
}

fn too_many_paths(graph: &Graph) -> Error {
    let other = if graph.model.machine.members.len() > 1 { "communicating" } else { "handlers" };
    Error::Unsuited(format!(
        "the model has too many paths: the limit is {}; `--method {other}` suits it",
        thousands(MOST_PATHS as u64)
    ))
}
