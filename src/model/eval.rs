//! Registers, and the evaluation of expressions over them.

use super::{Buffer, Check, Diagnostic, Expr, Function, Op, Reg, Rule, Span, Target, Value};

/// The registers of a session, or the fields of one message.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Store {
    pub values: Vec<Value>,
    /// The contents of registers that hold bytes, by register. It is empty in a model without any.
    blobs: Box<[Vec<u8>]>,
}

impl std::hash::Hash for Store {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.values.hash(hasher);
        self.blobs.iter().filter(|blob| !blob.is_empty()).for_each(|blob| blob.hash(hasher));
    }
}

impl Clone for Store {
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), blobs: self.blobs.clone() }
    }

    /// Keeps the allocations, which the derived method would not.
    #[inline]
    fn clone_from(&mut self, other: &Self) {
        self.values.clone_from(&other.values);
        if !(self.blobs.is_empty() && other.blobs.is_empty()) {
            if self.blobs.len() < other.blobs.len() {
                self.add_blobs(other.blobs.len());
            }
            for (index, blob) in self.blobs.iter_mut().enumerate() {
                blob.clear();
                blob.extend_from_slice(other.blob(index));
            }
        }
    }
}

impl Store {
    pub fn zeroed(count: usize) -> Self {
        Self { values: vec![0; count], blobs: Box::default() }
    }

    pub fn blob(&self, index: usize) -> &[u8] {
        self.blobs.get(index).map_or(&[], Vec::as_slice)
    }

    pub fn set_blob(&mut self, index: usize, bytes: &[u8]) {
        self.resize_blob(index, bytes.len()).copy_from_slice(bytes);
    }

    pub fn set(&mut self, index: usize, literal: &Expr) {
        match literal {
            Expr::Bytes(bytes) => self.set_blob(index, bytes),
            number => self.values[index] = number.constant().unwrap_or(0),
        }
    }

    pub fn resize_blob(&mut self, index: usize, length: usize) -> &mut [u8] {
        if self.blobs.len() <= index {
            self.add_blobs(index + 1);
        }
        self.values[index] = length as Value;
        self.blobs[index].resize(length, 0);
        &mut self.blobs[index]
    }

    /// Empties the bytes of every register from `index` on.
    pub fn forget_blobs_from(&mut self, index: usize) {
        self.blobs.iter_mut().skip(index).for_each(Vec::clear);
    }

    #[cold]
    fn add_blobs(&mut self, count: usize) {
        let mut blobs = std::mem::take(&mut self.blobs).into_vec();
        blobs.resize_with(count, Vec::new);
        self.blobs = blobs.into();
    }

    /// Copies `count` registers of `other` from `from` on to this store from `to` on.
    #[inline]
    pub fn copy(&mut self, to: usize, other: &Self, from: usize, count: usize) {
        if !(self.blobs.is_empty() && other.blobs.is_empty()) {
            self.copy_blobs(to, other, from, count);
        }
        for offset in 0..count {
            self.values[to + offset] = other.values[from + offset];
        }
    }

    #[inline(never)]
    fn copy_blobs(&mut self, to: usize, other: &Self, from: usize, count: usize) {
        for offset in 0..count {
            if from + offset < other.blobs.len() || to + offset < self.blobs.len() {
                self.set_blob(to + offset, other.blob(from + offset));
            }
        }
    }

    pub fn same_first(&self, other: &Self, count: usize) -> bool {
        let blobs = self.blobs.len().max(other.blobs.len()).min(count);
        self.values[..count] == other.values[..count] && (0..blobs).all(|i| self.blob(i) == other.blob(i))
    }
}

/// The model broke one of its own rules while it ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub span: Span,
    pub message: String,
}

impl Fault {
    #[cold]
    pub fn new(span: Span, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { span, message: message.into() })
    }

    pub fn diagnostic(&self) -> Diagnostic {
        Diagnostic::error(&self.message).at(self.span)
    }
}

