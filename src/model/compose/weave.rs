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
    /// The sum, over the handlers, of the longest that each may take for the outputs that it has come to.
    claimed: Reg,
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
            self.weave = Some(Weave { owed: Vec::new(), pauses: Vec::new(), claimed: self.register() });
        }
        let (begun, finished, mut to_join) = (self.register(), self.register(), Vec::new());
        let outer = self.take_pauses();
        for (index, strand) in strands.iter().enumerate() {
            write(self, strand);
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

    /// Adds the deadline of an output that is now owed to its handler's `claim`, and so to the sum.
    pub(super) fn claim(&mut self, claim: Reg, deadline: Expr) {
        let Some(sum) = self.weave.as_ref().map(|weave| weave.claimed) else { return };
        let raised = Expr::arith(Arith::Max, Expr::Reg(claim), deadline);
        self.set(sum, Expr::arith(Arith::Add, others(sum, claim), raised.clone()));
        self.set(claim, raised);
    }

    /// Writes an output that is owed while `flag` is set. A device may run the other handlers first, so it gets the
    /// time that they have claimed too.
    pub(super) fn woven_emit(&mut self, mut emit: Emit, flag: Reg, claim: Reg) {
        let at = self.here();
        let Some(Weave { owed, claimed, .. }) = &mut self.weave else { return };
        owed.push((flag, at));
        if let Some([_, max]) = &mut emit.within {
            let later = Expr::arith(Arith::Add, max.clone(), others(*claimed, claim));
            *max = Expr::arith(Arith::Min, later, Expr::Const(Nanos::LONGEST.0.into()));
        }
        self.push(Op::Emit(Box::new(emit)));
        self.set(flag, Expr::FALSE);
    }
}

fn others(sum: Reg, own: Reg) -> Expr {
    Expr::arith(Arith::Sub, Expr::Reg(sum), Expr::Reg(own))
}
