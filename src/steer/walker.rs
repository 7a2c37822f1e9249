//! One way through the model and its observers, and how it forks where an unknown value decides.

use std::hash::{BuildHasher, Hash, Hasher};

use fastrand::Rng;
use foldhash::fast::FixedState;

use super::Key;
use super::facts::{self, Facts, Feasible, Open, Registers};
use super::frame::{Frame, Renaming};
use super::plan::Entry;
use crate::explorer::NodeId;
use crate::model::{Compare, Expr, OutcomeId, Reg, TimerId, TransitionId, Type, Value};
use crate::solve::Unknown;
use crate::time::Delay;

/// Unknowns with no more valuations than this are tried one by one, where an interval will not do.
pub const FEW: Value = 64;
const COSTLIEST_VALUE: usize = 128;
/// What a call of the solver counts as, in moves.
const SOLVING: usize = 8;
const FAILING_TO_SOLVE: usize = 200;

/// The machine has frame 0, and each observer of the quest one after that.
pub type Owner = usize;

#[derive(Clone, Debug)]
pub struct Running {
    pub owner: Owner,
    pub timer: TimerId,
    pub delay: Delay,
}

/// A partial match of one of the quest's paths.
#[derive(Clone, Debug, PartialEq)]
pub struct Partial {
    pub path: usize,
    pub leg: usize,
    pub kept: Vec<Expr>,
}

/// What a walker has found.
#[derive(Clone, Debug)]
pub enum Claim {
    Find(Key),
    /// Each value that this projection can have.
    Tasks(Vec<Expr>),
}

#[derive(Clone, Debug, Default)]
pub struct Walker {
    pub node: NodeId,
    pub frames: Vec<Frame>,
    /// Of each observer, unless it has concluded.
    pub states: Vec<Option<u32>>,
    /// In the order of their starts.
    pub timers: Vec<Running>,
    pub partials: Vec<Partial>,
    pub facts: Facts,
    pub unknowns: u32,
    pub has_heard: bool,
    /// Whether its key or its link takes no more inputs.
    pub is_closed: bool,
    /// The handler that it last took, and the outcome that this has counted.
    pub transition: Option<TransitionId>,
    pub outcome: Option<OutcomeId>,
    /// With this, it only runs on to see that the device then keeps out of what is forbidden.
    pub claim: Option<Claim>,
    pub cost: u32,
    /// The end of its way among the search's links, and what it has added since.
    pub link: Option<u32>,
    pub recent: Vec<Entry>,
}

/// The work that a search has done, and whether it has left anything out.
pub struct Effort {
    pub moves: usize,
    pub is_exact: bool,
    pub rng: Rng,
}

impl Walker {
    pub fn unknown(&mut self, ty: &Type, is_chosen: bool) -> Expr {
        let unknown = Unknown { reg: Reg(self.unknowns), ty: ty.clone() };
        self.unknowns += 1;
        self.recent.push(Entry::Unknown(unknown.clone(), is_chosen));
        self.facts.open.push(Open { range: ty.range(), unknown });
        Expr::Reg(Reg(self.unknowns - 1))
    }

    /// What it takes in memory and to copy, in registers.
    pub fn size(&self) -> usize {
        const BARE: usize = 40;
        let of_frame = |Frame { store, symbolic }: &Frame| {
            let bytes: usize = (0..store.values.len()).map(|at| store.blob(at).len()).sum();
            store.values.len() + bytes / 4 + 16 * symbolic.iter().map(|it| it.1.cost()).sum::<usize>()
        };
        BARE + self.frames.iter().map(of_frame).sum::<usize>()
    }

    /// Each way in which a condition over unknowns can come out.
    pub fn branch(self, condition: Expr, effort: &mut Effort) -> Vec<(Self, bool)> {
        let mut ways = Vec::new();
        self.fork(condition, None, effort, &mut ways);
        ways
    }

    pub fn assume(self, condition: Expr, effort: &mut Effort) -> Vec<Self> {
        let mut ways = Vec::new();
        self.fork(condition, Some(true), effort, &mut ways);
        ways.into_iter().filter(|it| it.1).map(|it| it.0).collect()
    }

    /// If only one outcome is `wanted`, the other may be left out.
    fn fork(self, condition: Expr, wanted: Option<bool>, effort: &mut Effort, ways: &mut Vec<(Self, bool)>) {
        let condition = self.facts.resolved(condition);
        let settles = matches!(condition, Expr::Or(_));
        match condition {
            Expr::Const(value) => ways.push((self, value != 0)),
            Expr::Not(inner) => {
                let first = ways.len();
                self.fork(*inner, wanted.map(|it| !it), effort, ways);
                ways[first..].iter_mut().for_each(|way| way.1 ^= true);
            }
            Expr::And(pair) | Expr::Or(pair) => {
                let ([left, right], mut firsts) = (*pair, Vec::new());
                self.fork(left, wanted.filter(|&it| it != settles), effort, &mut firsts);
                for (walker, holds) in firsts {
                    if holds == settles {
                        ways.push((walker, holds))
                    } else {
                        walker.fork(right.clone(), wanted, effort, ways)
                    }
                }
            }
            atom => {
                for (walker, atom) in self.settle(atom, effort) {
                    walker.fork_on_atom(atom, wanted, effort, ways);
                }
            }
        }
    }

