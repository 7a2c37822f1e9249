//! Carries out one command after another, in the strategy's place.

use std::cell::RefCell;

use super::command::{self, Command};
use super::offer::{Offer, Offers};
use super::view::{self, View};
use super::{Console, SESSION, Transcript, Typed};
use crate::driver::{Driver, Helm, Pilot, Standing, Turn};
use crate::explorer::Graph;
use crate::model::{Diagnostic, printable};
use crate::strategy::Menus;
use crate::time::{Nanos, Time};

/// How long the prompt is held back for an output that is owed.
const PATIENCE: Nanos = Nanos::seconds(1);
/// How often to look at what gives no sign when it changes.
const GLANCE: Nanos = Nanos::millis(2);
/// `run` gives up after so many silences in a row with no timer running.
const MOST_SILENCES: i64 = 100;

enum Task {
    Read,
    /// Until the session can send.
    Open,
    /// Until nothing is owed or the time is up. The command follows, or else the view.
    Settle(Time, Option<Command>),
    /// Until this time.
    Wait {
        since: Time,
        until: Time,
    },
    /// Until the run has more outputs than these, or the next deadline has been judged.
    Listen {
        since: Time,
        until: Time,
        outputs: u64,
    },
    /// Until the run has this many steps. `latest` is when it last had another count.
    Run {
        steps: u64,
        latest: (u64, Time),
    },
    Done,
}

pub struct Manual<'a> {
    graph: &'a Graph,
    console: &'a mut dyn Console,
    transcript: &'a RefCell<Transcript<'a>>,
    offers: Offers<'a>,
    /// The inputs that were last listed.
    listed: Vec<Offer<'a>>,
    task: Task,
    has_begun: bool,
    line: usize,
    /// How often each group of failures had struck when it was last shown.
    shown_failures: Vec<u64>,
    shown_unjudged: u64,
    /// Why a script was broken off.
    pub mistake: Option<String>,
}

impl Pilot for Manual<'_> {
    fn steer(&mut self, helm: &mut Helm<'_, '_>) -> Turn {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.transcript.borrow_mut().origin = helm.driver().now();
        }
        loop {
            if let Some(turn) = self.go_on(helm) {
                return turn;
            }
        }
    }
}

impl<'a> Manual<'a> {
    /// `menus` should leave nothing out. The driver has to tell `transcript` what passes.
    pub fn new(
        graph: &'a Graph,
        menus: &'a Menus,
        seed: u64,
        console: &'a mut dyn Console,
        transcript: &'a RefCell<Transcript<'a>>,
    ) -> Self {
        Self {
            graph,
            console,
            transcript,
            offers: Offers::new(graph, menus, seed),
            listed: Vec::new(),
            task: Task::Open,
            has_begun: false,
            line: 0,
            shown_failures: Vec::new(),
            shown_unjudged: 0,
            mistake: None,
        }
    }

    /// Shows what has passed since the last turn.
    pub fn flush(&mut self) -> bool {
        let news = self.transcript.borrow_mut().take();
        if !news.is_empty() {
            self.console.say(&news);
        }
        !news.is_empty()
    }

