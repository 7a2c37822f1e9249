//! Follows a test through the model with the device's values as unknowns, to give the fields that depend on them as
//! expressions. It gives up where the way through the model is not certain.

use crate::explorer::{Edge, Graph, NodeId};
use crate::model::{Arith, Compare, Expr, FieldRule, InputId, Op, Pc, Reg, Target, Trigger};
use crate::suite::{Act, Step};

const MOST_OPS: usize = 100_000;

/// `Expr::Reg(n)` stands for the TTCN-3 variable `vn`.
pub struct Follower<'g> {
    graph: &'g Graph,
    node: NodeId,
    registers: Vec<Expr>,
    unknowns: u32,
}

/// What a step comes to.
#[derive(Default)]
pub struct Followed {
    /// Each scalar of the input, and what has to hold of them.
    pub input: Vec<Expr>,
    pub conditions: Vec<Expr>,
    /// Each output, with the value of each scalar that is not the device's to choose.
    pub outputs: Vec<(usize, Vec<Option<Expr>>)>,
    /// Each new unknown, with its output and its scalar.
    pub bindings: Vec<(u32, usize, usize)>,
}

impl<'g> Follower<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let registers = vec![Expr::Const(0); graph.model.machine.register_count];
        Self { graph, node: NodeId(0), registers, unknowns: 0 }
    }

    /// `is_first` is for the step in which the device starts.
    pub fn step(&mut self, step: &Step, is_first: bool) -> Option<Followed> {
        let (graph, mut followed) = (self.graph, Followed::default());
        let mut entry = match &step.act {
            Act::Start => is_first.then_some(graph.init),
            Act::Send { .. } => Some(self.send(&step.act, &mut followed)?),
            Act::Await(timer) if step.timing.wait[0] <= step.timing.calm[0] => self.select(
                graph.on_timers(self.node).iter().filter(|it| it.trigger == Trigger::Timer(*timer)),
            )?,
            Act::Wait(_) | Act::Before(_) if step.timing.wait[1] < step.timing.calm[0] => None,
            _ => return None,
        };
        let mut budget = MOST_OPS;
        while let Some(pc) = entry {
            self.run(pc, &mut budget, &mut followed)?;
            entry = self.select(graph.on_when(self.node).iter())?;
        }
        let [only] = &step.expected[..] else { return None };
        only.outputs
            .iter()
            .map(|it| it.message)
            .eq(followed.outputs.iter().map(|it| it.0))
            .then_some(followed)
    }

    fn value(&self, expr: &Expr) -> Expr {
        expr.substitute(&|reg| self.registers.get(reg.index()).cloned())
    }

    /// `None` if it turns on an unknown.
    fn select(&self, edges: impl Iterator<Item = &'g Edge>) -> Option<Option<Pc>> {
        for edge in edges {
            if self.value(&edge.guard).constant()? != 0 {
                return Some(Some(edge.entry));
            }
        }
        Some(None)
    }

    /// An open field gets the value that its guard asks for, or differs in one bit from what an earlier guard does.
    fn send(&mut self, act: &Act, followed: &mut Followed) -> Option<Pc> {
        let (graph, Act::Send { input, handler }) = (self.graph, act) else { return None };
        let (message, first) = (&graph.model.inputs[input.message], graph.model.machine.variables.len());
        let edges = graph.on_input(self.node, InputId::new(input.message));
        input.given().for_each(|at| self.registers[first + at] = message.literal(&input.values, at));
        if input.is_complete() {
            return self.select(edges.iter())?;
        }
        let own = edges
            .iter()
            .position(|it| it.transition.map(|id| graph.model.transition(id).span) == *handler)?;
        for at in (0..input.is_open.len()).filter(|&at| input.is_open[at]) {
            (message.is_chosen(at) && message.drawn.is_none() && !message.scalars[at].is_bytes())
                .then_some(())?;
            let wanted = |edge: &Edge| equal_to(&edge.guard, Reg::new(first + at)).map(|it| self.value(it));
            let other = || {
                edges[..own].iter().find_map(wanted).map(|it| Expr::arith(Arith::BitXor, it, Expr::Const(1)))
            };
            self.registers[first + at] =
                wanted(&edges[own]).or_else(other).unwrap_or(message.scalars[at].first_literal());
        }
        followed.input = self.registers[first..][..input.is_open.len()].to_vec();
        let conditions =
            edges[..own].iter().map(|it| it.guard.clone().negated()).chain([edges[own].guard.clone()]);
        followed.conditions = conditions.map(|it| self.value(&it)).filter(|it| *it != Expr::TRUE).collect();
        Some(edges[own].entry)
    }

    fn run(&mut self, mut pc: Pc, budget: &mut usize, followed: &mut Followed) -> Option<()> {
        loop {
            *budget = budget.checked_sub(1)?;
            let op = &self.graph.code[pc.index()];
            pc = pc.next();
            match op {
                Op::Set { target, value, .. } => {
                    let register = self.register(target)?;
                    self.registers[register] = self.value(value);
                }
                Op::Branch { condition, otherwise } if self.value(condition).constant()? == 0 => {
                    pc = *otherwise
                }
                Op::Jump(to) => pc = *to,
                Op::Emit(emit) => {
                    let mut fields = Vec::new();
                    for (at, rule) in emit.fields.iter().enumerate() {
                        fields.push(if let FieldRule::Equal(value) = rule {
                            Some(self.value(value))
                        } else {
                            None
                        });
                        if let FieldRule::Bind(target) = rule {
                            (!self.graph.model.output(emit.output).scalars[at].is_bytes()).then_some(())?;
                            let register = self.register(target)?;
                            self.unknowns += 1;
                            self.registers[register] = Expr::Reg(Reg(self.unknowns));
                            followed.bindings.push((self.unknowns, followed.outputs.len(), at));
                        }
                    }
                    followed.outputs.push((emit.output.index(), fields));
                }
                Op::Goto(node) => {
                    self.node = NodeId(*node);
                    return Some(());
                }
                Op::Either { .. } | Op::AnyOrder(_) | Op::Measure { .. } => return None,
                _ => {}
            }
        }
    }

    fn register(&self, target: &Target) -> Option<usize> {
        let known = target.substitute(&|reg| self.registers.get(reg.index()).cloned());
        if let Target::Reg(reg) = known { Some(reg.index()) } else { None }
    }
}

