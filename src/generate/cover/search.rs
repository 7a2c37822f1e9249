//! Finds the tasks of a goal, and for each the moves that represent it.

use fastrand::Rng;
use foldhash::{HashMap, HashSet};

use super::compose::{Composer, Outcome};
use super::idle::Class;
use super::rules::{Choice, Rules, Successor, Task};
use super::tree::{Hop, Index, ROOT, Tree};
use crate::generate::{Error, Sink};
use crate::model::{Store, Value};

/// How many representatives are kept in reserve, for those from which no test can end.
const SPARE: usize = 2;
/// With every task found, a search goes on to this many states, to have a choice of representatives.
const ENOUGH_STATES: usize = 2_000;
/// An impatient search gives up after so many moves without a new task, or as many as it took to find the last.
const PATIENCE: usize = 100_000;
const MOVES_A_STATE: usize = 64;
const CLASSES_A_FAMILY: usize = 64;
/// An input with more values is sampled, and never takes all.
const MOST_COUNTED: Value = 4096;

#[derive(Clone, Copy)]
pub struct Plan {
    pub per_task: usize,
    /// The same for a task whose tests need a choice of the device.
    pub per_chancy_task: usize,
    pub is_on_the_fly: bool,
    /// Whether only the representatives nearest to the start count.
    pub is_shortest: bool,
    pub most_states: usize,
    pub most_inputs: u32,
    /// Whether the search gives up when it has long found no new task.
    pub is_impatient: bool,
    /// How many tasks there can be, if that is known.
    pub task_count: Option<usize>,
}

pub struct Entry {
    pub task: Task,
    pub tests: usize,
    /// Why its last representative gave no test.
    pub obstacle: Option<Outcome>,
    /// A fair sample of all that have been seen.
    representatives: Vec<Hop>,
    seen: u64,
    depth: u32,
}

pub struct Search<'s> {
    pub rules: Rules<'s>,
    pub tree: Tree<'s>,
    pub entries: Vec<Entry>,
    /// Whether every state was taken up, or every task found.
    pub is_complete: bool,
    plan: Plan,
    numbers: HashMap<Task, usize>,
    rng: Rng,
    moves: usize,
    /// Representatives to be tried at once, with the numbers of their tasks.
    urgent: Vec<(usize, Hop)>,
    row: Vec<u64>,
    classes: HashMap<Task, usize>,
    members: Vec<Members>,
    /// The values that an idle edge has been seen to take, while those are counted.
    taken: Option<HashSet<Store>>,
}

struct Members {
    class: Class,
    count: u64,
    /// A random one of its states, until that has been tried.
    chosen: Option<Index>,
}

/// What a visit does with the representatives that it sees.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Sample,
    /// It tries each, for tasks that have fewer tests than this.
    Try(usize),
}

impl<'s> Search<'s> {
    pub fn new(rules: Rules<'s>, tree: Tree<'s>, plan: Plan, seed: u64) -> Self {
        let ((entries, numbers, urgent, row, classes, members), rng) =
            (Default::default(), Rng::with_seed(seed));
        Self {
            rules,
            tree,
            entries,
            is_complete: true,
            plan,
            numbers,
            rng,
            moves: 0,
            urgent,
            row,
            classes,
            members,
            taken: None,
        }
    }

    pub fn run(&mut self, composer: &mut Composer<'_>, out: &mut Sink<'_>) -> Result<(), Error> {
        let Plan { per_task, per_chancy_task, is_on_the_fly, most_states, task_count, .. } = self.plan;
        let (pass, mut visited) =
            (if is_on_the_fly { Pass::Try(per_task) } else { Pass::Sample }, Vec::new());
        let (mut next, mut found_at) = (Some(ROOT), 0);
        while let Some(state) = next {
            let (known, is_stale) = (self.entries.len(), self.moves - found_at > PATIENCE.max(found_at));
            if self.tree.len() > most_states
                || self.moves / MOVES_A_STATE > most_states
                || is_stale && self.plan.is_impatient
            {
                self.is_complete = Some(known) == task_count;
                break;
            }
            self.visit(state, pass);
            if self.entries.len() > known {
                found_at = self.moves;
            }
            visited.push(state);
            self.try_urgent(per_task, composer, out)?;
            let has_all = Some(self.entries.len()) == task_count && visited.len() > ENOUGH_STATES;
            next = self.tree.take_next().filter(|_| !has_all);
        }
        if is_on_the_fly {
            return Ok(());
        }
        self.sample_classes();
        let mut order: Vec<usize> = (0..self.entries.len()).collect();
        order.sort_by_key(|&number| &self.entries[number].task);
        for number in order {
            let mut representatives = std::mem::take(&mut self.entries[number].representatives);
            self.rng.shuffle(&mut representatives);
            // Tests that need no choice of the device come first.
            for (is_forced, wanted) in [(true, per_task), (false, per_chancy_task)] {
                composer.is_forced = is_forced;
                self.urgent.extend(representatives.iter().map(|&hop| (number, hop)));
                self.try_urgent(wanted, composer, out)?;
            }
        }
        composer.is_forced = per_chancy_task == 0;
        // A task cannot be covered only if none of its representatives gives a test.
        let mut missing = self.entries.iter().filter(|it| it.tests == 0).count();
        for state in visited {
            if missing == 0 {
                break;
            }
            self.visit(state, Pass::Try(1));
            missing -= self.try_urgent(1, composer, out)?;
        }
        Ok(())
    }

