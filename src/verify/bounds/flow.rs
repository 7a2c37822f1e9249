//! Runs one handler over ranges.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Analysis;
use super::env::{Env, Sum};
use super::exists::unless_satisfiable;
use super::lookout::{self, Mind};
use super::range;
use super::reason::Reasoner;
use crate::explorer::{Graph, NodeId};
use crate::model::{Arith, Emit, Event, Expr, Fault, FieldRule, Op, Pc, Range, Reg, TimerId, Type, Value};
use crate::solve::Unknown;
use crate::space::Pace;
use crate::time::{Delay, Nanos};
use crate::verify::course::Course;
use crate::verify::question::Question;

/// So many ways to one op are kept apart before they are joined, and so many rounds of a loop before it is widened.
const MOST_WAYS: usize = 6;
const MOST_ROUNDS: usize = 64;

#[derive(Clone)]
pub struct Flow {
    pub course: Course<Mind>,
    /// The fastest that the move can have been so far.
    pub pace: Pace,
    /// The most that the outputs so far can have had to wait.
    pub floor: Value,
}

impl Flow {
    pub fn env(&mut self) -> &mut Env {
        &mut self.course.mind.env
    }

    pub fn with(&self, env: Env) -> Self {
        let mind = Mind { state: self.course.mind.state, env };
        Self { course: Course::new(mind, self.course.clocks.clone()), ..*self }
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.course.mind.state, self.pace) == (other.course.mind.state, other.pace)
            && self.floor >= other.floor
            && self.course.clocks.covers(&other.course.clocks)
    }

    fn states_time(&mut self, [_, max]: [Range; 2]) {
        self.pace.is_instant &= max.min <= 0;
    }
}

/// Orders the ops so that every jump leads forward, but those that close a loop.
pub fn ranks(graph: &Graph) -> Vec<u32> {
    let (mut ranks, mut next, mut stack) = (vec![0; graph.code.len()], u32::MAX, Vec::new());
    let mut is_seen = vec![false; graph.code.len()];
    let successors = |pc: Pc| (pc, graph.code[pc.index()].successors(pc));
    for entry in graph.edges.iter().map(|edge| edge.entry).chain([graph.init]) {
        stack.extend((!std::mem::replace(&mut is_seen[entry.index()], true)).then(|| successors(entry)));
        while let Some((pc, rest)) = stack.last_mut() {
            match rest.pop() {
                Some(to) => {
                    stack.extend((!std::mem::replace(&mut is_seen[to.index()], true)).then(|| successors(to)))
                }
                None => {
                    (ranks[pc.index()], next) = (next, next - 1);
                    stack.pop();
                }
            }
        }
    }
    ranks
}

