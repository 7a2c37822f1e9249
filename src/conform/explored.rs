//! A model with data or timers as one side of a comparison.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::places::Places;
use super::side::{Alphabet, Observation, Rests, Role, Side, Symbol, Taken};
use crate::import::StateSet;
use crate::model::{InputId, Message, Model, Span, Store};
use crate::space::{Output, Source, Space};
use crate::wire;

/// A message by its index, with its values.
type Read = Option<Rc<(usize, Store)>>;

pub struct Explored<'s> {
    places: Places<'s>,
    model: &'s Model,
    /// What each symbol is as an input (`true`) and as an output.
    read: HashMap<(bool, Symbol), Read>,
    by_name: HashMap<(bool, &'s str), usize>,
    offered: HashMap<Rc<[u64]>, Vec<Symbol>>,
}

impl<'s> Explored<'s> {
    pub fn new(space: &'s Space<'s>, role: Role) -> Self {
        let names = |is_input, messages: &'s [Message]| {
            messages.iter().enumerate().map(move |(index, it)| ((is_input, &it.name[..]), index))
        };
        let model = &space.graph.model;
        Self {
            by_name: names(true, &model.inputs).chain(names(false, &model.outputs)).collect(),
            places: Places::new(space, role),
            model,
            read: HashMap::default(),
            offered: HashMap::default(),
        }
    }

    fn read(&mut self, is_input: bool, symbol: Symbol, alphabet: &mut Alphabet) -> Read {
        let messages = if is_input { &self.model.inputs } else { &self.model.outputs };
        let read = || {
            // An imported label is a name as a whole, brackets and all.
            let line = alphabet.line(symbol);
            [line, line.split('(').next()?].into_iter().find_map(|name| {
                let index = *self.by_name.get(&(is_input, name))?;
                Some(Rc::new((index, wire::read_line(&messages[index], line)?)))
            })
        };
        let found = self.read.entry((is_input, symbol)).or_insert_with(read).clone();
        if let Some((index, fields)) = found.as_deref().filter(|(index, _)| messages[*index].has_secrets()) {
            alphabet.show_as(symbol, messages[*index].show(fields));
        }
        found
    }

    /// The places of a set that could take an input now.
    fn at_rest(&mut self, set: &[u32]) -> Vec<u32> {
        set.iter()
            .copied()
            .filter(|&it| !self.places.is_owing(it) && !self.places.own_moves(it).rest.is_urgent)
            .collect()
    }

    /// Where one move without an input leads, before its outputs.
    fn silent_successors(&mut self, places: &[u32]) -> Vec<u32> {
        let mut next = Vec::new();
        for &place in places {
            if !self.places.is_owing(place) {
                next.extend(&self.places.own_moves(place).targets);
            }
        }
        next.sort_unstable();
        next.dedup();
        next
    }

    /// Whether an output is as `owed` says, if values that the device chooses count or not.
    fn fits(&self, owed: &Output, (id, fields): &(usize, Store), counts_choices: bool) -> bool {
        let types = &self.model.output(owed.id).scalars;
        let fits = |(at, source): (usize, &Source)| match source {
            Source::Fixed | Source::Bound if counts_choices || *source == Source::Fixed => {
                owed.fields.values[at] == fields.values[at]
                    && (!types[at].is_bytes() || owed.fields.blob(at) == fields.blob(at))
            }
            _ => types[at].admits(fields.values[at]),
        };
        owed.id.index() == *id && owed.sources.iter().enumerate().all(fits)
    }
}

fn symbol(message: &Message, fields: &Store, alphabet: &mut Alphabet) -> Symbol {
    alphabet.symbol(&wire::line_of(message, fields), || message.show(fields))
}

