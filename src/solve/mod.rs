//! Values that satisfy a guard, leaning toward its boundaries.
//!
//! A guard is split ahead of time into cases, and each case into bounds on one unknown after another. What does
//! not take that form is checked afterwards, and repaired by a local search if it fails.

mod atoms;
mod cases;
mod draw;
mod output;
mod repair;

use fastrand::Rng;
use smallvec::SmallVec;

pub use self::atoms::{AtomTable, Atoms, Truths};
pub use self::output::{any_as_long, output};

use self::cases::{Case, Step};
use crate::model::{Compare, Evaluator, Expr, Range, Reg, Store, Type, Value};

/// How often a case is drawn before its values are repaired.
const DRAWS: usize = 4;
/// The longest bytes that are made up, unless the model asks for more. They fit any link's MTU.
const USUAL_LONGEST: Value = 1024;

/// A register whose value is to be chosen.
#[derive(Clone, Debug)]
pub struct Unknown {
    pub reg: Reg,
    pub ty: Type,
}

#[derive(Debug, Default)]
pub struct Problem {
    cases: Vec<Case>,
}

impl Problem {
    /// A solution satisfies any one of `conditions`. `landmarks` are values that matter elsewhere in the model.
    pub fn new(unknowns: &[Unknown], conditions: &[Expr], landmarks: &[Value]) -> Self {
        let mut cases: Vec<Case> =
            conditions.iter().flat_map(|it| cases::split(unknowns, it, landmarks)).collect();
        let registers = unknowns.iter().map(|unknown| unknown.reg.index() + 1).max().unwrap_or(0);
        // A case that reads no other register fails always or never, so it can be tried in earnest now.
        cases.retain(|case| {
            let (mut store, mut rng) = (Store::zeroed(registers), Rng::with_seed(0));
            case.reads_others || (0..64).any(|_| solve_case(case, &mut store, &mut rng))
        });
        Self { cases }
    }

    /// The problem that is left once some of the unknowns are given.
    pub fn without(&self, is_given: impl Fn(Reg) -> bool) -> Self {
        let rest = |case: &Case| {
            let unknowns = case.steps.iter().map(|step| step.unknown.clone()).filter(|it| !is_given(it.reg));
            cases::split(
                &unknowns.collect::<Vec<_>>(),
                &Expr::all([&case.given[..], &case.terms].concat()),
                &[],
            )
        };
        Self { cases: self.cases.iter().flat_map(rest).collect() }
    }

    pub fn is_hopeless(&self) -> bool {
        self.cases.is_empty()
    }

    /// Writes a solution into the unknowns' registers, given all the others.
    #[inline]
    pub fn solve(&self, store: &mut Store, rng: &mut Rng) -> bool {
        let first = if self.cases.len() > 1 { rng.usize(..self.cases.len()) } else { 0 };
        self.cases[first..].iter().chain(&self.cases[..first]).any(|case| solve_case(case, store, rng))
    }
}

#[inline]
fn solve_case(case: &Case, store: &mut Store, rng: &mut Rng) -> bool {
    let mut evaluator = Evaluator::new(store);
    if !all_hold(&case.given, &mut evaluator) {
        return false;
    }
    for _ in 0..DRAWS {
        let mut is_drawn = true;
        for step in &case.steps {
            is_drawn &= step.is_plain && draw_plain(step, &mut evaluator, rng)
                || draw_step(step, &mut evaluator, rng);
        }
        if evaluator.finish().is_ok() && is_drawn && all_hold(&case.unproven, &mut evaluator) {
            return true;
        }
        if !case.is_coupled {
            return false;
        }
    }
    repair::repair(case, &mut evaluator)
}

/// A condition that breaks one of the model's checks does not hold.
#[inline(always)]
fn all_hold(conditions: &[Expr], evaluator: &mut Evaluator<'_>) -> bool {
    conditions.is_empty() || {
        let hold = conditions.iter().all(|condition| evaluator.holds(condition));
        evaluator.finish().is_ok() && hold
    }
}

/// The short way for a plain step. Returns false if its bounds leave no value.
#[inline(always)]
fn draw_plain(step: &Step, evaluator: &mut Evaluator<'_>, rng: &mut Rng) -> bool {
    let narrow = |range: Range, (compare, bound): &(Compare, Expr)| {
        range.intersect(allowed_by(*compare, evaluator.value(bound)))
    };
    let range = step.bounds.iter().fold(step.range, narrow);
    if !range.is_empty() {
        evaluator.store.values[step.unknown.reg.index()] = draw::leaning(range, &step.landmarks, rng);
    }
    !range.is_empty()
}

/// Gives the unknown a value of its type in any event, and says whether that value keeps the step's bounds.
#[inline(never)]
fn draw_step(step: &Step, evaluator: &mut Evaluator<'_>, rng: &mut Rng) -> bool {
    let mut range = step.range;
    let mut excluded: SmallVec<[Value; 4]> = SmallVec::new();
    for (compare, bound) in &step.bounds {
        let bound = evaluator.value(bound);
        match compare {
            Compare::Ne => excluded.push(bound),
            _ => range = range.intersect(allowed_by(*compare, bound)),
        }
    }
    if step.unknown.ty.is_bytes() && range.max == Type::LONGEST_BYTES {
        range.max = range.min.max(USUAL_LONGEST);
    }
    let drawn = draw::value(step, range, &excluded, rng);
    let (index, value) = (step.unknown.reg.index(), drawn.unwrap_or_else(|| step.unknown.ty.first_value()));
    evaluator.store.values[index] = value;
    if step.unknown.ty.is_bytes() {
        draw::bytes(step, value as usize, evaluator, rng);
    }
    drawn.is_some()
}

/// The values that stand in this relation to `bound`.
#[inline]
pub fn allowed_by(compare: Compare, bound: Value) -> Range {
    match compare {
        Compare::Lt => Range::new(Value::MIN, bound.saturating_sub(1)),
        Compare::Le => Range::new(Value::MIN, bound),
        Compare::Gt => Range::new(bound.saturating_add(1), Value::MAX),
        Compare::Ge => Range::new(bound, Value::MAX),
        Compare::Eq => Range::only(bound),
        Compare::Ne => Range::new(Value::MIN, Value::MAX),
    }
}

#[cfg(test)]
mod tests;
