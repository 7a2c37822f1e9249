//! Takes the values of secrets out of a model's text. Each gives way to a stand-in of its own length and kind, so
//! spans hold and the text still compiles.

use std::ops::Range;

use super::ast::Item;
use super::literal::{self, Literal};
use super::token::{Kind, Token, tokens};
use crate::model::{Diagnostic, Expr, Model, Origin, Span};

/// What is secret in the text of one model.
pub(super) struct Secrets<'a> {
    /// The name of each `secret const`, and where its value stands.
    constants: Vec<(&'a str, Span)>,
    /// Literals that are secret wherever they stand.
    values: Vec<Expr>,
}

impl<'a> Secrets<'a> {
    pub fn declared(items: &'a [Item], origin: &Origin) -> Self {
        let constant = |item: &'a Item| match item {
            Item::Const { name, value, is_secret: true, .. } => Some((name.text.as_str(), value.span)),
            _ => None,
        };
        let constants: Vec<_> = items.iter().filter_map(constant).collect();
        let mut values = Vec::new();
        for (name, span) in &constants {
            let given = origin.constants.iter().filter(|(it, _)| it == name).map(|(_, value)| value.as_str());
            values.extend(given.clone().map(unquoted));
            for text in given.chain([&origin.files[span.file as usize].text[span.bytes()]]) {
                values.extend(tokens(0, text, &mut Vec::new()).iter().filter_map(value_of));
            }
        }
        values.retain(Expr::is_telling);
        Self { constants, values }
    }

    /// Marks all that is secret in the model, and clears the texts that it keeps and the errors about it.
    pub fn hide(mut self, model: &mut Model, errors: &mut [Diagnostic]) {
        model.secret_values.extend(self.values);
        if errors.is_empty() {
            model.spread_secrets();
            model.hide_secret_tasks();
        }
        self.values = model.secret_values.clone();
        let taken = self.withhold(&mut model.origin);
        let Origin { files, constants, secrets_from, withheld_constants, .. } = &model.origin;
        if secrets_from.is_some() || !withheld_constants.is_empty() {
            let given = constants.iter().map(|(name, value)| format!("{name}={value}"));
            let texts: Vec<String> = files.iter().map(|file| file.text.clone()).chain(given).collect();
            model.sources.edit(|number, text| {
                texts
                    .get(number)
                    .filter(|it| it.len() == text.len())
                    .cloned()
                    .unwrap_or_else(|| replaced(text, &taken))
            });
        }
        errors.iter_mut().for_each(|error| error.message = replaced(&error.message, &taken));
    }

    /// Puts stand-ins into `origin`. Returns each text that was taken out, with its stand-in.
    fn withhold(&self, origin: &mut Origin) -> Vec<(String, String)> {
        let mut taken = Vec::new();
        if self.constants.is_empty() && self.values.is_empty() {
            return taken;
        }
        for (name, value) in &mut origin.constants {
            let is_declared = self.constants.iter().any(|(it, _)| it == name);
            let before = taken.len();
            let mut text = self.without_literals(0, value, |_| is_declared, &mut taken);
            let is_bare =
                !value.starts_with('[') && !value.ends_with(['"', '}']) && literal::number(value).is_err();
            if is_bare && is_declared || taken.len() == before && self.values.contains(&unquoted(value)) {
                text = if is_bare { "*".repeat(value.len()) } else { number_stand_in(value) };
                taken.push((value.clone(), text.clone()));
            }
            if taken.len() > before {
                origin.withheld_constants.push(name.clone());
                *value = text;
            }
        }
        let given = taken.len();
        for (number, file) in (0..).zip(&mut origin.files) {
            let is_declared = |it: Span| {
                self.constants
                    .iter()
                    .any(|(_, span)| span.file == it.file && span.bytes().contains(&it.bytes().start))
            };
            file.text = self.without_literals(number, &file.text, is_declared, &mut taken);
        }
        if taken.len() > given {
            origin.secrets_from = std::path::absolute(&origin.files[0].path).ok();
        }
        taken.retain(|(text, _)| text.len() >= 4);
        origin.files.iter_mut().for_each(|file| clear_comments(&mut file.text, &taken));
        taken
    }

    fn without_literals(
        &self,
        file: u32,
        text: &str,
        is_declared: impl Fn(Span) -> bool,
        taken: &mut Vec<(String, String)>,
    ) -> String {
        let mut clean = text.to_owned();
        for token in tokens(file, text, &mut Vec::new()) {
            let is_secret =
                is_declared(token.span) || value_of(&token).is_some_and(|it| self.values.contains(&it));
            let (part, stand_in) = match token.kind {
                Kind::Number if is_secret => (token.span.bytes(), number_stand_in(token.text)),
                Kind::Text if is_secret => {
                    let inner = between_quotes(&token);
                    (inner.clone(), text_stand_in(&text[inner]))
                }
                _ => continue,
            };
            clean.replace_range(part.clone(), &stand_in);
            taken.push((text[part].to_owned(), stand_in));
        }
        clean
    }
}

fn clear_comments(text: &mut String, taken: &[(String, String)]) {
    let spans: Vec<_> = tokens(0, text, &mut Vec::new()).iter().map(|it| it.span.bytes()).collect();
    let mut from = 0;
    for span in spans {
        let gap = from..span.start.max(from);
        let clean = replaced(&text[gap.clone()], taken);
        text.replace_range(gap, &clean);
        from = span.end;
    }
}

fn replaced(text: &str, taken: &[(String, String)]) -> String {
    taken.iter().fold(text.to_owned(), |text, (secret, stand_in)| text.replace(secret, stand_in))
}

fn value_of(token: &Token<'_>) -> Option<Expr> {
    let literal = match token.kind {
        Kind::Number => literal::number(token.text),
        Kind::Text => literal::text(token.text),
        _ => return None,
    };
    match literal.ok()? {
        Literal::Int(value) => Some(Expr::Const(value)),
        Literal::Bytes { bytes, .. } => Some(Expr::Bytes(bytes.into())),
        Literal::Decimal(_) | Literal::Duration(_) => None,
    }
}

/// A value from the command line, if it is text whose quotes the shell has taken.
fn unquoted(value: &str) -> Expr {
    Expr::Bytes(value.as_bytes().into())
}

fn between_quotes(token: &Token<'_>) -> Range<usize> {
    let Range { start, end } = token.span.bytes();
    start + 1 + usize::from(token.text.starts_with('b'))..end - 1
}

/// The least number with as many digits, which is the likeliest to fit the same type.
fn number_stand_in(number: &str) -> String {
    let is_based = number.starts_with('0') && number[1..].starts_with(['x', 'X', 'b', 'o']);
    let (base, digits) = number.split_at(if is_based { 2 } else { 0 });
    let mut next = '1';
    let is_digit = |c: char| c.is_ascii_digit() || is_based && c.is_ascii_hexdigit();
    let digits = digits.chars().map(|c| if is_digit(c) { std::mem::replace(&mut next, '0') } else { c });
    base.chars().chain(digits).collect()
}

fn text_stand_in(text: &str) -> String {
    let (mut rest, mut stand_in) = (text.as_bytes(), String::new());
    while !rest.is_empty() {
        let piece = match rest {
            [b'\\', b'x', _, _, ..] => r"\x00",
            [b'\\', _, ..] => r"\0",
            _ => "*",
        };
        stand_in += piece;
        rest = &rest[piece.len()..];
    }
    stand_in
}
