//! The code being written: its ops, its registers and the names in scope.

use std::collections::HashMap;

use super::names::{Binding, Place};
use super::{Lowered, Lowerer, Typed};
use crate::lang::Reported;
use crate::lang::ast::Name;
use crate::model::{Diagnostic, Emit, Expr, Field, Op, Pc, Reg, Span, Target, Type};

/// The most scalars that a session's variables, fields and locals may add up to.
pub const MOST_REGISTERS: usize = 16_384;
/// The most syntax that may be lowered, each round of a loop counted.
pub const MOST_WORK: usize = 4_000_000;
const DEEPEST: usize = 256;

#[derive(Default)]
pub struct Body<'a> {
    pub code: Vec<Op>,
    pub scope: Vec<(&'a Name, Lowered<Binding<'a>>)>,
    /// Where each name stands in `scope`.
    pub positions: HashMap<&'a str, usize>,
    /// The longest chain of calls that begins here.
    pub call_depth: usize,
    pub next_register: usize,
    pub register_count: usize,
    /// Where `return` puts its value, in a function.
    pub result: Option<Place>,
    /// The outputs of the enclosing `any_order`, each with the flag that says that it is owed.
    pub unordered: Option<Vec<(Reg, Emit)>>,
    pub in_init: bool,
    /// In a time that may use `elapsed`: the timer that it has asked about so far, and where the answer goes.
    pub measured: Option<Option<(Expr, Reg)>>,
    /// In code that may be dead, where a check that is sure to break is no error yet.
    pub switched_off: bool,
    /// In a branch that a constant has ruled out, which must not ask for a file or a variable.
    pub is_dead: bool,
    /// In a layout, the fields that formulas can read. They have the first registers.
    pub fields: Vec<Field>,
    /// In a property or a purpose.
    pub observed: Option<super::observer::Observed<'a>>,
    /// In a directive, the machine that `Machine in State` can name.
    pub scene_of: Option<&'a Name>,
}

impl Body<'_> {
    pub fn here(&self) -> Pc {
        Pc::new(self.code.len())
    }

    pub fn push(&mut self, op: Op) -> Pc {
        self.code.push(op);
        Pc::new(self.code.len() - 1)
    }

    pub fn set(&mut self, reg: Reg, value: Expr) {
        self.push(Op::Set { target: Target::Reg(reg), value, bytes: false });
    }

    /// Points the jump or the other way of the fork at `from` to the next op.
    pub fn land(&mut self, from: Pc) {
        let here = self.here();
        self.code[from.index()].point_to(here);
    }

    pub fn store(&mut self, place: &Place, value: Typed) {
        for ((target, value), ty) in place.targets.iter().zip(value.scalars).zip(place.ty.scalars()) {
            self.push(Op::Set { target: target.clone(), value, bytes: ty.is_bytes() });
        }
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn in_body<T>(&mut self, body: Body<'a>, lower: impl FnOnce(&mut Self) -> T) -> (T, Body<'a>) {
        let outer = std::mem::replace(&mut self.body, body);
        let result = lower(self);
        (result, std::mem::replace(&mut self.body, outer))
    }

    /// Forgets the names and frees the registers that `lower` takes.
    pub(super) fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (names, registers) = (self.body.scope.len(), self.body.next_register);
        let result = lower(self);
        for (name, _) in self.body.scope.drain(names..) {
            self.body.positions.remove(name.text.as_str());
        }
        // An unordered output reads its locals after their block has ended.
        if self.body.unordered.is_none() {
            self.body.next_register = registers;
        }
        result
    }

    pub(super) fn allocate(&mut self, ty: &Type, span: Span) -> Lowered<Place> {
        let first = self.body.next_register;
        let end = first + ty.width();
        if end > MOST_REGISTERS {
            return self
                .fail(span, format!("variables and fields pass the limit of {MOST_REGISTERS} scalars"));
        }
        self.spend(ty.width() / 16, span)?;
        self.body.next_register = end;
        self.body.register_count = self.body.register_count.max(end);
        Ok(Place {
            ty: ty.clone(),
            targets: (first..end).map(|index| Target::Reg(Reg::new(index))).collect(),
        })
    }

    /// Evaluates a value once, into fresh registers.
    pub(super) fn stash(&mut self, value: Typed, span: Span) -> Lowered<Place> {
        let place = self.allocate(&value.ty, span)?;
        self.body.store(&place, value);
        Ok(place)
    }

    /// Bounds the stack and the time that a model can take to compile.
    pub(super) fn deeper<T>(
        &mut self,
        span: Span,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        self.spend(1, span)?;
        if self.depth >= DEEPEST {
            return self.fail(span, format!("definitions nest deeper than the limit of {DEEPEST} levels"));
        }
        self.depth += 1;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    pub(super) fn spend(&mut self, work: usize, span: Span) -> Lowered<()> {
        let total = self.work.saturating_add(work);
        if total > MOST_WORK {
            let text = format!("written out in full, the model passes the limit of {MOST_WORK} terms");
            let note = "each round of a loop, element of an array and state of a shared handler counts";
            self.report(Diagnostic::error(text).at(span).note(note));
        }
        self.work = total;
        if self.has_given_up() { Err(Reported) } else { Ok(()) }
    }

    /// Pays for copies of an expression before they take memory.
    pub(super) fn spend_on_copies(&mut self, cost: usize, copies: usize, span: Span) -> Lowered<()> {
        self.spend(cost.saturating_mul(copies.saturating_sub(1)) / 2, span)
    }
}
