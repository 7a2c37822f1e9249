//! Gives an input's open fields values that take the handler which its test means.

use fastrand::Rng;
use foldhash::HashMap;

use super::Pattern;
use crate::explorer::{Graph, NodeId};
use crate::model::{Part, Span, Store};
use crate::solve::Problem;
use crate::strategy::{Menus, fields_of};

/// How often values are drawn before a handler counts as closed.
const DRAWS: usize = 8;

/// A node, an input, its handler, and which of its first scalars are open.
type Opening = (NodeId, usize, Option<Span>, u128);

pub struct Filler<'g> {
    graph: &'g Graph,
    /// Most suites have no open field.
    menus: Option<(Menus, Store)>,
    problems: HashMap<Opening, Vec<(Part, Problem)>>,
    rng: Rng,
}

impl<'g> Filler<'g> {
    pub fn new(graph: &'g Graph, seed: u64) -> Self {
        Self { graph, menus: None, problems: HashMap::default(), rng: Rng::with_seed(seed) }
    }

    /// Does now what the first open field would otherwise wait for.
    pub fn prepare(&mut self) {
        self.menus.get_or_insert_with(|| {
            let menus = Menus::unweighted(self.graph);
            let scratch = menus.scratch();
            (menus, scratch)
        });
    }

    /// Returns false if it finds no values for a device in `node` with these `variables`.
    pub fn fill(
        &mut self,
        (input, handler): (&Pattern, Option<Span>),
        (node, variables): (NodeId, &Store),
        fields: &mut Store,
    ) -> bool {
        let (graph, model) = (self.graph, &self.graph.model);
        fields.clone_from(&input.values);
        if handler.is_none() && input.is_complete() {
            return true;
        }
        self.prepare();
        let Some((menus, scratch)) = &mut self.menus else { return false };
        // An input whose fields come from a table has other unknowns than those.
        let (first, are_unknowns) =
            (model.machine.register_count, model.inputs[input.message].drawn.is_none());
        let open =
            input.is_open.iter().fold(0u128, |bits, &is_open| bits.rotate_left(1) ^ u128::from(is_open));
        let problems = self.problems.entry((node, input.message, handler, open)).or_insert_with(|| {
            let alternatives = menus.of(node).alternatives.iter().filter(|it| {
                let takes = |span| it.transitions.iter().any(|&id| model.transition(id).span == span);
                it.refinement.is_none()
                    && it.parts[0].input.index() == input.message
                    && handler.is_none_or(takes)
            });
            let is_given = |reg: crate::model::Reg| are_unknowns && !input.is_open[reg.index() - first];
            alternatives.map(|it| (it.parts[0].clone(), it.problem.without(is_given))).collect()
        });
        scratch.copy(0, variables, 0, model.machine.variables.len());
        input.given().filter(|_| are_unknowns).for_each(|at| scratch.copy(first + at, &input.values, at, 1));
        let first = self.rng.usize(..problems.len().max(1));
        let mut tries = problems.iter().cycle().skip(first).take(problems.len() * DRAWS);
        let is_filled = tries.any(|(part, problem)| {
            problem.solve(scratch, &mut self.rng) && fields_of(graph, part, scratch, fields)
        });
        input.given().for_each(|at| fields.copy(at, &input.values, at, 1));
        is_filled
    }
}
