//! The pieces of which every page is made.

use maud::{Markup, Render, html};

use crate::report::campaign::Status;
use crate::report::diagram::clipped;
use crate::report::thousands;

pub const MOST_ROWS: usize = 1000;
const LONGEST_SENTENCE: usize = 600;
const LONGEST_BLOCK: usize = 12_000;

pub struct Section {
    pub title: &'static str,
    pub body: Markup,
}

impl Section {
    /// A section with nothing in it is left out.
    pub fn new(title: &'static str, body: Markup) -> Option<Self> {
        (!body.0.is_empty()).then_some(Self { title, body })
    }
}

pub fn class(status: Status) -> &'static str {
    match status {
        Status::Pass => "good",
        Status::Fail | Status::Violate | Status::ViolateFail => "bad",
        Status::Inconclusive | Status::Error => "unsure",
        Status::NotRun => "idle",
    }
}

pub fn badge(class: &str, text: &str) -> Markup {
    html! { span.badge.(class) { (text) } }
}

/// A message as the terminal has it, with its backticks turned into code.
pub fn prose(text: &str) -> Markup {
    let text = clipped(text, LONGEST_SENTENCE);
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced {
            @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } }
        } @else { (text) }
    }
}

/// Gives a message of the terminal's a capital and a full stop.
pub fn sentence(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    format!("{}{}.", first.to_uppercase(), rest.trim_end_matches('.'))
}

pub fn block(text: &str) -> Markup {
    html! { pre tabindex="0" { (clipped(text, LONGEST_BLOCK)) } }
}

pub fn folded(title: impl Render, body: Markup) -> Markup {
    html! { details { summary { (title) } (body) } }
}

/// Those without a text are left out.
pub fn facts(rows: impl IntoIterator<Item = (impl Render, String)>) -> Markup {
    let rows = rows.into_iter().filter(|(_, text)| !text.is_empty());
    html! { dl.facts { @for (name, text) in rows { dt { (name) } dd { (clipped(&text, LONGEST_SENTENCE)) } } } }
}

/// A heading that begins with `>` is over figures. Each row gives its cells.
pub fn table(headings: &[&str], rows: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let count = rows.len();
    html! {
        @if count > 0 {
            div.scroll tabindex="0" { table {
                thead { tr { @for it in headings { th.n[it.starts_with('>')] { (it.trim_start_matches('>')) } } } }
                tbody { @for row in rows.take(MOST_ROWS) { tr { (row) } } }
            } }
            (left_out(count, MOST_ROWS))
        }
    }
}

pub fn figures(cells: impl IntoIterator<Item = impl ToString>) -> Markup {
    html! { @for cell in cells { td.n { (cell.to_string()) } } }
}

pub fn or_dash(figure: Option<impl ToString>) -> String {
    figure.map_or("–".to_owned(), |it| it.to_string())
}

pub fn left_out(count: usize, shown: usize) -> Markup {
    html! { @if count > shown { p.quiet { "And " (thousands((count - shown) as u64)) " more, which are not shown." } } }
}

/// Each key is a colour and a shape from the style sheet, with its meaning.
pub fn legend<'a>(keys: impl IntoIterator<Item = (impl Render, &'a str)>) -> Markup {
    html! { ul.legend { @for (class, name) in keys { li { i class=(class) {} (name) } } } }
}
