//! Plays a path that a search has found once more, with exact clocks, and gives each of its events a time.

use std::collections::VecDeque;

use super::clocks::Timing;
use super::course::Moment;
use super::cycles;
use super::question::Question;
use super::system::{Act, Config, Scope, System};
use super::zone::Bound;
use crate::model::{CounterId, Fault, Value};
use crate::space::{Label, Space};
use crate::time::Nanos;

/// So many timings of one path are followed at a time.
const MOST_TIMINGS: usize = 64;
pub const LONGEST_PATH: usize = 300_000;

/// A run of the model that refutes something.
#[derive(Debug)]
pub struct Witness {
    pub fault: Fault,
    pub steps: Vec<Step>,
    /// The step from which the rest can repeat for ever.
    pub round_from: Option<usize>,
    /// Each session's state at the end, or before the step that breaks.
    pub states: Vec<String>,
    /// Those that matter.
    pub counters: Vec<Count>,
    /// Whether every value of every field was tried, so that no run with fewer steps refutes it.
    pub is_shortest: bool,
}

#[derive(Debug)]
pub struct Count {
    pub id: CounterId,
    pub first: Value,
    pub last: Value,
}

#[derive(Debug)]
pub struct Step {
    pub session: usize,
    /// `None` if only the observer notices something.
    pub label: Option<Label>,
    pub events: Vec<(Nanos, Moment)>,
}

/// The configurations from one in which no session has opened, with or without their clocks.
pub struct Path {
    pub configs: Vec<Config>,
    pub round_from: Option<usize>,
}

/// One step under one timing.
struct Played {
    before: Option<usize>,
    step: Step,
    moments: Vec<(u32, Moment)>,
    bounds: Vec<(u32, u32, Bound)>,
}

struct Replay<'s> {
    system: System<'s>,
    played: Vec<Played>,
    /// Each with the step that led to it.
    front: Vec<(Config, Option<usize>)>,
}

/// `None` if no timing is found under which the path can be taken.
pub fn confirm<'s>(
    space: &'s Space<'s>,
    scope: &Scope<'s>,
    question: Question,
    path: &Path,
) -> Option<Witness> {
    let system = System::new(space, Scope { timing: Timing::Exact, ..scope.clone() });
    let mut replay = Replay { system, played: Vec::new(), front: vec![(path.configs[0].clone(), None)] };
    for (at, next) in path.configs[1..].iter().enumerate() {
        replay.go_to(next, path.round_from.filter(|&from| at >= from).map(|_| question));
    }
    let (fault, last, config) = match path.round_from {
        Some(_) => replay.close_round(question)?,
        None => replay.refute(question)?,
    };
    let counter = |id: &CounterId| {
        let [first, last] = [&path.configs[0], &config].map(|it| it.counters[id.index()]);
        Count { id: *id, first, last }
    };
    Some(Witness {
        fault,
        states: config.states.chunks(space.width()).map(|state| space.show(state)).collect(),
        counters: scope.counters.iter().map(counter).collect(),
        steps: replay.timed_steps(last)?,
        round_from: path.round_from,
        is_shortest: false,
    })
}

/// The times in a step that uses `elapsed` are not known, so it can be no part of a witness.
fn record(played: &mut Vec<Played>, before: Option<usize>, act: &Act<'_>) -> Option<(Config, Option<usize>)> {
    if act.label.is_some_and(|it| it.is_measured) {
        return None;
    }
    let mut config = act.to.clone();
    let bounds = std::mem::take(&mut config.clocks[act.session].zone.diary.as_mut()?.bounds);
    let step = Step { session: act.session, label: act.label.cloned(), events: Vec::new() };
    played.push(Played { before, step, moments: act.moments.to_vec(), bounds });
    Some((config, Some(played.len() - 1)))
}

