//! Harmonised state identifiers, from an adaptive experiment that splits the states by their answers.
//!
//! One word goes on for as long as the states that still answer alike can be told apart. Those that it has led
//! into the same state need a further word, from the beginning. So the search avoids merging states, and where it
//! succeeds throughout, the result is an adaptive distinguishing sequence.

use std::hash::BuildHasher;

use fastrand::Rng;
use foldhash::HashSet;
use foldhash::fast::FixedState;

use super::{Input, Mealy, Output, Separators, State, Word};

/// For each state some words, such that any two separable states differ on a prefix that a word of each shares.
#[derive(Clone, Debug)]
pub struct SplittingTree {
    identifiers: Vec<Vec<Word>>,
}

impl SplittingTree {
    /// Another seed gives other words.
    pub fn new(machine: &Mealy, seed: u64) -> Self {
        Self::with(machine, &Separators::new(machine), seed)
    }

    pub fn with(machine: &Mealy, separators: &Separators, seed: u64) -> Self {
        let mut tree = Self { identifiers: vec![Vec::new(); machine.states()] };
        let mut splitter = Splitter::new(machine, separators, seed);
        let mut blocks = vec![Block::of(machine.state_ids())];
        while let Some(block) = blocks.pop() {
            if let Some(word) = splitter.word_for(&block.now) {
                blocks.extend(block.split(machine, &word));
            } else if !block.word.is_empty() {
                block.origins.iter().for_each(|&state| tree.add(state, &block.word));
                blocks.push(Block::of(block.origins.into_iter()));
            }
        }
        if !machine.is_complete() {
            tree.separate_the_rest(machine, separators);
        }
        tree
    }

    /// The first word tells the state from most others.
    pub fn identifier(&self, state: State) -> &[Word] {
        &self.identifiers[state as usize]
    }

    /// A separating prefix that the identifiers of both states share.
    pub fn between(&self, machine: &Mealy, a: State, b: State) -> Option<&[Input]> {
        self.identifier(a).iter().find_map(|word| {
            let prefix = &word[..machine.tells_apart(a, b, word)?];
            self.identifier(b).iter().any(|other| other.starts_with(prefix)).then_some(prefix)
        })
    }

    fn add(&mut self, state: State, word: &[Input]) {
        let words = &mut self.identifiers[state as usize];
        match words.iter_mut().find(|old| old.iter().zip(word).all(|(a, b)| a == b)) {
            Some(old) if old.len() < word.len() => *old = word.to_vec(),
            Some(_) => {}
            None => words.push(word.to_vec()),
        }
    }

    /// States that parted because only one of them defines an input have not been told apart.
    fn separate_the_rest(&mut self, machine: &Mealy, separators: &Separators) {
        for (a, b) in machine.state_ids().flat_map(|a| (0..a).map(move |b| (a, b))) {
            if self.between(machine, a, b).is_none()
                && let Some(word) = separators.between(machine, a, b)
            {
                self.add(a, &word);
                self.add(b, &word);
            }
        }
    }
}

/// States that have answered `word` alike, and where each is after it.
struct Block {
    word: Word,
    origins: Vec<State>,
    now: Vec<State>,
}

impl Block {
    fn of(states: impl Iterator<Item = State>) -> Self {
        let origins: Vec<State> = states.collect();
        Self { word: Word::new(), now: origins.clone(), origins }
    }

    /// Follows `word` until the states part. Those that do not define the last input stay before it.
    fn split(mut self, machine: &Mealy, word: &[Input]) -> Vec<Block> {
        for &input in word {
            let answer = |state| machine.step(state, input).map(|step| step.0);
            if self.now.iter().all(|&state| answer(state) == answer(self.now[0])) {
                self.advance(machine, input);
                continue;
            }
            let mut members: Vec<_> = self.origins.into_iter().zip(self.now).collect();
            members.sort_by_key(|member| answer(member.1));
            let part = |members: &[(State, State)]| {
                let (origins, now) = members.iter().copied().unzip();
                let mut part = Block { word: self.word.clone(), origins, now };
                part.advance(machine, input);
                part
            };
            return members.chunk_by(|a, b| answer(a.1) == answer(b.1)).map(part).collect();
        }
        unreachable!("the word separates two of the states")
    }

    fn advance(&mut self, machine: &Mealy, input: Input) {
        if let Some(next) = self.now.iter().map(|&state| machine.next(state, input)).collect() {
            self.now = next;
            self.word.push(input);
        }
    }
}

/// A state, and how many of a block's states have been led into it.
type Crowd = (State, u32);

