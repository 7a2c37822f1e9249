//! `verify` as a command, and its refutations in the hands of `step`, `replay` and `judge`.

use std::fs::File;

use crate::rig::{Outcome, ROOT, deltick, outcome};

fn stepped(spec: &str, script: &serde_json::Value) -> Outcome {
    deltick(&format!("step {spec}"))
        .stdin(File::open(script.as_str().unwrap()).unwrap())
        .output()
        .unwrap()
        .into()
}

#[test]
fn the_exit_code_is_that_of_the_worst_answer() {
    let proved = outcome("verify payment-box --json").expect(0, "no deadlock");
    assert_eq!(
        (&proved.json["verdict"], proved.json["answers"].as_array().unwrap().len()),
        (&"proved".into(), 4)
    );
    outcome("verify tftp --only errors --samples 100").expect(3, "intervals do not rule out");
    outcome("verify payment-box --only deadlok").expect(2, "`deadlock`");
    outcome("verify payment-box --memory 12").expect(2, "at least 1MB");
}

#[test]
fn step_and_replay_take_a_refutation() {
    let folder = tempfile::tempdir().unwrap();
    let (out, countdown, pgm) =
        (folder.path().display(), format!("'{ROOT}/specs/countdown'"), format!("'{ROOT}/specs/pgm'"));
    let refuted =
        outcome(&format!("verify {countdown} --only property --out '{out}' --json")).expect(1, "START(0)");
    let trace = &refuted.json["answers"][0]["trace"];
    assert_eq!((&trace["steps"], &trace["is_shortest"]), (&2.into(), &true.into()));
    stepped(&countdown, &trace["script"]).expect(1, "MessageBeforeStop");
    outcome(&format!("replay {} --virtual", trace["file"])).expect(1, "MessageBeforeStop");

    let refuted =
        outcome(&format!("verify {pgm} --only errors --out '{out}' --json")).expect(1, "21 does not fit");
    let trace = &refuted.json["answers"][0]["trace"];
    stepped(&format!("{pgm} --ignore-forbid"), &trace["script"]).expect(2, "21 does not fit");
    outcome(&format!("replay {} --virtual --ignore-forbid", trace["file"])).expect(2, "21 does not fit");
}

#[test]
fn a_refutation_answers_the_nonce_and_waits_for_the_timer() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model.tick");
    let property =
        "property Unlucky { state New { on Receipt { goto Paid; } } state Paid { on TimeOut { violate; } } }";
    std::fs::write(&model, [include_str!("../../specs/payment-box/model.tick"), property].concat()).unwrap();
    let model = format!("'{}'", model.display());
    let refuted =
        outcome(&format!("verify {model} --only Unlucky --out '{}' --json", folder.path().display()));
    let trace = &refuted.expect(1, "has 5 steps").json["answers"][0]["trace"];
    stepped(&model, &trace["script"]).expect(1, "Unlucky");
    outcome(&format!("replay {} --virtual", trace["file"])).expect(1, "Unlucky");
    assert_eq!(outcome(&format!("judge {} --json", trace["file"])).json["verdict"], "violate");
}
