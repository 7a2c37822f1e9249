//! The order of outputs on different ports fails no device, and all else about them still does.

use deltick::explorer::Graph;
use deltick::model::Way;
use deltick::report::Summary;
use deltick::sim::{Behaviour, Device, Peer, Player};
use deltick::time::{Nanos, Time};
use deltick::wire;

use crate::rig::*;

/// Each port passes a device's outputs on in order, after delays of its own.
struct Skewed<D> {
    device: D,
    longest: Nanos,
    rng: fastrand::Rng,
    queue: Vec<(Time, Vec<u8>)>,
}

impl<D: Device> Skewed<D> {
    fn delaying(&mut self, now: Time, act: impl FnOnce(&mut D, &mut dyn FnMut(&[u8], Peer))) {
        act(&mut self.device, &mut |bytes, _| {
            let port = |bytes: &[u8]| -> Way { wire::unmark(bytes).0 };
            let before = self.queue.iter().filter(|(_, it)| port(it) == port(bytes)).map(|it| it.0);
            let due = before.fold(now + Nanos(self.rng.i64(0..=self.longest.0)), Time::max);
            self.queue.insert(self.queue.partition_point(|it| it.0 <= due), (due, bytes.to_vec()));
        });
    }
}

impl<D: Device> Device for Skewed<D> {
    fn input(&mut self, bytes: &[u8], from: Peer, now: Time, _: &mut impl FnMut(&[u8], Peer)) {
        self.delaying(now, |device, mut emit| device.input(bytes, from, now, &mut emit));
    }

    fn next_due(&self) -> Time {
        self.device.next_due().min(self.queue.first().map_or(Time::NEVER, |it| it.0))
    }

    fn act(&mut self, now: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        self.delaying(now, |device, mut emit| device.act(now, &mut emit));
        let due = self.queue.partition_point(|it| it.0 <= now);
        self.queue.drain(..due).for_each(|(_, bytes)| emit(&bytes, 0));
    }
}

fn skewed(spec: &Graph, device: &Graph, longest: Nanos, seed: u64) -> Summary {
    let device = Player::new(device, Behaviour { seed, ..Behaviour::default() });
    let device = Skewed { device, longest, rng: fastrand::Rng::with_seed(seed), queue: Vec::new() };
    run(spec, &options(if spec.model.key.is_some() { 8 } else { 1 }, ms(1500), seed), direct(device))
}

fn machine(body: &str) -> Graph {
    let head = "port P; port Q; port R[Side]; enum Side { Left, Right }
        input Go on P; input Ask on Q; output A(n: u8) on P; output B(n: u8) on Q; output C(side: Side) on R;";
    model(&format!("{head} machine M within 30ms {{ var v: u8; timer t = 20ms; {body} }}"), &[])
}

#[test]
fn outputs_may_cross_in_any_way_that_keeps_each_ports_order() {
    for body in [
        "state S { on Go { emit A(1); emit B(1); emit A(2); emit C(Right); emit C(Left); emit B(2); } }",
        // What comes later on one port depends on a value that is still on its way on another.
        "state S { on Go { emit A(?v); emit B(v); if v > 99 { emit C(Left); } } }",
        // Only the order would tell the two ways apart, so both stay possible.
        "state S { on Go { either { emit A(1); emit B(1); goto X; } or { emit B(1); emit A(1); goto Y; } } }
         state X { on Go { emit A(2); goto S; } } state Y { on Go { emit A(3); goto S; } }",
        "state S { on Go { start t; emit A(v); } on Ask { emit B(v); } on t { v = (v + 1) % 9; emit C(_); } }",
        "state S { on Go { emit A(v); } may { v = (v + 1) % 9; emit B(v); emit C(Left); } }",
        "state S { on Go { any_order { emit A(1) within 25ms; emit B(?v); emit C(_); } emit A(v); } }",
        "state S { on Go { emit A(0); for i in 0..200 { emit B(i); } } }",
    ] {
        let graph = machine(body);
        for (longest, seed) in [(ms(4), 1), (ms(4), 2), (ms(20), 3)] {
            let summary = skewed(&graph, &graph, longest, seed);
            assert!(summary.failures.is_empty() && summary.outputs > 20, "{body}\n{summary}");
            assert!(summary.unjudged.is_empty(), "{body}\n{summary}");
        }
    }
}

#[test]
fn sessions_under_keys_cross_each_by_itself() {
    let graph = model(
        "key id: u16; port P; port Q; counter total: u32 = unknown;
         input Go on P = [1, id]; input Ask on Q = [1, id]; output A on P = [2, id]; output B(n: u32) on Q = [2, id, n];
         machine M within 30ms { state S { on Go { total += 1; emit A; end Done; } on Ask { emit A; emit B(total); } } }",
        &[],
    );
    assert_passes(&skewed(&graph, &graph, ms(4), 1));
}

#[test]
fn a_multicast_to_sixty_ports_keeps_the_state_set_small() {
    let graph = model(
        "type N = u8 in 0..60; port Up; port Down[N]; input Go on Up; output To(n: N) on Down; output Done on Up;
         machine M { state S { on Go { any_order { for n in 0..60 { emit To(n); } } emit Done; } } }",
        &[],
    );
    let summary = skewed(&graph, &graph, ms(40), 1);
    assert_passes(&summary);
    assert!(summary.unjudged.is_empty(), "{summary}");
}

#[test]
fn the_output_that_is_wrong_takes_the_blame_whichever_is_seen_first() {
    let spec = machine("state S { on Go { emit A(1); emit B(1); emit B(2); } }");
    for (outputs, kind, words) in [
        ("emit B(2); emit B(1); emit A(1);", "wrong_value", "B(2) came where B(1) was due"),
        ("emit B(7); emit A(1); emit B(2);", "wrong_value", "B(7) came where B(1) was due"),
        ("emit B(1); emit B(2);", "missing", "A(1) did not come"),
        ("emit B(1); emit A(1);", "missing", "B(2) did not come"),
        ("emit C(Left); emit A(1); emit B(1); emit B(2);", "unexpected", "C(Left) came in state S"),
        ("emit B(1); emit B(2); emit A(1) within 60ms..60ms;", "late", "A(1) came"),
    ] {
        let device = machine(&format!("state S {{ on Go {{ {outputs} }} }}"));
        let summary = skewed(&spec, &device, Nanos::ZERO, 1);
        assert!(first_kind(&summary) == kind && summary.to_string().contains(words), "{outputs}\n{summary}");
    }
}

#[test]
fn malformed_bytes_go_to_every_port_that_takes_inputs() {
    let graph = model(
        "port P; port Q[bool]; input Go on P; input Set(side: bool, n: u8) on Q = [1, n]; output Refused on P;
         machine M { state S { on Go | Set {} on malformed { emit Refused; } } }",
        &[],
    );
    let (decoder, mut rng) = (wire::Decoder::new(&graph.model.inputs), fastrand::Rng::with_seed(1));
    let mut ports = std::collections::BTreeSet::new();
    for _ in 0..100 {
        let mut bytes = Vec::new();
        assert!(wire::malformed(&decoder, 0, &mut rng, &mut bytes));
        assert_eq!(decoder.decode(&bytes, &mut decoder.blank_fields()), None);
        ports.insert(format!("{:?}", wire::unmark(&bytes).0));
    }
    assert_eq!(ports.len(), 3);
    assert_passes(&skewed(&graph, &graph, ms(1), 1));
}
