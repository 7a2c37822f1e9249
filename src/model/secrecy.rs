//! Follows secrets through the handlers, so that a field which repeats one, or is computed from one, is secret too.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Compare, Expr, FieldRule, Machine, Message, Model, Native, Op, Pc, Reg, Target, Trigger};

/// What is shown in the place of a secret value.
pub const HIDDEN: &str = "<secret>";

impl Expr {
    /// Whether a literal is rare enough to be recognised as a secret. Small ones turn up everywhere by chance.
    pub fn is_telling(&self) -> bool {
        match self {
            Self::Const(value) => value.abs() >= 256,
            Self::Bytes(bytes) => bytes.len() >= 3,
            _ => false,
        }
    }
}

impl Model {
    pub fn has_secrets(&self) -> bool {
        !self.secret_values.is_empty() || self.inputs.iter().chain(&self.outputs).any(Message::has_secrets)
    }

    /// The secret literals, and the cells of the tables that secret fields are drawn from.
    pub fn known_secrets(&self) -> Vec<&Expr> {
        fn cells<'m>(expr: &'m Expr, all: &mut Vec<&'m Expr>) {
            match expr {
                Expr::Native(native, _) if let Native::Cell(table, column) = &**native => {
                    all.extend(&table.columns[*column])
                }
                _ => expr.children().iter().for_each(|child| cells(child, all)),
            }
        }
        let mut all: Vec<&Expr> = self.secret_values.iter().collect();
        for input in &self.inputs {
            let arguments = input.drawn.iter().flat_map(|drawn| &drawn.arguments).enumerate();
            arguments.filter(|(scalar, _)| input.is_secret(*scalar)).for_each(|(_, it)| cells(it, &mut all));
        }
        all
    }

    /// Whether the device may choose the value of an output's scalar anywhere.
    pub fn leaves_free(&self, output: usize, scalar: usize) -> bool {
        self.machine.code.iter().any(|op| {
            matches!(op, Op::Emit(it) if it.output.index() == output && !matches!(it.fields[scalar], FieldRule::Equal(_)))
        })
    }

    /// Spreads the marks on fields, variables and `secret_values` until nothing is left to mark.
    pub fn spread_secrets(&mut self) {
        if !self.has_secrets() {
            return;
        }
        let Self { machine, inputs, outputs, secret_values: values, .. } = self;
        for message in inputs.iter_mut().chain(outputs.iter_mut()) {
            message.secret.resize(message.scalars.len(), false);
        }
        let columns = inputs.iter().flat_map(secret_columns).collect();
        let mut flow = Flow {
            registers: vec![false; machine.register_count],
            values,
            columns,
            has_grown: true,
            counts: false,
        };
        let variables = machine.variables.len();
        while std::mem::take(&mut flow.has_grown) {
            for init in machine.inits() {
                flow.handler(machine, &Expr::TRUE, init, &mut [], outputs);
            }
            for transition in &machine.transitions {
                let fields = match transition.trigger {
                    Trigger::Input(input) => &mut inputs[input.index()].secret[..],
                    _ => &mut [],
                };
                flow.handler(machine, &transition.guard, transition.entry, fields, outputs);
            }
        }
        machine.secret_variables = flow.registers[..variables].to_vec();
        self.counts_secrets = flow.counts;
    }
}

struct Flow<'m> {
    registers: Vec<bool>,
    values: &'m mut Vec<Expr>,
    /// The columns of tables from which secret fields take their values.
    columns: Vec<Arc<Native>>,
    /// Whether anything that outlasts a handler has been marked.
    has_grown: bool,
    /// Whether a counter changes by a secret amount.
    counts: bool,
}

