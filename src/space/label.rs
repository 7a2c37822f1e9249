//! What happens in one move: its trigger, its outputs and its other effects.

use std::hash::{Hash, Hasher};

use crate::model::{
    CounterId, DeviationId, InputId, Model, OutcomeId, OutputId, Span, Store, TimerId, TransitionId, Trigger,
    Value,
};
use crate::time::Delay;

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
        self.transition.into_iter()
    }

    pub fn outcome(&self) -> Option<OutcomeId> {
        self.effects
            .iter()
            .find_map(|(_, it)| if let Effect::End(outcome) = it { Some(*outcome) } else { None })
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
