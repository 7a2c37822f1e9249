//! Suites run against devices in memory: verdicts test by test, retries, resets, and files that were cut or edited.

use deltick::explorer::Graph;
use deltick::generate::{self, Method, Request};
use deltick::jobs::{Control, Direct, Exec, Options, Run};
use deltick::link::Link;
use deltick::report::{Executed, TestResult, Verdict};
use deltick::sim::{Behaviour, Player};
use deltick::suite::{Format, Reader, Suite};
use payment_box::{Category, Fault};

use crate::rig::*;

pub fn by(method: Method) -> Request {
    Request { method: Some(method), ..Request::default() }
}

pub fn text_of(graph: &Graph, request: &Request, format: Format) -> String {
    let mut text = Vec::new();
    generate::write(graph, request, &mut *format.writer(graph, &mut text)).unwrap();
    String::from_utf8(text).unwrap()
}

pub fn read(graph: &Graph, text: &str) -> Result<Suite, deltick::suite::Error> {
    Reader::new("x.suite", std::io::Cursor::new(text.to_owned()))?.into_suite(graph)
}

fn usual() -> Options {
    Options { seed: Some(1), first_key: Some(1), ..Options::default() }
}

fn exec_with(graph: &Graph, suite: &Suite, options: &Options, mut link: impl Link) -> Executed {
    Exec::new(&Run::new(graph, options).unwrap())
        .of_suite(suite, Direct(&mut link), &Control::default())
        .unwrap()
}

pub fn exec(graph: &Graph, suite: &Suite, link: impl Link) -> Executed {
    exec_with(graph, suite, &usual(), link)
}

pub fn played(graph: &Graph) -> impl Link {
    direct(Player::new(graph, Behaviour { seed: 3, ..Behaviour::default() }))
}

#[track_caller]
pub fn assert_all_pass(done: &Executed) {
    assert!(done.summary.verdict == Verdict::Pass && done.suite.passed == done.suite.tests, "{done}");
}

/// The suite's head, and tests that are written by hand.
fn by_hand(graph: &Graph, resets: &str, tests: &str) -> Suite {
    let generated = text_of(graph, &by(Method::Handlers), Format::Suite);
    let head = generated.split("\n\n").next().unwrap().replace("resets yes", &format!("resets {resets}"));
    read(graph, &format!("{head}\n{tests}\nend\n")).unwrap()
}

#[test]
fn the_plain_suite_passes_the_box_and_takes_every_handler() {
    let graph = built_in("payment-box", &[]);
    let suite = read(&graph, &text_of(&graph, &Request::default(), Format::Suite)).unwrap();
    let done = exec(&graph, &suite, direct(Till::new(None)));
    assert_all_pass(&done);
    assert_eq!(
        (done.summary.coverage.covered, done.suite.retries, done.suite.caveats.len()),
        (19, 0, 0),
        "{done}"
    );
    assert!(done.summary.peak_open > 10, "{done}");
}

#[test]
fn the_suite_of_timers_catches_each_fault_of_the_box_s_timer() {
    let graph = built_in("payment-box", &[]);
    let suite = generate::suite(&graph, &by(Method::Timers)).unwrap();
    assert_all_pass(&exec(&graph, &suite, direct(Till::new(None))));
    use Fault::*;
    for fault in [EarlyTimeout, LateTimeout, NoTimeout, TimerNotRestarted, TimerLeftRunning] {
        let done = exec(&graph, &suite, direct(Till::new(Some(fault))));
        assert_caught(fault, &done.summary);
        assert!(
            done.suite.failed > 0 && done.suite.listed.iter().any(|it| it.result == TestResult::Failed),
            "{done}"
        );
    }
}

