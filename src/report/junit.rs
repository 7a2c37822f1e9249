//! Results as JUnit XML. A case keeps its name whatever its verdict, so that a CI server can follow it.

use std::path::Path;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::campaign::{Campaign, Record, Status};
use super::{Job, Recording, Subject, Summary, Verdict, inert, stored};

impl Subject {
    /// `None` for a model, which has no verdict.
    pub fn to_junit(&self) -> Option<String> {
        let suite = match self {
            Self::Job(job, _) => of_job(job),
            Self::Campaign(campaign, folder) => of_campaign(campaign, folder),
            Self::Trace(recording) => of_trace(recording),
            Self::Model(_) | Self::Suite(..) => return None,
        };
        let mut report = Report::new("deltick");
        report.time = suite.time;
        report.add_test_suite(suite).to_string().ok()
    }
}

/// A run without a verdict is an error, since a server would show a skipped one as green.
fn case(class: &str, name: &str, status: Status, message: &str, details: &str) -> TestCase {
    let mut outcome = match status {
        Status::Pass => TestCaseStatus::success(),
        Status::Fail | Status::Violate | Status::ViolateFail => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        Status::Inconclusive | Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::NotRun => TestCaseStatus::skipped(),
    };
    outcome.set_type(status.name()).set_message(inert(message)).set_description(inert(details));
    let mut case = TestCase::new(inert(name), outcome);
    case.set_classname(inert(class));
    case
}

fn of_job(job: &Job) -> TestSuite {
    let (summary, text) = (job.summary(), job.text());
    let (mut suite, time) =
        (TestSuite::new(inert(&summary.model)), Duration::try_from_secs_f64(summary.seconds).ok());
    let message = summary.headline().or_else(|| job.answer().pop()).unwrap_or_default();
    let mut whole = case(&summary.model, &summary.job, summary.verdict.into(), &message, &text);
    (whole.time, suite.time) = (time, time);
    whole.set_system_out(inert(&text));
    let seed = summary.seed.to_string();
    let properties = [
        ("link", &summary.link),
        ("seed", &seed),
        ("model_hash", &summary.model_hash),
        ("deltick", &summary.tool),
    ];
    suite
        .add_properties(properties.map(|(name, value)| (name.to_owned(), inert(value))))
        .add_test_case(whole);
    if let Job::Latency(result) = job {
        for threshold in &result.thresholds {
            let status = threshold
                .met
                .map_or(Status::Inconclusive, |met| if met { Status::Pass } else { Status::Fail });
            let measured =
                threshold.measured_ms.map_or("too few answers".to_owned(), |ms| format!("measured {ms}ms"));
            suite.add_test_case(case(&summary.model, &threshold.text, status, &measured, &measured));
        }
    }
    if let Job::Exec(executed) = job {
        suite.add_test_cases(executed.suite.listed.iter().map(|test| {
            let status =
                [Status::Pass, Status::Fail, Status::Inconclusive, Status::NotRun][test.result as usize];
            case(&summary.model, &test.title(), status, &test.setback().unwrap_or_default(), &test.steps)
        }));
    }
    suite
}

fn of_campaign(campaign: &Campaign, folder: &Path) -> TestSuite {
    let of_run = |run: &Record| {
        let files = run.files(folder).filter(|_| run.status.is_failure());
        let summary = files.and_then(|files| stored::read::<Summary>(&files).ok());
        let failures = summary.into_iter().flat_map(|it| it.failures).map(|it| it.details);
        let details = Vec::from_iter(failures.chain([run.command()])).join("\n\n");
        let mut case =
            case(&campaign.name, &run.name, run.status, run.message.as_deref().unwrap_or_default(), &details);
        case.time = Duration::try_from_secs_f64(run.seconds).ok();
        case
    };
    let mut suite = TestSuite::new(inert(&campaign.title()));
    suite.time = Duration::try_from_secs_f64(campaign.seconds).ok();
    suite
        .add_properties([("plan".to_owned(), inert(&campaign.plan))])
        .add_test_cases(campaign.runs.iter().map(of_run));
    let status =
        Status::from(if campaign.reasons.is_empty() { Verdict::Pass } else { Verdict::Inconclusive });
    let reasons = campaign.reasons.join("; ");
    suite.add_test_case(case(&campaign.name, "every run has a verdict", status, &reasons, &reasons));
    suite
}

fn of_trace(recording: &Recording) -> TestSuite {
    let details = Vec::from_iter(recording.failures.iter().map(|it| it.details.as_str())).join("\n\n");
    let (status, message) = match Verdict::of_failures(recording.failures.iter().map(|it| it.kind))
        .zip(recording.failures.first())
    {
        Some((verdict, first)) => (verdict.into(), first.message.as_str()),
        None => (Status::NotRun, "the trace records no failure; `deltick judge` gives it a verdict"),
    };
    let mut suite = TestSuite::new("trace");
    suite.add_test_case(case("trace", "recorded failures", status, message, &details));
    suite
}
