//! What a run has found and counted.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hdrhistogram::Histogram;

use super::{Evidence, Findings, Legacy};
use crate::judge::Kind;
use crate::model::{DeviationId, Diagnostic, Fault, Model};
use crate::time::{Nanos, Time};

/// Why a transaction was not judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The tester's own socket dropped a datagram.
    TesterDrop,
    /// The gateway reported a gap in what it passed on.
    LinkGap,
    /// On a link declared lossy, a loss or a swap explains the failure.
    Lossy,
    TesterLate,
    /// An input may have landed where the model says nothing.
    Unspecified,
    TooManyStates,
    /// An output was still owed, and not overdue, when the run stopped.
    RunEnded,
    /// The link closed under it, as the model allows or for another's fault.
    LinkClosed,
    /// An adapter could not apply an input.
    Refused,
    /// In a capture, the transaction may have begun before the first packet.
    Midway,
    /// In a trace, it turns on a secret value that was not kept.
    Secret,
    /// The device went where the model forbids tests to go.
    Forbidden,
    /// An output stayed away before the device had ever been heard, and another session was tried.
    Unheard,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::TesterDrop => "tester_drop",
            Self::LinkGap => "link_gap",
            Self::Lossy => "lossy",
            Self::TesterLate => "tester_late",
            Self::Unspecified => "unspecified",
            Self::TooManyStates => "too_many_states",
            Self::RunEnded => "run_ended",
            Self::LinkClosed => "link_closed",
            Self::Refused => "refused",
            Self::Midway => "midway",
            Self::Secret => "secret",
            Self::Forbidden => "forbidden",
            Self::Unheard => "unheard",
        }
    }
}

/// Failures of one kind at one place in the model. The report is that of the first.
#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: Kind,
    pub count: u64,
    pub report: Diagnostic,
    pub evidence: Evidence,
    /// The traces of the first few.
    pub traces: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The time or the steps were used up.
    Limit,
    Failure,
    Interrupted,
    /// No session can go on: the keys are used up, or the device cannot be brought back to its start.
    Exhausted,
    /// The device never answered, or the link to it broke, for this reason.
    Unreached(String),
    ModelFault(Fault),
}

#[derive(Clone, Debug)]
pub struct Tally {
    pub inputs: u64,
    pub outputs: u64,
    /// The outputs that were matched against the model.
    pub judged_outputs: u64,
    pub unjudged_inputs: u64,
    /// The outputs that an earlier run may have left the device owing.
    pub left_over: u64,
    /// The arrivals of a paced run that were served.
    pub arrivals: u64,
    /// How far it was behind its schedule at the end, and for how long the tester's pauses put that off.
    pub behind: Nanos,
    pub lapsed: Nanos,
    pub ticks: u64,
    pub deltas: u64,
    pub open: u32,
    pub peak_open: u32,
    pub outcomes: Vec<u64>,
    /// For each transition, how often it was taken. It is filled in when the run ends.
    pub coverage: Vec<u64>,
    /// A state in which a session was stuck, for want of a way back to the start.
    pub dead_end: Option<String>,
    pub unjudged: BTreeMap<Cause, u64>,
    pub failures: Vec<Failure>,
    pub findings: Findings,
    /// Those that do not fail the run: how often each was seen, and the report of the first.
    pub deviations: BTreeMap<DeviationId, (u64, Diagnostic)>,
    /// From when an input was due to when it was sent, in nanoseconds.
    pub reaction: Histogram<u64>,
    /// The gaps in the tester's loop, or in a gateway's, by which deadlines were extended.
    pub pauses: u64,
    pub paused: Nanos,
    /// The frames that were sent to a gateway again.
    pub repeated_frames: u64,
    /// The time on the link's clock that the run has taken.
    pub elapsed: Nanos,
    pub ending: Option<Ending>,
    /// Whether it ended because no input was answered, on a link that seemed sound.
    pub is_mute: bool,
    /// Whether an output came that belongs to another thread of the run.
    pub has_crossed_links: bool,
    /// How long nothing had been heard when an outage ended the run.
    pub silent_for: Nanos,
    pub legacy: Option<Legacy>,
}

