//! The concrete states of one session, and the moves between them.
//!
//! A state is a few words that hold the machine's state, its variables and which timers run. Time is left out: a
//! running timer may expire whenever no `when` is enabled. A [`Stepper`] gives a state's moves on the fly, and
//! [`Space::explore`] keeps all of them in an [`Lts`]. A [`Sweep`] keeps only the states, and so reaches far more.

mod choose;
mod handler;
mod label;
mod layout;
mod lts;
mod offer;
mod program;
mod stepper;
mod sweep;
mod table;

use std::sync::Arc;

pub use choose::unknowns;
pub use label::{Effect, Label, Output, Pace, Source};
pub use lts::{Index, LabelId, Limits, Lts, Step};
pub use program::{Program, Runner};
pub use stepper::{Move, Rest, Stepper};
pub use sweep::{Expand, Harvest, Link, Sweep};
pub use table::Table;

use self::layout::Layout;
use crate::explorer::{Graph, NodeId};
use crate::model::{Event, Member, Op, State, StateId, Store, TimerId, Value};
use crate::time::Nanos;

#[derive(Clone, Debug)]
pub struct Options {
    /// If a guard leaves more valuations of a message's fields than this, only those at boundaries are tried.
    pub largest_domain: Value,
    /// Whether each order of an `any_order` is a move. Otherwise one stands for all, unless they differ in effect.
    pub all_orders: bool,
    /// Whether each value of an output's `_` is a move.
    pub fills_open_fields: bool,
    /// Further values to try, with their neighbours, in a field that is sampled.
    pub landmarks: Vec<Value>,
    /// Whether moves have [`Move::at_outputs`].
    pub keeps_variables_at_outputs: bool,
    /// If given, the scalars of messages that the caller looks at. Of moves that differ in no other way than in
    /// other scalars, one may then stand for all.
    pub heeded: Option<Vec<(Event, usize)>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            largest_domain: 2048,
            all_orders: false,
            fills_open_fields: false,
            landmarks: Vec::new(),
            keeps_variables_at_outputs: false,
            heeded: None,
        }
    }
}

pub struct Space<'g> {
    pub graph: &'g Graph,
    options: Options,
    layout: Arc<Layout>,
    may_be_instant: Vec<bool>,
}

impl<'g> Space<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self::with(graph, Options::default())
    }

    pub fn with(graph: &'g Graph, options: Options) -> Self {
        Self { graph, options, layout: Arc::new(Layout::new(graph)), may_be_instant: instant_timers(graph) }
    }

    /// The same states, with every order of outputs.
    pub fn with_all_orders(&self) -> Self {
        let options = Options { all_orders: true, ..self.options.clone() };
        Self { options, layout: self.layout.clone(), may_be_instant: self.may_be_instant.clone(), ..*self }
    }

    /// The memory that the values of its variables of bytes take.
    pub fn bytes(&self) -> usize {
        self.layout.blob_bytes()
    }

    fn heeds(&self, event: Event, scalar: usize) -> bool {
        self.options.heeded.as_ref().is_none_or(|heeded| heeded.contains(&(event, scalar)))
    }

    pub fn pace(&self, label: &Label) -> Pace {
        let Pace { is_silent, is_instant } = Pace::fastest(label.trigger, &self.may_be_instant);
        let length = |(_, effect): &(usize, Effect)| {
            if let Effect::Start(_, it) = effect { Some(it.max) } else { None }
        };
        let mut times =
            label.outputs.iter().map(|it| it.within.max).chain(label.effects.iter().filter_map(length));
        Pace {
            is_silent: is_silent && label.outputs.is_empty(),
            is_instant: is_instant && times.all(|it| it == Nanos::ZERO),
        }
    }

    pub fn stepper(&self) -> Stepper<'_> {
        Stepper::new(self)
    }

    /// The number of words in a state.
    pub fn width(&self) -> usize {
        self.layout.width
    }

    pub fn pack(&self, node: NodeId, store: &Store, is_running: impl Fn(TimerId) -> bool) -> Vec<u64> {
        let mut state = vec![0; self.width()];
        self.layout.pack(self.graph.node(node).state, store, &mut state);
        for (index, slot) in self.layout.timers.iter().enumerate() {
            slot.set(&mut state, is_running(TimerId::new(index)).into());
        }
        state
    }

    /// Writes the variables into `store`, and makes room there for the machine's other registers.
    pub fn unpack(&self, state: &[u64], store: &mut Store) {
        store.values.resize(store.values.len().max(self.graph.model.machine.register_count), 0);
        self.layout.unpack(state, store);
    }

    /// A node whose code suits the state. Several may, and they behave alike there.
    pub fn node(&self, state: &[u64]) -> NodeId {
        self.layout.node(state)
    }

    pub fn machine_state(&self, state: &[u64]) -> StateId {
        self.layout.machine_state(state)
    }

    /// The state of one of the machines.
    pub fn state_of(&self, state: &[u64], machine: usize) -> StateId {
        let own =
            |it: &Member| it.states.start + self.layout.variables[it.variables.start].get(state) as usize;
        let member = self.graph.model.machine.members.get(machine);
        member.map_or_else(|| self.machine_state(state), |it| StateId::new(own(it)))
    }

    /// The state of each machine.
    pub fn machine_states<'a>(&'a self, state: &'a [u64]) -> impl Iterator<Item = &'g State> + 'a {
        let machine = &self.graph.model.machine;
        (0..machine.members.len().max(1)).map(|at| &machine.states[self.state_of(state, at).index()])
    }

    /// Whether a silence in the state is quiescence: no timer runs, and no machine has an `on tick`.
    pub fn is_still(&self, state: &[u64]) -> bool {
        self.running(state).next().is_none() && !self.machine_states(state).any(|it| it.ticks)
    }

    pub fn is_running(&self, state: &[u64], timer: TimerId) -> bool {
        self.layout.timers[timer.index()].get(state) == 1
    }

    pub fn running<'a>(&'a self, state: &'a [u64]) -> impl Iterator<Item = TimerId> + 'a {
        (0..self.layout.timers.len()).map(TimerId::new).filter(|&timer| self.is_running(state, timer))
    }

    /// `AwaitC  price = 100, nonce = 7`, without the secrets.
    pub fn show(&self, state: &[u64]) -> String {
        let mut store = Store::default();
        self.unpack(state, &mut store);
        self.graph.model.machine.show(self.machine_state(state), &store)
    }
}

/// For each timer, whether it may be started with no time to run.
pub fn instant_timers(graph: &Graph) -> Vec<bool> {
    let mut all = vec![false; graph.model.machine.timers.len()];
    for op in &graph.code {
        match op {
            Op::Start { delay, .. } if delay[1].constant().is_some_and(|max| max > 0) => {}
            Op::Start { timer, .. } => match timer.constant() {
                Some(timer) => all[timer as usize] = true,
                None => all.fill(true),
            },
            _ => {}
        }
    }
    all
}
