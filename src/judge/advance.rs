//! Moves one configuration on as far as an observation asks, and forks it where the device has a choice.

use super::clocks::Role;
use super::config::{Config, Mark, Place, Reach};
use super::explain::Miss;
use super::{Halt, Judge, Judged, MOST_FORKS, Observation, Sent};
use crate::explorer::Edge;
use crate::model::{Event, Pc, TimerId, Trigger};
use crate::step::{self, Pause};
use crate::time::{Nanos, Time, Window};

/// Whether a configuration explains the observation, and if not, why not.
pub(super) type Fate = Result<(), Miss>;

/// A configuration's way through one observation.
struct Progress {
    /// Whether the output under judgement is still to be emitted.
    must_emit: bool,
    silent_handlers: u32,
}

impl<'g> Judge<'g> {
    #[inline(always)]
    pub(super) fn advance(
        &mut self,
        config: &mut Config,
        waiting: &[Box<Sent>],
        observation: Observation<'_>,
    ) -> Judged<Fate> {
        let is_output = matches!(
            observation,
            Observation::Output { .. } | Observation::LostOutput | Observation::Awaited { .. }
        );
        // A fork keeps what its parent has matched.
        if !config.is_fork {
            config.matched = None;
        }
        config.is_fork = false;
        if let Observation::Silence { until } = observation {
            config.silent_until = until;
        }
        let mut progress = Progress { must_emit: is_output && config.matched.is_none(), silent_handlers: 0 };
        loop {
            let next = match config.place {
                Place::Running(pc) => self.run(config, pc, waiting, observation, &progress)?,
                Place::Owing(pc) if progress.must_emit => {
                    progress.must_emit = false;
                    self.emit(config, pc, observation)?
                }
                Place::Owing(_) => {
                    let is_overdue =
                        matches!(observation, Observation::Silence { until } if config.due < until);
                    return Ok(if is_overdue { Err(Miss::Overdue) } else { Ok(()) });
                }
                Place::Idle => self.next_trigger(config, waiting, observation, &mut progress)?,
            };
            if let Some(fate) = next {
                return Ok(fate);
            }
        }
    }

    pub(super) fn copy_of(&mut self, config: &Config) -> Judged<Box<Config>> {
        self.forks += 1;
        if self.forks > MOST_FORKS {
            return Err(Halt::TooManyStates);
        }
        let mut copy = self.spare_configs.pop().unwrap_or_default();
        copy.copy_from(config);
        Ok(copy)
    }

    /// Queues a copy of `config` if `change` finds it possible.
    #[inline(never)]
    fn fork(
        &mut self,
        config: &Config,
        change: impl FnOnce(&mut Self, &mut Config) -> Judged<bool>,
    ) -> Judged {
        let mut copy = self.copy_of(config)?;
        let is_possible = change(self, &mut copy)?;
        copy.is_fork = is_possible;
        if is_possible {
            self.work.push(copy)
        } else {
            self.spare_configs.push(copy)
        }
        Ok(())
    }

    #[inline(always)]
    fn run(
        &mut self,
        config: &mut Config,
        pc: Pc,
        waiting: &[Box<Sent>],
        observation: Observation<'_>,
        progress: &Progress,
    ) -> Judged<Option<Fate>> {
        let mut reach = Reach {
            clocks: &mut config.clocks,
            marks: &mut config.marks,
            changes: &mut config.changes,
            has_emitted: &mut config.handler_has_emitted,
            is_spontaneous: &mut config.is_spontaneous,
        };
        match step::run(self.graph, pc, &mut config.store, &mut reach)? {
            Pause::Owes(pc) => {
                let longest = self.tightest_bound(config, pc)?;
                (config.place, config.due) =
                    (Place::Owing(pc), config.clocks.window(Role::Base).latest + longest);
            }
            Pause::Choice(first, second) => {
                config.place = Place::Running(second);
                self.fork(config, |_, _| Ok(true))?;
                config.place = Place::Running(first);
            }
            Pause::Done(node) => {
                if !config.finish_handler(self.graph, node) {
                    return Ok(Some(Err(Miss::Impossible)));
                }
                if config.handler_has_emitted {
                    if config.taken == waiting.len() {
                        config.clocks.forget_input();
                    }
                } else if config.is_spontaneous && !self.is_new_ground(config, observation, progress)? {
                    return Ok(Some(Err(Miss::Impossible)));
                }
                self.sentry_for(observation).map_or(Ok(()), |sentry| sentry.see_rest(config))?;
            }
        }
        Ok(None)
    }

    /// The first deadline among the outputs that are owed at `pc`.
    #[inline(always)]
    pub(super) fn tightest_bound(&self, config: &mut Config, pc: Pc) -> Judged<Nanos> {
        if let Some(emit) = self.graph.emit(pc) {
            return Ok(step::allowed_delay(emit, &mut config.store)?.max);
        }
        self.tightest_unordered_bound(config, pc)
    }

