//! `gen` and `exec` as a user runs them, and what is exported.

use std::io::Write;
use std::process::{Command, Stdio};

use payment_box::Fault;
use serde_json::{Value, json};

use crate::rig::*;

/// Its labels would end a string or a comment, in TTCN-3, in C++ or on a page.
const ODD: &str = r#"digraph { __start0 -> a;
    a -> b [label="say \"hi\" <b> / ok\\"]; b -> a [label="say \"hi\" <b> / }; é %s */ ??"];
    a -> a [label="2nd(x, y) @1 / no"]; b -> b [label="2nd(x, y) @1 / yes"] }"#;

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn a_suite_runs_over_udp_and_a_failing_test_has_a_trace_and_a_place_in_each_report() {
    let folder = Folder::new();
    let (suite, out) = (folder.path("box.suite"), folder.path("out"));
    // The box's timer is left out, which a busy machine could not keep.
    outcome(&format!("gen payment-box -D REPLY=3s -D T0=1h --method handlers --max-length 1 -o {suite}"))
        .expect(0, "by the method handlers");
    let whole = read(&suite);
    let answered = whole
        .split("\n\n")
        .filter(|it| !it.starts_with("test") || it.contains("< Error") || it.contains("< Total"));
    let text = answered.filter(|it| !it.starts_with("end")).collect::<Vec<_>>().join("\n") + "\nend\n";
    let suite = folder.file("answered.suite", text);

    let correct = Till::patient("127.0.0.1", None);
    let passed = outcome(&format!("exec {suite} --to {} --latency 20ms --json", correct.link())).passes();
    assert_eq!(passed.json["suite"]["passed"], passed.json["suite"]["tests"]);

    let faulty = Till::patient("127.0.0.1", Some(Fault::WrongReason));
    let failed = outcome(&format!("exec {suite} --to {} --keep-going --out {out} --json", faulty.link()))
        .fails("wrong_value");
    let tests = failed.json["suite"]["listed"].as_array().unwrap();
    let test = tests.iter().find(|it| it["result"] == "failed" && it["trace"].is_string()).unwrap();
    outcome(&format!("judge {}", test["trace"].as_str().unwrap())).fails("wrong_value");

    outcome(&format!("report {out} -o {out}/page.html -o {out}/junit.xml")).expect(0, "Wrote");
    let (page, junit) = (read(&format!("{out}/page.html")), read(&format!("{out}/junit.xml")));
    assert!(page.contains("Tests passed") && page.contains("at step 1: wrong_value"));
    assert_eq!(junit.matches("<testcase ").count(), tests.len() + 1);
    assert_eq!(
        junit.matches("<failure").count() as u64,
        failed.json["suite"]["failed"].as_u64().unwrap() + 1
    );
}

#[test]
fn a_suite_can_be_piped_and_its_report_stays_small() {
    let folder = Folder::new();
    let (model, out) = (folder.file("odd.dot", ODD), folder.path("out"));
    let mut command = deltick(&format!("gen {model} --reset RESET --method random --tests 2500 --length 3"));
    let mut generator = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut executor = deltick(&format!("exec - --virtual --json --out {out}"));
    let done = Outcome::from(executor.stdin(generator.stdout.take().unwrap()).output().unwrap()).passes();
    assert!(generator.wait().unwrap().success());
    let suite = &done.json["suite"];
    assert_eq!(
        (&suite["passed"], suite["listed"].as_array().unwrap().len(), &suite["caveats"]),
        (&json!(2500), 1000, &json!([]))
    );
    outcome(&format!("report {out}")).expect(0, "Wrote");
    let page = read(&format!("{out}/report.html"));
    assert!(
        page.len() < 1_000_000
            && page.contains("And 1,500 more")
            && page.contains("&lt;b&gt;")
            && !page.contains("<b>")
    );
}

#[test]
fn tests_run_side_by_side_on_processes_of_their_own() {
    let folder = Folder::new();
    let (model, suite) = (folder.file("odd.dot", ODD), folder.path("odd.suite"));
    outcome(&format!("gen {model} --quiescence 5s --method random --tests 200 --length 4 -o {suite}"))
        .expect(0, "200 tests");
    let device = format!("exec:{} sim {model} --reset RESET --listen stdio", env!("CARGO_BIN_EXE_deltick"));
    let done = outcome(&format!("exec {suite} --reset RESET --sessions 2 --to '{device}' --json")).passes();
    assert_eq!((&done.json["suite"]["passed"], &done.json["suite"]["caveats"]), (&json!(200), &json!([])));
}

