//! What `verify` answers.

mod agreement;
mod naive;
mod random;

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::lang::{self, Overrides, Spec};
use deltick::model::Model;
use deltick::time::Nanos;
use deltick::verify::{self, Answer, Findings, Method, Options, Question};

use crate::model;

fn spec(name: &str, constants: &[(&str, &str)]) -> Model {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("specs").join(name);
    let constants = constants.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    lang::compile(&Spec::find(&path).unwrap(), &Overrides { constants, ..Overrides::default() }).unwrap()
}

fn findings(model: Model, options: &Options) -> Findings {
    let graph = Graph::plain(model, DEFAULT_QUIESCENCE);
    verify::verify(&graph, &Question::all(&graph.model), options, |_| true)
}

#[track_caller]
fn answer_with(text: &str, question: Question, options: &Options) -> String {
    told(&findings(model(text), options), question)
}

#[track_caller]
fn answer(text: &str, question: Question) -> String {
    answer_with(text, question, &Options::default())
}

#[track_caller]
fn told(findings: &Findings, question: Question) -> String {
    match &findings.answers.iter().find(|it| it.0 == question).unwrap().1 {
        Answer::Proved { method, needs_zones } => {
            let method = if *method == Method::Intervals { "intervals" } else { "states" };
            format!("{method}{}", if *needs_zones { " with zones" } else { "" })
        }
        Answer::Refuted(witness) => format!("refuted in {}", witness.steps.len() - 1),
        Answer::Unknown { doubt, .. } => format!("unknown: {doubt:?}"),
    }
}

#[test]
fn countdown_is_proved_for_every_positive_number_and_refuted_for_zero() {
    let wide = include_str!("../../../specs/countdown/model.tick").replace("i32 in -3..=1000", "i32");
    assert_eq!(answer(&wide.replace("p >= 0", "p > 0"), Question::Property(0)), "intervals");
    assert_eq!(answer(&wide, Question::Property(0)), "refuted in 2");
}

#[test]
fn the_window_has_the_states_that_spin_counts_on_any_number_of_threads() {
    for threads in [1, 3] {
        let options = Options { threads, all_states: true, ..Options::default() };
        let found = findings(spec("window", &[("W", "4"), ("N", "2")]), &options);
        assert_eq!(
            (found.searches[0].states, told(&found, Question::Invariant(0))),
            (13_122, "states".to_owned())
        );
    }
}

#[test]
fn the_pgm_counter_overflows_and_the_purse_loses_money_until_it_is_repaired() {
    let options = Options::default();
    assert!(told(&findings(spec("pgm", &[]), &options), Question::Errors).starts_with("refuted"));
    assert!(told(&findings(spec("purse", &[]), &options), Question::Invariant(0)).starts_with("refuted"));
    let repaired = findings(spec("purse", &[("REPAIRED", "true")]), &options);
    assert!(repaired.answers.iter().all(|it| matches!(it.1, Answer::Proved { .. })), "{repaired:?}");
}

#[test]
fn intervals_follow_a_sum_of_wide_variables() {
    let text = |credit| {
        format!(
            "input Move(n: u32); machine M {{ var purse: u32 = 1_000_000; var till: u32;
               state S {{ on Move(n) if n <= purse {{ purse -= n; till += {credit}; }} }} }}
             invariant purse + till == 1_000_000;"
        )
    };
    assert_eq!(answer(&text("n"), Question::Invariant(0)), "intervals");
    assert_eq!(answer(&text("n"), Question::Errors), "intervals");
    assert_eq!(answer(&text("n.min(500)"), Question::Invariant(0)), "refuted in 1");
}

#[test]
fn a_fault_that_no_sample_meets_is_unknown() {
    let text = "input Try(n: u32); machine M { var is_open: bool;
        state S { on Try(n) { is_open = n.wrapping_mul(2654435761) ^ 77 == 12345; } } } invariant !is_open;";
    assert_eq!(answer(text, Question::Invariant(0)), "unknown: Some(Sampled)");
}

