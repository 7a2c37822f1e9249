//! Searches forward from a session's state, with the fields of inputs left unknown.
//!
//! It takes turns between the states that seem nearest to the goal and those in which some variable has a value that
//! it has not had before. The second kind carries a count far, however many other states there are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;
use foldhash::HashSet;

use super::frame::Frame;
use super::plan::{Entry, Plan};
use super::walker::{Effort, Partial, Running, Walker};
use super::{Goal, Key, Quest, Wishes};
use crate::explorer::Graph;
use crate::judge::Config;
use crate::model::{Expr, Observer, Pc, Store, TimerId, Value};
use crate::time::{Delay, Nanos, Time, Window};

/// Bounds the memory of the states that wait their turn, counted in registers.
const MOST_WAITING: usize = 8_000_000;
const MOST_CONDITIONS: usize = 32;
const MOST_WHENS: usize = 32;

/// When a search gives up, in moves.
#[derive(Clone, Copy)]
pub struct Budget {
    pub since_last_find: usize,
    pub in_all: usize,
    pub finds: usize,
}

/// What a search has found, and the ways there.
#[derive(Debug, Default)]
pub struct Chart {
    /// Each with the one before it.
    links: Vec<(Option<u32>, Entry)>,
    pub finds: Vec<(Key, Option<u32>)>,
    /// Whether nothing else can be found.
    pub is_exhaustive: bool,
    /// Whether a way was given up because it violates a property.
    pub has_avoided: bool,
    /// Whether a projection had too many values to list.
    pub is_sampled: bool,
    pub moves: usize,
}

impl Chart {
    pub fn plan(&self, find: usize) -> Plan {
        let places = std::iter::successors(self.finds[find].1, |&at| self.links[at as usize].0);
        let mut entries: Vec<&Entry> = places.map(|at| &self.links[at as usize].1).collect();
        entries.reverse();
        Plan::new(&entries)
    }
}

pub struct Search<'s> {
    pub(super) graph: &'s Graph,
    pub(super) quest: &'s Quest,
    pub(super) observers: Vec<&'s Observer>,
    pub(super) effort: Effort,
    pub(super) has_avoided: bool,
    pub(super) is_sampled: bool,
    /// The projections whose values have been listed.
    pub(super) projected: HashSet<u64>,
    is_wanted: &'s dyn Fn(&[Value]) -> bool,
    budget: Budget,
    last_find: usize,
    /// How many `when` handlers the claim being confirmed has been followed for.
    depth: usize,
    chart: Chart,
    found: HashSet<Key>,
    /// How many each frame has.
    variables: Vec<usize>,
    visited: HashSet<u64>,
    values: HashSet<(usize, Value)>,
    waiting: Vec<Option<Box<Walker>>>,
    waiting_size: usize,
    /// All states, and the novel ones.
    queues: [BinaryHeap<Reverse<(u32, usize)>>; 2],
}

impl<'s> Search<'s> {
    pub fn new(
        graph: &'s Graph,
        quest: &'s Quest,
        budget: Budget,
        is_wanted: &'s dyn Fn(&[Value]) -> bool,
    ) -> Self {
        let observers: Vec<_> = quest.observers(&graph.model).collect();
        let variables = observers.iter().map(|it| it.variables.len());
        Self {
            variables: std::iter::once(graph.model.machine.variables.len()).chain(variables).collect(),
            graph,
            quest,
            observers,
            effort: Effort { moves: 0, is_exact: true, rng: Rng::with_seed(0) },
            has_avoided: false,
            is_sampled: false,
            projected: HashSet::default(),
            is_wanted,
            budget,
            last_find: 0,
            depth: 0,
            chart: Chart::default(),
            found: HashSet::default(),
            visited: HashSet::default(),
            values: HashSet::default(),
            waiting: Vec::new(),
            waiting_size: 0,
            queues: Default::default(),
        }
    }

    fn blank(&self) -> Walker {
        let registers = std::iter::once(self.graph.model.machine.register_count)
            .chain(self.observers.iter().map(|it| it.register_count));
        let frames = registers.map(|count| Frame::of(&Store::default(), 0, count)).collect();
        Walker { frames, states: vec![None; self.observers.len()], ..Walker::default() }
    }

    /// From before `init`.
    pub fn of_new_session(mut self) -> Chart {
        let mut ways = vec![self.blank()];
        for owner in 1..=self.observers.len() {
            let work = ways.into_iter().map(|walker| (walker, Pc(0))).collect();
            ways = self.run_observer(owner, work).into_iter().map(|it| it.0).collect();
        }
        ways.into_iter().for_each(|walker| self.run(walker, self.graph.init));
        self.go_on()
    }

