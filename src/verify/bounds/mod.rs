//! Interval analysis with widening. It bounds every register in every node, and so proves what no bound allows.

mod env;
mod exists;
mod flow;
mod lookout;
mod range;
mod reason;
mod verdict;

use std::collections::BTreeSet;

use foldhash::HashMap;

use self::env::{Env, Sum};
use self::flow::Flow;
use self::lookout::{Lookout, Mind};
use self::range::ANY;
use self::reason::Reasoner;
use super::budget::{Budget, Progress};
use super::clocks::Clocks;
use super::course::Course;
use super::question::{self, Question};
use super::system::Scope;
use crate::explorer::{Edge, Fact, Graph, NodeId};
use crate::model::{Arith, CounterId, Event, Expr, Fault, Range, Reg, Span, TimerId, Trigger, Value};
use crate::space::{self, Link, Pace};
use crate::time::Delay;

/// A place grows so often by plain hulls, and up to the second count by steps between the model's constants.
const PLAIN_JOINS: u32 = 4;
const CAREFUL_JOINS: u32 = 64;
const MOST_TEMPLATES: usize = 12;
/// In ops evaluated, each weighed by the number of registers. It is about two seconds.
const MOST_WORK: usize = 200_000_000;

/// The machine's registers come first, then these, then the observer's.
#[derive(Clone, Copy)]
struct Registers {
    timers: usize,
    first_timer: usize,
    first_counter: usize,
    first_field: usize,
}

impl Registers {
    fn timers(self) -> impl Iterator<Item = TimerId> {
        (0..self.timers).map(TimerId::new)
    }

    fn running(self, timer: TimerId) -> Reg {
        Reg::new(self.first_timer + timer.index())
    }

    /// The most that it was last set to.
    fn length(self, timer: TimerId) -> Reg {
        Reg::new(self.first_timer + self.timers + timer.index())
    }

    fn counter(self, counter: CounterId) -> Reg {
        Reg::new(self.first_counter + counter.index())
    }

    /// Of the output that is being sent.
    fn field(self, scalar: usize) -> Reg {
        Reg::new(self.first_field + scalar)
    }
}

/// A node with a state of the observer and a zone, and all that is known there.
struct Place {
    node: NodeId,
    course: Course<Mind>,
    joins: u32,
}

struct Analysis<'a> {
    graph: &'a Graph,
    scope: &'a Scope<'a>,
    is_stopped: &'a mut dyn FnMut(Progress) -> bool,
    registers: Registers,
    lookout: Lookout<'a>,
    reasoner: Reasoner,
    ranks: Vec<u32>,
    may_be_instant: Vec<bool>,
    /// What each register can hold where no handler runs, or `None` if it means nothing there.
    domains: Vec<Option<Range>>,
    stops: Vec<Value>,
    /// The sums that are bounded in every place.
    templates: Vec<Sum>,
    places: Vec<Place>,
    by_node: HashMap<(NodeId, u32), Vec<usize>>,
    waiting: BTreeSet<usize>,
    links: Vec<Link>,
    /// By how much each counter can change at a time.
    changes: Vec<Range>,
    suspects: HashMap<Question, Fault>,
    is_cut: bool,
    work: usize,
}

/// For each question, what could not be ruled out, if anything. `None` if the analysis was not finished.
pub fn analyse(
    graph: &Graph,
    scope: &Scope<'_>,
    budget: &mut Budget<'_>,
) -> Option<Vec<(Question, Option<Fault>)>> {
    let mut is_stopped = |progress| budget.check(progress).is_some();
    let mut analysis = Analysis::new(graph, scope, &mut is_stopped);
    analysis.begin()?;
    while let Some(place) = analysis.waiting.pop_first() {
        analysis.leave(place)?;
    }
    let answer = |&question| (question, analysis.suspect_of(question));
    (!analysis.is_cut).then(|| scope.questions.iter().map(answer).collect())
}

