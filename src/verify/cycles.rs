//! Rounds of moves that take no time.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::question::Question;
use crate::space::{Link, Pace};

/// The links that can be part of a round which refutes the question, by their source.
pub struct Rounds {
    links: Vec<Link>,
    question: Question,
}

/// Whether a move can be part of a round that refutes the question.
pub fn suits(pace: Pace, question: Question) -> bool {
    if question == Question::SilentLoop { pace.is_silent } else { pace.is_instant }
}

impl Rounds {
    pub fn new(links: &[Link], question: Question) -> Self {
        let mut rounds = Self { links: Vec::new(), question };
        if links.iter().any(|it| rounds.counts(it)) {
            rounds.links.extend(links.iter().filter(|it| suits(it.pace, question)));
            rounds.links.sort_unstable_by_key(|it| (it.from, it.to, it.pace));
            rounds.links.dedup();
        }
        rounds
    }

    /// A round must have such a link. One of silent links alone is a silent loop, and no time-lock besides.
    fn counts(&self, link: &Link) -> bool {
        suits(link.pace, self.question) && link.pace.is_silent == (self.question == Question::SilentLoop)
    }

    /// The states of a shortest round through the first state that is on any, which is at both its ends.
    pub fn first(&self) -> Option<Vec<u32>> {
        let mut reversed: Vec<Link> =
            self.links.iter().map(|it| Link { from: it.to, to: it.from, ..*it }).collect();
        reversed.sort_unstable_by_key(|it| it.from);
        let mut components = HashMap::default();
        for root in self.finishing_order().into_iter().rev() {
            let mut waiting = vec![root];
            while let Some(state) = waiting.pop() {
                if let Entry::Vacant(entry) = components.entry(state) {
                    entry.insert(root);
                    waiting.extend(leaving(&reversed, state).iter().map(|it| it.to));
                }
            }
        }
        let first =
            self.links.iter().find(|it| self.counts(it) && components[&it.from] == components[&it.to])?;
        let (mut sources, mut waiting) = (HashMap::default(), VecDeque::new());
        for link in leaving(&self.links, first.from).iter().filter(|it| self.counts(it)) {
            sources.insert(link.to, None);
            waiting.push_back(link.to);
        }
        while let Some(state) = waiting.pop_front().filter(|&it| it != first.from) {
            for link in leaving(&self.links, state) {
                sources.entry(link.to).or_insert_with(|| {
                    waiting.push_back(link.to);
                    Some(state)
                });
            }
        }
        let mut round: Vec<u32> = std::iter::successors(Some(first.from), |it| sources[it]).collect();
        round.push(first.from);
        round.reverse();
        Some(round)
    }

    /// The most links in a row, where there is no round.
    pub fn longest_chain(&self) -> usize {
        let mut lengths: HashMap<u32, usize> = HashMap::default();
        for state in self.finishing_order() {
            let after = leaving(&self.links, state).iter().filter_map(|it| lengths.get(&it.to));
            lengths.insert(state, after.max().map_or(0, |length| length + 1));
        }
        lengths.into_values().max().unwrap_or(0)
    }

    /// The states as a depth-first search is done with them.
    fn finishing_order(&self) -> Vec<u32> {
        let (mut seen, mut order, mut stack) = (foldhash::HashSet::default(), Vec::new(), Vec::new());
        for root in self.links.iter().map(|it| it.from) {
            stack.extend(seen.insert(root).then(|| (root, leaving(&self.links, root).iter())));
            while let Some((state, links)) = stack.last_mut() {
                match links.find(|it| seen.insert(it.to)) {
                    Some(link) => stack.push((link.to, leaving(&self.links, link.to).iter())),
                    None => {
                        order.push(*state);
                        stack.pop();
                    }
                }
            }
        }
        order
    }
}

fn leaving(links: &[Link], state: u32) -> &[Link] {
    let rest = &links[links.partition_point(|it| it.from < state)..];
    &rest[..rest.partition_point(|it| it.from == state)]
}
