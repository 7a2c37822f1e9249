//! Recognises messages.

use super::line::Lines;
use super::ports::Ports;
use super::read::{Misfit, Reader};
use super::unusual::Unusual;
use super::{Key, unmark};
use crate::model::{Fault, Layout, Message, PieceKind, Store, Way};

/// How far into a message to look for the byte that tells the kinds apart best.
const DISPATCH_REACH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// An index into the decoder's messages.
    pub message: usize,
    pub key: Key,
}

/// A decoder for all the inputs or all the outputs of a model.
pub struct Decoder<'a> {
    messages: &'a [Message],
    pub(super) way: Way,
    shapes: Vec<Shape<'a>>,
    /// The shapes that are possible for each value of the byte at `dispatch_at`, and last for no such byte.
    candidates: Vec<Vec<u32>>,
    dispatch_at: usize,
    unusual: Option<Box<Unusual<'a>>>,
    has_trees: bool,
}

struct Shape<'a> {
    message: usize,
    layout: &'a Layout,
    lengths: std::ops::RangeInclusive<usize>,
    /// A byte's place, a mask of its literal bits, and their values.
    literals: Vec<(usize, u8, u8)>,
}

impl<'a> Decoder<'a> {
    pub fn new(messages: &'a [Message]) -> Self {
        Self::on(Way::Main, messages)
    }

    pub(super) fn on(way: Way, messages: &'a [Message]) -> Self {
        let shape = |(index, message): (usize, &'a Message)| {
            let (layout, lengths) =
                (message.layout.as_ref().filter(|_| message.way == way)?, message.lengths());
            let bytes = layout.literal_bits().into_iter().enumerate();
            let literals = bytes
                .filter(|(_, (mask, _))| *mask != 0)
                .map(|(at, (mask, bits))| (at, mask, bits))
                .collect();
            Some(Shape {
                message: index,
                layout,
                lengths: lengths.min as usize..=lengths.max as usize,
                literals,
            })
        };
        let shapes: Vec<Shape<'a>> = messages.iter().enumerate().filter_map(shape).collect();
        let table = |at: usize| -> Vec<Vec<u32>> {
            let allows = |shape: &Shape<'_>, byte: usize| {
                shape
                    .literals
                    .iter()
                    .all(|&(place, mask, bits)| place != at || byte < 256 && byte as u8 & mask == bits)
            };
            (0..=256)
                .map(|byte| {
                    (0..shapes.len() as u32).filter(|&it| allows(&shapes[it as usize], byte)).collect()
                })
                .collect()
        };
        let dispatch_at =
            (0..DISPATCH_REACH).min_by_key(|&at| table(at).iter().map(Vec::len).max()).unwrap_or(0);
        Self {
            messages,
            way,
            candidates: table(dispatch_at),
            has_trees: shapes.iter().any(|shape| shape.layout.tree.is_some()),
            shapes,
            dispatch_at,
            unusual: Unusual::new(messages, way),
        }
    }

    pub(super) fn lines(&self) -> Option<&Lines<'a>> {
        self.unusual.as_ref()?.lines.as_ref()
    }

    pub(super) fn ports(&self) -> Option<&Ports<'a>> {
        self.unusual.as_ref()?.ports.as_ref()
    }

    /// For bytes on a port: its own decoder, and the bytes that travelled.
    fn on_port<'b>(&self, bytes: &'b [u8]) -> Option<(&Self, &'b [u8])> {
        let (Way::Port(port), bytes) = unmark(bytes) else { return None };
        Some((self.ports().and_then(|it| it.of(port)).unwrap_or(self), bytes))
    }

    pub fn messages(&self) -> &'a [Message] {
        self.messages
    }

    /// Room for the fields of any message.
    pub fn blank_fields(&self) -> Store {
        Store::zeroed(self.messages.iter().map(|message| message.scalars.len()).max().unwrap_or(0))
    }

    /// Finds the layout that fits. A field may be outside its type, unless another layout fits without that.
    #[inline]
    pub fn decode(&self, bytes: &[u8], fields: &mut Store) -> Option<Decoded> {
        if let Some(decoded) = self.unusual.as_ref().and_then(|it| it.decode(bytes, fields)) {
            return decoded;
        }
        let candidates = &self.candidates[bytes.get(self.dispatch_at).map_or(256, |&byte| byte.into())];
        let mut fitting =
            candidates.iter().map(|&index| &self.shapes[index as usize]).filter(|shape| shape.fits(bytes));
        if self.has_trees {
            return self.decode_trees(&mut fitting, bytes, fields);
        }
        let first = fitting.next()?;
        for other in fitting {
            let decoded = other.read(bytes, fields);
            if self.is_in_range(decoded, fields) {
                return Some(decoded);
            }
        }
        Some(first.read(bytes, fields))
    }

    #[inline(never)]
    fn decode_trees(
        &self,
        fitting: &mut dyn Iterator<Item = &Shape<'a>>,
        bytes: &[u8],
        fields: &mut Store,
    ) -> Option<Decoded> {
        let mut out_of_range = None;
        for shape in fitting {
            match shape.read_whole(bytes, fields) {
                Some(decoded) if self.is_in_range(decoded, fields) => return Some(decoded),
                decoded => out_of_range = out_of_range.or(decoded.and(Some(shape))),
            }
        }
        out_of_range?.read_whole(bytes, fields)
    }

    /// Of the trees that begin as these bytes do, the one that they follow furthest, with the key up to there.
    fn nearest(&self, bytes: &[u8]) -> Option<(&'a Message, Misfit<'a>, Option<Key>)> {
        if let Some((port, bytes)) = self.on_port(bytes) {
            return port.nearest(bytes);
        }
        let mut fields = self.blank_fields();
        let begins_alike = |shape: &&Shape<'a>| {
            shape
                .literals
                .iter()
                .all(|&(at, mask, bits)| bytes.get(at).is_none_or(|byte| byte & mask == bits))
        };
        let attempts = self.shapes.iter().filter(begins_alike).filter_map(|shape| {
            let mut reader = Reader::new(&mut fields);
            let misfit = reader.message(&shape.layout.tree.as_ref()?.0, bytes).err()?;
            Some((reader.progress, (&self.messages[shape.message], misfit, reader.key())))
        });
        attempts
            .max_by_key(|(progress, (_, misfit, _))| (misfit.fault.is_some(), *progress))
            .map(|(_, attempt)| attempt)
    }

    /// Why bytes that fit no layout are not the message that they come closest to, where that takes telling.
    pub fn misfit(&self, bytes: &[u8]) -> Option<String> {
        self.nearest(bytes)
            .map(|(message, misfit, _)| format!("it is not `{}`, since {misfit}", message.name))
    }

    /// The error of the model that kept these bytes from being read, if there was one.
    pub fn fault(&self, bytes: &[u8]) -> Option<Box<Fault>> {
        self.nearest(bytes)?.1.fault
    }

    pub fn is_in_range(&self, decoded: Decoded, fields: &Store) -> bool {
        self.messages[decoded.message].scalars.iter().zip(&fields.values).all(|(ty, &value)| ty.admits(value))
    }

    /// The key of any bytes, if it can be told.
    pub fn key_of(&self, bytes: &[u8]) -> Option<Key> {
        self.key_using(bytes, &mut self.blank_fields())
    }

    /// The same, with room for the fields.
    #[inline]
    pub fn key_using(&self, bytes: &[u8], fields: &mut Store) -> Option<Key> {
        match self.decode(bytes, fields) {
            Some(decoded) => (!self.messages[decoded.message].lacks_key).then_some(decoded.key),
            None => self.key_of_malformed(bytes),
        }
    }

    /// The key of bytes that fit no layout, if they are right as far as the key, or every layout has it in one place.
    pub fn key_of_malformed(&self, bytes: &[u8]) -> Option<Key> {
        if let Some((port, bytes)) = self.on_port(bytes) {
            return port.key_of_malformed(bytes);
        }
        if let Some(lines) = self.lines() {
            return lines.key_of_malformed(bytes);
        }
        if let Some((.., Some(key))) = self.nearest(bytes) {
            return Some(key);
        }
        if self.shapes.iter().any(|it| it.layout.has_moving_key) {
            return None;
        }
        let is_telling = |it: &&Shape<'_>| !self.messages[it.message].lacks_key;
        let mut places = self
            .shapes
            .iter()
            .filter(is_telling)
            .map(|it| it.layout.pieces.iter().find(|piece| piece.kind == PieceKind::Key));
        let Some(place) = places.next()? else { return Some(0) };
        let is_certain = places.all(|other| other == Some(place)) && place.byte_range().end <= bytes.len();
        is_certain.then(|| place.read(bytes, self.shapes[0].layout.little_endian) as Key)
    }

    /// The message as the model would write it, or the bytes in hexadecimal if they are none.
    pub fn show(&self, bytes: &[u8]) -> String {
        let mut fields = self.blank_fields();
        if let Some(decoded) = self.decode(bytes, &mut fields) {
            return self.messages[decoded.message].show(&fields);
        }
        self.show_malformed(bytes)
    }

    fn show_malformed(&self, bytes: &[u8]) -> String {
        const SHOWN: usize = 32;
        if let Some((port, bytes)) = self.on_port(bytes) {
            return port.show_malformed(bytes);
        }
        if let Some(text) = self.unusual.as_ref().and_then(|it| it.show_malformed(bytes)) {
            return text;
        }
        let hex: Vec<String> = bytes.iter().take(SHOWN).map(|byte| format!("{byte:02x}")).collect();
        format!("{} bytes [{}{}]", bytes.len(), hex.join(" "), if bytes.len() > SHOWN { " …" } else { "" })
    }
}

