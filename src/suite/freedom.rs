//! What a suite cannot fix beforehand: values that are secret or that the device chooses, all that is computed from
//! those, and outputs that can come at any time.

use std::cell::OnceCell;

use foldhash::HashSet;

use crate::explorer::{Edge, Graph, NodeId};
use crate::model::{Expr, FieldRule, InputId, Op, Pc, Reg, Span, TimerId, Trigger};

pub struct Freedom<'g> {
    graph: &'g Graph,
    /// For each variable's register.
    pub variables: Vec<bool>,
    /// For each scalar of each input.
    fields: Vec<Vec<bool>>,
    /// The scalars of each `emit` that are computed from such values.
    outputs: HashSet<(Span, usize)>,
    /// The model's tests of those variables alone. Values that pass the same ones lead the same way.
    pub tests: Vec<&'g Expr>,
    /// For each node, worked out when it is first asked about.
    heartbeats: Vec<OnceCell<Vec<bool>>>,
}

fn atoms<'e>(condition: &'e Expr, all: &mut Vec<&'e Expr>) {
    match condition {
        Expr::And(_) | Expr::Or(_) | Expr::Not(_) => {
            condition.children().iter().for_each(|it| atoms(it, all))
        }
        atom => all.push(atom),
    }
}

impl<'g> Freedom<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let (model, machine) = (&graph.model, &graph.model.machine);
        let fields = model.inputs.iter().map(|it| {
            (0..it.scalars.len())
                .map(|at| it.is_secret(at) || it.is_unique(at) || it.drawn.is_some())
                .collect()
        });
        let variables = vec![false; machine.variables.len()];
        let (fields, heartbeats) = (fields.collect(), vec![OnceCell::new(); graph.nodes.len()]);
        let mut freedom =
            Self { graph, variables, fields, outputs: HashSet::default(), tests: Vec::new(), heartbeats };
        let count =
            |it: &Self| it.variables.iter().chain(it.fields.iter().flatten()).filter(|it| **it).count();
        loop {
            let before = count(&freedom);
            freedom.spread(None, None, machine.init);
            for handler in &machine.transitions {
                let input = if let Trigger::Input(input) = handler.trigger { Some(input) } else { None };
                freedom.spread(input, Some(&handler.guard), handler.entry);
            }
            if count(&freedom) == before {
                return freedom;
            }
        }
    }

    fn spread(&mut self, input: Option<InputId>, guard: Option<&'g Expr>, entry: Pc) {
        let (machine, first) = (&self.graph.model.machine, self.variables.len());
        let fields = input.map_or(0, |it| self.fields[it.index()].len());
        let mut free = self.variables.clone();
        free.extend(input.iter().flat_map(|it| &self.fields[it.index()]));
        free.resize(machine.register_count.max(free.len()), false);
        let (ops, mut conditions) = (machine.ops_from(entry), Vec::new());
        let reads = |free: &[bool], expr: &Expr| expr.reads(&|reg| free[reg.index()]);
        let written = |free: &[bool], op: &Op| match op {
            Op::Set { target, value, .. } if reads(free, value) => target.registers(),
            Op::Measure { into, .. } => vec![*into, Reg(into.0 + 1)],
            Op::Emit(emit) => {
                let bound =
                    |rule: &FieldRule| if let FieldRule::Bind(it) = rule { it.registers() } else { vec![] };
                emit.fields.iter().flat_map(bound).collect()
            }
            _ => Vec::new(),
        };
        while let Some(reg) = ops.iter().flat_map(|op| written(&free, op)).find(|reg| !free[reg.index()]) {
            free[reg.index()] = true;
        }
        guard.into_iter().for_each(|guard| atoms(guard, &mut conditions));
        for op in ops {
            match op {
                Op::Branch { condition, .. } => atoms(condition, &mut conditions),
                Op::Emit(emit) => {
                    let is_free =
                        |at: &usize| matches!(&emit.fields[*at], FieldRule::Equal(it) if reads(&free, it));
                    self.outputs.extend((0..emit.fields.len()).filter(is_free).map(|at| (emit.span, at)));
                }
                _ => {}
            }
        }
        for atom in conditions.into_iter().filter(|it| reads(&free, it)) {
            for field in (0..fields).filter(|field| atom.reads(&|reg| reg.index() == first + field)) {
                input.into_iter().for_each(|input| self.fields[input.index()][field] = true);
            }
            if !atom.reads(&|reg| reg.index() >= first) && !self.tests.contains(&atom) {
                self.tests.push(atom);
            }
        }
        self.variables.copy_from_slice(&free[..first]);
    }

    pub fn of_input(&self, input: InputId) -> &[bool] {
        &self.fields[input.index()]
    }

    /// For each timer, whether it only ever starts itself again in this node, so that plans can leave it out.
    pub fn heartbeats(&self, node: NodeId) -> &[bool] {
        let timers = 0..self.graph.model.machine.timers.len();
        self.heartbeats[node.index()]
            .get_or_init(|| timers.map(|timer| is_heartbeat(self.graph, node, TimerId::new(timer))).collect())
    }

    pub fn of_output(&self, emit: Span, scalar: usize) -> bool {
        self.outputs.contains(&(emit, scalar))
    }
}

/// Whether the device takes this edge by itself, and it changes nothing: a heartbeat, or a report of its status.
pub fn is_background(graph: &Graph, node: NodeId, edge: &Edge) -> bool {
    let is_harmless = |op: &&Op| match op {
        Op::Emit(emit) => !emit.fields.iter().any(|it| matches!(it, FieldRule::Bind(_))),
        Op::Start { timer, .. } => {
            timer.constant().map(|it| Trigger::Timer(TimerId(it as u32))) == Some(edge.trigger)
        }
        Op::Goto(target) => graph.node(NodeId(*target)).state == graph.node(node).state,
        op => matches!(op, Op::Branch { .. } | Op::Jump(_) | Op::Either { .. }),
    };
    matches!(edge.trigger, Trigger::Timer(_) | Trigger::May)
        && graph.ops_from(edge.entry).iter().all(is_harmless)
}

fn is_heartbeat(graph: &Graph, node: NodeId, timer: TimerId) -> bool {
    let restarts = |edge: &Edge| graph.ops_from(edge.entry).iter().any(|op| matches!(op, Op::Start { .. }));
    let mut edges = graph.on_timers(node).iter().filter(|edge| edge.trigger == Trigger::Timer(timer));
    edges.all(|edge| is_background(graph, node, edge) && restarts(edge))
}
