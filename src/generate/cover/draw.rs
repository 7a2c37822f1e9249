//! Random values for wide fields, beside those at boundaries. They find ways through a handler that turn on something
//! other than a comparison, such as a remainder.

use foldhash::HashSet;

use crate::explorer::{Graph, NodeId};
use crate::model::{InputId, Store, TransitionId};
use crate::space::{Move, Stepper};
use crate::suite::{Filler, Pattern};

/// So many values are drawn for each input, in each of so many states of a node.
const DRAWS: usize = 200;
const STATES: u8 = 2;

pub struct Drawer<'g> {
    graph: &'g Graph,
    filler: Filler<'g>,
    visits: Vec<u8>,
    /// The handlers that have been taken from the present state, each with where it led.
    seen: HashSet<(Option<TransitionId>, NodeId)>,
}

impl<'g> Drawer<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self {
            graph,
            filler: Filler::new(graph, 0),
            visits: vec![0; graph.nodes.len()],
            seen: HashSet::default(),
        }
    }

    /// `None` if the node has had its draws.
    pub fn begin(&mut self, node: NodeId) -> Option<&mut Self> {
        let visits = Some(&mut self.visits[node.index()]).filter(|visits| **visits < STATES)?;
        *visits += 1;
        self.seen.clear();
        Some(self)
    }

    pub fn is_new(&mut self, step: &Move<'_>) -> bool {
        self.seen.insert((step.label.transition, step.node))
    }

    /// Visits the moves that lead where no other has.
    pub fn draw(
        &mut self,
        (state, node, variables): (&[u64], NodeId, &Store),
        stepper: &mut Stepper<'_>,
        mut visit: impl FnMut(&Move<'_>),
    ) {
        let (inputs, mut fields) = (&self.graph.model.inputs, Store::default());
        for (index, message) in inputs.iter().enumerate().filter(|(_, it)| !it.scalars.is_empty()) {
            let open = Pattern::new(inputs, index, &Store::zeroed(message.scalars.len()), |_| true);
            for _ in 0..DRAWS {
                if !self.filler.fill((&open, None), (node, variables), &mut fields) {
                    break;
                }
                stepper.take(state, InputId::new(index), &fields, |step| {
                    if self.is_new(step) {
                        visit(step);
                    }
                });
            }
        }
    }
}
