//! The PGM models, against the hand-written sender and receiver and against their simulator.

use std::time::Duration;

use deltick::explorer::Graph;
use deltick::jobs::Options;
use deltick::report::Summary;
use deltick::sim::{Behaviour, Device, Peer, Player};
use deltick::time::Time;
use devices::pgm::{Flaw, Reading, Receiver, Sender};

use crate::rig::*;

const SENDER: &str = include_str!("../../specs/pgm/model.tick");
const RECEIVER: &str = include_str!("../../specs/pgm/receiver.tick");
const ELEMENT: &str = include_str!("../../specs/pgm/element.tick");

struct Source(Sender);

impl Device for Source {
    fn input(&mut self, bytes: &[u8], from: Peer, _: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        self.0.answer(bytes).into_iter().for_each(|answer| emit(&answer, from));
    }

    fn next_due(&self) -> Time {
        Time::NEVER
    }

    fn act(&mut self, _: Time, _: &mut impl FnMut(&[u8], Peer)) {}
}

struct Sink(Receiver<Peer>);

impl Device for Sink {
    fn input(&mut self, bytes: &[u8], from: Peer, now: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        self.0.receive(bytes, from, Duration::from_nanos(now.0 as u64), emit);
    }

    fn next_due(&self) -> Time {
        self.0.next_alarm().map_or(Time::NEVER, |at| Time(at.as_nanos() as i64))
    }

    fn act(&mut self, now: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        self.0.wake(Duration::from_nanos(now.0 as u64), emit);
    }
}

fn briefly(graph: &Graph, steps: u64, device: impl Device) -> Summary {
    run(graph, &Options { steps: Some(steps), ..options(4, ms(600_000), 1) }, direct(device))
}

#[test]
fn testing_tells_the_two_readings_of_the_window_rule_apart() {
    for (counts_first, same, other) in [
        ("true", Reading::CountFirst, Reading::TestFirst),
        ("false", Reading::TestFirst, Reading::CountFirst),
    ] {
        let graph = model(SENDER, &[("COUNTS_FIRST", counts_first)]);
        assert_passes(&briefly(&graph, 2000, Source(Sender::new(same))));
        let summary = briefly(&graph, 2000, Source(Sender::new(other)));
        assert_ne!(first_kind(&summary), "none", "{summary}");
    }
}

#[test]
fn the_receiver_passes_and_each_of_its_flaws_fails() {
    let graph = model(RECEIVER, &[]);
    assert_passes(&briefly(&graph, 3000, Sink(Receiver::new(None, 1))));
    for flaw in [Flaw::NoSuppression, Flaw::Impatient, Flaw::NoRetry] {
        let summary = briefly(&graph, 20_000, Sink(Receiver::new(Some(flaw), 1)));
        assert_ne!(first_kind(&summary), "none", "{flaw:?}: {summary}");
    }
}

#[test]
fn the_element_is_held_to_its_timers() {
    let (graph, behaviour) =
        (model(ELEMENT, &[]), Behaviour { uses_tolerance: true, ..Behaviour::default() });
    assert_passes(&briefly(&graph, 3000, Player::new(&graph, behaviour)));
    for wrong in [
        ("NAK_RPT_RTE", "40ms"),
        ("NAK_RPT_IVL", "150ms"),
        ("NAK_ELIM_IVL", "50ms"),
        ("NAK_RDATA_IVL", "200ms"),
    ] {
        let summary = briefly(&graph, 20_000, Player::new(&model(ELEMENT, &[wrong]), behaviour));
        assert_ne!(first_kind(&summary), "none", "{wrong:?}: {summary}");
    }
}
