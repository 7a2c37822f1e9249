//! `verify` on the built-in models, and beside SPIN on the sliding window.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

use crate::program::{Finished, deltick};
use crate::shared::shared;
use crate::table::{Table, Target, median_of_three};

const STATES: f64 = 6_377_292.0;

/// A name, and the options of SPIN's compiler and of its search.
type Setting = (&'static str, &'static str, &'static str);

/// The first keeps only a hash of each state.
const FASTEST: [Setting; 2] = [
    ("breadth first, two cores", "-DBFS_PAR -DMEMLIM=2000", "-u2 -w24"),
    ("depth first", "-DNOCOMP -DSFH -DSPACE", "-m1100000 -w24"),
];
const SMALLEST: Setting = ("as a minimised automaton", "-DMA=40", "-m1100000");

fn verified(spec: &str, options: &str) -> Finished {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("specs").join(spec);
    deltick(&format!(
        "verify {} {options} --out verified",
        shlex::try_quote(&path.to_string_lossy()).unwrap()
    ))
}

pub fn measure(table: &mut Table) {
    for spec in ["payment-box", "coap", "iso8583", "tftp", "purse"] {
        table.row(spec, verified(spec, "").seconds, "s", Target::AtMost(5.0));
    }
    let seconds = median_of_three(|| {
        let finished = verified("pgm", "-D PACKETS=1210");
        assert!(
            finished.json["searches"][0]["is_complete"] == true && finished.number("/states") > 130_000.0
        );
        finished.seconds
    });
    table.row("the PGM sender with 1,210 packet numbers", seconds, "s", Target::AtMost(1.0));
}

pub fn beside_fastest_spin(table: &mut Table) {
    beside_spin(table, &FASTEST, Target::AtMost(0.5));
}

pub fn beside_smallest_spin(table: &mut Table) {
    beside_spin(table, &[SMALLEST], Target::None);
}

fn beside_spin(table: &mut Table, settings: &[Setting], target: Target) {
    let Some(model) = shared("peers/window.pml") else { return };
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(model, folder.path().join("window.pml")).unwrap();
    if !Command::new("spin")
        .args(["-a", "window.pml"])
        .current_dir(&folder)
        .status()
        .is_ok_and(|it| it.success())
    {
        return eprintln!("skipped: it needs spin and gcc");
    }
    // SPIN refuses to search breadth first with a hidden variable. This one is a loop index within a `d_step`.
    let header = folder.path().join("pan.h");
    let text = std::fs::read_to_string(&header).unwrap();
    std::fs::write(
        header,
        text.replace("#error cannot use BFS on models with variables declared hidden", ""),
    )
    .unwrap();
    let mut best = [f64::MAX; 2];
    for (name, compile, search) in settings {
        let [seconds, bytes] = pan(folder.path(), compile, search);
        table.row(&format!("SPIN, {name}"), seconds, "s", Target::None);
        table.row("  its peak memory", bytes / 1e6, "MB", Target::None);
        best = [best[0].min(seconds), best[1].min(bytes)];
    }
    let own = verified("window", "--all-states");
    assert!(own.json["verdict"] == "proved" && own.number("/states") == STATES, "{}", own.json);
    table.row("deltick", own.seconds, "s", Target::None);
    table.row("  its peak memory", own.peak_bytes / 1e6, "MB", Target::None);
    table.row("time, against SPIN's least", own.seconds / best[0], "", target);
    table.row("memory, against SPIN's least", own.peak_bytes / best[1], "", target);
}

/// The seconds and the bytes of SPIN's search, without its compiling.
fn pan(folder: &Path, compile: &str, search: &str) -> [f64; 2] {
    let options = format!("-w -O2 -DSAFETY -DNOREDUCE -DNOBOUNDCHECK -DNOFAIR {compile} -o pan pan.c");
    assert!(Command::new("gcc").args(options.split(' ')).current_dir(folder).status().unwrap().success());
    let (mut command, began) = (Command::new(folder.join("pan")), Instant::now());
    let mut child =
        command.args(search.split(' ')).arg("-n").current_dir(folder).stdout(Stdio::piped()).spawn().unwrap();
    let text = std::io::read_to_string(child.stdout.take().unwrap()).unwrap();
    let used = child.wait4().unwrap();
    let stored =
        text.lines().find_map(|line| line.trim().strip_suffix(" states, stored")?.parse::<f64>().ok());
    assert!(stored.is_some_and(|it| (it / STATES - 1.0).abs() < 0.001), "{text}");
    [began.elapsed().as_secs_f64(), used.rusage.maxrss as f64]
}
