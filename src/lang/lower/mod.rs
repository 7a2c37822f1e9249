//! Checks the syntax tree and lowers it to a [`Model`]: loops unrolled, structs and arrays flattened.

mod body;
mod built_in;
mod deviation;
mod directive;
mod expr;
mod form;
mod function;
mod head;
mod key;
mod layout;
mod list;
mod longest;
mod lookalike;
mod machine;
mod members;
mod message;
mod method;
mod names;
mod observer;
mod operator;
mod optional;
mod output;
mod outside;
mod pattern;
mod piece;
mod port;
mod stmt;
mod table;
mod timer;
mod transport;
mod types;

use std::collections::HashMap;
use std::sync::Arc;

use self::body::Body;
use self::names::{Binding, Global};
use super::ast::{self, Item, Name};
use super::literal::Literal;
use super::{MOST_ERRORS, Reported, World, parse};
use crate::model::{
    Counter, CounterId, Diagnostic, Expr, IntType, Model, OutcomeId, Range, SignalId, Sources, Span, StateId,
    Tag, TagId, Type, Value,
};
use crate::time::Nanos;

type Lowered<T> = Result<T, Reported>;

/// A value as its scalars. An integer's type is narrowed to what is known of its range.
#[derive(Clone, Debug)]
struct Typed {
    ty: Type,
    scalars: Vec<Expr>,
}

impl Typed {
    fn scalar(ty: Type, expr: Expr) -> Self {
        Self { ty, scalars: vec![expr] }
    }

    fn literal(value: Value) -> Self {
        Self::scalar(Type::Int(IntType::literal(Range::only(value))), Expr::Const(value))
    }

    fn cost(&self) -> usize {
        self.scalars.iter().map(Expr::cost).fold(0, usize::saturating_add)
    }

    fn into_expr(mut self) -> Expr {
        self.scalars.pop().unwrap_or(Expr::FALSE)
    }
}

struct Lowerer<'a> {
    model: Model,
    world: World<'a>,
    errors: &'a mut Vec<Diagnostic>,
    /// Constants, types and functions, which are lowered when first used so that their order is free.
    declared: HashMap<&'a str, (&'a Name, &'a Item)>,
    /// `None` while a declaration is being lowered.
    resolved: HashMap<&'a str, Option<Lowered<Global>>>,
    defines: HashMap<String, ast::Expr>,
    /// For each name of a variant, the enums that have it.
    enums_by_variant: HashMap<&'a str, Vec<&'a Name>>,
    /// The index of each input (`true`) and output. Uses of one that had an error are not checked.
    message_ids: HashMap<(bool, String), Lowered<usize>>,
    declared_ports: HashMap<String, Lowered<port::Declared>>,
    outcome_ids: HashMap<String, OutcomeId>,
    tag_ids: HashMap<String, TagId>,
    state_ids: HashMap<String, StateId>,
    signal_ids: HashMap<&'a str, SignalId>,
    outsides: Vec<members::Outside<'a>>,
    /// Which of several machines is being lowered, and where its locals begin.
    member: Option<usize>,
    first_local: usize,
    series_ids: HashMap<String, usize>,
    /// The type of each of the model's key parts.
    key_types: Vec<Type>,
    is_little_endian: bool,
    /// What has been taken from the environment and from files.
    fetched: HashMap<String, Arc<[u8]>>,
    body: Body<'a>,
    depth: usize,
    work: usize,
}

pub fn model(items: &[Item], world: World<'_>, sources: Sources, errors: &mut Vec<Diagnostic>) -> Model {
    let tags = vec![Tag::wait()];
    let mut lowerer = Lowerer {
        model: Model { sources, tags, ..Model::default() },
        world,
        errors,
        declared: HashMap::new(),
        resolved: HashMap::new(),
        defines: HashMap::new(),
        enums_by_variant: HashMap::new(),
        message_ids: HashMap::new(),
        declared_ports: HashMap::new(),
        outcome_ids: HashMap::new(),
        tag_ids: HashMap::from([("wait".to_owned(), TagId::WAIT)]),
        state_ids: HashMap::new(),
        signal_ids: HashMap::new(),
        outsides: Vec::new(),
        member: None,
        first_local: 0,
        series_ids: HashMap::new(),
        key_types: Vec::new(),
        is_little_endian: false,
        fetched: HashMap::new(),
        body: Body::default(),
        depth: 0,
        work: 0,
    };
    lowerer.declare(items);
    lowerer.define(&world.overrides.constants);
    lowerer.resolve_all(items);
    lowerer.ports(items);
    lowerer.messages(items);
    lowerer.transport(items);
    lowerer.refinements(items);
    lowerer.counters(items);
    lowerer.machines(items);
    lowerer.directives(items);
    lowerer.weights(items, &world.overrides.weights);
    lowerer.check_waivers();
    lowerer.model
}

pub fn set_weight(tags: &mut [Tag], name: &str, weight: f64) -> Result<(), Box<Diagnostic>> {
    const HEAVIEST: f64 = 1e9;
    let error = match tags.iter_mut().find(|tag| tag.name == name) {
        Some(tag) if (0.0..=HEAVIEST).contains(&weight) => {
            tag.weight = weight;
            return Ok(());
        }
        Some(_) => Diagnostic::error(format!("a weight must lie between 0 and {HEAVIEST}")),
        None => Diagnostic::error(format!("no handler is tagged `{name}`"))
            .suggest(name, tags.iter().map(|tag| tag.name.as_str())),
    };
    Err(error.into())
}

