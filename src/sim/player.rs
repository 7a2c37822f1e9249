//! Plays any model as a device.

use std::collections::hash_map::Entry;

use fastrand::Rng;
use foldhash::HashMap;

use super::session::{Queued, Session, Stage};
use super::{Device, Peer};
use crate::agenda::Agenda;
use crate::explorer::Graph;
use crate::model::{Fault, InputId, Range, Store, Value};
use crate::step::Stepped;
use crate::time::{Nanos, Time};
use crate::wire::{Decoder, Key};

/// Inputs that would wait longer than this for the processor are dropped, as by a full buffer.
const LONGEST_BACKLOG: Nanos = Nanos::seconds(2);
/// So are inputs beyond this many that wait in one session.
const LONGEST_QUEUE: usize = 1024;

/// How the played device departs from answering everything at once.
#[derive(Clone, Copy, Debug)]
pub struct Behaviour {
    /// How long its one processor takes for each input. Other inputs wait meanwhile.
    pub service: Nanos,
    /// How much later than allowed each output comes at least. This holds up no other session.
    pub delay: Nanos,
    /// The most that is added to `delay`, evenly spread.
    pub jitter: Nanos,
    /// Inputs that would open more sessions than this are dropped.
    pub capacity: u32,
    /// Whether timers expire anywhere within their tolerance, and not in the middle of it.
    pub uses_tolerance: bool,
    pub seed: u64,
}

impl Default for Behaviour {
    fn default() -> Self {
        let zero = Nanos::ZERO;
        Self {
            service: zero,
            delay: zero,
            jitter: zero,
            capacity: 16_000_000,
            uses_tolerance: false,
            seed: 1,
        }
    }
}

impl Behaviour {
    #[inline]
    pub(super) fn reply_delay(&self, rng: &mut Rng) -> Nanos {
        if self.jitter == Nanos::ZERO { self.delay } else { self.delay + Nanos(rng.i64(0..=self.jitter.0)) }
    }
}

pub struct Player<'g> {
    stage: Stage<'g>,
    inputs: Decoder<'g>,
    fields: Store,
    sessions: Vec<Session>,
    vacant: Vec<u32>,
    /// Only sessions that differ from a new one are kept.
    open: HashMap<(Peer, Key), u32>,
    /// A new session, if that is at rest.
    pristine: Option<Session>,
    agenda: Agenda,
    processor_free_at: Time,
    fault: Option<Box<Fault>>,
}

impl<'g> Player<'g> {
    pub fn new(graph: &'g Graph, behaviour: Behaviour) -> Self {
        let inputs = Decoder::new(&graph.model.inputs);
        let mut rng = Rng::with_seed(behaviour.seed);
        let counters = graph.model.counters.iter().map(|it| start_value(it.start, &mut rng)).collect();
        let fields = Decoder::new(&graph.model.outputs).blank_fields();
        let mut stage = Stage { graph, behaviour, rng, counters, fields, bytes: Vec::new() };
        Self {
            pristine: pristine(&mut stage),
            stage,
            fields: inputs.blank_fields(),
            inputs,
            sessions: Vec::new(),
            vacant: Vec::new(),
            open: HashMap::default(),
            agenda: Agenda::default(),
            processor_free_at: Time::LONG_AGO,
            fault: None,
        }
    }

    #[inline]
    fn find_or_open(&mut self, peer: Peer, key: Key, now: Time) -> Option<(u32, bool)> {
        let has_room = self.open.len() < self.stage.behaviour.capacity as usize;
        match self.open.entry((peer, key)) {
            Entry::Occupied(entry) => Some((*entry.get(), false)),
            Entry::Vacant(entry) if has_room => {
                let id = self.vacant.pop().unwrap_or_else(|| {
                    self.sessions.push(Session::new());
                    self.sessions.len() as u32 - 1
                });
                self.sessions[id as usize].open(self.stage.graph, peer, key, now);
                Some((*entry.insert(id), true))
            }
            Entry::Vacant(_) => None,
        }
    }

    #[inline]
    fn deliver(
        &mut self,
        bytes: &[u8],
        from: Peer,
        now: Time,
        emit: &mut impl FnMut(&[u8], Peer),
    ) -> Option<Stepped<()>> {
        let graph = self.stage.graph;
        let decoded =
            self.inputs.decode(bytes, &mut self.fields).map(|it| (InputId::new(it.message), it.key));
        let (input, key) =
            decoded.or_else(|| Some((graph.model.malformed?, self.inputs.key_of_malformed(bytes)?)))?;
        if graph.model.input(input).lacks_key {
            return Some(self.offer(input, from, now, emit));
        }
        let arrival = self.processor_free_at.max(now) + self.stage.behaviour.service;
        if self.processor_free_at - now > LONGEST_BACKLOG {
            return None;
        }
        self.processor_free_at = arrival;
        let (id, is_new) = self.find_or_open(from, key, now)?;
        let session = &mut self.sessions[id as usize];
        let mut result = if is_new { session.settle(&mut self.stage, now, emit) } else { Ok(()) };
        if session.is_free() && arrival == now {
            result = result.and_then(|()| session.take(graph, input, &self.fields, now));
        } else if session.queue.len() < LONGEST_QUEUE {
            session.queue.push_back(Queued { input, fields: self.fields.clone(), arrival });
        }
        Some(result.and_then(|()| self.settle(id, now, emit)))
    }

