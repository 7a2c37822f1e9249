//! Graphviz files: which kind of automaton a drawing shows, and what its edges say.

mod label;
mod parse;
mod start;
mod timed;
mod token;

use self::parse::{Key, Node};
use self::start::Link;
use super::automaton::{Arc, Automaton, Cause, Labels};
use super::labels::{self, Sense};
use super::{Parsed, error_with_help, probabilistic};
use crate::model::{Reading, Span};

pub fn begins(text: &str) -> bool {
    token::Tokens::new(text)
        .next()
        .is_ok_and(|(first, _)| first.is_keyword("digraph") || first.is_keyword("strict"))
}

pub fn automaton(text: &str, reading: &Reading) -> Parsed<Automaton> {
    let drawing = parse::drawing(text)?;
    let (mut automaton, nodes, links) = start::states(&drawing)?;
    reject_probabilities(&links)?;
    let lines = || links.iter().flat_map(|link| &link.lines);
    let names_directions =
        !reading.inputs.is_empty() || !reading.outputs.is_empty() || !reading.internal.is_empty();
    let has_outputs_alone = lines().any(|it| matches!(it, label::Line::Text(text) if text.starts_with('!')));
    let pairs = lines().filter(|it| it.sides().is_some()).count();
    let is_marked = || lines().any(|it| matches!(labels::marked(&it.whole()), Some(Sense::Output(_))));
    if names_directions || has_outputs_alone && pairs < lines().count() {
        system(&mut automaton, &links, reading)?;
    } else if pairs * 2 >= lines().count()
        && lines().all(|it| it.sides().is_some() || !labels::has_direction(&it.whole()))
    {
        timed::add_timers(&mut automaton, &nodes, reading)?;
        mealy(&mut automaton, &links, reading)?;
    } else if let Some(outputs) = state_outputs(&nodes).filter(|_| !is_marked()) {
        moore(&mut automaton, &links, &outputs, reading)?;
    } else {
        system(&mut automaton, &links, reading)?;
    }
    Ok(automaton)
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
    let meanings = labels::meanings(&labels, reading, automaton)?;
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
                || is_timed && text == timed::SILENCE;
            self.numbers.push((!is_silent).then(|| automaton.outputs.number(text, at)));
        }
        self.numbers[index]
    }

    fn check(&self, reading: &Reading) -> Parsed<()> {
        labels::require_use(
            "--silent",
            &reading.silent,
            &self.written.iter().map(|(text, _)| text).collect::<Vec<_>>(),
        )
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
    outputs.check(reading)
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
        |node: &&Node<'_>| matches!(node.attributes.text(Key::Shape), "doublecircle" | "doubleoctagon");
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
    outputs.check(reading)
}
