//! Messages, their layouts, and how their values read.

use std::fmt::Write;

use super::{Expr, HIDDEN, Range, Scope, Span, Store, Type, Value, Way};
use crate::time::Nanos;

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub name: String,
    pub fields: Vec<Field>,
    /// The fields flattened. A message's `Store` has a register for each.
    pub scalars: Vec<Type>,
    /// Which scalars must never be shown or stored. Those past its end are not secret.
    pub secret: Vec<bool>,
    /// The scalars that the tester never repeats, each with its index among the model's series.
    pub unique: Vec<(usize, usize)>,
    pub drawn: Option<Drawn>,
    pub layout: Option<Layout>,
    /// Recorded, never judged, and no end to a silence.
    pub ignored: bool,
    pub is_ignored_after_end: bool,
    /// Whether its name is another tool's label, and so none of the language's own words.
    pub is_label: bool,
    pub way: Way,
    /// On a port with an index: the value of the first field at each of those ports.
    pub port_indices: Vec<Value>,
    /// Whether the model has a key, which a line of text then carries too.
    pub is_keyed: bool,
    /// Whether its layout leaves the model's key out. It is then read as if under key zero.
    pub lacks_key: bool,
    pub span: Span,
}

/// An input with fields from tables: the tester chooses the parameters, and each scalar is an expression of those.
#[derive(Clone, Debug)]
pub struct Drawn {
    pub parameters: Vec<Type>,
    pub arguments: Vec<Expr>,
}

/// Pieces at fixed places, then perhaps the rest of the datagram.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub pieces: Vec<Piece>,
    /// The length of the fixed part, in bytes.
    pub length: usize,
    /// The scalar that takes all remaining bytes.
    pub rest: Option<usize>,
    pub little_endian: bool,
    /// The whole message and its lengths, if it is more than that. The pieces then only tell it from others.
    pub tree: Option<Box<(Scope, Range)>>,
    /// Whether it has a key that is not among the pieces.
    pub has_moving_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub kind: PieceKind,
    pub offset_bits: usize,
    pub bits: usize,
    /// The values that it may hold.
    pub range: Range,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PieceKind {
    /// Holds the one value of its range.
    Literal,
    /// Sent as zero, and not looked at.
    Padding,
    Key,
    Number(usize),
    /// A scalar of bytes whose length is fixed.
    Bytes(usize),
}

impl Layout {
    /// For each byte of the fixed part, a mask of its literal bits and their values.
    pub fn literal_bits(&self) -> Vec<(u8, u8)> {
        let (mut masks, mut values) = (vec![0; self.length], vec![0; self.length]);
        for piece in self.pieces.iter().filter(|piece| piece.kind == PieceKind::Literal) {
            piece.write(&mut masks, -1, self.little_endian);
            piece.write(&mut values, piece.range.min, self.little_endian);
        }
        masks.into_iter().zip(values).collect()
    }
}

impl Piece {
    /// Reads a number from bytes that reach at least to the end of this piece.
    #[inline(always)]
    pub fn read(&self, bytes: &[u8], little_endian: bool) -> Value {
        let raw = match (self.offset_bits % 8, self.bits, &bytes[self.offset_bits / 8..], little_endian) {
            (0, 8, &[only, ..], _) => only.into(),
            (0, 16, &[a, b, ..], false) => u16::from_be_bytes([a, b]).into(),
            (0, 32, &[a, b, c, d, ..], false) => u32::from_be_bytes([a, b, c, d]).into(),
            _ => self.read_any_width(bytes, little_endian),
        };
        if self.range.min < 0 {
            ((raw << (64 - self.bits)) as i64 >> (64 - self.bits)).into()
        } else {
            raw.into()
        }
    }

    #[inline(never)]
    fn read_any_width(&self, bytes: &[u8], little_endian: bool) -> u64 {
        let span = bytes[self.byte_range()].iter();
        if little_endian && self.is_whole_bytes() {
            return span.rev().fold(0, |raw, &byte| raw << 8 | u64::from(byte));
        }
        let span = span.fold(0, |raw, &byte| raw << 8 | u128::from(byte));
        (span >> self.spare_bits()) as u64 & u64::MAX >> (64 - self.bits)
    }

    /// Writes a number into bytes whose bits for this piece are still zero.
    #[inline(always)]
    pub fn write(&self, bytes: &mut [u8], value: Value, little_endian: bool) {
        match (self.offset_bits % 8, self.bits, &mut bytes[self.offset_bits / 8..], little_endian) {
            (0, 8, [only, ..], _) => *only = value as u8,
            (0, 16, [a, b, ..], false) => [*a, *b] = (value as u16).to_be_bytes(),
            (0, 32, [a, b, c, d, ..], false) => [*a, *b, *c, *d] = (value as u32).to_be_bytes(),
            _ => self.write_any_width(bytes, value as u64, little_endian),
        }
    }

    #[inline(never)]
    fn write_any_width(&self, bytes: &mut [u8], value: u64, little_endian: bool) {
        let span = &mut bytes[self.byte_range()];
        if little_endian && self.is_whole_bytes() {
            return span.copy_from_slice(&value.to_le_bytes()[..self.bits / 8]);
        }
        let shifted = u128::from(value & u64::MAX >> (64 - self.bits)) << self.spare_bits();
        span.iter_mut().rev().zip(shifted.to_le_bytes()).for_each(|(byte, part)| *byte |= part);
    }

