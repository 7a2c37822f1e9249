//! Finds the places of a model and the moves between them, by playing it.
//!
//! A place is a state, with which timers run and the values of the *tracked* variables. A variable stays tracked
//! while it takes few values, so wide data is left to the solver and the survey of any model is small.

use fastrand::Rng;
use foldhash::HashMap;

use super::plan::Place;
use super::trial::{Answer, Situation, combination};
use super::{Alternative, Menus, fields_of};
use crate::explorer::Graph;
use crate::model::{InputId, Reg, Store, TimerId, TransitionId, Trigger, Value};
use crate::time::Nanos;

/// How many places the variables may add to the states, and how many trials to the graph's edges.
const EXTRA_PLACES: usize = 512;
const EXTRA_TRIALS: usize = 60_000;
/// A variable is no longer tracked once it has more values than this in all, or after one move.
const MOST_VALUES: usize = 48;
const MOST_VALUES_OF_A_MOVE: usize = 3;
/// A choice is drawn until so many draws, for each way found and one more, have found nothing new.
const IDLE_DRAWS: usize = 6;

/// What the tester does for a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Deed {
    /// With this combination of its small fields.
    Send(InputId, u32),
    Await(TimerId),
    /// For a `may`.
    Listen,
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub deed: Deed,
    pub transition: Option<TransitionId>,
    pub answer: Answer,
    pub next: Place,
    /// That of an input's handler.
    pub weight: f64,
    /// How long a wait lasts.
    pub length: Nanos,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub tracked: Vec<Reg>,
    /// By the digest of a situation.
    pub places: HashMap<u64, Place>,
    /// By place. Those that the survey did not get to have none.
    pub moves: Vec<Vec<Move>>,
    /// Whether no move leaves a value to chance.
    pub is_exact: bool,
}

struct Surveyor<'a> {
    graph: &'a Graph,
    menus: &'a Menus,
    survey: Survey,
    /// For each place, the first situation found in it.
    witnesses: Vec<Situation>,
    /// For each tracked variable, its values so far, and whether those are too many.
    values: Vec<Vec<Value>>,
    is_wide: Vec<bool>,
    trial: Situation,
    fields: Store,
    trials: usize,
    rng: Rng,
}

impl Survey {
    /// The same model always gives the same result.
    pub fn new(graph: &Graph, menus: &Menus) -> Self {
        let variables = graph.model.machine.variables.iter().enumerate();
        let mut tracked: Vec<Reg> =
            variables.filter(|(_, ty)| !ty.is_bytes()).map(|(at, _)| Reg::new(at)).collect();
        let (budget, mut spent) = (graph.edges.len() + EXTRA_TRIALS, 0);
        loop {
            let mut surveyor = Surveyor::new(graph, menus, tracked);
            if surveyor.explore(budget) || surveyor.survey.tracked.is_empty() {
                surveyor.survey.moves.resize(surveyor.witnesses.len(), Vec::new());
                return surveyor.survey;
            }
            spent += surveyor.trials;
            tracked = if spent > 3 * budget { Vec::new() } else { surveyor.fewer_variables() };
        }
    }
}

impl<'a> Surveyor<'a> {
    fn new(graph: &'a Graph, menus: &'a Menus, tracked: Vec<Reg>) -> Self {
        let widest = graph.model.inputs.iter().map(|input| input.scalars.len()).max();
        Self {
            graph,
            menus,
            witnesses: Vec::new(),
            values: vec![Vec::new(); tracked.len()],
            is_wide: vec![false; tracked.len()],
            survey: Survey { tracked, is_exact: graph.model.refinements.is_empty(), ..Survey::default() },
            trial: Situation::default(),
            fields: Store::zeroed(widest.unwrap_or(0)),
            trials: 0,
            rng: Rng::with_seed(0),
        }
    }

    /// Returns false if it has to be done with fewer variables.
    fn explore(&mut self, budget: usize) -> bool {
        let Some(start) = Situation::at_start(self.graph, self.menus.scratch(), &mut self.rng) else {
            return true;
        };
        self.trial = start;
        self.place_of_trial();
        let most_places = self.graph.nodes.len() + EXTRA_PLACES;
        while let Some(from) = self.witnesses.get(self.survey.moves.len()).cloned() {
            if self.trials > budget || self.witnesses.len() > most_places || self.is_wide.contains(&true) {
                return false;
            }
            let moves = self.moves_from(&from);
            self.survey.moves.push(moves);
        }
        !self.is_wide.contains(&true)
    }

