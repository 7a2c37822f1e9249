//! Where a property or a purpose stands, and how an event moves it. The caller keeps the clocks.

use crate::model::{Conclusion, Evaluator, Event, Observer, Op, Pc, Reaction, Store, TimerId};
use crate::step::{self, Stepped};
use crate::time::Delay;

/// Only the registers of the observer's variables outlast a step.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Watch {
    pub state: u32,
    pub store: Store,
}

impl Clone for Watch {
    fn clone(&self) -> Self {
        Self { state: self.state, store: self.store.clone() }
    }

    fn clone_from(&mut self, other: &Self) {
        self.state = other.state;
        self.store.clone_from(&other.store);
    }
}

impl Watch {
    /// `timers` is told of each start, with its delay, and of each stop.
    pub fn start(observer: &Observer, timers: &mut impl FnMut(TimerId, Option<Delay>)) -> Stepped<Self> {
        let mut watch = Self { state: 0, store: Store::zeroed(observer.register_count) };
        watch.run(observer, Pc(0), timers).map(|()| watch)
    }

    pub fn conclusion(&self, observer: &Observer) -> Option<Conclusion> {
        observer.states[self.state as usize].conclusion
    }

    /// Whether an event can change anything here.
    #[inline]
    pub fn heeds(&self, observer: &Observer, event: Event) -> bool {
        observer.states[self.state as usize].rules.iter().any(|rule| rule.event == event)
    }

    /// Returns the handler that took the event, if one did. A conclusion is final.
    pub fn step<'o>(
        &mut self,
        observer: &'o Observer,
        event: Event,
        fields: &Store,
        timers: &mut impl FnMut(TimerId, Option<Delay>),
    ) -> Stepped<Option<&'o Reaction>> {
        for rule in observer.states[self.state as usize].rules.iter().filter(|rule| rule.event == event) {
            self.store.copy(observer.variables.len(), fields, 0, rule.width);
            let mut evaluator = Evaluator::new(&mut self.store);
            let holds = evaluator.holds(&rule.guard);
            evaluator.finish()?;
            if holds {
                return self.run(observer, rule.entry, timers).map(|()| Some(rule));
            }
        }
        Ok(None)
    }

    fn run(
        &mut self,
        observer: &Observer,
        mut pc: Pc,
        timers: &mut impl FnMut(TimerId, Option<Delay>),
    ) -> Stepped<()> {
        let mut evaluator = Evaluator::new(&mut self.store);
        loop {
            let op = &observer.code[pc.index()];
            pc = pc.next();
            match op {
                Op::Set { target, value, bytes } => evaluator.assign(target, value, *bytes),
                Op::Branch { condition, otherwise } if !evaluator.holds(condition) => pc = *otherwise,
                Op::Jump(to) => pc = *to,
                Op::Start { timer, delay, span } => {
                    let timer = TimerId(evaluator.value(timer) as u32);
                    timers(timer, Some(step::computed_delay(&mut evaluator, delay, *span)?));
                }
                Op::Stop { timer } => timers(TimerId(evaluator.value(timer) as u32), None),
                Op::Goto(state) => return evaluator.finish().map(|()| self.state = *state),
                Op::Stay => return evaluator.finish(),
                _ => {}
            }
        }
    }
}