    pub fn byte_range(&self) -> std::ops::Range<usize> {
        self.offset_bits / 8..(self.offset_bits + self.bits).div_ceil(8)
    }

    /// Only a piece of whole bytes has a byte order.
    fn is_whole_bytes(&self) -> bool {
        (self.offset_bits | self.bits).is_multiple_of(8)
    }

    /// The bits after this piece in its last byte.
    fn spare_bits(&self) -> usize {
        (self.offset_bits + self.bits).wrapping_neg() % 8
    }
}

impl Message {
    /// Whether it stands for the bytes that `on malformed` takes.
    pub fn is_stand_in(&self) -> bool {
        !self.is_label && self.name == "malformed"
    }

    /// The lengths that the message can have on the wire.
    pub fn lengths(&self) -> Range {
        let Some(layout) = &self.layout else { return Range::new(0, -1) };
        if let Some(tree) = &layout.tree {
            return tree.1;
        }
        let rest = layout.rest.map_or(Range::only(0), |scalar| self.scalars[scalar].range());
        Range::new(rest.min + layout.length as Value, rest.max + layout.length as Value)
    }

    pub fn is_secret(&self, scalar: usize) -> bool {
        self.secret.get(scalar) == Some(&true)
    }

    /// Whether the tester may give an input's scalar any value that the handlers take.
    pub fn is_chosen(&self, scalar: usize) -> bool {
        !self.is_unique(scalar)
            && self.drawn.as_ref().is_none_or(|it| matches!(it.arguments[scalar], Expr::Reg(_)))
    }

    pub fn is_unique(&self, scalar: usize) -> bool {
        self.unique.iter().any(|&(it, _)| it == scalar)
    }

    pub fn has_secrets(&self) -> bool {
        self.secret.contains(&true)
    }

    /// `Name(1, BadAmount)`. Bytes are escaped, so the result is safe on a terminal.
    pub fn show(&self, values: &Store) -> String {
        self.show_hiding(values, |_| false)
    }

    /// Hides some scalars besides the secret ones.
    pub fn show_hiding(&self, values: &Store, hides: impl Fn(usize) -> bool) -> String {
        self.show_with(|index| match hides(index) {
            true => HIDDEN.to_owned(),
            false => self.scalars[index].show(values.values[index], values.blob(index)),
        })
    }

    /// One scalar's value.
    pub fn literal(&self, values: &Store, scalar: usize) -> Expr {
        match self.scalars[scalar].is_bytes() {
            true => Expr::Bytes(values.blob(scalar).into()),
            false => Expr::Const(values.values[scalar]),
        }
    }

    /// Arranges the text of each scalar as the fields nest, and leaves out the secret ones.
    pub fn show_with(&self, mut show: impl FnMut(usize) -> String) -> String {
        let mut scalar = |index| if self.is_secret(index) { HIDDEN.to_owned() } else { show(index) };
        let mut next = 0;
        let fields: Vec<String> =
            self.fields.iter().map(|field| nest(&field.ty, &mut next, &mut scalar)).collect();
        if fields.is_empty() { self.name.clone() } else { format!("{}({})", self.name, fields.join(", ")) }
    }
}

fn nest(ty: &Type, next: &mut usize, scalar: &mut impl FnMut(usize) -> String) -> String {
    if let Some(value) = ty.as_optional() {
        let (flag, value) = (nest(&Type::Bool, next, scalar), nest(value, next, scalar));
        return match flag.parse() {
            Ok(true) => format!("Some({value})"),
            Ok(false) => "None".to_owned(),
            Err(_) => flag,
        };
    }
    match ty {
        Type::Struct(it) => {
            let fields = it.fields.iter().map(|(name, ty)| format!("{name}: {}", nest(ty, next, scalar)));
            format!("{} {{ {} }}", it.name, fields.collect::<Vec<_>>().join(", "))
        }
        Type::Array(element, count) => {
            format!("[{}]", (0..*count).map(|_| nest(element, next, scalar)).collect::<Vec<_>>().join(", "))
        }
        _ => {
            *next += 1;
            scalar(*next - 1)
        }
    }
}

impl Type {
    /// Arranges the text of each scalar, from the one at `next` on, as this type nests.
    pub fn show_nested(&self, next: &mut usize, scalar: &mut impl FnMut(usize) -> String) -> String {
        nest(self, next, scalar)
    }

    /// A scalar's value as the model would write it. `blob` is its contents, if it is bytes.
    pub fn show(&self, value: Value, blob: &[u8]) -> String {
        const SHOWN_BYTES: usize = 48;
        match self {
            Type::Bool if self.admits(value) => (value == 1).to_string(),
            Type::Enum(it) => match it.variants.iter().find(|(_, variant)| *variant == value) {
                Some((name, _)) => name.clone(),
                None => value.to_string(),
            },
            Type::Duration => Nanos(value as i64).to_string(),
            Type::Bytes { .. } => {
                let mut text = format!("\"{}\"", blob[..blob.len().min(SHOWN_BYTES)].escape_ascii());
                if blob.len() > SHOWN_BYTES {
                    let _ = write!(text, "… ({} bytes)", blob.len());
                }
                text
            }
            Type::Set(element) => {
                let members = (0..64).filter(|bit| value >> bit & 1 == 1);
                let members: Vec<String> =
                    members.map(|bit| element.show(element.range().min + bit, &[])).collect();
                format!("{{{}}}", members.join(", "))
            }
            _ => value.to_string(),
        }
    }
}
