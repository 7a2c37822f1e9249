//! Decides when a session is steered, and toward what.
//!
//! A session at its start takes a route that was found before the run. Any other gets a short search of its own.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashMap;

use super::{Driver, SessionId};
use crate::judge::Sentry;
use crate::model::{Store, Value};
use crate::steer::{BRINK, Budget, Goal, Key, Listing, Plan, Route, Routes, Search};
use crate::time::{Nanos, Time};

/// Properties get one input in this many, once each of their routes has had its first tries. A brink has one.
const SHARE: u64 = 4;
const FIRST_TRIES: u32 = 8;
/// How often a task is tried from wherever a session is, and how often anything is tried before it is given up.
const TRIES_NEARBY: u32 = 4;
const MOST_TRIES: u32 = 1000;
/// How often one try may be planned anew, after the device has gone another way, without coming nearer.
const MOST_DETOURS: u32 = 12;
/// A search within the loop holds up all sessions, so it is brief where there is another way.
const BRIEF: usize = 300;
const THOROUGH: usize = 4000;
/// How long searches rest for each move that they have made, unless they are needed. A move takes about 1 us.
const REST_A_MOVE: Nanos = Nanos::micros(20);
/// What a run without a duration is taken to last at least.
const SHORTEST_RUN: Nanos = Nanos::seconds(5);
/// While sessions begin this often, properties need no searches.
const OFTEN: Nanos = Nanos::millis(100);

/// A quest, and one of its finds.
type Target = (usize, Key);

#[derive(Default)]
pub struct Pursuit {
    pub target: Option<Target>,
    pub plan: Option<Rc<Plan>>,
    pub step: usize,
    pub values: Store,
    /// The end of the step's wait, if outputs do not cut it short.
    pub waits_until: Option<Time>,
    detours: u32,
    /// The fewest steps that a plan of this try has had.
    nearest: usize,
}

pub struct Guide<'g> {
    pub routes: &'g Routes,
    pub pursuits: Vec<Pursuit>,
    pub steered_inputs: u64,
    /// The sum of the waits that plans have asked for.
    pub waited: Nanos,
    /// When a session was first given up because the device had never been heard.
    pub unheard_since: Time,
    /// The routes that are still worth taking, the next one first, each with its plan once that has been made.
    open: VecDeque<(Route, Option<Rc<Plan>>)>,
    tries: HashMap<Target, u32>,
    last_route_at: Time,
    next_search_at: Time,
}

/// What a session does next.
#[derive(PartialEq, Eq)]
pub enum Counsel {
    Follow,
    Restart,
    Free,
}

impl Guide<'_> {
    fn goal(&self, quest: usize) -> Goal {
        self.routes.quests[quest].goal
    }

    fn tries_of(&self, quest: usize, key: &[Value]) -> u32 {
        self.tries.get(&(quest, key.into())).copied().unwrap_or(0)
    }

    /// Whether a route of a property has yet to have its first tries.
    fn is_urgent(&self, route: Route) -> bool {
        let key = self.routes.key(route);
        self.tries_of(route.quest, key) < if key[0] == BRINK { 1 } else { FIRST_TRIES }
    }

    fn begin(&mut self, id: SessionId, target: Target, plan: Rc<Plan>) {
        let pursuit = &mut self.pursuits[id as usize];
        if plan.steps.len() < pursuit.nearest {
            (pursuit.nearest, pursuit.detours) = (plan.steps.len(), 0);
        }
        pursuit.values.values.resize(pursuit.values.values.len().max(plan.unknowns), 0);
        (pursuit.target, pursuit.plan, pursuit.step, pursuit.waits_until) =
            (Some(target), Some(plan), 0, None);
    }

    /// A session has been given up since the device was never heard. Once it is, the violations come first again.
    pub fn note_unheard(&mut self, now: Time) {
        self.unheard_since = self.unheard_since.min(now);
        if self.routes.wishes.is_empty() {
            self.open.make_contiguous().sort_by_key(|(route, _)| self.routes.key(*route)[0] == BRINK);
        }
    }

    fn count_try(&mut self, id: SessionId, target: Target) {
        *self.tries.entry(target).or_default() += 1;
        let pursuit = &mut self.pursuits[id as usize];
        (pursuit.nearest, pursuit.detours) = (usize::MAX, 0);
    }
}

impl<'g> Driver<'g> {
    /// Without routes, the strategy makes every choice.
    pub fn steered_by(mut self, routes: Option<&'g Routes>) -> Self {
        let Some(routes) = routes.filter(|it| !it.all.is_empty() || !it.wishes.is_empty()) else {
            return self;
        };
        self.judge.sentry =
            Sentry::new(self.graph, &routes.wishes.purposes, &routes.wishes.covers, routes.tasks.clone());
        self.tally.findings.expect(routes);
        self.guide = Some(Box::new(Guide {
            routes,
            pursuits: self.sessions.iter().map(|_| Pursuit::default()).collect(),
            steered_inputs: 0,
            waited: Nanos::ZERO,
            unheard_since: Time::NEVER,
            open: routes.all.iter().map(|&route| (route, None)).collect(),
            tries: HashMap::default(),
            last_route_at: Time::LONG_AGO,
            next_search_at: Time::LONG_AGO,
        }));
        self
    }

