//! The words of the DOT language.

use std::borrow::Cow;

use crate::import::{Parsed, error, span};
use crate::model::{Diagnostic, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Id(Id<'a>),
    /// One of `{}[]=;,:`.
    Symbol(u8),
    Arrow,
    /// `--`
    Line,
    End,
}

/// As it is written: a word, `<HTML>`, or quoted pieces with `+` between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Id<'a>(pub &'a str);

impl<'a> Id<'a> {
    pub fn is_html(self) -> bool {
        self.0.starts_with('<')
    }

    /// Of the escapes, only that of a quote and that of a line's end belong to the grammar. The others are kept.
    pub fn text(self) -> Cow<'a, str> {
        if !self.0.starts_with(['"', '<']) {
            return self.0.into();
        }
        let inner = &self.0[1..self.0.len() - 1];
        if self.is_html() || memchr::memchr2(b'"', b'\\', inner.as_bytes()).is_none() {
            return inner.into();
        }
        let unescape = |it: &str| it.replace("\\\r\n", "").replace("\\\n", "").replace("\\\"", "\"");
        let mut text = String::new();
        let _ = Tokens::new(self.0)
            .quoted(|piece| text += &piece.split("\\\\").map(unescape).collect::<Vec<_>>().join("\\\\"));
        text.into()
    }
}

impl Token<'_> {
    pub fn is_keyword(self, word: &str) -> bool {
        matches!(self, Self::Id(id) if id.0.eq_ignore_ascii_case(word))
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

    #[inline]
    pub fn next(&mut self) -> Parsed<(Token<'a>, Span)> {
        self.skip_blanks()?;
        let (start, rest) = (self.at, self.rest());
        let (token, length) = match *rest {
            [] => (Some(Token::End), 0),
            [b'-', b'>', ..] => (Some(Token::Arrow), 2),
            [b'-', b'-', ..] => (Some(Token::Line), 2),
            [it @ (b'{' | b'}' | b'[' | b']' | b'=' | b';' | b',' | b':'), ..] => {
                (Some(Token::Symbol(it)), 1)
            }
            [b'"', ..] => (None, self.quoted(|_| {})? - start),
            [b'<', ..] => {
                (None, html_length(rest).ok_or_else(|| self.error(1, "this `<` has no matching `>`"))?)
            }
            [first, ..] if first == b'-' || is_in_word(first) => {
                (None, 1 + rest[1..].iter().take_while(|&&it| is_in_word(it)).count())
            }
            [other, ..] => {
                return Err(
                    self.error(1, &format!("`{}` can stand only within quotes", other.escape_ascii()))
                );
            }
        };
        self.at = start + length;
        Ok((token.unwrap_or_else(|| Token::Id(Id(&self.text[start..self.at]))), span(start, self.at)))
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn error(&self, length: usize, text: &str) -> Box<Diagnostic> {
        error(span(self.at, self.at + length), text)
    }

    #[inline]
    fn skip_blanks(&mut self) -> Parsed<()> {
        loop {
            let rest = self.rest();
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

    /// Visits what stands between each pair of quotes, and returns where the last ends.
    fn quoted(&mut self, mut visit: impl FnMut(&str)) -> Parsed<usize> {
        loop {
            let end = self.at
                + quoted_length(self.rest()).ok_or_else(|| self.error(1, "this quote is never closed"))?;
            visit(&self.text[self.at + 1..end - 1]);
            self.at = end;
            self.skip_blanks()?;
            if !self.rest().starts_with(b"+") {
                return Ok(end);
            }
            let plus = self.error(1, "quoted text must follow this `+`");
            self.at += 1;
            self.skip_blanks()?;
            if !self.rest().starts_with(b"\"") {
                return Err(plus);
            }
        }
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | 0x80..)
}

fn quoted_length(rest: &[u8]) -> Option<usize> {
    let mut end = 1;
    loop {
        end += memchr::memchr2(b'"', b'\\', rest.get(end..)?)?;
        if rest[end] == b'"' {
            return Some(end + 1);
        }
        end += 2;
    }
}

fn html_length(rest: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let last = memchr::memchr2_iter(b'<', b'>', rest).find(|&at| {
        depth += if rest[at] == b'<' { 1 } else { -1 };
        depth == 0
    });
    Some(last? + 1)
}