    #[inline(never)]
    fn tightest_unordered_bound(&self, config: &mut Config, pc: Pc) -> Judged<Nanos> {
        let owed: smallvec::SmallVec<[_; 16]> = step::owed(self.graph, pc, &config.store).collect();
        owed.iter().try_fold(Nanos::LONGEST, |min, (_, emit)| {
            Ok(min.min(step::allowed_delay(emit, &mut config.store)?.max))
        })
    }

    /// Whether a silent move of the device's own is worth following: in time, and not seen before.
    #[inline(never)]
    fn is_new_ground(
        &mut self,
        config: &mut Config,
        observation: Observation<'_>,
        progress: &Progress,
    ) -> Judged<bool> {
        if let Observation::Output { window: Window { latest, .. }, .. }
        | Observation::Awaited { until: latest, .. } = observation
            && progress.must_emit
            && !config.clocks.stepped_by(latest)
        {
            return Ok(false);
        }
        let is_alike = |other: &Config| {
            other.matched.is_some() == config.matched.is_some() && other.covers(config, self.graph)
        };
        if self.visited.iter().any(|other| is_alike(other)) {
            return Ok(false);
        }
        if self.visited.len() > super::LARGEST_SET {
            return Err(Halt::TooManyStates);
        }
        let copy = self.copy_of(config)?;
        self.visited.push(copy);
        Ok(true)
    }

    #[inline(always)]
    fn emit(&mut self, config: &mut Config, pc: Pc, observation: Observation<'_>) -> Judged<Option<Fate>> {
        let graph = self.graph;
        if let Observation::Awaited { ports, by, .. } = observation {
            return Ok(Some(
                self.can_be_overtaken(config, pc, ports, by)?.then_some(()).ok_or(Miss::Impossible),
            ));
        }
        let Some(emit) = graph.emit(pc) else {
            self.fork_unordered(config, pc, observation)?;
            return Ok(Some(Err(Miss::OtherOutput)));
        };
        let delay = step::allowed_delay(emit, &mut config.store)?;
        let allowed = config.clocks.allowed(delay);
        let mut seen = allowed;
        if let Observation::Output { output, fields, window } = observation {
            if emit.output != output {
                return Ok(Some(Err(Miss::OtherOutput)));
            }
            if !step::matches(emit, &graph.model.output(output).scalars, fields, &mut config.store)? {
                return Ok(Some(Err(Miss::Value)));
            }
            seen = window;
        }
        if seen.intersect(allowed).is_empty() || !config.clocks.emits(seen.intersect(allowed), delay) {
            return Ok(Some(Err(Miss::Timing(allowed))));
        }
        // One machine's output shows nothing of how far another has come.
        if !config.changes.is_empty() && !graph.model.machine.has_members() {
            config.changes.iter_mut().for_each(|change| change.made_by = Time::LONG_AGO);
        }
        config.silent_until = Time::LONG_AGO;
        (config.place, config.matched, config.handler_has_emitted) =
            (Place::Running(pc.next()), Some(pc), true);
        if let (Some(sentry), Observation::Output { output, fields, window }) =
            (&mut self.sentry, observation)
        {
            sentry.see(config, Event::Output(output), fields, window)?;
        }
        Ok(None)
    }

