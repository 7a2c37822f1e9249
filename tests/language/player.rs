//! Plays a model's device without time, so that a test reads as a script of inputs and outputs.

use std::collections::BTreeMap;

use deltick::explorer::{Edge, Graph, NodeId};
use deltick::model::{CounterId, InputId, OutcomeId, Pc, Store, TimerId, Value};
use deltick::solve;
use deltick::step::{self, Effects, Pause, Stepped};
use deltick::time::Delay;
use fastrand::Rng;

#[derive(Default)]
pub struct Ledger {
    pub timers: BTreeMap<TimerId, Delay>,
    pub counted: Value,
    pub outcomes: Vec<OutcomeId>,
}

impl Effects for Ledger {
    fn start(&mut self, timer: TimerId, delay: Delay) {
        self.timers.insert(timer, delay);
    }

    fn stop(&mut self, timer: TimerId) {
        self.timers.remove(&timer);
    }

    fn change(&mut self, _: CounterId, amount: Value) {
        self.counted += amount;
    }

    fn end(&mut self, outcome: OutcomeId) {
        self.timers.clear();
        self.outcomes.push(outcome);
    }
}

pub struct Player<'a> {
    graph: &'a Graph,
    node: NodeId,
    store: Store,
    rng: Rng,
    outputs: Vec<String>,
    pub ledger: Ledger,
}

impl<'a> Player<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut player = Self {
            graph,
            node: NodeId(0),
            store: Store::zeroed(graph.model.machine.register_count),
            rng: Rng::with_seed(1),
            outputs: Vec::new(),
            ledger: Ledger::default(),
        };
        player.run(graph.init).unwrap();
        player
    }

    pub fn state(&self) -> String {
        self.graph.state_text(self.node, &self.store)
    }

    /// The outputs that follow, or `unspecified`, or the model's fault.
    pub fn send(&mut self, name: &str, values: &[Value]) -> String {
        let input = InputId::new(self.graph.model.inputs.iter().position(|it| it.name == name).unwrap());
        let mut fields = Store::zeroed(values.len());
        fields.values.copy_from_slice(values);
        step::load_fields(self.graph, &mut self.store, &fields, values.len());
        let edge = step::select(self.graph.on_input(self.node, input), &mut self.store);
        self.take(edge)
    }

    pub fn expire(&mut self, timer: u32) -> String {
        self.ledger.timers.remove(&TimerId(timer)).expect("the timer runs");
        let edge = step::on_expiry(self.graph, self.node, TimerId(timer), &mut self.store);
        self.take(edge)
    }

    /// Each running timer with its bounds.
    pub fn timers(&self) -> Vec<String> {
        let names = &self.graph.model.machine.timers;
        let show =
            |(id, it): (&TimerId, &Delay)| format!("{} {}..{}", names[id.index()].name, it.min, it.max);
        self.ledger.timers.iter().map(show).collect()
    }

    fn take(&mut self, edge: Stepped<Option<&Edge>>) -> String {
        match edge.and_then(|edge| edge.map(|edge| self.run(edge.entry)).transpose()) {
            Ok(Some(())) => std::mem::take(&mut self.outputs).join(" "),
            Ok(None) => "unspecified".to_owned(),
            Err(fault) => fault.message,
        }
    }

    fn run(&mut self, mut pc: Pc) -> Stepped<()> {
        loop {
            pc = match step::run(self.graph, pc, &mut self.store, &mut self.ledger)? {
                Pause::Choice(first, second) => [first, second][self.rng.usize(..2)],
                Pause::Owes(at) => self.emit(at)?,
                Pause::Done(node) => {
                    self.node = node;
                    let Some(edge) = step::select(self.graph.on_when(node), &mut self.store)? else {
                        return Ok(());
                    };
                    edge.entry
                }
            }
        }
    }

    fn emit(&mut self, at: Pc) -> Stepped<Pc> {
        let owed: Vec<_> = step::owed(self.graph, at, &self.store).collect();
        let (at, emit) = owed[self.rng.usize(..owed.len())];
        let message = self.graph.model.output(emit.output);
        let mut fields = Store::zeroed(message.scalars.len());
        let counted = self.ledger.counted;
        solve::output(emit, &message.scalars, &mut self.store, &mut fields, |_| counted, &mut self.rng)?;
        self.outputs.push(message.show(&fields));
        Ok(at.next())
    }
}
