//! The graph of a session with several machines.

use super::{Graph, NodeId, expand};
use crate::model::{Machine, Model, Op, TransitionId};
use crate::time::Nanos;

/// The graph runs the machines as composed, and keeps the model as written for all that is said of it.
pub fn graph(mut model: Model, quiescence: Nanos) -> Graph {
    if !model.machine.has_members() {
        return expand::graph(model, quiescence);
    }
    let composed = model.machine.composed(quiescence).expect("compiling the model has composed it before");
    let written = Machine {
        register_count: composed.register_count,
        ..std::mem::replace(&mut model.machine, composed)
    };
    let mut graph = expand::graph(model, quiescence);
    for node in &mut graph.nodes {
        let is_known = !node.member_states.is_empty();
        let states = written.states.iter().enumerate();
        let possible =
            states.filter(|(at, _)| !is_known || node.member_states.iter().any(|it| it.index() == *at));
        node.quiescence = possible.filter_map(|(_, state)| state.quiescence).max().unwrap_or(quiescence);
    }
    graph.model.machine = written;
    graph
}

impl Graph {
    /// The handlers that an edge may run: its own, and those of other machines and of signals.
    pub fn handlers_of(&self, edge: &super::Edge) -> Vec<TransitionId> {
        let ops = if self.model.machine.has_members() { self.ops_from(edge.entry) } else { Vec::new() };
        let further = ops.into_iter().filter_map(|op| if let Op::Took(it) = op { Some(*it) } else { None });
        edge.transition.into_iter().chain(further).collect()
    }

    /// What is known of the state in a node, whatever the registers hold.
    pub fn state_name(&self, id: NodeId) -> String {
        let (machine, node) = (&self.model.machine, self.node(id));
        let states =
            if machine.has_members() { &node.member_states } else { std::slice::from_ref(&node.state) };
        match states {
            [] => "some state".to_owned(),
            _ => states
                .iter()
                .map(|it| machine.states[it.index()].name.as_str())
                .collect::<Vec<_>>()
                .join(", "),
        }
    }
}
