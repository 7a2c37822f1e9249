//! What the tester can send in each node, worked out before the run.

use fastrand::Rng;

use super::paths;
use crate::explorer::{Graph, NodeId};
use crate::model::{
    CounterId, Evaluator, Expr, FieldRule, InputId, Op, Part, Pc, Reg, Store, TagId, TransitionId, Type,
    Value,
};
use crate::solve::{Problem, Unknown};

/// An input with one of its handlers, or a refinement with one path of handlers.
#[derive(Debug)]
pub struct Alternative {
    pub parts: Vec<Part>,
    /// Which of the model's refinements it is, if any.
    pub refinement: Option<usize>,
    pub transitions: Vec<TransitionId>,
    /// Where each of those handlers begins in the graph's code.
    pub entries: Vec<Pc>,
    pub weight: f64,
    /// Whether the model still says what the inputs do if a timer or a `may` overtakes them.
    pub is_safe_in_race: bool,
    /// Whether its last handler emits nothing.
    pub is_silent: bool,
    /// The counters that its own handlers show.
    pub reads: Vec<CounterId>,
    /// Whether a counter can be shown before the next input.
    pub leads_to_read: bool,
    /// Its unknowns are the registers that follow the machine's.
    pub problem: Problem,
}

#[derive(Debug, Default)]
pub struct Menu {
    /// Only those that weigh more than zero.
    pub alternatives: Vec<Alternative>,
    /// The running sum of their weights.
    sums: Vec<f64>,
}

#[derive(Debug)]
pub struct Menus {
    by_node: Vec<Menu>,
    register_count: usize,
}

impl Alternative {
    /// Chooses the values, in a store from [`Menus::scratch`] that holds the session's variables.
    #[inline]
    pub fn solve(&self, scratch: &mut Store, rng: &mut Rng) -> bool {
        self.problem.solve(scratch, rng)
    }
}

/// Computes a part's fields from the values that were chosen. Returns false if one leaves its type.
#[inline]
pub fn fields_of(graph: &Graph, part: &Part, scratch: &mut Store, fields: &mut Store) -> bool {
    let mut evaluator = Evaluator::new(scratch);
    for (index, (argument, ty)) in
        part.arguments.iter().zip(&graph.model.input(part.input).scalars).enumerate()
    {
        if ty.is_bytes() {
            fields.set_blob(index, &evaluator.bytes(argument));
        } else {
            fields.values[index] = evaluator.value(argument);
        }
    }
    evaluator.finish().is_ok()
}

impl Menu {
    pub fn total_weight(&self) -> f64 {
        self.sums.last().copied().unwrap_or(0.0)
    }

    /// The alternative at `point`, which lies below the total weight.
    #[inline]
    pub fn index_at(&self, point: f64) -> usize {
        self.sums.partition_point(|&sum| sum <= point).min(self.sums.len() - 1)
    }
}

impl Menus {
    pub fn new(graph: &Graph) -> Self {
        Self::weighted(graph, graph.model.tags.iter().map(|tag| tag.weight).collect())
    }

    /// All that can be sent, whatever the weights exclude.
    pub fn unweighted(graph: &Graph) -> Self {
        Self::weighted(graph, vec![1.0; graph.model.tags.len()])
    }

