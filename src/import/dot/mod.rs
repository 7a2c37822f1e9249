//! Graphviz files: which kind of automaton a drawing shows, and what its edges say.

mod label;
mod parse;
mod start;
mod timed;
mod token;

pub use self::timed::TIMED_SILENCE;

use self::parse::{Key, Node};
use self::start::Link;
use super::automaton::{Arc, Automaton, Cause, Labels};
use super::labels;
use super::{Parsed, error_with_help, probabilistic};
use crate::model::{Diagnostic, Reading, Span};

pub fn begins(text: &str) -> bool {
    token::Tokens::new(text)
        .next()
        .is_ok_and(|(first, _)| first.is_keyword("digraph") || first.is_keyword("strict"))
}

pub fn automaton(text: &str, reading: &Reading) -> Parsed<Automaton> {
    let drawing = parse::drawing(text)?;
    let (mut automaton, nodes, links) = start::states(&drawing)?;
    reject_probabilities(&links)?;
    match kind(&nodes, &links, reading) {
        Kind::System => system(&mut automaton, &links, reading)?,
        Kind::Mealy => {
            timed::add_timers(&mut automaton, &nodes, reading)?;
            mealy(&mut automaton, &links, reading)?;
        }
        Kind::Moore(outputs) => {
            reject_stacks(&links).and_then(|()| moore(&mut automaton, &links, &outputs, reading))?
        }
    }
    Ok(automaton)
}

enum Kind {
    System,
    Mealy,
    /// With the output of each state.
    Moore(Vec<String>),
}

fn kind(nodes: &[&Node<'_>], links: &[Link<'_>], reading: &Reading) -> Kind {
    let lines = || links.iter().flat_map(|link| &link.lines);
    let options = [&reading.inputs, &reading.outputs, &reading.internal].map(|it| &it[..]).concat();
    let is_named = !options.is_empty() && lines().any(|it| labels::is_named(&options, &it.whole()));
    // A slash may be part of a message, as in `?GET /` and `!200 text/html`.
    let is_marked = |it: &label::Line<'_>| it.sides().is_none() && labels::has_direction(&it.whole());
    let has_only_marks = lines()
        .all(|it| it.whole().starts_with(['?', '!']) || labels::marked(&it.whole()).is_some())
        && lines().any(|it| it.whole().starts_with('!'));
    let is_mealy = lines().filter(|it| it.sides().is_some()).count() * 2 >= lines().count();
    let is_sure_mark = |it: &label::Line<'_>| is_marked(it) && (is_mealy || it.whole().contains(['?', '!']));
    match is_named || has_only_marks || lines().any(is_sure_mark) {
        true => Kind::System,
        false if is_mealy => Kind::Mealy,
        false => state_outputs(nodes).map_or(Kind::System, Kind::Moore),
    }
}

