//! A local search for cheaper words that rule out the same rivals.

use fastrand::Rng;
use foldhash::HashSet;

use super::facts::Node;
use super::place::{Cursor, Place};
use super::rivals::Fate;
use crate::fsm::{Input, Separators, State, Word};

const BEAM: usize = 4;
/// While more rivals than this follow a word, it keeps to the word that it is to replace.
const CROWD: usize = 400;
/// How many words are replaced at once, at most.
const MOST_REPLACED: usize = 4;

pub struct Search<'a> {
    separators: &'a Separators,
    pub rng: Rng,
    pub work: u64,
}

/// A word in the beam.
struct Partial {
    estimate: f32,
    word: Word,
    cursor: Cursor,
    following: Vec<Node>,
    lost: usize,
}

/// What a word is looked for with.
#[derive(Clone, Copy)]
struct Brief<'a> {
    /// The word that it replaces, and how many of its inputs stay in any case.
    like: &'a [Input],
    kept: usize,
    /// What it costs that any rivals are left, and what each of them adds.
    further: f32,
    slope: f32,
}

impl Brief<'_> {
    fn cost_of_leaving(&self, rivals: usize) -> f32 {
        if rivals == 0 { 0.0 } else { self.further + self.slope * rivals as f32 }
    }
}

impl<'a> Search<'a> {
    pub fn new(separators: &'a Separators, rng: Rng) -> Self {
        Self { separators, rng, work: 0 }
    }

    /// Replaces a few of the words, unless that costs more. Gives what it saves.
    pub fn improve(&mut self, place: &Place<'_>, words: &mut Vec<Word>, rivals: &[State]) -> f32 {
        let before = place.facts.work.get();
        let other = self.vary(place, words.clone(), rivals);
        self.work += place.facts.work.get() - before + 100;
        let saving = place.cost(words) - place.cost(&other);
        if saving >= 0.0 {
            *words = other;
        }
        saving
    }

    fn vary(&mut self, place: &Place<'_>, mut words: Vec<Word>, rivals: &[State]) -> Vec<Word> {
        self.rng.shuffle(&mut words);
        let old = words.split_off(words.len().saturating_sub(self.rng.usize(1..=MOST_REPLACED)));
        let mut left = place.survivors(&words, rivals.iter().copied());
        let further =
            (place.cost(&old) / old.len() as f32).max(place.approach + 2.0) * (0.7 + 0.6 * self.rng.f32());
        let slope = further * old.len() as f32 * (0.2 + self.rng.f32()) / left.len().max(1) as f32;
        let kept = if self.rng.u8(..4) == 0 { self.rng.usize(..old[0].len()) } else { 0 };
        let mut brief = Brief { like: &old[0], kept, further, slope };
        for _ in 0..=old.len() {
            let Some(word) = self.best_word(place, &left, brief) else { break };
            left = place.survivors(std::slice::from_ref(&word), left);
            words.push(word);
            brief.like = &[];
        }
        if !left.is_empty() {
            words.extend(old);
        }
        words.reverse();
        place.trimmed(words, rivals)
    }

    /// A beam search for a word that rules out some rivals at the least cost, counting those that it leaves.
    fn best_word(&mut self, place: &Place<'_>, rivals: &[State], brief: Brief<'_>) -> Option<Word> {
        let (facts, machine) = (place.facts, place.facts.machine);
        let (word, following) = (Word::new(), rivals.to_vec());
        let mut beam = vec![Partial { estimate: 0.0, word, cursor: place.start(), following, lost: 0 }];
        let (mut seen, mut following) = (HashSet::default(), Vec::new());
        let (mut best, mut least) = (None, f32::INFINITY);
        while beam.first().is_some_and(|first| !rivals.is_empty() && first.word.len() <= 2 * machine.states())
        {
            for from in std::mem::take(&mut beam) {
                let is_bound = from.word.len() < brief.kept || from.following.len() > CROWD;
                let bound = brief.like.get(from.word.len()).filter(|_| is_bound);
                for input in bound.map_or(machine.input_ids(), |&input| input..input + 1) {
                    let Some(step) = machine.step(from.cursor.state, input) else { continue };
                    self.work += 4;
                    following.clear();
                    let mut lost = from.lost;
                    for &rival in &from.following {
                        match facts.fate(rival, input, step) {
                            Fate::RuledOut => {}
                            Fate::Follows(node) => following.push(node),
                            Fate::Lost => lost += 1,
                        }
                    }
                    let (cursor, noise) = (place.advance(from.cursor, input, step.1), 0.3 * self.rng.f32());
                    let (left, word) = (lost + following.len(), || [&from.word[..], &[input]].concat());
                    let cost = place.cost_of_ending(cursor) + brief.cost_of_leaving(left) + noise;
                    if left < from.lost + from.following.len() && cost < least {
                        (best, least) = (Some(word()), cost);
                    }
                    // An open test further on would take over the cost so far.
                    let spent =
                        if cursor.node.is_some() { 0.0 } else { cursor.cost } + brief.cost_of_leaving(lost);
                    if following.is_empty() || spent + 1.0 >= least {
                        continue;
                    }
                    let estimate = spent + self.cost_ahead(place, cursor.state, &following) + noise;
                    let rank = beam.partition_point(|other: &Partial| other.estimate <= estimate);
                    if rank < BEAM && seen.insert(digest(cursor.node.unwrap_or(cursor.state), &following)) {
                        beam.truncate(BEAM - 1);
                        let following = following.clone();
                        beam.insert(rank, Partial { estimate, word: word(), cursor, following, lost });
                    }
                }
            }
        }
        best
    }

    /// A guess at the inputs that it takes to shake off the rivals that still follow.
    fn cost_ahead(&mut self, place: &Place<'_>, state: State, following: &[Node]) -> f32 {
        let distance =
            |&rival: &Node| self.separators.length(state, place.facts.state(rival)).unwrap_or(1 << 16);
        let (farthest, sum) =
            following.iter().map(distance).fold((0, 0), |(most, sum), it| (it.max(most), sum + it));
        self.work += following.len() as u64;
        let count = following.len() as f32;
        0.5 * (farthest as f32 + sum as f32 / count + count.log2())
    }
}

/// The order of the rivals does not count.
fn digest(own: Node, rivals: &[Node]) -> u64 {
    let mix = |node: Node| {
        let spread = (u64::from(node) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (spread ^ (spread >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    };
    rivals.iter().fold(mix(own).rotate_left(7), |sum, &rival| sum.wrapping_add(mix(rival)))
}
