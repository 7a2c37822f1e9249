//! Devices, links and short ways to run them.

use std::io;

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::jobs::{Control, Options, Run};
use deltick::lang::{self, Overrides, Spec};
use deltick::link::{Batch, Datagram, Faults, FaultyLink, Link, Receipt, Trouble};
use deltick::report::{Summary, Verdict};
use deltick::runtime::{DirectHost, GatewayHost, MemoryLink, Party};
use deltick::sim::Device;
use deltick::time::{Nanos, Time};
use payment_box::Fault;

pub use crate::till::Till;

pub const fn ms(count: i64) -> Nanos {
    Nanos::millis(count)
}

/// `settings` are constants in capitals and weights in small letters.
fn compile(spec: &Spec, settings: &[(&str, &str)]) -> Graph {
    let mut overrides = Overrides::default();
    for &(name, value) in settings {
        match name.starts_with(char::is_uppercase) {
            true => overrides.constants.push((name.to_owned(), value.to_owned())),
            false => overrides.weights.push((name.to_owned(), value.parse().unwrap())),
        }
    }
    Graph::new(
        lang::compile(spec, &overrides).unwrap_or_else(|errors| panic!("{errors}")),
        DEFAULT_QUIESCENCE,
    )
}

pub fn built_in(name: &str, settings: &[(&str, &str)]) -> Graph {
    compile(&Spec::find(name.as_ref()).unwrap(), settings)
}

pub fn model(text: &str, settings: &[(&str, &str)]) -> Graph {
    compile(&Spec::from_text("model.tick", text), settings)
}

pub fn options(sessions: u32, duration: Nanos, seed: u64) -> Options {
    Options {
        sessions: Some(sessions),
        duration: Some(duration),
        seed: Some(seed),
        first_key: Some(seed),
        ..Options::default()
    }
}

pub fn direct<D: Device>(device: D) -> MemoryLink<DirectHost<D>> {
    MemoryLink::new(DirectHost::new(device))
}

pub fn gateway<D: Device>(device: D) -> MemoryLink<GatewayHost<D>> {
    MemoryLink::new(GatewayHost::new(device, 0))
}

pub fn bad_link<L: Link>(link: L, seed: u64) -> FaultyLink<L> {
    FaultyLink::new(link, Faults { loss: 0.05, duplication: 0.05, reordering: 0.05, jitter: ms(30) }, seed)
}

pub fn run(graph: &Graph, options: &Options, mut link: impl Link) -> Summary {
    Run::new(graph, options).unwrap().over(&mut link, &Control::default()).unwrap()
}

pub fn run_gateway(graph: &Graph, options: &Options, mut link: impl Link) -> Summary {
    Run::new(graph, options).unwrap().over_gateway(&mut link, &Control::default()).unwrap()
}

#[track_caller]
pub fn assert_passes(summary: &Summary) {
    assert_eq!(summary.verdict, Verdict::Pass, "{summary}");
}

#[track_caller]
pub fn assert_not_failed(summary: &Summary) {
    assert!(summary.verdict != Verdict::Fail && summary.outputs > 0, "{summary}");
}

pub fn first_kind(summary: &Summary) -> &'static str {
    summary.failures.first().map_or("none", |failure| failure.kind.into())
}

#[track_caller]
pub fn assert_caught(fault: Fault, summary: &Summary) {
    assert!(
        fault.kinds().iter().any(|kind| kind.name() == first_kind(summary)),
        "{}: {summary}",
        fault.name()
    );
}

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// The tester stands still, and the device goes on.
    Freeze(Nanos),
    /// The tester and the device stand still together.
    HostPause(Nanos),
    /// The tester's socket drops what has arrived, and says so when asked.
    Drop,
}

/// A link on which something befalls the tester about once in each period, at any of its calls.
pub struct Unlucky<P> {
    link: MemoryLink<P>,
    /// The first is the next to strike.
    mishaps: Vec<Mishap>,
    period: Nanos,
    next: Time,
    rng: fastrand::Rng,
    is_dropping: bool,
    has_dropped: bool,
}

impl<P: Party> Unlucky<P> {
    pub fn new(link: MemoryLink<P>, mishap: Mishap, period: Nanos, seed: u64) -> Self {
        Self::among(link, &[mishap], period, seed)
    }

    /// The mishaps take turns.
    pub fn among(link: MemoryLink<P>, mishaps: &[Mishap], period: Nanos, seed: u64) -> Self {
        let (rng, mishaps) = (fastrand::Rng::with_seed(seed), mishaps.to_vec());
        let next = if mishaps.is_empty() { Time::NEVER } else { Time::ZERO + period };
        Self { link, mishaps, period, next, rng, is_dropping: false, has_dropped: false }
    }

    fn strike(&mut self) -> Option<Mishap> {
        if self.link.now() < self.next || self.rng.u8(..4) > 0 {
            return None;
        }
        let mishap = self.mishaps[0];
        match mishap {
            Mishap::Freeze(length) => self.link.pass(length),
            Mishap::HostPause(length) => self.link.stand_still(length),
            Mishap::Drop => {}
        }
        self.mishaps.rotate_left(1);
        self.next = self.link.now() + Nanos(self.rng.i64(0..2 * self.period.0));
        Some(mishap)
    }

    fn may_freeze(&mut self) {
        if !matches!(self.mishaps.first(), Some(Mishap::Drop)) {
            self.strike();
        }
    }
}

impl<P: Party> Link for Unlucky<P> {
    fn now(&mut self) -> Time {
        self.may_freeze();
        self.link.now()
    }

    fn receive(&mut self) -> io::Result<Receipt> {
        self.may_freeze();
        let receipt = self.link.receive()?;
        self.is_dropping = !receipt.is_empty && matches!(self.strike(), Some(Mishap::Drop));
        self.has_dropped |= self.is_dropping;
        Ok(Receipt { now: self.link.now(), ..receipt })
    }

    fn datagrams(&self, each: impl FnMut(Datagram<'_>)) {
        if !self.is_dropping {
            self.link.datagrams(each);
        }
    }

    fn trouble(&mut self, _thorough: bool) -> Trouble {
        Trouble { has_lost: std::mem::take(&mut self.has_dropped), ..Trouble::default() }
    }

    fn send(&mut self, batch: &mut Batch) -> io::Result<()> {
        self.may_freeze();
        self.link.send(batch)
    }

    fn sleep(&mut self, timeout: Nanos) -> io::Result<()> {
        self.link.sleep(timeout)
    }
}
