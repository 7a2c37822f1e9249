//! Messages without a layout, as one line of text: `Name` or `Name(1, Eco, "text")`. A key is the first argument.

use std::io::Write;

use foldhash::HashMap;

use super::{Decoded, Key};
use crate::model::{Message, Store, Type, Value, Way};

pub fn encode(message: &Message, key: Key, fields: &Store, out: &mut Vec<u8>) {
    write_line(message, message.is_keyed.then_some(key), fields, out);
}

/// The line of a message without its key, whether it has a layout or not.
pub fn line_of(message: &Message, fields: &Store) -> String {
    let mut line = Vec::new();
    write_line(message, None, fields, &mut line);
    String::from_utf8_lossy(&line).into_owned()
}

/// The fields of such a line, if it is that message's. They may lie outside their types.
pub fn read_line(message: &Message, line: &str) -> Option<Store> {
    let (rest, mut fields) = (line.strip_prefix(&message.name)?, Store::zeroed(message.scalars.len()));
    if message.fields.is_empty() {
        return rest.is_empty().then_some(fields);
    }
    let mut reader = Reader { rest: rest.as_bytes(), fields: &mut fields, next: 0 };
    reader.expect(b'(').and_then(|()| reader.arguments(message, 0)).map(|()| fields)
}

#[inline]
fn write_line(message: &Message, key: Option<Key>, fields: &Store, out: &mut Vec<u8>) {
    out.extend_from_slice(message.name.as_bytes());
    if key.is_some() || !message.fields.is_empty() {
        out.push(b'(');
        key.into_iter().for_each(|key| write_number(key.into(), out));
        let mut writer = Writer { fields, next: 0, out };
        for (index, field) in message.fields.iter().enumerate() {
            writer.comma(index + usize::from(key.is_some()));
            writer.value(&field.ty);
        }
        out.push(b')');
    }
}

fn write_number(value: Value, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

struct Writer<'a> {
    fields: &'a Store,
    next: usize,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    fn comma(&mut self, index: usize) {
        if index > 0 {
            self.out.extend_from_slice(b", ");
        }
    }

    fn value(&mut self, ty: &Type) {
        match ty {
            _ if ty.as_optional().is_some() && self.fields.values[self.next] == 0 => {
                self.out.extend_from_slice(b"None");
                self.next += ty.width();
            }
            _ if let Some(value) = ty.as_optional() => {
                self.out.extend_from_slice(b"Some(");
                self.next += 1;
                self.value(value);
                self.out.push(b')');
            }
            Type::Struct(it) => {
                let _ = write!(self.out, "{} {{ ", it.name);
                for (index, (name, ty)) in it.fields.iter().enumerate() {
                    self.comma(index);
                    let _ = write!(self.out, "{name}: ");
                    self.value(ty);
                }
                self.out.extend_from_slice(b" }");
            }
            Type::Array(element, count) => {
                self.out.push(b'[');
                for index in 0..*count {
                    self.comma(index);
                    self.value(element);
                }
                self.out.push(b']');
            }
            Type::Bytes { .. } => {
                self.out.push(b'"');
                self.out.extend(self.fields.blob(self.next).escape_ascii());
                self.out.push(b'"');
                self.next += 1;
            }
            _ => {
                self.scalar(ty, self.fields.values[self.next]);
                self.next += 1;
            }
        }
    }

    fn scalar(&mut self, ty: &Type, value: Value) {
        match ty {
            Type::Set(element) => {
                self.out.push(b'{');
                for (index, bit) in (0..64).filter(|bit| value >> bit & 1 == 1).enumerate() {
                    self.comma(index);
                    self.scalar(element, element.range().min + bit);
                }
                self.out.push(b'}');
            }
            Type::Bool => self.out.extend_from_slice(if value == 0 { b"false" } else { b"true" }),
            Type::Enum(it) if let Some((name, _)) = it.variants.iter().find(|it| it.1 == value) => {
                self.out.extend_from_slice(name.as_bytes())
            }
            _ => write_number(value, self.out),
        }
    }
}

/// Recognises the lines that go one way.
pub struct Lines<'a> {
    by_name: HashMap<&'a [u8], (usize, &'a Message)>,
    is_keyed: bool,
}

impl<'a> Lines<'a> {
    /// `None` if the messages have layouts.
    pub fn new(messages: &'a [Message], way: Way) -> Option<Self> {
        let is_text = messages.iter().all(|it| it.layout.is_none() || !it.way.shares_link(way));
        let named = messages.iter().enumerate().filter(|(_, it)| it.way == way && !it.is_stand_in());
        is_text.then(|| Self {
            by_name: named.map(|(index, it)| (it.name.as_bytes(), (index, it))).collect(),
            is_keyed: messages.iter().any(|it| it.is_keyed),
        })
    }

    pub fn decode(&self, line: &[u8], fields: &mut Store) -> Option<Decoded> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        if !self.is_keyed
            && let Some(&(message, it)) = self.by_name.get(line)
        {
            return it.fields.is_empty().then_some(Decoded { message, key: 0 });
        }
        let mut reader = Reader { rest: line, fields, next: 0 };
        let &(message, it) = self.by_name.get(reader.word())?;
        reader.expect(b'(')?;
        let key = if self.is_keyed { reader.number()?.try_into().ok()? } else { 0 };
        reader.arguments(it, usize::from(self.is_keyed)).map(|()| Decoded { message, key })
    }

    pub fn key_of_malformed(&self, line: &[u8]) -> Option<Key> {
        if !self.is_keyed {
            return Some(0);
        }
        let mut reader = Reader { rest: line, fields: &mut Store::default(), next: 0 };
        reader.word();
        reader.expect(b'(').and_then(|()| reader.number()?.try_into().ok())
    }

    /// Appends a line that names no message.
    pub fn write_malformed(&self, key: Key, out: &mut Vec<u8>) {
        let mut name = "NoSuchMessage".to_owned();
        while self.by_name.contains_key(name.as_bytes()) {
            name.push('_');
        }
        encode(&Message { name, is_keyed: self.is_keyed, ..Message::default() }, key, &Store::default(), out);
    }
}