    fn fork_on_atom(
        self,
        atom: Expr,
        wanted: Option<bool>,
        effort: &mut Effort,
        ways: &mut Vec<(Self, bool)>,
    ) {
        let atom = match atom {
            Expr::Const(value) => return ways.push((self, value != 0)),
            Expr::Compare(..) | Expr::SameBytes(_) => atom,
            _ => Expr::compare(Compare::Ne, atom, Expr::FALSE),
        };
        let mut cases = Vec::new();
        for holds in [true, false].into_iter().filter(|&it| wanted.is_none_or(|wanted| wanted == it)) {
            let case = if holds { atom.clone() } else { atom.clone().negated() };
            match facts::as_bound(&case) {
                Some((reg, Compare::Ne, bound)) => cases.extend(
                    [Compare::Lt, Compare::Gt]
                        .map(|it| (Expr::compare(it, Expr::Reg(reg), Expr::Const(bound)), holds)),
                ),
                _ => cases.push((case, holds)),
            }
        }
        for (case, holds) in cases {
            ways.extend(self.given(case, effort).map(|walker| (walker, holds)));
        }
    }

    fn given(&self, condition: Expr, effort: &mut Effort) -> Option<Self> {
        let mut facts = self.facts.clone();
        effort.moves +=
            if facts.conditions.is_empty() && facts::as_bound(&condition).is_some() { 0 } else { SOLVING };
        match facts.add(&condition, &mut effort.rng) {
            Feasible::Yes => {
                let mut walker = Self { facts, ..self.clone() };
                walker.recent.push(Entry::Condition(condition));
                effort.moves += 1;
                return Some(walker);
            }
            Feasible::No => {}
            Feasible::Unsolved => (effort.moves, effort.is_exact) = (effort.moves + FAILING_TO_SOLVE, false),
        }
        None
    }

    /// Makes a value fit to be kept: its checks hold, and it is simple, or else a literal.
    pub fn settle(self, value: Expr, effort: &mut Effort) -> Vec<(Self, Expr)> {
        if value.is_literal() {
            return vec![(self, value)];
        }
        let mut required = Vec::new();
        let value = facts::unchecked(self.facts.resolved(value), &mut required);
        let mut all = Vec::new();
        for walker in self.assume(Expr::all(required), effort) {
            let (value, mut registers) =
                (facts::tidied(walker.facts.resolved(value.clone())), Registers::new());
            facts::collect(&value, &mut registers);
            let is_simple =
                value.is_literal() || facts::linear(&value).is_some() || facts::as_bound(&value).is_some();
            match !is_simple && (walker.facts.valuations(&registers) <= FEW || value.cost() > COSTLIEST_VALUE)
            {
                true => all.extend(walker.literal(value, effort)),
                false => all.push((walker, value)),
            }
        }
        all
    }

    /// Each literal that a value can be, or one of them if they are many.
    pub fn literal(self, value: Expr, effort: &mut Effort) -> Vec<(Self, Expr)> {
        let (value, mut registers) = (self.facts.resolved(value), Registers::new());
        facts::collect(&value, &mut registers);
        let Some(&reg) = registers.first() else {
            return Vec::from_iter(value.is_literal().then_some((self, value)));
        };
        let Open { unknown, range } = self.facts.of(reg);
        let values: Vec<Value> = if self.facts.valuations(&registers) <= FEW {
            (range.min..=range.max).filter(|&it| unknown.ty.admits(it)).collect()
        } else {
            effort.is_exact = false;
            let solution = self.facts.solve(registers, &mut effort.rng).filter(|_| !unknown.ty.is_bytes());
            solution.map(|it| it.values[reg.index()]).into_iter().collect()
        };
        let mut all = Vec::new();
        for only in values {
            let walker = self.given(Expr::compare(Compare::Eq, Expr::Reg(reg), Expr::Const(only)), effort);
            all.extend(walker.into_iter().flat_map(|walker| walker.literal(value.clone(), effort)));
        }
        all
    }

    /// Drops what a state at rest does not need. `variables` counts those of each frame.
    pub fn tidy(&mut self, variables: &[usize]) {
        let mut live = Registers::new();
        for (frame, &count) in self.frames.iter_mut().zip(variables) {
            for (reg, value) in
                std::mem::take(&mut frame.symbolic).into_iter().filter(|it| it.0.index() < count)
            {
                let value = self.facts.resolved(value);
                facts::collect(&value, &mut live);
                frame.set(reg, value);
            }
        }
        for value in self.partials.iter_mut().flat_map(|it| &mut it.kept) {
            *value = self.facts.resolved(value.clone());
            facts::collect(value, &mut live);
        }
        self.facts.keep_only(live);
    }

    /// Equal for walkers at rest that can do the same from there on.
    pub fn fingerprint(&self, variables: &[usize]) -> u64 {
        let (hasher, mut renaming) = (&mut FixedState::default().build_hasher(), Renaming::default());
        (self.node, &self.states, self.has_heard, self.is_closed).hash(hasher);
        self.timers.iter().for_each(|it| (it.owner, it.timer, it.delay.min, it.delay.max).hash(hasher));
        for (frame, &count) in self.frames.iter().zip(variables) {
            frame.store.values[..count].hash(hasher);
            (0..count)
                .map(|at| frame.store.blob(at))
                .filter(|it| !it.is_empty())
                .for_each(|it| it.hash(hasher));
            for (reg, value) in &frame.symbolic {
                reg.hash(hasher);
                renaming.hash(value, hasher);
            }
        }
        for partial in &self.partials {
            (partial.path, partial.leg).hash(hasher);
            partial.kept.iter().for_each(|value| renaming.hash(value, hasher));
        }
        self.hash_with_facts(&self.facts.conditions, renaming, hasher)
    }

    /// Finishes a hash with `exprs`, and with the interval of each unknown that has come up.
    pub fn hash_with_facts(&self, exprs: &[Expr], mut renaming: Renaming, hasher: &mut impl Hasher) -> u64 {
        exprs.iter().for_each(|expr| renaming.hash(expr, hasher));
        renaming.seen.iter().for_each(|&reg| self.facts.of(reg).range.hash(hasher));
        hasher.finish()
    }
}
