//! Devices that are child processes.

use crate::rig::*;

const COUNTER: &str = "
    const REPLY = 3s;
    input Next; output Count(n: u16);
    machine Counter within REPLY {
        var n: u16;
        state Counting { on Next if n < 5 { n += 1; emit Count(n); } }
    }";
const COUNTS: &str = r#"n=0; while read line; do n=$((n+1)); echo "Count($n)"; "#;

fn run_script(model: &str, script: &str, arguments: &str) -> Outcome {
    let folder = Folder::new();
    run_text(model, &format!("--to 'exec:sh {}' {arguments}", folder.file("device.sh", script)))
}

#[test]
fn each_session_has_its_own_process_and_gets_a_new_one_when_it_is_over() {
    let json = run_script(COUNTER, &format!("{COUNTS} done"), "--sessions 4 --steps 200").passes().json;
    assert!(json["outputs"].as_u64() >= Some(100), "{json}");
}

#[test]
fn a_slow_starter_is_waited_for_and_then_held_to_its_deadlines() {
    let greets = COUNTER.replace("var n: u16;", "var n: u16; init { emit Count(0); }");
    for (model, first) in [(COUNTER, ""), (&greets, "echo 'Count(0)';")] {
        let arguments = "--steps 8 --startup 60s -D REPLY=1s";
        run_script(model, &format!("sleep 2; {first} {COUNTS} done"), arguments).passes();
        let dozes = format!("{first} {COUNTS} sleep 20; done");
        run_script(model, &dozes, arguments).fails("missing").expect(1, "Count(2) did not come");
    }
}

#[test]
fn the_last_output_before_an_exit_is_judged() {
    run_script(COUNTER, "read line; printf 'Count(7)'", "").fails("wrong_value");
    run_script(COUNTER, &format!("{COUNTS} [ $n = 5 ] && exit 0; done"), "--steps 50").passes();
}

#[test]
fn a_crash_and_an_exit_are_reported_as_what_they_are() {
    let after_two =
        |action: &str| run_script(COUNTER, &format!("{COUNTS} [ $n = 2 ] && {{ {action}; }}; done"), "");
    after_two("read line; kill -KILL $$").fails("crashed").expect(1, "SIGKILL").expect(1, "Count was due");
    after_two("printf 'no \\033[2Jroom\\n' >&2; exit 3")
        .fails("crashed")
        .expect(1, "status 3")
        .expect(1, "no  [2Jroom");
    after_two("exit 0").fails("closed").expect(1, "exited with status 0");
    run_script(COUNTER, "echo 'bad option' >&2; exit 2", "")
        .expect(3, "never reached")
        .expect(3, "bad option");
    run_script(COUNTER, "sleep 20", "--startup 100ms -D REPLY=100ms").expect(3, "has to flush");
    run_text(COUNTER, "--to exec:/no/such/device").expect(2, "cannot start /no/such/device");
}

#[test]
fn a_crash_is_shrunk_with_a_new_process_for_each_trial() {
    let model =
        "input Log(n: u8 in 0..=99); output Done; machine M within 3s { state S { on Log { emit Done; } } }";
    let folder = Folder::new();
    let script = folder
        .file("device.sh", "while read line; do [ $line = 'Log(99)' ] && kill -KILL $$; echo Done; done");
    let to = format!("--to 'exec:sh {script}' --out {}", folder.path("out"));
    let run = format!("run {} {to} --json --for 60s", folder.file("m.tick", model));
    let trace = outcome(&run).fails("crashed").json["failures"][0]["trace"].clone();
    let shrunk = outcome(&format!("shrink {trace} {to} --json"));
    assert!(
        shrunk.json["inputs"].as_u64().is_some_and(|it| it <= 2) && shrunk.text.contains("SIGKILL"),
        "{}",
        shrunk.text
    );
}

#[test]
fn a_babbling_process_is_failed_or_ignored_in_bounded_memory() {
    run_script(COUNTER, "cat /dev/zero", "").fails("malformed").expect(1, "beyond the limit");
    run_script(COUNTER, "echo 'Count(x)'; sleep 20", "")
        .fails("malformed")
        .expect(1, "the line \"Count(x)\"");
    run_script(COUNTER, &format!("head -c 20000000 /dev/zero >&2; {COUNTS} done"), "--steps 10").passes();
}

#[test]
fn no_process_outlives_the_run() {
    let folder = Folder::new();
    let script = format!("(sleep 1; touch {}) & {COUNTS} done; sleep 20", folder.path("alive"));
    let started = std::time::Instant::now();
    run_script(COUNTER, &script, "--steps 4").passes();
    let was_quick = started.elapsed().as_millis() < 1000;
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert!(!was_quick || !std::fs::exists(folder.path("alive")).unwrap());
}

#[test]
fn the_simulator_plays_a_keyed_model_in_lines_on_its_standard_streams() {
    const TILL: &str = "
        enum Coin { Small, Large } key id: u16;
        input Pay(coin: Coin, note: text in 0..=8); output Paid(coin: Coin, note: text in 0..=8); output Huh;
        machine Till within 3s { state S { on Pay(c, t) { emit Paid(c, t); } on malformed { emit Huh; } } }";
    let folder = Folder::new();
    let device =
        format!("exec:{} sim {} --listen stdio", env!("CARGO_BIN_EXE_deltick"), folder.file("m.tick", TILL));
    let json = run_text(TILL, &format!("--to '{device}' --steps 20000")).passes().json;
    assert_eq!(json["coverage"]["covered"], 2);
}

#[test]
fn a_babbler_that_is_started_again_and_again_does_not_prolong_the_run() {
    for babble in ["yes junk", "cat /dev/zero"] {
        let json = run_script(COUNTER, &format!("exec {babble}"), "--for 200ms --keep-going")
            .fails("malformed")
            .json;
        assert_eq!(json["stopped_by"], "limit");
    }
}
