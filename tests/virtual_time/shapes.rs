//! Models at the far ends of what people write.

use deltick::jobs::{Control, Run, Target};
use deltick::{Options, Summary};

use crate::rig::*;
use crate::shaped;

fn on_simulator(text: &str, steps: u64) -> Summary {
    let options = Options { virtual_time: true, steps: Some(steps), ..options(4, ms(3_600_000), 1) };
    let graph = model(text, &[]);
    let summary =
        Run::new(&graph, &options).unwrap().against(&Target::Simulator, &Control::default()).unwrap();
    assert_passes(&summary);
    summary
}

#[test]
fn the_simulator_takes_messages_as_long_as_a_frame() {
    assert!(
        on_simulator(&shaped::payload(if cfg!(target_os = "linux") { 60_000 } else { 8000 }), 100).outputs
            >= 50
    );
}

#[test]
fn a_run_whose_timers_never_stop_ends_near_its_steps() {
    assert!(on_simulator(&shaped::timers(15), 2000).steps < 2400);
}

#[test]
fn a_large_set_of_states_keeps_every_one() {
    assert!(on_simulator(&shaped::nondeterministic(300), 600).outcomes["Done"] > 50);
}

#[test]
fn every_pair_of_a_wide_model_has_its_latency() {
    assert_eq!(on_simulator(&shaped::wide(100), 2000).latency.len(), 100);
}

#[test]
fn a_deep_model_is_followed_to_its_end() {
    assert!(on_simulator(&shaped::deep(200), 20_000).outcomes["Done"] > 0);
}
