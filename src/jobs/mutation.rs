//! Scores the strategy or a suite against a model's mutants, in virtual time.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Control, Error, Exec, Gateway, Options, Run};
use crate::explorer::Graph;
use crate::model::Diagnostic;
use crate::mutate::{self, Mutant};
use crate::report::{Fate, MutantReport, Score, Summary, counted, thousands};
use crate::runtime::{GatewayHost, MemoryLink};
use crate::sim::{Behaviour, Device, Player};
use crate::strategy;
use crate::suite::Suite;

/// What the strategy may spend on one mutant.
const DEFAULT_STEPS: u64 = 200_000;
/// Each mutant is compiled, so by default a large model gets as many as have so many ops together.
const OPS_OF_A_SAMPLE: usize = 20_000_000;
const LARGEST_SAMPLE: usize = 2000;

type Link<'g> = MemoryLink<GatewayHost<Player<'g>>>;
type Test<'t> = dyn Fn(&Run<'_>, Gateway<'_, Link<'_>>) -> Result<Summary, Error> + Sync + 't;

pub struct Mutation<'g> {
    graph: &'g Graph,
    options: Options,
    /// Those to try. At first they are all that the model has.
    pub mutants: Vec<Mutant>,
    /// The most that are tried. Which ones depends on the seed.
    pub sample: usize,
    /// Is told how many have been begun, and how many will be.
    pub progress: &'g (dyn Fn(usize, usize) + Sync),
}

impl<'g> Mutation<'g> {
    /// Of the options, `steps`, `seed`, `sessions` and `strategy` count.
    pub fn new(graph: &'g Graph, options: &Options) -> Self {
        let options = Options {
            sessions: options.sessions.or(Some(1)),
            steps: options.steps,
            seed: options.seed.or(Some(1)),
            strategy: options.strategy,
            virtual_time: true,
            ..Options::default()
        };
        let sample = (OPS_OF_A_SAMPLE / graph.code.len().max(1)).clamp(20, LARGEST_SAMPLE);
        Self { graph, options, mutants: mutate::mutants(&graph.model), sample, progress: &|_, _| {} }
    }

    pub fn on_the_fly(&self, control: &Control) -> Result<Score, Error> {
        let steps = self.options.steps.unwrap_or(DEFAULT_STEPS);
        let strategy = self.options.strategy.unwrap_or(strategy::Kind::Guided);
        let tester = format!("the {} strategy, for up to {} steps", strategy.name(), thousands(steps));
        let options = Options { steps: Some(steps), ..self.options.clone() };
        self.score(tester, &options, &|run, device| run.against(device, control), control)
    }

    pub fn of_suite(&self, suite: &Suite, control: &Control) -> Result<Score, Error> {
        let tester = format!(
            "a suite of {} and {}",
            counted(suite.tests.len(), "test"),
            counted(suite.inputs() as usize, "input")
        );
        let test: &Test<'_> = &|run, device| Ok(Exec::new(run).of_suite(suite, device, control)?.summary);
        self.score(tester, &Options { steps: None, ..self.options.clone() }, test, control)
    }

    fn score(
        &self,
        tester: String,
        options: &Options,
        test: &Test<'_>,
        control: &Control,
    ) -> Result<Score, Error> {
        let run = Run::new(self.graph, options)?;
        let (summary, fault) = self.play(&run, self.graph, test);
        super::reject(self.graph, Vec::from_iter(fault))?;
        if let Some(summary) = Some(summary?).filter(is_noticed) {
            let text =
                format!("the model itself fails, so a failure would say nothing of a mutant:\n{}", summary);
            return Err(Error::Usage(text));
        }
        let (chosen, next) = (self.chosen(), AtomicUsize::new(0));
        let work = || {
            let mut done = Vec::new();
            while !control.is_interrupted()
                && let Some(&index) = chosen.get(next.fetch_add(1, Ordering::Relaxed))
            {
                let report = self.try_one(&run, &self.mutants[index], test)?;
                // A test that was cut short says nothing.
                done.extend((!control.is_interrupted()).then_some((index, report)));
                (self.progress)(next.load(Ordering::Relaxed).min(chosen.len()), chosen.len());
            }
            Ok(done)
        };
        let parts: Result<Vec<_>, Error> = std::thread::scope(|scope| {
            let count = std::thread::available_parallelism().map_or(1, usize::from);
            let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        let mut tried: Vec<_> = parts?.into_iter().flatten().collect();
        tried.sort_by_key(|(index, _)| *index);
        let (is_interrupted, tried) =
            (tried.len() < chosen.len(), tried.into_iter().map(|(_, it)| it).collect());
        let score = Score::new(&self.graph.model, tester, run.settings().seed, self.mutants.len(), tried);
        Ok(Score { interrupted: is_interrupted, ..score })
    }

    /// In random order, so that an interrupted job has a fair sample too.
    fn chosen(&self) -> Vec<usize> {
        let mut all: Vec<usize> = (0..self.mutants.len()).collect();
        fastrand::Rng::with_seed(self.options.seed.unwrap_or_default()).shuffle(&mut all);
        all.truncate(self.sample);
        all
    }

    fn try_one(&self, run: &Run<'_>, mutant: &Mutant, test: &Test<'_>) -> Result<MutantReport, Error> {
        let graph = Graph::new(mutant.applied_to(&self.graph.model), self.graph.quiescence);
        let report = MutantReport::new(&self.graph.model, mutant);
        if mutate::is_plainly_equivalent(&graph, self.graph) {
            return Ok(MutantReport { fate: Some(Fate::Equivalent), ..report });
        }
        let (fate, inputs) = match self.play(run, &graph, test) {
            (_, Some(_)) => (Fate::Broken, None),
            (summary, None) => match summary? {
                it if is_noticed(&it) => (Fate::Caught, Some(it.inputs)),
                _ if mutate::is_equivalent(&graph, self.graph) => (Fate::Equivalent, None),
                _ => (Fate::Survived, None),
            },
        };
        Ok(MutantReport { fate: Some(fate), inputs, ..report })
    }

    /// Also gives the rule of its own that the device broke, if it did.
    fn play(
        &self,
        run: &Run<'_>,
        device: &Graph,
        test: &Test<'_>,
    ) -> (Result<Summary, Error>, Option<Diagnostic>) {
        let player = Player::new(device, Behaviour { seed: run.settings().seed, ..Behaviour::default() });
        let mut link = MemoryLink::new(GatewayHost::new(player, 0));
        (test(run, Gateway(&mut link)), link.far.device.fault().map(|it| it.diagnostic()))
    }
}

/// A device that leaves out its very first output cannot be told from one that is not there, but does not get by.
fn is_noticed(summary: &Summary) -> bool {
    !summary.failures.is_empty() || summary.stopped_by == "unreached"
}
