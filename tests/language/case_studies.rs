//! What `verify` finds in the models of the case studies.

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::lang::{self, Overrides, Spec};
use deltick::verify::{self, Answer, Options, Question};

/// The kind of each question that is not proved, with the cause and the moves that refute it.
fn refuted(name: &str, constants: &[(&str, &str)]) -> Vec<(&'static str, String, Vec<String>)> {
    let constants = constants.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let overrides = Overrides { constants, ..Overrides::default() };
    let model = lang::compile(&Spec::find(name.as_ref()).unwrap(), &overrides).unwrap();
    let graph = Graph::plain(model, DEFAULT_QUIESCENCE);
    let findings = verify::verify(&graph, &Question::all(&graph.model), &Options::default(), |_| true);
    let tell = |(question, answer): (Question, Answer)| match answer {
        Answer::Proved { .. } => None,
        Answer::Refuted(witness) => {
            let moves = witness.steps.iter().filter_map(|it| Some(it.label.as_ref()?.show(&graph.model)));
            Some((question.kind(), witness.fault.message.clone(), moves.collect()))
        }
        unknown => panic!("{question:?}: {unknown:?}"),
    };
    findings.answers.into_iter().filter_map(tell).collect()
}

#[track_caller]
fn assert_money_goes_astray(constants: &[(&str, &str)], loss: &str) {
    let found = refuted("purse", constants);
    let [("invariant", _, moves)] = &found[..] else { panic!("{found:?}") };
    assert_eq!(Vec::from_iter(moves.iter().filter_map(|it| it.split_once("Lost").map(|it| it.1))), [loss]);
}

#[test]
fn one_lost_message_loses_money() {
    assert_money_goes_astray(&[], "(Certificate)");
    assert_eq!(refuted("purse", &[("LOSSES", "0")]), []);
}

#[test]
fn the_repaired_purse_keeps_the_money_if_the_box_counts_each_certificate_once() {
    assert_eq!(refuted("purse", &[("REPAIRED", "true")]), []);
    assert_eq!(refuted("purse", &[("REPAIRED", "true"), ("LOSSES", "3")]), []);
    assert_money_goes_astray(&[("REPAIRED", "true"), ("COUNTS_ONCE", "false")], "(Receipt)");
}

#[test]
fn the_pgm_senders_counter_overflows_at_its_last_packet() {
    let found = refuted("pgm", &[]);
    let [("errors", cause, moves)] = &found[..] else { panic!("{found:?}") };
    assert_eq!(cause, "the value 21 does not fit in 1..=20");
    assert_eq!(moves.iter().filter(|it| it.contains("ODATA")).count(), 20, "{moves:?}");
}
