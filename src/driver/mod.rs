//! The tester's side of all sessions. It owns no clock and no socket.
//!
//! Each turn of the loop goes: [`Driver::advance_clock`]; what the link has seen, in order ([`Driver::paused`],
//! [`Driver::lost`], [`Driver::delivered`], [`Driver::output`], [`Driver::quiet`]); [`Driver::fill`];
//! [`Driver::flushed`] once the inputs have left. Then sleep until [`Driver::next_wake`], or until the link's
//! clock passes [`Driver::next_deadline`]. All times are on the link's clock.

#![expect(clippy::vec_box, reason = "inputs move between lists at every step, and a box moves in one word")]

mod audit;
mod blame;
mod closing;
mod course;
mod deviate;
mod edge;
mod findings;
mod flight;
mod guide;
mod helm;
mod history;
mod keys;
mod ledger;
mod legacy;
mod limbo;
mod linkage;
mod midway;
mod mishap;
mod navigate;
mod observe;
mod observer;
mod outage;
mod pace;
mod pursue;
mod ramp;
mod record;
mod session;
mod share;
mod stimulate;
mod story;
mod strays;
mod tally;
mod uniques;
mod unknown;
mod violate;
mod witness;

use std::cell::RefCell;
use std::collections::VecDeque;

use foldhash::HashMap;

pub use self::closing::{Closure, Manner};
pub use self::findings::{Findings, Pursued};
pub use self::helm::{Helm, Pilot, Refusal, Standing, Turn};
pub use self::legacy::Legacy;
pub use self::linkage::Linkage;
pub use self::observer::{Heard, Observer, Watching};
pub use self::pace::{Pace, Spacing};
pub use self::record::{Evidence, Incident, Recorder};
pub use self::share::Share;
pub use self::tally::{Cause, Ending, Failure, Tally};
pub use self::witness::Past;

use self::blame::{LISTEN_ON, Overdue};
use self::course::Course;
use self::flight::Flight;
use self::guide::Guide;
use self::history::{Direction, Event, History};
use self::keys::Keys;
use self::ledger::Ledger;
use self::linkage::Links;
use self::outage::Hush;
use self::pace::Schedule;
use self::record::Journal;
use self::session::{Phase, Session};
use self::uniques::Uniques;
use self::violate::Watched;
use crate::agenda::Agenda;
use crate::explorer::Graph;
use crate::judge::{Judge, Sent, Sentry};
use crate::model::{Diagnostic, OutputId, Range, Store};
use crate::steer::Keeper;
use crate::strategy::{Aim, Menus, Navigator, Strategy};
use crate::time::{Nanos, Time, Window};
use crate::wire::Decoder;

/// A session's number, which is also the ticket under which a link reports the delivery of its inputs.
pub type SessionId = u32;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Which of the keys and unique values are this driver's.
    pub share: Share,
    pub sessions: u32,
    /// The most inputs that may be unanswered at once.
    pub in_flight: u32,
    pub duration: Option<Nanos>,
    pub steps: Option<u64>,
    pub seed: u64,
    /// Picks the place in the key space at which the run begins.
    pub first_key: u64,
    /// How long a message may take between the tester and the device. It guides plans; the link makes the windows.
    pub allowance: Nanos,
    /// Whether the link is asked for a clock that jumps.
    pub virtual_time: bool,
    pub lossy: bool,
    pub keep_going: bool,
    /// Without it, each session sends as soon as it can.
    pub pace: Option<Pace>,
    /// Whether everything is let finish now and then, to read the counters. That is always done first and last.
    pub audits_at_intervals: bool,
    /// Whether a device that goes away ends the run without failing it.
    pub stops_at_outage: bool,
    /// The time over which the sessions begin, evenly spread.
    pub ramp: Nanos,
    /// How long a device may take to accept a connection, or as a process to start.
    pub startup: Nanos,
}

/// Where the driver puts its inputs.
pub trait Outlet {
    fn has_room(&self) -> bool;

    /// Takes an input, or the parts of a refinement. Each is later reported to [`Driver::delivered`], in order.
    fn send(&mut self, session: SessionId, parts: &[Box<Sent>]);

    /// Asks for the device to be reset, and says whether the link can do that. [`Driver::was_reset`] follows.
    fn reset_device(&mut self) -> bool {
        false
    }

    /// Asks for a new link of the session's own, on a link that has such. [`Driver::opened`] follows.
    fn reopen(&mut self, _session: SessionId) {}
}

