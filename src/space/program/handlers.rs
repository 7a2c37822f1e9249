//! Compiles the code of one handler.

use std::collections::BTreeMap;

use super::edges::{Compiler, Known};
use super::values::Mark;
use super::{INSTANT, Instruction, SILENT};
use crate::explorer::{Edge, NodeId};
use crate::model::{Arith, Compare, Emit, Expr, FieldRule, Op, Pc, Reg, Trigger, Value};
use crate::space::Pace;

impl Compiler<'_> {
    pub fn handler(&mut self, edge: &Edge, known: Known<'_>, after: Mark) -> Option<()> {
        let (graph, free) = (self.space.graph, self.out.free);
        let fastest = Pace::fastest(Some(edge.trigger), &self.space.may_be_instant);
        if fastest != Pace::TIMED {
            let bits = SILENT * i64::from(fastest.is_silent) + INSTANT * i64::from(fastest.is_instant);
            self.out.copy(self.pace, &Expr::Const(bits.into()))?;
        }
        if let Trigger::Timer(timer) = edge.trigger {
            self.set_timer(&Expr::Const(timer.0.into()), 0)?;
        }
        let marks: BTreeMap<Pc, Mark> =
            graph.places_from(edge.entry).map(|pc| (pc, self.out.mark())).collect();
        // Each op that another falls through to is among the places, and follows it in either part.
        for (&pc, &mark) in marks.range(edge.entry..).chain(marks.range(..edge.entry)) {
            self.out.land(mark);
            self.out.free = free;
            match graph.code[pc.index()].substitute(&value_in(known)) {
                Op::Set { target, value, .. } => {
                    self.out.value(&value).and_then(|from| self.out.assign(&target, from))?
                }
                Op::Branch { condition, otherwise } => {
                    self.out.branch(&condition, false, marks[&otherwise])?
                }
                Op::Jump(to) => self.out.jump(marks[&to])?,
                Op::Either { other } => self.out.push(Instruction::Fork { other: marks[&other].0 })?,
                Op::AnyOrder(owed) => owed
                    .iter()
                    .try_for_each(|(flag, at)| self.out.branch(&Expr::Reg(*flag), true, marks[at]))?,
                Op::Emit(emit) => self.emit(&emit, fastest)?,
                Op::Start { timer, delay, .. } => {
                    self.delay(&delay, fastest)?;
                    self.set_timer(&timer, 1)?;
                }
                Op::Stop { timer } => self.set_timer(&timer, 0)?,
                Op::End(_) => {
                    (0..self.timers.len()).try_for_each(|it| self.set_timer(&Expr::Const(it as Value), 0))?
                }
                Op::Change { amount, .. } => self.try_out(&amount)?,
                Op::Measure { .. } => self.out.push(Instruction::GiveUp)?,
                Op::Goto(node) => self.arrive(NodeId(node), fastest, after)?,
                _ => {}
            }
        }
        self.out.free = free;
        Some(())
    }

    fn set_timer(&mut self, timer: &Expr, is_running: Value) -> Option<()> {
        let from = self.out.constant(is_running)?;
        self.out.put_at(timer, self.timers.clone(), from)
    }

    /// Evaluates an expression only for the checks in it.
    fn try_out(&mut self, expr: &Expr) -> Option<()> {
        match expr {
            _ if !expr.can_break() => Some(()),
            Expr::Arith(..) | Expr::Wrap { .. } => expr.children().iter().try_for_each(|it| self.try_out(it)),
            _ => self.out.value(expr).map(|_| ()),
        }
    }

    fn require(&mut self, condition: &Expr) -> Option<()> {
        if *condition != Expr::TRUE {
            let past = self.out.mark();
            self.out.branch(condition, true, past)?;
            self.out.give_up()?;
            self.out.land(past);
        }
        Some(())
    }

    fn delay(&mut self, [min, max]: &[Expr; 2], fastest: Pace) -> Option<()> {
        self.try_out(max)?;
        self.require(&Expr::compare(Compare::Le, min.clone(), max.clone()))?;
        if fastest.is_instant {
            let past = self.out.mark();
            self.out.branch(max, false, past)?;
            self.slow_down(INSTANT)?;
            self.out.land(past);
        }
        Some(())
    }

    fn slow_down(&mut self, bit: i64) -> Option<()> {
        let right = self.out.constant((!bit).into())?;
        self.out.push(Instruction::Arith { op: Arith::BitAnd, to: self.pace, left: self.pace, right })
    }

    fn emit(&mut self, emit: &Emit, fastest: Pace) -> Option<()> {
        if let Some(within @ [min, max]) = &emit.within {
            let floor = || Expr::Const(self.floor);
            let holds_floor = Expr::compare(Compare::Le, min.clone(), floor()).and(Expr::compare(
                Compare::Le,
                floor(),
                max.clone(),
            ));
            self.require(&holds_floor)?;
            self.delay(within, fastest)?;
        }
        for rule in &emit.fields {
            match rule {
                FieldRule::Equal(value) => self.try_out(value)?,
                FieldRule::Bind(_) => self.out.push(Instruction::GiveUp)?,
                FieldRule::Any | FieldRule::Read(_) => {}
            }
        }
        if fastest.is_silent {
            self.slow_down(SILENT)?;
        }
        self.require(&emit.condition)
    }

    fn arrive(&mut self, node: NodeId, fastest: Pace, after: Mark) -> Option<()> {
        if node != self.node {
            let from = self.out.constant(self.space.graph.node(node).state.0.into())?;
            self.out.put(self.state, from)?;
        }
        let pace = if fastest == Pace::TIMED { self.out.constant(0)? } else { self.pace };
        self.out.push(Instruction::Arrive { pace, next: after.0 })
    }
}

pub fn value_in(known: Known<'_>) -> impl Fn(Reg) -> Option<Expr> {
    move |reg| known.iter().find(|(it, _)| *it == reg).map(|(_, value)| value.clone())
}
