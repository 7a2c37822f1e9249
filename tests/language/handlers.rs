//! What machines, handlers and their statements do.

use std::collections::BTreeSet;

use deltick::lang::{self, Overrides, Spec};
use deltick::model::TagId;
use deltick::time::Nanos;

use crate::player::Player;
use crate::{graph, model, with_body};

#[test]
fn the_first_handler_wins_and_shared_ones_come_last() {
    let graph = graph(
        "enum Key { Up, Down } const TOP = 9;
        input Press(key: Key, times: u8); input Stop; input Other; output Said(code: u8);
        machine Lift {
            in _ { on Press | Stop { emit Said(0); } }
            state Idle {
                on Press(Up, TOP) { emit Said(1); goto Moving; }
                on Press(Up, n) if n > 3 { emit Said(2); }
            }
            state Moving { on _ { emit Said(3); } }
        }",
    );
    let mut lift = Player::new(&graph);
    assert_eq!(lift.send("Press", &[0, 4]), "Said(2)");
    assert_eq!(lift.send("Press", &[1, 9]), "Said(0)");
    assert_eq!(lift.send("Other", &[]), "unspecified");
    assert_eq!(lift.send("Press", &[0, 9]), "Said(1)");
    assert_eq!(lift.send("Stop", &[]), "Said(3)");
    assert_eq!(lift.state(), "Moving");
}

#[test]
fn patterns_take_alternatives_and_ranges() {
    let graph = graph(
        "input Code(n: u8); output Known; machine M { state S { on Code(1 | 2 | 10..12) { emit Known; } } }",
    );
    let mut player = Player::new(&graph);
    let known: Vec<_> = (0..=255).filter(|&n| player.send("Code", &[n]) == "Known").collect();
    assert_eq!(known, [1, 2, 10, 11]);
}

#[test]
fn end_clears_variables_and_timers_but_not_counters() {
    let graph = graph(
        "counter sold: u32; input Coin; output Credit(own: u8, all: u32);
        machine Vendor {
            var credit: u8 in 1..=9;
            timer idle = 1s;
            init { credit += 1; goto Open; }
            state Closed {}
            state Open {
                on Coin if credit == 3 { end Sold; }
                on Coin { credit += 1; sold += 2; start idle; emit Credit(credit, sold); }
            }
        }",
    );
    let mut vendor = Player::new(&graph);
    assert_eq!(vendor.send("Coin", &[]), "Credit(3, 2)");
    assert_eq!(vendor.send("Coin", &[]), "");
    assert_eq!((vendor.timers().len(), vendor.ledger.outcomes.len(), &*vendor.state()), (0, 1, "Open"));
    assert_eq!(vendor.send("Coin", &[]), "Credit(3, 4)");
}

#[test]
fn when_runs_until_its_guard_fails() {
    let graph = graph(
        "input Start(from: u8); output Count(n: u8); output Done;
        machine Down {
            var left: u8;
            state Idle { on Start(from) { left = from; goto Busy; } }
            state Busy { when left > 0 { emit Count(left); left -= 1; } when true { emit Done; goto Idle; } }
        }",
    );
    assert_eq!(Player::new(&graph).send("Start", &[2]), "Count(2) Count(1) Done");
}

#[test]
fn timers_back_off_and_come_in_arrays() {
    let graph = graph(
        "input Send(slot: u1); input Ack(slot: u1); output Again(slot: u1);
        machine Sender {
            var gap: duration = 100ms;
            timer retry[2] = 100ms +- 5ms;
            timer linger;
            state Open {
                on Send(slot) { start retry[slot]; }
                on Ack(slot) { stop retry[slot]; start linger = 0ms..1s; }
                on retry[i] { gap *= 2; start retry[i] = gap +- 10%; emit Again(i); }
            }
        }",
    );
    let mut sender = Player::new(&graph);
    sender.send("Send", &[0]);
    sender.send("Send", &[1]);
    assert_eq!(sender.expire(1), "Again(1)");
    assert_eq!(sender.timers(), ["retry[0] 95ms..105ms", "retry[1] 180ms..220ms"]);
    sender.send("Ack", &[0]);
    assert_eq!(sender.timers(), ["retry[1] 180ms..220ms", "linger 0ms..1s"]);
    assert_eq!(sender.expire(2), "");
}

fn behaviours(members: &str, body: &str) -> Vec<String> {
    let graph = graph(&with_body("", members, body));
    let mut player = Player::new(&graph);
    (0..100).map(|_| player.send("Go", &[2])).collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn either_lets_the_device_choose() {
    let seen = behaviours("", "either { emit Out(1); } or { emit Out(2); } or {} emit Out(9);");
    assert_eq!(seen, ["Out(1) Out(9)", "Out(2) Out(9)", "Out(9)"]);
}

#[test]
fn any_order_owes_each_output_once() {
    let seen =
        behaviours("", "any_order { for i in 0..n.min(4) { let v = n + i; emit Out(v); } } emit Out(9);");
    assert_eq!(seen, ["Out(2) Out(3) Out(9)", "Out(3) Out(2) Out(9)"]);
}

#[test]
fn a_bound_value_keeps_its_condition_and_is_remembered() {
    let seen = behaviours("var v: i64;", "emit Out(?v) where v in 5..=6; emit Out(v * 2);");
    assert_eq!(seen, ["Out(5) Out(10)", "Out(6) Out(12)"]);
}

#[test]
fn declarations_reach_the_model() {
    let model = model(
        "input Wake; input Read(at: u8); output Log; ignore Log;
        refine Poll(at: u8) { Wake; after 2ms; Read(at + 1); }
        reset { Wake; }
        weights { rare = 0.25, wait = 0 }
        machine Meter within 1ms..3ms {
            state Asleep { quiescence 2s; on tick {} #[rare] on Wake | Read {} on malformed {} }
        }",
    );
    let spacing: Vec<Nanos> = model.refinements[0].parts.iter().map(|part| part.after).collect();
    assert_eq!(spacing, [Nanos::ZERO, Nanos::millis(2)]);
    assert_eq!((model.weight(TagId::WAIT), model.weight(TagId(1))), (0.0, 0.25));
    let state = &model.machine.states[0];
    assert_eq!((state.quiescence, state.ticks), (Some(Nanos::seconds(2)), true));
    assert_eq!(model.machine.within.map(|it| it.min), Some(Nanos::millis(1)));
    assert!(model.outputs[0].ignored && model.reset.is_some() && model.malformed.is_some());
}

#[test]
fn constants_are_set_from_outside() {
    let text = "const BASE = 1s; const REPLY = 2 * BASE; machine M within REPLY { state S {} }";
    let compile = |name: &str, value: &str| {
        let overrides = Overrides { constants: vec![(name.into(), value.into())], ..Overrides::default() };
        let model = lang::compile(&Spec::from_text("model.tick", text), &overrides);
        model.map(|it| it.machine.within.unwrap().max).map_err(|it| it.diagnostics[0].help.clone().unwrap())
    };
    assert_eq!(compile("BASE", "5ms"), Ok(Nanos::millis(10)));
    assert_eq!(compile("BASE", "5"), Err("a duration needs a unit, as in `80ms`".into()));
    assert_eq!(compile("BAES", "5ms"), Err("did you mean `BASE`?".into()));
}
