//! The product that a search goes through: sessions, the counters that matter, one observer, and clocks.

use super::clocks::{Clocks, Timing};
use super::course::{Course, Moment};
use super::question::{self, Question};
use super::watcher::{Mind, Watcher};
use crate::model::{CounterId, Event, Expr, Fault, Observer, Span, Store, Value};
use crate::monitor::Scene;
use crate::space::{Label, Move, Pace, Rest, Space, Stepper};

/// A counter whose start is unknown begins with each of its values, if it has no more than this.
const MOST_STARTS: Value = 256;

/// What one search is about.
#[derive(Clone, Debug)]
pub struct Scope<'m> {
    pub questions: Vec<Question>,
    /// Only with one session.
    pub observer: Option<&'m Observer>,
    pub counters: Vec<CounterId>,
    pub sessions: usize,
    pub timing: Timing,
}

#[derive(Clone, Default)]
pub struct Config {
    /// The states of the sessions that have opened, one after another.
    pub states: Vec<u64>,
    /// For each of those, if the scope has clocks.
    pub clocks: Vec<Clocks>,
    /// All of the model's. Those outside the scope stay at zero.
    pub counters: Vec<Value>,
    pub mind: Mind,
}

/// One step of the product.
pub struct Act<'a> {
    pub session: usize,
    /// `None` if only one of the observer's timers expires.
    pub label: Option<&'a Label>,
    pub pace: Pace,
    pub moments: &'a [(u32, Moment)],
    pub to: &'a Config,
    /// What the step refutes. It then leads nowhere.
    pub finding: Option<(Question, &'a Fault)>,
}

pub struct System<'s> {
    pub scope: Scope<'s>,
    pub space: &'s Space<'s>,
    /// Whether no move has been left out so far.
    pub is_exact: bool,
    conditions: Vec<(Question, Expr)>,
    is_meant_to_end: Expr,
    stepper: Stepper<'s>,
    scene: Scene<'s>,
    store: Store,
}

/// One session's part in the steps from a configuration.
struct Turn<'a, 's> {
    space: &'s Space<'s>,
    scope: &'a Scope<'s>,
    from: &'a Config,
    session: usize,
    silence: Event,
    to: Config,
    is_exact: bool,
}

impl Scope<'_> {
    pub fn has_clocks(&self) -> bool {
        self.timing != Timing::Ignored || self.observer.is_some()
    }
}

impl<'s> System<'s> {
    pub fn new(space: &'s Space<'s>, scope: Scope<'s>) -> Self {
        let model = &space.graph.model;
        Self {
            conditions: scope.questions.iter().filter_map(|&it| Some((it, it.condition(model)?))).collect(),
            is_meant_to_end: question::is_meant_to_end(model),
            scope,
            space,
            is_exact: true,
            stepper: space.stepper(),
            scene: Scene::new(model),
            store: Store::default(),
        }
    }

    /// Where no session has opened yet.
    pub fn origins(&mut self) -> Vec<Config> {
        let model = &self.space.graph.model;
        let mut all = vec![Config { counters: vec![0; model.counters.len()], ..Config::default() }];
        for &counter in &self.scope.counters {
            let start = model.counters[counter.index()].start;
            let is_small = start.size() * all.len() as Value <= MOST_STARTS;
            let values: Vec<Value> =
                if is_small { (start.min..=start.max).collect() } else { vec![start.clamp(0)] };
            self.is_exact &= is_small;
            let with = |(config, &value): (&Config, &Value)| {
                let mut config = config.clone();
                config.counters[counter.index()] = value;
                config
            };
            all = all
                .iter()
                .flat_map(|config| values.iter().map(move |value| (config, value)))
                .map(with)
                .collect();
        }
        all
    }

    fn set_scene(&mut self, state: &[u64], counters: &[Value]) {
        self.space.unpack(state, &mut self.store);
        self.scene.set(&self.store, self.space.machine_state(state));
        self.scene.set_counters(counters);
    }

    /// The conditions that do not hold in a configuration.
    pub fn broken_conditions(&mut self, config: &Config, mut report: impl FnMut(Question, Fault)) {
        let (model, has_conditions) = (&self.space.graph.model, !self.conditions.is_empty());
        for state in config.states.chunks(self.space.width()).filter(|_| has_conditions) {
            self.set_scene(state, &config.counters);
            for (question, condition) in &self.conditions {
                let message = match (self.scene.holds(condition), question) {
                    (Ok(true), _) => continue,
                    (Ok(false), Question::Counter(id)) => {
                        let (value, range) = (config.counters[id.index()], model.counters[id.index()].range);
                        format!("the value {value} does not fit in {range}")
                    }
                    (Ok(false), _) => "this does not hold".to_owned(),
                    (Err(fault), _) => fault.message,
                };
                report(*question, Fault { span: question.span(model).unwrap_or_default(), message });
            }
        }
    }