#[test]
fn a_deadline_is_proved_to_the_nanosecond_over_wide_data() {
    let text = |bound: &str| {
        include_str!("../../../specs/payment-box/model.tick").to_owned()
            + &format!(
                "property Answers {{ timer due = {bound};
                   state Idle {{ on SendC {{ start due; goto Waiting; }} }}
                   state Waiting {{ on Receipt | Error {{ stop due; goto Idle; }} on due {{ violate; }} }} }}"
            )
    };
    assert_eq!(answer(&text("REPLY"), Question::Property(0)), "intervals with zones");
    assert_eq!(answer(&text("REPLY - 1ns"), Question::Property(0)), "refuted in 1");
}

#[test]
fn a_race_that_the_times_rule_out_is_no_refutation() {
    let text = |slow| {
        format!(
            "input Go; machine M within 1ms {{ timer fast = 10ms +- 2ms; timer slow = {slow}; var is_late: bool;
               state A {{ on Go {{ start fast; start slow; goto B; }} }}
               state B {{ on fast {{ end; }} on slow {{ is_late = true; }} }} }} invariant !is_late;"
        )
    };
    assert!(answer(&text("14ms"), Question::Invariant(0)).ends_with("with zones"));
    assert_eq!(answer(&text("13ms"), Question::Invariant(0)), "refuted in 2");
}

#[test]
fn locks_and_loops_are_found() {
    let text = |handlers| {
        format!(
            "input Go; output A; output B(n: u8); machine M {{ var n: u8; timer t;
               state S {{ on Go {{ start t = 0ms; goto T; }} }} state T {{ {handlers} }} }}"
        )
    };
    for (handlers, question, expected) in [
        ("on Go if n > 0 {}", Question::Deadlock, "refuted in 2"),
        ("", Question::Deadlock, "intervals"),
        ("on Go { emit A within 10ms..20ms; emit B(1) within 5ms; }", Question::TimeLock, "refuted in 2"),
        (
            "on Go { any_order { emit A within 10ms..20ms; emit B(1) within 5ms; } }",
            Question::TimeLock,
            "intervals|states",
        ),
        ("on Go { emit B(?n) where n > 9 && n < 5; }", Question::TimeLock, "refuted in 2"),
        ("on t { start t = 0ms; }", Question::TimeLock, "refuted in 2"),
        ("when n < 3 { n += 1; } when n == 3 { n = 1; }", Question::SilentLoop, "refuted in 5"),
        ("when n < 3 { n += 1; }", Question::SilentLoop, "intervals|states"),
    ] {
        let answer = answer(&text(handlers), question);
        assert!(expected.split('|').any(|it| it == answer), "{handlers}: {answer}");
    }
}

#[test]
fn a_second_session_breaks_what_one_keeps() {
    let text = "input Enter; input Leave; counter inside: u8;
        machine M { state Out { on Enter { inside += 1; goto In; } } state In { on Leave { inside -= 1; end; } } }
        invariant inside <= 1;";
    assert_eq!(answer(text, Question::Invariant(0)), "intervals");
    let two = Options { sessions: 2, ..Options::default() };
    assert_eq!(answer_with(text, Question::Invariant(0), &two), "refuted in 3");
    assert_eq!(answer_with(text, Question::Counter(Default::default()), &two), "states");
}

#[test]
fn a_limit_leaves_the_answer_unknown() {
    let text = "input Up; machine M { var n: u32; state S { on Up { n += 1; } } }";
    let small = Options { memory: 100_000, ..Options::default() };
    assert_eq!(answer_with(text, Question::Errors, &small), "unknown: Some(Stopped(Memory))");
    let brief = Options { time: Nanos::millis(20), ..Options::default() };
    assert_eq!(answer_with(text, Question::Errors, &brief), "unknown: Some(Stopped(Time))");
}
