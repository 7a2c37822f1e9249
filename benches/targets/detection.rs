//! Inputs and resets to the first failure, beside AALpy's best oracle.
//!
//! A seed gives the same inputs until the device answers wrongly. So one run against the correct machine tells where
//! each mutant fails, and a few runs against mutants confirm that.

use std::path::Path;
use std::process::Command;

use crate::program::{Finished, deltick};
use crate::shared::shared;
use crate::table::{Table, Target, median};

/// What a miss counts as.
const CAP: f64 = 1e6;
const CONFIRMED: usize = 3;

#[derive(serde::Deserialize)]
struct Peer {
    model: String,
    caught_of_100: f64,
    mean: f64,
    median: f64,
}

pub fn measure(table: &mut Table) {
    let (Some(peers), Some(models)) = (shared("peers"), shared("models")) else { return };
    let figures = csv::ReaderBuilder::new().delimiter(b'\t').from_path(peers.join("inputs-to-detection.tsv"));
    let mut ratios = Vec::new();
    for peer in figures.unwrap().deserialize::<Peer>().map(Result::unwrap) {
        let model = models.join(&peer.model);
        let found = detections(&peers, &model, (10.0 * peer.mean).min(CAP));
        let inputs = || found.iter().map(|it| it.filter(|&it| it <= CAP).unwrap_or(CAP));
        let (mean, middle) = (inputs().sum::<f64>() / found.len() as f64, median(inputs()));
        let name: String = model.file_stem().unwrap().to_string_lossy().chars().take(36).collect();
        table.row(&format!("{name}, mean"), mean, "inputs", Target::AtMost(peer.mean));
        table.row(&format!("{name}, median"), middle, "inputs", Target::AtMost(peer.median));
        let caught = inputs().filter(|&it| it < CAP).count() as f64;
        table.row(&format!("{name}, caught"), caught, "of 100", Target::AtLeast(peer.caught_of_100));
        ratios.push([mean / peer.mean, middle / peer.median]);
    }
    for (index, name) in ["means", "medians"].into_iter().enumerate() {
        let ratio = (ratios.iter().map(|it| it[index].ln()).sum::<f64>() / ratios.len() as f64).exp();
        table.row(
            &format!("against AALpy, geometric mean of the {name}"),
            ratio,
            "times",
            Target::AtMost(0.5),
        );
    }
}

/// By mutant, as far as a run of at least `inputs` finds them.
fn detections(peers: &Path, model: &Path, inputs: f64) -> Vec<Option<f64>> {
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap().into_owned();
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("detection-inputs.txt");
    let device =
        |mutant: i32| format!("python3 -B {} {} {mutant}", quoted(&peers.join("mealy.py")), quoted(model));
    let run = |command: &str| -> Finished {
        let to = quoted(format!("exec:{command}").as_ref());
        deltick(&format!(
            "run {} --to {to} --reset RESET --steps {} --seed 1 --record none",
            quoted(model),
            2.0 * inputs
        ))
    };
    run(&format!("sh -c {}", quoted(format!("tee {} | {}", quoted(&log), device(-1)).as_ref()))).passed();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/targets/detection.py");
    let counted = Command::new("python3").arg("-B").args([&script, peers, model, &log]).output().unwrap();
    let found: Vec<Option<f64>> = serde_json::from_slice(&counted.stdout).unwrap();
    let early = (0..).zip(&found).filter_map(|(mutant, it)| Some((mutant, it.filter(|&it| it < 100_000.0)?)));
    for (mutant, count) in early.take(CONFIRMED) {
        // The run resets the device once more as it ends.
        let real = run(&device(mutant));
        assert!(
            real.json["verdict"] == "fail" && real.number("/inputs") == count + 1.0,
            "mutant {mutant}: {}",
            real.account()
        );
    }
    found
}
