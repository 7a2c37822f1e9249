//! The moves of a walker: the triggers that can come, and the code that they run.

use super::Goal;
use super::frame::Frame;
use super::plan::{Action, Entry};
use super::search::Search;
use super::walker::{Owner, Running, Walker};
use crate::explorer::{Edge, NodeId};
use crate::model::{
    Emit, Event, Expr, FieldRule, InputId, Level, Op, Part, Pc, Reg, TagId, Target, TimerId, Trigger, Type,
    Way,
};
use crate::step;
use crate::time::{Delay, Nanos};

/// A wait this long counts as much as one more input.
const WAIT_WORTH: Nanos = Nanos::millis(20);

impl Search<'_> {
    pub(super) fn expand(&mut self, walker: Walker) {
        let (graph, node) = (self.graph, walker.node);
        for walker in self.first_of(walker, graph.on_when(node), None) {
            if self.quest.goal == Goal::Answer && walker.has_heard {
                self.find(&walker, &[]);
            }
            self.try_brinks(&walker);
            for input in (0..graph.model.inputs.len()).map(InputId::new) {
                if !walker.is_closed && !graph.on_input(node, input).is_empty() {
                    self.send(walker.clone(), input);
                }
            }
            if graph.model.weight(TagId::WAIT) > 0.0 || !matches!(self.quest.goal, Goal::Violation(_)) {
                self.wait(&walker);
            }
        }
    }

    /// Takes the first edge whose guard holds, and returns the ways on which none does.
    pub(super) fn first_of(
        &mut self,
        walker: Walker,
        edges: &[Edge],
        input: Option<(InputId, &[Expr])>,
    ) -> Vec<Walker> {
        let (model, mut rest) = (&self.graph.model, vec![walker]);
        for edge in edges {
            let tags = edge.transition.iter().flat_map(|&id| &model.transition(id).tags);
            let is_excluded = input.is_some() && tags.clone().any(|&tag| model.weight(tag) == 0.0);
            for (mut walker, holds) in self.test_each(std::mem::take(&mut rest), 0, &edge.guard) {
                if !holds {
                    rest.push(walker);
                } else if !is_excluded {
                    walker.transition = edge.transition;
                    let ways = match input {
                        Some((input, fields)) => self.see(walker, Event::Input(input), fields),
                        None => vec![walker],
                    };
                    ways.into_iter().for_each(|walker| self.run(walker, edge.entry));
                }
            }
        }
        rest
    }

    pub(super) fn test_each(
        &mut self,
        walkers: Vec<Walker>,
        owner: Owner,
        condition: &Expr,
    ) -> Vec<(Walker, bool)> {
        let mut ways = Vec::new();
        for mut walker in walkers {
            if let Some(condition) = walker.frames[owner].value(condition, false) {
                ways.extend(walker.branch(condition, &mut self.effort));
            }
        }
        ways
    }

    /// Notes what the tester does here, and which variables then hold a value that is not known before.
    fn act(&mut self, walker: &mut Walker, action: Action, wait: Nanos) {
        let mut reads = Vec::new();
        for (owner, frame) in walker.frames.iter().enumerate() {
            let plain = frame
                .symbolic
                .iter()
                .filter_map(|(reg, it)| if let Expr::Reg(it) = it { Some((*reg, *it)) } else { None });
            reads.extend(plain.map(|(reg, unknown)| (owner, reg, unknown)));
        }
        walker.recent.push(Entry::Step { node: walker.node, reads, action });
        walker.cost += 1 + (wait.0 / WAIT_WORTH.0).clamp(0, 1000) as u32;
        self.effort.moves += 1 + walker.size() / 64;
    }

    fn send(&mut self, mut walker: Walker, input: InputId) {
        let (graph, message) = (self.graph, self.graph.model.input(input));
        let (types, first) =
            (message.drawn.as_ref().map_or(&message.scalars, |it| &it.parameters), walker.unknowns);
        let parameter = |at: usize| Expr::Reg(Reg(first + at as u32));
        let arguments: Vec<Expr> = match &message.drawn {
            Some(drawn) => {
                drawn.arguments.iter().map(|it| it.substitute(&|reg| Some(parameter(reg.index())))).collect()
            }
            None => (0..types.len()).map(parameter).collect(),
        };
        self.act(
            &mut walker,
            Action::Send(Part { input, arguments: arguments.clone(), after: Nanos::ZERO }),
            Nanos::ZERO,
        );
        for (at, ty) in types.iter().enumerate() {
            walker.unknown(ty, message.drawn.is_some() || !message.is_unique(at));
        }
        walker.frames[0].set_all(graph.model.machine.variables.len(), &arguments);
        walker.is_closed = message.way == Way::Close;
        let edges = graph.on_input(walker.node, input);
        self.first_of(walker, edges, Some((input, &arguments)));
    }

    fn wait(&mut self, walker: &Walker) {
        let (graph, quiescence) = (self.graph, self.graph.node(walker.node).quiescence);
        // A timer cannot overtake one that was started before it, and is surely shorter.
        let can_be_first = |before: &[Running], least: Nanos| before.iter().all(|it| it.delay.max >= least);
        for (at, &Running { owner, timer, delay }) in walker.timers.iter().enumerate() {
            if can_be_first(&walker.timers[..at], delay.min) {
                let mut walker = walker.clone();
                walker.timers.remove(at);
                self.act(&mut walker, Action::Await(owner, timer), delay.min);
                self.expire(walker, owner, timer);
            }
        }
        for edge in graph.on_may(walker.node) {
            let mut walker = walker.clone();
            self.act(&mut walker, Action::Listen, quiescence * 4);
            self.first_of(walker, std::slice::from_ref(edge), None);
        }
        let mut states =
            graph.model.machine.states_in(graph.node(walker.node).state, &walker.frames[0].store);
        let ticks = states.any(|it| it.ticks) || walker.timers.iter().any(|it| it.owner == 0);
        let silence = if ticks { Event::Tick } else { Event::Delta };
        if can_be_first(&walker.timers, quiescence) && self.heeds(walker, silence) {
            let mut walker = walker.clone();
            self.act(&mut walker, Action::Listen, quiescence);
            self.see(walker, silence, &[]).into_iter().for_each(|walker| self.rest(walker));
        }
    }

    fn expire(&mut self, walker: Walker, owner: Owner, timer: TimerId) {
        if owner > 0 {
            return self
                .show(walker, owner, Event::Timer(timer), &[])
                .into_iter()
                .for_each(|it| self.rest(it));
        }
        let mut groups = self.graph.on_timers(walker.node).chunk_by(|a, b| a.trigger == b.trigger);
        let edges = groups.find(|it| it[0].trigger == Trigger::Timer(timer)).unwrap_or_default();
        self.first_of(walker, edges, None);
    }

    /// Runs a handler of the machine to each of its ends.
    pub(super) fn run(&mut self, walker: Walker, pc: Pc) {
        let (graph, mut work) = (self.graph, vec![(walker, pc)]);
        let model = &graph.model;
        while let Some((mut walker, pc)) = work.pop().filter(|_| !self.is_over()) {
            let Some(pc) = walker.frames[0].run_plain(&graph.code, pc) else { continue };
            match &graph.code[pc.index()] {
                Op::Goto(node) => self.rest(Walker { node: NodeId(*node), ..walker }),
                Op::Either { other } => work.extend([(walker.clone(), *other), (walker, pc.next())]),
                Op::Emit(_) | Op::AnyOrder(_) => {
                    let owed: Vec<_> = step::owed(graph, pc, &walker.frames[0].store).collect();
                    if owed.is_empty() {
                        work.push((walker, pc.next()));
                        continue;
                    }
                    self.try_brinks(&walker);
                    for (at, emit) in self.orders(owed) {
                        work.extend(self.emit(walker.clone(), emit).into_iter().map(|it| (it, at.next())));
                    }
                }
                Op::Deviate(it) if model.deviations[it.index()].level != Level::Waived => {}
                op @ (Op::End(outcome) | Op::Outcome(outcome)) => {
                    if matches!(op, Op::End(_)) {
                        walker.timers.retain(|it| it.owner > 0);
                        walker.is_closed |= model.has_unique_keys || model.transport.endpoint.is_single_use;
                    }
                    walker.outcome = Some(*outcome);
                    work.push((walker, pc.next()));
                }
                op => self.compute(walker, 0, op, pc, &mut work),
            }
        }
    }

    /// An output that nobody watches may as well come first, unless it lets another machine go on.
    fn orders<'e>(&self, owed: Vec<(Pc, &'e Emit)>) -> Vec<(Pc, &'e Emit)> {
        let model = &self.graph.model;
        let has_choice = owed.len() > 1 && !model.machine.has_members();
        let plain =
            owed.iter().find(|it| has_choice && !self.quest.watches(model, Event::Output(it.1.output)));
        plain.map(|it| vec![*it]).unwrap_or(owed)
    }

    fn emit(&mut self, mut walker: Walker, emit: &Emit) -> Vec<Walker> {
        walker.has_heard = self.quest.goal == Goal::Answer;
        self.effort.moves += 1;
        let mut ways = vec![(walker, Vec::new())];
        for (rule, ty) in emit.fields.iter().zip(&self.graph.model.output(emit.output).scalars) {
            for (walker, fields) in std::mem::take(&mut ways) {
                let each = self.field(walker, rule, ty).into_iter();
                ways.extend(each.map(|(walker, value)| (walker, [&fields[..], &[value]].concat())));
            }
        }
        let mut seen = Vec::new();
        for (walker, fields) in ways {
            for (walker, _) in self.test_each(vec![walker], 0, &emit.condition).into_iter().filter(|it| it.1)
            {
                seen.extend(self.see(walker, Event::Output(emit.output), &fields));
            }
        }
        seen
    }

    fn field(&mut self, mut walker: Walker, rule: &FieldRule, ty: &Type) -> Vec<(Walker, Expr)> {
        let value = match rule {
            FieldRule::Equal(value) => return self.value(walker, 0, value, ty.is_bytes()),
            _ => walker.unknown(ty, false),
        };
        let FieldRule::Bind(target) = rule else { return vec![(walker, value)] };
        self.assign(walker, 0, target, &value).into_iter().map(|walker| (walker, value.clone())).collect()
    }

    fn value(
        &mut self,
        mut walker: Walker,
        owner: Owner,
        expr: &Expr,
        is_bytes: bool,
    ) -> Vec<(Walker, Expr)> {
        let value = walker.frames[owner].value(expr, is_bytes);
        value.map_or_else(Vec::new, |value| walker.settle(value, &mut self.effort))
    }

    fn numbers(&mut self, walker: Walker, owner: Owner, expr: &Expr) -> Vec<(Walker, usize)> {
        let settled = self.value(walker, owner, expr, false).into_iter();
        let literals: Vec<_> =
            settled.flat_map(|(walker, it)| walker.literal(it, &mut self.effort)).collect();
        literals.into_iter().filter_map(|(walker, it)| Some((walker, it.constant()? as usize))).collect()
    }

    fn assign(&mut self, mut walker: Walker, owner: Owner, target: &Target, value: &Expr) -> Vec<Walker> {
        let (index, items) = match target {
            Target::Pick(index, items) => (index, items),
            Target::Reg(reg) => {
                walker.frames[owner].set(*reg, value.clone());
                return vec![walker];
            }
        };
        let picks = self
            .numbers(walker, owner, index)
            .into_iter()
            .filter_map(|(walker, at)| Some((walker, items.get(at)?)));
        picks.flat_map(|(walker, item)| self.assign(walker, owner, item, value)).collect()
    }

    /// An op that machines and observers have alike.
    pub(super) fn compute(
        &mut self,
        walker: Walker,
        owner: Owner,
        op: &Op,
        pc: Pc,
        work: &mut Vec<(Walker, Pc)>,
    ) {
        match op {
            Op::Set { target, value, bytes } => {
                for (walker, value) in self.value(walker, owner, value, *bytes) {
                    work.extend(
                        self.assign(walker, owner, target, &value).into_iter().map(|it| (it, pc.next())),
                    );
                }
            }
            Op::Branch { condition, otherwise } => {
                let ways = self.test_each(vec![walker], owner, condition).into_iter();
                work.extend(ways.map(|(walker, holds)| (walker, if holds { pc.next() } else { *otherwise })));
            }
            Op::Start { timer, .. } | Op::Stop { timer } => {
                for (mut walker, timer) in self.numbers(walker, owner, timer) {
                    let timer = TimerId::new(timer);
                    walker.timers.retain(|it| (it.owner, it.timer) != (owner, timer));
                    if let Op::Start { delay, .. } = op {
                        let slack =
                            if owner == 0 { self.graph.node(walker.node).patience } else { Nanos::ZERO };
                        let delay = self.delay(&mut walker.frames[owner], delay, slack);
                        walker.timers.push(Running { owner, timer, delay });
                    }
                    work.push((walker, pc.next()));
                }
            }
            _ => work.push((walker, pc.next())),
        }
    }

    /// A time that is not known here may be any.
    fn delay(&self, frame: &mut Frame, bounds: &[Expr; 2], slack: Nanos) -> Delay {
        let is_known = !self.graph.model.machine.measures_timers;
        let [min, max] = bounds.each_ref().map(|it| frame.value(it, false)?.constant().filter(|_| is_known));
        Delay {
            min: Nanos(min.unwrap_or(0) as i64),
            max: max.map_or(Nanos::LONGEST, |it| Nanos(it as i64) + slack),
        }
    }
}
