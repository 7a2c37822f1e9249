//! Expressions other than operators and methods, and the places that can be assigned.

use std::sync::Arc;

use super::names::{Binding, Place};
use super::types::{LARGEST_SET, common};
use super::{Lowered, Lowerer, Typed};
use crate::lang::ast::{self, ExprKind, Name};
use crate::lang::literal::Literal;
use crate::model::{
    Alphabet, Arith, Compare, Diagnostic, Expr, IntType, Range, Rule, Span, Target, Type, Value,
};

/// The most terms that one evaluation may take, which keeps every guard quick.
const COSTLIEST: usize = 1_000_000;

impl Lowerer<'_> {
    pub(super) fn expr_as(&mut self, expr: &ast::Expr, ty: &Type) -> Lowered<Typed> {
        let value = self.expr(expr, Some(ty))?;
        self.convert(value, ty, expr.span)
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Lowered<Expr> {
        self.expr_as(expr, &Type::Bool).map(Typed::into_expr)
    }

    pub(super) fn integer(&mut self, expr: &ast::Expr) -> Lowered<(Expr, IntType)> {
        let value = self.expr(expr, None)?;
        match value.ty {
            Type::Int(int) => Ok((value.into_expr(), int)),
            _ => Err(self.mismatch(&Type::Int(IntType::new(0, false)), &value.ty, expr.span)),
        }
    }

    /// `hint` is the type wanted, if known. It tells the type of `{}` and of a bare variant.
    pub(super) fn expr(&mut self, expr: &ast::Expr, hint: Option<&Type>) -> Lowered<Typed> {
        let value = self.deeper(expr.span, |this| this.expr_kind(expr, hint))?;
        let cost = value.cost();
        if cost > COSTLIEST {
            return self
                .fail(expr.span, format!("evaluating this takes more than the limit of {COSTLIEST} terms"));
        }
        self.spend(cost / 16, expr.span)?;
        Ok(value)
    }

    fn expr_kind(&mut self, expr: &ast::Expr, hint: Option<&Type>) -> Lowered<Typed> {
        if let Some(value) = self.of_machine(expr, hint) {
            return value;
        }
        let span = expr.span;
        match &expr.kind {
            ExprKind::Literal(literal) => self.literal(literal, span),
            ExprKind::Name(name) if name.text == "_" => self.fail(span, "`_` is not a value"),
            ExprKind::Name(name) => self.named_value(name, hint),
            ExprKind::Path(of, member) => self.path(of, member),
            ExprKind::Bind(_) => self.fail(span, "`?` binds a whole field of an `emit`, and nothing else"),
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand, hint, span),
            ExprKind::InRange(value, range) => self.in_range(value, range, span),
            _ if let Some(test) = self.in_state(expr) => test,
            ExprKind::Binary(operator, left, right) => self.binary(operator, left, right, span),
            ExprKind::Cast(value, ty) => self.cast(value, ty),
            _ if let Some(value) = super::optional::some_of(expr) => self.some(value, hint),
            ExprKind::Call(name, arguments) => self.call(name, arguments, span),
            ExprKind::Method(receiver, name, arguments) => self.method(receiver, name, arguments, span),
            ExprKind::Field(of, name) => self.field_of(of, name),
            ExprKind::Index(of, index) => self.indexed(of, index),
            ExprKind::If(parts) => self.choice(parts, hint),
            ExprKind::Array(items) => {
                let (element, items) = self.alike(items.iter().collect(), element_hint(hint))?;
                let ty = self.bounded(Type::Array(Arc::new(element), items.len()), span)?;
                Ok(Typed { ty, scalars: items.into_iter().flat_map(|item| item.scalars).collect() })
            }
            ExprKind::Repeat(item, count) => {
                let item = self.expr(item, element_hint(hint))?;
                let ty = self.array_of(item.ty.clone(), count)?;
                self.spend_on_copies(item.cost(), ty.width() / item.scalars.len(), span)?;
                Ok(Typed { scalars: item.scalars.iter().cycle().take(ty.width()).cloned().collect(), ty })
            }
            ExprKind::Set(members) => self.set(members, hint, span),
            ExprKind::Struct(name, fields) => self.record(name, fields),
        }
    }

    fn field_of(&mut self, of: &ast::Expr, name: &Name) -> Lowered<Typed> {
        let whole = self.expr(of, None)?;
        if name.text == "len" && !matches!(whole.ty, Type::Struct(_)) {
            return self.fail(name.span, "`len` is a method; write `len()`");
        }
        let (ty, scalars) = self.member(&whole.ty, &whole.scalars, name)?;
        Ok(Typed { ty, scalars })
    }

    fn indexed(&mut self, of: &ast::Expr, index: &ast::Expr) -> Lowered<Typed> {
        if let Some(rows) = self.table_named(of)? {
            return self.row_at(&rows, index);
        }
        let whole = self.expr(of, None)?;
        if whole.ty.is_bytes() {
            return self.byte_at(whole, index);
        }
        let (ty, scalars) = self.element(&whole.ty, &whole.scalars, index, Expr::pick)?;
        Ok(Typed { ty, scalars })
    }

    fn literal(&mut self, literal: &Literal, span: Span) -> Lowered<Typed> {
        match literal {
            Literal::Int(value) => Ok(Typed::literal(*value)),
            Literal::Duration(nanos) => Ok(Typed::scalar(Type::Duration, Expr::Const(nanos.0.into()))),
            Literal::Decimal(_) => self.misplaced_decimal(span),
            Literal::Bytes { text, bytes } => {
                let ty = Type::Bytes {
                    alphabet: if *text { Alphabet::Text } else { Alphabet::Any },
                    length: Range::only(bytes.len() as Value),
                };
                Ok(Typed::scalar(ty, Expr::Bytes(bytes.as_slice().into())))
            }
        }
    }

    /// Lowers values that must be of one kind, and gives the type that holds them all.
    pub(super) fn alike(
        &mut self,
        items: Vec<&ast::Expr>,
        hint: Option<&Type>,
    ) -> Lowered<(Type, Vec<Typed>)> {
        let first = self.expr(items[0], hint)?;
        let mut ty = first.ty.clone();
        let mut all = vec![first];
        for item in &items[1..] {
            let value = self.expr(item, Some(&ty))?;
            self.spend(value.scalars.len() / 2, item.span)?;
            ty = common(&ty, &value.ty).ok_or_else(|| self.mismatch(&ty, &value.ty, item.span))?;
            all.push(value);
        }
        Ok((ty, all))
    }

    fn choice(
        &mut self,
        [condition, then, otherwise]: &[ast::Expr; 3],
        hint: Option<&Type>,
    ) -> Lowered<Typed> {
        let (span, condition) = (condition.span, self.condition(condition)?);
        if let Some(holds) = condition.constant() {
            return self.settled_choice([then, otherwise], holds != 0, hint);
        }
        let (ty, both) = self.alike(vec![then, otherwise], hint)?;
        self.spend_on_copies(condition.cost(), ty.width(), span)?;
        let pairs = both[0].scalars.iter().zip(&both[1].scalars);
        let scalars =
            pairs.map(|(yes, no)| Expr::pick(condition.clone(), [no.clone(), yes.clone()])).collect();
        Ok(Typed { ty, scalars })
    }

    /// The branch that a constant rules out is checked too, and widens the type unless that is of bytes.
    fn settled_choice(
        &mut self,
        branches: [&ast::Expr; 2],
        takes_first: bool,
        hint: Option<&Type>,
    ) -> Lowered<Typed> {
        let mut lower = |at: usize, hint: Option<&Type>| {
            let was_dead = self.body.is_dead;
            self.body.is_dead |= takes_first != (at == 0);
            let value = self.switched(true, |this| this.expr(branches[at], hint));
            self.body.is_dead = was_dead;
            value
        };
        let first = lower(0, hint)?;
        let second = lower(1, Some(&first.ty))?;
        let ty = common(&first.ty, &second.ty)
            .ok_or_else(|| self.mismatch(&first.ty, &second.ty, branches[1].span))?;
        let taken = if takes_first { first } else { second };
        Ok(if ty.is_bytes() { taken } else { Typed { ty, ..taken } })
    }

    /// Lowers code that a constant may have switched `off`.
    pub(super) fn switched<T>(&mut self, off: bool, lower: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.body.switched_off;
        self.body.switched_off |= off;
        let result = lower(self);
        self.body.switched_off = before;
        result
    }

    fn set(&mut self, members: &[ast::Expr], hint: Option<&Type>, span: Span) -> Lowered<Typed> {
        let Some(ty @ Type::Set(element)) = hint else {
            let error = Diagnostic::error("the type of this set is not known here").at(span);
            return Err(self.report(error.help("give it one, as in `let s: set<u4> = {1, 2};`")));
        };
        let bits = self.each(members, |this, member| this.member_bit(member, element))?;
        if bits.len() > LARGEST_SET as usize {
            return self.fail(span, format!("a set holds at most {LARGEST_SET} values"));
        }
        let union = bits.into_iter().fold(Expr::Const(0), |a, b| Expr::arith(Arith::BitOr, a, b));
        Ok(Typed::scalar(ty.clone(), union))
    }

    /// The set that holds only `member`.
    pub(super) fn member_bit(&mut self, member: &ast::Expr, element: &Type) -> Lowered<Expr> {
        let value = self.expr_as(member, element)?.into_expr();
        let position = Expr::arith(Arith::Sub, value, Expr::Const(element.range().min));
        Ok(Expr::arith(Arith::Shl, Expr::Const(1), position))
    }

    fn record(&mut self, name: &Name, written: &[(Name, ast::Expr)]) -> Lowered<Typed> {
        let ty = self.named_type(name)?;
        let Type::Struct(it) = &ty else { return self.fail(name.span, format!("`{ty}` is not a struct")) };
        self.reject_repeats(written.iter().map(|(name, _)| name));
        self.each(written, |this, (field, _)| this.member(&ty, &vec![(); ty.width()], field))?;
        let fields =
            self.each(&it.fields, |this, (field, ty)| match written.iter().find(|it| it.0.text == *field) {
                Some((_, value)) => this.expr_as(value, ty),
                None => this.fail(name.span, format!("the field `{field}` is missing")),
            })?;
        Ok(Typed { scalars: fields.into_iter().flat_map(|field| field.scalars).collect(), ty })
    }

    /// The part of a struct's scalars that one field takes.
    pub(super) fn member<T: Clone>(
        &mut self,
        of: &Type,
        scalars: &[T],
        name: &Name,
    ) -> Lowered<(Type, Vec<T>)> {
        let fields = if let Type::Struct(it) = of { it.fields.as_slice() } else { &[] };
        let Some(position) = fields.iter().position(|(field, _)| *field == name.text) else {
            return Err(self.unknown(
                &format!("field of `{of}`"),
                name,
                fields.iter().map(|it| &it.0).collect(),
            ));
        };
        let offset: usize = fields[..position].iter().map(|(_, ty)| ty.width()).sum();
        let ty = fields[position].1.clone();
        Ok((ty.clone(), scalars[offset..offset + ty.width()].to_vec()))
    }

    /// The scalars of one element of an array, each picked from its like in all elements.
    pub(super) fn element<T: Clone>(
        &mut self,
        of: &Type,
        scalars: &[T],
        index: &ast::Expr,
        pick: impl Fn(Expr, Vec<T>) -> T,
    ) -> Lowered<(Type, Vec<T>)> {
        let Type::Array(element, count) = of else {
            return self.fail(index.span, format!("`{of}` has no elements"));
        };
        let (span, index, width) = (index.span, self.index(index, *count)?, element.width());
        self.spend_on_copies(index.cost(), width, span)?;
        let column = |offset| scalars.iter().skip(offset).step_by(width).cloned().collect();
        Ok(((**element).clone(), (0..width).map(|offset| pick(index.clone(), column(offset))).collect()))
    }

    pub(super) fn index(&mut self, index: &ast::Expr, count: usize) -> Lowered<Expr> {
        let (value, int) = self.integer(index)?;
        self.within(value, int.range, Rule::Index(Range::new(0, count as Value - 1)), index.span)
    }

    fn byte_at(&mut self, bytes: Typed, index: &ast::Expr) -> Lowered<Typed> {
        let longest = bytes.ty.range().max.max(Type::LONGEST_BYTES) as usize;
        let (bytes, position) = (bytes.into_expr(), self.index(index, longest)?);
        let inside = Expr::compare(Compare::Lt, position.clone(), bytes.clone());
        let outside = position.clone().checked(Rule::Index(Range::new(0, -1)), index.span);
        let byte = Expr::ByteAt(Box::new([bytes, position])).folded();
        Ok(Typed::scalar(Type::unsigned(8), Expr::pick(inside, [outside, byte])))
    }

    pub(super) fn place(&mut self, expr: &ast::Expr) -> Lowered<Place> {
        let (ty, targets) = match &expr.kind {
            ExprKind::Field(of, name) => {
                self.reject_foreign_place(of, expr.span)?;
                let whole = self.place(of)?;
                self.member(&whole.ty, &whole.targets, name)?
            }
            ExprKind::Index(of, index) => {
                let whole = self.place(of)?;
                self.element(&whole.ty, &whole.targets, index, |index, items| {
                    Target::pick(index, items.into())
                })?
            }
            _ => {
                if let Some(Ok(Binding::Place(place))) = expr.as_name().and_then(|name| self.local(name)) {
                    self.spend(place.targets.len() / 16, expr.span)?;
                    return Ok(place);
                }
                self.expr(expr, None)?;
                let error = Diagnostic::error("this cannot be changed").at(expr.span);
                return Err(self.report(error.help("only a `var` or a `let mut` can")));
            }
        };
        Ok(Place { ty, targets })
    }
}

fn element_hint(hint: Option<&Type>) -> Option<&Type> {
    if let Some(Type::Array(element, _)) = hint { Some(element) } else { None }
}