pub struct Driver<'g> {
    graph: &'g Graph,
    settings: Settings,
    judge: Judge<'g>,
    strategy: Strategy<'g>,
    /// It is dropped once it has no more advice. The keys count its restarts.
    navigator: Option<Box<Navigator<'g>>>,
    keys_spent: u32,
    inputs: Decoder<'g>,
    outputs: Decoder<'g>,
    sessions: Vec<Session>,
    keys: Keys,
    uniques: Uniques,
    /// The registers of a session that has just opened, if keys are unique.
    new_variables: Option<Store>,
    ledger: Ledger,
    history: History,
    flight: Flight,
    schedule: Option<Schedule>,
    observers: Vec<Watching<'g>>,
    observed_sessions: SessionId,
    journal: Option<Box<Journal<'g>>>,
    pilot: Option<&'g RefCell<dyn Pilot + 'g>>,
    /// When the pilot wants its next turn, unless it has left this one to the strategy.
    pilot_wake: Option<Time>,
    listen_on: Nanos,
    follows_a_run: bool,
    /// For recorded events: what came before them, when they begin, and whether any value was guessed.
    past: Past,
    record_began: Time,
    has_guessed: bool,
    is_witness: bool,
    has_other_observers: bool,
    /// Empty unless the judge has a sentry.
    watched: Vec<Watched>,
    guide: Option<Box<Guide<'g>>>,
    keeper: Option<Box<Keeper<'g>>>,
    last_opened: SessionId,
    hush: Hush,
    links: Links,
    /// The sessions that may send: first those without a running timer, then those with one.
    queues: [VecDeque<SessionId>; 2],
    alarms: Agenda,
    wakes: Agenda,
    overdue: HashMap<SessionId, Overdue>,
    /// The first report of each output that was put down to an earlier run.
    left_over: HashMap<OutputId, (Diagnostic, Evidence)>,
    /// How many sessions are in each phase.
    phases: [u32; 8],
    course: Course,
    pub tally: Tally,
    now: Time,
    /// Every output up to this instant has been seen.
    quiet: Time,
    /// When the last output reached the tester.
    heard_at: Time,
    /// When the link last lost something, and how.
    last_loss: (Time, Cause),
    last_pause: Time,
    /// Why the device seems not to be there.
    refusal: Option<String>,
    delivered_count: u64,
    /// The fields of the output under judgement.
    fields: Store,
    /// The inputs being put together.
    parts: Vec<Box<Sent>>,
    /// When each input in the outlet was due.
    due_times: Vec<Time>,
}

impl<'g> Driver<'g> {
    pub fn new(graph: &'g Graph, menus: &'g Menus, settings: Settings) -> Self {
        let (model, count) = (&graph.model, settings.sessions as usize);
        // Without a key, a session's number stands in for one.
        let numbers = Range::new(0, count as i128 - 1);
        let key_space = model.key.as_ref().map_or(numbers, |key| settings.share.of(key.ty.range()));
        let begun = if settings.ramp > Nanos::ZERO { 1 } else { settings.sessions };
        let outputs = Decoder::new(&model.outputs);
        let mut judge = Judge::new(graph);
        judge.sentry = Sentry::new(graph, &[], &[], Default::default());
        let mut phases = [0; 8];
        phases[Phase::Vacant as usize] = settings.sessions;
        Self {
            graph,
            judge,
            strategy: Strategy::new(graph, menus),
            navigator: None,
            keys_spent: 0,
            inputs: Decoder::new(&model.inputs),
            fields: outputs.blank_fields(),
            outputs,
            sessions: (0..settings.sessions).map(|number| Session::new(settings.seed, number)).collect(),
            keys: Keys::new(key_space, settings.first_key, count).unique_if(model.has_unique_keys),
            new_variables: None,
            uniques: Uniques::new(model, settings.share, settings.first_key),
            ledger: Ledger::new(&model.counters),
            history: History::new(count),
            flight: Flight::new(settings.in_flight),
            schedule: settings.pace.map(|pace| Schedule::new(pace, settings.seed)),
            observers: Vec::new(),
            observed_sessions: 0,
            journal: None,
            pilot: None,
            pilot_wake: None,
            listen_on: LISTEN_ON,
            follows_a_run: false,
            past: Past::None,
            record_began: Time::ZERO,
            has_guessed: false,
            is_witness: false,
            has_other_observers: false,
            watched: Vec::new(),
            guide: None,
            keeper: Keeper::new(graph),
            last_opened: 0,
            hush: Hush::default(),
            links: Links::default(),
            queues: [(0..begun).collect(), VecDeque::with_capacity(count)],
            alarms: Agenda::default(),
            wakes: Agenda::default(),
            overdue: HashMap::default(),
            left_over: HashMap::default(),
            phases,
            course: Course::new(graph, menus, begun),
            tally: Tally::new(model),
            now: Time::ZERO,
            quiet: Time::LONG_AGO,
            heard_at: Time::LONG_AGO,
            last_loss: (Time::LONG_AGO - Nanos(1), Cause::TesterDrop),
            last_pause: Time::LONG_AGO - Nanos(1),
            refusal: None,
            delivered_count: 0,
            parts: Vec::new(),
            due_times: Vec::new(),
            settings,
        }
    }