impl Shape<'_> {
    #[inline(always)]
    fn fits(&self, bytes: &[u8]) -> bool {
        self.lengths.contains(&bytes.len())
            && self.literals.iter().all(|&(at, mask, bits)| bytes[at] & mask == bits)
    }

    fn read_whole(&self, bytes: &[u8], fields: &mut Store) -> Option<Decoded> {
        let Some(tree) = &self.layout.tree else { return Some(self.read(bytes, fields)) };
        Reader::new(fields).message(&tree.0, bytes).ok().map(|key| Decoded { message: self.message, key })
    }

    #[inline]
    fn read(&self, bytes: &[u8], fields: &mut Store) -> Decoded {
        let mut key = 0;
        for piece in &self.layout.pieces {
            match piece.kind {
                PieceKind::Key => key = piece.read(bytes, self.layout.little_endian) as Key,
                PieceKind::Number(scalar) => {
                    fields.values[scalar] = piece.read(bytes, self.layout.little_endian)
                }
                PieceKind::Bytes(scalar) => fields.set_blob(scalar, &bytes[piece.byte_range()]),
                PieceKind::Literal | PieceKind::Padding => {}
            }
        }
        if let Some(scalar) = self.layout.rest {
            fields.set_blob(scalar, &bytes[self.layout.length..]);
        }
        Decoded { message: self.message, key }
    }
}
