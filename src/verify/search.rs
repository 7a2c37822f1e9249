//! One search through a product, from its start to the answers that it gives.

use super::budget::{Budget, Progress, Stop};
use super::clocks::Timing;
use super::cycles::Rounds;
use super::question::{self, Question};
use super::system::{Config, Scope};
use super::witness::{self, Path, Witness};
use super::worker::Worker;
use crate::explorer::Graph;
use crate::model::Value;
use crate::space::{self, Space, Sweep};
use crate::step::LONGEST_SILENT_CHAIN;

/// Each further landmark adds three values to every field that is sampled.
const MOST_LANDMARKS: usize = 6;
/// A search goes on for so many moves after its last answer, so that the states get counted. It takes the second
/// figure if its code is compiled and every variable is small, where an end can be hoped for.
const MOVES_OF_GRACE: [u64; 2] = [200_000, 100_000_000];
const SMALL_DOMAIN: Value = 1 << 16;

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Extent {
    /// The properties or the counters in the product, if any.
    pub with: Vec<String>,
    pub sessions: usize,
    pub has_zones: bool,
    pub states: u64,
    pub moves: u64,
    /// Whether every state that was found was expanded.
    pub is_complete: bool,
    /// Whether every value of every field was tried.
    pub is_exact: bool,
}

/// Why a search left a question open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Stopped(Stop),
    Sampled,
    /// A path refutes it, for which no timing was found.
    Untimely,
    TooLong(usize),
    Elapsed,
    LongChain,
}

pub enum Outcome {
    Proved,
    Refuted(Box<Witness>),
    Open(Doubt),
}

struct Search<'s> {
    scope: &'s Scope<'s>,
    /// The space with every order of outputs, on which paths are timed.
    ordered: &'s Space<'s>,
    sweep: Sweep,
    workers: Vec<Worker<'s>>,
    /// For each state that a session opens in, where that was.
    origins: Vec<Config>,
    open: Vec<Question>,
    outcomes: Vec<(Question, Outcome)>,
}

pub fn search(
    graph: &Graph,
    scope: &Scope<'_>,
    budget: &mut Budget<'_>,
) -> (Extent, Vec<(Question, Outcome)>) {
    let space = |all_orders| {
        let mut landmarks = question::landmarks(&graph.model);
        landmarks.retain(|it| it.abs() > 1);
        landmarks.truncate(MOST_LANDMARKS);
        let heeded = Some(scope.observer.map(question::heeded).unwrap_or_default());
        let largest_domain = budget.options.largest_domain;
        Space::with(
            graph,
            space::Options { largest_domain, all_orders, landmarks, heeded, ..Default::default() },
        )
    };
    let own = space(scope.has_clocks());
    let ordered = own.with_all_orders();
    // Minds and zones are numbered as they are found, which is for one thread to do.
    let threads = if scope.has_clocks() { 1 } else { budget.options.threads.max(1) };
    let workers: Vec<Worker<'_>> = (0..threads).map(|_| Worker::new(&own, scope)).collect();
    let (sweep, open) = (Sweep::new(workers[0].width()), scope.questions.clone());
    let mut search =
        Search { scope, ordered: &ordered, sweep, workers, origins: Vec::new(), open, outcomes: Vec::new() };
    search.begin();
    let stop = search.run(budget);
    search.conclude(stop);
    let model = &graph.model;
    let counters = scope.counters.iter().map(|it| model.counters[it.index()].name.clone());
    let extent = Extent {
        with: scope.observer.iter().map(|it| it.name.clone()).chain(counters).collect(),
        sessions: scope.sessions,
        has_zones: scope.timing != Timing::Ignored,
        states: search.sweep.len() as u64,
        moves: search.sweep.moves,
        is_complete: search.sweep.is_complete(),
        is_exact: search.is_exact(),
    };
    (extent, search.outcomes)
}

