//! The moves of a state: which triggers can come, and with which values.

use foldhash::HashMap;

use super::handler::Handler;
use super::offer::Offer;
use super::{Label, Space};
use crate::explorer::{Edge, NodeId};
use crate::model::{Evaluator, Fault, InputId, Pc, Store, Trigger};
use crate::step;

/// One way through one handler.
pub struct Move<'a> {
    pub label: &'a Label,
    pub target: &'a [u64],
    pub node: NodeId,
    /// It begins with the variables as the move leaves them.
    pub store: &'a Store,
    /// The same as each `emit` leaves them, if the options ask for that.
    pub at_outputs: &'a [Store],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rest {
    /// A `when` fires, so nothing else can.
    pub is_urgent: bool,
    /// No `when` fires, no timer runs, and the state has no `on tick`. A `may` need not fire, so it does not count.
    pub is_quiescent: bool,
    /// Some `may` is enabled.
    pub has_may: bool,
}

pub struct Stepper<'s> {
    /// Whether every value of every field has been tried so far.
    pub is_exact: bool,
    /// The moves of the last call that broke the model. They were not visited.
    pub faults: Vec<(Label, Fault)>,
    /// Those that came to an output which cannot be sent. They were not visited either.
    pub locks: Vec<(Label, Fault)>,
    space: &'s Space<'s>,
    store: Store,
    handler: Handler<'s>,
    /// By the entry of their edge.
    offers: HashMap<Pc, Offer>,
}

impl<'s> Stepper<'s> {
    pub(super) fn new(space: &'s Space<'s>) -> Self {
        let model = &space.graph.model;
        // Past the machine's registers lie the values that are being chosen for a message.
        let widest = model.inputs.iter().chain(&model.outputs).map(|it| it.scalars.len()).max().unwrap_or(0);
        Self {
            is_exact: true,
            faults: Vec::new(),
            locks: Vec::new(),
            space,
            store: Store::zeroed(model.machine.register_count + widest),
            handler: Handler::new(space),
            offers: HashMap::default(),
        }
    }

    /// The ways through `init`.
    pub fn starts(&mut self, mut visit: impl FnMut(&Move<'_>)) {
        self.handler.leave(&vec![0; self.space.width()]);
        self.handler.name(None, None, &self.store);
        self.handler.run(self.space.graph.init, &self.store, &mut visit);
        self.finish();
    }

    /// The `when` that fires, or else the inputs in their order, the expiries, and each `may`.
    pub fn moves(&mut self, state: &[u64], mut visit: impl FnMut(&Move<'_>)) -> Rest {
        self.moves_by(state, |_| true, &mut visit)
    }

    /// The same, with only those edges of inputs that are wanted.
    pub fn moves_by(
        &mut self,
        state: &[u64],
        is_wanted: impl Fn(&Edge) -> bool,
        mut visit: impl FnMut(&Move<'_>),
    ) -> Rest {
        self.some_moves(state, Some(&is_wanted), &mut visit)
    }

    /// The moves that need no input.
    pub fn own_moves(&mut self, state: &[u64], mut visit: impl FnMut(&Move<'_>)) -> Rest {
        self.some_moves(state, None, &mut visit)
    }

    /// The moves of one input, in a state that is not urgent. Returns whether the model specifies it there.
    pub fn take(
        &mut self,
        state: &[u64],
        input: InputId,
        fields: &Store,
        mut visit: impl FnMut(&Move<'_>),
    ) -> bool {
        let (graph, node) = (self.space.graph, self.enter(state));
        step::load_fields(graph, &mut self.store, fields, graph.model.input(input).scalars.len());
        let is_specified = self.first_of(graph.on_input(node, input), &mut visit);
        self.finish();
        is_specified
    }

    fn enter(&mut self, state: &[u64]) -> NodeId {
        self.space.unpack(state, &mut self.store);
        self.handler.leave(state);
        self.space.node(state)
    }

    fn finish(&mut self) {
        self.faults.clear();
        self.faults.append(&mut self.handler.faults);
        self.locks.clear();
        self.locks.append(&mut self.handler.locks);
        self.is_exact &= std::mem::replace(&mut self.handler.is_exact, true);
    }

    fn some_moves(
        &mut self,
        state: &[u64],
        inputs: Option<&dyn Fn(&Edge) -> bool>,
        visit: &mut dyn FnMut(&Move<'_>),
    ) -> Rest {
        let (space, graph, node) = (self.space, self.space.graph, self.enter(state));
        let mut rest = Rest { is_urgent: self.first_of(graph.on_when(node), visit), ..Rest::default() };
        if !rest.is_urgent {
            let own_edges = if inputs.is_some() { graph.edges_of(node) } else { graph.spontaneous(node) };
            for group in own_edges.chunk_by(|a, b| a.trigger == b.trigger && a.trigger != Trigger::May) {
                match group[0].trigger {
                    Trigger::Input(input) if !graph.model.input(input).scalars.is_empty() => {
                        let wanted =
                            (0..group.len()).filter(|&last| inputs.is_some_and(|it| it(&group[last])));
                        wanted.for_each(|last| self.offer(input, &group[..=last], visit));
                    }
                    Trigger::Input(_) if !inputs.is_some_and(|is_wanted| group.iter().any(is_wanted)) => {}
                    Trigger::Timer(timer) if !space.is_running(state, timer) => {}
                    Trigger::When => {}
                    trigger => rest.has_may |= self.first_of(group, visit) && trigger == Trigger::May,
                }
            }
            rest.is_quiescent = space.is_still(state);
        }
        self.finish();
        rest
    }

    fn first_of(&mut self, edges: &[Edge], visit: &mut dyn FnMut(&Move<'_>)) -> bool {
        edges.iter().any(|edge| self.handler.try_edge(edge, &mut self.store, visit))
    }

    /// The moves of the last of `edges`, for values that none before it takes.
    fn offer(&mut self, input: InputId, edges: &[Edge], visit: &mut dyn FnMut(&Move<'_>)) {
        let Some((edge, earlier)) = edges.split_last() else { return };
        let (space, handler) = (self.space, &mut self.handler);
        let offer = self.offers.entry(edge.entry).or_insert_with(|| Offer::new(space, input, edge, earlier));
        offer.pinned.iter().for_each(|(reg, literal)| self.store.set(reg.index(), literal));
        self.is_exact &= offer.chooser.each(&mut self.store, &space.options, |store| {
            let mut evaluator = Evaluator::new(store);
            offer
                .drawn
                .iter()
                .for_each(|(target, value, is_bytes)| evaluator.assign(target, value, *is_bytes));
            let is_open = evaluator.finish().is_ok() && matches!(step::select(earlier, store), Ok(None));
            !(is_open && handler.try_edge(edge, store, visit) && offer.one_will_do)
        });
    }
}