impl Flow<'_> {
    fn handler(
        &mut self,
        machine: &Machine,
        guard: &Expr,
        entry: Pc,
        fields: &mut [bool],
        outputs: &mut [Message],
    ) {
        let own = machine.variables.len()..machine.variables.len() + fields.len();
        self.registers[own.start..].fill(false);
        self.registers[own.clone()].copy_from_slice(fields);
        let (before, ops) = (self.registers[..own.end].to_vec(), machine.ops_from(entry));
        loop {
            let marked = self.registers.clone();
            self.comparisons(guard);
            ops.iter().for_each(|op| self.op(op, outputs));
            if marked == self.registers {
                break;
            }
        }
        self.has_grown |= before != self.registers[..own.end];
        fields.copy_from_slice(&self.registers[own]);
    }

    fn op(&mut self, op: &Op, outputs: &mut [Message]) {
        match op {
            Op::Set { target, value, .. } => {
                self.comparisons(value);
                if self.carries(value) {
                    self.mark_target(target);
                } else if self.carries(&target.read()) {
                    self.mark_copied(value);
                }
            }
            Op::Change { amount, .. } => self.counts |= self.carries(amount),
            Op::Branch { condition, .. } => self.comparisons(condition),
            Op::Emit(emit) => {
                self.comparisons(&emit.condition);
                for (rule, is_secret) in emit.fields.iter().zip(&mut outputs[emit.output.index()].secret) {
                    let carries = match rule {
                        FieldRule::Equal(value) => {
                            self.comparisons(value);
                            self.carries(value)
                        }
                        FieldRule::Bind(target) => self.carries(&target.read()),
                        FieldRule::Any | FieldRule::Read(_) => false,
                    };
                    self.has_grown |= carries && !*is_secret;
                    *is_secret |= carries;
                    match rule {
                        FieldRule::Equal(value) if *is_secret => self.mark_copied(value),
                        FieldRule::Bind(target) if *is_secret => self.mark_target(target),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// The result of a comparison gives away too little to count, or no answer to a PIN could be shown.
    fn carries(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Reg(reg) => self.registers[reg.index()],
            Expr::Compare(..) | Expr::SameBytes(_) => false,
            // Finding a row is a comparison too, so the other columns of a secret's row can be shown.
            Expr::Native(native, _) if matches!(**native, Native::Row(_)) => false,
            Expr::Native(native, _) if self.columns.contains(native) => true,
            _ if expr.is_literal() => expr.is_telling() && self.values.contains(expr),
            _ => expr.children().iter().any(|child| self.carries(child)),
        }
    }

    /// What is tested for being equal to a secret is a secret.
    fn comparisons(&mut self, expr: &Expr) {
        if let Expr::Compare(Compare::Eq | Compare::Ne, pair) | Expr::SameBytes(pair) = expr {
            for (side, other) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
                if self.carries(side) {
                    self.mark_copied(other);
                }
            }
        }
        expr.children().iter().for_each(|child| self.comparisons(child));
    }

    /// Marks the registers and literals whose value `expr` passes on unchanged.
    fn mark_copied(&mut self, expr: &Expr) {
        match expr {
            Expr::Reg(reg) => self.registers[reg.index()] = true,
            Expr::Checked(_, value) | Expr::Wrap { value, .. } => self.mark_copied(value),
            Expr::Pick(items) => items[1..].iter().for_each(|item| self.mark_copied(item)),
            _ if expr.is_telling() && !self.values.contains(expr) => {
                self.values.push(expr.clone());
                self.has_grown = true;
            }
            _ => {}
        }
    }

    fn mark_target(&mut self, target: &Target) {
        target.registers().into_iter().map(Reg::index).for_each(|index| self.registers[index] = true);
    }
}

fn secret_columns(input: &Message) -> impl Iterator<Item = Arc<Native>> {
    fn column(argument: &Expr) -> Option<Arc<Native>> {
        if let Expr::Native(cell, _) = argument {
            Some(cell.clone())
        } else {
            argument.children().iter().find_map(column)
        }
    }
    input
        .drawn
        .iter()
        .flat_map(|it| it.arguments.iter().zip(&input.secret))
        .filter(|it| *it.1)
        .filter_map(|it| column(it.0))
}

impl Machine {
    /// The ops that a handler can come to from `entry`.
    pub fn ops_from(&self, entry: Pc) -> Vec<&Op> {
        self.places_from(entry).into_iter().map(|pc| &self.code[pc.index()]).collect()
    }

    /// The places of those ops.
    pub fn places_from(&self, entry: Pc) -> Vec<Pc> {
        let (mut seen, mut waiting, mut places) = (HashSet::new(), vec![entry], Vec::new());
        while let Some(pc) = waiting.pop() {
            if let Some(op) = self.code.get(pc.index()).filter(|_| seen.insert(pc)) {
                places.push(pc);
                waiting.extend(op.successors(pc));
            }
        }
        places
    }
}
