//! The first seeds of the sweep that `cargo bench -- alarms` does in full.

use deltick::report::Verdict;
use payment_box::Fault;

use crate::ordeal::Ordeal;

#[test]
fn no_correct_device_fails_whatever_befalls_the_tester() {
    // In 16, 136 and 305 a pause delays what a killed tester has left behind. In 596 and 674 a drop opens an outage.
    for ordeal in (0..8).chain([16, 136, 305, 596, 674]).map(Ordeal::new) {
        let summary = ordeal.of_correct_device();
        assert!(summary.failures.is_empty(), "{ordeal:?}\n{summary}");
    }
}

#[test]
fn no_faulty_box_passes_whatever_befalls_the_tester() {
    for (seed, &fault) in (0..).zip(Fault::ALL).step_by(5) {
        let (ordeal, summary) = (Ordeal::new(seed), Ordeal::new(seed).of_faulty_box(fault));
        assert_ne!(summary.verdict, Verdict::Pass, "{} {ordeal:?}\n{summary}", fault.name());
    }
}
