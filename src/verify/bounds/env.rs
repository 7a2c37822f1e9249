//! What is known at one place: a range for each register, and ranges of a few sums that tie registers together.

use super::range;
use crate::model::{Arith, Expr, Range, Reg, Rule, Value};

const MOST_SUMS: usize = 32;
const LARGEST_FACTOR: Value = 1 << 32;
/// How many known sums are combined to bound another.
const DEEPEST_PROOF: usize = 2;

/// Terms with their factors, and a constant. A term is a register, or an expression that is no sum.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sum {
    pub terms: Vec<(Expr, Value)>,
    constant: Value,
}

impl Sum {
    /// It looks through checks, so it has the expression's value only where those hold.
    pub fn of(expr: &Expr) -> Self {
        let mut sum = Self::default();
        sum.add(expr, 1);
        sum
    }

    pub fn difference(left: &Expr, right: &Expr) -> Self {
        let mut sum = Self::of(left);
        sum.add(right, -1);
        sum
    }

    fn add(&mut self, expr: &Expr, factor: Value) {
        let times = |it: &Expr| it.constant()?.checked_mul(factor).filter(|it| it.abs() <= LARGEST_FACTOR);
        match expr {
            Expr::Const(_) | Expr::Bytes(_) => {
                self.constant = self.constant.saturating_add(range::literal(expr).min.saturating_mul(factor))
            }
            Expr::Checked(_, inner) => self.add(inner, factor),
            Expr::Arith(op @ (Arith::Add | Arith::Sub), pair) => {
                self.add(&pair[0], factor);
                self.add(&pair[1], if *op == Arith::Add { factor } else { -factor });
            }
            Expr::Arith(Arith::Mul, pair) if let Some(factor) = times(&pair[1]) => self.add(&pair[0], factor),
            Expr::Arith(Arith::Mul, pair) if let Some(factor) = times(&pair[0]) => self.add(&pair[1], factor),
            _ => self.add_term(expr, factor),
        }
    }

    fn add_term(&mut self, term: &Expr, factor: Value) {
        match self.terms.iter_mut().find(|(known, _)| known == term) {
            Some((_, known)) => *known += factor,
            None => self.terms.push((term.clone(), factor)),
        }
        self.terms.retain(|(_, factor)| *factor != 0);
    }

    fn plus(&self, other: &Self, factor: Value) -> Self {
        let mut sum = self.clone();
        other.terms.iter().for_each(|(term, own)| sum.add_term(term, own * factor));
        sum.constant = sum.constant.saturating_add(other.constant.saturating_mul(factor));
        sum
    }

    fn factor_of(&self, term: &Expr) -> Value {
        self.terms.iter().find(|(known, _)| known == term).map_or(0, |(_, factor)| *factor)
    }

    pub fn reads(&self, test: &impl Fn(Reg) -> bool) -> bool {
        self.terms.iter().any(|(term, _)| term.reads(test))
    }

    /// Whether it reads the register other than as a term of its own.
    fn hides(&self, reg: Reg) -> bool {
        self.terms.iter().any(|(term, _)| *term != Expr::Reg(reg) && term.reads(&|it| it == reg))
    }

