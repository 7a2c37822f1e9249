//! The page of one run or job.

use std::path::Path;

use maud::{Markup, html};

use super::parts::{Section, block, facts, folded, or_dash, sentence};
use super::{Page, coverage, failure, latency, measured, suite};
use crate::lang::Recipe;
use crate::report::table::{long_time, millis, per_second};
use crate::report::{Job, Summary, thousands};

pub fn page(job: &Job, folder: &Path) -> Page {
    let summary = job.summary();
    let (mut own, beside_latency) = match job {
        Job::Run(_) => (vec![], html! {}),
        Job::Stress(it) => (vec![measured::stress(it)], html! {}),
        Job::Tune(it) => (vec![measured::timers(it), measured::sweep(it)], html! {}),
        Job::Latency(it) => (vec![measured::thresholds(it)], measured::around_latency(it)),
        Job::Soak(it) => (vec![measured::soak(it)], html! {}),
        Job::Exec(it) => (vec![suite::about(&it.suite), suite::tests(&it.suite, true)], html! {}),
    };
    let coverage = Section::new("Coverage", coverage::of_summary(summary));
    let latency = Section::new("Latency", html! { (latency::of_pairs(&summary.latency)) (beside_latency) });
    let common = if let Job::Run(_) = job { [coverage, latency] } else { [latency, coverage] };
    // For `stress`, a failure is how the limit was found, and not the news.
    let (failures, is_news) = (failure::of_summary(summary, folder), !matches!(job, Job::Stress(_)));
    own.insert(if is_news { 0 } else { own.len() }, failures);
    own.push(failure::deviations(summary));
    let goals = summary.goals.rows();
    own.push(Section::new("Properties and goals", html! { @if !goals.is_empty() { (facts(goals)) } }));
    let first = summary.failures.first().filter(|_| is_news).map(|it| format!("{}.", it.message));
    let to_paste = |line: String| line.strip_prefix("Use: ").map_or(line.clone(), |it| format!("Use `{it}`"));
    let reasons = summary.reasons.iter().map(|reason| sentence(reason));
    let lead = first.into_iter().chain(reasons).chain(job.answer().into_iter().map(to_paste));
    Page {
        status: Some(summary.verdict.into()),
        title: summary.model.clone(),
        subtitle: format!("deltick {} on {}, seed {}", summary.job, summary.link, summary.seed),
        lead: lead.chain(caveat(job)).collect(),
        tiles: tiles(job),
        sections: own.into_iter().chain(common).chain([Section::new("Set-up", set_up(job))]).collect(),
    }
}

fn caveat(job: &Job) -> Option<String> {
    let caveat = match job {
        Job::Soak(soak) if !soak.is_complete => "This soak had not reached its end.",
        Job::Exec(exec) if !exec.suite.caveats.is_empty() => return Some(exec.suite.assurance()),
        Job::Tune(_) => "The verdict leaves timers and the deadlines of replies open.",
        _ if job.summary().stopped_by == "interrupted" => "It was stopped on request.",
        _ => return None,
    };
    Some(caveat.to_owned())
}

fn tiles(job: &Job) -> Vec<(&'static str, String)> {
    let it = job.summary();
    let own = match job {
        Job::Stress(stress) => vec![
            ("Capacity, open", or_dash(stress.capacity.sessions.map(|count| thousands(count.into())))),
            ("Capacity, rate", or_dash(stress.capacity.per_second.map(per_second))),
        ],
        Job::Tune(tune) => {
            vec![("Advised window", or_dash(tune.advice.as_ref().map(|it| millis(it.quiescence_ms))))]
        }
        Job::Latency(latency) => vec![
            ("Arrivals", per_second(latency.per_second)),
            ("p99", millis(latency.overall.p99_ms).to_string()),
        ],
        Job::Soak(soak) => vec![("Outages", thousands(soak.outage_count))],
        Job::Exec(exec) => {
            vec![(
                "Tests passed",
                format!("{} of {}", thousands(exec.suite.passed), thousands(exec.suite.tests)),
            )]
        }
        Job::Run(_) => vec![("Open at once", thousands(it.peak_open.into()))],
    };
    let time = if it.seconds < 60.0 {
        millis(it.seconds * 1e3).to_string()
    } else {
        long_time(it.seconds).to_string()
    };
    let common = [
        ("Steps", thousands(it.steps)),
        (if it.virtual_time { "Virtual time" } else { "Time" }, time),
        ("Failures", thousands(it.failures.iter().fold(0, |sum, it| it.count.saturating_add(sum)))),
        ("Handlers taken", format!("{} of {}", it.coverage.covered, it.coverage.total)),
    ];
    let deviations =
        (!it.deviations.is_empty()).then(|| ("Rules deviated from", it.deviations.len().to_string()));
    common.into_iter().chain(deviations).chain(own).collect()
}

fn set_up(job: &Job) -> Markup {
    let Summary { options, link, tool, recipe, sessions, inputs, unjudged_inputs, .. } = job.summary();
    let rows = [
        ("Link", format!("{link}{}", if options.lossy { ", taken to be lossy" } else { "" })),
        ("Link allowance", format!("{} each way", millis(options.latency_ms))),
        (
            "Load",
            format!(
                "{} sessions, {} inputs in flight",
                thousands((*sessions).into()),
                thousands(options.in_flight.into())
            ),
        ),
        ("Unjudged", format!("{} of {} inputs", thousands(*unjudged_inputs), thousands(*inputs))),
    ];
    html! {
        (facts(rows.into_iter().chain(model_facts(recipe)).chain([("Tested with", format!("deltick {tool}"))])))
        (folded("As the terminal showed it", block(&job.text())))
    }
}

pub fn model_facts(recipe: &Recipe) -> [(&'static str, String); 7] {
    let origin = &recipe.origin;
    let files = origin.files.iter().map(|file| file.path.as_str());
    let constants =
        origin.constants.iter().map(|(name, value)| match origin.withheld_constants.contains(name) {
            true => format!("{name}={}", crate::model::HIDDEN),
            false => format!("{name}={value}"),
        });
    [
        ("Model", format!("{}, hash {}", Vec::from_iter(files).join(", "), recipe.hash())),
        ("Constants", Vec::from_iter(constants).join(", ")),
        ("Weights", Vec::from_iter(origin.weights.iter().map(|(tag, it)| format!("{tag}={it}"))).join(", ")),
        ("Waived", origin.waivers.join(", ")),
        ("Strict", if origin.is_strict { "every deviation fails" } else { "" }.to_owned()),
        ("Open inputs", if origin.completes_inputs { "must be ignored" } else { "" }.to_owned()),
        ("Quiescence", recipe.quiescence.to_string()),
    ]
}
