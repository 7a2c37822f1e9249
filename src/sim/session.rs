//! One session of a played model.

use std::collections::VecDeque;

use fastrand::Rng;
use smallvec::SmallVec;

use super::{Behaviour, Peer};
use crate::explorer::{Edge, Graph, NodeId};
use crate::model::{CounterId, Fault, InputId, OutcomeId, Pc, Store, TimerId, Value};
use crate::solve;
use crate::step::{self, Effects, Pause, Stepped};
use crate::time::{Delay, Nanos, Time};
use crate::wire::{self, Key};

const DRAWS: usize = 256;
/// A transition system can emit for ever, so it pauses for a fiftieth of its window after this many outputs at once.
const LONGEST_BURST: u32 = 16;
/// So can a `when` that loops. Any other model pauses after more outputs, and within its deadline.
const LONGEST_WRITTEN_BURST: u32 = 64;
const BREATH: Nanos = Nanos::millis(1);

/// What all sessions share.
pub struct Stage<'g> {
    pub graph: &'g Graph,
    pub behaviour: Behaviour,
    pub rng: Rng,
    pub counters: Vec<Value>,
    /// The output in the making.
    pub fields: Store,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Place {
    #[default]
    Idle,
    Running(Pc),
    /// It emits at this time.
    Owing(Pc, Time),
}

pub struct Queued {
    pub input: InputId,
    pub fields: Store,
    pub arrival: Time,
}

#[derive(Default)]
pub struct Session {
    pub peer: Peer,
    pub key: Key,
    pub queue: VecDeque<Queued>,
    /// Its entry in the agenda.
    pub alarm_at: Time,
    place: Place,
    node: NodeId,
    store: Store,
    expiries: SmallVec<[Time; 2]>,
    /// When each timer was last started, and for how long, in a model that asks.
    starts: Vec<(Time, Nanos)>,
    /// When a `may` handler fires, unless something else happens first.
    whim_at: Time,
    /// What the running handler's delays count from.
    base: Time,
    last_output: Time,
}

struct Reach<'a> {
    expiries: &'a mut [Time],
    starts: &'a mut [(Time, Nanos)],
    counters: &'a mut [Value],
    rng: Option<&'a mut Rng>,
    now: Time,
    trigger: Time,
    /// What delays count from, and the last output.
    base: (&'a mut Time, Time),
}

impl Effects for Reach<'_> {
    #[inline]
    fn start(&mut self, timer: TimerId, Delay { min, max }: Delay) {
        let delay = self.rng.as_mut().map_or((min + max) / 2, |rng| Nanos(rng.i64(min.0..=max.0)));
        self.expiries[timer.index()] = self.now + delay;
        self.starts.get_mut(timer.index()).into_iter().for_each(|start| *start = (self.now, delay));
    }

    fn elapsed(&self, timer: TimerId) -> Delay {
        let (started, length) = self.starts[timer.index()];
        let elapsed = (self.trigger - started).clamp(Nanos::ZERO, length);
        Delay { min: elapsed, max: elapsed }
    }

    fn stop(&mut self, timer: TimerId) {
        self.expiries[timer.index()] = Time::NEVER;
    }

    fn change(&mut self, counter: CounterId, amount: Value) {
        self.counters[counter.index()] += amount;
    }

    fn resume(&mut self) {
        *self.base.0 = self.base.1.max(*self.base.0);
    }

    fn end(&mut self, _: OutcomeId) {
        self.expiries.fill(Time::NEVER);
    }
}

impl Session {
    pub fn new() -> Self {
        Self { alarm_at: Time::NEVER, ..Self::default() }
    }

    /// Puts it before the machine's `init`.
    #[inline]
    pub fn open(&mut self, graph: &Graph, peer: Peer, key: Key, now: Time) {
        let machine = &graph.model.machine;
        self.store.values.resize(machine.register_count, 0);
        self.expiries.resize(machine.timers.len(), Time::NEVER);
        if machine.measures_timers {
            self.starts = vec![(now, Nanos::ZERO); machine.timers.len()];
        }
        (self.peer, self.key, self.place) = (peer, key, Place::Running(graph.init));
        (self.base, self.last_output) = (now, now);
    }

