//! Which faults each handler and statement can have.

use std::ops::Range;

use fastrand::Rng;
use foldhash::{HashMap, HashSet};

use super::Kind;
use super::edit::{Edit, body, is_same_handler};
use super::terms::{self, Variant};
use crate::model::{
    Arith, Emit, Expr, FieldRule, Model, Op, OutputId, Pc, Reg, Rule, Span, StateId, Target, TransitionId,
    Trigger,
};
use crate::time::Nanos;

/// What a time that is too long has besides its doubling, so that no allowance for the link explains it.
const LATENESS: Nanos = Nanos::millis(100);

pub struct Draft {
    pub kind: Kind,
    pub span: Span,
    pub change: String,
    pub edit: Edit,
}

pub struct Operators<'m> {
    model: &'m Model,
    /// By state.
    handlers: Vec<Range<usize>>,
    /// The first handler with each entry, which gets the mutants of that code; and the entries that states share.
    owners: HashMap<Pc, TransitionId>,
    shared: HashSet<Pc>,
    /// The first handler with each place in the text and trigger.
    originals: HashMap<(Span, Trigger), TransitionId>,
}

/// One handler, or `init`, whose mutants are being made.
struct Site<'a> {
    model: &'a Model,
    state: Option<StateId>,
    span: Span,
    /// For the choice of a wrong state or output. It is seeded by names, so other handlers do not change it.
    rng: Rng,
    drafts: Vec<Draft>,
}

impl<'m> Operators<'m> {
    pub fn new(model: &'m Model) -> Self {
        let all = &model.machine.transitions;
        let first = |state| all.partition_point(|it| it.state.index() < state);
        let (mut owners, mut shared, mut originals) = <(HashMap<_, _>, HashSet<_>, HashMap<_, _>)>::default();
        for (id, handler) in (0..).map(TransitionId).zip(all) {
            if model.transition(*owners.entry(handler.entry).or_insert(id)).state != handler.state {
                shared.insert(handler.entry);
            }
            originals.entry((handler.span, handler.trigger)).or_insert(id);
        }
        let handlers = (0..model.machine.states.len()).map(|state| first(state)..first(state + 1)).collect();
        Self { model, handlers, owners, shared, originals }
    }

    pub fn of(&self, handler: Option<TransitionId>) -> Vec<Draft> {
        let machine = &self.model.machine;
        let Some(id) = handler else {
            let mut site = self.site(None);
            let ops = machine.inits().into_iter().flat_map(|entry| body(machine, entry));
            ops.filter(|pc| matches!(machine.code[pc.index()], Op::Emit(_) | Op::Start { .. }))
                .for_each(|pc| site.op(pc));
            return site.drafts;
        };
        let (handler, mut site) = (self.model.transition(id), self.site(Some(id)));
        // What the model only describes so as to name it is not played.
        if matches!(machine.code[handler.entry.index()], Op::Deviate(_)) {
            return Vec::new();
        }
        let original = self.originals[&(handler.span, handler.trigger)];
        if original == id || !is_same_handler(self.model.transition(original), handler) {
            for Variant { kind, change, expr } in
                terms::of_condition(&handler.guard, "the guard", site.shows_numbers())
            {
                site.add(kind, handler.span, change, Edit::Guard(id, expr));
            }
        }
        if self.owners[&handler.entry] == id {
            let ops = body(machine, handler.entry);
            ops.iter().for_each(|&pc| site.op(pc));
            ops.iter()
                .for_each(|&pc| _ = self.extra_state(&mut site, pc, self.shared.contains(&handler.entry)));
        }
        site.drafts
    }

