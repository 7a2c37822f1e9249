//! Plays a method's actions on the model, to find what each step is to expect.
//!
//! Where the device has a choice, a step expects each response after which the rest of the test can still be done.
//! Each step from each place is worked out once, so a large suite costs a look-up an input.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::ways::{Place, Ways};
use super::wording::Wording;
use super::{Act, Action, Freedom, Pattern, Response, Step, Timing};
use crate::judge::LARGEST_SET;
use crate::model::{Fault, Model, Store, TransitionId};
use crate::space::Space;

/// Past this, what has been worked out is forgotten between two tests.
const MOST_MOVES: usize = 1 << 20;

#[derive(Debug)]
pub enum Unplayable {
    /// The model does not allow the action with this index, or never comes to rest after it.
    At(usize),
    Fault(Box<Fault>),
}

/// Numbers things in the order of their arrival.
struct Numbering<T> {
    all: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { all: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    fn number(&mut self, item: T) -> u32 {
        self.number_as(item.clone(), || item)
    }

    fn number_as(&mut self, likeness: T, item: impl FnOnce() -> T) -> u32 {
        *self.numbers.entry(likeness).or_insert_with(|| {
            self.all.push(item());
            self.all.len() as u32 - 1
        })
    }
}

struct Branch {
    response: u32,
    to: u32,
    took: Vec<TransitionId>,
    timing: Timing,
}

/// One act from one place.
struct Move {
    act: u32,
    from: u32,
    branches: Vec<Branch>,
    /// If all branches lead to one place: that, and the step.
    sure: Option<(u32, Arc<Step>)>,
}

/// A move's branch, and whether the test can come to it and lets it count.
type Arrow = (u32, usize, bool);

/// An act, the responses that are expected and those that lead away, and its timing.
type StepParts = (u32, [Vec<u32>; 2], Timing);

#[derive(Default)]
struct Memory {
    places: Numbering<Place>,
    acts: Numbering<Act>,
    responses: Numbering<Response>,
    moves: Vec<Move>,
    /// By place and act, and by place and action.
    by_act: HashMap<(u32, u32), u32>,
    by_action: HashMap<(u32, u32), Option<u32>>,
    steps: HashMap<StepParts, Arc<Step>>,
}

pub struct Oracle<'s> {
    model: &'s Model,
    ways: Ways<'s>,
    wording: Wording<'s>,
    actions: Numbering<Action>,
    memory: Memory,
    /// Where the last test may have ended, if the next goes on from there.
    ends: Vec<Place>,
}

impl<'s> Oracle<'s> {
    pub fn new(space: &'s Space<'s>, freedom: &'s Freedom<'s>, seed: u64) -> Self {
        let (model, ways) = (&space.graph.model, Ways::new(space, freedom, seed));
        let (actions, memory) = Default::default();
        Self { model, ways, wording: Wording::new(model), actions, memory, ends: Vec::new() }
    }

    pub fn number(&mut self, action: Action) -> u32 {
        self.actions.number(action)
    }

    /// What an action comes to, if that is the same everywhere.
    pub fn plain(&self, action: u32) -> Option<Act> {
        let Action::Send { input, fields: Some(fields), .. } = &self.actions.all[action as usize] else {
            return None;
        };
        let is_open = self.ways.freedom.of_input(*input);
        let input = Pattern::new(&self.model.inputs, input.index(), fields, |at| is_open[at]);
        input.is_complete().then_some(Act::Send { input, handler: None })
    }