    /// When it next acts by itself.
    #[inline]
    pub fn next_due(&self) -> Time {
        match self.place {
            Place::Owing(_, due) => due,
            _ => self.next_own_move().min(self.queue.front().map_or(Time::NEVER, |it| it.arrival)),
        }
    }

    #[inline]
    fn next_own_move(&self) -> Time {
        self.expiries.iter().copied().fold(self.whim_at, Time::min)
    }

    /// Whether, both being at rest, nothing tells this session from `other`.
    #[inline]
    pub fn is_like(&self, other: &Self, graph: &Graph) -> bool {
        self.node == other.node && self.store.same_first(&other.store, graph.model.machine.variables.len())
    }

    /// Whether it would take an input at once.
    #[inline]
    pub fn is_free(&self) -> bool {
        matches!(self.place, Place::Idle) && self.queue.is_empty()
    }

    /// Begins an input's handler. An input that the model says nothing of is dropped.
    #[inline]
    pub fn take(&mut self, graph: &Graph, input: InputId, fields: &Store, arrival: Time) -> Stepped<()> {
        if graph.model.imported.as_ref().is_some_and(|it| it.reset == Some(input)) {
            self.expiries.fill(Time::NEVER);
            self.open(graph, self.peer, self.key, arrival);
            return Ok(());
        }
        step::load_fields(graph, &mut self.store, fields, graph.model.input(input).scalars.len());
        let edge = step::select(graph.on_input(self.node, input), &mut self.store)?;
        self.begin(edge, arrival);
        Ok(())
    }

    #[inline]
    fn begin(&mut self, edge: Option<&Edge>, trigger: Time) {
        if let Some(edge) = edge {
            (self.place, self.base) = (Place::Running(edge.entry), trigger.max(self.last_output));
        }
    }

    /// Does all that is due by `now`.
    #[inline]
    pub fn settle(
        &mut self,
        stage: &mut Stage<'_>,
        now: Time,
        emit: &mut impl FnMut(&[u8], Peer),
    ) -> Stepped<()> {
        let (mut silent_handlers, mut burst) = (0, 0_u32);
        loop {
            match self.place {
                Place::Running(pc) => self.run(stage, pc, now, &mut silent_handlers)?,
                Place::Owing(pc, due)
                    if due <= now && burst == LONGEST_BURST && stage.graph.model.imported.is_some() =>
                {
                    self.place = Place::Owing(pc, now + stage.graph.quiescence / 50 + Nanos(1));
                }
                Place::Owing(pc, due) if due <= now && burst == LONGEST_WRITTEN_BURST => {
                    let deadline = self.deadline(stage.graph, pc)?;
                    self.place = Place::Owing(pc, now + ((deadline - now) / 2).clamp(Nanos(1), BREATH));
                }
                Place::Owing(pc, due) if due <= now => {
                    self.emit(stage, pc, emit)?;
                    (self.place, self.last_output) = (Place::Running(pc.next()), now);
                    (silent_handlers, burst) = (0, burst.wrapping_add(1));
                }
                Place::Idle if self.next_due() <= now => self.next_trigger(stage, now)?,
                _ => return Ok(()),
            }
        }
    }

