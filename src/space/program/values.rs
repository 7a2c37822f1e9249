//! Compiles expressions and assignments.

use foldhash::HashMap;

use super::{CELLS, Cell, Home, Instruction, Program};
use crate::model::{Arith, Compare, Expr, Function, Op, Range, Reg, Rule, Target, Value};

const MOST_INSTRUCTIONS: usize = 500_000;

/// A place in the code that is known by its number until all code is written.
#[derive(Clone, Copy)]
pub struct Mark(pub u32);

/// Every method gives `None` if the program outgrows its cells or its length.
pub struct Assembler {
    pub program: Program,
    /// The home of each of the machine's registers.
    pub registers: Vec<Home>,
    /// The word of a register that is in no state.
    pub nowhere: Cell,
    /// Cells below this are in use. Constants are taken from the other end.
    pub free: usize,
    most_used: usize,
    constants: HashMap<i64, Cell>,
    marks: Vec<u32>,
    /// Where the registers of the function being compiled begin.
    frame: Option<Cell>,
}

impl Assembler {
    pub fn new(width: usize) -> Self {
        let (program, registers) = (Program { width, ..Program::default() }, Vec::new());
        let (constants, marks) = Default::default();
        Self { program, registers, nowhere: 0, free: width, most_used: width, constants, marks, frame: None }
    }

    pub fn cell(&mut self) -> Option<Cell> {
        self.free += 1;
        self.most_used = self.most_used.max(self.free);
        (self.most_used + self.constants.len() <= CELLS).then(|| (self.free - 1) as Cell)
    }

    pub fn constant(&mut self, value: Value) -> Option<Cell> {
        let Ok(value) = i64::try_from(value) else { return self.give_up() };
        let next = CELLS.checked_sub(self.constants.len() + 1).filter(|&it| it >= self.most_used)?;
        Some(*self.constants.entry(value).or_insert(next as Cell))
    }

    /// A bound that lies beyond every value in a cell is as good as the last of those.
    pub fn bound(&mut self, value: Value) -> Option<Cell> {
        self.constant(value.clamp(i64::MIN.into(), i64::MAX.into()))
    }

    pub fn push(&mut self, instruction: Instruction) -> Option<()> {
        self.program.code.push(instruction);
        (self.program.code.len() <= MOST_INSTRUCTIONS).then_some(())
    }

    pub fn give_up(&mut self) -> Option<Cell> {
        self.push(Instruction::GiveUp).map(|()| self.nowhere)
    }

    pub fn mark(&mut self) -> Mark {
        self.marks.push(0);
        Mark(self.marks.len() as u32 - 1)
    }

    pub fn land(&mut self, mark: Mark) {
        self.marks[mark.0 as usize] = self.program.code.len() as u32;
    }

    pub fn jump(&mut self, to: Mark) -> Option<()> {
        self.push(Instruction::Jump { to: to.0 })
    }

    /// Turns marks into places. A jump to a jump that is sure to be taken goes straight on.
    pub fn finish(mut self) -> Program {
        let code = &mut self.program.code;
        code.iter_mut().filter_map(target_of).for_each(|to| *to = self.marks[*to as usize]);
        for at in (0..code.len()).rev() {
            let mut own = code[at];
            let Some(&mut first) = target_of(&mut own) else { continue };
            let further = match (own, code[first as usize]) {
                (Instruction::Jump { .. }, last @ (Instruction::Arrive { .. } | Instruction::Done)) => {
                    code[at] = last;
                    continue;
                }
                (_, Instruction::Jump { to }) => to,
                (Instruction::JumpIf { compare, left, right, .. }, next @ Instruction::JumpIf { to, .. })
                    if next == (Instruction::JumpIf { compare, left, right, to }) =>
                {
                    to
                }
                _ => first,
            };
            target_of(&mut code[at]).into_iter().for_each(|to| *to = further);
        }
        code.iter_mut().for_each(|instruction| *instruction = specialised(*instruction));
        self.program.constants = self.constants.into_iter().map(|(value, cell)| (cell, value)).collect();
        self.program
    }

    fn home(&self, reg: Reg) -> Home {
        match self.frame {
            Some(frame) => Home { cell: frame + reg.0 as Cell, word: self.nowhere, shift: 0 },
            None => self.registers[reg.index()],
        }
    }

    pub fn check(&mut self, value: Cell, range: Range) -> Option<()> {
        if range.min > i64::MAX.into() || range.max < i64::MIN.into() {
            return self.push(Instruction::GiveUp);
        }
        let (min, max) = (self.bound(range.min)?, self.bound(range.max)?);
        self.push(Instruction::Check { value, min, max })
    }

