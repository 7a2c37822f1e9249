//! The key, the messages, and the refinements that group inputs.

use super::body::Body;
use super::{Lowered, Lowerer};
use crate::lang::Reported;
use crate::lang::ast::{self, Item, Name};
use crate::model::{Diagnostic, Field, InputId, Message, Part, Refinement, Type};
use crate::time::Nanos;

const MOST_PARTS: usize = 32;

impl<'a> Lowerer<'a> {
    pub(super) fn messages(&mut self, items: &'a [Item]) {
        self.is_little_endian = self.says_little_endian(items);
        let key_is_sound = self.keys(items).is_ok();
        let ignored = items.iter().flat_map(|item| match item {
            Item::Ignore { names, is_after_end } => names.iter().map(|name| (name, *is_after_end)).collect(),
            _ => Vec::new(),
        });
        let ignored: Vec<(&Name, bool)> = ignored.collect();
        for is_input in [true, false] {
            let written = items.iter().filter_map(|item| match item {
                Item::Message(message) if message.is_input == is_input => Some(message),
                _ => None,
            });
            self.reject_repeats(written.clone().map(|message| &message.name));
            for message in written {
                let is_ignored = !is_input
                    && ignored.iter().any(|(it, is_after_end)| it.text == message.name.text && !is_after_end);
                let lowered = self.declare_message(message, key_is_sound, is_ignored);
                let all = if is_input { &mut self.model.inputs } else { &mut self.model.outputs };
                let index = lowered.map(|lowered| all.push(lowered)).map(|()| all.len() - 1);
                self.message_ids.entry((is_input, message.name.text.clone())).or_insert(index);
            }
        }
        self.reject_lookalike_outputs();
        for (name, is_after_end) in ignored {
            if let Ok(index) = self.message(name, false) {
                let output = &mut self.model.outputs[index];
                *(if is_after_end { &mut output.is_ignored_after_end } else { &mut output.ignored }) = true;
            }
        }
    }

    fn says_little_endian(&mut self, items: &[Item]) -> bool {
        let mut orders =
            items.iter().filter_map(|item| if let Item::Endian(it) = item { Some(it) } else { None });
        let Some(first) = orders.next() else { return false };
        if let Some(other) = orders.find(|other| other.text != first.text) {
            let error = Diagnostic::error("a model has one byte order").at(other.span);
            self.report(error.label(first.span, "set here before"));
        }
        first.text == "little"
    }

    fn declare_message(
        &mut self,
        written: &'a ast::Message,
        key_is_sound: bool,
        is_ignored: bool,
    ) -> Lowered<Message> {
        let keys = self.key_names();
        if let Some(field) = written.fields.iter().find(|field| keys.contains(&field.name.text)) {
            return self
                .fail(field.name.span, "every message carries the key, so it is not listed as a field");
        }
        let fields: Vec<Field> =
            self.fields(&written.fields)?.into_iter().map(|(name, ty)| Field { name, ty }).collect();
        let mut message = Message {
            name: written.name.text.clone(),
            scalars: fields.iter().flat_map(|field| field.ty.scalars()).collect(),
            secret: fields
                .iter()
                .zip(&written.marks)
                .flat_map(|(it, marks)| {
                    (0..it.ty.width()).map(|at| marks.is_secret && (at > 0 || it.ty.as_optional().is_none()))
                })
                .collect(),
            fields,
            span: written.name.span,
            way: written.way,
            lacks_key: written.lacks_key,
            ..Message::default()
        };
        if written.lacks_key && !(written.is_input || is_ignored) {
            return self
                .fail(message.span, "an output without a key finds no session, so it must be ignored");
        }
        let _ = self.sources_of_fields(&mut message, written);
        let is_placed = self.put_on_port(&mut message, written.port.as_ref()).is_ok();
        // A wrong layout leaves the fields usable, so the handlers are still checked.
        if let Some(pieces) = written.layout.as_ref().filter(|_| key_is_sound && is_placed) {
            message.layout = self.layout(&message, pieces).ok();
        }
        if let Some(tree) = message.layout.as_ref().and_then(|it| it.tree.as_ref()) {
            super::longest::narrow(&tree.0, &mut message.scalars);
        }
        Ok(message)
    }

