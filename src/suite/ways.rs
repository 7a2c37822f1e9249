//! Every way in which the model can go through one step of a test.

use foldhash::HashSet;

use super::clocks::{Clocks, Left, less};
use super::fill::Filler;
use super::{Act, Freedom, Pattern, Response, Timing};
use crate::model::{Evaluator, InputId, Level, Span, Store, TransitionId, Trigger};
use crate::space::{Effect, Move, Source, Space, Stepper};
use crate::step::Stepped;
use crate::time::Nanos;

/// How many sets of values stand for an input's open fields.
const SAMPLES: usize = 3;
/// A step that leads through more moves than this never comes to rest.
const MOST_MOVES: usize = 200_000;
const MOST_OUTPUTS: usize = 10_000;

/// Where the model is between two steps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub state: Vec<u64>,
    pub clocks: Clocks,
}

#[derive(Clone, Debug, Default)]
pub struct Way {
    pub place: Place,
    pub response: Response,
    pub took: Vec<TransitionId>,
    pub timing: Timing,
    /// Whether it has passed an `end`.
    pub has_ended: bool,
    /// What is left of a wait for a set time.
    left: Option<Left>,
    is_over: bool,
    /// That of the first output.
    port: Option<crate::model::Way>,
}

pub struct Ways<'s> {
    space: &'s Space<'s>,
    pub freedom: &'s Freedom<'s>,
    stepper: Stepper<'s>,
    filler: Filler<'s>,
}

impl<'s> Ways<'s> {
    pub fn new(space: &'s Space<'s>, freedom: &'s Freedom<'s>, seed: u64) -> Self {
        Self { space, freedom, stepper: space.stepper(), filler: Filler::new(space.graph, seed) }
    }

    /// Equal for places that differ only in values which are not known beforehand, and which lead the same way.
    pub fn likeness(&self, place: &Place) -> Place {
        if !self.freedom.variables.contains(&true) {
            return place.clone();
        }
        let (space, mut store) = (self.space, Store::default());
        space.unpack(&place.state, &mut store);
        let mut evaluator = Evaluator::new(&mut store);
        let truths: Vec<u64> = self.freedom.tests.iter().map(|test| evaluator.holds(test).into()).collect();
        for (index, ty) in space.graph.model.machine.variables.iter().enumerate() {
            if self.freedom.variables[index] {
                store.set(index, &ty.first_literal());
            }
        }
        let state = space.pack(space.node(&place.state), &store, |it| space.is_running(&place.state, it));
        Place { state: [state, truths].concat(), clocks: place.clocks.clone() }
    }

    /// Values for the open fields.
    pub fn fill(&mut self, place: &Place, input: &Pattern, handler: Option<Span>) -> Option<Store> {
        let (mut store, mut fields) = (Store::default(), Store::default());
        self.space.unpack(&place.state, &mut store);
        let node = self.space.node(&place.state);
        self.filler.fill((input, handler), (node, &store), &mut fields).then_some(fields)
    }

    pub fn handler_of(&mut self, place: &Place, input: InputId, fields: &Store) -> Option<TransitionId> {
        let mut handler = None;
        self.stepper.take(&place.state, input, fields, |it| handler = it.label.transition);
        handler
    }

    /// None, if the model does not allow the step there or never comes to rest after it.
    pub fn of(&mut self, place: &Place, act: &Act) -> Stepped<Vec<Way>> {
        let (space, freedom) = (self.space, self.freedom);
        let (start, mut waiting) = (Way { place: place.clone(), ..Way::default() }, Vec::new());
        let at_once = Way { is_over: true, ..start.clone() };
        let wait = |length: Nanos| Way { left: Some([length; 2]), ..start.clone() };
        match act {
            Act::Start => self.stepper.starts(|it| waiting.extend(at_once.after(it, space, freedom))),
            Act::Send { input, handler } => {
                for _ in 0..if input.is_complete() { 1 } else { SAMPLES } {
                    let Some(fields) = self.fill(place, input, *handler) else { continue };
                    let visit = |it: &Move<'_>| waiting.extend(at_once.after(it, space, freedom));
                    self.stepper.take(&place.state, InputId::new(input.message), &fields, visit);
                    self.check()?;
                }
            }
            Act::Wait(length) => waiting.push(wait(*length)),
            Act::Before(timer) => waiting.extend(place.clocks.left(*timer).map(|it| wait(it[0] - Nanos(1)))),
            Act::Await(timer) => waiting.extend(place.clocks.left(*timer).map(|_| start.clone())),
        }
        self.check()?;
        waiting.reverse();
        let mut ways = self.settle(waiting, act)?;
        let (calm, has_may) = self.prospect(place);
        for way in &mut ways {
            let after = self.prospect(&way.place);
            (way.timing.calm, way.timing.has_may) = ([calm, after.0], has_may || after.1);
        }
        Ok(ways)
    }

    /// How long no timer can expire, and whether the device may leave the place by itself all the same.
    fn prospect(&mut self, Place { state, clocks }: &Place) -> (Nanos, bool) {
        if state.is_empty() {
            return (Nanos::LONGEST, false);
        }
        let (node, mut has_may) = (self.space.node(state), false);
        if self.space.graph.node(node).has_may {
            self.stepper.own_moves(state, |it| {
                has_may |= it.label.trigger == Some(Trigger::May) && it.target != state
            });
        }
        (
            clocks
                .timers(self.freedom.heartbeats(node))
                .map(|(_, left)| left[0])
                .fold(Nanos::LONGEST, Nanos::min),
            has_may,
        )
    }