    /// For a session without a plan.
    pub(super) fn counsel(&mut self, guide: &mut Guide<'g>, id: SessionId) -> Counsel {
        if let Some(target) = guide.pursuits[id as usize].target.take()
            && self.is_wanted(guide, target.0, &target.1)
            && guide.pursuits[id as usize].detours < MOST_DETOURS
        {
            guide.pursuits[id as usize].detours += 1;
            let moves = if guide.tries_of(target.0, &target.1) <= FIRST_TRIES { THOROUGH } else { BRIEF };
            if self.search(guide, id, target.0, moves, &|key| *key == target.1[..]).is_some() {
                return Counsel::Follow;
            }
        }
        let is_at_start = self.sessions[id as usize].is_pristine && self.observers_are_at_start(id);
        if is_at_start && self.take_route(guide, id) {
            return Counsel::Follow;
        }
        match guide.routes.answer.filter(|_| self.lacks_answer(guide)) {
            Some(answer) if self.search(guide, id, answer.quest, THOROUGH, &|_| true).is_some() => {
                Counsel::Follow
            }
            Some(_) => Counsel::Restart,
            None if guide.routes.wishes.is_empty() => self.counsel_for_properties(guide, id, is_at_start),
            None => self.counsel_for_wishes(guide, id),
        }
    }

    /// Whether the device has not been heard, though it has been tried or there is nothing else to try.
    fn lacks_answer(&self, guide: &Guide<'_>) -> bool {
        self.tally.outputs == 0
            && (!guide.tries.is_empty() && guide.last_route_at < self.now || guide.open.is_empty())
    }

    fn is_wanted(&self, guide: &Guide<'_>, quest: usize, key: &[Value]) -> bool {
        let tasks = self.judge.sentry.as_ref().map(|it| &it.tasks);
        match guide.goal(quest) {
            Goal::Purpose(at) => self.tally.findings.purpose(at).is_some_and(|it| it.accepted == 0),
            Goal::Cover(at) => {
                tasks.is_some_and(|it| it.find(at, key).map_or(!it.is_full(at), |id| !it.is_reached(id)))
            }
            Goal::Answer => self.tally.outputs == 0,
            Goal::Violation(_) | Goal::Outcomes => true,
        }
    }

    /// Drops the routes at the front that have done their work, or have been tried enough.
    fn next_route(&self, guide: &mut Guide<'_>) -> Option<Route> {
        while let Some(&(route, _)) = guide.open.front() {
            let key = guide.routes.key(route);
            let is_spent = !guide.routes.wishes.is_empty() && guide.tries_of(route.quest, key) >= MOST_TRIES;
            if self.is_wanted(guide, route.quest, key) && !is_spent {
                return Some(route);
            }
            guide.open.pop_front();
        }
        None
    }

    fn is_due(&self, guide: &Guide<'_>, route: Route) -> bool {
        !guide.routes.wishes.is_empty()
            || guide.steered_inputs * SHARE <= self.tally.inputs
            || guide.is_urgent(route)
    }

    /// Properties get their share of the sessions' time too, or one long timer could take up the whole run.
    pub(super) fn affords_wait(&self, guide: &Guide<'_>, until: Time) -> bool {
        let length = self.settings.duration.unwrap_or(self.tally.elapsed + SHORTEST_RUN);
        let share = length.0.saturating_mul(self.settings.sessions.into()) / SHARE as i64;
        until < self.course.horizon()
            && (!guide.routes.wishes.is_empty() || (guide.waited + (until - self.now)).0 <= share)
    }

    /// For a session that is as it was when it opened.
    pub(super) fn take_route(&mut self, guide: &mut Guide<'g>, id: SessionId) -> bool {
        let (routes, next) = (guide.routes, self.next_route(guide));
        let (route, plan) = match (routes.answer.filter(|_| self.lacks_answer(guide)), next) {
            (Some(answer), _) => (answer, Rc::new(routes.plan(answer))),
            (None, Some(route)) if self.is_due(guide, route) => {
                let plan = guide.open[0].1.get_or_insert_with(|| routes.plan(route).into()).clone();
                guide.open.rotate_left(1);
                (route, plan)
            }
            _ => return false,
        };
        guide.last_route_at = self.now;
        guide.count_try(id, (route.quest, routes.key(route).clone()));
        guide.begin(id, (route.quest, routes.key(route).clone()), plan);
        self.tally.findings.count_try(guide.goal(route.quest));
        true
    }

