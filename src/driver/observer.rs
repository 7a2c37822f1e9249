//! How a job follows a run from within its loop, to measure or to record.

use std::cell::RefCell;

use super::{Cause, Driver, Failure, SessionId};
use crate::judge::{Config, Mark, Sent};
use crate::model::{OutputId, Pc};
use crate::time::{Nanos, Time, Window};
use crate::wire::Key;

/// An output that is not ignored.
#[derive(Clone, Copy, Debug)]
pub struct Heard<'a> {
    pub bytes: &'a [u8],
    pub window: Window,
    /// `None` if the bytes fit no layout.
    pub output: Option<OutputId>,
    /// `None` if no session has its key.
    pub session: Option<SessionId>,
    /// The `emit` that it was judged to be, if it was right.
    pub matched: Option<Pc>,
}

/// It is called on the hot thread, so it must be quick. All times are on the link's clock.
#[allow(unused_variables)]
pub trait Observer {
    /// It needs to hear only of the sessions below this number.
    fn sessions(&self) -> SessionId {
        SessionId::MAX
    }

    /// A session sends. Its arrival has waited for `held`, since the device had not answered earlier inputs.
    fn launched(&mut self, session: SessionId, now: Time, held: Nanos) {}

    /// An input has reached the device. If `is_first`, the device was surely at the model's start under its key.
    fn input(&mut self, session: SessionId, key: Key, sent: &Sent, is_first: bool) {}

    fn output(&mut self, heard: Heard<'_>) {}

    /// What the input or output before, or a silence, has made certain.
    fn marked(&mut self, session: SessionId, marks: &[Mark]) {}

    /// It has no session if it shows in a counter, or in an output that belongs to none.
    fn failed(&mut self, session: Option<SessionId>, failure: &Failure) {}

    /// A session is no longer judged.
    fn excused(&mut self, session: SessionId, cause: Cause) {}

    fn paused(&mut self, now: Time, length: Nanos) {}

    fn lost(&mut self, now: Time, cause: Cause) {}

    /// How long a session in the middle of a transaction is to wait before its next input.
    fn hold(&mut self, session: SessionId, config: &Config, now: Time) -> Option<Nanos> {
        None
    }

    /// Every few milliseconds.
    fn look_in(&mut self, driver: &Driver<'_>) {}
}

/// The job keeps its own reference, to read the observer afterwards.
pub type Watching<'g> = &'g RefCell<dyn Observer + 'g>;

impl<'g> Driver<'g> {
    pub fn observed_by(mut self, observers: &[Watching<'g>]) -> Self {
        self.observers.extend(observers);
        self.observed_sessions = self.observers.iter().map(|it| it.borrow().sessions()).max().unwrap_or(0);
        self
    }

    pub fn look_in(&self) {
        self.tell(|it| it.look_in(self));
    }

    #[inline(always)]
    pub(super) fn tell_of(&self, id: SessionId, event: impl FnMut(&mut dyn Observer)) {
        if id < self.observed_sessions {
            self.tell(event);
        }
    }

    #[inline(always)]
    pub(super) fn tell(&self, mut event: impl FnMut(&mut dyn Observer)) {
        self.observers.iter().for_each(|observer| event(&mut *observer.borrow_mut()));
    }
}
