//! Takes a method's tests, and hands them on with what the model answers.

use std::hash::BuildHasher;
use std::sync::Arc;

use super::Error;
use crate::explorer::Graph;
use crate::lang::Recipe;
use crate::suite::{Action, Head, Oracle, Statement, Step, Test, Totals, Unplayable, Writer};

/// A long line is written in pieces of about this size.
const PIECE: usize = 1 << 16;

/// Call [`Self::begin`] once, then [`Self::test`] for each test.
pub struct Sink<'a> {
    graph: &'a Graph,
    oracle: Oracle<'a>,
    writer: &'a mut dyn Writer,
    pub(super) statement: Option<Statement>,
    pub(super) totals: Totals,
    /// How many tests can end undecided because the device has a choice.
    pub(super) chancy: u64,
    /// For each action that is a plain input, its entry in a line and the tab after it.
    entries: Vec<Option<Box<[u8]>>>,
    line: Vec<u8>,
    /// The last test, room for the steps of the next, and the digests of those before it that had its name.
    test: Test,
    draft: Vec<Arc<Step>>,
    namesakes: foldhash::HashSet<u64>,
}

pub(super) fn head(graph: &Graph, statement: Statement) -> Head {
    Head { statement, recipe: Recipe::of(&graph.model, graph.quiescence) }
}

impl<'a> Sink<'a> {
    pub(super) fn new(graph: &'a Graph, oracle: Oracle<'a>, writer: &'a mut dyn Writer) -> Self {
        let (totals, entries, line, test, draft, namesakes) = Default::default();
        Self {
            graph,
            oracle,
            writer,
            statement: None,
            totals,
            chancy: 0,
            entries,
            line,
            test,
            draft,
            namesakes,
        }
    }

    pub fn begin(&mut self, statement: Statement) -> Result<(), Error> {
        self.statement = Some(statement.clone());
        Ok(self.writer.head(&head(self.graph, statement))?)
    }

    /// Actions are numbered from 0, in the order in which they first come.
    pub fn action(&mut self, action: Action) -> u32 {
        let number = self.oracle.number(action);
        if number as usize == self.entries.len() {
            let entry = self.oracle.plain(number).and_then(|act| act.entry(&self.graph.model));
            self.entries.push(entry.map(|text| (text + "\t").into_bytes().into()));
        }
        number
    }

    pub fn note(&mut self, text: String) {
        self.totals.notes.push(text);
    }

    /// After [`Error::Unplayable`], nothing of the test has been written and the suite can go on.
    pub fn test(&mut self, name: &str, actions: &[u32]) -> Result<(), Error> {
        let resets = self.statement.as_ref().is_none_or(|it| it.resets);
        let is_plain = |entries: &[Option<_>]| match resets {
            true => actions.iter().all(|&it| entries[it as usize].is_some()),
            // The oracle cannot skip a test that the next goes on from.
            false => entries.iter().all(Option::is_some),
        };
        if let Some(out) = self.writer.lines()
            && is_plain(&self.entries)
        {
            self.line.clear();
            for entry in actions.iter().filter_map(|&it| self.entries[it as usize].as_deref()) {
                if self.line.len() > PIECE {
                    out.write_all(&self.line).map(|()| self.line.clear())?;
                }
                self.line.extend_from_slice(entry);
            }
            self.line.pop();
            self.line.push(b'\n');
            (self.totals.tests, self.totals.inputs) =
                (self.totals.tests + 1, self.totals.inputs + actions.len() as u64);
            return Ok(out.write_all(&self.line)?);
        }
        self.play(name, actions)?;
        self.write()
    }

    /// As [`Self::test`], unless the test is not wanted or has just been written under this name. Says whether it was.
    pub fn test_once(
        &mut self,
        name: &str,
        actions: &[u32],
        is_wanted: impl FnOnce(&Test) -> bool,
    ) -> Result<bool, Error> {
        // Most names come once, and need no digest.
        let is_namesake = self.test.name == name;
        if !is_namesake {
            self.namesakes.clear();
        } else if self.namesakes.is_empty() {
            self.namesakes.insert(self.digest());
        }
        self.play(name, actions)?;
        let is_kept = is_wanted(&self.test) && (!is_namesake || self.namesakes.insert(self.digest()));
        if !is_kept && !is_namesake {
            self.test.name.clear();
        }
        if is_kept { self.write().map(|()| true) } else { Ok(false) }
    }

    fn digest(&self) -> u64 {
        let texts: Vec<&str> = self.test.steps.iter().map(|step| step.text.as_str()).collect();
        foldhash::quality::FixedState::default().hash_one(texts)
    }

    fn play(&mut self, name: &str, actions: &[u32]) -> Result<(), Error> {
        let (number, resets) = (self.totals.tests + 1, self.statement.as_ref().is_none_or(|it| it.resets));
        self.oracle.play(actions, resets, &mut self.draft).map_err(|error| match error {
            Unplayable::At(index) => Error::Unplayable { test: number, step: index + 1 },
            Unplayable::Fault(fault) => Error::Fault(fault),
        })?;
        std::mem::swap(&mut self.test.steps, &mut self.draft);
        self.test.number = number;
        name.clone_into(&mut self.test.name);
        Ok(())
    }

    fn write(&mut self) -> Result<(), Error> {
        (self.totals.tests, self.totals.inputs) = (self.test.number, self.totals.inputs + self.test.inputs());
        self.chancy += u64::from(self.test.needs_choice());
        Ok(self.writer.test(&self.test)?)
    }

    pub(super) fn end(&mut self) -> Result<(), Error> {
        Ok(self.writer.end(&self.totals)?)
    }
}

/// Keeps a suite in memory.
#[derive(Default)]
pub(super) struct Keeper {
    pub tests: Vec<Arc<Test>>,
}

impl Writer for Keeper {
    fn head(&mut self, _: &Head) -> std::io::Result<()> {
        Ok(())
    }

    fn test(&mut self, test: &Test) -> std::io::Result<()> {
        self.tests.push(Arc::new(Test {
            number: test.number,
            name: test.name.clone(),
            steps: test.steps.clone(),
        }));
        Ok(())
    }

    fn end(&mut self, _: &Totals) -> std::io::Result<()> {
        Ok(())
    }
}
