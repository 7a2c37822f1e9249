//! The values to try for a message's fields: all that a guard leaves if they are few, else those at boundaries.

use std::sync::OnceLock;

use fastrand::Rng;
use smallvec::SmallVec;

use super::Options;
use crate::model::{Arith, Compare, Evaluator, Expr, Range, Reg, Store, Type, Value};
use crate::solve::{Problem, Unknown, allowed_by};

/// A field with so few values has all of them tried, also beside wide ones.
const FEW: Value = 16;
const LONGEST_BYTES: Value = 1024;
const DRAWS: usize = 4;

/// One of the terms that a guard begins with.
pub enum Narrowing {
    /// It reads no unknown.
    Given(Expr),
    /// The unknown at this index, and an expression that reads none.
    Bound(usize, Compare, Expr),
}

pub struct Chooser {
    pub unknowns: Vec<Unknown>,
    pub narrowings: Vec<Narrowing>,
    /// What the values are meant to satisfy.
    condition: Expr,
    /// For each unknown, what it is compared with or divided by.
    pivots: Vec<Vec<Expr>>,
    /// For each unknown of bytes, those among them that are bytes too.
    likenesses: Vec<Vec<Expr>>,
    problem: OnceLock<Problem>,
}

type Ranges = SmallVec<[Range; 4]>;

impl Chooser {
    /// The values are meant to satisfy `guard` and none of `rivals`. The comparisons in `later` suggest boundaries.
    pub fn new(unknowns: Vec<Unknown>, guard: Expr, rivals: Vec<Expr>, later: &[Expr]) -> Self {
        let condition = Expr::all(rivals.into_iter().map(Expr::negated).chain([guard.clone()]).collect());
        let pivots = vec![Vec::new(); unknowns.len()];
        let mut chooser = Self {
            unknowns,
            narrowings: Vec::new(),
            condition,
            likenesses: pivots.clone(),
            pivots,
            problem: OnceLock::new(),
        };
        chooser.narrow_by(&guard);
        later.iter().chain([&chooser.condition.clone()]).for_each(|expr| chooser.note_pivots(expr));
        chooser
    }

    fn position(&self, expr: &Expr) -> Option<usize> {
        self.unknowns.iter().position(|unknown| *expr == Expr::Reg(unknown.reg))
    }

    fn reads_unknowns(&self, expr: &Expr) -> bool {
        expr.reads(&|reg| self.unknowns.iter().any(|unknown| unknown.reg == reg))
    }

    /// Returns false at a term that can break the model, since the values that do so must not be left out.
    fn narrow_by(&mut self, term: &Expr) -> bool {
        let bound = |side: &Expr, compare, other: &Expr| {
            let at = self.position(side).filter(|_| !self.reads_unknowns(other))?;
            Some(Narrowing::Bound(at, compare, other.clone()))
        };
        let narrowing = match term {
            Expr::And(pair) => return pair.iter().all(|side| self.narrow_by(side)),
            _ if !self.reads_unknowns(term) => Some(Narrowing::Given(term.clone())),
            Expr::Compare(compare, pair) => {
                bound(&pair[0], *compare, &pair[1]).or_else(|| bound(&pair[1], compare.mirrored(), &pair[0]))
            }
            _ => None,
        };
        let goes_on = narrowing.is_some() || !term.can_break();
        self.narrowings.extend(narrowing);
        goes_on
    }

