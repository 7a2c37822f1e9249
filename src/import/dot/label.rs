//! The text of a label, as Graphviz would show it.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::token::Id;
use crate::import::labels::has_direction;

/// What one transition says.
#[derive(Clone, Debug, PartialEq)]
pub enum Line<'a> {
    Text(Cow<'a, str>),
    /// An input and an output that the markup keeps apart.
    Pair(Box<[String; 2]>),
}

pub type Lines<'a> = SmallVec<[Line<'a>; 1]>;

impl Line<'_> {
    /// The input and the output of a Mealy machine.
    pub fn sides(&self) -> Option<(&str, &str)> {
        match self {
            Self::Text(text) => text.split_once('/').map(|(input, output)| (input.trim(), output.trim())),
            Self::Pair(pair) => Some((&pair[0], &pair[1])),
        }
    }

    pub fn whole(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Pair(pair) => pair.join(" ").into(),
        }
    }
}

/// One for each transition that the label stands for. None if it is blank.
pub fn lines(label: Id<'_>) -> Lines<'_> {
    match label.text() {
        markup if label.is_html() => html(&markup),
        Cow::Borrowed(text) if memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_none() => Some(text.trim())
            .filter(|it| !it.is_empty())
            .map(|it| Line::Text(it.into()))
            .into_iter()
            .collect(),
        text => stacked(&unescaped(&text)),
    }
}

/// A node's label, with its line ends.
pub fn plain(label: Id<'_>) -> String {
    match label.is_html() {
        true => rows(&label.text()).concat().join("|"),
        false => unescaped(&label.text()),
    }
}

fn unescaped(text: &str) -> String {
    let breaks =
        |piece: &str| ["\\n", "\\l", "\\r"].iter().fold(piece.to_owned(), |text, it| text.replace(it, "\n"));
    text.split("\\\\").map(breaks).collect::<Vec<_>>().join("\\")
}

fn filled_lines(text: &str) -> Vec<&str> {
    text.split(['\n', '\r']).map(str::trim).filter(|it| !it.is_empty()).collect()
}

/// Tools stack parallel edges in one label, and also wrap one long label.
fn stacked<'a>(text: &str) -> Lines<'a> {
    let lines = filled_lines(text);
    let is_pair = |it: &&str| it.contains('/') && !it.starts_with('/') && !it.ends_with('/');
    match lines.iter().all(is_pair) || lines.iter().all(|it| has_direction(it)) {
        true => lines.iter().map(|&it| Line::Text(it.to_owned().into())).collect(),
        false => smallvec![Line::Text(lines.join(" ").into())],
    }
}

fn html<'a>(markup: &str) -> Lines<'a> {
    let pair =
        |input: &str, output: &str| Line::Pair([input, output].map(|it| filled_lines(it).join(" ")).into());
    let is_inputs = |(first, _): &(&str, &str)| !first.contains('/') && !has_direction(first.trim());
    let row = |cells: &Vec<String>| match &cells[..] {
        [input, slash, output] if slash == "/" => smallvec![pair(input, output)],
        [input, slash] if slash == "/" => smallvec![pair(input, "")],
        [input, output] if !input.contains('/') && !output.starts_with('/') => smallvec![pair(input, output)],
        [text] if let Some((inputs, output)) = text.split_once('\n').filter(is_inputs) => {
            inputs.split('|').map(|input| pair(input, output.trim_start_matches(['/', ' ']))).collect()
        }
        _ => stacked(&cells.join(" ")),
    };
    rows(markup).iter().flat_map(row).collect()
}

/// The cells of each row that hold any text. Without a table, all is one cell.
fn rows(markup: &str) -> Vec<Vec<String>> {
    let (mut rows, mut cells, mut cell) = (Vec::new(), Vec::new(), String::new());
    let mut rest = markup;
    loop {
        let (text, tagged) = rest.split_once('<').unwrap_or((rest, ""));
        let (tag, after) = tagged.split_once('>').unwrap_or(("/tr", ""));
        cell += &without_entities(&text.replace(['\n', '\r'], " "));
        let name =
            tag.trim().trim_end_matches('/').split_whitespace().next().unwrap_or("").to_ascii_lowercase();
        if name == "br" {
            cell.push('\n');
        }
        if name == "/td" || name == "/tr" {
            cells.extend(Some(std::mem::take(&mut cell).trim().to_owned()).filter(|it| !it.is_empty()));
        }
        if name == "/tr" && !cells.is_empty() {
            rows.push(std::mem::take(&mut cells));
        }
        if tagged.is_empty() {
            return rows;
        }
        rest = after;
    }
}

fn without_entities(text: &str) -> String {
    let character = |name: &str| match name {
        "lt" => Some('<'),
        "gt" => Some('>'),
        "amp" => Some('&'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        "nbsp" => Some(' '),
        "tau" => Some('τ'),
        "delta" => Some('δ'),
        _ if let Some(digits) = name.strip_prefix("#x") => {
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)
        }
        _ => char::from_u32(name.strip_prefix('#')?.parse().ok()?),
    };
    let mut pieces = text.split('&');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |mut all, piece| {
        let (head, rest) = piece
            .split_once(';')
            .and_then(|(name, rest)| Some((character(name)?, rest)))
            .unwrap_or(('&', piece));
        all.push(head);
        all + rest
    })
}
