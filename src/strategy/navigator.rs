//! Leads the sessions by plan, and leaves a step to chance wherever it has none.

use fastrand::Rng;

use super::atlas::Atlas;
use super::plan::{Action, Place, Planner, Roamer, Route, Trip};
use super::survey::{Deed, Move};
use super::trial::{Situation, combination};
use super::{Alternative, Strategy, Want};
use crate::explorer::Graph;
use crate::judge::{Config, StateSet};
use crate::model::{Store, TagId, TimerId};

/// The sessions beyond these always draw by weight, and so does every other one in a model with data.
const MOST_GUIDED: u32 = 64;
/// Where the chart is not all there is to a model, plans get so many inputs at first, and then only a share.
const HEAD_START: f32 = 400.0;
const STRETCH: f32 = 64.0;
/// Planning is over once so many steps in a row, for each session, have found nothing to plan for.
const MOST_IDLE: u32 = 16;
/// How often values are drawn for one move.
const DRAWS: usize = 400;
/// What a restart costs that has to be waited for, in inputs.
const SLOW_RESTART: f32 = 8.0;
/// Without a plan, one step in so many leaves the places from which there is no way back.
const STAY_IN_TRAP: u32 = 32;

/// How a session can get back to the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restart {
    Never,
    /// Only worth it where nothing else leads back.
    Slow,
    /// As quick as an input.
    Quick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// The weights decide.
    Free,
    /// [`Navigator::choose`] gives the input.
    Send,
    Await(TimerId),
    Listen,
    Restart,
}

#[derive(Default)]
struct Traveller {
    route: Route,
    trip: Trip,
    /// Where its plan takes it to be.
    place: Option<Place>,
    /// The action that it has been advised to take, and the cell that it took last, until that is seen to be so.
    advised: Option<Action>,
    taken: Option<usize>,
}

enum Stage {
    Planning(Box<Planner>),
    Roaming(Box<Roamer>),
    /// It only leads out of traps.
    Watching,
}

pub struct Navigator<'g> {
    graph: &'g Graph,
    atlas: &'g Atlas,
    stage: Stage,
    restart: Restart,
    /// Whether it goes on leading out of traps once planning is over.
    leaves_traps: bool,
    travellers: Vec<Traveller>,
    /// By cell, whether it has been taken; by kin, how many of its cells have.
    is_taken: Vec<bool>,
    kin_counts: Vec<u32>,
    /// The share of the inputs that plans get, and how many they have in hand.
    share: f32,
    credit: f32,
    is_resting: bool,
    idle: u32,
    trial: Situation,
    fields: Store,
    rng: Rng,
}

impl<'g> Navigator<'g> {
    pub fn new(graph: &'g Graph, atlas: &'g Atlas, restart: Restart, sessions: u32, seed: u64) -> Self {
        let (mut chart, mut rng) = (atlas.chart.clone(), Rng::with_seed(seed));
        for (place, &leads_home) in (0..).zip(&atlas.leads_home) {
            let cell = chart.cell(place, atlas.restart());
            match restart {
                Restart::Quick => chart.cost[cell] = 1.0,
                Restart::Slow if !leads_home => chart.cost[cell] = SLOW_RESTART,
                _ => {}
            }
        }
        // However rare an input is meant to be, it is as urgent as any until it has been sent once.
        for (weight, it) in chart.weight.iter_mut().zip(&atlas.moves) {
            *weight = if it.is_some_and(|it| matches!(it.deed, Deed::Send(..))) { 1.0 } else { *weight };
        }
        let guided = if atlas.is_exact { sessions } else { sessions.div_ceil(2) }.min(MOST_GUIDED);
        let widest = graph.model.inputs.iter().map(|input| input.scalars.len()).max();
        Self {
            graph,
            atlas,
            stage: Stage::Planning(Box::new(Planner::new(chart, sessions, &mut rng))),
            restart,
            leaves_traps: graph.model.key.is_none() && atlas.leads_home.contains(&false),
            travellers: (0..guided).map(|_| Traveller::default()).collect(),
            is_taken: vec![false; atlas.moves.len()],
            kin_counts: vec![0; atlas.kins.len()],
            share: match (atlas.is_weighted, atlas.is_exact) {
                (true, _) => 0.25,
                (false, false) => 0.5,
                (false, true) => 1.0,
            },
            credit: HEAD_START,
            is_resting: false,
            idle: 0,
            trial: Situation::default(),
            fields: Store::zeroed(widest.unwrap_or(0)),
            rng,
        }
    }

