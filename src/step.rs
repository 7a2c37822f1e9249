//! Taking one edge of the graph: the one interpreter of handlers, for the judge and for all who play a model.

use crate::explorer::{Edge, Graph, NodeId};
use crate::model::{
    CounterId, DeviationId, Emit, Evaluator, Expr, Fault, FieldRule, Level, Op, OutcomeId, Pc, Span, Store,
    TimerId, TransitionId, Trigger, Type, Value,
};
use crate::time::{Delay, Nanos};

pub type Stepped<T> = Result<T, Box<Fault>>;

/// More `when` handlers than this in a row without an output count as a cycle.
pub const LONGEST_SILENT_CHAIN: u32 = 100_000;

/// What a handler does besides computing and emitting.
pub trait Effects {
    fn start(&mut self, timer: TimerId, delay: Delay);
    fn stop(&mut self, timer: TimerId);
    fn change(&mut self, counter: CounterId, amount: Value);
    /// Every timer stops too.
    fn end(&mut self, outcome: OutcomeId);

    /// One of several machines ends, which leaves the timers of the others alone.
    fn outcome(&mut self, _outcome: OutcomeId) {}

    /// A handler begins besides that of the edge: another machine's, or a signal's.
    fn took(&mut self, _transition: TransitionId) {}

    /// From here on, time counts from the last output of this edge, if it had one.
    fn resume(&mut self) {}

    fn deviate(&mut self, _deviation: DeviationId, _level: Level) {}

    /// The least and the most time from a timer's last start to this handler's trigger.
    fn elapsed(&self, _timer: TimerId) -> Delay {
        Delay::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// At an `Emit` or an `AnyOrder`. Go on after the `Emit` that is seen.
    Owes(Pc),
    /// The device goes on at either place.
    Choice(Pc, Pc),
    Done(NodeId),
}

/// The first edge whose guard holds.
#[inline(always)]
pub fn select<'g>(edges: impl IntoIterator<Item = &'g Edge>, store: &mut Store) -> Stepped<Option<&'g Edge>> {
    let mut evaluator = Evaluator::new(store);
    for edge in edges {
        if evaluator.holds(&edge.guard) {
            return evaluator.finish().map(|()| Some(edge));
        }
    }
    evaluator.finish().map(|()| None)
}

/// The edge that a timer's expiry takes. Every timer that can run in the node has one.
pub fn on_expiry<'g>(
    graph: &'g Graph,
    node: NodeId,
    timer: TimerId,
    store: &mut Store,
) -> Stepped<Option<&'g Edge>> {
    select(graph.on_timers(node).iter().filter(|edge| edge.trigger == Trigger::Timer(timer)), store)
}

/// Puts an input's fields where its handlers read them.
#[inline]
pub fn load_fields(graph: &Graph, store: &mut Store, fields: &Store, count: usize) {
    store.copy(graph.model.machine.variables.len(), fields, 0, count);
}

/// Runs code until the device has to be heard, or the handler is over.
#[inline(always)]
pub fn run(graph: &Graph, mut pc: Pc, store: &mut Store, effects: &mut impl Effects) -> Stepped<Pause> {
    let mut evaluator = Evaluator::new(store);
    let pause = loop {
        let at = pc;
        pc = pc.next();
        match &graph.code[at.index()] {
            Op::Set { target, value, bytes } => evaluator.assign(target, value, *bytes),
            Op::Branch { condition, otherwise } if !evaluator.holds(condition) => pc = *otherwise,
            Op::Jump(to) => pc = *to,
            Op::Either { other } => break Pause::Choice(pc, *other),
            Op::Emit(_) => break Pause::Owes(at),
            Op::AnyOrder(_) if owed(graph, at, evaluator.store).next().is_some() => break Pause::Owes(at),
            Op::Start { timer, delay: bounds, span } => {
                let timer = TimerId(evaluator.value(timer) as u32);
                let delay = constant_delay(bounds)
                    .map_or_else(|| computed_delay(&mut evaluator, bounds, *span), Ok)?;
                effects.start(timer, delay);
            }
            Op::Stop { timer } => effects.stop(TimerId(evaluator.value(timer) as u32)),
            Op::Change { counter, amount } => effects.change(*counter, evaluator.value(amount)),
            Op::Measure { timer, into } => {
                let Delay { min, max } = effects.elapsed(TimerId(evaluator.value(timer) as u32));
                evaluator.store.values[into.index()..][..2].copy_from_slice(&[min.0.into(), max.0.into()]);
            }
            Op::Deviate(deviation) => {
                effects.deviate(*deviation, graph.model.deviations[deviation.index()].level)
            }
            Op::End(outcome) => effects.end(*outcome),
            Op::Outcome(outcome) => effects.outcome(*outcome),
            Op::Took(transition) => effects.took(*transition),
            Op::Resume => effects.resume(),
            Op::Goto(node) => break Pause::Done(NodeId(*node)),
            Op::Branch { .. } | Op::AnyOrder(_) | Op::Raise(_) | Op::Stay => {}
        }
    };
    evaluator.finish().map(|()| pause)
}

