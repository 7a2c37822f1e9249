//! Running a suite.

use std::cell::RefCell;
use std::path::Path;
use std::sync::{Arc, mpsc};

use super::{Control, Error, Reach, Run};
use crate::driver::Settings;
use crate::explorer::Graph;
use crate::lang::Recipe;
use crate::report::{Executed, Requirements, SuiteReport, Summary, TestResult, counted, thousands};
use crate::suite::play::{Book, Ears, Player, Source};
use crate::suite::{Closing, Head, Reader, Suite};

pub const DEFAULT_RETRIES: u32 = 10;
/// Tests come from the reading thread in batches of about this many steps, of which so many wait.
const BATCH_STEPS: usize = 4096;
const BATCHES: usize = 16;

pub struct Exec<'r> {
    run: &'r Run<'r>,
    /// How often an undecided test is tried again.
    pub retries: u32,
}

/// What a run of tests gave, before it is known whether they were the whole suite.
struct Played {
    summary: Summary,
    report: SuiteReport,
    unreset: u64,
    is_stranded: bool,
}

impl<'r> Exec<'r> {
    /// `run` gives the model, and how the device is to be treated. Its limits of time and steps do not count.
    pub fn new(run: &'r Run<'r>) -> Self {
        Self { run, retries: DEFAULT_RETRIES }
    }

    pub fn of_suite(&self, suite: &Suite, device: impl Reach, control: &Control) -> Result<Executed, Error> {
        let count = Some(suite.tests.len() as u64);
        let played = self.play(&suite.head, &mut suite.tests.iter().cloned(), count, device, control)?;
        Ok(self.conclude(played, &suite.head, Some(&suite.closing)))
    }

