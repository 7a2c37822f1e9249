//! What `verify` prints.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::{JSON_VERSION, counted, inert, one_line, thousands};
use crate::model::{Event, Model, Observer, Trigger};
use crate::time::Nanos;
use crate::verify::{
    Answer, Doubt, Extent, Findings, Method, Moment, Options, Question, Step, Stop, Witness,
};

/// Of a longer run, so many lines are printed from each end.
const SHOWN_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Proved,
    Unknown,
    Refuted,
}

#[derive(Debug, Serialize)]
pub struct Verification {
    pub version: u32,
    pub job: &'static str,
    pub model: String,
    /// The worst of the answers.
    pub verdict: Standing,
    pub seconds: f64,
    /// Those of the first search.
    pub states: u64,
    pub answers: Vec<AnswerReport>,
    pub searches: Vec<Extent>,
}

#[derive(Debug, Serialize)]
pub struct AnswerReport {
    pub name: String,
    pub kind: &'static str,
    pub claim: String,
    pub answer: Standing,
    /// How it was proved, what refutes it, or why it is open.
    pub message: String,
    /// `FILE:LINE` of what refutes it, or else of the claim.
    pub at: Option<String>,
    pub trace: Option<TraceReport>,
}

#[derive(Debug, Serialize)]
pub struct TraceReport {
    pub steps: usize,
    pub is_shortest: bool,
    pub events: Vec<EventReport>,
    /// The step, counted from 1, from which the rest repeats for ever.
    pub repeats_from: Option<usize>,
    /// Each session's state at the end, or before the step that breaks.
    pub states: Vec<String>,
    /// For `replay`, and for `step`.
    pub file: Option<PathBuf>,
    pub script: Option<PathBuf>,
    /// The commands that take those, and why a file is missing.
    pub notes: Vec<String>,
    #[serde(skip)]
    excerpt: String,
}

#[derive(Debug, Serialize)]
pub struct EventReport {
    /// `init` is step 0.
    pub step: usize,
    pub session: usize,
    pub time_ms: f64,
    /// `input`, `output`, or `internal`.
    pub kind: &'static str,
    pub text: String,
}

impl Standing {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Proved => 0,
            Self::Refuted => 1,
            Self::Unknown => 3,
        }
    }
}

impl Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (word, colour) = match self {
            Self::Proved => ("proved", AnsiColor::Green),
            Self::Unknown => ("unknown", AnsiColor::Yellow),
            Self::Refuted => ("refuted", AnsiColor::Red),
        };
        let (style, width) = (Style::new().bold().fg_color(Some(colour.into())), f.width().unwrap_or(0));
        write!(f, "{style}{word:width$}{style:#}")
    }
}

impl Verification {
    pub fn new(model: &Model, findings: &Findings, options: &Options, seconds: f64) -> Self {
        let answers: Vec<_> = findings
            .answers
            .iter()
            .map(|(question, it)| AnswerReport::new(model, *question, it, options))
            .collect();
        Self {
            version: JSON_VERSION,
            job: "verify",
            model: model.name.clone(),
            verdict: answers.iter().map(|it| it.answer).max().unwrap_or(Standing::Proved),
            seconds,
            states: findings.searches.first().map_or(0, |it| it.states),
            answers,
            searches: findings.searches.clone(),
        }
    }
}

impl AnswerReport {
    fn new(model: &Model, question: Question, answer: &Answer, options: &Options) -> Self {
        let (name, locate) = (question.name(model), |span| model.sources.locate(span));
        let at = question.span(model).map(locate);
        let claim = match question {
            Question::Errors => "no overflow or other error".to_owned(),
            Question::Deadlock | Question::TimeLock => format!("no {name}"),
            Question::SilentLoop => "no silent loop".to_owned(),
            Question::Counter(_) => format!("counter {name} stays in its type"),
            Question::Invariant(_) => format!("invariant at {}", at.clone().unwrap_or_default()),
            Question::Property(_) => format!("property {name}"),
        };
        let (answer, message, at, trace) = match answer {
            Answer::Proved { method, needs_zones } => {
                let method = if *method == Method::Intervals { "by intervals" } else { "in all states" };
                let sessions = if matches!(question, Question::Property(_)) { 1 } else { options.sessions };
                let scope = (!question.counters(model).is_empty())
                    .then(|| format!(", for {}", counted(sessions, "session")));
                let zones = if *needs_zones { ", with zones" } else { "" };
                (Standing::Proved, format!("{method}{zones}{}", scope.unwrap_or_default()), at, None)
            }
            Answer::Refuted(witness) => {
                let trace = Some(TraceReport::new(model, question, witness));
                (Standing::Refuted, witness.fault.message.clone(), Some(locate(witness.fault.span)), trace)
            }
            Answer::Unknown { doubt, suspect } => {
                let suspect = suspect
                    .iter()
                    .map(|it| format!("intervals do not rule out {} ({})", it.message, locate(it.span)));
                (
                    Standing::Unknown,
                    doubt.map(reason).into_iter().chain(suspect).collect::<Vec<_>>().join("; "),
                    at,
                    None,
                )
            }
        };
        Self { name, kind: question.kind(), claim, answer, message, at, trace }
    }
}

