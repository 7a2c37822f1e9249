//! The paths of handlers that a sequence of inputs can take, and the condition on its values for each.

use foldhash::HashMap;

use crate::explorer::{Edge, Graph, NodeId};
use crate::model::{Expr, FieldRule, Op, Part, Pc, Reg, Target, TransitionId};

/// Stands for a value that the tester has not seen when it chooses.
const UNSEEN: Reg = Reg(u32::MAX);
/// Bounds on the ops followed for one sequence, the branches kept for one path, and the size of one value.
const MOST_OPS: usize = 20_000;
const MOST_VARIANTS: usize = 16;
const COSTLIEST_VALUE: usize = 512;
const MOST_WHENS: usize = 16;

#[derive(Debug)]
pub struct Path {
    /// The handler of each input.
    pub transitions: Vec<TransitionId>,
    /// The path is taken if any of these holds. Each leads down other branches inside the handlers.
    pub conditions: Vec<Expr>,
    /// Where the handler of each input begins.
    pub entries: Vec<Pc>,
}

/// A point on a path, with each register's value in terms of the registers at the start.
#[derive(Clone, Default)]
struct Walk {
    values: HashMap<Reg, Expr>,
    conditions: Vec<Expr>,
    transitions: Vec<TransitionId>,
    entries: Vec<Pc>,
    /// Whether the device has chosen a branch by itself.
    is_uncertain: bool,
    whens: usize,
}

struct Search<'a> {
    graph: &'a Graph,
    parts: &'a [Part],
    paths: Vec<Path>,
    waiting: Vec<(Walk, Pc)>,
}

/// The arguments of `parts` must read only registers beyond the machine's.
pub fn from(graph: &Graph, node: NodeId, parts: &[Part]) -> Vec<Path> {
    let mut search = Search { graph, parts, paths: Vec::new(), waiting: Vec::new() };
    search.send_next(Walk::default(), node);
    let mut budget = MOST_OPS;
    while let Some((walk, pc)) = search.waiting.pop().filter(|_| budget > 0) {
        let is_full =
            |path: &Path| path.transitions == walk.transitions && path.conditions.len() >= MOST_VARIANTS;
        if !search.paths.iter().any(is_full) {
            search.follow(walk, pc, &mut budget);
        }
    }
    search.paths
}

impl Walk {
    fn value(&self, expr: &Expr) -> Expr {
        expr.substitute(&|reg| self.values.get(&reg).cloned())
    }

    fn assign(&mut self, target: &Target, value: Expr) {
        let target = target.substitute(&|reg| self.values.get(&reg).cloned());
        let is_known = matches!(target, Target::Reg(_)) && value.cost() <= COSTLIEST_VALUE;
        for reg in target.registers() {
            self.values.insert(reg, if is_known { value.clone() } else { Expr::Reg(UNSEEN) });
        }
    }

    /// Goes on under `condition`, unless it is false.
    fn assuming(&self, condition: Expr) -> Option<Self> {
        let mut walk = (condition != Expr::FALSE).then(|| self.clone())?;
        if is_unseen(&condition) {
            walk.is_uncertain = true
        } else {
            walk.conditions.push(condition)
        }
        Some(walk)
    }
}

fn is_unseen(expr: &Expr) -> bool {
    expr.reads(&|reg| reg == UNSEEN)
}

