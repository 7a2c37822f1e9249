//! A device at the far end of a link of channels. Each channel is a peer of its own.

use super::{Party, Wiring};
use crate::link::{Batch, Datagram, Notice, Order, Peer};
use crate::model::Way;
use crate::sim::Device;
use crate::time::{Nanos, Time};
use crate::wire;

/// How long a device may go on sending once the other end has closed its half.
const LAST_WORDS: Nanos = Nanos::seconds(2);

/// When the host opens a channel. Of several links, the one that allows the least decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hosting {
    /// It always awaits one more.
    Many,
    /// After the last has closed.
    Again,
    /// At first, and it is done when that has closed.
    Once,
    /// Never, since the link only has datagrams.
    Datagrams,
}

#[derive(Clone, Copy, Default)]
struct Channel {
    /// The messages that have yet to leave.
    undelivered: u32,
    is_shut: bool,
    is_leaving: bool,
}

pub struct ChannelHost<D> {
    pub device: D,
    /// Why the last channel could not be opened.
    pub failure: Option<String>,
    hosting: Hosting,
    /// Whether the device takes a close as an input.
    hears_close: bool,
    now: Time,
    post: Post,
    vacant: Vec<Peer>,
    /// Channels that one side has closed, and until when the device may still send on them.
    leaving: Vec<(Peer, Time)>,
    marked: Vec<u8>,
    is_done: bool,
}

#[derive(Default)]
struct Post {
    batch: Batch,
    channels: Vec<Channel>,
    wiring: Wiring,
}

impl Post {
    fn order(&mut self, peer: Peer, order: Order) {
        self.batch.orders.push((self.wiring.bundling.peer(peer, 0), order));
    }

    #[inline]
    fn add(&mut self, bytes: &[u8], peer: Peer) {
        let (way, bytes) = wire::unmark(bytes);
        if let Some(channel) = self.channels.get_mut(peer as usize) {
            if channel.is_shut {
                return;
            }
            (channel.is_shut, channel.undelivered) = (way == Way::Close, channel.undelivered + 1);
        }
        let peer = self.wiring.bundling.peer(peer, self.wiring.link_of(way));
        match way {
            Way::Close => self.batch.orders.push((peer, Order::Shut)),
            Way::Main | Way::Second | Way::Port(_) => self.batch.push_in_order(bytes, peer),
        }
    }
}

impl<D: Device> ChannelHost<D> {
    pub fn new(device: D, hosting: Hosting, hears_close: bool) -> Self {
        Self::wired(device, hosting, hears_close, Wiring::default())
    }

    /// A peer of the device is then a bundle of channels, one on each link.
    pub fn wired(device: D, hosting: Hosting, hears_close: bool, wiring: Wiring) -> Self {
        let mut host = Self {
            device,
            failure: None,
            hosting,
            hears_close,
            now: Time::ZERO,
            post: Post { wiring, ..Post::default() },
            vacant: Vec::new(),
            leaving: Vec::new(),
            marked: Vec::new(),
            is_done: false,
        };
        if hosting != Hosting::Datagrams {
            host.open();
        }
        host
    }

    fn open(&mut self) {
        let peer = self.vacant.pop().unwrap_or_else(|| {
            self.post.channels.push(Channel::default());
            self.post.channels.len() as Peer - 1
        });
        self.post.channels[peer as usize] = Channel::default();
        self.post.order(peer, Order::Open);
    }

    fn leave(&mut self, peer: Peer, after: Nanos) {
        if !std::mem::replace(&mut self.post.channels[peer as usize].is_leaving, true) {
            self.leaving.push((peer, self.now + after));
        }
    }

    fn drop_those_that_have_left(&mut self) {
        let has_left = |&(peer, until): &(Peer, Time), host: &Self| {
            let channel = host.post.channels[peer as usize];
            channel.undelivered == 0 && (channel.is_shut || host.now >= until)
                || host.now >= until + LAST_WORDS
        };
        while let Some(index) = self.leaving.iter().position(|it| has_left(it, self)) {
            let (peer, _) = self.leaving.swap_remove(index);
            self.device.disconnect(peer);
            self.post.order(peer, Order::Drop);
            self.vacant.push(peer);
            match self.hosting {
                Hosting::Again => self.open(),
                Hosting::Once => self.is_done = true,
                Hosting::Many | Hosting::Datagrams => {}
            }
        }
    }
}

impl<D: Device> Party for ChannelHost<D> {
    fn begin_turn(&mut self, now: Time, _pause: Option<Nanos>) {
        self.now = now;
        while self.device.next_due() <= now {
            self.device.act(now, &mut |bytes, peer| self.post.add(bytes, peer));
        }
    }

    #[inline]
    fn receive(&mut self, Datagram { bytes, peer, .. }: Datagram<'_>) {
        let (peer, bytes) = self.post.wiring.received(peer, bytes, &mut self.marked);
        self.device.input(bytes, peer, self.now, &mut |bytes, peer| self.post.add(bytes, peer));
    }

    fn notice(&mut self, notice: &Notice) {
        let bundling = self.post.wiring.bundling;
        match *notice {
            Notice::Delivered { peer, count, .. } => {
                let (peer, _) = bundling.split(peer);
                let channel = &mut self.post.channels[peer as usize];
                channel.undelivered = channel.undelivered.saturating_sub(count);
                if channel.is_shut && self.hosting == Hosting::Once {
                    self.leave(peer, Nanos::ZERO);
                }
            }
            Notice::Opened { peer, .. } => {
                let (peer, _) = bundling.split(peer);
                self.device.connect(peer, self.now);
                self.begin_turn(self.now, None);
                if self.hosting == Hosting::Many {
                    self.open();
                }
            }
            Notice::Unopened(ref reason) if self.hosting != Hosting::Many => {
                (self.failure, self.is_done) = (Some(reason.clone()), true);
            }
            Notice::Unopened(_) => self.open(),
            Notice::Damaged { .. } => {}
            Notice::Closed { peer, .. } => {
                let (peer, _) = bundling.split(peer);
                if self.hears_close {
                    let mut close = Vec::new();
                    wire::mark(Way::Close, &mut close);
                    self.device.input(&close, peer, self.now, &mut |bytes, peer| self.post.add(bytes, peer));
                }
                self.leave(peer, if self.hears_close { LAST_WORDS } else { Nanos::ZERO });
            }
        }
    }

    fn poll(&mut self, batch: &mut Batch) {
        self.drop_those_that_have_left();
        std::mem::swap(batch, &mut self.post.batch);
    }

    fn next_turn(&self) -> Time {
        self.device.next_due()
    }

    fn is_done(&self) -> bool {
        self.is_done || self.device.fault().is_some()
    }
}
