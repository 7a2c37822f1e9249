//! How long each timer has yet to run in a plan, where only waiting takes time.

use crate::model::{TimerId, Trigger};
use crate::space::{Effect, Label};
use crate::time::Nanos;

/// The least and the most.
pub type Left = [Nanos; 2];

/// Each method takes the timers that are `heartbeats`, which hold up no other and keep their time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Clocks {
    /// In the order of the timers.
    running: Vec<(TimerId, Left)>,
}

impl Clocks {
    pub fn left(&self, timer: TimerId) -> Option<Left> {
        self.running.iter().find(|it| it.0 == timer).map(|it| it.1)
    }

    /// Those that are no heartbeats.
    pub fn timers<'a>(&'a self, heartbeats: &'a [bool]) -> impl Iterator<Item = (TimerId, Left)> + 'a {
        self.running.iter().copied().filter(|(timer, _)| !heartbeats[timer.index()])
    }

    /// When a wait of this length ends, if it can before any timer has to expire.
    pub fn before_all(&self, [least, most]: Left, heartbeats: &[bool]) -> Option<Left> {
        let most = self.timers(heartbeats).map(|(_, left)| left[1]).fold(most, Nanos::min);
        (least <= most).then_some([least, most])
    }

    /// Whether it expires first on a device that keeps to the middle of each tolerance.
    pub fn is_next(&self, timer: TimerId, heartbeats: &[bool]) -> bool {
        let is_first =
            |[least, most]: Left| self.timers(heartbeats).all(|(_, it)| least + most <= it[0] + it[1]);
        self.left(timer).is_some_and(is_first)
    }

    pub fn pass(&mut self, length: Left, heartbeats: &[bool]) {
        let running = self.running.iter_mut().filter(|(timer, _)| !heartbeats[timer.index()]);
        running.for_each(|(_, left)| *left = less(*left, length));
    }

    /// Lets the time pass until the move's timer expires, if that is its trigger, and applies its effects.
    pub fn follow(&mut self, label: &Label, heartbeats: &[bool]) {
        if let Some(Trigger::Timer(timer)) = label.trigger {
            let length = self.left(timer).and_then(|left| self.before_all(left, heartbeats));
            self.pass(length.unwrap_or_default(), heartbeats);
            self.running.retain(|it| it.0 != timer);
        }
        for (_, effect) in &label.effects {
            match *effect {
                Effect::Start(timer, delay) => match self.running.binary_search_by_key(&timer, |it| it.0) {
                    Ok(at) => self.running[at].1 = [delay.min, delay.max],
                    Err(at) => self.running.insert(at, (timer, [delay.min, delay.max])),
                },
                Effect::Stop(timer) => self.running.retain(|it| it.0 != timer),
                Effect::End(_) => self.running.clear(),
                _ => {}
            }
        }
    }
}

pub fn less(left: Left, passed: Left) -> Left {
    [left[0] - passed[1], left[1] - passed[0]].map(|it| it.max(Nanos::ZERO))
}
