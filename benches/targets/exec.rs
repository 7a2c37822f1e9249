//! Suites: how fast they are made, written and run.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::program::{deltick, simulator};
use crate::table::{Table, Target, median_of_three};

const PGM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/specs/pgm");
const GATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/specs/imported/gate.dot");

/// The seconds that `gen` takes, from its start to its exit.
fn generate(model: &str, arguments: &str) -> f64 {
    let (mut command, started) = (Command::new(env!("CARGO_BIN_EXE_deltick")), Instant::now());
    command.args(["gen", model]).args(arguments.split(' ')).current_dir(env!("CARGO_TARGET_TMPDIR"));
    assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(), "{arguments}");
    started.elapsed().as_secs_f64()
}

pub fn measure(table: &mut Table) {
    let seconds = median_of_three(|| generate(PGM, "-D PACKETS=1210 --cover Outputs -o pgm.suite"));
    table.row("PGM's fourth directive, 1,210 packet numbers", seconds, "s", Target::AtMost(2.0));
    let seconds = generate(GATE, "--method random --tests 1000000 --length 100 --format lines");
    table.row("100 million inputs as lines", seconds, "s", Target::AtMost(5.0));

    let (_device, link) = simulator(&format!("'{PGM}' -D PACKETS=1210 --listen udp://:0"));
    let executed = deltick(&format!("exec pgm.suite --to {link} --latency 50ms")).passed();
    let steps = executed.number("/steps");
    let run =
        deltick(&format!("run '{PGM}' -D PACKETS=1210 --to {link} --latency 50ms --steps {steps}")).passed();
    table.row("`exec` of that suite over UDP", executed.steps_a_second(), "steps/s", Target::None);
    table.row("  `run` on the same device", run.steps_a_second(), "steps/s", Target::None);
    table.row(
        "  share",
        executed.steps_a_second() / run.steps_a_second() * 100.0,
        "%",
        Target::AtLeast(75.0),
    );
    std::fs::remove_file(concat!(env!("CARGO_TARGET_TMPDIR"), "/pgm.suite")).unwrap();
}
