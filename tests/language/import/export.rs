//! What is written reads back as the same behaviour.

use deltick::conform::{self, Relation, Subject};
use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::import::{DEFAULT_TIME_UNIT, Format, Lts};
use deltick::model::Reading;
use deltick::unfold;
use fastrand::Rng;

use super::{converted, import};
use crate::graph;
use crate::systems::{System, compare};

#[track_caller]
fn assert_alike(first: &str, second: &str) {
    for (ours, theirs) in [(first, second), (second, first)] {
        let found = compare(ours, theirs, Relation::Uioco);
        assert!(found.difference.is_none() && found.doubts.is_empty(), "{ours}\n{theirs}\n{found:?}");
    }
}

#[test]
fn a_system_survives_both_formats() {
    for seed in 0..100 {
        let text = System::random(&mut Rng::with_seed(seed), 6).input_enabled().text();
        let dot = converted(&text, &Reading::default(), Format::Dot);
        assert_alike(&text, &dot);
        assert_alike(&text, &converted(&dot, &Reading::default(), Format::Aut));
    }
}

#[test]
fn odd_labels_several_starts_and_timers_survive() {
    for text in [
        r#"digraph { p -> q [label="say \"a\\n\" / (x, y)\\"] q -> p [label=<<table><tr><td>GET /&lt;a&gt;</td><td>/</td><td>a|b</td></tr></table>>] }"#,
        r#"digraph { __start0 -> p; __start1 -> q; p -> p [label="a/x"] q -> q [label="a/"] }"#,
        r#"digraph { p [timers="a=2,b=5"] p -> p [label="to[a]/x"] p -> p [label="to[b]/y" resets="a,b"] p -> p [label="i/void"] }"#,
    ] {
        let dot = converted(text, &Reading::default(), Format::Dot);
        let behaviour = |text: &str| {
            Vec::from_iter(
                text.lines()
                    .filter_map(|it| Some(it.split_once("timers=").or(it.split_once("->"))?.1.to_owned())),
            )
        };
        assert_eq!(behaviour(&converted(&dot, &Reading::default(), Format::Dot)), behaviour(&dot));
        assert_alike(text, &dot);
        let aut = converted(text, &Reading::default(), Format::Aut);
        assert!(compare(text, &aut, Relation::Ioco).difference.is_none(), "{aut}");
    }
}

#[test]
fn a_model_with_data_is_written_out_in_full() {
    let messages = "enum Mode { Off, Eco } input Set(m: Mode); input Ask; output Is(m: Mode); output Done;";
    for (members, is_mealy) in [
        ("var mode: Mode; state S { on Set(m) { mode = m; } on Ask { emit Is(mode); } }", true),
        ("state S { on Set { any_order { emit Is(_); emit Done; } } on Ask {} may { emit Done; } }", false),
        ("timer t = 1s; state S { on Ask { start t; } on Set {} on t { emit Done; } }", false),
    ] {
        let graph = graph(&format!("{messages} machine M {{ {members} }}"));
        let automaton = unfold::automaton(&graph).unwrap();
        assert_eq!(automaton.is_system, !is_mealy);
        for format in [Format::Dot, Format::Aut] {
            let text = format.text(&automaton, DEFAULT_TIME_UNIT);
            let lts = Lts::of(&format.parse(&text, &Reading::default()).unwrap());
            let (written, model) = (Subject::Table(&lts), Subject::Graph(&graph));
            for found in [(written, model), (model, written)]
                .map(|(a, b)| conform::compare(a, b, Relation::Uioco, false))
            {
                assert!(found.difference.is_none() && found.pairs > 1, "{text}\n{found:?}");
            }
        }
    }
}

#[test]
fn a_model_that_is_not_finite_enough_is_refused() {
    for (declarations, cause) in [
        ("input Go(n: u32);", "more than 4096 values"),
        ("input Go(secret n: u8);", "secrets"),
        ("input Go; counter c: u8;", "the counter `c`"),
    ] {
        let error =
            unfold::automaton(&graph(&format!("{declarations} machine M {{ state S {{ on Go {{}} }} }}")))
                .unwrap_err();
        assert!(error.message.contains(cause), "{}", error.message);
    }
}

/// A large system is reduced before its sets are listed, which must not change what it allows.
#[test]
fn a_reduced_system_allows_the_same() {
    for seed in 0..60 {
        let small = System::random(&mut Rng::with_seed(seed), 6).input_enabled();
        let mut large = System { states: small.states + 200, ..small.clone() };
        large.steps.extend((small.states..large.states).map(|state| (state, "tau", 0)));
        let [small, large] = [small, large]
            .map(|it| Graph::new(import(&it.text(), Reading::default()).unwrap(), DEFAULT_QUIESCENCE));
        let [small, large] =
            [small, large].map(|it| Format::Aut.text(&unfold::automaton(&it).unwrap(), DEFAULT_TIME_UNIT));
        assert_alike(&small, &large);
    }
}
