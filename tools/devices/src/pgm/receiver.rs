//! The receiver: a cycle of back-off, NAK, confirmation and repair for each missing packet.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use super::{NAK, NCF, ODATA, RDATA, SPM, datagram, split};

const DELIVER: u8 = 0x40;
const LOSS: u8 = 0x41;
const PACKETS: u8 = 3;
const LONGEST_BACK_OFF_MS: u64 = 60;
const CONFIRMATION: Duration = Duration::from_millis(150);
const REPAIR: Duration = Duration::from_millis(250);
const RETRIES: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Flaw {
    /// Another receiver's NAK does not suppress its own
    NoSuppression,
    /// It waits only half as long for a confirmation
    Impatient,
    /// It never asks a second time
    NoRetry,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaited {
    Turn,
    Confirmation,
    Repair,
}

struct Gap {
    awaited: Awaited,
    until: Duration,
    missed_confirmations: u8,
    missed_repairs: u8,
}

struct Transfer<P> {
    peer: P,
    /// Every packet below this has been heard of.
    lead: u8,
    gaps: BTreeMap<u8, Gap>,
    lost: BTreeSet<u8>,
    delivered: u8,
}

/// Times count from any fixed instant. `P` is where a transfer's messages go.
pub struct Receiver<P> {
    flaw: Option<Flaw>,
    transfers: HashMap<u32, Transfer<P>>,
    /// Some of these are out of date.
    alarms: BTreeSet<(Duration, u32, u8)>,
    rng: fastrand::Rng,
}

impl<P: Copy> Receiver<P> {
    pub fn new(flaw: Option<Flaw>, seed: u64) -> Self {
        Self { flaw, transfers: HashMap::new(), alarms: BTreeSet::new(), rng: fastrand::Rng::with_seed(seed) }
    }

    pub fn receive(&mut self, bytes: &[u8], from: P, now: Duration, send: &mut impl FnMut(&[u8], P)) {
        let Some((kind, id, body)) = split(bytes) else { return };
        let Some(transfer) = self.transfers.get_mut(&id) else {
            if (kind, body) == (SPM, &[0, 0]) {
                let (gaps, lost) = Default::default();
                self.transfers.insert(id, Transfer { peer: from, lead: 0, gaps, lost, delivered: 0 });
            }
            return;
        };
        let awaited = |number| transfer.gaps.get(&number).map(|gap| gap.awaited);
        match (kind, body) {
            (SPM, &[trail, sent]) if trail.max(sent) <= PACKETS => {
                self.hear_of(id, sent.max(trail), now);
                (0..trail).for_each(|number| self.close_gap(id, number, true));
            }
            (ODATA | RDATA, &[number]) if number < PACKETS => {
                self.hear_of(id, number + 1, now);
                self.close_gap(id, number, false);
            }
            (NCF, &[number]) => self.wait(id, number, Awaited::Repair, now),
            (NAK, &[number])
                if awaited(number) != Some(Awaited::Confirmation)
                    && self.flaw != Some(Flaw::NoSuppression) =>
            {
                self.wait(id, number, Awaited::Repair, now)
            }
            _ => {}
        }
        self.deliver(id, send);
    }

    pub fn next_alarm(&self) -> Option<Duration> {
        self.alarms.first().map(|alarm| alarm.0)
    }

    pub fn wake(&mut self, now: Duration, send: &mut impl FnMut(&[u8], P)) {
        while let Some(&(time, id, number)) = self.alarms.first().filter(|alarm| alarm.0 <= now) {
            self.alarms.pop_first();
            let Some(transfer) = self.transfers.get_mut(&id) else { continue };
            let Some(gap) = transfer.gaps.get_mut(&number).filter(|gap| gap.until == time) else { continue };
            let missed = match gap.awaited {
                Awaited::Confirmation => &mut gap.missed_confirmations,
                Awaited::Repair => &mut gap.missed_repairs,
                Awaited::Turn => {
                    send(&datagram(NAK, id, &[number]), transfer.peer);
                    self.wait(id, number, Awaited::Confirmation, now);
                    continue;
                }
            };
            *missed += 1;
            if *missed <= RETRIES && self.flaw != Some(Flaw::NoRetry) {
                self.wait(id, number, Awaited::Turn, now);
            } else {
                self.close_gap(id, number, true);
                self.deliver(id, send);
            }
        }
    }

    /// Opens a gap for each packet below `lead` that is news.
    fn hear_of(&mut self, id: u32, lead: u8, now: Duration) {
        let Some(transfer) = self.transfers.get_mut(&id) else { return };
        let news = transfer.lead..lead;
        let gap = || Gap { awaited: Awaited::Turn, until: now, missed_confirmations: 0, missed_repairs: 0 };
        transfer.gaps.extend(news.clone().map(|number| (number, gap())));
        transfer.lead = transfer.lead.max(lead);
        news.for_each(|number| self.wait(id, number, Awaited::Turn, now));
    }

    fn wait(&mut self, id: u32, number: u8, awaited: Awaited, now: Duration) {
        let Some(gap) = self.transfers.get_mut(&id).and_then(|it| it.gaps.get_mut(&number)) else { return };
        let length = match awaited {
            Awaited::Turn => Duration::from_millis(self.rng.u64(..=LONGEST_BACK_OFF_MS)),
            Awaited::Confirmation if self.flaw == Some(Flaw::Impatient) => CONFIRMATION / 2,
            Awaited::Confirmation => CONFIRMATION,
            Awaited::Repair => REPAIR,
        };
        (gap.awaited, gap.until) = (awaited, now + length);
        self.alarms.insert((gap.until, id, number));
    }

    fn close_gap(&mut self, id: u32, number: u8, is_lost: bool) {
        if let Some(transfer) = self.transfers.get_mut(&id)
            && transfer.gaps.remove(&number).is_some()
            && is_lost
        {
            transfer.lost.insert(number);
        }
    }

    fn deliver(&mut self, id: u32, send: &mut impl FnMut(&[u8], P)) {
        let Some(transfer) = self.transfers.get_mut(&id) else { return };
        let settled = transfer.gaps.keys().next().copied().unwrap_or(transfer.lead);
        for number in std::mem::replace(&mut transfer.delivered, settled)..settled {
            let kind = if transfer.lost.contains(&number) { LOSS } else { DELIVER };
            send(&datagram(kind, id, &[number]), transfer.peer);
        }
        if settled == PACKETS {
            self.transfers.remove(&id);
        }
    }
}
