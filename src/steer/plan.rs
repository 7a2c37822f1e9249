//! A way that a search has found, made ready to follow. It holds conditions and no values, so each use draws its own.

use fastrand::Rng;

use super::facts::{self, Registers};
use super::walker::Owner;
use crate::explorer::NodeId;
use crate::model::{Expr, Part, Reg, Store, TimerId};
use crate::solve::{Problem, Unknown};

const DRAWS: usize = 8;

#[derive(Clone, Debug)]
pub enum Action {
    /// Its arguments read the plan's unknowns.
    Send(Part),
    /// Until a timer of the machine, or of one of the quest's observers, has expired.
    Await(Owner, TimerId),
    /// For one quiescence window.
    Listen,
}

/// A variable, and the unknown whose value it holds.
pub type Read = (Owner, Reg, Reg);

/// One thing that happens on a way.
#[derive(Clone, Debug)]
pub enum Entry {
    /// With whether it is the tester's to choose.
    Unknown(Unknown, bool),
    Condition(Expr),
    Step {
        node: NodeId,
        reads: Vec<Read>,
        action: Action,
    },
}

#[derive(Debug)]
pub struct Step {
    /// Where the device has to be.
    pub node: NodeId,
    /// The values that the device has chosen since the step before.
    pub reads: Vec<Read>,
    pub action: Action,
    problem: Option<Problem>,
}

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub unknowns: usize,
}

impl Step {
    /// Chooses this step's values so that the rest of the plan stays possible, given those of the steps before.
    pub fn solve(&self, values: &mut Store, rng: &mut Rng) -> bool {
        self.problem.as_ref().is_none_or(|problem| (0..DRAWS).any(|_| problem.solve(values, rng)))
    }
}

impl Plan {
    pub fn new(entries: &[&Entry]) -> Self {
        let mut unknowns: Vec<(&Unknown, bool, Vec<&Expr>)> = Vec::new();
        for entry in entries {
            match entry {
                Entry::Unknown(unknown, is_chosen) => unknowns.push((unknown, *is_chosen, Vec::new())),
                Entry::Condition(condition) => {
                    registers_of(condition).iter().for_each(|reg| unknowns[reg.index()].2.push(condition))
                }
                Entry::Step { .. } => {}
            }
        }
        let (mut steps, mut is_given) = (Vec::new(), vec![false; unknowns.len()]);
        for entry in entries {
            let Entry::Step { node, reads, action } = entry else { continue };
            let is_new = |read: &&Read| !std::mem::replace(&mut is_given[read.2.index()], true);
            let reads = reads.iter().filter(is_new).copied().collect();
            let mut own = Registers::new();
            if let Action::Send(part) = action {
                part.arguments.iter().for_each(|it| facts::collect(it, &mut own));
            }
            let (mut open, mut conditions, mut next) = (own.clone(), Vec::new(), 0);
            while let Some(reg) = open.get(next) {
                next += 1;
                for &condition in &unknowns[reg.index()].2 {
                    let others = registers_of(condition);
                    // One that an earlier unknown has brought in is there already.
                    if !others.iter().any(|it| open[..next - 1].contains(it)) {
                        conditions.push(condition.clone());
                        let new: Registers = others
                            .into_iter()
                            .filter(|it| !is_given[it.index()] && !open.contains(it))
                            .collect();
                        open.extend(new);
                    }
                }
            }
            open.sort_unstable();
            let open: Vec<Unknown> = open.iter().map(|reg| unknowns[reg.index()].0.clone()).collect();
            let problem = (!open.is_empty()).then(|| Problem::new(&open, &[Expr::all(conditions)], &[]));
            own.iter().for_each(|reg| is_given[reg.index()] = unknowns[reg.index()].1);
            steps.push(Step { node: *node, reads, action: action.clone(), problem });
        }
        Self { steps, unknowns: unknowns.len() }
    }
}

fn registers_of(expr: &Expr) -> Registers {
    let mut all = Registers::new();
    facts::collect(expr, &mut all);
    all
}
