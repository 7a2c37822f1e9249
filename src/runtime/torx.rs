//! The tester on a TorX adapter, which is asked one thing at a time and alone can tell that the device is silent.

use std::collections::VecDeque;

use super::Party;
use crate::driver::{Cause, Driver, Linkage, Outlet, SessionId};
use crate::explorer::Graph;
use crate::judge::Sent;
use crate::link::{Batch, Datagram, Notice, Order};
use crate::model::{Expr, Op, printable};
use crate::time::{Nanos, Time, Window};
use crate::wire::torx::{self, Answer, Marking};

/// Many adapters count their time-out from the last input, and after that report quiescence at once.
const POLL_SPACING: Nanos = Nanos::millis(1);
/// How long an adapter may take to confirm that it quits.
const TO_QUIT: Nanos = Nanos::seconds(1);
/// So many inputs in a row that the adapter cannot apply end the run.
const MOST_REFUSALS: u32 = 100;

/// What the adapter has yet to answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Asked {
    /// There is no adapter.
    Absent,
    Starting,
    Started,
    Kind,
    Nothing,
    Input,
    Output,
    Quit,
}

/// The sessions with inputs to apply, and whether a new adapter is wanted after those.
struct Wishes {
    sessions: VecDeque<SessionId>,
    wants_adapter: bool,
}

impl Outlet for Wishes {
    fn has_room(&self) -> bool {
        self.sessions.is_empty()
    }

    fn send(&mut self, session: SessionId, _: &[Box<Sent>]) {
        self.sessions.push_back(session);
    }

    fn reopen(&mut self, _: SessionId) {
        self.wants_adapter = true;
    }
}

pub struct TorxTester<'g> {
    pub driver: Driver<'g>,
    wishes: Wishes,
    asked: Asked,
    asked_at: Time,
    /// Nothing is asked before this.
    resumes_at: Time,
    /// Whether silence is all that the model knows of time. The adapter's word for it is then final.
    is_untimed: bool,
    allowance: Nanos,
    /// How far the driver's clock is ahead of the link's, by silences that were reported before their time.
    lead: Nanos,
    /// When the adapter last had no output to report.
    empty_at: Time,
    marking: Marking,
    is_marking_sure: bool,
    refusals: u32,
    /// The last line that was no answer.
    stray_line: Option<String>,
    line: Vec<u8>,
}

fn is_untimed(graph: &Graph) -> bool {
    let usual = [0, graph.quiescence.0].map(|it| Expr::Const(it.into()));
    let is_bound =
        |op: &Op| matches!(op, Op::Emit(emit) if emit.within.as_ref().is_some_and(|it| *it != usual));
    graph.model.machine.timers.is_empty() && !graph.code.iter().any(is_bound)
}

fn quoted(line: &[u8]) -> String {
    const SHOWN: usize = 200;
    format!("`{}`", printable(&String::from_utf8_lossy(line[..line.len().min(SHOWN)].trim_ascii())))
}

impl<'g> TorxTester<'g> {
    /// Unless it `is_marked`, an input's label gets its `?` only if the adapter refuses it without.
    pub fn new(driver: Driver<'g>, is_marked: bool) -> Self {
        let (is_own, is_untimed) = (driver.graph().model.key.is_none(), is_untimed(driver.graph()));
        Self {
            allowance: if is_untimed { Nanos::ZERO } else { driver.settings().allowance },
            driver: driver.linked(Linkage {
                is_own,
                is_reliable: true,
                confirms_inputs: true,
                ..Linkage::default()
            }),
            wishes: Wishes { sessions: VecDeque::new(), wants_adapter: !is_own },
            asked: Asked::Absent,
            asked_at: Time::ZERO,
            resumes_at: Time::ZERO,
            is_untimed,
            lead: Nanos::ZERO,
            empty_at: Time::ZERO,
            marking: if is_marked { Marking::Before } else { Marking::None },
            is_marking_sure: false,
            refusals: 0,
            stray_line: None,
            line: Vec::new(),
        }
    }

    fn ask(&mut self, asked: Asked, batch: &mut Batch) {
        (self.asked, self.asked_at) = (asked, self.driver.now());
        let line = match asked {
            Asked::Kind => torx::ASK_KIND,
            Asked::Input => &self.line,
            Asked::Output => torx::ASK_OUTPUT,
            Asked::Quit => torx::QUIT,
            _ => return batch.orders.push((0, Order::Open)),
        };
        batch.push_in_order(line, 0);
    }

