//! What a way through the model requires of the values that are still to be chosen: an interval for each, and the
//! conditions that intervals cannot hold.

use fastrand::Rng;
use smallvec::SmallVec;

use crate::model::{Arith, Compare, Expr, Range, Reg, Rule, Store, Type, Value};
use crate::solve::{Problem, Unknown};

const DRAWS: usize = 4;

#[derive(Clone, Debug)]
pub struct Open {
    pub unknown: Unknown,
    pub range: Range,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub open: Vec<Open>,
    pub conditions: Vec<Expr>,
}

/// Whether a way can be gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feasible {
    Yes,
    No,
    /// The solver found no values, which does not show that there are none.
    Unsolved,
}

pub type Registers = SmallVec<[Reg; 4]>;

/// Adds the registers that `expr` reads.
pub fn collect(expr: &Expr, all: &mut Registers) {
    match expr {
        Expr::Reg(reg) if !all.contains(reg) => all.push(*reg),
        _ => expr.children().iter().for_each(|child| collect(child, all)),
    }
}

/// `(register, sign, offset)`, if the expression is one register or its negative, plus a constant.
pub fn linear(expr: &Expr) -> Option<(Reg, Value, Value)> {
    match expr {
        Expr::Reg(reg) => Some((*reg, 1, 0)),
        Expr::Arith(op @ (Arith::Add | Arith::Sub), pair) => {
            let sign = if *op == Arith::Add { 1 } else { -1 };
            match &**pair {
                [inner, Expr::Const(by)] => {
                    linear(inner).map(|(reg, own, offset)| (reg, own, offset + sign * by))
                }
                [Expr::Const(by), inner] => {
                    linear(inner).map(|(reg, own, offset)| (reg, sign * own, by + sign * offset))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// Keeps a value that is counted up or down from growing with each step.
pub fn tidied(expr: Expr) -> Expr {
    match linear(&expr) {
        Some((reg, 1, 0)) => Expr::Reg(reg),
        Some((reg, 1, offset)) => Expr::arith(Arith::Add, Expr::Reg(reg), Expr::Const(offset)),
        Some((reg, _, offset)) => Expr::arith(Arith::Sub, Expr::Const(offset), Expr::Reg(reg)),
        None => expr,
    }
}

pub fn bounds(value: &Expr, range: Range) -> [Expr; 2] {
    [(Compare::Ge, range.min), (Compare::Le, range.max)]
        .map(|(compare, bound)| Expr::compare(compare, value.clone(), Expr::Const(bound)))
}

/// Takes out the checks that are always made, and adds what they ask for to `required`.
pub fn unchecked(expr: Expr, required: &mut Vec<Expr>) -> Expr {
    match expr {
        Expr::Checked(check, value) => {
            let value = unchecked(*value, required);
            match check.rule {
                Rule::Fits(range) | Rule::Index(range) => required.extend(bounds(&value, range)),
                Rule::NonZero | Rule::Present(_) => {
                    required.push(Expr::compare(Compare::Ne, value.clone(), Expr::FALSE))
                }
            }
            value
        }
        Expr::Arith(op, pair) => {
            Expr::Arith(op, Box::new(pair.map(|side| unchecked(side, required)))).folded()
        }
        Expr::Compare(op, pair) => {
            Expr::Compare(op, Box::new(pair.map(|side| unchecked(side, required)))).folded()
        }
        _ => expr,
    }
}

/// `(register, comparison, constant)`, if that is all that a condition says.
pub fn as_bound(condition: &Expr) -> Option<(Reg, Compare, Value)> {
    let Expr::Compare(compare, pair) = condition else { return None };
    let (side, compare, bound) = match &**pair {
        [side, Expr::Const(bound)] => (side, *compare, bound),
        [Expr::Const(bound), side] => (side, compare.mirrored(), bound),
        _ => return None,
    };
    let (reg, sign, offset) = linear(side)?;
    Some((reg, if sign < 0 { compare.mirrored() } else { compare }, sign * (bound - offset)))
}

impl Facts {
    pub fn of(&self, reg: Reg) -> &Open {
        self.open
            .iter()
            .find(|it| it.unknown.reg == reg)
            .expect("an unknown stays open while anything reads it")
    }

    /// Puts in the unknowns that have only one value left.
    pub fn resolved(&self, expr: Expr) -> Expr {
        let only = |reg| {
            let Open { unknown, range } = self.of(reg);
            (range.size() == 1 && !unknown.ty.is_bytes()).then_some(Expr::Const(range.min))
        };
        if expr.reads(&|reg| only(reg).is_some()) { expr.substitute(&only) } else { expr }
    }

    /// How many valuations these unknowns have at most.
    pub fn valuations(&self, registers: &[Reg]) -> Value {
        let size = |it: &Open| if it.unknown.ty.is_bytes() { Value::MAX } else { it.range.size() };
        registers.iter().map(|&reg| size(self.of(reg))).fold(1, Value::saturating_mul)
    }

    /// Adds a condition that has no `&&` or `||` at its top.
    pub fn add(&mut self, condition: &Expr, rng: &mut Rng) -> Feasible {
        let mut registers = Registers::new();
        collect(condition, &mut registers);
        match as_bound(condition).filter(|it| it.1 != Compare::Ne) {
            Some((reg, compare, bound)) => {
                let open = self.open.iter_mut().find(|it| it.unknown.reg == reg).expect("it is read");
                let before = open.range;
                open.range =
                    narrowed(before.intersect(crate::solve::allowed_by(compare, bound)), &open.unknown.ty);
                if open.range.is_empty() {
                    return Feasible::No;
                }
                if open.range == before || !self.conditions.iter().any(|it| it.reads(&|other| other == reg)) {
                    return Feasible::Yes;
                }
            }
            None if registers.is_empty() => return Feasible::No,
            None if self.conditions.contains(condition) => return Feasible::Yes,
            None if self.conditions.contains(&condition.clone().negated()) => return Feasible::No,
            None => self.conditions.push(condition.clone()),
        }
        if self.solve(registers, rng).is_some() { Feasible::Yes } else { Feasible::Unsolved }
    }

    /// Adds all unknowns that conditions tie to `registers`, and returns those conditions.
    pub fn tied(&self, registers: &mut Registers) -> Vec<Expr> {
        let (mut rest, mut tied): (Vec<&Expr>, _) = (self.conditions.iter().collect(), Vec::new());
        while let Some(at) = rest.iter().position(|it| it.reads(&|reg| registers.contains(&reg))) {
            collect(rest[at], registers);
            tied.push(rest.remove(at).clone());
        }
        tied
    }

    /// Values for `registers`, and for the unknowns that are tied to them.
    pub fn solve(&self, mut registers: Registers, rng: &mut Rng) -> Option<Store> {
        let mut conditions = self.tied(&mut registers);
        registers.sort_unstable();
        conditions.extend(registers.iter().flat_map(|&reg| bounds(&Expr::Reg(reg), self.of(reg).range)));
        let unknowns: Vec<Unknown> = registers.iter().map(|&reg| self.of(reg).unknown.clone()).collect();
        let problem = Problem::new(&unknowns, &[Expr::all(conditions)], &[]);
        let mut store = Store::zeroed(registers.last().map_or(0, |reg| reg.index() + 1));
        (0..DRAWS).any(|_| problem.solve(&mut store, rng)).then_some(store)
    }

    /// Forgets what has no bearing on `registers`.
    pub fn keep_only(&mut self, mut registers: Registers) {
        let conditions = std::mem::take(&mut self.conditions).into_iter().map(|it| self.resolved(it));
        self.conditions = conditions.collect();
        self.conditions = self.tied(&mut registers);
        self.open.retain(|it| registers.contains(&it.unknown.reg));
    }
}

/// An enum's range begins and ends with a variant.
fn narrowed(range: Range, ty: &Type) -> Range {
    let Type::Enum(it) = ty else { return range };
    let inside = it.variants.iter().map(|it| it.1).filter(|&value| range.contains(value));
    inside.map(Range::only).reduce(Range::hull).unwrap_or(Range::new(0, -1))
}