    fn note_pivots(&mut self, expr: &Expr) {
        if let Expr::Compare(_, pair) | Expr::SameBytes(pair) | Expr::Arith(Arith::Rem | Arith::Div, pair) =
            expr
        {
            for (side, other) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
                if let Some(at) = self.position(side).filter(|&at| !self.pivots[at].contains(other)) {
                    self.pivots[at].push(other.clone());
                    self.likenesses[at].extend(matches!(expr, Expr::SameBytes(_)).then(|| other.clone()));
                }
            }
        }
        expr.children().iter().for_each(|child| self.note_pivots(child));
    }

    /// Writes one valuation after another into `store`, for as long as `visit` asks for more. It is for that to see
    /// whether each satisfies the guard. Returns false if any was left out that `visit` might have wanted.
    pub fn each(
        &self,
        store: &mut Store,
        options: &Options,
        mut visit: impl FnMut(&mut Store) -> bool,
    ) -> bool {
        let Some(ranges) = self.ranges(store) else { return true };
        let sizes = self.unknowns.iter().zip(&ranges).map(|(unknown, range)| size(&unknown.ty, *range));
        if sizes.fold(1, Value::saturating_mul) <= options.largest_domain.max(1) {
            self.enumerate(0, &ranges, store, &mut visit);
            return true;
        }
        !self.samples(&ranges, store, options).iter().all(|valuation| {
            self.write(valuation, store);
            visit(store)
        })
    }

    /// Writes one valuation that satisfies the guard into `store`, if it finds any.
    pub fn any(&self, store: &mut Store, options: &Options) -> bool {
        self.ranges(store).is_some_and(|ranges| self.solve(&ranges, store, options))
    }

    /// `None` if the guard is false whatever the values.
    fn ranges(&self, store: &mut Store) -> Option<Ranges> {
        let mut ranges: Ranges = self.unknowns.iter().map(|unknown| unknown.ty.range()).collect();
        let mut evaluator = Evaluator::new(store);
        for narrowing in &self.narrowings {
            let (Narrowing::Given(expr) | Narrowing::Bound(_, _, expr)) = narrowing;
            let value = evaluator.value(expr);
            match *narrowing {
                _ if evaluator.finish().is_err() => break,
                Narrowing::Given(_) if value == 0 => return None,
                Narrowing::Given(_) => {}
                Narrowing::Bound(at, compare, _) => {
                    ranges[at] = ranges[at].intersect(allowed_by(compare, value))
                }
            }
        }
        ranges.iter().all(|range| !range.is_empty()).then_some(ranges)
    }

    fn enumerate(
        &self,
        from: usize,
        ranges: &[Range],
        store: &mut Store,
        visit: &mut impl FnMut(&mut Store) -> bool,
    ) -> bool {
        for (at, Unknown { reg, ty }) in self.unknowns.iter().enumerate().skip(from) {
            if ty.is_bytes() {
                store.set_blob(reg.index(), &[]);
            } else if ranges[at].size() == 1 && ty.admits(ranges[at].min) {
                store.values[reg.index()] = ranges[at].min;
            } else {
                return values(ty, ranges[at]).all(|value| {
                    store.values[reg.index()] = value;
                    self.enumerate(at + 1, ranges, store, visit)
                });
            }
        }
        visit(store)
    }

    /// A plain solution, and what becomes of it when one field at a time goes to each of its boundaries.
    fn samples(&self, ranges: &[Range], store: &mut Store, options: &Options) -> Vec<Vec<Expr>> {
        let first = |(unknown, range): (&Unknown, &Range)| first_in(&unknown.ty, *range);
        let Some(plain) = self.unknowns.iter().zip(ranges).map(first).collect::<Option<Vec<_>>>() else {
            return Vec::new();
        };
        self.write(&plain, store);
        if !self.holds(store) && !self.solve(ranges, store, options) {
            self.write(&plain, store);
        }
        let mut all = vec![self.read(store)];
        for (at, unknown) in self.unknowns.iter().enumerate() {
            self.write(&all[0], store);
            for candidate in self.candidates(at, ranges[at], store, options) {
                self.write(&all[0], store);
                store.set(unknown.reg.index(), &candidate);
                if !self.holds(store) {
                    let is_coupled = |&other: &usize| {
                        other != at && self.pivots[other].iter().any(|it| it.reads(&|reg| reg == unknown.reg))
                    };
                    let mut others = (0..self.unknowns.len()).filter(is_coupled);
                    others.any(|other| self.settle(other, ranges[other], store, options));
                }
                let valuation = self.read(store);
                if !all.contains(&valuation) {
                    all.push(valuation);
                }
            }
        }
        all
    }

    /// The seed is fixed, so that a state always has the same moves.
    fn solve(&self, ranges: &[Range], store: &mut Store, options: &Options) -> bool {
        let conditions = std::slice::from_ref(&self.condition);
        let problem = self.problem.get_or_init(|| Problem::new(&self.unknowns, conditions, &[]));
        let mut rng = Rng::with_seed(0);
        let is_solved = (0..DRAWS).any(|_| problem.solve(store, &mut rng));
        if is_solved {
            (0..self.unknowns.len()).for_each(|at| _ = self.settle(at, ranges[at], store, options));
        }
        is_solved
    }

    /// Gives one unknown the first of its candidates that satisfies the condition, if any does.
    fn settle(&self, at: usize, range: Range, store: &mut Store, options: &Options) -> bool {
        let (before, index) = (literal(&self.unknowns[at], store), self.unknowns[at].reg.index());
        let is_settled = self.candidates(at, range, store, options).iter().any(|candidate| {
            store.set(index, candidate);
            self.holds(store)
        });
        if !is_settled {
            store.set(index, &before);
        }
        is_settled
    }

    /// The nearest to zero come first.
    fn candidates(&self, at: usize, mut range: Range, store: &mut Store, options: &Options) -> Vec<Expr> {
        let ty = &self.unknowns[at].ty;
        if size(ty, range) <= FEW || matches!(ty, Type::Enum(_)) {
            return values(ty, range).map(|value| with_value(ty, value)).collect();
        }
        let mut evaluator = Evaluator::new(store);
        let pivots: Vec<Value> = self.pivots[at].iter().map(|pivot| evaluator.value(pivot)).collect();
        let landmarks = if ty.is_bytes() { &[] } else { &options.landmarks[..] };
        if ty.is_bytes() && range.max == Type::LONGEST_BYTES {
            range.max =
                pivots.iter().map(|it| it.saturating_add(1)).fold(range.min.max(LONGEST_BYTES), Value::max);
        }
        let around = pivots.iter().chain(landmarks).flat_map(|it| [-1, 0, 1].map(|by| it.saturating_add(by)));
        let mut numbers: Vec<Value> = around.chain([0, range.min, range.min + 1, range.max]).collect();
        numbers.retain(|&number| range.contains(number) && ty.admits(number));
        numbers.sort_by_key(|&number| (number.abs(), -number));
        numbers.dedup();
        let alike = self.likenesses[at].iter().map(|it| Expr::Bytes(evaluator.bytes(it).as_slice().into()));
        let alike: Vec<Expr> =
            alike.filter(|it| matches!(it, Expr::Bytes(it) if range.contains(it.len() as Value))).collect();
        numbers.into_iter().map(|number| with_value(ty, number)).chain(alike).collect()
    }

    fn holds(&self, store: &mut Store) -> bool {
        let mut evaluator = Evaluator::new(store);
        evaluator.holds(&self.condition) & evaluator.finish().is_ok()
    }

    fn read(&self, store: &Store) -> Vec<Expr> {
        self.unknowns.iter().map(|unknown| literal(unknown, store)).collect()
    }

    fn write(&self, valuation: &[Expr], store: &mut Store) {
        self.unknowns
            .iter()
            .zip(valuation)
            .for_each(|(unknown, value)| store.set(unknown.reg.index(), value));
    }
}

