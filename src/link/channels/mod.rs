//! A link of numbered channels that come and go: connections, child processes, serial lines and UDP sockets.

mod bundle;
mod dialler;
mod line;
mod news;
mod outflow;
mod process;
mod serving;
mod sockets;
mod stream;
mod system;
mod tcp;
mod tls;

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use rustix::event::PollFlags;

pub use self::dialler::Dial;
pub use self::line::{LineDial, StdioDial};
pub use self::process::ProcessDial;
pub use self::serving::ServingDial;
pub use self::sockets::SocketDial;
pub use self::tcp::TcpDial;

use self::bundle::Bundle;
use self::dialler::{Dialled, Dialler};
use self::news::News;
use self::sockets::Sockets;
use self::stream::Stream;
use super::clock::{Clock, WallOffset};
use super::wait::{wait_for, wake_punctually};
use super::{Arrival, Batch, Bundling, Datagram, Link, Notice, Order, Peer, Receipt, SECOND_PORT, Trouble};
use crate::time::{Nanos, Time, Window};
use crate::wire::framing::Framing;

/// More than a pipe holds, so that one read empties it.
const READ_BYTES: usize = 128 << 10;
/// The longest sleep while something is awaited that no event will announce.
const CHECK_SPACING: Nanos = Nanos::micros(500);
const DIALLER: Token = Token(usize::MAX);
/// Marks the token of a process's standard error.
const ASIDE: usize = SECOND_PORT as usize;

pub enum Channel {
    Stream(Box<Stream>),
    Sockets(Sockets),
}

/// One of the links whose channels open and close together.
pub struct Strand {
    /// For errors, if there are several.
    pub name: String,
    pub dial: Box<dyn Dial>,
    pub framing: Framing,
}

#[derive(Default)]
struct Slot {
    channel: Option<Channel>,
    /// While it may hold something unread: when it was last known to be empty.
    unread_since: Option<Time>,
    has_hung_up: bool,
    is_sending: bool,
}

/// What the channels share.
struct Context {
    clock: Clock,
    offset: WallOffset,
    bundling: Bundling,
    /// For each link of a bundle.
    framings: Vec<Framing>,
    /// How long the other end may take no input.
    patience: Nanos,
    buffer: Vec<u8>,
    news: News,
    trouble: Trouble,
}

/// A turn costs time only for the channels that have something to do.
pub struct ChannelLink {
    slots: Vec<Slot>,
    context: Context,
    poll: Poll,
    events: Events,
    dialler: Dialler,
    unread: Vec<Peer>,
    sending: Vec<Peer>,
    /// Those that the last receive read from.
    just_read: Vec<Peer>,
    /// The last one that was left with part of a frame.
    unfinished: Option<Peer>,
    orders: Vec<(Peer, Order)>,
    last_empty: Time,
}

impl ChannelLink {
    /// No channel opens until it is ordered. Each may take `patience` for that.
    pub fn new(dial: Box<dyn Dial>, framing: Framing, patience: Nanos) -> io::Result<Self> {
        Self::bundled(vec![Strand { name: String::new(), dial, framing }], patience)
    }

    /// Each order is for one channel on every strand, and each is told to have opened once all have.
    pub fn bundled(strands: Vec<Strand>, patience: Nanos) -> io::Result<Self> {
        let (dials, framings): (Vec<_>, Vec<_>) =
            strands.into_iter().map(|it| ((it.name, it.dial), it.framing)).unzip();
        wake_punctually();
        system::allow_many_descriptors();
        let (poll, clock) = (Poll::new()?, Clock::start());
        let (offset, buffer) = (WallOffset::default(), vec![0; READ_BYTES]);
        Ok(Self {
            slots: Vec::new(),
            context: Context {
                clock,
                offset,
                bundling: Bundling::of(framings.len()),
                framings,
                patience,
                buffer,
                news: News::default(),
                trouble: Trouble::default(),
            },
            dialler: Dialler::new(Bundle::new(dials), Waker::new(poll.registry(), DIALLER)?, clock, patience),
            poll,
            events: Events::with_capacity(16),
            unread: Vec::new(),
            sending: Vec::new(),
            just_read: Vec::new(),
            unfinished: None,
            orders: Vec::new(),
            last_empty: Time::ZERO,
        })
    }

    fn stream(&mut self, peer: Peer) -> Option<&mut Stream> {
        match &mut self.slots.get_mut(peer as usize)?.channel {
            Some(Channel::Stream(stream)) => Some(stream),
            _ => None,
        }
    }

