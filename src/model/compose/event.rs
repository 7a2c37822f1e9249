//! One event, which is a trigger or a signal: the handlers that take it, and then the signals that they raise.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::reach::Reach;
use super::{Composer, holds, number};
use crate::model::{Arith, Expr, Op, Pc, Reg, SignalId, StateId, Target, TransitionId, Trigger};

/// A handler or an `init` that may take an event.
pub struct Candidate {
    pub transition: Option<TransitionId>,
    pub state: StateId,
    pub entry: Pc,
    pub condition: Expr,
}

/// An event as one member gets it.
pub struct Offer {
    pub member: usize,
    pub candidates: Vec<Candidate>,
    /// Whether the code must report the handler, which it need not for the one that the edge stands for.
    pub is_counted: Expr,
    /// Where the other machines' variables are kept as the event found them.
    pub before: HashMap<Reg, Reg>,
}

impl Offer {
    pub fn new(member: usize, candidates: Vec<Candidate>) -> Self {
        Self { member, candidates, is_counted: Expr::TRUE, before: HashMap::default() }
    }
}

/// Signals that wait, each as its number plus one, with zeros after the last.
#[derive(Default)]
pub struct Queue {
    slots: Vec<Reg>,
    /// Only if there are several slots.
    length: Option<Reg>,
    signals: BTreeSet<SignalId>,
}

