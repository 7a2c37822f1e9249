//! Statements that compute: blocks, variables, conditions and loops.

use super::names::Binding;
use super::types::{common_int, widest};
use super::{Lowered, Lowerer, Typed};
use crate::lang::ast::{self, ExprKind, Name, Stmt, StmtKind};
use crate::model::{Arith, Compare, Diagnostic, Expr, IntType, Op, Pc, Range, Span, Type, Value};

const MOST_ROUNDS: Value = 4096;
/// Past the end of any function's code.
const RETURN: Pc = Pc(u32::MAX);

/// Whether the statement after this one can be reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continues,
    Leaves,
}

impl Flow {
    pub fn merge(self, other: Self) -> Self {
        if self == Self::Leaves { other } else { self }
    }
}

impl<'a> Lowerer<'a> {
    /// In a block that `is_tail`, the last expression is the function's result.
    pub(super) fn block(&mut self, block: &'a [Stmt], is_tail: bool) -> Lowered<Flow> {
        self.scoped(|this| {
            let mut flow = Flow::Continues;
            this.each(block.iter().enumerate(), |this, (position, stmt)| {
                if std::mem::replace(&mut flow, Flow::Continues) == Flow::Leaves {
                    let error = Diagnostic::error("this statement can never run").at(stmt.span);
                    return Err(this.report(error.note("`goto`, `end` and `return` leave at once")));
                }
                flow =
                    this.deeper(stmt.span, |this| this.stmt(stmt, is_tail && position + 1 == block.len()))?;
                Ok(())
            })?;
            Ok(flow)
        })
    }

    fn stmt(&mut self, stmt: &'a Stmt, is_tail: bool) -> Lowered<Flow> {
        if let Some(flow) = self.observer_stmt(stmt) {
            return flow;
        }
        let span = stmt.span;
        let is_pure = matches!(stmt.kind, StmtKind::Let { .. } | StmtKind::If { .. } | StmtKind::For { .. });
        if self.body.unordered.is_some() && !is_pure && !matches!(stmt.kind, StmtKind::Emit(_)) {
            return self.fail(span, "`any_order` holds only `emit`, `let`, `if` and `for`");
        }
        match &stmt.kind {
            StmtKind::Let { name, mutable, ty, value } => {
                let binding = self.local_variable(*mutable, ty.as_ref(), value);
                self.bind(name, binding.clone());
                binding?;
            }
            StmtKind::Assign { place, operator, value } => self.assign(place, operator, value, span)?,
            StmtKind::If { condition, then, otherwise } => {
                return self.conditional(condition, then, otherwise, is_tail);
            }
            StmtKind::For { name, from, to, body } => {
                self.scoped(|this| this.repeat(name, from, to.as_ref(), body))?
            }
            StmtKind::Return(value) => return self.give_result(value),
            StmtKind::Expr(value) if is_tail => return self.give_result(value),
            StmtKind::Expr(ast::Expr { kind: ExprKind::Method(receiver, name, arguments), .. }) => {
                self.change_set(receiver, name, arguments)?;
            }
            StmtKind::Expr(_) => return self.fail(span, "this statement does nothing"),
            _ if self.body.result.is_some() => return self.fail(span, "a function only computes its result"),
            StmtKind::Emit(emit) => self.emit(emit, span)?,
            StmtKind::AnyOrder(block) => self.any_order(block)?,
            StmtKind::Either(blocks) => return self.either(blocks),
            StmtKind::Deviate { name, is_must } => self.deviate(name, *is_must, span)?,
            StmtKind::Start { timer, delay } => self.start(timer, delay.as_ref(), span)?,
            StmtKind::Stop(timer) => self.stop(timer)?,
            StmtKind::Raise(signal) => self.raise(signal)?,
            StmtKind::Goto(state) => return self.goto(state),
            StmtKind::End(outcome) => return self.end(outcome.as_ref(), span),
        }
        Ok(Flow::Continues)
    }

    fn give_result(&mut self, value: &ast::Expr) -> Lowered<Flow> {
        let Some(place) = self.body.result.clone() else {
            return self.fail(value.span, "only a function returns a value");
        };
        let value = self.expr_as(value, &place.ty)?;
        self.body.store(&place, value);
        self.body.push(Op::Jump(RETURN));
        Ok(Flow::Leaves)
    }