    /// Visits the steps that lead to a session's state which is `wanted`, and those that refute something. Returns
    /// the deadlock, if the configuration is one.
    pub fn steps(
        &mut self,
        from: &Config,
        wanted: &dyn Fn(usize, &[u64]) -> bool,
        visit: &mut dyn FnMut(Act<'_>),
    ) -> Option<Fault> {
        let (space, width, mut deadlock) = (self.space, self.space.width(), None);
        for session in 0..(from.states.len() / width + 1).min(self.scope.sessions) {
            let state = from.states.get(session * width..(session + 1) * width);
            let is_quiescent = state.is_some_and(|state| self.scope.has_clocks() && space.is_still(state));
            let silence = if is_quiescent { Event::Delta } else { Event::Tick };
            let mut turn =
                Turn { space, scope: &self.scope, from, session, silence, to: from.clone(), is_exact: true };
            let (stepper, mut count) = (&mut self.stepper, 0);
            let on_move = |it: &Move<'_>| {
                count += 1;
                if wanted(session, it.target) {
                    turn.take(it.label, it.target, None, visit);
                }
            };
            stepper.is_exact = true;
            let rest = match state {
                Some(state) => stepper.moves(state, on_move),
                None => {
                    stepper.starts(on_move);
                    Rest { is_urgent: true, ..Rest::default() }
                }
            };
            let blank = state.map_or_else(|| vec![0; width], |_| Vec::new());
            for (question, dead_ends) in
                [(Question::Errors, &stepper.faults), (Question::TimeLock, &stepper.locks)]
            {
                for (label, fault) in dead_ends {
                    count += 1;
                    turn.take(label, state.unwrap_or(&blank), Some((question, fault)), visit);
                }
            }
            if !rest.is_urgent && self.scope.observer.is_some() {
                turn.idle(visit);
            }
            self.is_exact &= turn.is_exact && stepper.is_exact;
            if let Some(state) = state.filter(|_| count == 0 && stepper.is_exact) {
                deadlock = deadlock.or(self.deadlock(state, &from.counters));
            }
        }
        deadlock
    }

    fn deadlock(&mut self, state: &[u64], counters: &[Value]) -> Option<Fault> {
        self.set_scene(state, counters);
        let machine = &self.space.graph.model.machine;
        let span: Span = machine.states_in(self.space.machine_state(state), &self.store).next()?.span;
        let message = "no input is specified here, no timer runs, and no handler can fire".to_owned();
        (self.scene.holds(&self.is_meant_to_end) != Ok(true)).then_some(Fault { span, message })
    }
}

impl<'a> Turn<'a, '_> {
    fn state(&self) -> Option<&'a [u64]> {
        self.from.states.chunks(self.space.width()).nth(self.session)
    }

    /// `dead_end` says what is wrong with a move that has no target.
    fn take(
        &mut self,
        label: &Label,
        target: &[u64],
        dead_end: Option<(Question, &Fault)>,
        visit: &mut dyn FnMut(Act<'_>),
    ) {
        let Self { from, session, scope, space, ref mut to, .. } = *self;
        to.states.resize(from.states.len().max((session + 1) * target.len()), 0);
        to.states[session * target.len()..][..target.len()].copy_from_slice(target);
        if !scope.counters.is_empty() {
            to.counters.clone_from(&from.counters);
            scope.counters.iter().for_each(|&id| to.counters[id.index()] += label.change_of(id, usize::MAX));
        }
        let pace = space.pace(label);
        if !scope.has_clocks() {
            return visit(Act { session, label: Some(label), pace, moments: &[], to, finding: dead_end });
        }
        let mut watcher = Watcher::new(space, scope.observer, target);
        let course = match from.clocks.get(session) {
            Some(clocks) => Course::new(from.mind.clone(), clocks.clone()),
            None => watcher.start(scope.timing),
        };
        let ways = watcher.follow(course, label, &from.counters, self.silence);
        self.is_exact &= watcher.is_exact;
        let node = |state| space.graph.node(space.node(state));
        let patience = self.state().map_or(&space.graph.nodes[0], node).patience;
        for mut way in ways {
            if dead_end.is_none() && way.breach.is_none() {
                way.clocks.finish(patience, node(target).has_when);
            }
            self.visit(way, Some(label), pace, dead_end, visit);
        }
    }

    fn idle(&mut self, visit: &mut dyn FnMut(Act<'_>)) {
        let (Some(state), from) = (self.state(), self.from) else { return };
        let mut watcher = Watcher::new(self.space, self.scope.observer, state);
        let ways = Course::new(from.mind.clone(), from.clocks[self.session].clone())
            .idle(&mut watcher, self.silence);
        self.to = from.clone();
        ways.into_iter().for_each(|way| self.visit(way, None, Pace::TIMED, None, visit));
    }

    fn visit(
        &mut self,
        way: Course<Mind>,
        label: Option<&Label>,
        pace: Pace,
        dead_end: Option<(Question, &Fault)>,
        visit: &mut dyn FnMut(Act<'_>),
    ) {
        match self.to.clocks.get_mut(self.session) {
            Some(clocks) => *clocks = way.clocks,
            None => self.to.clocks.push(way.clocks),
        }
        self.to.mind = way.mind;
        let finding = way.breach.as_ref().map(|breach| (self.scope.questions[0], breach)).or(dead_end);
        visit(Act { session: self.session, label, pace, moments: &way.moments, to: &self.to, finding });
    }
}
