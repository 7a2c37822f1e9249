//! The one hot loop. It joins a party, which owns no clock and no socket, to a link.

mod channel_host;
mod channels;
mod direct;
mod gateway;
mod host;
mod in_order;
mod memory;
mod torx;
mod wiring;

use std::io;
use std::ops::ControlFlow;

pub use channel_host::{ChannelHost, Hosting};
pub use channels::ChannelTester;
pub use direct::DirectTester;
pub use gateway::GatewayTester;
pub use host::{DirectHost, GatewayHost};
pub use memory::MemoryLink;
pub use torx::TorxTester;
pub use wiring::Wiring;

use crate::link::{Arrival, Batch, Datagram, Link, Notice, Trouble};
use crate::time::{Nanos, Time, Window};

/// The most inputs in one turn on a direct link, so that the device has work while the tester prepares more.
const LARGEST_BATCH: usize = 128;
/// A turn that takes this much longer than planned counts as a pause.
const SHORTEST_PAUSE: Nanos = Nanos::millis(1);
/// A pause of the host that ends within a sleep goes unseen, so no sleep is longer than a link's usual allowance.
const LONGEST_SLEEP: Nanos = Nanos::millis(4);
/// How long to spin after traffic, since the next datagram tends to come sooner than a sleeper wakes.
const SPIN_AFTER_TRAFFIC: Nanos = Nanos::micros(100);
/// How long before a planned send to stop sleeping, which is about as long as waking can take.
const SPIN_BEFORE_TURN: Nanos = Nanos::micros(80);

/// One end of a link. Each turn calls these methods in the order in which they stand. All times are the link's.
pub trait Party {
    /// `pause` is how long the loop has just stood still, if it has.
    fn begin_turn(&mut self, now: Time, pause: Option<Nanos>);

    fn trouble(&mut self, _trouble: Trouble) {}

    fn receive(&mut self, datagram: Datagram<'_>);

    fn notice(&mut self, _notice: &Notice) {}

    /// From this instant on, an empty link means something.
    fn next_deadline(&self) -> Time {
        Time::NEVER
    }

    /// Everything that arrived before `until` has been received.
    fn drained(&mut self, _until: Time) {}

    fn poll(&mut self, batch: &mut Batch);

    /// What the last `poll` gave was sent within `window`.
    fn sent(&mut self, _window: Window) {}

    /// When `poll` next has something to do, if nothing arrives before.
    fn next_turn(&self) -> Time;

    /// Whether traffic is a sign of more to come, which is worth spinning for.
    fn expects_more(&self) -> bool {
        true
    }

    fn is_done(&self) -> bool;
}

/// Runs until the party is done, or `look_in` breaks off. That is called every few milliseconds, and must be quick.
pub fn run<P: Party>(
    link: &mut impl Link,
    party: &mut P,
    mut look_in: impl FnMut(&mut P) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut batch = Batch::default();
    let mut last_turn = link.now();
    let (mut slept, mut last_traffic, mut last_look) = (Nanos::ZERO, last_turn, last_turn);
    while !party.is_done() {
        let receipt = link.receive()?;
        let gap = receipt.now - std::mem::replace(&mut last_turn, receipt.now);
        party.begin_turn(receipt.now, (gap - std::mem::take(&mut slept) > SHORTEST_PAUSE).then_some(gap));
        party.trouble(link.trouble(false));
        link.arrivals(|arrival| match arrival {
            Arrival::Datagram(datagram) => party.receive(datagram),
            Arrival::Notice(notice) => party.notice(notice),
        });
        if party.next_deadline() <= receipt.drained {
            party.trouble(link.trouble(true));
        }
        party.drained(receipt.drained);
        if receipt.now - last_look >= LONGEST_SLEEP {
            last_look = receipt.now;
            if look_in(party).is_break() {
                break;
            }
        }
        party.poll(&mut batch);
        if !batch.is_empty() {
            let before = link.now();
            link.send(&mut batch)?;
            last_traffic = link.now();
            party.sent(Window::new(before, last_traffic));
        } else if !receipt.is_empty {
            last_traffic = receipt.now;
        } else if (receipt.now - last_traffic > SPIN_AFTER_TRAFFIC || !party.expects_more())
            && !party.is_done()
        {
            // A serial line is known to have been silent only some time afterwards.
            let lag = (receipt.now - receipt.drained).min(Nanos::LONGEST);
            let wake = (party.next_turn() - SPIN_BEFORE_TURN).min(party.next_deadline() + lag);
            if wake > receipt.now {
                slept = (wake - receipt.now).min(LONGEST_SLEEP);
                link.sleep(slept)?;
            }
        }
    }
    Ok(())
}