    /// An input without a key goes to each open session that has a handler for it.
    #[inline(never)]
    fn offer(
        &mut self,
        input: InputId,
        from: Peer,
        now: Time,
        emit: &mut impl FnMut(&[u8], Peer),
    ) -> Stepped<()> {
        for id in 0..self.sessions.len() {
            let session = &mut self.sessions[id];
            if session.peer == from
                && session.is_free()
                && self.open.get(&(from, session.key)) == Some(&(id as u32))
            {
                session.take(self.stage.graph, input, &self.fields, now)?;
                self.settle(id as u32, now, emit)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn settle(&mut self, id: u32, now: Time, emit: &mut impl FnMut(&[u8], Peer)) -> Stepped<()> {
        let session = &mut self.sessions[id as usize];
        session.settle(&mut self.stage, now, emit)?;
        let due = session.next_due();
        if due != Time::NEVER {
            self.agenda.no_later_than(due, id, &mut session.alarm_at);
        } else if self.pristine.as_ref().is_some_and(|it| session.is_like(it, self.stage.graph))
            && let Entry::Occupied(entry) = self.open.entry((session.peer, session.key))
            && *entry.get() == id
        {
            self.vacant.push(entry.remove());
        }
        Ok(())
    }

    #[inline]
    fn note(&mut self, result: Stepped<()>) {
        if let Err(fault) = result {
            self.fault.get_or_insert(fault);
        }
    }
}

impl Device for Player<'_> {
    fn start(&mut self, now: Time) {
        *self = Self::new(self.stage.graph, self.stage.behaviour);
        self.reset(now);
    }

    /// The counters outlast a reset.
    fn reset(&mut self, now: Time) {
        let stage = &self.stage;
        let (rng, counters) = (stage.rng.clone(), stage.counters.clone());
        *self = Self::new(stage.graph, stage.behaviour);
        (self.stage.rng, self.stage.counters) = (rng, counters);
        self.connect(0, now);
    }

    fn connect(&mut self, peer: Peer, now: Time) {
        if self.stage.graph.model.key.is_none()
            && let Some((id, _)) = self.find_or_open(peer, 0, now)
        {
            self.agenda.no_later_than(now, id, &mut self.sessions[id as usize].alarm_at);
        }
    }

    fn disconnect(&mut self, peer: Peer) {
        let ids: Vec<u32> = match self.stage.graph.model.key {
            Some(_) => self.open.extract_if(|(of, _), _| *of == peer).map(|(_, id)| id).collect(),
            None => self.open.remove(&(peer, 0)).into_iter().collect(),
        };
        for id in ids {
            self.sessions[id as usize] = Session::new();
            self.vacant.push(id);
        }
    }

    #[inline]
    fn input(&mut self, bytes: &[u8], from: Peer, now: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        if let Some(result) = self.deliver(bytes, from, now, emit) {
            self.note(result);
        }
    }

    #[inline]
    fn takes_long_inputs(&self) -> bool {
        self.stage.graph.model.inputs.iter().flat_map(|input| &input.scalars).any(|ty| ty.is_bytes())
    }

    fn next_due(&self) -> Time {
        self.agenda.next()
    }

    #[inline]
    fn act(&mut self, now: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        let Some((time, id)) = self.agenda.pop_due(now) else { return };
        if self.sessions[id as usize].alarm_at == time {
            self.sessions[id as usize].alarm_at = Time::NEVER;
            let result = self.settle(id, now, emit);
            self.note(result);
        }
    }

    fn fault(&self) -> Option<&Fault> {
        self.fault.as_deref()
    }
}

/// A value that leaves a counter room to move both ways.
fn start_value(allowed: Range, rng: &mut Rng) -> Value {
    allowed.clamp(Value::from(rng.u32(1_000_000..2_000_000))).min(allowed.min + allowed.size() / 2)
}

fn pristine(stage: &mut Stage<'_>) -> Option<Session> {
    let (mut session, counters, mut is_silent) = (Session::new(), stage.counters.clone(), true);
    session.open(stage.graph, 0, 0, Time::ZERO);
    let settled = session.settle(stage, Time::ZERO, &mut |_, _| is_silent = false);
    let changes_nothing = std::mem::replace(&mut stage.counters, counters) == stage.counters;
    (settled.is_ok() && is_silent && changes_nothing && session.next_due() == Time::NEVER).then_some(session)
}
