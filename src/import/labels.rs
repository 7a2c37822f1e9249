//! What the labels of a transition system mean, and which outputs stand for silence.

use super::automaton::{Automaton, Cause, Labels};
use super::{Parsed, error_with_help};
use crate::model::{Diagnostic, Reading, Span};

/// An arc's cause and output.
pub type Meaning = (Cause, Option<u32>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sense<'a> {
    Input(&'a str),
    Output(&'a str),
    Unseen(Cause),
}

/// Whether `text` is `pattern`, in which `*` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|rest| middle.split('*').try_fold(rest, |rest, it| Some(rest.split_once(it)?.1)))
        .is_some()
}

/// An option's value is one pattern, or several with commas between. Labels hold commas too, so both count.
pub fn is_named(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|list| fits(list, text) || pieces(list).any(|it| fits(it, text)))
}

fn pieces(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_between = move |c: char| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        c == ',' && depth == 0
    };
    list.split(is_between).map(str::trim)
}

/// A pattern that fits nothing is a slip, which would change verdicts unnoticed.
pub fn require_use(option: &str, patterns: &[String], labels: &[&str]) -> Parsed<()> {
    let is_used = |pattern: &str| labels.iter().any(|label| fits(pattern, label));
    let lists = patterns.iter().filter(|list| !is_used(list));
    let Some(unused) = lists.flat_map(|list| pieces(list)).find(|it| !is_used(it)) else { return Ok(()) };
    let some: Vec<&str> = labels.iter().copied().take(8).collect();
    let error = Diagnostic::error(format!("`{option} {unused}` fits no label that it could apply to"));
    let help = format!("`*` stands for any text; among the labels are `{}`", some.join("`, `"));
    Err(error.help(help).suggest(unused, labels.iter().copied()).into())
}

/// What a label says of itself.
pub fn marked(label: &str) -> Option<Sense<'_>> {
    let is = |names: &[&str]| names.iter().any(|name| label.eq_ignore_ascii_case(name));
    if label == "i" || is(&["tau", "τ"]) {
        return Some(Sense::Unseen(Cause::Own));
    }
    if is(&["delta", "δ", "quiescence"]) {
        return Some(Sense::Unseen(Cause::Delta));
    }
    if is(&["tick"]) {
        return Some(Sense::Unseen(Cause::Tick));
    }
    let bare = [
        label.strip_prefix('?').map(|it| Sense::Input(it.trim())),
        label.strip_prefix('!').map(|it| Sense::Output(it.trim())),
        label.strip_suffix('?').or(label.strip_suffix("_i")).map(|it| Sense::Input(it.trim())),
        label.strip_suffix('!').or(label.strip_suffix("_o")).map(|it| Sense::Output(it.trim())),
    ];
    bare.into_iter().flatten().find(|it| !matches!(it, Sense::Input("") | Sense::Output("")))
}

pub fn has_direction(label: &str) -> bool {
    matches!(marked(label), Some(Sense::Input(_) | Sense::Output(_)))
}

/// The meaning of each label. Inputs and outputs are added to the automaton.
pub fn meanings(labels: &Labels, reading: &Reading, automaton: &mut Automaton) -> Parsed<Vec<Meaning>> {
    let Reading { inputs, outputs, internal, silent, .. } = reading;
    let texts: Vec<&str> = labels.iter().map(|(text, _)| text).collect();
    for (option, patterns) in [("--inputs", inputs), ("--outputs", outputs), ("--internal", internal)] {
        require_use(option, patterns, &texts)?;
    }
    let bare = texts
        .iter()
        .filter_map(|it| if let Some(Sense::Output(bare)) = marked(it) { Some(bare) } else { None });
    require_use("--silent", silent, &texts.iter().copied().chain(bare).collect::<Vec<_>>())?;
    // `_i` and `_o` also end ordinary names, so they mark directions only where every label has a meaning.
    let is_open =
        |text: &&str| marked(text).is_none() && !is_named(internal, text) && !is_named(silent, text);
    let has_open_labels = texts.iter().any(is_open);
    let own_sense =
        |text| marked(text).filter(|_| !has_open_labels || !text.ends_with("_i") && !text.ends_with("_o"));
    let has_marks = texts.iter().any(|it| matches!(own_sense(it), Some(Sense::Input(_) | Sense::Output(_))));
    let mut all = Vec::new();
    for (text, at) in labels.iter() {
        let sense = match (named(text, own_sense(text), reading), inputs.is_empty(), outputs.is_empty()) {
            (Some(sense), ..) => sense,
            (None, false, true) => Sense::Output(text),
            (None, true, false) => Sense::Input(text),
            (None, true, true) if !has_marks => {
                automaton.undirected.get_or_insert(at);
                Sense::Output(text)
            }
            (None, ..) => return Err(lacks_direction(text, at)),
        };
        let on_wire = |bare| if reading.keeps_marks { text } else { bare };
        all.push(match sense {
            Sense::Input(bare) => (Cause::Input(automaton.inputs.number(on_wire(bare), at)), None),
            Sense::Output(bare) if is_named(silent, bare) => (Cause::Delta, None),
            Sense::Output(bare) => (Cause::Own, Some(automaton.outputs.number(on_wire(bare), at))),
            Sense::Unseen(cause) => (cause, None),
        });
    }
    Ok(all)
}

/// The options come before the label's own marks, except that a `*` does not turn `tau` into a message.
fn named<'a>(text: &'a str, own: Option<Sense<'a>>, reading: &Reading) -> Option<Sense<'a>> {
    let (bare, is_unseen) = match own {
        Some(Sense::Input(bare) | Sense::Output(bare)) => (bare, false),
        other => (text, other.is_some()),
    };
    let is_in = |patterns: &[String]| match is_unseen {
        true => patterns.iter().flat_map(|list| pieces(list)).any(|it| it == text),
        false => is_named(patterns, text),
    };
    let by_option = [
        (&reading.internal, Sense::Unseen(Cause::Own)),
        (&reading.silent, Sense::Unseen(Cause::Delta)),
        (&reading.inputs, Sense::Input(bare)),
        (&reading.outputs, Sense::Output(bare)),
    ];
    by_option.into_iter().find(|(patterns, _)| is_in(patterns)).map(|(_, sense)| sense).or(own)
}

pub const DIRECTIONS_HELP: &str = "write inputs as `?a` and outputs as `!x`, or name them as in `--inputs 'r1(*),coin'`, \
                                   `--outputs` and `--internal`";

fn lacks_direction(text: &str, at: Span) -> Box<Diagnostic> {
    error_with_help(at, format!("nothing says whether `{text}` is an input or an output"), DIRECTIONS_HELP)
}
