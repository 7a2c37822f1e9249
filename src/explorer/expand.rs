//! Expands small variables and timers into nodes, by running the model's code on what is known of them.

use foldhash::HashMap;

use super::{Edge, Graph, Node, NodeId};
use crate::model::{
    Emit, Expr, FieldRule, Machine, Member, Model, Op, Pc, Reg, StateId, Target, TimerId, TransitionId,
    Trigger, Value,
};
use crate::time::{Delay, Nanos};

/// A variable with more values than this is never expanded.
const LARGEST_DOMAIN: Value = 256;
/// Every node and every join holds a value for each fact.
pub const MOST_FACTS: usize = 256;
/// How many nodes and ops expansion may add to the model's own. Many facts make each op dearer.
const EXTRA_NODES: usize = 1024;
const EXTRA_OPS: usize = 200_000;
/// Machines whose states have more combinations than this are not expanded at all.
const MOST_COMBINATIONS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    Register(Reg),
    Running(TimerId),
}

/// A state, and the value of each expanded fact where it is known.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Knowledge {
    state: StateId,
    values: Vec<Option<Value>>,
}

struct Expansion<'a> {
    model: &'a Model,
    quiescence: Nanos,
    facts: HashMap<Fact, usize>,
    /// Where control flow joins, which is where specialised code can be shared.
    is_join: &'a [bool],
    known: Vec<Knowledge>,
    node_ids: HashMap<Knowledge, NodeId>,
    placed: HashMap<(Pc, Knowledge), Pc>,
    /// Forks whose other ways are still to be written: the op, which of its ways, and where that leads.
    open: Vec<(Pc, usize, Pc, Knowledge)>,
    code: Vec<Op>,
    edges: Vec<Edge>,
    first_edges: Vec<u32>,
}

pub fn graph(model: Model, quiescence: Nanos, most_facts: usize) -> Graph {
    let machine = &model.machine;
    let mut small: Vec<(usize, Value)> =
        machine.variables.iter().map(|ty| ty.range().size()).enumerate().collect();
    small.retain(|&(index, size)| size <= LARGEST_DOMAIN && !machine.variables[index].is_bytes());
    small.sort_by_key(|&(_, size)| size);
    let timers = (0..machine.timers.len()).map(|index| Fact::Running(TimerId::new(index)));
    let variables = small.iter().map(|&(index, _)| Fact::Register(Reg::new(index)));
    let facts = timers.chain(variables);
    let mut facts = if machine.has_members() { members_facts(machine, facts) } else { facts.collect() };
    facts.truncate(most_facts);
    let mut ways_in = vec![0; machine.code.len() + 1];
    for (index, op) in machine.code.iter().enumerate() {
        op.successors(Pc::new(index)).iter().for_each(|to| ways_in[to.index()] += 1);
    }
    let is_join: Vec<bool> = ways_in.iter().map(|&ways| ways > 1).collect();
    loop {
        let mut expansion = Expansion::new(&model, quiescence, &facts, &is_join);
        if expansion.explore() {
            let nodes = expansion.nodes();
            let Expansion { code, edges, first_edges: groups, .. } = expansion;
            let (changes_after, changes_by_input) = (Vec::new(), Vec::new());
            return Graph {
                drifts: vec![Default::default(); nodes.len()],
                model,
                quiescence,
                as_written: None,
                nodes,
                edges,
                code,
                init: Pc(0),
                changes_counters_unasked: false,
                groups,
                changes_after,
                changes_by_input,
            };
        }
        facts.truncate(facts.len() / 2);
    }
}

/// Their states come first, and then the registers by which the composed code finds its way.
fn members_facts(machine: &Machine, others: impl Iterator<Item = Fact>) -> Vec<Fact> {
    let members = machine.members.iter();
    if members.clone().map(|it| it.states.len()).fold(1, usize::saturating_mul) > MOST_COMBINATIONS {
        return Vec::new();
    }
    let control = members.clone().map(|it| it.locals.end).max().unwrap_or(0)..machine.register_count;
    let first: Vec<Fact> =
        members.map(Member::state_register).chain(control.map(Reg::new)).map(Fact::Register).collect();
    first.iter().copied().chain(others.filter(|fact| !first.contains(fact))).collect()
}

