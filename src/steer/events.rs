//! What a walker's events do to the observers and paths, and which finds they make.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::facts::{self, Registers};
use super::frame::{Frame, Renaming};
use super::search::Search;
use super::walker::{Claim, FEW, Owner, Partial, Walker};
use super::{BRINK, Goal, Key, VIOLATION};
use crate::model::{
    Compare, Conclusion, Cover, Evaluator, Event, Expr, Op, Path, Pc, Reg, Situation, Store, Type, Value,
};

/// The most valuations of a projection that are all tried, and how many are drawn of more.
const MOST_VALUATIONS: Value = 1 << 16;
const SAMPLES: usize = 4;

impl<'s> Search<'s> {
    /// The forbidden paths, then that of the cover.
    fn paths(&self) -> impl Iterator<Item = (usize, &'s Path, Option<&'s Cover>)> + use<'s> {
        let forbidden = self.graph.model.directives.forbidden.iter().map(|it| (it, None));
        let all = forbidden.chain(self.cover().map(|it| (&it.situation, Some(it)))).enumerate();
        all.filter_map(|(at, (it, cover))| Some((at, it.path()?, cover)))
    }

    pub(super) fn cover(&self) -> Option<&'s Cover> {
        if let Goal::Cover(at) = self.quest.goal {
            Some(&self.graph.model.directives.covers[at])
        } else {
            None
        }
    }

    pub(super) fn heeds(&self, walker: &Walker, event: Event) -> bool {
        let mut states =
            self.observers.iter().zip(&walker.states).filter_map(|(it, at)| it.states.get((*at)? as usize));
        states.any(|it| it.rules.iter().any(|rule| rule.event == event))
            || self.paths().any(|it| it.1.heeds(event))
    }

    /// The ways that go on after an event.
    pub(super) fn see(&mut self, walker: Walker, event: Event, fields: &[Expr]) -> Vec<Walker> {
        let mut ways = vec![walker];
        let (forbidden, covered): (Vec<_>, Vec<_>) =
            self.paths().filter(|it| it.1.heeds(event)).partition(|it| it.2.is_none());
        for path in forbidden {
            ways = ways.into_iter().flat_map(|walker| self.follow(walker, path, event, fields)).collect();
        }
        for owner in 1..=self.observers.len() {
            ways = ways.into_iter().flat_map(|walker| self.show(walker, owner, event, fields)).collect();
        }
        for path in covered {
            ways = ways.into_iter().flat_map(|walker| self.follow(walker, path, event, fields)).collect();
        }
        ways
    }

    /// Steps one observer. A way on which it concludes goes no further.
    pub(super) fn show(
        &mut self,
        walker: Walker,
        owner: Owner,
        event: Event,
        fields: &[Expr],
    ) -> Vec<Walker> {
        let (mut open, is_focus) = (Vec::new(), self.quest.focus() == Some(owner));
        for (walker, conclusion) in self.react(walker, owner, event, fields) {
            match conclusion {
                None => open.push(walker),
                Some((Conclusion::Violate, at)) if is_focus => {
                    open.extend(self.claim(walker, Claim::Find(Key::from_slice(&[VIOLATION, at.0.into()]))))
                }
                Some((Conclusion::Violate, _)) => self.has_avoided = true,
                Some((Conclusion::Accept, _)) => open.extend(self.claim(walker, Claim::Find(Key::new()))),
                Some((Conclusion::Refuse, _)) => {}
            }
        }
        open
    }

    /// Each way, with the conclusion that it has come to and the place of that in the code.
    fn react(
        &mut self,
        walker: Walker,
        owner: Owner,
        event: Event,
        fields: &[Expr],
    ) -> Vec<(Walker, Option<(Conclusion, Pc)>)> {
        let (observer, state) = (self.observers[owner - 1], walker.states[owner - 1]);
        let rules =
            state.iter().flat_map(|&it| &observer.states[it as usize].rules).filter(|it| it.event == event);
        let (mut rest, mut work) = (vec![walker], Vec::new());
        for rule in rules {
            rest.iter_mut().for_each(|walker| walker.frames[owner].set_all(observer.variables.len(), fields));
            for (walker, holds) in self.test_each(std::mem::take(&mut rest), owner, &rule.guard) {
                if holds { work.push((walker, rule.entry)) } else { rest.push(walker) }
            }
        }
        let mut ways: Vec<_> = rest.into_iter().map(|walker| (walker, None)).collect();
        ways.extend(self.run_observer(owner, work));
        ways
    }

    pub(super) fn run_observer(
        &mut self,
        owner: Owner,
        mut work: Vec<(Walker, Pc)>,
    ) -> Vec<(Walker, Option<(Conclusion, Pc)>)> {
        let (observer, mut ways) = (self.observers[owner - 1], Vec::new());
        while let Some((mut walker, pc)) = work.pop().filter(|_| !self.is_over()) {
            let Some(pc) = walker.frames[owner].run_plain(&observer.code, pc) else { continue };
            match &observer.code[pc.index()] {
                Op::Stay => ways.push((walker, None)),
                Op::Goto(state) => {
                    walker.states[owner - 1] = Some(*state);
                    ways.push((walker, observer.states[*state as usize].conclusion.map(|it| (it, pc))));
                }
                op => self.compute(walker, owner, op, pc, &mut work),
            }
        }
        ways
    }

    /// Finds whether one wrong output, or a silence in the place of the right one, would violate the property here.
    pub(super) fn try_brinks(&mut self, walker: &Walker) {
        let (Goal::Violation(_), Some(&Some(state))) = (self.quest.goal, walker.states.first()) else {
            return;
        };
        for (index, &event) in self.quest.reach.fatal_events(state).iter().enumerate() {
            let key = [BRINK, state.into(), index as Value, walker.transition.map_or(-1, |it| it.0.into())];
            let is_stopped = |timer| walker.timers.iter().all(|it| (it.owner, it.timer) != (1, timer));
            if !self.wants(&key) || matches!(event, Event::Timer(timer) if is_stopped(timer)) {
                continue;
            }
            let (mut walker, message) = (walker.clone(), event.message(&self.graph.model));
            let fields: Vec<Expr> =
                message.iter().flat_map(|it| &it.scalars).map(|ty| walker.unknown(ty, false)).collect();
            self.effort.moves += 1;
            if let Some((walker, _)) = self.react(walker, 1, event, &fields).iter().find(|it| it.1.is_some())
            {
                self.find(walker, &key);
            }
        }
    }

    /// The registers that directives read.
    fn scene(&self, walker: &Walker) -> Frame {
        let (model, own) = (&self.graph.model, &walker.frames[0]);
        let count = model.machine.variables.len();
        let mut scene = Frame::of(&own.store, count, model.directives.register_count);
        scene.symbolic.extend(own.symbolic.iter().filter(|it| it.0.index() < count).cloned());
        scene.store.values[model.state_register().index()] = self.graph.node(walker.node).state.0.into();
        scene
    }

    /// A forbidden path keeps all its partial matches. A cover's keeps one, and the walker forks instead.
    fn follow(
        &mut self,
        walker: Walker,
        (index, path, cover): (usize, &Path, Option<&Cover>),
        event: Event,
        fields: &[Expr],
    ) -> Vec<Walker> {
        if cover.is_some() && walker.claim.is_some() {
            return vec![walker];
        }
        let mut partials: Vec<Partial> =
            walker.partials.iter().filter(|it| it.path == index).cloned().collect();
        partials.extend((cover.is_none() || partials.is_empty()).then(|| Partial {
            path: index,
            leg: 0,
            kept: Vec::new(),
        }));
        let mut scene = self.scene(&walker);
        scene.set_all(self.graph.model.first_field_register().index(), fields);
        let mut ways = vec![walker];
        for partial in partials {
            for walker in std::mem::take(&mut ways) {
                ways.extend(cover.map(|_| walker.clone()));
                for (mut walker, made) in self.advance(walker, path, &partial, event, &mut scene) {
                    match (made, cover) {
                        (None, None) => ways.push(walker),
                        (Some(made), _) if partial.leg + 1 < path.legs.len() => {
                            let kept = path.legs[partial.leg].kept.iter().map(|&reg| made.get(reg)).collect();
                            let next = Partial { path: index, leg: partial.leg + 1, kept };
                            walker.partials.retain(|it| *it != next && (cover.is_none() || it.path != index));
                            let at =
                                walker.partials.partition_point(|it| (it.path, it.leg) <= (index, next.leg));
                            walker.partials.insert(at, next);
                            ways.push(walker);
                        }
                        (Some(mut made), Some(cover)) => {
                            ways.extend(self.claim_tasks(walker, cover, &mut made))
                        }
                        _ => {}
                    }
                }
            }
        }
        ways
    }

    /// Each way, with the scene after the leg if the event has made it.
    fn advance(
        &mut self,
        walker: Walker,
        path: &Path,
        partial: &Partial,
        event: Event,
        scene: &mut Frame,
    ) -> Vec<(Walker, Option<Frame>)> {
        let kept = path.legs[..partial.leg].last().into_iter().flat_map(|it| &it.kept);
        kept.zip(&partial.kept).for_each(|(reg, value)| scene.set(*reg, value.clone()));
        let (mut rest, mut ways) = (vec![walker], Vec::new());
        for choice in path.legs[partial.leg].choices.iter().filter(|it| it.event == event) {
            let Some(guard) = scene.value(&choice.guard, false) else { return Vec::new() };
            let mut made = scene.clone();
            for (reg, value, is_bytes) in &choice.bindings {
                made.set(*reg, scene.value(value, *is_bytes).unwrap_or(Expr::FALSE));
            }
            for walker in std::mem::take(&mut rest) {
                for (walker, holds) in walker.branch(guard.clone(), &mut self.effort) {
                    if holds { ways.push((walker, Some(made.clone()))) } else { rest.push(walker) }
                }
            }
        }
        ways.extend(rest.into_iter().map(|walker| (walker, None)));
        ways
    }

    /// The ways on which a walker at rest is in no forbidden state.
    pub(super) fn allowed(&mut self, walker: Walker) -> Vec<Walker> {
        let (mut scene, forbidden) = (None, &self.graph.model.directives.forbidden);
        let mut safe = Expr::TRUE;
        for condition in forbidden.iter().filter_map(Situation::state) {
            let holds = scene.get_or_insert_with(|| self.scene(&walker)).value(&condition.holds, false);
            safe = safe.and(holds.unwrap_or(Expr::TRUE).negated());
        }
        walker.assume(safe, &mut self.effort)
    }

    pub(super) fn find_tasks_of_state(&mut self, walker: &Walker) {
        let Some((cover, condition)) = self.cover().and_then(|it| Some((it, it.situation.state()?))) else {
            return;
        };
        let mut scene = self.scene(walker);
        if let Some(holds) = scene.value(&condition.holds, false).filter(|it| *it != Expr::FALSE) {
            for walker in walker.clone().assume(holds, &mut self.effort) {
                self.claim_tasks(walker, cover, &mut scene).into_iter().for_each(|it| self.rest(it));
            }
        }
    }

    fn claim_tasks(&mut self, walker: Walker, cover: &Cover, scene: &mut Frame) -> Option<Walker> {
        let values: Vec<Expr> =
            cover.projection.iter().map(|it| scene.value(it, false)).collect::<Option<_>>()?;
        match values.iter().map(Expr::constant).collect() {
            Some(task) => self.claim(walker, Claim::Find(task)),
            None => self.claim(walker, Claim::Tasks(values)),
        }
    }

    /// Returns the walker if it has to run on first.
    fn claim(&mut self, mut walker: Walker, claim: Claim) -> Option<Walker> {
        if matches!(&claim, Claim::Find(key) if !self.wants(key)) {
            return None;
        }
        walker.states.fill(None);
        walker.claim = Some(claim);
        if !self.graph.model.directives.forbidden.is_empty() {
            return Some(walker);
        }
        self.grant(&walker);
        None
    }

    pub(super) fn grant(&mut self, walker: &Walker) {
        match (&walker.claim, self.cover()) {
            (Some(Claim::Find(key)), _) => self.find(walker, key),
            (Some(Claim::Tasks(values)), Some(cover)) => {
                self.project(walker, values, &cover.types.iter().flat_map(Type::scalars).collect::<Vec<_>>())
            }
            _ => {}
        }
    }

    fn project(&mut self, walker: &Walker, values: &[Expr], types: &[Type]) {
        let values: Vec<Expr> = values.iter().map(|it| walker.facts.resolved(it.clone())).collect();
        let mut registers = Registers::new();
        values.iter().for_each(|it| facts::collect(it, &mut registers));
        let tied = walker.facts.tied(&mut registers.clone());
        let shape = walker.hash_with_facts(
            &[&values[..], &tied].concat(),
            Renaming::default(),
            &mut FixedState::default().build_hasher(),
        );
        if !self.projected.insert(shape) {
            return;
        }
        let mut store = Store::zeroed(walker.unknowns as usize);
        let count = walker.facts.valuations(&registers);
        if count <= MOST_VALUATIONS {
            self.effort.moves += count as usize / 32;
            return (0..count).for_each(|mut number| {
                for &reg in &registers {
                    let range = walker.facts.of(reg).range;
                    (store.values[reg.index()], number) =
                        (range.min + number % range.size(), number / range.size());
                }
                self.find_task(walker, &values, &registers, &mut store);
            });
        }
        // A small function of wide values: each result is tried in turn.
        if let Some(at) =
            (0..values.len()).find(|&at| !values[at].is_literal() && types[at].range().size() <= FEW)
        {
            let range = types[at].range();
            for only in (range.min..=range.max).map(Expr::Const) {
                let mut values = values.clone();
                let condition = match (std::mem::replace(&mut values[at], only.clone()), &types[at]) {
                    (value, Type::Bool) if only == Expr::TRUE => value,
                    (value, Type::Bool) => value.negated(),
                    (value, _) => Expr::compare(Compare::Eq, value, only),
                };
                walker
                    .clone()
                    .assume(condition, &mut self.effort)
                    .iter()
                    .for_each(|it| self.project(it, &values, types));
            }
            return;
        }
        (self.effort.is_exact, self.is_sampled) = (false, true);
        for _ in 0..SAMPLES {
            if let Some(mut store) = walker.facts.solve(registers.clone(), &mut self.effort.rng) {
                self.find_task(walker, &values, &registers, &mut store);
            }
        }
    }

    /// The task that the valuation in `store` gives.
    fn find_task(&mut self, walker: &Walker, values: &[Expr], registers: &[Reg], store: &mut Store) {
        let mut evaluator = Evaluator::new(store);
        let task: Key = values.iter().map(|it| evaluator.value(it)).collect();
        if evaluator.finish().is_err() || !self.wants(&task) {
            return;
        }
        let fixed = registers
            .iter()
            .map(|&reg| Expr::compare(Compare::Eq, Expr::Reg(reg), Expr::Const(store.values[reg.index()])));
        if let Some(walker) = walker.clone().assume(Expr::all(fixed.collect()), &mut self.effort).first() {
            self.find(walker, &task);
        }
    }
}
