//! Shows that there are values which satisfy a condition, whatever the other registers hold.

use fastrand::Rng;

use super::env::Env;
use super::reason::Reasoner;
use crate::model::{Arith, Compare, Expr, Store, Type, Value};
use crate::solve::{Problem, Unknown};
use crate::verify::question::within;

const DRAWS: usize = 4;

/// What is known where none of the values that are tried satisfies the condition. `None` if some always do.
pub fn unless_satisfiable(condition: &Expr, unknowns: &[Unknown], env: Env) -> Option<Env> {
    if !condition.reads(&|reg| unknowns.iter().any(|it| it.reg == reg)) {
        return Reasoner::unless(condition, Some(env));
    }
    let mut pivots = Vec::new();
    find_pivots(condition, unknowns, &mut pivots);
    let mut tries = constants(condition, unknowns, &env);
    for base in tries.clone() {
        let mut all_equal = base.clone();
        for (at, compare, pivot) in &pivots {
            let offsets = [-1, 0, 1].into_iter().filter(|&by| compare.holds(by, 0));
            let moved = |by| Expr::arith(Arith::Add, pivot.clone(), Expr::Const(by));
            for value in offsets.map(|by| if by == 0 { pivot.clone() } else { moved(by) }) {
                tries.push([&base[..*at], &[value], &base[at + 1..]].concat());
            }
            if *compare == Compare::Eq {
                all_equal[*at] = pivot.clone();
            }
        }
        tries.push(all_equal);
    }
    tries.into_iter().try_fold(env, |env, values| {
        let fit = unknowns.iter().zip(&values).map(|(unknown, value)| within(value, unknown.ty.range()));
        let holds =
            condition.substitute(&|reg| Some(values[unknowns.iter().position(|it| it.reg == reg)?].clone()));
        Reasoner::unless(&Expr::all(fit.chain([holds]).collect()), Some(env))
    })
}

/// The first values of the types, and a solution for where every other register is at its least.
fn constants(condition: &Expr, unknowns: &[Unknown], env: &Env) -> Vec<Vec<Expr>> {
    let (mut store, mut rng) = (Store::zeroed(env.ranges.len()), Rng::with_seed(0));
    store.values.iter_mut().zip(&env.ranges).for_each(|(value, range)| *value = range.clamp(0));
    let problem = Problem::new(unknowns, std::slice::from_ref(condition), &[]);
    let is_solved = (0..DRAWS).any(|_| problem.solve(&mut store, &mut rng));
    let solved = |it: &Unknown| match it.ty.is_bytes() {
        true => Expr::Bytes(store.blob(it.reg.index()).into()),
        false => Expr::Const(store.values[it.reg.index()]),
    };
    let first = unknowns.iter().map(|it| it.ty.first_literal()).collect();
    std::iter::once(first).chain(is_solved.then(|| unknowns.iter().map(solved).collect())).collect()
}

/// Each comparison of an unknown, whose type has no gaps, with what reads no unknown.
fn find_pivots(expr: &Expr, unknowns: &[Unknown], all: &mut Vec<(usize, Compare, Expr)>) {
    if let Expr::Compare(_, pair) | Expr::SameBytes(pair) = expr {
        let compare = if let Expr::Compare(compare, _) = expr { *compare } else { Compare::Eq };
        let suits = |ty: &Type| match ty {
            Type::Enum(it) => it.variants.len() as Value == ty.range().size(),
            Type::Set(_) => ty.admits(ty.range().max),
            _ => ty.is_bytes() == matches!(expr, Expr::SameBytes(_)),
        };
        for (side, compare, other) in
            [(&pair[0], compare, &pair[1]), (&pair[1], compare.mirrored(), &pair[0])]
        {
            let at = unknowns.iter().position(|it| *side == Expr::Reg(it.reg) && suits(&it.ty));
            let is_known = !other.reads(&|reg| unknowns.iter().any(|it| it.reg == reg));
            all.extend(at.filter(|_| is_known).map(|at| (at, compare, other.clone())));
        }
    }
    expr.children().iter().for_each(|child| find_pivots(child, unknowns, all));
}
