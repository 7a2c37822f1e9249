//! TorX adapters, as small shell scripts around a tea machine.

use crate::rig::*;

const MODEL: &str = "
    input coin; input press; input kick; output tea; output click;
    machine Tea {
        state Idle { on coin { goto Paid; } on press { emit click; } }
        state Paid { on press { emit tea; end Served; } on kick {} }
    }";

/// `$pending` is the output that the next observation gives. Each hook is code that may answer and `continue`.
fn adapter(hooks: &[(&str, &str)]) -> String {
    let script = r#"
        while read -r command field; do
            label=${field#event=}
            case $command in
            C_IOKIND) KIND; echo 'A_IOKIND ' ;;
            C_INPUT)
                INPUT_HOOK
                case $label in
                coin) paid=1 ;;
                press) if [ "$paid" ]; then pending=tea paid=; else pending=click; fi ;;
                esac
                printf 'A_INPUT event=%s\tchannel=a\r\n' "$label" ;;
            C_OUTPUT) OUTPUT_HOOK; echo "A_OUTPUT event=${pending:-delta}"; pending= ;;
            C_QUIT) QUIT_HOOK; echo A_QUIT; exit ;;
            esac
        done"#;
    let hook = |name| hooks.iter().find(|it| it.0 == name).map_or(":", |it| it.1);
    let places =
        [(" KIND", "kind"), ("INPUT_HOOK", "input"), ("OUTPUT_HOOK", "output"), ("QUIT_HOOK", "quit")];
    places
        .iter()
        .fold(script.to_owned(), |script, (place, name)| script.replace(place, &format!(" {}", hook(*name))))
}

fn tested(model: &str, hooks: &[(&str, &str)], options: &str) -> Outcome {
    let folder = Folder::new();
    let script = folder.file("adapter.sh", adapter(hooks));
    run_text(model, &format!("--to 'torx:sh {script}' --steps 100 --seed 1 {options}"))
}

#[test]
fn the_adapter_is_given_the_time_out_and_is_told_to_quit() {
    let folder = Folder::new();
    let note = format!("echo $TORXTIMEOUT $TORXTIMEUNIT > {}", folder.path("note"));
    tested(MODEL, &[("kind", "echo starting up"), ("quit", &note)], "--quiescence 20ms").passes();
    assert_eq!(std::fs::read_to_string(folder.path("note")).unwrap(), "20 milliseconds\n");
}

#[test]
fn only_the_adapter_can_say_that_an_output_is_missing() {
    tested(MODEL, &[("output", r#"[ "$pending" = tea ] && sleep 0.03"#)], "--quiescence 1ms").passes();
    let forgets = r#"[ "$pending" = tea ] && { pending=; echo 'A_OUTPUT suspension=1'; continue; }"#;
    tested(MODEL, &[("output", forgets)], "--quiescence 1h --weight wait=0").fails("missing");
    tested(MODEL, &[("output", "pending=${pending:+click}")], "").fails("unexpected");
}

#[test]
fn a_model_with_timers_is_judged_by_the_clock() {
    let timed = |length: &str| {
        let machine = format!("timer t = {length}; state Idle {{ on coin {{ start t; goto Paid; }} }}");
        format!(
            "input coin; output tea; machine M within 100ms {{ {machine} state Paid {{ on t {{ emit tea; end Served; }} }} }}"
        )
    };
    let brews = r#"[ "$paid" ] && { sleep 0.04; pending=tea paid=; }"#;
    let folder = Folder::new();
    let link = format!(
        "--to 'torx:sh {}' --steps 2 --strategy random",
        folder.file("adapter.sh", adapter(&[("output", brews)]))
    );
    run_text(&timed("5s +- 5s"), &link).passes();
    tested(&timed("1h"), &[("output", brews)], "").fails("early");
    tested(&timed("50ms"), &[], "").fails("missing");
}

#[test]
fn labels_get_their_marks_if_the_adapter_wants_them() {
    for (strip, refusal) in [("#\\?", "A_INPUT_ERROR"), ("%\\?", "A_ERROR ParseErrorEvent")] {
        let input = format!(
            r#"[ "${{label{strip}}}" = "$label" ] && {{ echo {refusal}; continue; }}; label=${{label{strip}}}"#
        );
        tested(MODEL, &[("input", &input), ("output", "pending=${pending:+!$pending}")], "").passes();
    }
}

#[test]
fn an_output_may_come_in_place_of_the_input() {
    // After a ring, `kick` is not specified, so it must not be sent after all.
    let model = MODEL.replace("output tea;", "output tea; output ring;").replace("on kick {}", "on kick { emit click; } may { emit ring; goto Rung; } } state Rung { on press { emit tea; end Served; }");
    let rings = r#"[ "$paid" = 1 ] && { paid=2; echo 'A_OUTPUT event=ring'; continue; }; [ $label = kick ] && exit 1"#;
    let passed = tested(&model, &[("input", rings)], "").passes();
    assert_eq!(passed.json["unjudged"], serde_json::json!({}));
    tested(MODEL, &[("input", "echo 'A_OUTPUT event=tea'; continue")], "").fails("unexpected");
}

#[test]
fn the_input_that_was_applied_is_the_one_that_counts() {
    tested(MODEL, &[("input", "[ $label = kick ] && label=press")], "").passes();
    let refuses = "[ $label = kick ] && { echo A_INPUT_ERROR; continue; }";
    assert!(tested(MODEL, &[("input", refuses)], "").expect(3, "refused").json["outputs"].as_u64() > Some(5));
}

#[test]
fn a_session_that_is_over_gets_a_new_adapter() {
    let model =
        MODEL.replace("end Served;", "goto Empty;").replace("state Paid", "state Empty {} state Paid");
    let once = r#"[ "$pending" = tea ] && served=1"#;
    let hooks = [("output", once), ("input", r#"[ "$served" ] && exit 1"#)];
    tested(&model, &hooks, "--quiescence 2ms").passes();
}

#[test]
fn trouble_in_the_adapter_is_no_verdict_on_the_device() {
    for (hook, code, words) in [
        (
            "output",
            "echo 'A_ERROR the cable is out'; continue",
            "the adapter reported `A_ERROR the cable is out`",
        ),
        ("input", "echo A_INPUT_ERROR; continue", "answered `A_INPUT_ERROR` to `C_INPUT event="),
        ("output", "echo out of memory >&2; exit 3", "the adapter exited with status 3"),
        ("output", "echo A_QUIT; continue", "out of turn"),
        ("kind", "echo ready; continue", "its last line, `ready`, is no answer"),
        ("kind", "yes", "its last line, `y`, is no answer"),
        ("kind", "cat /dev/zero", "beyond the limit of 128 KiB"),
    ] {
        let patience = if words.contains("no answer") { "--startup 500ms" } else { "" };
        tested(MODEL, &[(hook, code)], patience).expect(3, words);
    }
    outcome("run echo --to torx:cat").expect(2, "an adapter takes labels");
}
