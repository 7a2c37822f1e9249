//! `run` against `sim` gives the verdicts that `conforms` gives.

use deltick::conform::Relation;
use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::jobs::Options;
use deltick::lang::{self, Overrides, Spec};
use deltick::model::Reading;
use deltick::report::{Summary, Verdict};
use deltick::sim::{Behaviour, Player};
use deltick::time::Nanos;
use fastrand::Rng;

use crate::rig::{assert_passes, direct, first_kind, gateway, options, run, run_gateway};
use crate::shared::shared;
use crate::systems::{System, compare};

fn graph(text: &str, reading: Reading) -> Graph {
    let overrides =
        Overrides { reading: Reading { reset: Some("RESET".to_owned()), ..reading }, ..Overrides::default() };
    let model = lang::compile(&Spec::from_text("model", text), &overrides);
    Graph::new(model.unwrap_or_else(|errors| panic!("{errors}")), DEFAULT_QUIESCENCE)
}

fn test_with(
    implementation: &str,
    specification: &str,
    reading: Reading,
    seed: u64,
    seconds: i64,
) -> Summary {
    let played = graph(implementation, Reading::default());
    let device =
        Player::new(&played, Behaviour { seed, uses_tolerance: seed % 4 > 1, ..Behaviour::default() });
    let options = Options { steps: Some(1500), ..options(1, Nanos::seconds(seconds), seed) };
    let graph = graph(specification, reading);
    if seed.is_multiple_of(2) {
        run(&graph, &options, direct(device))
    } else {
        run_gateway(&graph, &options, gateway(device))
    }
}

fn test(implementation: &str, specification: &str, seed: u64) -> Summary {
    test_with(implementation, specification, Reading::default(), seed, 5)
}

/// A device that never answers is taken to be absent, so it does not fail, but neither does it pass.
fn is_caught(implementation: &str, specification: &str) -> bool {
    let is_absent = |it: &Summary| it.outputs == 0 && it.reasons.iter().any(|it| it.contains("answer"));
    (0..4)
        .map(|seed| test_with(implementation, specification, Reading::default(), seed, 20))
        .any(|it| it.verdict == Verdict::Fail || is_absent(&it))
}

fn aut(steps: &str) -> String {
    let line = |step: &str| format!("({})\n", step.trim().replace(' ', ","));
    format!("des (0,0,0)\n{}", String::from_iter(steps.split(';').map(line)))
}

fn rounds(usual: u64) -> u64 {
    std::env::var("DELTICK_ROUNDS").map_or(usual, |it| it.parse().unwrap())
}

#[test]
fn no_device_that_conforms_fails() {
    let (mut conforming, mut unjudged) = (0, 0);
    for seed in 0..rounds(300) {
        let rng = &mut Rng::with_seed(seed);
        let specification = System::random(rng, 5);
        let implementation = if seed % 3 == 0 { specification.clone() } else { specification.changed(rng) };
        let (ours, theirs) = (implementation.input_enabled().text(), specification.text());
        let is_uioco = seed % 5 == 0;
        if compare(&ours, &theirs, if is_uioco { Relation::Uioco } else { Relation::Ioco })
            .difference
            .is_none()
        {
            let summary = test_with(&ours, &theirs, Reading { is_uioco, ..Reading::default() }, seed, 2);
            assert_ne!(summary.verdict, Verdict::Fail, "seed {seed}\n{ours}\n{theirs}\n{summary}");
            (conforming, unjudged) = (conforming + 1, unjudged + u64::from(!summary.unjudged.is_empty()));
        }
    }
    assert!(conforming > rounds(300) / 2 && unjudged * 50 <= conforming, "{unjudged} of {conforming}");
}

/// An input to a device that is not at rest can cross its output, which hides some differences from any tester.
#[test]
fn each_difference_that_inputs_at_rest_can_show_is_caught() {
    let mut differing = 0;
    for seed in 0..rounds(100) {
        let rng = &mut Rng::with_seed(seed);
        let theirs = System::random(rng, 5);
        let ours = theirs.changed(rng).input_enabled();
        if ours.shortest_difference(&theirs, Relation::Ioco, true).is_some() {
            differing += 1;
            assert!(is_caught(&ours.text(), &theirs.text()), "seed {seed}\n{ours:?}\n{theirs:?}");
        }
    }
    assert!(differing > 20, "{differing}");
}

#[test]
fn an_input_that_only_some_possible_states_take_is_tested_unless_by_uioco() {
    let specification = aut("0 ?a 1; 0 ?a 2; 1 ?b 3; 3 !x 0; 2 ?c 4; 4 !y 0; 1 ?c 4");
    let implementation = aut("0 ?a 1; 1 ?b 3; 3 !y 0; 1 ?c 4; 4 !y 0");
    assert_eq!(first_kind(&test(&implementation, &specification, 0)), "unexpected");
    let reading = Reading { is_uioco: true, ..Reading::default() };
    assert_passes(&test_with(&implementation, &specification, reading, 0, 5));
}

