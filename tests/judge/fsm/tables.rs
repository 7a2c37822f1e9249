use deltick::fsm::{Access, Mealy, Separators, SplittingTree};
use fastrand::Rng;

use super::{distance, random_machine};

fn machines() -> impl Iterator<Item = Mealy> {
    (0..400).map(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let (states, inputs, outputs) = (rng.u32(1..14), rng.usize(1..4), rng.u32(1..4));
        random_machine(rng, states, inputs, outputs, [0.0, 0.25][seed as usize % 2])
    })
}

#[test]
fn minimising_merges_exactly_the_equivalent_states() {
    for machine in machines() {
        let (minimal, access) = (machine.minimal(), Access::new(&machine));
        assert_eq!(distance((&machine, 0), (&minimal.machine, 0), true), None);
        for &a in access.order() {
            assert_eq!(machine.after(0, &access.to(a).unwrap()), Some(a));
            for &b in access.order() {
                let equivalent = distance((&machine, a), (&machine, b), true).is_none();
                assert_eq!(minimal.class[a as usize] == minimal.class[b as usize], equivalent, "{machine:?}");
            }
        }
    }
}

#[test]
fn separators_are_shortest_and_identifiers_are_harmonised() {
    for machine in machines() {
        let (separators, tree) = (Separators::new(&machine), SplittingTree::new(&machine, 1));
        for (a, b) in machine.state_ids().flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let shortest = distance((&machine, a), (&machine, b), false);
            assert_eq!(separators.length(a, b), shortest, "{machine:?}");
            let word = separators.between(&machine, a, b);
            assert_eq!(word.and_then(|word| machine.tells_apart(a, b, &word)), shortest);
            assert_eq!(tree.between(&machine, a, b).is_some(), shortest.is_some(), "{machine:?}");
            assert!(tree.identifier(a).iter().all(|word| machine.after(a, word).is_some()));
        }
    }
}
