//! The checked model: types, messages, and a machine whose handlers are flat code over registers.
//!
//! Nothing here knows the syntax that a model came from, or that time passes.

mod buffer;
mod check_value;
mod code;
mod completion;
mod compose;
mod directive;
mod eval;
mod expr;
mod format;
mod imported;
mod key;
mod member;
mod message;
mod native;
mod origin;
mod port;
mod secrecy;
mod source;
mod table;
mod transport;
mod types;

pub use buffer::Buffer;
pub use check_value::{Crc, MacKind};
pub use code::{Emit, FieldRule, Function, Op, Target};
pub use directive::{
    Choice, Conclusion, Condition, Cover, Directives, Event, Leg, Observer, ObserverState, Path, Reaction,
    Situation,
};
pub use eval::{Evaluator, Fault, Store};
pub use expr::{Arith, Check, Compare, Expr, Rule};
pub use format::{
    Code, Codec, Content, Derived, Entry, EntryTag, Extent, Form, List, NamedCodec, Node, NodeKind, Reach,
    Scope, Size, Source, Style,
};
pub use imported::{Imported, Reading};
pub use key::KeyPart;
pub use member::Member;
pub use message::{Drawn, Field, Layout, Message, Piece, PieceKind};
pub use native::Native;
pub use origin::{Origin, OriginFile, Outside};
pub use port::{MOST_PORTS, Port, PortId};
pub use secrecy::HIDDEN;
pub use source::{Diagnostic, Severity, Sources, Span, did_you_mean, printable};
pub use table::Table;
pub use transport::{Brackets, EndpointRules, Framing, LengthDigits, LengthHeader, Transport, Way};
pub use types::{Alphabet, EnumType, IntType, Range, StructType, Type, Value};

use crate::time::{Delay, Nanos};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
pub(crate) use ids;

ids! {
    InputId, OutputId, StateId, TimerId, CounterId, OutcomeId, TagId, DeviationId, SignalId,
    /// One handler in one state for one trigger: the unit of coverage.
    TransitionId,
    /// A register: one scalar of a variable, of an input's field or of a local.
    Reg,
    /// A place in flat code.
    Pc,
}