    fn mark_unread(slots: &mut [Slot], unread: &mut Vec<Peer>, peer: Peer, since: Time) {
        slots[peer as usize].unread_since.get_or_insert_with(|| {
            unread.push(peer);
            since
        });
    }

    fn mark_sending(&mut self, peer: Peer) {
        if !std::mem::replace(&mut self.slots[peer as usize].is_sending, true) {
            self.sending.push(peer);
        }
    }

    /// Notes which channels have received something since the last call.
    fn take_events(&mut self) -> io::Result<()> {
        while let Err(error) = self.poll.poll(&mut self.events, Some(Duration::ZERO)) {
            if error.kind() != ErrorKind::Interrupted {
                return Err(error);
            }
        }
        let mut has_dialled = false;
        for event in &self.events {
            let Token(token) = event.token();
            match self.slots.get_mut(token & !ASIDE) {
                None => has_dialled = true,
                Some(Slot { channel: Some(Channel::Stream(stream)), .. }) if token & ASIDE != 0 => {
                    stream.read_aside(&mut self.context.buffer);
                }
                Some(slot) => {
                    slot.has_hung_up |= event.is_read_closed() || event.is_error();
                    Self::mark_unread(
                        &mut self.slots,
                        &mut self.unread,
                        (token & !ASIDE) as Peer,
                        self.last_empty,
                    );
                }
            }
        }
        while has_dialled && let Some(dialled) = self.dialler.take() {
            self.adopt(dialled)?;
        }
        Ok(())
    }

    fn adopt(&mut self, Dialled { peer, within, result }: Dialled) -> io::Result<()> {
        let channels = match result {
            Ok(channels) => channels,
            Err(error) if error.kind() == ErrorKind::InvalidInput => return Err(error),
            Err(error) => {
                self.context.news.first(Notice::Unopened(error.to_string()));
                return Ok(());
            }
        };
        (peer..)
            .zip(channels)
            .try_for_each(|(peer, channel)| self.register(peer, channel, within.earliest))?;
        self.context.news.first(Notice::Opened { peer, within });
        Ok(())
    }

    fn register(&mut self, peer: Peer, channel: Channel, since: Time) -> io::Result<()> {
        for (descriptor, aside) in channel.descriptors().into_iter().zip([0, ASIDE]) {
            let aside = if matches!(channel, Channel::Stream(_)) { aside } else { 0 };
            if let Some(descriptor) = descriptor {
                let source = &mut SourceFd(&descriptor.as_raw_fd());
                self.poll.registry().register(source, Token(peer as usize | aside), Interest::READABLE)?;
            }
        }
        self.slots[peer as usize].channel = Some(channel);
        Self::mark_unread(&mut self.slots, &mut self.unread, peer, since);
        Ok(())
    }

    /// Returns the instant up to which all channels have been read, given that the events reach to `polled`.
    fn read_channels(&mut self, polled: Time) -> Time {
        let mut drained = polled;
        self.unread.retain(|&peer| {
            let slot = &mut self.slots[peer as usize];
            let since = slot.unread_since.take().unwrap_or(polled);
            let has_more = match &mut slot.channel {
                Some(Channel::Stream(stream)) => {
                    self.just_read.push(peer);
                    let has_more = stream.read(peer, since, slot.has_hung_up, &mut self.context);
                    self.unfinished = (!stream.unfinished().is_empty()).then_some(peer).or(self.unfinished);
                    if stream.has_to_send() && !std::mem::replace(&mut slot.is_sending, true) {
                        self.sending.push(peer);
                    }
                    has_more
                }
                Some(Channel::Sockets(sockets)) => sockets.read(peer, since, &mut self.context),
                None => false,
            };
            if has_more {
                (slot.unread_since, drained) = (Some(since), drained.min(since));
            }
            has_more
        });
        let first_bundle = 0..self.context.framings.len() as Peer;
        drained - first_bundle.filter_map(|peer| Some(self.stream(peer)?.lag())).max().unwrap_or_default()
    }

    fn flush(&mut self) {
        self.sending.retain(|&peer| {
            let slot = &mut self.slots[peer as usize];
            slot.is_sending = match &mut slot.channel {
                Some(Channel::Stream(stream)) => stream.flush(peer, &mut self.context),
                _ => false,
            };
            slot.is_sending
        });
    }

