//! The breadth-first search over pairs of sets.

use indexmap::IndexMap;

use super::side::{Alphabet, Observation, Rests, Side, Symbol};
use super::{Comparison, Relation};
use crate::import::StateSet;
use crate::model::Span;

const MOST_PAIRS: usize = 2_000_000;
const MOST_WORK: usize = 1_000_000_000;

/// A trace after which the implementation can do what the specification cannot.
#[derive(Clone, Debug)]
pub struct Difference {
    pub trace: Vec<Event>,
    pub observed: Observation,
    pub allowed: Vec<Observation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Input {
        line: String,
        /// The states of the implementation that do not take it, and so ignore it.
        ignored_in: Option<String>,
        /// Whether only some of the specification's states take it.
        is_partly_specified: bool,
    },
    Output(String),
    Silence,
}

#[derive(Clone, Copy)]
enum Way {
    Start,
    Input(Symbol),
    Output(Symbol),
    Silence,
}

struct Search<'a> {
    ours: &'a mut dyn Side,
    theirs: &'a mut dyn Side,
    relation: Relation,
    alphabet: &'a mut Alphabet,
    /// The implementation's set and the specification's, with the pair and the way by which they were first reached.
    pairs: IndexMap<(StateSet, StateSet), (u32, Way), foldhash::fast::RandomState>,
}

pub fn search(
    ours: &mut dyn Side,
    theirs: &mut dyn Side,
    relation: Relation,
    alphabet: &mut Alphabet,
) -> Comparison {
    let start = (ours.start(alphabet), theirs.start(alphabet));
    let mut search = Search { ours, theirs, relation, alphabet, pairs: IndexMap::default() };
    search.reach(start, 0, Way::Start);
    let (mut found, mut next) = (Comparison::default(), 0);
    while next < search.pairs.len() && found.difference.is_none() {
        if search.pairs.len() > MOST_PAIRS || search.ours.work() + search.theirs.work() > MOST_WORK {
            let depth = search.ways_to(next).len();
            found.doubts.push(format!(
                "the search reached its limit; only traces of fewer than {depth} steps were all tried"
            ));
            break;
        }
        found.difference = search.observe(next).err().map(|observed| search.difference(next, observed));
        search.stimulate(next);
        next += 1;
    }
    // What is left out of the implementation can only hide a difference. A gap in the specification can also feign one.
    if found.difference.is_none() || search.theirs.has_gaps() {
        found.doubts.extend([search.ours.doubts(), search.theirs.doubts()].concat());
    }
    found.doubts.sort();
    found.doubts.dedup();
    Comparison { pairs: next, ..found }
}

impl Search<'_> {
    fn pair(&self, index: usize) -> (StateSet, StateSet) {
        self.pairs.get_index(index).map(|(pair, _)| pair.clone()).expect("it has been reached")
    }

    fn reach(&mut self, pair: (StateSet, StateSet), from: usize, way: Way) {
        if !pair.0.is_empty() && !pair.1.is_empty() {
            self.pairs.entry(pair).or_insert((from as u32, way));
        }
    }

    /// Follows all that the implementation can show, or gives the first thing that is not allowed.
    fn observe(&mut self, index: usize) -> Result<(), Option<(Symbol, Span)>> {
        let (ours, theirs) = self.pair(index);
        for (output, after, span) in self.ours.outputs(&ours, self.alphabet) {
            match self.theirs.after_output(&theirs, output, self.alphabet) {
                Some(allowed) if allowed.is_empty() => return Err(Some((output, span))),
                Some(allowed) => self.reach((after, allowed), index, Way::Output(output)),
                None => {}
            }
        }
        let silent = self.ours.after_silence(&ours);
        if silent.is_empty() {
            return Ok(());
        }
        let allowed = self.theirs.after_silence(&theirs);
        if allowed.is_empty()
            || self.ours.rests(&ours) == Rests::Surely && self.theirs.rests(&theirs) == Rests::Never
        {
            return Err(None);
        }
        if allowed != theirs || !self.ours.only_waits_in_silence() {
            self.reach((silent, allowed), index, Way::Silence);
        }
        Ok(())
    }

    fn stimulate(&mut self, index: usize) {
        let (ours, theirs) = self.pair(index);
        let mut inputs = self.theirs.inputs(&theirs, self.alphabet);
        inputs.extend(self.ours.inputs(&ours, self.alphabet));
        inputs.sort_unstable();
        inputs.dedup();
        for input in inputs {
            let specified = self.theirs.after_input(&theirs, input, self.alphabet);
            if specified.after.is_empty() || self.relation == Relation::Uioco && !specified.lacking.is_empty()
            {
                continue;
            }
            let mut taken = self.ours.after_input(&ours, input, self.alphabet);
            if !taken.lacking.is_empty() {
                taken.after = self.ours.closure([&taken.after[..], &taken.lacking].concat());
            }
            self.reach((taken.after, specified.after), index, Way::Input(input));
        }
    }

    fn ways_to(&self, index: usize) -> Vec<(u32, Way)> {
        let back =
            std::iter::successors(Some(self.pairs[index]), |&(from, _)| Some(self.pairs[from as usize]));
        let mut ways: Vec<_> = back.take_while(|(_, way)| !matches!(way, Way::Start)).collect();
        ways.reverse();
        ways
    }

    fn difference(&mut self, index: usize, observed: Option<(Symbol, Span)>) -> Difference {
        let trace =
            self.ways_to(index).into_iter().map(|(from, way)| self.event(from as usize, way)).collect();
        let (_, theirs) = self.pair(index);
        let mut allowed = self.theirs.allowed(&theirs);
        allowed.sort_by(|a, b| a.output.cmp(&b.output));
        allowed.dedup_by(|a, b| a.output == b.output);
        if observed.is_some() && !self.theirs.after_silence(&theirs).is_empty() {
            allowed.push(Observation { output: None, span: None });
        }
        let output = observed.map(|(output, _)| self.alphabet.shown(output).to_owned());
        Difference { trace, observed: Observation { output, span: observed.map(|(_, span)| span) }, allowed }
    }

    fn event(&mut self, from: usize, way: Way) -> Event {
        let (ours, theirs) = self.pair(from);
        match way {
            Way::Input(input) => {
                let lacking = self.ours.after_input(&ours, input, self.alphabet).lacking;
                Event::Input {
                    ignored_in: (!lacking.is_empty()).then(|| self.ours.name(&lacking)),
                    is_partly_specified: !self
                        .theirs
                        .after_input(&theirs, input, self.alphabet)
                        .lacking
                        .is_empty(),
                    line: self.alphabet.shown(input).to_owned(),
                }
            }
            Way::Output(output) => Event::Output(self.alphabet.shown(output).to_owned()),
            Way::Start | Way::Silence => Event::Silence,
        }
    }
}