    /// Whether it will ever again advise anything.
    pub fn has_work(&self) -> bool {
        !matches!(self.stage, Stage::Watching) || self.restart != Restart::Never && self.leaves_traps
    }

    /// A session has begun anew, so the device has forgotten its last steps.
    pub fn begin(&mut self, id: u32) {
        let restart = self.atlas.restart() as usize;
        if self
            .travellers
            .get(id as usize)
            .and_then(|it| it.taken)
            .is_none_or(|cell| cell % self.atlas.chart.width != restart)
        {
            self.abandon(id);
        }
    }

    /// Call it whenever a session may move, before it waits for any other reason.
    pub fn locate(&mut self, id: u32, set: &StateSet) {
        self.credit = (self.credit + self.share).min(HEAD_START.max(self.credit));
        let Some(traveller) = self.travellers.get_mut(id as usize) else { return };
        let places = || set.configs().iter().filter_map(|config| self.atlas.place_of(self.graph, config));
        let is_as_planned = places().any(|place| Some(place) == traveller.place);
        if let (Some(cell), Stage::Planning(planner)) = (traveller.taken.take(), &mut self.stage) {
            if is_as_planned { planner.hit(cell) } else { planner.miss(cell) }
        }
        if !is_as_planned {
            let place = places().next();
            self.abandon(id);
            self.travellers[id as usize].place = place;
        }
    }

    /// Unless it gives `Free`, call [`Self::followed`] or [`Self::refused`] next.
    pub fn advise(&mut self, id: u32) -> Advice {
        let Some(place) = self.travellers.get(id as usize).and_then(|it| it.place) else {
            self.note_idle((id as usize) < self.travellers.len());
            return Advice::Free;
        };
        let action = self.next_action(id, place);
        self.travellers[id as usize].advised = action;
        let Some(action) = action else {
            self.abandon_plan(id);
            return Advice::Free;
        };
        match self.atlas.moves[self.atlas.chart.cell(place, action)].map(|it| it.deed) {
            Some(Deed::Send(..)) => Advice::Send,
            Some(Deed::Await(timer)) => Advice::Await(timer),
            Some(Deed::Listen) => Advice::Listen,
            None => Advice::Restart,
        }
    }

    fn next_action(&mut self, id: u32, place: Place) -> Option<Action> {
        self.is_resting = self.credit < if self.is_resting { STRETCH } else { 0.0 };
        let traveller = &mut self.travellers[id as usize];
        match &mut self.stage {
            Stage::Planning(planner) if !self.is_resting => {
                let action = planner.next(&mut traveller.route, place, &mut self.rng);
                self.idle *= u32::from(action.is_none());
                self.note_idle(action.is_none());
                return action;
            }
            Stage::Roaming(roamer) => return roamer.next(&mut traveller.trip, place, &mut self.rng),
            _ => {}
        }
        let is_trapped = self.restart != Restart::Never && !self.atlas.leads_home[place as usize];
        (is_trapped && self.rng.u32(..STAY_IN_TRAP) == 0).then(|| self.atlas.restart())
    }

    fn note_idle(&mut self, is_idle: bool) {
        self.idle = self.idle.saturating_add(is_idle.into());
        if let Stage::Planning(planner) = &self.stage
            && self.idle > MOST_IDLE * (self.travellers.len() as u32 + 4)
        {
            // Sessions with keys are there for their number, and weights for their mix.
            self.stage = match self.graph.model.key.is_none() && self.share == 1.0 {
                true => Stage::Roaming(Box::new(Roamer::new(planner.chart().clone(), &mut self.rng))),
                false => Stage::Watching,
            };
        }
    }

    fn advised_cell(&self, id: u32) -> Option<usize> {
        let traveller = self.travellers.get(id as usize)?;
        traveller.advised.map(|action| self.atlas.chart.cell(traveller.place.unwrap_or_default(), action))
    }