impl<'a> Lowerer<'a> {
    fn report(&mut self, error: Diagnostic) -> Reported {
        if !self.has_given_up() {
            self.errors.push(error);
        }
        Reported
    }

    fn has_given_up(&self) -> bool {
        self.errors.len() >= MOST_ERRORS || self.work > body::MOST_WORK
    }

    fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Lowered<T> {
        Err(self.report(Diagnostic::error(message).at(span)))
    }

    fn define(&mut self, constants: &[(String, String)]) {
        for (name, value) in constants {
            let text = format!("{name}={value}");
            let file = self.model.sources.add("-D", &text);
            let span = Span { file, start: 0, end: name.len() as u32 };
            let Some((_, Item::Const { value: default, .. })) = self.declared.get(name.as_str()) else {
                let known = self.declared.iter().filter(|(_, (_, item))| matches!(item, Item::Const { .. }));
                let error = Diagnostic::error(format!("the model has no constant `{name}`")).at(span);
                self.report(error.suggest(name, known.map(|(name, _)| *name)));
                continue;
            };
            let is_text = matches!(default.kind, ast::ExprKind::Literal(Literal::Bytes { .. }));
            let parsed = if is_text && !value.ends_with('"') {
                // The shell has taken the quotes.
                let literal = Literal::Bytes { text: true, bytes: value.clone().into_bytes() };
                Ok(ast::Expr { kind: ast::ExprKind::Literal(literal), span })
            } else {
                parse::value(file, &text, name.len() + 1, self.errors)
            };
            self.defines.extend(parsed.map(|value| (name.clone(), value)));
        }
    }

    fn counters(&mut self, items: &'a [Item]) {
        for item in items {
            if let Item::Counter { field, start } = item {
                let id = CounterId::new(self.model.counters.len());
                let counter = self.counter(field, start.as_ref());
                let binding = counter.map(|counter| self.model.counters.push(counter));
                self.bind(&field.name, binding.map(|()| Binding::Counter(id)));
            }
        }
    }

    fn counter(&mut self, field: &ast::Field, start: Option<&ast::Expr>) -> Lowered<Counter> {
        let ty = self.ty(&field.ty)?;
        if !matches!(ty, Type::Int(_)) {
            return self.fail(field.ty.span, "a counter must be an integer");
        }
        let start = match start {
            Some(start) if start.is_word("unknown") => ty.range(),
            Some(start) => Range::only(self.constant_as(start, &ty)?),
            None => Range::only(ty.first_value()),
        };
        Ok(Counter { name: field.name.text.clone(), range: ty.range(), start, span: field.name.span })
    }

    fn weights(&mut self, items: &[Item], overrides: &[(String, f64)]) {
        for item in items {
            let Item::Weights(weights) = item else { continue };
            for (tag, weight) in weights {
                let weight = match self.decimal(weight) {
                    Some(decimal) => Ok(decimal),
                    None => self.constant_as(weight, &Type::unsigned(32)).map(|whole| whole as f64),
                };
                if let Ok(weight) = weight {
                    self.set_weight(&tag.text, weight, tag.span);
                }
            }
        }
        for (tag, weight) in overrides {
            let file = self.model.sources.add("--weight", &format!("{tag}={weight}"));
            self.set_weight(tag, *weight, Span { file, start: 0, end: tag.len() as u32 });
        }
    }

    fn set_weight(&mut self, name: &str, weight: f64, span: Span) {
        if !self.has_given_up()
            && let Err(error) = set_weight(&mut self.model.tags, name, weight)
        {
            self.report(error.at(span));
        }
    }

    fn constant_as(&mut self, expr: &ast::Expr, ty: &Type) -> Lowered<Value> {
        let value = self.expr_as(expr, ty)?;
        Ok(self.require_constant(value, expr.span)?.into_expr().constant().unwrap_or(0))
    }

    fn constant_integer(&mut self, expr: &ast::Expr) -> Lowered<Value> {
        self.constant_as(expr, &Type::Int(IntType::new(0, false)))
    }

    fn constant_duration(&mut self, expr: &ast::Expr) -> Lowered<Nanos> {
        self.constant_as(expr, &Type::Duration).map(|value| Nanos(value as i64))
    }

    fn require_constant(&mut self, value: Typed, span: Span) -> Lowered<Typed> {
        if let Some(scalar) = value.scalars.iter().find(|it| !it.is_literal()) {
            self.reject_certain_fault(scalar)?;
            return self.fail(span, "this must be a constant");
        }
        Ok(value)
    }

    /// An expression without registers that did not fold breaks one of its checks every time.
    fn reject_certain_fault(&mut self, expr: &Expr) -> Lowered<()> {
        if expr.reads(&|_| true) {
            return Ok(());
        }
        let mut store = crate::model::Store::default();
        let mut evaluator = crate::model::Evaluator::new(&mut store);
        evaluator.value(expr);
        evaluator.finish().map_err(|fault| self.report(fault.diagnostic()))
    }
}
