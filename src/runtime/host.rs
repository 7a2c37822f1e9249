//! A device at the listening end of a link: in its own wire format, or behind a gateway.

use std::cell::Cell;

use deltick_adapter::{Config, Counters, Gateway, Request};

use super::Party;
use crate::link::{Batch, Datagram};
use crate::sim::Device;
use crate::sim::Peer;
use crate::time::{Nanos, Time};

/// Answers each datagram's sender.
pub struct DirectHost<D> {
    pub device: D,
    now: Time,
    outbox: Batch,
}

impl<D: Device> DirectHost<D> {
    pub fn new(device: D) -> Self {
        Self { device, now: Time::ZERO, outbox: Batch::default() }
    }
}

impl<D: Device> Party for DirectHost<D> {
    fn begin_turn(&mut self, now: Time, _pause: Option<Nanos>) {
        self.now = now;
        while self.device.next_due() <= now {
            self.device.act(now, &mut |bytes, peer| self.outbox.push_in_order(bytes, peer));
        }
    }

    #[inline]
    fn receive(&mut self, Datagram { bytes, peer, .. }: Datagram<'_>) {
        self.device.input(bytes, peer, self.now, &mut |bytes, peer| self.outbox.push_in_order(bytes, peer));
    }

    fn poll(&mut self, batch: &mut Batch) {
        std::mem::swap(batch, &mut self.outbox);
    }

    fn next_turn(&self) -> Time {
        self.device.next_due()
    }

    fn is_done(&self) -> bool {
        self.device.fault().is_some()
    }
}

/// The device runs on the gateway's clock, so its stamps are exact however the host is scheduled.
pub struct GatewayHost<D> {
    pub device: D,
    gateway: Gateway<Vec<u8>>,
    /// How much faster than the link's clock the gateway's runs, in parts per million.
    drift_ppm: i32,
    local: Time,
    /// The gateway's real clock, and the device's, which can be virtual or held back by full buffers.
    real: u64,
    clock: u64,
    is_virtual: bool,
    is_held_back: bool,
    tester: Peer,
    replies: Vec<(Vec<u8>, Peer)>,
}

impl<D: Device> GatewayHost<D> {
    pub fn new(device: D, drift_ppm: i32) -> Self {
        let nanoseconds = Config::large(1_000_000_000);
        // Each delayed part has room for the longest input.
        let long = Config { max_message: nanoseconds.frame_size, max_parts: 256, ..nanoseconds };
        let sized = if device.takes_long_inputs() { long } else { nanoseconds };
        let config = Config { uncertainty_ticks: 0, can_reset: true, offers_virtual_time: true, ..sized };
        Self {
            device,
            gateway: Gateway::on_heap(config).expect("the configuration is constant and valid"),
            drift_ppm,
            local: Time::ZERO,
            real: 0,
            clock: 0,
            is_virtual: false,
            is_held_back: false,
            tester: 0,
            replies: Vec::new(),
        }
    }

    pub fn counters(&self) -> Counters {
        self.gateway.counters()
    }

    fn device_due(&self) -> Option<u64> {
        Some(self.device.next_due()).filter(|&due| due != Time::NEVER).map(|due| self.clock.max(due.0 as u64))
    }

    /// Lets the device do what is due by `until`. Returns false if the gateway's buffers ran out first.
    #[inline]
    fn run_device(&mut self, until: u64) -> bool {
        while let Some(due) = self.device_due().filter(|&due| due <= until) {
            let reporter = self.gateway.reporter();
            if !reporter.has_room() {
                return false;
            }
            self.clock = due;
            self.device.act(Time(due as i64), &mut |bytes, _| reporter.output_at(bytes, due));
        }
        true
    }

    #[inline]
    fn serve(&mut self) {
        self.gateway.reporter().quiet(self.clock);
        let clock = Cell::new(self.clock);
        self.gateway.serve(
            || clock.get(),
            |request, reporter| {
                let now = Time(clock.get() as i64);
                match request {
                    Request::Input(bytes) => {
                        self.device.input(bytes, 0, now, &mut |bytes, _| reporter.output(bytes, clock.get()));
                    }
                    Request::Reset => self.device.reset(now),
                    Request::Start { virtual_time } => {
                        self.is_virtual = virtual_time;
                        clock.set(self.real);
                        self.device.start(Time(self.real as i64));
                    }
                }
            },
        );
        self.clock = clock.get();
    }

    fn run_virtual_time(&mut self) {
        while self.is_virtual && self.device.fault().is_none() {
            self.serve();
            if self.gateway.is_advancing(self.clock) {
                self.run_device(self.clock);
            }
            let Some(next) = self.gateway.jump(self.clock, self.device_due()) else { break };
            self.clock = next;
        }
    }
}

impl<D: Device> Party for GatewayHost<D> {
    fn begin_turn(&mut self, now: Time, _pause: Option<Nanos>) {
        let drift = i128::from(now.0) * i128::from(self.drift_ppm) / 1_000_000;
        (self.local, self.real) = (now, (now.0 + drift as i64) as u64);
    }

    fn receive(&mut self, Datagram { bytes, peer, .. }: Datagram<'_>) {
        if self.gateway.handle_frame(bytes, self.real, &mut |reply| self.replies.push((reply.to_vec(), peer)))
        {
            self.tester = peer;
        }
    }

    fn poll(&mut self, batch: &mut Batch) {
        self.replies.drain(..).for_each(|(reply, peer)| batch.push_in_order(&reply, peer));
        if !self.is_virtual {
            self.is_held_back = !self.run_device(self.real);
            if !self.is_held_back {
                self.clock = self.real;
                self.serve();
            }
        }
        self.run_virtual_time();
        self.gateway.poll_transmit(self.real, &mut |frame| batch.push_in_order(frame, self.tester));
    }

    fn next_turn(&self) -> Time {
        let device = self.device_due().filter(|_| !self.is_virtual && !self.is_held_back);
        let due = self.gateway.next_timeout().into_iter().chain(device).min();
        due.map_or(Time::NEVER, |due| self.local + Nanos(due.saturating_sub(self.real) as i64))
    }

    fn is_done(&self) -> bool {
        self.device.fault().is_some()
    }
}
