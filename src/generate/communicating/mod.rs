//! All paths with one loop, after ConDado: of the product of the machines, or of each part of it.
//!
//! A part's path names only its own machines' handlers. The walker adds what the other machines must do before each,
//! so that every test runs on the whole device.

mod chart;
mod outline;
mod parts;
mod plan;
mod walk;

use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use self::chart::Chart;
use self::outline::Outline;
use self::parts::Part;
use self::walk::{Effort, Hop, Spot, Walker};
use super::cover::{Goal, Rules, has_choices};
use super::{Error, Request, Sink};
use crate::explorer::Graph;
use crate::model::{TransitionId, Trigger};
use crate::report::{counted, is_to_be_covered, thousands};
use crate::space::{self, Space};
use crate::suite::{Action, Freedom, Statement};

/// The product is refused past this many paths. Past fewer, a part gets a test for each transition instead.
const MOST_PATHS: usize = 200_000;
const MOST_PATHS_OF_PART: usize = 1_000;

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
            .filter(|it| has_at_most(it, MOST_PATHS))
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

fn has_at_most(chart: &Chart, most: usize) -> bool {
    let mut left = most + 1;
    chart.each_path(|_| {
        left -= 1;
        left > 0
    })
}

fn too_many_paths(graph: &Graph) -> Error {
    let other = if graph.model.machine.members.len() > 1 { "communicating" } else { "handlers" };
    Error::Unsuited(format!(
        "the model has too many paths: the limit is {}; `--method {other}` suits it",
        thousands(MOST_PATHS as u64)
    ))
}

fn sizes(name: &str, chart: &Chart, tests: usize) -> String {
    let [states, links, tests] =
        [(chart.states(), "state"), (chart.links.len(), "transition"), (tests, "test")]
            .map(|(count, noun)| counted(count, noun));
    format!("{name}: {states}, {links}, {tests}")
}

struct Writer<'s> {
    graph: &'s Graph,
    walker: Walker<'s>,
    start: Hop,
    has_choices: bool,
    /// For the current part, the moves that take an arrow from a state.
    ways: HashMap<(Spot, usize), Option<Rc<[Hop]>>>,
    /// By the address of a label, which the walker keeps.
    actions: HashMap<*const space::Label, Option<u32>>,
    /// The digests of the current part's tests.
    written: HashSet<u64>,
    taken: HashSet<TransitionId>,
    cut_paths: usize,
}

impl<'s> Writer<'s> {
    fn new(graph: &'s Graph, walker: Walker<'s>, start: Hop) -> Self {
        let (ways, actions, written, taken) = Default::default();
        Self {
            graph,
            walker,
            start,
            has_choices: has_choices(graph),
            ways,
            actions,
            written,
            taken,
            cut_paths: 0,
        }
    }

    fn chart(&mut self, part: &Part) -> Option<Chart> {
        Chart::new(&mut self.walker, part, self.start.to)
    }

    fn write_small_part(&mut self, part: &Part, out: &mut Sink<'_>) -> Result<(), Error> {
        let Some(chart) = self.chart(part) else {
            out.note(format!("{}: too large for its paths, so only its handlers are taken", part.name));
            return Ok(());
        };
        let takes_all = has_at_most(&chart, MOST_PATHS_OF_PART);
        let tests = self.write_part(part, &chart, takes_all, out)?;
        let remark =
            if takes_all { "" } else { "; it has too many paths, so there is a test for each transition" };
        out.note(sizes(&part.name, &chart, tests) + remark);
        Ok(())
    }

    /// Returns the number of tests.
    fn write_part(
        &mut self,
        part: &Part,
        chart: &Chart,
        takes_all: bool,
        out: &mut Sink<'_>,
    ) -> Result<usize, Error> {
        self.ways.clear();
        self.written.clear();
        let (mut tests, mut result) = (0, Ok(()));
        let visit = |path: &[usize]| {
            let test = self.follow(part, chart, path);
            result = self
                .write(&format!("{} {}", part.name, tests + 1), test, out)
                .map(|is_new| tests += usize::from(is_new));
            result.is_ok()
        };
        _ = if takes_all { chart.each_path(visit) } else { chart.each_link(visit) };
        result.map(|()| tests)
    }