    /// The adapter is at fault, or cannot tell who is.
    fn give_up(&mut self, reason: String) {
        self.driver.unreached(reason);
        self.wishes = Wishes { sessions: VecDeque::new(), wants_adapter: false };
    }

    /// A line may hold what the adapter was sent.
    fn show(&self, line: &[u8]) -> String {
        if self.driver.graph().model.has_secrets() {
            "a line that may hold a secret".to_owned()
        } else {
            quoted(line)
        }
    }

    /// Writes the next input's line, if there is one to apply.
    fn prepare_input(&mut self) -> bool {
        while let Some(&session) = self.wishes.sessions.front() {
            if !self.driver.still_specifies(session) {
                self.driver.withdraw(session, None);
            }
            if let Some(sent) = self.driver.undelivered(session).next() {
                torx::write_input(&sent.bytes, self.marking, &mut self.line);
                return true;
            }
            self.wishes.sessions.pop_front();
        }
        false
    }

    fn applied(&mut self, label: Option<&[u8]>) {
        let (Some(&session), now) = (self.wishes.sessions.front(), self.driver.now()) else { return };
        (self.is_marking_sure, self.refusals) = (true, 0);
        // A label that is no input of the model is taken for the adapter's own spelling of ours.
        if let Some(label) = label.filter(|label| !self.line.ends_with(label)) {
            self.driver.substitute(session, torx::bare(label, b'?'));
        }
        self.driver.delivered(session, Window::new(self.asked_at, now + self.allowance));
        match self.driver.undelivered(session).next() {
            Some(next) => self.resumes_at = now + next.after,
            None => _ = self.wishes.sessions.pop_front(),
        }
    }

    fn refused(&mut self, answer: Answer<'_>, line: &[u8]) {
        if let Some(next) = self.marking.next().filter(|_| !self.is_marking_sure) {
            self.marking = next;
            return;
        }
        self.marking = if self.is_marking_sure { self.marking } else { Marking::None };
        self.refusals += 1;
        // Without its reset, a device may be anywhere.
        let judged = self.wishes.sessions.front().copied().filter(|&it| self.driver.state_set(it).is_some());
        match judged.filter(|_| answer == Answer::InputError && self.refusals < MOST_REFUSALS) {
            Some(session) => self.driver.withdraw(session, Some(Cause::Refused)),
            None => {
                self.give_up(format!("the adapter answered {} to {}", self.show(line), self.show(&self.line)))
            }
        }
    }

    fn heard(&mut self, label: &[u8]) {
        let (model, now) = (&self.driver.graph().model, self.driver.now());
        let is_name = |label: &[u8]| model.outputs.iter().any(|it| it.name.as_bytes() == label);
        let bare = torx::bare(label, b'!');
        let label = if bare.len() < label.len() && is_name(label) { label } else { bare };
        self.driver.output(label, Window::new(self.empty_at, now), now);
        // A device that never falls silent must not keep a finished run waiting.
        if !self.driver.is_judging() {
            self.driver.quiet(now);
        }
    }

    fn fell_silent(&mut self) {
        let (now, is_owed) = (self.driver.now(), self.driver.is_under_way().0);
        self.resumes_at = self.asked_at + POLL_SPACING;
        self.empty_at = self.asked_at - self.allowance;
        if self.is_untimed && is_owed {
            self.empty_at = self.asked_at + self.driver.graph().quiescence + Nanos(1);
            self.lead += (self.empty_at - now).max(Nanos::ZERO);
            self.driver.advance_clock(self.empty_at);
        }
        self.driver.quiet(self.empty_at);
    }

    /// An answer can take a whole time-out, and must not hold up an input that is aimed at a timer.
    fn has_time_to_listen(&self) -> bool {
        let (driver, now) = (&self.driver, self.driver.now());
        let cannot_wait = self.is_untimed || driver.is_under_way().0 || driver.next_deadline() <= now;
        driver.next_wake() > now + if cannot_wait { Nanos::ZERO } else { driver.graph().quiescence }
    }

    fn answer_due(&self) -> Time {
        match self.asked {
            Asked::Kind | Asked::Input | Asked::Output => {
                self.asked_at + self.driver.graph().quiescence + self.driver.settings().startup
            }
            Asked::Quit => self.asked_at + TO_QUIT,
            _ => Time::NEVER,
        }
    }