    /// From a configuration at rest, in a run with these wishes.
    pub fn of_config(mut self, config: &Config, wishes: &Wishes, now: Time) -> Chart {
        let (mut walker, directives) =
            (Walker { node: config.node, ..self.blank() }, &self.graph.model.directives);
        let mut load = |owner: usize, store: &Store, expiries: &[Window]| {
            walker.frames[owner].store.copy(0, store, 0, self.variables[owner]);
            for (at, expiry) in expiries.iter().enumerate().filter(|it| it.1.earliest != Time::NEVER) {
                let [min, max] = [expiry.earliest, expiry.latest].map(|it| (it - now).max(Nanos::ZERO));
                walker.timers.push(Running { owner, timer: TimerId::new(at), delay: Delay { min, max } });
            }
        };
        load(0, &config.store, config.expiries());
        let guesses = (0..self.observers.len()).map(|at| {
            config.lookout.as_ref()?.vigils[self.quest.place_of(at, &self.graph.model, wishes)].guess()
        });
        let states = guesses.zip(1..).map(|(guess, owner)| {
            guess.map(|(watch, expiries)| (load(owner, &watch.store, expiries), watch.state).1)
        });
        walker.states = states.collect();
        walker.timers.sort_by_key(|it| it.delay.max);
        let forbidden = directives.forbidden.iter().enumerate().map(|(at, it)| (at, it, usize::MAX));
        let place = wishes.covers.iter().position(|&it| self.quest.goal == Goal::Cover(it));
        let cover =
            self.cover().zip(place).map(|(it, at)| (directives.forbidden.len() + at, &it.situation, 1));
        for ((at, situation, most), path) in forbidden.chain(cover).zip(0..) {
            let (Some(lookout), Some(written)) = (&config.lookout, situation.path()) else { continue };
            let mut all: Vec<_> = lookout.trails[at].matches(written).skip(1).collect();
            for (leg, kept) in all.drain(all.len().saturating_sub(most)..) {
                let kept =
                    kept.iter().take(written.legs[leg - 1].kept.len()).map(|&it| Expr::Const(it)).collect();
                walker.partials.push(Partial { path, leg, kept });
            }
            // The match that is under way may not be the one that is wanted.
            if most == 1 && walker.partials.last().is_some_and(|it| it.path == path) {
                self.rest(Walker {
                    partials: walker.partials[..walker.partials.len() - 1].to_vec(),
                    ..walker.clone()
                });
            }
        }
        self.rest(walker);
        self.go_on()
    }

    fn go_on(mut self) -> Chart {
        let mut turn = 0;
        while !self.is_over() && !self.queues[0].is_empty() {
            turn ^= 1;
            let Some(Reverse((_, at))) = self.queues[turn].pop() else { continue };
            if let Some(walker) = self.waiting[at].take() {
                self.waiting_size -= walker.size();
                self.expand(*walker);
            }
        }
        let is_exhaustive = !self.is_over() && self.effort.is_exact;
        let (has_avoided, is_sampled, moves) = (self.has_avoided, self.is_sampled, self.effort.moves);
        Chart { is_exhaustive, has_avoided, is_sampled, moves, ..self.chart }
    }

    pub(super) fn is_over(&self) -> bool {
        let Budget { since_last_find, in_all, finds } = self.budget;
        self.effort.moves > in_all.min(self.last_find + since_last_find) || self.chart.finds.len() >= finds
    }

    pub(super) fn wants(&self, key: &[Value]) -> bool {
        !self.found.contains(key) && self.chart.finds.len() < self.budget.finds && (self.is_wanted)(key)
    }

    pub(super) fn find(&mut self, walker: &Walker, key: &[Value]) {
        if self.wants(key) {
            let link = self.link(walker.link, walker.recent.clone());
            self.found.insert(key.into());
            self.chart.finds.push((key.into(), link));
            self.last_find = self.effort.moves;
        }
    }

    fn link(&mut self, last: Option<u32>, entries: Vec<Entry>) -> Option<u32> {
        entries.into_iter().fold(last, |before, entry| {
            self.chart.links.push((before, entry));
            Some(self.chart.links.len() as u32 - 1)
        })
    }

    /// A handler has come to its end.
    pub(super) fn rest(&mut self, walker: Walker) {
        self.effort.moves += 1;
        for mut walker in self.allowed(walker) {
            if walker.claim.is_some() {
                self.confirm(walker);
                continue;
            }
            if let (Some(outcome), Goal::Outcomes) = (walker.outcome.take(), self.quest.goal) {
                self.find(&walker, &[outcome.0.into()]);
            }
            walker.tidy(&self.variables);
            let distance = match self.quest.focus() {
                Some(owner) => {
                    walker.states[owner - 1].and_then(|it| self.quest.reach.distance(walker.node, it))
                }
                None => Some(0),
            };
            let Some(distance) = distance else { continue };
            if self.visited.insert(walker.fingerprint(&self.variables)) {
                self.find_tasks_of_state(&walker);
                self.enqueue(walker, distance);
            }
        }
    }

    /// Grants a claim once the `when` handlers that follow have run.
    fn confirm(&mut self, walker: Walker) {
        self.depth += 1;
        let edges = if self.depth < MOST_WHENS { self.graph.on_when(walker.node) } else { &[] };
        self.first_of(walker, edges, None).iter().for_each(|walker| self.grant(walker));
        self.depth -= 1;
    }

    fn enqueue(&mut self, mut walker: Walker, distance: u32) {
        let variables =
            walker.frames.iter().zip(&self.variables).flat_map(|(it, &count)| &it.store.values[..count]);
        let state = walker.states.iter().fold(Value::from(walker.node.0), |all, it| {
            all.wrapping_mul(1 << 20).wrapping_add(it.unwrap_or(0).into())
        });
        let known = self.values.len();
        self.values.extend(variables.copied().chain([state]).enumerate());
        let is_novel = self.values.len() > known;
        let has_room = self.waiting_size < if is_novel { MOST_WAITING * 2 } else { MOST_WAITING };
        if !has_room || walker.facts.conditions.len() > MOST_CONDITIONS {
            return self.effort.is_exact = false;
        }
        walker.link = self.link(walker.link, std::mem::take(&mut walker.recent));
        let place = Reverse((walker.cost + distance, self.waiting.len()));
        self.queues[..=usize::from(is_novel)].iter_mut().for_each(|queue| queue.push(place));
        self.waiting_size += walker.size();
        self.waiting.push(Some(Box::new(walker)));
    }
}