    fn visit(&mut self, from: Index, pass: Pass) {
        self.expand(from, Choice::Changing, pass);
        let mut idle = smallvec::SmallVec::<[Class; 2]>::new();
        if from != ROOT {
            self.rules.idle_edges(&self.row, |class| idle.push(class));
        }
        for class in idle {
            let (entry, key) = (class.entry, class.key.clone());
            let number = *self.classes.entry(key).or_insert_with(|| {
                self.members.push(Members { class, count: 0, chosen: Some(from) });
                self.members.len() - 1
            });
            let members = &mut self.members[number];
            members.count += 1;
            if pass == Pass::Sample && !self.plan.is_shortest && self.rng.u64(..members.count) == 0 {
                // The same code lies elsewhere in another node.
                (members.chosen, members.class.entry) = (Some(from), entry);
            } else if pass != Pass::Sample && members.chosen.is_some() {
                // Another state of the class may give a test where this one gives none.
                let before = self.urgent.len();
                self.expand(from, Choice::Idle(entry), pass);
                self.members[number].chosen.take_if(|_| self.urgent.len() == before);
            }
        }
    }

    /// Once a family's classes have taken every value between them, further ones can only add to the choice.
    fn sample_classes(&mut self) {
        let (mut all, mut families) =
            (std::mem::take(&mut self.members), HashMap::<Task, (usize, HashSet<Store>)>::default());
        if !self.plan.is_shortest {
            self.rng.shuffle(&mut all);
        }
        for Members { class, chosen, .. } in all {
            let (count, taken) = families.entry(class.family()).or_default();
            let has_all = taken.len() as Value == class.values;
            if let Some(state) =
                chosen.filter(|_| !has_all || *count < CLASSES_A_FAMILY.max(self.plan.per_task * 4))
            {
                self.taken = (!has_all && class.guard_terms > 0 && class.values <= MOST_COUNTED)
                    .then(|| std::mem::take(taken));
                self.expand(state, Choice::Idle(class.entry), Pass::Sample);
                self.taken.take().into_iter().for_each(|more| *taken = more);
                *count += 1;
            }
        }
        self.classes.clear();
    }

    fn expand(&mut self, from: Index, choice: Choice, pass: Pass) {
        let Self { rules, tree, entries, plan, numbers, rng, moves, urgent, row, taken, .. } = self;
        if from != ROOT {
            tree.row(from).clone_into(row);
        }
        let see = |next: Successor<'_>| {
            let depth = tree.depth(from) + u32::from(next.label.is_some_and(|it| it.input().is_some()));
            if depth > plan.most_inputs {
                return;
            }
            *moves += 1;
            if let (Some(taken), Some(label)) =
                (&mut *taken, next.label.filter(|it| !it.fields.values.is_empty()))
                && !taken.contains(&label.fields)
            {
                taken.insert(label.fields.clone());
            }
            let (known, mut found) = (entries.len(), smallvec::SmallVec::<[usize; 4]>::new());
            for task in next.tasks {
                found.push(numbers.get(task).copied().unwrap_or_else(|| {
                    let (task, representatives) = (task.clone(), Vec::new());
                    numbers.insert(task.clone(), entries.len());
                    entries.push(Entry { task, tests: 0, obstacle: None, representatives, seen: 0, depth });
                    entries.len() - 1
                }));
            }
            let to = tree.add(from, &next, entries.len() > known);
            for number in found {
                let entry = &mut entries[number];
                if let Pass::Try(wanted) = pass {
                    urgent.extend((entry.tests < wanted).then(|| (number, tree.hop(from, &next, to))));
                    continue;
                }
                if plan.is_shortest && depth != entry.depth {
                    if depth > entry.depth {
                        continue;
                    }
                    (entry.representatives, entry.seen, entry.depth) = (Vec::new(), 0, depth);
                }
                entry.seen += 1;
                if entry.representatives.len() < plan.per_task + SPARE {
                    entry.representatives.push(tree.hop(from, &next, to));
                } else if let Some(slot) = entry.representatives.get_mut(rng.u64(..entry.seen) as usize) {
                    *slot = tree.hop(from, &next, to);
                }
            }
        };
        if from == ROOT {
            return rules.starts(see);
        }
        rules.successors(row, choice, see);
    }

    /// Returns how many tasks have got their first test.
    fn try_urgent(
        &mut self,
        wanted: usize,
        composer: &mut Composer<'_>,
        out: &mut Sink<'_>,
    ) -> Result<usize, Error> {
        let mut firsts = 0;
        for (number, hop) in self.urgent.drain(..) {
            let entry = &mut self.entries[number];
            if entry.tests < wanted {
                match composer.write(&entry.task, hop, (&mut self.rules, &mut self.tree), out)? {
                    Outcome::Written => {
                        (firsts, entry.tests) = (firsts + usize::from(entry.tests == 0), entry.tests + 1)
                    }
                    obstacle => entry.obstacle = Some(obstacle),
                }
            }
        }
        Ok(firsts)
    }
}
