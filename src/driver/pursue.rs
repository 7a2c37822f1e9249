//! Takes a session along the guide's plans, and keeps it out of what the model forbids.

use super::guide::{Counsel, Guide};
use super::navigate::FEWEST_KEYS;
use super::{Cause, Driver, Outlet, SessionId};
use crate::judge::Config;
use crate::model::{Conclusion, Event, Part, Store, TimerId};
use crate::steer::{Action, BRINK, Goal, Lead, Step};
use crate::strategy::{Aim, Wait};
use crate::time::{Nanos, Time};

/// How many plans a session may take up and find closed before it leaves one turn to the strategy.
const PLANS_A_TURN: usize = 4;
const MARGIN: Nanos = Nanos::millis(1);

impl<'g> Driver<'g> {
    fn with_guide<T>(&mut self, work: impl FnOnce(&mut Self, &mut Guide<'g>) -> T) -> Option<T> {
        let mut guide = self.guide.take()?;
        let result = work(self, &mut guide);
        self.guide = Some(guide);
        Some(result)
    }

    /// A session opens. It takes its route now, since `init` may move it on before its first turn.
    pub(super) fn open_pursuit(&mut self, id: SessionId) {
        self.with_guide(|this, guide| {
            (guide.pursuits[id as usize].target, guide.pursuits[id as usize].plan) = (None, None);
            this.take_route(guide, id)
        });
    }

    /// Whether the session has to keep its key after an `end`.
    #[inline]
    pub(super) fn is_under_way_on_plan(&self, id: SessionId) -> bool {
        let pursuit = self.guide.as_ref().map(|guide| &guide.pursuits[id as usize]);
        pursuit.is_some_and(|it| it.plan.as_ref().is_some_and(|plan| it.step < plan.steps.len()))
    }

    /// Counts the purposes that a session has just come to an end of.
    pub(super) fn note_purposes(&mut self, id: SessionId) {
        if self.guide.as_ref().is_none_or(|guide| guide.routes.wishes.is_empty()) {
            return;
        }
        let (first, is_sure) =
            (self.graph.model.directives.properties.len(), self.loss_in_session(id).is_none());
        let set = &mut self.sessions[id as usize].set;
        for (purpose, at) in self.tally.findings.purposes.iter_mut().zip(first..).filter(|_| is_sure) {
            let [is_accepted, is_refused] =
                [Conclusion::Accept, Conclusion::Refuse].map(|it| set.surely(at, it).is_some());
            (purpose.accepted, purpose.refused) =
                (purpose.accepted + u64::from(is_accepted), purpose.refused + u64::from(is_refused));
            if is_accepted || is_refused {
                set.blind_observers(at..at + 1);
            }
        }
        self.with_guide(Self::end_if_wishes_are_settled);
    }

    /// Returns whether the session has sent, begun to wait or restarted. Otherwise the strategy has the turn.
    #[inline(never)]
    pub(super) fn pursue(&mut self, id: SessionId, outlet: &mut impl Outlet) -> bool {
        let turn = |this: &mut Self, guide: &mut Guide<'g>| {
            for _ in 0..PLANS_A_TURN {
                let counsel = match guide.pursuits[id as usize].plan {
                    Some(_) => Counsel::Follow,
                    None => this.counsel(guide, id),
                };
                match counsel {
                    Counsel::Follow if this.follow_plan(guide, id, outlet) => return true,
                    Counsel::Follow => guide.pursuits[id as usize].plan = None,
                    Counsel::Restart => return this.start_afresh(id, outlet),
                    Counsel::Free => return false,
                }
            }
            false
        };
        self.course.is_running() && self.with_guide(turn) == Some(true)
    }

    /// Returns false if the plan is at its end, or the device has left it.
    fn follow_plan(&mut self, guide: &mut Guide<'g>, id: SessionId, outlet: &mut impl Outlet) -> bool {
        let (pursuit, routes) = (&mut guide.pursuits[id as usize], guide.routes);
        let (Some(plan), Some((quest, key))) = (pursuit.plan.clone(), &pursuit.target) else { return false };
        let quest = &routes.quests[*quest];
        if let Some(until) = pursuit.waits_until.take().filter(|&it| self.now < it) {
            pursuit.waits_until = Some(until);
            self.begin_wait(id, Wait { aim: Aim::Hold, until });
            return true;
        }
        let Some(step) = plan.steps.get(pursuit.step) else {
            // Nothing shows that a brink has been reached, so there is nothing to try again.
            let is_done = matches!(quest.goal, Goal::Violation(_)) && key[0] == BRINK;
            pursuit.target.take_if(|_| is_done);
            return false;
        };
        pursuit.step += 1;
        let (session, allowance) = (&mut self.sessions[id as usize], self.settings.allowance);
        let Some(config) = session.set.configs().iter().find(|it| it.node == step.node) else { return false };
        let registers_of = |owner: usize| match owner.checked_sub(1) {
            None => Some((&config.store, config.expiries())),
            Some(at) => {
                let vigil =
                    &config.lookout.as_ref()?.vigils[quest.place_of(at, &self.graph.model, &routes.wishes)];
                vigil.guess().map(|(watch, expiries)| (&watch.store, expiries))
            }
        };
        read_device_values(step, &mut pursuit.values, |owner| registers_of(owner).map(|it| it.0));
        let wait = match &step.action {
            Action::Send(part) => {
                let is_sent = step.solve(&mut pursuit.values, &mut session.rng)
                    && self.send_planned(id, part, &mut pursuit.values, outlet);
                guide.steered_inputs += u64::from(is_sent);
                return is_sent;
            }
            &Action::Await(owner, timer) => {
                let expiry = registers_of(owner).map_or(Time::NEVER, |it| it.1[timer.index()].latest);
                let until = expiry.max(self.now) + allowance + MARGIN;
                pursuit.waits_until = (owner > 0).then_some(until);
                Wait { aim: if owner > 0 { Aim::Hold } else { Aim::Expiry(timer) }, until }
            }
            Action::Listen => {
                let until = self.now + self.graph.node(step.node).quiescence + allowance * 2 + MARGIN;
                Wait { aim: Aim::Silence, until }
            }
        };
        let has_time = self.affords_wait(guide, wait.until);
        if has_time {
            guide.waited = (guide.waited + (wait.until - self.now)).min(Nanos::LONGEST);
            self.begin_wait(id, wait);
        } else {
            guide.pursuits[id as usize].target = None;
        }
        has_time
    }

