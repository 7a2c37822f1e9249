//! The machine: its variables, states and handlers.

use super::names::{Binding, Place, Timers};
use super::stmt::Flow;
use super::{Lowered, Lowerer, Typed};
use crate::lang::Reported;
use crate::lang::ast::{self, Handler, Item, Name, Pattern};
use crate::model::{
    Diagnostic, Expr, Field, InputId, Message, Op, OutcomeId, Span, State, StateId, Tag, TagId, TimerId,
    Transition, Trigger, Type, Value,
};
use crate::time::{Delay, Nanos};

impl<'a> Lowerer<'a> {
    pub(super) fn machines(&mut self, items: &'a [Item]) {
        let all = items.iter().filter_map(|item| if let Item::Machine(it) = item { Some(it) } else { None });
        let all: Vec<&ast::Machine> = all.collect();
        let Some(&first) = all.first() else {
            let error = Diagnostic::error("the model has no machine");
            self.report(error.help("add one, as in `machine Device { state Ready { … } }`"));
            return;
        };
        if self.model.name.is_empty() {
            self.model.name.clone_from(&first.name.text);
        }
        self.signals(items);
        if all.len() > 1 || !self.signal_ids.is_empty() {
            return self.members(&all);
        }
        let places: Vec<_> = first.variables.iter().map(|(field, _)| self.variable(field, "")).collect();
        self.expose(first, None, &places);
        self.model.machine.within = self.machine(first, places);
        self.finish_machine();
    }

    /// Takes the places of the machine's variables, and gives its `within`.
    pub(super) fn machine(
        &mut self,
        written: &'a ast::Machine,
        places: Vec<Lowered<Place>>,
    ) -> Option<Delay> {
        let within = written.within.as_ref().and_then(|it| self.fixed_delay(it, written.name.span).ok());
        let first = self.model.machine.states.len();
        self.states(written);
        self.body.in_init = true;
        written.variables.iter().zip(places).for_each(|(variable, place)| self.initialise(variable, place));
        for timer in &written.timers {
            let timers = self.declare_timers(timer);
            self.bind(&timer.name, timers);
        }
        self.scoped(|this| {
            this.skip_to_own_locals();
            let _ = this.block(&written.init, false);
        });
        self.body.in_init = false;
        self.body.push(Op::Goto(first as u32));
        for (state, index) in written.states.iter().zip(first..) {
            state.handlers.iter().for_each(|handler| self.handler(handler, &[StateId::new(index)]));
        }
        for (names, handlers) in &written.shared {
            let states = self.shared_states(names, first).unwrap_or_default();
            handlers.iter().for_each(|handler| self.handler(handler, &states));
        }
        within
    }

    pub(super) fn finish_machine(&mut self) {
        let (widest_input, machine) = (self.widest_input(), &mut self.model.machine);
        machine.transitions.sort_by_key(|transition| transition.state);
        machine.register_count = self.body.register_count.max(machine.variables.len() + widest_input);
        machine.code = std::mem::take(&mut self.body.code);
    }

    pub(super) fn widest_input(&self) -> usize {
        self.model.inputs.iter().map(|input| input.scalars.len()).max().unwrap_or(0)
    }

    fn skip_to_own_locals(&mut self) {
        self.body.next_register = self.body.next_register.max(self.first_local);
    }

    fn fixed_delay(&mut self, delay: &ast::Delay, span: Span) -> Lowered<Delay> {
        match self.delay(delay, true)? {
            [Expr::Const(min), Expr::Const(max)] => {
                Ok(Delay { min: Nanos(min as i64), max: Nanos(max as i64) })
            }
            _ => self.fail(span, "a machine's `within` must be a constant"),
        }
    }

    fn states(&mut self, written: &ast::Machine) {
        self.state_ids.clear();
        self.reject_repeats(written.states.iter().map(|state| &state.name));
        if written.states.is_empty() {
            let _: Lowered<()> = self.fail(written.name.span, "a machine needs at least one state");
        }
        for ast::State { name, quiescence, .. } in &written.states {
            let quiescence = quiescence.as_ref().and_then(|it| match self.constant_duration(it) {
                Ok(Nanos::ZERO) => self.fail(it.span, "the quiescence window must be longer than zero").ok(),
                window => window.ok(),
            });
            self.state_ids.insert(name.text.clone(), StateId::new(self.model.machine.states.len()));
            self.model.machine.states.push(State {
                name: name.text.clone(),
                quiescence,
                ticks: false,
                is_optional: false,
                span: name.span,
            });
        }
    }

