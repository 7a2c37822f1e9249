//! Steering toward violations, purposes and tasks, and away from what is forbidden.

use deltick::explorer::Graph;
use deltick::jobs::{Options, Run};
use deltick::report::{Summary, Verdict};
use deltick::sim::{Behaviour, Player};

use crate::rig::*;

const COUNTDOWN: &str = include_str!("../../specs/countdown/model.tick");

/// Behind a gateway, which can reset a device without a key.
fn against(graph: &Graph, device: &Graph, options: &Options) -> Summary {
    let behaviour = Behaviour { seed: options.seed.unwrap_or(0), ..Behaviour::default() };
    run_gateway(graph, options, gateway(Player::new(device, behaviour)))
}

fn alone(text: &str, options: &Options) -> Summary {
    let graph = model(text, &[]);
    against(&graph, &graph, options)
}

fn purpose(name: &str, sessions: u32) -> Options {
    Options { purposes: vec![name.to_owned()], ..options(sessions, ms(20_000), 1) }
}

fn cover(name: &str, sessions: u32) -> Options {
    Options { covers: vec![name.to_owned()], ..options(sessions, ms(20_000), 1) }
}

/// A countdown that does `at_zero` on `START(0)`, and whose `reset` works.
fn countdown(at_zero: &str, otherwise: &str) -> Graph {
    let handlers = format!("on START(0) {{ {at_zero} }} on START(p) {{ {otherwise} }}");
    let text = COUNTDOWN.replace("on START(p) { x = p; goto Counting; }", &handlers);
    model(&resettable(&text.replace("state Stopped {}", "state Stopped { on START { emit MSG(0); } }")), &[])
}

fn resettable(text: &str) -> String {
    text.replace(
        "machine Counter {",
        "input R; reset { R; } weights { rare = 0 } machine Counter { in _ { #[rare] on R { end; } }",
    )
}

#[test]
fn the_devices_of_the_slides_get_their_verdicts() {
    let (graph, counts) = (model(&resettable(COUNTDOWN), &[]), "x = p; goto Counting;");
    for (device, verdict) in [
        (countdown("emit STOP;", ""), Verdict::Violate),
        (countdown("emit MSG(0);", ""), Verdict::Fail),
        (countdown("emit STOP; goto Stopped;", ""), Verdict::Violate),
        (countdown("", counts), Verdict::Fail),
        (countdown("", ""), Verdict::Inconclusive),
    ] {
        let summary = against(&graph, &device, &options(1, ms(5000), 1));
        assert_eq!(summary.verdict, verdict, "{summary}");
    }
    let proved = model(&resettable(&COUNTDOWN.replace("p >= 0", "p > 0")), &[]);
    assert_passes(&against(&proved, &proved, &options(1, ms(1000), 1)));
    let summary = against(&proved, &countdown("emit STOP;", "emit STOP;"), &options(1, ms(5000), 1));
    assert_eq!(summary.verdict, Verdict::ViolateFail, "{summary}");
}

#[test]
fn the_first_input_is_the_one_that_violates() {
    let wide = COUNTDOWN.replace(" in -3..=1000", "");
    let shifted = wide.replace("x == 0", "x == 777").replace("x > 0", "x > 777");
    for (text, first) in [(COUNTDOWN, "START(0)"), (&wide, "START(0)"), (&shifted, "START(777)")] {
        for seed in 0..20 {
            let summary = alone(text, &options(1, ms(5000), seed));
            assert_eq!((summary.verdict, summary.inputs), (Verdict::Violate, 1), "{summary}");
            assert!(summary.failures[0].details.contains(&format!("sent {first}")), "{summary}");
        }
    }
}