impl Search<'_> {
    fn is_exact(&self) -> bool {
        self.workers.iter().all(|it| it.system.is_exact)
    }

    fn begin(&mut self) {
        self.workers.iter_mut().for_each(|worker| worker.look_for(&self.open));
        for origin in self.workers[0].system.origins() {
            let found = self.workers[0].steps(&origin, |state, _| {
                self.origins.extend(self.sweep.add_start(state).then(|| origin.clone()));
            });
            for question in found {
                self.refute(question, &Path { configs: vec![origin.clone()], round_from: None });
            }
        }
    }

    fn run(&mut self, budget: &mut Budget<'_>) -> Option<Stop> {
        let variables = &self.ordered.graph.model.machine.variables;
        let (is_small, mut exact_moves) = (variables.iter().all(|ty| ty.range().size() <= SMALL_DOMAIN), 0);
        while !self.sweep.is_complete() {
            let (is_exact, moves) = (self.is_exact(), self.sweep.moves);
            exact_moves = if is_exact { moves } else { exact_moves };
            let grace = MOVES_OF_GRACE[usize::from(is_small && self.workers[0].is_quick())];
            if self.open.is_empty() && !budget.options.all_states && (moves > grace || !is_exact) {
                return None;
            }
            if moves - exact_moves > budget.options.samples {
                return Some(Stop::Samples);
            }
            let bytes = self.sweep.bytes()
                + self.ordered.bytes()
                + self.workers.iter().map(Worker::bytes).sum::<usize>();
            let progress =
                Progress { states: self.sweep.len() as u64, expanded: self.sweep.expanded as u64, bytes };
            if let Some(stop) = budget.check(progress) {
                return Some(stop);
            }
            let effort = if self.workers[0].is_quick() && is_exact { 1 << 20 } else { 1 << 13 };
            for (state, question) in self.sweep.round(&mut self.workers, effort) {
                if self.open.contains(&question) {
                    self.refute_at(question, &[state as u32]);
                }
            }
        }
        None
    }

    /// `states` are one that refutes the question, or a round.
    fn refute_at(&mut self, question: Question, states: &[u32]) {
        let mut indices = self.sweep.path_to(states[0] as usize);
        let round_from = (states.len() > 1).then_some(indices.len());
        indices.extend(states[1..].iter().map(|&it| it as usize));
        if indices.len() > witness::LONGEST_PATH {
            return self.close(question, Outcome::Open(Doubt::TooLong(indices.len())));
        }
        let later = indices.iter().map(|&it| self.workers[0].unpack(self.sweep.state(it)));
        let configs = std::iter::once(self.origins[indices[0]].clone()).chain(later).collect();
        self.refute(question, &Path { configs, round_from });
    }

    fn refute(&mut self, question: Question, path: &Path) {
        let is_shortest = self.is_exact();
        let outcome = match witness::confirm(self.ordered, self.scope, question, path) {
            Some(witness) => Outcome::Refuted(Box::new(Witness { is_shortest, ..witness })),
            None if self.ordered.graph.model.machine.measures_timers => Outcome::Open(Doubt::Elapsed),
            None => Outcome::Open(Doubt::Untimely),
        };
        self.close(question, outcome);
    }

    fn close(&mut self, question: Question, outcome: Outcome) {
        self.open.retain(|it| *it != question);
        self.outcomes.push((question, outcome));
        self.workers.iter_mut().for_each(|worker| worker.look_for(&self.open));
    }

    fn conclude(&mut self, stop: Option<Stop>) {
        let measures = self.ordered.graph.model.machine.measures_timers;
        for question in self.open.clone() {
            let is_of_rounds = matches!(question, Question::SilentLoop | Question::TimeLock);
            let rounds = Rounds::new(if is_of_rounds { &self.sweep.links } else { &[] }, question);
            if let Some(round) = rounds.first() {
                self.refute_at(question, &round);
                continue;
            }
            let doubt = match question {
                _ if !self.is_exact() => Some(Doubt::Sampled),
                _ if let Some(stop) = stop => Some(Doubt::Stopped(stop)),
                Question::Errors | Question::TimeLock if measures => Some(Doubt::Elapsed),
                Question::SilentLoop if rounds.longest_chain() > LONGEST_SILENT_CHAIN as usize => {
                    Some(Doubt::LongChain)
                }
                _ => None,
            };
            self.outcomes.push((question, doubt.map_or(Outcome::Proved, Outcome::Open)));
        }
    }
}
