//! Complete suites of public models, beside the smallest that other tools make.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

use crate::shared::shared;
use crate::table::{Table, Target};

#[derive(serde::Deserialize)]
struct Peer {
    model: String,
    states: u32,
    inputs: u32,
    extra_states: u32,
    size: f64,
    seconds: f64,
}

pub fn measure(table: &mut Table) {
    let (Some(models), Some(peers)) = (shared("models"), shared("peers/fsm-suites.tsv")) else { return };
    for peer in csv::ReaderBuilder::new().delimiter(b'\t').from_path(peers).unwrap().deserialize() {
        let Peer { model, states, inputs, extra_states, size, seconds } = peer.unwrap();
        let ours = generate(&models.join(&model), extra_states);
        let family = model.split('/').next().unwrap_or_default();
        let name = format!("{family}, {states} x {inputs}, {extra_states} extra: {}", ours.size);
        table.row(&name, ours.size as f64 / size, "of theirs", Target::AtMost(1.0));
        if seconds > 1.0 {
            table.row("  time", ours.seconds, "s", Target::AtMost(seconds / 2.0));
            table.row("  peak memory", ours.peak_bytes / 1e6, "MB", Target::None);
        }
    }
}

struct Generated {
    /// Inputs, and one reset a test.
    size: usize,
    seconds: f64,
    peak_bytes: f64,
}

fn generate(model: &Path, extra_states: u32) -> Generated {
    let (mut command, started) = (Command::new(env!("CARGO_BIN_EXE_deltick")), Instant::now());
    command.arg("gen").arg(model).args(["--format", "lines", "--extra-states", &extra_states.to_string()]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut lines, mut size) = (BufReader::with_capacity(1 << 16, child.stdout.take().unwrap()), 0);
    while let text @ [_, ..] = lines.fill_buf().unwrap() {
        // A line has one input more than it has tabs, and a reset.
        size += memchr::memchr_iter(b'\t', text).count() + 2 * memchr::memchr_iter(b'\n', text).count();
        let length = text.len();
        lines.consume(length);
    }
    let used = child.wait4().unwrap();
    assert!(used.status.success(), "gen ended with {}", used.status);
    Generated { size, seconds: started.elapsed().as_secs_f64(), peak_bytes: used.rusage.maxrss as f64 }
}
