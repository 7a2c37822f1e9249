use std::collections::{HashSet, VecDeque};

use deltick::fsm::{Access, Mealy, PartitionedTour, SplittingTree, Word, transition_tour};
use fastrand::Rng;

use super::{distance, random_machine};

fn machines(most_states: u32) -> impl Iterator<Item = Mealy> {
    (0..150).map(move |seed| {
        let rng = &mut Rng::with_seed(seed);
        let states = rng.u32(1..=most_states);
        random_machine(rng, states, 2, 2, [0.0, 0.2][seed as usize % 2]).minimal().machine
    })
}

/// The fewest inputs, and resets between tests, that take every transition.
fn shortest_tour(machine: &Mealy, resets: bool) -> Option<usize> {
    let (mut seen, mut open) = (HashSet::new(), VecDeque::from([(0, 0u32, 0)]));
    while let Some((state, taken, length)) = open.pop_front() {
        if taken.count_ones() as usize == machine.transitions() {
            return Some(length);
        }
        let steps = machine.moves(state).map(|(input, next)| (next, taken | 1 << machine.slot(state, input)));
        let fresh = steps.chain(resets.then_some((0, taken))).filter(|&step| seen.insert(step));
        open.extend(fresh.map(|(state, taken)| (state, taken, length + 1)));
    }
    None
}

#[test]
fn the_transition_tour_is_the_shortest() {
    for (machine, resets) in machines(6).flat_map(|it| [(it.clone(), true), (it, false)]) {
        let tests = transition_tour(&machine, resets).ok();
        let size =
            |tests: &Vec<Word>| tests.iter().map(|test| test.len() + 1).sum::<usize>().saturating_sub(1);
        assert_eq!(tests.as_ref().map(size), shortest_tour(&machine, resets), "{machine:?}");
        let Some(tests) = tests else { continue };
        let steps =
            tests.iter().flat_map(|test| (0..test.len()).map(|at| (machine.after(0, &test[..at]), test[at])));
        assert_eq!(steps.collect::<HashSet<_>>().len(), machine.transitions());
        assert!(resets || tests.len() <= 1);
    }
}

#[test]
fn each_part_takes_its_transition_and_tells_the_target_from_all_other_states() {
    for machine in machines(8) {
        let tour = PartitionedTour::new(&machine, &SplittingTree::new(&machine, 0), true).unwrap();
        let (parts, access) = (tour.parts().collect::<Vec<_>>(), Access::new(&machine));
        for (state, (input, next)) in
            machine.state_ids().flat_map(|it| machine.moves(it).map(move |step| (it, step)))
        {
            let start = [access.to(state).unwrap(), vec![input]].concat();
            let own = parts.iter().filter(|part| (part.state, part.input) == (state, input));
            let checks: Vec<_> = own.map(|part| part.word.strip_prefix(&start[..]).unwrap()).collect();
            assert_eq!(checks.len() == 1, tour.without_uio().all(|it| it != next));
            for other in machine.state_ids() {
                let is_told = checks.iter().any(|check| machine.tells_apart(next, other, check).is_some());
                assert_eq!(is_told, distance((&machine, next), (&machine, other), false).is_some());
            }
        }
    }
}

#[test]
fn without_resets_the_parts_follow_each_other() {
    let mut synchronised = 0;
    for machine in machines(8) {
        let tree = SplittingTree::new(&machine, 0);
        let tour = match PartitionedTour::new(&machine, &tree, false) {
            Ok(tour) => tour,
            Err(stuck) => {
                assert_eq!(Access::from(&machine, stuck.0).depth(0), None);
                continue;
            }
        };
        let mut state = 0;
        for (part, plain) in tour.parts().zip(PartitionedTour::new(&machine, &tree, true).unwrap().parts()) {
            let back = part.word.strip_suffix(&plain.word[..]).unwrap();
            let mut origins = machine.state_ids().filter(|&it| tour.is_synchronised || it == state);
            assert!(origins.all(|origin| machine.after(origin, back) == Some(0)), "{machine:?}");
            state = machine.after(state, &part.word).unwrap();
        }
        synchronised += usize::from(tour.is_synchronised && machine.states() > 2);
    }
    assert!(synchronised > 10);
}
