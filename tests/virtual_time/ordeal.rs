//! Seeded runs in which all that can befall a tester does: stalls, steps of the wall clock, drops and restarts.

use std::io;

use deltick::driver::{Pace, Spacing};
use deltick::explorer::Graph;
use deltick::jobs::{Control, Direct, Gateway, Options, Reach, Run, Soak};
use deltick::link::{Batch, Datagram, Faults, FaultyLink, Link, Parcels, Receipt, Trouble, WallOffset};
use deltick::report::Summary;
use deltick::sim::{Behaviour, Device, Player};
use deltick::time::{Nanos, Time, Window};
use fastrand::Rng;
use payment_box::Fault;

use crate::rig::*;
use crate::spells::{Spell, Troubled};

/// The built-in models whose sessions share one link.
const PLAYED: [&str; 3] = ["payment-box", "echo", "iso8583"];

/// What a seed picks.
#[derive(Clone, Copy, Debug)]
pub struct Ordeal {
    seed: u64,
    sessions: u32,
    through_gateway: bool,
    /// The link loses datagrams, and a direct one is declared lossy.
    is_lossy: bool,
    mishaps: [Option<Mishap>; 3],
    mishap_period: Nanos,
    restart: Restart,
    steps: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Restart {
    None,
    /// A tester was killed on this device just before.
    Tester,
    /// In a soak, the one job in which a restart is no failure.
    Device,
}

impl Ordeal {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut stall = || Nanos::micros(1000 << rng.u8(..10));
        let mishaps = [Mishap::Freeze(stall()), Mishap::HostPause(stall()), Mishap::Drop];
        Self {
            seed,
            steps: 40_000,
            mishaps: mishaps.map(|it| rng.bool().then_some(it)),
            sessions: [1, 8, 64, 1000][rng.usize(..4)],
            through_gateway: rng.u8(..3) == 0,
            is_lossy: rng.u8(..3) == 0,
            mishap_period: ms(20 << rng.u8(..4)),
            restart: [Restart::None, Restart::None, Restart::Tester, Restart::Device][rng.usize(..4)],
        }
    }

    pub fn is_declared_lossy(self) -> bool {
        self.is_lossy && !self.through_gateway
    }

    /// The hand-written box, or the simulator of a built-in model.
    pub fn of_correct_device(self) -> Summary {
        let Some(name) = PLAYED.get(self.seed as usize % (2 * PLAYED.len())) else {
            return self.undergo(&built_in("payment-box", &[]), || Till::new(None));
        };
        let graph = built_in(name, &[]);
        let behaviour = Behaviour { uses_tolerance: true, seed: self.seed, ..Behaviour::default() };
        self.undergo(&graph, || Player::new(&graph, behaviour))
    }

    /// The run is long and wide enough for every fault to show.
    pub fn of_faulty_box(self, fault: Fault) -> Summary {
        Self { steps: 1_000_000, sessions: 256, ..self }
            .undergo(&built_in("payment-box", &[]), || Till::new(Some(fault)))
    }

    fn undergo<D: Device>(self, graph: &Graph, new_device: impl Fn() -> D) -> Summary {
        // A shorter one cannot be told from answers that are left out.
        let down = [(ms(600), ms(45_000))];
        let device =
            Troubled::new(new_device, Spell::Down, if self.restart == Restart::Device { &down } else { &[] });
        let mishaps: Vec<Mishap> = self.mishaps.into_iter().flatten().collect();
        let faults = Faults { loss: if self.is_lossy { 0.001 } else { 0.0 }, ..Faults::default() };
        if self.through_gateway {
            let link = Unlucky::among(gateway(device), &mishaps, self.mishap_period, self.seed);
            self.over(graph, &mut FaultyLink::new(link, faults, self.seed))
        } else {
            let link = Unlucky::among(direct(device), &mishaps, self.mishap_period, self.seed);
            self.over(graph, &mut Stamped::new(FaultyLink::new(link, faults, self.seed), self.seed))
        }
    }

    fn over(self, graph: &Graph, link: &mut impl Link) -> Summary {
        let options = |seed| Options {
            lossy: self.is_declared_lossy(),
            steps: Some(self.steps),
            ..options(self.sessions, ms(3000), seed)
        };
        if self.restart == Restart::Tester {
            let mut doomed = Killed { until: link.now() + ms(30), link };
            // A device has to be at the model's start under the keys that a run uses.
            self.job(graph, &options(self.seed + 250_000), &mut doomed);
        }
        self.job(graph, &options(self.seed), link)
    }

