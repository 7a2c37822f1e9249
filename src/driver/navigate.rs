//! Follows the guided strategy's advice, and takes a session back to the start when it asks for that.

use super::{Driver, Outlet, SessionId};
use crate::strategy::{Advice, Atlas, Moment, Navigator, Restart};

/// Each restart under a new key leaves a session behind in the device, so there are few, and only among many keys.
const MOST_KEYS_SPENT: u32 = 256;
pub const FEWEST_KEYS: i128 = 1 << 15;

impl<'g> Driver<'g> {
    /// Without an atlas, every input is drawn by weight.
    pub fn navigated_by(mut self, atlas: Option<&'g Atlas>) -> Self {
        let (graph, settings) = (self.graph, &self.settings);
        let restart = match &graph.model.key {
            Some(key) if key.ty.range().size() < FEWEST_KEYS => Restart::Never,
            None if self.has_quick_reset() => Restart::Quick,
            _ => Restart::Slow,
        };
        let new = |atlas| Box::new(Navigator::new(graph, atlas, restart, settings.sessions, settings.seed));
        self.navigator = atlas.map(new);
        self
    }

    /// Whether the next input can follow the reset at once, as it can a line that is never answered.
    pub(super) fn has_quick_reset(&self) -> bool {
        self.graph.model.imported.as_ref().is_some_and(|it| it.reset.is_some()) && !self.settings.lossy
    }

    /// A device can outlive a connection. So a new link counts as a restart only where the model says as much, or is
    /// an automaton, which is taken to describe one connection. A new UDP socket is none.
    pub(super) fn forgo_restarts_unless_link_has_them(&mut self) {
        let (model, link) = (&self.graph.model, self.links.kind);
        let is_fresh = link.makes_device
            || model.transport.endpoint.is_single_use
            || model.imported.is_some() && link.is_reliable;
        if model.key.is_none() && model.reset.is_none() && !(link.is_own && is_fresh) {
            self.navigator.iter_mut().for_each(|navigator| navigator.forgo_restarts());
        }
    }

    /// Returns whether the session now waits or restarts. Otherwise it is to send.
    #[inline(never)]
    pub(super) fn navigate(&mut self, id: SessionId, moment: Moment, outlet: &mut impl Outlet) -> bool {
        let Some(mut navigator) = self.navigator.take() else { return false };
        let (advice, configs) = (navigator.advise(id), self.sessions[id as usize].set.configs());
        let wait = match advice {
            Advice::Await(timer) => {
                configs.iter().find_map(|it| self.strategy.wait_for(it, Some(timer), moment))
            }
            Advice::Listen => self.strategy.wait_for(&configs[0], None, moment),
            _ => None,
        };
        let is_followed = match (advice, wait.filter(|&it| !self.is_wait_forbidden(id, it))) {
            (_, Some(wait)) => {
                self.begin_wait(id, wait);
                true
            }
            (Advice::Restart, _) if self.restart(id, outlet) => true,
            (Advice::Restart, _) if self.graph.model.key.is_none() || self.keys_spent == MOST_KEYS_SPENT => {
                navigator.forgo_restarts();
                false
            }
            _ => false,
        };
        match advice {
            Advice::Free | Advice::Send => {}
            _ if is_followed => navigator.followed(id),
            _ => navigator.refused(id),
        }
        let has_work = navigator.has_work();
        self.navigator = Some(navigator);
        if !has_work {
            self.dismiss_navigator();
        }
        is_followed
    }

    pub(super) fn dismiss_navigator(&mut self) {
        let Some(navigator) = self.navigator.take() else { return };
        let mut configs = self.sessions.iter().filter(|it| it.is_judged()).map(|it| &it.set.configs()[0]);
        let stuck = configs.find(|config| navigator.is_dead_end(config));
        self.tally.dead_end = stuck.map(|config| self.graph.state_text(config.node, &config.store));
    }

    /// Takes a session that may send back to the model's start. Returns whether there is a way to.
    pub(super) fn restart(&mut self, id: SessionId, outlet: &mut impl Outlet) -> bool {
        let (model, is_at_rest) = (&self.graph.model, self.is_at_rest(id));
        if self.sessions[id as usize].log.count == 0 {
            self.set_phase(id, self.sessions[id as usize].phase);
            return true;
        }
        if model.key.is_some() {
            if !is_at_rest || self.keys_spent == MOST_KEYS_SPENT {
                return false;
            }
            self.keys_spent += 1;
        } else if !self.links.kind.is_own && model.reset.is_none() {
            if !outlet.reset_device() {
                return false;
            }
            self.spend(id);
            self.await_reset(id);
            return true;
        }
        match is_at_rest {
            true => self.spend(id),
            false => self.abandon(id),
        }
        true
    }
}