impl Replay<'_> {
    /// `round` is the question, if the step is part of the round that refutes it.
    fn go_to(&mut self, next: &Config, round: Option<Question>) {
        let width = self.system.space.width();
        let wanted = |session: usize, state: &[u64]| next.states.chunks(width).nth(session) == Some(state);
        for (from, before) in std::mem::take(&mut self.front) {
            self.system.steps(&from, &wanted, &mut |act| {
                let to = act.to;
                let is_on_path =
                    (&to.states, &to.counters, &to.mind) == (&next.states, &next.counters, &next.mind);
                let covers =
                    |(it, _): &(Config, _)| it.clocks.iter().zip(&to.clocks).all(|(a, b)| a.covers(b));
                let is_needed = self.front.len() < MOST_TIMINGS && !self.front.iter().any(covers);
                if is_on_path
                    && is_needed
                    && act.finding.is_none()
                    && round.is_none_or(|it| cycles::suits(act.pace, it))
                {
                    self.front.extend(record(&mut self.played, before, &act));
                }
            });
        }
    }

    fn refute(&mut self, question: Question) -> Option<(Fault, Option<usize>, Config)> {
        std::mem::take(&mut self.front).into_iter().find_map(|(from, before)| {
            let mut found = None;
            self.system.broken_conditions(&from, |broken, fault| {
                found = found.take().or((broken == question).then_some((fault, before)));
            });
            let deadlock = self.system.steps(&from, &|_, _| true, &mut |act| {
                if let (None, Some((_, fault))) = (&found, act.finding.filter(|it| it.0 == question)) {
                    found = record(&mut self.played, before, &act).map(|(_, last)| (fault.clone(), last));
                }
            });
            let (fault, last) =
                found.or(deadlock.filter(|_| question == Question::Deadlock).map(|it| (it, before)))?;
            Some((fault, last, from))
        })
    }

    fn close_round(&mut self, question: Question) -> Option<(Fault, Option<usize>, Config)> {
        let ((config, last), model) = (self.front.pop()?, &self.system.space.graph.model);
        let mut back = std::iter::successors(last, |&at| self.played[at].before);
        let span =
            model.transition(back.find_map(|at| self.played[at].step.label.as_ref()?.transition)?).span;
        let message = match question {
            Question::SilentLoop => "this `when` handler is part of a cycle that emits nothing",
            _ => "this handler is part of a cycle in which every time is 0ms",
        };
        Some((Fault { span, message: message.to_owned() }, last, config))
    }

    /// Everything happens as early as it can. Sessions keep their own time, and are moved so that they end together.
    fn timed_steps(self, last: Option<usize>) -> Option<Vec<Step>> {
        let chain: foldhash::HashSet<usize> =
            std::iter::successors(last, |&at| self.played[at].before).collect();
        let mut played: Vec<Played> =
            self.played.into_iter().zip(0..).filter(|it| chain.contains(&it.1)).map(|it| it.0).collect();
        let mut ends = vec![Nanos::ZERO; self.system.scope.sessions];
        for (session, end) in ends.iter_mut().enumerate() {
            let bounds = played.iter().filter(|it| it.step.session == session).flat_map(|it| &it.bounds);
            let times = earliest_times(bounds.copied().collect())?;
            for Played { step, moments, .. } in played.iter_mut().filter(|it| it.step.session == session) {
                let time_of = |number: u32| times.get(number as usize).copied().unwrap_or_default();
                step.events = moments.iter().map(|&(number, moment)| (time_of(number), moment)).collect();
                *end = step.events.last().map_or(*end, |(time, _)| *time);
            }
        }
        let end = ends.iter().copied().max()?;
        let shifted = |Played { mut step, .. }| {
            step.events.iter_mut().for_each(|(time, _)| *time += end - ends[step.session]);
            step
        };
        Some(played.into_iter().map(shifted).collect())
    }
}

/// The least solution. A strict bound is kept by a microsecond, or else by a nanosecond.
fn earliest_times(mut bounds: Vec<(u32, u32, Bound)>) -> Option<Vec<Nanos>> {
    bounds.sort_by_key(|(first, ..)| *first);
    let count = bounds.iter().map(|(first, second, _)| *first.max(second) as usize + 1).max().unwrap_or(0);
    [Nanos::micros(1), Nanos(1)].into_iter().find_map(|margin| {
        let (mut times, mut lengths) = (vec![Nanos::ZERO; count], vec![0; count]);
        let (mut waiting, mut is_waiting) = (VecDeque::from_iter(0..count), vec![true; count]);
        while let Some(first) = waiting.pop_front() {
            is_waiting[first] = false;
            let own = &bounds[bounds.partition_point(|it| (it.0 as usize) < first)..];
            for &(_, second, bound) in own.iter().take_while(|it| it.0 as usize == first) {
                let (second, least) =
                    (second as usize, Nanos(times[first].0.checked_sub(bound.most(margin).0)?));
                if times[second] < least {
                    (times[second], lengths[second]) = (least, lengths[first] + 1);
                    // Only a contradiction pushes an instant on through more bounds than there are instants.
                    (lengths[second] <= count).then_some(())?;
                    waiting.extend((!std::mem::replace(&mut is_waiting[second], true)).then_some(second));
                }
            }
        }
        Some(times.iter().map(|&time| time - times[0]).collect())
    })
}
