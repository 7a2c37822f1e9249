//! A step as lines of a suite file, both ways.

use std::cell::OnceCell;

use foldhash::HashMap;

use super::{Act, Pattern, Response, Step};
use crate::lang;
use crate::model::{InputId, Message, Model, Span, TimerId, Trigger, did_you_mean};
use crate::report::{inert, one_line};
use crate::time::Nanos;

pub struct Wording<'m> {
    model: &'m Model,
    inputs: HashMap<&'m str, usize>,
    outputs: HashMap<&'m str, usize>,
    /// For each input, its handlers and their names.
    handlers: Vec<OnceCell<Vec<(Span, String)>>>,
}

/// Whether a line begins a step.
pub fn is_act(line: &str) -> bool {
    line.starts_with('>') || line.starts_with("wait")
}

/// Unlike a duration's usual text, it is not rounded.
pub fn exactly(length: Nanos) -> String {
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "us")];
    let (size, unit) = units.into_iter().find(|(size, _)| length.0 % size == 0).unwrap_or((1, "ns"));
    format!("{}{unit}", length.0 / size)
}

/// A wait, as every format words it.
pub fn wait(model: &Model, act: &Act) -> Option<String> {
    let name = |timer: &TimerId| &model.machine.timers[timer.index()].name;
    match act {
        Act::Start | Act::Send { .. } => None,
        Act::Wait(length) => Some(format!("wait {}", exactly(*length))),
        Act::Await(timer) => Some(format!("wait for {}", name(timer))),
        Act::Before(timer) => Some(format!("wait until just before {}", name(timer))),
    }
}

/// An imported label can hold anything. It goes in quotes if a line would not keep it as it is.
fn spell(pattern: &Pattern, messages: &[Message]) -> String {
    let name = &messages[pattern.message].name;
    let is_plain =
        !name.is_empty() && name.trim() == name && !name.starts_with('"') && one_line(name) == *name;
    if is_plain {
        return pattern.show(messages);
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c == '\n' || inert(&c.to_string()) != c.to_string() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"{}", name.chars().map(escape).collect::<String>(), pattern.brackets(messages))
}

impl<'m> Wording<'m> {
    pub fn new(model: &'m Model) -> Self {
        let by_name = |all: &'m [Message]| all.iter().map(|it| it.name.as_str()).zip(0..).collect();
        let handlers = vec![OnceCell::new(); model.inputs.len()];
        Self { model, inputs: by_name(&model.inputs), outputs: by_name(&model.outputs), handlers }
    }

    /// A handler is named by its line: `51`, or `51.2` for the input's second handler on a line of that number.
    fn handlers(&self, input: usize) -> &[(Span, String)] {
        self.handlers[input].get_or_init(|| {
            let all = self.model.machine.transitions.iter();
            let own = all.filter(|it| it.trigger == Trigger::Input(InputId::new(input)));
            let spans: std::collections::BTreeSet<Span> = own.map(|it| it.span).collect();
            let mut counts = HashMap::<String, u32>::default();
            let name = |span: Span| {
                let line = self.model.sources.locate(span).rsplit(':').next().unwrap_or_default().to_owned();
                let count = counts.entry(line.clone()).and_modify(|it| *it += 1).or_insert(1);
                (span, if *count == 1 { line } else { format!("{line}.{count}") })
            };
            spans.into_iter().map(name).collect()
        })
    }

    pub fn step(&self, act: Act, expected: Vec<Response>, detours: Vec<Response>) -> Step {
        let mut text = match &act {
            Act::Send { input, handler } => {
                let named = handler.and_then(|it| self.handlers(input.message).iter().find(|at| at.0 == it));
                let handler = named.map_or(String::new(), |(_, name)| format!(" @{name}"));
                format!("> {}{handler}\n", spell(input, &self.model.inputs))
            }
            other => wait(self.model, other).map_or(String::new(), |it| it + "\n"),
        };
        for (index, response) in expected.iter().chain(&detours).enumerate() {
            if index > 0 {
                text += if index < expected.len() { "or\n" } else { "or undecided\n" };
            }
            if response.outputs.is_empty() && expected.len() + detours.len() > 1 {
                text += "nothing\n";
            }
            let mark = if response.is_unordered { "<~" } else { "<" };
            text.extend(
                response.outputs.iter().map(|it| format!("{mark} {}\n", spell(it, &self.model.outputs))),
            );
        }
        Step { act, expected, detours, text, timing: Default::default() }
    }

