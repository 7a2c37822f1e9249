//! Writes messages, and bytes that are none.

use fastrand::Rng;

use super::{Decoder, Key, line, mark, write};
use crate::model::{Layout, Message, Node, PieceKind, Scope, Store, Type, Way};

/// Appends the message to `out`. Returns false if its layout cannot carry these values, such as text that holds its own
/// terminator.
#[inline]
pub fn encode(message: &Message, key: Key, fields: &Store, out: &mut Vec<u8>) -> bool {
    mark(message.way_of(fields), out);
    encode_unmarked(message, key, fields, out)
}

#[inline(always)]
fn encode_unmarked(message: &Message, key: Key, fields: &Store, out: &mut Vec<u8>) -> bool {
    let Some(layout) = &message.layout else {
        if message.way != Way::Close {
            line::encode(message, key, fields, out);
        }
        return true;
    };
    if let Some(tree) = &layout.tree {
        return encode_tree(&tree.0, key, fields, out);
    }
    let start = out.len();
    out.resize(start + layout.length, 0);
    let bytes = &mut out[start..];
    for piece in &layout.pieces {
        let value = match piece.kind {
            PieceKind::Literal => piece.range.min,
            PieceKind::Key => key.into(),
            PieceKind::Number(scalar) => fields.values[scalar],
            PieceKind::Padding => continue,
            PieceKind::Bytes(scalar) => {
                bytes[piece.byte_range()]
                    .iter_mut()
                    .zip(fields.blob(scalar))
                    .for_each(|(to, from)| *to = *from);
                continue;
            }
        };
        piece.write(bytes, value, layout.little_endian);
    }
    if let Some(scalar) = layout.rest {
        out.extend_from_slice(fields.blob(scalar));
    }
    true
}

#[inline(never)]
fn encode_tree(scope: &Scope, key: Key, fields: &Store, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let is_written =
        write::scope(scope, key, fields, out).is_some() && out.len() - start <= Type::LONGEST_BYTES as usize;
    out.truncate(if is_written { out.len() } else { start });
    is_written
}

/// The bytes of a piece that holds a constant, if its form can carry that.
pub fn constant(node: &Node) -> Option<Vec<u8>> {
    let (scope, mut bytes) = (Scope { nodes: vec![node.clone()], ..Scope::default() }, Vec::new());
    write::scope(&scope, 0, &Store::default(), &mut bytes).map(|()| bytes)
}

/// Appends bytes that fit no layout but keep the key in its place: a message cut short, too long, of no known kind,
/// or with a wrong length or checksum. Returns false if it found none, as when some layout takes anything.
pub fn malformed(decoder: &Decoder<'_>, key: Key, rng: &mut Rng, out: &mut Vec<u8>) -> bool {
    const TRIES: usize = 32;
    if let Some(ports) = decoder.ports() {
        return ports.write_malformed(key, rng, out);
    }
    if let Some(lines) = decoder.lines() {
        lines.write_malformed(key, out);
        return true;
    }
    let (start, messages) = (out.len(), decoder.messages());
    let mut fields = decoder.blank_fields();
    (0..TRIES).any(|_| {
        let message = &messages[rng.usize(..messages.len())];
        let (Some(layout), true, false) = (&message.layout, message.way == decoder.way, message.lacks_key)
        else {
            return false;
        };
        for (index, ty) in message.scalars.iter().enumerate() {
            match ty {
                Type::Bytes { alphabet, length } => {
                    fields.resize_blob(index, length.min as usize).fill(alphabet.blank())
                }
                _ => fields.values[index] = ty.first_value(),
            }
        }
        if !encode_unmarked(message, key, &fields, out) {
            return false;
        }
        damage(layout, start, rng, out);
        let is_malformed = decoder.decode(&out[start..], &mut fields).is_none()
            && (layout.tree.is_none() || decoder.key_of_malformed(&out[start..]) == Some(key));
        if !is_malformed {
            out.truncate(start);
        }
        is_malformed
    })
}

fn damage(layout: &Layout, start: usize, rng: &mut Rng, out: &mut Vec<u8>) {
    let length = if layout.tree.is_some() { out.len() - start } else { layout.length };
    let key_end =
        layout.pieces.iter().find(|it| it.kind == PieceKind::Key).map_or(1, |it| it.byte_range().end);
    let literal = layout.pieces.iter().find(|it| it.kind == PieceKind::Literal);
    match (rng.u8(..3), literal) {
        (0, _) if key_end < length => out.truncate(start + rng.usize(key_end..length)),
        (1, _) if layout.tree.is_some() && length > 0 => out[start + rng.usize(..length)] ^= 1 << rng.u8(..8),
        (1, Some(kind)) => {
            let mut noise = vec![0; length];
            kind.write(&mut noise, rng.u64(..).into(), layout.little_endian);
            out[start..].iter_mut().zip(noise).for_each(|(byte, noise)| *byte ^= noise);
        }
        _ => out.extend((0..rng.usize(1..=8)).map(|_| rng.u8(..))),
    }
}
