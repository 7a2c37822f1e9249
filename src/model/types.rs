//! Types. Structs and arrays flatten to scalars, each of which takes one register.

use std::fmt;
use std::sync::Arc;

use super::Expr;
use crate::time::Nanos;

/// Wide enough for every `u64` and every `i64`, so that one arithmetic serves all types.
pub type Value = i128;

/// The values from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Range {
    pub min: Value,
    pub max: Value,
}

impl Range {
    pub const fn new(min: Value, max: Value) -> Self {
        Self { min, max }
    }

    pub const fn only(value: Value) -> Self {
        Self::new(value, value)
    }

    pub fn contains(self, value: Value) -> bool {
        self.min <= value && value <= self.max
    }

    pub fn covers(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn is_empty(self) -> bool {
        self.min > self.max
    }

    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.min.max(other.min), self.max.min(other.max))
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    pub fn size(self) -> Value {
        self.max.saturating_sub(self.min).saturating_add(1).max(0)
    }

    pub fn clamp(self, value: Value) -> Value {
        value.max(self.min).min(self.max)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max {
            write!(f, "{}", self.min)
        } else {
            write!(f, "{}..={}", self.min, self.max)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntType {
    /// Zero for a literal, which takes the width of whatever it meets.
    pub bits: u8,
    pub signed: bool,
    pub range: Range,
}

impl IntType {
    pub fn new(bits: u8, signed: bool) -> Self {
        let range = match (bits, signed) {
            (0, _) => Range::new(i64::MIN.into(), u64::MAX.into()),
            (_, true) => Range::new(-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            (_, false) => Range::new(0, (1 << bits) - 1),
        };
        Self { bits, signed, range }
    }

    pub fn literal(range: Range) -> Self {
        Self { bits: 0, signed: false, range }
    }

    /// The type without its narrower range.
    pub fn base(self) -> Self {
        Self::new(self.bits, self.signed)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct EnumType {
    pub name: String,
    pub bits: u8,
    /// Never empty.
    pub variants: Vec<(String, Value)>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct StructType {
    pub name: String,
    pub fields: Vec<(String, Type)>,
}

/// What bytes hold. It guides what the tester makes up, and what pads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alphabet {
    Any,
    Text,
    /// The only one that is checked, and only on the wire.
    Digits,
}

impl Alphabet {
    pub const ALL: [Self; 3] = [Self::Any, Self::Text, Self::Digits];

    pub fn type_name(self) -> &'static str {
        ["bytes", "text", "digits"][self as usize]
    }

    pub fn admits(self, bytes: &[u8]) -> bool {
        self != Self::Digits || bytes.iter().all(u8::is_ascii_digit)
    }

    pub fn padding(self) -> u8 {
        if self == Self::Any { 0 } else { b' ' }
    }

    /// A byte that tells nothing, and that every form of this alphabet can hold.
    pub fn blank(self) -> u8 {
        if self == Self::Any { 0 } else { b'0' }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Int(IntType),
    Enum(Arc<EnumType>),
    Duration,
    /// As a number, a register of this type holds its length.
    Bytes {
        alphabet: Alphabet,
        length: Range,
    },
    /// A bit for each value of the element type, from its smallest up.
    Set(Arc<Type>),
    Struct(Arc<StructType>),
    Array(Arc<Type>, usize),
}

impl Type {
    /// The most that a UDP datagram carries.
    pub const LONGEST_BYTES: Value = 65_507;

    pub fn unsigned(bits: u8) -> Self {
        Self::Int(IntType::new(bits, false))
    }

    /// `Option<T>` is a struct of a flag and a value, which means nothing without the flag.
    pub fn optional(value: Self) -> Self {
        let name = format!("Option<{value}>");
        Self::Struct(Arc::new(StructType {
            name,
            fields: vec![("?".to_owned(), Self::Bool), ("!".to_owned(), value)],
        }))
    }

    /// The `T` of an `Option<T>`.
    pub fn as_optional(&self) -> Option<&Self> {
        if let Self::Struct(it) = self { (it.fields[0].0 == "?").then(|| &it.fields[1].1) } else { None }
    }

    /// For each scalar that lies in an `Option`, how many scalars before it the flag stands.
    pub fn flags(&self) -> Vec<Option<usize>> {
        match (self.as_optional(), self) {
            (Some(value), _) => std::iter::once(None).chain((1..=value.width()).map(Some)).collect(),
            (_, Self::Struct(it)) => it.fields.iter().flat_map(|(_, field)| field.flags()).collect(),
            (_, Self::Array(element, count)) => element.flags().repeat(*count),
            _ => vec![None],
        }
    }

    pub fn is_bytes(&self) -> bool {
        matches!(self, Self::Bytes { .. })
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Struct(_) | Self::Array(..))
    }

    /// The number of scalars.
    pub fn width(&self) -> usize {
        match self {
            Self::Struct(it) => it.fields.iter().map(|(_, field)| field.width()).sum(),
            Self::Array(element, count) => element.width() * count,
            _ => 1,
        }
    }

    /// How many structs and arrays lie around the innermost scalar.
    pub fn depth(&self) -> usize {
        match self {
            Self::Struct(it) => 1 + it.fields.iter().map(|(_, field)| field.depth()).max().unwrap_or(0),
            Self::Array(element, _) => 1 + element.depth(),
            _ => 0,
        }
    }

    pub fn scalars(&self) -> Vec<Type> {
        match self {
            Self::Struct(it) => it.fields.iter().flat_map(|(_, field)| field.scalars()).collect(),
            Self::Array(element, count) => vec![element.scalars(); *count].concat(),
            _ => vec![self.clone()],
        }
    }

    /// The smallest range that holds every value of a scalar.
    pub fn range(&self) -> Range {
        match self {
            Self::Bool => Range::new(0, 1),
            Self::Int(int) => int.range,
            Self::Enum(it) => it
                .variants
                .iter()
                .map(|(_, value)| Range::only(*value))
                .reduce(Range::hull)
                .unwrap_or_default(),
            Self::Duration => Range::new(0, Nanos::LONGEST.0.into()),
            Self::Bytes { length, .. } => *length,
            Self::Set(element) => Range::new(0, (1 << element.range().size()) - 1),
            Self::Struct(_) | Self::Array(..) => Range::default(),
        }
    }

    /// Whether a scalar has this value. An enum's range may have gaps.
    #[inline]
    pub fn admits(&self, value: Value) -> bool {
        match self {
            Self::Int(int) => int.range.contains(value),
            Self::Enum(it) => it.variants.iter().any(|(_, variant)| *variant == value),
            Self::Set(element) => value & !element.all_as_set() == 0,
            _ => self.range().contains(value),
        }
    }

    /// Each value of a scalar.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let (variants, range) = match self {
            Self::Enum(it) => (&it.variants[..], Range::new(0, -1)),
            _ => (&[][..], self.range()),
        };
        variants.iter().map(|it| it.1).chain((range.min..=range.max).filter(|&it| self.admits(it)))
    }

    /// The set that holds every value of this element type.
    pub fn all_as_set(&self) -> Value {
        let range = self.range();
        (range.min..=range.max)
            .filter(|&value| self.admits(value))
            .map(|value| 1 << (value - range.min))
            .sum()
    }

    /// What a scalar holds until it is given a value.
    pub fn first_value(&self) -> Value {
        match self {
            Self::Enum(it) => it.variants[0].1,
            _ if self.range().contains(0) => 0,
            _ => self.range().min,
        }
    }

    pub fn first_literal(&self) -> Expr {
        match self {
            Self::Bytes { alphabet, length } => {
                let byte = if *alphabet == Alphabet::Digits { b'0' } else { 0 };
                Expr::Bytes(vec![byte; length.min as usize].into())
            }
            _ => Expr::Const(self.first_value()),
        }
    }

    /// A scalar's natural width on the wire.
    pub fn wire_bits(&self) -> Option<u8> {
        match self {
            Self::Bool => Some(8),
            Self::Int(int) => Some(int.bits),
            Self::Enum(it) => Some(it.bits),
            Self::Set(element) => Some((element.range().size() as u8).next_multiple_of(8)),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int(IntType { bits: 0, .. }) => f.write_str("integer"),
            Self::Int(int) => write!(f, "{}{}", if int.signed { 'i' } else { 'u' }, int.bits),
            Self::Enum(it) => f.write_str(&it.name),
            Self::Duration => f.write_str("duration"),
            Self::Bytes { alphabet, .. } => f.write_str(alphabet.type_name()),
            Self::Set(element) => write!(f, "set<{element}>"),
            Self::Struct(it) => f.write_str(&it.name),
            Self::Array(element, count) => write!(f, "[{element}; {count}]"),
        }
    }
}
