//! Invariants, and the directives that say where tests go.

use super::names::Binding;
use super::types::common;
use super::{Lowered, Lowerer, Typed};
use crate::lang::ast::{self, Directive, ExprKind, Item, Name, Pattern};
use crate::model::{
    Choice, Compare, Conclusion, Condition, Cover, Expr, IntType, Leg, Path, Reg, Situation, Span, Type,
};

/// The values that one pattern gives to names.
type Named<'a> = Vec<(&'a Name, Typed)>;

impl<'a> Lowerer<'a> {
    pub(super) fn directives(&mut self, items: &'a [Item]) {
        let all =
            items.iter().filter_map(|item| if let Item::Directive(it) = item { Some(it) } else { None });
        self.reject_repeats(all.clone().filter_map(|it| match it {
            Directive::Property(it) | Directive::Purpose(it) => Some(&it.name),
            Directive::Cover { name, .. } => Some(name),
            _ => None,
        }));
        self.body.scene_of =
            items.iter().find_map(|item| if let Item::Machine(it) = item { Some(&it.name) } else { None });
        self.body.next_register = self.model.first_field_register().index();
        self.body.register_count = self.body.next_register + self.widest_message();
        for directive in all {
            let _ = self.scoped(|this| this.directive(directive));
        }
        self.model.directives.register_count = self.body.register_count;
    }

    fn widest_message(&self) -> usize {
        self.model.inputs.iter().chain(&self.model.outputs).map(|it| it.scalars.len()).max().unwrap_or(0)
    }

    fn directive(&mut self, written: &'a Directive) -> Lowered<()> {
        match written {
            Directive::Property(written) => {
                let property = self.observer(written, &[Conclusion::Violate])?;
                self.model.directives.properties.push(property);
            }
            Directive::Purpose(written) => {
                let purpose = self.observer(written, &[Conclusion::Accept, Conclusion::Refuse])?;
                self.model.directives.purposes.push(purpose);
            }
            Directive::Invariant(written) => {
                let invariant = self.with_counters(|this| this.state_condition(written))?;
                self.model.directives.invariants.push(invariant);
            }
            Directive::TestEnds(written) => {
                let condition = self.state_condition(written)?;
                self.model.directives.test_ends.push(condition);
            }
            Directive::Forbid(written) => {
                let mut situation = self.situation(written)?;
                self.find_kept(&mut situation, &[])?;
                self.model.directives.forbidden.push(situation);
            }
            Directive::Cover { name, situation, projection } => {
                let cover = self.cover(name, situation, projection)?;
                self.model.directives.covers.push(cover);
            }
        }
        Ok(())
    }

    fn state_condition(&mut self, written: &ast::Expr) -> Lowered<Condition> {
        Ok(Condition { holds: self.condition(written)?, span: written.span })
    }

