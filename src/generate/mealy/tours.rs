//! PHACT's three methods.

use fastrand::Rng;

use super::Subject;
use crate::fsm::{self, Access, NoWayBack, PartitionedTour, SplittingTree};
use crate::generate::{Error, Request, Sink};

const RANDOM_TESTS: u32 = 100;
const SHORTEST_RANDOM_TEST: usize = 20;

const FINDS_TOUR: &str = "Each transition is taken, so a device whose transitions all lead to the right states, but \
                          of which some give wrong outputs, is found.";
const FINDS_PARTS: &str = "Each transition is taken and its target is checked, so all that a tour finds is found, \
                           and most wrong targets. A state that the model lacks may escape.";

pub fn transition_tour(subject: &Subject<'_>, out: &mut Sink<'_>) -> Result<(), Error> {
    let tests =
        fsm::transition_tour(&subject.machine, subject.resets).map_err(|it| subject.needs_resets(it))?;
    let mut pen = subject.begin("tour", FINDS_TOUR.to_owned(), out)?;
    tests.iter().try_for_each(|word| pen.test("", word))
}

pub fn partitioned_tour(subject: &Subject<'_>, request: &Request, out: &mut Sink<'_>) -> Result<(), Error> {
    let tree = SplittingTree::with(&subject.machine, &subject.separators()?, request.seed);
    let tour = PartitionedTour::new(&subject.machine, &tree, subject.resets)
        .map_err(|it| subject.needs_resets(it))?;
    let mut pen = subject.begin("partitioned-tour", FINDS_PARTS.to_owned(), out)?;
    if !subject.resets && !tour.is_synchronised {
        let note = "no synchronising sequence was found, so each test goes to the start from where the last one \
                    should have ended";
        pen.out.note(note.to_owned());
    }
    for state in tour.without_uio() {
        let state = subject.show_state(state);
        pen.out.note(format!("no UIO sequence was found for `{state}`, so several tests check it together"));
    }
    let states: Vec<String> = subject.machine.state_ids().map(|state| subject.show_state(state)).collect();
    let inputs: Vec<String> =
        subject.machine.input_ids().map(|input| subject.expanded.show_input(input)).collect();
    tour.parts().try_for_each(|part| {
        pen.test(&format!("{} in {}", inputs[part.input as usize], states[part.state as usize]), &part.word)
    })
}

pub fn random(subject: &Subject<'_>, request: &Request, out: &mut Sink<'_>) -> Result<(), Error> {
    let (machine, access) = (&subject.machine, Access::new(&subject.machine));
    let depth = machine.state_ids().filter_map(|state| access.depth(state)).max().unwrap_or(0);
    let length = request.length.map_or(SHORTEST_RANDOM_TEST.max(4 * depth), |length| length as usize);
    let mut pen = subject.begin("random", "No fault is sure to be found.".to_owned(), out)?;
    let (mut rng, mut state) = (Rng::with_seed(request.seed), 0);
    for _ in 0..request.mealy.tests.unwrap_or(RANDOM_TESTS) {
        let word = fsm::random_walk(machine, state, length, &mut rng);
        if word.is_empty() {
            break;
        }
        state = machine.after(state, &word).filter(|_| !subject.resets).unwrap_or(0);
        pen.test("", &word)?;
    }
    Ok(())
}

impl Subject<'_> {
    fn needs_resets(&self, NoWayBack(state): NoWayBack) -> Error {
        let state = self.show_state(state);
        Error::Unsuited(format!(
            "no inputs lead back from `{state}`, so this tour needs resets; leave out `--no-reset`"
        ))
    }
}