/// Whether a handler can go on from `pc` without a deviation, as far as that can be told before its outputs.
pub fn can_conform(graph: &Graph, pc: Pc, store: &Store) -> bool {
    struct Trial(bool);
    impl Effects for Trial {
        fn start(&mut self, _: TimerId, _: Delay) {}
        fn stop(&mut self, _: TimerId) {}
        fn change(&mut self, _: CounterId, _: Value) {}
        fn end(&mut self, _: OutcomeId) {}
        fn deviate(&mut self, _: DeviationId, _: Level) {
            self.0 = true;
        }
    }
    if graph.model.deviations.is_empty() {
        return true;
    }
    let (mut store, mut has_deviated) = (store.clone(), Trial(false));
    match run(graph, pc, &mut store, &mut has_deviated) {
        _ if has_deviated.0 => false,
        Ok(Pause::Owes(pc)) if graph.emit(pc).is_some() => can_conform(graph, pc.next(), &store),
        Ok(Pause::Choice(first, second)) => {
            can_conform(graph, first, &store) || can_conform(graph, second, &store)
        }
        _ => true,
    }
}

/// The outputs that are owed at a `Pause::Owes`, each with its place.
pub fn owed<'g>(graph: &'g Graph, at: Pc, store: &Store) -> impl Iterator<Item = (Pc, &'g Emit)> {
    let flagged = if let Op::AnyOrder(flagged) = &graph.code[at.index()] { &flagged[..] } else { &[] };
    let places = flagged.iter().filter(|(flag, _)| store.values[flag.index()] != 0).map(|(_, pc)| *pc);
    std::iter::once(at).chain(places).filter_map(|pc| Some((pc, graph.emit(pc)?)))
}

#[inline(always)]
fn constant_delay(bounds: &[Expr; 2]) -> Option<Delay> {
    let [Expr::Const(min), Expr::Const(max)] = *bounds else { return None };
    Some(Delay { min: Nanos(min as i64), max: Nanos(max as i64) }).filter(|delay| delay.min <= delay.max)
}

#[inline(never)]
pub(crate) fn computed_delay(
    evaluator: &mut Evaluator<'_>,
    [min, max]: &[Expr; 2],
    span: Span,
) -> Stepped<Delay> {
    let delay = Delay { min: Nanos(evaluator.value(min) as i64), max: Nanos(evaluator.value(max) as i64) };
    evaluator.finish()?;
    if delay.min <= delay.max { Ok(delay) } else { Err(backward(delay, span)) }
}

#[cold]
fn backward(delay: Delay, span: Span) -> Box<Fault> {
    Fault::new(span, format!("the range {}..{} ends before it begins", delay.min, delay.max))
}

/// How long after its trigger an output may come.
#[inline(always)]
pub fn allowed_delay(emit: &Emit, store: &mut Store) -> Stepped<Delay> {
    match &emit.within {
        Some(bounds) => constant_delay(bounds)
            .map_or_else(|| computed_delay(&mut Evaluator::new(store), bounds, emit.span), Ok),
        None => Ok(Delay::default()),
    }
}

/// Whether an output's fields are as `emit` says. It binds each `?v` on the way, also if they are not.
#[inline(always)]
pub fn matches(emit: &Emit, types: &[Type], fields: &Store, store: &mut Store) -> Stepped<bool> {
    let mut evaluator = Evaluator::new(store);
    let mut fits = true;
    for (index, (rule, ty)) in emit.fields.iter().zip(types).enumerate() {
        let value = fields.values[index];
        fits = match rule {
            FieldRule::Equal(expected) if ty.is_bytes() => {
                same_bytes(&mut evaluator, expected, fields.blob(index))
            }
            FieldRule::Equal(expected) => evaluator.value(expected) == value,
            FieldRule::Any | FieldRule::Read(_) => ty.admits(value),
            FieldRule::Bind(target) => {
                let register = evaluator.resolve(target).index();
                evaluator.store.values[register] = value;
                if ty.is_bytes() {
                    evaluator.store.set_blob(register, fields.blob(index));
                }
                ty.admits(value)
            }
        };
        if !fits {
            break;
        }
    }
    fits = fits && evaluator.holds(&emit.condition);
    evaluator.finish().map(|()| fits)
}

#[inline(never)]
fn same_bytes(evaluator: &mut Evaluator<'_>, expected: &Expr, actual: &[u8]) -> bool {
    evaluator.gives(expected, actual)
}

#[cold]
pub fn silent_cycle(graph: &Graph, edge: &Edge) -> Box<Fault> {
    let span = edge.transition.map(|id| graph.model.transition(id).span).unwrap_or_default();
    Fault::new(span, "this `when` handler is part of a cycle that emits nothing")
}
