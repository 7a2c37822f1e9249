//! The times that matter in one configuration, and the timing rules that tie them together.

use smallvec::SmallVec;

use super::starts::Starts;
use super::zone::{Slot, Zone};
use crate::model::TimerId;
use crate::time::{Delay, Nanos, Time, Window};

/// Five roles and one time in the making. The timers' expiries take the slots after these.
const SHARED_SLOTS: Slot = 6;

/// What a time is kept for. Several roles often share one time, which keeps the zone small.
#[derive(Clone, Copy)]
pub enum Role {
    /// The last output.
    Output,
    /// The last thing that the device did. Nothing later comes before it.
    Step,
    /// The arrival of the running handler's trigger.
    Trigger,
    /// What the running handler's bounds count from: `Trigger`, or `Output` if that is later.
    Base,
    /// The arrival of the latest input that has been looked at.
    Input,
}

/// Pauses of the host. One may have fallen inside a handler, whose late output then shows nothing of when it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Pauses {
    length: Nanos,
    /// The latest of the times that they have moved.
    reach: Time,
}

#[derive(Debug, Default)]
pub struct Clocks {
    zone: Zone,
    /// A shared slot without a role is spare: no bound touches it, and its window means nothing.
    roles: [Slot; 5],
    /// The timers that the running handler has started. Their expiries are known when it ends.
    starting: SmallVec<[(TimerId, Delay); 1]>,
    pauses: Pauses,
    pub starts: Starts,
}

fn slot_of(timer: TimerId) -> Slot {
    SHARED_SLOTS + timer.0 as Slot
}

impl Clocks {
    #[inline]
    pub fn reset(&mut self, timers: usize, now: Window) {
        self.zone.reset(usize::from(SHARED_SLOTS) + timers);
        self.zone.insert(0, now);
        self.roles = [0; 5];
        self.starting.clear();
        self.pauses = Pauses::default();
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.zone.copy_from(&other.zone);
        (self.roles, self.pauses) = (other.roles, other.pauses);
        self.starting.clone_from(&other.starting);
        self.starts.copy_from(&other.starts);
    }

    #[inline]
    pub fn window(&self, role: Role) -> Window {
        self.zone.window(self.slot(role))
    }

    /// The window of each timer's expiry, which lies at `Time::NEVER` if it does not run.
    #[inline]
    pub fn expiries(&self) -> &[Window] {
        self.zone.windows_from(SHARED_SLOTS)
    }

    /// From the first instant at which a timer can expire to the first by which one must.
    #[inline(always)]
    pub fn next_expiry(&self) -> Window {
        let sooner = |a: Window, b: &Window| Window::new(a.earliest.min(b.earliest), a.latest.min(b.latest));
        let Some((first, others)) = self.expiries().split_first() else { return Window::at(Time::NEVER) };
        others.iter().fold(*first, sooner)
    }

    #[inline]
    fn slot(&self, role: Role) -> Slot {
        self.roles[role as usize]
    }

    /// A bit for each shared slot that has a role.
    #[inline]
    fn cast_slots(&self) -> u32 {
        self.roles.iter().fold(0, |mask, slot| mask | 1 << slot)
    }

    #[inline]
    fn spare_slot(&self) -> Slot {
        self.cast_slots().trailing_ones() as Slot
    }

    #[inline]
    fn timer_slots(&self) -> std::ops::Range<Slot> {
        SHARED_SLOTS..SHARED_SLOTS + self.expiries().len() as Slot
    }

    /// The slots that hold a time which matters, some of them twice.
    fn live_slots(&self) -> impl Iterator<Item = Slot> {
        self.roles.into_iter().chain(self.timer_slots().filter(|&slot| self.zone.holds(slot)))
    }

    #[inline]
    fn insert(&mut self, window: Window) -> Slot {
        let slot = self.spare_slot();
        self.zone.insert(slot, window);
        slot
    }

    /// Gives `roles` to a time, and forgets the times that no role needs any longer.
    #[inline(always)]
    fn cast(&mut self, roles: &[Role], slot: Slot) {
        roles.iter().for_each(|&role| self.roles[role as usize] = slot);
        if self.zone.has_bounds() {
            self.untie_spare_slots();
        }
    }

    #[inline(never)]
    fn untie_spare_slots(&mut self) {
        let cast = self.cast_slots();
        self.zone.untie(|slot| slot < SHARED_SLOTS && cast >> slot & 1 == 0);
    }