impl Analysis<'_> {
    /// Gives each way to the end of a handler, with the node where it ends. `None` if the budget runs out.
    pub(super) fn run(&mut self, entry: Pc, flows: Vec<Flow>) -> Option<Vec<(NodeId, Flow)>> {
        let mut waiting = BTreeMap::from([(self.ranks[entry.index()], (entry, flows))]);
        let (mut rounds, mut ends): (HashMap<Pc, Vec<Flow>>, _) = (HashMap::default(), Vec::new());
        while let Some((rank, (pc, flows))) = waiting.pop_first() {
            self.spend(flows.len())?;
            if let Op::Goto(node) = self.graph.code[pc.index()] {
                ends.extend(flows.into_iter().map(|flow| (NodeId(node), flow)));
                continue;
            }
            for (to, flow) in flows.into_iter().flat_map(|flow| self.step(pc, flow)).collect::<Vec<_>>() {
                let is_back = self.ranks[to.index()] <= rank;
                let flow =
                    if is_back { another_round(rounds.entry(to).or_default(), flow) } else { Some(flow) };
                if let Some(flow) = flow {
                    gather(&mut waiting.entry(self.ranks[to.index()]).or_insert((to, Vec::new())).1, flow);
                }
            }
        }
        Some(ends)
    }

    fn step(&mut self, pc: Pc, mut flow: Flow) -> Vec<(Pc, Flow)> {
        let (graph, registers) = (self.graph, self.registers);
        let flows = match &graph.code[pc.index()] {
            Op::Branch { condition, otherwise } => {
                let sides = [*otherwise, pc.next()]
                    .into_iter()
                    .zip(self.reasoner.split(condition, flow.env().clone()));
                return sides.filter_map(|(to, env)| Some((to, flow.with(env?)))).collect();
            }
            Op::Jump(to) => return vec![(*to, flow)],
            Op::Either { other } => return vec![(pc.next(), flow.clone()), (*other, flow)],
            Op::AnyOrder(owed) => return any_order(owed, pc, flow),
            Op::Emit(emit) => self.emit(emit, flow),
            op @ (Op::Start { timer, .. } | Op::Stop { timer } | Op::Measure { timer, .. }) => {
                let cases = self.reasoner.cases(timer, graph.model.machine.timers.len(), flow.env());
                cases
                    .into_iter()
                    .map(|(at, env)| self.on_timer(op, TimerId::new(at), flow.with(env)))
                    .collect()
            }
            op => {
                match op {
                    Op::Set { target, value, .. } => self.reasoner.assign(target, value, flow.env()),
                    Op::Change { counter, amount } => {
                        let (reg, by) =
                            (registers.counter(*counter), self.reasoner.range(amount, flow.env()));
                        self.changes[counter.index()] = self.changes[counter.index()].hull(by);
                        let sum = Expr::arith(Arith::Add, Expr::Reg(reg), amount.clone());
                        let range = self.reasoner.range(&sum, flow.env());
                        if self.scope.counters.contains(counter) {
                            flow.env().set(reg, range, Some(&Sum::of(&sum)));
                        }
                    }
                    Op::End(_) => {
                        registers
                            .timers()
                            .for_each(|it| flow.env().set(registers.running(it), Range::only(0), None));
                        flow.course.clocks.stop_all();
                    }
                    Op::Resume => {
                        flow.floor = 0;
                        flow.course.clocks.resume();
                    }
                    _ => {}
                }
                vec![flow]
            }
        };
        flows.into_iter().map(|flow| (pc.next(), flow)).collect()
    }

    fn on_timer(&mut self, op: &Op, timer: TimerId, mut flow: Flow) -> Flow {
        let (running, length) = (self.registers.running(timer), self.registers.length(timer));
        match op {
            Op::Start { delay, span, .. } => {
                let bounds = lookout::bounds_of(&mut self.reasoner, delay, *span, flow.env());
                flow.states_time(bounds);
                flow.course.clocks.start(timer, lookout::delay(bounds));
                flow.env().set(running, Range::only(1), None);
                if self.graph.model.machine.measures_timers {
                    flow.env().set(length, bounds[1], None);
                }
            }
            Op::Measure { into, .. } => {
                let elapsed = Range::new(0, flow.env().ranges[length.index()].max.max(0));
                [*into, Reg(into.0 + 1)].into_iter().for_each(|reg| flow.env().set(reg, elapsed, None));
            }
            _ => {
                flow.course.clocks.stop(timer);
                flow.env().set(running, Range::only(0), None);
            }
        }
        flow
    }

    fn emit(&mut self, emit: &Emit, mut flow: Flow) -> Vec<Flow> {
        let instant = [Expr::Const(0), Expr::Const(0)];
        let bounds = lookout::bounds_of(
            &mut self.reasoner,
            emit.within.as_ref().unwrap_or(&instant),
            emit.span,
            flow.env(),
        );
        if flow.floor > bounds[1].min {
            self.suspect(Question::TimeLock, emit.span, "an output whose time is up too early");
        }
        flow.states_time(bounds);
        (flow.floor, flow.pace.is_silent) = (flow.floor.max(bounds[0].max), false);
        let mut ways = Vec::new();
        let within = Delay { max: lookout::delay(bounds).max.min(Nanos::LONGEST), ..lookout::delay(bounds) };
        let mut course = flow.course.clone();
        if course.clocks.aim_at_output(within) {
            self.is_cut |= !course.busy(&mut self.lookout, true, &mut ways);
        }
        let mut all = Vec::new();
        for mut way in self.unbroken(ways) {
            if let Some((env, fields)) = self.fill(emit, way.mind.env) {
                way.mind.env = env;
                all.extend(
                    self.hear(way, Event::Output(emit.output), &fields)
                        .into_iter()
                        .map(|course| Flow { course, ..flow }),
                );
            }
        }
        all
    }

    /// What is known once the output is sent, and its scalars in terms of the registers.
    fn fill(&mut self, emit: &Emit, mut env: Env) -> Option<(Env, Vec<Expr>)> {
        let types = &self.graph.model.output(emit.output).scalars;
        let binds = emit.fields.iter().any(|rule| matches!(rule, FieldRule::Bind(_)));
        let (mut fields, mut unknowns, mut is_plain) = (Vec::new(), Vec::<Unknown>::new(), true);
        for (at, (rule, ty)) in emit.fields.iter().zip(types).enumerate() {
            let (own, whole) = (self.registers.field(at), ty.range());
            let (range, source) = match rule {
                FieldRule::Equal(value) => (self.reasoner.range(value, &env), Some(value.clone())),
                FieldRule::Read(counter) if self.scope.counters.contains(counter) => (
                    env.ranges[self.registers.counter(*counter).index()],
                    Some(Expr::Reg(self.registers.counter(*counter))),
                ),
                _ => (whole, None),
            };
            env.set(own, range, None);
            if let FieldRule::Bind(target) = rule {
                let reached = self.reasoner.registers(target, &env);
                is_plain &= reached.len() == 1 && unknowns.iter().all(|it| it.reg != reached[0]);
                unknowns.extend(reached.first().map(|&reg| Unknown { reg, ty: Type::clone(ty) }));
                self.reasoner.write(target, whole, Some(&Sum::of(&Expr::Reg(own))), &mut env);
            }
            fields.push(source.filter(|_| !binds).unwrap_or(Expr::Reg(own)));
        }
        let is_asked = emit.condition != Expr::TRUE && self.scope.questions.contains(&Question::TimeLock);
        if is_asked
            && unless_satisfiable(&emit.condition, if is_plain { &unknowns } else { &[] }, env.clone())
                .is_some()
        {
            self.suspect(Question::TimeLock, emit.span, "a `where` that no values keep");
        }
        let [_, holds] = self.reasoner.split(&emit.condition, env);
        Some((holds?, fields))
    }

    pub(super) fn hear(&mut self, course: Course<Mind>, event: Event, fields: &[Expr]) -> Vec<Course<Mind>> {
        if self.scope.observer.is_none() {
            return vec![course];
        }
        let reactions = self.lookout.react(course.mind.clone(), event, fields);
        let mut ways = self.unbroken(reactions.into_iter().map(|it| course.after(it)).collect());
        ways.iter_mut().for_each(|way| way.begin_silence(&self.lookout));
        ways
    }

    pub(super) fn unbroken(&mut self, mut ways: Vec<Course<Mind>>) -> Vec<Course<Mind>> {
        for breach in ways.extract_if(.., |it| it.breach.is_some()).filter_map(|it| it.breach) {
            let Fault { span, message } = breach;
            self.suspect(self.scope.questions[0], span, &message);
        }
        ways
    }
}

