//! The flat code of handlers and functions. Jumps never form a loop that emits nothing.

use smallvec::{SmallVec, smallvec};

use super::{CounterId, DeviationId, Expr, OutcomeId, OutputId, Pc, Reg, SignalId, Span, TransitionId};

#[derive(Clone, Debug, PartialEq)]
#[repr(u8)] // A tag of its own is quicker to read than one folded into a field.
pub enum Op {
    Set {
        bytes: bool,
        target: Target,
        value: Expr,
    },
    Branch {
        condition: Expr,
        otherwise: Pc,
    },
    Jump(Pc),
    /// The device goes on here or at `other`, as it likes.
    Either {
        other: Pc,
    },
    Emit(Box<Emit>),
    /// Owes the `Emit` at each place whose flag is set, and falls through when none is.
    AnyOrder(Box<[(Reg, Pc)]>),
    Start {
        timer: Expr,
        delay: Box<[Expr; 2]>,
        span: Span,
    },
    Stop {
        timer: Expr,
    },
    /// Puts the least and the most that a timer can have run into `into` and the register after it.
    Measure {
        timer: Expr,
        into: Reg,
    },
    Deviate(DeviationId),
    Change {
        counter: CounterId,
        amount: Expr,
    },
    /// Counts the outcome and stops every timer. The machine's `init` follows.
    End(OutcomeId),
    /// The graph has none: there the signal's handlers follow.
    Raise(SignalId),
    /// Only in the graph: a handler begins besides the one that the edge stands for.
    Took(TransitionId),
    /// Only in the graph: one of several machines ends. Its timers have been stopped one by one.
    Outcome(OutcomeId),
    /// Only in the graph: from here on, time counts from the last output, as it does for a new handler.
    Resume,
    /// Ends the handler in a state of the model, or in a node of the graph.
    Goto(u32),
    /// Ends the handler where it began. The graph has none.
    Stay,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Reg(Reg),
    /// An element of an array, at an index that is known only when the code runs.
    Pick(Box<Expr>, Box<[Target]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Emit {
    pub output: OutputId,
    /// One for each scalar of the message.
    pub fields: Vec<FieldRule>,
    pub condition: Expr,
    /// The shortest and the longest delay. The graph fills in the default.
    pub within: Option<[Expr; 2]>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
#[repr(u8)]
pub enum FieldRule {
    Equal(Expr),
    Any,
    Bind(Target),
    /// The value of a counter, which only all sessions together can judge.
    Read(CounterId),
}

/// A pure function. It has registers of its own, with its parameters first.
#[derive(Debug, PartialEq)]
pub struct Function {
    /// For each scalar parameter, whether it is bytes.
    pub parameters: Vec<bool>,
    pub code: Vec<Op>,
    /// Each scalar of the result, and whether it is bytes.
    pub results: Vec<(Expr, bool)>,
    pub register_count: usize,
    pub cost: usize,
}

impl FieldRule {
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Equal(value) => vec![value],
            Self::Bind(target) => target.indices(),
            Self::Any | Self::Read(_) => Vec::new(),
        }
    }
}

impl Target {
    /// The expressions that pick the register.
    pub fn indices(&self) -> Vec<&Expr> {
        match self {
            Self::Reg(_) => Vec::new(),
            Self::Pick(index, items) => items.iter().flat_map(Self::indices).chain([&**index]).collect(),
        }
    }

    /// The expression that reads this place.
    pub fn read(&self) -> Expr {
        match self {
            Self::Reg(reg) => Expr::Reg(*reg),
            Self::Pick(index, items) => Expr::pick((**index).clone(), items.iter().map(Self::read)),
        }
    }

    pub fn pick(index: Expr, items: Box<[Self]>) -> Self {
        match index.constant().and_then(|index| items.get(index as usize)) {
            Some(item) => item.clone(),
            None => Self::Pick(Box::new(index), items),
        }
    }

    /// Every register that a write may reach.
    pub fn registers(&self) -> Vec<Reg> {
        match self {
            Self::Reg(reg) => vec![*reg],
            Self::Pick(_, items) => items.iter().flat_map(Self::registers).collect(),
        }
    }

    pub fn substitute(&self, value_of: &impl Fn(Reg) -> Option<Expr>) -> Self {
        match self {
            Self::Reg(_) => self.clone(),
            Self::Pick(index, items) => Self::pick(
                index.substitute(value_of),
                items.iter().map(|item| item.substitute(value_of)).collect(),
            ),
        }
    }
}

impl Op {
    /// Sets the target of a jump, or the other way of a fork.
    pub fn point_to(&mut self, pc: Pc) {
        if let Self::Jump(to) | Self::Branch { otherwise: to, .. } | Self::Either { other: to } = self {
            *to = pc;
        }
    }

    /// The outcome that it counts.
    pub fn outcome(&self) -> Option<OutcomeId> {
        if let Self::End(outcome) | Self::Outcome(outcome) = self { Some(*outcome) } else { None }
    }

    /// Replaces the registers that it reads by what `value_of` gives for them.
    pub fn substitute(&self, value_of: &impl Fn(Reg) -> Option<Expr>) -> Self {
        let mut op = self.clone();
        let replace = |expr: &mut Expr| *expr = expr.substitute(value_of);
        match &mut op {
            Self::Set { target, value, .. } => {
                *target = target.substitute(value_of);
                replace(value);
            }
            Self::Emit(emit) => {
                for rule in &mut emit.fields {
                    match rule {
                        FieldRule::Equal(value) => replace(value),
                        FieldRule::Bind(target) => *target = target.substitute(value_of),
                        FieldRule::Any | FieldRule::Read(_) => {}
                    }
                }
                emit.within.iter_mut().flatten().chain([&mut emit.condition]).for_each(replace);
            }
            Self::Start { timer, delay, .. } => delay.iter_mut().chain([timer]).for_each(replace),
            Self::Branch { condition: expr, .. }
            | Self::Stop { timer: expr }
            | Self::Measure { timer: expr, .. }
            | Self::Change { amount: expr, .. } => replace(expr),
            _ => {}
        }
        op
    }

    /// The expressions that it evaluates.
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Set { target, value, .. } => [target.indices(), vec![value]].concat(),
            Self::Emit(emit) => {
                let fields = emit.fields.iter().flat_map(FieldRule::operands);
                emit.within.iter().flatten().chain(fields).chain([&emit.condition]).collect()
            }
            Self::Start { timer, delay, .. } => vec![timer, &delay[0], &delay[1]],
            Self::Branch { condition: expr, .. }
            | Self::Stop { timer: expr }
            | Self::Measure { timer: expr, .. }
            | Self::Change { amount: expr, .. } => vec![expr],
            _ => Vec::new(),
        }
    }

    /// Where control can go from this op, which stands at `pc`.
    pub fn successors(&self, pc: Pc) -> SmallVec<[Pc; 4]> {
        match self {
            Self::Goto(_) | Self::Stay => SmallVec::new(),
            Self::Jump(to) => smallvec![*to],
            Self::Branch { otherwise: other, .. } | Self::Either { other } => smallvec![pc.next(), *other],
            Self::AnyOrder(owed) => {
                std::iter::once(pc.next()).chain(owed.iter().map(|(_, at)| *at)).collect()
            }
            _ => smallvec![pc.next()],
        }
    }
}
