//! The hand-written conference entity and its mutants.

#[path = "../../tests/common/conference.rs"]
mod device;

use deltick::explorer::Graph;
use deltick::generate::{self, Method, Request};
use deltick::jobs::{Control, Direct, Exec, Options, Run};
use deltick::report::{Summary, Verdict};
use devices::conference::Mutant;

use self::device::Conference;
use crate::alarms::beside_busy_cores;
use crate::program::{Finished, Process, built};
use crate::rig::{built_in, direct, run};
use crate::table::{Table, Target, median};

/// A mutant that outlasts this many steps has survived.
const MOST_STEPS: u64 = 20_000;
const MUTANT_SEEDS: u64 = 100;

fn on_the_fly(graph: &Graph, mutant: Option<Mutant>, steps: u64, seed: u64) -> Summary {
    let options = Options { steps: Some(steps), seed: Some(seed), ..Options::default() };
    run(graph, &options, direct(Conference::new(mutant)))
}

fn steps_to_failure(table: &mut Table, runs: &[(bool, f64)]) {
    let survived = runs.iter().filter(|(has_failed, _)| !has_failed).count();
    let steps = || runs.iter().map(|(_, steps)| *steps);
    table.row(
        &format!("of {} runs on mutants, not failed", runs.len()),
        survived as f64,
        "",
        Target::AtMost(0.0),
    );
    table.row("  to the failure, median", median(steps()), "steps", Target::AtMost(100.0));
    table.row("  the most", steps().fold(0.0, f64::max), "steps", Target::AtMost(500.0));
}

pub fn in_memory(table: &mut Table) {
    let whole = built_in("conference", &[]);
    let passed = (0..100).filter(|&seed| on_the_fly(&whole, None, 1000, seed).verdict == Verdict::Pass);
    table.row("of 100 runs on the entity, passed", passed.count() as f64, "", Target::AtLeast(100.0));
    let runs = |&mutant: &Mutant| -> Vec<Summary> {
        (0..MUTANT_SEEDS).map(|seed| on_the_fly(&whole, Some(mutant), MOST_STEPS, seed)).collect()
    };
    let all: Vec<Vec<Summary>> = Mutant::ALL.iter().map(runs).collect();
    let outcomes: Vec<_> =
        all.iter().flatten().map(|it| (it.verdict == Verdict::Fail, it.steps as f64)).collect();
    steps_to_failure(table, &outcomes);
    table.row(
        "  runs of over 500 steps",
        outcomes.iter().filter(|it| it.1 > 500.0).count() as f64,
        "",
        Target::None,
    );
    table.row("  median", median(all.iter().flatten().map(|it| it.inputs as f64)), "inputs", Target::None);
    for (mutant, runs) in Mutant::ALL.iter().zip(&all) {
        let steps = || runs.iter().map(|it| it.steps as f64);
        let name = format!("  mutant {}, at most {}, median", mutant.name(), steps().fold(0.0, f64::max));
        table.row(&name, median(steps()), "steps", Target::None);
    }
    let papers = built_in("conference", &[("STRANGERS", "false"), ("COMPLETE", "false")]);
    let mut tour = Request { method: Some(Method::PartitionedTour), ..Request::default() };
    tour.mealy.no_reset = true;
    by_suite(table, "partitioned tour, the paper's inputs", &papers, &tour);
    by_suite(table, "partitioned tour", &whole, &tour);
    for extra in 0..=2 {
        let request = Request { extra_states: Some(extra), ..Request::default() };
        by_suite(table, &format!("complete for {extra} extra states"), &whole, &request);
    }
}

fn by_suite(table: &mut Table, name: &str, graph: &Graph, request: &Request) {
    let suite = generate::suite(graph, request).unwrap();
    let run = Run::new(graph, &Options { seed: Some(1), ..Options::default() }).unwrap();
    let execute = |mutant| {
        let link = &mut direct(Conference::new(mutant));
        Exec::new(&run).of_suite(&suite, Direct(link), &Control::default()).unwrap().summary
    };
    let correct = execute(None);
    assert_eq!(correct.verdict, Verdict::Pass, "{correct}");
    let results = Mutant::ALL.iter().map(|&mutant| (mutant.name(), execute(Some(mutant))));
    let (caught, escaped): (Vec<_>, Vec<_>) = results.partition(|(_, it)| it.verdict == Verdict::Fail);
    table.row(name, caught.len() as f64, "caught", Target::None);
    table.row(
        &format!("  all {} tests, with resets", suite.tests.len()),
        correct.inputs as f64,
        "inputs",
        Target::None,
    );
    table.row(
        "  to the failure, median",
        median(caught.iter().map(|(_, it)| it.inputs as f64)),
        "inputs",
        Target::None,
    );
    if !escaped.is_empty() {
        println!("    escaped: {}", escaped.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "));
    }
}

pub fn on_sockets(table: &mut Table) {
    /// A run mostly waits for silent inputs to be taken.
    const ABREAST: usize = 20;
    let entity = built("--package devices --bin conference");
    let all = |runs: Vec<(String, String)>| -> Vec<Finished> {
        let start = |(own, options): &(String, String)| {
            let tester = shlex::try_quote(env!("CARGO_BIN_EXE_deltick")).unwrap();
            Process::start(&entity, &format!("{own} -- {tester} run conference {options} --json"))
        };
        let wave = |runs: &[_]| Vec::from_iter(runs.iter().map(start)).into_iter().map(Process::finish);
        runs.chunks(ABREAST).flat_map(wave).collect()
    };
    let correct = |table: &mut Table, name: &str| {
        let runs = all((0..100).map(|seed| (String::new(), format!("--steps 200 --seed {seed}"))).collect());
        let (passed, others): (Vec<_>, Vec<_>) = runs.iter().partition(|it| it.json["verdict"] == "pass");
        others.iter().for_each(|run| println!("{}", run.account()));
        table.row(name, passed.len() as f64, "", Target::AtLeast(100.0));
    };
    correct(table, "of 100 runs on the entity, passed");
    beside_busy_cores(|| correct(table, "  beside a busy loop on every core"));
    let mutants =
        Mutant::ALL.iter().map(|it| (format!("--mutant {}", it.name()), "--steps 2000 --seed 1".to_owned()));
    let runs = all(mutants.collect());
    steps_to_failure(
        table,
        &Vec::from_iter(runs.iter().map(|it| (it.json["verdict"] == "fail", it.number("/steps")))),
    );
}
