//! The syntax tree, as written and not yet checked.

use super::literal::Literal;
use crate::model::{Span, Way};

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub enum Item {
    Model(Name),
    Use(Name),
    Endian(Name),
    Const {
        name: Name,
        ty: Option<Type>,
        value: Expr,
        is_secret: bool,
    },
    Alias {
        name: Name,
        ty: Type,
    },
    Enum {
        name: Name,
        repr: Option<Type>,
        variants: Vec<(Name, Option<Expr>)>,
    },
    Struct {
        name: Name,
        fields: Vec<Field>,
    },
    Function(Function),
    /// Keys that tell a session only together.
    Key {
        fields: Vec<Field>,
        is_unique: bool,
    },
    Form {
        name: Name,
        parameters: Vec<Name>,
        value: PieceKind,
    },
    Table {
        field: Field,
        text: Expr,
    },
    Port {
        name: Name,
        index: Option<Type>,
    },
    Message(Message),
    Counter {
        field: Field,
        start: Option<Expr>,
    },
    Refine(Refinement),
    Reset(Refinement),
    Weights(Vec<(Name, Expr)>),
    Ignore {
        names: Vec<Name>,
        is_after_end: bool,
    },
    Machine(Machine),
    Signals(Vec<Name>),
    Framing(Settings),
    Endpoint(Settings),
    Directive(Directive),
}

#[derive(Debug)]
pub enum Directive {
    Invariant(Expr),
    Property(Machine),
    Purpose(Machine),
    Cover { name: Name, situation: Situation, projection: Vec<Expr> },
    Forbid(Situation),
    TestEnds(Expr),
}

#[derive(Debug)]
pub enum Situation {
    State(Expr),
    /// What stands between the `then`s: patterns, and a guard.
    Path(Vec<(Vec<Pattern>, Option<Expr>)>, Span),
}

#[derive(Debug)]
pub struct Settings {
    pub name: Name,
    pub options: Vec<(Name, Expr)>,
}

#[derive(Debug)]
pub struct Field {
    pub name: Name,
    pub ty: Type,
}

#[derive(Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum TypeKind {
    Named(Name, Option<Box<Range>>),
    Array(Box<Type>, Box<Expr>),
    Set(Box<Type>),
    Optional(Box<Type>),
}

#[derive(Debug)]
pub struct Range {
    pub from: Expr,
    pub to: Expr,
    pub inclusive: bool,
}

#[derive(Debug)]
pub struct Function {
    pub name: Name,
    pub parameters: Vec<Field>,
    pub result: Type,
    pub body: Block,
}

#[derive(Debug)]
pub struct Message {
    pub is_input: bool,
    pub way: Way,
    pub port: Option<Name>,
    pub name: Name,
    pub fields: Vec<Field>,
    /// One for each field.
    pub marks: Vec<Marks>,
    pub layout: Option<Vec<Piece>>,
    /// Whether it says `without key`.
    pub lacks_key: bool,
}

#[derive(Debug, Default)]
pub struct Marks {
    pub is_secret: bool,
    pub is_unique: bool,
    pub from: Option<Expr>,
}

/// `item: form if condition`
#[derive(Debug)]
pub struct Piece {
    pub kind: PieceKind,
    pub form: Option<Expr>,
    pub condition: Option<Expr>,
    /// Of the item alone.
    pub span: Span,
}

#[derive(Debug)]
pub enum PieceKind {
    Value(Expr),
    Group(Option<Name>, Vec<Piece>),
    /// A style, and `tag => piece` for each entry.
    List(Expr, Vec<(Expr, Piece)>),
}

#[derive(Debug)]
pub struct Refinement {
    pub name: Name,
    pub parameters: Vec<Field>,
    pub parts: Vec<Part>,
}

#[derive(Debug)]
pub enum Part {
    Send(Name, Vec<Expr>),
    After(Expr),
}

