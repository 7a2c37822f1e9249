//! Sending a trace's inputs again.

use std::cell::RefCell;
use std::path::Path;

use super::{Control, Error, Reach, Run};
use crate::driver::{Failure, Settings};
use crate::explorer::Graph;
use crate::judge::Kind;
use crate::report::{Replayed, thousands};
use crate::script::{Builder, Keys, Player, Script};
use crate::time::{Nanos, Time};
use crate::trace::{self, Header, Reader};

/// A script takes some hundred bytes for each step.
const MOST_STEPS: usize = 2_000_000;
/// Lanes that are done keep their session while their timers run, so a replay has more sessions than the run had.
const SPARE_SESSIONS: usize = 4096;

/// A trace made ready to be sent again.
pub struct Replay<'r> {
    pub(super) run: &'r Run<'r>,
    pub(super) header: Header,
    pub(super) script: Script<'r>,
    /// The first failure in the trace.
    pub(super) failure: Option<trace::Failure>,
    /// The transaction that it came in.
    pub(super) focus: Option<u32>,
    pub(super) notes: Vec<String>,
}

impl<'r> Replay<'r> {
    /// `run` gives the model, and how the device is to be treated.
    pub fn new(run: &'r Run<'r>, path: &Path) -> Result<Self, Error> {
        let mut reader = Reader::open(path)?;
        let (mut builder, is_of_failure) =
            (Builder::new(run.kit(), &reader.header), !reader.failures.is_empty());
        // In the trace of a whole run, a failure follows the events that led to it.
        while (is_of_failure || reader.failures.is_empty())
            && reader.next_events(|event| builder.add(&event))?
        {
            if builder.steps() > MOST_STEPS {
                return Err(Error::Usage(format!(
                    "{} has more than the {} inputs that can be replayed; `deltick judge` writes a short trace for each \
                     failure in it",
                    path.display(),
                    thousands(MOST_STEPS as u64)
                )));
            }
        }
        let (began, ended) = (builder.began.unwrap_or(builder.ended), builder.ended);
        let (mut script, failure) = (builder.finish(), reader.failures.into_iter().next());
        let key = failure.as_ref().filter(|it| it.counter.is_none()).and_then(|it| it.key);
        let focus = script.steps.iter().rfind(|step| Some(script.lanes[step.lane as usize].key) == key);
        let since = match focus {
            Some(focus) => script.steps.iter().find(|step| step.transaction == focus.transaction),
            None => script.steps.last(),
        };
        let since = began + since.map_or(Nanos::ZERO, |step| step.at);
        let (focus, until) = (focus.map(|step| step.transaction), failure.as_ref().map_or(ended, shows_by));
        let has_reads = script.steps.iter().any(|step| step.is_audit);
        if failure.as_ref().map_or(has_reads, |it| it.counter.is_some()) {
            script = script.audited();
        }
        let needed = if script.is_audited && failure.is_some() {
            Nanos::ZERO
        } else {
            (until - since).max(Nanos::ZERO)
        };
        script.linger = needed + needed / 4 + run.settings().allowance * 2 + Nanos::millis(2);
        if script.steps.is_empty() && !script.is_audited {
            return Err(Error::Usage(
                reader.cut.unwrap_or_else(|| format!("{} holds no input to send", path.display())),
            ));
        }
        Ok(Self {
            run,
            header: reader.header,
            script,
            failure,
            focus,
            notes: reader.cut.into_iter().collect(),
        })
    }

    /// Keys are fresh, unless they are asked for or the trace says that its failure needs them.
    pub fn against(
        &self,
        mut device: impl Reach,
        keeps_keys: bool,
        control: &Control,
    ) -> Result<Replayed, Error> {
        let (graph, settings) = (self.run.graph(), self.settings(&self.script));
        let keys = if keeps_keys || self.header.needs_keys {
            Keys::Recorded
        } else {
            Keys::Shifted(settings.first_key)
        };
        if keys == Keys::Recorded {
            device.rest(
                self.run.kit().follower(&self.header).driver.afterlife().min(Nanos::seconds(10)),
                settings.virtual_time,
                control,
            );
        }
        let is_wanted =
            |failure: &Failure| self.failure.as_ref().is_none_or(|it| is_same(graph, it, failure));
        let player = RefCell::new(Player::new(&self.script, keys, &is_wanted));
        let mut tally = self.run.series(&mut device, control).piloted(&settings, &[], Some(&player))?;
        tally.failures.sort_by_key(|failure| !is_wanted(failure));
        let mut summary = self.run.summary_with(&settings, device.name(), &tally);
        (summary.job, summary.sessions) = ("replay".to_owned(), self.script.lanes_used().len() as u32);
        let (mut notes, unsent) = (self.notes.clone(), player.borrow().unsent());
        if !summary.verdict.is_bad() && (unsent > 0 || control.is_interrupted()) {
            let all = self.script.inputs();
            let text =
                format!("{} of {} inputs were not sent", thousands(unsent as u64), thousands(all as u64));
            if unsent * 10 > all || control.is_interrupted() {
                summary.leave_open(text);
            } else {
                notes.push(text + ", since their sessions took another way");
            }
        }
        let reproduced = self.failure.as_ref().map(|_| tally.failures.first().is_some_and(is_wanted));
        Ok(Replayed {
            summary,
            reproduced,
            recorded: self.failure.as_ref().map(|it| it.message.clone()),
            notes,
        })
    }

    pub(super) fn settings(&self, script: &Script<'_>) -> Settings {
        let wanted = script.lanes_used().len().min(self.header.sessions as usize * 2 + SPARE_SESSIONS) + 1;
        let sessions = match &self.run.graph().model.key {
            Some(key) => key.ty.range().size().min(wanted as i128) as u32,
            None => self.header.sessions.min(wanted as u32 - u32::from(!script.is_audited)).max(1),
        };
        Settings { sessions, duration: None, steps: None, keep_going: true, ..self.run.settings().clone() }
    }
}

/// By when a device has shown the failure. An overdue output need not be waited for to tell that it is overdue.
fn shows_by(failure: &trace::Failure) -> Time {
    let deadline = failure.expected.first().map(|it| it.window.latest).filter(|_| is_overdue(failure.kind));
    let culprit = failure.story.iter().find(|line| line.is_culprit).map(|line| line.window.latest);
    deadline.or(culprit).unwrap_or(failure.time).min(failure.time)
}

fn is_overdue(kind: Kind) -> bool {
    matches!(kind, Kind::Late | Kind::Missing)
}

/// Of one kind at one line of the model. Whether an overdue output comes in the end does not count.
pub(super) fn is_same(graph: &Graph, recorded: &trace::Failure, failure: &Failure) -> bool {
    let at = || failure.report.span().map(|span| graph.model.sources.locate(span));
    let name = |at: &String| at.rsplit(['/', '\\']).next().map(str::to_owned);
    (failure.kind == recorded.kind || is_overdue(failure.kind) && is_overdue(recorded.kind))
        && at().as_ref().map(name) == recorded.at.as_ref().map(name)
}
