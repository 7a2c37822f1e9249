//! Suites of all paths with one loop, for a product and for its parts.

use deltick::generate::{self, Method, Request};
use deltick::suite::{Act, Suite};

use crate::graph;

#[path = "../common/chain.rs"]
mod chain;

const THREE: &str = include_str!("../../specs/three-machines/model.tick");

fn suite(text: &str, method: Method) -> Result<Suite, generate::Error> {
    generate::suite(&graph(text), &Request { method: Some(method), ..Request::default() })
}

/// Each test as the first lines of its steps, which say what the tester does.
fn scripts(suite: &Suite) -> Vec<String> {
    let script = |steps: &[std::sync::Arc<deltick::suite::Step>]| {
        let inputs = steps.iter().filter(|it| matches!(it.act, Act::Send { .. }));
        Vec::from_iter(inputs.filter_map(|it| it.text.lines().next()?.strip_prefix("> "))).join(" ")
    };
    suite.tests.iter().map(|test| script(&test.steps)).collect()
}

#[test]
fn a_path_has_one_loop_and_then_goes_home_and_on_to_an_output() {
    let text = "input A; input B; input C; output X;
        machine M {
            state P { on A { emit X; goto Q; } }
            state Q { on A {} on B { goto R; } }
            state R { on B { goto Q; } on C { goto P; } }
        }";
    assert_eq!(scripts(&suite(text, Method::Paths).unwrap()), ["A A B C A", "A B B B C A", "A B C A"]);
}

#[test]
fn the_three_machines_have_far_fewer_tests_apart_than_together() {
    let product = suite(THREE, Method::Paths).unwrap();
    assert_eq!(product.closing.totals.notes, ["the model: 12 states, 23 transitions, 34 tests"]);
    let parts = suite(THREE, Method::Communicating).unwrap();
    let notes = [
        "M1: 3 states, 4 transitions, 2 tests",
        "MB: 2 states, 2 transitions, 1 test",
        "M2: 2 states, 2 transitions, 1 test",
        "M1+MB+M2: 8 states, 12 transitions, 7 tests",
    ];
    assert_eq!(parts.closing.totals.notes, notes);
    // M2's own path is B C. The rest fills the buffer for it.
    assert_eq!(scripts(&parts)[3], "A B C P A B");
}

#[test]
fn a_chain_whose_product_is_refused_has_every_handler_taken() {
    let parts = suite(&chain::chain(20), Method::Communicating).unwrap();
    assert_eq!((parts.tests.len(), parts.closing.totals.notes.len()), (86, 30), "{:?}", parts.closing.totals);
    assert!(scripts(&parts).iter().any(|it| it.contains("Begin16 Begin18 Fail18 Repair18")));
    let refusal = suite(&chain::chain(10), Method::Paths).unwrap_err().to_string();
    assert!(refusal.ends_with("`--method communicating` suits it"), "{refusal}");
}

#[test]
fn data_is_searched_for_and_directives_are_kept() {
    let text = |directives: &str| {
        format!(
            "input Tick; input Open; input Shut; output Opened;
            machine Meter {{ var n: u8 in 0..=3; state Up {{ on Tick if n < 3 {{ n += 1; }} }} }}
            machine Gate {{
                state Closed {{ on Open if Meter.n == 3 {{ emit Opened; goto Wide; }} }}
                state Wide {{ on Shut {{ goto Closed; }} }}
            }} {directives}"
        )
    };
    let made = |directives| suite(&text(directives), Method::Communicating).unwrap();
    assert!(scripts(&made("")).contains(&"Tick Tick Tick Open Shut Open".to_owned()));
    assert!(scripts(&made("test ends if Gate in Closed;")).iter().all(|it| !it.ends_with("Open")));
    let fenced = made("forbid if n == 3;");
    assert_eq!(scripts(&fenced), ["Tick", "Tick"]);
    assert!(fenced.closing.totals.notes.iter().any(|it| it.starts_with("not reached: Gate.Closed: on Open")));
}