    /// The next input arrives within `window`, and not before the one before it.
    #[inline(always)]
    #[must_use]
    pub fn input_arrives(&mut self, window: Window) -> bool {
        let arrival = self.insert(window);
        let is_possible = self.zone.require_order(self.slot(Role::Input), arrival);
        self.cast(&[Role::Input], arrival);
        is_possible
    }

    /// The waiting input is the next trigger, so no timer expired before it arrived.
    #[inline(always)]
    #[must_use]
    pub fn input_is_next(&mut self) -> bool {
        self.becomes_trigger(self.slot(Role::Input))
    }

    #[must_use]
    pub fn timer_is_next(&mut self, timer: TimerId) -> bool {
        self.starts.note_expiry(timer);
        let expiry = self.spare_slot();
        self.zone.rename(slot_of(timer), expiry);
        self.becomes_trigger(expiry)
    }

    /// A `may` handler fires, at any moment from the last step on.
    #[must_use]
    pub fn whim_is_next(&mut self) -> bool {
        let moment = self.insert(Window::new(Time::LONG_AGO, Time::NEVER));
        self.zone.require_order(self.slot(Role::Step), moment) && self.becomes_trigger(moment)
    }

    /// A `when` handler follows the last step at once.
    pub fn follow_on(&mut self) {
        self.cast(&[Role::Trigger, Role::Base], self.slot(Role::Step));
    }

    /// A signal's handler counts its bounds from the last output. Timers still count from the trigger.
    pub fn resume(&mut self) {
        self.cast(&[Role::Base], self.slot(Role::Step));
    }

    #[inline(always)]
    fn becomes_trigger(&mut self, arrival: Slot) -> bool {
        self.cast(&[Role::Trigger, Role::Base], arrival);
        self.timer_slots().all(|expiry| !self.zone.holds(expiry) || self.zone.require_order(arrival, expiry))
    }

    /// `role` or `Output`, whichever is later, if that is sure.
    #[inline(always)]
    pub fn later_than_output(&self, role: Role) -> Option<Role> {
        let (it, output) = (self.slot(role), self.slot(Role::Output));
        if self.zone.implies(output, it, Nanos::ZERO) {
            return Some(role);
        }
        self.zone.implies(it, output, Nanos::ZERO).then_some(Role::Output)
    }

    #[inline(always)]
    #[must_use]
    pub fn require_order(&mut self, first: Role, second: Role, gap: Nanos) -> bool {
        self.zone.require(self.slot(first), self.slot(second), -gap)
    }

    /// Begins the handler of the trigger, with its bounds counted from `base`.
    #[inline(always)]
    #[must_use]
    pub fn begin(&mut self, base: Role, is_input: bool) -> bool {
        let (base, step) = (self.slot(base), self.slot(Role::Step));
        // Every later trigger arrives after this input, so an output before it no longer moves a deadline.
        if is_input {
            self.cast(&[Role::Base, Role::Output], base)
        } else {
            self.cast(&[Role::Base], base)
        }
        if self.zone.implies(step, base, Nanos::ZERO) {
            self.cast(&[Role::Step], base);
            return true;
        }
        self.step_within(Window::new(Time::LONG_AGO, Time::NEVER), Nanos::ZERO)
    }

    /// Makes the last step a new time, no earlier than the last one and at least `gap` after the base.
    #[inline(always)]
    fn step_within(&mut self, window: Window, gap: Nanos) -> bool {
        let (base, before) = (self.slot(Role::Base), self.slot(Role::Step));
        let step = self.insert(window);
        let is_possible =
            self.zone.require(base, step, -gap) && (before == base || self.zone.require_order(before, step));
        self.cast(&[Role::Step], step);
        is_possible
    }

    /// When the running handler can emit an output that takes `delay`.
    #[inline]
    pub fn allowed(&self, delay: Delay) -> Window {
        let allowed = self.window(Role::Base) + delay;
        Window::new(allowed.earliest.max(self.window(Role::Step).earliest), allowed.latest)
    }

    /// How long the running handler may have stood still.
    #[inline]
    fn paused(&mut self) -> Nanos {
        if self.pauses.length != Nanos::ZERO && self.window(Role::Base).earliest > self.pauses.reach {
            self.pauses = Pauses::default();
        }
        self.pauses.length
    }

    /// `window` lies within what is `allowed`.
    #[inline(always)]
    #[must_use]
    pub fn emits(&mut self, window: Window, delay: Delay) -> bool {
        let longest = delay.max + self.paused();
        let is_possible =
            self.step_within(window, delay.min) && self.require_order(Role::Step, Role::Base, -longest);
        self.cast(&[Role::Output], self.slot(Role::Step));
        is_possible
    }