    pub(super) fn variable(&mut self, field: &ast::Field, prefix: &str) -> Lowered<Place> {
        let ty = self.ty(&field.ty)?;
        self.add_variable(Field { name: format!("{prefix}{}", field.name.text), ty }, field.name.span)
    }

    pub(super) fn add_variable(&mut self, field: Field, span: Span) -> Lowered<Place> {
        let scalars = field.ty.scalars();
        let bytes: Value = scalars.iter().filter(|it| it.is_bytes()).map(|it| it.range().min).sum();
        self.spend(scalars.len() + bytes as usize / 16, span)?;
        let place = self.allocate(&field.ty, span)?;
        self.model.machine.variables.extend(scalars);
        self.model.machine.named_variables.push(field);
        Ok(place)
    }

    /// Writes the code that gives a variable its first value, and brings it into scope.
    pub(super) fn initialise(
        &mut self,
        (field, value): &'a (ast::Field, Option<ast::Expr>),
        place: Lowered<Place>,
    ) {
        if let Ok(place @ Place { ty, .. }) = &place {
            let default =
                || Typed { scalars: ty.scalars().iter().map(Type::first_literal).collect(), ty: ty.clone() };
            let value = value.as_ref().and_then(|value| self.expr_as(value, ty).ok()).unwrap_or_else(default);
            self.body.store(place, value);
        }
        self.bind(&field.name, place.map(Binding::Place));
    }

    fn shared_states(&mut self, names: &[Name], first: usize) -> Lowered<Vec<StateId>> {
        if names.iter().any(|name| name.text == "_") {
            return Ok((first..self.model.machine.states.len()).map(StateId::new).collect());
        }
        let mut states = self.each(names, Self::state)?;
        states.sort();
        states.dedup();
        Ok(states)
    }

    pub(super) fn state(&mut self, name: &Name) -> Lowered<StateId> {
        match self.state_ids.get(&name.text) {
            Some(state) => Ok(*state),
            None if self.has_given_up() => Err(Reported),
            None => Err(self.unknown("state", name, self.state_ids.keys().cloned().collect())),
        }
    }

    pub(super) fn goto(&mut self, name: &Name) -> Lowered<Flow> {
        let state = self.state(name)?;
        self.model.machine.states[state.index()].is_optional |= self.body.switched_off;
        self.body.push(Op::Goto(state.0));
        Ok(Flow::Leaves)
    }

    pub(super) fn end(&mut self, outcome: Option<&Name>, span: Span) -> Lowered<Flow> {
        if self.body.in_init {
            return self.fail(span, "`init` cannot `end`, since `end` runs `init`");
        }
        let (name, outcomes) = (outcome.map_or("Ended", |name| &name.text), &mut self.model.outcomes);
        let id = self.outcome_ids.entry(name.to_owned()).or_insert_with(|| {
            outcomes.push(name.to_owned());
            OutcomeId::new(outcomes.len() - 1)
        });
        self.body.push(Op::End(*id));
        let machine = &self.model.machine;
        self.body.push(Op::Jump(self.member.map_or(machine.init, |it| machine.members[it].init)));
        Ok(Flow::Leaves)
    }

    fn tag(&mut self, name: &Name) -> TagId {
        let tags = &mut self.model.tags;
        *self.tag_ids.entry(name.text.clone()).or_insert_with(|| {
            tags.push(Tag { name: name.text.clone(), weight: 1.0 });
            TagId::new(tags.len() - 1)
        })
    }

    fn handler(&mut self, written: &'a Handler, states: &[StateId]) {
        let _ = match &written.trigger {
            ast::Trigger::When => self.transition(written, states, Trigger::When, |_| Ok(Expr::TRUE)),
            ast::Trigger::May => self.transition(written, states, Trigger::May, |_| Ok(Expr::TRUE)),
            ast::Trigger::On(patterns) => {
                self.each(patterns, |this, it| this.on(written, states, it)).map(|_| ())
            }
        };
    }

