//! Suites for several machines, with their product and without it.

use std::time::Instant;

use deltick::explorer::Graph;
use deltick::generate::{self, Method, Request};
use deltick::jobs::{Control, Mutation, Options};
use deltick::suite::Suite;

use crate::rig::{built_in, model};
use crate::table::{Table, Target, median_of_three};

#[path = "../../tests/common/chain.rs"]
mod chain;

fn suite(graph: &Graph, method: Method) -> Suite {
    generate::suite(graph, &Request { method: Some(method), ..Request::default() }).unwrap()
}

pub fn measure(table: &mut Table) {
    let graph = &built_in("three-machines", &[]);
    for (name, method) in [
        ("three machines, by their product", Method::Paths),
        ("three machines, without it", Method::Communicating),
    ] {
        let suite = suite(graph, method);
        let counts =
            Mutation::new(graph, &Options::default()).of_suite(&suite, &Control::default()).unwrap().counts;
        table.row(name, suite.tests.len() as f64, "tests", Target::None);
        table.row("  inputs", suite.inputs() as f64, "", Target::None);
        table.row("  mutants caught", counts.caught as f64, "", Target::None);
        table.row("  mutants that survive", counts.survived as f64, "", Target::None);
        table.row("  mutants proved equivalent", counts.equivalent as f64, "", Target::None);
    }
    for (machines, target) in [(20, Target::AtMost(1.0)), (200, Target::None)] {
        let text = chain::chain(machines);
        let seconds = median_of_three(|| {
            let started = Instant::now();
            suite(&model(&text, &[]), Method::Communicating);
            started.elapsed().as_secs_f64()
        });
        table.row(&format!("a chain of {machines}, from its text to its suite"), seconds, "s", target);
    }
}
