//! What a model says besides how the device behaves: what must hold, and where tests should and should not go.

use super::{
    Expr, Field, HIDDEN, InputId, Message, Model, Op, OutputId, Pc, Reg, Span, Timer, TimerId, Type, Value,
};

/// The expressions of all but observers read a scene: the machines' variables, then the state, then the counters,
/// the fields of an event, and the names that a path has bound. Only invariants read counters.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    pub invariants: Vec<Condition>,
    pub properties: Vec<Observer>,
    pub purposes: Vec<Observer>,
    pub covers: Vec<Cover>,
    pub forbidden: Vec<Situation>,
    /// A generated test may stop where one of these holds, or anywhere if there are none.
    pub test_ends: Vec<Condition>,
    /// The size of a scene.
    pub register_count: usize,
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub holds: Expr,
    pub span: Span,
}

/// One task for each value that `projection` can have in `situation`.
#[derive(Clone, Debug)]
pub struct Cover {
    pub name: String,
    pub situation: Situation,
    /// One for each scalar of `types`.
    pub projection: Vec<Expr>,
    pub types: Vec<Type>,
    /// Whether a task would give away a secret.
    pub is_secret: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Situation {
    /// Holds where no handler is under way.
    State(Condition),
    Path(Path),
}

/// Events in order within one session, with any others between them.
#[derive(Clone, Debug)]
pub struct Path {
    /// Never empty.
    pub legs: Vec<Leg>,
    pub span: Span,
}

/// One event of a path.
#[derive(Clone, Debug)]
pub struct Leg {
    /// The first that fits counts.
    pub choices: Vec<Choice>,
    /// The registers that this leg or an earlier one has bound, and that are read later on.
    pub kept: Vec<Reg>,
}

/// Its guard sees the variables as an input finds them, and as an output's `emit` does.
#[derive(Clone, Debug)]
pub struct Choice {
    pub event: Event,
    pub guard: Expr,
    /// Each register that it binds, the value, and whether that is bytes.
    pub bindings: Vec<(Reg, Expr, bool)>,
}

/// What an observer or a path can see happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Event {
    Input(InputId),
    Output(OutputId),
    /// A silence of one quiescence window, with no timer running and no `on tick` in the state.
    Delta,
    /// Any other silence of that length.
    Tick,
    /// One of an observer's own timers expires.
    Timer(TimerId),
}

/// A property or a purpose. Its registers are its own: variables, then the event's fields, then locals.
#[derive(Clone, Debug, Default)]
pub struct Observer {
    pub name: String,
    pub variables: Vec<Type>,
    pub named_variables: Vec<Field>,
    pub register_count: usize,
    pub timers: Vec<Timer>,
    /// Those that are written, then one for each conclusion.
    pub states: Vec<ObserverState>,
    /// It begins with `init`, and holds only `Set`, `Branch`, `Jump`, `Start`, `Stop`, `Goto` and `Stay`.
    pub code: Vec<Op>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ObserverState {
    pub name: String,
    /// In order of priority. An event that none takes changes nothing.
    pub rules: Vec<Reaction>,
    pub conclusion: Option<Conclusion>,
}

#[derive(Clone, Debug)]
pub struct Reaction {
    pub event: Event,
    /// How many scalars the event has.
    pub width: usize,
    pub guard: Expr,
    pub entry: Pc,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conclusion {
    Violate,
    Accept,
    Refuse,
}

impl Conclusion {
    pub const ALL: [Self; 3] = [Self::Violate, Self::Accept, Self::Refuse];

    pub fn keyword(self) -> &'static str {
        ["violate", "accept", "refuse"][self as usize]
    }
}

impl Situation {
    pub fn state(&self) -> Option<&Condition> {
        if let Self::State(condition) = self { Some(condition) } else { None }
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    pub fn span(&self) -> Span {
        match self {
            Self::State(condition) => condition.span,
            Self::Path(path) => path.span,
        }
    }
}

impl Path {
    pub fn heeds(&self, event: Event) -> bool {
        self.legs.iter().flat_map(|leg| &leg.choices).any(|choice| choice.event == event)
    }
}

impl Event {
    pub fn is_silence(self) -> bool {
        matches!(self, Self::Delta | Self::Tick)
    }

    pub fn message(self, model: &Model) -> Option<&Message> {
        match self {
            Self::Input(input) => Some(model.input(input)),
            Self::Output(output) => Some(model.output(output)),
            Self::Delta | Self::Tick | Self::Timer(_) => None,
        }
    }
}

impl Cover {
    /// How many values its projection has by type.
    pub fn valuations(&self) -> Value {
        let count = |ty: Type| {
            if matches!(ty, Type::Enum(_)) { ty.values().count() as Value } else { ty.range().size() }
        };
        self.types.iter().flat_map(Type::scalars).map(count).fold(1, Value::saturating_mul)
    }

    /// `Name(1, Ok)`
    pub fn show(&self, task: &[Value]) -> String {
        let (scalars, mut next): (Vec<Type>, _) = (self.types.iter().flat_map(Type::scalars).collect(), 0);
        let mut scalar =
            |at: usize| if self.is_secret { HIDDEN.to_owned() } else { scalars[at].show(task[at], &[]) };
        let values: Vec<String> =
            self.types.iter().map(|ty| ty.show_nested(&mut next, &mut scalar)).collect();
        if values.is_empty() { self.name.clone() } else { format!("{}({})", self.name, values.join(", ")) }
    }
}

impl Model {
    /// Where a scene holds the `StateId`.
    pub fn state_register(&self) -> Reg {
        Reg::new(self.machine.variables.len())
    }

    /// Where a scene holds the first counter.
    pub fn first_counter_register(&self) -> Reg {
        Reg::new(self.machine.variables.len() + 1)
    }

    /// Where a scene holds the first field of an event.
    pub fn first_field_register(&self) -> Reg {
        Reg::new(self.first_counter_register().index() + self.counters.len())
    }

    /// Marks the covers whose tasks may repeat a secret. Call it once the secrets have spread.
    pub fn hide_secret_tasks(&mut self) {
        let (mut covers, fields) = (std::mem::take(&mut self.directives.covers), self.first_field_register());
        for cover in &mut covers {
            let legs = if let Situation::Path(path) = &cover.situation { &path.legs[..] } else { &[] };
            let mut secret = self.machine.secret_variables.clone();
            secret.resize(self.directives.register_count, false);
            for choice in legs.iter().flat_map(|leg| &leg.choices) {
                let is_secret = |reg: Reg| {
                    let scalar = reg.index().checked_sub(fields.index());
                    choice.event.message(self).zip(scalar).is_some_and(|(it, scalar)| it.is_secret(scalar))
                };
                choice
                    .bindings
                    .iter()
                    .for_each(|(reg, value, _)| secret[reg.index()] |= value.reads(&is_secret));
            }
            cover.is_secret = cover.projection.iter().any(|it| it.reads(&|reg| secret[reg.index()]));
        }
        self.directives.covers = covers;
    }
}
