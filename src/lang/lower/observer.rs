//! Properties and purposes: machines that only watch events.

use super::body::Body;
use super::names::Binding;
use super::stmt::Flow;
use super::{Lowered, Lowerer, Typed};
use crate::lang::ast::{self, Handler, Name, Pattern, Stmt, StmtKind};
use crate::model::{
    Conclusion, Diagnostic, Event, Expr, InputId, Observer, ObserverState, Op, OutputId, Reaction, TimerId,
    Type,
};

/// The observer being lowered.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    states: &'a [ast::State],
    /// What it may conclude. The first is what it exists for.
    conclusions: &'static [Conclusion],
}

impl Observed<'_> {
    fn kind(self) -> &'static str {
        if self.conclusions[0] == Conclusion::Violate { "property" } else { "purpose" }
    }
}

/// A name for a timer's place in its array, and that place.
type Index<'a> = (&'a Name, usize);

impl<'a> Lowerer<'a> {
    pub(super) fn observer(
        &mut self,
        written: &'a ast::Machine,
        conclusions: &'static [Conclusion],
    ) -> Lowered<Observer> {
        let (observed, errors) = (Observed { states: &written.states, conclusions }, self.errors.len());
        // Variables and timers are declared as a machine's are, and collected from there.
        let device = std::mem::take(&mut self.model.machine);
        let (states, body) = self.in_body(Body { observed: Some(observed), ..Body::default() }, |this| {
            this.observer_states(written, observed)
        });
        let own = std::mem::replace(&mut self.model.machine, device);
        let goal = Op::Goto(written.states.len() as u32);
        if self.errors.len() == errors && !body.code.contains(&goal) {
            let (kind, keyword) = (observed.kind(), conclusions[0].keyword());
            return self
                .fail(written.name.span, format!("this {kind} has no `{keyword};`, so it says nothing"));
        }
        Ok(Observer {
            name: written.name.text.clone(),
            variables: own.variables,
            named_variables: own.named_variables,
            register_count: body.register_count,
            timers: own.timers,
            states,
            code: body.code,
            span: written.name.span,
        })
    }

    fn observer_states(&mut self, written: &'a ast::Machine, observed: Observed<'a>) -> Vec<ObserverState> {
        self.reject_machine_parts(written, observed.kind());
        for variable in &written.variables {
            let place = self.variable(&variable.0, "");
            self.initialise(variable, place);
        }
        for timer in &written.timers {
            let timers = self.declare_timers(timer);
            self.bind(&timer.name, timers);
        }
        let _ = self.block(&written.init, false);
        self.body.push(Op::Goto(0));
        let state =
            |name: &str, conclusion| ObserverState { name: name.to_owned(), rules: Vec::new(), conclusion };
        let mut states: Vec<_> = written.states.iter().map(|it| state(&it.name.text, None)).collect();
        for (state, written) in states.iter_mut().zip(&written.states) {
            state.rules = self.reactions(&written.handlers, observed.kind());
        }
        for (names, handlers) in &written.shared {
            let (rules, is_all) =
                (self.reactions(handlers, observed.kind()), names.iter().any(|it| it.text == "_"));
            let named =
                self.each(names.iter().filter(|_| !is_all), |this, it| this.observer_state(it, observed));
            let size = rules.iter().map(|it| it.guard.cost() + 1).sum();
            let (Ok(named), Ok(())) = (named, self.spend_on_copies(size, states.len(), names[0].span)) else {
                continue;
            };
            let sharing = states.iter_mut().enumerate().filter(|(index, _)| is_all || named.contains(index));
            sharing.for_each(|(_, state)| state.rules.extend_from_slice(&rules));
        }
        states.extend(observed.conclusions.iter().map(|it| state(it.keyword(), Some(*it))));
        states
    }

    fn reject_machine_parts(&mut self, written: &ast::Machine, kind: &str) {
        self.reject_repeats(written.states.iter().map(|state| &state.name));
        if written.states.is_empty() {
            let _: Lowered<()> = self.fail(written.name.span, format!("a {kind} needs at least one state"));
        }
        if written.within.is_some() {
            let error = Diagnostic::error(format!("a {kind} has no `within`")).at(written.name.span);
            self.report(error.help("give it a `timer`, and conclude when that expires"));
        }
        for window in written.states.iter().filter_map(|state| state.quiescence.as_ref()) {
            let _: Lowered<()> = self.fail(window.span, "only a machine's state sets the quiescence window");
        }
    }