    fn local_variable(
        &mut self,
        mutable: bool,
        ty: Option<&ast::Type>,
        written: &ast::Expr,
    ) -> Lowered<Binding<'a>> {
        let mut value = match ty {
            Some(ty) => self.ty(ty).and_then(|ty| self.expr_as(written, &ty))?,
            None => self.expr(written, None)?,
        };
        if mutable {
            if ty.is_none() {
                value.ty = widest(&value.ty);
            }
            return self.stash(value, written.span).map(Binding::Place);
        }
        self.settled(value, written.span).map(Binding::Value)
    }

    /// A value that later assignments do not change.
    fn settled(&mut self, value: Typed, span: Span) -> Lowered<Typed> {
        if value.scalars.iter().all(Expr::is_literal) {
            Ok(value)
        } else {
            Ok(self.stash(value, span)?.read())
        }
    }

    fn assign(&mut self, place: &ast::Expr, operator: &str, written: &ast::Expr, span: Span) -> Lowered<()> {
        if let (Some(Ok(Binding::Counter(counter))), "+" | "-") =
            (place.as_name().and_then(|it| self.local(it)), operator)
        {
            let (mut amount, _) = self.integer(written)?;
            if operator == "-" {
                amount = Expr::arith(Arith::Sub, Expr::Const(0), amount);
            }
            self.body.push(Op::Change { counter, amount });
            return Ok(());
        }
        let target = self.place(place)?;
        let mut value = match operator {
            "" => self.expr_as(written, &target.ty)?,
            _ => self
                .compound(operator, target.read(), written, span)
                .and_then(|it| self.convert(it, &target.ty, span))?,
        };
        // One scalar at a time, `pair = [pair[1], pair[0]]` would read what it has just written.
        if value.scalars.len() > 1 {
            value = self.settled(value, span)?;
        }
        self.body.store(&target, value);
        Ok(())
    }

    fn conditional(
        &mut self,
        condition: &ast::Expr,
        then: &'a [Stmt],
        otherwise: &'a [Stmt],
        is_tail: bool,
    ) -> Lowered<Flow> {
        let condition = self.condition(condition);
        let known = condition.as_ref().ok().and_then(Expr::constant);
        let fork = self
            .body
            .push(Op::Branch { condition: condition.clone().unwrap_or(Expr::TRUE), otherwise: RETURN });
        let first = self.switched(known == Some(0), |this| this.block(then, is_tail));
        let skip = self.body.push(Op::Jump(RETURN));
        self.body.land(fork);
        let second = self.switched(known == Some(1), |this| this.block(otherwise, is_tail));
        self.body.land(skip);
        condition.and(Ok(first?.merge(second?)))
    }

    fn repeat(
        &mut self,
        name: &'a Name,
        from: &ast::Expr,
        to: Option<&(ast::Expr, bool)>,
        body: &'a [Stmt],
    ) -> Lowered<()> {
        let rounds = match to {
            Some((to, inclusive)) => self.count_rounds(from, to, *inclusive)?,
            None => self.collection_rounds(from)?,
        };
        for (condition, value) in rounds {
            self.scoped(|this| {
                this.spend(4, name.span)?;
                // The types may allow more rounds than ever run, and those may index past an array.
                let is_optional = condition != Expr::TRUE;
                let skip = this.body.push(Op::Branch { condition, otherwise: RETURN });
                this.bind(name, Ok(Binding::Value(value)));
                let flow = this.switched(is_optional, |this| this.block(body, false));
                this.body.land(skip);
                flow
            })?;
        }
        Ok(())
    }

    /// Every round that the bounds' types allow, each with the condition under which it runs.
    fn count_rounds(
        &mut self,
        from: &ast::Expr,
        to: &ast::Expr,
        inclusive: bool,
    ) -> Lowered<Vec<(Expr, Typed)>> {
        let span = from.span.to(to.span);
        let ((first, first_ty), (last, last_ty)) = (self.integer(from)?, self.integer(to)?);
        let all = Range::new(first_ty.range.min, last_ty.range.max - Value::from(!inclusive));
        if all.size() > MOST_ROUNDS {
            let error =
                Diagnostic::error(format!("this loop may run more than the limit of {MOST_ROUNDS} rounds"));
            return Err(self.report(error.at(span).help("bound it, as in `0..n.min(16)`")));
        }
        let first = self.settled(Typed::scalar(Type::Int(first_ty), first), span)?.into_expr();
        let last = self.settled(Typed::scalar(Type::Int(last_ty), last), span)?.into_expr();
        let round = |value| {
            let begun = Expr::compare(Compare::Le, first.clone(), Expr::Const(value));
            let unfinished = Expr::compare(
                if inclusive { Compare::Le } else { Compare::Lt },
                Expr::Const(value),
                last.clone(),
            );
            let ty = Type::Int(IntType { range: Range::only(value), ..common_int(first_ty, last_ty) });
            (begun.and(unfinished), Typed::scalar(ty, Expr::Const(value)))
        };
        Ok((all.min..=all.max).map(round).collect())
    }

    fn collection_rounds(&mut self, written: &ast::Expr) -> Lowered<Vec<(Expr, Typed)>> {
        let collection = self.expr(written, None).and_then(|it| self.settled(it, written.span))?;
        match &collection.ty {
            Type::Array(element, _) => {
                let round =
                    |item: &[Expr]| (Expr::TRUE, Typed { ty: (**element).clone(), scalars: item.to_vec() });
                Ok(collection.scalars.chunks(element.width()).map(round).collect())
            }
            Type::Set(element) => {
                let range = element.range();
                let round = |value: Value| {
                    let bit = Expr::arith(
                        Arith::BitAnd,
                        collection.scalars[0].clone(),
                        Expr::Const(1 << (value - range.min)),
                    );
                    (
                        Expr::compare(Compare::Ne, bit, Expr::Const(0)),
                        Typed::scalar((**element).clone(), Expr::Const(value)),
                    )
                };
                Ok((range.min..=range.max).filter(|&value| element.admits(value)).map(round).collect())
            }
            ty => self
                .fail(written.span, format!("a loop runs over a range, an array or a set, not over `{ty}`")),
        }
    }
}
