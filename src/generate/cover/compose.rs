//! Makes a test of a task's representative: the way to it, and a way on to where a test may end.

use std::collections::VecDeque;

use fastrand::Rng;
use foldhash::{HashMap, HashSet};

use super::rules::{BEFORE, Choice, Goal, Rules, Task, split};
use super::tree::{Hop, Index, ROOT, Tree};
use crate::explorer::Graph;
use crate::generate::{Error, Sink};
use crate::model::{Cover, Op, Situation, TimerId, TransitionId, Trigger};
use crate::suite::{Action, Test};

/// How many states are looked at for a way back to the start, which is only a courtesy.
const HOMEWARD_STATES: usize = 500;
/// After so many of those searches in a row have given up, only one test in as many gets one.
const HOMELESS_TESTS: u32 = 32;
/// How many expiries are waited for after an input that came just before one.
const MOST_EXPIRIES: usize = 3;
/// How many moves a walk may try for each input that a test is to have.
const MOVES_AN_INPUT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Written,
    Repeated,
    NoEnd,
    TooLong,
    TooShort,
    NeedsChoice,
    /// The search for an end gave up, or the timers do not allow the way.
    NotFound,
}

type Ground<'a, 's> = (&'a mut Rules<'s>, &'a mut Tree<'s>);

pub struct Composer<'g> {
    pub graph: &'g Graph,
    pub goal: Goal<'g>,
    pub starts: Option<&'g Cover>,
    pub lengths: (u32, u32),
    pub most_states: usize,
    /// Whether the device can answer one input in several ways.
    pub has_choices: bool,
    /// Whether tests that turn on such a choice are left out, for now.
    pub is_forced: bool,
    pub rng: Rng,
    pub memory: Memory,
}

#[derive(Default)]
pub struct Memory {
    /// The next move toward an end, and the states that lead to none.
    onward: HashMap<Index, Hop>,
    dead: HashSet<Index>,
    /// The tests since a search for the way home last came to its end.
    homeless: u32,
    /// The action of each label.
    actions: Vec<Option<u32>>,
}

pub fn has_choices(graph: &Graph) -> bool {
    graph.code.iter().any(|op| matches!(op, Op::Either { .. }))
}

fn hops_from(state: Index, choice: Choice, (rules, tree): Ground<'_, '_>) -> Vec<Hop> {
    let (row, mut hops) = (tree.row(state).to_vec(), Vec::new());
    rules.successors(&row, choice, |next| {
        let to = tree.add(state, &next, false);
        hops.push(tree.hop(state, &next, to));
    });
    hops
}

