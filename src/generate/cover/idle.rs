//! Handlers of inputs with many values that change nothing, such as a query.
//!
//! They lead to no new state, and their tasks depend only on what they read. So their values are tried in one state of
//! each class in which that is the same, and not in every state.

use std::cell::OnceCell;
use std::rc::Rc;

use super::rules::Task;
use crate::explorer::{Edge, Graph, NodeId};
use crate::model::{Cover, Evaluator, Expr, FieldRule, Op, Pc, Situation, Store, Trigger, Value};

/// With no more values than this, trying them all costs less than telling the class.
const FEW_VALUES: Value = 16;

/// The code of such a handler, as many nodes have it alike.
#[derive(PartialEq)]
struct Shape {
    trigger: Trigger,
    guards: Vec<Expr>,
    ops: Vec<Op>,
}

pub struct IdleEdge {
    pub entry: Pc,
    shape: usize,
    /// The largest expressions that read variables and nothing else. Those that only guards read come last.
    terms: Vec<Expr>,
    guard_terms: usize,
    /// How many values the input has.
    values: Value,
}

pub struct Idlers<'g> {
    graph: &'g Graph,
    /// What the directives work out at an event. `None` if a move that changes nothing can bring a task nearer.
    watched: Option<Vec<&'g Expr>>,
    shapes: std::cell::RefCell<Vec<Shape>>,
    by_node: Vec<OnceCell<Rc<[IdleEdge]>>>,
}

impl<'g> Idlers<'g> {
    pub fn new(graph: &'g Graph, cover: Option<&'g Cover>) -> Self {
        let watched = cover.and_then(|cover| {
            let own = match &cover.situation {
                Situation::Path(path) if path.legs.len() > 1 => return None,
                Situation::Path(_) => &cover.projection[..],
                Situation::State(_) => &[],
            };
            let paths = super::rules::paths(&graph.model, super::rules::Goal::Cover(cover));
            let choices = paths.flat_map(|path| &path.legs).flat_map(|leg| &leg.choices);
            let tests =
                choices.flat_map(|it| it.bindings.iter().map(|binding| &binding.1).chain([&it.guard]));
            Some(tests.chain(own).collect())
        });
        Self { graph, watched, shapes: Vec::new().into(), by_node: vec![OnceCell::new(); graph.nodes.len()] }
    }

    pub fn of(&self, node: NodeId) -> &Rc<[IdleEdge]> {
        self.by_node[node.index()].get_or_init(|| {
            let groups = self.graph.edges_of(node).chunk_by(|a, b| a.trigger == b.trigger);
            groups
                .flat_map(|group| (1..=group.len()).filter_map(|count| self.idle(node, &group[..count])))
                .collect()
        })
    }

    /// The last of `edges`, which the others have priority over.
    fn idle(&self, node: NodeId, edges: &[Edge]) -> Option<IdleEdge> {
        let (graph, watched, edge) = (self.graph, self.watched.as_ref()?, edges.last()?);
        let (variables, Trigger::Input(input)) = (&graph.model.machine.variables, edge.trigger) else {
            return None;
        };
        let sizes = graph.model.input(input).scalars.iter().map(|ty| ty.range().size());
        let values = Some(sizes.fold(1, Value::saturating_mul)).filter(|&it| it > FEW_VALUES)?;
        let mut places: Vec<Pc> = graph.places_from(edge.entry).collect();
        places.sort_unstable();
        let (mut read, relative) = (Vec::new(), |pc: &Pc| Pc(pc.0.wrapping_sub(edge.entry.0)));
        let mut ops = Vec::new();
        for op in places.iter().map(|pc| &graph.code[pc.index()]) {
            ops.push(match op {
                Op::Goto(target) if graph.node(NodeId(*target)).state == graph.node(node).state => Op::Stay,
                Op::Jump(to) => Op::Jump(relative(to)),
                Op::Either { other } => Op::Either { other: relative(other) },
                Op::Branch { condition, otherwise } => {
                    read.push(condition);
                    Op::Branch { condition: condition.clone(), otherwise: relative(otherwise) }
                }
                Op::Set { target: crate::model::Target::Reg(reg), value, .. }
                    if reg.index() >= variables.len() =>
                {
                    read.push(value);
                    op.clone()
                }
                Op::Emit(emit) if !emit.fields.iter().any(|it| matches!(it, FieldRule::Bind(_))) => {
                    let values = emit
                        .fields
                        .iter()
                        .filter_map(|it| if let FieldRule::Equal(it) = it { Some(it) } else { None });
                    read.extend(values.chain([&emit.condition]));
                    op.clone()
                }
                Op::Took(_) | Op::Resume => op.clone(),
                _ => return None,
            });
        }
        let mut terms = Vec::new();
        read.iter().chain(watched).for_each(|expr| collect_terms(expr, variables.len(), &mut terms));
        let own_terms = terms.len();
        edges.iter().for_each(|edge| collect_terms(&edge.guard, variables.len(), &mut terms));
        // Bytes count as their length, which does not tell classes apart.
        (!terms.iter().any(|term| term.reads(&|reg| variables[reg.index()].is_bytes()))).then_some(())?;
        let shape =
            Shape { trigger: edge.trigger, guards: edges.iter().map(|it| it.guard.clone()).collect(), ops };
        let shapes = &mut *self.shapes.borrow_mut();
        let number = shapes.iter().position(|it| *it == shape).unwrap_or_else(|| {
            shapes.push(shape);
            shapes.len() - 1
        });
        Some(IdleEdge {
            entry: edge.entry,
            shape: number,
            guard_terms: terms.len() - own_terms,
            terms,
            values,
        })
    }
}

fn collect_terms(expr: &Expr, variables: usize, terms: &mut Vec<Expr>) {
    if expr.reads(&|reg| reg.index() >= variables) {
        expr.children().iter().for_each(|child| collect_terms(child, variables, terms));
    } else if expr.reads(&|_| true) && !terms.contains(expr) {
        terms.push(expr.clone());
    }
}

/// States in which an idle edge performs the same tasks.
pub struct Class {
    pub key: Task,
    pub entry: Pc,
    pub guard_terms: usize,
    pub values: Value,
}

impl Class {
    /// The classes of one family give each value of the input the same tasks, and differ only in which they take.
    pub fn family(&self) -> Task {
        Task::from_slice(&self.key[..self.key.len() - self.guard_terms])
    }
}

impl IdleEdge {
    /// `rest` is what else sets the state apart.
    pub fn class(&self, variables: &mut Store, rest: [u32; 2]) -> Class {
        let mut evaluator = Evaluator::new(variables);
        let first = (self.shape as Value) << 64 | Value::from(rest[0]) << 32 | Value::from(rest[1]);
        let key = std::iter::once(first).chain(self.terms.iter().map(|term| evaluator.value(term))).collect();
        Class { key, entry: self.entry, guard_terms: self.guard_terms, values: self.values }
    }
}
