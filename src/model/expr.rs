//! Expressions over registers. The constructors fold whatever is constant.

use std::sync::Arc;

use super::{Evaluator, Function, Native, Range, Reg, Span, Store, Value};

/// An expression of bytes counts as its length wherever a number is wanted, so `Add` also joins bytes.
#[derive(Clone, Debug, PartialEq)]
#[repr(u8)]
pub enum Expr {
    Const(Value),
    Reg(Reg),
    Bytes(Arc<[u8]>),
    /// Exact arithmetic. A `Checked` or a `Wrap` around it gives the result its type.
    Arith(Arith, Box<[Expr; 2]>),
    Compare(Compare, Box<[Expr; 2]>),
    SameBytes(Box<[Expr; 2]>),
    ByteAt(Box<[Expr; 2]>),
    Not(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    /// The first item is an index into the others. It serves `if` as well as arrays.
    Pick(Box<[Expr]>),
    CountOnes(Box<Expr>),
    Wrap {
        bits: u8,
        signed: bool,
        value: Box<Expr>,
    },
    Checked(Arc<Check>, Box<Expr>),
    Native(Arc<Native>, Box<[Expr]>),
    /// One scalar of a function's result.
    Call {
        function: Arc<Function>,
        result: u32,
        arguments: Box<[Expr]>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arith {
    Add,
    Sub,
    Mul,
    WrappingMul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Min,
    Max,
}

impl Arith {
    /// Never panics: a `Checked` operand reports a zero divisor or too wide a shift.
    #[inline]
    pub fn apply(self, left: Value, right: Value) -> Value {
        match self {
            Self::Add => left.wrapping_add(right),
            Self::Sub => left.wrapping_sub(right),
            Self::Mul => left.saturating_mul(right),
            Self::WrappingMul => left.wrapping_mul(right),
            Self::Div => left.checked_div(right).unwrap_or(0),
            Self::Rem => left.checked_rem(right).unwrap_or(0),
            Self::BitAnd => left & right,
            Self::BitOr => left | right,
            Self::BitXor => left ^ right,
            Self::Shl => left.wrapping_shl(right as u32),
            Self::Shr => left.wrapping_shr(right as u32),
            Self::Min => left.min(right),
            Self::Max => left.max(right),
        }
    }
}

/// The bits of a comparison say whether it holds for less, for equal and for greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Compare {
    Lt = 0b001,
    Eq = 0b010,
    Le = 0b011,
    Gt = 0b100,
    Ne = 0b101,
    Ge = 0b110,
}

impl Compare {
    #[inline]
    pub fn holds(self, left: Value, right: Value) -> bool {
        (self as u8 >> (left.cmp(&right) as i8 + 1)) & 1 == 1
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Lt => Self::Ge,
            Self::Eq => Self::Ne,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ne => Self::Eq,
            Self::Ge => Self::Lt,
        }
    }

    /// The same comparison with its sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            Self::Eq | Self::Ne => self,
        }
    }
}

/// A condition that the model must keep. Breaking it is the model's error, never the device's.
#[derive(Debug, PartialEq, Eq)]
pub struct Check {
    pub rule: Rule,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Fits(Range),
    Index(Range),
    NonZero,
    /// Not zero, which would mean what this says.
    Present(&'static str),
}

impl Rule {
    #[inline]
    pub fn allows(self, value: Value) -> bool {
        match self {
            Self::Fits(range) | Self::Index(range) => range.contains(value),
            Self::NonZero | Self::Present(_) => value != 0,
        }
    }
}

impl Expr {
    pub const TRUE: Self = Self::Const(1);
    pub const FALSE: Self = Self::Const(0);
    /// The quiescence window, as a timer's length. The graph puts its value in.
    pub const QUIESCENCE: Self = Self::Reg(Reg(u32::MAX));

    pub fn arith(op: Arith, left: Self, right: Self) -> Self {
        Self::Arith(op, Box::new([left, right])).folded()
    }

    pub fn compare(op: Compare, left: Self, right: Self) -> Self {
        Self::Compare(op, Box::new([left, right])).folded()
    }

    pub fn and(self, other: Self) -> Self {
        Self::And(Box::new([self, other])).folded()
    }