    /// An error comes with the index of its line.
    pub fn read(&self, lines: &str) -> Result<Step, (usize, String)> {
        let (mut act, mut responses) = (Act::Start, vec![(false, Response::default())]);
        for (index, line) in lines.lines().enumerate() {
            let at = |problem| (index, problem);
            if is_act(line) {
                act = self.act(line).map_err(at)?;
            } else if let (Some(rest), Some((_, response))) = (line.strip_prefix('<'), responses.last_mut()) {
                response.is_unordered |= rest.starts_with('~');
                let text = rest.strip_prefix('~').unwrap_or(rest).trim_start();
                response
                    .outputs
                    .push(message(text, &self.outputs, &self.model.outputs, "output").map_err(at)?);
            } else if matches!(line, "or" | "or undecided") {
                responses.push((line != "or", Response::default()));
            } else if line != "nothing" {
                return Err(
                    at("a line of a test begins with `>`, `<`, `wait`, `or` or `nothing`".to_owned()),
                );
            }
        }
        let those =
            |are_detours| responses.iter().filter(|it| it.0 == are_detours).map(|it| it.1.clone()).collect();
        Ok(self.step(act, those(false), those(true)))
    }

    fn act(&self, line: &str) -> Result<Act, String> {
        if let Some(text) = line.strip_prefix('>') {
            return self.send(text.trim_start());
        }
        let timer = |name: &str| {
            let found = self.model.machine.timers.iter().position(|it| it.name == name.trim());
            found.map(TimerId::new).ok_or_else(|| format!("the model has no timer `{}`", name.trim()))
        };
        match line.trim_start_matches("wait").trim_start() {
            rest if let Some(name) = rest.strip_prefix("for ") => timer(name).map(Act::Await),
            rest if let Some(name) = rest.strip_prefix("until just before ") => timer(name).map(Act::Before),
            rest => lang::duration(rest).map(Act::Wait).map_err(|_| {
                "write `wait 30ms`, `wait for TIMER` or `wait until just before TIMER`".to_owned()
            }),
        }
    }

    fn send(&self, text: &str) -> Result<Act, String> {
        let is_place = |name: &str| name.bytes().all(|it| it.is_ascii_digit() || it == b'.');
        let named = text.rsplit_once(" @").filter(|it| is_place(it.1) && !self.inputs.contains_key(text));
        let input =
            message(named.map_or(text, |it| it.0.trim_end()), &self.inputs, &self.model.inputs, "input")?;
        let handler = |(_, name): (&str, &str)| {
            let found = self.handlers(input.message).iter().find(|it| it.1 == name).map(|it| it.0);
            found.ok_or_else(|| format!("line {name} of the model holds no handler of this input"))
        };
        Ok(Act::Send { handler: named.map(handler).transpose()?, input })
    }
}

fn message(text: &str, names: &HashMap<&str, usize>, all: &[Message], kind: &str) -> Result<Pattern, String> {
    let mut quoted = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let (name, rest) = match quoted.next().filter(|_| text.starts_with('"')) {
        Some(Ok(name)) => (name, &text[quoted.byte_offset()..]),
        _ if names.contains_key(text) => (text.to_owned(), ""),
        _ => {
            let (name, rest) = text.split_at(text.find('(').unwrap_or(text.len()));
            (name.trim_end().to_owned(), rest)
        }
    };
    let index = names.get(name.as_str()).ok_or_else(|| {
        let help = did_you_mean(&name, all.iter().map(|it| it.name.as_str()));
        format!("the model has no {kind} `{name:.80}`{}", help.map_or(String::new(), |it| format!("; {it}")))
    })?;
    Pattern::read(all, *index, rest)
}
