//! Every way through one handler: each `either`, each value of a `?v`, each order that matters.

use std::rc::Rc;

use foldhash::HashMap;

use super::choose::{self, Chooser};
use super::{Effect, Label, Move, Output, Source, Space};
use crate::explorer::{Edge, NodeId};
use crate::model::{
    CounterId, DeviationId, Emit, Evaluator, Expr, Fault, FieldRule, Level, OutcomeId, Pc, Reg, Store,
    Target, TimerId, TransitionId, Trigger, Type, Value,
};
use crate::step::{self, Effects, Pause, Stepped};
use crate::time::Delay;

/// Choices in a loop multiply. Past so many forks for one trigger, or so many in a row, only first ways are taken.
const MOST_FORKS: usize = 100_000;
const DEEPEST_FORK: usize = 200;

type Visit<'v> = dyn FnMut(&Move<'_>) + 'v;

/// The `any_order` that is being worked off: its place, and its group.
type Unordered = Option<(Pc, u32)>;

pub struct Handler<'s> {
    pub is_exact: bool,
    pub faults: Vec<(Label, Fault)>,
    space: &'s Space<'s>,
    label: Label,
    source: Vec<u64>,
    target: Vec<u64>,
    forks: usize,
    depth: usize,
    at_outputs: Vec<Store>,
    spare_stores: Vec<Store>,
    spare_outputs: Vec<Output>,
    /// By the place of their `emit`, and the registers that it binds.
    choosers: HashMap<(Pc, Vec<Option<Reg>>), Rc<Chooser>>,
}

impl Effects for Label {
    fn start(&mut self, timer: TimerId, delay: Delay) {
        self.effects.push((self.outputs.len(), Effect::Start(timer, delay)));
    }

    fn stop(&mut self, timer: TimerId) {
        self.effects.push((self.outputs.len(), Effect::Stop(timer)));
    }

    fn change(&mut self, counter: CounterId, amount: Value) {
        self.effects.push((self.outputs.len(), Effect::Change(counter, amount)));
    }

    fn end(&mut self, outcome: OutcomeId) {
        self.effects.push((self.outputs.len(), Effect::End(outcome)));
    }

    fn deviate(&mut self, deviation: DeviationId, _: Level) {
        self.effects.push((self.outputs.len(), Effect::Deviate(deviation)));
    }
}

impl<'s> Handler<'s> {
    pub fn new(space: &'s Space<'s>) -> Self {
        Self {
            is_exact: true,
            faults: Vec::new(),
            space,
            label: Label::default(),
            source: Vec::new(),
            target: Vec::new(),
            forks: 0,
            depth: 0,
            at_outputs: Vec::new(),
            spare_stores: Vec::new(),
            spare_outputs: Vec::new(),
            choosers: HashMap::default(),
        }
    }

    /// Sets the state that the next moves leave.
    pub fn leave(&mut self, state: &[u64]) {
        state.clone_into(&mut self.source);
    }

    /// Visits the edge's moves if its guard holds. Returns false if it is for a later edge to take the trigger.
    pub fn try_edge(&mut self, edge: &Edge, store: &mut Store, visit: &mut Visit<'_>) -> bool {
        let selected = step::select([edge], store);
        if matches!(selected, Ok(None)) {
            return false;
        }
        self.name(Some(edge.trigger), edge.transition, store);
        match selected {
            Ok(_) => self.run(edge.entry, store, visit),
            Err(fault) => self.faults.push((self.label.clone(), *fault)),
        }
        true
    }

    pub fn name(&mut self, trigger: Option<Trigger>, transition: Option<TransitionId>, store: &Store) {
        let model = &self.space.graph.model;
        (self.label.trigger, self.label.transition) = (trigger, transition);
        let types = self.label.input().map_or(&[][..], |input| &model.input(input).scalars);
        clear(&mut self.label.fields, types);
        for (at, ty) in types.iter().enumerate() {
            copy(&mut self.label.fields, at, store, model.machine.variables.len() + at, ty);
        }
    }

    pub fn run(&mut self, entry: Pc, store: &Store, visit: &mut Visit<'_>) {
        self.forks = 0;
        self.fork(store, |this, store| this.proceed(entry, None, store, visit));
    }

