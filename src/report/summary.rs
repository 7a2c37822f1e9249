//! The verdict of a run, and its figures.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{DeviationReport, Goals, JSON_VERSION, thousands};
use crate::driver::{Ending, Failure, Settings, Tally};
use crate::explorer::Graph;
use crate::judge::Kind;
use crate::lang::Recipe;
use crate::measure::PairLatency;
use crate::model::{Model, Op, OutcomeId, TransitionId};
use crate::time::Nanos;
use crate::trace::replay_command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    /// The device kept the model, and broke a further requirement.
    Violate,
    /// It broke both.
    ViolateFail,
    Inconclusive,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail | Self::Violate | Self::ViolateFail => 1,
            Self::Inconclusive => 3,
        }
    }

    /// Whether the device broke the model, a requirement or both.
    pub fn is_bad(self) -> bool {
        self.exit_code() == 1
    }

    /// `None` without any failure.
    pub fn of_failures(kinds: impl IntoIterator<Item = Kind>) -> Option<Self> {
        let each =
            kinds.into_iter().map(|kind| if kind == Kind::Violation { Self::Violate } else { Self::Fail });
        each.reduce(|a, b| if a == b { a } else { Self::ViolateFail })
    }
}

/// What a run without a failure has to show for `pass`.
#[derive(Clone, Debug)]
pub struct Requirements {
    pub outcomes: Vec<OutcomeId>,
    /// The largest share of the inputs that may go unjudged, from 0 to 1.
    pub most_unjudged: f64,
}