    /// Picks the advised input and values for it, which [`Strategy::fields`] then gives.
    pub fn choose(
        &mut self,
        id: u32,
        set: &StateSet,
        strategy: &mut Strategy<'g>,
        want: Want,
        rng: &mut Rng,
    ) -> Option<&'g Alternative> {
        let cell = self.advised_cell(id)?;
        let alternative = self.solve(cell, set, strategy, want, rng);
        if alternative.is_none() {
            self.refused(id);
        }
        alternative
    }

    fn solve(
        &mut self,
        cell: usize,
        set: &StateSet,
        strategy: &mut Strategy<'g>,
        want: Want,
        rng: &mut Rng,
    ) -> Option<&'g Alternative> {
        let place = Some((cell / self.atlas.chart.width) as Place);
        let wanted = self.atlas.moves[cell]?;
        let config = set.configs().iter().find(|config| self.atlas.place_of(self.graph, config) == place)?;
        let is_wanted = |it: &&Alternative| {
            it.refinement.is_none() && it.transitions.first() == wanted.transition.as_ref()
        };
        let alternative = strategy.menus.of(config.node).alternatives.iter().find(is_wanted)?;
        strategy.load(config);
        for _ in 0..DRAWS {
            if !strategy.will_do(alternative, want, rng) {
                return None;
            }
            if strategy.fields(&alternative.parts[0], &mut self.fields) && self.makes(cell, &wanted, config) {
                return Some(alternative);
            }
        }
        None
    }

    /// Whether the fields that have been drawn can lead to the move.
    fn makes(&mut self, cell: usize, wanted: &Move, config: &Config) -> bool {
        let Deed::Send(input, number) = wanted.deed else { return false };
        combination(&self.graph.model.input(input).scalars, &self.fields) == number
            && (!self.atlas.has_rival(cell) || {
                self.trial.copy_config(config);
                let answer = self.trial.send(self.graph, input, &self.fields, &mut self.rng);
                answer.is_some_and(|it| it.shape == wanted.answer.shape)
                    && self.atlas.place_after(self.graph, &self.trial) == Some(wanted.next)
            })
    }

    pub fn followed(&mut self, id: u32) {
        let Some(cell) = self.advised_cell(id) else { return };
        let (atlas, traveller) = (self.atlas, &mut self.travellers[id as usize]);
        let place = traveller.place.replace(atlas.chart.next[cell]).unwrap_or_default();
        (traveller.advised, traveller.taken) = (None, Some(cell));
        let Stage::Planning(planner) = &mut self.stage else { return };
        planner.take(&mut traveller.route, place);
        // A wait that the tester chooses uses up as many inputs as would, by weight, come between two.
        let is_wait = atlas.moves[cell].is_some_and(|it| !matches!(it.deed, Deed::Send(..)))
            && atlas.chart.cost[cell] > 1.0;
        self.credit -= if is_wait {
            (1.0 / self.graph.model.weight(TagId::WAIT) as f32).clamp(1.0, STRETCH)
        } else {
            1.0
        };
        if std::mem::replace(&mut self.is_taken[cell], true) {
            return;
        }
        let kin = atlas.kin_of[cell] as usize;
        let Some(cells) = atlas.kins.get(kin) else { return planner.reweigh(cell, atlas.chart.weight[cell]) };
        // A fault in a statement mostly shows in many of its cells, so each one that passes speaks for the others.
        self.kin_counts[kin] += 1;
        for other in cells.iter().map(|&it| it as usize) {
            let passed = self.kin_counts[kin] + u32::from(!self.is_taken[other]);
            planner.reweigh(other, atlas.chart.weight[other] / passed as f32);
        }
    }

    /// The advice could not be followed.
    pub fn refused(&mut self, id: u32) {
        if let (Some(cell), Stage::Planning(planner)) = (self.advised_cell(id), &mut self.stage) {
            planner.miss(cell);
        }
        self.abandon(id);
    }

    /// The link has turned out to offer no way back to the start.
    pub fn forgo_restarts(&mut self) {
        let (atlas, places) = (self.atlas, 0..self.atlas.chart.places() as Place);
        self.restart = Restart::Never;
        if let Stage::Planning(planner) = &mut self.stage {
            planner.close(places.map(|place| atlas.chart.cell(place, atlas.restart())));
        } else {
            self.stage = Stage::Watching;
        }
    }

    /// Whether nothing leads back to the start from there, and nothing can restart the session.
    pub fn is_dead_end(&self, config: &Config) -> bool {
        let place = self.atlas.place_of(self.graph, config);
        self.restart == Restart::Never && place.is_some_and(|place| !self.atlas.leads_home[place as usize])
    }

    fn abandon(&mut self, id: u32) {
        if let Some(traveller) = self.travellers.get_mut(id as usize) {
            traveller.trip.abandon();
            self.abandon_plan(id);
        }
    }

    fn abandon_plan(&mut self, id: u32) {
        let traveller = &mut self.travellers[id as usize];
        (traveller.place, traveller.advised, traveller.taken) = (None, None, None);
        if let Stage::Planning(planner) = &mut self.stage {
            planner.abandon(&mut traveller.route);
        }
    }
}