    /// Without those that have proved wide, or else without the half that has the most values.
    fn fewer_variables(&self) -> Vec<Reg> {
        let mut kept: Vec<usize> = (0..self.values.len()).filter(|&at| !self.is_wide[at]).collect();
        if kept.len() == self.values.len() {
            kept.sort_by_key(|&at| self.values[at].len());
            let constants = kept.partition_point(|&at| self.values[at].len() < 2);
            kept.truncate(((constants + kept.len()) / 2).min(kept.len() - 1));
        }
        kept.into_iter().map(|at| self.survey.tracked[at]).collect()
    }

    fn moves_from(&mut self, from: &Situation) -> Vec<Move> {
        let (graph, mut moves) = (self.graph, Vec::new());
        for alternative in self.menus.of(from.node).alternatives.iter().filter(|it| it.refinement.is_none()) {
            self.draw(from, &mut moves, |this| this.send(alternative));
        }
        let waiting = |deed, transition, length, answer| Move {
            deed,
            transition,
            answer,
            next: 0,
            weight: 0.0,
            length,
        };
        for (index, length) in from.timers.0.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?))) {
            let timer = TimerId::new(index);
            let handler = graph.on_timers(from.node).iter().find(|it| it.trigger == Trigger::Timer(timer));
            self.draw(from, &mut moves, |this| {
                let answer = this.trial.expire(graph, timer, &mut this.rng)?;
                Some(waiting(Deed::Await(timer), handler?.transition, length, answer))
            });
        }
        for edge in graph.on_may(from.node) {
            self.draw(from, &mut moves, |this| {
                let answer = this.trial.take(graph, edge, &mut this.rng)?;
                Some(waiting(Deed::Listen, edge.transition, graph.node(from.node).quiescence, answer))
            });
        }
        moves.sort_by_key(|it| (it.deed, it.transition, it.answer.shape));
        moves
    }

    fn send(&mut self, alternative: &Alternative) -> Option<Move> {
        let (graph, part) = (self.graph, &alternative.parts[0]);
        let is_solved = alternative.solve(&mut self.trial.store, &mut self.rng)
            && fields_of(graph, part, &mut self.trial.store, &mut self.fields);
        let answer = is_solved.then(|| self.trial.send(graph, part.input, &self.fields, &mut self.rng))??;
        let deed = Deed::Send(part.input, combination(&graph.model.input(part.input).scalars, &self.fields));
        let transition = alternative.transitions.first().copied();
        Some(Move { deed, transition, answer, next: 0, weight: alternative.weight, length: Nanos::ZERO })
    }

    /// Adds each way that `attempt` is found to go.
    fn draw(&mut self, from: &Situation, moves: &mut Vec<Move>, attempt: impl Fn(&mut Self) -> Option<Move>) {
        let (first, mut idle) = (moves.len(), 0);
        while idle < IDLE_DRAWS * (moves.len() - first + 1) && !self.is_wide.contains(&true) {
            self.trial.copy_from(from);
            let seed = self.rng.get_seed();
            (self.trials, idle) = (self.trials + 1, idle + 1);
            if let Some(found) = attempt(self) {
                let found = Move { next: self.place_of_trial(), ..found };
                let is_same = |it: &Move| {
                    (it.deed, it.answer.shape, it.next) == (found.deed, found.answer.shape, found.next)
                };
                if !moves[first..].iter().any(is_same) {
                    moves.push(found);
                    self.note_spread(&moves[first..], found.deed);
                    idle = 0;
                }
            }
            if self.rng.get_seed() == seed {
                return;
            }
            self.survey.is_exact = false;
        }
    }

    /// A variable that one deed can leave with many values holds data, and no state.
    fn note_spread(&mut self, moves: &[Move], deed: Deed) {
        for (reg, is_wide) in self.survey.tracked.iter().zip(&mut self.is_wide) {
            let after = moves.iter().filter(|it| it.deed == deed).map(|it| &self.witnesses[it.next as usize]);
            let mut values: Vec<Value> = after.map(|it| it.store.values[reg.index()]).collect();
            values.sort_unstable();
            values.dedup();
            *is_wide |= values.len() > MOST_VALUES_OF_A_MOVE;
        }
    }

    fn place_of_trial(&mut self) -> Place {
        let Survey { tracked, places, .. } = &mut self.survey;
        *places.entry(self.trial.digest(self.graph, tracked)).or_insert_with(|| {
            for ((reg, values), is_wide) in tracked.iter().zip(&mut self.values).zip(&mut self.is_wide) {
                let value = self.trial.store.values[reg.index()];
                if !values.contains(&value) {
                    values.push(value);
                    *is_wide |= values.len() > MOST_VALUES;
                }
            }
            self.witnesses.push(self.trial.clone());
            self.witnesses.len() as Place - 1
        })
    }
}