    /// The tests are read while they run. A regular file is read once beforehand, so that a mistake in it shows before
    /// the device is touched.
    pub fn of_file(
        &self,
        path: &Path,
        reader: Reader,
        device: impl Reach,
        control: &Control,
    ) -> Result<Executed, Error> {
        let (graph, head) = (self.run.graph(), reader.head.clone());
        let checked = match path.is_file() {
            true => Reader::open(path)?.read(graph, |_| !control.is_interrupted())?,
            false => None,
        };
        let count = checked.as_ref().map(|it| it.totals.tests);
        std::thread::scope(|scope| {
            let (sender, batches) = mpsc::sync_channel(BATCHES);
            let reading = scope.spawn(move || {
                let (mut batch, mut steps) = (Vec::new(), 0);
                let closing = reader.read(graph, |test| {
                    steps += test.steps.len();
                    batch.push(Arc::new(test));
                    steps < BATCH_STEPS || (steps = 0, sender.send(std::mem::take(&mut batch))).1.is_ok()
                });
                let _ = sender.send(batch);
                closing
            });
            let played = self.play(&head, &mut batches.into_iter().flatten(), count, device, control)?;
            let closing = match reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                // What the device did wrong stands, whatever came later in the suite.
                Err(_) if !played.summary.failures.is_empty() => None,
                closing => closing?,
            };
            Ok(self.conclude(played, &head, closing.or(checked).as_ref()))
        })
    }

    fn play(
        &self,
        head: &Head,
        tests: Source<'_>,
        count: Option<u64>,
        mut device: impl Reach,
        control: &Control,
    ) -> Result<Played, Error> {
        let (graph, usual) = (self.run.graph(), self.run.settings());
        let keys = graph.model.key.as_ref().map_or(0, |key| key.ty.range().size());
        let has_reader = keys > 1 && !graph.model.counters.is_empty();
        let wanted = if head.statement.resets {
            count.map_or(u32::MAX, |it| it.clamp(1, u32::MAX.into()) as u32)
        } else {
            1
        };
        let lanes = usual.sessions.min(wanted);
        let lanes = lanes - u32::from(has_reader && i128::from(lanes) == keys);
        let settings = Settings {
            sessions: lanes + u32::from(has_reader),
            duration: None,
            steps: None,
            ..usual.clone()
        };
        let (ears, book) =
            (RefCell::new(Ears::new(graph, lanes)), Book::new(tests, self.retries.saturating_add(1)));
        let player = RefCell::new(Player::new(graph, (&head.statement, book), &ears, lanes, settings.seed));
        let tally = self.run.series(&mut device, control).piloted(&settings, &[&ears], Some(&player))?;
        // Each test has its own verdict, and one that went unjudged has been tried again.
        let requirements = Requirements { outcomes: Vec::new(), most_unjudged: 1.0 };
        let mut summary = Summary::new(graph, &settings, device.name(), &tally, &requirements);
        (summary.job, summary.sessions) = ("exec".to_owned(), lanes);
        let player = player.into_inner();
        let (unreset, is_stranded) = (player.unreset, player.is_stranded);
        Ok(Played { summary, report: player.into_report(count), unreset, is_stranded })
    }

    fn conclude(&self, played: Played, head: &Head, closing: Option<&Closing>) -> Executed {
        let Played { mut summary, report, unreset, is_stranded } = played;
        let mut suite = describe(report, head, closing);
        // How the device is reset makes no difference to what the tests find.
        let mut recipe = Recipe::of(&self.run.graph().model, self.run.graph().quiescence);
        recipe.origin.reading.reset.clone_from(&head.recipe.origin.reading.reset);
        if recipe.hash() != head.recipe.hash() {
            suite.caveats.push("it was made for another model, or for other settings of this one".to_owned());
        }
        if unreset > 0 {
            let tests = counted(unreset as usize, "test");
            suite
                .caveats
                .push(format!("the device cannot be reset, so {tests} began where another had ended"));
        }
        let share = |count: u64| format!("{} of {}", thousands(count), counted(suite.tests as usize, "test"));
        let first = suite.listed.iter().find(|it| it.result == TestResult::Undecided);
        let why = match summary.stopped_by.as_str() {
            _ if is_stranded => {
                ", since no key is left or the device cannot be brought back to its start; give the model a `reset`"
            }
            "interrupted" => ", on request",
            _ if !head.statement.resets && suite.undecided > 0 => ", since each needs the one before",
            _ => "",
        };
        let reasons = [
            closing.and_then(|it| it.gap.clone()),
            (suite.tests == 0).then(|| "the suite holds no test".to_owned()),
            first.map(|it| format!("{} stayed undecided, as {it}", share(suite.undecided))),
            (suite.not_run > 0).then(|| format!("{} did not run{why}", share(suite.not_run))),
            (closing.is_none() && suite.not_run == 0).then(|| "the suite was not read to its end".to_owned()),
        ];
        reasons.into_iter().flatten().for_each(|reason| summary.doubt(reason));
        Executed { summary, suite }
    }
}

fn describe(report: SuiteReport, Head { statement, .. }: &Head, closing: Option<&Closing>) -> SuiteReport {
    const MOST_NOTES: usize = 1000;
    let edited = closing.filter(|it| it.is_edited).map(|_| "it is not as it was generated".to_owned());
    let tests = closing.map_or(0, |it| it.totals.tests).max(report.tests);
    SuiteReport {
        method: statement.method.clone(),
        finds: statement.finds.clone(),
        resets: statement.resets,
        caveats: edited.into_iter().collect(),
        notes: closing.iter().flat_map(|it| &it.totals.notes).take(MOST_NOTES).cloned().collect(),
        not_run: report.not_run + (tests - report.tests),
        tests,
        ..report
    }
}

/// A suite file as a report shows it, with no test run.
pub fn list_suite(graph: &Graph, reader: Reader) -> Result<SuiteReport, Error> {
    let (head, mut first) = (reader.head.clone(), Vec::new());
    let closing = reader.read(graph, |test| {
        first.extend((first.len() < crate::suite::play::MOST_LISTED).then(|| Arc::new(test)));
        true
    })?;
    let count = closing.as_ref().map(|it| it.totals.tests);
    let mut report =
        describe(Book::new(&mut first.into_iter(), 1).into_report(count), &head, closing.as_ref());
    report.caveats.extend(closing.and_then(|it| it.gap));
    Ok(report)
}
