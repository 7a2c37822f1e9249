//! Expands a model to a Mealy machine, or says where it is none.
//!
//! A state is a place where the model rests, with its variables and timers. An input is a message with its values,
//! or the wait for the next expiry. An output is all that the device sends until it rests again.

use std::fmt::Display;

use foldhash::HashMap;

use super::outputs::Outputs;
use crate::explorer::Graph;
use crate::fsm::{Input, Mealy, Output, State};
use crate::generate::Error;
use crate::model::{self, InputId, Store, TimerId, Trigger};
use crate::report::thousands;
use crate::space::{Move, Source, Space, Stepper};
use crate::suite::{Act, Action, Freedom, Pattern, Place, Way, Ways};
use crate::time::Nanos;

pub const MOST_STATES: usize = 100_000;
/// The table has a cell for each state and input.
const MOST_CELLS: usize = 4_000_000;

const WAIT: &str = "wait";
const SUITED: &str = "The methods `handlers`, `cover` and `timers` suit it, and so does `deltick run`";

pub struct Expanded<'g> {
    pub graph: &'g Graph,
    pub machine: Mealy,
    /// What each input sends. In a model with timers there is one more input, the wait.
    pub sends: Vec<Action>,
    /// How to wait in each state. It is empty if no timer ever runs.
    pub waits: Vec<Action>,
    space: Space<'g>,
    places: Vec<Place>,
}

impl<'g> Expanded<'g> {
    pub fn new(graph: &'g Graph, most_states: usize) -> Result<Self, Error> {
        if !graph.model.directives.forbidden.is_empty() {
            let cause = "this method takes every transition, so it cannot keep out of what the model forbids";
            return Err(Error::Unsuited(format!("{cause}. {SUITED}")));
        }
        let (space, freedom) = (Space::new(graph), Freedom::new(graph));
        let mut expansion = Expansion::new(&space, &freedom);
        expansion.start()?;
        let mut state = 0;
        while state < expansion.places.len() {
            expansion.leave(state as State)?;
            let (states, inputs) = (expansion.places.len(), expansion.inputs.len());
            if states > most_states || states * inputs > MOST_CELLS {
                let (states, inputs) = (thousands(states as u64), thousands(inputs as u64));
                let last = expansion.show_state(expansion.places.len() as State - 1);
                return Err(Error::Unsuited(format!(
                    "the model is too large for a table: it has at least {states} states, such as `{last}`, and \
                     {inputs} inputs. {SUITED}"
                )));
            }
            state += 1;
        }
        expansion.finish(graph)
    }

    pub fn show_state(&self, state: State) -> String {
        self.space.show(&self.places[state as usize].state)
    }

    pub fn show_input(&self, input: Input) -> String {
        match self.sends.get(input as usize) {
            Some(Action::Send { input, fields: Some(fields), .. }) => {
                self.graph.model.input(*input).show(fields)
            }
            _ => WAIT.to_owned(),
        }
    }
}

struct Expansion<'s> {
    space: &'s Space<'s>,
    freedom: &'s Freedom<'s>,
    ways: Ways<'s>,
    stepper: Stepper<'s>,
    /// Each with whether its key or its link takes no more inputs.
    places: Vec<(Place, bool)>,
    states: HashMap<(Place, bool), State>,
    inputs: Vec<((InputId, Store), Act)>,
    input_numbers: HashMap<(InputId, Store), Input>,
    outputs: Outputs<'s>,
    /// The wait has no input yet.
    steps: Vec<(State, Option<Input>, Output, State)>,
    /// For each state, the timer that expires next.
    next_timers: Vec<Option<TimerId>>,
    longest_timer: Option<Nanos>,
}

impl<'s> Expansion<'s> {
    fn new(space: &'s Space<'s>, freedom: &'s Freedom<'s>) -> Self {
        let (places, states, inputs, input_numbers, steps, next_timers, longest_timer) = Default::default();
        let (ways, stepper, outputs) =
            (Ways::new(space, freedom, 0), space.stepper(), Outputs::new(&space.graph.model));
        Self {
            space,
            freedom,
            ways,
            stepper,
            places,
            states,
            inputs,
            input_numbers,
            outputs,
            steps,
            next_timers,
            longest_timer,
        }
    }

    fn show_state(&self, state: State) -> String {
        self.space.show(&self.places[state as usize].0.state)
    }

    fn refuse(&self, state: State, cause: impl Display) -> Error {
        no_machine(format_args!("in `{}`, {cause}", self.show_state(state)))
    }

    fn start(&mut self) -> Result<(), Error> {
        let ways = self.ways.of(&Place::default(), &Act::Start)?;
        self.only(ways, false).map(drop).map_err(|cause| no_machine(format_args!("its start {cause}")))
    }