    fn on(&mut self, written: &'a Handler, states: &[StateId], pattern: &'a Pattern) -> Lowered<()> {
        let name = &pattern.name;
        self.spend(states.len(), name.span)?;
        self.reject_output_pattern(pattern)?;
        if let Some(Binding::Timers(timers)) = self.local(name).transpose()? {
            return self.on_timer(written, states, pattern, &timers);
        }
        if let Some(&signal) = self.signal_ids.get(name.text.as_str()) {
            if pattern.fields.is_some() || pattern.index.is_some() {
                return self.fail(name.span, "a signal has neither fields nor an index");
            }
            return self.transition(written, states, Trigger::Signal(signal), |_| Ok(Expr::TRUE));
        }
        let is_declared = self.message_ids.contains_key(&(true, name.text.clone()));
        let inputs = match name.text.as_str() {
            "tick" if !is_declared => return self.on_tick(written, states),
            "malformed" if !is_declared => vec![self.malformed(name.span)],
            "_" => (0..self.model.inputs.len())
                .map(InputId::new)
                .filter(|&it| Some(it) != self.model.malformed)
                .collect(),
            _ => vec![InputId::new(self.message(name, true)?)],
        };
        if let Some(index) = &pattern.index {
            return self.fail(index.span, "only a timer takes an index");
        }
        inputs.into_iter().try_for_each(|input| {
            self.transition(written, states, Trigger::Input(input), |this| this.bind_fields(input, pattern))
        })
    }

    fn malformed(&mut self, span: Span) -> InputId {
        let inputs = &mut self.model.inputs;
        *self.model.malformed.get_or_insert_with(|| {
            inputs.push(Message { name: "malformed".to_owned(), span, ..Message::default() });
            InputId::new(inputs.len() - 1)
        })
    }

    fn on_tick(&mut self, written: &Handler, states: &[StateId]) -> Lowered<()> {
        if written.guard.is_some() || !written.body.is_empty() {
            return self.fail(written.span, "`on tick {}` takes neither a guard nor a body");
        }
        states.iter().for_each(|state| self.model.machine.states[state.index()].ticks = true);
        Ok(())
    }

    /// `on t[i]` with a new name `i` stands for every timer of the array.
    fn on_timer(
        &mut self,
        written: &'a Handler,
        states: &[StateId],
        pattern: &'a Pattern,
        timers: &Timers,
    ) -> Lowered<()> {
        if pattern.fields.is_some() {
            return self.fail(pattern.name.span, "a timer has no fields");
        }
        if let (Some(count), Some(name)) =
            (timers.count, pattern.index.as_ref().and_then(|it| self.new_name(it)))
        {
            return (0..count).try_for_each(|index| {
                self.transition(
                    written,
                    states,
                    Trigger::Timer(TimerId::new(timers.first.index() + index)),
                    |this| {
                        this.bind(name, Ok(Binding::Value(Typed::literal(index as _))));
                        Ok(Expr::TRUE)
                    },
                )
            });
        }
        let Some(number) = self.timer_number(&pattern.name, timers, pattern.index.as_ref())?.constant()
        else {
            return self.fail(pattern.name.span, "the index must be a constant or a new name");
        };
        self.transition(written, states, Trigger::Timer(TimerId(number as u32)), |_| Ok(Expr::TRUE))
    }

    fn transition(
        &mut self,
        written: &'a Handler,
        states: &[StateId],
        trigger: Trigger,
        pattern: impl FnOnce(&mut Self) -> Lowered<Expr>,
    ) -> Lowered<()> {
        let tags: Vec<TagId> = written.tags.iter().map(|name| self.tag(name)).collect();
        self.spend(states.len(), written.span)?;
        self.scoped(|this| {
            let matches = pattern(this)?;
            this.skip_to_own_locals();
            let guard = written.guard.as_ref().map_or(Ok(Expr::TRUE), |guard| this.condition(guard));
            let entry = this.body.here();
            this.switched(matches!(guard, Ok(Expr::Const(0))), |this| this.block(&written.body, false))?;
            this.body.push(Op::Stay);
            let guard = matches.and(guard?);
            this.reject_unique_reads(trigger, &guard, written.span)?;
            let size = guard.cost() + tags.len() + this.body.code.len() - entry.index();
            this.spend_on_copies(size, states.len(), written.span)?;
            let in_state = |&state| Transition {
                state,
                trigger,
                guard: guard.clone(),
                entry,
                tags: tags.clone(),
                span: written.span,
            };
            this.model.machine.transitions.extend(states.iter().map(in_state));
            Ok(())
        })
    }
}
