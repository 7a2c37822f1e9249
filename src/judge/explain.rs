//! Says why no configuration is left, from the one that came closest.

use serde::{Deserialize, Serialize};

use super::Observation;
use super::config::{Config, Place};
use crate::explorer::Graph;
use crate::model::{Diagnostic, Emit, Evaluator, Expr, FieldRule, OutputId, Sources, Span};
use crate::step;
use crate::time::Window;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Unexpected,
    WrongValue,
    Early,
    Late,
    Missing,
    Malformed,
    NoSession,
    Deviation,
    /// The device closed its link where the model does not let it.
    Closed,
    /// The device's process was killed, or ended with an error.
    Crashed,
    /// The session violated a property, whether or not it kept the model.
    Violation,
}

impl Kind {
    /// A failure's report under its heading, with terminal colours.
    pub fn render(self, sources: &Sources, report: &Diagnostic) -> String {
        sources.render_titled(&self.title(), report)
    }

    pub fn title(self) -> String {
        if self == Self::Violation { "violate".to_owned() } else { format!("fail[{}]", <&str>::from(self)) }
    }
}

impl From<Kind> for &'static str {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Unexpected => "unexpected",
            Kind::WrongValue => "wrong_value",
            Kind::Early => "early",
            Kind::Late => "late",
            Kind::Missing => "missing",
            Kind::Malformed => "malformed",
            Kind::Deviation => "deviation",
            Kind::NoSession => "no_session",
            Kind::Closed => "closed",
            Kind::Crashed => "crashed",
            Kind::Violation => "violation",
        }
    }
}

/// Why one configuration did not explain an observation.
#[derive(Clone, Copy, Debug)]
pub enum Miss {
    /// It contradicts itself, or others stand for it.
    Impossible,
    OwesNothing,
    OtherOutput,
    Overdue,
    Value,
    /// The right output, outside this window.
    Timing(Window),
}

#[derive(Debug)]
pub struct Mismatch {
    /// `Missing` for a silence. Only listening on can show that the output was merely late.
    pub kind: Kind,
    /// The state of the closest configuration.
    pub state: String,
    pub state_span: Span,
    /// What would have been right, the closest first.
    pub expected: Vec<Expectation>,
    /// How many outputs have come, on other ports, since the one that failed.
    pub later_outputs: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    pub output: OutputId,
    /// The output with the values that are known, as in `Receipt(100)`.
    pub text: String,
    pub window: Window,
    pub span: Span,
}

pub(super) fn mismatch(
    graph: &Graph,
    missed: &mut [(Box<Config>, Miss)],
    observation: Observation<'_>,
) -> Mismatch {
    let seen = if let Observation::Output { window, .. } = observation { window } else { Window::default() };
    let distance = |allowed: Window| (allowed.earliest - seen.latest).max(seen.earliest - allowed.latest).0;
    missed.sort_by_key(|(config, miss)| match miss {
        Miss::Timing(allowed) => (0, distance(*allowed)),
        Miss::Value => (1, 0),
        Miss::Overdue => (2, -config.due.0),
        Miss::OtherOutput => (3, config.due.0),
        Miss::OwesNothing => (4, 0),
        Miss::Impossible => (5, 0),
    });
    let kind = match (missed[0].1, observation) {
        (Miss::Timing(allowed), _) if seen.latest < allowed.earliest => Kind::Early,
        (Miss::Timing(_), _) => Kind::Late,
        (Miss::Value, _) => Kind::WrongValue,
        (_, Observation::Silence { .. }) => Kind::Missing,
        _ => Kind::Unexpected,
    };
    let mut expected: Vec<Expectation> = Vec::new();
    for (config, miss) in missed.iter_mut() {
        let Place::Owing(pc) = config.place else { continue };
        for (_, emit) in step::owed(graph, pc, &config.store).collect::<Vec<_>>() {
            let expectation = expectation(graph, config, emit, *miss);
            match expected
                .iter_mut()
                .find(|other| (&other.text, other.span) == (&expectation.text, emit.span))
            {
                Some(Expectation { window, .. }) => {
                    let other = expectation.window;
                    *window =
                        Window::new(window.earliest.min(other.earliest), window.latest.max(other.latest));
                }
                None => expected.push(expectation),
            }
        }
    }
    let Config { node, store, .. } = &*missed[0].0;
    let mut states = graph.model.machine.states_in(graph.node(*node).state, store);
    let state_span = states.next().map(|it| it.span).unwrap_or_default();
    Mismatch { kind, state: graph.state_text(*node, store), state_span, expected, later_outputs: 0 }
}

impl Config {
    /// The outputs of which one must come next, if any is owed.
    pub fn owed(&self, graph: &Graph) -> Vec<Expectation> {
        let (Place::Owing(pc), mut copy) = (self.place, Self::default()) else { return Vec::new() };
        copy.copy_from(self);
        step::owed(graph, pc, &self.store)
            .map(|(_, emit)| expectation(graph, &mut copy, emit, Miss::Overdue))
            .collect()
    }
}

fn expectation(graph: &Graph, config: &mut Config, emit: &Emit, miss: Miss) -> Expectation {
    let window = match miss {
        Miss::Timing(allowed) => allowed,
        _ => config.clocks.allowed(step::allowed_delay(emit, &mut config.store).unwrap_or_default()),
    };
    let message = graph.model.output(emit.output);
    let mut evaluator = Evaluator::new(&mut config.store);
    let mut text = message.show_with(|index| match (&emit.fields[index], &message.scalars[index]) {
        (FieldRule::Equal(value), ty) if ty.is_bytes() => ty.show(0, &evaluator.bytes(value)),
        (FieldRule::Equal(value), ty) => ty.show(evaluator.value(value), &[]),
        (FieldRule::Read(counter), _) => graph.model.counters[counter.index()].name.clone(),
        (FieldRule::Any | FieldRule::Bind(_), _) => "_".to_owned(),
    });
    if emit.condition != Expr::TRUE {
        text += " that keeps its `where`";
    }
    Expectation { output: emit.output, text, window, span: emit.span }
}
