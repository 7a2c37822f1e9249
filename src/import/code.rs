//! The model being made of an automaton: its messages, and the pieces of its code.

use foldhash::HashSet;

use super::automaton::Automaton;
use super::{Parsed, over_limit};
use crate::model::{
    Emit, EndpointRules, Expr, Imported, InputId, Message, Model, Op, OutputId, Part, Pc, Reading,
    Refinement, Span, State, StateId, Tag, TagId, Timer, Transition, Transport, Trigger,
};
use crate::time::Nanos;

/// The graph has a table with an entry for each state and input.
const MOST_PAIRS: usize = 20_000_000;
const RESET_WEIGHT: f64 = 0.02;

pub struct Builder {
    pub model: Model,
}

impl Builder {
    pub fn new(automaton: &Automaton, reading: &Reading) -> Self {
        let message = |(name, span): (&str, Span)| Message {
            name: name.to_owned(),
            is_label: true,
            span,
            ..Message::default()
        };
        let reset_line = reading.reset.as_deref().map(|line| (line, Span::default()));
        let reset = reset_line.map(|_| InputId::new(automaton.inputs.count()));
        let imported = Imported {
            is_system: automaton.is_system,
            states: automaton.states.len(),
            transitions: automaton.written_transitions,
            reset,
            warnings: automaton.warnings.clone(),
            undirected: automaton.undirected.clone(),
        };
        let model = Model {
            inputs: automaton.inputs.iter().chain(reset_line).map(message).collect(),
            outputs: automaton.outputs.iter().map(message).collect(),
            reset: reset.map(|input| Refinement {
                name: "reset".to_owned(),
                parameters: Vec::new(),
                parts: vec![Part { input, arguments: Vec::new(), after: Default::default() }],
                span: Span::default(),
            }),
            tags: vec![Tag::wait()],
            imported: Some(imported),
            // A device that knows its peers by their ports would take a new session for an old one.
            transport: Transport {
                endpoint: EndpointRules { rest: Nanos::seconds(600), ..Default::default() },
                ..Default::default()
            },
            ..Model::default()
        };
        Self { model }
    }

    /// The outputs that follow a reset are dropped, which would lose those of a device that speaks first. So there the
    /// reset is an input like any other, and the judge works out which outputs came before it.
    pub fn finish(mut self) -> Model {
        let machine = &self.model.machine;
        let init = &machine.code[..machine.transitions.first().map_or(0, |it| it.entry.index())];
        let starts: HashSet<u32> =
            init.iter().filter_map(|op| if let Op::Goto(state) = op { Some(*state) } else { None }).collect();
        let acts_first = machine
            .transitions
            .iter()
            .any(|it| !matches!(it.trigger, Trigger::Input(_)) && starts.contains(&it.state.0));
        let Some(input) = self.model.imported.as_mut().and_then(|it| it.reset.take_if(|_| acts_first)) else {
            return self.model;
        };
        let (entry, tag) = (self.here(), TagId::new(self.model.tags.len()));
        (0..self.model.machine.timers.len()).for_each(|timer| self.stop(timer as u32));
        self.push(Op::Jump(self.model.machine.init));
        self.model.tags.push(Tag { name: "reset".to_owned(), weight: RESET_WEIGHT });
        let machine = &mut self.model.machine;
        let handler = |(state, it): (u32, &State)| Transition {
            state: StateId(state),
            trigger: Trigger::Input(input),
            guard: Expr::TRUE,
            entry,
            tags: vec![tag],
            span: it.span,
        };
        machine.transitions.extend((0..).zip(&machine.states).map(handler));
        machine.transitions.sort_by_key(|it| it.state);
        Model { reset: None, ..self.model }
    }

    pub fn add_state(&mut self, name: String, span: Span) -> Parsed<StateId> {
        let states = &mut self.model.machine.states;
        if states.len() * self.model.inputs.len() > MOST_PAIRS {
            return Err(over_limit(span, MOST_PAIRS, "pairs of a state and an input"));
        }
        states.push(State { name, quiescence: None, ticks: false, is_optional: false, span });
        Ok(StateId::new(states.len() - 1))
    }

    pub fn add_timer(&mut self, name: &str, is_window: bool, span: Span) {
        self.model.machine.timers.push(Timer { name: name.to_owned(), constant: None, is_window, span });
    }

    /// Its code is what is pushed next.
    pub fn begin_handler(&mut self, state: StateId, trigger: Trigger, tags: Vec<TagId>, span: Span) {
        let entry = self.here();
        self.model.machine.transitions.push(Transition {
            state,
            trigger,
            guard: Expr::TRUE,
            entry,
            tags,
            span,
        });
    }

    fn here(&self) -> Pc {
        Pc::new(self.model.machine.code.len())
    }

    pub fn push(&mut self, op: Op) {
        self.model.machine.code.push(op);
    }

    /// Without `within`, the output has one quiescence window.
    pub fn emit(&mut self, output: u32, within: Option<[Expr; 2]>, span: Span) {
        let emit = Emit { output: OutputId(output), fields: Vec::new(), condition: Expr::TRUE, within, span };
        self.push(Op::Emit(emit.into()));
    }

    pub fn start(&mut self, timer: u32, delay: [Expr; 2], span: Span) {
        self.push(Op::Start { timer: Expr::Const(timer.into()), delay: delay.into(), span });
    }

    pub fn stop(&mut self, timer: u32) {
        self.push(Op::Stop { timer: Expr::Const(timer.into()) });
    }

    /// Opens a choice. The first way follows, and must leave the handler before [`Self::or`].
    pub fn either(&mut self) -> Pc {
        self.push(Op::Either { other: Pc(0) });
        Pc(self.here().0 - 1)
    }

    pub fn or(&mut self, fork: Pc) {
        self.model.machine.code[fork.index()] = Op::Either { other: self.here() };
    }
}

/// Writes a way for each of `ways`, of which there is at least one. The tree is balanced, so that a simulator takes
/// each about as often.
pub fn choice<W: AsMut<Builder>, T>(
    writer: &mut W,
    ways: &[T],
    write: &impl Fn(&mut W, &T) -> Parsed<()>,
) -> Parsed<()> {
    if let [only] = ways {
        return write(writer, only);
    }
    let (first, second) = ways.split_at(ways.len() / 2);
    let fork = writer.as_mut().either();
    choice(writer, first, write)?;
    writer.as_mut().or(fork);
    choice(writer, second, write)
}

impl AsMut<Builder> for Builder {
    fn as_mut(&mut self) -> &mut Builder {
        self
    }
}