#[derive(Debug)]
pub struct Machine {
    pub name: Name,
    pub within: Option<Delay>,
    pub variables: Vec<(Field, Option<Expr>)>,
    pub timers: Vec<Timer>,
    pub init: Block,
    pub states: Vec<State>,
    /// The `in A | B { … }` blocks.
    pub shared: Vec<(Vec<Name>, Vec<Handler>)>,
}

#[derive(Debug)]
pub struct Timer {
    pub name: Name,
    pub count: Option<Expr>,
    pub delay: Option<Delay>,
}

#[derive(Debug)]
pub enum Delay {
    /// A timer takes exactly this long, and an output at most this long.
    Plain(Expr),
    Between(Expr, Expr),
    Around {
        centre: Expr,
        tolerance: Expr,
        percent: bool,
        /// What is added to a percentage.
        plus: Option<Box<Expr>>,
    },
}

#[derive(Debug)]
pub struct State {
    pub name: Name,
    pub quiescence: Option<Expr>,
    pub handlers: Vec<Handler>,
}

#[derive(Debug)]
pub struct Handler {
    pub tags: Vec<Name>,
    pub trigger: Trigger,
    pub guard: Option<Expr>,
    pub body: Block,
    /// From the keyword to the end of the guard.
    pub span: Span,
}

#[derive(Debug)]
pub enum Trigger {
    On(Vec<Pattern>),
    When,
    May,
}

#[derive(Debug)]
pub struct Pattern {
    /// `input` or `output`, which tells two messages of one name apart.
    pub direction: Option<Name>,
    pub name: Name,
    /// The index of a timer in an array.
    pub index: Option<Expr>,
    /// For each field, what stands between the `|`.
    pub fields: Option<Vec<Vec<FieldPattern>>>,
}

#[derive(Debug)]
pub enum FieldPattern {
    Value(Expr),
    Range(Box<Range>),
}

pub type Block = Vec<Stmt>;

#[derive(Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum StmtKind {
    Let {
        name: Name,
        mutable: bool,
        ty: Option<Type>,
        value: Expr,
    },
    /// `operator` is `+` for `+=`, and empty for `=`.
    Assign {
        place: Expr,
        operator: String,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Block,
        otherwise: Block,
    },
    For {
        name: Name,
        from: Expr,
        to: Option<(Expr, bool)>,
        body: Block,
    },
    Emit(Box<Emit>),
    AnyOrder(Block),
    Either(Vec<Block>),
    /// `#[should(name)]` or `#[must(name)]`, which stands first in what it marks.
    Deviate {
        name: Name,
        is_must: bool,
    },
    Start {
        timer: Expr,
        delay: Option<Delay>,
    },
    Stop(Expr),
    Raise(Name),
    Goto(Name),
    End(Option<Name>),
    Return(Expr),
    /// A method call, or a function's last expression.
    Expr(Expr),
}

#[derive(Debug)]
pub struct Emit {
    pub name: Name,
    pub arguments: Option<Vec<Expr>>,
    pub condition: Option<Expr>,
    pub within: Option<Delay>,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    Literal(Literal),
    Name(Name),
    /// `Enum::Variant` or `u8::MAX`
    Path(Name, Name),
    /// `?place`, in an `emit`
    Bind(Box<Expr>),
    Unary(char, Box<Expr>),
    Binary(String, Box<Expr>, Box<Expr>),
    /// `value in from..to`
    InRange(Box<Expr>, Box<Range>),
    Cast(Box<Expr>, Type),
    Field(Box<Expr>, Name),
    Index(Box<Expr>, Box<Expr>),
    Call(Name, Vec<Expr>),
    Method(Box<Expr>, Name, Vec<Expr>),
    If(Box<[Expr; 3]>),
    Array(Vec<Expr>),
    Repeat(Box<Expr>, Box<Expr>),
    Set(Vec<Expr>),
    Struct(Name, Vec<(Name, Expr)>),
}

impl Expr {
    pub fn as_name(&self) -> Option<&Name> {
        if let ExprKind::Name(name) = &self.kind { Some(name) } else { None }
    }

    pub fn is_word(&self, word: &str) -> bool {
        self.as_name().is_some_and(|name| name.text == word)
    }
}