impl<'a> Expansion<'a> {
    fn new(model: &'a Model, quiescence: Nanos, facts: &[Fact], is_join: &'a [bool]) -> Self {
        Self {
            model,
            quiescence,
            facts: facts.iter().copied().zip(0..).collect(),
            is_join,
            known: Vec::new(),
            node_ids: HashMap::default(),
            placed: HashMap::default(),
            open: Vec::new(),
            code: Vec::with_capacity(model.machine.code.len()),
            edges: Vec::with_capacity(model.machine.transitions.len()),
            first_edges: vec![0],
        }
    }

    /// Returns false if the budget runs out.
    fn explore(&mut self) -> bool {
        let mut start = Knowledge { state: StateId(0), values: vec![None; self.facts.len()] };
        self.set_timers(&mut start, None, Some(0));
        self.specialise(self.model.machine.init, start);
        let mut next = 0;
        while let Some(known) = self.known.get(next).cloned().filter(|_| !self.is_over_budget()) {
            self.add_edges(&known);
            self.first_edges.push(self.edges.len() as u32);
            next += 1;
        }
        !self.is_over_budget()
    }

    fn is_over_budget(&self) -> bool {
        let machine = &self.model.machine;
        let own_ops = machine.code.len() + 4 * machine.transitions.len();
        !self.facts.is_empty()
            && (self.known.len() > machine.states.len() + EXTRA_NODES
                || self.code.len() > 4 * own_ops + EXTRA_OPS / self.facts.len().div_ceil(32))
    }

    fn nodes(&self) -> Vec<Node> {
        let node = |(known, bounds): (&Knowledge, &[u32])| {
            let has = |trigger| {
                self.edges[bounds[0] as usize..bounds[1] as usize].iter().any(|it| it.trigger == trigger)
            };
            Node {
                state: known.state,
                member_states: self.member_states(known).unwrap_or_default(),
                known: self.facts.iter().filter_map(|(&fact, &at)| Some((fact, known.values[at]?))).collect(),
                quiescence: self.quiescence_in(known.state),
                patience: self.default_delay(known.state).max,
                has_when: has(Trigger::When),
                has_may: has(Trigger::May),
                changes_counters: false,
            }
        };
        self.known.iter().zip(self.first_edges.windows(2)).map(node).collect()
    }

    fn member_states(&self, known: &Knowledge) -> Option<Box<[StateId]>> {
        let state = |it: &Member| {
            let own = self.value(known, Fact::Register(it.state_register()))?;
            Some(StateId::new(it.states.start + own as usize))
        };
        self.model.machine.members.iter().map(state).collect()
    }

    fn quiescence_in(&self, state: StateId) -> Nanos {
        self.model.machine.states[state.index()].quiescence.unwrap_or(self.quiescence)
    }

    fn default_delay(&self, state: StateId) -> Delay {
        self.model.machine.within.unwrap_or(Delay { min: Nanos::ZERO, max: self.quiescence_in(state) })
    }