    fn send_planned(
        &mut self,
        id: SessionId,
        part: &Part,
        values: &mut Store,
        outlet: &mut impl Outlet,
    ) -> bool {
        let is_fit = self.add_part(id, part, Some(values))
            && self.judge.specifies(&self.sessions[id as usize].set, &self.parts, self.now)
            && !self.are_parts_forbidden(id);
        if !is_fit {
            self.parts.drain(..).for_each(|part| self.judge.discard_input(part));
            return false;
        }
        let (graph, node) = (self.graph, self.sessions[id as usize].set.configs()[0].node);
        if !graph.model.counters.is_empty() {
            self.ledger.before_read(id);
        }
        let alternatives = self.strategy.alternatives(node).iter();
        let is_silent = alternatives.filter(|it| it.parts[0].input == part.input).any(|it| it.is_silent);
        self.launch(id, is_silent, outlet);
        true
    }

    /// Whether a session can be given up at will for one that is surely at the model's start. A device can outlive
    /// a connection, so a new link counts only where it leads to a new device, or the model says as much.
    pub(super) fn can_restart(&self) -> bool {
        let (model, link) = (&self.graph.model, self.links.kind);
        match &model.key {
            Some(key) => key.ty.range().size() >= FEWEST_KEYS,
            None => {
                model.reset.is_some()
                    || self.links.has_reset_device
                    || link.is_own && (link.makes_device || model.transport.endpoint.is_single_use)
            }
        }
    }

    fn start_afresh(&mut self, id: SessionId, outlet: &mut impl Outlet) -> bool {
        let (model, session) = (&self.graph.model, &self.sessions[id as usize]);
        if !self.can_restart() || session.log.count == 0 {
            return false;
        }
        // A transaction that is left under its key would keep its place in the device.
        if model.key.is_some() && model.reset.is_some() && session.is_open && !self.links.kind.is_own {
            self.abandon(id);
            self.send_reset(id, outlet);
        } else if self.is_at_rest(id) {
            self.spend(id);
        } else {
            self.abandon(id);
        }
        true
    }

    /// Whether a device that has never been heard gets another session before it counts as absent. The first was
    /// steered to where a faulty device may well be silent.
    pub(super) fn tries_for_answer(&self, id: SessionId) -> bool {
        self.tally.outputs == 0
            && !self.links.kind.confirms_inputs
            && self.guide.as_ref().is_some_and(|guide| {
                guide.routes.answer.is_some() && self.sessions[id as usize].active_at < guide.unheard_since
            })
            && (self.can_restart() || self.links.kind.is_own)
    }

    pub(super) fn give_up_unheard(&mut self, id: SessionId) {
        self.guide.iter_mut().for_each(|guide| guide.note_unheard(self.now));
        self.excuse(id, Cause::Unheard);
    }

    /// Whether the inputs being put together would surely lead some configuration to something forbidden.
    #[inline]
    pub(super) fn are_parts_forbidden(&mut self, id: SessionId) -> bool {
        let Some(keeper) = &mut self.keeper else { return false };
        self.sessions[id as usize]
            .set
            .configs()
            .iter()
            .any(|config| keeper.forbids(config, Lead::Inputs(&self.parts)))
    }

    /// Whether a wait would let a timer expire, or a silence pass, that leads to something forbidden.
    #[inline]
    pub(super) fn is_wait_forbidden(&mut self, id: SessionId, wait: Wait) -> bool {
        let Some(keeper) = &mut self.keeper else { return false };
        let (graph, now, allowance) = (self.graph, self.now, self.settings.allowance);
        let mut forbids = |config: &Config| {
            let node = graph.node(config.node);
            let due = config
                .expiries()
                .iter()
                .enumerate()
                .filter(|it| it.1.earliest <= wait.until + allowance + node.patience);
            let silence = if config.is_ticking(graph) { Event::Tick } else { Event::Delta };
            let silence =
                (wait.until - now >= node.quiescence - allowance * 2).then_some(Lead::Silence(silence));
            due.map(|it| Lead::Expiry(TimerId::new(it.0)))
                .chain(silence)
                .any(|lead| keeper.forbids(config, lead))
        };
        self.sessions[id as usize].set.configs().iter().any(|config| forbids(config))
    }
}

fn read_device_values<'s>(step: &Step, values: &mut Store, store_of: impl Fn(usize) -> Option<&'s Store>) {
    for &(owner, variable, unknown) in &step.reads {
        store_of(owner)
            .into_iter()
            .for_each(|store| values.copy(unknown.index(), store, variable.index(), 1));
    }
}
