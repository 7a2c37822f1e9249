//! Secrets stay out of all that is written, and a trace can still be judged, replayed and shrunk.

use deltick::capture::write_pcapng;
use deltick::explorer::Graph;
use deltick::report::Verdict;
use deltick::sim::{Behaviour, Player};
use deltick::trace::{Reader, Recording, write_json_lines};

use crate::rig::*;
use crate::shelf::*;

const CARD: &str = "4111222233334444";
const PIN: u32 = 739_154;

/// `slip` and `wrong_pin` are what the terminal answers.
fn terminal(slip: &str, wrong_pin: &str, outputs: &str) -> Graph {
    let text = format!(
        r#"secret const CARD = "{CARD}";
        const PIN = {PIN};
        key id: u32;
        input Card(secret pan: text in 16..=16, amount: u16) = [1, id, amount, pan];
        input Pin(secret pin: u32) = [2, id, pin];
        output Slip(card: text in 16..=16, amount: u32) = [0x81, id, amount, card];
        output Refused(code: u32, why: text in 0..=40) = [0x82, id, code, why];
        {outputs}
        machine Terminal within 20ms {{
            var card: text in 16..=16; var price: u16;
            state Idle {{
                on Card(pan, amount) if pan == CARD {{ card = pan; price = amount; goto Held; }}
                on Card {{ emit Refused(1, _); end Unknown; }}
            }}
            state Held {{ on Pin(pin) {{ if pin == PIN {{ emit {slip}; end Paid; }} emit {wrong_pin}; end Wrong; }} }}
        }}"#
    );
    model(&text, &[])
}

fn correct() -> Graph {
    terminal("Slip(card, price)", "Refused(2, _)", "")
}

/// Every file on the shelf, each trace's exports, and `texts`.
#[track_caller]
fn assert_no_secret(shelf: &Shelf, texts: &[String]) {
    let mut all: Vec<Vec<u8>> = texts.iter().map(|it| it.clone().into_bytes()).collect();
    for entry in std::fs::read_dir(shelf.folder.path()).unwrap() {
        let (path, mut exports) = (entry.unwrap().path(), Vec::new());
        let model = Reader::open(&path).unwrap().header.model.compile().unwrap();
        write_json_lines(&mut Reader::open(&path).unwrap(), &model, &mut exports).unwrap();
        write_pcapng(&mut Reader::open(&path).unwrap(), &model, &mut exports).unwrap();
        all.extend([exports, std::fs::read(path).unwrap()]);
    }
    let raw = [CARD.as_bytes()[..8].to_vec(), CARD.as_bytes()[8..].to_vec(), PIN.to_be_bytes().to_vec()];
    let spaced = |bytes: &Vec<u8>| bytes.iter().map(|it| format!("{it:02x}")).collect::<Vec<_>>().join(" ");
    let written = raw
        .iter()
        .flat_map(|it| [hex::encode(it), spaced(it)])
        .chain([PIN.to_string()])
        .map(String::into_bytes);
    for secret in written.chain(raw.clone()) {
        let holder = all.iter().find(|it| it.windows(secret.len()).any(|it| it == secret));
        assert!(
            holder.is_none(),
            "{} is in {:.3000}",
            secret.escape_ascii(),
            holder.unwrap().escape_ascii().to_string()
        );
    }
}

#[test]
fn a_trace_without_its_secrets_is_judged_and_replayed_alike() {
    let (graph, shelf) = (correct(), Shelf::new(Recording::Full));
    let first = shelf.run(
        &graph,
        &deltick::jobs::Options { steps: Some(600), ..options(4, ms(500), 1) },
        played(&graph, 1),
    );
    assert_passes(&first);
    assert_no_secret(&shelf, &[serde_json::to_string(&first).unwrap()]);
    let trace = &shelf.archive.full_traces()[0];
    let stand_ins =
        Graph::new(Reader::open(trace).unwrap().header.model.compile().unwrap(), graph.quiescence);
    for again in [judge(&graph, trace), judge(&stand_ins, trace), replay(&graph, trace, played(&graph, 2))] {
        assert_passes(&again.summary);
        assert_eq!(again.summary.outcomes, first.outcomes);
    }
}

#[test]
fn a_secret_that_the_device_lets_slip_is_hidden_too() {
    let dump = "output Dump(card: text in 16..=16) = [0x99, id, card];";
    for (slip, wrong_pin, outputs) in [
        ("Slip(card, PIN)", "Refused(2, _)", ""),
        ("Slip(\"0000\" + card.slice(4, 12), price)", "Refused(2, _)", ""),
        ("Slip(card, price)", "Refused(3, \"card \" + card)", ""),
        ("Dump(card)", "Refused(2, _)", dump),
    ] {
        let (graph, faulty, shelf) =
            (correct(), terminal(slip, wrong_pin, outputs), Shelf::new(Recording::Full));
        let summary = shelf.run(&graph, &options(4, ms(500), 1), played(&faulty, 1));
        let trace = trace_of(&summary);
        let (judged, replayed) = (judge(&graph, &trace), replay(&graph, &trace, played(&faulty, 2)));
        assert_eq!((judged.reproduced, replayed.reproduced), (Some(true), Some(true)), "{judged}{replayed}");
        let shrunk = shelf.shrink(&graph, &trace, played(&faulty, 3));
        assert_eq!(shrunk.size.inputs, 2, "{shrunk}");
        let json = serde_json::json!([summary, judged, replayed, shrunk]).to_string();
        assert_no_secret(&shelf, &[json, shrunk.to_string(), summary.to_string()]);
    }
}

#[test]
fn a_secret_in_a_field_that_the_model_leaves_free_is_hidden() {
    let (graph, shelf) = (correct(), Shelf::new(Recording::Full));
    let chatty = terminal("Slip(card, price)", "Refused(2, \"card \" + card)", "");
    assert_passes(&shelf.run(
        &graph,
        &deltick::jobs::Options { steps: Some(300), ..options(4, ms(500), 1) },
        played(&chatty, 1),
    ));
    assert_no_secret(&shelf, &[]);
}

#[test]
fn guessed_values_fail_no_device() {
    let model = |answer: &str| {
        let text = format!(
            "key id: u32; input Ask(secret n: u32) = [1, id, n]; output Tell(mixed: u32) = [2, id, mixed];
            machine M within 20ms {{ state S {{ on Ask(n) {{ emit Tell({answer}); }} }} }}"
        );
        crate::rig::model(&text, &[])
    };
    let (graph, shelf) = (model("n ^ 0x55"), Shelf::new(Recording::Full));
    assert_passes(&shelf.run(
        &graph,
        &deltick::jobs::Options { steps: Some(100), ..options(4, ms(500), 1) },
        played(&graph, 1),
    ));
    let judged = judge(&graph, &shelf.archive.full_traces()[0]).summary;
    assert!(judged.verdict == Verdict::Inconclusive && judged.unjudged["secret"] > 0, "{judged}");
}

#[test]
fn a_deadline_is_judged_without_the_secrets() {
    let (graph, shelf) = (correct(), Shelf::new(Recording::Full));
    let slow = Player::new(&graph, Behaviour { service: ms(60), ..Behaviour::default() });
    assert_eq!(first_kind(&shelf.run(&graph, &options(1, ms(500), 1), direct(slow))), "late");
    assert_eq!(first_kind(&judge(&graph, &shelf.archive.full_traces()[0]).summary), "late");
}