#[test]
fn a_pipe_that_breaks_off_gives_no_pass() {
    let text = deltick("gen payment-box --method timers").output().unwrap().stdout;
    let mut executor = deltick("exec - --virtual");
    let mut child =
        executor.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&text[..text.len() - 300]).unwrap();
    Outcome::from(child.wait_with_output().unwrap()).expect(3, "cut short");
}

#[test]
fn json_and_lines_hold_the_same_tests() {
    let folder = Folder::new();
    let path = folder.path("box.json");
    outcome(&format!("gen payment-box --method timers -o {path}")).expect(0, "19 tests");
    let suite: Value = serde_json::from_str(&read(&path)).unwrap();
    let lines =
        String::from_utf8(deltick("gen payment-box --method timers --format lines").output().unwrap().stdout)
            .unwrap();
    let tests = suite["tests"].as_array().unwrap();
    assert_eq!((&suite["version"], tests.len(), lines.lines().count()), (&json!(1), 19, 19));
    for (test, line) in tests.iter().zip(lines.lines()) {
        let steps = test["steps"].as_array().unwrap();
        assert_eq!(steps.len(), line.split('\t').count());
        for (step, entry) in steps.iter().zip(line.split('\t')) {
            assert!(entry.starts_with(step["send"]["name"].as_str().unwrap_or("wait")), "{step} {entry}");
        }
    }
    assert!(read(&path).contains(r#""outputs":[{"fields":{"nonce":null},"name":"Challenge"}]"#));
}

#[test]
fn a_suite_is_shown_before_it_has_run_and_a_failed_gen_leaves_its_file_alone() {
    let folder = Folder::new();
    let suite = folder.path("box.suite");
    outcome(&format!("gen payment-box -o {suite}")).expect(0, "handlers and timers");
    let before = read(&suite);
    outcome(&format!("gen echo --method timers -o {suite}")).expect(2, "no timer");
    assert_eq!(read(&suite), before);
    outcome(&format!("report {suite}")).expect(0, "Wrote");
    assert!(read(&folder.path("box.html")).contains("wait until just before t0"));
    outcome(&format!("exec {}", folder.path("box.html"))).expect(2, "is not a suite");
    outcome("gen coap --format ttcn3").expect(2, "`deltick exec` can");
}

#[test]
#[ignore = "needs eclipse-titan"]
fn titan_passes_correct_devices_and_fails_faulty_ones() {
    let folder = Folder::new();
    let (here, odd) = (folder.path("."), folder.file("odd.dot", ODD));
    // Ten times as slow as usual, for a busy machine.
    let slow = "payment-box -D T0=800ms -D SLACK=150ms -D REPLY=250ms";
    outcome(&format!("gen {slow} --method timers -o {here}/box.ttcn")).expect(0, "19 tests");
    outcome(&format!("gen {odd} --quiescence 300ms --extra-states 1 -o {here}/odd.ttcn")).expect(0, "tests");
    let build = "ttcn3_compiler *.ttcn && g++ -DLINUX -I/usr/include/titan *.cc -L/usr/lib/titan -lttcn3 -lcrypto -lxml2 -o suite";
    let built = Command::new("sh").args(["-c", build]).current_dir(&here).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

    let verdict = |module: &str, link: &str, wanted: &str| {
        let settings = read(&format!("{here}/{module}.cfg"))
            .replace("udp://127.0.0.1:9000", link)
            .replace("0.005", "0.05");
        let path = folder.file(&format!("{module}-{}.cfg", link.rsplit(':').next().unwrap()), settings);
        let said = Command::new(folder.path("suite")).arg(path).current_dir(&here).output().unwrap();
        let said = String::from_utf8_lossy(&[said.stdout, said.stderr].concat()).into_owned();
        assert!(said.contains(&format!("Overall verdict: {wanted}")), "{said}");
    };
    let wrong = folder.file("wrong.dot", ODD.replace("b -> b", "b -> a"));
    std::thread::scope(|scope| {
        for (fault, wanted) in
            [(None, "pass"), (Some(Fault::WrongReason), "fail"), (Some(Fault::EarlyTimeout), "fail")]
        {
            scope.spawn(move || {
                let settings = payment_box::Settings {
                    fault,
                    timeout_ns: 800_000_000,
                    ..payment_box::Settings::DEFAULT
                };
                verdict("box", &Till::with("127.0.0.1", settings).link(), wanted)
            });
        }
        for (model, wanted) in [(&odd, "pass"), (&wrong, "fail")] {
            verdict("odd", &simulator(&format!("{model} --listen tcp://127.0.0.1:0")).1, wanted);
        }
    });
}
