//! Models as Mealy machines, and the suites of the methods that need one.

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::generate::{self, Method, Request};
use deltick::lang::{self, Overrides, Spec};
use deltick::suite::{Act, Suite};

use crate::graph;

const CONFERENCE: &str = include_str!("../../specs/conference/model.tick");

const LAMP: &str = "input Press; input Ask; output On; output Off;
    machine M { timer t = 100ms;
        state Dark { on Press { start t; goto Lit; } on Ask { emit Off; } }
        state Lit { on Press { start t; } on Ask { emit On; } on t { goto Dark; } } }";

const LOCK: &str = "input Open; input Shut; output Opened; output Closed;
    machine M { state A { on Open { emit Opened; goto B; } } state B { on Shut { emit Closed; goto A; } } }";

fn by(method: Method) -> Request {
    Request { method: Some(method), ..Request::default() }
}

fn without_resets(method: Method) -> Request {
    let mut request = by(method);
    request.mealy.no_reset = true;
    request
}

fn completed(text: &str) -> Graph {
    let overrides = Overrides { completes_inputs: true, ..Overrides::default() };
    Graph::new(lang::compile(&Spec::from_text("model.tick", text), &overrides).unwrap(), DEFAULT_QUIESCENCE)
}

#[track_caller]
fn suite(graph: &Graph, request: &Request) -> Suite {
    generate::suite(graph, request).unwrap_or_else(|error| panic!("{error}"))
}

fn shape(suite: &Suite) -> &str {
    suite.closing.totals.notes[0].strip_prefix("as a Mealy machine, the model has ").unwrap()
}

#[track_caller]
fn assert_refused(text: &str, request: &Request, part: &str) {
    let error = generate::suite(&graph(text), request).expect_err("the model is refused").to_string();
    assert!(error.contains(part), "{error}");
}

#[test]
fn the_conference_protocol_has_nine_states_and_each_transition_gets_a_part() {
    let graph = graph(CONFERENCE);
    for request in [by(Method::PartitionedTour), without_resets(Method::PartitionedTour)] {
        let suite = suite(&graph, &request);
        assert_eq!(shape(&suite), "9 states, 25 inputs and 225 transitions");
        assert_eq!((suite.tests.len(), suite.closing.totals.notes.len()), (225, 1));
        assert!(suite.tests[0].name.starts_with("Join(1) in Idle"), "{}", suite.tests[0].name);
    }
}

#[test]
fn equivalent_states_are_merged_and_any_order_is_one_multiset() {
    let text = "input Go; output A; output B;
        machine M { state P { on Go { any_order { emit A; emit B; } goto Q; } }
                    state Q { on Go { any_order { emit B; emit A; } goto P; } } }";
    let suite = suite(&graph(text), &by(Method::Tour));
    assert_eq!(shape(&suite), "1 state (2 before minimising), 1 input and 1 transition");
}

#[test]
fn an_expiry_is_an_input_and_a_wait_without_a_timer_expects_silence() {
    let suite = suite(&graph(LAMP), &by(Method::Tour));
    assert_eq!(shape(&suite), "2 states, 3 inputs and 6 transitions");
    let acts: Vec<&Act> = suite.tests.iter().flat_map(|test| &test.steps).map(|step| &step.act).collect();
    assert_eq!(acts.iter().filter(|it| matches!(it, Act::Await(_))).count(), 1);
    assert_eq!(acts.iter().filter(|it| matches!(it, Act::Wait(_))).count(), 1);
}

#[test]
fn every_method_gives_tests_that_the_model_allows() {
    let with_resets =
        [Method::Complete, Method::Hsi, Method::Tour, Method::PartitionedTour, Method::Random].map(by);
    let without = [Method::Tour, Method::PartitionedTour, Method::Random].map(without_resets);
    for graph in [graph(LAMP), graph(LOCK), completed(LOCK)] {
        for request in with_resets.iter().chain(&without) {
            let suite = suite(&graph, request);
            assert!(suite.inputs() > 0 && suite.head.statement.resets != request.mealy.no_reset);
        }
    }
}

#[test]
fn inputs_are_completed_on_request_and_the_suite_remembers_that() {
    assert_eq!(shape(&suite(&graph(LOCK), &by(Method::Tour))), "2 states, 2 inputs and 2 transitions");
    let suite = suite(&completed(LOCK), &by(Method::Tour));
    assert_eq!(shape(&suite), "2 states, 2 inputs and 4 transitions");
    assert_eq!(suite.head.recipe.compile().unwrap().machine.transitions.len(), 4);
}

#[test]
fn the_statement_counts_the_bound_from_the_minimal_machine() {
    let suite = suite(&graph(LAMP), &Request { extra_states: Some(2), ..Request::default() });
    assert_eq!(suite.head.statement.method, "complete");
    assert!(suite.head.statement.finds.contains("at most 4 states: the 2 of the minimal model, and 2 more"));
}

#[test]
fn a_model_that_is_no_mealy_machine_is_told_where() {
    let with = |members: &str| {
        format!(
            "input Go; input Wide(n: u32); output A; output B(n: u8);
             machine M {{ timer t = 10ms..30ms; timer u = 20ms; state P {{ on Go {{ goto Q; }} }} state Q {{ {members} }} }}"
        )
    };
    for (members, cause) in [
        ("on Go { either { emit A; } or {} }", "in `Q`, `Go` can give `A` or nothing"),
        ("on Go { either { goto P; } or {} }", "in `Q`, `Go` can lead to `P` or to `Q`"),
        ("on Wide(_) {}", "in `Q`, `Wide` has too many values"),
        ("may { emit A; goto P; }", "in `Q`, the device can move on unasked"),
        (
            "on Go { start t; start u; } on t { emit A; } on u { emit B(1); }",
            "in `Q`, the wait for `t` can give",
        ),
    ] {
        assert_refused(&with(members), &by(Method::Complete), cause);
        assert_refused(&with(members), &by(Method::Tour), "`handlers`, `cover` and `timers` suit it");
    }
    let overlapping = "input Go; output B(n: u8);
        machine M { state P { on Go { emit B(1); goto Q; } } state Q { on Go { emit B(_); } } }";
    assert_refused(overlapping, &by(Method::Hsi), "`Go` gives `B(_)` in `Q` and `B(1)` in `P`");
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cause() {
    let trap = "input L; input R; output A;
        machine M { state P { on L { goto Q; } on R { goto S; } } state Q { on L {} } state S { on L { emit A; } } }";
    assert_refused(trap, &without_resets(Method::Tour), "no inputs lead back from");
    assert_refused(trap, &without_resets(Method::PartitionedTour), "no inputs lead back from `Q`");
    assert_refused(LOCK, &by(Method::Wp), "tell `A` from `B`");
    assert_refused(LAMP, &Request { extra_states: Some(40), ..Request::default() }, "billion inputs");
    assert_refused(
        LAMP,
        &Request { extra_states: Some(1), ..by(Method::Tour) },
        "`--extra-states` goes only with",
    );
    assert_refused(LAMP, &without_resets(Method::Complete), "`--no-reset` goes only with");
}
