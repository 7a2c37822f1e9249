//! The tester on a link of channels: one that all sessions share, or one for each session.
//!
//! Such a link tells when each input has really left, which back-pressure or a slow line can put off.

use std::collections::VecDeque;

use super::in_order::InOrder;
use super::{LARGEST_BATCH, Party, Wiring};
use crate::agenda::Agenda;
use crate::driver::{Closure, Driver, Linkage, Manner, Outlet, SessionId};
use crate::judge::Sent;
use crate::link::{Batch, Datagram, Notice, Order, Peer, SECOND_PORT, Trouble};
use crate::model::Way;
use crate::time::{Nanos, Time, Window};
use crate::wire;

pub struct ChannelTester<'g> {
    pub driver: Driver<'g>,
    linkage: Linkage,
    allowance: Nanos,
    now: Time,
    post: Post,
    /// For each channel, until when its device may still be starting, unless it has been heard.
    starting_until: Vec<Time>,
    /// When the next part of each refinement under way is due.
    delayed: Agenda,
    /// How long a device that starts slowly may take until it is first heard.
    grace: Nanos,
    /// The bundles of which a channel has closed, while the others may still bring what was sent before.
    closing: Vec<(Peer, Closure, Window)>,
    marked: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shared {
    Wanted,
    Opening,
    Open,
}

struct Post {
    /// `None` if each session has its own channel.
    shared: Option<Shared>,
    /// For each link, the session of each input that has yet to leave on its shared channel.
    leaving: Vec<VecDeque<SessionId>>,
    wiring: Wiring,
    /// Only for a model with ports.
    in_order: Option<InOrder>,
}

struct Outbox<'a> {
    post: &'a mut Post,
    batch: &'a mut Batch,
}

impl Outbox<'_> {
    /// Adds the first part and those that follow it at once.
    #[inline]
    fn add<'s>(&mut self, session: SessionId, parts: impl Iterator<Item = &'s Sent>) {
        for (_, part) in
            parts.enumerate().take_while(|(index, part)| *index == 0 || part.after == Nanos::ZERO)
        {
            let peer = self.post.enter(session, 0);
            match wire::unmark(&part.bytes) {
                (Way::Main | Way::Port(_), bytes) => self.batch.push_in_order(bytes, peer),
                (Way::Second, bytes) => self.batch.push_in_order(bytes, peer | SECOND_PORT),
                (Way::Close, _) => self.batch.orders.push((peer, Order::Shut)),
            }
        }
    }
}

impl Outlet for Outbox<'_> {
    #[inline]
    fn has_room(&self) -> bool {
        self.batch.len() < LARGEST_BATCH && self.post.is_open()
    }

    #[inline]
    fn send(&mut self, session: SessionId, parts: &[Box<Sent>]) {
        match &mut self.post.in_order {
            Some(in_order) => in_order.add(session),
            None => self.add(session, parts.iter().map(Box::as_ref)),
        }
    }

    fn reopen(&mut self, session: SessionId) {
        self.batch.orders.push((self.post.wiring.bundling.peer(session, 0), Order::Open));
    }
}

impl Post {
    /// Notes an input that leaves on a link, and gives its channel.
    #[inline]
    fn enter(&mut self, session: SessionId, link: usize) -> Peer {
        self.leaving[link].extend(self.shared.map(|_| session));
        self.wiring.bundling.peer(if self.shared.is_some() { 0 } else { session }, link)
    }

    fn is_open(&self) -> bool {
        matches!(self.shared, None | Some(Shared::Open))
    }
}