    fn observer_state(&mut self, name: &Name, observed: Observed<'_>) -> Lowered<usize> {
        let names = observed.states.iter().map(|state| &state.name.text);
        names
            .clone()
            .position(|it| *it == name.text)
            .ok_or_else(|| self.unknown("state", name, names.collect()))
    }

    fn reactions(&mut self, handlers: &'a [Handler], kind: &str) -> Vec<Reaction> {
        let reactions = self.each(handlers, |this, handler| {
            if let Some(tag) = handler.tags.first() {
                return this.fail(tag.span, format!("the handlers of a {kind} take no tags"));
            }
            let ast::Trigger::On(patterns) = &handler.trigger else {
                let error = Diagnostic::error(format!("a {kind} moves only `on` an event")).at(handler.span);
                return Err(
                    this.report(error.help("test the condition with `if` where its variables change"))
                );
            };
            let by_pattern = this.each(patterns, |this, pattern| {
                let events = this.events_or_expiries(pattern)?;
                this.each(events, |this, (event, index)| this.reaction(handler, pattern, event, index))
            })?;
            Ok(by_pattern.concat())
        });
        reactions.unwrap_or_default().concat()
    }

    /// Each event, and for `on t[i]` the name with the value that it stands for there.
    fn events_or_expiries(&mut self, pattern: &'a Pattern) -> Lowered<Vec<(Event, Option<Index<'a>>)>> {
        let Some(Binding::Timers(timers)) = self.local(&pattern.name).transpose()? else {
            return Ok(self.events(pattern)?.into_iter().map(|event| (event, None)).collect());
        };
        if let (Some(count), Some(name)) =
            (timers.count, pattern.index.as_ref().and_then(|it| self.new_name(it)))
        {
            let timer = |index| Event::Timer(TimerId::new(timers.first.index() + index));
            return Ok((0..count).map(|index| (timer(index), Some((name, index)))).collect());
        }
        match self.timer_number(&pattern.name, &timers, pattern.index.as_ref())?.constant() {
            Some(number) => Ok(vec![(Event::Timer(TimerId(number as u32)), None)]),
            None => self.fail(pattern.name.span, "the index must be a constant or a new name"),
        }
    }