    /// Takes one way on a copy of the registers, and then puts the label back as it was.
    fn fork(&mut self, store: &Store, way: impl FnOnce(&mut Self, &mut Store) -> Stepped<()>) {
        let (outputs, effects) = (self.label.outputs.len(), self.label.effects.len());
        let mut own = self.spare_stores.pop().unwrap_or_default();
        own.clone_from(store);
        (self.forks, self.depth) = (self.forks + 1, self.depth + 1);
        if let Err(fault) = way(self, &mut own) {
            self.faults.push((self.label.clone(), *fault));
        }
        self.depth -= 1;
        self.spare_stores.push(own);
        self.spare_outputs.extend(self.label.outputs.drain(outputs..));
        self.label.effects.truncate(effects);
    }

    fn may_fork(&mut self) -> bool {
        let may = self.forks < MOST_FORKS && self.depth < DEEPEST_FORK;
        self.is_exact &= may;
        may
    }

    fn proceed(
        &mut self,
        mut pc: Pc,
        mut unordered: Unordered,
        store: &mut Store,
        visit: &mut Visit<'_>,
    ) -> Stepped<()> {
        let graph = self.space.graph;
        loop {
            let at = match step::run(graph, pc, store, &mut self.label)? {
                Pause::Done(node) => {
                    self.arrive(node, store, visit);
                    return Ok(());
                }
                Pause::Choice(first, second) => {
                    pc = first;
                    if self.may_fork() {
                        self.fork(store, |this, store| this.proceed(first, None, store, visit));
                        pc = second;
                    }
                    continue;
                }
                Pause::Owes(at) => at,
            };
            let count = step::owed(graph, at, store).count();
            let fresh =
                (graph.emit(at).is_none() && count > 1).then(|| (at, self.label.outputs.len() as u32));
            let current = unordered.or(fresh);
            unordered = current.filter(|_| count > 1);
            let (group, mut last) = (current.map(|(_, group)| group), 0);
            if count > 1
                && (self.space.options.all_orders || self.is_order_felt(at, store))
                && self.may_fork()
            {
                last = count - 1;
            }
            for way in 0..=last {
                let Some((place, emit)) = step::owed(graph, at, store).nth(way) else { break };
                pc = place.next();
                let mut go_on = |this: &mut Self, store: &mut Store| match this.emit(emit, group, store)? {
                    true => this.proceed(place.next(), unordered, store, visit),
                    false => Ok(()),
                };
                if emit.fields.iter().any(|rule| self.is_chosen(rule)) {
                    let (chooser, options) = (self.chooser(place, emit, store), &self.space.options);
                    if way < last || self.may_fork() {
                        let is_exact = chooser.each(store, options, |store| self.fork(store, &mut go_on));
                        self.is_exact &= is_exact;
                    } else if chooser.any(store, options) && self.emit(emit, group, store)? {
                        break;
                    }
                } else if way < last {
                    self.fork(store, go_on);
                } else if self.emit(emit, group, store)? {
                    break;
                }
                if way == last {
                    return Ok(());
                }
            }
        }
    }

    /// Whether an owed output binds what another reads or binds.
    fn is_order_felt(&self, at: Pc, store: &Store) -> bool {
        let owed = || step::owed(self.space.graph, at, store);
        owed().any(|(place, emit)| {
            let bound: Vec<Reg> = targets(emit).flat_map(Target::registers).collect();
            let reads = |expr: &Expr| expr.reads(&|reg| bound.contains(&reg));
            !bound.is_empty()
                && owed().filter(|(other, _)| *other != place).any(|(_, other)| {
                    let is_felt = |rule: &FieldRule| match rule {
                        FieldRule::Equal(value) => reads(value),
                        FieldRule::Bind(target) => reads(&target.read()),
                        _ => false,
                    };
                    other.fields.iter().any(is_felt)
                        || other.within.iter().flatten().chain([&other.condition]).any(reads)
                })
        })
    }

    fn is_chosen(&self, rule: &FieldRule) -> bool {
        matches!(rule, FieldRule::Bind(_)) || *rule == FieldRule::Any && self.space.options.fills_open_fields
    }