    /// The index of an input or of an output.
    pub(super) fn message(&mut self, name: &Name, is_input: bool) -> Lowered<usize> {
        let (inputs, outputs) = (&self.model.inputs, &self.model.outputs);
        let (wanted, others) = if is_input { (inputs, outputs) } else { (outputs, inputs) };
        if let Some(index) = self.message_ids.get(&(is_input, name.text.clone())) {
            return *index;
        }
        if self.has_given_up() {
            return Err(Reported);
        }
        let (what, other_way) = if is_input { ("input", "output") } else { ("output", "input") };
        if let Some(other) = others.iter().find(|message| message.name == name.text) {
            let error = Diagnostic::error(format!("`{}` is an {other_way}, not an {what}", name.text));
            return Err(self.report(error.at(name.span).label(other.span, "declared here")));
        }
        if is_input && self.model.refinements.iter().any(|it| it.name == name.text) {
            let error = Diagnostic::error(format!("`{}` is a refinement, not an input", name.text));
            return Err(self.report(error.at(name.span).help("name the inputs that it is made of")));
        }
        let timers = if is_input { self.timer_names() } else { Vec::new() };
        let known = wanted.iter().map(|message| message.name.clone()).chain(timers).collect();
        Err(self.unknown(what, name, known))
    }

    pub(super) fn refinements(&mut self, items: &'a [Item]) {
        let written = items.iter().filter_map(|item| match item {
            Item::Refine(it) => Some((it, false)),
            Item::Reset(it) => Some((it, true)),
            _ => None,
        });
        self.reject_repeats(written.clone().map(|(it, _)| &it.name));
        for (refinement, is_reset) in written {
            match self.in_body(Body::default(), |this| this.refinement(refinement, is_reset)).0 {
                Ok(lowered) if is_reset => self.model.reset = Some(lowered),
                lowered => self.model.refinements.extend(lowered),
            }
        }
    }

    fn refinement(&mut self, written: &'a ast::Refinement, is_reset: bool) -> Lowered<Refinement> {
        let span = written.name.span;
        if is_reset && !written.parameters.is_empty() {
            return self.fail(span, "`reset` takes no parameters");
        }
        let parameters = self.parameters(&written.parameters)?.iter().flat_map(Type::scalars).collect();
        let mut parts = Vec::new();
        let mut after = Nanos::ZERO;
        self.each(&written.parts, |this, part| match part {
            ast::Part::After(spacing)
                if parts.is_empty() || matches!(written.parts.last(), Some(ast::Part::After(_))) =>
            {
                this.fail(spacing.span, "`after` stands between two inputs")
            }
            ast::Part::After(spacing) => {
                this.constant_duration(spacing).map(|it| after = (after + it).min(Nanos::LONGEST))
            }
            ast::Part::Send(name, arguments) => {
                let input = InputId::new(this.message(name, true)?);
                if !this.model.input(input).unique.is_empty() {
                    return this
                        .fail(name.span, "an input with a `unique` field is only ever sent by itself");
                }
                let types: Vec<Type> =
                    this.model.input(input).fields.iter().map(|field| field.ty.clone()).collect();
                let arguments = this.arguments(name, arguments, &types, name.span)?;
                parts.push(Part { input, arguments, after: std::mem::take(&mut after) });
                Ok(())
            }
        })?;
        if !(1..=MOST_PARTS).contains(&parts.len()) {
            return self.fail(span, format!("this must hold from 1 to {MOST_PARTS} inputs"));
        }
        Ok(Refinement { name: written.name.text.clone(), parameters, parts, span })
    }
}
