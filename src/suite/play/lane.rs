//! Takes one session through a test. A method that returns a truth value says whether there is more to do at once.

use std::cmp::Reverse;

use super::book::{Attempt, Setback};
use super::{LONGEST_LINGER, Player};
use crate::driver::{Driver, Helm, SessionId, Standing};
use crate::model::{InputId, TimerId};
use crate::suite::{Act, Response, Step};
use crate::time::{Nanos, Time, Window};
use crate::wire::Key;

/// How long before a timer can expire an input is sent at the first try. Each further try doubles it.
const MARGIN: Nanos = Nanos::millis(2);
/// How often an input's open fields are drawn anew when its layout cannot carry them.
const DRAWS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Unbegun,
    Acting,
    /// The step is over at this instant, once nothing is owed.
    Hearing(Time),
    /// The same after an input, if the suite has the tester listen to a silence.
    Heeding,
    /// For a timer that expires by this instant.
    Awaiting(TimerId, Time),
    /// The steps are done. The model's `reset` is to be sent, or has been.
    WindingUp,
    Resetting,
    /// For what the device still does, until this instant.
    Lingering(Time),
    /// Its test is over, and it has to start afresh.
    Leaving,
    Over,
}

#[derive(Default)]
pub struct Lane {
    pub attempt: Option<Attempt>,
    pub stage: Stage,
    pub key: Key,
    /// Why this try cannot pass.
    pub doubt: Option<Setback>,
    step: usize,
    /// The next input is too late after this instant.
    send_by: Option<Time>,
    alarm: Time,
    /// Whether its session has gone on from the last test, and whether that one left the device at the start.
    is_reused: bool,
    was_at_start: bool,
}

impl Lane {
    pub fn present_step(&self) -> Option<usize> {
        self.attempt.as_ref().filter(|it| self.step < it.test.steps.len()).map(|_| self.step)
    }
}

/// The hull of a timer's expiry over the state set, if it runs anywhere.
fn expiry(driver: &Driver<'_>, id: SessionId, timer: TimerId) -> Option<Window> {
    let all = driver.state_set(id)?.configs().iter().map(|config| config.expiries()[timer.index()]);
    all.filter(|it| it.earliest != Time::NEVER)
        .reduce(|a, b| Window::new(a.earliest.min(b.earliest), a.latest.max(b.latest)))
}

impl Player<'_, '_> {
    pub(super) fn open(&mut self, id: SessionId, helm: &mut Helm<'_, '_>) -> bool {
        // The device may have closed the link in the last step, as the model has it do.
        if matches!(self.lanes[id as usize].stage, Stage::Hearing(_) | Stage::Heeding | Stage::Awaiting(..)) {
            self.compare(id);
        }
        if self.lanes[id as usize].stage == Stage::Acting {
            self.doubt(id, "the link was closed before the test was over".to_owned());
        }
        if self.lanes[id as usize].stage != Stage::Unbegun {
            self.conclude(id);
        }
        let lane = &mut self.lanes[id as usize];
        (lane.stage, lane.is_reused) = (Stage::Unbegun, false);
        if !self.find_test(id) {
            return false;
        }
        self.ears.borrow_mut().clear(id);
        helm.open(id, None);
        match helm.driver().standing(id) {
            Standing::Vacant => self.blocked.push(id),
            Standing::Over if self.lanes[id as usize].was_at_start => {
                helm.open_as_found(id);
                self.unreset += 1;
            }
            _ => {}
        }
        self.lanes[id as usize].was_at_start = false;
        helm.driver().standing(id) != Standing::Vacant
    }

    pub(super) fn give_up(&mut self, id: SessionId) -> bool {
        let lane = &mut self.lanes[id as usize];
        self.over += usize::from(std::mem::replace(&mut lane.stage, Stage::Over) != Stage::Over);
        if let Some(attempt) = lane.attempt.take() {
            self.book.put_back(attempt);
            self.busy -= 1;
        }
        false
    }

    #[inline]
    fn find_test(&mut self, id: SessionId) -> bool {
        let lane = &mut self.lanes[id as usize];
        if lane.attempt.is_none() && !self.is_broken_off {
            lane.attempt = self.book.take();
            (lane.step, self.busy) = (0, self.busy + usize::from(lane.attempt.is_some()));
            self.idle.extend(lane.attempt.is_none().then_some(id));
        }
        lane.attempt.is_some()
    }