    fn add_edges(&mut self, known: &Knowledge) {
        let machine = &self.model.machine;
        let first = machine.transitions.partition_point(|it| it.state < known.state);
        let own = machine.transitions[first..].iter().take_while(|it| it.state == known.state);
        let mut candidates: Vec<_> =
            own.zip(first..).map(|(it, id)| (it.trigger, Some(TransitionId::new(id)))).collect();
        candidates.extend((0..machine.timers.len()).map(|timer| (Trigger::Timer(TimerId::new(timer)), None)));
        candidates.sort_by_key(|&(trigger, _)| trigger);
        let mut exhausted = None;
        for (trigger, transition) in candidates {
            let written = transition.map(|id| self.model.transition(id));
            let guard = written.map_or(Expr::TRUE, |it| self.fold(&it.guard, known));
            let is_stopped = matches!(trigger, Trigger::Timer(timer) if self.value(known, Fact::Running(timer)) == Some(0));
            if guard == Expr::FALSE || exhausted == Some(trigger) || is_stopped {
                continue;
            }
            let mut after = known.clone();
            if let Trigger::Timer(timer) = trigger {
                self.learn(&mut after, Fact::Running(timer), Some(0));
            }
            // The device picks among `may` handlers, so none hides another.
            if guard == Expr::TRUE && trigger != Trigger::May {
                exhausted = Some(trigger);
            }
            let entry = Pc::new(self.code.len());
            match written {
                Some(written) => self.specialise(written.entry, after),
                None => self.finish(after),
            }
            self.edges.push(Edge { trigger, transition, guard, entry });
        }
    }

    fn value(&self, known: &Knowledge, fact: Fact) -> Option<Value> {
        known.values[*self.facts.get(&fact)?]
    }

    fn learn(&self, known: &mut Knowledge, fact: Fact, value: Option<Value>) {
        if let Some(&index) = self.facts.get(&fact) {
            known.values[index] = value;
        }
    }

    /// Records that one timer, or each if `timer` is `None`, now runs or not.
    fn set_timers(&self, known: &mut Knowledge, timer: Option<Value>, running: Option<Value>) {
        let timers =
            timer.map_or(0..self.model.machine.timers.len(), |only| only as usize..only as usize + 1);
        timers.for_each(|index| self.learn(known, Fact::Running(TimerId::new(index)), running));
    }

    /// A timer that only the run can name may be any of them.
    fn switch_timer(&self, known: &mut Knowledge, timer: &Expr, running: Value) -> Expr {
        let timer = self.fold(timer, known);
        self.set_timers(known, timer.constant(), timer.constant().map(|_| running));
        timer
    }

    fn fold(&self, expr: &Expr, known: &Knowledge) -> Expr {
        expr.substitute(&|reg| self.value(known, Fact::Register(reg)).map(Expr::Const))
    }

    fn write(&self, target: &Target, value: Option<Value>, known: &mut Knowledge) -> Target {
        let target = target.substitute(&|reg| self.value(known, Fact::Register(reg)).map(Expr::Const));
        let value = value.filter(|_| matches!(target, Target::Reg(_)));
        target.registers().into_iter().for_each(|reg| self.learn(known, Fact::Register(reg), value));
        target
    }

    /// Appends the code from `pc` on, as it runs with what is `known`.
    fn specialise(&mut self, pc: Pc, known: Knowledge) {
        self.straight_run(pc, known);
        while let Some((fork, way, pc, known)) = self.open.pop().filter(|_| !self.is_over_budget()) {
            let here = Pc::new(self.code.len());
            match &mut self.code[fork.index()] {
                // It must point at the `Emit` itself, and not at a jump there.
                Op::AnyOrder(owed) => {
                    owed[way].1 = self.placed.get(&(pc, known.clone())).copied().unwrap_or(here)
                }
                op => op.point_to(here),
            }
            self.straight_run(pc, known);
        }
    }

    fn straight_run(&mut self, mut pc: Pc, mut known: Knowledge) {
        loop {
            let here = Pc::new(self.code.len());
            if self.is_join[pc.index()] {
                if let Some(&before) = self.placed.get(&(pc, known.clone())) {
                    return self.code.push(Op::Jump(before));
                }
                self.placed.insert((pc, known.clone()), here);
            }
            let op = &self.model.machine.code[pc.index()];
            let narrowed = self.without_unowed(op, &known);
            let op = narrowed.as_ref().unwrap_or(op);
            let ways = op.successors(pc);
            match op {
                Op::Goto(state) => return self.finish(Knowledge { state: StateId(*state), ..known }),
                Op::Stay => return self.finish(known),
                Op::Jump(to) => pc = *to,
                _ => match self.specialised(op, &mut known) {
                    Op::Branch { condition: Expr::Const(truth), .. } => pc = ways[usize::from(truth == 0)],
                    op => {
                        self.code.push(op);
                        self.open.extend(
                            ways[1..].iter().enumerate().map(|(way, &to)| (here, way, to, known.clone())),
                        );
                        pc = ways[0];
                    }
                },
            }
        }
    }

