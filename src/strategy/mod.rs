//! The next input and when to send it. A [`Navigator`] plans for the faults that are still possible. Where it has no
//! advice, [`Strategy`] draws by weight, leaning toward what is not covered. Values lean toward boundaries in both.

mod atlas;
mod forceable;
mod menu;
mod navigator;
mod paths;
mod plan;
mod rehearse;
mod survey;
mod trial;

use fastrand::Rng;

pub use atlas::Atlas;
pub use forceable::forceable_outcomes;
pub use menu::{Alternative, Menus, fields_of};
pub use navigator::{Advice, Navigator, Restart};
pub use rehearse::Rehearsal;

use crate::explorer::{Edge, Graph, NodeId};
use crate::judge::Config;
use crate::model::{CounterId, Part, Store, TagId, TimerId, TransitionId, Trigger};
use crate::time::{Nanos, Time};

/// How often the tester goes out of its way for a handler that stays uncovered.
const LEANS: u8 = 32;
/// Silence is part of what a transition system specifies, so it is observed this often in each state at rest.
const LISTENS: u8 = 2;
/// How often an alternative is drawn by weight before all are tried in turn.
const DRAWS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// Cover every transition and check where it leads, then pairs, then longer paths
    Guided,
    /// Draw each input by weight
    Random,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["guided", "random"][self as usize]
    }
}

/// Why a session waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// To send just before the timer can expire.
    JustBefore(TimerId),
    /// To send while the timer may be expiring.
    Race(TimerId),
    Expiry(TimerId),
    /// To observe one quiescence window.
    Silence,
    /// For as long as the job says.
    Hold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub aim: Aim,
    pub until: Time,
}

/// Which alternatives will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    Any,
    SafeInRace,
    ReadOf(CounterId),
}

/// What the choice to wait depends on, besides the configuration.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub now: Time,
    /// A wait that would last beyond this is of no use.
    pub horizon: Time,
    /// How long an input may take to reach the device.
    pub allowance: Nanos,
    /// Whether this transaction has waited for a timer before.
    pub has_waited: bool,
    pub silence_is_due: bool,
}

/// Shared by all sessions, as coverage is.
pub struct Strategy<'g> {
    graph: &'g Graph,
    menus: &'g Menus,
    wait_weight: f64,
    /// How often each transition was certainly taken.
    pub coverage: Vec<u64>,
    leans_left: Vec<u8>,
    /// For each node, whether it may still offer something uncovered.
    is_promising: Vec<bool>,
    /// For each node of a transition system, how often the tester is still to listen there before it sends.
    listens_left: Vec<u8>,
    scratch: Store,
}

impl<'g> Strategy<'g> {
    pub fn new(graph: &'g Graph, menus: &'g Menus) -> Self {
        let transitions = graph.model.machine.transitions.len();
        let is_system = graph.model.imported.as_ref().is_some_and(|it| it.is_system);
        Self {
            graph,
            menus,
            wait_weight: graph.model.weight(TagId::WAIT),
            coverage: vec![0; transitions],
            leans_left: vec![LEANS; transitions],
            is_promising: vec![true; graph.nodes.len()],
            listens_left: vec![LISTENS; if is_system { graph.nodes.len() } else { 0 }],
            scratch: menus.scratch(),
        }
    }

