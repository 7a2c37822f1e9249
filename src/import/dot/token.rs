//! The words of the DOT language.

use std::borrow::Cow;

use crate::import::{Parsed, error, span};
use crate::model::Span;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Id(Id<'a>),
    /// One of `{}[]=;,:+`.
    Symbol(u8),
    Arrow,
    /// `--`
    Line,
    End,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Id<'a> {
    pub text: Cow<'a, str>,
    pub quoting: Quoting,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Quoting {
    #[default]
    None,
    Quotes,
    Html,
}

impl Token<'_> {
    pub fn is_keyword(&self, word: &str) -> bool {
        matches!(self, Self::Id(id) if id.quoting == Quoting::None && id.text.eq_ignore_ascii_case(word))
    }
}

pub struct Tokens<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    pub fn next(&mut self) -> Parsed<(Token<'a>, Span)> {
        self.skip_blanks()?;
        let rest = &self.text[self.at..];
        let id = |text: &'a str, quoting| Token::Id(Id { text: text.into(), quoting });
        let (token, length) = match *rest.as_bytes() {
            [] => (Token::End, 0),
            [b'-', b'>', ..] => (Token::Arrow, 2),
            [b'-', b'-', ..] => (Token::Line, 2),
            [symbol @ (b'{' | b'}' | b'[' | b']' | b'=' | b';' | b',' | b':' | b'+'), ..] => {
                (Token::Symbol(symbol), 1)
            }
            [b'"', ..] => {
                let (text, length) =
                    quoted(rest).ok_or_else(|| self.error(1, "this quote is never closed"))?;
                (Token::Id(Id { text, quoting: Quoting::Quotes }), length)
            }
            [b'<', ..] => {
                let length =
                    html_length(rest).ok_or_else(|| self.error(1, "this `<` has no matching `>`"))?;
                (id(&rest[1..length - 1], Quoting::Html), length)
            }
            [first, ..] if first == b'-' || is_in_word(first) => {
                let length = 1 + rest.bytes().skip(1).take_while(|&it| is_in_word(it)).count();
                (id(&rest[..length], Quoting::None), length)
            }
            [other, ..] => {
                let text = format!("`{}` can stand only within quotes", other.escape_ascii());
                return Err(self.error(1, &text));
            }
        };
        self.at += length;
        Ok((token, span(self.at - length, self.at)))
    }

    fn error(&self, length: usize, text: &str) -> Box<crate::model::Diagnostic> {
        error(span(self.at, self.at + length), text)
    }

    fn skip_blanks(&mut self) -> Parsed<()> {
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            self.at += match rest {
                [b' ' | b'\t'..=b'\r', ..] => 1,
                // A no-break space, as text from a web page has.
                [0xc2, 0xa0, ..] => 2,
                [b'#', ..] | [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'/', b'*', body @ ..] => {
                    4 + memchr::memmem::find(body, b"*/")
                        .ok_or_else(|| self.error(2, "this comment is never closed"))?
                }
                _ => return Ok(()),
            };
        }
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | 0x80..)
}

/// The text and the length. Of the escapes, only that of a quote and that of a line's end belong to the grammar.
fn quoted(rest: &str) -> Option<(Cow<'_, str>, usize)> {
    let (bytes, mut end, mut has_escapes) = (rest.as_bytes(), 1, false);
    loop {
        end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)?;
        if bytes[end] == b'"' {
            break;
        }
        (end, has_escapes) = (end + 2, true);
    }
    let text = &rest[1..end];
    let unescape = |piece: &str| piece.replace("\\\r\n", "").replace("\\\n", "").replace("\\\"", "\"");
    let unescaped = || text.split("\\\\").map(unescape).collect::<Vec<_>>().join("\\\\").into();
    Some((if has_escapes { unescaped() } else { text.into() }, end + 1))
}

fn html_length(rest: &str) -> Option<usize> {
    let mut depth = 0;
    let last = memchr::memchr2_iter(b'<', b'>', rest.as_bytes()).find(|&at| {
        depth += if rest.as_bytes()[at] == b'<' { 1 } else { -1 };
        depth == 0
    });
    Some(last? + 1)
}
