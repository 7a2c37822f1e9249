//! The timing rules of one session, as `docs/verify.md` gives them, over a zone.

use smallvec::{SmallVec, smallvec};

use super::zone::{Bound, Point, Zone};
use crate::model::{TimerId, Trigger};
use crate::time::{Delay, Nanos};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Timing {
    /// Any timer may expire at any moment. The zone only tells which of the observer's run.
    Ignored,
    /// A timer that has waited for longer than this may have waited for any time.
    Extrapolated(Nanos),
    /// It keeps a diary, from which the times of a run can be worked out.
    Exact,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Clocks {
    pub zone: Zone,
    timing: Timing,
    /// The timers that the running handler has started. Their expiries are known when it ends.
    starting: SmallVec<[(TimerId, [Nanos; 2]); 1]>,
    has_emitted: bool,
}

impl Clocks {
    pub fn new(timing: Timing) -> Self {
        let mut zone = Zone::default();
        zone.diary = (timing == Timing::Exact).then(Box::default);
        zone.add(Point::Now);
        Self { zone, timing, starting: SmallVec::new(), has_emitted: false }
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.zone.covers(&other.zone)
            && (&self.starting, self.has_emitted) == (&other.starting, other.has_emitted)
    }

    #[must_use]
    pub fn order(&mut self, first: Point, second: Point, is_strict: bool) -> bool {
        self.timing == Timing::Ignored || self.zone.require(first, second, Bound::new(Nanos::ZERO, is_strict))
    }

    /// Adds a point at least `min` after `from`, and at most `max` after `until`.
    fn add_between(&mut self, point: Point, [from, until]: [Point; 2], [min, max]: [Nanos; 2]) -> bool {
        self.zone.add(point);
        self.timing == Timing::Ignored
            || self.zone.require(from, point, Bound::new(-min, false))
                && self.zone.require(point, until, Bound::new(max, false))
    }

    fn timers(&self) -> SmallVec<[Point; 4]> {
        self.zone.points().filter(|it| matches!(it, Point::Timer(_))).collect()
    }

    pub fn watches(&self) -> SmallVec<[TimerId; 2]> {
        self.zone
            .points()
            .filter_map(|it| if let Point::Watch(timer) = it { Some(timer) } else { None })
            .collect()
    }

    /// The next thing happens while the machine is idle: before any of its timers has to be handled.
    #[must_use]
    pub fn aim_at_rest(&mut self) -> bool {
        self.zone.remove(Point::Due);
        self.zone.add(Point::Next);
        self.order(Point::Now, Point::Next, false)
            && self.timers().into_iter().all(|timer| self.order(Point::Next, timer, false))
    }

    /// The next thing is the start of a handler. An expiry may lie in the past or not, which makes two zones.
    pub fn aim_at_trigger(mut self, trigger: Option<Trigger>) -> SmallVec<[Self; 2]> {
        let is_possible = match trigger {
            Some(Trigger::Timer(timer)) if self.timing != Timing::Ignored => {
                return self.aim_at_expiry(timer);
            }
            Some(Trigger::When) if self.zone.has(Point::Due) => {
                self.add_between(Point::Next, [Point::Now, Point::Due], [Nanos::ZERO; 2])
            }
            Some(Trigger::When) | None => self.add_between(Point::Next, [Point::Now; 2], [Nanos::ZERO; 2]),
            _ => self.aim_at_rest(),
        };
        self.zone.remove(Point::Due);
        self.zone.alias(Point::Trigger, Point::Next);
        self.zone.alias(Point::Base, Point::Next);
        if is_possible { smallvec![self] } else { SmallVec::new() }
    }

    fn aim_at_expiry(mut self, timer: TimerId) -> SmallVec<[Self; 2]> {
        let expiry = Point::Timer(timer);
        if !self.zone.has(expiry) || !self.timers().into_iter().all(|other| self.order(expiry, other, false))
        {
            return SmallVec::new();
        }
        self.zone.remove(Point::Due);
        self.zone.alias(Point::Trigger, expiry);
        self.zone.remove(expiry);
        let way = |(first, later, is_strict)| {
            let mut way = self.clone();
            way.zone.alias(Point::Next, later);
            way.zone.alias(Point::Base, later);
            way.order(first, later, is_strict).then_some(way)
        };
        [(Point::Now, Point::Trigger, false), (Point::Trigger, Point::Now, true)]
            .into_iter()
            .filter_map(way)
            .collect()
    }

    /// The next thing is an output.
    #[must_use]
    pub fn aim_at_output(&mut self, within: Delay) -> bool {
        self.has_emitted = true;
        self.add_between(Point::Next, [Point::Base; 2], [within.min, within.max])
            && self.order(Point::Now, Point::Next, false)
    }

    /// Time goes on to a point, which is then used up.
    pub fn reach(&mut self, point: Point) {
        self.zone.alias(Point::Now, point);
        self.zone.remove(point);
    }

    pub fn set_watch(&mut self, timer: TimerId, delay: Option<Delay>) {
        match delay {
            Some(Delay { min, max }) => {
                _ = self.add_between(Point::Watch(timer), [Point::Now; 2], [min, max])
            }
            None => self.zone.remove(Point::Watch(timer)),
        }
    }

    pub fn start(&mut self, timer: TimerId, Delay { min, max }: Delay) {
        self.stop(timer);
        self.starting.extend((self.timing != Timing::Ignored).then_some((timer, [min, max])));
    }

    pub fn stop(&mut self, timer: TimerId) {
        self.zone.remove(Point::Timer(timer));
        self.starting.retain(|(other, _)| *other != timer);
    }

    pub fn stop_all(&mut self) {
        self.timers().into_iter().for_each(|timer| self.zone.remove(timer));
        self.starting.clear();
    }

    /// A signal's handler counts from the last output.
    pub fn resume(&mut self) {
        if std::mem::take(&mut self.has_emitted) {
            self.zone.alias(Point::Base, Point::Now);
        }
    }

    /// `patience` is how long a handler may take that emits nothing.
    pub fn finish(&mut self, patience: Nanos, when_can_follow: bool) {
        let (until, slack) =
            if self.has_emitted { (Point::Now, Nanos::ZERO) } else { (Point::Base, patience) };
        for (timer, [min, max]) in std::mem::take(&mut self.starting) {
            self.add_between(Point::Timer(timer), [Point::Trigger, until], [min, max + slack]);
        }
        if !std::mem::take(&mut self.has_emitted) && when_can_follow && self.timing != Timing::Ignored {
            self.add_between(Point::Due, [Point::Base; 2], [patience; 2]);
        }
        self.rest();
    }

    pub fn rest(&mut self) {
        [Point::Next, Point::Trigger, Point::Base].into_iter().for_each(|point| self.zone.remove(point));
        if let Timing::Extrapolated(horizon) = self.timing {
            self.zone.extrapolate(horizon);
        }
    }
}
