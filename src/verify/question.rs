//! What can be asked of a model.

use crate::model::{
    Arith, Compare, CounterId, Emit, Event, Expr, FieldRule, Machine, Model, Observer, Op, Range, Reg, Span,
    StateId, Value,
};

/// A counter is taken never to reach an end of its type that lies farther than this from its start.
const FARTHEST_END: Value = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Question {
    /// Overflow, a bad index, or whatever else stops a run as an error of the model.
    Errors,
    Deadlock,
    TimeLock,
    SilentLoop,
    Counter(CounterId),
    Invariant(usize),
    Property(usize),
}

impl Question {
    pub fn all(model: &Model) -> Vec<Self> {
        let counters =
            (0..model.counters.len()).map(CounterId::new).filter(|&it| near_ends(model, it).is_some());
        let directives = &model.directives;
        [Self::Errors, Self::Deadlock, Self::TimeLock, Self::SilentLoop]
            .into_iter()
            .chain(counters.map(Self::Counter))
            .chain((0..directives.invariants.len()).map(Self::Invariant))
            .chain((0..directives.properties.len()).map(Self::Property))
            .collect()
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::Errors => "errors",
            Self::Deadlock => "deadlock",
            Self::TimeLock => "time-lock",
            Self::SilentLoop => "silent-loop",
            Self::Counter(_) => "counter",
            Self::Invariant(_) => "invariant",
            Self::Property(_) => "property",
        }
    }

    /// One word that no other question has, unless the model reuses a name.
    pub fn name(self, model: &Model) -> String {
        match self {
            Self::Counter(counter) => model.counters[counter.index()].name.clone(),
            Self::Invariant(index) => format!("invariant-{}", index + 1),
            Self::Property(index) => model.directives.properties[index].name.clone(),
            _ => self.kind().to_owned(),
        }
    }

    pub fn span(self, model: &Model) -> Option<Span> {
        match self {
            Self::Counter(counter) => Some(model.counters[counter.index()].span),
            Self::Invariant(index) => Some(model.directives.invariants[index].span),
            Self::Property(index) => Some(model.directives.properties[index].span),
            _ => None,
        }
    }

    /// What must hold in every scene, for a question of that kind.
    pub(super) fn condition(self, model: &Model) -> Option<Expr> {
        match self {
            Self::Counter(counter) => {
                let (value, range) =
                    (Expr::Reg(counter_register(model, counter)), near_ends(model, counter)?);
                Some(within(&value, range))
            }
            Self::Invariant(index) => Some(model.directives.invariants[index].holds.clone()),
            _ => None,
        }
    }

    pub fn observer(self, model: &Model) -> Option<&Observer> {
        if let Self::Property(index) = self { Some(&model.directives.properties[index]) } else { None }
    }

    /// The counters that the answer depends on.
    pub fn counters(self, model: &Model) -> Vec<CounterId> {
        let condition = self.condition(model);
        let heeded = self.observer(model).map(heeded).unwrap_or_default();
        let is_shown = |counter| {
            let shows = |emit: &Emit, at: usize| emit.fields.get(at) == Some(&FieldRule::Read(counter));
            model.machine.code.iter().any(|op| {
                matches!(op, Op::Emit(emit)
                    if heeded.iter().any(|&(event, at)| event == Event::Output(emit.output) && shows(emit, at)))
            })
        };
        let is_read =
            |counter| condition.iter().any(|it| it.reads(&|reg| reg == counter_register(model, counter)));
        (0..model.counters.len()).map(CounterId::new).filter(|&it| is_read(it) || is_shown(it)).collect()
    }
}

pub fn counter_register(model: &Model, counter: CounterId) -> Reg {
    Reg::new(model.first_counter_register().index() + counter.index())
}

pub fn within(value: &Expr, range: Range) -> Expr {
    let side = |compare, end| Expr::compare(compare, value.clone(), Expr::Const(end));
    side(Compare::Ge, range.min).and(side(Compare::Le, range.max))
}

