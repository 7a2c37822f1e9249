//! A suite, test by test.

use maud::{Markup, html};

use super::parts::{Section, badge, block, facts, folded, left_out, prose, table};
use super::{Page, coverage};
use crate::model::Model;
use crate::report::{SuiteReport, TestReport, TestResult, counted, thousands};

const MOST_NOTES: usize = 200;
/// The steps of further tests are left out once those shown take up so many bytes.
const ROOM_FOR_STEPS: usize = 300_000;

/// For a suite that has not been run.
pub fn page(suite: &SuiteReport, model: &Model) -> Page {
    Page {
        status: None,
        title: model.name.clone(),
        subtitle: format!("suite of {}", counted(suite.tests as usize, "test")),
        lead: vec![suite.assurance()],
        tiles: vec![("Tests", thousands(suite.tests))],
        sections: vec![about(suite), tests(suite, false), Some(coverage::of_model(model))],
    }
}

pub fn about(suite: &SuiteReport) -> Option<Section> {
    let resets =
        if suite.resets { "before each test" } else { "none: each test goes on where the last ended" };
    let rows =
        [("Method", suite.method.clone()), ("Finds", suite.assurance()), ("Resets", resets.to_owned())];
    let body = html! {
        (facts(rows))
        @if !suite.notes.is_empty() { ul { @for note in suite.notes.iter().take(MOST_NOTES) { li { (prose(note)) } } } }
        (left_out(suite.notes.len(), MOST_NOTES))
    };
    Section::new("Suite", body)
}

/// Those that did not pass come first.
pub fn tests(suite: &SuiteReport, has_run: bool) -> Option<Section> {
    let mut listed: Vec<&TestReport> = suite.listed.iter().collect();
    listed.sort_by_key(|it| (it.result != TestResult::Failed, !it.result.is_setback()));
    listed.truncate(super::parts::MOST_ROWS);
    let mut room = ROOM_FOR_STEPS;
    let rows = listed.iter().map(|test| {
        room = room.saturating_sub(test.steps.len());
        row(test, has_run, room > 0)
    });
    let headings: &[&str] = if has_run {
        &[">Test", "Steps", ">Inputs", "Result", ">Tries"]
    } else {
        &[">Test", "Steps", ">Inputs"]
    };
    let body = html! {
        @if has_run { p { (suite.counts()) "." } }
        (table(headings, rows))
        (left_out(suite.tests as usize, listed.len()))
    };
    Section::new("Tests", body)
}

fn row(test: &TestReport, has_run: bool, shows_steps: bool) -> Markup {
    let class = ["good", "bad", "unsure", "idle"][test.result as usize];
    let title = prose(if test.name.is_empty() {
        test.steps.lines().next().unwrap_or("no steps")
    } else {
        &test.name
    });
    html! {
        td.n { (test.number) }
        td {
            @if shows_steps { (folded(title, block(&test.steps))) } @else { (title) }
            @if let Some(setback) = test.setback() { p.quiet { (prose(&setback)) } }
            @if let Some(trace) = &test.trace { p.quiet { "Its trace is " (prose(&format!("`{trace}`"))) "." } }
        }
        td.n { (thousands(test.inputs)) }
        @if has_run { td { (badge(class, test.result.name())) } td.n { (test.tries) } }
    }
}