    /// An `AnyOrder` less the outputs whose flags are known to be clear.
    fn without_unowed(&self, op: &Op, known: &Knowledge) -> Option<Op> {
        let Op::AnyOrder(owed) = op else { return None };
        let may_be_owed = |(flag, _): &(Reg, Pc)| self.value(known, Fact::Register(*flag)) != Some(0);
        Some(Op::AnyOrder(owed.iter().copied().filter(may_be_owed).collect()))
    }

    fn specialised(&self, op: &Op, known: &mut Knowledge) -> Op {
        match op {
            Op::Set { target, value, bytes } => {
                let value = self.fold(value, known);
                Op::Set { target: self.write(target, value.constant(), known), value, bytes: *bytes }
            }
            Op::Branch { condition, otherwise } => {
                Op::Branch { condition: self.fold(condition, known), otherwise: *otherwise }
            }
            Op::Emit(emit) => Op::Emit(Box::new(self.specialised_emit(emit, known))),
            Op::Start { timer, delay, span } => {
                let window = Expr::Const(self.quiescence.0.into());
                let bound = |it: &Expr| self.fold(if *it == Expr::QUIESCENCE { &window } else { it }, known);
                let delay = Box::new([bound(&delay[0]), bound(&delay[1])]);
                Op::Start { timer: self.switch_timer(known, timer, 1), delay, span: *span }
            }
            Op::Stop { timer } => Op::Stop { timer: self.switch_timer(known, timer, 0) },
            Op::Measure { timer, into } => {
                [*into, Reg(into.0 + 1)]
                    .into_iter()
                    .for_each(|reg| self.learn(known, Fact::Register(reg), None));
                Op::Measure { timer: self.fold(timer, known), into: *into }
            }
            Op::Change { counter, amount } => {
                Op::Change { counter: *counter, amount: self.fold(amount, known) }
            }
            Op::End(_) => {
                known.values.fill(None);
                known.state = StateId(0);
                self.set_timers(known, None, Some(0));
                op.clone()
            }
            _ => op.clone(),
        }
    }

    fn specialised_emit(&self, emit: &Emit, known: &mut Knowledge) -> Emit {
        let Delay { min, max } = self.default_delay(known.state);
        let within = match &emit.within {
            Some(bounds) => bounds.each_ref().map(|bound| self.fold(bound, known)),
            None => [Expr::Const(min.0.into()), Expr::Const(max.0.into())],
        };
        let rule = |rule: &FieldRule| match rule {
            FieldRule::Equal(value) => FieldRule::Equal(self.fold(value, known)),
            FieldRule::Bind(target) => FieldRule::Bind(self.write(target, None, known)),
            FieldRule::Any | FieldRule::Read(_) => rule.clone(),
        };
        let fields = emit.fields.iter().map(rule).collect();
        Emit { fields, condition: self.fold(&emit.condition, known), within: Some(within), ..*emit }
    }

    fn finish(&mut self, mut known: Knowledge) {
        let machine = &self.model.machine;
        if let Some(last) = machine.members.last() {
            for local in last.locals.end..machine.register_count {
                self.learn(&mut known, Fact::Register(Reg::new(local)), None);
            }
        }
        let next = NodeId::new(self.known.len());
        let node = *self.node_ids.entry(known.clone()).or_insert(next);
        if node == next {
            self.known.push(known);
        }
        self.code.push(Op::Goto(node.0));
    }
}