    /// `None` if there is more to do at once.
    fn go_on(&mut self, helm: &mut Helm<'_, '_>) -> Option<Turn> {
        let driver = helm.driver();
        let (now, standing, steps) = (driver.now(), driver.standing(SESSION), driver.tally.steps());
        let has_news = !matches!(self.task, Task::Run { .. }) && self.flush();
        let is_upset = self.show_upsets(driver);
        let is_judged = matches!(standing, Standing::Ready | Standing::Busy);
        let settle = Task::Settle(now + PATIENCE, None);
        match &mut self.task {
            Task::Done => return Some(Turn::Until(Time::NEVER)),
            Task::Open if is_judged => self.task = settle,
            Task::Open => {
                helm.open(SESSION, None);
                let wake = match helm.driver().standing(SESSION) {
                    Standing::Ready | Standing::Busy => return None,
                    Standing::Resting => now + PATIENCE,
                    Standing::Vacant | Standing::Over => now + GLANCE,
                };
                return Some(Turn::Until(wake));
            }
            Task::Read if has_news && is_judged => self.show(driver, false),
            Task::Read if !is_judged => self.task = Task::Open,
            Task::Read => return self.read(helm),
            Task::Settle(until, _) if now < *until && (standing == Standing::Busy || !helm.has_room()) => {
                // A silent input's delivery wakes nobody.
                let is_on_its_way = driver.undelivered(SESSION).next().is_some();
                return Some(Turn::Until(if is_on_its_way { now } else { *until }));
            }
            Task::Settle(_, command @ Some(_)) if is_judged => {
                let command = command.take()?;
                self.send(command, helm);
            }
            Task::Settle(..) if is_judged => {
                self.show(driver, false);
                self.task = Task::Read;
            }
            Task::Settle(_, command) => {
                let was_asked = command.is_some();
                self.task = Task::Open;
                if was_asked {
                    self.refuse("the session has ended before that could be sent", helm);
                }
            }
            Task::Wait { until, .. } if now < *until && !is_upset => return Some(Turn::Until(*until)),
            &mut Task::Listen { since, until, outputs } if driver.tally.outputs == outputs && !is_upset => {
                // Pauses of the host move the deadline.
                let moved =
                    judged_deadline(driver).map_or(until, |it| it.clamp(until, until + driver.tally.paused));
                if now < moved {
                    return Some(Turn::Until(moved));
                }
                self.task = Task::Wait { since, until };
            }
            &mut (Task::Wait { since, .. } | Task::Listen { since, .. }) => {
                self.transcript.borrow_mut().note(Some(now), "after", &format!("a wait of {}", now - since));
                self.task = settle;
            }
            Task::Run { steps: last, latest } => {
                if steps != latest.0 || driver.is_under_way() != (false, false) {
                    *latest = (steps, now);
                }
                let is_stuck = now - latest.1 > self.graph.quiescence * MOST_SILENCES;
                if steps < *last && !is_upset && !is_stuck {
                    return Some(Turn::Strategy);
                }
                self.task = settle;
            }
        }
        None
    }

