//! The changes that make a mutant of a machine.

use crate::model::{Expr, Machine, Op, Pc, State, StateId, Transition, TransitionId};

#[derive(Clone, Debug)]
pub enum Edit {
    /// Puts another op in this one's place.
    Op(Pc, Box<Op>),
    Drop(Pc),
    /// Of a handler, in every state that shares it.
    Guard(TransitionId, Expr),
    /// The jump at `way_in` leads to a copy of the state of `handler`, which there has `fault`.
    Extra {
        way_in: Pc,
        handler: TransitionId,
        fault: Box<Edit>,
    },
}

impl Edit {
    pub fn apply(&self, machine: &mut Machine) {
        self.apply_at(machine, &|pc| pc);
    }

    /// `moved` tells where the code that it is meant for now lies.
    fn apply_at(&self, machine: &mut Machine, moved: &dyn Fn(Pc) -> Pc) {
        match self {
            Self::Op(pc, op) => machine.code[moved(*pc).index()] = (**op).clone(),
            Self::Drop(pc) => drop_op(machine, moved(*pc)),
            Self::Guard(handler, guard) => {
                let model = machine.transitions[handler.index()].clone();
                let shared = machine.transitions.iter_mut().filter(|it| is_same_handler(it, &model));
                shared.for_each(|it| it.guard = guard.clone());
            }
            Self::Extra { way_in, handler, fault } => {
                let Transition { state, entry, .. } = machine.transitions[handler.index()];
                let (body, first) = (body(machine, entry), machine.code.len());
                let moved = |pc: Pc| body.binary_search(&pc).map_or(pc, |at| Pc::new(first + at));
                for pc in &body {
                    machine.code.push(relocated(&machine.code[pc.index()], &moved));
                }
                fault.apply_at(machine, &moved);
                let copy =
                    copy_state(machine, state, |id, entry| if id == *handler { moved(entry) } else { entry });
                machine.code[way_in.index()] = Op::Goto(copy.0);
            }
        }
    }
}

pub fn is_same_handler(a: &Transition, b: &Transition) -> bool {
    (a.span, a.trigger, &a.guard) == (b.span, b.trigger, &b.guard)
}

/// The ops of the handler that begins at `entry`, in order. The `init` that follows an `end` is no part of it.
pub fn body(machine: &Machine, entry: Pc) -> Vec<Pc> {
    let (inits, mut found, mut open) = (machine.inits(), std::collections::BTreeSet::new(), vec![entry]);
    while let Some(pc) = open.pop() {
        if (pc == entry || !inits.contains(&pc)) && found.insert(pc) {
            open.extend(machine.code[pc.index()].successors(pc));
        }
    }
    found.into_iter().collect()
}

fn drop_op(machine: &mut Machine, pc: Pc) {
    machine.code[pc.index()] = Op::Jump(pc.next());
    for op in &mut machine.code {
        if let Op::AnyOrder(owed) = op {
            *owed = owed.iter().copied().filter(|(_, at)| *at != pc).collect();
        }
    }
}

fn relocated(op: &Op, moved: &impl Fn(Pc) -> Pc) -> Op {
    let mut op = op.clone();
    match &mut op {
        Op::Jump(to) | Op::Branch { otherwise: to, .. } | Op::Either { other: to } => *to = moved(*to),
        Op::AnyOrder(owed) => owed.iter_mut().for_each(|(_, at)| *at = moved(*at)),
        _ => {}
    }
    op
}

fn copy_state(machine: &mut Machine, state: StateId, entry: impl Fn(TransitionId, Pc) -> Pc) -> StateId {
    let (copy, original) = (StateId::new(machine.states.len()), machine.states[state.index()].clone());
    machine.states.push(State { name: format!("{}'", original.name), ..original });
    let own = machine.transitions.iter().enumerate().filter(|(_, it)| it.state == state);
    let copied = |(id, it): (usize, &Transition)| Transition {
        state: copy,
        entry: entry(TransitionId::new(id), it.entry),
        ..it.clone()
    };
    let copies: Vec<Transition> = own.map(copied).collect();
    machine.transitions.extend(copies);
    copy
}