/// AALpy draws these as it does acceptors.
fn reject_stacks(links: &[Link<'_>]) -> Parsed<()> {
    let with = |word| links.iter().find(|it| it.lines[0].whole().contains(word));
    match with("push(").and(with("/ pop(")) {
        Some(link) => {
            Err(super::error(link.span, "this is a pushdown automaton, which deltick does not take"))
        }
        None => Ok(()),
    }
}

/// As in `a:0.25` or `a/x:0.25`, or a bare `0.25`, with those of a state's edges adding up to whole numbers.
fn reject_probabilities(links: &[Link<'_>]) -> Parsed<()> {
    let chance = |link: &Link<'_>| {
        let text = link.lines[0].whole();
        let number = text.rsplit(':').next()?.trim();
        number
            .parse::<f64>()
            .ok()
            .filter(|it| (0.0..=1.0).contains(it) && (number.contains('.') || text.contains(':')))
    };
    let Some(chances) = links.iter().map(chance).collect::<Option<Vec<f64>>>() else { return Ok(()) };
    match links.iter().zip(chances).find(|(_, chance)| chance.fract() != 0.0) {
        Some((link, _)) => Err(probabilistic(link.span)),
        None => Ok(()),
    }
}

fn system(automaton: &mut Automaton, links: &[Link<'_>], reading: &Reading) -> Parsed<()> {
    let lines = || links.iter().flat_map(|link| link.lines.iter().map(move |line| (link, line)));
    let mut labels = Labels::default();
    let numbers: Vec<u32> = lines().map(|(link, line)| labels.number(&line.whole(), link.span)).collect();
    let meanings = labels::meanings(&labels, reading, automaton);
    automaton.is_system = true;
    lines().zip(numbers).try_for_each(|((link, _), number)| {
        automaton.add_arc(Arc::new(link.from, meanings[number as usize], link.to, link.span))
    })
}

/// A machine's outputs as they are written, and the number of each that is not silence.
#[derive(Default)]
struct Outputs {
    written: Labels,
    numbers: Vec<Option<u32>>,
}

impl Outputs {
    fn number(&mut self, text: &str, at: Span, automaton: &mut Automaton, reading: &Reading) -> Option<u32> {
        let index = self.written.number(text, at) as usize;
        if index == self.numbers.len() {
            let is_timed = automaton.timers.count() > 0;
            let is_silent = text.is_empty()
                || labels::is_named(&reading.silent, text)
                || is_timed && text == TIMED_SILENCE;
            self.numbers.push((!is_silent).then(|| automaton.outputs.number(text, at)));
        }
        self.numbers[index]
    }

    fn unused_options(&self, reading: &Reading) -> Vec<Diagnostic> {
        let labels: Vec<&str> = self.written.iter().map(|(text, _)| text).collect();
        let (silent, others) = (
            Reading { silent: reading.silent.clone(), ..Reading::default() },
            Reading { silent: Vec::new(), ..reading.clone() },
        );
        [labels::unused_options(&silent, &labels), labels::unused_options(&others, &[])].concat()
    }
}

fn mealy(automaton: &mut Automaton, links: &[Link<'_>], reading: &Reading) -> Parsed<()> {
    let (mut outputs, is_timed) = (Outputs::default(), automaton.timers.count() > 0);
    for link in links {
        let at = link.span;
        for line in &link.lines {
            let Some((input, output)) = line.sides() else {
                let help = "write `input/output` as the other edges do, or `input/` if there is no output";
                return Err(error_with_help(
                    at,
                    "this label has no `/` between an input and an output",
                    help,
                ));
            };
            let output = if is_timed { timed::without_settings(output) } else { output };
            let timeout = if is_timed { timed::timeout(automaton, link, input)? } else { None };
            let cause = timeout.unwrap_or_else(|| Cause::Input(automaton.inputs.number(input, at)));
            let arc =
                Arc::new(link.from, (cause, outputs.number(output, at, automaton, reading)), link.to, at);
            let restarts = is_timed && timed::restarts(automaton, link, cause)?;
            automaton.add_arc(Arc { restarts, ..arc })?;
        }
    }
    if is_timed {
        timed::complete(automaton)?;
    }
    automaton.unused_options = outputs.unused_options(reading);
    Ok(())
}

/// What each state shows, if the drawing is of a Moore machine or of an acceptor.
fn state_outputs(nodes: &[&Node<'_>]) -> Option<Vec<String>> {
    let output = |node: &&Node<'_>| {
        let text = label::plain(node.attributes.get(Key::Label)?);
        let text = text.trim();
        let text = text.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(text);
        text.split_once('|').or(text.split_once('/')).map(|(_, output)| output.trim().replace('\n', " "))
    };
    let accepts =
        |node: &&Node<'_>| matches!(&*node.attributes.text(Key::Shape), "doublecircle" | "doubleoctagon");
    let verdicts = || nodes.iter().map(|it| if accepts(it) { "True" } else { "False" }.to_owned()).collect();
    nodes.iter().map(output).collect::<Option<_>>().or_else(|| nodes.iter().any(accepts).then(verdicts))
}

/// Each input is answered with the output of the state that it leads to.
fn moore(automaton: &mut Automaton, links: &[Link<'_>], shown: &[String], reading: &Reading) -> Parsed<()> {
    let mut outputs = Outputs::default();
    for link in links {
        let (at, target) = (link.span, automaton.states[link.to as usize].span);
        let output = outputs.number(&shown[link.to as usize], target, automaton, reading);
        for line in &link.lines {
            let cause = Cause::Input(automaton.inputs.number(&line.whole(), at));
            automaton.add_arc(Arc::new(link.from, (cause, output), link.to, at))?;
        }
    }
    automaton.unused_options = outputs.unused_options(reading);
    Ok(())
}
