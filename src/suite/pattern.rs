//! A message of which some fields are given, and the others are left open.

use super::Response;
use crate::manual::{arguments, read_argument};
use crate::model::{Message, Store, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// Its index among the model's inputs, or among its outputs.
    pub message: usize,
    /// Zero where it is open.
    pub values: Store,
    /// For each scalar. A field is open as a whole.
    pub is_open: Vec<bool>,
}

impl Pattern {
    /// Secret fields are always left open.
    pub fn new(messages: &[Message], index: usize, values: &Store, is_open: impl Fn(usize) -> bool) -> Self {
        let message = &messages[index];
        let mut pattern =
            Self { message: index, values: Store::zeroed(message.scalars.len()), is_open: Vec::new() };
        for field in &message.fields {
            let scalars = pattern.is_open.len()..pattern.is_open.len() + field.ty.width();
            let is_open = scalars.clone().any(|scalar| is_open(scalar) || message.is_secret(scalar));
            pattern.is_open.resize(scalars.end, is_open);
            for scalar in scalars.filter(|_| !is_open) {
                pattern.values.set(scalar, &message.literal(values, scalar));
            }
        }
        pattern
    }

    /// Reads `(1, _, "text")`. No error quotes a value, since that may be a secret.
    pub fn read(messages: &[Message], index: usize, text: &str) -> Result<Self, String> {
        let Message { name, fields, scalars, .. } = &messages[index];
        let texts = if text.is_empty() { Some(Vec::new()) } else { arguments(text) };
        let texts = texts.filter(|it| it.len() == fields.len()).ok_or_else(|| {
            let names: Vec<&str> = fields.iter().map(|it| it.name.as_str()).collect();
            format!("write it as `{name}({})`", names.join(", "))
        })?;
        let (mut values, mut is_open) = (Store::zeroed(scalars.len()), Vec::new());
        for (text, field) in texts.into_iter().zip(fields) {
            if text != "_" {
                read_argument(text, &field.ty, &mut values, is_open.len())
                    .map_err(|problem| format!("`{}` of `{name}` {problem}", field.name))?;
            }
            is_open.resize(is_open.len() + field.ty.width(), text == "_");
        }
        Ok(Self::new(messages, index, &values, |scalar| is_open[scalar]))
    }

    pub fn is_complete(&self) -> bool {
        !self.is_open.contains(&true)
    }

    pub fn given(&self) -> impl Iterator<Item = usize> {
        (0..self.is_open.len()).filter(|&scalar| !self.is_open[scalar])
    }

    pub fn matches(&self, message: usize, fields: &Store) -> bool {
        let is_same = |at: usize| {
            self.values.values[at] == fields.values[at]
                && (self.values.blob(at).is_empty() || self.values.blob(at) == fields.blob(at))
        };
        self.message == message && self.given().all(is_same)
    }

    /// Each field's value in full, or `None` if it is open.
    pub fn arguments(&self, messages: &[Message]) -> Vec<Option<String>> {
        let (message, mut next) = (&messages[self.message], 0);
        let mut scalar = |at: usize| match &message.scalars[at] {
            Type::Bytes { .. } => format!("\"{}\"", self.values.blob(at).escape_ascii()),
            Type::Duration => format!("{}ns", self.values.values[at]),
            ty => ty.show(self.values.values[at], &[]),
        };
        let argument = |field: &crate::model::Field| {
            let is_open = field.ty.width() > 0 && self.is_open[next];
            Some(field.ty.show_nested(&mut next, &mut scalar)).filter(|_| !is_open)
        };
        message.fields.iter().map(argument).collect()
    }

    /// What follows the message's name: `(1, _)`, or nothing.
    pub fn brackets(&self, messages: &[Message]) -> String {
        let texts: Vec<_> = self.arguments(messages).into_iter().map(|it| it.unwrap_or("_".into())).collect();
        if texts.is_empty() { String::new() } else { format!("({})", texts.join(", ")) }
    }

    pub fn show(&self, messages: &[Message]) -> String {
        messages[self.message].name.clone() + &self.brackets(messages)
    }
}

impl Response {
    /// Whether it is what was heard: `count` outputs, of which `fits` tells whether one fits a pattern. Those that
    /// are `is_optional` need not be listed.
    pub fn describes(
        &self,
        count: usize,
        mut fits: impl FnMut(&Pattern, usize) -> bool,
        is_optional: impl Fn(usize) -> bool,
    ) -> bool {
        let mut left: smallvec::SmallVec<[&Pattern; 8]> = self.outputs.iter().collect();
        if self.is_unordered {
            // An open field must not take the output that a given one needs.
            left.sort_by_key(|it| std::cmp::Reverse(it.given().count()));
        }
        let is_listed = |index: usize| {
            let reach = if self.is_unordered { left.len() } else { 1 };
            let found = left.iter().take(reach).position(|pattern| fits(pattern, index));
            found.map(|at| left.remove(at)).is_some() || is_optional(index)
        };
        (0..count).all(is_listed) && left.is_empty()
    }
}