const TILL: &str = "
    const FAULTY = false;
    key id: u32;
    input Add(n: u32); input Pay(n: u32); input Note(n: u8); input Login; input Prove(n: u32);
    output Ok; output Refund; output Nonce(n: u32); output Open; output Shut;
    machine Till {
        var sum: u64; var nonce: u32; var notes: u16;
        state Ready {
            on Add(n) { sum = n; emit Ok; goto Added; }
            on Note { notes = notes.wrapping_add(1); emit Ok; }
            on Login { emit Nonce(?nonce); goto Asked; }
        }
        state Added { on Pay(n) { if FAULTY && sum + n == 3_000_000_019 { emit Refund; } else { emit Ok; } goto Ready; } }
        state Asked { on Prove(n) if n == nonce ^ 0x5a5a { emit Open; goto Ready; } on Prove { emit Shut; end Shut; } }
    }";
const SUM: &str = "
    property NoRefund {
        var first: u64;
        state Calm { on Add(n) { first = n; } on Pay(n) if first + n == 3_000_000_019 { goto Exact; } }
        state Exact { on Ok { goto Calm; } on Refund { violate; } }
    }";

#[test]
fn values_are_chosen_together_and_from_the_observers_guards() {
    let graph = model(&format!("{TILL} {SUM}"), &[]);
    let faulty = model(TILL, &[("FAULTY", "true")]);
    for seed in 0..2 {
        let summary = against(&graph, &faulty, &options(1, ms(5000), seed));
        assert!(summary.verdict == Verdict::ViolateFail && summary.inputs <= 10, "{summary}");
    }
    let passed = against(&graph, &graph, &Options { steps: Some(4000), ..options(1, ms(5000), 1) });
    assert_passes(&passed);
    assert_eq!(passed.coverage.covered, passed.coverage.total, "{passed}");
}

#[test]
fn a_violation_is_found_behind_a_long_count_and_a_value_of_the_devices() {
    let deep = "property Deep { var count: u16; state S { on Note(7) { count += 1; } on Open if count == 150 { violate; } } }";
    let summary = alone(&format!("{TILL} {deep}"), &Options { steps: Some(400), ..options(1, ms(5000), 1) });
    assert_eq!(summary.verdict, Verdict::Violate, "{summary}");
}

#[test]
fn a_way_through_a_long_timer_does_not_take_up_the_run() {
    let text = "input Nap; input Wake; output Up; output Late;
        machine M { timer t = 900ms;
            state A { on Nap { start t; goto B; } }
            state B { on Wake { stop t; emit Up; goto A; } on t { emit Late; goto A; } } }
        property Twice { state First { on Late { goto Second; } } state Second { on Late { violate; } } }";
    let short = alone(text, &Options { steps: Some(500), ..options(1, ms(2000), 1) });
    // The way to the violation has no `Wake`, and alone it would fill the run.
    assert_eq!(short.coverage.covered, short.coverage.total, "{short}");
    let long = alone(text, &options(1, ms(10_000), 1));
    assert_eq!((long.verdict, long.inputs), (Verdict::Violate, 2), "{long}");
}

const COIN: &str = "
    const FAIR = true;
    key id: u32;
    input Toss; input Rest; output Heads; output Tails; output Woke; output Edge;
    machine Coin {
        var heads: u8; timer nap = 300ms;
        state Up {
            on Toss { either { if FAIR { emit Heads; heads = (heads + 1).min(9); } else { emit Tails; } } or { emit Tails; } }
            on Rest { start nap; goto Down; }
        }
        state Down { on nap { emit Woke; end Rested; } }
    }
    purpose Run { var count: u8; state S { on Heads { count += 1; if count == 4 { accept; } } on Tails { refuse; } } }
    purpose Twice { state A { on tick { goto B; } } state B { on Woke { goto C; } } state C { on Woke { accept; } } }
    purpose Never { state S { on Edge { accept; } } }
    cover Heads: if heads != 3 => (heads.min(11));
    cover Order: on Heads | Tails then Woke => (heads > 0);";

#[test]
fn a_purpose_is_tried_again_where_the_device_leads_away() {
    let summary = alone(COIN, &purpose("Run", 1));
    let report = &summary.goals.purposes[0];
    assert!(summary.verdict == Verdict::Pass && report.refused > 0 && report.accepted == 1, "{summary}");
    let waited = alone(COIN, &purpose("Twice", 1));
    assert!(waited.verdict == Verdict::Pass && waited.inputs == 2, "{waited}");
}