/// Evaluates without stopping at a fault, which keeps results in processor registers. Call `finish`.
pub struct Evaluator<'a> {
    pub store: &'a mut Store,
    /// Where the registers of the running function begin.
    pub(super) frame: usize,
    fault: Option<Box<Fault>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(store: &'a mut Store) -> Self {
        Self { store, frame: 0, fault: None }
    }

    /// The first fault since the last call.
    #[inline]
    pub fn finish(&mut self) -> Result<(), Box<Fault>> {
        self.fault.take().map_or(Ok(()), Err)
    }

    #[inline(always)]
    pub fn holds(&mut self, condition: &Expr) -> bool {
        match condition {
            Expr::Compare(op, pair) => op.holds(self.value(&pair[0]), self.value(&pair[1])),
            Expr::Const(value) => *value != 0,
            _ => self.compound_holds(condition),
        }
    }

    fn compound_holds(&mut self, condition: &Expr) -> bool {
        match condition {
            Expr::Not(value) => !self.holds(value),
            Expr::And(pair) => self.holds(&pair[0]) && self.holds(&pair[1]),
            Expr::Or(pair) => self.holds(&pair[0]) || self.holds(&pair[1]),
            _ => self.value(condition) != 0,
        }
    }

    #[inline(always)]
    pub fn value(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Const(value) => *value,
            Expr::Reg(reg) => self.store.values[self.frame + reg.index()],
            _ => self.compound(expr),
        }
    }

    fn compound(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Arith(op, pair) => op.apply(self.value(&pair[0]), self.value(&pair[1])),
            Expr::Compare(..) | Expr::Not(_) | Expr::And(_) | Expr::Or(_) => self.holds(expr).into(),
            Expr::Checked(check, value) => {
                let value = self.value(value);
                if check.rule.allows(value) { value } else { self.broken(check, value) }
            }
            _ => self.uncommon(expr),
        }
    }

    /// Apart from `compound`, so that its buffers do not widen every call's stack frame.
    #[inline(never)]
    fn uncommon(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Bytes(bytes) => bytes.len() as Value,
            Expr::SameBytes(pair) => self.with_both(&pair[..], |left, right| left == right).into(),
            Expr::Native(native, arguments) => self.native_value(native, arguments),
            Expr::ByteAt(pair) => {
                let index = self.value(&pair[1]) as usize;
                self.with_bytes(&pair[0], |bytes| bytes.get(index).copied().unwrap_or(0)).into()
            }
            Expr::Pick(items) => {
                let item = self.picked(&items[0], &items[1..]);
                self.value(item)
            }
            Expr::CountOnes(value) => self.value(value).count_ones().into(),
            Expr::Wrap { bits, signed, value } => {
                let spare = Value::BITS - u32::from(*bits);
                let shifted = self.value(value) << spare;
                if *signed { shifted >> spare } else { (shifted as u128 >> spare) as Value }
            }
            Expr::Call { function, result, arguments } => {
                self.call(function, arguments, |inner| inner.value(&function.results[*result as usize].0))
            }
            _ => self.value(expr),
        }
    }

    pub fn bytes(&mut self, expr: &Expr) -> Buffer {
        let mut buffer = Buffer::default();
        self.append(expr, &mut buffer);
        buffer
    }

    fn append(&mut self, expr: &Expr, buffer: &mut Buffer) {
        match expr {
            Expr::Bytes(bytes) => buffer.extend_from_slice(bytes),
            Expr::Reg(reg) => buffer.extend_from_slice(self.store.blob(self.frame + reg.index())),
            Expr::Pick(items) => {
                let item = self.picked(&items[0], &items[1..]);
                self.append(item, buffer);
            }
            Expr::Checked(_, value) => {
                self.value(expr);
                self.append(value, buffer);
            }
            Expr::Call { function, result, arguments } => {
                self.call(function, arguments, |inner| {
                    inner.append(&function.results[*result as usize].0, buffer)
                });
            }
            Expr::Native(..) => self.with_bytes(expr, |bytes| buffer.extend_from_slice(bytes)),
            _ => expr.children().iter().for_each(|part| self.append(part, buffer)),
        }
    }

    #[inline(always)]
    pub fn assign(&mut self, target: &Target, value: &Expr, bytes: bool) {
        let index = self.frame + self.resolve(target).index();
        if bytes {
            self.assign_bytes(index, value);
        } else {
            self.store.values[index] = self.value(value);
        }
    }

    #[inline(never)]
    fn assign_bytes(&mut self, index: usize, value: &Expr) {
        let bytes = self.bytes(value);
        self.store.set_blob(index, &bytes);
    }

    #[inline(always)]
    pub fn resolve(&mut self, target: &Target) -> Reg {
        if let Target::Reg(reg) = target { *reg } else { self.resolve_pick(target) }
    }

    #[inline(never)]
    fn resolve_pick(&mut self, mut target: &Target) -> Reg {
        loop {
            match target {
                Target::Reg(reg) => return *reg,
                Target::Pick(index, items) => target = self.picked(index, items),
            }
        }
    }

    fn picked<'i, T>(&mut self, index: &Expr, items: &'i [T]) -> &'i T {
        items.get(self.value(index) as usize).unwrap_or(&items[0])
    }

    fn call<T>(&mut self, function: &Function, arguments: &[Expr], result: impl FnOnce(&mut Self) -> T) -> T {
        let frame = self.store.values.len();
        self.store.values.resize(frame + function.register_count, 0);
        for (offset, (argument, &bytes)) in arguments.iter().zip(&function.parameters).enumerate() {
            self.assign(&Target::Reg(Reg::new(frame - self.frame + offset)), argument, bytes);
        }
        let caller = std::mem::replace(&mut self.frame, frame);
        let mut pc = 0;
        while let Some(op) = function.code.get(pc) {
            pc += 1;
            match op {
                Op::Set { target, value, bytes } => self.assign(target, value, *bytes),
                Op::Branch { condition, otherwise } if !self.holds(condition) => pc = otherwise.index(),
                Op::Jump(to) => pc = to.index(),
                _ => {}
            }
        }
        let result = result(self);
        self.frame = caller;
        self.store.values.truncate(frame);
        result
    }

    #[cold]
    fn broken(&mut self, check: &Check, value: Value) -> Value {
        let (message, stand_in) = match check.rule {
            Rule::Fits(range) => (format!("the value {value} does not fit in {range}"), range.clamp(value)),
            Rule::Index(range) if range.is_empty() => (format!("the index {value} is past the last byte"), 0),
            Rule::Index(range) => (format!("the index {value} is outside {range}"), range.clamp(value)),
            Rule::Present(what) => (what.to_owned(), 1),
            Rule::NonZero => ("division by zero".to_owned(), 1),
        };
        self.fault.get_or_insert_with(|| Fault::new(check.span, message));
        stand_in
    }
}