    fn time_out(&mut self) {
        if std::mem::replace(&mut self.asked, Asked::Absent) != Asked::Quit {
            let hint = self.stray_line.take().map_or("it has to flush each line".to_owned(), |line| {
                format!("its last line, {line}, is no answer")
            });
            let waited = self.driver.graph().quiescence + self.driver.settings().startup;
            self.give_up(format!("the adapter gave no answer in {waited}; {hint}"));
        }
    }
}

impl Party for TorxTester<'_> {
    fn begin_turn(&mut self, now: Time, pause: Option<Nanos>) {
        super::direct::begin_turn(&mut self.driver, now + self.lead, pause);
    }

    fn receive(&mut self, Datagram { bytes: line, .. }: Datagram<'_>) {
        let Some(answer) = torx::read(line) else {
            self.stray_line = Some(self.show(line));
            return;
        };
        let asked = self.asked;
        if !matches!(asked, Asked::Absent | Asked::Starting | Asked::Started) {
            (self.asked, self.stray_line) = (Asked::Nothing, None);
        }
        match (asked, answer) {
            (Asked::Absent | Asked::Starting | Asked::Started, _) => {}
            (Asked::Quit, _) => self.asked = Asked::Absent,
            // Only the inputs that abort what the run has left open are still to go, and each is tried once.
            (Asked::Input, _) if self.driver.is_done() => _ = self.wishes.sessions.pop_front(),
            _ if self.driver.is_done() => {}
            (Asked::Kind, Answer::Kind) => {
                self.driver.opened(0, Window::new(self.empty_at, self.driver.now() + self.allowance))
            }
            (Asked::Input, Answer::Input(label)) => self.applied(label),
            (Asked::Input, Answer::InputError | Answer::Error) => self.refused(answer, line),
            (Asked::Input | Asked::Output, Answer::Output(label)) => self.heard(label),
            (Asked::Output, Answer::Quiescence) => self.fell_silent(),
            (_, Answer::Error) => self.give_up(format!("the adapter reported {}", self.show(line))),
            _ => self.give_up(format!("the adapter answered {} out of turn", self.show(line))),
        }
    }

    fn notice(&mut self, notice: &Notice) {
        match notice {
            Notice::Opened { within, .. } => {
                (self.asked, self.empty_at) = (Asked::Started, within.earliest + self.lead)
            }
            Notice::Unopened(reason) => {
                self.asked = Asked::Absent;
                self.give_up(reason.clone());
            }
            Notice::Damaged { damage, .. } => self.give_up(format!("the adapter sent {damage}")),
            Notice::Closed { closure, .. } => {
                if !matches!(std::mem::replace(&mut self.asked, Asked::Absent), Asked::Quit | Asked::Absent) {
                    let has_secrets = self.driver.graph().model.has_secrets();
                    let account = if has_secrets { closure.text.clone() } else { closure.account() };
                    self.give_up(account.replace("the device's process", "the adapter"));
                }
            }
            Notice::Delivered { .. } => {}
        }
    }

    fn poll(&mut self, batch: &mut Batch) {
        let now = self.driver.now();
        if now > self.answer_due() {
            self.time_out();
        }
        // An input is chosen only when it can go at once.
        let is_free = matches!(self.asked, Asked::Nothing | Asked::Absent);
        if is_free {
            self.driver.fill(&mut self.wishes);
            self.driver.flushed(now);
        }
        let asked = self.asked;
        match asked {
            Asked::Absent if self.driver.is_done() => {}
            Asked::Absent if std::mem::take(&mut self.wishes.wants_adapter) => {
                self.ask(Asked::Starting, batch)
            }
            Asked::Absent => self.driver.quiet(now),
            Asked::Started => self.ask(Asked::Kind, batch),
            Asked::Nothing if !self.wishes.sessions.is_empty() && now < self.resumes_at => {}
            Asked::Nothing if self.prepare_input() => self.ask(Asked::Input, batch),
            Asked::Nothing if self.driver.is_done() || self.wishes.wants_adapter => {
                self.ask(Asked::Quit, batch)
            }
            Asked::Nothing if now >= self.resumes_at && self.has_time_to_listen() => {
                self.ask(Asked::Output, batch)
            }
            _ => {}
        }
    }

    fn next_turn(&self) -> Time {
        match self.asked {
            Asked::Nothing if self.resumes_at > self.driver.now() => self.resumes_at - self.lead,
            Asked::Nothing => self.driver.next_wake().min(self.driver.next_deadline()) - self.lead,
            _ => self.answer_due() - self.lead,
        }
    }

    fn is_done(&self) -> bool {
        self.driver.is_done() && matches!(self.asked, Asked::Absent | Asked::Starting | Asked::Kind)
    }
}
