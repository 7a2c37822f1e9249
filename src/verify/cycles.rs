//! Rounds of moves that take no time.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::question::Question;
use crate::space::{Link, Pace};

/// The links that can be part of a round which refutes the question, by their source.
pub struct Rounds {
    links: Vec<Link>,
    /// A round must have a link of this pace.
    pace: Pace,
}

impl Rounds {
    pub fn new(links: &[Link], question: Question) -> Self {
        let pace = if question == Question::SilentLoop { Pace::Silent } else { Pace::Instant };
        let is_possible = links.iter().any(|it| it.pace == pace);
        let mut links: Vec<Link> =
            links.iter().filter(|it| is_possible && it.pace <= pace).copied().collect();
        links.sort_unstable_by_key(|it| (it.from, it.to, it.pace));
        links.dedup();
        Self { links, pace }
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
                if !components.contains_key(&state) {
                    components.insert(state, root);
                    waiting.extend(leaving(&reversed, state).iter().map(|it| it.to));
                }
            }
        }
        let first = self
            .links
            .iter()
            .find(|it| it.pace == self.pace && components[&it.from] == components[&it.to])?;
        let (mut sources, mut waiting) = (HashMap::default(), VecDeque::new());
        for link in leaving(&self.links, first.from).iter().filter(|it| it.pace == self.pace) {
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
