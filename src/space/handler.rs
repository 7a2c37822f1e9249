//! Every way through one handler: each `either`, each value of a `?v`, each order that matters.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::choose::{self, Chooser};
use super::label::Recorder;
use super::{Effect, Label, Move, Output, Source, Space};
use crate::explorer::{Edge, NodeId};
use crate::model::{
    Emit, Evaluator, Event, Expr, Fault, FieldRule, Op, Pc, Reg, Span, Store, Target, TransitionId, Trigger,
    Type,
};
use crate::step::{self, Pause, Stepped};

/// Choices in a loop multiply. Past so many forks for one trigger, or so many in a row, only first ways are taken.
const MOST_FORKS: usize = 100_000;
const DEEPEST_FORK: usize = 200;

type Visit<'v> = dyn FnMut(&Move<'_>) + 'v;

/// The group of the `any_order` that is being worked off.
type Group = Option<u32>;
type Owed<'g> = SmallVec<[(Pc, &'g Emit); 4]>;

pub struct Handler<'s> {
    pub is_exact: bool,
    pub faults: Vec<(Label, Fault)>,
    pub locks: Vec<(Label, Fault)>,
    space: &'s Space<'s>,
    /// Whether any output has to wait.
    has_minimums: bool,
    label: Label,
    source: Vec<u64>,
    target: Vec<u64>,
    forks: usize,
    depth: usize,
    at_outputs: Vec<Store>,
    spare_stores: Vec<Store>,
    spare_outputs: Vec<Output>,
    /// By the place of their `emit`, and the registers that it binds.
    choosers: HashMap<(Pc, Vec<Option<Reg>>), Arc<Chooser>>,
}