    /// The session is judged, and owes nothing.
    #[inline]
    pub(super) fn go_on(&mut self, id: SessionId, helm: &mut Helm<'_, '_>) -> bool {
        let (driver, now) = (helm.driver(), helm.driver().now());
        match self.lanes[id as usize].stage {
            Stage::Unbegun => return self.begin(id, helm),
            Stage::Acting | Stage::WindingUp if !helm.has_room() => {
                self.blocked.push(id);
                return false;
            }
            Stage::Acting => self.act(id, helm),
            Stage::Heeding => self.lanes[id as usize].stage = Stage::Hearing(now + self.heed(id, driver)),
            Stage::Hearing(until) if now < until => return self.sleep(id, until),
            Stage::Hearing(_) => self.compare(id),
            Stage::Awaiting(timer, latest) => {
                let given_up = latest + driver.afterlife().min(LONGEST_LINGER) + LONGEST_LINGER;
                let may_run = expiry(driver, id, timer).is_some_and(|it| it.earliest <= latest);
                if !self.ears.borrow_mut().take_expiry(id, timer) && may_run && now < given_up {
                    return self.sleep(id, given_up);
                }
                self.compare(id);
            }
            Stage::WindingUp => self.wind_up(id, helm),
            Stage::Resetting if self.graph.model.key.is_none() && self.is_at_start(id, driver) => {
                self.conclude(id);
                self.ears.borrow_mut().clear(id);
                let lane = &mut self.lanes[id as usize];
                (lane.stage, lane.is_reused) = (Stage::Unbegun, true);
            }
            Stage::Resetting => self.linger(id, helm),
            Stage::Lingering(until)
                if now < until && !(self.graph.model.key.is_some() && driver.is_at_rest(id)) =>
            {
                return self.sleep(id, until);
            }
            Stage::Lingering(_) => {
                self.lanes[id as usize].was_at_start =
                    self.graph.model.key.is_none() && self.is_at_start(id, driver);
                self.conclude(id);
            }
            Stage::Leaving | Stage::Over => {
                if !helm.retire(id) {
                    helm.abandon(id);
                }
            }
        }
        true
    }

    fn sleep(&mut self, id: SessionId, until: Time) -> bool {
        if std::mem::replace(&mut self.lanes[id as usize].alarm, until) != until {
            self.alarms.push(Reverse((until, id)));
        }
        false
    }

    #[inline]
    fn begin(&mut self, id: SessionId, helm: &mut Helm<'_, '_>) -> bool {
        if !self.find_test(id) {
            return false;
        }
        helm.hold(id);
        let (driver, lane) = (helm.driver(), &mut self.lanes[id as usize]);
        if self.start.is_none() {
            self.start =
                driver.state_set(id).map(|set| (set.configs()[0].node, set.configs()[0].store.clone()));
        }
        (lane.key, lane.send_by) = (driver.key(id), None);
        // What the device says as it starts has then come with its reset, and been judged there.
        if lane.is_reused {
            self.next_step(id)
        } else {
            lane.stage = Stage::Hearing(Time::LONG_AGO)
        }
        true
    }

    fn is_at_start(&self, id: SessionId, driver: &Driver<'_>) -> bool {
        let (Some(set), Some((node, store))) = (driver.state_set(id), &self.start) else { return false };
        let count = self.graph.model.machine.variables.len();
        set.configs().iter().all(|config| config.node == *node && config.store.same_first(store, count))
    }

    #[inline]
    fn act(&mut self, id: SessionId, helm: &mut Helm<'_, '_>) {
        let (now, lane) = (helm.driver().now(), &mut self.lanes[id as usize]);
        let Some(Attempt { test, tries, .. }) = &lane.attempt else { return };
        let is_late = lane.send_by.take().is_some_and(|latest| now > latest);
        let next = match &test.steps[lane.step].act {
            _ if is_late => Err("the tester was too late to send before the timer could expire"),
            Act::Start => Ok(Stage::Hearing(now)),
            Act::Wait(length) => Ok(Stage::Hearing(now + *length)),
            Act::Await(timer) => {
                Ok(Stage::Awaiting(*timer, expiry(helm.driver(), id, *timer).map_or(now, |it| it.latest)))
            }
            Act::Before(timer) => {
                expiry(helm.driver(), id, *timer).ok_or("the timer was not running").map(|expiry| {
                    let latest = expiry.earliest - helm.driver().settings().allowance;
                    lane.send_by = Some(latest);
                    Stage::Hearing(latest - (MARGIN * (1 << (tries - 1).min(16))).min((latest - now) / 2))
                })
            }
            Act::Send { input, handler } => {
                self.ears.borrow_mut().clear(id);
                self.input[0].input = InputId::new(input.message);
                let is_sent = (0..if input.is_complete() { 1 } else { DRAWS }).any(|_| {
                    let mut configs = helm.driver().state_set(id).into_iter().flat_map(|set| set.configs());
                    let fields = &mut self.input[0].fields;
                    configs.any(|it| self.filler.fill((input, *handler), (it.node, &it.store), fields))
                        && helm.send(id, &self.input).is_ok()
                });
                let stage =
                    if self.statement.observes_silence { Stage::Heeding } else { Stage::Hearing(now) };
                is_sent.then_some(stage).ok_or("the model does not allow this input where the device may be")
            }
        };
        match next {
            Ok(stage) => lane.stage = stage,
            Err(reason) => self.doubt(id, reason.to_owned()),
        }
    }