impl Pc {
    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl TagId {
    /// The built-in tag of every choice to wait on purpose.
    pub const WAIT: Self = Self(0);
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub name: String,
    pub sources: Sources,
    pub origin: Origin,
    pub imported: Option<Imported>,
    /// The literals that are known to be secret.
    pub secret_values: Vec<Expr>,
    /// Whether a counter changes by a secret amount.
    pub counts_secrets: bool,
    /// The number that tells sessions apart. It is the key itself, unless there are `key_parts`.
    pub key: Option<Field>,
    pub key_parts: Vec<KeyPart>,
    /// Whether each transaction has a key that no other of the run has.
    pub has_unique_keys: bool,
    /// The values of each series that `unique` fields take from.
    pub series: Vec<Range>,
    /// Empty if all messages share one link.
    pub ports: Vec<Port>,
    pub inputs: Vec<Message>,
    pub outputs: Vec<Message>,
    /// The stand-in input for bytes that fit no layout, if a handler takes those.
    pub malformed: Option<InputId>,
    pub counters: Vec<Counter>,
    pub refinements: Vec<Refinement>,
    pub reset: Option<Refinement>,
    pub tags: Vec<Tag>,
    pub outcomes: Vec<String>,
    pub deviations: Vec<Deviation>,
    pub machine: Machine,
    pub transport: Transport,
    pub directives: Directives,
}

#[derive(Clone, Debug)]
pub struct Counter {
    pub name: String,
    /// What the counter can hold.
    pub range: Range,
    /// What it holds when the run begins: all of `range` if that is unknown.
    pub start: Range,
    pub span: Span,
}

/// Behaviour that is described so that it can be named, though the device should or must not show it.
#[derive(Clone, Debug)]
pub struct Deviation {
    pub name: String,
    /// As the model has it, and as the user's waivers leave it.
    pub is_must: bool,
    pub level: Level,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Must,
    Should,
    Waived,
}

#[derive(Clone, Debug)]
pub struct Tag {
    pub name: String,
    pub weight: f64,
}

impl Tag {
    /// The tester waits on purpose seldom enough that most transactions keep moving.
    pub fn wait() -> Self {
        Self { name: "wait".to_owned(), weight: 0.02 }
    }
}

/// A composite input. The arguments of its parts read its parameters from register 0 up.
#[derive(Clone, Debug)]
pub struct Refinement {
    pub name: String,
    pub parameters: Vec<Type>,
    pub parts: Vec<Part>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub input: InputId,
    pub arguments: Vec<Expr>,
    /// The spacing from the part before.
    pub after: Nanos,
}

/// Registers come in this order: variables, the fields of the input being handled, locals.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub within: Option<Delay>,
    /// The type of each register that belongs to a variable.
    pub variables: Vec<Type>,
    /// The variables as the model declares them. Their scalars are those registers.
    pub named_variables: Vec<Field>,
    /// Which of those registers can hold a secret. It is empty in a model without any.
    pub secret_variables: Vec<bool>,
    pub register_count: usize,
    pub timers: Vec<Timer>,
    /// Whether any handler asks how long a timer has run.
    pub measures_timers: bool,
    pub states: Vec<State>,
    /// In order of priority within each state.
    pub transitions: Vec<Transition>,
    pub code: Vec<Op>,
    /// The code that runs when a session opens and after each `end`.
    pub init: Pc,
    /// Empty in a model with one machine and no signals. Otherwise all of the above is theirs together.
    pub members: Vec<Member>,
    pub signals: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Timer {
    pub name: String,
    /// The constant that gives its length, if one does.
    pub constant: Option<String>,
    /// Whether it stands for the quiescence window of a transition system, which no input is meant to beat.
    pub is_window: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct State {
    pub name: String,
    pub quiescence: Option<Nanos>,
    /// Silence here is `tick` even with no timer running.
    pub ticks: bool,
    /// Whether a `goto` leads here from code that a constant switches off.
    pub is_optional: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Transition {
    pub state: StateId,
    pub trigger: Trigger,
    pub guard: Expr,
    pub entry: Pc,
    pub tags: Vec<TagId>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Trigger {
    Input(InputId),
    Timer(TimerId),
    When,
    May,
    /// No edge of the graph has this, since a signal is handled within the trigger that led to it.
    Signal(SignalId),
}

impl Machine {
    /// `AwaitC  price = 100, nonce = 7`, without the secrets.
    pub fn show(&self, state: StateId, store: &Store) -> String {
        let scalar = |at: usize| match self.secret_variables.get(at) {
            Some(true) => HIDDEN.to_owned(),
            _ => self.variables[at].show(store.values[at], store.blob(at)),
        };
        let mut next = 0;
        let variable =
            |Field { name, ty }: &Field| format!("{name} = {}", ty.show_nested(&mut next, &mut &scalar));
        let is_state = |field: &Field| self.members.iter().any(|it| it.name == field.name);
        let all = self.named_variables.iter().map(variable).zip(&self.named_variables);
        let variables: Vec<_> = all.filter(|(_, field)| !is_state(field)).map(|(text, _)| text).collect();
        format!("{}  {}", self.state_text(state, store), variables.join(", ")).trim_end().to_owned()
    }
}

impl Model {
    pub fn input(&self, id: InputId) -> &Message {
        &self.inputs[id.index()]
    }

    pub fn output(&self, id: OutputId) -> &Message {
        &self.outputs[id.index()]
    }

    /// Whether a weight of zero keeps the tester from taking the handler.
    pub fn is_excluded(&self, id: TransitionId) -> bool {
        self.transition(id).tags.iter().any(|&tag| self.weight(tag) == 0.0)
    }

    pub fn transition(&self, id: TransitionId) -> &Transition {
        &self.machine.transitions[id.index()]
    }

    /// Whether some message goes this way.
    pub fn goes(&self, way: Way) -> bool {
        self.inputs.iter().chain(&self.outputs).any(|message| message.way == way)
    }

    pub fn weight(&self, tag: TagId) -> f64 {
        self.tags[tag.index()].weight
    }

    /// Names a transition as a user would: `AwaitB: on SendB (model.tick:51)`.
    pub fn describe(&self, id: TransitionId) -> String {
        let transition = self.transition(id);
        let trigger = match transition.trigger {
            Trigger::Input(input) => format!("on {}", self.input(input).name),
            Trigger::Timer(timer) => format!("on {}", self.machine.timers[timer.index()].name),
            Trigger::When => "when".to_owned(),
            Trigger::May => "may".to_owned(),
            Trigger::Signal(signal) => format!("on {}", self.machine.signals[signal.index()]),
        };
        let state = &self.machine.states[transition.state.index()].name;
        format!("{state}: {trigger} ({})", self.sources.locate(transition.span))
    }
}