impl Requirements {
    pub fn has_too_many_unjudged(&self, tally: &Tally) -> bool {
        tally.unjudged_inputs as f64 > self.most_unjudged * tally.inputs as f64
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub version: u32,
    /// The command that gave it.
    pub job: String,
    /// The version of deltick.
    pub tool: String,
    pub verdict: Verdict,
    /// Why the verdict is `inconclusive`.
    pub reasons: Vec<String>,
    pub model: String,
    pub model_hash: String,
    pub link: String,
    pub seed: u64,
    pub options: OptionsUsed,
    /// `limit`, `failure`, `interrupted`, `exhausted` or `unreached`
    pub stopped_by: String,
    pub seconds: f64,
    pub steps: u64,
    pub inputs: u64,
    pub outputs: u64,
    pub sessions: u32,
    pub peak_open: u32,
    pub outcomes: BTreeMap<String, u64>,
    pub ticks: u64,
    pub deltas: u64,
    /// Transactions, by cause.
    pub unjudged: BTreeMap<String, u64>,
    pub unjudged_inputs: u64,
    #[serde(default)]
    pub judged_outputs: u64,
    /// Outputs for keys of an earlier run, which were not judged.
    pub left_over: u64,
    pub pauses: u64,
    pub paused_ms: f64,
    /// The frames that were sent to a gateway again.
    pub repeated_frames: u64,
    /// Whether `seconds` were virtual.
    pub virtual_time: bool,
    pub reaction_us: Percentiles,
    #[serde(default)]
    pub latency: Vec<PairLatency>,
    pub coverage: Coverage,
    #[serde(flatten)]
    pub goals: Goals,
    pub failures: Vec<FailureReport>,
    #[serde(default)]
    pub deviations: Vec<DeviationReport>,
    pub recipe: Recipe,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OptionsUsed {
    pub duration_s: Option<f64>,
    pub steps: Option<u64>,
    pub in_flight: u32,
    pub latency_ms: f64,
    pub rate: Option<f64>,
    pub lossy: bool,
    pub keep_going: bool,
    /// From 0 to 1.
    pub max_unjudged: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub covered: usize,
    pub total: usize,
    pub uncovered: Vec<String>,
    /// How often each handler was taken, in the order of the model.
    pub counts: Vec<u64>,
    /// The state in which the device was stuck, if that kept handlers out of reach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dead_end: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailureReport {
    pub kind: Kind,
    pub count: u64,
    pub message: String,
    /// `FILE:LINE` in the model.
    pub at: Option<String>,
    /// The whole report as plain text.
    pub details: String,
    /// The path of the first one's trace, and those of the next few.
    #[serde(default)]
    pub trace: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_traces: Vec<String>,
    #[serde(skip)]
    pub coloured: String,
}

impl Summary {
    /// The first failure, or the first reason for the verdict.
    pub fn headline(&self) -> Option<String> {
        let failure = self.failures.first().filter(|_| self.verdict.is_bad());
        let failure = failure.map(|it| format!("{}: {}", <&str>::from(it.kind), it.message));
        failure.or_else(|| self.reasons.first().cloned())
    }

    pub fn new(
        graph: &Graph,
        settings: &Settings,
        link: String,
        tally: &Tally,
        requirements: &Requirements,
    ) -> Self {
        let model = &graph.model;
        let replay = &|trace: &Path| {
            replay_command(trace, &link, settings.virtual_time, &model.origin.withheld_constants)
        };
        let failures =
            tally.failures.iter().map(|failure| FailureReport::new(graph, failure, replay)).collect();
        let recipe = Recipe::of(model, graph.quiescence);
        let goals = Goals::new(model, tally);
        let reasons = if tally.failures.is_empty() {
            let mut reasons = shortcomings(graph, &link, tally, requirements);
            reasons.extend(goals.shortcomings().filter(|_| tally.outputs > 0 || tally.inputs == 0));
            reasons
        } else {
            Vec::new()
        };
        let wanted = (0..tally.coverage.len()).filter(|index| is_to_be_covered(model, *index));
        let uncovered = wanted.clone().filter(|&index| tally.coverage[index] == 0);
        let uncovered: Vec<String> =
            uncovered.map(|index| model.describe(TransitionId::new(index))).collect();
        let micros = |quantile| (tally.reaction.value_at_quantile(quantile) as f64 / 100.0).round() / 10.0;
        Self {
            version: JSON_VERSION,
            job: "run".to_owned(),
            tool: env!("CARGO_PKG_VERSION").to_owned(),
            verdict: Verdict::of_failures(tally.failures.iter().map(|it| it.kind))
                .unwrap_or(if reasons.is_empty() { Verdict::Pass } else { Verdict::Inconclusive }),
            reasons,
            model: model.name.clone(),
            model_hash: recipe.hash(),
            recipe,
            link,
            seed: settings.seed,
            options: OptionsUsed {
                duration_s: settings.duration.map(Nanos::as_seconds),
                steps: settings.steps,
                in_flight: settings.in_flight,
                latency_ms: settings.allowance.as_millis(),
                rate: settings.pace.map(|pace| pace.per_second),
                lossy: settings.lossy,
                keep_going: settings.keep_going,
                max_unjudged: requirements.most_unjudged,
            },
            stopped_by: match tally.ending {
                Some(Ending::Failure | Ending::ModelFault(_)) => "failure",
                Some(Ending::Interrupted) => "interrupted",
                Some(Ending::Exhausted) => "exhausted",
                Some(Ending::Unreached(_)) => "unreached",
                Some(Ending::Limit) | None => "limit",
            }
            .to_owned(),
            seconds: tally.elapsed.as_seconds(),
            steps: tally.steps(),
            inputs: tally.inputs,
            outputs: tally.outputs,
            sessions: settings.sessions,
            peak_open: tally.peak_open,
            outcomes: model.outcomes.iter().cloned().zip(tally.outcomes.iter().copied()).collect(),
            ticks: tally.ticks,
            deltas: tally.deltas,
            unjudged: tally.unjudged.iter().map(|(cause, count)| (cause.name().to_owned(), *count)).collect(),
            unjudged_inputs: tally.unjudged_inputs,
            judged_outputs: tally.judged_outputs,
            left_over: tally.left_over,
            pauses: tally.pauses,
            paused_ms: tally.paused.as_millis(),
            repeated_frames: tally.repeated_frames,
            virtual_time: settings.virtual_time,
            reaction_us: Percentiles {
                p50: micros(0.5),
                p99: micros(0.99),
                p999: micros(0.999),
                max: micros(1.0),
            },
            latency: Vec::new(),
            coverage: Coverage {
                covered: wanted.clone().count() - uncovered.len(),
                total: wanted.count(),
                dead_end: tally
                    .dead_end
                    .clone()
                    .filter(|_| !uncovered.is_empty() && tally.failures.is_empty()),
                uncovered,
                counts: tally.coverage.clone(),
            },
            goals,
            deviations: DeviationReport::all(model, tally),
            failures,
        }
    }
}

impl Summary {
    /// Withholds a `pass`.
    pub fn doubt(&mut self, reason: String) {
        if matches!(self.verdict, Verdict::Pass | Verdict::Inconclusive) {
            self.verdict = Verdict::Inconclusive;
            self.reasons.push(reason);
        }
    }

    /// The counts of a stored result of this model, to go on from. [`Self::add_findings_of`] has the rest.
    pub fn counts(&self, model: &Model) -> Tally {
        let mut tally = Tally {
            inputs: self.inputs,
            outputs: self.outputs,
            judged_outputs: self.judged_outputs,
            unjudged_inputs: self.unjudged_inputs,
            left_over: self.left_over,
            ticks: self.ticks,
            deltas: self.deltas,
            peak_open: self.peak_open,
            pauses: self.pauses,
            paused: Nanos((self.paused_ms * 1e6) as i64),
            repeated_frames: self.repeated_frames,
            elapsed: Nanos((self.seconds * 1e9) as i64),
            outcomes: model
                .outcomes
                .iter()
                .map(|name| self.outcomes.get(name).copied().unwrap_or(0))
                .collect(),
            ..Tally::new(model)
        };
        tally.coverage.iter_mut().zip(&self.coverage.counts).for_each(|(to, from)| *to = *from);
        tally
    }

    /// Adds the failures and the unjudged transactions of a stored result.
    pub fn add_findings_of(&mut self, earlier: &Self) {
        for (cause, count) in &earlier.unjudged {
            *self.unjudged.entry(cause.clone()).or_default() += count;
        }
        for later in std::mem::replace(&mut self.failures, earlier.failures.clone()) {
            match self.failures.iter_mut().find(|it| (it.kind, &it.at) == (later.kind, &later.at)) {
                Some(group) => group.count += later.count,
                None => self.failures.push(later),
            }
        }
        for (sum, it) in self.goals.properties.iter_mut().zip(&earlier.goals.properties) {
            (sum.violations, sum.unjudged) = (sum.violations + it.violations, sum.unjudged + it.unjudged);
        }
        for later in std::mem::replace(&mut self.deviations, earlier.deviations.clone()) {
            match self.deviations.iter_mut().find(|it| it.name == later.name) {
                Some(same) => same.count += later.count,
                None => self.deviations.push(later),
            }
        }
        if let Some(verdict) = Verdict::of_failures(self.failures.iter().map(|it| it.kind)) {
            (self.verdict, self.reasons) = (verdict, Vec::new());
        }
    }
}

/// A handler that is a deviation as a whole is not there to be covered.
pub(crate) fn is_to_be_covered(model: &Model, handler: usize) -> bool {
    !matches!(model.machine.code[model.machine.transitions[handler].entry.index()], Op::Deviate(_))
}

/// Why the device has not really been tested.
fn shortcomings(graph: &Graph, link: &str, tally: &Tally, requirements: &Requirements) -> Vec<String> {
    if let Some(Ending::Unreached(reason)) = &tally.ending {
        let what = if tally.outputs == 0 { "never reached" } else { "lost" };
        return vec![format!("the device at {link} was {what}: {reason}")];
    }
    let mut reasons = Vec::new();
    if tally.judged_outputs == 0 {
        reasons.push(match tally.inputs {
            0 => "nothing was sent or heard; `deltick check` shows handlers that cannot run".to_owned(),
            _ => {
                format!("the device at {link} was never reached, or had nothing to say: no output was judged")
            }
        });
    }
    let missed = requirements.outcomes.iter().filter(|outcome| tally.outcomes[outcome.index()] == 0);
    let missed: Vec<&str> = missed.map(|outcome| graph.model.outcomes[outcome.index()].as_str()).collect();
    if !missed.is_empty() {
        reasons.push(format!("no transaction ended in {}; run for longer", missed.join(" or in ")));
    }
    if requirements.has_too_many_unjudged(tally) {
        let (unjudged, all) = (thousands(tally.unjudged_inputs), thousands(tally.inputs));
        let limit = requirements.most_unjudged * 100.0;
        reasons.push(format!("{unjudged} of {all} inputs went unjudged, which is more than {limit}%"));
    }
    reasons
}

impl FailureReport {
    /// For a failure without a trace.
    pub fn plain(graph: &Graph, failure: &Failure) -> Self {
        Self::new(graph, failure, |_| String::new())
    }

    fn new(
        graph: &Graph,
        Failure { kind, count, report, traces, .. }: &Failure,
        replay: impl Fn(&Path) -> String,
    ) -> Self {
        let sources = &graph.model.sources;
        let mut coloured = kind.render(sources, report);
        if let Some(trace) = traces.first() {
            coloured += &format!("\nTo replay it: {}", super::one_line(&replay(trace)));
        }
        let mut paths = traces.iter().map(|path| path.to_string_lossy().into_owned());
        Self {
            trace: paths.next(),
            more_traces: paths.collect(),
            kind: *kind,
            count: *count,
            message: report.message.clone(),
            at: report.span().map(|span| sources.locate(span)),
            details: anstream::adapter::strip_str(&coloured).to_string(),
            coloured,
        }
    }
}
