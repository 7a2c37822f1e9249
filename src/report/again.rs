//! The results of going over a trace again: replayed, judged or shrunk.

use std::fmt::{self, Display};
use std::path::Path;

use serde::Serialize;

use super::{FailureReport, JSON_VERSION, Summary, Verdict, counted, one_line, thousands};
use crate::explorer::Graph;
use crate::journal::Event;
use crate::trace::{self, Trace};
use crate::wire::Decoder;

/// How many messages of a shrunk trace are listed.
const LISTED: usize = 40;

/// The result of `replay` or of `judge`.
#[derive(Clone, Debug, Serialize)]
pub struct Replayed {
    #[serde(flatten)]
    pub summary: Summary,
    /// The failure that the trace holds, and whether it came again.
    pub recorded: Option<String>,
    pub reproduced: Option<bool>,
    pub notes: Vec<String>,
}

impl Summary {
    /// Takes back a `pass` that has not been earned.
    pub fn leave_open(&mut self, reason: String) {
        if !self.verdict.is_bad() {
            self.verdict = Verdict::Inconclusive;
            self.reasons.push(reason);
        }
    }
}

impl Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Given inputs cover what they cover.
        let mut summary = self.summary.clone();
        summary.coverage.uncovered.clear();
        write!(f, "{summary}")?;
        match (&self.recorded, self.reproduced) {
            (Some(_), Some(true)) => writeln!(f, "This is the failure that was recorded.")?,
            (Some(recorded), _) => writeln!(f, "The recorded failure did not show: {}", one_line(recorded))?,
            _ => {}
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", one_line(note)))
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Size {
    pub inputs: usize,
    pub sessions: usize,
}

impl Size {
    pub fn new(inputs: usize, sessions: usize) -> Self {
        Self { inputs, sessions }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Shrunk {
    pub version: u32,
    pub job: &'static str,
    pub link: String,
    /// `None` if the failure did not come again.
    pub trace: Option<String>,
    /// With the inputs that read the counters.
    #[serde(flatten)]
    pub size: Size,
    pub original: Size,
    /// The result gave the failure in `reproduced` of `tries`.
    pub reproduced: u32,
    pub tries: u32,
    pub needs_keys: bool,
    pub trials: u32,
    pub seconds: f64,
    pub failures: Vec<FailureReport>,
    /// The first messages of the result.
    pub messages: Vec<Listed>,
    pub notes: Vec<String>,
    #[serde(skip)]
    unlisted: usize,
    #[serde(skip)]
    command: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub ms: f64,
    /// Counted from 1, in the order of their first inputs. `None` for an output that belongs to no session.
    pub session: Option<usize>,
    pub is_input: bool,
    pub text: String,
    pub hex: String,
}

impl Shrunk {
    pub fn new(link: String, original: Size, notes: Vec<String>) -> Self {
        Self { version: JSON_VERSION, job: "shrink", link, original, notes, ..Self::default() }
    }

    pub fn found(
        &mut self,
        path: &Path,
        trace: &Trace,
        mut failure: FailureReport,
        graph: &Graph,
        rate: (u32, u32),
    ) {
        let decoders = [Decoder::new(&graph.model.outputs), Decoder::new(&graph.model.inputs)];
        let (mut numbers, mut began) = (foldhash::HashMap::default(), None);
        for event in trace.events.iter() {
            let (message, is_input) = match event {
                Event::Input(message) => (message, true),
                Event::Output(message) if !message.is_set_aside => (message, false),
                Event::Open { session, .. } => {
                    numbers.remove(&session);
                    continue;
                }
                _ => continue,
            };
            let session = message.session.map(|session| {
                *numbers.entry(session).or_insert_with(|| {
                    self.size.sessions += 1;
                    self.size.sessions
                })
            });
            self.size.inputs += usize::from(is_input);
            self.unlisted += usize::from(self.messages.len() == LISTED);
            if let Some(time) = event.time().filter(|_| self.messages.len() < LISTED) {
                let (ms, text) = (
                    (time - *began.get_or_insert(time)).as_millis(),
                    trace::show(&decoders[usize::from(is_input)], &message),
                );
                self.messages.push(Listed {
                    ms,
                    session,
                    is_input,
                    text,
                    hex: hex::encode(crate::wire::unmark(message.bytes).1),
                });
            }
        }
        let (header, withheld) = (&trace.header, &graph.model.origin.withheld_constants);
        self.command = trace::replay_command(path, &self.link, header.virtual_time, withheld);
        self.trace = Some(path.to_string_lossy().into_owned());
        failure.trace.clone_from(&self.trace);
        (self.failures, self.needs_keys, (self.reproduced, self.tries)) =
            (vec![failure], header.needs_keys, rate);
    }

    pub fn exit_code(&self) -> u8 {
        if self.trace.is_some() { 0 } else { Verdict::Inconclusive.exit_code() }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", counted(self.inputs, "input"), counted(self.sessions, "session"))
    }
}

impl Display for Shrunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effort = format!("{} in {:.1}s", counted(self.trials as usize, "trial"), self.seconds);
        let Some(failure) = self.failures.first() else {
            writeln!(f, "The failure did not come again on {}, after {effort}.", one_line(&self.link))?;
            return self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", one_line(note)));
        };
        writeln!(f, "{}\n", failure.coloured)?;
        writeln!(f, "Shrunk from {} to {}, with {effort}:", self.original, self.size)?;
        let width = self.messages.iter().map(|it| it.text.chars().count()).max().unwrap_or(0).min(40);
        for Listed { ms, session, is_input, text, hex } in &self.messages {
            let session = session.map_or("  ".to_owned(), |number| format!("#{number}"));
            let (verb, more) =
                (if *is_input { "sent" } else { "got " }, if hex.len() > 64 { "…" } else { "" });
            writeln!(f, "{ms:>10.3}ms  {session:<3} {verb} {text:<width$}  {hex:.64}{more}")?;
        }
        if self.unlisted > 0 {
            writeln!(f, "{:>14}and {} more", "", thousands(self.unlisted as u64))?;
        }
        let keys = if self.needs_keys { ", and only under the recorded keys" } else { "" };
        writeln!(f, "It gave the failure in {} of {} tries{keys}.", self.reproduced, self.tries)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", one_line(note)))?;
        writeln!(f, "To replay it: {}", one_line(&self.command))
    }
}
