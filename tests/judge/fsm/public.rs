//! Learned models of real devices.

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::fsm::{Mealy, Word};
use deltick::generate::Expanded;
use deltick::lang::{self, Overrides, Spec};

use super::checker::lets_a_fault_pass;
use super::complete::{any_fault_passes, suites};
use crate::shared::shared;

fn load(name: &str) -> Option<Mealy> {
    let spec = Spec::find(&shared(&format!("models/{name}"))?).unwrap();
    let graph = Graph::new(lang::compile(&spec, &Overrides::default()).unwrap(), DEFAULT_QUIESCENCE);
    Some(Expanded::new(&graph, 100).unwrap().machine.minimal().machine)
}

fn size(tests: &[Word]) -> usize {
    tests.iter().map(|test| test.len() + 1).sum()
}

#[test]
fn suites_without_extra_states_are_complete_and_smaller_than_other_tools_make() {
    for (name, theirs) in [
        ("emv-bankcard/Rabo_learnresult_MAESTRO_fix.dot", 377),
        ("mqtt/mosquitto__two_client_will_retain.dot", 1210),
        ("edentifier2/learnresult_old_500_10-15_fix.dot", 2937),
    ] {
        let Some(model) = load(name) else { return };
        let tests = suites(&model, 0, 0).swap_remove(2);
        assert!(size(&tests) <= theirs, "{name}: {}", size(&tests));
        assert!(!lets_a_fault_pass(&model, &tests, model.states()), "{name}");
    }
}

/// One transition leads to a copy of its target, and one transition of the copy goes astray.
#[test]
fn every_wrong_copy_of_a_state_is_killed() {
    let Some(model) = load("emv-bankcard/ASN_learnresult_SecureCode Aut_fix.dot") else { return };
    let mut devices = Vec::new();
    for (state, (input, target)) in
        model.state_ids().flat_map(|it| model.moves(it).map(move |step| (it, step)))
    {
        let mut device = model.clone();
        let (copy, step) = (device.add_state(), |state, input| model.step(state, input).unwrap());
        model.input_ids().for_each(|it| device.set(copy, it, step(target, it).0, step(target, it).1));
        device.set(state, input, step(state, input).0, copy);
        for (wrong, next) in model.input_ids().flat_map(|it| (0..=copy).map(move |next| (it, next))) {
            devices.push(device.clone());
            devices.last_mut().unwrap().set(copy, wrong, step(target, wrong).0, next);
        }
    }
    assert!(!any_fault_passes(&model, &suites(&model, 1, 0)[2], &devices));
    assert!(any_fault_passes(&model, &suites(&model, 0, 0)[2], &devices));
}
