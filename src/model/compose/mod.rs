//! Composes a model's machines into the handlers of one, without their product.
//!
//! Each machine's state is a register. The handler of a trigger holds a copy of every handler that the trigger can
//! set off, in other machines and through signals, so its code has no loop without an output.

mod copy;
mod event;
mod reach;
mod weave;

use self::event::{Candidate, Offer};
use self::reach::Reaches;
use self::weave::Weave;
use super::{
    Compare, Diagnostic, Expr, Machine, Member, Model, Op, Pc, Reg, Span, State, StateId, Tag, Target,
    Transition, TransitionId, Trigger, Value,
};
use crate::time::{Delay, Nanos};

const MOST_OPS: usize = 2_000_000;
/// A jump's target until it is known.
const OPEN: Pc = Pc(u32::MAX);

struct Composer<'m> {
    machine: &'m Machine,
    tags: &'m [Tag],
    reaches: &'m Reaches<'m>,
    quiescence: Nanos,
    code: Vec<Op>,
    /// One register after the machine's serves [`Self::broadcast`]. Each trigger's code takes those after that anew,
    /// and they begin at zero.
    next_register: usize,
    register_count: usize,
    weave: Option<Weave>,
    /// Whether one event of the current trigger goes to several machines.
    is_broadcast: bool,
}

impl Model {
    /// One machine with one state that does what the members do. Its transitions have the same numbers.
    pub fn composed(&self, quiescence: Nanos) -> Result<Machine, Diagnostic> {
        let machine = &self.machine;
        let mut composer = Composer {
            machine,
            tags: &self.tags,
            reaches: &Reaches::new(machine)?,
            quiescence,
            code: Vec::new(),
            next_register: 0,
            register_count: machine.register_count + 1,
            weave: None,
            is_broadcast: false,
        };
        let init = composer.start()?;
        let transitions = composer.transitions()?;
        let patience = (0..machine.states.len()).map(|it| composer.usual_delay(StateId::new(it)).max).max();
        let only = State { name: String::new(), quiescence: None, ticks: false, ..machine.states[0].clone() };
        Ok(Machine {
            within: patience.map(|max| Delay { min: Nanos::ZERO, max }),
            register_count: composer.register_count,
            code: composer.code,
            states: vec![only],
            init,
            transitions,
            ..machine.clone()
        })
    }
}

impl<'m> Composer<'m> {
    fn start(&mut self) -> Result<Pc, Diagnostic> {
        let offer = |(index, member): (usize, &Member)| {
            let (state, entry) = (StateId::new(member.states.start), member.init);
            Offer::new(index, vec![Candidate { transition: None, state, entry, condition: Expr::TRUE }])
        };
        let offers = self.machine.members.iter().enumerate().map(offer).collect();
        self.reaction(self.machine.members[0].span, |this| {
            this.is_broadcast = true;
            this.event(offers, None);
        })
    }

    fn transitions(&mut self) -> Result<Vec<Transition>, Diagnostic> {
        let machine = self.machine;
        let never = |it: &Transition| Transition {
            state: StateId(0),
            guard: Expr::FALSE,
            entry: Pc(0),
            ..it.clone()
        };
        let mut all: Vec<Transition> = machine.transitions.iter().map(never).collect();
        for (&trigger, handlers) in &self.reaches.handlers {
            let offers = self.offers(handlers.iter().map(|&index| (index, Expr::TRUE)));
            match trigger {
                Trigger::Signal(_) => {}
                Trigger::Input(_) if offers.len() > 1 => self.broadcast(handlers, offers, &mut all)?,
                _ => {
                    for &index in handlers {
                        let candidate = self.candidate(index, Expr::TRUE);
                        all[index].guard = candidate.condition.clone();
                        all[index].entry = self.reaction(all[index].span, |this| {
                            this.event(vec![this.certain(candidate)], None)
                        })?;
                    }
                }
            }
        }
        Ok(all)
    }

    /// The handlers of an input that several machines take all lead to the same code. Each edge first notes its
    /// machine, whose handler it counts itself.
    fn broadcast(
        &mut self,
        handlers: &[usize],
        offers: Vec<Offer>,
        all: &mut [Transition],
    ) -> Result<(), Diagnostic> {
        let (machine, counted) = (self.machine, Reg::new(self.machine.register_count));
        let guards = self.lightest_first(&offers);
        let shared = self.reaction(all[handlers[0]].span, |this| {
            let mut offers = this.read_guards(offers);
            offers.iter_mut().for_each(|offer| offer.is_counted = holds(counted, offer.member).negated());
            this.event(offers, None);
        })?;
        for (&index, guard) in handlers.iter().zip(guards) {
            (all[index].guard, all[index].entry) = (guard, self.here());
            self.set(counted, number(machine.member_of(machine.transitions[index].state)));
            self.push(Op::Jump(shared));
        }
        Ok(())
    }

