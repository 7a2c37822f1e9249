//! The machines of a model that has several, or that has signals.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;

use super::{Expr, Machine, Pc, Reg, Span, State, StateId, Store};
use crate::time::Delay;

/// One `machine` of the model, as its share of the session's [`Machine`].
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub name: String,
    pub within: Option<Delay>,
    pub states: Range<usize>,
    /// Its registers among the variables. The first holds its state, counted from its own first.
    pub variables: Range<usize>,
    /// No other machine uses these, since handlers of several can be under way at once.
    pub locals: Range<usize>,
    pub timers: Range<usize>,
    pub init: Pc,
    pub span: Span,
}

impl Member {
    pub fn state_register(&self) -> Reg {
        Reg::new(self.variables.start)
    }

    pub fn state(&self, store: &Store) -> StateId {
        StateId::new(self.states.start + store.values[self.variables.start] as usize)
    }
}

impl Machine {
    /// Whether its handlers must be composed before they can run.
    #[inline]
    pub fn has_members(&self) -> bool {
        !self.members.is_empty()
    }

    /// The index of the member that has this state.
    pub fn member_of(&self, state: StateId) -> usize {
        self.members.partition_point(|member| member.states.end <= state.index())
    }

    /// The index of the member that has this variable.
    pub fn owner_of(&self, variable: Reg) -> usize {
        self.members.partition_point(|member| member.variables.end <= variable.index())
    }

    /// The variables that a guard, and the code from `entry` on, can read.
    pub fn variables_read(&self, guard: &Expr, entry: Pc) -> BTreeSet<Reg> {
        let found = RefCell::new(BTreeSet::new());
        let note = |reg: Reg| {
            found.borrow_mut().extend((reg.index() < self.variables.len()).then_some(reg));
            None
        };
        guard.substitute(&note);
        self.ops_from(entry).into_iter().for_each(|op| drop(op.substitute(&note)));
        found.into_inner()
    }

    /// Where each machine's `init` begins.
    pub fn inits(&self) -> Vec<Pc> {
        if self.has_members() { self.members.iter().map(|it| it.init).collect() } else { vec![self.init] }
    }

    /// The state of each machine, given that of a session's node and its registers.
    pub fn states_in(&self, of_node: StateId, store: &Store) -> impl Iterator<Item = &State> {
        let only = (!self.has_members()).then_some(of_node);
        let states = only.into_iter().chain(self.members.iter().map(|member| member.state(store)));
        states.map(|state| &self.states[state.index()])
    }

    pub fn state_text(&self, of_node: StateId, store: &Store) -> String {
        self.states_in(of_node, store).map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// Whether each member is in its first state.
    #[inline]
    pub fn members_are_at_start(&self, store: &Store) -> bool {
        self.members.iter().all(|member| store.values[member.variables.start] == 0)
    }
}