    /// Unless it `resets`, the test goes on where the last one ended.
    pub fn play(
        &mut self,
        actions: &[u32],
        resets: bool,
        steps: &mut Vec<Arc<Step>>,
    ) -> Result<(), Unplayable> {
        if self.memory.moves.len() > MOST_MOVES {
            self.memory = Memory::default();
        }
        steps.clear();
        let (start, mut layers) = (self.memory.acts.number(Act::Start), Vec::<Vec<Arrow>>::new());
        let mut places: Vec<(u32, bool)> =
            self.ends.clone().into_iter().map(|it| (self.place(it), true)).collect();
        if places.is_empty() {
            let nowhere = self.memory.places.number(Place::default());
            layers.push(self.arrows(&[(nowhere, true)], start)?);
            places = self.targets(&layers[0]);
        } else {
            let silence = self.memory.responses.number(Response::default());
            steps.push(self.step(start, [vec![silence], Vec::new()], Timing::default()));
        }
        let mut index = 0;
        while let Some(&action) = actions.get(index) {
            if let ([(place, true)], false) = (&mut places[..], self.is_filter(Some(&action))) {
                self.look_back(&mut layers, &[*place], steps);
                if !self.is_filter(actions.get(index + 1))
                    && let Some(found) = self.only_move(*place, action)?
                    && let Some((to, step)) = &self.memory.moves[found as usize].sure
                {
                    steps.push(step.clone());
                    (*place, index) = (*to, index + 1);
                    continue;
                }
            }
            if !self.is_filter(Some(&action)) {
                let is_pinned = places.len() > 1;
                let mut likely = places.iter().filter(|it| it.1);
                let act =
                    likely.find_map(|it| self.act(it.0, action, is_pinned)).ok_or(Unplayable::At(index))?;
                layers.push(self.arrows(&places, act)?);
                index += 1;
            }
            let filters = actions[index..].iter().take_while(|it| self.is_filter(Some(it))).count();
            if let Some(layer) = layers.last_mut() {
                actions[index..][..filters].iter().for_each(|&filter| self.filter(layer, filter));
                places = self.targets(layer);
            }
            if !places.iter().any(|it| it.1) || places.len() > LARGEST_SET {
                return Err(Unplayable::At(index.saturating_sub(1)));
            }
            index += filters;
        }
        let ends: Vec<u32> = places.iter().filter(|it| it.1).map(|it| it.0).collect();
        if ends.is_empty() {
            return Err(Unplayable::At(0));
        }
        self.look_back(&mut layers, &ends, steps);
        if !resets {
            self.ends = places.iter().map(|it| self.memory.places.all[it.0 as usize].clone()).collect();
        }
        Ok(())
    }

    #[inline]
    fn is_filter(&self, action: Option<&u32>) -> bool {
        action.is_some_and(|&it| {
            matches!(self.actions.all[it as usize], Action::Took(_) | Action::Heard { .. })
        })
    }

    fn place(&mut self, place: Place) -> u32 {
        self.memory.places.number_as(self.ways.likeness(&place), || place)
    }

    fn branch(&self, &(found, branch, _): &Arrow) -> &Branch {
        &self.memory.moves[found as usize].branches[branch]
    }

    /// The move of an action, where the model can be in one place only.
    #[inline]
    fn only_move(&mut self, place: u32, action: u32) -> Result<Option<u32>, Unplayable> {
        if let Some(&found) = self.memory.by_action.get(&(place, action)) {
            return Ok(found);
        }
        let found = self.act(place, action, false).map(|act| self.find_move(place, act)).transpose()?;
        self.memory.by_action.insert((place, action), found);
        Ok(found)
    }

    /// Finds the values that the action leaves to be found, and opens the fields that cannot be fixed.
    fn act(&mut self, place: u32, action: u32, is_pinned: bool) -> Option<u32> {
        let (model, place) = (self.model, &self.memory.places.all[place as usize]);
        let act = match &self.actions.all[action as usize] {
            Action::Send { input, fields, handler } => {
                let span = |id: TransitionId| model.transition(id).span;
                let blank = Store::zeroed(model.input(*input).scalars.len());
                let open = Pattern::new(&model.inputs, input.index(), &blank, |_| true);
                let fields = fields.clone().or_else(|| self.ways.fill(place, &open, handler.map(span)))?;
                let is_open = self.ways.freedom.of_input(*input);
                let pattern = Pattern::new(&model.inputs, input.index(), &fields, |at| is_open[at]);
                let handler = match pattern.is_complete() {
                    true => handler.filter(|_| is_pinned),
                    false => handler.or_else(|| self.ways.handler_of(place, *input, &fields)),
                };
                Act::Send { input: pattern, handler: handler.map(span) }
            }
            Action::Wait(length) => Act::Wait(*length),
            Action::Await(timer) => Act::Await(*timer),
            Action::Before(timer) => Act::Before(*timer),
            Action::Took(_) | Action::Heard { .. } => return None,
        };
        Some(self.memory.acts.number(act))
    }

    fn find_move(&mut self, from: u32, act: u32) -> Result<u32, Unplayable> {
        if let Some(&found) = self.memory.by_act.get(&(from, act)) {
            return Ok(found);
        }
        let Memory { places, acts, .. } = &self.memory;
        let ways =
            self.ways.of(&places.all[from as usize], &acts.all[act as usize]).map_err(Unplayable::Fault)?;
        let branch = |way: super::ways::Way| {
            let (to, response) = (self.place(way.place), self.memory.responses.number(way.response));
            Branch { response, to, took: way.took, timing: way.timing }
        };
        let (branches, found) =
            (ways.into_iter().map(branch).collect::<Vec<_>>(), self.memory.moves.len() as u32);
        let to = branches.first().map(|it| it.to).filter(|&to| branches.iter().all(|it| it.to == to));
        let arrows: Vec<Arrow> = (0..branches.len()).map(|branch| (found, branch, true)).collect();
        self.memory.moves.push(Move { act, from, branches, sure: None });
        self.memory.moves[found as usize].sure = to.map(|to| (to, self.step_of(&arrows)));
        self.memory.by_act.insert((from, act), found);
        Ok(found)
    }

