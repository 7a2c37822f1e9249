//! The graph of a session with several machines.

use super::{Edge, Graph, NodeId, expand};
use crate::model::{Machine, Model, Op, Pc, Span, TransitionId};
use crate::time::Nanos;

/// The graph runs the machines as composed, and keeps the model as written for all that is said of it.
pub fn graph(mut model: Model, quiescence: Nanos, most_facts: usize) -> Graph {
    if !model.machine.has_members() {
        return expand::graph(model, quiescence, most_facts);
    }
    let composed = model.composed(quiescence).expect("compiling the model has composed it before");
    let written = Machine {
        register_count: composed.register_count,
        ..std::mem::replace(&mut model.machine, composed)
    };
    let mut graph = expand::graph(model, quiescence, most_facts);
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
    pub fn handlers_of(&self, edge: &Edge) -> Vec<TransitionId> {
        let ops = if self.model.machine.has_members() { self.ops_from(edge.entry) } else { Vec::new() };
        let further = ops.into_iter().filter_map(|op| if let Op::Took(it) = op { Some(*it) } else { None });
        edge.transition.into_iter().chain(further).collect()
    }

    /// Which of an edge's handlers has the `start` that is written at `span`.
    pub fn starter(&self, edge: &Edge, span: Span) -> Option<TransitionId> {
        let has_it = |&id: &TransitionId| {
            let ops = self.model.machine.ops_from(self.model.transition(id).entry);
            ops.iter().any(|op| matches!(op, Op::Start { span: own, .. } if *own == span))
        };
        let handlers = self.handlers_of(edge);
        handlers.iter().copied().find(|it| handlers.len() == 1 || has_it(it)).or(edge.transition)
    }

    /// How long after its trigger the code from `entry` may be over, unless that depends on data.
    pub fn longest_time(&self, node: NodeId, entry: Pc) -> Option<Nanos> {
        let (mut seen, mut longest) = (foldhash::HashSet::default(), Nanos::ZERO);
        // A place, when the bounds there count from, and the latest output since.
        let mut waiting = vec![(entry, Nanos::ZERO, None)];
        while let Some((pc, mut base, mut last)) = waiting.pop() {
            let op = &self.code[pc.index()];
            match op {
                Op::Emit(emit) => {
                    last = last.max(Some(base + Nanos(emit.within.as_ref()?[1].constant()? as i64)))
                }
                Op::Resume => base = last.take().unwrap_or(base),
                Op::Goto(_) => longest = longest.max(last.unwrap_or(base + self.node(node).patience)),
                _ => {}
            }
            waiting.extend(
                op.successors(pc).into_iter().map(|next| (next, base, last)).filter(|&it| seen.insert(it)),
            );
        }
        Some(longest)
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
