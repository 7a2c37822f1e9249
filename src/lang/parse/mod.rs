//! A recursive-descent parser that always returns what it could read, with a list of errors.

mod directive;
mod expr;
mod item;
mod layout;
mod machine;
mod transport;

use super::ast::{Expr, Item, Name};
use super::token::{Kind, Token, tokens};
use super::{MOST_ERRORS, Reported};
use crate::model::{Diagnostic, Span};

/// How deep blocks, types and expressions may nest. Each operator of a chain counts as a level.
const DEEPEST: usize = 128;

type Parsed<T> = Result<T, Reported>;

pub fn file(file: u32, source: &str, errors: &mut Vec<Diagnostic>) -> Vec<Item> {
    let mut parser = Parser::new(file, source, errors);
    let mut items = Vec::new();
    while parser.peek().kind != Kind::End {
        items.extend(parser.recovering(Parser::item));
    }
    items
}

/// Parses the value of a `-D` option, which begins at byte `from`.
pub fn value(file: u32, source: &str, from: usize, errors: &mut Vec<Diagnostic>) -> Parsed<Expr> {
    let mut parser = Parser::new(file, source, errors);
    parser.at =
        parser.tokens.partition_point(|token| token.kind != Kind::End && token.span.bytes().start < from);
    let value = parser.expr()?;
    if parser.peek().kind == Kind::End { Ok(value) } else { Err(parser.expected("the end of the value")) }
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    at: usize,
    depth: usize,
    /// False in a condition, where `{` opens the block and not a struct.
    structs_allowed: bool,
    errors: &'a mut Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    fn new(file: u32, source: &'a str, errors: &'a mut Vec<Diagnostic>) -> Self {
        Self { tokens: tokens(file, source, errors), at: 0, depth: 0, structs_allowed: true, errors }
    }

    fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn ahead(&self, count: usize) -> Token<'a> {
        self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    fn bump(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    /// The span from `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].span)
    }

    fn sees(&self, text: &str) -> bool {
        self.peek().text == text
    }

    fn sees_any(&self, texts: &[&str]) -> bool {
        texts.contains(&self.peek().text)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.sees(text);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// A missing `;` is reported where it belongs. Before a word or a `}`, parsing goes on as if it were there.
    fn semicolon(&mut self) -> Parsed<()> {
        if self.eat(";") {
            return Ok(());
        }
        let last = self.tokens[self.at - 1].span;
        let reported = self.report(Diagnostic::error("expected `;`").label(last, "add `;` after this"));
        if self.peek().kind == Kind::Word || self.sees("}") { Ok(()) } else { Err(reported) }
    }

    fn name(&mut self) -> Parsed<Name> {
        if self.peek().kind != Kind::Word {
            return Err(self.expected("a name"));
        }
        let token = self.bump();
        Ok(Name { text: token.text.to_owned(), span: token.span })
    }

    fn after<T>(&mut self, text: &str, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.eat(text).then(|| parse(self)).transpose()
    }

    /// Items with commas between them, up to and including `close`.
    fn list<T>(&mut self, close: &str, mut parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.with_structs(true, &mut parse)?);
            if !self.eat(",") && !self.sees(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn separated<T>(&mut self, by: &str, mut parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![parse(self)?];
        while self.eat(by) {
            items.push(parse(self)?);
        }
        Ok(items)
    }

    /// `{ … }`, in which one member's error does not hide the next one's. The `outer` keywords cannot
    /// stand inside, so they show where a `}` was forgotten.
    fn braces<T>(
        &mut self,
        outer: &[&str],
        mut member: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let open = self.peek().span;
        self.expect("{")?;
        let (mut members, mut is_cut_short) = (Vec::new(), false);
        while !self.eat("}") {
            if self.peek().kind == Kind::End {
                // An error at the end has ended the outer blocks too.
                return Err(match is_cut_short {
                    true => Reported,
                    false => self.report(Diagnostic::error("this `{` is never closed").at(open)),
                });
            }
            if self.sees_any(outer) && self.ahead(1).kind == Kind::Word {
                let error = Diagnostic::error("a `}` is missing").label(self.peek().span, "before this");
                self.report(error.label(open, "this is still open"));
                break;
            }
            let parsed = self.recovering(|parser| parser.nested(&mut member));
            is_cut_short = parsed.is_none();
            members.extend(parsed);
        }
        Ok(members)
    }

    /// After an error, skips to the end of the declaration or statement that had it.
    fn recovering<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Option<T> {
        let start = self.at;
        let parsed = self.with_structs(true, parse).ok();
        if parsed.is_none() && self.peek().kind != Kind::End {
            let failed_at = self.at;
            self.at = start;
            let mut open = 0;
            while self.peek().kind != Kind::End && !(open == 0 && self.sees("}") && self.at > start) {
                let text = self.bump().text;
                open = (open + i32::from(text == "{") - i32::from(text == "}")).max(0);
                let goes_on = self.sees("else") || self.sees("or") || self.sees(";");
                if open == 0 && self.at > failed_at && (text == ";" || text == "}" && !goes_on) {
                    break;
                }
            }
        }
        parsed
    }

    fn with_structs<T>(&mut self, allowed: bool, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let before = std::mem::replace(&mut self.structs_allowed, allowed);
        let parsed = parse(self);
        self.structs_allowed = before;
        parsed
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let before = self.depth;
        let parsed = self.deepen().and_then(|()| parse(self));
        self.depth = before;
        parsed
    }

    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth <= DEEPEST {
            return Ok(());
        }
        let error = Diagnostic::error(format!("this nests deeper than the limit of {DEEPEST} levels"));
        Err(self.report(error.at(self.peek().span)))
    }

    fn expected(&mut self, what: &str) -> Reported {
        self.expected_one_of(what, &[])
    }

    fn expected_one_of(&mut self, what: &str, keywords: &[&str]) -> Reported {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end".to_owned(),
            Kind::Text => "a text".to_owned(),
            _ => format!("`{}`", token.text),
        };
        let mut error = Diagnostic::error(format!("expected {what}, found {found}")).at(token.span);
        match (what, token.text) {
            ("`{`", "=") => error = error.help("compare with `==`"),
            (_, "and" | "or") => error = error.help("join conditions with `&&` and `||`"),
            (_, "const" | "fn" | "enum" | "struct") if keywords.contains(&"state") => {
                error = error.help("declare it outside the machine")
            }
            _ => {}
        }
        self.report(error.suggest(token.text, keywords.iter().copied()))
    }

    fn report(&mut self, error: Diagnostic) -> Reported {
        let follows_unreadable = self.tokens[self.at.saturating_sub(1)].kind == Kind::Unreadable;
        if self.errors.len() >= MOST_ERRORS {
            self.at = self.tokens.len() - 1;
        } else if self.peek().kind != Kind::Unreadable && !follows_unreadable {
            self.errors.push(error);
        }
        Reported
    }
}
