//! Runs a suite's tests through a driver, each in a session of its own.
//!
//! The judge says whether the device has failed, as in any run. A test passes if, besides, each of its steps has had a
//! response that the suite lists. Anything else leaves it undecided, and it is tried again.

mod book;
mod ears;
mod lane;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use book::{Book, MOST_LISTED, Source};
pub use ears::Ears;

use self::book::Setback;
use self::ears::News;
use self::lane::{Lane, Stage};
use super::Statement;
use super::fill::Filler;
use crate::driver::{Helm, Pilot, SessionId, Standing, Turn};
use crate::explorer::{Graph, NodeId};
use crate::judge::Sent;
use crate::model::{Part, Store};
use crate::report::SuiteReport;
use crate::strategy::fields_of;
use crate::time::{Nanos, Time};

/// Timers that run for longer than this are not waited for after a test.
const LONGEST_LINGER: Nanos = Nanos::seconds(1);
/// So many sessions are served in a turn of the loop, which has to listen too.
const MOST_SERVED: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Course {
    Testing,
    /// For outputs that come after the last test, until this instant.
    Listening(Time),
    Closing,
}

pub struct Player<'a, 'g> {
    /// How many tests began where another had ended, since the device could not be reset.
    pub unreset: u64,
    /// Whether tests were left because no session could be brought to the start.
    pub is_stranded: bool,
    graph: &'g Graph,
    statement: &'a Statement,
    book: Book<'a>,
    ears: &'a RefCell<Ears<'g>>,
    course: Course,
    lanes: Vec<Lane>,
    /// How many lanes have a test, and how many can have no more.
    busy: usize,
    over: usize,
    /// Whether the suite cannot go on, since a test without a reset has left the device anywhere.
    is_broken_off: bool,
    alarms: BinaryHeap<Reverse<(Time, SessionId)>>,
    /// Lanes that wait for room or for the link, and those that found no test.
    blocked: Vec<SessionId>,
    idle: Vec<SessionId>,
    filler: Filler<'g>,
    input: [Sent; 1],
    reset: Vec<Sent>,
    /// Where a session is when it has just opened.
    start: Option<(NodeId, Store)>,
}

impl<'a, 'g> Player<'a, 'g> {
    /// The first `lanes` sessions run tests. One more, if the driver has it, reads the counters.
    pub fn new(
        graph: &'g Graph,
        (statement, book): (&'a Statement, Book<'a>),
        ears: &'a RefCell<Ears<'g>>,
        lanes: u32,
        seed: u64,
    ) -> Self {
        let constant = |part: &Part| {
            let mut fields = Store::zeroed(graph.model.input(part.input).scalars.len());
            fields_of(graph, part, &mut Store::default(), &mut fields);
            Sent { input: part.input, fields, after: part.after, ..Sent::default() }
        };
        let mut filler = Filler::new(graph, seed);
        if graph.model.inputs.iter().any(|input| !input.scalars.is_empty()) {
            filler.prepare();
        }
        Self {
            unreset: 0,
            is_stranded: false,
            graph,
            statement,
            book,
            ears,
            course: Course::Testing,
            lanes: (0..lanes).map(|_| Lane::default()).collect(),
            busy: 0,
            over: 0,
            is_broken_off: false,
            alarms: BinaryHeap::new(),
            blocked: Vec::new(),
            idle: Vec::new(),
            filler,
            input: [Sent::default()],
            reset: graph.model.reset.iter().flat_map(|reset| &reset.parts).map(constant).collect(),
            start: None,
        }
    }

    /// `count` is the number of tests in the suite, if that is known.
    pub fn into_report(mut self, count: Option<u64>) -> SuiteReport {
        self.take_news();
        self.clear_lanes();
        self.book.into_report(count)
    }

    fn clear_lanes(&mut self) {
        self.lanes
            .iter_mut()
            .filter_map(|lane| std::mem::take(lane).attempt)
            .for_each(|it| self.book.put_back(it));
        (self.busy, self.over, self.course) = (0, 0, Course::Testing);
        self.idle.clear();
    }

