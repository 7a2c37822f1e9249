//! Copies one machine's handler into the code of a trigger.

use foldhash::HashMap;

use super::event::{Candidate, Offer, Queue};
use super::{Composer, OPEN, holds, number};
use crate::model::{Arith, Emit, Expr, Op, Pc, Reg, StateId};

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
        for pc in places {
            moved.insert(pc, self.here());
            match machine.code[pc.index()].substitute(&|reg| offer.before.get(&reg).copied().map(Expr::Reg)) {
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
                Op::Emit(emit) => {
                    let state = if pc < entry { StateId::new(member.states.start) } else { candidate.state };
                    let emit = self.timed(*emit, state, &offer.slack);
                    self.emit(emit, flags.get(&pc).copied());
                }
                Op::AnyOrder(owed) if self.weave.is_some() => {
                    for &(own, at) in &owed {
                        let flag = self.register();
                        self.set(flag, Expr::Reg(own));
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

    fn timed(&self, emit: Emit, state: StateId, slack: &Expr) -> Emit {
        let usual = self.usual_delay(state);
        let [min, max] = emit.within.unwrap_or([usual.min, usual.max].map(|it| Expr::Const(it.0.into())));
        let max = if *slack == number(0) { max } else { Expr::arith(Arith::Add, max, slack.clone()) };
        Emit { within: Some([min, max]), ..emit }
    }

    /// An output of an `any_order` has its `flag` already.
    fn emit(&mut self, emit: Emit, flag: Option<Reg>) {
        if self.weave.is_none() {
            return self.code.push(Op::Emit(Box::new(emit)));
        }
        let flag = flag.unwrap_or_else(|| {
            let flag = self.register();
            self.set(flag, Expr::TRUE);
            self.pause_unless(Expr::FALSE);
            flag
        });
        self.woven_emit(emit, flag);
    }
}