    /// Its unknowns lie past the machine's registers, one for each field that is chosen.
    fn chooser(&mut self, place: Pc, emit: &Emit, store: &mut Store) -> Rc<Chooser> {
        let model = &self.space.graph.model;
        let chosen =
            emit.fields.iter().zip(&model.output(emit.output).scalars).filter(|it| self.is_chosen(it.0));
        let (rules, types): (Vec<&FieldRule>, Vec<&Type>) = chosen.unzip();
        let mut evaluator = Evaluator::new(store);
        let resolve = |rule: &&FieldRule| {
            if let FieldRule::Bind(it) = rule { Some(evaluator.resolve(it)) } else { None }
        };
        let key = (place, rules.iter().map(resolve).collect());
        let new = |(_, bound): &(Pc, Vec<Option<Reg>>)| {
            let unknowns = choose::unknowns(types, model.machine.register_count);
            let unknown_for =
                |reg| Some(Expr::Reg(unknowns[bound.iter().rposition(|it| *it == Some(reg))?].reg));
            // An index that an earlier field binds makes the registers unknown.
            let is_plain = emit.fields.iter().all(|rule| match rule {
                FieldRule::Bind(Target::Pick(index, _)) => !index.reads(&|reg| bound.contains(&Some(reg))),
                _ => true,
            });
            let guard = if is_plain { emit.condition.substitute(&unknown_for) } else { Expr::TRUE };
            Rc::new(Chooser::new(unknowns, guard, Vec::new(), &[]))
        };
        self.choosers.entry(key).or_insert_with_key(new).clone()
    }

    /// Adds the output to the label, and returns whether its `where` holds.
    fn emit(&mut self, emit: &Emit, group: Option<u32>, store: &mut Store) -> Stepped<bool> {
        let model = &self.space.graph.model;
        let (types, within) = (&model.output(emit.output).scalars, step::allowed_delay(emit, store)?);
        let Output { mut fields, mut sources, .. } = self.spare_outputs.pop().unwrap_or_default();
        clear(&mut fields, types);
        sources.clear();
        let (mut evaluator, mut unknown) = (Evaluator::new(store), model.machine.register_count);
        for (at, (rule, ty)) in emit.fields.iter().zip(types).enumerate() {
            match rule {
                FieldRule::Equal(value) if ty.is_bytes() => fields.set_blob(at, &evaluator.bytes(value)),
                FieldRule::Equal(value) => fields.values[at] = evaluator.value(value),
                _ if self.is_chosen(rule) => {
                    copy(&mut fields, at, evaluator.store, unknown, ty);
                    unknown += 1;
                }
                _ => fields.set(at, &ty.first_literal()),
            }
            sources.push(match rule {
                FieldRule::Equal(_) => Source::Fixed,
                FieldRule::Any => Source::Any,
                FieldRule::Read(counter) => Source::Counter(*counter),
                FieldRule::Bind(target) => {
                    let register = evaluator.resolve(target).index();
                    copy(evaluator.store, register, &fields, at, ty);
                    Source::Bound
                }
            });
        }
        let holds = evaluator.holds(&emit.condition);
        evaluator.finish()?;
        if self.space.options.keeps_variables_at_outputs {
            let at = self.label.outputs.len();
            self.at_outputs.resize_with(self.at_outputs.len().max(at + 1), Store::default);
            self.at_outputs[at].clone_from(store);
        }
        self.label.outputs.push(Output { id: emit.output, fields, sources, group, within, span: emit.span });
        Ok(holds)
    }

    fn arrive(&mut self, node: NodeId, store: &Store, visit: &mut Visit<'_>) {
        let (layout, target) = (&self.space.layout, &mut self.target);
        target.clone_from(&self.source);
        layout.pack(self.space.graph.node(node).state, store, target);
        if let Some(Trigger::Timer(timer)) = self.label.trigger {
            layout.timers[timer.index()].set(target, 0);
        }
        for (_, effect) in &self.label.effects {
            match effect {
                Effect::Start(timer, _) => layout.timers[timer.index()].set(target, 1),
                Effect::Stop(timer) => layout.timers[timer.index()].set(target, 0),
                Effect::End(_) => layout.timers.iter().for_each(|slot| slot.set(target, 0)),
                Effect::Change(..) | Effect::Deviate(_) => {}
            }
        }
        visit(&Move { label: &self.label, target, node, store, at_outputs: &self.at_outputs });
    }
}

fn targets(emit: &Emit) -> impl Iterator<Item = &Target> {
    emit.fields.iter().filter_map(|rule| if let FieldRule::Bind(target) = rule { Some(target) } else { None })
}

/// Equal fields must be equal stores, so nothing may be left of another message's bytes.
fn clear(fields: &mut Store, types: &[Type]) {
    let values = std::mem::take(&mut fields.values);
    *fields = Store::default();
    fields.values = values;
    fields.values.resize(types.len(), 0);
}

fn copy(to: &mut Store, at: usize, from: &Store, index: usize, ty: &Type) {
    if ty.is_bytes() { to.set_blob(at, from.blob(index)) } else { to.values[at] = from.values[index] }
}