#[test]
fn the_plain_suite_catches_the_faults_that_show_in_every_transaction_of_their_kind() {
    let graph = built_in("payment-box", &[]);
    let suite = generate::suite(&graph, &Request::default()).unwrap();
    let escapes = |fault: &&Fault| {
        exec(&graph, &suite, direct(Till::new(Some(**fault)))).summary.verdict != Verdict::Fail
    };
    let escaped: Vec<_> = Fault::ALL.iter().filter(escapes).map(|it| (it.name(), it.category())).collect();
    println!("{} of {} escaped: {escaped:?}", escaped.len(), Fault::ALL.len());
    let is_plain = |(name, category): &&(&str, Category)| {
        !name.starts_with("rare")
            && matches!(category, Category::Timing | Category::Data | Category::Protocol)
    };
    let plain: Vec<&str> = escaped.iter().filter(is_plain).map(|it| it.0).collect();
    // These need a certain wrong answer, or a certain input after a transaction's end.
    assert!(plain.iter().all(|it| ["answer-half-checked", "replay-accepted"].contains(it)), "{plain:?}");
}

#[test]
fn going_on_after_a_failure_gives_every_test_a_result() {
    let graph = built_in("payment-box", &[]);
    let suite = generate::suite(&graph, &Request::default()).unwrap();
    let stopped = exec(&graph, &suite, direct(Till::new(Some(Fault::WrongReason)))).suite;
    assert!(stopped.not_run > 0 && stopped.passed + stopped.failed + stopped.not_run == stopped.tests);
    let options = Options { keep_going: true, ..usual() };
    let done = exec_with(&graph, &suite, &options, direct(Till::new(Some(Fault::WrongReason))));
    for test in &done.suite.listed {
        assert_eq!(test.result == TestResult::Failed, test.steps.contains("NoFunds"), "{test:?}");
    }
    assert_eq!(
        (done.suite.passed + done.suite.failed, done.suite.listed.len()),
        (done.suite.tests, suite.tests.len())
    );
}

#[test]
fn a_late_tester_tries_again_and_never_fails_a_correct_box() {
    let graph = built_in("payment-box", &[]);
    let suite = generate::suite(&graph, &by(Method::Timers)).unwrap();
    let retries = (0..6).map(|seed| {
        let done =
            exec(&graph, &suite, Unlucky::new(direct(Till::new(None)), Mishap::Freeze(ms(30)), ms(60), seed));
        assert_all_pass(&done);
        done.suite.retries
    });
    assert!(retries.sum::<u64>() > 0);
}

const COIN: &str = "
    const IS_FAIR = true;
    key id: u16;
    input Toss; input Collect; input Look;
    output Heads; output Tails; output Prize; output Shiny; output Dull;
    machine Coin within 10ms {
        state Ready {
            on Toss { if IS_FAIR { either { emit Heads; goto Won; } or { emit Tails; } } else { emit Tails; } }
            on Look { either { emit Shiny; } or { emit Dull; } }
        }
        state Won { on Collect { emit Prize; end Paid; } }
    }";

#[test]
fn a_test_that_needs_a_choice_is_tried_until_the_device_makes_it() {
    let graph = model(COIN, &[]);
    let text = text_of(&graph, &by(Method::Handlers), Format::Suite);
    assert!(text.contains("> Toss\n< Heads\nor undecided\n< Tails\n> Collect"), "{text}");
    assert!(text.contains("> Look\n< Shiny\nor\n< Dull\n"), "{text}");
    let mut suite = read(&graph, &text).unwrap();
    suite.tests = suite.tests.iter().cycle().take(60).cloned().collect();
    let done = exec(&graph, &suite, played(&graph));
    assert_all_pass(&done);
    assert!(done.suite.retries > 0);

    let done = exec(&graph, &suite, played(&model(COIN, &[("IS_FAIR", "false")])));
    assert_eq!((done.summary.verdict, done.suite.failed), (Verdict::Inconclusive, 0), "{done}");
    let undecided = done.suite.listed.iter().find(|it| it.result == TestResult::Undecided).unwrap();
    assert_eq!((undecided.tries, undecided.step), (11, Some(1)));
    assert!(
        done.summary.reasons[0].contains("Tails came, as the model allows, where the test needs Heads"),
        "{done}"
    );
}

