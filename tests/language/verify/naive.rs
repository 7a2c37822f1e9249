//! Checks a sketch by trying every value and every millisecond. It shares no code with the verifier.

use std::collections::{BTreeMap, BTreeSet};

use super::random::{Cause, Handler, Sketch, Statement, Sum, TOP, Term, Test, UNIT};

pub const QUIESCENCE: i32 = 2 * UNIT;
/// No input comes later than this after the last event: by then every timer has expired.
const LONGEST_WAIT: i32 = 5 * UNIT;

/// Times count from the last thing that happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct World {
    state: usize,
    variables: [i32; 2],
    expiries: [Option<i32>; 2],
    /// By when a handler that emitted nothing is over.
    due: i32,
    watched: usize,
    /// The property's timer, and the end of the present silence.
    watches: [Option<i32>; 2],
}

/// A handler under way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Busy {
    world: World,
    field: i32,
    arrival: i32,
    base: i32,
    has_emitted: bool,
    /// The longest that an output had to wait.
    floor: i32,
    started: [Option<[i32; 2]>; 2],
    is_violated: bool,
    /// Whether it has stated a time longer than zero.
    takes_time: bool,
}

pub struct Naive<'s> {
    sketch: &'s Sketch,
    watches: bool,
    /// The fewest steps that refute each question.
    pub found: BTreeMap<&'static str, usize>,
    depth: usize,
    /// Moves, with whether each is a silent `when`, and whether it takes no time.
    links: BTreeSet<(Place, Place, bool, bool)>,
}

type Place = (usize, [i32; 2], [bool; 2]);

fn place(world: &World) -> Place {
    (world.state, world.variables, world.expiries.map(|it| it.is_some()))
}

fn value(term: Term, variables: [i32; 2], field: i32) -> i32 {
    match term {
        Term::Number(number) => number,
        Term::Variable(at) => variables[at],
        Term::Field => field,
    }
}

fn holds(Test(left, compare, right): Test, variables: [i32; 2], field: i32) -> bool {
    let order = value(left, variables, field).cmp(&value(right, variables, field));
    match compare {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        _ => order.is_ge(),
    }
}

fn fitting(
    handlers: &[Handler],
    cause: Cause,
    variables: [i32; 2],
    field: i32,
) -> impl Iterator<Item = &Handler> {
    handlers
        .iter()
        .filter(move |it| it.cause == cause && it.guard.is_none_or(|it| holds(it, variables, field)))
}

impl Busy {
    fn pass(&mut self, time: i32) {
        self.world.expiries.iter_mut().chain(&mut self.world.watches).flatten().for_each(|it| *it -= time);
        (self.arrival, self.base) = (self.arrival - time, self.base - time);
    }
}

/// Goes through all runs of up to `steps` steps, with the property or without. Returns whether there are no others.
pub fn check(sketch: &Sketch, watches: bool, steps: usize) -> (BTreeMap<&'static str, usize>, bool) {
    let mut naive = Naive { sketch, watches, found: BTreeMap::new(), depth: 0, links: BTreeSet::new() };
    let start = World {
        due: sketch.patience,
        watches: [None, naive.heeds_silence().then_some(QUIESCENCE)],
        ..World::default()
    };
    let (mut seen, mut front) = (BTreeSet::from([start]), vec![start]);
    while naive.depth <= steps && !front.is_empty() && !naive.found.contains_key("P") {
        let next: Vec<World> = front.iter().flat_map(|world| naive.successors(*world)).collect();
        front = next.into_iter().filter(|it| seen.insert(*it)).collect();
        naive.depth += 1;
    }
    for (name, only_silent) in [("silent-loop", true), ("time-lock", false)] {
        let links: Vec<_> = naive.links.iter().filter(|it| if only_silent { it.2 } else { it.3 }).collect();
        let is_on_round = |&&(from, to, ..): &&(Place, Place, bool, bool)| {
            let mut reached = BTreeSet::from([to]);
            while links.iter().any(|it| reached.contains(&it.0) && reached.insert(it.1)) {}
            reached.contains(&from)
        };
        if links.iter().copied().filter(|it| it.2 == only_silent).any(|it| is_on_round(&it)) {
            naive.found.entry(name).or_insert(usize::MAX);
        }
    }
    (naive.found, front.is_empty())
}

