//! Every command on DOT and `.aut` models.

use crate::rig::{Outcome, Process, deltick, outcome};

const GATE: &str = "digraph {\n shut -> open [label=\"coin (1€) / click\"]\n shut -> shut [label=\"push / locked\"]\n \
                    open -> shut [label=\"push / whirr\"]\n open -> open [label=\"coin (1€) / refund\"]\n}";
const ROOMY: &str = "--quiescence 2s --weight wait=0 --steps 200";

/// A folder with the gate, and with one that says something else when it is pushed open.
fn gates() -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("gate.dot"), GATE).unwrap();
    std::fs::write(folder.path().join("faulty.dot"), GATE.replace("whirr", "clunk")).unwrap();
    let path = folder.path().to_str().unwrap().to_owned();
    (folder, path)
}

fn played(model: &str) -> String {
    format!("--to 'exec:{} sim {model} --listen stdio --reset RESET'", env!("CARGO_BIN_EXE_deltick"))
}

#[test]
fn a_failure_is_found_replayed_shrunk_judged_and_reported_without_the_file() {
    let (_folder, at) = gates();
    let (good, bad) = (played(&format!("{at}/good.dot")), played(&format!("{at}/faulty.dot")));
    std::fs::copy(format!("{at}/gate.dot"), format!("{at}/good.dot")).unwrap();
    outcome(&format!("run {at}/gate.dot {good} --reset RESET {ROOMY}")).passes();
    outcome(&format!("run {at}/gate.dot {bad} --reset RESET {ROOMY} --out {at}/out"))
        .fails("unexpected")
        .expect(1, "\"clunk\" came where whirr was due")
        .expect(1, "gate.dot:4");
    std::fs::remove_file(format!("{at}/gate.dot")).unwrap();
    let trace = format!("{at}/out/failure-1.trace");
    outcome(&format!("judge {trace}")).fails("unexpected");
    outcome(&format!("judge {trace} --model {at}/faulty.dot")).passes();
    outcome(&format!("replay {trace} {bad}")).fails("unexpected");
    outcome(&format!("replay {trace} {good}")).passes();
    outcome(&format!("shrink {trace} {bad}")).expect(0, "to 2 inputs");
    outcome(&format!("report {at}/out")).expect(0, "report.html");
}

#[test]
fn labels_can_be_typed_at_the_prompt_and_used_in_a_campaign() {
    let (_folder, at) = gates();
    std::fs::write(format!("{at}/script"), "coin (1€)\nsend coin (1€)\npush\n").unwrap();
    let script = std::fs::File::open(format!("{at}/script")).unwrap();
    let stepped = deltick(&format!("step {at}/gate.dot")).stdin(script).output().unwrap();
    Outcome::from(stepped).expect(0, "heard refund").expect(0, "heard whirr");
    let campaign =
        "model = 'gate.dot'\nreset = 'RESET'\nsilent = 'refund'\nvirtual = true\nsteps = 100\nseed = [1, 2]";
    std::fs::write(format!("{at}/both.toml"), campaign).unwrap();
    outcome(&format!("campaign {at}/both.toml --out {at}/out")).expect(0, "pass 2");
}

#[test]
fn a_simulator_obeys_the_reset_on_a_socket() {
    let (_folder, at) = gates();
    let (_sim, link) = Process::serving(&mut deltick(&format!(
        "sim {at}/gate.dot --listen tcp://127.0.0.1:0 --reset RESET"
    )));
    let stream = std::net::TcpStream::connect(link.trim_start_matches("tcp://")).unwrap();
    std::io::Write::write_all(&mut &stream, "coin (1€)\r\nRESET\npush\n".as_bytes()).unwrap();
    let lines = std::io::BufRead::lines(std::io::BufReader::new(&stream));
    assert_eq!(Vec::from_iter(lines.take(2).flatten()), ["click", "locked"]);
}

#[test]
fn conforms_gives_a_shortest_difference_and_exports_conform() {
    let (_folder, at) = gates();
    let differs =
        outcome(&format!("conforms {at}/faulty.dot {at}/gate.dot --json")).expect(1, "does not conform");
    let found = &differs.json["counterexample"];
    assert_eq!(found["trace"], serde_json::json!(["?coin (1€)", "!click", "?push"]));
    assert!(found["observed"] == "!clunk" && found["allowed"][0] == "!whirr", "{found}");
    outcome(&format!("export {at}/gate.dot -o {at}/gate.aut.gz")).expect(0, "Wrote");
    outcome(&format!("conforms {at}/gate.aut.gz {at}/gate.dot --uioco")).expect(0, "by uioco");
    outcome(&format!("conforms {at}/gate.dot {at}/gate.aut.gz --silent nothing")).expect(2, "fits no label");
    outcome(&format!("export {at}/gate.dot -o {at}/gate.dot")).expect(2, "would overwrite");
    outcome("conforms echo echo").expect(3, "tried only at their boundaries");
}

#[test]
fn a_file_without_directions_is_checked_but_not_run() {
    let (_folder, at) = gates();
    std::fs::write(format!("{at}/plain.aut"), "des (0, 2, 2)\n(0, coin, 1)\n(1, tea, 0)\n").unwrap();
    let checked = outcome(&format!("check {at}/plain.aut --json")).expect(0, "nothing says whether `coin`");
    assert!(checked.json["states"] == 2 && checked.json["transitions"] == 2);
    outcome(&format!("run {at}/plain.aut")).expect(2, "--inputs");
    outcome(&format!("run {at}/plain.aut --inputs coin --virtual --steps 100")).passes();
}