/// Reads one value as a line holds it, into the scalars from `first` on. It may lie outside its type.
pub fn read_value(text: &str, ty: &Type, fields: &mut Store, first: usize) -> bool {
    let mut reader = Reader { rest: text.as_bytes(), fields, next: first };
    reader.value(ty).is_some() && reader.rest.is_empty()
}

struct Reader<'a, 'f> {
    rest: &'a [u8],
    fields: &'f mut Store,
    next: usize,
}

impl<'a> Reader<'a, '_> {
    fn expect(&mut self, symbol: u8) -> Option<()> {
        self.rest = self.rest.trim_ascii_start().strip_prefix(&[symbol])?;
        Some(())
    }

    fn comma(&mut self, index: usize) -> Option<()> {
        if index > 0 { self.expect(b',') } else { Some(()) }
    }

    /// The fields and the end of the line, after so many other arguments.
    fn arguments(&mut self, message: &Message, before: usize) -> Option<()> {
        for (index, field) in message.fields.iter().enumerate() {
            self.comma(before + index)?;
            self.value(&field.ty)?;
        }
        self.expect(b')').filter(|()| self.rest.is_empty())
    }

    fn word(&mut self) -> &'a [u8] {
        let rest = self.rest.trim_ascii_start();
        let length =
            rest.iter().take_while(|it| it.is_ascii_alphanumeric() || matches!(it, b'_' | b'-')).count();
        self.rest = &rest[length..];
        &rest[..length]
    }

    fn number(&mut self) -> Option<Value> {
        number(self.word())
    }

    fn value(&mut self, ty: &Type) -> Option<()> {
        match ty {
            _ if let Some(value) = ty.as_optional() => return self.optional(ty, value),
            Type::Struct(it) => {
                (self.word() == it.name.as_bytes()).then(|| self.expect(b'{'))??;
                for (index, (name, ty)) in it.fields.iter().enumerate() {
                    self.comma(index)?;
                    (self.word() == name.as_bytes()).then(|| self.expect(b':'))??;
                    self.value(ty)?;
                }
                return self.expect(b'}');
            }
            Type::Array(element, count) => {
                self.expect(b'[')?;
                (0..*count).try_for_each(|index| self.comma(index).and_then(|()| self.value(element)))?;
                return self.expect(b']');
            }
            Type::Bytes { .. } => self.quoted()?,
            _ => self.fields.values[self.next] = self.scalar(ty)?,
        }
        self.next += 1;
        Some(())
    }

    fn optional(&mut self, ty: &Type, value: &Type) -> Option<()> {
        match self.word() {
            b"Some" => {
                (self.fields.values[self.next], self.next) = (1, self.next + 1);
                self.expect(b'(').and_then(|()| self.value(value))?;
                self.expect(b')')
            }
            b"None" => {
                ty.scalars()
                    .iter()
                    .zip(self.next..)
                    .for_each(|(ty, at)| self.fields.set(at, &ty.first_literal()));
                self.next += ty.width();
                Some(())
            }
            _ => None,
        }
    }

    fn scalar(&mut self, ty: &Type) -> Option<Value> {
        if let Type::Set(element) = ty {
            self.expect(b'{')?;
            let mut members: Value = 0;
            while self.expect(b'}').is_none() {
                self.comma(members.count_ones() as usize)?;
                members |=
                    1 << (self.scalar(element).filter(|&it| element.admits(it))? - element.range().min);
            }
            return Some(members);
        }
        match (ty, self.word()) {
            (Type::Bool, word) if word.eq_ignore_ascii_case(b"true") => Some(1),
            (Type::Bool, word) if word.eq_ignore_ascii_case(b"false") => Some(0),
            (Type::Enum(it), word)
                if let Some(it) = it.variants.iter().find(|it| it.0.as_bytes() == word) =>
            {
                Some(it.1)
            }
            (_, word) => number(word),
        }
    }

    fn quoted(&mut self) -> Option<()> {
        self.expect(b'"')?;
        let mut bytes = smallvec::SmallVec::<[u8; 256]>::new();
        loop {
            bytes.push(match *self.rest.split_off_first()? {
                b'"' => break,
                b'\\' => match *self.rest.split_off_first()? {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    b'0' => 0,
                    b'x' => u8::from_str_radix(str::from_utf8(self.rest.split_off(..2)?).ok()?, 16).ok()?,
                    same => same,
                },
                plain => plain,
            });
        }
        self.fields.set_blob(self.next, &bytes);
        Some(())
    }
}

/// At most 64 bits wide, as every field is.
fn number(word: &[u8]) -> Option<Value> {
    match str::from_utf8(word).ok()? {
        negative if negative.starts_with('-') => negative.parse::<i64>().ok().map(Value::from),
        text if let Some(digits) = text.strip_prefix("0x") => {
            u64::from_str_radix(digits, 16).ok().map(Value::from)
        }
        text => text.parse::<u64>().ok().map(Value::from),
    }
}