impl Composer<'_> {
    pub fn name(&self, task: &Task) -> String {
        let model = &self.graph.model;
        let handler = |at: usize| model.describe(TransitionId(task[at] as u32));
        let (own, start) = task.split_at(task.len() - self.starts.map_or(0, |it| it.projection.len()));
        let name = match self.goal {
            Goal::Cover(cover) => cover.show(own),
            Goal::Handlers => handler(0),
            Goal::Timers => {
                let moment = ["just before", "as", "just after"][task[0] as usize];
                format!("{}, {moment} {} expires", handler(2), model.machine.timers[task[1] as usize].name)
            }
        };
        self.starts.iter().fold(name, |name, starts| format!("{name} from {}", starts.show(start)))
    }

    pub fn write(
        &mut self,
        task: &Task,
        hop: Hop,
        (rules, tree): Ground<'_, '_>,
        out: &mut Sink<'_>,
    ) -> Result<Outcome, Error> {
        let mut last = match self.way_to_end(hop.to, (rules, tree)) {
            Ok(way) => way,
            Err(obstacle) => return Ok(obstacle),
        };
        let mut path = tree.path(hop);
        let (focus, before) = (path.len() - 1, matches!(self.goal, Goal::Timers) && task[0] == BEFORE);
        for _ in 0..if before { MOST_EXPIRIES } else { 0 } {
            self.go_on(
                &mut path,
                &mut last,
                |tree, hop| !tree.is_input(hop) && hop.from != hop.to,
                (rules, tree),
            );
        }
        let drained = path.len();
        let count = |way: &[Hop], tree: &Tree<'_>| way.iter().filter(|&&hop| tree.is_input(hop)).count();
        let (lengths, mut inputs) = (
            self.lengths.0 as usize..=self.lengths.1 as usize,
            tree.depth(hop.from) as usize + count(&path[focus..], tree),
        );
        for _ in 0..lengths.start() * MOVES_AN_INPUT {
            if inputs + count(&last, tree) >= *lengths.start() {
                break;
            }
            if self.go_on(&mut path, &mut last, |_, _| true, (rules, tree)) {
                inputs += count(&path[path.len() - 1..], tree);
            } else if path.len() > drained {
                // It has walked into a dead end.
                inputs -= count(&path.split_off(path.len() - 1), tree);
                last = self.way_to_end(path[path.len() - 1].to, (rules, tree)).unwrap_or_default();
            } else {
                break;
            }
        }
        let fits = |way: &[Hop], tree: &Tree<'_>| lengths.contains(&(inputs + count(way, tree)));
        if !fits(&last, tree) {
            return Ok(if inputs + count(&last, tree) > *lengths.end() {
                Outcome::TooLong
            } else {
                Outcome::TooShort
            });
        }
        let home = self.way_home(&path, (rules, tree)).filter(|way| fits(way, tree));
        let mut outcome = Outcome::NotFound;
        // A courtesy must not cost the test its verdict.
        for ending in home.filter(|_| self.is_forced || !self.has_choices).into_iter().chain([last]) {
            let whole = [&path[..], &ending].concat();
            outcome = self.hand_over(task, &whole, (focus, before.then_some(drained)), (rules, tree), out)?;
            if matches!(outcome, Outcome::Written | Outcome::Repeated) {
                break;
            }
        }
        Ok(outcome)
    }

    /// The move at `focus` performs the task. If it is to come just before an expiry, the timers that still run after
    /// it have expired at `drained`.
    fn hand_over(
        &mut self,
        task: &Task,
        path: &[Hop],
        (focus, drained): (usize, Option<usize>),
        (rules, tree): Ground<'_, '_>,
        out: &mut Sink<'_>,
    ) -> Result<Outcome, Error> {
        let (hop, mut actions) = (path[focus], self.actions(path, (task, focus), tree, out));
        if let Some(drained) = drained {
            let timer = TimerId(task[1] as u32);
            let position = |hop: usize| actions.partition_point(|it| it.0 < hop);
            let (at, after) = (position(focus), position(drained));
            // A timer that should have stopped would expire in this time.
            let (clocks, heartbeats) = rules.clocks(tree.row(path[drained - 1].to));
            let is_calm = drained == focus + 1 && clocks.timers(heartbeats).next().is_none();
            if let Some([least, most]) = rules.clocks(tree.row(hop.from)).0.left(timer).filter(|_| is_calm) {
                actions
                    .insert(after, (drained, out.action(Action::Wait(most - least + self.graph.quiescence))));
            }
            actions.insert(at, (focus, out.action(Action::Before(timer))));
        }
        let actions: Vec<u32> = actions.into_iter().map(|it| it.1).collect();
        let mut is_chancy = false;
        let is_wanted = |test: &Test| {
            is_chancy = self.is_forced && test.needs_choice();
            !is_chancy
        };
        match out.test_once(&self.name(task), &actions, is_wanted) {
            Ok(true) => Ok(Outcome::Written),
            Ok(false) => Ok(if is_chancy { Outcome::NeedsChoice } else { Outcome::Repeated }),
            Err(Error::Unplayable { .. } | Error::Fault(_)) => Ok(Outcome::NotFound),
            Err(error) => Err(error),
        }
    }

    /// Adds a random move from which a test can still end, and puts the way to that end into `last`.
    fn go_on(
        &mut self,
        path: &mut Vec<Hop>,
        last: &mut Vec<Hop>,
        is_wanted: impl Fn(&Tree<'_>, Hop) -> bool,
        (rules, tree): Ground<'_, '_>,
    ) -> bool {
        // Idle edges have many moves, which would crowd the others out.
        let (from, choice) =
            (path[path.len() - 1].to, if self.rng.u8(..64) == 0 { Choice::All } else { Choice::Changing });
        let mut hops = hops_from(from, choice, (rules, tree));
        if hops.is_empty() {
            hops = hops_from(from, Choice::All, (rules, tree));
        }
        hops.retain(|&hop| is_wanted(tree, hop));
        self.rng.shuffle(&mut hops);
        let found =
            hops.into_iter().find_map(|hop| Some((hop, self.way_to_end(hop.to, (rules, tree)).ok()?)));
        found.map(|(hop, way)| (path.push(hop), *last = way)).is_some()
    }

    fn way_to_end(&mut self, from: Index, (rules, tree): Ground<'_, '_>) -> Result<Vec<Hop>, Outcome> {
        let Memory { onward, dead, .. } = &mut self.memory;
        let is_goal = |state: Index, rules: &mut Rules<'_>, tree: &Tree<'_>| {
            onward.contains_key(&state) || rules.is_end(tree.row(state))
        };
        match shortest(from, is_goal, dead, self.most_states, (rules, tree)) {
            Ok(way) => onward.extend(way.into_iter().map(|hop| (hop.from, hop))),
            Err(Some(closed)) => {
                dead.extend(closed);
                return Err(Outcome::NoEnd);
            }
            // Each later search would take as long to give up.
            Err(None) => {
                self.most_states = (self.most_states / 2).max(HOMEWARD_STATES);
                return Err(Outcome::NotFound);
            }
        }
        Ok(std::iter::successors(onward.get(&from), |hop| onward.get(&hop.to)).copied().collect())
    }

    /// Unless the model says where tests end, those of handlers and timers go back to the start. That shows the state
    /// which they have reached, and leaves the device ready for the next.
    fn way_home(&mut self, path: &[Hop], (rules, tree): Ground<'_, '_>) -> Option<Vec<Hop>> {
        if matches!(self.goal, Goal::Cover(_)) || !self.graph.model.directives.test_ends.is_empty() {
            return None;
        }
        // Far from the start, every search would run to its limit.
        self.memory.homeless += 1;
        if self.memory.homeless > HOMELESS_TESTS && !self.memory.homeless.is_multiple_of(HOMELESS_TESTS) {
            return None;
        }
        let start = split(tree.row(path[0].to)).0.to_vec();
        let is_home = |state: Index, rules: &mut Rules<'_>, tree: &Tree<'_>| {
            split(tree.row(state)).0 == start && rules.is_end(tree.row(state))
        };
        let way =
            shortest(path[path.len() - 1].to, is_home, &HashSet::default(), HOMEWARD_STATES, (rules, tree));
        if !matches!(way, Err(None)) {
            self.memory.homeless = 0;
        }
        way.ok()
    }

    /// Each with the index of its move.
    fn actions(
        &mut self,
        path: &[Hop],
        (task, focus): (&Task, usize),
        tree: &Tree<'_>,
        out: &mut Sink<'_>,
    ) -> Vec<(usize, u32)> {
        let is_when = |hop: &Hop| tree.label(*hop).is_some_and(|it| it.trigger == Some(Trigger::When));
        let (mut actions, mut first) = (Vec::with_capacity(path.len() + 2), 0);
        self.memory.actions.resize(tree.labels.len(), None);
        // A step is a move and the `when` handlers that follow it.
        for step in path.chunk_by(|_, next| is_when(next)) {
            let (hop, has_focus) = (step[0], (first..first + step.len()).contains(&focus));
            let action = match (hop.label, tree.label(hop)) {
                _ if hop.from == ROOT => None,
                (Some(number), Some(label)) => {
                    let known = &mut self.memory.actions[number as usize];
                    *known = known.or_else(|| Action::of(label).map(|it| out.action(it)));
                    *known
                }
                _ => Some(out.action(Action::Wait(tree.quiescence(hop.from)))),
            };
            let filter = match self.goal {
                _ if !self.has_choices => None,
                Goal::Cover(cover) if first <= focus => {
                    let outputs = step.iter().filter_map(|&hop| tree.label(hop)).flat_map(|it| &it.outputs);
                    let is_strict =
                        matches!(&cover.situation, Situation::Path(it) if has_focus || it.legs.len() > 1);
                    Some(Action::Heard {
                        outputs: outputs.map(|it| (it.id, it.fields.clone())).collect(),
                        is_strict,
                    })
                }
                Goal::Handlers if has_focus => Some(Action::Took(TransitionId(task[0] as u32))),
                Goal::Timers if has_focus => Some(Action::Took(TransitionId(task[2] as u32))),
                _ => None,
            };
            actions.extend(action.into_iter().chain(filter.map(|it| out.action(it))).map(|it| (first, it)));
            first += step.len();
        }
        actions
    }
}

