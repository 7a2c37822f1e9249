//! Aldebaran files: `des (START, TRANSITIONS, STATES)`, then `(FROM, LABEL, TO)` on each line.

use std::borrow::Cow;

use foldhash::HashMap;

use super::automaton::{Arc, Automaton, Cause, Labels};
use super::{Parsed, error, error_with_help, labels, probabilistic, span};
use crate::model::{Diagnostic, Reading, Span};

pub fn begins(text: &str) -> bool {
    lines(text).next().is_some_and(|(line, _)| header(line).is_some())
}

pub fn automaton(text: &str, reading: &Reading) -> Parsed<Automaton> {
    let mut lines = lines(text);
    let (first, head) = lines.next().unwrap_or_default();
    let Some([start, transitions, states]) = header(first).and_then(triple) else {
        return Err(error(head, "an `.aut` file must begin with `des (START, TRANSITIONS, STATES)`"));
    };
    let mut reader = Reader::default();
    reader.automaton.starts = vec![reader.state(start, head)?];
    let (mut labels, mut numbers) = (Labels::default(), Vec::new());
    for (line, at) in lines {
        let Some([from, label, to]) = triple(line) else {
            return Err(error_with_help(
                at,
                "this line is no transition",
                "write it as `(FROM, \"LABEL\", TO)`",
            ));
        };
        numbers.push(labels.number(unquoted(label).trim(), at));
        let arc = Arc::new(reader.state(from, at)?, (Cause::Own, None), reader.state(to, at)?, at);
        reader.automaton.add_arc(arc)?;
    }
    let mut automaton = reader.with_header(transitions, states, head)?;
    let meanings = labels::meanings(&labels, reading, &mut automaton);
    for (arc, number) in automaton.arcs.iter_mut().zip(numbers) {
        (arc.cause, arc.output) = meanings[number as usize];
    }
    Ok(automaton)
}

#[derive(Default)]
struct Reader<'a> {
    automaton: Automaton,
    numbers: HashMap<&'a str, u32>,
}

impl<'a> Reader<'a> {
    fn state(&mut self, name: &'a str, at: Span) -> Parsed<u32> {
        let name = name.trim_matches('"');
        if let Some(&number) = self.numbers.get(name) {
            return Ok(number);
        }
        if name.contains('/') && name.contains(char::is_whitespace) {
            return Err(probabilistic(at));
        }
        if name.is_empty() {
            return Err(error(at, "a state's number is missing here"));
        }
        let number = self.automaton.add_state(name, at)?;
        self.numbers.insert(name, number);
        Ok(number)
    }

    /// Tools write wrong counts, so the lines decide. A file that was cut short looks the same, hence the warning.
    fn with_header(self, transitions: &str, states: &str, head: Span) -> Parsed<Automaton> {
        let (Ok(transitions), Ok(states)) = (transitions.parse::<u64>(), states.parse::<u64>()) else {
            return Err(error(head, "the counts of transitions and of states must be numbers"));
        };
        let mut automaton = Automaton { is_system: true, ..self.automaton };
        automaton.written_transitions = automaton.arcs.len();
        let counts =
            [("transitions", transitions, automaton.arcs.len()), ("states", states, self.numbers.len())];
        for (what, said, found) in counts.into_iter().filter(|&(_, said, found)| said != found as u64) {
            let text = format!("the header counts {said} {what}, but the file has {found}");
            automaton.warnings.push(Diagnostic::warning(text).at(head));
        }
        Ok(automaton)
    }
}

/// Those that are neither empty nor comments.
fn lines(text: &str) -> impl Iterator<Item = (&str, Span)> {
    let placed = text.split_inclusive(['\n', '\r']).scan(0, |next, line| {
        let start = *next + line.len() - line.trim_start().len();
        *next += line.len();
        Some((line.trim(), span(start, start + line.trim().len())))
    });
    placed.filter(|(line, _)| !line.is_empty() && !line.starts_with(['#', '%']) && !line.starts_with("//"))
}

fn header(line: &str) -> Option<&str> {
    let (word, rest) = line.split_at_checked(3)?;
    Some(rest.trim_start()).filter(|rest| word.eq_ignore_ascii_case("des") && rest.starts_with('('))
}

/// The middle one may hold anything, commas and quotes too.
fn triple(line: &str) -> Option<[&str; 3]> {
    let inner = line.trim_end_matches([',', ';', ' ', '\t']).strip_prefix('(')?.strip_suffix(')')?;
    let (first, rest) = inner.split_once(',')?;
    let (middle, last) = rest.rsplit_once(',')?;
    // Two transitions on one line would otherwise pass for one with a long label.
    let is_balanced = middle.trim().starts_with('"') == middle.trim().ends_with('"');
    let closes_early = || {
        middle.split_once(')').is_some_and(|(before, after)| {
            !before.contains('(') && after.trim_start_matches([' ', '\t', ',']).starts_with('(')
        })
    };
    (is_balanced && !last.contains(['(', ')']) && !closes_early())
        .then(|| [first, middle, last].map(str::trim))
}

fn unquoted(label: &str) -> Cow<'_, str> {
    match label.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(inner) if inner.contains("\\\"") => inner.replace("\\\"", "\"").into(),
        inner => inner.unwrap_or(label).into(),
    }
}