impl Naive<'_> {
    fn heeds_silence(&self) -> bool {
        self.watches && self.sketch.property.iter().flatten().any(|it| it.cause == Cause::Delta)
    }

    fn find(&mut self, name: &'static str, more_steps: usize) {
        self.found.entry(name).or_insert(self.depth + more_steps);
    }

    fn successors(&mut self, world: World) -> Vec<World> {
        let (sketch, mut all) = (self.sketch, Vec::new());
        let fitting = |cause, field| fitting(&sketch.states[world.state], cause, world.variables, field);
        if !sketch.invariant.iter().any(|it| holds(*it, world.variables, 0)) {
            self.find("invariant-1", 0);
        }
        let idle = Busy {
            world,
            field: 0,
            arrival: 0,
            base: 0,
            has_emitted: false,
            floor: 0,
            started: [None; 2],
            is_violated: false,
            takes_time: false,
        };
        if let Some(handler) = fitting(Cause::When, 0).next() {
            for busy in
                (0..=world.due).flat_map(|delay| self.wait(idle, delay, false)).collect::<BTreeSet<_>>()
            {
                self.run(handler, Busy { arrival: 0, base: 0, ..busy }, &mut all);
            }
            return all;
        }
        let first = world.expiries.iter().flatten().copied().min();
        let puts = (0..=TOP).filter_map(|field| Some((fitting(Cause::Put, field).next()?, field)));
        let offered: Vec<_> = fitting(Cause::Go, 0)
            .take(1)
            .chain(fitting(Cause::May, 0))
            .map(|it| (it, 0))
            .chain(puts)
            .collect();
        if offered.is_empty() && first.is_none() {
            self.find("deadlock", 0);
        }
        let silence = first.is_none().then_some(Cause::Delta);
        let matters = first.is_some() || world.watches.iter().any(Option::is_some);
        for delay in 0..=first.unwrap_or(if matters { LONGEST_WAIT } else { 0 }) {
            for &(handler, field) in offered
                .iter()
                .filter(|it| self.is_in_time(&idle, delay, it.0.cause != Cause::May, silence))
                .collect::<Vec<_>>()
            {
                let mut busy = Busy { field, ..idle };
                busy.pass(delay);
                self.hear(&mut busy, handler.cause, field);
                self.run(handler, Busy { arrival: 0, base: 0, ..busy }, &mut all);
            }
        }
        for busy in self.expire(idle, first.unwrap_or(i32::MAX), silence) {
            if busy.is_violated { self.find("P", 1) } else { all.push(World { due: 0, ..busy.world }) }
        }
        for timer in 0..2 {
            let Some(expiry) = world.expiries[timer].filter(|_| world.expiries[timer] == first) else {
                continue;
            };
            if self.is_in_time(&idle, expiry.max(0), false, silence) {
                let vanishes = Handler {
                    cause: Cause::Timer(timer),
                    guard: None,
                    body: Vec::new(),
                    target: world.state,
                };
                let mut busy = idle;
                busy.pass(expiry.max(0));
                self.run(
                    fitting(vanishes.cause, 0).next().unwrap_or(&vanishes),
                    Busy { arrival: expiry.min(0), base: 0, ..busy },
                    &mut all,
                );
            }
        }
        all
    }

    /// What the property makes of the expiry of one of its watches.
    fn expired(&self, mut busy: Busy, watch: usize, silence: Option<Cause>) -> Busy {
        busy.world.watches[watch] = (watch == 1).then_some(QUIESCENCE);
        [Some(Cause::Timer(0)), silence][watch].into_iter().for_each(|cause| self.react(&mut busy, cause, 0));
        busy
    }

    fn is_in_time(&self, busy: &Busy, delay: i32, is_message: bool, silence: Option<Cause>) -> bool {
        (0..2).all(|watch| {
            let goes_first = is_message && !self.expired(*busy, watch, silence).is_violated;
            busy.world.watches[watch].is_none_or(|it| delay < it || delay == it && !goes_first)
        })
    }

    /// Each watch that can expire next, before `limit`.
    fn expire(&self, busy: Busy, limit: i32, silence: Option<Cause>) -> Vec<Busy> {
        let violates = |watch| self.expired(busy, watch, silence).is_violated;
        let next = |watch: usize| {
            let (own, mut later) = (busy.world.watches[watch]?, busy);
            let is_first = busy.world.watches[1 - watch]
                .is_none_or(|it| own < it || own == it && (!violates(watch) || violates(1 - watch)));
            later.pass(own);
            (is_first && (own < limit || own == limit && !violates(watch)))
                .then(|| self.expired(later, watch, silence))
        };
        (0..2).filter_map(next).collect()
    }

    /// Lets time pass while the machine is busy.
    fn wait(&self, busy: Busy, delay: i32, is_message: bool) -> Vec<Busy> {
        let (mut all, mut later) = (Vec::new(), busy);
        later.pass(delay);
        all.extend((busy.is_violated || self.is_in_time(&busy, delay, is_message, None)).then_some(later));
        for next in self.expire(busy, delay, None).into_iter().filter(|_| !busy.is_violated) {
            all.extend(self.wait(next, delay - (busy.base - next.base), is_message));
        }
        all
    }

    fn react(&self, busy: &mut Busy, cause: Cause, field: i32) {
        let rules = self.sketch.property.get(busy.world.watched).filter(|_| self.watches);
        let Some(rule) = rules.and_then(|rules| fitting(rules, cause, [0; 2], field).next()) else { return };
        for statement in &rule.body {
            busy.world.watches[0] =
                if let Statement::Start(_, [length, _]) = statement { Some(*length) } else { None };
        }
        busy.world.watched = rule.target;
        busy.is_violated = rule.target == self.sketch.property.len();
    }

    fn hear(&self, busy: &mut Busy, cause: Cause, field: i32) {
        if cause != Cause::May {
            self.react(busy, cause, field);
            busy.world.watches[1] = self.heeds_silence().then_some(QUIESCENCE);
        }
    }

    fn run(&mut self, handler: &Handler, mut busy: Busy, all: &mut Vec<World>) {
        let from = place(&busy.world);
        if let Cause::Timer(timer) = handler.cause {
            busy.world.expiries[timer] = None;
        }
        for mut busy in self.block(&handler.body, BTreeSet::from([busy])) {
            if busy.is_violated {
                self.find("P", 1);
                continue;
            }
            busy.world.state = handler.target;
            if handler.target == self.sketch.states.len() {
                (busy.world.state, busy.world.variables, busy.world.expiries, busy.started) =
                    (0, [0; 2], [None; 2], [None; 2]);
            }
            let until = if busy.has_emitted { 0 } else { busy.base + self.sketch.patience };
            let choices = |timer: usize| match busy.started[timer] {
                Some([min, max]) => (busy.arrival + min..=until + max).map(Some).collect(),
                None => vec![busy.world.expiries[timer]],
            };
            for (first, second) in
                choices(0).into_iter().flat_map(|a| choices(1).into_iter().map(move |b| (a, b)))
            {
                all.push(World { expiries: [first, second], due: until, ..busy.world });
            }
            let is_silent = handler.cause == Cause::When && !busy.has_emitted;
            let is_instant = matches!(handler.cause, Cause::When | Cause::Timer(_)) && !busy.takes_time;
            self.links.insert((from, place(&all[all.len() - 1]), is_silent, is_instant));
        }
    }

    fn block(&mut self, body: &[Statement], ways: BTreeSet<Busy>) -> BTreeSet<Busy> {
        body.iter().fold(ways, |ways, statement| {
            ways.into_iter().flat_map(|busy| self.statement(statement, busy)).collect()
        })
    }

    /// A way that stops short still counts if it has violated the property.
    fn stop(&mut self, name: &'static str, busy: Busy) -> Vec<Busy> {
        self.find(if busy.is_violated { "P" } else { name }, 1);
        Vec::new()
    }

    fn statement(&mut self, statement: &Statement, mut busy: Busy) -> Vec<Busy> {
        let (variables, field) = (busy.world.variables, busy.field);
        let of = |term| value(term, variables, field);
        match *statement {
            Statement::Set(at, sum) => {
                busy.world.variables[at] = match sum {
                    Sum::Plain(only) => of(only),
                    Sum::Plus(left, right) => of(left) + of(right),
                    Sum::Minus(left, right) => variables[left] - of(right),
                    Sum::Wrapped(left, right) => (of(left) + of(right)) % (TOP + 1),
                };
                if !(0..=TOP).contains(&busy.world.variables[at]) {
                    return self.stop("errors", busy);
                }
            }
            Statement::Emit(value, within) => return self.emit(busy, value.map(of), within),
            Statement::Bind(at, condition) => {
                let bound = |value| std::array::from_fn(|it| if it == at { value } else { variables[it] });
                let values: Vec<_> = (0..=TOP).map(bound).filter(|it| holds(condition, *it, field)).collect();
                if values.is_empty() {
                    return self.stop("time-lock", busy);
                }
                let with = |variables: [i32; 2]| {
                    (Busy { world: World { variables, ..busy.world }, ..busy }, variables[at])
                };
                let within = [0, self.sketch.patience];
                return values
                    .into_iter()
                    .map(with)
                    .flat_map(|(busy, value)| self.emit(busy, Some(value), within))
                    .collect();
            }
            Statement::Start(timer, length) => {
                (busy.world.expiries[timer], busy.started[timer]) = (None, Some(length));
                busy.takes_time |= length[1] > 0;
            }
            Statement::Stop(timer) => (busy.world.expiries[timer], busy.started[timer]) = (None, None),
            Statement::Either(ref first, ref second) => {
                return [first, second]
                    .into_iter()
                    .flat_map(|it| self.block(it, BTreeSet::from([busy])))
                    .collect();
            }
            Statement::If(condition, ref body) if holds(condition, variables, field) => {
                return self.block(body, BTreeSet::from([busy])).into_iter().collect();
            }
            Statement::If(..) => {}
        }
        vec![busy]
    }

    fn emit(&mut self, mut busy: Busy, value: Option<i32>, [min, max]: [i32; 2]) -> Vec<Busy> {
        if max < busy.floor {
            return self.stop("time-lock", busy);
        }
        (busy.has_emitted, busy.floor, busy.takes_time) =
            (true, busy.floor.max(min), busy.takes_time || max > 0);
        let mut ways: Vec<Busy> = ((busy.base + min).max(0)..=busy.base + max)
            .flat_map(|delay| self.wait(busy, delay, true))
            .collect();
        for way in ways.iter_mut().filter(|it| !it.is_violated) {
            self.hear(way, if value.is_some() { Cause::B } else { Cause::A }, value.unwrap_or(0));
        }
        ways
    }
}