/// What a guard needs a register to be equal to.
fn equal_to(guard: &Expr, register: Reg) -> Option<&Expr> {
    match guard {
        Expr::And(pair) => pair.iter().find_map(|side| equal_to(side, register)),
        Expr::Compare(Compare::Eq, pair) => {
            Some(&pair[pair.iter().position(|it| *it == Expr::Reg(register))? ^ 1])
        }
        _ => None,
    }
}

/// `None` if it holds what has no plain counterpart in TTCN-3.
pub fn number(expr: &Expr) -> Option<String> {
    Some(match expr {
        Expr::Const(value) if *value < 0 => format!("({value})"),
        Expr::Const(value) => value.to_string(),
        Expr::Reg(reg) => format!("v{}", reg.0),
        Expr::Checked(_, value) => number(value)?,
        Expr::Wrap { bits, signed: false, value } => format!("({} mod f_power({bits}))", number(value)?),
        Expr::Arith(op, pair) => {
            let (left, right) = (number(&pair[0])?, number(&pair[1])?);
            match op {
                Arith::Add => format!("({left} + {right})"),
                Arith::Sub => format!("({left} - {right})"),
                Arith::Mul | Arith::WrappingMul => format!("({left} * {right})"),
                Arith::Div => format!("({left} / {right})"),
                Arith::Rem => format!("({left} rem {right})"),
                Arith::BitAnd => format!("f_and({left}, {right})"),
                Arith::BitOr => format!("f_or({left}, {right})"),
                Arith::BitXor => format!("f_xor({left}, {right})"),
                _ => return None,
            }
        }
        _ => return None,
    })
}

pub fn condition(expr: &Expr) -> Option<String> {
    Some(match expr {
        Expr::Not(inner) => format!("not ({})", condition(inner)?),
        Expr::And(pair) => format!("({}) and ({})", condition(&pair[0])?, condition(&pair[1])?),
        Expr::Or(pair) => format!("({}) or ({})", condition(&pair[0])?, condition(&pair[1])?),
        Expr::Compare(compare, pair) => {
            let symbol = match compare {
                Compare::Eq => "==",
                Compare::Ne => "!=",
                Compare::Lt => "<",
                Compare::Le => "<=",
                Compare::Gt => ">",
                Compare::Ge => ">=",
            };
            format!("{} {symbol} {}", number(&pair[0])?, number(&pair[1])?)
        }
        other => format!("{} != 0", number(other)?),
    })
}
