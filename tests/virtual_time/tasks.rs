//! Tests for the tasks of `cover` directives and for handlers.

use std::collections::BTreeSet;

use clap::Parser;
use deltick::explorer::Graph;
use deltick::generate::{self, Request};
use deltick::suite::{Suite, Test};

use crate::rig::*;
use crate::suites::{assert_all_pass, exec, played};

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    request: Request,
}

fn request(options: &str) -> Request {
    Line::parse_from(["gen"].into_iter().chain(options.split_whitespace())).request
}

fn suite(graph: &Graph, options: &str) -> Suite {
    generate::suite(graph, &request(options)).unwrap()
}

fn names(suite: &Suite) -> Vec<&str> {
    suite.tests.iter().map(|test| test.name.as_str()).collect()
}

fn text(test: &Test) -> String {
    test.steps.iter().map(|step| step.text.as_str()).collect()
}

fn notes(suite: &Suite) -> String {
    suite.closing.totals.notes.join("\n")
}

const LIFT: &str = "
    const TOP = 5;
    key id: u32;
    input Up; input Down; input Jam; input Ask(n: u8 in 0..40);
    output At(floor: u32); output Is(n: u8, here: bool);
    machine Lift within 10ms {
        var floor: u32 in 0..=TOP;
        state Moving {
            on Up if floor < TOP { floor += 1; emit At(floor); }
            on Down if floor > 0 { emit At(floor - 1); floor -= 1; }
            on Jam { goto Stuck; }
            on Ask(n) { emit Is(n, n == floor); }
        }
        state Stuck {}
    }";

fn lift(directives: &str) -> Graph {
    model(&format!("{LIFT} {directives}"), &[])
}

/// The floor after each input.
fn floors(test: &Test) -> Vec<i32> {
    let moves = test
        .steps
        .iter()
        .skip(1)
        .map(|it| i32::from(it.text.starts_with("> Up")) - i32::from(it.text.starts_with("> Down")));
    moves.scan(0, |floor, by| Some(*floor + by).inspect(|next| *floor = *next)).collect()
}

#[test]
fn each_task_gets_a_test_within_forbid_and_test_ends() {
    let graph = lift(
        "cover Floors: if true => (floor); forbid if floor == 4; test ends if floor == 0 && Lift in Moving;",
    );
    let suite = suite(&graph, "");
    assert_eq!(names(&suite), ["Floors(0)", "Floors(1)", "Floors(2)", "Floors(3)"]);
    for (floor, test) in suite.tests.iter().enumerate().skip(1) {
        let floors = floors(test);
        assert!(
            floors.contains(&(floor as i32)) && !floors.contains(&4) && floors.last() == Some(&0),
            "{}",
            text(test)
        );
        assert!(!text(test).contains("Jam"));
    }
    assert_all_pass(&exec(&graph, &suite, played(&graph)));
}

#[test]
fn a_task_from_which_no_test_can_end_is_listed() {
    let graph = lift("cover Places: if floor < 2 => (floor, Lift in Stuck); test ends if Lift in Moving;");
    for options in ["", "--on-the-fly"] {
        let suite = suite(&graph, options);
        assert_eq!(names(&suite), ["Places(0, false)", "Places(1, false)"]);
        let notes = notes(&suite);
        assert!(
            notes.contains("tests for 2 of 4 tasks")
                && notes.contains("reachable, not covered: Places(1, true): no test can end"),
            "{notes}"
        );
    }
}

#[test]
fn a_task_is_covered_if_only_one_of_many_representatives_will_do() {
    // After `Jam` no test can end, but on the top floor.
    let graph =
        model(&format!("{LIFT} cover Jams: on Jam => (0); test ends if floor == TOP;"), &[("TOP", "60")]);
    for seed in 0..3 {
        let suite = suite(&graph, &format!("--seed {seed}"));
        assert_eq!((suite.tests.len(), floors(&suite.tests[0]).last()), (1, Some(&60)));
    }
}

#[test]
fn representatives_are_random_and_repeat_with_their_seed() {
    let graph = lift("cover Jams: on Jam => (0);");
    let length = |options: &str| suite(&graph, options).inputs();
    let lengths: BTreeSet<u64> = (0..40).map(|seed| length(&format!("--seed {seed}"))).collect();
    assert_eq!(lengths, (1..=6).collect());
    assert_eq!((length("--seed 5"), length("--shortest --seed 5")), (length("--seed 5"), 1));
    let several: BTreeSet<String> = suite(&graph, "--per-task 4").tests.iter().map(|it| text(it)).collect();
    assert_eq!(several.len(), 4);
    assert_eq!(suite(&graph, "--per-task 100").tests.len(), 6);
}

#[test]
fn the_length_of_tests_can_be_bounded_both_ways() {
    let graph = lift("cover Floors: if true => (floor); test ends if floor == 0;");
    for seed in 0..5 {
        let long = suite(&graph, &format!("--length 30 --seed {seed}"));
        assert!(long.tests.len() == 6 && long.tests.iter().all(|test| test.inputs() >= 30));
    }
    let short = suite(&graph, "--max-length 4");
    assert!(short.tests.len() == 3 && short.tests.iter().all(|test| test.inputs() <= 4));
    assert!(
        notes(&short).contains("Floors(3): its test would be longer than `--max-length`"),
        "{}",
        notes(&short)
    );
}