/// Breadth first. If there is no way, the error holds every state that can be reached, unless those are too many.
fn shortest(
    from: Index,
    mut is_goal: impl FnMut(Index, &mut Rules<'_>, &Tree<'_>) -> bool,
    dead: &HashSet<Index>,
    most_states: usize,
    (rules, tree): Ground<'_, '_>,
) -> Result<Vec<Hop>, Option<Vec<Index>>> {
    let (mut arrivals, mut waiting) = (HashMap::from_iter([(from, None)]), VecDeque::from([from]));
    let mut found = is_goal(from, rules, tree).then_some(from);
    while let (None, Some(state)) = (found, waiting.pop_front()) {
        if arrivals.len() > most_states {
            return Err(None);
        }
        for hop in
            if dead.contains(&state) { Vec::new() } else { hops_from(state, Choice::Changing, (rules, tree)) }
        {
            if found.is_none() && !arrivals.contains_key(&hop.to) {
                arrivals.insert(hop.to, Some(hop));
                waiting.push_back(hop.to);
                found = is_goal(hop.to, rules, tree).then_some(hop.to);
            }
        }
    }
    let Some(goal) = found else { return Err(Some(arrivals.into_keys().collect())) };
    let mut way: Vec<Hop> = std::iter::successors(arrivals[&goal], |hop| arrivals[&hop.from]).collect();
    way.reverse();
    Ok(way)
}
