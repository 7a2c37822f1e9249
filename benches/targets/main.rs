//! Measures the product, and prints each figure beside its target. `docs/performance.md` has the method.
//!
//! `cargo bench` runs every section, and `cargo bench -- echo judge` only those. It needs two idle cores, and exits
//! with 1 if a target is missed.

mod acceptance;
mod alarms;
mod campaign;
mod conference;
mod detection;
mod echo;
mod exec;
mod footprint;
mod gateway;
mod import;
mod jobs;
mod judge;
mod layouts;
mod links;
mod machines;
mod observers;
#[path = "../../tests/virtual_time/ordeal.rs"]
mod ordeal;
mod program;
mod reaction;
mod report;
#[path = "../../tests/virtual_time/rig.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod rig;
#[path = "../../tests/common/shaped.rs"]
mod shaped;
mod shapes;
#[path = "../../tests/common/shared.rs"]
mod shared;
mod soak;
#[path = "../../tests/virtual_time/spells.rs"]
mod spells;
mod suites;
mod table;
mod threads;
#[path = "../../tests/virtual_time/till.rs"]
mod till;
mod traces;
mod verify;

use std::process::ExitCode;

use table::Table;

/// A name, what it measures, and how.
type Section = (&'static str, &'static str, fn(&mut Table));

const SECTIONS: &[Section] = &[
    ("echo", "steps a second on a direct link, beside Eclipse Titan and a bare socket loop", echo::measure),
    ("gateway", "steps a second through the simulator's gateway", gateway::throughput),
    ("links", "steps a second on each kind of link, beside a bare loop on the same link", links::measure),
    ("judge", "the judge alone, in memory", judge::measure),
    ("layouts", "writing one message and reading it back, in memory", layouts::measure),
    ("reaction", "the tester's own delay on the payment box", reaction::measure),
    ("memory", "the tester's peak memory", footprint::memory),
    ("idle", "processor time while only waiting", footprint::idle),
    ("day", "a day in virtual time", gateway::virtual_day),
    ("correct", "the correct box passes", acceptance::correct),
    ("frozen", "a frozen tester fails no correct box", acceptance::frozen),
    ("faults", "each fault is caught, and an absent device is noticed", acceptance::faults),
    ("detection", "inputs to the first failure, beside AALpy", detection::measure),
    ("alarms", "stalls, clock steps, drops and restarts, in simulation", alarms::simulated),
    ("escapes", "the same, with each of the box's faults", alarms::faulty),
    ("busy", "verdicts on real sockets beside a busy processor", alarms::busy),
    ("conference", "the Conference Protocol's mutants, on the fly and by suites", conference::in_memory),
    ("entity", "the conference entity and its mutants on a pipe and UDP sockets", conference::on_sockets),
    ("threads", "a second tester thread", threads::measure),
    ("shapes", "the growth of time and memory, where a model grows tenfold", shapes::measure),
    ("tune", "time-outs that the model has wrong are measured", jobs::tune),
    ("stress", "the size of a table is found", jobs::stress),
    ("latency", "known delays and a freeze come back", jobs::latency),
    ("soak", "thirty days in virtual time, with a fault in ten million payments", soak::measure),
    ("record", "what recording costs, and how fast a record is judged", traces::record),
    ("shrink", "each deterministic fault is cut down to a few inputs", traces::shrink),
    ("suites", "complete suites of public models, beside the smallest of other tools", suites::measure),
    ("machines", "suites for several machines, with their product and without it", machines::measure),
    ("campaign", "the tolling study's 156 runs on the hand-written box", campaign::measure),
    ("import", "loading and comparing large DOT and .aut models", import::measure),
    ("exec", "a suite from a directive, a suite as lines, and `exec` beside `run`", exec::measure),
    ("observers", "inputs to a violation, the cost of a property, and covers on the fly", observers::measure),
    ("verify", "verifying the models in specs/", verify::measure),
    ("spin", "6,377,292 states, beside SPIN at its fastest", verify::beside_fastest_spin),
    ("spin-small", "the same, beside SPIN at its smallest", verify::beside_smallest_spin),
    ("report", "the page of a run of 100 million steps", report::measure),
];

fn main() -> ExitCode {
    // Cargo passes `--bench`, but not for `cargo test --all-targets`, whose build is too slow to be measured.
    let (options, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it.starts_with('-'));
    if !options.iter().any(|option| option == "--bench") {
        return ExitCode::SUCCESS;
    }
    if let Some(unknown) = names.iter().find(|name| SECTIONS.iter().all(|(known, ..)| known != name)) {
        eprintln!("There is no section `{unknown}`. The sections are:");
        SECTIONS.iter().for_each(|(name, subject, _)| eprintln!("  {name:10} {subject}"));
        return ExitCode::from(2);
    }
    let mut table = Table::default();
    for &(name, subject, measure) in SECTIONS {
        if names.is_empty() || names.iter().any(|it| it == name) {
            println!("{name}: {subject}");
            measure(&mut table);
        }
    }
    table.finish()
}
