//! The small faults of an expression.

use super::Kind;
use crate::model::{Arith, Compare, Expr, Type, Value};

/// A condition that was unrolled from a loop gives no more mutants than this.
const MOST: usize = 24;

pub struct Variant {
    pub kind: Kind,
    pub change: String,
    pub expr: Expr,
}

/// `what` names the whole, as in "the guard". Numbers are left out of the words if they may be secret.
pub fn of_condition(condition: &Expr, what: &str, shows_numbers: bool) -> Vec<Variant> {
    if condition.is_literal() {
        return Vec::new();
    }
    let whole = [("always", Expr::TRUE), ("never", Expr::FALSE)];
    let whole =
        whole.map(|(when, expr)| Variant { kind: Kind::Guard, change: format!("{what} {when} holds"), expr });
    whole.into_iter().chain(of_parts(condition, what, shows_numbers)).collect()
}

pub fn of_parts(expr: &Expr, what: &str, shows_numbers: bool) -> Vec<Variant> {
    let mut all = Vec::new();
    collect(expr, shows_numbers, &mut Vec::new(), &mut |kind, change, path, part| {
        if all.len() < MOST {
            all.push(Variant { kind, change: format!("{what} {change}"), expr: replaced(expr, path, part) });
        }
    });
    all
}

/// `found` gets the way to a part, as the index of a child at each level, and what is to stand there.
fn collect(
    expr: &Expr,
    shows_numbers: bool,
    path: &mut Vec<usize>,
    found: &mut impl FnMut(Kind, String, &[usize], Expr),
) {
    match expr {
        Expr::Compare(op, pair) => {
            for other in neighbours(*op) {
                let change = format!("has `{}` for `{}`", sign(other), sign(*op));
                found(Kind::Guard, change, path, Expr::Compare(other, pair.clone()));
            }
        }
        Expr::And(pair) | Expr::Or(pair) => {
            let sign = if matches!(expr, Expr::And(_)) { "&&" } else { "||" };
            for (side, kept) in ["right", "left"].into_iter().zip(pair.iter()) {
                found(Kind::Guard, format!("lacks the {side} side of `{sign}`"), path, kept.clone());
            }
        }
        _ => {}
    }
    let has_numbers = matches!(
        expr,
        Expr::Compare(..) | Expr::Arith(Arith::Add | Arith::Sub | Arith::Mul | Arith::Min | Arith::Max, _)
    );
    for (index, child) in expr.children().iter().enumerate() {
        path.push(index);
        match child.constant().filter(|_| has_numbers) {
            Some(value) => [value + 1, value - 1].into_iter().for_each(|other| {
                found(Kind::Constant, off_by_one(value, other, shows_numbers), path, Expr::Const(other))
            }),
            None => collect(child, shows_numbers, path, found),
        }
        path.pop();
    }
}

pub fn off_by_one(value: Value, other: Value, shows_numbers: bool) -> String {
    match shows_numbers {
        true => format!("has {other} for {value}"),
        false => format!("has a number that is one too {}", if other > value { "high" } else { "low" }),
    }
}

fn neighbours(op: Compare) -> [Compare; 2] {
    match op {
        Compare::Lt => [Compare::Le, Compare::Ge],
        Compare::Le => [Compare::Lt, Compare::Gt],
        Compare::Gt => [Compare::Ge, Compare::Le],
        Compare::Ge => [Compare::Gt, Compare::Lt],
        Compare::Eq => [Compare::Le, Compare::Ge],
        Compare::Ne => [Compare::Lt, Compare::Gt],
    }
}

fn sign(op: Compare) -> &'static str {
    match op {
        Compare::Lt => "<",
        Compare::Le => "<=",
        Compare::Gt => ">",
        Compare::Ge => ">=",
        Compare::Eq => "==",
        Compare::Ne => "!=",
    }
}

fn replaced(whole: &Expr, path: &[usize], part: Expr) -> Expr {
    let mut whole = whole.clone();
    *path.iter().fold(&mut whole, |expr, &index| &mut expr.children_mut()[index]) = part;
    whole
}

/// A value of the type that is never that of `right`, if the type has two.
pub fn wrong_value(right: &Expr, ty: &Type) -> Option<Expr> {
    let unless = |value, then, otherwise| {
        Expr::pick(Expr::compare(Compare::Eq, right.clone(), Expr::Const(value)), [otherwise, then])
    };
    let (range, first) = (ty.range(), ty.first_value());
    match ty {
        Type::Bytes { .. } => Some(ty.first_literal()).filter(|blank| blank != right),
        Type::Int(_) | Type::Duration if range.size() > 1 => Some(unless(
            range.max,
            Expr::Const(range.max - 1),
            Expr::arith(Arith::Add, right.clone(), Expr::Const(1)),
        )),
        Type::Enum(it) => Some(unless(first, Expr::Const(it.variants.get(1)?.1), Expr::Const(first))),
        Type::Bool | Type::Set(_) => Some(Expr::arith(Arith::BitXor, right.clone(), Expr::Const(1))),
        _ => None,
    }
}