    fn replace(&mut self, peer: Peer, opens: bool) -> io::Result<()> {
        let bundle = peer as usize..peer as usize + self.context.framings.len();
        if bundle.end > self.slots.len() {
            self.slots.resize_with(bundle.end, Slot::default);
            // With room for every descriptor, one poll shows all that are ready.
            if self.events.capacity() <= 2 * self.slots.len() {
                self.events = Events::with_capacity(4 * self.slots.len());
            }
        }
        let mut old: Vec<Channel> =
            self.slots[bundle.clone()].iter_mut().filter_map(|slot| std::mem::take(slot).channel).collect();
        self.unread.retain(|&it| !bundle.contains(&(it as usize)));
        self.sending.retain(|&it| !bundle.contains(&(it as usize)));
        for descriptor in old.iter().flat_map(Channel::descriptors).flatten() {
            self.poll.registry().deregister(&mut SourceFd(&descriptor.as_raw_fd()))?;
        }
        old.iter_mut().for_each(Channel::release);
        self.dialler.order(opens.then_some(peer), old)
    }
}

impl Channel {
    fn descriptors(&self) -> [Option<BorrowedFd<'_>>; 2] {
        match self {
            Self::Stream(stream) => stream.descriptors(),
            Self::Sockets(sockets) => sockets.descriptors(),
        }
    }

    /// How its process has ended, if it has.
    fn failure(&mut self) -> Option<String> {
        if let Self::Stream(stream) = self { stream.process()?.failure() } else { None }
    }

    /// Asks a process to end. Dropping the channel then waits for that.
    fn release(&mut self) {
        if let Self::Stream(stream) = self {
            stream.release();
        }
    }
}

impl Drop for ChannelLink {
    fn drop(&mut self) {
        self.slots.iter_mut().flat_map(|slot| &mut slot.channel).for_each(Channel::release);
    }
}

impl Link for ChannelLink {
    #[inline]
    fn now(&mut self) -> Time {
        self.context.clock.now()
    }

    fn receive(&mut self) -> io::Result<Receipt> {
        self.context.news.turn_over();
        while let Some(peer) = self.just_read.pop() {
            self.stream(peer).into_iter().for_each(Stream::acknowledge);
        }
        let polled = self.now();
        self.take_events()?;
        let drained = self.read_channels(polled);
        self.last_empty = polled;
        // Only after the reads: a message that has been answered has then surely been found to have left.
        self.flush();
        self.context.news.publish();
        Ok(Receipt { now: self.now(), drained, is_empty: self.context.news.is_empty() })
    }

    fn datagrams(&self, each: impl FnMut(Datagram<'_>)) {
        self.context.news.datagrams().for_each(each);
    }

    #[inline]
    fn arrivals(&self, each: impl FnMut(Arrival<'_>)) {
        self.context.news.arrivals(each);
    }

    fn trouble(&mut self, thorough: bool) -> Trouble {
        if thorough && let Some(peer) = self.unfinished {
            let now = self.now();
            self.context.trouble.remark = self.stream(peer).and_then(|stream| stream.remark(now));
        }
        std::mem::take(&mut self.context.trouble)
    }

    fn send(&mut self, batch: &mut Batch) -> io::Result<()> {
        std::mem::swap(&mut self.orders, &mut batch.orders);
        for group in batch.take() {
            let peer = group.peer & !SECOND_PORT;
            match self.slots.get_mut(peer as usize).and_then(|slot| slot.channel.as_mut()) {
                Some(Channel::Stream(stream)) => {
                    group.datagrams().try_for_each(|bytes| stream.queue(bytes, peer, &self.context))?;
                    self.mark_sending(peer);
                }
                Some(Channel::Sockets(sockets)) => sockets.send(group, &mut self.context),
                None => {}
            }
        }
        let orders = std::mem::take(&mut self.orders);
        for &(peer, _) in orders.iter().filter(|(_, order)| *order == Order::Shut) {
            let within = Window::at(self.now());
            match self.stream(peer) {
                Some(stream) => {
                    stream.shut(within.earliest);
                    self.mark_sending(peer);
                }
                None => self.context.news.first(Notice::Delivered { peer, count: 1, within }),
            }
        }
        self.flush();
        for &(peer, order) in orders.iter().filter(|(_, order)| *order != Order::Shut) {
            self.replace(peer, order == Order::Open)?;
        }
        self.orders = orders;
        self.orders.clear();
        Ok(())
    }

    fn sleep(&mut self, timeout: Nanos) -> io::Result<()> {
        let is_awaiting = !self.sending.is_empty() || !self.unread.is_empty();
        let timeout = if is_awaiting { timeout.min(CHECK_SPACING) } else { timeout };
        wait_for(self.poll.registry(), PollFlags::IN, timeout).map(drop)
    }
}