    /// Lets `lower` read the counters as values, which only a search that knows all sessions can do.
    fn with_counters<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.body.scope.clone();
        for (_, binding) in &mut self.body.scope {
            if let Ok(Binding::Counter(id)) = *binding {
                let range = self.model.counters[id.index()].range;
                let ty = Type::Int(IntType { range, ..IntType::new(64, range.min < 0) });
                let register = Reg(self.model.first_counter_register().0 + id.0);
                *binding = Ok(Binding::Value(Typed::scalar(ty, Expr::Reg(register))));
            }
        }
        let result = lower(self);
        self.body.scope = before;
        result
    }

    /// `Machine in State`, if that is what `written` is.
    pub(super) fn in_state(&mut self, written: &ast::Expr) -> Option<Lowered<Typed>> {
        let ExprKind::Binary(operator, machine, states) = &written.kind else { return None };
        if operator != "in" || !machine.is_word(&self.body.scene_of?.text) {
            return None;
        }
        let states =
            if let ExprKind::Set(states) = &states.kind { states } else { std::slice::from_ref(&**states) };
        let differs = self.each(states, |this, state| {
            let Some(name) = state.as_name() else {
                return this.fail(state.span, "expected the name of a state");
            };
            let state = Expr::Const(this.state(name)?.0.into());
            Ok(Expr::compare(Compare::Ne, Expr::Reg(this.model.state_register()), state))
        });
        Some(differs.map(|differs| Typed::scalar(Type::Bool, Expr::all(differs).negated())))
    }

    fn cover(&mut self, name: &Name, situation: &'a ast::Situation, values: &[ast::Expr]) -> Lowered<Cover> {
        let mut situation = self.situation(situation)?;
        let values = self.each(values, |this, written| match this.expr(written, None)? {
            value if value.ty.scalars().iter().any(Type::is_bytes) => this
                .fail(written.span, "a task cannot be told by bytes or text; take their `len()` or one byte"),
            value => Ok(value),
        })?;
        let types = values.iter().map(|value| value.ty.clone()).collect();
        let projection: Vec<Expr> = values.into_iter().flat_map(|value| value.scalars).collect();
        self.find_kept(&mut situation, &projection)?;
        Ok(Cover { name: name.text.clone(), situation, projection, types, is_secret: false, span: name.span })
    }

    /// Leaves the names that a path binds in scope.
    fn situation(&mut self, written: &'a ast::Situation) -> Lowered<Situation> {
        let (legs, span) = match written {
            ast::Situation::State(condition) => return self.state_condition(condition).map(Situation::State),
            ast::Situation::Path(legs, span) => (legs, *span),
        };
        self.body.next_register += self.widest_message();
        let legs = legs.iter().map(|(patterns, guard)| self.leg(patterns, guard.as_ref(), span));
        Ok(Situation::Path(Path { legs: legs.collect::<Lowered<_>>()?, span }))
    }

    /// A name outlasts its leg if every pattern of the leg binds it.
    fn leg(&mut self, patterns: &'a [Pattern], guard: Option<&ast::Expr>, span: Span) -> Lowered<Leg> {
        let choices = self.each(patterns, |this, pattern| {
            let events = this.events(pattern)?;
            this.each(events, |this, event| this.choice_of(event, pattern, guard))
        })?;
        let (mut choices, named): (Vec<Choice>, Vec<Named<'a>>) = choices.into_iter().flatten().unzip();
        for (name, first) in named.first().into_iter().flatten() {
            let of =
                |named: &Named<'a>| named.iter().find(|it| it.0.text == name.text).map(|it| it.1.clone());
            let Some(values) = named.iter().map(of).collect::<Option<Vec<Typed>>>() else { continue };
            let Some(ty) = values.iter().try_fold(first.ty.clone(), |ty, it| common(&ty, &it.ty)) else {
                continue;
            };
            let place = self.allocate(&ty, span)?;
            for (choice, value) in choices.iter_mut().zip(values) {
                let scalars = place.targets.iter().zip(value.scalars).zip(ty.scalars());
                choice
                    .bindings
                    .extend(scalars.map(|((to, value), ty)| (to.registers()[0], value, ty.is_bytes())));
            }
            self.bind(name, Ok(Binding::Value(place.read())));
        }
        Ok(Leg { choices, kept: Vec::new() })
    }

    fn choice_of(
        &mut self,
        event: crate::model::Event,
        pattern: &'a Pattern,
        guard: Option<&ast::Expr>,
    ) -> Lowered<(Choice, Named<'a>)> {
        self.scoped(|this| {
            let outer = this.body.scope.len();
            this.body.next_register = this.model.first_field_register().index();
            let guard = this.event_guard(event, pattern, guard)?;
            let named = this.body.scope[outer..].iter().filter_map(|(name, binding)| match binding {
                Ok(Binding::Value(value)) => Some((*name, value.clone())),
                _ => None,
            });
            Ok((Choice { event, guard, bindings: Vec::new() }, named.collect()))
        })
    }

    /// Works out what each leg must hand on, so that partial matches which differ in nothing else are one.
    fn find_kept(&mut self, situation: &mut Situation, projection: &[Expr]) -> Lowered<()> {
        let Situation::Path(Path { legs, span }) = situation else { return Ok(()) };
        for index in 0..legs.len() - 1 {
            let (done, to_come) = legs.split_at_mut(index + 1);
            let later = to_come.iter().flat_map(|leg| &leg.choices).map(|it| &it.guard).chain(projection);
            let bound = done.iter().filter_map(|leg| leg.choices.first()).flat_map(|it| &it.bindings);
            let kept: Vec<_> =
                bound.filter(|(reg, ..)| later.clone().any(|it| it.reads(&|it| it == *reg))).collect();
            if kept.iter().any(|(.., is_bytes)| *is_bytes) {
                return self.fail(*span, "a path cannot carry bytes or text past a `then`; a `purpose` can");
            }
            let kept = kept.iter().map(|(reg, ..)| *reg).collect();
            done[index].kept = kept;
        }
        Ok(())
    }
}