/// Unknowns of these types, in the registers from `first` on.
pub fn unknowns<'t>(types: impl IntoIterator<Item = &'t Type>, first: usize) -> Vec<Unknown> {
    types.into_iter().zip(first..).map(|(ty, at)| Unknown { reg: Reg::new(at), ty: ty.clone() }).collect()
}

fn literal(Unknown { reg, ty }: &Unknown, store: &Store) -> Expr {
    if ty.is_bytes() {
        Expr::Bytes(store.blob(reg.index()).into())
    } else {
        Expr::Const(store.values[reg.index()])
    }
}

/// A bound on the number of values.
fn size(ty: &Type, range: Range) -> Value {
    match ty {
        Type::Bytes { .. } if range.max > 0 => Value::MAX,
        Type::Enum(it) => range.size().min(it.variants.len() as Value),
        _ => range.size(),
    }
}

pub fn values(ty: &Type, range: Range) -> impl Iterator<Item = Value> {
    let (variants, dense) = match ty {
        Type::Enum(it) => (&it.variants[..], Range::new(0, -1)),
        _ => (&[][..], range),
    };
    let listed = variants.iter().map(|(_, value)| *value).filter(move |&value| range.contains(value));
    listed.chain((dense.min..=dense.max).filter(|&value| !matches!(ty, Type::Set(_)) || ty.admits(value)))
}

fn first_in(ty: &Type, range: Range) -> Option<Expr> {
    let nearest = Some(range.clamp(ty.first_value())).filter(|&value| ty.admits(value));
    nearest.or_else(|| values(ty, range).next()).map(|value| with_value(ty, value))
}

/// For bytes, the value is their length.
fn with_value(ty: &Type, value: Value) -> Expr {
    match ty {
        Type::Bytes { alphabet, .. } => Expr::Bytes(vec![alphabet.blank(); value as usize].into()),
        _ => Expr::Const(value),
    }
}