    fn check(&mut self) -> Stepped<()> {
        self.stepper.faults.drain(..).next().map_or(Ok(()), |(_, fault)| Err(fault.into()))
    }

    /// Follows `when` handlers, and timers for as long as the step waits.
    fn settle(&mut self, mut waiting: Vec<Way>, act: &Act) -> Stepped<Vec<Way>> {
        let (space, freedom) = (self.space, self.freedom);
        let (mut done, mut seen, mut moves) = (Vec::new(), HashSet::default(), 0);
        while let Some(mut way) = waiting.pop() {
            moves += 1;
            if moves > MOST_MOVES || way.response.outputs.len() > MOST_OUTPUTS {
                return Ok(Vec::new());
            }
            let has_rivals = !(waiting.is_empty() && done.is_empty());
            let key =
                || (self.likeness(&way.place), way.response.clone(), way.left, way.is_over, way.took.clone());
            if has_rivals && !seen.insert(key()) {
                continue;
            }
            // A long response is handed on to the next move, and not copied for it.
            let (earlier, first_new) = (std::mem::take(&mut way.response.outputs), waiting.len());
            let (clocks, heartbeats) = (&way.place.clocks, freedom.heartbeats(space.node(&way.place.state)));
            let rest = self.stepper.own_moves(&way.place.state, |it| match it.label.trigger {
                Some(Trigger::When) => waiting.extend(way.after(it, space, freedom)),
                Some(Trigger::Timer(timer)) if !way.is_over => {
                    let is_awaited = *act == Act::Await(timer);
                    let length = clocks.left(timer).and_then(|left| clocks.before_all(left, heartbeats));
                    let length = length.filter(|it| way.left.is_none_or(|left| it[0] <= left[1]));
                    if let Some(length) = length.filter(|_| is_awaited || !heartbeats[timer.index()]) {
                        let (left, is_over) = (way.left.map(|left| less(left, length)), is_awaited);
                        let next =
                            way.after(it, space, freedom).map(|it| Way { left, is_over, ..it.later(length) });
                        waiting.extend(next);
                    }
                }
                _ => {}
            });
            if rest.is_urgent || !way.is_over {
                self.check()?;
            }
            self.stepper.faults.clear();
            let last_stretch = way.left.and_then(|left| clocks.before_all(left, heartbeats));
            let last_stretch = last_stretch.map(|length| length.map(|it| it.max(Nanos::ZERO)));
            last_stretch.into_iter().for_each(|length| way.place.clocks.pass(length, heartbeats));
            let ends_here = !rest.is_urgent && (way.is_over || last_stretch.is_some());
            let ended = ends_here.then(|| way.later(last_stretch.unwrap_or_default()));
            let first_done = done.len();
            done.extend(ended);
            let heirs = waiting.len() - first_new + usize::from(ends_here);
            let all = waiting[first_new..].iter_mut().chain(&mut done[first_done..]);
            for (heir, mut outputs) in all.zip(std::iter::repeat_n(earlier, heirs)) {
                outputs.append(&mut heir.response.outputs);
                heir.response.outputs = outputs;
            }
        }
        Ok(done)
    }
}

impl Way {
    fn later(mut self, length: Left) -> Self {
        self.timing.wait = [0, 1].map(|at| self.timing.wait[at] + length[at]);
        self
    }

    /// `None` if the move is one that the device must not make.
    fn after(&self, step: &Move<'_>, space: &Space<'_>, freedom: &Freedom<'_>) -> Option<Self> {
        let (graph, label, mut way) = (space.graph, step.label, self.clone());
        let model = &graph.model;
        let is_barred = |it: &Effect| matches!(it, Effect::Deviate(id) if model.deviations[id.index()].level == Level::Must);
        if label.effects.iter().any(|(_, effect)| is_barred(effect)) {
            return None;
        }
        let node = if self.place.state.is_empty() { step.node } else { space.node(&self.place.state) };
        way.place.clocks.follow(label, freedom.heartbeats(node));
        way.place.state = step.target.to_vec();
        way.took.extend(label.handlers().filter(|it| !self.took.contains(it)));
        way.has_ended |= label.outcome().is_some();
        let heard = label.outputs.iter().filter(|it| !model.output(it.id).ignored);
        let deadlines = heard.clone().map(|it| it.within.max);
        way.timing.patience += deadlines.max().unwrap_or(graph.node(node).patience);
        for output in heard {
            let is_open =
                |at: usize| output.sources[at] != Source::Fixed || freedom.of_output(output.span, at);
            way.response.outputs.push(Pattern::new(
                &model.outputs,
                output.id.index(),
                &output.fields,
                is_open,
            ));
            // Order is kept only within a port.
            let port = model.output(output.id).way_of(&output.fields);
            way.response.is_unordered |=
                output.group.is_some() && label.outputs.len() > 1 || *way.port.get_or_insert(port) != port;
        }
        Some(way)
    }
}
