//! The plain complete suites, HSI and Wp: each access word, then each word of up to K + 1 inputs, then words that
//! identify the state.
//!
//! Where some states are inseparable, the middle part goes on by *state counting*. Along a shortest word that shows
//! a fault, no pair of a model's state and a device's state comes twice, or is one that an access word reaches. So
//! each visit to a set of pairwise separable states takes a further state of the device, and a word can stop once
//! the size of such a set and the visits to it add up to more than the device has.

use fastrand::Rng;

use super::{Access, Input, Mealy, Separators, SplittingTree, State, Word};

/// How many random tests an estimate of the size rests on.
const PROBES: usize = 256;
/// How many sets of pairwise separable states are counted.
const MOST_SETS: usize = 64;

/// A suite that finds every fault of a device with up to `extra_states` more states than a minimal machine.
pub struct Traversal<'a> {
    pub(super) machine: &'a Mealy,
    pub(super) separators: &'a Separators,
    pub(super) extra_states: usize,
    access: Access,
    /// The words for each state at the end of the middle part.
    identifiers: Vec<Vec<Word>>,
    /// For Wp, the words for every node before that.
    characterising: Option<Vec<Word>>,
    /// For each state, the counted sets that hold it.
    sets_of: Vec<Vec<usize>>,
    /// For each set, the visits that the device's states can account for.
    room: Vec<usize>,
}

/// A node in the tree of the tests.
#[derive(Clone)]
struct Node<'a> {
    state: State,
    is_access: bool,
    /// What is left of each set's room, while the middle part goes on.
    room: Option<Vec<usize>>,
    /// The rests of the identifying words that pass here, by their first input.
    rests: Vec<&'a [Input]>,
}

impl<'a> Traversal<'a> {
    pub fn hsi(
        machine: &'a Mealy,
        separators: &'a Separators,
        tree: &SplittingTree,
        extra_states: usize,
    ) -> Self {
        let (mut sets_of, mut room) = (vec![Vec::new(); machine.states()], Vec::new());
        for set in separable_sets(machine, separators) {
            set.iter().for_each(|&state| sets_of[state as usize].push(room.len()));
            room.push(machine.states() + extra_states - set.len());
        }
        let identifiers = machine.state_ids().map(|state| tree.identifier(state).to_vec()).collect();
        let access = Access::new(machine);
        Self { machine, separators, extra_states, access, identifiers, characterising: None, sets_of, room }
    }

    /// The same with one set of words for all states, and a part of it at the end. Counting states needs harmonised
    /// words throughout, so this gives `None` if some states are inseparable.
    pub fn wp(self) -> Option<Self> {
        let (machine, mut all) = (self.machine, Vec::<Word>::new());
        let mut identifiers = Vec::new();
        for state in machine.state_ids() {
            let mut lengths = vec![0; all.len()];
            for other in machine.state_ids().filter(|&other| other != state) {
                let separating =
                    |(index, word): (usize, &Word)| Some((index, machine.tells_apart(state, other, word)?));
                if let Some((index, length)) = all.iter().enumerate().find_map(separating) {
                    lengths[index] = length.max(lengths[index]);
                } else {
                    all.push(self.separators.between(machine, state, other)?);
                    lengths.extend(all.last().map(Vec::len));
                }
            }
            let used = all.iter().zip(lengths).filter(|(_, length)| *length > 0);
            identifiers.push(used.map(|(word, length)| word[..length].to_vec()).collect());
        }
        Some(Self { identifiers, characterising: Some(all), ..self })
    }

    /// Streams the leaves of the tree, so no test is a prefix of another.
    pub fn tests<E>(&self, mut emit: impl FnMut(&[Input]) -> Result<(), E>) -> Result<(), E> {
        let (root, mut word) = (self.root(), Word::new());
        let mut open = vec![(self.inputs(&root).into_iter(), root)];
        while let Some((inputs, parent)) = open.last_mut() {
            let Some(input) = inputs.next() else {
                open.pop();
                word.pop();
                continue;
            };
            let node = self.child(parent, input);
            let inputs = self.inputs(&node);
            word.push(input);
            if inputs.is_empty() {
                emit(&word)?;
            }
            open.push((inputs.into_iter(), node));
        }
        Ok(())
    }

