//! Properties in runs: the three verdicts, time, and whom a violation accuses.

use deltick::explorer::Graph;
use deltick::jobs::Options;
use deltick::link::{Faults, FaultyLink, Link};
use deltick::report::{Summary, Verdict};
use deltick::sim::{Behaviour, Player};
use deltick::trace::Recording;

use crate::rig::*;
use crate::shelf::*;

/// `TAKES` and `WRONG` make other devices of it.
const SERVER: &str = "
    const TAKES = 10ms; const WRONG = false; const MUTE = false;
    key id: u32;
    input Ask(n: u8) = [1, id, n]; input Bye = [2, id];
    output Hello = [0x80, id]; output Answer(n: u8) = [0x81, id, n]; output Gone = [0x82, id];
    machine Server {
        var asked: u8; timer work = TAKES;
        state Idle { on Ask(n) { asked = n; emit Hello; start work; goto Working; } on Bye { emit Gone; end Done; } }
        state Working { on work { if WRONG { emit Gone; } else if !MUTE { emit Answer(asked); } goto Idle; } }
    }";
const ANSWERS: &str = "
    const LIMIT = 30ms;
    property Answers {
        timer late = LIMIT;
        state Calm { on Ask { start late; goto Owed; } }
        state Owed { on Answer { stop late; goto Calm; } on late | Gone { violate; } }
    }";

pub fn played(graph: &Graph) -> impl Link {
    direct(Player::new(graph, Behaviour::default()))
}

fn server(property: &str, in_model: &[(&str, &str)], in_device: &[(&str, &str)]) -> Summary {
    let graph = model(&format!("{SERVER} {property}"), in_model);
    run(&graph, &options(4, ms(600), 1), played(&model(SERVER, in_device)))
}

fn kinds(summary: &Summary) -> Vec<&'static str> {
    let mut kinds: Vec<_> = summary.failures.iter().map(|it| it.kind.into()).collect();
    kinds.sort_unstable();
    kinds
}

#[test]
fn a_device_breaks_the_model_a_property_or_both() {
    assert_passes(&server(ANSWERS, &[], &[]));
    let slow = [("TAKES", "60ms")];
    let violated = server(ANSWERS, &slow, &slow);
    assert_eq!((violated.verdict, kinds(&violated)), (Verdict::Violate, vec!["violation"]), "{violated}");
    assert!(violated.failures[0].details.starts_with("violate: the property Answers is violated: its timer"));
    let wrong = server(ANSWERS, &[], &[("WRONG", "true")]);
    assert_eq!((wrong.verdict, kinds(&wrong)), (Verdict::ViolateFail, vec!["unexpected", "violation"]));
    let early = server(ANSWERS, &[("TAKES", "25ms"), ("LIMIT", "1s")], &[("TAKES", "1ms")]);
    assert_eq!((early.verdict, kinds(&early)), (Verdict::Fail, vec!["early"]), "{early}");
}

#[test]
fn an_overdue_output_violates_only_if_it_stays_away_long_enough() {
    let limit = [("LIMIT", "300ms")];
    assert_eq!(server(ANSWERS, &limit, &[("TAKES", "200ms")]).verdict, Verdict::Fail);
    assert_eq!(server(ANSWERS, &limit, &[("TAKES", "400ms")]).verdict, Verdict::ViolateFail);
    assert_eq!(server(ANSWERS, &limit, &[("MUTE", "true")]).verdict, Verdict::ViolateFail);
}

#[test]
fn a_timed_property_is_violated_only_for_every_timing_within_the_windows() {
    // The input may have arrived 5 ms after it was sent, and the answer have left 5 ms before it came.
    for (takes, verdict) in [("30ms", Verdict::Pass), ("39ms", Verdict::Pass), ("41ms", Verdict::Violate)] {
        assert_eq!(server(ANSWERS, &[("TAKES", takes)], &[("TAKES", takes)]).verdict, verdict, "{takes}");
    }
    let rests = "property Rests { timer soon = 30ms;
        state Calm { on Ask { start soon; goto Busy; } } state Busy { on soon { goto Calm; } on Answer { violate; } } }";
    for (takes, verdict) in [("31ms", Verdict::Pass), ("29ms", Verdict::Violate)] {
        assert_eq!(server(rests, &[("TAKES", takes)], &[("TAKES", takes)]).verdict, verdict, "{takes}");
    }
}