    /// The guard of each candidate's edge. The tester weighs an input by its edge, so of the handlers that run
    /// together, the lightest with a tag gets it.
    fn lightest_first(&self, offers: &[Offer]) -> Vec<Expr> {
        let rank = |it: &Candidate| {
            let tags = it.transition.map_or(&[][..], |id| &self.machine.transitions[id.index()].tags);
            tags.iter().map(|tag| self.tags[tag.index()].weight).reduce(|a, b| a * b).unwrap_or(f64::INFINITY)
        };
        let all = || offers.iter().flat_map(|offer| (0..offer.candidates.len()).map(move |at| (offer, at)));
        let runs = |(offer, at): (&Offer, usize)| {
            let own = &offer.candidates[at];
            let earlier = offer.candidates[..at].iter().filter(|it| it.state == own.state);
            own.condition.clone().and(Expr::all(earlier.map(|it| it.condition.clone().negated()).collect()))
        };
        let tagged: Vec<_> = all().filter(|(offer, at)| rank(&offer.candidates[*at]).is_finite()).collect();
        let guard = |(offer, at): (&Offer, usize)| {
            let is_lighter = |(other, theirs): &&(&Offer, usize)| {
                other.member != offer.member && rank(&other.candidates[*theirs]) < rank(&offer.candidates[at])
            };
            let own =
                if tagged.is_empty() { offer.candidates[at].condition.clone() } else { runs((offer, at)) };
            own.and(Expr::all(tagged.iter().filter(is_lighter).map(|&it| runs(it).negated()).collect()))
        };
        all().map(guard).collect()
    }

    /// The offer of a handler whose guard the edge has read, and which the edge counts.
    fn certain(&self, candidate: Candidate) -> Offer {
        let member = self.machine.member_of(candidate.state);
        Offer {
            is_counted: Expr::FALSE,
            ..Offer::new(member, vec![Candidate { condition: Expr::TRUE, ..candidate }])
        }
    }

    fn candidate(&self, index: usize, precondition: Expr) -> Candidate {
        let &Transition { state, entry, ref guard, .. } = &self.machine.transitions[index];
        let member = &self.machine.members[self.machine.member_of(state)];
        let is_there = match member.states.len() {
            1 => Expr::TRUE,
            _ => holds(member.state_register(), state.index() - member.states.start),
        };
        let condition = precondition.and(is_there).and(guard.clone());
        Candidate { transition: Some(TransitionId::new(index)), state, entry, condition }
    }

    /// Sorts transitions, each with what else must hold for it, by member.
    fn offers(&self, handlers: impl Iterator<Item = (usize, Expr)>) -> Vec<Offer> {
        let mut by_member = std::collections::BTreeMap::<usize, Vec<Candidate>>::new();
        for (index, precondition) in handlers {
            let candidate = self.candidate(index, precondition);
            by_member.entry(self.machine.member_of(candidate.state)).or_default().push(candidate);
        }
        by_member.into_iter().map(|(member, candidates)| Offer::new(member, candidates)).collect()
    }

    /// Writes all that one trigger sets off, and gives its entry.
    fn reaction(&mut self, span: Span, write: impl FnOnce(&mut Self)) -> Result<Pc, Diagnostic> {
        let (first, body) = (self.machine.register_count + 1, self.here());
        (self.next_register, self.is_broadcast) = (first, false);
        write(self);
        // A machine that emits nothing may start a timer after the last output of another.
        if self.is_broadcast && !self.machine.timers.is_empty() {
            self.push(Op::Resume);
        }
        self.push(Op::Stay);
        if self.is_too_large() {
            let text = format!(
                "with all that their signals set off, the handlers pass the limit of {MOST_OPS} steps"
            );
            return Err(Diagnostic::error(text).at(span));
        }
        if self.next_register == first {
            return Ok(body);
        }
        let entry = self.here();
        (first..self.next_register).for_each(|index| self.set(Reg::new(index), Expr::FALSE));
        self.push(Op::Jump(body));
        Ok(entry)
    }

    fn is_too_large(&self) -> bool {
        self.code.len() > MOST_OPS
    }

    /// The time for an output that has no `within` of its own.
    fn usual_delay(&self, state: StateId) -> Delay {
        let max = self.machine.states[state.index()].quiescence.unwrap_or(self.quiescence);
        self.machine.members[self.machine.member_of(state)].within.unwrap_or(Delay { min: Nanos::ZERO, max })
    }

    fn register(&mut self) -> Reg {
        self.next_register += 1;
        self.register_count = self.register_count.max(self.next_register);
        Reg::new(self.next_register - 1)
    }

    fn here(&self) -> Pc {
        Pc::new(self.code.len())
    }

    fn push(&mut self, op: Op) -> Pc {
        self.code.push(op);
        Pc::new(self.code.len() - 1)
    }

    fn set(&mut self, reg: Reg, value: Expr) {
        self.push(Op::Set { target: Target::Reg(reg), value, bytes: false });
    }

    /// Goes on if `condition` holds, and otherwise where the op is landed later.
    fn require(&mut self, condition: Expr) -> Pc {
        self.push(Op::Branch { condition, otherwise: OPEN })
    }

    fn land(&mut self, jumps: impl IntoIterator<Item = Pc>) {
        let here = self.here();
        jumps.into_iter().for_each(|from| self.code[from.index()].point_to(here));
    }

    fn when(&mut self, condition: Expr, write: impl FnOnce(&mut Self)) {
        if condition != Expr::FALSE {
            let skip = (condition != Expr::TRUE).then(|| self.require(condition));
            write(self);
            self.land(skip);
        }
    }

    /// Writes the first of the cases whose condition holds.
    fn first_of(&mut self, candidates: &[Candidate], mut write: impl FnMut(&mut Self, usize)) {
        let mut exits = Vec::new();
        for (index, candidate) in candidates.iter().enumerate() {
            self.when(candidate.condition.clone(), |this| {
                write(this, index);
                exits.push(this.push(Op::Jump(OPEN)));
            });
        }
        self.land(exits);
    }
}

fn number(value: usize) -> Expr {
    Expr::Const(value as Value)
}

fn holds(reg: Reg, value: usize) -> Expr {
    Expr::compare(Compare::Eq, Expr::Reg(reg), number(value))
}
