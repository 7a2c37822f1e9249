//! Shows each configuration's events to the model's observers and directives. They see them in the order of the
//! model, where an input comes when it is taken, so a crossing on the wire accuses nobody.

use super::config::{Config, Mark, Place};
use super::{Halt, Judge, Judged, Sent, StateSet};
use crate::explorer::Graph;
use crate::model::{Conclusion, Event, Observer, Situation, Span, Store, Value};
use crate::monitor::{Hush, Room, Scene, Sighting, Tasks, Trail, Vigil};
use crate::step::Stepped;
use crate::time::{Delay, Nanos, Time, Window};

/// The most values that a path may hold for one session's partial matches.
const LONGEST_TRAIL: usize = 8192;

/// What a run watches, for all sessions.
pub struct Sentry<'g> {
    graph: &'g Graph,
    /// The model's properties, then the purposes that were asked for.
    pub observers: Vec<&'g Observer>,
    /// Each with the index of its cover. The forbidden ones have none, and come first.
    situations: Vec<(&'g Situation, Option<usize>)>,
    pub tasks: Tasks,
    /// When the session that opens next begins.
    pub opening: Window,
    new: Stepped<Lookout>,
    paths_heed_silence: bool,
    has_silent_may: bool,
    scene: Scene<'g>,
    room: Room,
    task: Vec<Value>,
}

/// Where the observers and paths stand in one configuration.
#[derive(Debug, Default)]
pub struct Lookout {
    pub vigils: Vec<Vigil>,
    /// One for each situation.
    pub trails: Vec<Trail>,
    hush: Hush,
    last_message: Window,
    /// When the present silence counts for the paths, unless a message has passed since that was worked out.
    silence_ends: Option<Time>,
}

impl Clone for Lookout {
    fn clone(&self) -> Self {
        Self { vigils: self.vigils.clone(), trails: self.trails.clone(), ..*self }
    }

    fn clone_from(&mut self, other: &Self) {
        self.vigils.clone_from(&other.vigils);
        self.trails.clone_from(&other.trails);
        (self.hush, self.last_message, self.silence_ends) =
            (other.hush, other.last_message, other.silence_ends);
    }
}

impl Lookout {
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.trails == other.trails
            && self.vigils.iter().zip(&other.vigils).all(|(own, other)| own.covers(other))
    }

    pub(super) fn stretch(&mut self, extra: Nanos) {
        self.vigils.iter_mut().for_each(|vigil| vigil.shift(Delay { min: Nanos::ZERO, max: extra }));
        self.silence_ends = self.silence_ends.map(|ends| (ends + extra).min(Time::NEVER));
    }

    fn deadline(&self) -> Time {
        self.vigils.iter().map(Vigil::deadline).chain(self.silence_ends).min().unwrap_or(Time::NEVER)
    }
}

impl<'g> Sentry<'g> {
    /// `None` if there is nothing to watch. `purposes` and `covers` are indices among the model's.
    pub fn new(graph: &'g Graph, purposes: &[usize], covers: &[usize], tasks: Tasks) -> Option<Box<Self>> {
        let all = &graph.model.directives;
        let observers: Vec<_> =
            all.properties.iter().chain(purposes.iter().map(|&it| &all.purposes[it])).collect();
        let covers = covers.iter().map(|&it| (&all.covers[it].situation, Some(it)));
        let situations: Vec<_> = all.forbidden.iter().map(|it| (it, None)).chain(covers).collect();
        if observers.is_empty() && situations.is_empty() {
            return None;
        }
        let vigils = observers.iter().map(|it| Vigil::new(it)).collect::<Stepped<_>>();
        let trails = vec![Trail::default(); situations.len()];
        let legs = situations.iter().filter_map(|it| it.0.path()).flat_map(|path| &path.legs);
        let mut mays = graph.node_ids().flat_map(|node| graph.on_may(node));
        Some(Box::new(Self {
            graph,
            new: vigils.map(|vigils| Lookout { vigils, trails, ..Lookout::default() }),
            paths_heed_silence: legs.flat_map(|leg| &leg.choices).any(|it| it.event.is_silence()),
            has_silent_may: mays.any(|edge| graph.first_emits(edge.entry).contains(&None)),
            observers,
            situations,
            tasks,
            opening: Window::default(),
            scene: Scene::new(&graph.model),
            room: Room::default(),
            task: Vec::new(),
        }))
    }

    pub(super) fn open(&mut self, config: &mut Config) -> Judged {
        let (new, Window { earliest, latest }) = (self.new.as_ref().map_err(Clone::clone)?, self.opening);
        let lookout = config.lookout.get_or_insert_default();
        Lookout::clone_from(lookout, new);
        lookout.last_message = self.opening;
        let opening = Delay { min: earliest - Time::ZERO, max: latest - Time::ZERO };
        lookout.vigils.iter_mut().for_each(|vigil| vigil.shift(opening));
        Ok(())
    }