const LAMP: &str = "
    const TOP = 3;
    const BEAT = 60ms;
    input Up; input Ask; input Off;
    output Level(n: u8); output Beat;
    machine Lamp within 10ms {
        var level: u8 in 0..=3;
        timer beat = BEAT;
        init { start beat; }
        state On {
            on Up if level < TOP { level += 1; }
            on Up {}
            on Ask { emit Level(level); }
            on Off { end Off; }
            on beat { emit Beat; start beat; }
        }
    }";

const CLIMB: &str = "test\n> Up\n> Up\n> Ask\n< Level(2)\nwait 200ms\nwait for beat\n< Beat\n";

#[test]
fn a_device_without_keys_is_reset_between_tests_and_heartbeats_do_not_matter() {
    let graph = model(&format!("{LAMP} reset {{ Off; }}"), &[]);
    let suite = by_hand(&graph, "yes", &CLIMB.repeat(5));
    let done = exec(&graph, &suite, played(&graph));
    assert_all_pass(&done);
    assert_eq!((done.suite.retries, done.summary.outcomes["Off"]), (0, 5));
}

#[test]
fn a_device_that_is_never_at_rest_does_not_hold_the_run_up() {
    let graph = model(LAMP, &[("BEAT", "7ms")]);
    let done = exec(&graph, &by_hand(&graph, "yes", CLIMB), played(&graph));
    assert!(done.summary.reasons[0].contains("at no moment was the device sure to owe nothing"), "{done}");
}

#[test]
fn tests_that_cannot_be_begun_are_not_run() {
    let graph = model(LAMP, &[]);
    let done = exec(&graph, &by_hand(&graph, "yes", &CLIMB.repeat(3)), played(&graph));
    assert_eq!(
        (done.summary.verdict, done.suite.passed, done.suite.not_run),
        (Verdict::Inconclusive, 1, 2),
        "{done}"
    );
    assert!(done.summary.reasons[0].contains("give the model a `reset`"), "{done}");
}

#[test]
fn without_resets_each_test_goes_on_from_the_last() {
    let graph = model(LAMP, &[]);
    let tests =
        |second: u8| format!("{CLIMB}test\n> Up\n> Ask\n< Level({second})\ntest\n> Ask\n< Level(3)\n");
    assert_all_pass(&exec(&graph, &by_hand(&graph, "no", &tests(3)), played(&graph)));
    let done = exec(&graph, &by_hand(&graph, "no", &tests(1)), played(&graph)).suite;
    assert_eq!((done.passed, done.undecided, done.not_run), (1, 1, 1));
    let dim = model(LAMP, &[("TOP", "2")]);
    let done = exec(&graph, &by_hand(&graph, "no", &tests(3)), played(&dim)).suite;
    assert_eq!((done.passed, done.failed, done.not_run, done.listed[1].step), (1, 1, 1, Some(2)));
}

#[test]
fn a_suite_that_is_cut_anywhere_never_passes() {
    let graph = model(COIN, &[]);
    let text = text_of(&graph, &by(Method::Handlers), Format::Suite);
    let whole = read(&graph, &text).unwrap();
    for length in text.find("test 1").unwrap()..text.rfind("\nend").unwrap() + 3 {
        let cut = read(&graph, &text[..length]).unwrap();
        assert!(cut.closing.gap.is_some(), "{length}");
        assert!(cut.tests.iter().zip(&whole.tests).all(|(a, b)| a.steps.len() == b.steps.len()), "{length}");
    }
    let done =
        exec(&graph, &read(&graph, &text[..text.find("test 3").unwrap() + 12]).unwrap(), played(&graph));
    assert_eq!((done.summary.verdict, done.suite.passed), (Verdict::Inconclusive, 2), "{done}");
    assert!(done.summary.reasons[0].contains("cut short after 2 whole tests"), "{done}");
}

