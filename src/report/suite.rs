//! A suite, and what became of its tests.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{Summary, Verdict, one_line, thousands};

const SHOWN_TESTS: usize = 10;

/// The result of `exec`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Executed {
    #[serde(flatten)]
    pub summary: Summary,
    pub suite: SuiteReport,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SuiteReport {
    pub method: String,
    /// What it is sure to find, if there are no `caveats`.
    pub finds: String,
    pub caveats: Vec<String>,
    pub resets: bool,
    pub notes: Vec<String>,
    pub tests: u64,
    pub passed: u64,
    pub failed: u64,
    pub undecided: u64,
    pub not_run: u64,
    /// The tries beyond each test's first.
    pub retries: u64,
    /// The first tests, and the first of the others that did not pass.
    pub listed: Vec<TestReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestResult {
    Passed,
    Failed,
    Undecided,
    NotRun,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestReport {
    pub number: u64,
    pub name: String,
    pub result: TestResult,
    pub tries: u32,
    pub inputs: u64,
    /// The input or wait, from 1, at which it did not pass. It is 0 before the first, and `None` after the last.
    pub step: Option<usize>,
    pub reason: Option<String>,
    pub trace: Option<String>,
    /// As the suite has them. A long test is cut.
    pub steps: String,
}

impl TestResult {
    pub fn name(self) -> &'static str {
        ["passed", "failed", "undecided", "not run"][self as usize]
    }

    pub fn is_setback(self) -> bool {
        matches!(self, Self::Failed | Self::Undecided)
    }
}

impl SuiteReport {
    pub fn count_of(&mut self, result: TestResult) -> &mut u64 {
        match result {
            TestResult::Passed => &mut self.passed,
            TestResult::Failed => &mut self.failed,
            TestResult::Undecided => &mut self.undecided,
            TestResult::NotRun => &mut self.not_run,
        }
    }

    /// `120 passed, 1 failed, 10 not run`
    pub fn counts(&self) -> String {
        let all = [
            (self.passed, "passed"),
            (self.failed, "failed"),
            (self.undecided, "undecided"),
            (self.not_run, "not run"),
        ];
        let shown = all.iter().filter(|(count, name)| *count > 0 || *name == "passed");
        shown.map(|(count, name)| format!("{} {name}", thousands(*count))).collect::<Vec<_>>().join(", ")
    }

    /// What it is sure to find, or why that does not hold.
    pub fn assurance(&self) -> String {
        match &self.caveats[..] {
            [] => self.finds.clone(),
            caveats => format!("What the suite says that it finds may not hold: {}.", caveats.join("; ")),
        }
    }
}

impl TestReport {
    pub fn title(&self) -> String {
        format!("test {} {}", self.number, self.name).trim_end().to_owned()
    }

    /// Where and why it did not pass.
    pub fn setback(&self) -> Option<String> {
        let place = match self.step {
            Some(0) => "at the start".to_owned(),
            Some(step) => format!("at step {step}"),
            None => "after the last step".to_owned(),
        };
        self.reason.as_ref().map(|reason| format!("{place}: {reason}"))
    }
}

impl Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&format!("test {} {}", self.number, self.setback().unwrap_or_default())))
    }
}

impl Display for Executed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The suite's own notes say what it does not cover.
        let (mut summary, suite) = (self.summary.clone(), &self.suite);
        summary.coverage.uncovered.clear();
        write!(f, "{summary}")?;
        let retries = if suite.retries > 0 {
            format!("; tried again: {}", thousands(suite.retries))
        } else {
            String::new()
        };
        writeln!(f, "  {:<10}{}{retries}", "tests", suite.counts())?;
        let mut setbacks: Vec<&TestReport> =
            suite.listed.iter().filter(|it| it.result.is_setback()).collect();
        setbacks.sort_by_key(|it| it.result != TestResult::Failed);
        for test in setbacks.iter().take(SHOWN_TESTS) {
            let text = format!("{}, {}", test.title(), test.setback().unwrap_or_default());
            writeln!(f, "  {:<10}{}", test.result.name(), one_line(&text))?;
        }
        if let more @ 1.. = suite.failed.saturating_add(suite.undecided).saturating_sub(SHOWN_TESTS as u64) {
            writeln!(f, "  {:<10}and {} more", "", thousands(more))?;
        }
        let has_statement = !(suite.finds.is_empty() && suite.caveats.is_empty());
        if summary.verdict == Verdict::Pass && has_statement {
            writeln!(f, "{}", one_line(&suite.assurance()))?;
        }
        Ok(())
    }
}
