//! Mutants, and the scores that they give.

use deltick::explorer::Graph;
use deltick::generate::{self, Request};
use deltick::jobs::{Control, Mutation, Options};
use deltick::mutate::{self, Kind};
use deltick::report::{Fate, Score};
use deltick::sim::{Behaviour, Player};
use deltick::strategy;

use crate::rig::*;
use crate::strategy::lock;

const LAMP: &str = "input Set(level: u8 in 0..=5) = [1, level]; input Ask = [2];
    output Is(level: u8) = [1, level]; output Off = [2];
    machine Lamp within 10ms {
        var level: u8 in 0..=5;
        timer dim = 300ms +- 10%;
        state Dark { on Set(n) if n > 0 { level = n; start dim; goto Lit; } on Set {} on Ask { emit Off; } }
        state Lit {
            on Set(n) if n >= 0 { level = n; }
            on Ask { emit Is(level); }
            on dim { emit Off; level = 0; goto Dark; }
        }
    }";

fn scored(graph: &Graph, steps: u64, strategy: strategy::Kind) -> Score {
    let options = Options { steps: Some(steps), strategy: Some(strategy), ..Options::default() };
    Mutation::new(graph, &options).on_the_fly(&Control::default()).unwrap()
}

fn fate(score: &Score, place: &str, change: &str) -> Fate {
    let found = score.mutants.iter().find(|it| it.name.contains(place) && it.change == change);
    found.and_then(|it| it.fate).unwrap_or_else(|| panic!("no {change} in {:#?}", score.mutants))
}

#[test]
fn every_kind_is_made_and_each_mutant_is_caught_or_proved_equivalent() {
    let score = scored(&model(LAMP, &[]), 3000, strategy::Kind::Guided);
    assert_eq!((score.kinds.len(), score.score), (7, Some(1.0)), "{score}");
    assert_eq!(fate(&score, "Lit.Set", "the guard always holds"), Fate::Equivalent);
    assert_eq!(fate(&score, "Lit.Set", "the guard has `>` for `>=`"), Fate::Caught);
    // The level is set again before it is next shown.
    assert_eq!(fate(&score, "Lit.dim", "does not set `level`"), Fate::Equivalent);
    assert_eq!(fate(&score, "Dark.Set", "lets `dim` run half as long"), Fate::Caught);
}

#[test]
fn a_mutant_that_was_not_reached_survives_with_its_line_and_is_not_called_equivalent() {
    let score = scored(&model(LAMP, &[("wait", "0")]), 200, strategy::Kind::Guided);
    assert_eq!(fate(&score, "Dark.Set", "lets `dim` run over twice as long"), Fate::Survived);
    let survivor = score.survivors.iter().find(|it| it.name == "output.Lit.dim.1").unwrap();
    assert_eq!(
        (&survivor.at[..], &survivor.source[..]),
        ("model.tick:10", "on dim { emit Off; level = 0; goto Dark; }")
    );
}

#[test]
fn each_mutant_that_is_held_equivalent_passes() {
    let graph = model(LAMP, &[]);
    let all = mutate::mutants(&graph.model).into_iter();
    let played = all.map(|it| Graph::new(it.applied_to(&graph.model), graph.quiescence));
    let equivalent: Vec<Graph> = played.filter(|it| mutate::is_equivalent(it, &graph)).collect();
    assert_eq!(equivalent.len(), 4);
    for mutant in &equivalent {
        let options = Options { steps: Some(3000), ..options(1, ms(600_000), 1) };
        assert_passes(&run(&graph, &options, direct(Player::new(mutant, Behaviour::default()))));
    }
}

#[test]
fn the_guided_strategy_outscores_chance_on_an_imported_machine() {
    let graph = lock(&[], Some("RESET"));
    let caught = |strategy| {
        let options = Options { steps: Some(600), strategy: Some(strategy), ..Options::default() };
        let mut mutation = Mutation::new(&graph, &options);
        mutation.mutants.retain(|it| it.change.starts_with("sends"));
        mutation.on_the_fly(&Control::default()).unwrap().counts.caught
    };
    assert_eq!(caught(strategy::Kind::Guided), graph.model.machine.transitions.len());
    assert!(caught(strategy::Kind::Random) < 10);
}

#[test]
fn names_are_unique_and_outlast_a_change_to_another_handler() {
    let named = |text: &str| {
        let all = mutate::mutants(&model(text, &[]).model).into_iter().filter(|it| it.name.contains(".Lit."));
        all.filter(|it| it.kind != Kind::Extra).map(|it| (it.name, it.change)).collect::<Vec<_>>()
    };
    let before = named(LAMP);
    assert_eq!(before, named(&LAMP.replace("on Set {}", "\non Set { emit Off; }")));
    assert_eq!(before.iter().map(|it| &it.0).collect::<std::collections::HashSet<_>>().len(), before.len());
}

#[test]
fn every_mutant_of_the_built_in_models_compiles() {
    for name in ["payment-box", "conference", "card-reader"] {
        let graph = built_in(name, &[]);
        for mutant in mutate::mutants(&graph.model) {
            let played = Graph::new(mutant.applied_to(&graph.model), graph.quiescence);
            assert!(!played.nodes.is_empty(), "{}", mutant.name);
        }
    }
}

#[test]
fn a_secret_constant_is_not_shown() {
    let text = "secret const PIN = 4711; input Try(pin: u16) = [1, pin]; output Yes = [1];
        machine M { state S { on Try(pin) if pin == PIN { emit Yes; } on Try {} } }";
    let json = serde_json::to_string(&scored(&model(text, &[]), 2, strategy::Kind::Guided)).unwrap();
    assert!(json.contains("one too high") && !json.contains("471"), "{json}");
}

#[test]
fn only_a_suite_for_an_extra_state_catches_every_extra_state() {
    let graph = lock(&[], Some("RESET"));
    let score = |extra_states| {
        let suite = generate::suite(&graph, &Request { extra_states, ..Request::default() }).unwrap();
        let mut mutation = Mutation::new(&graph, &Options::default());
        mutation.mutants.retain(|it| it.kind == Kind::Extra);
        mutation.of_suite(&suite, &Control::default()).unwrap().score.unwrap()
    };
    assert_eq!(score(Some(1)), 1.0);
    assert!(score(Some(0)) < 1.0);
}

#[test]
fn a_mutant_that_never_stops_talking_is_caught() {
    let text = "input Go = [1]; output Done = [1];
        machine M { state A { on Go { goto B; } } state B { when true { emit Done; goto A; } } }";
    let score = scored(&model(text, &[]), 200, strategy::Kind::Guided);
    assert_eq!(fate(&score, "B.when", "stays instead of going to A"), Fate::Caught);
}