impl Tally {
    pub fn new(model: &Model) -> Self {
        let hour = Nanos::seconds(3600).0 as u64;
        Self {
            inputs: 0,
            outputs: 0,
            judged_outputs: 0,
            unjudged_inputs: 0,
            left_over: 0,
            arrivals: 0,
            behind: Nanos::ZERO,
            lapsed: Nanos::ZERO,
            ticks: 0,
            deltas: 0,
            open: 0,
            peak_open: 0,
            outcomes: vec![0; model.outcomes.len()],
            coverage: vec![0; model.machine.transitions.len()],
            dead_end: None,
            unjudged: BTreeMap::new(),
            failures: Vec::new(),
            findings: Findings::new(model),
            deviations: BTreeMap::new(),
            reaction: Histogram::new_with_max(hour, 2).expect("the bounds are constant and valid"),
            pauses: 0,
            paused: Nanos::ZERO,
            repeated_frames: 0,
            elapsed: Nanos::ZERO,
            ending: None,
            is_mute: false,
            has_crossed_links: false,
            silent_for: Nanos::ZERO,
            legacy: None,
        }
    }

    pub fn steps(&self) -> u64 {
        self.inputs + self.outputs
    }

    pub fn failure_count(&self) -> u64 {
        self.failures.iter().map(|failure| failure.count).sum()
    }

    /// Adds a later run of the same model.
    pub fn absorb(&mut self, later: &Self) {
        let add = |sums: &mut [u64], more: &[u64]| sums.iter_mut().zip(more).for_each(|(sum, it)| *sum += it);
        add(&mut self.outcomes, &later.outcomes);
        add(&mut self.coverage, &later.coverage);
        self.findings.absorb(&later.findings);
        self.dead_end = self.dead_end.take().or_else(|| later.dead_end.clone());
        self.inputs += later.inputs;
        self.outputs += later.outputs;
        self.judged_outputs += later.judged_outputs;
        self.unjudged_inputs += later.unjudged_inputs;
        self.left_over += later.left_over;
        self.arrivals += later.arrivals;
        self.ticks += later.ticks;
        self.deltas += later.deltas;
        self.pauses += later.pauses;
        self.paused += later.paused;
        self.repeated_frames += later.repeated_frames;
        self.elapsed += later.elapsed;
        self.reaction += &later.reaction;
        (self.open, self.peak_open) = (later.open, self.peak_open.max(later.peak_open));
        self.ending.clone_from(&later.ending);
        for (deviation, (count, report)) in &later.deviations {
            self.deviations.entry(*deviation).or_insert_with(|| (0, report.clone())).0 += count;
        }
        for (cause, count) in &later.unjudged {
            *self.unjudged.entry(*cause).or_default() += count;
        }
        later.failures.iter().cloned().for_each(|failure| self.fail(failure));
    }

    pub(super) fn leave_unjudged(&mut self, cause: Cause, inputs: u32) {
        *self.unjudged.entry(cause).or_default() += 1;
        self.unjudged_inputs += u64::from(inputs.max(1));
    }

    pub(super) fn record_reactions(&mut self, due: &[Time], sent: Time) {
        for same in due.chunk_by(Time::eq) {
            self.reaction.saturating_record_n((sent - same[0]).0.max(0) as u64, same.len() as u64);
        }
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        let is_alike =
            |it: &&mut Failure| it.kind == failure.kind && it.report.span() == failure.report.span();
        let Some(group) = self.failures.iter_mut().find(is_alike) else { return self.failures.push(failure) };
        group.count += failure.count;
        for trace in failure.traces {
            if !group.traces.contains(&trace) {
                group.traces.push(trace);
            }
        }
    }
}
