//! What happens in one move: its trigger, its outputs and its other effects.

use std::cell::Cell;
use std::hash::{Hash, Hasher};

use crate::model::{
    CounterId, DeviationId, InputId, Level, Model, OutcomeId, OutputId, Span, Store, TimerId, TransitionId,
    Trigger, Value,
};
use crate::step::Effects;
use crate::time::{Delay, Nanos};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    /// `None` for the machine's `init`.
    pub trigger: Option<Trigger>,
    /// `None` also for an expiry that no handler takes.
    pub transition: Option<TransitionId>,
    /// Those of the input.
    pub fields: Store,
    pub outputs: Vec<Output>,
    /// In order, each with the number of outputs before it.
    pub effects: Vec<(usize, Effect)>,
    /// Whether a time in it uses `elapsed`. A state does not hold that, so it was taken as zero.
    pub is_measured: bool,
}

/// How a move that the device must make can be part of an endless round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pace {
    /// A `when` that emits nothing.
    pub is_silent: bool,
    /// A `when`, or the expiry of a timer that can be set to 0ms, in which every time is 0ms.
    pub is_instant: bool,
}

impl Pace {
    pub const TIMED: Self = Self { is_silent: false, is_instant: false };

    /// That of a trigger's move, unless it emits or starts something. See [`super::instant_timers`].
    pub fn fastest(trigger: Option<Trigger>, instant_timers: &[bool]) -> Self {
        match trigger {
            Some(Trigger::When) => Self { is_silent: true, is_instant: true },
            Some(Trigger::Timer(timer)) => {
                Self { is_silent: false, is_instant: instant_timers[timer.index()] }
            }
            _ => Self::TIMED,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub id: OutputId,
    pub fields: Store,
    /// One for each scalar.
    pub sources: Vec<Source>,
    /// Outputs of one move that have the same group may come in any order.
    pub group: Option<u32>,
    pub within: Delay,
    pub span: Span,
}

/// Where the value of an output's scalar comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Fixed,
    /// `_`. The field holds its type's first value, unless open fields are filled.
    Any,
    /// `?v`. There is a move for each value that is tried.
    Bound,
    /// The field holds its type's first value.
    Counter(CounterId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Start(TimerId, Delay),
    Stop(TimerId),
    Change(CounterId, Value),
    Deviate(DeviationId),
    /// Every timer stops too.
    End(OutcomeId),
    /// One of several machines ends. Its timers have been stopped one by one.
    Outcome(OutcomeId),
    /// A further handler begins: another machine's, or a signal's.
    Took(TransitionId),
    /// From here on, deadlines count from the last output.
    Resume,
}

impl Hash for Label {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.trigger, self.transition, self.effects.len()).hash(hasher);
        self.outputs.iter().for_each(|output| output.id.hash(hasher));
        for fields in self.outputs.iter().map(|output| &output.fields).chain([&self.fields]) {
            fields.values.iter().enumerate().for_each(|(at, &it)| (it as u64, fields.blob(at)).hash(hasher));
        }
        for (_, effect) in &self.effects {
            match effect {
                Effect::Start(timer, delay) => (timer, delay.max).hash(hasher),
                Effect::Change(_, amount) => amount.hash(hasher),
                _ => {}
            }
        }
    }
}

impl Label {
    pub fn input(&self) -> Option<InputId> {
        if let Some(Trigger::Input(input)) = self.trigger { Some(input) } else { None }
    }

    /// Every handler that runs in the move.
    pub fn handlers(&self) -> impl Iterator<Item = TransitionId> {
        let took = self
            .effects
            .iter()
            .filter_map(|(_, it)| if let Effect::Took(it) = it { Some(*it) } else { None });
        self.transition.into_iter().chain(took)
    }

    /// The first, if several machines end.
    pub fn outcome(&self) -> Option<OutcomeId> {
        self.effects.iter().find_map(|(_, effect)| match effect {
            Effect::End(outcome) | Effect::Outcome(outcome) => Some(*outcome),
            _ => None,
        })
    }