    /// Adds the transitions of a state.
    fn leave(&mut self, state: State) -> Result<(), Error> {
        let (model, (place, is_closed)) = (&self.space.graph.model, self.places[state as usize].clone());
        let heartbeats = self.freedom.heartbeats(self.space.node(&place.state));
        let timers = || place.clocks.timers(heartbeats);
        let next = timers().find(|&(timer, _)| place.clocks.is_next(timer, heartbeats)).map(|it| it.0);
        self.next_timers.push(next);
        self.longest_timer = timers().map(|(_, [_, most])| most).chain(self.longest_timer).max();
        self.check_rest(state, &place)?;
        for input in if is_closed { Vec::new() } else { self.offered(state, &place)? } {
            let ((id, fields), act) = &self.inputs[input as usize];
            let (ways, closes) = (self.ways.of(&place, act)?, model.input(*id).way == model::Way::Close);
            if ways.iter().flat_map(|way| &way.took).any(|&id| model.is_excluded(id))
                || ways.is_empty() && self.ways.handler_of(&place, *id, fields).is_none()
            {
                continue;
            }
            let step = match timers().find(|(_, [least, _])| *least == Nanos::ZERO) {
                Some(_) => Err("may come before or after what the device does by itself".to_owned()),
                None => self.only(ways, closes),
            };
            let (id, fields) = &self.inputs[input as usize].0;
            let refuse =
                |cause| self.refuse(state, format_args!("`{}` {cause}", model.input(*id).show(fields)));
            let (output, next) = step.map_err(refuse)?;
            self.steps.push((state, Some(input), output, next));
        }
        if let Some(timer) = next {
            let (ways, name) =
                (self.ways.of(&place, &Act::Await(timer))?, &model.machine.timers[timer.index()].name);
            let step = self.only(ways, is_closed);
            let (output, next) =
                step.map_err(|it| self.refuse(state, format_args!("the wait for `{name}` {it}")))?;
            self.steps.push((state, None, output, next));
        }
        Ok(())
    }

    fn check_rest(&mut self, state: State, place: &Place) -> Result<(), Error> {
        let (graph, mut unasked) = (self.space.graph, None);
        if graph.node(self.space.node(&place.state)).has_may {
            self.stepper.own_moves(&place.state, |it| {
                if it.label.trigger == Some(Trigger::May) && it.target != place.state {
                    unasked = Some(it.label.show(&graph.model));
                }
            });
        }
        unasked.map_or(Ok(()), |it| {
            Err(self.refuse(state, format_args!("the device can move on unasked, by `{it}`")))
        })
    }

    /// The inputs that a state may take. Only those with fields need a search for their values.
    fn offered(&mut self, state: State, place: &Place) -> Result<Vec<Input>, Error> {
        let (graph, model) = (self.space.graph, &self.space.graph.model);
        let edges = graph.edges_of(self.space.node(&place.state)).iter();
        let ids =
            edges.filter_map(|edge| if let Trigger::Input(id) = edge.trigger { Some(id) } else { None });
        let mut offered: Vec<(InputId, Store)> = ids.map(|id| (id, Store::default())).collect();
        if offered.iter().any(|(id, _)| !model.input(*id).scalars.is_empty()) {
            offered = self.valuations(state, place)?;
        }
        offered.dedup();
        let number = |input: (InputId, Store)| {
            *self.input_numbers.entry(input).or_insert_with_key(|input| {
                let pattern = Pattern::new(&model.inputs, input.0.index(), &input.1, |_| false);
                self.inputs.push((input.clone(), Act::Send { input: pattern, handler: None }));
                self.inputs.len() as Input - 1
            })
        };
        Ok(offered.into_iter().map(number).collect())
    }

    fn valuations(&mut self, state: State, place: &Place) -> Result<Vec<(InputId, Store)>, Error> {
        let (model, mut offered, mut choosing) = (&self.space.graph.model, Vec::new(), None);
        self.stepper.moves(&place.state, |Move { label, .. }| {
            offered.extend(label.input().map(|id| (id, label.fields.clone())));
            if label.outputs.iter().any(|output| output.sources.contains(&Source::Bound)) {
                choosing.get_or_insert_with(|| label.show_trigger(model));
            }
        });
        if let Some((_, fault)) = self.stepper.faults.drain(..).next() {
            return Err(Box::new(fault).into());
        }
        let name = |id: InputId| &model.input(id).name;
        let ids = || offered.iter().map(|it| it.0);
        let cause = match (ids().find(|&id| self.freedom.of_input(id).contains(&true)), choosing) {
            (Some(id), _) => format!("`{}` has values that are known only when the test runs", name(id)),
            _ if self.stepper.is_exact => return Ok(offered),
            (_, Some(trigger)) => format!("the device chooses a value in its answer to `{trigger}`"),
            _ => {
                let widest = ids().max_by_key(|&id| width(model.input(id))).map_or("an input", |id| name(id));
                format!("`{widest}` has too many values to try each; give its fields a smaller range")
            }
        };
        Err(self.refuse(state, cause))
    }

