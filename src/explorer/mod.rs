//! Compiles a model to the graph of one session.
//!
//! A node is a state together with what is known there of the small variables and of which timers run. Guards
//! and code are specialised to each node. All data also stays in registers, so knowing less costs only precision.

mod expand;
mod expiry;
mod members;
mod reach;

use std::sync::OnceLock;

pub use expand::Fact;
pub use expiry::Expiry;
pub use reach::Crossing;

use crate::model::{Emit, Expr, InputId, Model, Op, Pc, StateId, Store, TransitionId, Trigger, Value, ids};
use crate::time::Nanos;

/// The deadline of outputs that have no other, and the length of one observed silence, unless set.
pub const DEFAULT_QUIESCENCE: Nanos = Nanos::millis(50);

ids!(NodeId);

#[derive(Debug)]
pub struct Graph {
    pub model: Model,
    /// What holds in states that do not set their own.
    pub quiescence: Nanos,
    /// If a job has loosened the model, what a simulator is to play in its place.
    pub as_written: Option<Box<Graph>>,
    pub nodes: Vec<Node>,
    /// By node, then by trigger, then by priority.
    pub edges: Vec<Edge>,
    pub code: Vec<Op>,
    /// Where a session begins.
    pub init: Pc,
    /// Whether a counter can change, in any node, without an input.
    pub changes_counters_unasked: bool,
    /// For each node, where the edges of each input, of the timers, of `when` and of `may` begin.
    groups: Vec<u32>,
    /// For each op, whether a counter can change from there on without a further input.
    changes_after: Vec<bool>,
    /// For each input, whether taking it can change a counter.
    changes_by_input: Vec<bool>,
    /// For each node, worked out when a race from it is first asked about.
    drifts: Vec<OnceLock<Vec<reach::Drift>>>,
}

#[derive(Debug)]
pub struct Node {
    /// Always the first with several machines, whose states are in registers.
    pub state: StateId,
    /// Those of their states that are known here.
    pub member_states: Box<[StateId]>,
    /// What its guards and code take for granted, in no order.
    pub known: Box<[(Fact, Value)]>,
    pub quiescence: Nanos,
    /// How long a trigger may wait, and a handler that emits nothing may take.
    pub patience: Nanos,
    pub has_when: bool,
    pub has_may: bool,
    /// Whether a counter can change without a further input.
    pub changes_counters: bool,
}

#[derive(Debug)]
pub struct Edge {
    pub trigger: Trigger,
    /// `None` for the expiry of a timer that no handler takes.
    pub transition: Option<TransitionId>,
    pub guard: Expr,
    pub entry: Pc,
}

impl Graph {
    pub fn new(model: Model, quiescence: Nanos) -> Self {
        Self::knowing(model, quiescence, expand::MOST_FACTS)
    }

    /// The graph with a node for each state and no more, which is quick to make.
    pub fn plain(model: Model, quiescence: Nanos) -> Self {
        Self::knowing(model, quiescence, 0)
    }

    fn knowing(model: Model, quiescence: Nanos, most_facts: usize) -> Self {
        let mut graph = members::graph(model, quiescence, most_facts);
        graph.group_edges();
        graph.find_counter_changes();
        graph
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId::new)
    }

    /// Where a session is, as in `Idle`, or `Door.Open, Lamp.Off` with several machines.
    pub fn state_text(&self, id: NodeId, store: &Store) -> String {
        self.model.machine.state_text(self.node(id).state, store)
    }

    /// The output at `pc`, if that op is one.
    #[inline]
    pub fn emit(&self, pc: Pc) -> Option<&Emit> {
        if let Op::Emit(emit) = &self.code[pc.index()] { Some(emit) } else { None }
    }

    #[inline]
    pub fn on_input(&self, node: NodeId, input: InputId) -> &[Edge] {
        self.groups(node, input.index(), 1)
    }

    pub fn on_timers(&self, node: NodeId) -> &[Edge] {
        self.groups(node, self.model.inputs.len(), 1)
    }

    pub fn on_when(&self, node: NodeId) -> &[Edge] {
        self.groups(node, self.model.inputs.len() + 1, 1)
    }

    pub fn on_may(&self, node: NodeId) -> &[Edge] {
        self.groups(node, self.model.inputs.len() + 2, 1)
    }

    /// The edges that need no input.
    pub fn spontaneous(&self, node: NodeId) -> &[Edge] {
        self.groups(node, self.model.inputs.len(), 3)
    }

    pub fn edges_of(&self, node: NodeId) -> &[Edge] {
        self.groups(node, 0, self.model.inputs.len() + 3)
    }

    pub fn changes_counters_after(&self, pc: Pc) -> bool {
        self.changes_after[pc.index()]
    }

    pub fn input_changes_counters(&self, input: InputId) -> bool {
        self.changes_by_input[input.index()]
    }

    #[inline]
    fn groups(&self, node: NodeId, first: usize, count: usize) -> &[Edge] {
        let at = node.index() * (self.model.inputs.len() + 3) + first;
        &self.edges[self.groups[at] as usize..self.groups[at + count] as usize]
    }

    /// Turns the first edge of each node, which `expand` leaves in `groups`, into the first of each group.
    fn group_edges(&mut self) {
        let inputs = self.model.inputs.len();
        let group_of = |edge: &Edge| match edge.trigger {
            Trigger::Input(input) => input.index(),
            Trigger::Timer(_) => inputs,
            Trigger::When => inputs + 1,
            Trigger::May | Trigger::Signal(_) => inputs + 2,
        };
        let by_node = std::mem::take(&mut self.groups);
        for bounds in by_node.windows(2) {
            let edges = &self.edges[bounds[0] as usize..bounds[1] as usize];
            let first = |group| bounds[0] + edges.partition_point(|edge| group_of(edge) < group) as u32;
            self.groups.extend((0..inputs + 3).map(first));
        }
        self.groups.push(self.edges.len() as u32);
    }
}