    fn job(self, graph: &Graph, options: &Options, link: &mut impl Link) -> Summary {
        match self.through_gateway {
            true => self.against(graph, options, Gateway(link)),
            false => self.against(graph, options, Direct(link)),
        }
    }

    fn against(self, graph: &Graph, options: &Options, device: impl Reach) -> Summary {
        if self.restart != Restart::Device {
            return Run::new(graph, options).unwrap().against(device, &Control::default()).unwrap();
        }
        let pace = Some(Pace::new(5000.0, Spacing::Poisson));
        let run = Run::new(graph, &Options { pace, ..options.clone() }).unwrap();
        let soak = Soak { duration: Some(ms(51_000)), most_outages: 1, ..Soak::default() };
        soak.against(&run, device, |_, _| true, &Control::default()).unwrap().summary
    }
}

/// Arrivals are known from stamps of a wall clock that is set back and forth, as on a real socket.
struct Stamped<L> {
    link: L,
    rng: Rng,
    offset: WallOffset,
    /// What the wall clock is ahead by, before and after its next step.
    ahead: [i64; 2],
    next_step: Time,
    last_empty: Time,
    received: Parcels,
}

impl<L: Link> Stamped<L> {
    fn new(link: L, seed: u64) -> Self {
        let (rng, received) = (Rng::with_seed(seed), Parcels::default());
        let (ahead, next_step, last_empty) = ([1 << 60; 2], Time::ZERO, Time::ZERO);
        Self { link, rng, offset: WallOffset::default(), ahead, next_step, last_empty, received }
    }
}

impl<L: Link> Link for Stamped<L> {
    fn now(&mut self) -> Time {
        self.link.now()
    }

    fn receive(&mut self) -> io::Result<Receipt> {
        let receipt = self.link.receive()?;
        let wall = |at: Time| at.0 + self.ahead[usize::from(at >= self.next_step)];
        if !receipt.is_empty {
            self.offset.refresh(wall(receipt.now), Window::at(receipt.now));
        }
        self.received.clear();
        self.link.datagrams(|it| {
            let within = Window::new(self.last_empty, receipt.now);
            let arrival = self.offset.arrival(Some(wall(it.arrival.latest)), within);
            self.received.push(Datagram { arrival, ..it });
        });
        self.last_empty = receipt.drained;
        if receipt.drained >= self.next_step {
            let step = self.rng.i64(-1000..1000) << self.rng.u8(10..32);
            self.ahead = [self.ahead[1], self.ahead[1] + step];
            self.next_step = receipt.now + Nanos(self.rng.i64(1..ms(100).0));
        }
        Ok(receipt)
    }

    fn datagrams(&self, each: impl FnMut(Datagram<'_>)) {
        self.received.iter().for_each(each);
    }

    fn trouble(&mut self, thorough: bool) -> Trouble {
        self.link.trouble(thorough)
    }

    fn send(&mut self, batch: &mut Batch) -> io::Result<()> {
        self.link.send(batch)
    }

    fn sleep(&mut self, timeout: Nanos) -> io::Result<()> {
        self.link.sleep(timeout)
    }
}

/// The tester ends in the middle of its run, with no word to the device.
struct Killed<'l, L> {
    link: &'l mut L,
    until: Time,
}

impl<L: Link> Link for Killed<'_, L> {
    fn now(&mut self) -> Time {
        self.link.now()
    }

    fn receive(&mut self) -> io::Result<Receipt> {
        if self.link.now() < self.until { self.link.receive() } else { Err(io::Error::other("killed")) }
    }

    fn datagrams(&self, each: impl FnMut(Datagram<'_>)) {
        self.link.datagrams(each);
    }

    fn trouble(&mut self, thorough: bool) -> Trouble {
        self.link.trouble(thorough)
    }

    fn send(&mut self, batch: &mut Batch) -> io::Result<()> {
        self.link.send(batch)
    }

    fn sleep(&mut self, timeout: Nanos) -> io::Result<()> {
        self.link.sleep(timeout)
    }
}
