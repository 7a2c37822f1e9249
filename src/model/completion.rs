//! Specifies the inputs that a model leaves open.

use super::{Expr, Model, Op, Pc, StateId, Transition, Trigger};

impl Model {
    /// Gives each state a last handler, which does nothing, for each input that the model takes anywhere. Of
    /// several machines one is enough, since an input is specified if any of them takes it.
    pub fn complete_inputs(&mut self) {
        let machine = &mut self.machine;
        let triggers = machine.transitions.iter().map(|it| it.trigger);
        let mut inputs: Vec<Trigger> = triggers.filter(|it| matches!(it, Trigger::Input(_))).collect();
        inputs.sort_unstable();
        inputs.dedup();
        let unguarded = machine.transitions.iter().filter(|it| it.guard == Expr::TRUE);
        let taken: foldhash::HashSet<_> = unguarded.map(|it| (it.state, it.trigger)).collect();
        for index in machine.members.first().map_or(0..machine.states.len(), |it| it.states.clone()) {
            let (state, entry, span) =
                (StateId::new(index), Pc::new(machine.code.len()), machine.states[index].span);
            machine.code.push(Op::Goto(state.0));
            let open = inputs.iter().filter(|&&trigger| !taken.contains(&(state, trigger)));
            let ignoring =
                |&trigger| Transition { state, trigger, guard: Expr::TRUE, entry, tags: Vec::new(), span };
            machine.transitions.extend(open.map(ignoring));
        }
        machine.transitions.sort_by_key(|it| it.state);
        self.origin.completes_inputs = true;
    }
}