    /// The moves of a path and its way back, as far as data and timers allow them. With each goes the handler that it
    /// is there for, if that is one of the path's.
    fn follow(&mut self, part: &Part, chart: &Chart, path: &[usize]) -> Vec<(Hop, Option<TransitionId>)> {
        let (mut links, mut test) = (path.to_vec(), vec![(self.start.clone(), None)]);
        chart.close(&mut links);
        for (index, arrow) in links.into_iter().map(|it| chart.links[it].arrow).enumerate() {
            let here = test[test.len() - 1].0.to;
            let find = || self.walker.toward(here, arrow, &part.machines, Effort::Brief).map(Rc::from);
            let Some(way) = self.ways.entry((here, arrow)).or_insert_with(find) else {
                self.cut_paths += usize::from(index < path.len());
                break;
            };
            test.extend(aimed(way, self.walker.outline.arrows[arrow].handler));
        }
        test
    }

    /// Returns false for a test that the part has already, or that cannot be played.
    fn write(
        &mut self,
        name: &str,
        mut test: Vec<(Hop, Option<TransitionId>)>,
        out: &mut Sink<'_>,
    ) -> Result<bool, Error> {
        let Some(ending) = self.walker.finish(test[test.len() - 1].0.to) else {
            self.cut_paths += 1;
            return Ok(false);
        };
        test.extend(ending.into_iter().map(|hop| (hop, None)));
        let mut actions = Vec::with_capacity(test.len());
        for (Hop { label, .. }, handler) in &test {
            actions.extend(
                *self
                    .actions
                    .entry(Rc::as_ptr(label))
                    .or_insert_with(|| Action::of(label).map(|it| out.action(it))),
            );
            actions.extend(handler.filter(|_| self.has_choices).map(|it| out.action(Action::Took(it))));
        }
        if !self.written.insert(foldhash::quality::FixedState::default().hash_one(&actions)) {
            return Ok(false);
        }
        match out.test(name, &actions) {
            Ok(()) => self.taken.extend(test.iter().flat_map(|it| it.0.label.handlers())),
            Err(Error::Unplayable { .. } | Error::Fault(_)) => {
                self.cut_paths += 1;
                return Ok(false);
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// A handler that data keeps closed until some loop has been taken several times lies on no path.
    fn write_the_rest(&mut self, out: &mut Sink<'_>) -> Result<(), Error> {
        let (model, outline, cut_paths) = (&self.graph.model, self.walker.outline, self.cut_paths);
        let is_wanted = |at: &usize| {
            is_to_be_covered(model, outline.arrows[*at].handler.index())
                && outline.arrows[*at].trigger != Trigger::May
        };
        let wanted: Vec<usize> = (0..outline.arrows.len()).filter(is_wanted).collect();
        let mut further = 0;
        for &arrow in &wanted {
            let handler = outline.arrows[arrow].handler;
            if !self.taken.contains(&handler)
                && let Some(way) = self.walker.toward(self.start.to, arrow, &[], Effort::Full)
            {
                let test = [(self.start.clone(), None)].into_iter().chain(aimed(&way, handler)).collect();
                further += usize::from(self.write(&model.describe(handler), test, out)?);
            }
        }
        if further > 0 {
            out.note(format!("{} for handlers that lie on no path", counted(further, "further test")));
        }
        if cut_paths > 0 {
            out.note(format!(
                "{} could not be taken to the end, for its data or its timers",
                counted(cut_paths, "path")
            ));
        }
        let missed =
            wanted.into_iter().map(|it| outline.arrows[it].handler).filter(|&it| self.taken.insert(it));
        missed.for_each(|handler| out.note(format!("not reached: {}", model.describe(handler))));
        Ok(())
    }
}

fn aimed(way: &[Hop], handler: TransitionId) -> impl Iterator<Item = (Hop, Option<TransitionId>)> {
    way.iter().cloned().zip(1..).map(move |(hop, count)| (hop, (count == way.len()).then_some(handler)))
}