impl Composer<'_> {
    /// Has every machine choose its handler, and note what it reads of the others, before any of them runs.
    pub(super) fn read_guards(&mut self, mut offers: Vec<Offer>) -> Vec<Offer> {
        if offers.len() < 2 {
            return offers;
        }
        self.is_broadcast = true;
        for offer in &mut offers {
            let choice = self.register();
            self.first_of(&offer.candidates, |this, index| this.set(choice, number(index + 1)));
            for (index, candidate) in offer.candidates.iter_mut().enumerate() {
                candidate.condition = holds(choice, index + 1);
            }
            self.keep_what_it_reads(offer);
        }
        offers
    }

    fn keep_what_it_reads(&mut self, offer: &mut Offer) {
        let machine = self.machine;
        let entries: BTreeSet<Pc> = offer.candidates.iter().map(|it| it.entry).collect();
        let read: BTreeSet<Reg> =
            entries.into_iter().flat_map(|it| machine.variables_read(&Expr::TRUE, it)).collect();
        for reg in
            read.into_iter().filter(|reg| !machine.members[offer.member].variables.contains(&reg.index()))
        {
            let (copy, bytes) = (self.register(), machine.variables[reg.index()].is_bytes());
            self.push(Op::Set { target: Target::Reg(copy), value: Expr::Reg(reg), bytes });
            offer.before.insert(reg, copy);
        }
    }

    /// `widths` bounds the signals that follow, if more is known of that than the offers tell.
    pub(super) fn event(&mut self, offers: Vec<Offer>, widths: Option<&[usize]>) {
        let lanes = self.lanes(offers);
        let is_woven =
            self.can_overlap(lanes.iter().map(|(lane, _)| &lane[..]), |this, it| this.reaches.of(it).emits);
        self.side_by_side(is_woven, &lanes, |this, (lane, reach)| {
            let bound = |(at, &width): (usize, &usize)| {
                widths.map_or(width, |all| width.min(*all.get(at).unwrap_or(&0)))
            };
            let widths: Vec<usize> = reach.widths.iter().enumerate().map(bound).collect();
            let queue = this.queue(&widths, reach.raises.clone());
            this.handlers(lane, &queue);
            this.drain(queue, &widths);
        });
    }

    fn reach(&self, offer: &Offer) -> Reach {
        let mut reach = Reach { changes: [offer.member].into(), ..Reach::default() };
        offer.candidates.iter().for_each(|it| reach.or(self.reaches.of(it.entry)));
        reach
    }

    /// Groups the offers so that nothing which follows from one group touches a machine of another.
    fn lanes(&self, offers: Vec<Offer>) -> Vec<(Vec<Offer>, Reach)> {
        let mut lanes: Vec<(Vec<Offer>, Reach)> = Vec::new();
        for offer in offers {
            let own = self.reach(&offer);
            let (mut lane, mut reach) = (vec![offer], own.clone());
            for (others, theirs) in lanes.extract_if(.., |(_, other)| other.meets(&own)) {
                lane.extend(others);
                reach.and(&theirs);
            }
            lane.sort_by_key(|it| it.member);
            lanes.push((lane, reach));
        }
        lanes
    }

    /// Whether two of the groups can emit for the same event.
    fn can_overlap<'o>(
        &self,
        groups: impl Iterator<Item = &'o [Offer]>,
        emits: impl Fn(&Self, Pc) -> bool,
    ) -> bool {
        let mut seen = BTreeSet::new();
        let trigger = |it: &Candidate| it.transition.map(|id| self.machine.transitions[id.index()].trigger);
        let triggers = |group: &[Offer]| -> BTreeSet<_> {
            group
                .iter()
                .flat_map(|it| &it.candidates)
                .filter(|it| emits(self, it.entry))
                .map(trigger)
                .collect()
        };
        groups.flat_map(triggers).any(|trigger| !seen.insert(trigger))
    }

    /// Runs the handler that each member has chosen. Their signals join `queue` in the order of the members.
    fn handlers(&mut self, offers: &[Offer], queue: &Queue) {
        let emits =
            |this: &Self, entry| this.machine.ops_from(entry).iter().any(|op| matches!(op, Op::Emit(_)));
        let is_woven = offers.len() > 1 && self.can_overlap(offers.chunks(1), emits);
        let own_queue = |offer| {
            let reach = is_woven.then(|| self.reach(offer))?;
            Some(self.queue(&reach.widths, reach.raises))
        };
        let strands: Vec<(&Offer, Option<Queue>)> = offers.iter().zip(offers.iter().map(own_queue)).collect();
        self.side_by_side(is_woven, &strands, |this, (offer, own)| {
            this.first_of(&offer.candidates, |this, index| {
                this.copy(offer, &offer.candidates[index], own.as_ref().unwrap_or(queue));
            });
        });
        for &slot in strands.iter().flat_map(|(_, own)| own).flat_map(|own| &own.slots) {
            self.when(holds(slot, 0).negated(), |this| this.enqueue(queue, Expr::Reg(slot)));
        }
    }

    fn queue(&mut self, widths: &[usize], signals: BTreeSet<SignalId>) -> Queue {
        let width = widths.first().copied().unwrap_or(0);
        let slots = (0..width).map(|_| self.register()).collect();
        Queue { slots, length: (width > 1).then(|| self.register()), signals }
    }

    pub(super) fn enqueue(&mut self, queue: &Queue, value: Expr) {
        // A signal that leads nowhere at this remove has left no room for what its handlers never raise.
        if queue.slots.is_empty() {
            return;
        }
        let at = queue.length.map_or(number(0), Expr::Reg);
        let target = Target::pick(at.clone(), queue.slots.iter().copied().map(Target::Reg).collect());
        self.push(Op::Set { target, value, bytes: false });
        queue
            .length
            .into_iter()
            .for_each(|length| self.set(length, Expr::arith(Arith::Add, at.clone(), number(1))));
    }

    /// Delivers the signals in order, and then those that their handlers raise. `widths` begins with this queue's.
    fn drain(&mut self, queue: Queue, widths: &[usize]) {
        let later = widths.get(1..).unwrap_or_default();
        let handlers = &self.reaches.handlers;
        let of = |&signal: &SignalId| {
            handlers.get(&Trigger::Signal(signal)).into_iter().flatten().map(move |&it| (it, signal))
        };
        let takers: Vec<(usize, SignalId)> = queue.signals.iter().flat_map(of).collect();
        if takers.is_empty() || self.is_too_large() {
            return;
        }
        let raised =
            takers.iter().flat_map(|&(it, _)| &self.reaches.of(self.machine.transitions[it].entry).raises);
        let next = (queue.slots.len() > 1).then(|| self.queue(later, raised.copied().collect()));
        for &slot in &queue.slots {
            let is = |signal: SignalId| {
                if queue.signals.len() == 1 { Expr::TRUE } else { holds(slot, signal.index() + 1) }
            };
            self.when(holds(slot, 0).negated(), |this| {
                let offers = this.offers(takers.iter().map(|&(index, signal)| (index, is(signal))));
                let offers = this.read_guards(offers);
                // Among strands, the bounds of the others must not move.
                this.code.extend(this.weave.is_none().then_some(Op::Resume));
                match &next {
                    Some(next) => this.handlers(&offers, next),
                    None => this.event(offers, Some(later)),
                }
            });
        }
        next.into_iter().for_each(|next| self.drain(next, later));
    }
}