/// The counter's type, open at each end that is out of reach. `None` if both are, or if its start is unknown.
fn near_ends(model: &Model, id: CounterId) -> Option<Range> {
    let (counter, far) = (&model.counters[id.index()], 1 << 100);
    let near = |end: Value| Some(end).filter(|end| (end - counter.start.min).abs() <= FARTHEST_END);
    let can_fall = model.machine.code.iter().any(|op| match op {
        Op::Change { counter, amount } if *counter == id => can_be_negative(model, amount),
        _ => false,
    });
    let (min, max) = (near(counter.range.min).filter(|_| can_fall), near(counter.range.max));
    (counter.start.size() == 1 && min.or(max).is_some())
        .then(|| Range::new(min.unwrap_or(-far), max.unwrap_or(far)))
}

/// `-=` is lowered to a difference. Any other amount can be negative only in a model with signed numbers.
fn can_be_negative(model: &Model, amount: &Expr) -> bool {
    let mut types = model.machine.variables.iter().chain(model.inputs.iter().flat_map(|it| &it.scalars));
    match amount {
        Expr::Const(value) => *value < 0,
        Expr::Reg(reg) if reg.index() < model.machine.variables.len() => types.any(|ty| ty.range().min < 0),
        Expr::Arith(Arith::Add | Arith::Mul, pair) => pair.iter().any(|it| can_be_negative(model, it)),
        _ => true,
    }
}

/// The scalars of messages that an observer may look at.
pub fn heeded(observer: &Observer) -> Vec<(Event, usize)> {
    let code = Machine { code: observer.code.clone(), ..Machine::default() };
    let mut all = Vec::new();
    for rule in observer.states.iter().flat_map(|state| &state.rules) {
        let ops = code.ops_from(rule.entry);
        let is_read = |at: &usize| {
            let is_field = |reg: Reg| reg.index() == observer.variables.len() + at;
            rule.guard.reads(&is_field)
                || ops.iter().flat_map(|op| op.operands()).any(|it| it.reads(&is_field))
        };
        all.extend((0..rule.width).filter(is_read).map(|at| (rule.event, at)));
    }
    all
}

/// Holds in a scene where a session is meant to be over: in a state without handlers, or where a test may end. Of
/// several machines one must be in such a state, and each other one too, or in its first.
pub fn is_meant_to_end(model: &Model) -> Expr {
    let machine = &model.machine;
    let is_last =
        |state: usize| machine.transitions.binary_search_by_key(&StateId::new(state), |it| it.state).is_err();
    let is_at = |reg: Reg, at: usize| Expr::compare(Compare::Eq, Expr::Reg(reg), Expr::Const(at as Value));
    let any = |terms: Vec<Expr>| Expr::all(terms.into_iter().map(Expr::negated).collect()).negated();
    let mut parts: Vec<_> =
        machine.members.iter().map(|it| (it.state_register(), it.states.clone())).collect();
    parts.extend(parts.is_empty().then(|| (model.state_register(), 0..machine.states.len())));
    let has_ended = |(reg, states): &(Reg, std::ops::Range<usize>)| {
        any(states.clone().filter(|&it| is_last(it)).map(|it| is_at(*reg, it - states.start)).collect())
    };
    let are_idle = Expr::all(parts.iter().map(|part| has_ended(part).or(is_at(part.0, 0))).collect());
    let test_ends = any(model.directives.test_ends.iter().map(|it| it.holds.clone()).collect());
    any(parts.iter().map(has_ended).collect()).and(are_idle).or(test_ends)
}

/// Every expression of the machines, the invariants and the properties.
pub fn expressions(model: &Model) -> impl Iterator<Item = &Expr> {
    let (machine, directives) = (&model.machine, &model.directives);
    let rules = directives.properties.iter().flat_map(|it| &it.states).flat_map(|it| &it.rules);
    let code = directives.properties.iter().flat_map(|it| &it.code).chain(&machine.code);
    let guards = rules.map(|it| &it.guard).chain(machine.transitions.iter().map(|it| &it.guard));
    directives.invariants.iter().map(|it| &it.holds).chain(guards).chain(code.flat_map(Op::operands))
}

/// The constants that are compared with anything, those of invariants and properties first.
pub fn landmarks(model: &Model) -> Vec<Value> {
    fn collect(expr: &Expr, all: &mut indexmap::IndexSet<Value>) {
        if let Expr::Compare(_, pair) = expr {
            all.extend(pair.iter().filter_map(Expr::constant));
        }
        expr.children().iter().for_each(|child| collect(child, all));
    }
    let mut all = indexmap::IndexSet::new();
    expressions(model).for_each(|expr| collect(expr, &mut all));
    all.into_iter().collect()
}
