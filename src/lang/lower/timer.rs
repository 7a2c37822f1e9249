//! Timers, and the delays that they and outputs take.

use super::names::{Binding, Timers};
use super::operator::scaled;
use super::{Lowered, Lowerer, Typed};
use crate::lang::ast::{self, Delay, ExprKind, Name};
use crate::model::{Arith, Diagnostic, Expr, Op, Reg, Span, Timer, TimerId, Type};

const MOST_TIMERS: usize = 200;

impl Lowerer<'_> {
    pub(super) fn declare_timers(&mut self, written: &ast::Timer) -> Lowered<Binding<'static>> {
        let (name, first) = (&written.name, self.model.machine.timers.len());
        let count = written.count.as_ref().map(|it| self.constant_as(it, &Type::unsigned(16))).transpose()?;
        let count = count.map(|count| count as usize);
        if count == Some(0) || first + count.unwrap_or(1) > MOST_TIMERS {
            return self.fail(
                name.span,
                format!("a machine has at most {MOST_TIMERS} timers, and an array at least one"),
            );
        }
        let names = match count {
            Some(count) => (0..count).map(|index| format!("{}[{index}]", name.text)).collect(),
            None => vec![name.text.clone()],
        };
        let constant = written.delay.as_ref().and_then(|delay| self.constant_behind(delay));
        self.model.machine.timers.extend(names.into_iter().map(|text| Timer {
            name: text,
            constant: constant.clone(),
            is_window: false,
            span: name.span,
        }));
        let delay = written.delay.as_ref().map(|delay| self.delay(delay, false)).transpose()?;
        Ok(Binding::Timers(Timers { first: TimerId::new(first), count, delay }))
    }

    fn constant_behind(&self, delay: &Delay) -> Option<String> {
        let (Delay::Plain(centre) | Delay::Around { centre, .. }) = delay else { return None };
        let name = centre.as_name()?;
        self.body.scope.iter().all(|(local, _)| local.text != name.text).then(|| name.text.clone())
    }

    /// The shortest and the longest time. A plain duration is an upper bound if `is_deadline`, else exact.
    pub(super) fn delay(&mut self, delay: &Delay, is_deadline: bool) -> Lowered<[Expr; 2]> {
        let duration = |this: &mut Self, expr| this.expr_as(expr, &Type::Duration).map(|it| it.into_expr());
        match delay {
            Delay::Plain(only) => {
                let max = duration(self, only)?;
                Ok([if is_deadline { Expr::Const(0) } else { max.clone() }, max])
            }
            Delay::Between(from, to) => match [duration(self, from)?, duration(self, to)?] {
                [Expr::Const(min), Expr::Const(max)] if min > max => {
                    self.fail(from.span.to(to.span), "this range ends before it begins")
                }
                bounds => Ok(bounds),
            },
            Delay::Around { centre, tolerance, percent, plus } => {
                let centre = duration(self, centre)?;
                let tolerance = match (percent, self.decimal(tolerance)) {
                    (false, _) => duration(self, tolerance)?,
                    (true, Some(share)) if share <= 1000.0 => scaled(centre.clone(), share / 100.0),
                    (true, _) => scaled(
                        centre.clone(),
                        self.constant_as(tolerance, &Type::unsigned(8))? as f64 / 100.0,
                    ),
                };
                let tolerance = match plus {
                    Some(plus) => Expr::arith(Arith::Add, tolerance, duration(self, plus)?),
                    None => tolerance,
                };
                let below = Expr::arith(Arith::Sub, centre.clone(), tolerance.clone());
                Ok([
                    Expr::arith(Arith::Max, below, Expr::Const(0)),
                    Expr::arith(Arith::Add, centre, tolerance),
                ])
            }
        }
    }

    /// A delay in a handler. With `elapsed` in it, it spans what the least and the most of that would give.
    pub(super) fn running_delay(&mut self, delay: &Delay, is_deadline: bool) -> Lowered<[Expr; 2]> {
        self.body.measured = Some(None);
        let bounds = self.delay(delay, is_deadline);
        let Some((timer, into)) = self.body.measured.take().flatten() else { return bounds };
        self.body.push(Op::Measure { timer, into });
        self.model.machine.measures_timers = true;
        let [min, max] = bounds?;
        let at_most =
            |bound: &Expr| bound.substitute(&|reg| (reg == into).then_some(Expr::Reg(Reg(into.0 + 1))));
        Ok([Expr::arith(Arith::Min, at_most(&min), min), Expr::arith(Arith::Max, at_most(&max), max)])
    }

    pub(super) fn elapsed(&mut self, name: &Name, arguments: &[ast::Expr], span: Span) -> Lowered<Typed> {
        self.require_count(name, arguments.len(), 1, span)?;
        let Some(measured) = self.body.measured.clone() else {
            let error =
                Diagnostic::error("`elapsed` can stand only in the time of a `start` or an `emit`").at(span);
            let note = "the tester knows it only as a range, which a variable or a guard cannot hold";
            return Err(self.report(error.note(note).help("write `start t = 2 * elapsed(t) +- 10%;`")));
        };
        let (timer, _) = self.timer(&arguments[0])?;
        let into = match measured {
            Some((earlier, into)) if earlier == timer => into,
            Some(_) => return self.fail(span, "one time can use `elapsed` of only one timer"),
            None => {
                let into = Reg::new(self.body.next_register);
                self.allocate(&Type::Array(Type::Duration.into(), 2), span)?;
                into
            }
        };
        self.body.measured = Some(Some((timer, into)));
        Ok(Typed::scalar(Type::Duration, Expr::Reg(into)))
    }

    pub(super) fn start(&mut self, timer: &ast::Expr, delay: Option<&Delay>, span: Span) -> Lowered<()> {
        let (timer, timers) = self.timer(timer)?;
        if let Some(constant) = delay.and_then(|delay| self.constant_behind(delay)) {
            self.model.machine.timers[timers.first.index()].constant.get_or_insert(constant);
        }
        let delay = match (delay, timers.delay) {
            (Some(delay), _) => self.running_delay(delay, false)?,
            (None, Some(declared)) => declared,
            (None, None) => {
                let error = Diagnostic::error("this timer has no duration").at(span);
                return Err(
                    self.report(error.help("give one here or in its declaration, as in `= 80ms +- 10%`"))
                );
            }
        };
        self.body.push(Op::Start { timer, delay: Box::new(delay), span });
        Ok(())
    }

    pub(super) fn stop(&mut self, timer: &ast::Expr) -> Lowered<()> {
        let (timer, _) = self.timer(timer)?;
        self.body.push(Op::Stop { timer });
        Ok(())
    }

    /// The number of the timer that `t` or `t[i]` names.
    fn timer(&mut self, written: &ast::Expr) -> Lowered<(Expr, Timers)> {
        let (of, index) = match &written.kind {
            ExprKind::Index(of, index) => (&**of, Some(&**index)),
            _ => (written, None),
        };
        let Some(name) = of.as_name() else { return self.fail(of.span, "expected the name of a timer") };
        let Some(Binding::Timers(timers)) = self.local(name).transpose()? else {
            return Err(self.unknown("timer", name, self.timer_names()));
        };
        Ok((self.timer_number(name, &timers, index)?, timers))
    }

    pub(super) fn timer_number(
        &mut self,
        name: &Name,
        timers: &Timers,
        index: Option<&ast::Expr>,
    ) -> Lowered<Expr> {
        let offset = match (timers.count, index) {
            (None, None) => Expr::Const(0),
            (Some(count), Some(index)) => self.index(index, count)?,
            (None, Some(index)) => {
                return self.fail(index.span, format!("`{}` is a single timer", name.text));
            }
            (Some(_), None) => {
                return self.fail(name.span, format!("say which timer, as in `{}[0]`", name.text));
            }
        };
        Ok(Expr::arith(Arith::Add, offset, Expr::Const(timers.first.0.into())))
    }

    pub(super) fn timer_names(&self) -> Vec<String> {
        let timers = self.body.scope.iter().filter(|(_, it)| matches!(it, Ok(Binding::Timers(_))));
        timers.map(|(name, _)| name.text.clone()).collect()
    }
}