    /// Jumps if the condition comes out as `wanted`.
    pub fn branch(&mut self, condition: &Expr, wanted: bool, to: Mark) -> Option<()> {
        let (free, zero) = (self.free, Expr::Const(0));
        let (compare, left, right) = match (condition, wanted) {
            (Expr::Const(value), _) => return if (*value != 0) == wanted { self.jump(to) } else { Some(()) },
            (Expr::Not(inner), _) => return self.branch(inner, !wanted, to),
            (Expr::And(pair), false) | (Expr::Or(pair), true) => {
                return pair.iter().try_for_each(|side| self.branch(side, wanted, to));
            }
            (Expr::And(pair) | Expr::Or(pair), _) => {
                let past = self.mark();
                self.branch(&pair[0], !wanted, past)?;
                self.branch(&pair[1], wanted, to)?;
                self.land(past);
                return Some(());
            }
            (Expr::Compare(compare, pair), _) => (*compare, &pair[0], &pair[1]),
            _ => (Compare::Ne, condition, &zero),
        };
        let (left, right) = (self.value(left)?, self.value(right)?);
        self.free = free;
        self.push(Instruction::JumpIf {
            compare: if wanted { compare } else { compare.negated() },
            left,
            right,
            to: to.0,
        })
    }

    /// The cell that holds the value, which is not to be written to.
    pub fn value(&mut self, expr: &Expr) -> Option<Cell> {
        match expr {
            Expr::Const(value) => return self.constant(*value),
            Expr::Reg(reg) => return Some(self.home(*reg).cell),
            Expr::Checked(check, inner) => {
                let value = self.value(inner)?;
                return self.keep_rule(value, check.rule).map(|()| value);
            }
            _ => {}
        }
        let to = self.cell()?;
        match expr {
            Expr::Arith(op, pair) => {
                let (left, right) = (self.value(&pair[0])?, self.value(&pair[1])?);
                self.push(match op {
                    Arith::Add => Instruction::Add { to, left, right },
                    Arith::Sub => Instruction::Sub { to, left, right },
                    _ => Instruction::Arith { op: *op, to, left, right },
                })
            }
            Expr::Wrap { bits, signed, value } => {
                let from = self.value(value)?;
                self.push(Instruction::Wrap {
                    to,
                    from,
                    spare_bits: 64_u8.checked_sub(*bits)?,
                    signed: *signed,
                })
            }
            Expr::CountOnes(value) => {
                self.value(value).and_then(|from| self.push(Instruction::CountOnes { to, from }))
            }
            Expr::Compare(..) | Expr::Not(_) | Expr::And(_) | Expr::Or(_) => {
                self.either(expr, |this, truth| this.copy(to, &Expr::Const(truth as Value)))
            }
            Expr::Pick(items) => self.pick(to, &items[0], &items[1..]),
            Expr::Call { function, result, arguments } => {
                self.call(to, function, *result as usize, arguments)
            }
            _ => self.push(Instruction::GiveUp),
        }?;
        self.free = usize::from(to) + 1;
        Some(to)
    }

    fn keep_rule(&mut self, value: Cell, rule: Rule) -> Option<()> {
        if let Rule::Fits(range) | Rule::Index(range) = rule {
            return self.check(value, range);
        }
        let (past, right) = (self.mark(), self.constant(0)?);
        self.push(Instruction::JumpIf { compare: Compare::Ne, left: value, right, to: past.0 })?;
        self.give_up().map(|_| self.land(past))
    }

    pub fn copy(&mut self, to: Cell, value: &Expr) -> Option<()> {
        self.value(value).and_then(|from| self.push(Instruction::Copy { to, from }))
    }

    /// Writes one way for a condition that is false, as 0, and one for true.
    fn either(
        &mut self,
        condition: &Expr,
        mut way: impl FnMut(&mut Self, usize) -> Option<()>,
    ) -> Option<()> {
        let (other, past) = (self.mark(), self.mark());
        self.branch(condition, true, other)?;
        way(self, 0)?;
        self.jump(past)?;
        self.land(other);
        way(self, 1).map(|()| self.land(past))
    }

    /// An index that is sure to lie below `count`.
    fn index(&mut self, index: &Expr, count: usize) -> Option<Cell> {
        let (cell, all) = (self.value(index)?, Range::new(0, count as Value - 1));
        match index {
            Expr::Checked(check, _) if check.rule == Rule::Index(all) => Some(cell),
            _ => self.check(cell, all).map(|()| cell),
        }
    }

