use std::collections::HashSet;
use std::convert::Infallible;

use deltick::fsm::{Convergence, Input, Mealy, Separators, SplittingTree, Traversal, Word};
use fastrand::Rng;

use super::checker::lets_a_fault_pass;
use super::{distance, random_machine};

/// The suites of every method that suits the machine: HSI, convergence without and with searching, and Wp.
pub fn suites(minimal: &Mealy, extra_states: usize, seed: u64) -> Vec<Vec<Word>> {
    let separators = Separators::new(minimal);
    let tree = SplittingTree::with(minimal, &separators, seed);
    let hsi = Traversal::hsi(minimal, &separators, &tree, extra_states);
    let mut suites = vec![collect(|emit| hsi.tests(emit))];
    if let Some(mut convergence) = Convergence::new(&hsi) {
        for effort in [0.0, 0.03] {
            convergence.effort = effort;
            suites.push(collect(|emit| convergence.tests(&tree, seed, emit)));
        }
    }
    suites.extend(hsi.wp().map(|wp| collect(|emit| wp.tests(emit))));
    assert_eq!(suites.len(), if separators.all_separable() { 4 } else { 1 });
    suites
}

type Emit<'a> = &'a mut dyn FnMut(&[Input]) -> Result<(), Infallible>;

fn collect(method: impl FnOnce(Emit<'_>) -> Result<(), Infallible>) -> Vec<Word> {
    let mut tests = Vec::new();
    let Ok(()) = method(&mut |test| {
        tests.push(test.to_vec());
        Ok(())
    });
    tests.sort();
    assert!(tests.windows(2).all(|pair| !pair[1].starts_with(&pair[0])), "a test is a prefix of another");
    tests
}

/// Every machine of this size with two inputs and two outputs. With `gaps`, the partial ones too.
fn all_machines(states: u32, gaps: bool) -> impl Iterator<Item = Mealy> {
    let choices = 2 * states + u32::from(gaps);
    (0..choices.pow(2 * states)).map(move |mut code| {
        let mut machine = Mealy::new(2);
        (0..states).for_each(|_| _ = machine.add_state());
        for slot in 0..2 * states {
            if code % choices < 2 * states {
                machine.set(slot / 2, slot % 2, code % choices % 2, code % choices / 2);
            }
            code /= choices;
        }
        machine
    })
}

fn passes(model: &Mealy, device: &Mealy, tests: &[Word]) -> bool {
    tests.iter().all(|test| {
        let step = |(a, b), &input| {
            let (expected, got) = (model.step(a, input).unwrap(), device.step(b, input).unwrap());
            (expected.0 == got.0).then_some((expected.1, got.1))
        };
        test.iter().try_fold((0, 0), step).is_some()
    })
}

pub fn any_fault_passes(model: &Mealy, tests: &[Word], devices: &[Mealy]) -> bool {
    devices.iter().any(|it| passes(model, it, tests) && distance((model, 0), (it, 0), false).is_some())
}

/// Each behaviour once. Smaller machines are among them, as those with states that are equivalent or out of reach.
fn all_minimal(states: u32, gaps: bool) -> Vec<Mealy> {
    let mut seen = HashSet::new();
    all_machines(states, gaps).map(|it| it.minimal().machine).filter(|it| seen.insert(it.clone())).collect()
}

#[test]
fn every_faulty_device_of_three_states_is_killed_for_every_model_of_two() {
    let devices = all_minimal(3, false);
    for model in all_minimal(2, true) {
        for tests in suites(&model, 3 - model.states(), 1) {
            assert!(!any_fault_passes(&model, &tests, &devices), "{model:?} {tests:?}");
        }
    }
}

#[test]
fn the_checker_agrees_with_trying_every_device() {
    let (devices, rng, mut verdicts) = (all_minimal(3, false), &mut Rng::with_seed(1), [0; 2]);
    for seed in 0..120 {
        let model = random_machine(rng, 3, 2, 2, [0.0, 0.2][seed % 2]).minimal().machine;
        let mut tests = suites(&model, 3 - model.states(), 1).swap_remove(0);
        for test in tests.iter_mut().filter(|_| rng.u8(..4) == 0) {
            test.pop();
        }
        let is_incomplete = any_fault_passes(&model, &tests, &devices);
        assert_eq!(lets_a_fault_pass(&model, &tests, 3), is_incomplete, "{model:?} {tests:?}");
        verdicts[usize::from(is_incomplete)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 20), "{verdicts:?}");
}

/// The model as it is given need not be minimal, and the bound counts from its minimal form. Protocols ignore many
/// inputs, so some machines get silent loops.
fn check_random_models(
    seeds: std::ops::Range<u64>,
    extra_states: usize,
    most_states: u32,
    most_inputs: usize,
) {
    for seed in seeds {
        let rng = &mut Rng::with_seed(seed);
        let (states, inputs, outputs) = (rng.u32(1..=most_states), rng.usize(2..=most_inputs), rng.u32(2..4));
        let (mut model, loops) =
            (random_machine(rng, states, inputs, outputs, [0.0, 0.0, 0.15][seed as usize % 3]), rng.f64());
        for state in model.state_ids() {
            model
                .input_ids()
                .filter(|_| rng.f64() < loops - 0.4)
                .for_each(|input| model.set(state, input, 0, state));
        }
        let minimal = model.minimal().machine;
        if minimal.states() > 4 - extra_states && !Separators::new(&minimal).all_separable() {
            continue;
        }
        for tests in suites(&minimal, extra_states, seed) {
            assert!(
                !lets_a_fault_pass(&model, &tests, minimal.states() + extra_states),
                "seed {seed}: {tests:?}"
            );
        }
    }
}

#[test]
fn no_device_with_as_many_states_escapes() {
    check_random_models(0..80, 0, 14, 4);
}

#[test]
fn no_device_with_one_extra_state_escapes() {
    check_random_models(0..100, 1, 9, 3);
}

#[test]
fn no_device_with_two_extra_states_escapes() {
    check_random_models(0..60, 2, 4, 2);
}

#[test]
#[ignore = "takes a minute"]
fn no_device_escapes_on_many_more_models() {
    check_random_models(1000..2000, 0, 30, 4);
    check_random_models(1000..3000, 1, 12, 3);
    check_random_models(1000..2000, 2, 5, 2);
    check_random_models(1000..1050, 3, 3, 2);
}
