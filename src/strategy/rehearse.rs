//! Plays the model alone, without time, to see with real values what can happen in it.

use fastrand::Rng;

use super::{Menus, fields_of};
use crate::explorer::{Edge, Graph, NodeId};
use crate::model::{
    CounterId, Emit, Fault, OutcomeId, Pc, Situation, Store, TimerId, TransitionId, Trigger, Value,
};
use crate::monitor::Scene;
use crate::solve;
use crate::step::{self, Effects, Pause, Stepped};
use crate::time::Delay;

const HANDLERS: usize = 8_000;
const LONGEST_WALK: usize = 400;

/// What some run of the model does. It is a sample: what is not in it may still be possible.
#[derive(Debug)]
pub struct Rehearsal {
    pub outcomes: Vec<bool>,
    pub transitions: Vec<bool>,
    /// Errors of the model that came up, one for each place.
    pub faults: Vec<Fault>,
}

struct Walk<'a> {
    graph: &'a Graph,
    menus: &'a Menus,
    seen: Rehearsal,
    running: Vec<bool>,
    scene: Scene<'a>,
    rng: Rng,
}

impl Effects for Walk<'_> {
    fn start(&mut self, timer: TimerId, _: Delay) {
        self.running[timer.index()] = true;
    }

    fn stop(&mut self, timer: TimerId) {
        self.running[timer.index()] = false;
    }

    fn change(&mut self, _: CounterId, _: Value) {}

    fn end(&mut self, outcome: OutcomeId) {
        self.running.fill(false);
        self.outcome(outcome);
    }

    fn outcome(&mut self, outcome: OutcomeId) {
        self.seen.outcomes[outcome.index()] = true;
    }

    fn took(&mut self, transition: TransitionId) {
        self.seen.transitions[transition.index()] = true;
    }
}

impl Rehearsal {
    /// The same model always gives the same result.
    pub fn new(graph: &Graph, menus: &Menus) -> Self {
        let model = &graph.model;
        let (outcomes, transitions) =
            (vec![false; model.outcomes.len()], vec![false; model.machine.transitions.len()]);
        let seen = Self { outcomes, transitions, faults: Vec::new() };
        let mut walk = Walk {
            graph,
            menus,
            seen,
            running: vec![false; model.machine.timers.len()],
            scene: Scene::new(model),
            rng: Rng::with_seed(0),
        };
        let mut budget = HANDLERS;
        while budget > 0 {
            if let Err(fault) = walk.walk(&mut budget)
                && walk.seen.faults.iter().all(|other| other.span != fault.span)
            {
                walk.seen.faults.push(*fault);
            }
        }
        walk.seen
    }
}

impl<'g> Walk<'g> {
    fn walk(&mut self, budget: &mut usize) -> Stepped<()> {
        let graph = self.graph;
        let mut store = self.menus.scratch();
        self.running.fill(false);
        *budget -= 1;
        let (mut node, _) = self.run(graph.init, &mut store)?;
        let (mut length, mut silent) = (0, 0);
        // A chain of silent `when` handlers is followed to its end, to tell a long one from a cycle.
        while silent > 0 || (length < LONGEST_WALK && *budget > 0) {
            (length, *budget) = (length + 1, budget.saturating_sub(1));
            let Some(edge) = self.next_edge(node, &mut store)? else { break };
            edge.transition.into_iter().for_each(|id| self.seen.transitions[id.index()] = true);
            let has_emitted;
            (node, has_emitted) = self.run(edge.entry, &mut store)?;
            silent = if has_emitted || edge.trigger != Trigger::When { 0 } else { silent + 1 };
            if silent > step::LONGEST_SILENT_CHAIN {
                return Err(step::silent_cycle(graph, edge));
            }
            if self.is_forbidden(node, &store) {
                break;
            }
        }
        Ok(())
    }

    /// A run keeps out of such a state, so what lies behind it is of no concern.
    fn is_forbidden(&mut self, node: NodeId, store: &Store) -> bool {
        self.graph.model.directives.forbidden.iter().any(|situation| {
            let Situation::State(condition) = situation else { return false };
            self.scene.set(store, self.graph.node(node).state);
            self.scene.holds(&condition.holds).unwrap_or(false)
        })
    }

    fn next_edge(&mut self, node: NodeId, store: &mut Store) -> Stepped<Option<&'g Edge>> {
        let graph = self.graph;
        if let Some(edge) = step::select(graph.on_when(node), store)? {
            return Ok(Some(edge));
        }
        let (inputs, own_moves) = (&self.menus.of(node).alternatives, graph.spontaneous(node));
        let count = inputs.len() + own_moves.len();
        let first = self.rng.usize(..count.max(1));
        for index in (first..count).chain(0..first) {
            let edge = match inputs.get(index) {
                Some(alternative) => {
                    let part = &alternative.parts[0];
                    let mut fields = Store::zeroed(part.arguments.len());
                    if !alternative.solve(store, &mut self.rng) || !fields_of(graph, part, store, &mut fields)
                    {
                        continue;
                    }
                    step::load_fields(graph, store, &fields, part.arguments.len());
                    step::select(graph.on_input(node, part.input), store)?
                }
                None => match &own_moves[index - inputs.len()] {
                    Edge { trigger: Trigger::Timer(timer), .. }
                        if std::mem::take(&mut self.running[timer.index()]) =>
                    {
                        step::on_expiry(graph, node, *timer, store)?
                    }
                    edge @ Edge { trigger: Trigger::May, .. } => step::select([edge], store)?,
                    _ => None,
                },
            };
            if edge.is_some() {
                return Ok(edge);
            }
        }
        Ok(None)
    }

    /// Runs a handler to its end, and says whether it emitted anything.
    fn run(&mut self, pc: Pc, store: &mut Store) -> Stepped<(NodeId, bool)> {
        let (mut rng, mut has_emitted) = (self.rng.clone(), false);
        let node = play(self.graph, pc, store, self, &mut rng, |_, _| has_emitted = true);
        self.rng = rng;
        Ok((node?, has_emitted))
    }
}

/// Runs a handler to its end, with the device's choices made at random. `heard` gets each output with its fields.
pub fn play(
    graph: &Graph,
    mut pc: Pc,
    store: &mut Store,
    effects: &mut impl Effects,
    rng: &mut Rng,
    mut heard: impl FnMut(&Emit, &Store),
) -> Stepped<NodeId> {
    loop {
        pc = match step::run(graph, pc, store, effects)? {
            Pause::Done(node) => return Ok(node),
            Pause::Choice(first, second) => [first, second][rng.usize(..2)],
            Pause::Owes(at) => {
                let Some((at, emit)) = step::owed(graph, at, store).next() else { continue };
                let types = &graph.model.output(emit.output).scalars;
                let mut fields = Store::zeroed(types.len());
                solve::output(emit, types, store, &mut fields, |_| 0, rng)?;
                heard(emit, &fields);
                at.next()
            }
        };
    }
}