#[test]
fn each_task_is_tested_from_each_start() {
    let graph =
        lift("cover Ends: if floor in {0, TOP} && Lift in Moving => (floor); cover Middle: on At(2) => (0);");
    let suite = suite(&graph, "--start Ends --shortest");
    assert_eq!(names(&suite), ["Middle(0) from Ends(0)", "Middle(0) from Ends(5)"]);
    assert_eq!(floors(&suite.tests[1]), [1, 2, 3, 4, 5, 4, 3, 2]);
}

#[test]
fn paths_are_covered_and_forbidden() {
    let graph = lift(
        "cover Turns: on At(a) if a > 1 then Ask(n) if n == floor && n < a => (a, n); forbid on Down then Down;",
    );
    let suite = suite(&graph, "");
    assert_eq!(names(&suite), ["Turns(2, 1)", "Turns(3, 2)", "Turns(4, 3)", "Turns(5, 4)"]);
    assert!(suite.tests.iter().all(|test| text(test).matches("> Down").count() == 1));
}

#[test]
fn a_guard_on_an_output_sees_the_variables_as_its_emit_does() {
    assert_eq!(names(&suite(&lift("cover Falls: on At(n) if n < floor => (floor);"), "")).len(), 5);
}

#[test]
fn a_query_is_covered_for_every_value_and_every_state_that_it_tells_apart() {
    let graph = lift(
        "cover Values: on Is(n, _) => (n); cover Hits: on Is(n, true) => (n); cover Both: on Ask(n) => (n, floor);",
    );
    for order in ["--order breadth", "--order depth", "--order coverage", "--on-the-fly"] {
        let counts = ["Values", "Hits", "Both"]
            .map(|name| suite(&graph, &format!("--cover {name} {order}")).tests.len());
        assert_eq!(counts, [40, 6, 240], "{order}");
    }
}

#[test]
fn a_model_too_large_to_explore_gives_tests_as_far_as_the_search_got() {
    let graph =
        model(&format!("{LIFT} cover Hundreds: if floor % 100 == 0 => (floor);"), &[("TOP", "4000000000")]);
    let suite = suite(&graph, "--on-the-fly --order depth --max-states 1100");
    assert_eq!(names(&suite).last(), Some(&"Hundreds(500)"));
    assert!(notes(&suite).contains("the search was cut off"));
}

#[test]
fn a_way_that_turns_on_a_remainder_is_found() {
    let graph = model(
        "key id: u32; input Pay(amount: u32); input Undo; output Ok;
         machine M within 10ms {
             state A { on Pay(amount) { emit Ok; if amount % 23 == 11 { goto B; } } }
             state B { on Undo { emit Ok; end Undone; } }
         }",
        &[],
    );
    let done = exec(&graph, &suite(&graph, "--method handlers"), played(&graph));
    assert_all_pass(&done);
    assert_eq!(done.summary.coverage.covered, 2);
}

#[test]
fn tests_that_need_a_choice_can_be_left_out() {
    let graph = model(
        "key id: u32; input Toss; input Collect; output Heads; output Tails;
         machine M within 10ms {
             state A { on Toss { either { emit Heads; goto B; } or { emit Tails; } } }
             state B { on Collect { emit Tails; end Paid; } }
         }",
        &[],
    );
    assert!(
        notes(&suite(&graph, ""))
            .contains("1 test can be finished only if the device makes a certain choice")
    );
    let forced = suite(&graph, "--forced");
    assert!(!forced.tests.is_empty() && forced.tests.iter().all(|test| !test.needs_choice()));
    assert!(
        notes(&forced).contains("on Collect (model.tick:4): its test needs a choice"),
        "{}",
        notes(&forced)
    );
}

#[test]
fn the_pgm_sender_passes_its_four_suites_and_the_other_reading_fails() {
    let graph = built_in("specs/pgm", &[]);
    let counts = ["Retransmission", "OutsideWindow", "Confirmations", "Outputs"].map(|name| {
        let suite = suite(&graph, &format!("--cover {name}"));
        assert_all_pass(&exec(&graph, &suite, played(&graph)));
        suite.tests.len()
    });
    assert_eq!(counts, [25, 8, 20, 50]);
    let other = built_in("specs/pgm", &[("COUNTS_FIRST", "false")]);
    assert!(exec(&graph, &suite(&graph, "--cover Outputs"), played(&other)).suite.failed > 0);
}

#[test]
fn a_request_that_cannot_be_met_says_why() {
    let graph = lift("cover Floors: if true => (floor); cover Jams: on Jam => (0);");
    for (options, problem) in [
        ("--cover Flors", "`Floors`"),
        ("--start Jams", "a cover of states"),
        ("--length 9 --max-length 3", "`--length` is more"),
        ("--method timers", "no timer"),
    ] {
        let error = generate::suite(&graph, &request(options)).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
