//! Takes the clocks and an observer through one concrete move.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::clocks::{Clocks, Timing};
use super::course::{Course, Moment, Onlooker, Reacted};
use crate::model::{Conclusion, Event, Fault, Observer, Span, Store, Trigger, Value};
use crate::monitor::Watch;
use crate::space::{Effect, Label, Source, Space};
use crate::time::{Delay, Nanos};

/// An observer's state and variables. Its other registers are zero.
#[derive(Clone, Debug, Default)]
pub struct Mind(pub Watch);

impl PartialEq for Mind {
    fn eq(&self, Self(other): &Self) -> bool {
        let count = other.store.values.len();
        (self.0.state, self.0.store.values.len()) == (other.state, count)
            && self.0.store.same_first(&other.store, count)
    }
}

impl Eq for Mind {}

impl Hash for Mind {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.0.state, &self.0.store.values).hash(hasher);
    }
}

pub struct Watcher<'s> {
    pub is_exact: bool,
    observer: Option<&'s Observer>,
    quiescence: Nanos,
}

impl Onlooker for Watcher<'_> {
    type Mind = Mind;

    fn observer(&self) -> Option<&Observer> {
        self.observer
    }

    fn quiescence(&self) -> Delay {
        Delay { min: self.quiescence, max: self.quiescence }
    }

    fn notice(&mut self, mind: &Mind, event: Event) -> Vec<Reacted<Mind>> {
        vec![self.react(mind, event, &Store::default())]
    }
}

impl<'s> Watcher<'s> {
    /// `state` is where the session will next be silent.
    pub fn new(space: &Space<'_>, observer: Option<&'s Observer>, state: &[u64]) -> Self {
        let quiescence = space.machine_states(state).filter_map(|it| it.quiescence).max();
        Self { is_exact: true, observer, quiescence: quiescence.unwrap_or(space.graph.quiescence) }
    }

    pub fn start(&self, timing: Timing) -> Course<Mind> {
        let course = Course::new(Mind::default(), Clocks::new(timing));
        let Some(observer) = self.observer else { return course };
        let mut timers = SmallVec::new();
        let reacted = match Watch::start(observer, &mut |timer, delay| timers.push((timer, delay))) {
            Ok(watch) => Reacted { timers, ..settled(observer, watch, Ok(observer.span)) },
            Err(fault) => settled(observer, Watch::default(), Err(*fault)),
        };
        let mut course = course.after(reacted);
        course.begin_silence(self);
        course
    }

    fn react(&self, mind: &Mind, event: Event, fields: &Store) -> Reacted<Mind> {
        let (mut mind, mut timers) = (mind.clone(), SmallVec::new());
        let Some(observer) = self.observer.filter(|it| mind.0.heeds(it, event)) else {
            return Reacted { mind, timers, breach: None };
        };
        let rule = mind.0.step(observer, event, fields, &mut |timer, delay| timers.push((timer, delay)));
        let span = rule.map(|rule| rule.map_or(observer.span, |it| it.span)).map_err(|fault| *fault);
        Reacted { timers, ..settled(observer, mind.0, span) }
    }

    fn hear(&self, course: &mut Course<Mind>, event: Event, fields: &Store) {
        if self.observer.is_some() {
            *course = course.after(self.react(&course.mind, event, fields));
            course.begin_silence(self);
        }
    }

    /// Each way up to the end of the move, or to where the property breaks. `counters` are those before it.
    pub fn follow(
        &mut self,
        course: Course<Mind>,
        label: &Label,
        counters: &[Value],
        silence: Event,
    ) -> Vec<Course<Mind>> {
        if course.breach.is_some() {
            return vec![course];
        }
        let mut ways = Vec::new();
        for clocks in course.clocks.clone().aim_at_trigger(label.trigger) {
            let way = Course { clocks, ..course.clone() };
            match label.trigger {
                Some(Trigger::When) => self.is_exact &= way.busy(self, false, &mut ways),
                _ => ways.extend(way.trigger(self, silence, label.input().is_some())),
            }
        }
        for way in ways.iter_mut().filter(|it| it.breach.is_none()) {
            way.note(Moment::Trigger);
            label.input().into_iter().for_each(|input| self.hear(way, Event::Input(input), &label.fields));
        }
        let (mut effects, mut broken) = (label.effects.iter().peekable(), Vec::new());
        for at in 0..=label.outputs.len() {
            broken.extend(ways.extract_if(.., |it| it.breach.is_some()));
            while let Some((_, effect)) = effects.next_if(|(before, _)| *before == at) {
                ways.iter_mut().for_each(|way| apply(&mut way.clocks, *effect, label.is_measured));
            }
            if at < label.outputs.len() {
                ways = self.output(ways, label, at, counters);
            }
        }
        broken.append(&mut ways);
        broken
    }

    fn output(
        &mut self,
        before: Vec<Course<Mind>>,
        label: &Label,
        at: usize,
        counters: &[Value],
    ) -> Vec<Course<Mind>> {
        let (output, mut ways) = (&label.outputs[at], Vec::new());
        // It must leave time for the outputs after it.
        let resumed = label.effects.iter().find(|(before, it)| *before > at && *it == Effect::Resume);
        let later = &label.outputs[at..resumed.map_or(label.outputs.len(), |(before, _)| *before)];
        let max = later.iter().map(|it| it.within.max).fold(Nanos::LONGEST, Nanos::min);
        let within = if label.is_measured { ANY_TIME } else { Delay { max, ..output.within } };
        for mut way in before {
            if way.clocks.aim_at_output(within) {
                self.is_exact &= way.busy(self, true, &mut ways);
            }
        }
        let mut fields = output.fields.clone();
        for (value, source) in fields.values.iter_mut().zip(&output.sources) {
            if let Source::Counter(counter) = *source {
                *value = counters[counter.index()] + label.change_of(counter, at);
            }
        }
        for way in ways.iter_mut().filter(|it| it.breach.is_none()) {
            way.note(Moment::Output(at));
            self.hear(way, Event::Output(output.id), &fields);
        }
        ways
    }
}

/// A state does not hold how long its timers have run, so a time that uses `elapsed` may be any.
const ANY_TIME: Delay = Delay { min: Nanos::ZERO, max: Nanos::LONGEST };

fn apply(clocks: &mut Clocks, effect: Effect, is_measured: bool) {
    match effect {
        Effect::Start(timer, delay) => clocks.start(timer, if is_measured { ANY_TIME } else { delay }),
        Effect::Stop(timer) => clocks.stop(timer),
        Effect::End(_) => clocks.stop_all(),
        Effect::Resume => clocks.resume(),
        _ => {}
    }
}

/// `ran` is the handler that has just run, or how it broke.
fn settled(observer: &Observer, mut watch: Watch, ran: Result<Span, Fault>) -> Reacted<Mind> {
    for scratch in observer.variables.len()..watch.store.values.len() {
        watch.store.values[scratch] = 0;
    }
    watch.store.forget_blobs_from(observer.variables.len());
    let breach = match ran {
        Ok(span) if watch.conclusion(observer) == Some(Conclusion::Violate) => {
            Some(Fault { span, message: "the property is violated here".to_owned() })
        }
        Ok(_) => None,
        Err(fault) => {
            Some(Fault { message: format!("the property itself breaks: {}", fault.message), ..fault })
        }
    };
    Reacted { mind: Mind(watch), timers: SmallVec::new(), breach }
}