impl<'g> ChannelTester<'g> {
    pub fn new(driver: Driver<'g>, linkage: Linkage) -> Self {
        let channels = if linkage.is_own { driver.settings().sessions } else { 1 };
        Self {
            allowance: driver.settings().allowance,
            grace: driver.settings().startup,
            driver: driver.linked(linkage),
            linkage,
            now: Time::ZERO,
            post: Post {
                shared: (!linkage.is_own).then_some(Shared::Wanted),
                leaving: vec![VecDeque::new()],
                wiring: Wiring::default(),
                in_order: None,
            },
            starting_until: vec![Time::LONG_AGO; channels as usize],
            delayed: Agenda::default(),
            closing: Vec::new(),
            marked: Vec::new(),
        }
    }

    pub fn on_ports(mut self, wiring: Wiring, grace: Nanos) -> Self {
        self.post.leaving.resize(wiring.links(), VecDeque::new());
        (self.post.wiring, self.post.in_order) = (wiring, Some(InOrder::new(&self.driver)));
        Self { grace, ..self }
    }

    fn opened(&mut self, peer: Peer, within: Window) {
        let grace = if self.linkage.starts_slowly { self.grace } else { Nanos::ZERO };
        let starts_by = within.latest + self.allowance + grace;
        self.starting_until[peer as usize] = if grace > Nanos::ZERO { starts_by } else { Time::LONG_AGO };
        self.post.shared = self.post.shared.map(|_| Shared::Open);
        self.delayed.retain(|session| self.linkage.is_own && session != peer);
        self.closing.retain(|(bundle, ..)| *bundle != peer);
        self.post.in_order.iter_mut().for_each(|it| it.forget(self.linkage.is_own.then_some(peer)));
        self.driver.opened(peer, Window::new(within.earliest, starts_by));
    }

    #[inline]
    fn delivered(&mut self, peer: Peer, count: u32, within: Window) {
        let (peer, link) = self.post.wiring.bundling.split(peer);
        // A device that is still starting finds its input when it is ready.
        let latest = (within.latest + self.allowance).max(self.starting_until[peer as usize]);
        for _ in 0..count {
            let session = if self.linkage.is_own { Some(peer) } else { self.post.leaving[link].pop_front() };
            let Some(session) = session else { return };
            self.driver.delivered(session, Window::new(within.earliest, latest));
            if let Some(in_order) = &mut self.post.in_order {
                in_order.delivered(session, within.latest, &self.driver);
            } else if let Some(next) =
                self.driver.undelivered(session).next().filter(|it| it.after > Nanos::ZERO)
            {
                self.delayed.push(within.latest + next.after, session);
            }
        }
    }

    fn closed(&mut self, bundle: Peer, closure: &Closure, within: Window) {
        let wants_another = self.driver.closed(bundle, closure, self.emitted(within));
        self.post.leaving.iter_mut().for_each(VecDeque::clear);
        self.post.shared =
            self.post.shared.map(|_| if wants_another { Shared::Wanted } else { Shared::Opening });
    }

    /// One port's closing may overtake another's outputs. Of a bundle's closings, the worst counts.
    fn begin_closing(&mut self, bundle: Peer, closure: &Closure, within: Window) {
        match self.closing.iter_mut().find(|(other, ..)| *other == bundle) {
            Some((_, known, _)) if known.manner == Manner::Orderly => *known = closure.clone(),
            None if self.post.is_open() => self.closing.push((bundle, closure.clone(), within)),
            _ => {}
        }
    }

    #[cold]
    fn finish_closing(&mut self, quiet: Time) {
        for (bundle, closure, within) in std::mem::take(&mut self.closing) {
            let set = self
                .driver
                .state_set(bundle)
                .filter(|_| self.linkage.is_own && self.driver.tally.outputs > 0);
            let may_be_heard = closure.manner == Manner::Orderly
                && set.is_some_and(|set| set.outlook().owes && !set.may_owe_nothing());
            match quiet < within.latest || may_be_heard {
                true => self.closing.push((bundle, closure, within)),
                false => self.closed(bundle, &closure, within),
            }
        }
    }