impl<'s> Handler<'s> {
    pub fn new(space: &'s Space<'s>) -> Self {
        Self {
            is_exact: true,
            faults: Vec::new(),
            locks: Vec::new(),
            space,
            has_minimums: space.graph.code.iter().any(|op| {
                matches!(op, Op::Emit(it) if it.within.as_ref().is_some_and(|[min, _]| *min != Expr::Const(0)))
            }),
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
        let Label { outputs, effects, is_measured, .. } = &self.label;
        let (outputs, effects, was_measured) = (outputs.len(), effects.len(), *is_measured);
        let mut own = self.spare_stores.pop().unwrap_or_default();
        own.clone_from(store);
        (self.forks, self.depth) = (self.forks + 1, self.depth + 1);
        if let Err(fault) = way(self, &mut own) {
            // With another `elapsed` it might have gone on.
            self.is_exact &= !self.label.is_measured;
            self.faults.push((self.label.clone(), *fault));
        }
        self.depth -= 1;
        self.spare_stores.push(own);
        self.spare_outputs.extend(self.label.outputs.drain(outputs..));
        self.label.effects.truncate(effects);
        self.label.is_measured = was_measured;
    }

    fn may_fork(&mut self) -> bool {
        let may = self.forks < MOST_FORKS && self.depth < DEEPEST_FORK;
        self.is_exact &= may;
        may
    }

    fn proceed(
        &mut self,
        mut pc: Pc,
        mut group: Group,
        store: &mut Store,
        visit: &mut Visit<'_>,
    ) -> Stepped<()> {
        let graph = self.space.graph;
        loop {
            match Recorder::with(&mut self.label, |recorder| step::run(graph, pc, store, recorder))? {
                Pause::Done(node) => {
                    self.arrive(node, store, visit);
                    return Ok(());
                }
                Pause::Choice(first, second) if self.may_fork() => {
                    self.fork(store, |this, store| this.proceed(first, None, store, visit));
                    pc = second;
                }
                Pause::Choice(first, _) => pc = first,
                Pause::Owes(at) => match self.owe(at, &mut group, store, visit)? {
                    Some(next) => pc = next,
                    None => return Ok(()),
                },
            }
        }
    }

    /// Returns where to go on if there is but one way, and otherwise takes them all.
    fn owe(
        &mut self,
        at: Pc,
        group: &mut Group,
        store: &mut Store,
        visit: &mut Visit<'_>,
    ) -> Stepped<Option<Pc>> {
        let mut owed: Owed<'s> = step::owed(self.space.graph, at, store).collect();
        let (is_several, span) = (owed.len() > 1, owed[0].1.span);
        let is_woven = is_several && self.is_woven(owed[0].0);
        let own = group.or((is_several && !is_woven).then_some(self.label.outputs.len() as u32));
        *group = own.filter(|_| is_several);
        let (rest, options) = (*group, &self.space.options);
        let needs_orders = is_several
            && (options.all_orders
                || is_woven && (options.heeded.is_none() || self.has_minimums)
                || is_order_felt(&owed));
        if self.has_minimums && !self.label.is_measured && !self.keep_timely(&mut owed, store)? {
            return Ok(None);
        }
        if !(needs_orders && self.may_fork()) {
            owed.truncate(1);
        }
        let (mut can_go_on, mut is_sure) = (false, true);
        for &(place, emit) in &owed {
            let mut go_on = |this: &mut Self, store: &mut Store| {
                let holds = this.emit(emit, own, store);
                can_go_on |= holds != Ok(false);
                if holds? { this.proceed(place.next(), rest, store, visit) } else { Ok(()) }
            };
            let is_open = emit.fields.iter().enumerate().any(|(scalar, _)| self.is_chosen(emit, scalar));
            let chooser = is_open.then(|| self.chooser(place, emit, store));
            match chooser {
                Some(chooser) if owed.len() > 1 || self.may_fork() => {
                    is_sure &= chooser.each(store, options, |store| {
                        self.fork(store, &mut go_on);
                        true
                    });
                }
                None if owed.len() > 1 => self.fork(store, go_on),
                _ if chooser.is_none_or(|it| it.any(store, options)) && self.emit(emit, own, store)? => {
                    return Ok(Some(place.next()));
                }
                _ => is_sure = !is_open,
            }
        }
        self.is_exact &= is_sure;
        if is_sure && !can_go_on {
            self.lock(span, "no values keep this `where`, so the output can never come");
        }
        Ok(None)
    }

    /// Whether an output belongs to one of several machines that emit side by side, each in its own order. Such a
    /// one is followed by more than the clearing of its flag.
    fn is_woven(&self, place: Pc) -> bool {
        matches!(self.space.graph.code.get(place.index() + 2), Some(Op::Set { .. }))
    }

    /// Keeps the outputs that leave time for the others. Returns false if one's time is up already.
    fn keep_timely(&mut self, owed: &mut Owed<'_>, store: &mut Store) -> Stepped<bool> {
        let delays = owed.iter().map(|(_, emit)| step::allowed_delay(emit, store));
        let delays: SmallVec<[_; 4]> = delays.collect::<Stepped<_>>()?;
        let tightest = (0..owed.len()).min_by_key(|&at| delays[at].max).unwrap_or(0);
        if delays[tightest].max < self.label.floor() {
            self.lock(owed[tightest].1.span, "this output's time is up before the one ahead of it may come");
            return Ok(false);
        }
        let mut minimums = delays.iter().map(|it| it.min);
        owed.retain(|_| minimums.next() <= Some(delays[tightest].max));
        Ok(true)
    }

    fn lock(&mut self, span: Span, message: &str) {
        self.locks.push((self.label.clone(), Fault { span, message: message.to_owned() }));
    }

    fn is_chosen(&self, emit: &Emit, scalar: usize) -> bool {
        match (&emit.fields[scalar], &self.space.options) {
            (FieldRule::Any, options) if options.heeded.is_none() => options.fills_open_fields,
            (FieldRule::Any, _) => self.space.heeds(Event::Output(emit.output), scalar),
            (rule, _) => matches!(rule, FieldRule::Bind(_)),
        }
    }

    /// Its unknowns lie past the machine's registers, one for each field that is chosen.
    fn chooser(&mut self, place: Pc, emit: &Emit, store: &mut Store) -> Arc<Chooser> {
        let model = &self.space.graph.model;
        let all = emit.fields.iter().zip(&model.output(emit.output).scalars).enumerate();
        let chosen = all.filter(|(scalar, _)| self.is_chosen(emit, *scalar)).map(|(_, it)| it);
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
            Arc::new(Chooser::new(unknowns, guard, Vec::new(), &[]))
        };
        self.choosers.entry(key).or_insert_with_key(new).clone()
    }

    /// Returns whether its `where` holds, and if so adds the output to the label.
    fn emit(&mut self, emit: &Emit, group: Group, store: &mut Store) -> Stepped<bool> {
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
                _ if self.is_chosen(emit, at) => {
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
        let output = Output { id: emit.output, fields, sources, group, within, span: emit.span };
        if holds { &mut self.label.outputs } else { &mut self.spare_outputs }.push(output);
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
                _ => {}
            }
        }
        visit(&Move { label: &self.label, target, node, store, at_outputs: &self.at_outputs });
    }
}

/// Whether an owed output binds what another reads or binds.
fn is_order_felt(owed: &Owed<'_>) -> bool {
    owed.iter().any(|(place, emit)| {
        let bound: Vec<Reg> = targets(emit).flat_map(Target::registers).collect();
        let reads = |expr: &Expr| expr.reads(&|reg| bound.contains(&reg));
        let feels = |other: &Emit| {
            let fields = other.fields.iter().flat_map(FieldRule::operands);
            other.within.iter().flatten().chain(fields).chain([&other.condition]).any(reads)
                || targets(other).any(|target| reads(&target.read()))
        };
        !bound.is_empty() && owed.iter().any(|(at, other)| at != place && feels(other))
    })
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
