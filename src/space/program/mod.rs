//! A model's code compiled to work on packed states, for sweeps through millions of them.
//!
//! It covers what is common: numbers of 64 bits, and moves that end well. At anything else it gives the state up,
//! and leaves it to a [`Stepper`](super::Stepper), which alone knows what a fault or a deadlock is.

mod edges;
mod handlers;
mod values;

use super::{Harvest, Pace};
use crate::model::{Arith, Compare};

/// An index into the cells, which hold the packed state, the registers, intermediate values and constants.
type Cell = u16;
const CELLS: usize = 1 << Cell::BITS;
/// The state's cells are copied so many at a time, which is quicker than a call to copy them all.
const LINE: usize = 8;
/// A handler that forks more often than this is left to the stepper, which has its own bound.
const MOST_FORKS: u32 = 10_000;

/// The bits of a [`Pace`] in a cell.
const SILENT: i64 = 1;
const INSTANT: i64 = 2;

/// A register's cell, and where a variable lies in the packed state besides.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Home {
    cell: Cell,
    word: Cell,
    shift: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Instruction {
    Copy {
        to: Cell,
        from: Cell,
    },
    Put {
        home: Home,
        from: Cell,
    },
    /// By way of the home at `first` plus the index.
    Fetch {
        to: Cell,
        index: Cell,
        first: u32,
    },
    PutAt {
        index: Cell,
        from: Cell,
        first: u32,
    },
    Add {
        to: Cell,
        left: Cell,
        right: Cell,
    },
    Sub {
        to: Cell,
        left: Cell,
        right: Cell,
    },
    Arith {
        op: Arith,
        to: Cell,
        left: Cell,
        right: Cell,
    },
    Wrap {
        to: Cell,
        from: Cell,
        spare_bits: u8,
        signed: bool,
    },
    CountOnes {
        to: Cell,
        from: Cell,
    },
    /// Gives up unless the value lies within the bounds.
    Check {
        value: Cell,
        min: Cell,
        max: Cell,
    },
    JumpIf {
        compare: Compare,
        left: Cell,
        right: Cell,
        to: u32,
    },
    /// What a `JumpIf` becomes in the end, to spare the look at its comparison.
    JumpIfEqual {
        left: Cell,
        right: Cell,
        to: u32,
    },
    JumpUnlessEqual {
        left: Cell,
        right: Cell,
        to: u32,
    },
    JumpIfLess {
        left: Cell,
        right: Cell,
        to: u32,
    },
    JumpUnlessLess {
        left: Cell,
        right: Cell,
        to: u32,
    },
    Jump {
        to: u32,
    },
    Fork {
        other: u32,
    },
    /// A move is over. The next way of a fork follows, or else the code at `next` with the state as it was.
    Arrive {
        pace: Cell,
        next: u32,
    },
    GiveUp,
    Done,
}

/// A variable's cell, and how to read it from a packed state.
#[derive(Clone, Copy, Debug)]
struct Unpacking {
    home: Home,
    mask: u64,
    least: i64,
}

#[derive(Debug, Default)]
pub struct Program {
    code: Vec<Instruction>,
    /// Where each state of the machine begins.
    entries: Vec<u32>,
    homes: Vec<Home>,
    /// The first is the machine's state.
    unpackings: Vec<Unpacking>,
    constants: Vec<(Cell, i64)>,
    width: usize,
    /// How many cells, from the first on, make up the state, and how many a fork has to keep.
    state_cells: usize,
    kept_cells: usize,
}

pub struct Runner {
    program: Program,
    cells: Box<[i64; CELLS]>,
    /// The cells of the state being expanded.
    before: Vec<[i64; LINE]>,
    /// For each way that is still to be taken, the cells and then where it begins.
    forks: Vec<i64>,
}

impl Runner {
    pub fn new(program: Program) -> Self {
        let mut cells: Box<[i64; CELLS]> = vec![0; CELLS].try_into().expect("the length is that of the type");
        program.constants.iter().for_each(|&(cell, value)| cells[usize::from(cell)] = value);
        Self { before: vec![[0; LINE]; program.state_cells / LINE], program, cells, forks: Vec::new() }
    }

    /// Gives the targets of all the state's moves, or else none and returns false.
    #[inline]
    pub fn expand<F>(&mut self, state: &[u64], harvest: &mut Harvest<F>) -> bool {
        let count = harvest.count();
        let is_done = self.run(state, harvest).is_some() && harvest.count() > count;
        if !is_done {
            harvest.take_back(count, state.len());
            self.forks.clear();
        }
        is_done
    }