impl Search<'_> {
    /// Gives each edge with the walk on which it is the first to match, and last the walk on which none does.
    fn first_matches(walk: Walk, edges: &[Edge]) -> Vec<(Walk, Option<&Edge>)> {
        let (mut all, mut rest) = (Vec::new(), Some(walk));
        for edge in edges {
            let Some(walk) = rest else { break };
            let guard = walk.value(&edge.guard);
            all.extend(walk.assuming(guard.clone()).map(|taken| (taken, Some(edge))));
            rest = walk.assuming(guard.negated());
        }
        all.extend(rest.map(|walk| (walk, None)));
        all
    }

    fn rest_in(&mut self, walk: Walk, node: NodeId) {
        if walk.transitions.len() == self.parts.len() {
            return self.record(&walk);
        }
        for (mut walk, edge) in Self::first_matches(walk, self.graph.on_when(node)) {
            walk.whens += 1;
            match edge {
                Some(edge) if walk.whens <= MOST_WHENS => self.waiting.push((walk, edge.entry)),
                Some(_) => {}
                None => self.send_next(walk, node),
            }
        }
    }

    fn send_next(&mut self, mut walk: Walk, node: NodeId) {
        let (graph, part) = (self.graph, &self.parts[walk.transitions.len()]);
        let first_field = graph.model.machine.variables.len();
        walk.values.extend(
            part.arguments.iter().cloned().zip(first_field..).map(|(value, at)| (Reg::new(at), value)),
        );
        for (mut walk, edge) in Self::first_matches(walk, graph.on_input(node, part.input)) {
            // Where the device picks the way, this input must be specified on the others too.
            let Some(edge) = edge.filter(|_| !walk.is_uncertain || self.is_always_specified(part)) else {
                continue;
            };
            walk.transitions.extend(edge.transition);
            walk.entries.push(edge.entry);
            if walk.transitions.len() == self.parts.len() {
                self.record(&walk);
            }
            self.waiting.push((walk, edge.entry));
        }
    }

    fn is_always_specified(&self, part: &Part) -> bool {
        let takes_all = |edges: &[Edge]| edges.iter().any(|edge| edge.guard == Expr::TRUE);
        let graph = self.graph;
        graph
            .node_ids()
            .all(|node| takes_all(graph.on_input(node, part.input)) || takes_all(graph.on_when(node)))
    }

    fn follow(&mut self, mut walk: Walk, mut pc: Pc, budget: &mut usize) {
        loop {
            *budget = budget.saturating_sub(1);
            match &self.graph.code[pc.index()] {
                Op::Set { target, value, .. } => walk.assign(target, walk.value(value)),
                Op::Branch { condition, otherwise } => {
                    let condition = walk.value(condition);
                    *budget = budget.saturating_sub(walk.values.len() + walk.conditions.len());
                    self.waiting
                        .extend(walk.assuming(condition.clone().negated()).map(|walk| (walk, *otherwise)));
                    return self.waiting.extend(walk.assuming(condition).map(|walk| (walk, pc.next())));
                }
                Op::Either { other } => {
                    walk.is_uncertain = true;
                    self.waiting.push((walk.clone(), *other));
                }
                Op::Emit(_) => self.bind_unseen(&mut walk, pc),
                Op::AnyOrder(owed) => owed.iter().for_each(|(_, at)| self.bind_unseen(&mut walk, *at)),
                Op::Jump(to) => {
                    pc = *to;
                    continue;
                }
                Op::Goto(node) => return self.rest_in(walk, NodeId(*node)),
                _ => {}
            }
            pc = pc.next();
        }
    }

    fn bind_unseen(&self, walk: &mut Walk, pc: Pc) {
        for rule in self.graph.emit(pc).iter().flat_map(|emit| &emit.fields) {
            if let FieldRule::Bind(target) = rule {
                walk.assign(target, Expr::Reg(UNSEEN));
            }
        }
    }

    fn record(&mut self, walk: &Walk) {
        let condition = Expr::all(walk.conditions.clone());
        match self.paths.iter_mut().find(|path| path.transitions == walk.transitions) {
            Some(path) if path.conditions.len() >= MOST_VARIANTS || path.conditions.contains(&condition) => {}
            Some(path) => path.conditions.push(condition),
            None => self.paths.push(Path {
                transitions: walk.transitions.clone(),
                conditions: vec![condition],
                entries: walk.entries.clone(),
            }),
        }
    }
}
