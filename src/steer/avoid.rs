//! Plays a choice of the tester through before it is made, to see whether it leads to something forbidden.

use fastrand::Rng;

use crate::explorer::{Edge, Graph, NodeId};
use crate::judge::{Config, Sent};
use crate::model::{CounterId, Event, OutcomeId, Situation, Store, TimerId, Value};
use crate::monitor::{Scene, Trail};
use crate::solve;
use crate::step::{self, Effects, Pause, Stepped};
use crate::time::Delay;

/// How often a choice is played where the device has choices of its own. It is avoided if it ends badly each time.
const PLAYS: usize = 6;
const MOST_WHENS: usize = 4096;

#[derive(Clone, Copy)]
pub enum Lead<'a> {
    Inputs(&'a [Box<Sent>]),
    Expiry(TimerId),
    Silence(Event),
}

pub struct Keeper<'g> {
    graph: &'g Graph,
    scene: Scene<'g>,
    node: NodeId,
    store: Store,
    fields: Store,
    trails: Vec<Trail>,
    has_choice: bool,
    rng: Rng,
}

struct Untimed;

impl Effects for Untimed {
    fn start(&mut self, _: TimerId, _: Delay) {}
    fn stop(&mut self, _: TimerId) {}
    fn change(&mut self, _: CounterId, _: Value) {}
    fn end(&mut self, _: OutcomeId) {}
}

impl<'g> Keeper<'g> {
    /// `None` if nothing is forbidden.
    pub fn new(graph: &'g Graph) -> Option<Box<Self>> {
        let (model, count) = (&graph.model, graph.model.directives.forbidden.len());
        (count > 0).then(|| {
            Box::new(Self {
                graph,
                scene: Scene::new(model),
                node: NodeId(0),
                store: Store::default(),
                fields: Store::zeroed(model.outputs.iter().map(|it| it.scalars.len()).max().unwrap_or(0)),
                trails: vec![Trail::default(); count],
                has_choice: false,
                rng: Rng::with_seed(0),
            })
        })
    }

    /// An error of the model on the way is not hidden: the run will come upon it.
    pub fn forbids(&mut self, config: &Config, lead: Lead<'_>) -> bool {
        self.has_choice = false;
        for _ in 0..PLAYS {
            self.node = config.node;
            self.store.clone_from(&config.store);
            let trails = config.lookout.iter().flat_map(|it| &it.trails);
            self.trails.iter_mut().zip(trails).for_each(|(own, trail)| own.clone_from(trail));
            let is_forbidden = self.play(lead) == Ok(true);
            if !is_forbidden || !self.has_choice {
                return is_forbidden;
            }
        }
        true
    }

    fn play(&mut self, lead: Lead<'_>) -> Stepped<bool> {
        let graph = self.graph;
        match lead {
            Lead::Silence(event) => self.sees(event, Some(&Store::default())),
            Lead::Expiry(timer) => {
                let edge = step::on_expiry(graph, self.node, timer, &mut self.store)?;
                self.takes(edge)
            }
            Lead::Inputs(inputs) => {
                for sent in inputs {
                    step::load_fields(
                        graph,
                        &mut self.store,
                        &sent.fields,
                        graph.model.input(sent.input).scalars.len(),
                    );
                    let edge = step::select(graph.on_input(self.node, sent.input), &mut self.store)?;
                    if self.sees(Event::Input(sent.input), Some(&sent.fields))? || self.takes(edge)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }

    /// Runs a handler, and the `when` handlers that follow.
    fn takes(&mut self, mut edge: Option<&'g Edge>) -> Stepped<bool> {
        for _ in 0..MOST_WHENS {
            let Some(next) = edge else { break };
            if self.runs(next)? {
                return Ok(true);
            }
            edge = step::select(self.graph.on_when(self.node), &mut self.store)?;
        }
        Ok(false)
    }

    fn runs(&mut self, edge: &Edge) -> Stepped<bool> {
        let (graph, mut pc) = (self.graph, edge.entry);
        self.node = loop {
            pc = match step::run(graph, pc, &mut self.store, &mut Untimed)? {
                Pause::Done(node) => break node,
                Pause::Choice(first, second) => {
                    self.has_choice = true;
                    if self.rng.bool() { first } else { second }
                }
                Pause::Owes(at) => {
                    let owed = step::owed(graph, at, &self.store).count();
                    let Some((at, emit)) =
                        step::owed(graph, at, &self.store).nth(self.rng.usize(..owed.max(1)))
                    else {
                        return Ok(false);
                    };
                    self.has_choice |= owed > 1
                        || emit.fields.iter().any(|it| !matches!(it, crate::model::FieldRule::Equal(_)));
                    let types = &graph.model.output(emit.output).scalars;
                    solve::output(emit, types, &mut self.store, &mut self.fields, |_| 0, &mut self.rng)?;
                    if self.sees(Event::Output(emit.output), None)? {
                        return Ok(true);
                    }
                    at.next()
                }
            };
        };
        self.scene.set(&self.store, graph.node(self.node).state);
        let mut conditions = graph.model.directives.forbidden.iter().filter_map(Situation::state);
        conditions.try_fold(false, |is_forbidden, it| Ok(is_forbidden || self.scene.holds(&it.holds)?))
    }

    /// Without `fields`, those of the output that was just played.
    fn sees(&mut self, event: Event, fields: Option<&Store>) -> Stepped<bool> {
        for (situation, trail) in self.graph.model.directives.forbidden.iter().zip(&mut self.trails) {
            let Some(path) = situation.path().filter(|it| it.heeds(event)) else { continue };
            self.scene.set(&self.store, self.graph.node(self.node).state);
            if trail.step(path, &mut self.scene, event, fields.unwrap_or(&self.fields), |_| Ok(()))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