#[test]
fn an_edit_withdraws_the_statement_and_a_wrong_expectation_does_not_pass() {
    let graph = built_in("payment-box", &[]);
    let text = text_of(&graph, &by(Method::Timers), Format::Suite);
    let result = |text: String| exec(&graph, &read(&graph, &text).unwrap(), direct(Till::new(None)));

    let saved =
        result(format!("\u{feff}{}", text.replace("\ntest", "\n# reviewed\n  test").replace('\n', " \r\n")));
    assert!(saved.summary.verdict == Verdict::Pass && saved.suite.caveats.is_empty(), "{saved}");

    let renamed = result(text.replacen("test 1 ", "test 1 mine ", 1));
    assert!(
        renamed.summary.verdict == Verdict::Pass && renamed.to_string().contains("not as it was generated")
    );

    let wrong = result(text.replacen("< Error(Unexpected)", "< Error(NoFunds)", 1));
    assert_eq!((wrong.summary.verdict, wrong.suite.undecided), (Verdict::Inconclusive, 1), "{wrong}");

    let (second, third) = (text.find("test 2 ").unwrap(), text.find("test 3 ").unwrap());
    let shorter = result([&text[..second], &text[third..]].concat());
    assert!(
        shorter.summary.verdict == Verdict::Inconclusive
            && shorter.summary.reasons[0].contains("`end` line counts")
    );
}

#[test]
fn a_mistake_in_a_suite_is_named_with_its_line() {
    let graph = built_in("payment-box", &[]);
    let head =
        text_of(&graph, &by(Method::Timers), Format::Suite).split("test 1 ").next().unwrap().to_owned();
    for (line, problem) in [
        ("> SendD", "no input `SendD`"),
        ("> SendB(1, 2)", "write it as `SendB(amount)`"),
        ("> SendB(-1)", "`amount` of `SendB` must lie in"),
        ("> SendC(_) @3", "line 3 of the model holds no handler"),
        ("< Error(Broke)", "must be one of"),
        ("wait for t9", "no timer `t9`"),
        ("wait a while", "write `wait 30ms`"),
        ("SendB(1)", "begins with `>`"),
    ] {
        let error = read(&graph, &format!("{head}test\n> Abort\n{line}\nend\n")).unwrap_err().to_string();
        assert!(error.starts_with("x.suite:10: ") && error.contains(problem), "{error}");
    }
    assert!(read(&graph, "deltick suite 2\n").unwrap_err().to_string().contains("newer deltick"));
    assert!(read(&graph, "SendA\tSendB\n").unwrap_err().to_string().contains("is not a suite"));
}

#[test]
fn secrets_stay_out_of_every_format_and_are_found_again() {
    const SAFE: &str = "
        secret const CODE = 731942;
        key id: u16;
        input Try(code: u32); output Open(code: u32); output Shut;
        machine Safe within 10ms {
            state Locked { on Try(code) if code == CODE { emit Open(code); } on Try { emit Shut; } }
        }";
    let graph = model(SAFE, &[]);
    for format in [Format::Suite, Format::Json, Format::Lines] {
        let text = text_of(&graph, &by(Method::Handlers), format);
        assert!(text.contains("Try") && !text.contains("73194"), "{text}");
    }
    let suite = read(&graph, &text_of(&graph, &by(Method::Handlers), Format::Suite)).unwrap();
    let done = exec(&graph, &suite, played(&graph));
    assert_all_pass(&done);
    assert_eq!(done.summary.coverage.covered, 2);
}

#[test]
fn the_stored_suite_of_version_1_still_runs() {
    let reader = Reader::open("tests/fixtures/timers-1.suite".as_ref()).unwrap();
    let graph = Graph::new(reader.head.recipe.compile().unwrap(), reader.head.recipe.quiescence);
    let done = exec(&graph, &reader.into_suite(&graph).unwrap(), direct(Till::new(None)));
    assert_all_pass(&done);
    assert_eq!((done.suite.tests, done.suite.caveats.len()), (19, 0));
}