    fn read(&mut self, helm: &mut Helm<'_, '_>) -> Option<Turn> {
        let (now, stands_still) = (helm.driver().now(), helm.driver().settings().virtual_time);
        match self.console.read(stands_still) {
            Typed::NothingYet => return Some(Turn::Until(now + GLANCE)),
            Typed::End => self.obey(Command::Quit, helm),
            Typed::Line(line) => {
                self.line += 1;
                let line = line.trim_start_matches('\u{feff}').trim();
                if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
                    return None;
                }
                match command::parse(&self.graph.model, line) {
                    // A number beyond the list may be a secret, typed in the wrong place.
                    Ok((Command::Pick(number), _)) if !(1..=self.listed.len()).contains(&number) => {
                        self.refuse("the last list has no input with that number", helm);
                    }
                    Ok((command, without_secrets)) => {
                        self.console.accepted(&printable(&without_secrets));
                        self.obey(command, helm);
                    }
                    Err(problem) => self.refuse(&problem, helm),
                }
            }
        }
        None
    }

    fn obey(&mut self, command: Command, helm: &mut Helm<'_, '_>) {
        let driver = helm.driver();
        let (now, steps) = (driver.now(), driver.tally.steps());
        match command {
            Command::Send(_) | Command::Pick(_) => self.task = Task::Settle(now + PATIENCE, Some(command)),
            Command::Wait(Some(length)) => self.task = Task::Wait { since: now, until: now + length },
            Command::Wait(None) => {
                let node = driver.state_set(SESSION).map(|set| self.graph.node(set.configs()[0].node));
                let until =
                    judged_deadline(driver).unwrap_or(now + node.map_or(Nanos::ZERO, |it| it.quiescence));
                self.task = Task::Listen { since: now, until, outputs: driver.tally.outputs };
            }
            Command::Run(count) => {
                self.task = Task::Run { steps: steps.saturating_add(count), latest: (steps, now) }
            }
            Command::New => {
                if !helm.retire(SESSION) {
                    helm.abandon(SESSION);
                }
                self.task = Task::Open;
            }
            Command::Show => self.show(driver, true),
            Command::Help => self.console.say(&view::help(&self.graph.model)),
            Command::Quit => {
                helm.finish();
                self.task = Task::Done;
            }
        }
    }

    fn send(&mut self, command: Command, helm: &mut Helm<'_, '_>) {
        let driver = helm.driver();
        let now = driver.now();
        self.task = Task::Read;
        let Some(set) = driver.state_set(SESSION).filter(|_| driver.standing(SESSION) == Standing::Ready)
        else {
            return self.refuse("an output is still owed, so `wait` for it first", helm);
        };
        let states: Vec<_> =
            set.configs().iter().map(|it| self.graph.state_text(it.node, &it.store)).collect();
        let unspecified =
            format!("the model does not say what that does in {}", view::distinct(states).join(" or "));
        let completed;
        let parts = match &command {
            Command::Pick(number) => &self.listed[number - 1].parts[..],
            Command::Send(request) => {
                completed = self.offers.complete(request, set, now).unwrap_or_default();
                &completed
            }
            _ => &[],
        };
        match helm.send(SESSION, parts) {
            Ok(()) => self.task = Task::Settle(now + PATIENCE, None),
            Err(_) if parts.is_empty() => self.refuse(&unspecified, helm),
            Err(_) => self.refuse(&format!("{unspecified}, or its layout cannot carry those values"), helm),
        }
    }

    fn refuse(&mut self, problem: &str, helm: &mut Helm<'_, '_>) {
        if self.console.is_script() {
            self.mistake = Some(format!("line {}: {problem}", self.line));
            return self.obey(Command::Quit, helm);
        }
        self.console.say(&(self.graph.model.sources.render(&Diagnostic::error(problem)) + "\n"));
    }

    fn show(&mut self, driver: &Driver<'_>, is_whole: bool) {
        let Some(set) = driver.state_set(SESSION) else { return };
        let view = View { graph: self.graph, set, now: driver.now(), is_whole };
        // A number that is being typed must keep its meaning.
        if matches!(self.task, Task::Read) && !is_whole {
            return self.console.say(&(view.states() + &view.outputs()));
        }
        self.listed = if set.outlook().owes { Vec::new() } else { self.offers.all(set, view.now) };
        self.console.say(&(view.states() + &view.inputs(&self.listed) + &view.outputs()));
    }

    /// Shows new failures, and transactions that are no longer judged. Returns whether a failure was among them.
    fn show_upsets(&mut self, driver: &Driver<'_>) -> bool {
        let (tally, mut text) = (&driver.tally, String::new());
        self.shown_failures.resize(tally.failures.len(), 0);
        for (failure, shown) in tally.failures.iter().zip(&mut self.shown_failures) {
            let title = failure.kind.title();
            match std::mem::replace(shown, failure.count) {
                0 => text += &(self.graph.model.sources.render_titled(&title, &failure.report) + "\n"),
                before if before < failure.count => {
                    text += &format!("{title} again, at the same place in the model\n")
                }
                _ => {}
            }
        }
        let has_failed = !text.is_empty();
        let unjudged = tally.unjudged.values().sum();
        if std::mem::replace(&mut self.shown_unjudged, unjudged) < unjudged {
            let causes: Vec<_> = tally.unjudged.keys().map(|cause| cause.name()).collect();
            text += &format!("This transaction goes unjudged ({}).\n", causes.join(" or "));
        }
        if !text.is_empty() {
            self.flush();
            self.console.say(&text);
        }
        has_failed
    }
}

/// When the session's next deadline is sure to have been judged, if it has one.
fn judged_deadline(driver: &Driver<'_>) -> Option<Time> {
    let deadline = Some(driver.state_set(SESSION)?.outlook().deadline).filter(|&it| it != Time::NEVER)?;
    Some(deadline + driver.settings().allowance + Nanos::millis(1))
}