    fn take_news(&mut self) {
        let news = std::mem::take(&mut self.ears.borrow_mut().news);
        for item in news {
            let is_under_way = |lane: &Lane| lane.attempt.is_some() && lane.stage != Stage::Unbegun;
            match item {
                News::Failed { session, key, message, trace } => {
                    let by_key = || self.lanes.iter().position(|it| is_under_way(it) && Some(it.key) == key);
                    let index = session.map(|id| id as usize).or_else(by_key);
                    let setback = Setback { step: None, reason: message, trace };
                    // A device can fail as it starts, before its test has begun.
                    match index.and_then(|at| self.lanes.get_mut(at)).filter(|it| it.attempt.is_some()) {
                        Some(lane) => {
                            let step = lane.present_step();
                            lane.attempt
                                .take()
                                .iter()
                                .for_each(|it| self.book.fail(it, Setback { step, ..setback.clone() }));
                            (lane.stage, lane.doubt) = (Stage::Leaving, None);
                            (self.busy, self.is_broken_off) = (self.busy - 1, !self.statement.resets);
                        }
                        None => {
                            key.into_iter().for_each(|key| self.book.fail_after_all(key, setback.clone()))
                        }
                    }
                }
                News::Excused(id, cause)
                    if self.lanes.get(id as usize).is_some_and(|it| it.attempt.is_some()) =>
                {
                    self.doubt(id, format!("the session went unjudged: {}", cause.name()));
                    self.conclude(id);
                }
                News::Excused(..) => {}
            }
        }
    }

    /// Does all that is due, and says when more will be.
    fn serve(&mut self, helm: &mut Helm<'_, '_>) -> Time {
        let now = helm.driver().now();
        let mut blocked = self.blocked.len();
        for _ in 0..MOST_SERVED {
            if !helm.has_room() {
                return Time::NEVER;
            }
            let next = match self.alarms.peek() {
                Some(&Reverse((time, id))) if time <= now => self.alarms.pop().map(|_| id),
                _ if blocked > 0 => {
                    blocked -= 1;
                    Some(self.blocked.swap_remove(blocked))
                }
                _ => helm.next_ready().or_else(|| self.book.has_more().then(|| self.idle.pop())?),
            };
            match next {
                Some(id) if (id as usize) < self.lanes.len() => self.advance(id, helm),
                Some(_) => {}
                None => return self.alarms.peek().map_or(Time::NEVER, |Reverse((time, _))| *time),
            }
        }
        now
    }

    #[inline]
    fn advance(&mut self, id: SessionId, helm: &mut Helm<'_, '_>) {
        while match helm.driver().standing(id) {
            Standing::Ready => {
                self.ears.borrow_mut().note_rest(id);
                self.go_on(id, helm)
            }
            Standing::Vacant => self.open(id, helm),
            Standing::Busy | Standing::Resting => false,
            Standing::Over => self.give_up(id),
        } {}
    }
}

impl Pilot for Player<'_, '_> {
    fn steer(&mut self, helm: &mut Helm<'_, '_>) -> Turn {
        let (now, driver) = (helm.driver().now(), helm.driver());
        let has_reader = driver.settings().sessions as usize > self.lanes.len();
        // A host's name may stand for several addresses, each of which gets a driver of its own.
        if helm.is_first_turn() {
            self.ears.borrow_mut().news.clear();
            self.clear_lanes();
            if has_reader {
                helm.read_counters();
            }
        }
        self.take_news();
        while let Some(id) = { self.ears.borrow_mut().restless.pop() } {
            self.doubt(
                id,
                "at no moment was the device sure to owe nothing; a smaller `--latency` may help".to_owned(),
            );
            self.conclude(id);
            helm.abandon(id);
        }
        if helm.is_reading() {
            return Turn::Until(Time::NEVER);
        }
        Turn::Until(match self.course {
            Course::Testing => {
                let wake = self.serve(helm);
                self.is_stranded = self.over == self.lanes.len() && self.book.has_more();
                if self.busy > 0 || !(self.is_broken_off || self.is_stranded || !self.book.has_more()) {
                    return Turn::Until(wake);
                }
                let driver = helm.driver();
                let afterlife =
                    if self.graph.model.key.is_some() { driver.afterlife() } else { self.graph.quiescence };
                self.course =
                    Course::Listening(now + afterlife.min(LONGEST_LINGER) + driver.settings().allowance * 2);
                now
            }
            Course::Listening(until) if now < until => until,
            Course::Listening(_) => {
                if has_reader {
                    helm.read_counters();
                }
                self.course = Course::Closing;
                now
            }
            Course::Closing => {
                helm.finish();
                now
            }
        })
    }
}