    #[inline]
    fn run(&mut self, stage: &mut Stage<'_>, pc: Pc, now: Time, silent_handlers: &mut u32) -> Stepped<()> {
        let graph = stage.graph;
        let rng = stage.behaviour.uses_tolerance.then_some(&mut stage.rng);
        let mut reach = Reach {
            expiries: &mut self.expiries,
            starts: &mut self.starts,
            counters: &mut stage.counters,
            rng,
            now,
            trigger: self.base,
            base: (&mut self.base, self.last_output),
        };
        match step::run(graph, pc, &mut self.store, &mut reach)? {
            Pause::Owes(pc) => {
                let (pc, soonest) = self.next_output(stage, pc)?;
                self.place =
                    Place::Owing(pc, self.base + soonest + stage.behaviour.reply_delay(&mut stage.rng));
            }
            Pause::Choice(first, second) => {
                let (drawn, other) = if stage.rng.bool() { (first, second) } else { (second, first) };
                self.place =
                    Place::Running(if step::can_conform(graph, drawn, &self.store) { drawn } else { other });
            }
            Pause::Done(node) => {
                (self.place, self.node) = (Place::Idle, node);
                self.plan_whim(stage, now);
                if graph.node(node).has_when
                    && let Some(edge) = step::select(graph.on_when(node), &mut self.store)?
                {
                    *silent_handlers += 1;
                    if *silent_handlers > step::LONGEST_SILENT_CHAIN {
                        return Err(step::silent_cycle(graph, edge));
                    }
                    self.begin(Some(edge), now);
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn deadline(&mut self, graph: &Graph, pc: Pc) -> Stepped<Time> {
        let Some(owed) = graph.emit(pc) else { return Ok(self.base) };
        Ok(self.base + step::allowed_delay(owed, &mut self.store)?.max)
    }

    /// Picks one of the outputs owed at `pc` that leaves time for the others, and gives its shortest delay.
    #[inline]
    fn next_output(&mut self, stage: &mut Stage<'_>, pc: Pc) -> Stepped<(Pc, Nanos)> {
        if let Some(only) = stage.graph.emit(pc) {
            return Ok((pc, step::allowed_delay(only, &mut self.store)?.min));
        }
        let mut owed: SmallVec<[_; 16]> =
            step::owed(stage.graph, pc, &self.store).map(|(pc, emit)| (pc, emit, Delay::default())).collect();
        for (_, emit, delay) in &mut owed {
            *delay = step::allowed_delay(emit, &mut self.store)?;
        }
        let first_deadline = owed.iter().map(|(.., delay)| delay.max).min().unwrap_or_default();
        owed.retain(|(.., delay)| delay.min <= first_deadline);
        let (pc, _, delay) = owed[stage.rng.usize(..owed.len())];
        Ok((pc, delay.min))
    }

    #[inline]
    fn emit(&mut self, stage: &mut Stage<'_>, pc: Pc, emit: &mut impl FnMut(&[u8], Peer)) -> Stepped<()> {
        let Stage { graph, rng, counters, fields, bytes, .. } = stage;
        let Some(owed) = graph.emit(pc) else { return Ok(()) };
        let message = graph.model.output(owed.output);
        // Bytes that are made up may happen to hold their own terminator.
        for _ in 0..DRAWS {
            solve::output(owed, &message.scalars, &mut self.store, fields, |id| counters[id.index()], rng)?;
            bytes.clear();
            if wire::encode(message, self.key, fields, bytes) {
                emit(bytes, self.peer);
                return Ok(());
            }
        }
        Err(Fault::new(owed.span, "the layout cannot carry these values"))
    }

    #[inline]
    fn plan_whim(&mut self, stage: &mut Stage<'_>, now: Time) {
        let node = stage.graph.node(self.node);
        self.whim_at =
            if node.has_may { now + Nanos(stage.rng.i64(1..=2 * node.quiescence.0)) } else { Time::NEVER };
    }

    /// Begins the handler of the trigger that has waited longest.
    #[inline(never)]
    fn next_trigger(&mut self, stage: &mut Stage<'_>, now: Time) -> Stepped<()> {
        let (graph, due) = (stage.graph, self.next_due());
        if let Some(index) = self.expiries.iter().position(|&expiry| expiry == due) {
            self.expiries[index] = Time::NEVER;
            let edge = step::on_expiry(graph, self.node, TimerId::new(index), &mut self.store)?;
            self.begin(edge, due);
        } else if let Some(Queued { input, fields, arrival }) =
            self.queue.pop_front_if(|it| it.arrival == due)
        {
            self.take(graph, input, &fields, arrival)?;
        } else {
            let whims = graph.on_may(self.node);
            let (before, after) = whims.split_at(stage.rng.usize(..whims.len()));
            let conforming =
                after.iter().chain(before).filter(|it| step::can_conform(graph, it.entry, &self.store));
            let edge = step::select(conforming.collect::<SmallVec<[_; 8]>>(), &mut self.store)?;
            self.plan_whim(stage, now);
            self.begin(edge, now);
        }
        Ok(())
    }
}