    /// About how many inputs the suite has. A random test behind an access word stands for as many as it had choices.
    pub fn estimate(&self) -> f64 {
        let (mut rng, mut sum) = (Rng::with_seed(0), 0.0);
        for _ in 0..PROBES {
            let state = rng.u32(self.machine.state_ids());
            let mut node = self.node(state, true, Some(self.room.clone()), Vec::new());
            let (mut weight, mut length) =
                (self.machine.states() as f64, self.access.depth(state).unwrap_or(0));
            loop {
                let inputs = self.inputs(&node);
                let Some(&input) = rng.choice(&inputs).filter(|_| weight.is_finite()) else { break };
                (node, weight, length) = (self.child(&node, input), weight * inputs.len() as f64, length + 1);
                if node.is_access {
                    // The probes from that state count its tests.
                    weight = 0.0;
                    break;
                }
            }
            sum += weight * length as f64;
        }
        sum / PROBES as f64
    }

    fn root(&self) -> Node<'_> {
        self.node(0, true, Some(self.room.clone()), Vec::new())
    }

    /// A node of an access word or of the middle part.
    fn node<'s>(
        &'s self,
        state: State,
        is_access: bool,
        room: Option<Vec<usize>>,
        mut rests: Vec<&'s [Input]>,
    ) -> Node<'s> {
        let words = self.characterising.as_ref().filter(|_| room.is_some());
        rests.extend(words.unwrap_or(&self.identifiers[state as usize]).iter().map(Vec::as_slice));
        rests.sort_unstable_by_key(|rest| rest[0]);
        Node { state, is_access, room, rests }
    }

    fn inputs(&self, node: &Node<'_>) -> Word {
        if node.room.is_some() {
            return self.machine.moves(node.state).map(|(input, _)| input).collect();
        }
        let firsts = node.rests.chunk_by(|a, b| a[0] == b[0]).map(|rests| rests[0][0]);
        firsts.filter(|&input| self.machine.step(node.state, input).is_some()).collect()
    }

    fn child<'s>(&'s self, parent: &Node<'s>, input: Input) -> Node<'s> {
        let state = self.machine.next(parent.state, input).expect("the input is defined");
        let passing = parent.rests.iter().filter(|rest| rest[0] == input && rest.len() > 1);
        let mut rests: Vec<_> = passing.map(|rest| &rest[1..]).collect();
        let Some(mut room) = parent.room.clone() else {
            rests.sort_unstable_by_key(|rest| rest[0]);
            return Node { state, is_access: false, room: None, rests };
        };
        let is_access = parent.is_access && self.access.parent(state) == Some((parent.state, input));
        let mut visited = self.sets_of[state as usize].iter().filter(|_| !is_access);
        let goes_on = visited.all(|&set| room[set].checked_sub(1).map(|left| room[set] = left).is_some());
        self.node(state, is_access, goes_on.then_some(room), rests)
    }
}

/// Sets of pairwise separable states that hold every state between them, each grown greedily.
fn separable_sets(machine: &Mealy, separators: &Separators) -> Vec<Vec<State>> {
    if separators.all_separable() {
        return vec![machine.state_ids().collect()];
    }
    let is_separable = |a, b| separators.length(a, b).is_some();
    let mut states: Vec<State> = machine.state_ids().collect();
    states.sort_by_cached_key(|&a| machine.state_ids().filter(|&b| !is_separable(a, b)).count());
    let (mut sets, mut is_held) = (Vec::new(), vec![false; machine.states()]);
    for &first in &states {
        if is_held[first as usize] && states.len() > MOST_SETS {
            continue;
        }
        let mut set = vec![first];
        for &state in &states {
            if set.iter().all(|&member| is_separable(state, member)) {
                set.push(state);
            }
        }
        set.iter().for_each(|&state| is_held[state as usize] = true);
        set.sort_unstable();
        sets.push(set);
    }
    sets.sort_unstable();
    sets.dedup();
    sets
}
