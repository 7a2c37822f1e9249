//! Whether a test may make a move, what that leaves in its mark, and which tasks it performs.

use smallvec::SmallVec;

use super::{AFTER, BEFORE, EXPIRY, Goal, Mark, Referee, Successor, Task};
use crate::model::{Cover, Event, Situation, TimerId, TransitionId, Trigger, Value, Way};
use crate::space::{Move, Source};
use crate::step::Stepped;
use crate::time::Nanos;

const SHORTEST_WAIT: Nanos = Nanos::millis(20);

impl<'s> Referee<'s> {
    pub(super) fn note(&mut self, result: Stepped<()>) {
        if let Err(fault) = result {
            self.fault.get_or_insert(*fault);
        }
    }

    /// The tester cannot bring about a `may` or a deviation, and keeps out of what a weight of zero excludes.
    pub(super) fn judge(
        &mut self,
        from: usize,
        step: &Move<'_>,
        heartbeats: &[bool],
        visit: &mut dyn FnMut(Successor<'_>),
    ) {
        let (model, label, old) = (self.model, step.label, &self.marks[from]);
        let is_allowed = match label.trigger {
            Some(Trigger::Input(_)) => !label.handlers().any(|id| model.is_excluded(id)),
            Some(Trigger::Timer(timer)) => heartbeats[timer.index()] || old.clocks.is_next(timer, heartbeats),
            trigger => trigger != Some(Trigger::May),
        };
        if !is_allowed || label.deviates() {
            return;
        }
        let mut mark = old.clone();
        if !matches!(label.trigger, Some(Trigger::Timer(timer)) if heartbeats[timer.index()]) {
            mark.clocks.follow(label, heartbeats);
        }
        let is_single_use = model.has_unique_keys || model.transport.endpoint.is_single_use;
        mark.is_closed |= is_single_use && label.outcome().is_some()
            || label.input().is_some_and(|input| model.input(input).way == Way::Close);
        self.tasks.clear();
        let number = |index: usize| index as Value;
        let task = |kind, timer: TimerId, handler: TransitionId| {
            Task::from_slice(&[kind, number(timer.index()), number(handler.index())])
        };
        match (self.goal, label.trigger, label.transition) {
            (Goal::Handlers, ..) => {
                self.tasks.extend(label.handlers().map(|it| Task::from_slice(&[number(it.index())])))
            }
            (Goal::Timers, Some(Trigger::Timer(timer)), handler) => {
                mark.expired = Some(timer);
                self.tasks.extend(handler.map(|it| task(EXPIRY, timer, it)));
            }
            (Goal::Timers, Some(Trigger::Input(_)), Some(handler)) => {
                // With little time left, no moment is sure to come before the expiry.
                let has_time = |[least, most]: [Nanos; 2]| least * 2 > most || least > SHORTEST_WAIT;
                let timers = old.clocks.timers(heartbeats).filter(|(_, left)| has_time(*left)).map(|it| it.0);
                let next = timers.filter(|&timer| old.clocks.is_next(timer, heartbeats));
                self.tasks.extend(next.map(|timer| task(BEFORE, timer, handler)));
                self.tasks.extend(mark.expired.take().map(|timer| task(AFTER, timer, handler)));
            }
            _ => {}
        }
        let result = self.follow((from, mark), step, None, visit);
        self.note(result);
    }

    pub(super) fn follow(
        &mut self,
        (from, mut mark): (usize, Mark),
        step: &Move<'_>,
        silence: Option<Event>,
        visit: &mut dyn FnMut(Successor<'_>),
    ) -> Stepped<()> {
        let (model, label) = (self.model, step.label);
        let cover = if let Goal::Cover(cover) = self.goal { Some(cover) } else { None };
        let path = cover.and_then(|it| it.situation.path().map(|path| (it, path)));
        if silence.is_some() {
            self.tasks.clear();
        }
        let has_started = self.starts.is_none() || mark.start.is_some();
        let mut matches: SmallVec<[(usize, Task); 2]> =
            smallvec::smallvec![std::mem::take(&mut mark.progress)];
        let trigger = silence.or(label.input().map(Event::Input)).map(|event| (event, &label.fields, None));
        let outputs =
            label.outputs.iter().zip(0..).map(|(it, at)| (Event::Output(it.id), &it.fields, Some(at)));
        for (event, fields, at) in
            trigger.into_iter().chain(outputs).filter(|_| path.is_some() || !self.forbidden.is_empty())
        {
            self.scene
                .set(at.and_then(|at| step.at_outputs.get(at)).unwrap_or(&self.before.0), self.before.1);
            for (trail, path) in mark.trails.iter_mut().zip(&self.forbidden) {
                if trail.step(path, &mut self.scene, event, fields, |_| Ok(()))? {
                    return Ok(());
                }
            }
            let Some((cover, path)) = path.filter(|_| has_started) else { continue };
            for index in 0..matches.len() {
                let (leg, kept) = &matches[index];
                if !self.scene.advance(path, *leg, kept, event, fields)? {
                    continue;
                }
                let is_free = at.map_or_else(
                    || label.input().is_some_and(|input| self.freedom.of_input(input).contains(&true)),
                    |at: usize| label.outputs[at].sources.iter().any(|it| *it != Source::Fixed),
                );
                self.is_unforced |=
                    is_free && path.legs[*leg].choices.iter().any(|it| !it.bindings.is_empty());
                if leg + 1 == path.legs.len() {
                    self.scene.project(cover, &mut self.values)?;
                    self.tasks.push(Task::from_slice(&self.values));
                } else {
                    matches.push((leg + 1, self.scene.kept(path, *leg).collect()));
                }
            }
        }
        self.scene.set(step.store, self.space.graph.node(step.node).state);
        for situation in &model.directives.forbidden {
            if matches!(situation, Situation::State(it) if self.scene.holds(&it.holds)?) {
                return Ok(());
            }
        }
        if !has_started {
            self.tasks.clear();
            self.offer(from, mark.clone(), step, silence, visit);
            mark.start = self.task_here(self.starts)?;
            if mark.start.is_none() {
                return Ok(());
            }
        }
        let here = self.task_here(cover)?;
        self.tasks.extend(here);
        if let Some(start) = &mark.start {
            self.tasks.iter_mut().for_each(|task| task.extend_from_slice(start));
        }
        let own = matches.swap_remove(0);
        let others: SmallVec<[Mark; 1]> =
            matches.into_iter().map(|progress| Mark { progress, ..mark.clone() }).collect();
        self.offer(from, Mark { progress: own, ..mark }, step, silence, visit);
        self.tasks.clear();
        others.into_iter().for_each(|mark| self.offer(from, mark, step, silence, visit));
        Ok(())
    }

    /// The task of a cover of states, where the scene is.
    fn task_here(&mut self, cover: Option<&Cover>) -> Stepped<Option<Task>> {
        let Some(cover @ Cover { situation: Situation::State(condition), .. }) = cover else {
            return Ok(None);
        };
        if !self.scene.holds(&condition.holds)? {
            return Ok(None);
        }
        self.scene.project(cover, &mut self.values).map(|()| Some(Task::from_slice(&self.values)))
    }

    fn offer(
        &mut self,
        from: usize,
        mark: Mark,
        step: &Move<'_>,
        silence: Option<Event>,
        visit: &mut dyn FnMut(Successor<'_>),
    ) {
        let number = match mark == self.marks[from] {
            true => from as u64,
            false => *self.numbers.entry(mark).or_insert_with_key(|mark| {
                self.marks.push(mark.clone());
                self.marks.len() as u64 - 1
            }),
        };
        step.target.clone_into(&mut self.row);
        self.row.push(number);
        visit(Successor {
            state: &self.row,
            label: silence.is_none().then_some(step.label),
            tasks: &self.tasks,
        });
    }
}