#[test]
fn silences_are_events() {
    let silent = |event| {
        format!(
            "property Talks {{ state Calm {{ on Ask {{ goto Owed; }} }}
                 state Owed {{ on Answer {{ goto Calm; }} on {event} {{ violate; }} }} }}"
        )
    };
    let (slow, mute) = ([("TAKES", "120ms")], [("MUTE", "true")]);
    assert_passes(&server(&silent("tick | delta"), &[], &[]));
    assert_passes(&server(&silent("delta"), &slow, &slow));
    assert_eq!(server(&silent("tick"), &slow, &slow).verdict, Verdict::Violate);
    assert_eq!(server(&silent("delta"), &[], &mute).verdict, Verdict::ViolateFail);
}

#[test]
fn an_output_that_crosses_an_input_comes_before_it() {
    let graph = model(
        "input On; input Off; output Beat; output Done;
         refine Blink { On; Off; On; }
         machine M { timer beat = 7ms +- 3ms;
             state Dark { on On { start beat; emit Done; goto Lit; } }
             state Lit { on beat { emit Beat; start beat; } on Off { stop beat; goto Dark; } } }
         weights { wait = 1 }
         property Still { state Dark { on On { goto Lit; } on Beat | Done { violate; } } state Lit { on Off { goto Dark; } } }",
        &[],
    );
    for seed in 0..4 {
        let behaviour = Behaviour { delay: ms(2), uses_tolerance: true, seed, ..Behaviour::default() };
        let summary = run(&graph, &options(1, ms(3000), seed), direct(Player::new(&graph, behaviour)));
        assert!(summary.failures.is_empty() && summary.outputs > 50, "{summary}");
    }
}

#[test]
fn losses_and_pauses_accuse_nobody() {
    let (graph, device) = (model(&format!("{SERVER} {ANSWERS}"), &[]), model(SERVER, &[]));
    let link = || direct(Player::new(&device, Behaviour::default()));
    let lossy = Options { lossy: true, ..options(8, ms(2000), 1) };
    for summary in [
        run(&graph, &lossy, FaultyLink::new(link(), Faults { loss: 0.05, ..Faults::default() }, 1)),
        run(&graph, &options(8, ms(2000), 1), Unlucky::new(link(), Mishap::Drop, ms(20), 1)),
        run(&graph, &options(8, ms(2000), 1), Unlucky::new(link(), Mishap::Freeze(ms(100)), ms(20), 1)),
    ] {
        assert!(summary.failures.is_empty() && summary.outputs > 50, "{summary}");
    }
}

#[test]
fn a_violation_across_transactions_is_judged_replayed_and_shrunk() {
    let thrice =
        "property Rare { var byes: u8; state S { on Gone { byes += 1; if byes == 6 { violate; } } } }";
    let (graph, device) = (model(&format!("{SERVER} {thrice}"), &[]), model(SERVER, &[]));
    let shelf = Shelf::new(Recording::Failures);
    let summary = shelf.run(&graph, &options(16, ms(5000), 1), played(&device));
    let trace = trace_of(&summary);
    for again in [judge(&graph, &trace), replay(&graph, &trace, played(&device))] {
        assert_eq!((again.summary.verdict, again.reproduced), (Verdict::Violate, Some(true)), "{again}");
    }
    let shrunk = shelf.shrink(&graph, &trace, played(&device));
    assert_eq!(shrunk.size.inputs, 6, "{shrunk}");
}

#[test]
fn a_device_that_goes_where_it_is_forbidden_is_not_judged() {
    let summary = server("forbid on Answer(n) if n == 0;", &[], &[]);
    assert!(summary.failures.is_empty(), "{summary}");
    let graph = model(
        "key id: u32; input Go; output Fine; output Oops; forbid if M in Lost;
         machine M { state S { on Go { either { emit Fine; } or { emit Oops; goto Lost; } } } state Lost {} }",
        &[],
    );
    let summary = run(&graph, &options(1, ms(500), 1), played(&graph));
    assert!(summary.failures.is_empty() && summary.unjudged["forbidden"] > 0, "{summary}");
}