impl<'a> Analysis<'a> {
    fn new(graph: &'a Graph, scope: &'a Scope<'a>, is_stopped: &'a mut dyn FnMut(Progress) -> bool) -> Self {
        let (model, machine) = (&graph.model, &graph.model.machine);
        let (timers, first_timer) = (machine.timers.len(), machine.register_count);
        let first_counter = first_timer + 2 * timers;
        let registers = Registers {
            timers,
            first_timer,
            first_counter,
            first_field: first_counter + model.counters.len(),
        };
        let first_register =
            registers.first_field + model.outputs.iter().map(|it| it.scalars.len()).max().unwrap_or(0);
        let mut domains = vec![None; first_register + scope.observer.map_or(0, |it| it.register_count)];
        let own = scope.observer.iter().flat_map(|it| &it.variables).zip(first_register..);
        machine.variables.iter().zip(0..).chain(own).for_each(|(ty, at)| domains[at] = Some(ty.range()));
        domains[first_timer..registers.first_field].fill(Some(ANY));
        domains[first_timer..][..timers].fill(Some(range::BOOL));
        let windows = machine.states.iter().filter_map(|it| it.quiescence).chain([graph.quiescence]);
        let quiescence =
            Delay { min: windows.clone().min().unwrap_or_default(), max: windows.max().unwrap_or_default() };
        let ends = model.counters.iter().flat_map(|it| [it.range.min, it.range.max]);
        let near = question::landmarks(model).into_iter().flat_map(|it| [it - 1, it, it + 1]);
        let mut analysis = Self {
            graph,
            scope,
            is_stopped,
            registers,
            lookout: Lookout { observer: scope.observer, first_register, quiescence },
            reasoner: Reasoner::default(),
            ranks: flow::ranks(graph),
            may_be_instant: space::instant_timers(graph),
            domains,
            stops: near.chain(ends).chain([-1, 0, 1]).collect::<BTreeSet<_>>().into_iter().collect(),
            templates: Vec::new(),
            places: Vec::new(),
            by_node: HashMap::default(),
            waiting: BTreeSet::new(),
            links: Vec::new(),
            changes: vec![Range::only(0); model.counters.len()],
            suspects: HashMap::default(),
            is_cut: false,
            work: 0,
        };
        analysis.choose_templates();
        analysis
    }

    /// The differences that the model itself takes between its variables, those of the invariants first.
    fn choose_templates(&mut self) {
        fn collect(expr: &Expr, all: &mut Vec<Sum>) {
            if let Expr::Compare(_, pair) | Expr::Arith(Arith::Sub, pair) = expr {
                all.push(Sum::difference(&pair[0], &pair[1]));
            }
            expr.children().iter().for_each(|child| collect(child, all));
        }
        let (model, mut all) = (&self.graph.model, Vec::new());
        let conditions = self.scope.questions.iter().filter_map(|it| it.condition(model));
        conditions.for_each(|it| collect(&self.in_node(&it, NodeId(0)), &mut all));
        let (machine, asked) = (&model.machine, all.len());
        let guards = machine.transitions.iter().map(|it| &it.guard);
        guards.chain(machine.code.iter().flat_map(|op| op.operands())).for_each(|it| collect(it, &mut all));
        for (at, sum) in all.into_iter().enumerate() {
            let is_lasting = at < asked || !sum.reads(&|reg| reg.index() >= machine.variables.len());
            let is_new = self.templates.iter().all(|it| it.terms != sum.terms);
            if sum.terms.len() > 1 && is_lasting && is_new && self.templates.len() < MOST_TEMPLATES {
                self.templates.push(sum);
            }
        }
    }

    /// A scene's expression in terms of the registers here.
    fn in_node(&self, expr: &Expr, node: NodeId) -> Expr {
        let model = &self.graph.model;
        expr.substitute(&|reg| match reg.index().checked_sub(model.first_counter_register().index()) {
            Some(counter) => Some(Expr::Reg(self.registers.counter(CounterId::new(counter)))),
            None => {
                (reg == model.state_register()).then(|| Expr::Const(self.graph.node(node).state.0.into()))
            }
        })
    }