    fn site(&self, handler: Option<TransitionId>) -> Site<'m> {
        let (model, transition) = (self.model, handler.map(|id| self.model.transition(id)));
        let seed = handler.map_or(0, |id| crc32fast::hash(super::place(model, id).as_bytes()));
        Site {
            model,
            state: transition.map(|it| it.state),
            span: transition.map(|it| it.span).unwrap_or_default(),
            rng: Rng::with_seed(seed.into()),
            drafts: Vec::new(),
        }
    }

    /// With several machines, each one's states are a fixed range, so none can be added.
    fn extra_state(&self, site: &mut Site<'_>, way_in: Pc, is_shared: bool) -> Option<()> {
        let machine = &self.model.machine;
        let state = match machine.code[way_in.index()] {
            _ if machine.has_members() => return None,
            Op::Goto(state) => StateId(state),
            Op::Stay if !is_shared => site.state?,
            _ => return None,
        };
        let handler = TransitionId::new(site.rng.choice(self.handlers[state.index()].clone())?);
        let mut inner = self.site(Some(handler));
        body(machine, self.model.transition(handler).entry).into_iter().for_each(|pc| inner.op(pc));
        inner.drafts.retain(|it| matches!(it.kind, Kind::Output | Kind::Target));
        let fault = site.rng.choice(inner.drafts)?;
        let change = format!(
            "goes to a copy of {}, in which {} {}",
            site.state_name(state),
            self.model.describe(handler),
            fault.change
        );
        site.add(Kind::Extra, site.span, change, Edit::Extra { way_in, handler, fault: fault.edit.into() });
        Some(())
    }
}

impl<'a> Site<'a> {
    fn add(&mut self, kind: Kind, span: Span, change: String, edit: Edit) {
        self.drafts.push(Draft { kind, span, change, edit });
    }

    fn replace(&mut self, kind: Kind, span: Span, change: String, pc: Pc, op: Op) {
        self.add(kind, span, change, Edit::Op(pc, op.into()));
    }

    fn shows_numbers(&self) -> bool {
        !self.model.has_secrets()
    }

