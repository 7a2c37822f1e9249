//! The states of a model with data or timers, and those between the outputs of one handler, found as they are needed.

use std::rc::Rc;

use indexmap::IndexSet;

use super::side::Role;
use crate::model::{InputId, Store, TimerId, Trigger};
use crate::space::{Effect, Label, Move, Output, Rest, Space, Stepper};
use crate::time::Nanos;

/// One trigger with more ways than this may have had some left out.
const MOST_WAYS: usize = 50_000;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    state: Rc<[u64]>,
    /// For a witness, how long each running timer has yet to run.
    clocks: Vec<(TimerId, Nanos)>,
    /// The move that leads to `state`, and how many of its outputs have come, while more are owed.
    owing: Option<(u32, u32)>,
}

/// What a place at rest can do without an input.
pub struct OwnMoves {
    pub rest: Rest,
    pub targets: Vec<u32>,
}

pub struct Places<'s> {
    pub space: &'s Space<'s>,
    pub stepper: Stepper<'s>,
    pub role: Role,
    /// Why a move was first lost.
    pub gap: Option<String>,
    pub work: usize,
    places: IndexSet<Place, foldhash::fast::RandomState>,
    labels: IndexSet<Rc<Label>, foldhash::fast::RandomState>,
    own_moves: Vec<Option<Rc<OwnMoves>>>,
}

type Moves = Vec<(Label, Rc<[u64]>)>;

fn keep(moves: &mut Moves) -> impl FnMut(&Move<'_>) {
    |it| moves.push((it.label.clone(), it.target.into()))
}

impl<'s> Places<'s> {
    pub fn new(space: &'s Space<'s>, role: Role) -> Self {
        let (places, labels) = Default::default();
        Self {
            space,
            stepper: space.stepper(),
            role,
            gap: None,
            work: 0,
            places,
            labels,
            own_moves: Vec::new(),
        }
    }

    pub fn note_gap(&mut self, cause: String) {
        self.gap.get_or_insert_with(|| format!("`{}` {cause}", self.space.graph.model.name));
    }

    pub fn state(&self, place: u32) -> Rc<[u64]> {
        self.places[place as usize].state.clone()
    }

    pub fn is_owing(&self, place: u32) -> bool {
        self.places[place as usize].owing.is_some()
    }

    /// The output that a place owes, and the place after it.
    pub fn owed(&mut self, place: u32) -> Option<(Output, u32)> {
        let (label, done) = self.places[place as usize].owing?;
        let outputs = &self.labels[label as usize].outputs;
        let owing = Some((label, done + 1)).filter(|_| done as usize + 1 < outputs.len());
        Some((
            outputs[done as usize].clone(),
            self.number(Place { owing, ..self.places[place as usize].clone() }),
        ))
    }

    pub fn starts(&mut self) -> Vec<u32> {
        let mut moves = Moves::new();
        self.stepper.starts(keep(&mut moves));
        self.targets(moves, &[])
    }

    pub fn after_input(&mut self, place: u32, input: InputId, fields: &Store) -> Option<Vec<u32>> {
        let (Place { state, clocks, .. }, mut moves) = (self.places[place as usize].clone(), Moves::new());
        let is_specified = self.stepper.take(&state, input, fields, keep(&mut moves));
        Some(self.targets(moves, &clocks)).filter(|_| is_specified)
    }

    pub fn own_moves(&mut self, place: u32) -> Rc<OwnMoves> {
        self.own_moves.resize(self.places.len(), None);
        if let Some(known) = &self.own_moves[place as usize] {
            return known.clone();
        }
        let (Place { state, clocks, .. }, mut moves) = (self.places[place as usize].clone(), Moves::new());
        let rest = self.stepper.own_moves(&state, keep(&mut moves));
        let soonest = clocks.iter().map(|&(_, left)| left).min();
        moves.retain(|(label, _)| match (label.trigger, soonest) {
            (Some(Trigger::Timer(timer)), Some(soonest)) => clocks.contains(&(timer, soonest)),
            _ => true,
        });
        let found = Rc::new(OwnMoves { rest, targets: self.targets(moves, &clocks) });
        self.own_moves[place as usize].insert(found).clone()
    }

    /// The place after it has been silent for so long, if it can be.
    pub fn after_silence(&mut self, place: u32, length: Nanos) -> Option<u32> {
        let mut later = self.places[place as usize].clone();
        let can_wait = match self.owed(place) {
            // What is left of the bound is not kept, so a witness does not count on it.
            Some((output, _)) => output.within.max > length && self.role != Role::Witness,
            None => !self.own_moves(place).rest.is_urgent,
        };
        later.clocks.iter_mut().for_each(|(_, left)| *left = *left - length);
        (can_wait && later.clocks.iter().all(|&(_, left)| left > Nanos::ZERO)).then(|| self.number(later))
    }

    fn number(&mut self, place: Place) -> u32 {
        // About as long as so many steps of a table take.
        self.work += 100;
        self.places.insert_full(place).0 as u32
    }

    fn targets(&mut self, mut moves: Moves, clocks: &[(TimerId, Nanos)]) -> Vec<u32> {
        if let Some((_, fault)) = self.stepper.faults.pop() {
            let at = self.space.graph.model.sources.locate(fault.span);
            self.note_gap(format!("stops with an error at {at}: {}", fault.message));
        } else if moves.len() > MOST_WAYS {
            self.note_gap("has more ways through one handler than were followed".to_owned());
        }
        // Behaviour that is marked `must` is described only to be named. A device shows it if it has no other way.
        let is_sound = |(label, _): &(Label, _)| !label.breaks_a_must(&self.space.graph.model);
        let is_choice = |(label, _): &(Label, _)| label.trigger == Some(Trigger::May);
        if self.role == Role::Specification || moves.iter().any(is_sound) || moves.iter().all(is_choice) {
            moves.retain(is_sound);
        }
        moves.into_iter().map(|(label, state)| self.target(label, state, clocks)).collect()
    }

    fn target(&mut self, label: Label, state: Rc<[u64]>, clocks: &[(TimerId, Nanos)]) -> u32 {
        let clocks =
            if self.role == Role::Witness { self.clocks_after(&label, &state, clocks) } else { Vec::new() };
        let outputs = Some(label.outputs).filter(|it| !it.is_empty());
        let owing = outputs.map(|outputs| {
            (self.labels.insert_full(Label { outputs, ..Label::default() }.into()).0 as u32, 0)
        });
        self.number(Place { state, clocks, owing })
    }

    /// Inputs and handlers take no time, and each timer runs for the middle of its tolerance, as in a simulator.
    fn clocks_after(
        &self,
        label: &Label,
        state: &[u64],
        before: &[(TimerId, Nanos)],
    ) -> Vec<(TimerId, Nanos)> {
        let left = |timer| before.iter().find(|(it, _)| *it == timer).map_or(Nanos::ZERO, |&(_, left)| left);
        let passed = if let Some(Trigger::Timer(timer)) = label.trigger { left(timer) } else { Nanos::ZERO };
        let started = |timer| {
            label.effects.iter().rev().find_map(|(_, effect)| match effect {
                Effect::Start(it, delay) if *it == timer => Some((delay.min + delay.max) / 2),
                _ => None,
            })
        };
        self.space
            .running(state)
            .map(|timer| (timer, started(timer).unwrap_or(left(timer) - passed)))
            .collect()
    }
}
