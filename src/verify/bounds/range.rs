//! Arithmetic on ranges. The ends of `Value` stand for no bound at all.

use crate::model::{Arith, Expr, IntType, Native, Range, Type, Value};

pub const ANY: Range = Range::new(Value::MIN, Value::MAX);
pub const BOOL: Range = Range::new(0, 1);
const BYTE: Range = Range::new(0, 255);

pub fn arith(op: Arith, left: Range, right: Range) -> Range {
    if left.min == left.max && right.min == right.max {
        return Range::only(op.apply(left.min, right.min));
    }
    let corners = |right: Range, apply: fn(Value, Value) -> Option<Value>| {
        let all = [left.min, left.max].into_iter().flat_map(|a| [right.min, right.max].map(|b| apply(a, b)));
        all.map(|it| it.map_or(ANY, Range::only)).reduce(Range::hull).unwrap_or(ANY)
    };
    let is_natural = left.min >= 0 && right.min >= 0;
    match op {
        Arith::Add => Range::new(left.min.saturating_add(right.min), left.max.saturating_add(right.max)),
        Arith::Sub => Range::new(left.min.saturating_sub(right.max), left.max.saturating_sub(right.min)),
        Arith::Mul => corners(right, |a, b| Some(a.saturating_mul(b))),
        Arith::WrappingMul => corners(right, Value::checked_mul),
        Arith::Min => Range::new(left.min.min(right.min), left.max.min(right.max)),
        Arith::Max => Range::new(left.min.max(right.min), left.max.max(right.max)),
        Arith::Div if !right.contains(0) => corners(right, Value::checked_div),
        Arith::Div => Range::new(-magnitude(left), magnitude(left)),
        Arith::Rem if is_natural && left.max < right.min => left,
        Arith::Rem => {
            let most = (magnitude(right) - 1).max(0);
            Range::new(left.min.min(0).max(-most), left.max.max(0).min(most))
        }
        Arith::BitAnd if left.min >= 0 || right.min >= 0 => Range::new(
            0,
            [left, right].iter().filter(|it| it.min >= 0).fold(Value::MAX, |max, it| max.min(it.max)),
        ),
        Arith::BitOr if is_natural => Range::new(left.min.max(right.min), ones(left.max.max(right.max))),
        Arith::BitXor if is_natural => Range::new(0, ones(left.max.max(right.max))),
        Arith::BitAnd | Arith::BitOr | Arith::BitXor => {
            let most = ones([left.max, right.max, !left.min, !right.min].into_iter().fold(0, Value::max));
            Range::new(!most, most)
        }
        Arith::Shl | Arith::Shr if !Range::new(0, 64).covers(right) => ANY,
        Arith::Shl => corners(right, |a, b| a.checked_mul(1 << b)),
        Arith::Shr => corners(right, |a, b| Some(a >> b)),
    }
}

pub fn scaled(range: Range, factor: Value) -> Range {
    let [a, b] = [range.min, range.max].map(|end| end.saturating_mul(factor));
    Range::new(a.min(b), a.max(b))
}

fn magnitude(range: Range) -> Value {
    range.min.saturating_abs().max(range.max.saturating_abs())
}

/// Sets every bit below the highest of a value that is not negative.
fn ones(value: Value) -> Value {
    u128::MAX.checked_shr(value.leading_zeros()).unwrap_or(0) as Value
}

pub fn count_ones(range: Range) -> Range {
    match range {
        _ if range.min == range.max => Range::only(range.min.count_ones().into()),
        _ if range.min >= 0 => Range::new(range.min.min(1), ones(range.max).count_ones().into()),
        _ => Range::new(0, Value::BITS.into()),
    }
}

/// A native function's result, or its length if it gives bytes.
pub fn native(native: &Native, arguments: &[Range]) -> Range {
    let natural = |range: Range| Range::new(range.min.max(0), range.max.max(0));
    match (native, arguments) {
        (Native::Slice, &[whole, from, count]) => {
            natural(arith(Arith::Min, arith(Arith::Sub, whole, natural(from)), count))
        }
        (Native::Noise, &[_, _, count]) => natural(count),
        (Native::Lowercase, &[length]) => length,
        (Native::Decimal, &[value]) => {
            Range::new(1, magnitude(value).to_string().len() as Value + Value::from(value.min < 0))
        }
        (Native::StartsWith | Native::EndsWith, _) => BOOL,
        (Native::Xor | Native::Sum, _) => BYTE,
        (Native::Crc(crc), _) => Type::unsigned(crc.bits()).range(),
        (Native::Sha256, _) => Range::only(32),
        (Native::Mac(kind), _) => Range::new(0, kind.length()),
        (Native::Row(table), _) => Range::new(0, table.row_count() as Value),
        (Native::Cell(table, column), _) => {
            table.columns[*column].iter().map(literal).reduce(Range::hull).unwrap_or(ANY)
        }
        _ => ANY,
    }
}

pub fn literal(expr: &Expr) -> Range {
    match expr {
        Expr::Const(value) => Range::only(*value),
        Expr::Bytes(bytes) => Range::only(bytes.len() as Value),
        _ => ANY,
    }
}

/// What any expression but a register, a check and a call gives, from the ranges of its children.
pub fn of_parts(expr: &Expr, parts: &[Range]) -> Range {
    match expr {
        Expr::Arith(op, _) => arith(*op, parts[0], parts[1]),
        Expr::ByteAt(_) => BYTE,
        Expr::CountOnes(_) => count_ones(parts[0]),
        Expr::Pick(_) => parts[1..].iter().copied().reduce(Range::hull).unwrap_or(ANY),
        Expr::Wrap { bits, signed, .. } => {
            let whole = IntType::new(*bits, *signed).range;
            let turns = |value: Value| value.saturating_sub(whole.min) >> bits;
            let is_in_one_turn =
                parts[0].size() <= whole.size() && turns(parts[0].min) == turns(parts[0].max);
            let by = Range::only(turns(parts[0].min) << bits);
            if is_in_one_turn && parts[0].max < Value::MAX / 2 {
                arith(Arith::Sub, parts[0], by)
            } else {
                whole
            }
        }
        Expr::Native(it, _) => native(it, parts),
        Expr::Compare(..) | Expr::SameBytes(_) | Expr::Not(_) | Expr::And(_) | Expr::Or(_) => BOOL,
        _ => literal(expr),
    }
}

/// Takes each end that has moved on to the next of some values, which are in order, or else to no bound.
pub fn widened(old: Range, hull: Range, stops: &[Value]) -> Range {
    let below = stops[..stops.partition_point(|&it| it <= hull.min)].last().copied().unwrap_or(Value::MIN);
    let above = stops.get(stops.partition_point(|&it| it < hull.max)).copied().unwrap_or(Value::MAX);
    Range::new(
        if hull.min < old.min { below } else { old.min },
        if hull.max > old.max { above } else { old.max },
    )
}
