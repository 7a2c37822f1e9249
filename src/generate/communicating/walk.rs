//! Real moves of the whole session that bring about one arrow of one machine.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::outline::Outline;
use super::plan;
use crate::generate::cover::{Choice, Rules, Successor, split};
use crate::model::{InputId, StateId, Store, TimerId, Trigger, Value};
use crate::space::{Label, Space, Table};

/// How often a plan is made anew before a search takes over.
const MOST_PLANS: usize = 32;
/// A search remembers no more pairs of values than this.
const MOST_PAIRS: usize = 2_000_000;

/// A state of the session, by its number in the walker.
pub type Spot = usize;

#[derive(Clone)]
pub struct Hop {
    pub label: Rc<Label>,
    pub to: Spot,
}

pub struct Walker<'s> {
    pub outline: &'s Outline<'s>,
    pub rules: Rules<'s>,
    space: &'s Space<'s>,
    spots: Table,
    labels: HashSet<Rc<Label>>,
    store: Store,
}

impl<'s> Walker<'s> {
    pub fn new(outline: &'s Outline<'s>, space: &'s Space<'s>, rules: Rules<'s>) -> Self {
        Self {
            outline,
            rules,
            space,
            spots: Table::new(space.width() + 1),
            labels: HashSet::default(),
            store: Store::default(),
        }
    }

    /// The moves of `init` if there is no `from`. With `only`, others may be left out.
    pub fn hops(&mut self, from: Option<Spot>, only: Option<InputId>) -> Vec<Hop> {
        let (row, mut hops) = (from.map(|it| self.spots.get(it).to_vec()), Vec::new());
        let visit = |next: Successor<'_>| {
            let Some(label) = next.label else { return };
            let label = self.labels.get(label).cloned().unwrap_or_else(|| {
                let new = Rc::new(label.clone());
                self.labels.insert(new.clone());
                new
            });
            hops.push(Hop { label, to: self.spots.insert(next.state).0 });
        };
        match row {
            Some(row) => self.rules.successors(&row, only.map_or(Choice::All, Choice::Of), visit),
            None => self.rules.starts(visit),
        }
        hops
    }

    pub fn state_of(&self, spot: Spot, machine: usize) -> StateId {
        self.space.state_of(split(self.spots.get(spot)).0, machine)
    }

    pub fn states_of(&self, spot: Spot, machines: &[usize]) -> Vec<StateId> {
        machines.iter().map(|&machine| self.state_of(spot, machine)).collect()
    }

    fn are_alike(&self, a: Spot, b: Spot, machines: &[usize]) -> bool {
        machines.iter().all(|&machine| self.state_of(a, machine) == self.state_of(b, machine))
    }

    fn takes(&self, hop: &Hop, arrow: usize) -> bool {
        let arrow = &self.outline.arrows[arrow];
        hop.label.handlers().any(|it| it == arrow.handler)
            && (!arrow.forks || self.state_of(hop.to, arrow.machine) == arrow.to)
    }

    /// Moves of which the last takes `goal`, and the others leave the `held` machines in their states.
    pub fn toward(&mut self, from: Spot, goal: usize, held: &[usize], effort: Effort) -> Option<Vec<Hop>> {
        let (outline, mut way, mut seen) = (self.outline, Vec::<Hop>::new(), HashSet::default());
        let mut here = from;
        while seen.len() < MOST_PLANS && seen.insert(here) {
            let states: Vec<StateId> =
                (0..outline.machines.len()).map(|it| self.state_of(here, it)).collect();
            let Some(plan) = plan::toward(outline, goal, &states, |machine| held.contains(&machine)) else {
                if here == from {
                    return None;
                }
                break;
            };
            for arrow in plan {
                let only = if let Trigger::Input(input) = outline.arrows[arrow].trigger {
                    Some(input)
                } else {
                    None
                };
                let hops = self.hops(Some(here), only);
                if let Some(last) = hops.iter().find(|hop| self.takes(hop, goal)) {
                    way.push(last.clone());
                    return Some(way);
                }
                let is_wanted =
                    |hop: &Hop| self.takes(hop, arrow) || hop.label.trigger == Some(Trigger::When);
                way.extend(hops.into_iter().find(|hop| is_wanted(hop) && self.are_alike(here, hop.to, held)));
                here = way.last().map_or(from, |hop| hop.to);
            }
        }
        self.search(from, held, effort, |this, hop| this.takes(hop, goal))
    }

    /// Moves to where a test may end.
    pub fn finish(&mut self, from: Spot) -> Option<Vec<Hop>> {
        if self.rules.is_end(self.spots.get(from)) {
            return Some(Vec::new());
        }
        self.search(from, &[], Effort::Full, |this, hop| this.rules.is_end(this.spots.get(hop.to)))
    }

    /// Breadth first, but states that show no new pair of values come last. That keeps the machines that have no part
    /// in the goal from multiplying the states.
    fn search(
        &mut self,
        from: Spot,
        held: &[usize],
        effort: Effort,
        is_goal: impl Fn(&mut Self, &Hop) -> bool,
    ) -> Option<Vec<Hop>> {
        let mut arrivals: HashMap<Spot, Option<(Spot, Hop)>> = HashMap::from_iter([(from, None)]);
        let ([mut novel, mut others], mut pairs) =
            ([VecDeque::from([from]), VecDeque::new()], HashSet::default());
        for _ in 0..effort as usize {
            let here = novel.pop_front().or_else(|| others.pop_front_if(|_| effort == Effort::Full))?;
            let before = self.values(here);
            for hop in self.hops(Some(here), None) {
                if is_goal(self, &hop) {
                    let back = std::iter::successors(Some((here, hop)), |(from, _)| arrivals[from].clone());
                    let mut way: Vec<Hop> = back.map(|(_, hop)| hop).collect();
                    way.reverse();
                    return Some(way);
                }
                if !arrivals.contains_key(&hop.to) && self.are_alike(here, hop.to, held) {
                    let (after, known) = (self.values(hop.to), pairs.len());
                    for changed in after.iter().zip(&before).filter(|(a, b)| a != b).map(|it| *it.0) {
                        pairs.extend(after.iter().map(|&other| (changed.min(other), changed.max(other))));
                    }
                    if pairs.len() > known { &mut novel } else { &mut others }.push_back(hop.to);
                    arrivals.insert(hop.to, Some((here, hop)));
                }
            }
            if pairs.len() > MOST_PAIRS {
                break;
            }
        }
        None
    }

    /// The state, the variables and whether each timer runs, each with its position.
    fn values(&mut self, spot: Spot) -> Vec<(u32, u32)> {
        let (state, written) = (split(self.spots.get(spot)).0, self.outline.written);
        self.space.unpack(state, &mut self.store);
        let timers =
            (0..written.timers.len()).map(|it| Value::from(self.space.is_running(state, TimerId::new(it))));
        let variables = self.store.values[..written.variables.len()].iter().copied();
        let all = variables.chain(timers).chain([self.space.machine_state(state).0.into()]);
        (0..).zip(all.map(|value| value as u32)).collect()
    }
}

/// How many states a search may take up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// For an arrow in one place, where it may well be impossible.
    Brief = 300,
    Full = 20_000,
}
