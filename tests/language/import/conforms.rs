//! ioco and uioco between two models.

use deltick::conform::{self, Comparison, Relation, Subject};
use deltick::report::{Conformance, Verdict};
use fastrand::Rng;

use crate::graph;
use crate::systems::{System, compare};

#[test]
fn it_agrees_with_the_definition_on_random_systems() {
    let mut counts = [0; 3];
    for seed in 0..std::env::var("DELTICK_ROUNDS").map_or(500, |it| it.parse().unwrap()) {
        let rng = &mut Rng::with_seed(seed);
        let theirs = System::random(rng, 6);
        let ours = theirs.changed(rng);
        let differs = [Relation::Ioco, Relation::Uioco].map(|relation| {
            let found = compare(&ours.text(), &theirs.text(), relation).difference.map(|it| it.trace.len());
            assert_eq!(
                found,
                ours.shortest_difference(&theirs, relation, false),
                "seed {seed}, {relation:?}"
            );
            usize::from(found.is_some())
        });
        counts[differs[0] + differs[1]] += 1;
    }
    assert!(counts.iter().all(|&it| it > 10), "by both, by uioco alone, by neither: {counts:?}");
}

/// The verdict, then the trace and what follows it, or else the first doubt.
fn account(implementation: &str, specification: &str) -> (Verdict, String) {
    let (ours, theirs) = (graph(implementation), graph(specification));
    let found: Comparison =
        conform::compare(Subject::Graph(&ours), Subject::Graph(&theirs), Relation::Ioco, false);
    let result =
        Conformance::new(found, Relation::Ioco, [("I", &ours.model.sources), ("S", &theirs.model.sources)]);
    let trace = result.counterexample.map(|it| format!("{} => {}", it.trace.join(" "), it.observed));
    (result.verdict, trace.or(result.reasons.into_iter().next()).unwrap_or_default())
}

fn machine(members: &str) -> String {
    format!(
        "input Go; input Put(n: u8); input Wide(n: u32); input Pin(secret pin: u8); output A; output B; output V(n: u8); output W(n: u32);
         machine M {{ {members} }}"
    )
}

#[track_caller]
fn assert_handlers(ours: &str, theirs: &str, verdict: Verdict, text: &str) {
    let [ours, theirs] =
        [ours, theirs].map(|it| machine(&format!("var v: u8; var w: u32; state S {{ {it} }}")));
    let found = account(&ours, &theirs);
    assert!(found.0 == verdict && found.1.starts_with(text), "{found:?}");
}

#[test]
fn data_is_compared_value_by_value() {
    let echo = "on Put(n) if n < 9 { emit V(n); }";
    assert_handlers("on Put(n) { emit V(n.min(8)); }", echo, Verdict::Pass, "");
    assert_handlers("on Put(n) { emit V(n.min(7)); }", echo, Verdict::Fail, "?Put(8) => !V(7)");
    assert_handlers("on Go { emit V(7); }", "on Go { emit V(_); }", Verdict::Pass, "");
    assert_handlers(
        "on Go { emit V(_); }",
        "on Go { emit V(?v) where v < 255; }",
        Verdict::Fail,
        "?Go => !V(255)",
    );
    assert_handlers(
        "on Pin(7) { emit B; } on Pin { emit A; }",
        "on Pin { emit A; }",
        Verdict::Fail,
        "?Pin(<secret>) => !B",
    );
}

#[test]
fn wide_fields_give_a_real_difference_or_a_doubt() {
    let plain = "on Wide { emit A; }";
    assert_handlers(
        "on Wide(123456) { emit B; } on Wide { emit A; }",
        plain,
        Verdict::Fail,
        "?Wide(123456) => !B",
    );
    assert_handlers(plain, plain, Verdict::Inconclusive, "fields with many values");
    assert_handlers(
        "on Go { emit W(77777); }",
        "on Go { emit W(?w); }",
        Verdict::Inconclusive,
        "fields with many values",
    );
}

#[test]
fn choices_orders_and_marks_count() {
    let (unordered, ordered) = ("on Go { any_order { emit A; emit B; } }", "on Go { emit B; emit A; }");
    assert_handlers(ordered, unordered, Verdict::Pass, "");
    assert_handlers(unordered, ordered, Verdict::Fail, "?Go => !A");
    assert_handlers("on Go { emit B; }", ordered, Verdict::Fail, "?Go !B => delta");
    assert_handlers(
        "on Go { emit B; }",
        "on Go { either { emit A; } or #[must(b)] { emit B; } }",
        Verdict::Fail,
        "?Go => !B",
    );
    assert_handlers("on Go {} may { emit A; }", "on Go {}", Verdict::Fail, " => !A");
}

#[test]
fn time_is_left_out_and_never_gives_a_wrong_failure() {
    let timed = |a: &str, b: &str, on_a: &str| {
        machine(&format!(
            "timer a = {a}; timer b = {b}; state S {{ on Go {{ start a; start b; goto T; }} }}
             state T {{ on a {{ stop b; {on_a} goto S; }} on b {{ stop a; emit B; goto S; }} }}"
        ))
    };
    let (usual, at_once) = (timed("1s", "2s", "emit A;"), machine("state S { on Go { emit A; } }"));
    assert_eq!(account(&usual, &usual), (Verdict::Pass, String::new()));
    assert_eq!(account(&timed("1s", "2s", ""), &usual), (Verdict::Fail, "?Go => delta".to_owned()));
    assert_eq!(account(&usual, &at_once), (Verdict::Fail, "?Go => delta".to_owned()));
    assert_eq!(
        account(&timed("1ms", "2ms", "emit A;"), &at_once),
        (Verdict::Inconclusive, "?Go => !B".to_owned())
    );
    let (verdict, doubt) = account(&timed("1.5s", "2s", "emit A;"), &usual);
    assert!(verdict == Verdict::Inconclusive && doubt.contains("the timer `a` has 1.5s"), "{doubt}");
}
