//! Machines, handlers and statements.

use super::{Parsed, Parser};
use crate::lang::ast::{
    Block, Delay, Emit, Expr, ExprKind, Handler, Machine, Name, Pattern, State, Stmt, StmtKind, Timer,
    Trigger,
};
use crate::lang::token::Kind;
use crate::model::Diagnostic;

const STATEMENTS: [&str; 12] =
    ["let", "if", "for", "emit", "any_order", "either", "start", "stop", "goto", "end", "return", "raise"];
const ASSIGNMENTS: [&str; 11] = ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="];

/// What to write in place of a statement of Rust.
fn instead_of(keyword: &str) -> Option<&'static str> {
    match keyword {
        "while" | "loop" => Some("use a `for` over a bounded range, or a `when` handler"),
        "break" | "continue" => Some("put the rest of the loop under an `if`"),
        "match" => Some("use `if` and `else if`, or a handler for each case"),
        _ => None,
    }
}

impl Parser<'_> {
    pub(super) fn machine(&mut self) -> Parsed<Machine> {
        let mut machine = Machine {
            name: self.name()?,
            within: self.with_structs(false, |p| p.after("within", Self::delay))?,
            variables: Vec::new(),
            timers: Vec::new(),
            init: Vec::new(),
            states: Vec::new(),
            shared: Vec::new(),
        };
        self.braces(&["machine", "property", "purpose"], |p| p.member(&mut machine))?;
        Ok(machine)
    }

    fn member(&mut self, machine: &mut Machine) -> Parsed<()> {
        if self.eat("var") {
            machine.variables.push((self.field()?, self.after("=", Self::expr)?));
            return self.semicolon();
        }
        if self.eat("timer") {
            let (name, count) = (self.name()?, self.subscript()?);
            machine.timers.push(Timer { name, count, delay: self.after("=", Self::delay)? });
            return self.semicolon();
        }
        if self.eat("init") {
            machine.init.extend(self.block()?);
        } else if self.eat("state") {
            machine.states.push(self.state()?);
        } else if self.eat("in") {
            machine.shared.push((self.separated("|", Self::name)?, self.braces(&["state"], Self::handler)?));
        } else {
            let keywords = ["var", "timer", "init", "state", "in"];
            return Err(self.expected_one_of("`var`, `timer`, `init`, `state` or `in`", &keywords));
        }
        Ok(())
    }

    fn state(&mut self) -> Parsed<State> {
        let mut state = State { name: self.name()?, quiescence: None, handlers: Vec::new() };
        self.braces(&["state", "in"], |p| {
            if p.eat("quiescence") {
                state.quiescence = Some(p.expr()?);
                return p.semicolon();
            }
            p.handler().map(|handler| state.handlers.push(handler))
        })?;
        Ok(state)
    }

    fn handler(&mut self) -> Parsed<Handler> {
        let (tags, mut body) = self.attributes()?;
        let start = self.peek().span;
        let (trigger, guard) = if self.eat("on") {
            (Trigger::On(self.separated("|", Self::pattern)?), self.after("if", Self::condition)?)
        } else if self.eat("when") {
            (Trigger::When, Some(self.condition()?))
        } else if self.eat("may") {
            (Trigger::May, self.after("if", Self::condition)?)
        } else {
            return Err(self.expected_one_of("`on`, `when` or `may`", &["on", "when", "may", "quiescence"]));
        };
        let span = self.since(start);
        body.extend(self.block()?);
        Ok(Handler { tags, trigger, guard, span, body })
    }

    /// The tags, and the statements that mark deviations.
    fn attributes(&mut self) -> Parsed<(Vec<Name>, Block)> {
        let (mut tags, mut marks) = (Vec::new(), Vec::new());
        while self.eat("#") {
            self.expect("[")?;
            self.list("]", |p| {
                let word = p.name()?;
                if !["must", "should"].contains(&word.text.as_str()) || !p.eat("(") {
                    tags.push(word);
                    return Ok(());
                }
                let kind = StmtKind::Deviate { name: p.name()?, is_must: word.text == "must" };
                p.expect(")")?;
                marks.push(Stmt { kind, span: p.since(word.span) });
                Ok(())
            })?;
        }
        Ok((tags, marks))
    }

    /// A block, or one statement, after its marks.
    fn marked(&mut self) -> Parsed<Block> {
        let (tags, mut body) = self.attributes()?;
        if let Some(tag) = tags.first() {
            let error = Diagnostic::error("only a handler takes tags").at(tag.span);
            return Err(self.report(error.help("a deviation is marked `#[should(name)]` or `#[must(name)]`")));
        }
        let is_statement = !body.is_empty() && !self.sees("{");
        body.extend(if is_statement { vec![self.nested(Self::statement)?] } else { self.block()? });
        Ok(body)
    }

    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        let direction = self.direction()?;
        let (name, index) = (self.name()?, self.subscript()?);
        let fields = self.after("(", |p| p.list(")", |p| p.separated("|", Self::field_pattern)))?;
        Ok(Pattern { direction, name, index, fields })
    }

    fn delay(&mut self) -> Parsed<Delay> {
        let first = self.expr()?;
        if self.eat("..") || self.eat("..=") {
            return Ok(Delay::Between(first, self.expr()?));
        }
        Ok(match self.after("+-", Self::expr)? {
            Some(tolerance) => {
                let percent = self.eat("%");
                Delay::Around {
                    centre: first,
                    tolerance,
                    percent,
                    plus: self.after("+", Self::expr)?.map(Box::new),
                }
            }
            None => Delay::Plain(first),
        })
    }

    pub(super) fn block(&mut self) -> Parsed<Block> {
        self.braces(&["on", "state"], Self::statement)
    }

    fn statement(&mut self) -> Parsed<Stmt> {
        let start = self.peek().span;
        let next = self.ahead(1).text;
        let is_variable = ASSIGNMENTS.contains(&next) || next == ".";
        let kind = if STATEMENTS.contains(&self.peek().text) && !is_variable {
            self.keyword_statement()?
        } else if self.sees("#") {
            StmtKind::Either(vec![self.marked()?])
        } else if let Some(help) = instead_of(self.peek().text).filter(|_| !is_variable) {
            let error = Diagnostic::error(format!("the language has no `{}`", self.peek().text));
            return Err(self.report(error.at(start).help(help)));
        } else if self.peek().kind == Kind::Word
            && self.ahead(1).kind == Kind::Word
            && !["as", "in"].contains(&next)
        {
            return Err(self.expected_one_of("a statement", &STATEMENTS));
        } else {
            self.expression_statement()?
        };
        Ok(Stmt { kind, span: self.since(start) })
    }

    fn expression_statement(&mut self) -> Parsed<StmtKind> {
        let first = self.expr()?;
        if ASSIGNMENTS.contains(&self.peek().text) {
            let operator = self.bump().text.trim_end_matches('=').to_owned();
            let value = self.expr()?;
            self.semicolon()?;
            return Ok(StmtKind::Assign { place: first, operator, value });
        }
        if !self.sees("}") {
            self.semicolon()?;
        }
        Ok(StmtKind::Expr(first))
    }

    fn keyword_statement(&mut self) -> Parsed<StmtKind> {
        let kind = match self.bump().text {
            "if" => return self.conditional(),
            "for" => return self.repetition(),
            "any_order" => return self.block().map(StmtKind::AnyOrder),
            "either" => return self.separated("or", Self::marked).map(StmtKind::Either),
            "let" => {
                let (mutable, name, ty) = (self.eat("mut"), self.name()?, self.after(":", Self::ty)?);
                self.expect("=")?;
                StmtKind::Let { name, mutable, ty, value: self.expr()? }
            }
            "emit" => StmtKind::Emit(Box::new(Emit {
                name: self.name()?,
                arguments: self.arguments()?,
                condition: self.after("where", Self::expr)?,
                within: self.after("within", Self::delay)?,
            })),
            "start" => StmtKind::Start { timer: self.timer()?, delay: self.after("=", Self::delay)? },
            "stop" => StmtKind::Stop(self.timer()?),
            "raise" => StmtKind::Raise(self.signal()?),
            "goto" => StmtKind::Goto(self.name()?),
            "end" => StmtKind::End((self.peek().kind == Kind::Word).then(|| self.name()).transpose()?),
            _ => StmtKind::Return(self.expr()?),
        };
        self.semicolon()?;
        Ok(kind)
    }

    pub(super) fn signal(&mut self) -> Parsed<Name> {
        let name = self.name()?;
        if !self.sees("(") {
            return Ok(name);
        }
        let error = Diagnostic::error("a signal has no fields").at(self.peek().span);
        Err(self.report(error.help("keep the value in a variable, which others read as `Machine.name`")))
    }

    fn timer(&mut self) -> Parsed<Expr> {
        let timer = self.expr()?;
        if matches!(timer.kind, ExprKind::Name(_) | ExprKind::Index(..)) {
            return Ok(timer);
        }
        Err(self.report(Diagnostic::error("expected the name of a timer").at(timer.span)))
    }

    fn conditional(&mut self) -> Parsed<StmtKind> {
        let (condition, then) = (self.condition()?, self.block()?);
        let otherwise = match self.eat("else") {
            true if self.sees("if") => vec![self.nested(Self::statement)?],
            true => self.block()?,
            false => Vec::new(),
        };
        Ok(StmtKind::If { condition, then, otherwise })
    }

    fn repetition(&mut self) -> Parsed<StmtKind> {
        let name = self.name()?;
        self.expect("in")?;
        let from = self.condition()?;
        let inclusive = self.eat("..=");
        let to = if inclusive || self.eat("..") { Some((self.condition()?, inclusive)) } else { None };
        Ok(StmtKind::For { name, from, to, body: self.block()? })
    }
}
