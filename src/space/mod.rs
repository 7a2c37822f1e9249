//! The concrete states of one session, and the moves between them.
//!
//! A state is a few words that hold the machine's state, its variables and which timers run. Time is left out: a
//! running timer may expire whenever no `when` is enabled. A [`Stepper`] gives a state's moves on the fly, and
//! [`Space::explore`] keeps all of them in an [`Lts`].

mod choose;
mod handler;
mod label;
mod layout;
mod lts;
mod stepper;
mod table;

pub use label::{Effect, Label, Output, Source};
pub use lts::{Index, LabelId, Limits, Lts, Step};
pub use stepper::{Move, Rest, Stepper};
pub use table::Table;

use self::layout::Layout;
use crate::explorer::{Graph, NodeId};
use crate::model::{StateId, Store, TimerId, Value};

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
}

impl Default for Options {
    fn default() -> Self {
        Self {
            largest_domain: 2048,
            all_orders: false,
            fills_open_fields: false,
            landmarks: Vec::new(),
            keeps_variables_at_outputs: false,
        }
    }
}

pub struct Space<'g> {
    pub graph: &'g Graph,
    options: Options,
    layout: Layout,
}

impl<'g> Space<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self::with(graph, Options::default())
    }

    pub fn with(graph: &'g Graph, options: Options) -> Self {
        Self { graph, options, layout: Layout::new(graph) }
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
