//! The guided strategy, on machines whose faults chance is slow to find.

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::jobs::Options;
use deltick::lang::{self, Overrides, Spec};
use deltick::model::Reading;
use deltick::report::{Summary, Verdict};
use deltick::sim::{Behaviour, Player};
use deltick::strategy::Kind;

use crate::rig::*;

const DEPTH: usize = 12;

/// A lock that opens to `abcabc…`. Any other input jams it for good. `more` replaces edges, or adds to them.
pub fn lock(more: &[(&str, &str, &str)], reset: Option<&str>) -> Graph {
    let mut edges = Vec::new();
    for (state, (at, input)) in
        (0..=DEPTH).flat_map(|state| ["a", "b", "c"].into_iter().enumerate().map(move |it| (state, it)))
    {
        let (output, next) =
            if state < DEPTH && state % 3 == at { ("click", state + 1) } else { ("no", DEPTH) };
        let is_replaced = |it: &(&str, &str, &str)| it.0 == format!("s{state}") && it.1.starts_with(input);
        if !more.iter().any(is_replaced) {
            edges.push(format!("s{state} -> s{next} [label=\"{input}/{output}\"];"));
        }
    }
    edges.extend(more.iter().map(|(from, label, to)| format!("{from} -> {to} [label=\"{label}\"];")));
    let spec = Spec::from_text("lock.dot", format!("digraph {{ __start0 -> s0; {} }}", edges.join("\n")));
    let reading = Reading { reset: reset.map(str::to_owned), ..Reading::default() };
    Graph::new(
        lang::compile(&spec, &Overrides { reading, ..Overrides::default() }).unwrap(),
        DEFAULT_QUIESCENCE,
    )
}

fn tested(graph: &Graph, device: &Graph, steps: u64, strategy: Kind) -> Summary {
    let options =
        Options { steps: Some(steps), seed: Some(1), strategy: Some(strategy), ..Options::default() };
    run(graph, &options, direct(Player::new(device, Behaviour::default())))
}

#[test]
fn every_transition_of_a_lock_is_covered_by_resetting_and_no_reset_is_waited_for() {
    let graph = lock(&[], Some("RESET"));
    let summary = tested(&graph, &graph, 1500, Kind::Guided);
    assert_passes(&summary);
    assert_eq!(summary.coverage.uncovered, [""; 0]);
    assert!(summary.seconds < 0.5, "{summary}");
    assert!(tested(&graph, &graph, 1500, Kind::Random).coverage.covered < 3 * DEPTH / 2);
}

#[test]
fn wrong_outputs_wrong_targets_and_extra_states_are_found_deep_in_a_lock() {
    let graph = lock(&[], Some("RESET"));
    let extra = [("s9", "b/no", "x"), ("x", "a/no", "s12"), ("x", "b/no", "s4"), ("x", "c/no", "s12")];
    for (faults, most) in
        [(&[("s11", "a/click", "s12")][..], 800), (&[("s10", "a/no", "s11")], 1500), (&extra, 6000)]
    {
        let summary = tested(&graph, &lock(faults, Some("RESET")), 2 * most, Kind::Guided);
        assert_eq!(summary.verdict, Verdict::Fail, "{faults:?}\n{summary}");
    }
}

#[test]
fn a_fault_behind_three_extra_states_is_found_once_the_pairs_are_done() {
    let text = |fault: &str| {
        format!(
        "input A = [1]; input B = [2]; input C = [3]; output X = [1]; output Y = [2];
        machine M {{ var n: u8;
            state P {{ on A {{ emit X; goto Q; }} on _ {{ emit X; }} }}
            state Q {{ on A {{ emit Y; {fault} goto P; }} on B {{ if n == 4 {{ emit Y; }} else {{ emit X; }} {} }} on C {{ emit X; {fault} }} }} }}",
        if fault.is_empty() { "" } else { "n += 1;" }
    )
    };
    let summary = tested(&model(&text(""), &[]), &model(&text("n = 0;"), &[]), 20_000, Kind::Guided);
    assert_eq!(summary.verdict, Verdict::Fail, "{summary}");
}

#[test]
fn a_gateway_resets_the_device_where_the_model_cannot() {
    let (graph, options) =
        (lock(&[], None), Options { steps: Some(1500), seed: Some(1), ..Options::default() });
    let summary = run_gateway(&graph, &options, gateway(Player::new(&graph, Behaviour::default())));
    assert_passes(&summary);
    assert_eq!(summary.coverage.uncovered, [""; 0]);
}

#[test]
fn a_device_that_cannot_be_reset_is_tested_where_it_is_and_the_rest_is_reported() {
    let graph = lock(&[], None);
    let summary = tested(&graph, &graph, 2000, Kind::Guided);
    assert_eq!((summary.steps, summary.stopped_by.as_str()), (2000, "limit"));
    assert!(summary.to_string().contains("nothing leads back from `s12`"), "{summary}");
}

#[test]
fn a_way_that_the_device_never_takes_is_given_up() {
    let text = |choice| {
        format!(
            "input Try = [1]; input Poke = [2]; output Won = [1]; output Lost = [2];
        machine M {{
            state Out {{ on Try {{ {choice} }} on Poke {{ emit Lost; }} }}
            state In {{ on _ {{ emit Won; goto Out; }} }} }}"
        )
    };
    let graph = model(&text("either { emit Won; goto In; } or { emit Lost; }"), &[]);
    let summary = tested(&graph, &model(&text("emit Lost;"), &[]), 4000, Kind::Guided);
    assert_passes(&summary);
    assert!(summary.coverage.counts[..2].iter().all(|&count| count > 700), "{:?}", summary.coverage.counts);
    assert_eq!(tested(&graph, &graph, 200, Kind::Guided).coverage.uncovered, [""; 0]);
}

#[test]
fn sessions_share_what_is_covered() {
    let graph = model(
        "key id: u16; input Step(n: u8 in 0..8) = [1, id, n]; output Up = [1, id]; output Down = [2, id]; output Top = [3, id];
        machine M { var level: u8 in 0..=7; state S {
            on Step(n) if level == 7 && n == 3 { emit Top; end Done; }
            on Step(n) { if n == level && level < 7 { level += 1; emit Up; } else { level = 0; emit Down; } } } }",
        &[],
    );
    let options = Options { sessions: Some(8), steps: Some(1200), seed: Some(1), ..Options::default() };
    let summary = run(&graph, &options, direct(Player::new(&graph, Behaviour::default())));
    assert!(summary.outcomes["Done"] > 0, "{summary}");
}

#[test]
fn weights_keep_their_mix_and_a_weight_of_zero_is_never_sent() {
    let refused = |strategy, weight| {
        let options =
            Options { steps: Some(30_000), strategy: Some(strategy), ..options(16, ms(600_000), 1) };
        let outcomes =
            run(&built_in("payment-box", &[("error", weight)]), &options, direct(Till::new(None))).outcomes;
        outcomes["Refused"] as f64 / outcomes["Paid"] as f64
    };
    let (guided, random) = (refused(Kind::Guided, "0.05"), refused(Kind::Random, "0.05"));
    assert!((guided / random - 1.0).abs() < 0.25, "{guided} against {random}");
    assert_eq!(refused(Kind::Guided, "0"), 0.0);
}
