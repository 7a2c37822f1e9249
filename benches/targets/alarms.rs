//! No failure that the device did not earn, and no faulty device passed, whatever befalls the tester.

use std::sync::atomic::{AtomicBool, Ordering};

use deltick::report::Verdict;
use payment_box::Fault;

use crate::ordeal::Ordeal;
use crate::program::{deltick, payment_box};
use crate::table::{Table, Target};

pub fn simulated(table: &mut Table) {
    let (mut passed, mut failed) = (0.0, 0.0);
    for ordeal in (0..1000).map(Ordeal::new) {
        let summary = ordeal.of_correct_device();
        passed += f64::from(summary.verdict == Verdict::Pass);
        if !summary.failures.is_empty() {
            println!("{ordeal:?}\n{summary}");
            failed += 1.0;
        }
    }
    table.row("of 1,000 correct devices, failed", failed, "", Target::AtMost(0.0));
    table.row("and passed; the rest are inconclusive", passed, "", Target::None);
}

pub fn faulty(table: &mut Table) {
    let verdicts = (0..10 * Fault::ALL.len() as u64).zip(Fault::ALL.iter().cycle()).map(|(seed, &fault)| {
        let ordeal = Ordeal::new(seed);
        let verdict = ordeal.of_faulty_box(fault).verdict;
        if verdict == Verdict::Pass {
            println!("  passed: {}, seed {seed}", fault.name());
        }
        (ordeal.is_declared_lossy(), verdict)
    });
    let (lossy, sound): (Vec<_>, Vec<_>) = verdicts.partition(|(is_lossy, _)| *is_lossy);
    // `--lossy` asks for a missing answer to be put down to the link, so it cannot have the same target.
    for (runs, link, target) in [(sound, "", Target::AtMost(0.0)), (lossy, " with `--lossy`", Target::None)] {
        let count = |verdict| runs.iter().filter(|it| it.1 == verdict).count() as f64;
        table.row(&format!("of {} faulty boxes{link}, passed", runs.len()), count(Verdict::Pass), "", target);
        table.row("and failed; the rest are inconclusive", count(Verdict::Fail), "", Target::None);
    }
}

pub fn busy(table: &mut Table) {
    beside_busy_cores(|| on_sockets(table));
}

pub fn beside_busy_cores(measure: impl FnOnce() + Send) {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let runs = scope.spawn(measure);
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let outcome = runs.join();
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

fn on_sockets(table: &mut Table) {
    let (mut passed, mut failed) = (0.0, 0.0);
    for (seed, sessions) in (0..100).zip([1, 64, 256, 2000].into_iter().cycle()) {
        let (_device, link) = payment_box("");
        let run =
            deltick(&format!("run payment-box --to {link} --sessions {sessions} --for 400ms --seed {seed}"));
        passed += f64::from(run.json["verdict"] == "pass");
        if run.json["verdict"] == "fail" {
            println!("{}", run.account());
            failed += 1.0;
        }
    }
    table.row("of 100 correct boxes, failed", failed, "", Target::AtMost(0.0));
    table.row("and passed; the rest are inconclusive", passed, "", Target::None);
    let passes = Fault::ALL.iter().filter(|fault| {
        let (_device, link) = payment_box(&format!("--fault {}", fault.name()));
        deltick(&format!("run payment-box --to {link} --sessions 256")).json["verdict"] == "pass"
    });
    table.row(
        &format!("of {} faulty boxes, passed", Fault::ALL.len()),
        passes.count() as f64,
        "",
        Target::AtMost(0.0),
    );
}