    /// Ends a handler that emitted nothing. If a `when` can follow, the instant at which it ended matters.
    #[inline(always)]
    #[must_use]
    pub fn ends_silently(&mut self, patience: Nanos, when_can_follow: bool) -> bool {
        (!when_can_follow || self.step_within(Window::new(Time::LONG_AGO, Time::NEVER), Nanos::ZERO))
            && self.require_order(Role::Step, Role::Base, -patience)
    }

    /// Fixes the expiries of the timers that the handler started: no sooner than from its trigger's arrival, and no
    /// later than from `slack` after `until`.
    #[inline(always)]
    pub fn finish(&mut self, until: Role, slack: Nanos) {
        let (trigger, until) = (self.slot(Role::Trigger), self.slot(until));
        for &(timer, delay) in &self.starting {
            self.zone.insert_between(slot_of(timer), trigger, delay.min, until, slack + delay.max);
            self.starts.note(
                timer,
                || Window::new(self.zone.window(trigger).earliest, self.zone.window(until).latest + slack),
                delay,
            );
        }
        self.starting.clear();
        self.cast(&[Role::Trigger, Role::Base], self.slot(Role::Step));
    }

    /// No input waits, and the next one is sent after the last output was seen.
    #[inline]
    pub fn forget_input(&mut self) {
        self.cast(&[Role::Input], self.slot(Role::Output));
    }

    /// The base lies at most `margin` before the latest that it can be.
    #[must_use]
    pub fn base_within(&mut self, margin: Nanos) -> bool {
        let (latest, paused) = (self.window(Role::Base).latest, self.paused());
        margin >= Nanos::ZERO
            && self.zone.confine(self.slot(Role::Base), Window::new(latest - margin - paused, latest))
    }

    /// By when the latest input that has been looked at is taken, if it can wait for `patience`.
    #[inline(always)]
    pub fn taken_by(&self, patience: Nanos) -> Time {
        self.window(Role::Input).latest.max(self.window(Role::Output).latest) + patience
    }

    #[must_use]
    pub fn triggered_by(&mut self, latest: Time) -> bool {
        self.zone.confine(self.slot(Role::Trigger), Window::new(Time::LONG_AGO, latest))
    }

    #[must_use]
    pub fn stepped_by(&mut self, latest: Time) -> bool {
        self.zone.confine(self.slot(Role::Step), Window::new(Time::LONG_AGO, latest))
    }

    #[inline]
    pub fn start(&mut self, timer: TimerId, delay: Delay) {
        self.stop(timer);
        self.starting.push((timer, delay));
    }

    #[inline]
    pub fn stop(&mut self, timer: TimerId) {
        self.zone.forget(slot_of(timer));
        if !self.starting.is_empty() {
            self.take_back_start(timer);
        }
    }

    #[inline(never)]
    fn take_back_start(&mut self, timer: TimerId) {
        self.starting.retain(|(other, _)| *other != timer);
    }

    #[inline]
    pub fn stop_all(&mut self) {
        self.timer_slots().for_each(|slot| self.zone.forget(slot));
        self.starting.clear();
    }

    /// `last_arrival` is that of the inputs that wait, already stretched.
    pub fn stretch(&mut self, extra: Nanos, last_arrival: Time) {
        let length = self.paused() + extra;
        self.zone.stretch(extra);
        self.starts.stretch(extra);
        let moved = self.live_slots().map(|slot| self.zone.window(slot).latest);
        let reach = moved.filter(|&latest| latest < Time::NEVER).fold(last_arrival, Time::max);
        self.pauses = Pauses { length, reach: reach.max(self.pauses.reach) };
    }

    /// Whether whatever `other` allows, these clocks allow too.
    pub fn covers(&self, other: &Self) -> bool {
        let mut partners: [Option<Slot>; SHARED_SLOTS as usize] = Default::default();
        for (&ours, &theirs) in self.roles.iter().zip(&other.roles) {
            let partner = *partners[usize::from(ours)].get_or_insert(theirs);
            if !(other.zone.implies(partner, theirs, Nanos::ZERO)
                && other.zone.implies(theirs, partner, Nanos::ZERO))
            {
                return false;
            }
        }
        let runs = |expiry: &Window| expiry.earliest != Time::NEVER;
        self.starting == other.starting
            && self.starts.covers(&other.starts)
            && self.pauses.length >= other.pauses.length
            && self.pauses.reach >= other.pauses.reach
            && self.expiries().iter().map(runs).eq(other.expiries().iter().map(runs))
            && self.zone.covers(&other.zone, self.live_slots(), |slot| {
                partners.get(usize::from(slot)).copied().flatten().unwrap_or(slot)
            })
    }
}