    /// How long to listen after an input that has had no answer. A running timer must not be let come near.
    fn heed(&self, id: SessionId, driver: &Driver<'_>) -> Nanos {
        let Some(set) = driver.state_set(id).filter(|_| self.ears.borrow().is_silent(id)) else {
            return Nanos::ZERO;
        };
        let length = self.graph.node(set.configs()[0].node).patience + driver.settings().allowance * 2;
        length.min((set.outlook().first_expiry - driver.now()) / 8)
    }

    #[inline]
    fn compare(&mut self, id: SessionId) {
        let lane = &self.lanes[id as usize];
        let Some(steps) = lane.attempt.as_ref().map(|it| &it.test.steps) else { return };
        let wait_follows = steps.get(lane.step + 1).is_some_and(|it| !matches!(it.act, Act::Send { .. }));
        if self.ears.borrow_mut().take_response(id, &steps[lane.step], wait_follows) {
            return self.next_step(id);
        }
        let (heard, expected) = (self.ears.borrow().show(id), self.expectation(&steps[lane.step]));
        self.doubt(id, format!("{heard} came, as the model allows, where the test needs {expected}"));
    }

    fn expectation(&self, step: &Step) -> String {
        let show = |response: &Response| {
            let outputs: Vec<String> =
                response.outputs.iter().map(|it| it.show(&self.graph.model.outputs)).collect();
            if outputs.is_empty() { "nothing".to_owned() } else { format!("{:.200}", outputs.join(", ")) }
        };
        step.expected.iter().take(4).map(show).collect::<Vec<_>>().join(" or ")
    }

    #[inline]
    fn next_step(&mut self, id: SessionId) {
        let lane = &mut self.lanes[id as usize];
        lane.step += 1;
        lane.stage = if lane.present_step().is_some() { Stage::Acting } else { Stage::WindingUp };
        if lane.stage == Stage::WindingUp && !self.statement.resets && self.book.has_more() {
            self.conclude(id);
            let lane = &mut self.lanes[id as usize];
            (lane.stage, lane.is_reused) = (Stage::Unbegun, false);
        }
    }

    /// The device's reset is judged like any input, where the model says what it does.
    #[inline]
    fn wind_up(&mut self, id: SessionId, helm: &mut Helm<'_, '_>) {
        let is_needed = || self.graph.model.key.is_none() || !self.is_at_start(id, helm.driver());
        if !self.reset.is_empty()
            && self.statement.resets
            && is_needed()
            && helm.send(id, &self.reset).is_ok()
        {
            self.lanes[id as usize].stage = Stage::Resetting;
        } else {
            self.linger(id, helm);
        }
    }

    /// Under a key that has been given up, an output still fails. Without a key, it has to be waited for, or to
    /// come in the next test.
    #[inline]
    fn linger(&mut self, id: SessionId, helm: &Helm<'_, '_>) {
        let (driver, now) = (helm.driver(), helm.driver().now());
        let Some(set) = driver.state_set(id) else { return };
        if helm.resets_at_once(id) && self.book.has_more() {
            return self.conclude(id);
        }
        let (node, left) = (self.graph.node(set.configs()[0].node), set.outlook().deadline - now);
        let length =
            if left < LONGEST_LINGER { left.max(Nanos::ZERO) + node.patience } else { node.quiescence };
        self.lanes[id as usize].stage = Stage::Lingering(now + length + driver.settings().allowance * 2);
    }

    pub(super) fn doubt(&mut self, id: SessionId, reason: String) {
        let lane = &mut self.lanes[id as usize];
        let step = lane.present_step();
        lane.doubt.get_or_insert(Setback { step, reason, trace: None });
        lane.stage = Stage::WindingUp;
    }

    #[inline]
    pub(super) fn conclude(&mut self, id: SessionId) {
        let lane = &mut self.lanes[id as usize];
        lane.stage = Stage::Leaving;
        let (doubt, Some(attempt)) = (lane.doubt.take(), lane.attempt.take()) else { return };
        self.busy -= 1;
        let Some(doubt) = doubt else { return self.book.pass(attempt, lane.key) };
        // Without resets, only the first test can be begun again.
        let can_repeat =
            self.statement.resets || attempt.position == 0 && attempt.tries < self.book.most_tries;
        self.is_broken_off |= !can_repeat;
        self.book.leave_undecided(attempt, doubt, can_repeat);
    }
}