fn any_order(owed: &[(Reg, Pc)], pc: Pc, mut flow: Flow) -> Vec<(Pc, Flow)> {
    let (mut none, mut ways) = (Some(flow.env().clone()), Vec::new());
    for &(flag, at) in owed {
        let [_, raised] = Reasoner::default().split(&Expr::Reg(flag), flow.env().clone());
        ways.extend(raised.map(|env| (at, flow.with(env))));
        none = Reasoner::unless(&Expr::Reg(flag), none);
    }
    ways.extend(none.map(|env| (pc.next(), flow.with(env))));
    ways
}

fn gather(all: &mut Vec<Flow>, flow: Flow) {
    let alike: Vec<usize> = (0..all.len()).filter(|&at| all[at].is_like(&flow)).collect();
    let env = &flow.course.mind.env;
    if alike.iter().any(|&at| all[at].course.mind.env.covers(env)) {
        return;
    }
    let distance = |at: &&usize| {
        all[**at].course.mind.env.ranges.iter().zip(&env.ranges).filter(|(a, b)| a != b).count()
    };
    match alike.iter().min_by_key(distance).filter(|_| alike.len() >= MOST_WAYS) {
        Some(&nearest) => all[nearest].env().join(env, |_, hull| hull),
        None => all.push(flow),
    }
}

/// What has to go round a loop once more, if anything.
fn another_round(seen: &mut Vec<Flow>, flow: Flow) -> Option<Flow> {
    if seen.iter().any(|it| it.is_like(&flow) && it.course.mind.env.covers(&flow.course.mind.env)) {
        return None;
    }
    let is_full = seen.len() >= MOST_ROUNDS;
    match seen.iter_mut().find(|it| is_full && it.is_like(&flow)) {
        Some(wide) => {
            wide.env().join(&flow.course.mind.env, |old, hull| range::widened(old, hull, &[0, 1]));
            Some(wide.clone())
        }
        None => {
            seen.push(flow.clone());
            Some(flow)
        }
    }
}