    fn arrows(&mut self, places: &[(u32, bool)], act: u32) -> Result<Vec<Arrow>, Unplayable> {
        let mut arrows = Vec::new();
        for &(place, counts) in places {
            let found = self.find_move(place, act)?;
            arrows
                .extend((0..self.memory.moves[found as usize].branches.len()).map(|it| (found, it, counts)));
        }
        Ok(arrows)
    }

    fn filter(&self, layer: &mut [Arrow], filter: u32) {
        let is_wanted = |branch: &Branch| match &self.actions.all[filter as usize] {
            Action::Took(handler) => branch.took.contains(handler),
            Action::Heard { outputs, .. } => {
                let fits =
                    |pattern: &Pattern, at: usize| pattern.matches(outputs[at].0.index(), &outputs[at].1);
                let is_ignored = |at: usize| self.model.output(outputs[at].0).ignored;
                self.memory.responses.all[branch.response as usize].describes(outputs.len(), fits, is_ignored)
            }
            _ => true,
        };
        let is_loose = matches!(self.actions.all[filter as usize], Action::Heard { is_strict: false, .. });
        let wanted =
            layer.iter().filter(|it| is_loose && it.2).map(|it| self.branch(it)).filter(|it| is_wanted(it));
        let alike: Vec<u32> = wanted.map(|it| it.to).collect();
        for arrow in layer {
            arrow.2 &= is_wanted(self.branch(arrow)) || alike.contains(&self.branch(arrow).to);
        }
    }

    /// Where the device can be after a response that counts, and whether that is on the test's way.
    fn targets(&self, layer: &[Arrow]) -> Vec<(u32, bool)> {
        let heard: Vec<u32> = layer.iter().filter(|it| it.2).map(|it| self.branch(it).response).collect();
        let possible = layer.iter().filter(|it| heard.contains(&self.branch(it).response));
        let mut targets: Vec<(u32, bool)> = possible.map(|it| (self.branch(it).to, it.2)).collect();
        targets.sort_by_key(|&(place, counts)| (place, !counts));
        targets.dedup_by_key(|it| it.0);
        targets
    }

    /// Turns the layers into steps, now that it is known where they have to lead.
    #[inline]
    fn look_back(&mut self, layers: &mut Vec<Vec<Arrow>>, ends: &[u32], steps: &mut Vec<Arc<Step>>) {
        if layers.is_empty() {
            return;
        }
        let mut goals = ends.to_vec();
        for layer in layers.iter_mut().rev() {
            layer.iter_mut().for_each(|arrow| arrow.2 &= goals.contains(&self.branch(arrow).to));
            goals = layer.iter().filter(|it| it.2).map(|it| self.memory.moves[it.0 as usize].from).collect();
        }
        steps.extend(layers.drain(..).map(|layer| self.step_of(&layer)));
    }

    fn step_of(&mut self, layer: &[Arrow]) -> Arc<Step> {
        let (mut responses, mut timing) = ([Vec::new(), Vec::new()], self.branch(&layer[0]).timing);
        for arrow in layer.iter().filter(|it| it.2).chain(layer) {
            let branch = self.branch(arrow);
            if !responses.iter().any(|it| it.contains(&branch.response)) {
                responses[usize::from(!arrow.2)].push(branch.response);
            }
            timing = timing.or(branch.timing);
        }
        self.step(self.memory.moves[layer[0].0 as usize].act, responses, timing)
    }

    fn step(&mut self, act: u32, responses: [Vec<u32>; 2], timing: Timing) -> Arc<Step> {
        let Memory { steps, acts, responses: known, .. } = &mut self.memory;
        let new = |(_, responses, _): &(u32, [Vec<u32>; 2], Timing)| {
            let [expected, detours] = responses
                .each_ref()
                .map(|all| all.iter().map(|&it| known.all[it as usize].clone()).collect());
            Arc::new(Step { timing, ..self.wording.step(acts.all[act as usize].clone(), expected, detours) })
        };
        steps.entry((act, responses, timing)).or_insert_with_key(new).clone()
    }
}