    fn weighted(graph: &Graph, weights: Vec<f64>) -> Self {
        let model = &graph.model;
        let first = model.machine.register_count;
        let plain = model.inputs.iter().enumerate().map(|(index, input)| {
            let (parameters, arguments) = match &input.drawn {
                Some(drawn) => (&drawn.parameters, drawn.arguments.clone()),
                None => {
                    (&input.scalars, (0..input.scalars.len()).map(|at| Expr::Reg(Reg::new(at))).collect())
                }
            };
            Sequence::new(
                first,
                parameters,
                &[Part { input: InputId::new(index), arguments, after: Default::default() }],
            )
        });
        let refined = model.refinements.iter().enumerate().map(|(index, it)| Sequence {
            refinement: Some(index),
            ..Sequence::new(first, &it.parameters, &it.parts)
        });
        let sequences: Vec<Sequence> = plain.chain(refined).collect();
        let planner = Planner {
            graph,
            weights,
            landmarks: landmarks(graph),
            leads_to_read: graph.leads_to(|op| !reads_of(op).is_empty(), |node| graph.spontaneous(node)),
        };
        let menu = |node| {
            let alternatives: Vec<Alternative> =
                sequences.iter().flat_map(|it| planner.alternatives(node, it)).collect();
            let sums = alternatives.iter().scan(0.0, |sum, it| {
                *sum += it.weight;
                Some(*sum)
            });
            Menu { sums: sums.collect(), alternatives }
        };
        let register_count = first + sequences.iter().map(|it| it.unknowns.len()).max().unwrap_or(0);
        Self { by_node: graph.node_ids().map(menu).collect(), register_count }
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> &Menu {
        &self.by_node[node.index()]
    }

    /// Room for the machine's registers, and after them for the values to choose.
    pub fn scratch(&self) -> Store {
        Store::zeroed(self.register_count)
    }
}

/// Inputs whose arguments read unknowns that lie beyond the machine's registers.
struct Sequence {
    refinement: Option<usize>,
    unknowns: Vec<Unknown>,
    parts: Vec<Part>,
}

impl Sequence {
    fn new(first: usize, parameters: &[Type], parts: &[Part]) -> Self {
        let moved = |reg: Reg| Reg::new(first + reg.index());
        let unknowns =
            parameters.iter().zip(0..).map(|(ty, at)| Unknown { reg: moved(Reg(at)), ty: ty.clone() });
        let part = |part: &Part| {
            let arguments = part.arguments.iter().map(|it| it.substitute(&|reg| Some(Expr::Reg(moved(reg)))));
            Part { arguments: arguments.collect(), ..*part }
        };
        Self { refinement: None, unknowns: unknowns.collect(), parts: parts.iter().map(part).collect() }
    }
}

struct Planner<'a> {
    graph: &'a Graph,
    weights: Vec<f64>,
    landmarks: Vec<Value>,
    leads_to_read: Vec<bool>,
}

impl Planner<'_> {
    fn alternatives(&self, node: NodeId, sequence: &Sequence) -> Vec<Alternative> {
        let (graph, parts) = (self.graph, &sequence.parts);
        let paths = paths::from(graph, node, parts);
        let is_safe_in_race =
            !paths.is_empty() && graph.crossing(node, parts[0].input).is_none() && parts.len() == 1;
        let alternative = |path: paths::Path| {
            let mut tags: Vec<TagId> =
                path.transitions.iter().flat_map(|&id| graph.model.transition(id).tags.clone()).collect();
            tags.sort();
            tags.dedup();
            let weight: f64 = tags.iter().map(|&tag| self.weights[tag.index()]).product();
            let problem = Problem::new(&sequence.unknowns, &path.conditions, &self.landmarks);
            (weight > 0.0 && !problem.is_hopeless()).then(|| Alternative {
                parts: parts.clone(),
                is_silent: path
                    .entries
                    .last()
                    .is_none_or(|&entry| !graph.ops_from(entry).iter().any(|op| matches!(op, Op::Emit(_)))),
                reads: path
                    .entries
                    .iter()
                    .flat_map(|&entry| graph.ops_from(entry))
                    .flat_map(reads_of)
                    .collect(),
                leads_to_read: path.entries.iter().any(|entry| self.leads_to_read[entry.index()]),
                refinement: sequence.refinement,
                transitions: path.transitions,
                entries: path.entries,
                weight,
                is_safe_in_race,
                problem,
            })
        };
        paths.into_iter().filter_map(alternative).collect()
    }
}

fn reads_of(op: &Op) -> Vec<CounterId> {
    let Op::Emit(emit) = op else { return Vec::new() };
    emit.fields
        .iter()
        .filter_map(|rule| if let FieldRule::Read(counter) = rule { Some(*counter) } else { None })
        .collect()
}

/// The constants that the model compares anything with. A value stored now may meet one of them later.
fn landmarks(graph: &Graph) -> Vec<Value> {
    const MOST: usize = 64;
    fn collect(expr: &Expr, found: &mut Vec<Value>) {
        if let Expr::Compare(_, pair) = expr {
            found.extend(pair.iter().filter_map(Expr::constant));
        }
        expr.children().iter().for_each(|child| collect(child, found));
    }
    let machine = &graph.model.machine;
    let observers = graph.model.directives.properties.iter().chain(&graph.model.directives.purposes);
    let rules = observers.clone().flat_map(|it| &it.states).flat_map(|it| &it.rules).map(|it| &it.guard);
    let code = machine.code.iter().chain(observers.flat_map(|it| &it.code));
    let branches =
        code.filter_map(|op| if let Op::Branch { condition, .. } = op { Some(condition) } else { None });
    let mut found = Vec::new();
    machine
        .transitions
        .iter()
        .map(|it| &it.guard)
        .chain(rules)
        .chain(branches)
        .for_each(|expr| collect(expr, &mut found));
    found.sort_unstable();
    found.dedup();
    found.iter().copied().step_by(found.len().div_ceil(MOST).max(1)).collect()
}