    fn state_name(&self, state: StateId) -> &'a str {
        &self.model.machine.states[state.index()].name
    }

    fn op(&mut self, pc: Pc) {
        let (model, span) = (self.model, self.span);
        match &model.machine.code[pc.index()] {
            Op::Emit(emit) => self.emit(pc, emit),
            Op::Goto(state) => self.target(pc, Some(StateId(*state))),
            Op::Stay => self.target(pc, None),
            Op::Branch { condition, otherwise } => {
                for Variant { kind, change, expr } in
                    terms::of_condition(condition, "a condition", self.shows_numbers())
                {
                    self.replace(
                        kind,
                        span,
                        change,
                        pc,
                        Op::Branch { condition: expr, otherwise: *otherwise },
                    );
                }
            }
            Op::Set { target, value, bytes } => self.update(pc, target, value, *bytes),
            Op::Change { counter, amount } => {
                let name = &model.counters[counter.index()].name;
                self.add(Kind::Update, span, format!("does not change `{name}`"), Edit::Drop(pc));
                let amount = Expr::arith(Arith::Add, amount.clone(), Expr::Const(1));
                let change = format!("leaves `{name}` one too high");
                self.replace(Kind::Constant, span, change, pc, Op::Change { counter: *counter, amount });
            }
            Op::Raise(signal) => {
                let change = format!("does not raise {}", model.machine.signals[signal.index()]);
                self.add(Kind::Update, span, change, Edit::Drop(pc));
            }
            Op::Start { timer, delay, span } => self.timer(pc, timer, Some(delay), *span),
            Op::Stop { timer } => self.timer(pc, timer, None, span),
            _ => {}
        }
    }

    fn emit(&mut self, pc: Pc, emit: &Emit) {
        let (model, span) = (self.model, emit.span);
        let (message, with) = (model.output(emit.output), |emit| Op::Emit(Box::new(emit)));
        let name = &message.name;
        self.add(Kind::Output, span, format!("leaves out {name}"), Edit::Drop(pc));
        let is_alike = |&at: &usize| {
            let other = &model.outputs[at];
            at != emit.output.index()
                && other.scalars == message.scalars
                && !other.ignored
                && other.way == message.way
        };
        let first = self.rng.usize(..model.outputs.len());
        if let Some(other) = (first..model.outputs.len()).chain(0..first).find(is_alike) {
            let change = format!("sends {} for {name}", model.outputs[other].name);
            self.replace(
                Kind::Output,
                span,
                change,
                pc,
                with(Emit { output: OutputId::new(other), ..emit.clone() }),
            );
        }
        let names =
            message.fields.iter().flat_map(|field| std::iter::repeat_n(&field.name, field.ty.width()));
        for (at, (field, ty)) in names.zip(&message.scalars).enumerate() {
            if let FieldRule::Equal(right) = &emit.fields[at]
                && let Some(wrong) = terms::wrong_value(right, ty)
            {
                let mut emit = emit.clone();
                emit.fields[at] = FieldRule::Equal(wrong);
                self.replace(
                    Kind::Output,
                    span,
                    format!("sends {name} with a wrong `{field}`"),
                    pc,
                    with(emit),
                );
            }
        }
        let own = self.state.and_then(|state| model.machine.members.get(model.machine.member_of(state)));
        let within = emit.within.clone().or(own
            .map_or(model.machine.within, |it| it.within)
            .map(|it| [it.min, it.max].map(|it| Expr::Const(it.0.into()))));
        if let Some(within) = within.filter(|_| model.imported.is_none()) {
            let late = Emit { within: Some(too_long(&within)), ..emit.clone() };
            self.replace(Kind::Timer, span, format!("sends {name} too late"), pc, with(late));
        }
    }

    fn target(&mut self, pc: Pc, right: Option<StateId>) {
        let (machine, Some(own)) = (&self.model.machine, self.state) else { return };
        let states = match machine.has_members() {
            true => machine.members[machine.member_of(own)].states.clone(),
            false => 0..machine.states.len(),
        };
        let instead =
            right.map_or("staying".to_owned(), |state| format!("going to {}", self.state_name(state)));
        if right.is_some_and(|right| right != own) {
            self.replace(Kind::Target, self.span, format!("stays instead of {instead}"), pc, Op::Stay);
        }
        let first = self.rng.usize(states.clone());
        let mut others = (first..states.end).chain(states.start..first).map(StateId::new);
        if let Some(other) = others.find(|&other| other != own && Some(other) != right) {
            let change = format!("goes to {} instead of {instead}", self.state_name(other));
            self.replace(Kind::Target, self.span, change, pc, Op::Goto(other.0));
        }
    }

    fn update(&mut self, pc: Pc, target: &Target, value: &Expr, bytes: bool) {
        let (machine, register) =
            (&self.model.machine, target.registers().first().copied().unwrap_or(Reg(u32::MAX)));
        let mut names =
            machine.named_variables.iter().flat_map(|it| std::iter::repeat_n(&it.name, it.ty.width()));
        let (Some(name), Some(ty)) = (names.nth(register.index()), machine.variables.get(register.index()))
        else {
            return;
        };
        self.add(Kind::Update, self.span, format!("does not set `{name}`"), Edit::Drop(pc));
        let (what, shows_numbers) = (format!("the new value of `{name}`"), self.shows_numbers());
        let variants = match value.constant() {
            Some(_) => Vec::from_iter(terms::wrong_value(value, ty).map(|expr| Variant {
                kind: Kind::Constant,
                change: format!("gives `{name}` a wrong value"),
                expr,
            })),
            None => terms::of_parts(value, &what, shows_numbers),
        };
        for Variant { kind, change, expr } in variants {
            // The model's own value needs no check where it is known to fit.
            let value = if bytes { expr } else { expr.checked(Rule::Fits(ty.range()), self.span) };
            self.replace(kind, self.span, change, pc, Op::Set { target: target.clone(), value, bytes });
        }
    }

    fn timer(&mut self, pc: Pc, timer: &Expr, delay: Option<&[Expr; 2]>, span: Span) {
        let declared = timer.constant().map(|index| &self.model.machine.timers[index as usize]);
        if declared.is_some_and(|it| it.is_window) {
            return;
        }
        let name = declared.map_or("a timer".to_owned(), |it| format!("`{}`", it.name));
        let verb = if delay.is_some() { "start" } else { "stop" };
        self.add(Kind::Timer, span, format!("does not {verb} {name}"), Edit::Drop(pc));
        let Some(delay) = delay else { return };
        let half = Expr::arith(Arith::Div, delay[0].clone(), Expr::Const(2));
        for (how, delay) in [("half as long", [half.clone(), half]), ("over twice as long", too_long(delay))]
        {
            let start = Op::Start { timer: timer.clone(), delay: delay.into(), span };
            self.replace(Kind::Timer, span, format!("lets {name} run {how}"), pc, start);
        }
    }
}

fn too_long([_, longest]: &[Expr; 2]) -> [Expr; 2] {
    let twice = Expr::arith(Arith::Mul, longest.clone(), Expr::Const(2));
    let late = Expr::arith(Arith::Add, twice, Expr::Const(LATENESS.0.into()));
    [late.clone(), late]
}
