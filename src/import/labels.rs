//! What the labels of a transition system mean, and which outputs stand for silence.

use super::automaton::{Automaton, Cause, Labels};
use crate::model::{Diagnostic, Reading, Span};

/// An arc's cause and output.
pub type Meaning = (Cause, Option<u32>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sense<'a> {
    Input(&'a str),
    Output(&'a str),
    Unseen(Cause),
}

impl<'a> Sense<'a> {
    fn message(self) -> Option<&'a str> {
        if let Self::Input(bare) | Self::Output(bare) = self { Some(bare) } else { None }
    }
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

/// An error for each pattern that fits none of `labels`. It is a slip, which would change verdicts unnoticed.
pub fn unused_options(reading: &Reading, labels: &[&str]) -> Vec<Diagnostic> {
    let is_used = |pattern: &str| labels.iter().any(|label| fits(pattern, label));
    let error = |option: &str, pattern: &str| {
        let error = Diagnostic::error(format!("`{option} {pattern}` fits no label that it could apply to"));
        let some = labels[..labels.len().min(8)].join("`, `");
        let help =
            (!some.is_empty()).then(|| format!("`*` stands for any text; among the labels are `{some}`"));
        Diagnostic { help, ..error }.suggest(pattern, labels.iter().copied())
    };
    let lists =
        reading.lists().into_iter().flat_map(|(option, all)| all.iter().map(move |list| (option, list)));
    let patterns = lists
        .filter(|(_, list)| !is_used(list))
        .flat_map(|(option, list)| pieces(list).map(move |it| (option, it)));
    patterns.filter(|(_, it)| !is_used(it)).map(|(option, it)| error(option, it)).collect()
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
    marked(label).and_then(Sense::message).is_some()
}

/// The meaning of each label. Inputs and outputs are added to the automaton.
pub fn meanings(labels: &Labels, reading: &Reading, automaton: &mut Automaton) -> Vec<Meaning> {
    let Reading { inputs, outputs, .. } = reading;
    let texts: Vec<&str> = labels.iter().map(|(text, _)| text).collect();
    // `_i` and `_o` also end ordinary names, so they mark directions only if most labels have a meaning.
    let counts_endings = texts.iter().filter(|it| marked(it).is_some()).count() * 2 > texts.len();
    let own_sense =
        |text| marked(text).filter(|_| counts_endings || !text.ends_with("_i") && !text.ends_with("_o"));
    let bare = texts.iter().filter_map(|it| own_sense(it)?.message());
    let names: Vec<&str> = texts.iter().copied().chain(bare).collect();
    automaton.unused_options = unused_options(reading, &names);
    automaton.has_marks = names.len() > texts.len();
    let mut all = Vec::new();
    for (text, at) in labels.iter() {
        let sense = match (named(text, own_sense(text), reading), inputs.is_empty(), outputs.is_empty()) {
            (Some(sense), ..) => sense,
            (None, false, true) => Sense::Output(text),
            (None, true, false) => Sense::Input(text),
            (None, ..) => {
                automaton.undirected.get_or_insert_with(|| lacks_direction(text, at));
                Sense::Output(text)
            }
        };
        let on_wire = |bare| if reading.keeps_marks { text } else { bare };
        all.push(match sense {
            Sense::Input(bare) => (Cause::Input(automaton.inputs.number(on_wire(bare), at)), None),
            Sense::Output(bare) => (Cause::Own, Some(automaton.outputs.number(on_wire(bare), at))),
            Sense::Unseen(cause) => (cause, None),
        });
    }
    all
}

/// The options come before the label's own marks, except that a `*` does not turn `tau` into a message.
fn named<'a>(text: &'a str, own: Option<Sense<'a>>, reading: &Reading) -> Option<Sense<'a>> {
    let bare = own.and_then(Sense::message).unwrap_or(text);
    let is_in = |patterns: &[String]| match own {
        Some(Sense::Unseen(_)) => patterns.iter().flat_map(|list| pieces(list)).any(|it| it == text),
        _ => is_named(patterns, text) || is_named(patterns, bare),
    };
    let by_option = [
        (&reading.internal, Sense::Unseen(Cause::Own)),
        (&reading.silent, Sense::Unseen(Cause::Delta)),
        (&reading.inputs, Sense::Input(bare)),
        (&reading.outputs, Sense::Output(bare)),
    ];
    by_option.into_iter().find(|(patterns, _)| is_in(patterns)).map(|(_, sense)| sense).or(own)
}

fn lacks_direction(text: &str, at: Span) -> Diagnostic {
    let help = "write inputs as `?a` and outputs as `!x`, or name them as in `--inputs 'coin,r1(*)'`";
    Diagnostic::error(format!("nothing says whether `{text}` is an input or an output")).at(at).help(help)
}