    pub fn or(self, other: Self) -> Self {
        Self::Or(Box::new([self, other])).folded()
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self)).folded()
    }

    /// The conjunction as a balanced tree, so that a long list costs little stack.
    pub fn all(mut terms: Vec<Self>) -> Self {
        if terms.len() <= 1 {
            return terms.pop().unwrap_or(Self::TRUE);
        }
        let back = terms.split_off(terms.len() / 2);
        Self::all(terms).and(Self::all(back))
    }

    pub fn pick(index: Self, items: impl IntoIterator<Item = Self>) -> Self {
        Self::Pick(std::iter::once(index).chain(items).collect()).folded()
    }

    pub fn checked(self, rule: Rule, span: Span) -> Self {
        Self::Checked(Arc::new(Check { rule, span }), Box::new(self)).folded()
    }

    pub fn wrapped(self, bits: u8, signed: bool) -> Self {
        Self::Wrap { bits, signed, value: Box::new(self) }.folded()
    }

    pub fn constant(&self) -> Option<Value> {
        if let Self::Const(value) = self { Some(*value) } else { None }
    }

    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Const(_) | Self::Bytes(_))
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Const(_) | Self::Reg(_) | Self::Bytes(_) => &[],
            Self::Arith(_, pair) | Self::Compare(_, pair) => &pair[..],
            Self::SameBytes(pair) | Self::ByteAt(pair) | Self::And(pair) | Self::Or(pair) => &pair[..],
            Self::Not(value)
            | Self::CountOnes(value)
            | Self::Wrap { value, .. }
            | Self::Checked(_, value) => std::slice::from_ref(value),
            Self::Pick(items) | Self::Native(_, items) | Self::Call { arguments: items, .. } => items,
        }
    }

    pub fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Const(_) | Self::Reg(_) | Self::Bytes(_) => &mut [],
            Self::Arith(_, pair) | Self::Compare(_, pair) => &mut pair[..],
            Self::SameBytes(pair) | Self::ByteAt(pair) | Self::And(pair) | Self::Or(pair) => &mut pair[..],
            Self::Not(value)
            | Self::CountOnes(value)
            | Self::Wrap { value, .. }
            | Self::Checked(_, value) => std::slice::from_mut(value),
            Self::Pick(items) | Self::Native(_, items) | Self::Call { arguments: items, .. } => items,
        }
    }

    /// Whether any register for which `test` holds is read.
    pub fn reads(&self, test: &impl Fn(Reg) -> bool) -> bool {
        match self {
            Self::Reg(reg) => test(*reg),
            _ => self.children().iter().any(|child| child.reads(test)),
        }
    }

    /// Whether evaluating it might break one of the model's checks.
    pub fn can_break(&self) -> bool {
        matches!(self, Self::Checked(..) | Self::Call { .. }) || self.children().iter().any(Self::can_break)
    }

    /// A bound on the work of one evaluation.
    pub fn cost(&self) -> usize {
        let own = if let Self::Call { function, .. } = self { function.cost } else { 1 };
        self.children().iter().map(Self::cost).fold(own, usize::saturating_add)
    }

    /// Replaces registers by what `value_of` gives for them, and folds the result.
    pub fn substitute(&self, value_of: &impl Fn(Reg) -> Option<Self>) -> Self {
        let one = |value: &Self| Box::new(value.substitute(value_of));
        let two = |pair: &[Self; 2]| Box::new(pair.each_ref().map(|side| side.substitute(value_of)));
        let many = |items: &[Self]| items.iter().map(|item| item.substitute(value_of)).collect();
        match self {
            Self::Reg(reg) => return value_of(*reg).unwrap_or(Self::Reg(*reg)),
            Self::Const(_) | Self::Bytes(_) => return self.clone(),
            Self::Arith(op, pair) => Self::Arith(*op, two(pair)),
            Self::Compare(op, pair) => Self::Compare(*op, two(pair)),
            Self::SameBytes(pair) => Self::SameBytes(two(pair)),
            Self::ByteAt(pair) => Self::ByteAt(two(pair)),
            Self::Not(value) => Self::Not(one(value)),
            Self::And(pair) => Self::And(two(pair)),
            Self::Or(pair) => Self::Or(two(pair)),
            Self::Pick(items) => Self::Pick(many(items)),
            Self::Native(native, arguments) => Self::Native(native.clone(), many(arguments)),
            Self::CountOnes(value) => Self::CountOnes(one(value)),
            Self::Wrap { bits, signed, value } => {
                Self::Wrap { bits: *bits, signed: *signed, value: one(value) }
            }
            Self::Checked(check, value) => Self::Checked(check.clone(), one(value)),
            Self::Call { function, result, arguments } => {
                Self::Call { function: function.clone(), result: *result, arguments: many(arguments) }
            }
        }
        .folded()
    }

    /// Simplifies the top of an expression whose children are folded already.
    pub fn folded(self) -> Self {
        match self {
            Self::And(pair) => match *pair {
                [Self::Const(0), _] | [_, Self::Const(0)] => Self::FALSE,
                [Self::Const(_), other] | [other, Self::Const(_)] => other,
                pair => Self::And(Box::new(pair)),
            },
            Self::Or(pair) => match *pair {
                [Self::Const(0), other] | [other, Self::Const(0)] => other,
                [Self::Const(_), _] | [_, Self::Const(_)] => Self::TRUE,
                pair => Self::Or(Box::new(pair)),
            },
            Self::Not(value) => match *value {
                Self::Const(value) => Self::Const((value == 0).into()),
                Self::Not(inner) => *inner,
                Self::Compare(op, pair) => Self::Compare(op.negated(), pair),
                value => Self::Not(Box::new(value)),
            },
            Self::Compare(op, pair) if pair[0] == pair[1] => Self::Const(op.holds(0, 0).into()),
            Self::Pick(items) => match items[0].constant().and_then(|index| items[1..].get(index as usize)) {
                Some(item) => item.clone(),
                None => Self::Pick(items),
            },
            _ => self.evaluated_if_constant(),
        }
    }

    fn evaluated_if_constant(self) -> Self {
        let gives_bytes = match &self {
            Self::Arith(Arith::Add, pair) => matches!(**pair, [Self::Bytes(_), Self::Bytes(_)]),
            Self::Checked(_, value) => matches!(**value, Self::Bytes(_)),
            Self::Native(native, _) => native.gives_bytes(),
            Self::Call { function, result, .. } => function.results[*result as usize].1,
            _ => false,
        };
        if matches!(self, Self::Reg(_) | Self::Bytes(_)) || !self.children().iter().all(Self::is_literal) {
            return self;
        }
        let mut store = Store::default();
        let mut evaluator = Evaluator::new(&mut store);
        let value = if gives_bytes {
            Self::Bytes(evaluator.bytes(&self).as_slice().into())
        } else {
            Self::Const(evaluator.value(&self))
        };
        // A broken check stays in place: it is an error only if the code is reached.
        if evaluator.finish().is_ok() { value } else { self }
    }
}
