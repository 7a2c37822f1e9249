//! The page of a campaign.

use std::path::Path;

use maud::{Markup, html};

use super::parts::{
    Section, badge, class, facts, figures, left_out, legend, or_dash, prose, sentence, table,
};
use super::{Page, coverage, failure};
use crate::report::campaign::{Campaign, Record, Status};
use crate::report::diagram::clipped;
use crate::report::table::long_time;
use crate::report::{Summary, counted, stored, thousands};

const MOST_TROUBLES: usize = 20;
const MOST_NAMED: usize = 5;
const MOST_SQUARES: usize = 2000;
const MOST_MODELS: usize = 4;
/// Coverage is added up over so many runs, since each takes reading a file.
const MOST_READ: usize = 2000;
const LONGEST_CELL: usize = 120;

pub fn page(campaign: &Campaign, folder: &Path) -> Page {
    let count = |status| campaign.with(status).count();
    let failed = count(Status::Fail) + count(Status::Violate) + count(Status::ViolateFail);
    let lead = match failed {
        0 => format!(
            "{} of {} passed",
            thousands(count(Status::Pass) as u64),
            counted(campaign.runs.len(), "run")
        ),
        _ => format!("{} of {} failed", thousands(failed as u64), counted(campaign.runs.len(), "run")),
    };
    let time: f64 = campaign.runs.iter().map(|run| run.seconds).sum();
    let notes = std::collections::BTreeSet::from_iter(campaign.runs.iter().flat_map(|run| &run.notes));
    let notes = notes.into_iter().take(MOST_TROUBLES).map(|note| ("note", note.clone()));
    Page {
        status: Some(campaign.verdict.into()),
        title: campaign.name.clone(),
        subtitle: campaign.title(),
        lead: std::iter::once(&lead).chain(&campaign.reasons).map(|it| sentence(it)).collect(),
        tiles: vec![
            ("Runs", thousands(campaign.runs.len() as u64)),
            ("Passed", thousands(count(Status::Pass) as u64)),
            ("Failed", thousands(failed as u64)),
            ("Steps", thousands(campaign.steps)),
            ("Time in runs", long_time(time).to_string()),
        ],
        sections: vec![
            Section::new("What went wrong", troubles(campaign, folder)),
            Section::new("Runs", runs(campaign)),
            Section::new("Coverage", joint_coverage(campaign, folder)),
            Section::new(
                "Set-up",
                facts(campaign.facts().into_iter().chain(notes).chain([("plan", campaign.plan.clone())])),
            ),
        ],
    }
}

fn summary(run: &Record, folder: &Path) -> Option<(Summary, std::path::PathBuf)> {
    let files = run.files(folder)?;
    Some((stored::read(&files).ok()?, files))
}

fn troubles(campaign: &Campaign, folder: &Path) -> Markup {
    let troubles = campaign.troubles();
    let show = |runs: &[&Record]| {
        let (first, names) =
            (runs[0], Vec::from_iter(runs.iter().take(MOST_NAMED).map(|run| run.name.as_str())));
        let more = if runs.len() > MOST_NAMED { "; …" } else { "" };
        let (summary, which) =
            (summary(first, folder), format!("{}: {}{more}", runs.len(), names.join("; ")));
        let files = first.folder.clone().unwrap_or_default();
        let context = html! { (facts([("runs", which), ("files", files)])) p { code { (clipped(&first.command(), 1000)) } } };
        match summary.as_ref().and_then(|(summary, files)| Some((summary.failures.first()?, files))) {
            Some((group, files)) => failure::of_group(group, files, context),
            None => html! {
                article.card {
                    h3 { (badge(class(first.status), first.status.name())) " " (prose(first.message.as_deref().unwrap_or_default())) }
                    (context)
                }
            },
        }
    };
    html! { @for runs in troubles.iter().take(MOST_TROUBLES) { (show(runs)) } (left_out(troubles.len(), MOST_TROUBLES)) }
}

fn runs(campaign: &Campaign) -> Markup {
    let mut runs: Vec<_> = campaign.runs.iter().collect();
    runs.sort_by_key(|run| (!run.status.is_failure(), run.status == Status::Pass));
    let row = |run: &Record| {
        html! {
            (figures([run.number]))
            td { (badge(class(run.status), run.status.name())) }
            td title=(clipped(&run.command(), 400)) { (clipped(&run.name, LONGEST_CELL)) }
            (figures([thousands(run.steps), format!("{:.2}s", run.seconds)].map(|it| or_dash((run.steps > 0).then_some(it)))))
            (figures([or_dash(run.coverage.map(|[covered, all]| format!("{covered} of {all}")))]))
            td { (clipped(&run.device_name(), LONGEST_CELL)) }
            td { (or_dash(run.device_version.as_ref().map(|it| clipped(it, LONGEST_CELL)))) }
            td { code { (or_dash(run.model_hash.as_ref().map(|it| clipped(it, 16)))) } }
        }
    };
    let headings = [">No.", "Result", "Run", ">Steps", ">Time", ">Handlers", "Device", "Version", "Model"];
    let present = Status::ALL.into_iter().filter(|status| campaign.with(*status).next().is_some());
    html! {
        @if runs.len() <= MOST_SQUARES {
            figure.card {
                (legend(present.map(|status| (format!("square {}", class(status)), status.name()))))
                div.squares {
                    @for run in &campaign.runs { i.square.(class(run.status)) title={ (run.status.name()) ": " (clipped(&run.name, LONGEST_CELL)) } {} }
                }
            }
        }
        (table(&headings, runs.into_iter().map(row)))
    }
}

/// What all runs of one model have covered together.
fn joint_coverage(campaign: &Campaign, folder: &Path) -> Markup {
    let mut models = Vec::<(Summary, usize)>::new();
    let done = campaign.runs.iter().filter(|run| run.steps > 0);
    for (summary, _) in done.take(MOST_READ).filter_map(|run| summary(run, folder)) {
        let is_same = |it: &Summary| {
            it.recipe.origin.files == summary.recipe.origin.files
                && it.coverage.total == summary.coverage.total
        };
        let Some((joint, runs)) = models.iter_mut().find(|(it, _)| is_same(it)) else {
            models.push((summary, 1));
            continue;
        };
        *runs += 1;
        joint
            .coverage
            .counts
            .iter_mut()
            .zip(summary.coverage.counts)
            .for_each(|(sum, more)| *sum = sum.saturating_add(more));
        for (outcome, more) in summary.outcomes {
            joint.outcomes.entry(outcome).and_modify(|sum| *sum = sum.saturating_add(more)).or_insert(more);
        }
    }
    html! {
        @for (joint, runs) in models.iter().take(MOST_MODELS) {
            p { (joint.model) ", over " (counted(*runs, "run")) "." }
            (coverage::of_summary(joint))
        }
        (left_out(models.len(), MOST_MODELS))
    }
}
