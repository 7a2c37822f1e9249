//! The parts that get a suite each: every machine, and the communicating machine.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::outline::Outline;
use crate::model::{Op, Reg, StateId, Trigger};

/// A communicating machine that could have more states than this is taken in pieces.
const MOST_STATES: usize = 12;

/// Some machines, and those of their arrows that count.
pub struct Part {
    pub name: String,
    pub machines: Vec<usize>,
    /// By arrow. `None` stands for all.
    pub counts: Option<std::rc::Rc<[bool]>>,
}

pub fn whole(outline: &Outline<'_>) -> Part {
    Part { name: "path".to_owned(), machines: (0..outline.machines.len()).collect(), counts: None }
}

pub fn apart(outline: &Outline<'_>) -> Vec<Part> {
    let name = |machine: usize| outline.written.members[machine].name.clone();
    let own = (0..outline.machines.len()).map(|it| Part { name: name(it), machines: vec![it], counts: None });
    let (ties, mut counts) = communication(outline);
    connect(outline, &mut counts);
    let mut states = vec![BTreeSet::new(); outline.machines.len()];
    for (arrow, _) in outline.arrows.iter().zip(&counts).filter(|it| *it.1) {
        states[arrow.machine].extend([arrow.from, arrow.to]);
    }
    let is_small = |group: &BTreeSet<usize>| {
        group.iter().map(|&it| states[it].len().max(1)).fold(1, usize::saturating_mul) <= MOST_STATES
    };
    let counts = Some(counts.into());
    let joint = groups(ties, is_small).into_iter().map(|group| Part {
        name: group.iter().map(|&it| name(it)).collect::<Vec<_>>().join("+"),
        machines: group.into_iter().collect(),
        counts: counts.clone(),
    });
    own.chain(joint).collect()
}

/// A machine, and the others that one of its handlers has to do with.
type Tie = (usize, BTreeSet<usize>);

/// An arrow communicates if it shares an input, raises or takes a signal, reads another machine, or changes what
/// another reads.
fn communication(outline: &Outline<'_>) -> (BTreeSet<Tie>, Vec<bool>) {
    let (written, takers) = (outline.written, outline.takers());
    let (mut ties, mut counts) = (BTreeSet::new(), Vec::new());
    let (mut tested, mut read) = (BTreeSet::<StateId>::new(), BTreeSet::<Reg>::new());
    for arrow in &outline.arrows {
        let transition = &written.transitions[arrow.handler.index()];
        let mut foreign = written.variables_read(&transition.guard, transition.entry);
        foreign.retain(|&reg| written.owner_of(reg) != arrow.machine);
        let mut others: BTreeSet<usize> = foreign.iter().map(|&reg| written.owner_of(reg)).collect();
        others.extend(arrow.raises.iter().filter_map(|&it| takers.get(&Trigger::Signal(it))).flatten());
        let sharers = takers.get(&arrow.trigger).into_iter().flatten();
        // The next machine that takes the same event stands for the rest, or the ties would grow with the square.
        others.extend(sharers.clone().find(|&&it| it > arrow.machine));
        others.remove(&arrow.machine);
        counts.push(!others.is_empty() || sharers.count() > 1 || matches!(arrow.trigger, Trigger::Signal(_)));
        for (machine, allowed) in &arrow.needs {
            let all = outline.machines[*machine].clone();
            let are_few = 2 * allowed.len() <= all.len();
            tested.extend(all.map(StateId::new).filter(|it| allowed.contains(it) == are_few));
            foreign.remove(&written.members[*machine].state_register());
        }
        read.extend(foreign);
        ties.extend((!others.is_empty()).then_some((arrow.machine, others)));
    }
    for (arrow, counts) in outline.arrows.iter().zip(&mut counts) {
        let is_watched = read.contains(&written.members[arrow.machine].state_register())
            || tested.contains(&arrow.from)
            || tested.contains(&arrow.to);
        let writes = |op: &&Op| matches!(op, Op::Set { target, .. } if target.registers().iter().any(|it| read.contains(it)));
        *counts |= is_watched && arrow.from != arrow.to
            || written.ops_from(written.transitions[arrow.handler.index()].entry).iter().any(writes);
    }
    (ties, counts)
}

/// Adds a shortest way from its machine's first state to each arrow that counts, and one back.
fn connect(outline: &Outline<'_>, counts: &mut [bool]) {
    let communicating = outline.arrows.iter().zip(&*counts).filter(|it| *it.1).map(|it| it.0);
    let ends: BTreeSet<_> =
        communicating.map(|it| (StateId::new(outline.machines[it.machine].start), it.from, it.to)).collect();
    for (from, to) in ends.into_iter().flat_map(|(first, from, to)| [(first, from), (to, first)]) {
        if way(outline, from, to, |arrow| counts[arrow]).is_none() {
            way(outline, from, to, |_| true).into_iter().flatten().for_each(|arrow| counts[arrow] = true);
        }
    }
}

fn way(
    outline: &Outline<'_>,
    from: StateId,
    to: StateId,
    is_open: impl Fn(usize) -> bool,
) -> Option<Vec<usize>> {
    let (mut arrivals, mut waiting) = (BTreeMap::from([(from, None)]), VecDeque::from([from]));
    while let Some(state) = waiting.pop_front().filter(|_| !arrivals.contains_key(&to)) {
        for arrow in outline.leaving(state).filter(|&it| is_open(it)) {
            arrivals.entry(outline.arrows[arrow].to).or_insert_with_key(|&next| {
                waiting.push_back(next);
                Some(arrow)
            });
        }
    }
    Some(std::iter::successors(*arrivals.get(&to)?, |&arrow| arrivals[&outline.arrows[arrow].from]).collect())
}

/// All machines that communicate if that is small, else the machines of each tie, else pairs of them.
fn groups(ties: BTreeSet<Tie>, is_small: impl Fn(&BTreeSet<usize>) -> bool) -> Vec<BTreeSet<usize>> {
    let machines = |(own, others): &Tie| others.iter().chain([own]).copied().collect::<BTreeSet<usize>>();
    let all: BTreeSet<usize> = ties.iter().flat_map(machines).collect();
    if !all.is_empty() && is_small(&all) {
        return vec![all];
    }
    let pieces = |tie: &Tie| match machines(tie) {
        group if is_small(&group) => vec![group],
        _ => tie.1.iter().map(|&other| BTreeSet::from([tie.0, other])).collect(),
    };
    let pieces: BTreeSet<BTreeSet<usize>> = ties.iter().flat_map(pieces).collect();
    let is_largest = |piece: &&BTreeSet<usize>| !pieces.iter().any(|it| it != *piece && piece.is_subset(it));
    pieces.iter().filter(is_largest).cloned().collect()
}