    #[inline(never)]
    fn fork_unordered(&mut self, config: &mut Config, pc: Pc, observation: Observation<'_>) -> Judged {
        // The last silence passed none of these deadlines, which the one output that follows it does not show.
        let silent_until = config.silent_until;
        if silent_until != Time::LONG_AGO && !config.clocks.base_within(config.due - silent_until) {
            return Ok(());
        }
        for (pc, emit) in step::owed(self.graph, pc, &config.store) {
            if !matches!(observation, Observation::Output { output, .. } if output != emit.output) {
                self.fork(config, |_, copy| {
                    copy.place = Place::Owing(pc);
                    Ok(true)
                })?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn next_trigger(
        &mut self,
        config: &mut Config,
        waiting: &[Box<Sent>],
        observation: Observation<'_>,
        progress: &mut Progress,
    ) -> Judged<Option<Fate>> {
        let graph = self.graph;
        let node = graph.node(config.node);
        if node.has_when
            && let Some(edge) = step::select(graph.on_when(config.node), &mut config.store)?
        {
            progress.silent_handlers += 1;
            if progress.silent_handlers > step::LONGEST_SILENT_CHAIN {
                return Err(step::silent_cycle(graph, edge).into());
            }
            config.clocks.follow_on();
            enter(config, edge);
            return Ok(None);
        }
        let Some(sent) = waiting.get(config.taken) else {
            let must_expire =
                matches!(observation, Observation::Silence { until } if config.next_expiry().latest < until);
            if !progress.must_emit && !must_expire {
                return Ok(Some(Ok(())));
            }
            self.fork_own_moves(config, None)?;
            return Ok(Some(Err(if must_expire { Miss::Impossible } else { Miss::OwesNothing })));
        };
        if !config.next_has_arrived && !config.clocks.input_arrives(sent.arrival) {
            return Ok(Some(Err(Miss::Impossible)));
        }
        let patience = if matches!(observation, Observation::Trial) { Nanos::ZERO } else { node.patience };
        if node.has_may || config.next_expiry().earliest <= config.clocks.taken_by(patience) {
            config.next_has_arrived = true;
            self.fork_own_moves(config, Some(patience))?;
        }
        if !config.clocks.input_is_next() {
            return Ok(Some(Err(Miss::Impossible)));
        }
        (config.taken, config.next_has_arrived) = (config.taken + 1, false);
        step::load_fields(
            graph,
            &mut config.store,
            &sent.fields,
            graph.model.input(sent.input).scalars.len(),
        );
        let edge = step::select(graph.on_input(config.node, sent.input), &mut config.store)?
            .ok_or(Halt::Unspecified)?;
        if let Some(sentry) = self.sentry_for(observation) {
            sentry.see(config, Event::Input(sent.input), &sent.fields, sent.arrival)?;
        }
        Ok((!self.begin(config, edge)?).then_some(Err(Miss::Impossible)))
    }

    /// Forks for each timer and `may` that can come next. `patience` is how long the waiting input, if any, can wait.
    #[inline(never)]
    fn fork_own_moves(&mut self, config: &mut Config, patience: Option<Nanos>) -> Judged {
        let graph = self.graph;
        let soonest = config.next_expiry().latest;
        for index in 0..config.clocks.expiries().len() {
            let Window { earliest, .. } = config.clocks.expiries()[index];
            let timer = TimerId::new(index);
            if earliest == Time::NEVER || earliest > soonest {
                continue;
            }
            if let Some(edge) = step::on_expiry(graph, config.node, timer, &mut config.store)? {
                self.fork(config, |judge, copy| {
                    Ok(copy.clocks.timer_is_next(timer) && judge.overtake(copy, edge, patience)?)
                })?;
            }
        }
        for edge in graph.on_may(config.node) {
            if step::select([edge], &mut config.store)?.is_some() {
                self.fork(config, |judge, copy| {
                    Ok(copy.clocks.whim_is_next() && judge.overtake(copy, edge, patience)?)
                })?;
            }
        }
        Ok(())
    }

    /// Begins a handler of the device's own, before the waiting input has run out of patience.
    fn overtake(&mut self, config: &mut Config, edge: &Edge, patience: Option<Nanos>) -> Judged<bool> {
        let Some(patience) = patience else { return self.begin(config, edge) };
        self.with_later(config, Role::Input, |judge, config, since| {
            Ok(config.clocks.require_order(Role::Trigger, since, -patience) && judge.begin(config, edge)?)
        })
    }

    #[inline(always)]
    fn begin(&mut self, config: &mut Config, edge: &Edge) -> Judged<bool> {
        enter(config, edge);
        let is_input = !config.is_spontaneous;
        match config.clocks.later_than_output(Role::Trigger) {
            Some(base) => Ok(config.clocks.begin(base, is_input)),
            None => self
                .with_later(config, Role::Trigger, |_, config, base| Ok(config.clocks.begin(base, is_input))),
        }
    }

    /// Goes on with the later of `role` and the last output. A maximum is not convex, so doubt means a fork.
    #[inline(never)]
    fn with_later(
        &mut self,
        config: &mut Config,
        role: Role,
        go_on: impl Fn(&mut Self, &mut Config, Role) -> Judged<bool>,
    ) -> Judged<bool> {
        if let Some(later) = config.clocks.later_than_output(role) {
            return go_on(self, config, later);
        }
        self.fork(config, |judge, copy| {
            Ok(copy.clocks.require_order(role, Role::Output, Nanos(1)) && go_on(judge, copy, Role::Output)?)
        })?;
        Ok(config.clocks.require_order(Role::Output, role, Nanos::ZERO) && go_on(self, config, role)?)
    }
}

#[inline(always)]
fn enter(config: &mut Config, edge: &Edge) {
    (config.place, config.handler_has_emitted) = (Place::Running(edge.entry), false);
    config.is_spontaneous = matches!(edge.trigger, Trigger::Timer(_) | Trigger::May);
    if let Some(transition) = edge.transition {
        config.marks.push(Mark::Took(transition));
    }
}
