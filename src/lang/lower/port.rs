//! `port`, and the messages that stand on one.

use super::{Lowered, Lowerer};
use crate::lang::ast::{self, Item, Name};
use crate::model::{Diagnostic, MOST_PORTS, Message, Port, PortId, Type, Value, Way};

/// What a declaration of a port gives its messages.
#[derive(Clone)]
pub struct Declared {
    first: PortId,
    index: Option<Type>,
    indices: Vec<Value>,
}

impl Lowerer<'_> {
    pub(super) fn ports(&mut self, items: &[Item]) {
        let written = items.iter().filter_map(|item| match item {
            Item::Port { name, index } => Some((name, index.as_ref())),
            _ => None,
        });
        self.reject_repeats(written.clone().map(|(name, _)| name));
        for (name, index) in written {
            let declared = self.port(name, index);
            self.declared_ports.entry(name.text.clone()).or_insert(declared);
        }
    }

    fn port(&mut self, name: &Name, index: Option<&ast::Type>) -> Lowered<Declared> {
        let (ty, first) = (index.map(|it| self.ty(it)).transpose()?, self.model.ports.len());
        let indices: Vec<Value> = match ty.as_ref().zip(index) {
            None => Vec::new(),
            Some((Type::Enum(it), _)) => it.variants.iter().map(|(_, value)| *value).collect(),
            Some((ty @ (Type::Int(_) | Type::Bool), _)) => {
                (ty.range().min..=ty.range().max).take(MOST_PORTS + 1).collect()
            }
            Some((_, written)) => {
                return self.fail(written.span, "a port's index is an enum or a small range of integers");
            }
        };
        if first + indices.len().max(1) > MOST_PORTS {
            let error = Diagnostic::error(format!("this passes the limit of {MOST_PORTS} ports"));
            return Err(self.report(error.at(name.span).help("each value of an index counts as a port")));
        }
        let port = |index| Port { name: name.text.clone(), index, first: first as PortId };
        match &ty {
            Some(ty) => self.model.ports.extend(indices.iter().map(|&it| port(Some(ty.show(it, &[]))))),
            None => self.model.ports.push(port(None)),
        }
        Ok(Declared { first: first as PortId, index: ty, indices })
    }

    pub(super) fn put_on_port(&mut self, message: &mut Message, port: Option<&Name>) -> Lowered<()> {
        if port.is_none() && self.declared_ports.is_empty() {
            return Ok(());
        }
        if message.way != Way::Main {
            return self.fail(message.span, "a model with ports has no `close` and no `via second`");
        }
        let mut known: Vec<String> = self.declared_ports.keys().cloned().collect();
        known.sort();
        let Some(port) = port else {
            let error = Diagnostic::error(format!("`{}` is on no port", message.name)).at(message.span);
            return Err(
                self.report(error.help(format!("add `on {}` after its fields", known.join("` or `on "))))
            );
        };
        let Some(declared) = self.declared_ports.get(&port.text).cloned() else {
            return Err(self.unknown("port", port, known));
        };
        let Declared { first, index, indices } = declared?;
        if let Some(index) = index {
            if message.fields.first().is_none_or(|field| field.ty != index) {
                let text = format!("on `{}`, a message's first field is the port's index", port.text);
                let help = format!("begin its fields with one of the type `{index}`");
                return Err(self.report(Diagnostic::error(text).at(message.span).help(help)));
            }
            if message.is_secret(0) || message.is_unique(0) {
                return self.fail(message.span, "a port's index can be neither `secret` nor `unique`");
            }
        }
        (message.way, message.port_indices) = (Way::Port(first), indices);
        Ok(())
    }
}
