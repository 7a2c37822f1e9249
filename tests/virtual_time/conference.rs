//! The hand-written conference entity and its mutants, against the built-in model.

#[path = "../common/conference.rs"]
mod device;

use deltick::explorer::Graph;
use deltick::generate::{self, Method, Request};
use deltick::jobs::Options;
use deltick::report::{Summary, Verdict};
use devices::conference::Mutant;

use self::device::Conference;
use crate::rig::*;

fn tested(graph: &Graph, mutant: Option<Mutant>, steps: u64, seed: u64) -> Summary {
    let options = Options { steps: Some(steps), seed: Some(seed), ..Options::default() };
    run(graph, &options, direct(Conference::new(mutant)))
}

#[test]
fn the_entity_passes_whatever_the_seed() {
    let graph = built_in("conference", &[]);
    (0..5).for_each(|seed| assert_passes(&tested(&graph, None, 200, seed)));
}

#[test]
fn every_mutant_fails() {
    let graph = built_in("conference", &[]);
    assert!(Mutant::ALL.len() >= 27);
    for &mutant in Mutant::ALL {
        assert_eq!(tested(&graph, Some(mutant), 2000, 1).verdict, Verdict::Fail, "{mutant:?}");
    }
    assert_eq!(first_kind(&tested(&graph, Some(Mutant::InvalidPdu), 2000, 1)), "malformed");
}

#[test]
fn the_papers_partial_model_cannot_show_what_it_never_sends() {
    let graph = built_in("conference", &[("STRANGERS", "false"), ("COMPLETE", "false")]);
    for mutant in [Mutant::AnswerOfAnyConference, Mutant::StrangerJoins, Mutant::StrangerAnswers] {
        assert_passes(&tested(&graph, Some(mutant), 1000, 1));
    }
    assert_eq!(tested(&graph, Some(Mutant::Bag), 1000, 1).verdict, Verdict::Fail);
}

#[test]
fn the_median_mutant_fails_within_a_hundred_steps_and_each_within_five_hundred() {
    let graph = built_in("conference", &[]);
    for seed in 0..3 {
        let steps = |&mutant| (tested(&graph, Some(mutant), 5000, seed).steps, format!("{mutant:?}"));
        let mut all: Vec<_> = Mutant::ALL.iter().map(steps).collect();
        all.sort();
        assert!(all[all.len() / 2].0 <= 100 && all[all.len() - 1].0 <= 500, "seed {seed}: {all:?}");
    }
}

#[test]
fn the_bag_escapes_the_partitioned_tour_and_not_a_suite_for_one_extra_state() {
    let graph = built_in("conference", &[("STRANGERS", "false"), ("COMPLETE", "false")]);
    let mut tour = Request { method: Some(Method::PartitionedTour), ..Request::default() };
    tour.mealy.no_reset = true;
    let complete = Request { extra_states: Some(1), ..Request::default() };
    let [tour, complete] = [tour, complete].map(|it| generate::suite(&graph, &it).unwrap());
    let verdict =
        |suite, mutant| crate::suites::exec(&graph, suite, direct(Conference::new(mutant))).summary.verdict;
    assert_eq!(tour.tests.len(), 82);
    assert_eq!([verdict(&tour, Some(Mutant::Bag)), verdict(&complete, None)], [Verdict::Pass; 2]);
    assert_eq!(
        [verdict(&tour, Some(Mutant::PlainBag)), verdict(&complete, Some(Mutant::Bag))],
        [Verdict::Fail; 2]
    );
}