impl Side for Explored<'_> {
    fn start(&mut self, _: &mut Alphabet) -> StateSet {
        let starts = self.places.starts();
        self.closure(starts)
    }

    fn closure(&mut self, mut states: Vec<u32>) -> StateSet {
        /// A silent timer can count for ever.
        const LARGEST: usize = 100_000;
        let mut found = HashSet::default();
        while !states.is_empty() && found.len() <= LARGEST {
            states.retain(|&it| found.insert(it));
            states = self.silent_successors(&states);
        }
        if !states.is_empty() {
            self.places.note_gap("has more silent moves than were followed".to_owned());
        }
        self.places.work += 10 * found.len();
        let mut found = Vec::from_iter(found);
        found.sort_unstable();
        found.into()
    }

    fn inputs(&mut self, set: &[u32], alphabet: &mut Alphabet) -> Vec<Symbol> {
        let mut all = Vec::new();
        for place in self.at_rest(set) {
            let (state, model) = (self.places.state(place), self.model);
            all.extend(&*self.offered.entry(state.clone()).or_insert_with(|| {
                let mut symbols = Vec::new();
                self.places.stepper.moves(&state, |it| {
                    symbols.extend(
                        it.label.input().map(|input| symbol(model.input(input), &it.label.fields, alphabet)),
                    );
                });
                symbols.dedup();
                symbols
            }));
        }
        all
    }

    fn after_input(&mut self, set: &[u32], input: Symbol, alphabet: &mut Alphabet) -> Taken {
        let model = self.model;
        let read = self.read(true, input, alphabet).filter(|it| {
            model.inputs[it.0].scalars.iter().zip(&it.1.values).all(|(ty, &value)| ty.admits(value))
        });
        let (mut after, mut lacking) = (Vec::new(), Vec::new());
        for place in self.at_rest(set) {
            match read.as_ref().and_then(|it| self.places.after_input(place, InputId::new(it.0), &it.1)) {
                Some(targets) => after.extend(targets),
                None => lacking.push(place),
            }
        }
        Taken { after: self.closure(after), lacking }
    }

    fn outputs(&mut self, set: &[u32], alphabet: &mut Alphabet) -> Vec<(Symbol, StateSet, Span)> {
        let mut all = BTreeMap::<Symbol, (Vec<u32>, Span)>::new();
        for &place in set {
            let Some((owed, after)) = self.places.owed(place) else { continue };
            if self.places.role != Role::Witness
                || !owed.sources.iter().any(|it| matches!(it, Source::Counter(_)))
            {
                let symbol = symbol(self.model.output(owed.id), &owed.fields, alphabet);
                all.entry(symbol).or_insert((Vec::new(), owed.span)).0.push(after);
            }
        }
        all.into_iter().map(|(symbol, (after, span))| (symbol, self.closure(after), span)).collect()
    }

    fn after_output(&mut self, set: &StateSet, output: Symbol, alphabet: &mut Alphabet) -> Option<StateSet> {
        let Some(seen) = self.read(false, output, alphabet) else { return Some(StateSet::default()) };
        let message = &self.model.outputs[seen.0];
        if message.ignored {
            return Some(set.clone());
        }
        // For each `emit` that could give this output by another choice of values, whether that choice was tried.
        let (mut after, mut was_tried) = (Vec::new(), HashMap::<Span, bool>::default());
        for &place in set.iter() {
            if let Some((owed, next)) =
                self.places.owed(place).filter(|(owed, _)| self.fits(owed, &seen, false))
            {
                let fits = self.fits(&owed, &seen, true);
                *was_tried.entry(owed.span).or_default() |= fits;
                after.extend(fits.then_some(next));
            }
        }
        let is_unknown = !self.places.stepper.is_exact && was_tried.values().any(|&it| !it);
        if after.is_empty() && message.is_ignored_after_end {
            self.places
                .note_gap(format!("may ignore `{}` after an `end`, which is not followed", message.name));
        }
        (!is_unknown).then(|| self.closure(after))
    }

    fn after_silence(&mut self, set: &[u32]) -> StateSet {
        let window = self.places.space.graph.quiescence;
        let silent = set.iter().filter_map(|&place| self.places.after_silence(place, window)).collect();
        self.closure(silent)
    }

    fn rests(&mut self, set: &[u32]) -> Rests {
        let resting = self.at_rest(set);
        if resting.iter().any(|&it| self.places.own_moves(it).rest.is_quiescent) {
            return Rests::Surely;
        }
        let has_no_timer = |&it: &u32| self.places.space.running(&self.places.state(it)).next().is_none();
        let can_wait = resting.iter().any(has_no_timer);
        // The successors of a closed set are among its own, so they shrink to those that a silent cycle leads to.
        let mut cycling = set.to_vec();
        loop {
            let next = self.silent_successors(&cycling);
            if next.len() >= std::mem::replace(&mut cycling, next).len() {
                return if can_wait || !cycling.is_empty() { Rests::Perhaps } else { Rests::Never };
            }
        }
    }

    fn allowed(&mut self, set: &[u32]) -> Vec<Observation> {
        let owed = set.iter().filter_map(|&place| self.places.owed(place));
        owed.map(|(it, _)| Observation { output: Some(it.show(self.model)), span: Some(it.span) }).collect()
    }

    fn name(&self, set: &[u32]) -> String {
        set.first().map(|&place| self.places.space.show(&self.places.state(place))).unwrap_or_default()
    }

    fn work(&self) -> usize {
        self.places.work
    }

    fn only_waits_in_silence(&self) -> bool {
        true
    }

    fn has_gaps(&self) -> bool {
        self.places.gap.is_some()
    }

    fn doubts(&self) -> Vec<String> {
        let (model, places) = (self.model, &self.places);
        let doubts = [
            (
                !places.stepper.is_exact,
                "fields with many values were tried only at their boundaries".to_owned(),
            ),
            (!model.counters.is_empty(), "the values of counters were not compared".to_owned()),
        ];
        doubts
            .into_iter()
            .filter_map(|(applies, text)| applies.then_some(text))
            .chain(places.gap.clone())
            .collect()
    }
}