    /// The one output and state that all ways come to, or else how they differ.
    fn only(&mut self, ways: Vec<Way>, closes: bool) -> Result<(Output, State), String> {
        let model = &self.space.graph.model;
        let is_single_use = model.has_unique_keys || model.transport.endpoint.is_single_use;
        let mut first = None;
        for Way { place, response, has_ended, .. } in ways {
            let (output, is_closed) = (self.outputs.number(response), closes || is_single_use && has_ended);
            let next = *self.states.entry((self.ways.likeness(&place), is_closed)).or_insert_with(|| {
                self.places.push((place, is_closed));
                self.places.len() as State - 1
            });
            match *first.get_or_insert((output, next)) {
                (other, _) if other != output => {
                    return Err(format!(
                        "can give {} or {}",
                        self.outputs.show(other),
                        self.outputs.show(output)
                    ));
                }
                (_, other) if other != next => {
                    let (other, next) = (self.show_state(other), self.show_state(next));
                    let states = if other == next {
                        format!("`{next}` with different timers")
                    } else {
                        format!("`{other}` or to `{next}`")
                    };
                    return Err(format!("can lead to {states}"));
                }
                _ => {}
            }
        }
        first.ok_or_else(|| "never lets the model come to rest".to_owned())
    }

    /// Where no timer runs, a wait outlasts the longest timer and must be met with silence.
    fn finish<'g>(mut self, graph: &'g Graph) -> Result<Expanded<'g>, Error> {
        let mut is_used = vec![false; self.inputs.len()];
        self.steps.iter().filter_map(|step| step.1).for_each(|input| is_used[input as usize] = true);
        let mut used: Vec<usize> = (0..self.inputs.len()).filter(|&input| is_used[input]).collect();
        used.sort_by_key(|&input| (self.inputs[input].0.0, &self.inputs[input].0.1.values));
        let mut numbers = vec![0; self.inputs.len()];
        used.iter().zip(0..).for_each(|(&input, number)| numbers[input] = number);
        let wait = used.len() as Input;
        let mut machine = Mealy::new(used.len() + usize::from(self.longest_timer.is_some()));
        let (silence, mut waits) = (self.outputs.number(Default::default()), Vec::new());
        for timer in &self.next_timers {
            let state = machine.add_state();
            if let Some(longest) = self.longest_timer {
                machine.set(state, wait, silence, state);
                waits.push(timer.map_or(Action::Wait(longest), Action::Await));
            }
        }
        for &(state, input, output, next) in &self.steps {
            machine.set(state, input.map_or(wait, |input| numbers[input as usize]), output, next);
        }
        let sends =
            used.iter().map(|&input| self.inputs[input].0.clone()).map(|(id, it)| Action::send(id, it));
        let (sends, places) = (sends.collect(), self.places.into_iter().map(|it| it.0).collect());
        let expanded = Expanded { graph, machine, sends, waits, space: Space::new(graph), places };
        expanded.machine.input_ids().try_for_each(|input| check_overlap(&expanded, &self.outputs, input))?;
        Ok(expanded)
    }
}

/// States are told apart by their outputs, so no answer of a device may fit two of them.
fn check_overlap(expanded: &Expanded<'_>, outputs: &Outputs<'_>, input: Input) -> Result<(), Error> {
    let answer = |state| Some((expanded.machine.step(state, input)?.0, state));
    let mut answers: Vec<(Output, State)> = expanded.machine.state_ids().filter_map(answer).collect();
    answers.sort_unstable();
    answers.dedup_by_key(|answer| answer.0);
    let loose = answers.iter().filter(|answer| outputs.is_loose(answer.0));
    let mut pairs = loose.flat_map(|a| answers.iter().map(move |b| (a, b)));
    let Some((a, b)) = pairs.find(|(a, b)| a != b && outputs.overlap(a.0, b.0)) else { return Ok(()) };
    let [a, b] = [a, b].map(|it| format!("{} in `{}`", outputs.show(it.0), expanded.show_state(it.1)));
    Err(no_machine(format_args!(
        "`{}` gives {a} and {b}, and one answer can fit both",
        expanded.show_input(input)
    )))
}

fn no_machine(cause: impl Display) -> Error {
    Error::Unsuited(format!("this method needs a deterministic Mealy machine, but {cause}. {SUITED}"))
}

/// About how many bits the values of a message have.
fn width(message: &model::Message) -> u32 {
    let bits =
        |ty: &model::Type| if ty.is_bytes() { u128::BITS } else { ty.range().size().max(1).ilog2() + 1 };
    message.scalars.iter().map(bits).sum()
}
