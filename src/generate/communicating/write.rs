//! Turns the paths of a part into tests of the whole device.

use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::chart::Chart;
use super::parts::Part;
use super::walk::{Effort, Hop, Spot, Walker};
use crate::explorer::Graph;
use crate::generate::cover::has_choices;
use crate::generate::{Error, Sink};
use crate::model::{TransitionId, Trigger};
use crate::report::{counted, is_to_be_covered};
use crate::space::Label;
use crate::suite::Action;

/// A part with more paths gets a test for each transition instead.
const MOST_PATHS_OF_PART: usize = 1_000;

pub struct Writer<'s> {
    graph: &'s Graph,
    walker: Walker<'s>,
    start: Hop,
    has_choices: bool,
    /// For the current part, the moves that take an arrow from a state.
    ways: HashMap<(Spot, usize), Option<Rc<[Hop]>>>,
    /// By the address of a label, which the walker keeps.
    actions: HashMap<*const Label, Option<u32>>,
    /// The digests of the current part's tests.
    written: HashSet<u64>,
    taken: HashSet<TransitionId>,
    cut_paths: usize,
}

impl<'s> Writer<'s> {
    pub fn new(graph: &'s Graph, walker: Walker<'s>, start: Hop) -> Self {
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

    pub fn chart(&mut self, part: &Part) -> Option<Chart> {
        Chart::new(&mut self.walker, part, self.start.to)
    }

    pub fn write_small_part(&mut self, part: &Part, out: &mut Sink<'_>) -> Result<(), Error> {
        let Some(chart) = self.chart(part) else {
            out.note(format!("{}: too large for its paths, so only its handlers are taken", part.name));
            return Ok(());
        };
        let takes_all = chart.has_at_most(MOST_PATHS_OF_PART);
        let tests = self.write_part(part, &chart, takes_all, out)?;
        let remark =
            if takes_all { "" } else { "; it has too many paths, so there is a test for each transition" };
        out.note(sizes(&part.name, &chart, tests) + remark);
        Ok(())
    }

    /// Returns the number of tests.
    pub fn write_part(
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
    pub fn write_the_rest(&mut self, out: &mut Sink<'_>) -> Result<(), Error> {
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

pub fn sizes(name: &str, chart: &Chart, tests: usize) -> String {
    let [states, links, tests] =
        [(chart.states(), "state"), (chart.links.len(), "transition"), (tests, "test")]
            .map(|(count, noun)| counted(count, noun));
    format!("{name}: {states}, {links}, {tests}")
}
