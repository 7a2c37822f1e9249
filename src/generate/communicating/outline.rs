//! Each machine's states and arrows, as far as the text of the model shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::model::{Expr, Machine, Op, SignalId, StateId, TransitionId, Trigger};

/// A handler with one of the states that it can end in.
#[derive(Debug)]
pub struct Arrow {
    pub handler: TransitionId,
    pub trigger: Trigger,
    pub machine: usize,
    pub from: StateId,
    pub to: StateId,
    /// Whether the handler can end in another state too.
    pub forks: bool,
    /// For each other machine whose state its guard tests, the states in which it can hold.
    pub needs: Vec<(usize, Vec<StateId>)>,
    pub raises: BTreeSet<SignalId>,
}

pub struct Outline<'m> {
    pub written: &'m Machine,
    /// The states of each machine.
    pub machines: Vec<Range<usize>>,
    /// In the order of the states that they leave.
    pub arrows: Vec<Arrow>,
}

impl<'m> Outline<'m> {
    pub fn new(written: &'m Machine) -> Self {
        let only = (!written.has_members()).then_some(0..written.states.len());
        let machines = only.into_iter().chain(written.members.iter().map(|it| it.states.clone())).collect();
        let mut outline = Self { written, machines, arrows: Vec::new() };
        (0..written.transitions.len()).for_each(|index| outline.add(TransitionId::new(index)));
        outline
    }

    fn add(&mut self, handler: TransitionId) {
        let (transition, mut raises, mut targets) =
            (&self.written.transitions[handler.index()], BTreeSet::new(), BTreeSet::new());
        let (from, trigger) = (transition.state, transition.trigger);
        for op in self.written.ops_from(transition.entry) {
            match op {
                Op::Goto(to) => _ = targets.insert(StateId(*to)),
                Op::Stay => _ = targets.insert(from),
                Op::Raise(signal) => _ = raises.insert(*signal),
                _ => {}
            }
        }
        let (machine, forks) = (self.written.member_of(from), targets.len() > 1);
        let needs = self.needs(&transition.guard, machine);
        let arrow = |to| Arrow {
            handler,
            trigger,
            machine,
            from,
            to,
            forks,
            needs: needs.clone(),
            raises: raises.clone(),
        };
        self.arrows.extend(targets.into_iter().map(arrow));
    }

    fn needs(&self, guard: &Expr, own: usize) -> Vec<(usize, Vec<StateId>)> {
        let others = self.written.members.iter().enumerate().filter(|(index, _)| *index != own);
        let tested = others.filter(|(_, it)| guard.reads(&|reg| reg == it.state_register()));
        let need = |(index, member): (usize, &crate::model::Member)| {
            let can_hold = |state: &usize| {
                let value = Expr::Const((state - member.states.start) as _);
                guard.substitute(&|reg| (reg == member.state_register()).then(|| value.clone()))
                    != Expr::FALSE
            };
            (index, member.states.clone().filter(can_hold).map(StateId::new).collect())
        };
        tested.map(need).collect()
    }

    /// The indices of the arrows that leave a state.
    pub fn leaving(&self, state: StateId) -> Range<usize> {
        self.arrows.partition_point(|it| it.from < state)..self.arrows.partition_point(|it| it.from <= state)
    }

    /// The machines that take each input and each signal.
    pub fn takers(&self) -> BTreeMap<Trigger, BTreeSet<usize>> {
        let mut all = BTreeMap::<_, BTreeSet<_>>::new();
        for arrow in
            self.arrows.iter().filter(|it| matches!(it.trigger, Trigger::Input(_) | Trigger::Signal(_)))
        {
            all.entry(arrow.trigger).or_default().insert(arrow.machine);
        }
        all
    }
}
