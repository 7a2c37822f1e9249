//! Chooses the words that identify each node, as cheaply as its share of the work allows.

use std::borrow::Cow;

use fastrand::Rng;

use super::Setting;
use super::draft::{Draft, Path};
use super::place::{Place, Stranding};
use super::ride::Rider;
use super::search::Search;
use super::wish::{Wish, wishes};
use crate::fsm::{Input, SplittingTree, State, Word};

/// How often the words of one node are varied.
const TRIES: usize = 2;
/// Looking at the facts can only spare words, so it may take this much work, and some more for each input written.
const WORK_TO_LOOK: u64 = 30_000_000;

pub struct Planner<'a> {
    setting: &'a Setting<'a>,
    /// For each state, words that the facts let rule out all others. Facts only grow, so they stay good.
    plans: Vec<Vec<Word>>,
    wishes: Vec<Wish>,
    /// How many nodes of each state have been identified.
    used: Vec<u64>,
    search: Search<'a>,
    stranding: Stranding,
    rider: Rider,
    /// The work that may have been done by now, and what each node adds to that.
    allowance: f64,
    allowance_by_node: f64,
}

impl<'a> Planner<'a> {
    /// The tree's words must have been tried from the basis.
    pub fn new(setting: &'a Setting<'a>, tree: &SplittingTree, budget: f64, rng: Rng) -> Self {
        let machine = setting.machine;
        let (mut search, mut stranding) = (Search::new(setting.separators, rng), Stranding::new(machine));
        let wishes = wishes(setting, tree, (&mut search, &mut stranding), budget / 2.0);
        let nodes = wishes.iter().map(|wish| wish.uses).sum::<f64>().max(1.0);
        Self {
            setting,
            plans: machine.state_ids().map(|state| tree.identifier(state).to_vec()).collect(),
            wishes,
            used: vec![0; machine.states()],
            allowance: search.work as f64,
            allowance_by_node: (budget - search.work as f64).max(0.0) / nodes,
            search,
            stranding,
            rider: Rider::default(),
        }
    }

    pub fn work(&self) -> u64 {
        self.search.work
    }

    /// Takes note of the transition that the next nodes are for.
    pub fn begin(&mut self, state: State, input: Input) {
        self.rider.current = (state, input);
    }

    /// Words that identify the node after `path`, together with those that have been tried there.
    pub fn words(&mut self, draft: &mut Draft<'_>, path: &Path, state: State) -> Cow<'_, [Word]> {
        self.allowance += self.allowance_by_node;
        // The nodes before the deepest are few, and seldom need a word of their own.
        let worth = if path.word.len() > self.setting.extra_states { 1 } else { 8 };
        let may_look =
            draft.facts.work.get() < self.allowance as u64 + WORK_TO_LOOK + worth * draft.size() as u64;
        self.used[state as usize] += 1;
        if may_look {
            self.consider_wish(draft, state);
        }
        let (facts, setting) = (&draft.facts, self.setting);
        let node = facts.after(path.from, &path.word);
        let is_bare = node.is_none_or(|node| facts.children(node).next().is_none());
        if !may_look || is_bare && !self.may_search() {
            return Cow::Borrowed(&self.plans[state as usize]);
        }
        let rivals = facts.rivals(node, state);
        if rivals.is_empty() {
            return Cow::Borrowed(&[]);
        }
        if self.may_search() {
            self.search.work +=
                self.stranding.settle(path.from, setting) + 2 * setting.machine.states() as u64;
        }
        let approach = path.word.len() as f32 + (1.0 - setting.style.homing) * draft.mean_journey();
        let is_open = |node| draft.is_open(node);
        let place = Place { facts, is_open: &is_open, node, state, approach, stranding: &self.stranding };
        let mut words = place.trimmed(self.plans[state as usize].clone(), &rivals);
        for _ in 0..TRIES {
            if self.may_search() {
                self.search.improve(&place, &mut words, &rivals);
            }
        }
        if is_bare {
            self.plans[state as usize].clone_from(&words);
        }
        if self.may_search() {
            words =
                self.rider.improve(setting, (&place, path, &rivals), words, &self.plans, &mut self.search);
        }
        Cow::Owned(words)
    }

    fn may_search(&self) -> bool {
        (self.search.work as f64) < self.allowance
    }

    /// Makes a state's wish its plan once the facts that are missing for that cost less than it will save.
    fn consider_wish(&mut self, draft: &mut Draft<'_>, state: State) {
        let (wish, used) = (&mut self.wishes[state as usize], self.used[state as usize] - 1);
        if wish.saving <= 0.0 || !used.is_multiple_of((wish.uses as u64 / 8).max(1)) {
            return;
        }
        let (setting, machine) = (self.setting, self.setting.machine);
        let (mut gain, mut missing) = (wish.saving * (wish.uses - used as f64).max(0.0) as f32, Vec::new());
        for rival in machine.state_ids().filter(|&rival| rival != state) {
            if wish.words.iter().all(|word| draft.facts.rules_out(state, rival, word).is_none()) {
                let prefixes =
                    wish.words.iter().filter_map(|it| Some(&it[..machine.tells_apart(state, rival, it)?]));
                let word = prefixes.min_by_key(|word| word.len()).expect("the words identify the state");
                gain -= setting.style.cost_of_fact * (word.len() + setting.depth(rival) + 1) as f32;
                if gain < 0.0 {
                    return;
                }
                missing.push((rival, word));
            }
        }
        missing.into_iter().for_each(|(rival, word)| _ = draft.try_word(rival, word));
        (self.plans[state as usize], wish.saving) = (std::mem::take(&mut wish.words), 0.0);
    }
}