/// A beam search for the next word of a block. Costs are estimates, in inputs for each state of the block.
struct Splitter<'a> {
    machine: &'a Mealy,
    separators: &'a Separators,
    rng: Rng,
    /// What it takes to halve a block.
    cost_of_bit: f32,
    /// What a further word costs beyond its own inputs.
    cost_of_word: f32,
    answers: Vec<(Option<Output>, Crowd)>,
}

impl<'a> Splitter<'a> {
    const BEAM: usize = 6;
    /// How much longer than the best word so far a word may get.
    const PATIENCE: usize = 4;

    fn new(machine: &'a Mealy, separators: &'a Separators, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (cost_of_bit, cost_of_word) = (0.7 + 1.3 * rng.f32(), 4.0 + 12.0 * rng.f32());
        Self { machine, separators, rng, cost_of_bit, cost_of_word, answers: Vec::new() }
    }

    /// A word that splits these states, if any two are separable.
    fn word_for(&mut self, states: &[State]) -> Option<Word> {
        let mut states = states.to_vec();
        states.sort_unstable();
        let crowds: Vec<Crowd> =
            states.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as u32)).collect();
        let (shortest, a, b) = self.close_pair(&crowds)?;
        let (mut beam, mut seen) = (vec![(0.0, Word::new(), crowds)], HashSet::default());
        let mut best: Option<(f32, Word)> = None;
        for length in 1.. {
            let enough = best.as_ref().map_or(2 * shortest, |best| best.1.len()) + Self::PATIENCE;
            if beam.is_empty() || length > enough {
                break;
            }
            for (_, word, crowds) in std::mem::take(&mut beam) {
                for input in self.machine.input_ids() {
                    let cost = length as f32 + self.cost_after(&crowds, input) + 0.05 * self.rng.f32();
                    let longer = || [&word[..], &[input]].concat();
                    let first = self.answers.iter().find_map(|answer| answer.0);
                    if first.is_some() && self.answers.last().is_some_and(|last| last.0 != first) {
                        if best.as_ref().is_none_or(|best| cost < best.0) {
                            best = Some((cost, longer()));
                        }
                    } else if self.answers[0].0.is_some()
                        && seen.insert(FixedState::default().hash_one(&self.answers))
                    {
                        let next: Vec<Crowd> = self.answers.iter().map(|answer| answer.1).collect();
                        beam.extend(
                            self.close_pair(&next).map(|pair| (cost + pair.0 as f32, longer(), next)),
                        );
                    }
                }
            }
            beam.sort_by(|a, b| a.0.total_cmp(&b.0));
            beam.truncate(Self::BEAM);
            // A split seldom gains more than two bits.
            beam.retain(|open| best.as_ref().is_none_or(|best| open.0 - 2.0 * self.cost_of_bit < best.0));
        }
        best.map(|best| best.1).or_else(|| self.separators.between(self.machine, a, b))
    }

    /// Two separable states and their distance. In a complete machine no two are closer.
    fn close_pair(&self, crowds: &[Crowd]) -> Option<(usize, State, State)> {
        crowds.iter().enumerate().find_map(|(index, &(a, _))| {
            crowds[index + 1..].iter().filter_map(|&(b, _)| Some((self.separators.length(a, b)?, a, b))).min()
        })
    }

    /// What remains to do after `input`. Leaves the crowds in `answers`, sorted by output.
    fn cost_after(&mut self, crowds: &[Crowd], input: Input) -> f32 {
        self.answers.clear();
        self.answers.extend(crowds.iter().map(|&(state, size)| match self.machine.step(state, input) {
            Some((output, next)) => (Some(output), (next, size)),
            None => (None, (State::MAX, size)),
        }));
        self.answers.sort_unstable();
        self.answers.dedup_by(|later, kept| {
            let same = (later.0, later.1.0) == (kept.0, kept.1.0);
            kept.1.1 += if same { later.1.1 } else { 0 };
            same
        });
        let total = crowds.iter().map(|crowd| crowd.1).sum::<u32>() as f32;
        let mut cost = 0.0;
        for part in self.answers.chunk_by(|a, b| a.0 == b.0) {
            let size = part.iter().map(|answer| answer.1.1).sum::<u32>() as f32;
            cost += size * size.log2() * self.cost_of_bit;
            if part[0].0.is_none() {
                cost += total * self.cost_of_word;
            }
            for merged in part.iter().map(|answer| answer.1.1 as f32).filter(|&size| size > 1.0) {
                cost += merged * self.cost_of_word * (0.75 + 0.25 * merged.log2());
            }
        }
        cost / total
    }
}