    fn is_tame(&self) -> bool {
        self.terms.iter().all(|(_, factor)| factor.abs() <= LARGEST_FACTOR)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Env {
    pub ranges: Vec<Range>,
    pub sums: Vec<(Sum, Range)>,
}

impl Env {
    /// Bounds what the evaluator gives for an expression, also where a check fails, from the ranges alone.
    fn roughly(&self, expr: &Expr) -> Range {
        match expr {
            Expr::Reg(reg) => self.ranges[reg.index()],
            Expr::Checked(check, inner) => after_check(check.rule, self.roughly(inner)),
            _ => {
                range::of_parts(expr, &expr.children().iter().map(|it| self.roughly(it)).collect::<Vec<_>>())
            }
        }
    }

    pub fn bound(&self, sum: &Sum) -> Range {
        self.bound_with(sum, DEEPEST_PROOF)
    }

    fn bound_with(&self, sum: &Sum, depth: usize) -> Range {
        let add = |all, (term, factor): &(Expr, Value)| {
            range::arith(Arith::Add, all, range::scaled(self.roughly(term), *factor))
        };
        let mut bound = sum.terms.iter().fold(Range::only(sum.constant), add);
        for (known, range) in self.sums.iter().filter(|_| depth > 0) {
            let cancelling = |(term, own): &(Expr, Value)| {
                Some(sum.factor_of(term)).filter(|it| *it != 0 && it % own == 0).map(|it| it / own)
            };
            let Some(factor) = known.terms.iter().find_map(cancelling).filter(|_| bound.min < bound.max)
            else {
                continue;
            };
            let rest = sum.plus(known, -factor);
            if rest.is_tame() && rest.terms.len() <= sum.terms.len() {
                let by_parts = range::arith(
                    Arith::Add,
                    range::scaled(*range, factor),
                    self.bound_with(&rest, depth - 1),
                );
                bound = bound.intersect(by_parts);
            }
        }
        bound
    }

    /// Returns false if the sum cannot lie in the range.
    #[must_use]
    pub fn assume(&mut self, sum: &Sum, range: Range) -> bool {
        let range = range.intersect(self.bound(sum));
        for (term, factor) in sum.terms.iter().filter(|(_, factor)| factor.abs() == 1 && !range.is_empty()) {
            let Expr::Reg(reg) = term else { continue };
            let mut rest = sum.clone();
            rest.add_term(term, -factor);
            let own = range::scaled(range::arith(Arith::Sub, range, self.bound_with(&rest, 1)), *factor);
            self.ranges[reg.index()] = self.ranges[reg.index()].intersect(own);
            if self.ranges[reg.index()].is_empty() {
                return false;
            }
        }
        if !matches!(sum.terms[..], [] | [(Expr::Reg(_), 1 | -1)]) {
            self.note(sum.clone(), range);
        }
        !range.is_empty()
    }

    fn note(&mut self, sum: Sum, range: Range) {
        if let Some((_, known)) = self.sums.iter_mut().find(|(known, _)| *known == sum) {
            *known = known.intersect(range);
        } else if self.sums.len() < MOST_SUMS && sum.is_tame() && sum.terms.len() <= 8 {
            self.sums.push((sum, range));
        }
    }

    /// `source` is what the register now equals, in terms of the values before.
    pub fn set(&mut self, reg: Reg, range: Range, source: Option<&Sum>) {
        let (own, source) = (Expr::Reg(reg), source.filter(|it| !it.hides(reg) && it.is_tame()));
        self.ranges[reg.index()] = range;
        // The new value less what it was made of, which is zero unless the old value is part of that.
        let change = source.map(|source| Sum::of(&own).plus(source, -1));
        match (source.map(|it| it.factor_of(&own)), change) {
            (Some(1), Some(change)) => self.sums.retain_mut(|(sum, _)| {
                let is_kept = !sum.hides(reg);
                *sum = sum.plus(&change, sum.factor_of(&own));
                is_kept && sum.is_tame()
            }),
            (factor, change) => {
                self.sums.retain(|(sum, _)| !sum.reads(&|it| it == reg));
                if let Some(change) =
                    change.filter(|it| factor == Some(0) && it.terms.len() > 1 && range.min < range.max)
                {
                    self.note(change, Range::only(0));
                }
            }
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.ranges.iter().zip(&other.ranges).all(|(own, other)| own.covers(*other))
            && self.sums.iter().all(|(sum, range)| range.covers(other.bound(sum)))
    }

    /// Grows to hold `other` too. `widen` gets each old range and its hull with the new one.
    pub fn join(&mut self, other: &Self, widen: impl Fn(Range, Range) -> Range) {
        self.ranges
            .iter_mut()
            .zip(&other.ranges)
            .for_each(|(own, other)| *own = widen(*own, own.hull(*other)));
        self.sums.iter_mut().for_each(|(sum, range)| *range = widen(*range, range.hull(other.bound(sum))));
    }
}

pub fn merged(first: Option<Env>, second: Option<Env>) -> Option<Env> {
    match (first, second) {
        (Some(mut first), Some(second)) => {
            first.join(&second, |_, hull| hull);
            Some(first)
        }
        (first, second) => first.or(second),
    }
}

/// With the values that the evaluator goes on with where the check fails.
pub fn after_check(rule: Rule, range: Range) -> Range {
    match rule {
        Rule::Fits(allowed) | Rule::Index(allowed) if allowed.is_empty() => Range::only(0),
        Rule::Fits(allowed) | Rule::Index(allowed) => {
            Range::new(allowed.clamp(range.min), allowed.clamp(range.max))
        }
        _ if range.min == 0 => Range::new(1, range.max.max(1)),
        _ if range.contains(0) => range.hull(Range::only(1)),
        _ => range,
    }
}
