//! What the driver keeps for each session.

use fastrand::Rng;
use smallvec::SmallVec;

use super::flight::Seats;
use super::history::Log;
use super::witness::Doubt;
use crate::judge::{Sent, StateSet};
use crate::strategy::Aim;
use crate::time::{Nanos, Time};
use crate::wire::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It has no key, and takes one when there is room in flight.
    Vacant,
    /// It may send, and no timer runs.
    Ready,
    /// It may send, and a timer runs.
    Urgent,
    /// An input is on its way, or an output is owed.
    Busy,
    Waiting,
    /// An output is overdue. The tester listens on to tell `late` from `missing`.
    Overdue,
    /// It is no longer judged, but the device may still be acting on its inputs.
    Limbo,
    /// No key is left for it, or its device cannot be brought back to the start.
    Over,
}

pub struct Session {
    pub set: StateSet,
    /// Inputs that have been handed to the link and are not known to be delivered, the first one last.
    pub undelivered: SmallVec<[Box<Sent>; 2]>,
    pub key: Key,
    pub rng: Rng,
    pub phase: Phase,
    /// What it waits for, or last waited for if it has not sent since.
    pub aim: Option<Aim>,
    /// When its next input is due: at the end of its wait, or when its last output came.
    pub due: Time,
    /// When it last sent or received.
    pub active_at: Time,
    /// When it last owed nothing and had no timer running.
    pub calm_at: Time,
    pub silence_due_at: Time,
    /// Its entries in the agendas of deadlines and of waits.
    pub alarm_at: Time,
    pub wake_at: Time,
    /// The sum of the pauses by which its deadlines have been extended.
    pub paused: Nanos,
    /// The number under which its last input was delivered.
    pub last_input: u64,
    pub in_flight: Seats,
    pub inputs_since_calm: u32,
    /// How many handlers of timers and of `may` it has run.
    pub own_moves: u16,
    pub doubt: Doubt,
    pub log: Log,
    /// Whether it has an entry in the queue of ready sessions, and in that of urgent ones.
    pub is_queued: [bool; 2],
    pub is_open: bool,
    /// Whether the last thing that it did was `end`.
    pub has_ended: bool,
    /// Whether the device is surely at the model's start under its key.
    pub is_pristine: bool,
    pub has_waited: bool,
    /// Whether it was at rest when it last let go of its key, so that a reset finds the device idle.
    pub was_at_rest: bool,
    /// Whether the tester was so late with its last input that a timer could overtake it.
    pub sent_late: bool,
    pub has_possible_changes: bool,
    /// Whether it may have changed a counter by an amount that is not known.
    pub is_blind: bool,
    /// Whether it has sent an input that can change a counter since it was last calm.
    pub has_touched_counters: bool,
}

impl Session {
    pub fn new(seed: u64, number: u32) -> Self {
        // Seeds that differ by a constant would give this generator the same stream, shifted.
        let mixed = Rng::with_seed(seed).u64(..) ^ Rng::with_seed(!u64::from(number)).u64(..);
        Self {
            set: StateSet::default(),
            undelivered: SmallVec::new(),
            key: 0,
            rng: Rng::with_seed(mixed),
            phase: Phase::Vacant,
            aim: None,
            due: Time::LONG_AGO,
            active_at: Time::ZERO,
            calm_at: Time::ZERO,
            silence_due_at: Time::LONG_AGO,
            alarm_at: Time::NEVER,
            wake_at: Time::NEVER,
            paused: Nanos::ZERO,
            last_input: 0,
            in_flight: Seats::default(),
            inputs_since_calm: 0,
            own_moves: 0,
            doubt: Doubt::None,
            log: Log::default(),
            is_queued: [true, false],
            is_open: false,
            has_ended: false,
            is_pristine: false,
            has_waited: false,
            was_at_rest: false,
            sent_late: false,
            has_possible_changes: false,
            is_blind: false,
            has_touched_counters: false,
        }
    }

    /// Whether it has a state set to judge by.
    pub fn is_judged(&self) -> bool {
        matches!(self.phase, Phase::Ready | Phase::Urgent | Phase::Busy | Phase::Waiting)
    }
}
