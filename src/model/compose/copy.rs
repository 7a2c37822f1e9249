//! Copies one machine's handler into the code of a trigger.

use foldhash::HashMap;

use super::event::{Candidate, Offer, Queue};
use super::{Composer, OPEN, holds, number};
use crate::model::{Emit, Expr, Op, Pc, Reg, StateId};

impl Composer<'_> {
    pub(super) fn copy(&mut self, offer: &Offer, candidate: &Candidate, queue: &Queue) {
        if self.is_too_large() {
            return;
        }
        let (machine, entry) = (self.machine, candidate.entry);
        let member = &machine.members[offer.member];
        if let Some(transition) = candidate.transition {
            self.when(offer.is_counted.clone(), |this| {
                this.push(Op::Took(transition));
            });
        }
        // `end` leads back to the machine's `init`, which lies before its handlers.
        let mut places = machine.places_from(entry);
        places.sort_by_key(|&pc| (pc < entry, pc));
        let (mut moved, mut forks, mut exits) = (HashMap::default(), Vec::new(), Vec::new());
        let mut flags: HashMap<Pc, Reg> = HashMap::default();
        let claim = self.weave.is_some().then(|| self.register());
        let op_at = |this: &Self, pc: Pc| {
            let state = if pc < entry { StateId::new(member.states.start) } else { candidate.state };
            match machine.code[pc.index()].substitute(&|reg| offer.before.get(&reg).copied().map(Expr::Reg)) {
                Op::Emit(emit) => Op::Emit(Box::new(this.timed(&emit, state))),
                op => op,
            }
        };
        for pc in places {
            moved.insert(pc, self.here());
            match op_at(self, pc) {
                Op::Goto(state) => {
                    self.set(member.state_register(), number(state as usize - member.states.start));
                    exits.push(self.push(Op::Jump(OPEN)));
                }
                Op::Stay => exits.push(self.push(Op::Jump(OPEN))),
                Op::End(outcome) => {
                    self.code.extend(member.timers.clone().map(|timer| Op::Stop { timer: number(timer) }));
                    self.push(Op::Outcome(outcome));
                }
                Op::Raise(signal) => self.enqueue(queue, number(signal.index() + 1)),
                Op::Emit(emit) if let Some(claim) = claim => {
                    // An output of an `any_order` has its flag already.
                    let flag = flags.get(&pc).copied().unwrap_or_else(|| self.owe(&emit, claim));
                    self.woven_emit(*emit, flag, claim);
                }
                Op::AnyOrder(owed) if let Some(claim) = claim => {
                    for &(own, at) in &owed {
                        let (flag, Op::Emit(emit)) = (self.register(), op_at(self, at)) else { continue };
                        self.set(flag, Expr::Reg(own));
                        self.claim(claim, Expr::pick(Expr::Reg(own), [number(0), deadline(&emit)]));
                        flags.insert(at, flag);
                    }
                    self.pause_unless(Expr::all(owed.iter().map(|&(own, _)| holds(own, 0)).collect()));
                }
                op => forks.push(self.push(op)),
            }
        }
        for at in forks {
            match &mut self.code[at.index()] {
                Op::Jump(to) | Op::Branch { otherwise: to, .. } | Op::Either { other: to } => *to = moved[to],
                Op::AnyOrder(owed) => owed.iter_mut().for_each(|(_, to)| *to = moved[to]),
                _ => {}
            }
        }
        self.land(exits);
    }

    fn timed(&self, emit: &Emit, state: StateId) -> Emit {
        let usual = self.usual_delay(state);
        let usual = || [usual.min, usual.max].map(|it| Expr::Const(it.0.into()));
        Emit { within: Some(emit.within.clone().unwrap_or_else(usual)), ..emit.clone() }
    }

    /// Raises a flag for the output, and gives way to the other strands.
    fn owe(&mut self, emit: &Emit, claim: Reg) -> Reg {
        let flag = self.register();
        self.set(flag, Expr::TRUE);
        self.claim(claim, deadline(emit));
        self.pause_unless(Expr::FALSE);
        flag
    }
}

fn deadline(emit: &Emit) -> Expr {
    emit.within.as_ref().map_or(number(0), |[_, max]| max.clone())
}
