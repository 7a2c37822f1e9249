//! Lets time pass for a session and its observer, whose timers can expire on the way.
//!
//! If one expires at the very instant of a message, it comes first, unless its expiry is what breaks the property.

use smallvec::SmallVec;

use super::clocks::Clocks;
use super::zone::Point;
use crate::model::{Event, Fault, Observer, TimerId};
use crate::time::Delay;

/// An observer's timers are followed through so many expiries before one output.
const MOST_EXPIRIES: usize = 256;

/// What an observer makes of one event.
pub struct Reacted<M> {
    pub mind: M,
    pub timers: SmallVec<[(TimerId, Option<Delay>); 2]>,
    /// Where and why, if the property is now broken.
    pub breach: Option<Fault>,
}

/// An observer, with values or with ranges in its mind.
pub trait Onlooker {
    type Mind: Clone + PartialEq;

    fn observer(&self) -> Option<&Observer>;

    /// The length of one silence.
    fn quiescence(&self) -> Delay;

    /// For an event without fields.
    fn notice(&mut self, mind: &Self::Mind, event: Event) -> Vec<Reacted<Self::Mind>>;
}

/// Something that happens within one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Trigger,
    /// By its index in the label.
    Output(usize),
    /// A silence, or the expiry of one of the observer's timers.
    Noticed(Event),
}

#[derive(Clone)]
pub struct Course<M> {
    pub mind: M,
    pub clocks: Clocks,
    pub breach: Option<Fault>,
    /// Each with the number of its instant. Only with exact timing.
    pub moments: Vec<(u32, Moment)>,
}

/// The timer that an observer of silences has after its own. Each message starts it afresh.
pub fn silence_timer(observer: &Observer) -> Option<TimerId> {
    let mut events = observer.states.iter().flat_map(|state| &state.rules).map(|rule| rule.event);
    events.any(|it| matches!(it, Event::Delta | Event::Tick)).then(|| TimerId::new(observer.timers.len()))
}

/// What each of the observer's timers would do if it expired now, and as which event.
type Prospects<M> = Vec<(TimerId, Option<Event>, Vec<Reacted<M>>)>;

impl<M: Clone + PartialEq> Course<M> {
    pub fn new(mind: M, clocks: Clocks) -> Self {
        Self { mind, clocks, breach: None, moments: Vec::new() }
    }

    pub fn note(&mut self, moment: Moment) {
        self.moments.extend(self.clocks.zone.number(Point::Now).map(|number| (number, moment)));
    }

    pub fn after(&self, reacted: Reacted<M>) -> Self {
        let mut clocks = self.clocks.clone();
        reacted.timers.into_iter().for_each(|(timer, delay)| clocks.set_watch(timer, delay));
        Self { mind: reacted.mind, clocks, breach: reacted.breach, moments: self.moments.clone() }
    }

    pub fn begin_silence(&mut self, onlooker: &impl Onlooker) {
        if let Some(timer) = onlooker.observer().and_then(silence_timer) {
            self.clocks.set_watch(timer, Some(onlooker.quiescence()));
        }
    }

    /// `silence` is what a silence is here. While a handler runs it is none.
    fn prospects(&self, onlooker: &mut impl Onlooker<Mind = M>, silence: Option<Event>) -> Prospects<M> {
        let own_timers = onlooker.observer().map_or(0, |it| it.timers.len());
        let prospect = |timer: TimerId| {
            let is_silence = timer.index() == own_timers;
            let event = if is_silence { silence } else { Some(Event::Timer(timer)) };
            let mut all = match event.filter(|_| self.breach.is_none()) {
                Some(event) => onlooker.notice(&self.mind, event),
                None => vec![Reacted { mind: self.mind.clone(), timers: SmallVec::new(), breach: None }],
            };
            let again = Some((timer, Some(onlooker.quiescence()))).filter(|_| is_silence);
            all.iter_mut().for_each(|reacted| reacted.timers.extend(again));
            (timer, event, all)
        };
        self.clocks.watches().into_iter().map(prospect).collect()
    }

    /// Goes on to what the clocks aim at, with no expiry before it.
    fn reached(mut self, prospects: &Prospects<M>, is_message: bool) -> Option<Self> {
        let is_in_time = prospects.iter().all(|(timer, _, all)| {
            let goes_first = is_message && all.iter().all(|it| it.breach.is_none());
            self.clocks.order(Point::Next, Point::Watch(*timer), goes_first)
        });
        self.clocks.reach(Point::Next);
        is_in_time.then_some(self)
    }

    /// Each way for one timer to expire before what the clocks aim at.
    fn expired(&self, prospects: Prospects<M>) -> Vec<Self> {
        let goes_first: Vec<_> =
            prospects.iter().map(|it| (it.0, it.2.iter().all(|it| it.breach.is_none()))).collect();
        let mut ways = Vec::new();
        for (timer, event, all) in prospects {
            for reacted in all {
                let (mut way, expiry, goes_last) =
                    (self.clone(), Point::Watch(timer), reacted.breach.is_some());
                let is_next = way.clocks.order(expiry, Point::Next, goes_last)
                    && goes_first.iter().filter(|(other, _)| *other != timer).all(|&(other, goes_first)| {
                        way.clocks.order(expiry, Point::Watch(other), goes_last && goes_first)
                    });
                if is_next {
                    way.clocks.reach(expiry);
                    event.into_iter().for_each(|event| way.note(Moment::Noticed(event)));
                    ways.push(way.after(reacted));
                }
            }
        }
        ways
    }

    /// Each way for one of the observer's timers to expire while the machine is idle.
    pub fn idle(mut self, onlooker: &mut impl Onlooker<Mind = M>, silence: Event) -> Vec<Self> {
        let prospects = self.prospects(onlooker, Some(silence));
        let mut ways = if self.clocks.aim_at_rest() { self.expired(prospects) } else { Vec::new() };
        ways.iter_mut().for_each(|way| way.clocks.rest());
        ways
    }

    /// Goes on to a trigger that finds the machine idle. Any expiry before it is a move of its own.
    pub fn trigger(
        self,
        onlooker: &mut impl Onlooker<Mind = M>,
        silence: Event,
        is_message: bool,
    ) -> Option<Self> {
        let prospects = self.prospects(onlooker, Some(silence));
        self.reached(&prospects, is_message)
    }

    /// Goes on to an output or a `when`, in each way. One that breaks the property first stops there. Returns false
    /// if there were too many to follow.
    pub fn busy(
        self,
        onlooker: &mut impl Onlooker<Mind = M>,
        is_message: bool,
        ways: &mut Vec<Self>,
    ) -> bool {
        let (mut all, mut done) = (vec![self], 0);
        while let Some(course) = all.get(done).filter(|_| done < MOST_EXPIRIES) {
            done += 1;
            let prospects = course.prospects(onlooker, None);
            ways.extend(course.clone().reached(&prospects, is_message));
            for way in course.expired(prospects) {
                if way.breach.is_some() {
                    ways.push(way);
                } else if !all.iter().any(|it| it.mind == way.mind && it.clocks.covers(&way.clocks)) {
                    all.push(way);
                }
            }
        }
        done == all.len()
    }
}
