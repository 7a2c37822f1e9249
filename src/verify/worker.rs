//! Expands the product's states for a sweep, which knows them only as words.

use indexmap::IndexSet;

use super::clocks::Clocks;
use super::question::Question;
use super::system::{Config, Scope, System};
use super::watcher::Mind;
use crate::model::Value;
use crate::space::{Expand, Harvest, Pace, Program, Runner, Space, Table};

type Set<T> = IndexSet<T, foldhash::fast::RandomState>;

/// Aligned so that two threads write to no cache line in common.
#[repr(align(128))]
pub struct Worker<'s> {
    pub system: System<'s>,
    /// The questions whose first refutation is still to be reported.
    open: Vec<Question>,
    runner: Option<Runner>,
    /// How many states the system has expanded, and how many the runner.
    counts: [u64; 2],
    packer: Packer,
    config: Config,
}

/// A state is each session's words, and then, as far as the scope has them: the counters, the number of sessions
/// that have opened, the observer's mind, and the clocks.
struct Packer {
    session_width: usize,
    sessions: usize,
    counters: Vec<usize>,
    has_clocks: bool,
    words: Vec<u64>,
    minds: Set<Mind>,
    clocks: Set<Vec<Clocks>>,
    /// The states without their clocks, and the clocks that each has been seen with.
    places: Table,
    seen_with: Vec<Vec<u32>>,
    bytes: usize,
}

impl<'s> Worker<'s> {
    pub fn new(space: &'s Space<'s>, scope: &Scope<'s>) -> Self {
        let (system, packer) = (System::new(space, scope.clone()), Packer::new(space, scope));
        let counters = vec![0; space.graph.model.counters.len()];
        let config = Config { counters, ..Config::default() };
        Self { system, open: Vec::new(), runner: None, counts: [0; 2], packer, config }
    }

    /// Compiled code does the work where the product is just one session.
    pub fn look_for(&mut self, questions: &[Question]) {
        let (space, scope) = (self.system.space, &self.system.scope);
        self.open = questions.to_vec();
        if !scope.has_clocks() && scope.counters.is_empty() && scope.sessions == 1 {
            let conditions: Vec<_> =
                questions.iter().filter_map(|it| it.condition(&space.graph.model)).collect();
            self.runner = Program::new(space, &conditions).map(Runner::new);
        }
    }

    /// Whether compiled code has expanded nearly all states so far.
    pub fn is_quick(&self) -> bool {
        self.runner.is_some() && self.counts[0] <= self.counts[1] / 16
    }

    pub fn width(&self) -> usize {
        self.packer.width()
    }

    pub fn bytes(&self) -> usize {
        self.packer.bytes + self.packer.places.bytes()
    }

    pub fn unpack(&self, state: &[u64]) -> Config {
        let mut config = self.config.clone();
        self.packer.unpack(state, &mut config);
        config
    }

    /// Returns what the steps from a configuration refute.
    pub fn steps(&mut self, from: &Config, mut reach: impl FnMut(&[u64], Pace)) -> Vec<Question> {
        let Self { system, open, packer, .. } = self;
        let mut found = Vec::new();
        let mut report = |question| found.extend(open.extract_if(.., |it| *it == question));
        system.broken_conditions(from, |question, _| report(question));
        let deadlock = system.steps(from, &|_, _| true, &mut |act| match act.finding {
            Some((question, _)) => report(question),
            None => reach(packer.pack(act.to), act.pace),
        });
        deadlock.into_iter().for_each(|_| report(Question::Deadlock));
        found
    }
}

impl Expand for Worker<'_> {
    type Finding = Question;

    #[inline]
    fn expand(&mut self, state: &[u64], harvest: &mut Harvest<Question>) {
        let is_done = self.runner.as_mut().is_some_and(|runner| runner.expand(state, harvest));
        self.counts[usize::from(is_done)] += 1;
        if is_done {
            return;
        }
        let mut config = std::mem::take(&mut self.config);
        self.packer.unpack(state, &mut config);
        for question in self.steps(&config, |target, pace| harvest.reach(target.iter().copied(), pace)) {
            harvest.report(question);
        }
        self.config = config;
    }
}

impl Packer {
    fn new(space: &Space<'_>, scope: &Scope<'_>) -> Self {
        let mut packer = Self {
            session_width: space.width(),
            sessions: scope.sessions,
            counters: scope.counters.iter().map(|it| it.index()).collect(),
            has_clocks: scope.has_clocks(),
            words: Vec::new(),
            minds: Set::default(),
            clocks: Set::default(),
            places: Table::new(0),
            seen_with: Vec::new(),
            bytes: 0,
        };
        packer.places = Table::new(packer.width() - 1);
        packer
    }

    fn width(&self) -> usize {
        let further = usize::from(self.sessions > 1) + 2 * usize::from(self.has_clocks);
        self.session_width * self.sessions + 2 * self.counters.len() + further
    }

    fn pack(&mut self, config: &Config) -> &[u64] {
        let halves = |&at: &usize| [config.counters[at] as u64, (config.counters[at] >> 64) as u64];
        self.words.clone_from(&config.states);
        self.words.resize(self.session_width * self.sessions, 0);
        self.words.extend(self.counters.iter().flat_map(halves));
        self.words.extend((self.sessions > 1).then_some(config.states.len() as u64));
        if self.has_clocks {
            let mind = self.minds.get_index_of(&config.mind).unwrap_or_else(|| {
                self.bytes += 2 * size_of::<Mind>() + size_of_val(&config.mind.0.store.values[..]);
                self.minds.insert_full(config.mind.clone()).0
            });
            self.words.push(mind as u64);
            let clocks = self.covering(&config.clocks);
            self.words.push(clocks.into());
        }
        &self.words
    }

    /// Clocks that allow no more than earlier ones of the same place lead nowhere new, so those stand for them.
    fn covering(&mut self, clocks: &[Clocks]) -> u32 {
        let (place, is_new) = self.places.insert(&self.words);
        self.seen_with.extend(is_new.then(Vec::new));
        let covers =
            |&&known: &&u32| self.clocks[known as usize].iter().zip(clocks).all(|(a, b)| a.covers(b));
        if let Some(&known) = self.seen_with[place].iter().rev().find(covers) {
            return known;
        }
        let (index, is_new) = self.clocks.insert_full(clocks.to_vec());
        self.bytes += 64 + usize::from(is_new) * clocks.iter().map(|it| 128 + it.zone.bytes()).sum::<usize>();
        self.seen_with[place].push(index as u32);
        index as u32
    }

    fn unpack(&self, state: &[u64], config: &mut Config) {
        let (states, rest) = state.split_at(self.session_width * self.sessions);
        let (counters, rest) = rest.split_at(2 * self.counters.len());
        states[..if self.sessions > 1 { rest[0] as usize } else { states.len() }]
            .clone_into(&mut config.states);
        for (&at, halves) in self.counters.iter().zip(counters.chunks(2)) {
            config.counters[at] = Value::from(halves[1] as i64) << 64 | Value::from(halves[0]);
        }
        if let (true, &[.., mind, clocks]) = (self.has_clocks, rest) {
            config.mind.clone_from(&self.minds[mind as usize]);
            config.clocks.clone_from(&self.clocks[clocks as usize]);
        }
    }
}