    pub fn graph(&self) -> &'g Graph {
        self.graph
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// For each transition, how often it has been taken so far.
    pub fn coverage(&self) -> &[u64] {
        &self.strategy.coverage
    }

    pub fn now(&self) -> Time {
        self.now
    }

    #[inline]
    pub fn advance_clock(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    /// The inputs of the last [`Self::fill`] left at `sent`.
    #[inline]
    pub fn flushed(&mut self, sent: Time) {
        self.tally.record_reactions(&self.due_times, sent);
        self.due_times.clear();
    }

    /// Silence up to this instant has to be judged.
    #[inline]
    pub fn next_deadline(&self) -> Time {
        self.alarms.next()
    }

    /// When [`Self::fill`] next has something to do, if nothing is heard before.
    #[inline]
    pub fn next_wake(&self) -> Time {
        if let Some(wake) = self.pilot_wake {
            return wake.min(self.course.next_turn());
        }
        let has_urgent = !self.queues[1].is_empty();
        let room = match has_urgent || !self.queues[0].is_empty() && self.course.admits_ready_sessions() {
            true if self.may_not_send() => Time::NEVER,
            true if self.flight.has_room() && has_urgent => self.now,
            true if self.flight.has_room() && self.flight.has_room_for_silence() => {
                self.now.max(self.next_arrival())
            }
            true => self.flight.next_expiry(),
            false => Time::NEVER,
        };
        room.min(self.wakes.next()).min(self.course.next_turn()).min(self.next_on_ramp())
    }

    /// The inputs of a session that have been handed to the outlet and not yet delivered, in order.
    pub fn undelivered(&self, id: SessionId) -> impl Iterator<Item = &Sent> {
        self.sessions[id as usize].undelivered.iter().rev().map(Box::as_ref)
    }

    #[inline]
    fn record(&mut self, id: SessionId, direction: Direction, window: Window, bytes: &[u8]) {
        self.history.record(id, &mut self.sessions[id as usize].log, Event { direction, window, bytes });
        self.note_message(id, direction, window, bytes);
    }

    fn events(&self, id: SessionId) -> Vec<Event<'_>> {
        self.history.events(id, &self.sessions[id as usize].log)
    }

    fn count(&self, phase: Phase) -> u32 {
        self.phases[phase as usize]
    }

    #[inline]
    fn set_phase(&mut self, id: SessionId, phase: Phase) {
        let session = &mut self.sessions[id as usize];
        self.phases[session.phase as usize] -= 1;
        self.phases[phase as usize] += 1;
        session.phase = phase;
        if matches!(phase, Phase::Vacant | Phase::Ready | Phase::Urgent) {
            let queue = usize::from(phase == Phase::Urgent);
            if !std::mem::replace(&mut session.is_queued[queue], true) {
                self.queues[queue].push_back(id);
            }
        }
    }

    #[inline]
    fn set_open(&mut self, id: SessionId, is_open: bool) {
        let was_open = std::mem::replace(&mut self.sessions[id as usize].is_open, is_open);
        self.tally.open = self.tally.open + u32::from(is_open) - u32::from(was_open);
        self.tally.peak_open = self.tally.peak_open.max(self.tally.open);
    }

    /// Extends a session's deadlines by the pauses since it was last looked at.
    #[inline]
    fn catch_up(&mut self, id: SessionId) -> &mut Session {
        let session = &mut self.sessions[id as usize];
        if session.paused != self.tally.paused {
            let extra = self.tally.paused - std::mem::replace(&mut session.paused, self.tally.paused);
            session.set.stretch(extra);
            if session.phase == Phase::Waiting && matches!(session.aim, Some(Aim::Expiry(_))) {
                session.due = session.due + extra;
            }
        }
        session
    }
}