    fn spend(&mut self, ops: usize) -> Option<()> {
        let before = self.work;
        self.work += ops * (64 + self.domains.len() + 64 * self.templates.len());
        let bytes = self.places.len() * (512 + size_of::<Range>() * self.domains.len());
        let is_due = before >> 18 != self.work >> 18;
        (self.work <= MOST_WORK && !(is_due && (self.is_stopped)(Progress { bytes, ..Progress::default() })))
            .then_some(())
    }

    fn suspect(&mut self, question: Question, span: Span, message: &str) {
        self.suspects.entry(question).or_insert_with(|| Fault { span, message: message.to_owned() });
    }

    fn begin(&mut self) -> Option<()> {
        let mut env = Env { ranges: vec![Range::only(0); self.domains.len()], sums: Vec::new() };
        for &counter in &self.scope.counters {
            env.ranges[self.registers.counter(counter).index()] =
                self.graph.model.counters[counter.index()].start;
        }
        let origin = Course::new(Mind { state: 0, env: env.clone() }, Clocks::new(self.scope.timing));
        let mut ways =
            self.unbroken(self.lookout.start(env).into_iter().map(|it| origin.after(it)).collect());
        ways.iter_mut().for_each(|way| way.begin_silence(&self.lookout));
        ways.into_iter().try_for_each(|way| self.take(None, None, way))
    }

    fn leave(&mut self, place: usize) -> Option<()> {
        let (graph, node, course) = (self.graph, self.places[place].node, self.places[place].course.clone());
        let Some(idle) = self.first_of(place, graph.on_when(node), course.mind.env.clone())? else {
            return Some(());
        };
        for group in graph.edges_of(node).chunk_by(|a, b| a.trigger == b.trigger && a.trigger != Trigger::May)
        {
            let mut env = idle.clone();
            match group[0].trigger {
                Trigger::When => continue,
                Trigger::Input(input) => {
                    let fields =
                        graph.model.input(input).scalars.iter().zip(graph.model.machine.variables.len()..);
                    fields.for_each(|(ty, at)| env.set(Reg::new(at), ty.range(), None));
                }
                Trigger::Timer(timer) if !env.ranges[self.registers.running(timer).index()].contains(1) => {
                    continue;
                }
                Trigger::Timer(timer) => env.set(self.registers.running(timer), Range::only(0), None),
                _ => {}
            }
            self.first_of(place, group, env)?;
        }
        for silence in self.silences(node, &idle) {
            let rest =
                Course::new(Mind { state: course.mind.state, env: idle.clone() }, course.clocks.clone());
            let ways = rest.idle(&mut self.lookout, silence);
            self.unbroken(ways).into_iter().for_each(|way| self.arrive(node, way));
        }
        Some(())
    }

    /// What a silence can be to the observer.
    fn silences(&self, node: NodeId, env: &Env) -> Vec<Event> {
        let (machine, node) = (&self.graph.model.machine, self.graph.node(node));
        let states: Vec<usize> = match &node.member_states[..] {
            _ if !machine.has_members() => vec![node.state.index()],
            [] => (0..machine.states.len()).collect(),
            known => known.iter().map(|it| it.index()).collect(),
        };
        let (is_known, may_tick) = (
            !machine.has_members() || !node.member_states.is_empty(),
            states.iter().any(|&it| machine.states[it].ticks),
        );
        let can_be = |timer, value| env.ranges[self.registers.running(timer).index()].contains(value);
        let is_delta = !(is_known && may_tick) && self.registers.timers().all(|it| can_be(it, 0));
        let is_tick = may_tick || self.registers.timers().any(|it| can_be(it, 1));
        let all = [(Event::Delta, is_delta), (Event::Tick, is_tick)].into_iter();
        all.filter(|(_, can_be)| *can_be && self.scope.observer.is_some()).map(|(event, _)| event).collect()
    }

