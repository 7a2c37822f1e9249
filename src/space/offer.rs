//! Which values of an input's fields have to be tried for one of its handlers.

use super::Space;
use super::choose::{self, Chooser};
use crate::explorer::Edge;
use crate::model::{Event, Expr, FieldRule, InputId, Op, Reg, Target};

pub struct Offer {
    pub chooser: Chooser,
    /// The fields that nothing looks at, each with the one value that it gets.
    pub pinned: Vec<(Reg, Expr)>,
    /// The fields of an input from tables: how each follows from what is chosen, and whether it is bytes.
    pub drawn: Vec<(Target, Expr, bool)>,
    /// Whether the values decide no more than that the handler runs.
    pub one_will_do: bool,
}

impl Offer {
    pub fn new(space: &Space<'_>, input: InputId, edge: &Edge, earlier: &[Edge]) -> Self {
        let (graph, message) = (space.graph, space.graph.model.input(input));
        let (machine, ops) = (&graph.model.machine, graph.ops_from(edge.entry));
        let (first_field, first_parameter) = (machine.variables.len(), machine.register_count);
        let moved = |reg: Reg| Some(Expr::Reg(Reg::new(first_parameter + reg.index())));
        let arguments: Vec<Expr> =
            message.drawn.iter().flat_map(|it| &it.arguments).map(|it| it.substitute(&moved)).collect();
        let over_unknowns = |expr: &Expr| {
            expr.substitute(&|reg| arguments.get(reg.index().checked_sub(first_field)?).cloned())
        };
        let of_consequence: Vec<&Expr> = ops.iter().flat_map(|op| of_consequence(space, op)).collect();
        let matters = |field: Reg| {
            space.heeds(Event::Input(input), field.index() - first_field)
                || of_consequence.iter().any(|expr| expr.reads(&|reg| reg == field))
        };
        let is_tested =
            |field: Reg| earlier.iter().chain([edge]).any(|it| it.guard.reads(&|reg| reg == field));
        let fields = choose::unknowns(&message.scalars, first_field);
        let one_will_do = !edge.guard.can_break() && !fields.iter().any(|it| matters(it.reg));
        let (unknowns, pinned) = match &message.drawn {
            Some(drawn) => (choose::unknowns(&drawn.parameters, first_parameter), Vec::new()),
            None => fields.iter().cloned().partition(|it| matters(it.reg) || is_tested(it.reg)),
        };
        let reads_local = |expr: &Expr| expr.reads(&|reg| reg.index() >= first_field + message.scalars.len());
        let later = ops.iter().filter_map(|op| match op {
            Op::Branch { condition: expr, .. } | Op::Set { value: expr, .. } if !reads_local(expr) => {
                Some(expr)
            }
            _ => None,
        });
        let later: Vec<Expr> = later.map(over_unknowns).collect();
        let rivals = earlier.iter().map(|it| over_unknowns(&it.guard)).collect();
        Self {
            chooser: Chooser::new(unknowns, over_unknowns(&edge.guard), rivals, &later),
            pinned: pinned.into_iter().map(|it| (it.reg, it.ty.first_literal())).collect(),
            drawn: fields
                .iter()
                .zip(arguments)
                .map(|(it, value)| (Target::Reg(it.reg), value, it.ty.is_bytes()))
                .collect(),
            one_will_do,
        }
    }
}

/// An op's expressions, less those that only fill in an output's field at which nobody looks.
fn of_consequence<'o>(space: &Space<'_>, op: &'o Op) -> Vec<&'o Expr> {
    let mut all = op.operands();
    if let Op::Emit(emit) = op {
        for (scalar, rule) in emit.fields.iter().enumerate() {
            if let FieldRule::Equal(value) = rule
                && !value.can_break()
                && !space.heeds(Event::Output(emit.output), scalar)
            {
                all.retain(|it| !std::ptr::eq(*it, value));
            }
        }
    }
    all
}
