//! The tester on a link of channels: one that all sessions share, or one for each session.
//!
//! Such a link tells when each input has really left, which back-pressure or a slow line can put off.

use std::collections::VecDeque;

use super::{LARGEST_BATCH, Party};
use crate::agenda::Agenda;
use crate::driver::{Driver, Linkage, Outlet, SessionId};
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
    /// The session of each input that has yet to leave on the shared channel.
    leaving: VecDeque<SessionId>,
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
            let peer = if self.post.shared.is_some() { 0 } else { session };
            self.post.leaving.extend(self.post.shared.map(|_| session));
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
        self.add(session, parts.iter().map(Box::as_ref));
    }

    fn reopen(&mut self, session: SessionId) {
        self.batch.orders.push((session, Order::Open));
    }
}

impl Post {
    fn is_open(&self) -> bool {
        matches!(self.shared, None | Some(Shared::Open))
    }
}

impl<'g> ChannelTester<'g> {
    pub fn new(driver: Driver<'g>, linkage: Linkage) -> Self {
        let channels = if linkage.is_own { driver.settings().sessions } else { 1 };
        Self {
            allowance: driver.settings().allowance,
            driver: driver.linked(linkage),
            linkage,
            now: Time::ZERO,
            post: Post { shared: (!linkage.is_own).then_some(Shared::Wanted), leaving: VecDeque::new() },
            starting_until: vec![Time::LONG_AGO; channels as usize],
            delayed: Agenda::default(),
            marked: Vec::new(),
        }
    }

    fn opened(&mut self, peer: Peer, within: Window) {
        let grace = if self.linkage.starts_slowly { self.driver.settings().startup } else { Nanos::ZERO };
        let starts_by = within.latest + self.allowance + grace;
        self.starting_until[peer as usize] = if grace > Nanos::ZERO { starts_by } else { Time::LONG_AGO };
        self.post.shared = self.post.shared.map(|_| Shared::Open);
        self.delayed.retain(|session| self.linkage.is_own && session != peer);
        self.driver.opened(peer, Window::new(within.earliest, starts_by));
    }

    #[inline]
    fn delivered(&mut self, peer: Peer, count: u32, within: Window) {
        // A device that is still starting finds its input when it is ready.
        let latest = (within.latest + self.allowance).max(self.starting_until[peer as usize]);
        for _ in 0..count {
            let session = if self.linkage.is_own { Some(peer) } else { self.post.leaving.pop_front() };
            let Some(session) = session else { return };
            self.driver.delivered(session, Window::new(within.earliest, latest));
            if let Some(next) = self.driver.undelivered(session).next().filter(|it| it.after > Nanos::ZERO) {
                self.delayed.push(within.latest + next.after, session);
            }
        }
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
    fn receive(&mut self, Datagram { mut bytes, peer, arrival }: Datagram<'_>) {
        let (channel, emitted) = (peer & !SECOND_PORT, self.emitted(arrival));
        if peer != channel {
            self.marked.clear();
            wire::mark(Way::Second, &mut self.marked);
            self.marked.extend_from_slice(bytes);
            bytes = &self.marked;
        }
        let judged_before = self.driver.tally.judged_outputs;
        self.driver.output_on(channel, bytes, emitted, arrival.latest);
        // What is ignored, such as a log, may come long before the device is ready.
        if self.driver.tally.judged_outputs > judged_before {
            self.starting_until[channel as usize] = Time::LONG_AGO;
        }
    }

    fn notice(&mut self, notice: &Notice) {
        match *notice {
            Notice::Delivered { peer, count, within } => self.delivered(peer, count, within),
            Notice::Opened { peer, within } => self.opened(peer, within),
            Notice::Unopened(ref reason) => self.driver.unreached(reason.clone()),
            Notice::Damaged { peer, ref bytes, damage } => self.driver.damaged(peer, bytes, damage),
            Notice::Closed { peer, ref closure, within } => {
                let wants_another = self.driver.closed(peer, closure, self.emitted(within));
                self.post.leaving.clear();
                self.post.shared =
                    self.post.shared.map(|_| if wants_another { Shared::Wanted } else { Shared::Opening });
            }
        }
    }

    fn next_deadline(&self) -> Time {
        self.driver.next_deadline() + self.allowance
    }

    #[inline]
    fn drained(&mut self, until: Time) {
        self.driver.quiet(until - self.allowance);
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
    }

    #[inline]
    fn sent(&mut self, window: Window) {
        self.driver.flushed(window.latest);
    }

    fn next_turn(&self) -> Time {
        if self.post.is_open() { self.driver.next_wake().min(self.delayed.next()) } else { Time::NEVER }
    }

    fn is_done(&self) -> bool {
        self.driver.is_done()
    }
}