    pub fn alternatives(&self, node: NodeId) -> &'g [Alternative] {
        &self.menus.of(node).alternatives
    }

    /// The shortest time between two silences that a session observes for their own sake. Stray outputs are caught
    /// at any time, so these get only `wait` as their share of a session's time.
    pub fn silence_spacing(&self, node: NodeId) -> Nanos {
        Nanos((self.graph.node(node).quiescence.0 as f64 / self.wait_weight).min(Nanos::LONGEST.0 as f64)
            as i64)
    }

    /// Decides whether to wait on purpose before the next input.
    #[inline]
    pub fn wait(&mut self, config: &Config, moment: Moment, rng: &mut Rng) -> Option<Wait> {
        if self.wait_weight == 0.0 {
            return None;
        }
        let has_timer = config.next_expiry().earliest != Time::NEVER;
        if let Some(left @ 1..) = self.listens_left.get_mut(config.node.index()).filter(|_| !has_timer) {
            *left -= 1;
            return Some(self.silence(config, moment.now)).filter(|wait| wait.until < moment.horizon);
        }
        if !has_timer && !moment.silence_is_due {
            return None;
        }
        if self.is_promising[config.node.index()]
            && let Some(wait) = self.wait_for_uncovered(config, moment, rng)
        {
            return Some(wait);
        }
        // Faults of timers that restart show only where one transaction waits twice.
        let waits_again = moment.has_waited && has_timer && rng.u8(..4) == 0;
        let total = self.menus.of(config.node).total_weight() + self.wait_weight;
        if !waits_again && rng.f64() * total >= self.wait_weight {
            return None;
        }
        let wait =
            if has_timer { self.timed_wait(config, moment, rng) } else { self.silence(config, moment.now) };
        (moment.now < wait.until && wait.until < moment.horizon).then_some(wait)
    }

    /// What to wait for where no input can be sent: `None` if the device has nothing left to do either.
    pub fn forced_wait(&self, config: &Config, moment: Moment) -> Option<Wait> {
        let soonest = running(config).min_by_key(|&timer| config.expiries()[timer.index()].latest);
        let expiry = soonest.map(|timer| self.expiry(config, timer, moment));
        expiry.or_else(|| self.graph.node(config.node).has_may.then(|| self.silence(config, moment.now)))
    }

    fn silence(&self, config: &Config, now: Time) -> Wait {
        Wait { aim: Aim::Silence, until: now + self.graph.node(config.node).quiescence }
    }

    fn expiry(&self, config: &Config, timer: TimerId, moment: Moment) -> Wait {
        let latest = config.expiries()[timer.index()].latest.max(moment.now);
        Wait { aim: Aim::Expiry(timer), until: latest + moment.allowance + Nanos::millis(1) }
    }

    #[inline(never)]
    fn timed_wait(&self, config: &Config, moment: Moment, rng: &mut Rng) -> Wait {
        let Some(timer) = running(config).nth(rng.usize(..running(config).count())) else {
            return self.silence(config, moment.now);
        };
        let expiry = config.expiries()[timer.index()];
        let last_sure = expiry.earliest - moment.allowance;
        let mut between = |from: Time, to: Time| Time(rng.i64(from.0.min(to.0)..=to.0));
        let (just_before, race) =
            (between(last_sure - (last_sure - moment.now) / 4, last_sure), between(last_sure, expiry.latest));
        let tick = self.silence(config, moment.now);
        match rng.u8(..8) {
            0 if tick.until < last_sure => Wait { aim: Aim::JustBefore(timer), ..tick },
            0..3 => Wait { aim: Aim::JustBefore(timer), until: just_before },
            3..6 => Wait { aim: Aim::Race(timer), until: race },
            _ => self.expiry(config, timer, moment),
        }
    }

    #[inline(never)]
    fn wait_for_uncovered(&mut self, config: &Config, moment: Moment, rng: &mut Rng) -> Option<Wait> {
        let own_moves = self.graph.spontaneous(config.node);
        let edge = own_moves.iter().find(|edge| self.is_worth_a_wait(edge)).filter(|_| rng.bool())?;
        self.leans_left[edge.transition?.index()] -= 1;
        let timer = if let Trigger::Timer(timer) = edge.trigger { Some(timer) } else { None };
        self.wait_for(config, timer, moment)
    }

    /// Until a timer has expired, or for one silence. `None` if the run would end first.
    pub fn wait_for(&self, config: &Config, timer: Option<TimerId>, moment: Moment) -> Option<Wait> {
        let wait = match timer {
            Some(timer) => self.expiry(config, timer, moment),
            None => self.silence(config, moment.now),
        };
        (wait.until < moment.horizon).then_some(wait)
    }

    fn is_worth_a_wait(&self, edge: &Edge) -> bool {
        edge.trigger != Trigger::When && edge.transition.is_some_and(|id| self.is_worth_a_lean(id))
    }

    fn is_worth_a_lean(&self, transition: TransitionId) -> bool {
        self.coverage[transition.index()] == 0 && self.leans_left[transition.index()] > 0
    }

    /// Picks an alternative and values for it, which [`Self::fields`] then gives.
    #[inline]
    pub fn choose(&mut self, config: &Config, want: Want, rng: &mut Rng) -> Option<&'g Alternative> {
        let menu = self.menus.of(config.node);
        if menu.alternatives.is_empty() {
            return None;
        }
        self.load(config);
        if self.is_promising[config.node.index()]
            && let Some(uncovered) = self.uncovered(config.node, rng)
            && self.will_do(uncovered, want, rng)
        {
            return Some(uncovered);
        }
        for _ in 0..DRAWS {
            let drawn = &menu.alternatives[menu.index_at(rng.f64() * menu.total_weight())];
            if self.will_do(drawn, want, rng) {
                return Some(drawn);
            }
        }
        self.among_possible(&menu.alternatives, want, rng)
    }

    #[inline]
    fn load(&mut self, config: &Config) {
        self.scratch.copy(0, &config.store, 0, self.graph.model.machine.variables.len());
    }

    /// Draws by weight without putting back, for nodes where most alternatives are closed by their guards.
    #[inline(never)]
    fn among_possible(
        &mut self,
        all: &'g [Alternative],
        want: Want,
        rng: &mut Rng,
    ) -> Option<&'g Alternative> {
        let mut order: smallvec::SmallVec<[(f64, &Alternative); 32]> =
            all.iter().map(|it| (rng.f64().ln() / it.weight, it)).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        order.into_iter().map(|(_, it)| it).find(|it| self.will_do(it, want, rng))
    }

    #[inline(always)]
    fn will_do(&mut self, alternative: &Alternative, want: Want, rng: &mut Rng) -> bool {
        let is_wanted = match want {
            Want::Any => true,
            Want::SafeInRace => alternative.is_safe_in_race,
            Want::ReadOf(counter) => alternative.reads.contains(&counter),
        };
        is_wanted && alternative.solve(&mut self.scratch, rng)
    }

    #[inline(never)]
    fn uncovered(&mut self, node: NodeId, rng: &mut Rng) -> Option<&'g Alternative> {
        let all = &self.menus.of(node).alternatives;
        let lean_of = |it: &Alternative| it.transitions.iter().copied().find(|&id| self.is_worth_a_lean(id));
        let first = rng.usize(..all.len());
        let Some((found, transition)) =
            all[first..].iter().chain(&all[..first]).find_map(|it| Some((it, lean_of(it)?)))
        else {
            let can_wait = self.wait_weight > 0.0
                && self.graph.spontaneous(node).iter().any(|it| self.is_worth_a_wait(it));
            self.is_promising[node.index()] = can_wait;
            return None;
        };
        rng.bool().then(|| {
            self.leans_left[transition.index()] -= 1;
            found
        })
    }

    /// The fields of one part of the alternative last chosen. Returns false if one leaves its type.
    #[inline]
    pub fn fields(&mut self, part: &Part, fields: &mut Store) -> bool {
        fields_of(self.graph, part, &mut self.scratch, fields)
    }
}

fn running(config: &Config) -> impl Iterator<Item = TimerId> {
    config
        .expiries()
        .iter()
        .enumerate()
        .filter(|(_, it)| it.earliest != Time::NEVER)
        .map(|(index, _)| TimerId::new(index))
}
