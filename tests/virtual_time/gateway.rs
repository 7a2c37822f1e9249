//! Devices behind a gateway.

use deltick::jobs::{Control, Options, Run, Target};
use deltick::link::{Faults, FaultyLink};
use deltick::runtime::{GatewayHost, MemoryLink};
use deltick::sim::{Behaviour, Player};
use deltick::time::Nanos;
use payment_box::{Fault, Settings};

use crate::rig::*;

fn wide(duration: Nanos, seed: u64) -> Options {
    Options { in_flight: Some(1024), ..options(1024, duration, seed) }
}

#[test]
fn a_bad_link_fails_no_correct_box() {
    let graph = built_in("payment-box", &[]);
    for seed in 0..6 {
        let options = if seed % 2 == 0 { wide(ms(5000), seed) } else { options(64, ms(5000), seed) };
        let summary = run_gateway(&graph, &options, bad_link(gateway(Till::new(None)), seed));
        assert_passes(&summary);
        assert!(summary.repeated_frames > 0);
    }
}

#[test]
fn a_bad_link_hides_no_fault() {
    let graph = built_in("payment-box", &[]);
    for &fault in Fault::ALL {
        assert_caught(
            fault,
            &run_gateway(&graph, &wide(ms(60_000), 1), bad_link(gateway(Till::new(Some(fault))), 1)),
        );
    }
}

#[test]
fn a_timer_that_is_a_millisecond_off_is_caught_through_a_bad_link() {
    let graph = built_in("payment-box", &[("SLACK", "0.2ms"), ("REPLY", "0.2ms")]);
    for (timeout, kind) in [(79, "early"), (80, "none"), (81, "late")] {
        let till = Till::with(Settings { timeout_ns: ms(timeout).0 as u64, ..Settings::DEFAULT });
        let summary = run_gateway(&graph, &wide(ms(3000), 1), bad_link(gateway(till), 1));
        assert_eq!(first_kind(&summary), kind, "{summary}");
    }
}

#[test]
fn a_frozen_tester_and_a_drifting_clock_fail_no_correct_box() {
    let graph = built_in("payment-box", &[("SLACK", "0.2ms"), ("REPLY", "0.2ms")]);
    for (seed, drift_ppm, freeze) in [(1, 50_000, 300), (2, -50_000, 300), (3, 0, 1500)] {
        let link = MemoryLink::new(GatewayHost::new(Till::new(None), drift_ppm));
        let link = Unlucky::new(link, Mishap::Freeze(ms(freeze)), ms(50), seed);
        assert_not_failed(&run_gateway(&graph, &options(256, ms(4000), seed), link));
    }
}

#[test]
fn one_simulator_serves_run_after_run_in_either_kind_of_time() {
    let graph = built_in("payment-box", &[]);
    let mut link = gateway(Player::new(&graph, Behaviour::default()));
    for (seed, virtual_time) in [(1, true), (2, false), (3, true), (4, true), (5, false)] {
        let options = Options { virtual_time, ..options(16, ms(600), seed) };
        assert_passes(
            &Run::new(&graph, &options).unwrap().over_gateway(&mut link, &Control::default()).unwrap(),
        );
    }
}

#[test]
fn a_seed_repeats_a_virtual_run_exactly_whatever_the_link_does() {
    let graph = built_in("payment-box", &[]);
    let result = |seed, link_seed| {
        let device =
            Player::new(&graph, Behaviour { jitter: ms(5), uses_tolerance: true, ..Behaviour::default() });
        let options = Options { virtual_time: true, first_key: None, ..options(16, ms(300), seed) };
        let mut summary = match link_seed {
            0 => run_gateway(&graph, &options, gateway(device)),
            _ => run_gateway(&graph, &options, bad_link(gateway(device), link_seed)),
        };
        (summary.repeated_frames, summary.seed) = (0, 0);
        serde_json::to_string(&summary).unwrap()
    };
    assert_eq!(result(1, 0), result(1, 7));
    assert_ne!(result(1, 0), result(2, 0));
}

#[test]
fn a_day_of_long_timers_passes_in_virtual_time() {
    let graph = built_in("payment-box", &[("T0", "600s"), ("wait", "10")]);
    let options = Options { virtual_time: true, ..options(16, Nanos::seconds(86_400), 1) };
    let summary =
        Run::new(&graph, &options).unwrap().against(&Target::Simulator, &Control::default()).unwrap();
    assert_passes(&summary);
    assert!(summary.seconds >= 86_400.0 && summary.outcomes["TimedOut"] > 500, "{summary}");
}

#[test]
fn a_late_timer_is_told_from_a_missing_one_though_inputs_arrive_after_its_window() {
    let graph = built_in("payment-box", &[]);
    for (fault, seed) in
        [Fault::LateTimeout, Fault::NoTimeout].into_iter().flat_map(|it| (0..60).map(move |seed| (it, seed)))
    {
        let delay = Faults { jitter: ms(6), ..Faults::default() };
        let link = FaultyLink::new(gateway(Till::new(Some(fault))), delay, seed);
        assert_caught(fault, &run_gateway(&graph, &options(32, ms(60_000), seed), link));
    }
}
