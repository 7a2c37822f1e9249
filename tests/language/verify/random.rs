//! Small random models, as data that the naive checker runs and as text for the compiler.

use std::fmt::Write;

use fastrand::Rng;

/// Variables and fields run from 0 to this.
pub const TOP: i32 = 3;
/// Every time is a multiple of this many milliseconds, which leaves the naive checker instants in between.
pub const UNIT: i32 = 3;

#[derive(Clone, Copy, Debug)]
pub enum Term {
    Number(i32),
    Variable(usize),
    Field,
}

#[derive(Clone, Copy, Debug)]
pub enum Sum {
    Plain(Term),
    Plus(Term, Term),
    Minus(usize, Term),
    Wrapped(Term, Term),
}

#[derive(Clone, Copy, Debug)]
pub struct Test(pub Term, pub &'static str, pub Term);

#[derive(Clone, Debug)]
pub enum Statement {
    Set(usize, Sum),
    /// `A`, or `B` with a value.
    Emit(Option<Term>, [i32; 2]),
    /// `B(?v) where …`
    Bind(usize, Test),
    Start(usize, [i32; 2]),
    Stop(usize),
    Either(Vec<Statement>, Vec<Statement>),
    If(Test, Vec<Statement>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `Go`, and `Put` with a field. To the property, also the outputs.
    Go,
    Put,
    A,
    B,
    Timer(usize),
    When,
    May,
    Delta,
}

#[derive(Clone, Debug)]
pub struct Handler {
    pub cause: Cause,
    pub guard: Option<Test>,
    pub body: Vec<Statement>,
    /// Past the last state it is `end`, or for the property `violate`.
    pub target: usize,
}

#[derive(Clone, Debug)]
pub struct Sketch {
    pub patience: i32,
    pub states: Vec<Vec<Handler>>,
    pub invariant: [Test; 2],
    pub property: Vec<Vec<Handler>>,
}

struct Drawer(Rng);

impl Drawer {
    fn term(&mut self, has_field: bool) -> Term {
        match self.0.u8(..4) {
            0 => Term::Number(self.0.i32(0..=TOP)),
            1 if has_field => Term::Field,
            _ => Term::Variable(self.0.usize(..2)),
        }
    }

    fn test(&mut self, left: Term, has_field: bool) -> Test {
        let right = if self.0.u8(..3) > 0 { Term::Number(self.0.i32(0..=TOP)) } else { self.term(has_field) };
        Test(left, ["==", "!=", "<", "<=", ">", ">="][self.0.usize(..6)], right)
    }

    fn condition(&mut self, has_field: bool) -> Test {
        let left = if has_field && self.0.bool() { Term::Field } else { Term::Variable(self.0.usize(..2)) };
        self.test(left, has_field)
    }

    fn times(&mut self, least: i32, most: i32) -> [i32; 2] {
        let min = self.0.i32(least..=most);
        [min, min + self.0.i32(0..=1)].map(|it| it * UNIT)
    }

    fn body(&mut self, has_field: bool, depth: u8) -> Vec<Statement> {
        let statement = |this: &mut Self| {
            let (which, term) = (this.0.usize(..2), this.term(has_field));
            match this.0.u8(..if depth == 0 { 20 } else { 24 }) {
                0..3 => Statement::Set(which, Sum::Plain(term)),
                3 => Statement::Set(which, Sum::Plus(Term::Variable(which), term)),
                4 => Statement::Set(which, Sum::Minus(which, term)),
                5..8 => Statement::Set(which, Sum::Wrapped(term, Term::Number(1))),
                8..12 => Statement::Emit(this.0.bool().then_some(term), [0, this.0.i32(0..=1) * UNIT]),
                12 => Statement::Emit(None, this.times(0, 1)),
                13 => Statement::Bind(which, this.test(Term::Variable(which), has_field)),
                14..19 => Statement::Start(which, this.times(0, 3)),
                19 => Statement::Stop(which),
                20..22 => Statement::Either(this.body(has_field, depth - 1), this.body(has_field, depth - 1)),
                _ => Statement::If(this.condition(has_field), this.body(has_field, depth - 1)),
            }
        };
        (0..self.0.u8(..4)).map(|_| statement(self)).collect()
    }

    fn handler(&mut self, states: usize) -> Handler {
        let timers = [Cause::Timer(0), Cause::Timer(1)];
        let causes =
            [&[Cause::Go, Cause::Go, Cause::Put, Cause::Put, Cause::When, Cause::May][..], &timers, &timers]
                .concat();
        let cause = causes[self.0.usize(..causes.len())];
        let guard = (cause == Cause::When || self.0.bool()).then(|| self.condition(cause == Cause::Put));
        Handler { cause, guard, body: self.body(cause == Cause::Put, 1), target: self.0.usize(..=states) }
    }

    fn reaction(&mut self, state: usize, has_time: bool) -> Handler {
        let causes =
            [Cause::Go, Cause::Put, Cause::A, Cause::B, Cause::Timer(0), Cause::Timer(0), Cause::Delta];
        let cause = causes[self.0.usize(..if has_time { causes.len() } else { 4 })];
        let has_guard = matches!(cause, Cause::Put | Cause::B) && self.0.bool();
        let guard = has_guard.then(|| {
            Test(Term::Field, ["==", "<", ">"][self.0.usize(..3)], Term::Number(self.0.i32(0..=TOP)))
        });
        let length = self.0.i32(1..=4) * UNIT;
        let body = match self.0.u8(..4) {
            0 | 1 if has_time => vec![Statement::Start(0, [length; 2])],
            2 if has_time => vec![Statement::Stop(0)],
            _ => Vec::new(),
        };
        Handler { cause, guard, body, target: if self.0.u8(..3) > 0 { state + 1 } else { 0 } }
    }
}

impl Sketch {
    pub fn new(seed: u64) -> Self {
        let mut it = Drawer(Rng::with_seed(seed));
        let (count, has_time) = (it.0.usize(1..=3), it.0.bool());
        let mut states: Vec<Vec<_>> =
            (0..count).map(|_| (0..it.0.u8(1..5)).map(|_| it.handler(count)).collect()).collect();
        states[0].push(Handler { cause: Cause::Go, guard: None, body: it.body(false, 1), target: count - 1 });
        let reactions = |state| (0..it.0.u8(1..4)).map(|_| it.reaction(state, has_time)).collect();
        let mut property: Vec<Vec<_>> = (0..2 + seed as usize % 2).map(reactions).collect();
        property.iter_mut().zip(1..).for_each(|(rules, next)| rules[0].target = next);
        let invariant = [it.condition(false), it.condition(false)];
        Self { patience: it.0.i32(0..=1) * UNIT, states, invariant, property }
    }

    pub fn text(&self) -> String {
        let [first, second] = self.invariant.map(test);
        format!(
            "type N = u8 in 0..={TOP};\ninput Go; input Put(n: N); output A; output B(n: N);\n\
             machine M within 0ms..{}ms {{\n  var v0: N; var v1: N; timer t0; timer t1;\n{}}}\n\
             invariant {first} || {second};\nproperty P {{\n  timer t0;\n{}}}\n",
            self.patience,
            states(&self.states, "S", "end"),
            states(&self.property, "P", "violate"),
        )
    }
}

fn states(all: &[Vec<Handler>], prefix: &str, last: &str) -> String {
    let mut text = String::new();
    for (index, handlers) in all.iter().enumerate() {
        writeln!(text, "  state {prefix}{index} {{").unwrap();
        for Handler { cause, guard, body, target } in handlers {
            let head = match cause {
                Cause::Put | Cause::B => format!("on {cause:?}(n)"),
                Cause::Timer(timer) => format!("on t{timer}"),
                Cause::When => "when".to_owned(),
                Cause::May => "may".to_owned(),
                Cause::Delta => "on delta".to_owned(),
                _ => format!("on {cause:?}"),
            };
            let guard =
                guard.map(|it| format!("{} {}", if *cause == Cause::When { "" } else { " if" }, test(it)));
            let tail = if *target == all.len() { last.to_owned() } else { format!("goto {prefix}{target}") };
            writeln!(text, "    {head}{} {{ {}{tail}; }}", guard.unwrap_or_default(), block(body)).unwrap();
        }
        text += "  }\n";
    }
    text
}

fn term(term: Term) -> String {
    match term {
        Term::Number(number) => number.to_string(),
        Term::Variable(index) => format!("v{index}"),
        Term::Field => "n".to_owned(),
    }
}

fn test(Test(left, compare, right): Test) -> String {
    format!("{} {compare} {}", term(left), term(right))
}

fn block(body: &[Statement]) -> String {
    let statement = |it: &Statement| match it {
        Statement::Set(at, Sum::Plain(only)) => format!("v{at} = {}; ", term(*only)),
        Statement::Set(at, Sum::Plus(left, right)) => format!("v{at} = {} + {}; ", term(*left), term(*right)),
        Statement::Set(at, Sum::Minus(left, right)) => format!("v{at} = v{left} - {}; ", term(*right)),
        Statement::Set(at, Sum::Wrapped(left, right)) => {
            format!("v{at} = ({} + {}) % {}; ", term(*left), term(*right), TOP + 1)
        }
        Statement::Emit(None, [min, max]) => format!("emit A within {min}ms..{max}ms; "),
        Statement::Emit(Some(value), [min, max]) => {
            format!("emit B({}) within {min}ms..{max}ms; ", term(*value))
        }
        Statement::Bind(at, condition) => format!("emit B(?v{at}) where {}; ", test(*condition)),
        Statement::Start(timer, [min, max]) => format!("start t{timer} = {min}ms..{max}ms; "),
        Statement::Stop(timer) => format!("stop t{timer}; "),
        Statement::Either(first, second) => {
            format!("either {{ {}}} or {{ {}}} ", block(first), block(second))
        }
        Statement::If(condition, body) => format!("if {} {{ {}}} ", test(*condition), block(body)),
    };
    body.iter().map(statement).collect()
}