    /// A configuration takes an input, or emits an output.
    #[inline(never)]
    pub(super) fn see(
        &mut self,
        config: &mut Config,
        event: Event,
        fields: &Store,
        window: Window,
    ) -> Judged {
        self.show_observers(config, event, fields, window)?;
        self.show_paths(config, event, fields)
    }

    fn show_observers(
        &mut self,
        config: &mut Config,
        event: Event,
        fields: &Store,
        window: Window,
    ) -> Stepped<()> {
        let Some(lookout) = &mut config.lookout else { return Ok(()) };
        let last = lookout.last_message;
        // An input that had to queue may count from its arrival, or from its turn.
        let window = Window::new(window.earliest, window.latest.max(last.latest));
        lookout.last_message = Window::new(window.earliest.max(last.earliest), window.latest);
        lookout.silence_ends = None;
        for (vigil, observer) in lookout.vigils.iter_mut().zip(&self.observers) {
            vigil.see(observer, Sighting { event, fields, window }, lookout.hush, &mut self.room)?;
        }
        Ok(())
    }

    fn show_paths(&mut self, config: &mut Config, event: Event, fields: &Store) -> Judged {
        let Config { lookout: Some(lookout), marks, store, node, .. } = config else { return Ok(()) };
        let Self { graph, situations, tasks, scene, task, .. } = self;
        for (&(situation, cover), trail) in situations.iter().zip(&mut lookout.trails) {
            let Some(path) = situation.path().filter(|path| path.heeds(event)) else { continue };
            scene.set(store, graph.node(*node).state);
            let note = |scene: &mut Scene<'_>| {
                cover.map_or(Ok(()), |cover| note_task(graph, cover, scene, task, tasks, marks))
            };
            if trail.step(path, scene, event, fields, note)? && cover.is_none() {
                return Err(Halt::Forbidden);
            }
            if trail.rows.len() > LONGEST_TRAIL {
                // A cover can do without the old ways in, but a forbidden path could be missed.
                cover.ok_or(Halt::TooManyStates)?;
                trail.rows.clear();
            }
        }
        Ok(())
    }

    /// A configuration has come to the end of a handler.
    #[inline(never)]
    pub(super) fn see_rest(&mut self, config: &mut Config) -> Judged {
        let Self { graph, situations, tasks, scene, task, .. } = self;
        let mut is_set = false;
        for &(situation, cover) in situations.iter() {
            let Situation::State(condition) = situation else { continue };
            if !std::mem::replace(&mut is_set, true) {
                scene.set(&config.store, graph.node(config.node).state);
            }
            if scene.holds(&condition.holds)? {
                note_task(graph, cover.ok_or(Halt::Forbidden)?, scene, task, tasks, &mut config.marks)?;
            }
        }
        Ok(())
    }

    fn hush_of(&self, config: &Config, is_idle: bool) -> Hush {
        let (node, expiry) = (self.graph.node(config.node), config.next_expiry().earliest);
        let sure_until = if node.has_may && self.has_silent_may { Time::LONG_AGO } else { expiry };
        Hush {
            length: node.quiescence,
            event: is_idle.then_some(if config.is_ticking(self.graph) { Event::Tick } else { Event::Delta }),
            sure_until: if config.place == Place::Idle { sure_until } else { Time::NEVER },
        }
    }

    /// Works out what a silence from now on would be, and returns the instant past which it changes something.
    pub fn await_silence(&self, set: &mut StateSet) -> Time {
        let mut deadline = Time::NEVER;
        for config in &mut set.configs {
            let (hush, horizon) =
                (self.hush_of(config, config.place == Place::Idle), horizon(config, &set.waiting));
            let Some(lookout) = &mut config.lookout else { continue };
            lookout.hush = hush;
            if lookout.silence_ends.is_none() {
                let ends = lookout.last_message + Delay { min: hush.length, max: hush.length };
                lookout.vigils.iter_mut().for_each(|vigil| vigil.expect_silence(ends));
                lookout.silence_ends = Some(if self.paths_heed_silence { ends.latest } else { Time::NEVER });
            }
            deadline =
                Some(lookout.deadline()).filter(|&it| it < horizon).map_or(deadline, |it| it.min(deadline));
        }
        deadline
    }

    /// No message has passed up to `until`. Call [`Judge::silence`] next.
    pub fn see_silence(&mut self, set: &mut StateSet, until: Time) -> Judged {
        for config in &mut set.configs {
            let until = until.min(horizon(config, &set.waiting));
            self.let_observers_wait(config, until)?;
            while let Some(lookout) = &mut config.lookout
                && let Some(ends) = lookout.silence_ends.filter(|&it| it < until)
            {
                let hush = lookout.hush;
                lookout.silence_ends = Some(ends + hush.length);
                if let Some(event) = hush.event.filter(|_| ends < hush.sure_until) {
                    self.show_paths(config, event, &Store::default())?;
                }
            }
        }
        Ok(())
    }

    fn let_observers_wait(&mut self, config: &mut Config, until: Time) -> Stepped<()> {
        let Some(lookout) = &mut config.lookout else { return Ok(()) };
        let mut all = lookout.vigils.iter_mut().zip(&self.observers);
        all.try_for_each(|(vigil, observer)| vigil.wait(observer, until, lookout.hush, &mut self.room))
    }

    /// Shows the observers of a set that has failed what the device did in the end: nothing up to `until`, if it was
    /// overdue, and then perhaps an output.
    pub fn see_failure(
        &mut self,
        set: &mut StateSet,
        until: Option<Time>,
        output: Option<Sighting<'_>>,
    ) -> Stepped<()> {
        for config in &mut set.configs {
            let (hush, horizon) = (self.hush_of(config, true), horizon(config, &set.waiting));
            if let Some(until) = until {
                config.lookout.iter_mut().for_each(|lookout| lookout.hush = hush);
                self.let_observers_wait(config, until.min(horizon))?;
            }
            // One that has matched the output has shown it already, and one that has put others off has no order.
            let is_next = (until.is_some() || config.matched.is_none()) && config.backlog.places().is_empty();
            if let Some(it) = output.filter(|_| is_next) {
                self.show_observers(config, it.event, it.fields, it.window)?;
            }
        }
        Ok(())
    }

    /// Whether what has happened in a session can make no difference to what is concluded later.
    pub fn has_forgotten_all(&self, set: &StateSet) -> bool {
        let Ok(new) = &self.new else { return false };
        set.lookouts().all(|it| {
            it.trails == new.trails
                && it.vigils.iter().zip(&new.vigils).all(|(own, new)| own.is_like_new(new))
        })
    }
}