    fn counsel_for_properties(&mut self, guide: &mut Guide<'g>, id: SessionId, is_at_start: bool) -> Counsel {
        let Some(route) = self.next_route(guide).filter(|&it| !is_at_start && self.is_due(guide, it)) else {
            return Counsel::Free;
        };
        let (key, is_urgent) = (guide.routes.key(route), guide.is_urgent(route));
        let is_pressing = is_urgent && key[0] != BRINK;
        if !is_pressing && (self.now < guide.next_search_at || self.now - OFTEN < guide.last_route_at) {
            return Counsel::Free;
        }
        if self.search(guide, id, route.quest, BRIEF, &|found| *found == key[..]).is_none() {
            if is_urgent && self.can_restart() {
                return Counsel::Restart;
            }
            guide.pursuits[id as usize].target = None;
        }
        guide.open.rotate_left(1);
        guide.count_try(id, (route.quest, key.clone()));
        if guide.pursuits[id as usize].plan.is_some() { Counsel::Follow } else { Counsel::Free }
    }

    fn counsel_for_wishes(&mut self, guide: &mut Guide<'g>, id: SessionId) -> Counsel {
        let can_take_route = self.next_route(guide).is_some() && self.can_restart();
        let otherwise = if can_take_route { Counsel::Restart } else { Counsel::Free };
        if self.now < guide.next_search_at && (!can_take_route || self.restarts_quickly()) {
            return otherwise;
        }
        let moves = if can_take_route && self.restarts_quickly() { BRIEF } else { THOROUGH };
        let most_tries = if can_take_route { TRIES_NEARBY } else { MOST_TRIES };
        // Of two quests for one goal, the first keeps from violations, and only that is searched again.
        let quests = &guide.routes.quests;
        for quest in (0..quests.len()).filter(|&at| at == 0 || quests[at - 1].goal != quests[at].goal) {
            let is_open = match guide.goal(quest) {
                Goal::Cover(at) => !self.has_covered(at),
                Goal::Purpose(_) => self.is_wanted(guide, quest, &[]),
                _ => false,
            };
            let tries = std::mem::take(&mut guide.tries);
            let is_fresh = |key: &[Value]| tries.get(&(quest, key.into())).is_none_or(|&it| it < most_tries);
            let found = is_open.then(|| self.search(guide, id, quest, moves, &is_fresh)).flatten();
            guide.tries = tries;
            if let Some(key) = found {
                guide.count_try(id, (quest, key));
                self.tally.findings.count_try(guide.goal(quest));
                if !self.restarts_quickly() {
                    guide.next_search_at = self.now;
                }
                return Counsel::Follow;
            }
        }
        otherwise
    }

    fn restarts_quickly(&self) -> bool {
        self.graph.model.key.is_some() && self.can_restart()
    }

    fn has_covered(&self, cover: usize) -> bool {
        let is_listed = self.tally.findings.covers.contains(&(cover, Listing::Complete));
        is_listed && self.judge.sentry.as_ref().is_some_and(|it| it.tasks.is_covered(cover))
    }

    /// Gives the session a plan for the nearest find that is still wanted and `will_do`.
    fn search(
        &self,
        guide: &mut Guide<'g>,
        id: SessionId,
        index: usize,
        moves: usize,
        will_do: &dyn Fn(&[Value]) -> bool,
    ) -> Option<Key> {
        let (routes, config) = (guide.routes, &self.sessions[id as usize].set.configs()[0]);
        let quest = &routes.quests[index];
        let is_wanted = |key: &[Value]| self.is_wanted(guide, index, key) && will_do(key);
        let search = Search::new(
            self.graph,
            quest,
            Budget { since_last_find: moves, in_all: moves, finds: 1 },
            &is_wanted,
        );
        let chart = search.of_config(config, &routes.wishes, self.now);
        guide.next_search_at = self.now + REST_A_MOVE * (BRIEF + chart.moves) as i64;
        let (key, _) = chart.finds.first()?;
        let plan = Some(chart.plan(0)).filter(|it| !it.steps.is_empty())?;
        guide.begin(id, (index, key.clone()), plan.into());
        Some(key.clone())
    }

    /// Ends the run once all that it was asked for has been reached, or given up.
    pub(super) fn end_if_wishes_are_settled(&mut self, guide: &mut Guide<'_>) {
        if guide.routes.wishes.is_empty()
            || self.tally.judged_outputs == 0
            || self.next_route(guide).is_some()
        {
            return;
        }
        let findings = &self.tally.findings;
        let may_find_more =
            findings.purposes.iter().any(|it| it.accepted == 0 && it.listing != Listing::Complete)
                || findings.covers.iter().any(|it| it.1 != Listing::Complete);
        if !may_find_more {
            self.close_course();
        }
    }
}