    /// What it adds to a counter before the output at this index.
    pub fn change_of(&self, counter: CounterId, output: usize) -> Value {
        let amount = |&(before, effect): &(usize, Effect)| match effect {
            Effect::Change(changed, amount) if changed == counter && before <= output => amount,
            _ => 0,
        };
        self.effects.iter().map(amount).sum()
    }

    /// How much of the next output's time the outputs before it have surely used up.
    pub(super) fn floor(&self) -> Nanos {
        let resumed =
            self.effects.iter().rfind(|(_, it)| *it == Effect::Resume).map_or(0, |(before, _)| *before);
        self.outputs[resumed..].iter().map(|it| it.within.min).max().unwrap_or_default()
    }

    pub fn deviates(&self) -> bool {
        self.effects.iter().any(|(_, effect)| matches!(effect, Effect::Deviate(_)))
    }

    pub fn breaks_a_must(&self, model: &Model) -> bool {
        let is_must = |id: &DeviationId| model.deviations[id.index()].level == crate::model::Level::Must;
        self.effects.iter().any(|(_, effect)| matches!(effect, Effect::Deviate(id) if is_must(id)))
    }

    pub fn show_trigger(&self, model: &Model) -> String {
        match self.trigger {
            Some(Trigger::Input(input)) => model.input(input).show(&self.fields),
            Some(Trigger::Timer(timer)) => format!("{} expires", model.machine.timers[timer.index()].name),
            Some(Trigger::When) => "when".to_owned(),
            Some(Trigger::May) => "may".to_owned(),
            Some(Trigger::Signal(signal)) => model.machine.signals[signal.index()].clone(),
            None => "init".to_owned(),
        }
    }

    /// `SendB(100) / Challenge(7)`.
    pub fn show(&self, model: &Model) -> String {
        let outputs: Vec<String> = self.outputs.iter().map(|output| output.show(model)).collect();
        let trigger = self.show_trigger(model);
        if outputs.is_empty() { trigger } else { format!("{trigger} / {}", outputs.join(", ")) }
    }
}

/// Writes a handler's effects into a label.
pub(super) struct Recorder<'a> {
    label: &'a mut Label,
    is_measured: Cell<bool>,
}

impl<'a> Recorder<'a> {
    pub fn with<T>(label: &'a mut Label, run: impl FnOnce(&mut Self) -> T) -> T {
        let mut recorder = Self { label, is_measured: Cell::new(false) };
        let result = run(&mut recorder);
        recorder.label.is_measured |= recorder.is_measured.get();
        result
    }

    fn push(&mut self, effect: Effect) {
        self.label.effects.push((self.label.outputs.len(), effect));
    }
}

impl Effects for Recorder<'_> {
    fn start(&mut self, timer: TimerId, delay: Delay) {
        self.push(Effect::Start(timer, delay));
    }

    fn stop(&mut self, timer: TimerId) {
        self.push(Effect::Stop(timer));
    }

    fn change(&mut self, counter: CounterId, amount: Value) {
        self.push(Effect::Change(counter, amount));
    }

    fn end(&mut self, outcome: OutcomeId) {
        self.push(Effect::End(outcome));
    }

    fn outcome(&mut self, outcome: OutcomeId) {
        self.push(Effect::Outcome(outcome));
    }

    fn took(&mut self, transition: TransitionId) {
        self.push(Effect::Took(transition));
    }

    fn resume(&mut self) {
        self.push(Effect::Resume);
    }

    fn deviate(&mut self, deviation: DeviationId, _: Level) {
        self.push(Effect::Deviate(deviation));
    }

    fn elapsed(&self, _: TimerId) -> Delay {
        self.is_measured.set(true);
        Delay::default()
    }
}

impl Output {
    pub fn show(&self, model: &Model) -> String {
        let message = model.output(self.id);
        message.show_with(|at| match self.sources[at] {
            Source::Any => "_".to_owned(),
            Source::Counter(counter) => model.counters[counter.index()].name.clone(),
            _ => message.scalars[at].show(self.fields.values[at], self.fields.blob(at)),
        })
    }
}
