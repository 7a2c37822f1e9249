//! Registers of which some hold an expression of values that are still to be chosen.

use std::hash::{Hash, Hasher};

use crate::model::{Evaluator, Expr, Op, Pc, Reg, Store};

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub store: Store,
    /// In order of register. What `store` holds for these means nothing.
    pub symbolic: Vec<(Reg, Expr)>,
}

impl Frame {
    /// With room for `registers`, of which the first `count` are those of `store`.
    pub fn of(store: &Store, count: usize, registers: usize) -> Self {
        let mut frame = Self { store: Store::zeroed(registers), symbolic: Vec::new() };
        frame.store.copy(0, store, 0, count);
        frame
    }

    pub fn get(&self, reg: Reg) -> Expr {
        let (value, blob) = (self.store.values[reg.index()], self.store.blob(reg.index()));
        match self.symbolic.binary_search_by_key(&reg, |it| it.0) {
            Ok(at) => self.symbolic[at].1.clone(),
            Err(_) if !blob.is_empty() && blob.len() as i128 == value => Expr::Bytes(blob.into()),
            Err(_) => Expr::Const(value),
        }
    }

    pub fn set(&mut self, reg: Reg, value: Expr) {
        if !self.store.blob(reg.index()).is_empty() {
            self.store.set_blob(reg.index(), &[]);
        }
        self.store.set(reg.index(), &value);
        match (self.symbolic.binary_search_by_key(&reg, |it| it.0), value.is_literal()) {
            (Ok(at), true) => _ = self.symbolic.remove(at),
            (Ok(at), false) => self.symbolic[at].1 = value,
            (Err(_), true) => {}
            (Err(at), false) => self.symbolic.insert(at, (reg, value)),
        }
    }

    pub fn set_all(&mut self, first: usize, values: &[Expr]) {
        values.iter().zip(first..).for_each(|(value, at)| self.set(Reg::new(at), value.clone()));
    }

    fn is_concrete(&self, expr: &Expr) -> bool {
        self.symbolic.is_empty()
            || !expr.reads(&|reg| self.symbolic.binary_search_by_key(&reg, |it| it.0).is_ok())
    }

    /// A literal, or an expression of unknowns. `None` if it breaks one of the model's checks.
    pub fn value(&mut self, expr: &Expr, is_bytes: bool) -> Option<Expr> {
        if !self.is_concrete(expr) {
            return Some(expr.substitute(&|reg| Some(self.get(reg))));
        }
        let mut evaluator = Evaluator::new(&mut self.store);
        let value = match is_bytes {
            true => Expr::Bytes(evaluator.bytes(expr).as_slice().into()),
            false => Expr::Const(evaluator.value(expr)),
        };
        evaluator.finish().ok().map(|()| value)
    }

    /// Runs the ops that only compute, and need no unknown for that. Returns the place of the first other one.
    pub fn run_plain(&mut self, code: &[Op], mut pc: Pc) -> Option<Pc> {
        loop {
            pc = match &code[pc.index()] {
                Op::Jump(to) => *to,
                Op::Set { target, value, bytes }
                    if self.is_concrete(value)
                        && (self.symbolic.is_empty() || self.is_concrete(&target.read())) =>
                {
                    let mut evaluator = Evaluator::new(&mut self.store);
                    evaluator.assign(target, value, *bytes);
                    evaluator.finish().ok()?;
                    pc.next()
                }
                Op::Branch { condition, otherwise } if self.is_concrete(condition) => {
                    if self.value(condition, false)? == Expr::FALSE { *otherwise } else { pc.next() }
                }
                _ => return Some(pc),
            };
        }
    }
}

/// Hashes expressions alike if they differ only in the numbers of their unknowns.
#[derive(Default)]
pub struct Renaming {
    pub seen: Vec<Reg>,
}

impl Renaming {
    pub fn hash(&mut self, expr: &Expr, hasher: &mut impl Hasher) {
        std::mem::discriminant(expr).hash(hasher);
        match expr {
            Expr::Const(value) => value.hash(hasher),
            Expr::Bytes(bytes) => bytes.hash(hasher),
            Expr::Reg(reg) => {
                let position = self.seen.iter().position(|it| it == reg).unwrap_or(self.seen.len());
                self.seen.extend((position == self.seen.len()).then_some(*reg));
                position.hash(hasher);
            }
            Expr::Arith(op, _) => (*op as u8).hash(hasher),
            Expr::Compare(op, _) => (*op as u8).hash(hasher),
            Expr::Wrap { bits, signed, .. } => (bits, signed).hash(hasher),
            Expr::Native(native, _) => std::ptr::hash(&**native, hasher),
            Expr::Call { function, result, .. } => (std::ptr::from_ref(&**function), result).hash(hasher),
            _ => {}
        }
        expr.children().iter().for_each(|child| self.hash(child, hasher));
    }
}