#[test]
fn a_purpose_keeps_from_violations_where_it_can() {
    let summary = alone(COUNTDOWN, &purpose("SeeStop", 1));
    assert_eq!((summary.verdict, summary.steps), (Verdict::Pass, 3), "{summary}");
    let only_way = COUNTDOWN.replace("-3..=1000", "-3..=0");
    assert_eq!(alone(&only_way, &purpose("SeeStop", 1)).verdict, Verdict::Violate);
}

#[test]
fn a_purpose_that_is_not_reached_ends_inconclusive() {
    let (graph, biased) = (model(COIN, &[]), model(COIN, &[("FAIR", "false")]));
    for (name, why) in [("Run", "the device went other ways"), ("Never", "the model has no way to it")] {
        let summary = against(&graph, &biased, &purpose(name, 4));
        assert!(summary.verdict == Verdict::Inconclusive && summary.reasons[0].contains(why), "{summary}");
        assert!(summary.seconds < 10.0, "{summary}");
    }
    let error = Run::new(&graph, &purpose("Rnu", 1)).err().unwrap().to_string();
    assert_eq!(error, "the model has no `purpose Rnu`; did you mean `Run`?");
}

#[test]
fn a_cover_lists_what_was_reached_and_what_was_not_or_cannot_be() {
    let summary = alone(COIN, &cover("Heads", 1));
    let report = &summary.goals.covers[0];
    assert!(summary.verdict == Verdict::Pass && (report.reached, report.total) == (9, 9), "{summary}");
    assert_eq!(report.unreachable, ["Heads(3)", "Heads(10)", "Heads(11)"]);
    assert_passes(&alone(COIN, &cover("Order", 1)));
    let missed = against(
        &model(COIN, &[]),
        &model(COIN, &[("FAIR", "false")]),
        &Options { steps: Some(2000), ..cover("Order", 8) },
    );
    assert_eq!(missed.verdict, Verdict::Inconclusive, "{missed}");
    assert_eq!(missed.goals.covers[0].not_reached, ["Order(true)"]);
}

#[test]
fn a_cover_is_reached_in_a_model_too_large_to_explore() {
    let covers = "cover Sums: on Pay(n) => ((sum + n) % 7, n > 4_000_000_000, notes > 20);";
    let summary = alone(&format!("{TILL} {covers}"), &cover("Sums", 2));
    assert!(summary.verdict == Verdict::Pass && summary.goals.covers[0].reached == 28, "{summary}");
}

#[test]
fn the_covers_of_the_pgm_sender_are_reached_outside_its_forbidden_state() {
    let graph = built_in("specs/pgm", &[("PACKETS", "12"), ("WINDOW", "3")]);
    let summary = against(&graph, &graph, &cover("Outputs", 4));
    assert!(summary.verdict == Verdict::Pass && summary.unjudged.is_empty(), "{summary}");
    assert!(summary.goals.covers[0].complete, "{summary}");
}

#[test]
fn the_tester_keeps_out_of_what_is_forbidden() {
    let text = "key id: u32; input Put(n: u8 in 0..=3); input Get(n: u8 in 0..=3); input Arm; input Calm;
        output Ok; output Boom;
        machine M { var puts: u8; timer fuse = 40ms;
            state S { on Put { puts += 1; emit Ok; } on Get { emit Ok; } on Arm { start fuse; goto Armed; } }
            state Armed { on Calm { stop fuse; emit Ok; end Calmed; } on fuse { emit Boom; end Blown; } } }
        weights { wait = 1 }
        forbid if puts > 2; forbid on Put(a) then Get(b) if a == b; forbid on Boom;";
    let summary = alone(text, &Options { steps: Some(3000), ..options(8, ms(60_000), 1) });
    assert_passes(&summary);
    assert!(summary.unjudged.is_empty() && summary.coverage.covered == 4, "{summary}");
}