    fn run<F>(&mut self, state: &[u64], harvest: &mut Harvest<F>) -> Option<()> {
        let Self { program, cells, before, forks } = self;
        let (cells, code, mut fork_count) = (&mut **cells, &program.code[..], 0);
        cells.iter_mut().zip(state).for_each(|(cell, word)| *cell = *word as i64);
        for &Unpacking { home, mask, least } in &program.unpackings {
            let offset = cells[usize::from(home.word)] as u64 >> home.shift & mask;
            cells[usize::from(home.cell)] = least.checked_add_unsigned(offset)?;
        }
        before.iter_mut().zip(cells.as_chunks().0).for_each(|(kept, line)| *kept = *line);
        let mut pc = program.entries[cells[usize::from(program.unpackings[0].home.cell)] as usize] as usize;
        macro_rules! at {
            ($cell:expr) => {
                cells[usize::from($cell)]
            };
        }
        loop {
            pc += 1;
            match code[pc - 1] {
                Instruction::Copy { to, from } => at!(to) = at!(from),
                Instruction::Put { home, from } => put(cells, home, from),
                Instruction::Fetch { to, index, first } => {
                    at!(to) = at!(program.homes[first as usize + at!(index) as usize].cell)
                }
                Instruction::PutAt { index, from, first } => {
                    put(cells, program.homes[first as usize + at!(index) as usize], from)
                }
                Instruction::Add { to, left, right } => at!(to) = at!(left).checked_add(at!(right))?,
                Instruction::Sub { to, left, right } => at!(to) = at!(left).checked_sub(at!(right))?,
                Instruction::Arith { op, to, left, right } => {
                    at!(to) = op.apply(at!(left).into(), at!(right).into()).try_into().ok()?
                }
                Instruction::Wrap { to, from, spare_bits, signed: true } => {
                    at!(to) = at!(from) << spare_bits >> spare_bits
                }
                Instruction::Wrap { to, from, spare_bits, signed: false } => {
                    at!(to) = ((at!(from) as u64) << spare_bits >> spare_bits).try_into().ok()?
                }
                Instruction::CountOnes { to, from } => at!(to) = i128::from(at!(from)).count_ones().into(),
                Instruction::Check { value, min, max } => {
                    (at!(min)..=at!(max)).contains(&at!(value)).then_some(())?
                }
                Instruction::JumpIf { compare, left, right, to } => {
                    jump(&mut pc, compare.holds(at!(left).into(), at!(right).into()), to)
                }
                Instruction::JumpIfEqual { left, right, to } => jump(&mut pc, at!(left) == at!(right), to),
                Instruction::JumpUnlessEqual { left, right, to } => {
                    jump(&mut pc, at!(left) != at!(right), to)
                }
                Instruction::JumpIfLess { left, right, to } => jump(&mut pc, at!(left) < at!(right), to),
                Instruction::JumpUnlessLess { left, right, to } => jump(&mut pc, at!(left) >= at!(right), to),
                Instruction::Jump { to } => pc = to as usize,
                Instruction::Fork { other } => {
                    fork_count += 1;
                    (fork_count <= MOST_FORKS).then_some(())?;
                    forks.extend(cells[..program.kept_cells].iter().copied().chain([other.into()]));
                }
                Instruction::Arrive { pace, next } => {
                    let pace =
                        Pace { is_silent: at!(pace) & SILENT != 0, is_instant: at!(pace) & INSTANT != 0 };
                    harvest.reach(cells[..program.width].iter().map(|&word| word as u64), pace);
                    if let Some(other) = forks.pop() {
                        let kept = forks.len() - program.kept_cells;
                        cells[..program.kept_cells].copy_from_slice(&forks[kept..]);
                        forks.truncate(kept);
                        pc = other as usize;
                    } else {
                        restore(cells, before);
                        pc = next as usize;
                    }
                }
                Instruction::GiveUp => return None,
                Instruction::Done => return Some(()),
            }
        }
    }
}

#[inline(always)]
fn jump(pc: &mut usize, is_taken: bool, to: u32) {
    if is_taken {
        *pc = to as usize;
    } else {
        // A branch lets the processor guess the next instruction, where a selection would make it wait.
        std::hint::black_box(());
    }
}

#[inline(always)]
fn restore(cells: &mut [i64; CELLS], before: &[[i64; LINE]]) {
    for (line, kept) in cells.as_chunks_mut().0.iter_mut().zip(before) {
        // Else the compiler makes that call of the loop.
        *line = *std::hint::black_box(kept);
    }
}

/// The value fits its slot, so adding the difference to the word leaves the other slots alone.
#[inline(always)]
fn put(cells: &mut [i64; CELLS], Home { cell, word, shift }: Home, from: Cell) {
    let value = cells[usize::from(from)];
    let difference = value.wrapping_sub(std::mem::replace(&mut cells[usize::from(cell)], value));
    cells[usize::from(word)] = cells[usize::from(word)].wrapping_add(difference.wrapping_shl(shift.into()));
}
