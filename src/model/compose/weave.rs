//! Lets strands of code interleave their outputs in any way.
//!
//! A strand that comes to an output raises a flag and gives way to the next strand. When all have begun, one
//! `AnyOrder` owes the flagged outputs, and the strand whose output is seen goes on.

use super::{Composer, OPEN, holds, number};
use crate::model::{Arith, Emit, Expr, Op, Pc, Reg};
use crate::time::Nanos;

pub struct Weave {
    owed: Vec<(Reg, Pc)>,
    /// The jumps by which the strand being written gives way.
    pauses: Vec<Pc>,
    /// The latest deadline among the outputs that this strand has had, or has waited for.
    spent: Reg,
}

impl Composer<'_> {
    /// Unless they are to be woven, the strands just follow one another.
    pub(super) fn side_by_side<T>(
        &mut self,
        is_woven: bool,
        strands: &[T],
        mut write: impl FnMut(&mut Self, &T),
    ) {
        if !is_woven {
            return strands.iter().for_each(|strand| write(self, strand));
        }
        let is_outermost = self.weave.is_none();
        if is_outermost {
            self.weave = Some(Weave { owed: Vec::new(), pauses: Vec::new(), spent: self.register() });
        }
        let (begun, finished, mut to_join) = (self.register(), self.register(), Vec::new());
        let outer = self.take_pauses();
        for (index, strand) in strands.iter().enumerate() {
            let own = self.register();
            let before = self.count_in(own);
            self.set(own, Expr::Reg(before));
            write(self, strand);
            self.count_in(before);
            self.set(before, Expr::arith(Arith::Max, Expr::Reg(before), Expr::Reg(own)));
            self.set(finished, Expr::arith(Arith::Add, Expr::Reg(finished), number(1)));
            let pauses = self.take_pauses();
            self.land(pauses);
            to_join.push(self.require(holds(begun, index)));
            self.set(begun, number(index + 1));
        }
        self.land(to_join);
        self.weave.iter_mut().for_each(|weave| weave.pauses.clone_from(&outer));
        self.pause_unless(holds(finished, strands.len()));
        if let Some(weave) = self.weave.take_if(|_| is_outermost) {
            self.await_any(weave);
        }
    }

    /// Changes the register for what is `spent`, and gives the one before.
    fn count_in(&mut self, spent: Reg) -> Reg {
        self.weave.as_mut().map_or(spent, |weave| std::mem::replace(&mut weave.spent, spent))
    }

    fn take_pauses(&mut self) -> Vec<Pc> {
        self.weave.as_mut().map(|weave| std::mem::take(&mut weave.pauses)).unwrap_or_default()
    }

    fn await_any(&mut self, Weave { owed, pauses, .. }: Weave) {
        let over = self.push(Op::Jump(OPEN));
        self.land(pauses);
        self.push(Op::AnyOrder(owed.as_slice().into()));
        // No run gets here. Analyses that step over an `AnyOrder` are led through the strands all the same.
        for (flag, emit) in owed {
            self.push(Op::Branch { condition: holds(flag, 0), otherwise: emit });
        }
        self.land([over]);
    }

    pub(super) fn pause_unless(&mut self, condition: Expr) {
        let pause =
            if condition == Expr::FALSE { self.push(Op::Jump(OPEN)) } else { self.require(condition) };
        self.weave.iter_mut().for_each(|weave| weave.pauses.push(pause));
    }

    /// Writes an output that is owed while `flag` is set.
    pub(super) fn woven_emit(&mut self, emit: Emit, flag: Reg) {
        let deadline = emit.within.as_ref().map_or(number(0), |[_, max]| max.clone());
        let at = self.push(Op::Emit(Box::new(emit)));
        self.set(flag, Expr::FALSE);
        let Some(Weave { owed, spent, .. }) = &mut self.weave else { return };
        owed.push((flag, at));
        let spent = *spent;
        let capped = Expr::arith(Arith::Min, deadline, Expr::Const(Nanos::LONGEST.0.into()));
        self.set(spent, Expr::arith(Arith::Max, Expr::Reg(spent), capped));
    }

    /// Lets the deadlines of a signal's handlers count from the last output, and gives what to add to them for that.
    /// Among strands the others' bounds must not move, so the last output is taken to be as late as it may be.
    pub(super) fn resume(&mut self) -> Expr {
        let Some(spent) = self.weave.as_ref().map(|weave| weave.spent) else {
            self.push(Op::Resume);
            return number(0);
        };
        let slack = self.register();
        self.set(slack, Expr::Reg(spent));
        Expr::Reg(slack)
    }
}
