//! Which tests are still to be tried, and what has become of the others.

use std::collections::{BTreeMap, VecDeque};
use std::iter::Peekable;
use std::path::PathBuf;
use std::sync::Arc;

use crate::report::{SuiteReport, TestReport, TestResult};
use crate::suite::Test;
use crate::wire::Key;

/// So many tests are listed from the start of a suite, and as many again of those that did not pass.
pub const MOST_LISTED: usize = 1000;
/// How many passed tests are remembered, for outputs that come under their keys afterwards.
const MOST_RECENT: usize = 1 << 16;
const SHOWN_STEPS: usize = 16;
const LONGEST_STEP: usize = 300;

pub type Source<'a> = &'a mut dyn Iterator<Item = Arc<Test>>;

#[derive(Clone)]
pub struct Attempt {
    pub test: Arc<Test>,
    /// In the suite, from 0.
    pub position: u64,
    /// With this one.
    pub tries: u32,
}

/// Where and why a test did not pass.
#[derive(Clone, Default)]
pub struct Setback {
    pub step: Option<usize>,
    pub reason: String,
    pub trace: Option<PathBuf>,
}

pub struct Book<'a> {
    source: Peekable<Source<'a>>,
    taken: u64,
    /// Those that get another try, each with what came of the last.
    waiting: VecDeque<Attempt>,
    setbacks: BTreeMap<u64, (u32, Setback)>,
    pub most_tries: u32,
    report: SuiteReport,
    listed: BTreeMap<u64, (Attempt, TestResult, Option<Setback>)>,
    listed_setbacks: usize,
    recent: VecDeque<(Key, Attempt)>,
}

impl<'a> Book<'a> {
    pub fn new(source: Source<'a>, most_tries: u32) -> Self {
        let (waiting, setbacks, report, listed, recent) = Default::default();
        Self {
            source: source.peekable(),
            taken: 0,
            waiting,
            setbacks,
            most_tries,
            report,
            listed,
            listed_setbacks: 0,
            recent,
        }
    }

    pub fn has_more(&mut self) -> bool {
        !self.waiting.is_empty() || self.source.peek().is_some()
    }

    #[inline]
    pub fn take(&mut self) -> Option<Attempt> {
        self.waiting.pop_front().or_else(|| {
            let test = self.source.next()?;
            self.taken += 1;
            Some(Attempt { test, position: self.taken - 1, tries: 1 })
        })
    }

    /// For one that has not had its try.
    pub fn put_back(&mut self, attempt: Attempt) {
        self.waiting.push_front(attempt);
    }

    #[inline]
    pub fn pass(&mut self, attempt: Attempt, key: Key) {
        self.close(&attempt, TestResult::Passed, None);
        if self.recent.len() == MOST_RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back((key, attempt));
    }

    pub fn fail(&mut self, attempt: &Attempt, setback: Setback) {
        self.close(attempt, TestResult::Failed, Some(setback));
    }

    /// Fails the last test that passed under this key.
    pub fn fail_after_all(&mut self, key: Key, setback: Setback) {
        let found = self.recent.iter().rposition(|it| it.0 == key);
        if let Some((_, attempt)) = found.and_then(|at| self.recent.remove(at)) {
            self.report.passed -= 1;
            self.report.retries -= u64::from(attempt.tries - 1);
            self.fail(&attempt, setback);
        }
    }

    pub fn leave_undecided(&mut self, attempt: Attempt, setback: Setback, can_repeat: bool) {
        if can_repeat && attempt.tries < self.most_tries {
            self.setbacks.insert(attempt.position, (attempt.tries, setback));
            self.waiting.push_back(Attempt { tries: attempt.tries + 1, ..attempt });
        } else {
            self.close(&attempt, TestResult::Undecided, Some(setback));
        }
    }

    #[inline]
    fn close(&mut self, attempt: &Attempt, result: TestResult, setback: Option<Setback>) {
        *self.report.count_of(result) += 1;
        if attempt.tries > 1 {
            self.report.retries += u64::from(attempt.tries - 1);
            self.setbacks.remove(&attempt.position);
        }
        // A failure is listed however many tests were undecided.
        let room = if result == TestResult::Failed { MOST_LISTED } else { MOST_LISTED / 2 };
        let is_news = setback.is_some() && self.listed_setbacks < room;
        self.listed_setbacks += usize::from(is_news);
        if is_news || attempt.position < MOST_LISTED as u64 {
            self.listed.insert(attempt.position, (attempt.clone(), result, setback));
        }
    }

    /// If the suite is known to hold `count` tests, the first of those that were not run are listed too.
    pub fn into_report(mut self, count: Option<u64>) -> SuiteReport {
        while !self.waiting.is_empty() || count.is_some() && self.taken < MOST_LISTED as u64 {
            let Some(attempt) = self.take() else { break };
            match self.setbacks.remove(&attempt.position) {
                Some((tries, setback)) => {
                    self.close(&Attempt { tries, ..attempt }, TestResult::Undecided, Some(setback))
                }
                None => self.close(&Attempt { tries: 0, ..attempt }, TestResult::NotRun, None),
            }
        }
        let tests = count.unwrap_or(0).max(self.taken);
        let not_run = self.report.not_run + (tests - self.taken);
        SuiteReport {
            tests,
            not_run,
            listed: self.listed.into_values().map(listing).collect(),
            ..self.report
        }
    }
}

/// A long test is shown from its start, or up to the step that did not pass.
fn listing(
    (Attempt { test, tries, .. }, result, setback): (Attempt, TestResult, Option<Setback>),
) -> TestReport {
    let step = setback.as_ref().and_then(|it| it.step);
    let first = step.map_or(0, |step| (step + 2).saturating_sub(SHOWN_STEPS));
    let last = test.steps.len().min(first + SHOWN_STEPS);
    let mut steps = if first > 1 { format!("… {} steps\n", first - 1) } else { String::new() };
    for text in test.steps[first.min(last)..last].iter().map(|step| &step.text) {
        let shown = &text[..text.floor_char_boundary(LONGEST_STEP)];
        steps.extend([shown, if shown.len() < text.len() { "…\n" } else { "" }]);
    }
    if last < test.steps.len() {
        steps += &format!("… {} more steps\n", test.steps.len() - last);
    }
    let (reason, trace) = setback.map(|it| (it.reason, it.trace)).unzip();
    let trace = trace.flatten().map(|path| path.to_string_lossy().into_owned());
    let name = test.name[..test.name.floor_char_boundary(LONGEST_STEP)].to_owned();
    TestReport { number: test.number, name, result, tries, inputs: test.inputs(), step, reason, trace, steps }
}
