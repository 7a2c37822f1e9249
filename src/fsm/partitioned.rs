//! The partitioned tour: for each transition, go to the start, transfer to its source, take it, and check its target
//! with a unique input/output sequence (UIO).

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashSet;

use super::{Access, Input, Mealy, NoWayBack, SplittingTree, State, Word};

/// Both searches can take exponential time. They give up after this many steps of a state, in all.
const MOST_WORK: usize = 100_000_000;

pub struct PartitionedTour<'a> {
    machine: &'a Mealy,
    access: Access,
    /// A UIO for each state, or else several words that identify it together.
    checks: Vec<Vec<Word>>,
    /// For each state, what leads from there to the start, unless a reset does.
    returns: Vec<Word>,
    /// Whether that is one synchronising sequence, which serves whatever state the device is in.
    pub is_synchronised: bool,
}

/// One test, and the transition that it is for.
pub struct Part {
    pub state: State,
    pub input: Input,
    pub word: Word,
}

impl<'a> PartitionedTour<'a> {
    /// The machine is minimal.
    pub fn new(machine: &'a Mealy, tree: &SplittingTree, resets: bool) -> Result<Self, NoWayBack> {
        let check = |state| {
            let known = tree.identifier(state);
            shortest_uio(machine, state, known).map_or_else(|| known.to_vec(), |word| vec![word])
        };
        let (mut returns, mut is_synchronised) = (vec![Word::new(); machine.states()], false);
        if !resets {
            returns = ways_to_start(machine)?;
            if let Some((word, state)) = synchronising(machine) {
                let word = [&word[..], &returns[state as usize]].concat();
                returns.fill(word);
                is_synchronised = true;
            }
        }
        let checks = machine.state_ids().map(check).collect();
        Ok(Self { machine, access: Access::new(machine), checks, returns, is_synchronised })
    }

    /// The states for which no UIO was found.
    pub fn without_uio(&self) -> impl Iterator<Item = State> {
        self.machine.state_ids().filter(|&state| self.checks[state as usize].len() > 1)
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let (machine, mut end) = (self.machine, 0);
        let transitions =
            machine.state_ids().flat_map(|state| machine.moves(state).map(move |step| (state, step)));
        let checked = transitions.flat_map(|(state, (input, next))| {
            self.checks[next as usize].iter().map(move |check| (state, input, check))
        });
        checked.map(move |(state, input, check)| {
            let transfer = self.access.to(state).expect("the machine is minimal");
            let word = [&self.returns[end as usize][..], &transfer, &[input], check].concat();
            end = machine
                .after(state, &[&[input], &check[..]].concat())
                .expect("a check keeps to defined inputs");
            Part { state, input, word }
        })
    }
}

/// A shortest word to which no other state gives the same answers, apart from those that `known` cannot tell either.
fn shortest_uio(machine: &Mealy, state: State, known: &[Word]) -> Option<Word> {
    let is_separable =
        |&other: &State| known.iter().any(|word| machine.tells_apart(state, other, word).is_some());
    let (rivals, mut work): (Vec<State>, _) =
        (machine.state_ids().filter(is_separable).collect(), MOST_WORK / machine.states());
    let step = |(own, rivals): &(State, Vec<State>), input| {
        let ((output, next), mut left) = (machine.step(*own, input)?, Vec::new());
        for &rival in rivals {
            let (answer, rival) = machine.step(rival, input).filter(|&step| step != (output, next))?;
            left.extend((answer == output).then_some(rival));
        }
        Some((next, as_set(left)))
    };
    let (size, is_goal) = (|it: &(_, Vec<_>)| it.1.len(), |it: &(_, Vec<_>)| it.1.is_empty());
    breadth_first(machine, (state, rivals), (step, size, is_goal), &mut work).map(|found| found.0)
}

/// A word that leads all states into one, and that state. It takes the shortest way to each next merger.
fn synchronising(machine: &Mealy) -> Option<(Word, State)> {
    let (mut word, mut states, mut work) =
        (Word::new(), machine.state_ids().collect::<Vec<_>>(), MOST_WORK / 10);
    let step =
        |states: &Vec<State>, input| states.iter().map(|&it| machine.next(it, input)).collect::<Option<_>>();
    while states.len() > 1 {
        let count = states.len();
        let moves =
            (|states: &_, input| step(states, input).map(as_set), Vec::len, |it: &Vec<_>| it.len() < count);
        let (more, fewer) = breadth_first(machine, states, moves, &mut work)?;
        word.extend(more);
        states = fewer;
    }
    Some((word, states[0]))
}

/// The shortest word to a goal, which among those is the smallest by `size`. Each step takes its size from `work`.
fn breadth_first<T: Clone + Eq + Hash>(
    machine: &Mealy,
    start: T,
    (step, size, is_goal): (impl Fn(&T, Input) -> Option<T>, impl Fn(&T) -> usize, impl Fn(&T) -> bool),
    work: &mut usize,
) -> Option<(Word, T)> {
    let (mut seen, mut open) = (HashSet::from_iter([start.clone()]), VecDeque::from([(Word::new(), start)]));
    while let Some((word, from)) = open.pop_front() {
        if is_goal(&from) {
            return Some((word, from));
        }
        *work = work.checked_sub(machine.inputs() * (size(&from) + word.len() + 16))?;
        let steps = machine.input_ids().filter_map(|input| Some((input, step(&from, input)?)));
        let fresh = steps.filter(|(_, to)| seen.insert(to.clone()));
        let (goals, others): (Vec<_>, _) =
            fresh.map(|(input, to)| ([&word[..], &[input]].concat(), to)).partition(|(_, to)| is_goal(to));
        if let Some(goal) = goals.into_iter().min_by_key(|(_, to)| size(to)) {
            return Some(goal);
        }
        open.extend(others);
    }
    None
}

fn as_set(mut states: Vec<State>) -> Vec<State> {
    states.sort_unstable();
    states.dedup();
    states
}

fn ways_to_start(machine: &Mealy) -> Result<Vec<Word>, NoWayBack> {
    let (arrivals, mut ways, mut open) =
        (machine.arrivals(), vec![None; machine.states()], VecDeque::from([0]));
    ways[0] = Some(Word::new());
    while let Some(state) = open.pop_front() {
        for &(input, from) in &arrivals[state as usize] {
            if ways[from as usize].is_none() {
                ways[from as usize] = ways[state as usize].as_ref().map(|way| [&[input], &way[..]].concat());
                open.push_back(from);
            }
        }
    }
    machine.state_ids().zip(ways).map(|(state, way)| way.ok_or(NoWayBack(state))).collect()
}