    fn release_inputs(&mut self, batch: &mut Batch) {
        let Some(mut in_order) = self.post.in_order.take() else { return };
        in_order.release(&mut self.driver, |session, way, bytes| {
            batch.push_in_order(bytes, self.post.enter(session, self.post.wiring.link_of(way)));
        });
        // Holding an input back is no slowness of the tester.
        if batch.is_empty() {
            self.driver.flushed(self.now);
        }
        self.post.in_order = Some(in_order);
    }

    fn emitted(&self, arrival: Window) -> Window {
        Window::new(arrival.earliest - self.allowance, arrival.latest)
    }
}

impl Party for ChannelTester<'_> {
    #[inline]
    fn begin_turn(&mut self, now: Time, pause: Option<Nanos>) {
        self.now = now;
        super::direct::begin_turn(&mut self.driver, now, pause);
    }

    #[inline]
    fn trouble(&mut self, trouble: Trouble) {
        super::direct::trouble(&mut self.driver, trouble);
    }

    #[inline]
    fn receive(&mut self, Datagram { bytes, peer, arrival }: Datagram<'_>) {
        let emitted = self.emitted(arrival);
        let (channel, bytes) = match peer & SECOND_PORT {
            0 => self.post.wiring.received(peer, bytes, &mut self.marked),
            _ => (peer & !SECOND_PORT, wire::marked(Way::Second, bytes, &mut self.marked)),
        };
        let judged_before = self.driver.tally.judged_outputs;
        self.driver.output_on(channel, bytes, emitted, arrival.latest);
        // What is ignored, such as a log, may come long before the device is ready.
        if self.driver.tally.judged_outputs > judged_before {
            self.starting_until[channel as usize] = Time::LONG_AGO;
        }
    }

    fn notice(&mut self, notice: &Notice) {
        let bundling = self.post.wiring.bundling;
        match *notice {
            Notice::Delivered { peer, count, within } => self.delivered(peer, count, within),
            Notice::Opened { peer, within } => self.opened(bundling.split(peer).0, within),
            Notice::Unopened(ref reason) => self.driver.unreached(reason.clone()),
            Notice::Damaged { peer, ref bytes, damage } => {
                self.driver.damaged(bundling.split(peer).0, bytes, damage)
            }
            Notice::Closed { peer, ref closure, within } if self.post.in_order.is_some() => {
                self.begin_closing(bundling.split(peer).0, closure, within)
            }
            Notice::Closed { peer, ref closure, within } => self.closed(peer, closure, within),
        }
    }

    fn next_deadline(&self) -> Time {
        self.driver.next_deadline() + self.allowance
    }

    #[inline]
    fn drained(&mut self, until: Time) {
        self.driver.quiet(until - self.allowance);
        if !self.closing.is_empty() {
            self.finish_closing(until - self.allowance);
        }
    }

    #[inline]
    fn poll(&mut self, batch: &mut Batch) {
        if self.post.shared == Some(Shared::Wanted) {
            self.post.shared = Some(Shared::Opening);
            batch.orders.push((0, Order::Open));
        }
        let mut outbox = Outbox { post: &mut self.post, batch };
        while let Some((_, session)) = self.delayed.pop_due(self.now) {
            outbox.add(session, self.driver.undelivered(session));
        }
        self.driver.fill(&mut outbox);
        if self.post.in_order.is_some() {
            self.release_inputs(batch);
        }
    }

    #[inline]
    fn sent(&mut self, window: Window) {
        self.driver.flushed(window.latest);
    }

    fn next_turn(&self) -> Time {
        let held = self.post.in_order.as_ref().map_or(self.delayed.next(), |it| it.next_turn);
        if self.post.is_open() { self.driver.next_wake().min(held) } else { Time::NEVER }
    }

    fn is_done(&self) -> bool {
        // The inputs that abort what the run has left open may still be held back.
        self.driver.is_done() && self.post.in_order.as_ref().is_none_or(|it| it.next_turn == Time::NEVER)
    }
}
