//! The outcomes that the tester can bring about, whatever the device chooses. `pass` needs them all.

use super::{Menus, Rehearsal};
use crate::explorer::{Edge, Graph, NodeId};
use crate::model::{Expr, FieldRule, Op, OutcomeId, Pc, Reg, TagId, Trigger};

/// An outcome counts if the tester wins the game for it on the graph, which knows little of data, and if the
/// rehearsal has reached it with real values.
pub fn forceable_outcomes(graph: &Graph, menus: &Menus, rehearsal: &Rehearsal) -> Vec<OutcomeId> {
    let game = Game { graph, menus, from_device: from_device(graph) };
    let reached =
        (0..rehearsal.outcomes.len()).filter(|&index| rehearsal.outcomes[index]).map(OutcomeId::new);
    reached.filter(|&outcome| game.is_won(outcome)).collect()
}

/// For each register, whether its value can depend on one that the device chose.
fn from_device(graph: &Graph) -> Vec<bool> {
    let mut tainted = vec![false; graph.model.machine.register_count];
    loop {
        let is_tainted = |expr: &Expr| expr.reads(&|reg| tainted[reg.index()]);
        let written = graph.code.iter().flat_map(|op| match op {
            Op::Set { target, value, .. } if is_tainted(value) => target.registers(),
            Op::Emit(emit) => {
                let bound = emit
                    .fields
                    .iter()
                    .filter_map(|it| if let FieldRule::Bind(target) = it { Some(target) } else { None });
                bound.flat_map(|target| target.registers()).collect()
            }
            _ => Vec::new(),
        });
        let new: Vec<Reg> = written.filter(|reg| !tainted[reg.index()]).collect();
        if new.is_empty() {
            return tainted;
        }
        new.iter().for_each(|reg| tainted[reg.index()] = true);
    }
}

struct Game<'a> {
    graph: &'a Graph,
    menus: &'a Menus,
    from_device: Vec<bool>,
}

impl Game<'_> {
    fn is_won(&self, outcome: OutcomeId) -> bool {
        let graph = self.graph;
        let (mut ops, mut nodes) = (vec![false; graph.code.len()], vec![false; graph.nodes.len()]);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) && !ops[graph.init.index()] {
            for index in (0..ops.len()).rev() {
                if !ops[index] && self.wins_at(Pc::new(index), outcome, &ops, &nodes) {
                    (ops[index], has_grown) = (true, true);
                }
            }
            for node in graph.node_ids() {
                if !nodes[node.index()] && self.wins_in(node, &ops) {
                    (nodes[node.index()], has_grown) = (true, true);
                }
            }
        }
        ops[graph.init.index()]
    }

    /// A condition on the device's values is the device's to decide, unless the tester has a field in it.
    fn is_up_to_device(&self, condition: &Expr, has_fields: bool) -> bool {
        let first_field = self.graph.model.machine.variables.len();
        condition.reads(&|reg| self.from_device[reg.index()])
            && !(has_fields
                && condition.reads(&|reg| reg.index() >= first_field && !self.from_device[reg.index()]))
    }

    fn wins_at(&self, pc: Pc, outcome: OutcomeId, ops: &[bool], nodes: &[bool]) -> bool {
        let wins = |pc: &Pc| ops[pc.index()];
        match &self.graph.code[pc.index()] {
            Op::End(reached) | Op::Outcome(reached) if *reached == outcome => true,
            Op::Goto(node) => nodes[*node as usize],
            Op::Jump(to) => wins(to),
            Op::Branch { condition, otherwise } if !self.is_up_to_device(condition, true) => {
                wins(&pc.next()) || wins(otherwise)
            }
            Op::Branch { otherwise: other, .. } | Op::Either { other } => wins(&pc.next()) && wins(other),
            _ => wins(&pc.next()),
        }
    }

    fn wins_in(&self, node: NodeId, ops: &[bool]) -> bool {
        let (graph, menu) = (self.graph, self.menus.of(node));
        let wins = |edge: &Edge| ops[edge.entry.index()];
        let may_wait = graph.model.weight(TagId::WAIT) > 0.0 || menu.alternatives.is_empty();
        let is_open = |edge: &Edge| match edge.trigger {
            Trigger::Input(_) => {
                menu.alternatives.iter().any(|it| it.transitions.first() == edge.transition.as_ref())
            }
            Trigger::Timer(_) => may_wait,
            Trigger::When => true,
            Trigger::May | Trigger::Signal(_) => false,
        };
        let wins_by = |edges: &[Edge]| {
            let has_fields = matches!(edges[0].trigger, Trigger::Input(_));
            match edges.iter().any(|edge| self.is_up_to_device(&edge.guard, has_fields)) {
                true => {
                    edges.iter().all(|edge| is_open(edge) && wins(edge))
                        && edges.iter().any(|it| it.guard == Expr::TRUE)
                }
                false => edges.iter().any(|edge| is_open(edge) && wins(edge)),
            }
        };
        let whens = graph.on_when(node);
        let cannot_be_diverted = graph.on_may(node).iter().all(wins)
            && whens.iter().all(|edge| wins(edge) || !self.is_up_to_device(&edge.guard, false));
        let moves =
            if whens.iter().any(|edge| edge.guard == Expr::TRUE) { whens } else { graph.edges_of(node) };
        cannot_be_diverted && moves.chunk_by(|a, b| a.trigger == b.trigger).any(wins_by)
    }
}