    /// Writes a way for each value of an index.
    fn cases(
        &mut self,
        index: &Expr,
        count: usize,
        mut way: impl FnMut(&mut Self, usize) -> Option<()>,
    ) -> Option<()> {
        let (left, past) = (self.index(index, count)?, self.mark());
        for at in 0..count {
            let (next, right, free) = (self.mark(), self.constant(at as Value)?, self.free);
            self.push(Instruction::JumpIf { compare: Compare::Ne, left, right, to: next.0 })?;
            way(self, at)?;
            self.jump(past)?;
            self.land(next);
            self.free = free;
        }
        self.land(past);
        Some(())
    }

    fn list(&mut self, homes: Vec<Home>) -> u32 {
        let first = self.program.homes.len();
        self.program.homes.extend(homes);
        first as u32
    }

    fn pick(&mut self, to: Cell, index: &Expr, items: &[Expr]) -> Option<()> {
        let home = |item: &Expr| if let Expr::Reg(reg) = item { Some(self.home(*reg)) } else { None };
        let Some(homes) = items.iter().map(home).collect() else {
            return self.cases(index, items.len(), |this, at| this.copy(to, &items[at]));
        };
        let (index, first) = (self.index(index, items.len())?, self.list(homes));
        self.push(Instruction::Fetch { to, index, first })
    }

    pub fn assign(&mut self, target: &Target, from: Cell) -> Option<()> {
        let (index, items) = match target {
            Target::Reg(reg) => return self.put(self.home(*reg), from),
            Target::Pick(index, items) => (index, items),
        };
        let home = |item: &Target| if let Target::Reg(reg) = item { Some(self.home(*reg)) } else { None };
        match items.iter().map(home).collect() {
            Some(homes) => self.put_at(index, homes, from),
            None => self.cases(index, items.len(), |this, at| this.assign(&items[at], from)),
        }
    }

    pub fn put(&mut self, home: Home, from: Cell) -> Option<()> {
        let is_in_state = home.word != self.nowhere;
        self.push(if is_in_state {
            Instruction::Put { home, from }
        } else {
            Instruction::Copy { to: home.cell, from }
        })
    }

    pub fn put_at(&mut self, index: &Expr, homes: Vec<Home>, from: Cell) -> Option<()> {
        if let Some(&home) = index.constant().and_then(|at| homes.get(at as usize)) {
            return self.put(home, from);
        }
        let (index, first) = (self.index(index, homes.len())?, self.list(homes));
        self.push(Instruction::PutAt { index, from, first })
    }

    /// The function's code is written out in place.
    fn call(&mut self, to: Cell, function: &Function, result: usize, arguments: &[Expr]) -> Option<()> {
        let frame = Cell::try_from(self.free).ok()?;
        (0..function.register_count).try_for_each(|_| self.cell().map(|_| ()))?;
        arguments.iter().zip(frame..).try_for_each(|(argument, cell)| self.copy(cell, argument))?;
        let (caller, free) = (self.frame.replace(frame), self.free);
        let marks: Vec<Mark> = (0..=function.code.len()).map(|_| self.mark()).collect();
        for (op, &mark) in function.code.iter().zip(&marks) {
            self.land(mark);
            self.free = free;
            match op {
                Op::Set { target, value, .. } => {
                    self.value(value).and_then(|from| self.assign(target, from))?
                }
                Op::Branch { condition, otherwise } => {
                    self.branch(condition, false, marks[otherwise.index()])?
                }
                Op::Jump(to) => self.jump(marks[to.index().min(function.code.len())])?,
                _ => {}
            }
        }
        self.land(marks[function.code.len()]);
        self.copy(to, &function.results[result].0)?;
        self.frame = caller;
        Some(())
    }
}

fn specialised(instruction: Instruction) -> Instruction {
    let Instruction::JumpIf { compare, left, right, to } = instruction else { return instruction };
    match compare {
        Compare::Eq => Instruction::JumpIfEqual { left, right, to },
        Compare::Ne => Instruction::JumpUnlessEqual { left, right, to },
        Compare::Lt => Instruction::JumpIfLess { left, right, to },
        Compare::Ge => Instruction::JumpUnlessLess { left, right, to },
        Compare::Gt => Instruction::JumpIfLess { left: right, right: left, to },
        Compare::Le => Instruction::JumpUnlessLess { left: right, right: left, to },
    }
}

fn target_of(instruction: &mut Instruction) -> Option<&mut u32> {
    match instruction {
        Instruction::JumpIf { to, .. }
        | Instruction::Jump { to }
        | Instruction::Fork { other: to }
        | Instruction::Arrive { next: to, .. } => Some(to),
        _ => None,
    }
}