#[test]
fn a_state_with_inputs_and_outputs_owes_an_output_and_takes_its_inputs() {
    let specification = aut("0 ?a 1; 1 !x 0; 1 ?b 2; 2 !y 0; 0 ?b 0");
    let summary = test(&specification, &specification, 0);
    assert_passes(&summary);
    assert_eq!(summary.coverage.covered, summary.coverage.total, "{summary}");
    assert!(is_caught(&aut("0 ?a 1; 1 ?b 2; 2 !y 0; 0 ?b 0"), &specification));
    assert!(is_caught(&aut("0 ?a 1; 1 !x 0; 1 ?b 2; 2 !z 0; 0 ?b 0"), &specification));
}

#[test]
fn silence_is_allowed_only_where_no_output_can_be_reached() {
    let mute = aut("0 ?a 1; 1 ?a 1; 1 ?b 2; 2 !y 1");
    for (middle, allows_silence) in [
        ("1 tau 3; 3 tau 4; 4 !x 0", false),
        ("1 tau 3; 3 tau 1; 3 !x 0", false),
        ("1 tau 3; 1 !x 0; 3 ?b 2; 2 !y 3", true),
        ("1 tau 3; 1 !x 0; 3 tau 4; 4 tau 3; 4 ?b 2; 2 !y 3", true),
        ("1 !x 0; 1 Tick 1", true),
    ] {
        let specification = aut(&format!("0 ?a 1; {middle}"));
        assert_eq!(is_caught(&mute, &specification), !allows_silence, "{middle}");
        assert_eq!(
            compare(&mute, &specification, Relation::Ioco).difference.is_none(),
            allows_silence,
            "{middle}"
        );
    }
}

#[test]
fn what_follows_a_silence_depends_on_it() {
    let specification = aut("0 ?a 1; 1 !x 0; 1 ?a 2; 2 !x 0; 0 ?a 3; 3 ?a 4; 4 !y 0; 0 ?b 0");
    let forgetful = aut("0 ?a 3; 3 ?a 2; 2 !x 0; 0 ?b 0");
    assert!(compare(&forgetful, &specification, Relation::Ioco).difference.is_some());
    assert!(is_caught(&forgetful, &specification));
}

#[test]
fn a_device_may_emit_for_ever() {
    let chatter = aut("0 ?a 1; 1 !x 2; 2 !y 1");
    assert_passes(&test(&chatter, &chatter, 0));
}

#[test]
fn ticks_are_counted() {
    let ticking = |count: usize| {
        aut(&format!(
            "{}0 ?a 1; {} !x 0",
            String::from_iter((1..=count).map(|it| format!("{it} Tick {};", it + 1))),
            count + 1
        ))
    };
    assert_passes(&test(&ticking(4), &ticking(4), 0));
    assert_eq!(test(&ticking(1), &ticking(4), 0).verdict, Verdict::Fail);
    assert_eq!(test(&ticking(20), &ticking(4), 0).verdict, Verdict::Fail);
}

#[test]
fn a_named_output_stands_for_silence() {
    let machine = "digraph { a -> b [label=\"go/TIMEOUT\"]; b -> a [label=\"go/ok\"] }";
    let reading = || Reading { silent: vec!["TIMEOUT".to_owned()], ..Reading::default() };
    assert_passes(&test_with(&machine.replace("TIMEOUT", ""), machine, reading(), 0, 1));
    assert_eq!(test_with(machine, machine, reading(), 0, 1).verdict, Verdict::Fail);
}

#[test]
fn a_timed_machine_keeps_its_times() {
    let oven = |cooks: u32, resets: &str| {
        format!(
            "digraph {{ on [timers=\"stir=400,done={cooks}\"]; off -> on [label=\"start / heat\"]
             on -> on [label=\"to[stir] / stir\"]; on -> off [label=\"to[done] / ping\"]
             on -> on [label=\"more / ok\" resets=\"{resets}\"] }}"
        )
    };
    let verdict =
        |device: &str| test_with(device, &oven(1000, "stir,done"), Reading::default(), 1, 60).verdict;
    assert_eq!(verdict(&oven(1000, "stir,done")), Verdict::Pass);
    assert_eq!(verdict(&oven(1150, "stir,done")), Verdict::Fail);
    assert_eq!(verdict(&oven(1000, "")), Verdict::Fail);
}

#[test]
fn the_published_pairs_get_their_verdicts() {
    for (pair, conforms) in [(1, true), (2, true), (3, false), (4, true), (5, true)] {
        let Some(folder) = shared("models/iolts-dot/ioco") else { return };
        let [ours, theirs] = ["P", "S"]
            .map(|it| std::fs::read_to_string(folder.join(format!("0{pair}_ioco_{it}.dot"))).unwrap());
        assert_eq!(compare(&ours, &theirs, Relation::Ioco).difference.is_none(), conforms, "{pair}");
        for summary in (0..4).map(|seed| test(&ours, &theirs, seed)) {
            assert_eq!(
                summary.verdict,
                if conforms { Verdict::Pass } else { Verdict::Fail },
                "{pair}: {summary}"
            );
        }
    }
}
