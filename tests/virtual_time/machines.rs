//! Whole runs of models with several machines.

use deltick::explorer::Graph;
use deltick::generate::{self, Method};
use deltick::jobs::{Control, Mutation, Options};
use deltick::report::Summary;
use deltick::sim::{Behaviour, Player};

use crate::rig::*;
use crate::suites::{assert_all_pass, by, exec, played};

#[path = "../common/chain.rs"]
mod chain;

const LIFT: &str = "
    model Lift;
    const SHOWN = 0;
    key id: u16;
    input Call(floor: u8 in 0..4) = [1, id, floor];
    input Alarm = [2, id];
    output Opened = [0x81, id];
    output Closed = [0x82, id];
    output Floor(floor: u8) = [0x83, id, floor];
    output Ring(pitch: u8) = [0x84, id, pitch];
    output Halted = [0x85, id];
    signal Arrived;
    machine Cabin within 10ms {
        var floor: u8;
        timer ride = 60ms +- 10%;
        state Standing { on Call(to) if Door in Shut { floor = to; start ride; goto Moving; } }
        state Moving { on ride { raise Arrived; end Rode; } on Alarm { emit Halted; end Stopped; } }
        in _ { on Call {} }
    }
    machine Door within 20ms {
        timer hold = 100ms +- 10%;
        state Shut { on Arrived { emit Opened within 2ms..20ms; start hold; goto Open; } }
        state Open { on hold { emit Closed; goto Shut; } }
    }
    machine Panel within 5ms {
        var pitch: u8;
        state Lit {
            on Arrived { emit Floor(SHOWN); }
            on Alarm { emit Ring(?pitch); emit Ring(pitch); }
        }
    }";

fn against(graph: &Graph, device: &Graph, seed: u64) -> Summary {
    let behaviour = Behaviour { uses_tolerance: true, jitter: ms(2), seed, ..Behaviour::default() };
    run(
        graph,
        &Options { steps: Some(4000), ..options(8, ms(3000), seed) },
        direct(Player::new(device, behaviour)),
    )
}

#[test]
fn machines_with_timers_pass_against_their_simulator_and_cover_each_handler() {
    let lift = model(LIFT, &[("wait", "0.5")]);
    for seed in 1..=3 {
        let summary = against(&lift, &lift, seed);
        assert_passes(&summary);
        assert_eq!(summary.coverage.uncovered, [""; 0], "{summary}");
    }
}

#[test]
fn a_failure_names_each_machines_state() {
    let summary = against(&model(LIFT, &[]), &model(LIFT, &[("SHOWN", "1")]), 1);
    assert_eq!(first_kind(&summary), "wrong_value");
    let more = LIFT.replace("emit Closed;", "emit Closed; emit Halted;");
    let summary = against(&model(LIFT, &[]), &model(&more, &[]), 1);
    assert!(summary.to_string().contains("Cabin.Standing, Door.Shut, Panel.Lit"), "{summary}");
}

#[test]
fn a_chain_of_twenty_machines_runs_without_its_product() {
    let graph = model(&chain::chain(20), &[]);
    assert_eq!(graph.nodes.len(), 1);
    let summary = against(&graph, &graph, 1);
    assert_passes(&summary);
    assert_eq!(summary.coverage.uncovered, [""; 0], "{summary}");
}

#[test]
fn a_weight_of_zero_keeps_an_input_from_every_machine_that_shares_it() {
    let text = "input Put(n: u8 in 0..4); output Seen; output Burnt;
        machine Log within 5ms { state Up { on Put { emit Seen; } } }
        machine Fuse within 5ms { state Whole { #[risky] on Put(3) { emit Burnt; } } }";
    let uncovered = |weight| {
        let graph = model(text, &[("risky", weight)]);
        let options = Options { steps: Some(300), ..options(1, ms(3000), 1) };
        run(&graph, &options, direct(Player::new(&graph, Behaviour::default()))).coverage.uncovered
    };
    assert_eq!(uncovered("1"), [""; 0]);
    assert_eq!(uncovered("0"), ["Fuse.Whole: on Put (model.tick:3)"]);
}

#[test]
fn suites_of_paths_run_on_the_whole_device() {
    let specs = [LIFT, include_str!("../../specs/pgm/element.tick"), &chain::chain(20)];
    for graph in specs.map(|text| model(text, &[])) {
        let suite = generate::suite(&graph, &by(Method::Communicating)).unwrap();
        let done = exec(&graph, &suite, played(&graph));
        assert_all_pass(&done);
        assert_eq!(done.summary.coverage.uncovered, [""; 0], "{done}");
    }
}

#[test]
fn without_the_product_a_suite_catches_as_many_mutants_of_the_three_machines() {
    let graph = built_in("three-machines", &[]);
    let [product, parts] = [Method::Paths, Method::Communicating].map(|method| {
        let suite = generate::suite(&graph, &by(method)).unwrap();
        Mutation::new(&graph, &Options::default()).of_suite(&suite, &Control::default()).unwrap()
    });
    assert!(product.counts.caught > 20 && parts.counts.caught >= product.counts.caught, "{product}\n{parts}");
}
