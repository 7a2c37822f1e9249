//! Tries one move on a copy of a session, to see what the model makes of it.

use std::hash::{BuildHasher, Hash};

use fastrand::Rng;
use foldhash::fast::FixedState;

use super::rehearse::play;
use crate::explorer::{Edge, Graph, NodeId};
use crate::judge::Config;
use crate::model::{CounterId, FieldRule, InputId, OutcomeId, Pc, Reg, Store, TimerId, Type, Value};
use crate::step::{self, Effects};
use crate::time::{Delay, Nanos, Time};

/// A field with at most so many values is tried with each, as long as a message has at most so many combinations.
const SMALL: Value = 16;
const MOST_COMBINATIONS: Value = 64;
const MOST_WHENS: usize = 256;

/// A session at rest, without time.
#[derive(Clone, Debug, Default)]
pub struct Situation {
    pub node: NodeId,
    pub store: Store,
    pub timers: Timers,
}

/// The length of each timer that runs.
#[derive(Clone, Debug, Default)]
pub struct Timers(pub Vec<Option<Nanos>>);

/// What a move showed, as digests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// Of the `emit` statements that ran.
    pub shape: u64,
    /// Of the outputs and their small fields. It is 0 for silence.
    pub outputs: u64,
}

impl Effects for Timers {
    fn start(&mut self, timer: TimerId, delay: Delay) {
        self.0[timer.index()] = Some(delay.max);
    }

    fn stop(&mut self, timer: TimerId) {
        self.0[timer.index()] = None;
    }

    fn change(&mut self, _: CounterId, _: Value) {}

    fn end(&mut self, _: OutcomeId) {
        self.0.fill(None);
    }
}

impl Situation {
    /// `store` has room for the values to choose.
    pub fn at_start(graph: &Graph, store: Store, rng: &mut Rng) -> Option<Self> {
        let timers = Timers(vec![None; graph.model.machine.timers.len()]);
        let mut start = Self { node: NodeId(0), store, timers };
        start.run(graph, graph.init, rng).map(|_| start)
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.node = other.node;
        self.store.clone_from(&other.store);
        self.timers.0.clone_from(&other.timers.0);
    }

    pub fn copy_config(&mut self, config: &Config) {
        self.node = config.node;
        self.store.clone_from(&config.store);
        self.timers.0.clear();
        self.timers.0.extend(running(config).map(|runs| runs.then_some(Nanos::ZERO)));
    }

    /// Names the place that it belongs to, if only the `tracked` variables count.
    pub fn digest(&self, graph: &Graph, tracked: &[Reg]) -> u64 {
        digest(graph, self.node, &self.store, self.timers.0.iter().map(Option::is_some), tracked)
    }

    /// `None` if the model does not say what happens, or breaks.
    pub fn send(&mut self, graph: &Graph, input: InputId, fields: &Store, rng: &mut Rng) -> Option<Answer> {
        step::load_fields(graph, &mut self.store, fields, graph.model.input(input).scalars.len());
        let edge = step::select(graph.on_input(self.node, input), &mut self.store).ok()??;
        self.run(graph, edge.entry, rng)
    }

    pub fn expire(&mut self, graph: &Graph, timer: TimerId, rng: &mut Rng) -> Option<Answer> {
        self.timers.stop(timer);
        let edge = step::on_expiry(graph, self.node, timer, &mut self.store).ok()??;
        self.run(graph, edge.entry, rng)
    }

    pub fn take(&mut self, graph: &Graph, edge: &Edge, rng: &mut Rng) -> Option<Answer> {
        step::select([edge], &mut self.store).ok()??;
        self.run(graph, edge.entry, rng)
    }

    /// Runs a handler and each `when` after it.
    fn run(&mut self, graph: &Graph, mut pc: Pc, rng: &mut Rng) -> Option<Answer> {
        let mut answer = Answer::default();
        for _ in 0..MOST_WHENS {
            self.node = play(graph, pc, &mut self.store, &mut self.timers, rng, |emit, fields| {
                let types = &graph.model.output(emit.output).scalars;
                let shown = emit.fields.iter().zip(types).zip(&fields.values).filter(|((rule, ty), _)| {
                    matches!(rule, FieldRule::Equal(value) if value.is_literal() || size(ty) <= SMALL)
                });
                answer.outputs =
                    shown.fold(mix(answer.outputs, emit.output), |sum, (_, value)| mix(sum, value));
                answer.shape = mix(answer.shape, emit.span);
            })
            .ok()?;
            match step::select(graph.on_when(self.node), &mut self.store).ok()? {
                Some(edge) => pc = edge.entry,
                None => return Some(answer),
            }
        }
        None
    }
}

pub fn digest_of(graph: &Graph, config: &Config, tracked: &[Reg]) -> u64 {
    digest(graph, config.node, &config.store, running(config), tracked)
}

fn running(config: &Config) -> impl Iterator<Item = bool> {
    config.expiries().iter().map(|it| it.earliest != Time::NEVER)
}

fn digest(
    graph: &Graph,
    node: NodeId,
    store: &Store,
    running: impl Iterator<Item = bool>,
    tracked: &[Reg],
) -> u64 {
    let timers = running.fold(mix(0, graph.node(node).state), mix);
    tracked.iter().fold(timers, |sum, reg| mix(sum, store.values[reg.index()]))
}

/// Numbers the combinations of an input's small fields.
pub fn combination(types: &[Type], fields: &Store) -> u32 {
    let (mut number, mut count) = (0, 1);
    for (ty, value) in types.iter().zip(&fields.values) {
        if size(ty) <= SMALL && count * size(ty) <= MOST_COMBINATIONS {
            (number, count) = (number * size(ty) + value - ty.range().min, count * size(ty));
        }
    }
    number as u32
}

fn size(ty: &Type) -> Value {
    if ty.is_bytes() { Value::MAX } else { ty.range().size() }
}

pub fn mix(sum: u64, value: impl Hash) -> u64 {
    FixedState::default().hash_one((sum, value))
}
