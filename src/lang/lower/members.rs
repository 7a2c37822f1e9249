//! Several machines in a session: their signals, and what each can see of the others.

use super::names::{Binding, Place};
use super::{Lowered, Lowerer, Typed};
use crate::lang::ast::{self, ExprKind, Item, Name};
use crate::model::{Compare, Diagnostic, EnumType, Expr, Field, Member, Op, SignalId, Span, Type, Value};
use crate::time::Nanos;

/// What can be read of a machine from outside it.
pub struct Outside<'a> {
    pub written: &'a ast::Machine,
    /// Its state, unless it is the only machine.
    pub state: Option<Typed>,
    pub variables: Vec<(&'a Name, Lowered<Typed>)>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn signals(&mut self, items: &'a [Item]) {
        let declared =
            items.iter().filter_map(|it| if let Item::Signals(names) = it { Some(names) } else { None });
        self.reject_repeats(declared.clone().flatten());
        for name in declared.flatten() {
            if self.message_ids.contains_key(&(true, name.text.clone())) {
                let _: Lowered<()> = self.fail(name.span, format!("`{}` is an input already", name.text));
            }
            self.signal_ids.insert(&name.text, SignalId::new(self.model.machine.signals.len()));
            self.model.machine.signals.push(name.text.clone());
        }
    }

    pub(super) fn raise(&mut self, name: &Name) -> Lowered<()> {
        let Some(&signal) = self.signal_ids.get(name.text.as_str()) else {
            let known = self.model.machine.signals.iter().map(String::as_str);
            let error = Diagnostic::error(format!("unknown signal: `{}`", name.text)).at(name.span);
            let error =
                error.help(format!("declare it with `signal {};`", name.text)).suggest(&name.text, known);
            return Err(self.report(error));
        };
        self.body.push(Op::Raise(signal));
        Ok(())
    }

    /// Lowers machines side by side. All variables come first, since any handler may read them.
    pub(super) fn members(&mut self, all: &[&'a ast::Machine]) {
        self.reject_repeats(all.iter().map(|it| &it.name));
        let places: Vec<_> = all.iter().map(|written| self.declare_member(written)).collect();
        let mut first_local = self.model.machine.variables.len() + self.widest_input();
        for (index, (written, places)) in all.iter().zip(places).enumerate() {
            (self.member, self.first_local) = (Some(index), first_local);
            let first_timer = self.model.machine.timers.len();
            self.model.machine.members[index].init = self.body.here();
            let within = self.scoped(|this| this.machine(written, places));
            let (end, machine) = (self.body.register_count.max(first_local), &mut self.model.machine);
            let member = &mut machine.members[index];
            member.within = within;
            (member.locals, member.timers) = (first_local..end, first_timer..machine.timers.len());
            for timer in &mut machine.timers[first_timer..] {
                timer.name = format!("{}.{}", member.name, timer.name);
            }
            for state in &mut machine.states[member.states.clone()] {
                state.name = format!("{}.{}", member.name, state.name);
            }
            first_local = end;
        }
        (self.member, self.first_local) = (None, 0);
        self.body.register_count = first_local;
        self.finish_machine();
        self.bind_unambiguous_variables();
        if self.errors.is_empty()
            && let Err(error) = self.model.composed(Nanos::ZERO)
        {
            self.report(error);
        }
    }

    fn declare_member(&mut self, written: &'a ast::Machine) -> Vec<Lowered<Place>> {
        let (name, machine) = (&written.name, &self.model.machine);
        let (first, first_state) =
            (machine.variables.len(), machine.members.last().map_or(0, |it| it.states.end));
        let variants = written.states.iter().zip(0..).map(|(it, value)| (it.name.text.clone(), value));
        let mut variants: Vec<(String, Value)> = variants.collect();
        variants.resize(variants.len().max(1), Default::default());
        let ty = Type::Enum(EnumType { name: name.text.clone(), bits: 32, variants }.into());
        let state =
            self.add_variable(Field { name: name.text.clone(), ty }, name.span).ok().map(|it| it.read());
        let places: Vec<_> =
            written.variables.iter().map(|(it, _)| self.variable(it, &format!("{}.", name.text))).collect();
        self.expose(written, state, &places);
        self.model.machine.members.push(Member {
            name: name.text.clone(),
            states: first_state..first_state + written.states.len(),
            variables: first..self.model.machine.variables.len(),
            span: name.span,
            ..Member::default()
        });
        places
    }

    pub(super) fn expose(
        &mut self,
        written: &'a ast::Machine,
        state: Option<Typed>,
        places: &[Lowered<Place>],
    ) {
        let values = places.iter().map(|place| place.as_ref().map(|it| it.read()).map_err(|it| *it));
        let variables = written.variables.iter().map(|(field, _)| &field.name).zip(values).collect();
        self.outsides.push(Outside { written, state, variables });
    }

    /// Directives, which belong to no machine, can name these alone.
    fn bind_unambiguous_variables(&mut self) {
        let mut all: Vec<_> = self.outsides.iter().flat_map(|it| it.variables.clone()).collect();
        all.sort_by_key(|(name, _)| &name.text);
        for same in all.chunk_by(|a, b| a.0.text == b.0.text) {
            if let [(name, value)] = same {
                self.bind(name, value.clone().map(Binding::Value));
            }
        }
    }

    /// The machine that an expression names. Any other meaning of the name comes first.
    fn machine_named(&self, expr: &ast::Expr) -> Option<usize> {
        let name = expr.as_name().filter(|it| self.body.observed.is_none() && self.local(it).is_none())?;
        let is_value = matches!(
            self.declared.get(name.text.as_str()),
            Some((_, Item::Const { .. } | Item::Table { .. }))
        );
        self.outsides.iter().position(|it| !is_value && it.written.name.text == name.text)
    }

    /// `M`, `M.variable`, `M in State` or `M in {A, B}`, if that is what `expr` is.
    pub(super) fn of_machine(&mut self, expr: &ast::Expr, hint: Option<&Type>) -> Option<Lowered<Typed>> {
        let (machine, value) = match &expr.kind {
            ExprKind::Field(of, name) => {
                let machine = self.machine_named(of)?;
                (machine, self.variable_of(machine, name))
            }
            ExprKind::Binary(operator, of, states) if operator == "in" => {
                let machine = self.machine_named(of)?;
                let state = self.outsides[machine].state.clone()?;
                (machine, self.is_among(state, states))
            }
            ExprKind::Name(name) if self.enums_with(&name.text).is_empty() && !has_variant(hint, name) => {
                let machine = self.machine_named(expr)?;
                (machine, Ok(self.outsides[machine].state.clone()?))
            }
            _ => return None,
        };
        Some(self.require_started(machine, expr.span).and(value))
    }

    fn require_started(&mut self, machine: usize, span: Span) -> Lowered<()> {
        if !self.body.in_init {
            return Ok(());
        }
        let text = format!("`{}` cannot be read here", self.outsides[machine].written.name.text);
        Err(self.report(Diagnostic::error(text).at(span).note("all machines start at the same time")))
    }

    fn variable_of(&mut self, machine: usize, name: &Name) -> Lowered<Typed> {
        let Outside { written, variables, .. } = &self.outsides[machine];
        if let Some((_, value)) = variables.iter().find(|(it, _)| it.text == name.text) {
            return value.clone();
        }
        let (what, known) =
            (format!("variable of `{}`", written.name.text), variables.iter().map(|&(it, _)| &it.text));
        Err(self.unknown(&what, name, known.collect()))
    }

    fn is_among(&mut self, state: Typed, written: &ast::Expr) -> Lowered<Typed> {
        let names = match &written.kind {
            ExprKind::Set(names) | ExprKind::Array(names) => &names[..],
            _ => std::slice::from_ref(written),
        };
        let Type::Enum(states) = &state.ty else { return Ok(state) };
        let differs = self.each(names, |this, written| {
            let Some(name) = written.as_name() else {
                return this.fail(written.span, "expected the name of a state");
            };
            match states.variants.iter().find(|(it, _)| *it == name.text) {
                Some((_, value)) => {
                    Ok(Expr::compare(Compare::Ne, state.scalars[0].clone(), Expr::Const(*value)))
                }
                None => {
                    let known = states.variants.iter().map(|it| &it.0).collect();
                    Err(this.unknown(&format!("state of `{}`", states.name), name, known))
                }
            }
        })?;
        Ok(Typed::scalar(Type::Bool, Expr::all(differs).negated()))
    }

    /// Why a place in another machine, as in `M.count`, cannot be assigned.
    pub(super) fn reject_foreign_place(&mut self, of: &ast::Expr, span: Span) -> Lowered<()> {
        if self.machine_named(of).is_none() {
            return Ok(());
        }
        let error = Diagnostic::error("a variable can only be read under its machine's name").at(span);
        Err(self.report(error.help("to have another machine change it, `raise` a signal")))
    }
}

fn has_variant(ty: Option<&Type>, name: &Name) -> bool {
    matches!(ty, Some(Type::Enum(it)) if it.variants.iter().any(|(variant, _)| *variant == name.text))
}