fn reason(doubt: Doubt) -> String {
    match doubt {
        Doubt::Stopped(Stop::Time) => "nothing broke it before the time was up (--for)".to_owned(),
        Doubt::Stopped(Stop::Memory) => "nothing broke it before the memory was full (--memory)".to_owned(),
        Doubt::Stopped(Stop::Interrupt) => "nothing broke it before the interrupt".to_owned(),
        Doubt::Sampled | Doubt::Stopped(Stop::Samples) => {
            "nothing broke it among the values tried (--values, --samples)".to_owned()
        }
        Doubt::Untimely => "a path breaks it, but no timing was found that takes that path".to_owned(),
        Doubt::TooLong(steps) => {
            format!("a path of {} breaks it, which is too long to be timed", counted(steps, "step"))
        }
        Doubt::Elapsed => "it depends on times that use `elapsed`".to_owned(),
        Doubt::LongChain => {
            "a chain of silent `when` handlers is so long that a run takes it for a loop".to_owned()
        }
    }
}

impl TraceReport {
    fn new(model: &Model, question: Question, witness: &Witness) -> Self {
        let mut events = Vec::new();
        for (number, step) in witness.steps.iter().enumerate() {
            let told = step.events.iter().filter_map(|&(time, moment)| {
                Some((time, tell(model, question.observer(model), step, moment)?))
            });
            let event = |(time, (kind, text)): (Nanos, _)| EventReport {
                step: number,
                session: step.session + 1,
                time_ms: time.as_millis(),
                kind,
                text,
            };
            events.extend(told.map(event));
        }
        events.sort_by(|a, b| a.time_ms.total_cmp(&b.time_ms));
        let counters = witness
            .counters
            .iter()
            .map(|it| format!("{} = {}, from {}", model.counters[it.id.index()].name, it.last, it.first));
        Self {
            steps: witness.steps.len() - 1,
            is_shortest: witness.is_shortest,
            events,
            repeats_from: witness.round_from,
            states: witness.states.iter().cloned().chain(counters).collect(),
            file: None,
            script: None,
            notes: Vec::new(),
            excerpt: model
                .sources
                .render_titled(&format!("refuted[{}]", question.name(model)), &witness.fault.diagnostic()),
        }
    }
}

fn tell(
    model: &Model,
    observer: Option<&Observer>,
    step: &Step,
    moment: Moment,
) -> Option<(&'static str, String)> {
    let label = step.label.as_ref();
    Some(match moment {
        Moment::Output(at) => ("output", label?.outputs[at].show(model)),
        Moment::Trigger => match (label?.trigger?, label?.transition) {
            (Trigger::Input(_), _) => ("input", label?.show_trigger(model)),
            (Trigger::When | Trigger::May, Some(transition)) => ("internal", model.describe(transition)),
            _ => ("internal", label?.show_trigger(model)),
        },
        Moment::Noticed(Event::Timer(timer)) => {
            ("internal", format!("{}.{} expires", observer?.name, observer?.timers[timer.index()].name))
        }
        Moment::Noticed(event) => {
            ("internal", if event == Event::Delta { "delta" } else { "tick" }.to_owned())
        }
    })
}

impl Display for TraceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = if self.is_shortest {
            "The shortest run that does it"
        } else {
            "The shortest run among the values tried"
        };
        writeln!(f, "{}\n{run} has {}:", self.excerpt, counted(self.steps, "step"))?;
        let (has_several, hidden) = (
            self.events.iter().any(|it| it.session > 1),
            SHOWN_LINES..self.events.len().saturating_sub(SHOWN_LINES),
        );
        for (at, event) in self.events.iter().enumerate() {
            if Some(event.step) == self.repeats_from
                && self.events[..at].last().is_none_or(|it| it.step != event.step)
            {
                writeln!(f, "{:>13}  and then for ever:", "")?;
            }
            let verb = [("input", "sent"), ("output", "heard")]
                .iter()
                .find(|it| it.0 == event.kind)
                .map_or("", |it| it.1);
            let session = if has_several { format!("#{}  ", event.session) } else { String::new() };
            match at {
                _ if hidden.len() < 2 || !hidden.contains(&at) => {
                    writeln!(f, "{:>11.3}ms  {session}{verb:<5} {}", event.time_ms, one_line(&event.text))?
                }
                SHOWN_LINES => writeln!(f, "{:>13}  ({} more)", "…", thousands(hidden.len() as u64))?,
                _ => {}
            }
        }
        self.states.iter().try_for_each(|state| writeln!(f, "Last at rest: {}", one_line(state)))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{}", inert(note)))
    }
}

impl Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.answers
            .iter()
            .filter_map(|it| it.trace.as_ref())
            .try_for_each(|trace| writeln!(f, "{trace}"))?;
        writeln!(f, "{}: {}, in {:.2}s", self.verdict, one_line(&self.model), self.seconds)?;
        let width = self.answers.iter().map(|it| it.claim.chars().count()).max().unwrap_or(0);
        for AnswerReport { answer, claim, message, .. } in &self.answers {
            writeln!(f, "  {answer:7}  {:width$}  {}", one_line(claim), one_line(message))?;
        }
        for it in &self.searches {
            let sessions = (it.sessions > 1).then(|| counted(it.sessions, "session"));
            let with: Vec<_> = it
                .with
                .iter()
                .cloned()
                .chain(sessions)
                .chain(it.has_zones.then(|| "zones".to_owned()))
                .collect();
            let with = if with.is_empty() { String::new() } else { format!(" with {}", with.join(", ")) };
            let reach = match (it.is_exact, it.is_complete) {
                (true, true) => "all there are",
                (true, false) => "stopped early",
                (false, _) => "a sample",
            };
            writeln!(
                f,
                "  Searched {} and {}{with}: {reach}",
                counted(it.states as usize, "state"),
                counted(it.moves as usize, "move")
            )?;
        }
        Ok(())
    }
}
