//! What an input's pattern binds, and what it requires.

use super::names::{Binding, Global};
use super::operator::equal;
use super::{Lowered, Lowerer, Typed};
use crate::lang::ast::{self, FieldPattern, Name, Pattern};
use crate::model::{Compare, Expr, InputId, Reg, Span, Trigger, Type};

impl<'a> Lowerer<'a> {
    /// The name that a pattern binds. A constant or a variant is compared instead, and so is every name with
    /// a capital, lest a misspelt variant match everything.
    pub(super) fn new_name(&mut self, pattern: &'a ast::Expr) -> Option<&'a Name> {
        let name = pattern.as_name()?;
        let is_value = name.text.starts_with(char::is_uppercase)
            || matches!(self.global(name), Some(Ok(Global::Const(_))))
            || !self.enums_with(&name.text).is_empty()
            || name.text.parse::<bool>().is_ok();
        (!is_value).then_some(name)
    }

    /// Names the fields of the input, and returns the condition that the pattern's values make.
    pub(super) fn bind_fields(&mut self, input: InputId, pattern: &'a Pattern) -> Lowered<Expr> {
        let types: Vec<Type> = self.model.input(input).fields.iter().map(|field| field.ty.clone()).collect();
        self.bind_typed(&types, pattern)
    }

    pub(super) fn bind_typed(&mut self, types: &[Type], pattern: &'a Pattern) -> Lowered<Expr> {
        let places = self.each(types, |this, ty| this.allocate(ty, pattern.name.span))?;
        let Some(fields) = &pattern.fields else { return Ok(Expr::TRUE) };
        self.require_count(&pattern.name, fields.len(), places.len(), pattern.name.span)?;
        self.each(fields.iter().zip(places), |this, (field, place)| this.bind_field(field, place.read()))
            .map(Expr::all)
    }

    fn bind_field(&mut self, alternatives: &'a [FieldPattern], field: Typed) -> Lowered<Expr> {
        if let [FieldPattern::Value(only)] = alternatives {
            let inside = super::optional::some_of(only).zip(field.split_optional());
            let (pattern, (holds, value)) = inside.unwrap_or((only, (Expr::TRUE, field.clone())));
            if let Some(name) = self.new_name(pattern) {
                self.bind(name, Ok(Binding::Value(value)));
                return Ok(holds);
            }
        }
        let misses = self.each(alternatives, |this, it| this.matches(it, &field).map(Expr::negated))?;
        Ok(Expr::all(misses).negated())
    }

    /// The tester fills in a `unique` field last, when the handler has been chosen.
    pub(super) fn reject_unique_reads(&mut self, trigger: Trigger, guard: &Expr, span: Span) -> Lowered<()> {
        let (Trigger::Input(input), first) = (trigger, self.model.machine.variables.len()) else {
            return Ok(());
        };
        let is_unique =
            |reg: Reg| reg.index().checked_sub(first).is_some_and(|it| self.model.input(input).is_unique(it));
        if guard.reads(&is_unique) {
            return self.fail(span, "neither a pattern nor a guard can test a `unique` field");
        }
        Ok(())
    }

    fn matches(&mut self, pattern: &FieldPattern, field: &Typed) -> Lowered<Expr> {
        let range = match pattern {
            FieldPattern::Range(range) => range,
            FieldPattern::Value(value) => {
                return Ok(equal(&field.ty, field.scalars.clone(), self.expr_as(value, &field.ty)?.scalars));
            }
        };
        if !matches!(field.ty, Type::Int(_) | Type::Duration | Type::Enum(_)) {
            return self.fail(range.from.span, format!("values of `{}` have no order", field.ty));
        }
        let mut bound = |compare, end| {
            Ok(Expr::compare(compare, field.scalars[0].clone(), self.like(end, &field.ty)?.into_expr()))
        };
        let below = if range.inclusive { Compare::Le } else { Compare::Lt };
        Ok(bound(Compare::Ge, &range.from)?.and(bound(below, &range.to)?))
    }
}