/// How far a configuration's observers can be told of silence: not past a message that they have yet to see.
fn horizon(config: &Config, waiting: &[Box<Sent>]) -> Time {
    if !config.backlog.places().is_empty() {
        return Time::LONG_AGO;
    }
    waiting.get(config.taken).map_or(Time::NEVER, |sent| sent.arrival.earliest)
}

fn note_task(
    graph: &Graph,
    cover: usize,
    scene: &mut Scene<'_>,
    task: &mut Vec<Value>,
    tasks: &mut Tasks,
    marks: &mut smallvec::SmallVec<[Mark; 2]>,
) -> Stepped<()> {
    scene.project(&graph.model.directives.covers[cover], task)?;
    marks.extend(tasks.intern(cover, task).filter(|&id| !tasks.is_reached(id)).map(Mark::Reached));
    Ok(())
}

impl Config {
    /// Whether a silence here is `tick`, and not `delta`.
    pub fn is_ticking(&self, graph: &Graph) -> bool {
        let mut states = graph.model.machine.states_in(graph.node(self.node).state, &self.store);
        self.next_expiry().earliest != Time::NEVER || states.any(|it| it.ticks)
    }
}

impl StateSet {
    pub fn lookouts(&self) -> impl Iterator<Item = &Lookout> {
        self.configs.iter().filter_map(|config| config.lookout.as_deref())
    }

    /// The handler and the event by which an observer has come to `conclusion` in every configuration.
    pub fn surely(&self, observer: usize, conclusion: Conclusion) -> Option<(Span, Event)> {
        let mut all = self.lookouts().map(|it| it.vigils[observer].surely(conclusion));
        all.next()?.filter(|_| all.all(|it| it.is_some()))
    }

    /// These observers conclude nothing more in the session.
    pub fn blind_observers(&mut self, which: std::ops::Range<usize>) {
        let lookouts = self.configs.iter_mut().filter_map(|config| config.lookout.as_mut());
        lookouts.flat_map(|it| it.vigils.iter_mut().take(which.end).skip(which.start)).for_each(Vigil::lose);
    }
}

impl<'g> Judge<'g> {
    /// The sentry, unless inputs are only being tried out.
    #[inline(always)]
    pub(super) fn sentry_for(&mut self, observation: super::Observation<'_>) -> Option<&mut Sentry<'g>> {
        self.sentry.as_deref_mut().filter(|_| !matches!(observation, super::Observation::Trial))
    }
}
