//! The verifier against the naive checker, in both directions.

use std::collections::BTreeMap;

use deltick::explorer::Graph;
use deltick::lang::{self, Overrides, Spec};
use deltick::space::{Limits, Space};
use deltick::time::Nanos;
use deltick::verify::{self, Answer, Method, Options, Question};

use super::naive;
use super::random::Sketch;

const STEPS: usize = 6;

/// Counts the answers by their kind.
fn compare(seed: u64, counts: &mut BTreeMap<String, usize>) {
    let sketch = Sketch::new(seed);
    let text = sketch.text();
    let model = lang::compile(&Spec::from_text("model.tick", &text), &Overrides::default());
    let graph = Graph::plain(
        model.unwrap_or_else(|errors| panic!("{text}{errors}")),
        Nanos::millis(naive::QUIESCENCE.into()),
    );
    let naive = [false, true].map(|watches| naive::check(&sketch, watches, STEPS));
    // With `all_states` the search comes before the intervals, so each gets to prove things.
    for all_states in [false, true] {
        let options = Options { all_states, threads: 1, ..Options::default() };
        let findings = verify::verify(&graph, &Question::all(&graph.model), &options, |_| true);
        assert_eq!(
            findings.searches[0].states,
            Space::new(&graph).explore(Limits::default()).len() as u64,
            "{text}"
        );
        for (question, answer) in &findings.answers {
            let name = question.name(&graph.model);
            let (found, is_whole) = &naive[usize::from(name == "P")];
            let (fewest, context) =
                (found.get(name.as_str()).copied(), || format!("seed {seed}, {name}: {answer:?}\n{text}"));
            let kind = match answer {
                Answer::Proved { method, needs_zones } => {
                    assert_eq!(fewest, None, "{}", context());
                    format!(
                        "{}{}",
                        if *method == Method::States { "states" } else { "intervals" },
                        if *needs_zones { " with zones" } else { "" }
                    )
                }
                Answer::Refuted(witness) => {
                    let steps = witness.steps.len() - 1;
                    if witness.round_from.is_some() {
                        assert!(fewest.is_some() || steps > STEPS && !is_whole, "{}", context());
                    } else if steps <= STEPS || *is_whole || fewest.is_some_and(|it| it <= STEPS) {
                        assert_eq!(fewest, Some(steps), "{}", context());
                    }
                    format!("refuted {name}")
                }
                Answer::Unknown { doubt, .. } => format!("unknown {name} {doubt:?}"),
            };
            *counts.entry(kind).or_default() += 1;
        }
    }
}

/// `DELTICK_MODELS` asks for more of them.
#[test]
fn answers_and_lengths_agree_on_random_models() {
    let (count, mut counts) =
        (std::env::var("DELTICK_MODELS").map_or(40, |it| it.parse().unwrap()), BTreeMap::new());
    (0..count).for_each(|seed| compare(seed, &mut counts));
    println!("{counts:#?}");
    let kinds = [
        "intervals",
        "states",
        "refuted errors",
        "refuted deadlock",
        "refuted time-lock",
        "refuted P",
        "refuted invariant-1",
    ];
    assert!(kinds.iter().all(|&kind| counts.contains_key(kind)), "{counts:?}");
    let unknown: usize = counts.iter().filter(|(kind, _)| kind.starts_with("unknown")).map(|it| it.1).sum();
    assert!(unknown * 200 <= counts.values().sum(), "{counts:?}");
}