    /// Takes each edge where it is the first whose guard holds, and gives what is known where none does.
    fn first_of(&mut self, place: usize, edges: &[Edge], env: Env) -> Option<Option<Env>> {
        let mut rest = Some(env);
        for edge in edges {
            let Some(env) = rest else { break };
            let ([no, yes], course) = (self.reasoner.split(&edge.guard, env), &self.places[place].course);
            if let Some(env) = yes {
                let course = Course::new(Mind { state: course.mind.state, env }, course.clocks.clone());
                self.take(Some(self.places[place].node), Some(edge), course)?;
            }
            rest = no;
        }
        Some(rest)
    }

    /// Without an edge it runs `init`.
    fn take(&mut self, from: Option<NodeId>, edge: Option<&Edge>, course: Course<Mind>) -> Option<()> {
        let (graph, trigger, mut ways) = (self.graph, edge.map(|it| it.trigger), Vec::new());
        let input = if let Some(Trigger::Input(input)) = trigger { Some(input) } else { None };
        let silences = from.map(|node| self.silences(node, &course.mind.env)).filter(|it| !it.is_empty());
        for clocks in course.clocks.clone().aim_at_trigger(trigger) {
            let way = Course { clocks, ..course.clone() };
            if trigger == Some(Trigger::When) {
                self.is_cut |= !way.busy(&mut self.lookout, false, &mut ways);
                continue;
            }
            for &silence in silences.as_deref().unwrap_or(&[Event::Delta]) {
                ways.extend(way.clone().trigger(&mut self.lookout, silence, input.is_some()));
            }
        }
        ways = self.unbroken(ways);
        if let Some(input) = input {
            let first = graph.model.machine.variables.len();
            let fields: Vec<Expr> = (first..first + graph.model.input(input).scalars.len())
                .map(|at| Expr::Reg(Reg::new(at)))
                .collect();
            ways = ways.into_iter().flat_map(|way| self.hear(way, Event::Input(input), &fields)).collect();
        }
        let pace = Pace::fastest(trigger, &self.may_be_instant);
        let flows = ways.into_iter().map(|course| Flow { course, pace, floor: 0 }).collect();
        let patience = graph.node(from.unwrap_or_default()).patience;
        for (node, mut flow) in self.run(edge.map_or(graph.init, |it| it.entry), flows)? {
            let pace = flow.pace;
            self.links.extend(from.filter(|_| pace != Pace::TIMED).map(|from| Link {
                from: from.0,
                to: node.0,
                pace,
            }));
            flow.course.clocks.finish(patience, graph.node(node).has_when);
            self.arrive(node, flow.course);
        }
        Some(())
    }

    fn arrive(&mut self, node: NodeId, mut course: Course<Mind>) {
        let env = &mut course.mind.env;
        env.sums = self.templates.iter().map(|sum| (sum.clone(), env.bound(sum))).collect();
        self.confine(env);
        for &(fact, value) in &self.graph.node(node).known {
            let reg = match fact {
                Fact::Register(reg) => reg,
                Fact::Running(timer) => self.registers.running(timer),
            };
            env.ranges[reg.index()] = Range::only(value);
        }
        let alike = self.by_node.entry((node, course.mind.state)).or_default();
        let Some(&at) = alike.iter().find(|&&at| self.places[at].course.clocks.covers(&course.clocks)) else {
            alike.push(self.places.len());
            self.waiting.insert(self.places.len());
            return self.places.push(Place { node, course, joins: 0 });
        };
        if !self.places[at].course.mind.env.covers(&course.mind.env) {
            let (mut env, joins) = (self.places[at].course.mind.env.clone(), self.places[at].joins + 1);
            let stops = if joins > CAREFUL_JOINS { &[][..] } else { &self.stops };
            env.join(&course.mind.env, |old, hull| {
                if joins > PLAIN_JOINS { range::widened(old, hull, stops) } else { hull }
            });
            self.confine(&mut env);
            (self.places[at].course.mind.env, self.places[at].joins) = (env, joins);
            self.waiting.insert(at);
        }
    }

    fn confine(&self, env: &mut Env) {
        for (range, domain) in env.ranges.iter_mut().zip(&self.domains) {
            *range = domain.map_or(Range::only(0), |it| Range::new(it.clamp(range.min), it.clamp(range.max)));
        }
    }
}