    fn reaction(
        &mut self,
        written: &'a Handler,
        pattern: &'a Pattern,
        event: Event,
        index: Option<(&'a Name, usize)>,
    ) -> Lowered<Reaction> {
        self.scoped(|this| {
            if let Some((name, index)) = index {
                this.bind(name, Ok(Binding::Value(Typed::literal(index as _))));
            }
            let (guard, entry) =
                (this.event_guard(event, pattern, written.guard.as_ref())?, this.body.here());
            this.switched(guard == Expr::FALSE, |this| this.block(&written.body, false))?;
            this.body.push(Op::Stay);
            let width = event.message(&this.model).map_or(0, |message| message.scalars.len());
            Ok(Reaction { event, width, guard, entry, span: written.span })
        })
    }

    /// Names the event's fields, in the next free registers.
    pub(super) fn event_guard(
        &mut self,
        event: Event,
        pattern: &'a Pattern,
        guard: Option<&ast::Expr>,
    ) -> Lowered<Expr> {
        let fields = event.message(&self.model).into_iter().flat_map(|message| &message.fields);
        let types: Vec<Type> = fields.map(|field| field.ty.clone()).collect();
        let matches = self.bind_typed(&types, pattern)?;
        Ok(matches.and(guard.map_or(Ok(Expr::TRUE), |guard| self.condition(guard))?))
    }

    /// The messages or the silence that a pattern names.
    pub(super) fn events(&mut self, pattern: &Pattern) -> Lowered<Vec<Event>> {
        if let Some(index) = &pattern.index {
            return self.fail(index.span, "only a timer takes an index");
        }
        let (name, is_input) = (&pattern.name, pattern.direction.as_ref().map(|it| it.text == "input"));
        let is_declared = [true, false].map(|way| self.message_ids.contains_key(&(way, name.text.clone())));
        let is_input = match (name.text.as_str(), is_input, is_declared) {
            ("_", ..) => return Ok(self.all_messages(is_input)),
            ("delta", None, [false, false]) => return Ok(vec![Event::Delta]),
            ("tick", None, [false, false]) => return Ok(vec![Event::Tick]),
            ("malformed", _, [false, false]) if let Some(input) = self.model.malformed => {
                return Ok(vec![Event::Input(input)]);
            }
            (_, Some(is_input), _) => is_input,
            (text, None, [true, true]) => {
                let error =
                    Diagnostic::error(format!("`{text}` is both an input and an output")).at(name.span);
                return Err(self.report(error.help(format!("write `input {text}` or `output {text}`"))));
            }
            (_, None, [is_input, is_output]) if is_input || is_output => is_input,
            _ => return Err(self.unknown_event(name)),
        };
        let index = self.message(name, is_input)?;
        if is_input {
            return Ok(vec![Event::Input(InputId::new(index))]);
        }
        if self.model.outputs[index].ignored {
            return self.fail(name.span, format!("`{}` is ignored, so it is no event", name.text));
        }
        Ok(vec![Event::Output(OutputId::new(index))])
    }

    fn all_messages(&self, is_input: Option<bool>) -> Vec<Event> {
        let inputs = (0..self.model.inputs.len()).map(|it| Event::Input(InputId::new(it)));
        let outputs = self.model.outputs.iter().enumerate().filter(|(_, output)| !output.ignored);
        let outputs = outputs.map(|(it, _)| Event::Output(OutputId::new(it)));
        inputs.filter(|_| is_input != Some(false)).chain(outputs.filter(|_| is_input != Some(true))).collect()
    }

    fn unknown_event(&mut self, name: &Name) -> crate::lang::Reported {
        if self.model.refinements.iter().any(|it| it.name == name.text) {
            let error = Diagnostic::error(format!("`{}` is a refinement, not an event", name.text));
            return self.report(error.at(name.span).help("name the inputs that it is made of"));
        }
        if matches!(self.local(name), Some(Ok(Binding::Timers(_)))) {
            let error = Diagnostic::error(format!("the expiry of `{}` cannot be observed", name.text));
            return self.report(error.at(name.span).help("name the output that it causes"));
        }
        let messages = self.model.inputs.iter().chain(&self.model.outputs).map(|it| it.name.clone());
        let known = messages.chain(self.timer_names()).chain(["delta", "tick"].map(str::to_owned)).collect();
        self.unknown("event", name, known)
    }

    pub(super) fn reject_output_pattern(&mut self, pattern: &Pattern) -> Lowered<()> {
        match &pattern.direction {
            Some(direction) if direction.text == "output" => self
                .fail(direction.span, "a machine emits outputs; only observers and directives react to them"),
            _ => Ok(()),
        }
    }

    /// Lowers the statements that mean something else in an observer, or that stand only there.
    pub(super) fn observer_stmt(&mut self, stmt: &Stmt) -> Option<Lowered<Flow>> {
        let concluded = Conclusion::ALL
            .into_iter()
            .find(|it| matches!(&stmt.kind, StmtKind::Expr(word) if word.is_word(it.keyword())))
            .filter(|_| self.body.result.is_none());
        let Some(observed) = self.body.observed else {
            return concluded.map(|it| self.misplaced(it, stmt));
        };
        let state = match (&stmt.kind, concluded) {
            (_, Some(concluded)) => match observed.conclusions.iter().position(|it| *it == concluded) {
                Some(position) => Ok(observed.states.len() + position),
                None => return Some(self.misplaced(concluded, stmt)),
            },
            (StmtKind::Goto(name), _) => self.observer_state(name, observed),
            (StmtKind::Start { .. }, _) => return self.observer_start(stmt),
            (
                StmtKind::Let { .. } | StmtKind::Assign { .. } | StmtKind::If { .. } | StmtKind::For { .. },
                _,
            )
            | (StmtKind::Stop(_) | StmtKind::Expr(_) | StmtKind::Return(_), _) => return None,
            _ => {
                let error = Diagnostic::error(format!("a {} only watches", observed.kind())).at(stmt.span);
                Err(self.report(error.note("it can compute, start and stop its timers, `goto` and conclude")))
            }
        };
        Some(state.map(|state| {
            self.body.push(Op::Goto(state as u32));
            Flow::Leaves
        }))
    }

    fn observer_start(&mut self, stmt: &Stmt) -> Option<Lowered<Flow>> {
        let StmtKind::Start { timer, delay } = &stmt.kind else { return None };
        let started = self.start(timer, delay.as_ref(), stmt.span);
        if std::mem::take(&mut self.model.machine.measures_timers) {
            return Some(self.fail(stmt.span, "only a machine can use `elapsed`"));
        }
        Some(started.map(|()| Flow::Continues))
    }

    fn misplaced(&mut self, conclusion: Conclusion, stmt: &Stmt) -> Lowered<Flow> {
        let kind = if conclusion == Conclusion::Violate { "property" } else { "purpose" };
        self.fail(stmt.span, format!("`{}` stands only in a {kind}", conclusion.keyword()))
    }
}
