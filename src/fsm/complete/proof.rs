//! Verifies one transition after another, by the argument that the parent module gives.

use std::collections::VecDeque;

use fastrand::Rng;

use super::Setting;
use super::agenda::Agenda;
use super::draft::{Draft, Path};
use super::facts::Node;
use super::planner::Planner;
use crate::fsm::{Input, SplittingTree, State, Word};

/// Yields each test once it is finished.
pub struct Proof<'a> {
    setting: &'a Setting<'a>,
    draft: Draft<'a>,
    agenda: Agenda,
    planner: Planner<'a>,
}

/// The target of a transition in the basis and the node after the transition, each followed by the same word.
type Sides = [Path; 2];

/// A hanging node on the way to the present ones: its side, the length of its word there, and itself.
type Ancestor = (usize, usize, Node);

impl<'a> Proof<'a> {
    pub fn new(setting: &'a Setting<'a>, tree: &SplittingTree, budget: f64, mut rng: Rng) -> Self {
        let mut draft = Draft::new(setting.machine, &setting.access);
        let mut agenda = Agenda::new(setting.machine, &setting.access, &mut rng);
        // The harmonised words show that the states of the basis differ.
        for &state in setting.access.order().iter().rev() {
            for word in tree.identifier(state) {
                draft.try_word(state, word);
                agenda.landed(draft.facts.landing(state, word));
            }
        }
        Self { setting, draft, agenda, planner: Planner::new(setting, tree, budget, rng) }
    }

    pub fn work(&self) -> u64 {
        self.planner.work()
    }

    fn verify(&mut self, state: State, input: Input) {
        let target = self.setting.machine.next(state, input).expect("it is on the agenda");
        let mut sides = [Path { from: target, word: Word::new() }, Path { from: state, word: vec![input] }];
        self.planner.begin(state, input);
        self.identify_all(&mut sides, target, self.setting.extra_states);
        self.separate_all(&mut sides, target, self.setting.extra_states, &mut Vec::new());
        self.draft.verify(state, input, |landing| self.agenda.landed(landing));
    }

    /// Calls `visit` behind each input of `state`, unless `depth` is used up.
    fn descend(
        &mut self,
        sides: &mut Sides,
        (state, depth): (State, usize),
        mut visit: impl FnMut(&mut Self, &mut Sides, State),
    ) {
        let machine = self.setting.machine;
        for (input, next) in machine.moves(state).take_while(|_| depth > 0) {
            sides.iter_mut().for_each(|side| side.word.push(input));
            visit(self, sides, next);
            sides.iter_mut().for_each(|side| _ = side.word.pop());
        }
    }

    /// The deepest nodes come first, since their words also serve those before them.
    fn identify_all(&mut self, sides: &mut Sides, state: State, depth: usize) {
        self.descend(sides, (state, depth), |this, sides, next| this.identify_all(sides, next, depth - 1));
        for side in sides {
            let node = self.draft.facts.after(side.from, &side.word);
            if node.is_some_and(|node| self.draft.facts.is_identified(node)) {
                continue;
            }
            let length = side.word.len();
            for word in self.planner.words(&mut self.draft, side, state).iter() {
                side.word.extend_from_slice(word);
                self.draft.try_word(side.from, &side.word);
                side.word.truncate(length);
            }
            let node = self.draft.try_word(side.from, &side.word);
            debug_assert!(self.draft.facts.rivals(Some(node), state).is_empty());
            self.draft.facts.set_identified(node);
        }
    }

    /// Identified nodes are already apart from the basis, so only the hanging ones are left to tell apart.
    fn separate_all(&mut self, sides: &mut Sides, state: State, depth: usize, above: &mut Vec<Ancestor>) {
        let before = above.len();
        for (side, path) in sides.iter().enumerate() {
            let node = self.draft.facts.after(path.from, &path.word).expect("it has been identified");
            if self.draft.facts.is_basis(node) {
                continue;
            }
            for &(other_side, length, other) in &above[..before] {
                if self.may_be_the_same(node, other) {
                    let Path { from, word } = &sides[other_side];
                    let word = [&word[..length], &self.shortest_against(node, other)].concat();
                    self.draft.try_word(*from, &word);
                }
            }
            above.push((side, path.word.len(), node));
        }
        self.descend(sides, (state, depth), |this, sides, next| {
            this.separate_all(sides, next, depth - 1, above)
        });
        above.truncate(before);
    }

    /// Whether nodes with different states in the model may still be one extra state of the device.
    fn may_be_the_same(&self, node: Node, ancestor: Node) -> bool {
        let facts = &self.draft.facts;
        facts.state(node) != facts.state(ancestor)
            && !facts.are_apart(node, ancestor)
            && !(self.setting.extra_states == 1 && self.is_not_the_extra_state(node, facts.state(ancestor)))
    }

    /// With one extra state, the ancestor is the node after the transition, and its children are identified. If it
    /// is the extra state, each input leads from there either to the basis, as the model does, or to itself again.
    /// A node is not that state if some input rules out both.
    fn is_not_the_extra_state(&self, node: Node, state: State) -> bool {
        let (facts, machine) = (&self.draft.facts, self.setting.machine);
        facts.children(node).any(|(input, child)| {
            machine.tells_apart(facts.state(node), state, &[input]).is_some()
                || machine.next(state, input).is_some_and(|next| facts.are_apart(child, next))
                    && self.is_not_the_extra_state(child, state)
        })
    }

    /// The shortest word that has been tried from an identified node and to which `other` would answer differently.
    fn shortest_against(&self, node: Node, other: Node) -> Word {
        let (facts, machine) = (&self.draft.facts, self.setting.machine);
        let mut open = VecDeque::from([(node, facts.state(other), Word::new())]);
        while let Some((node, rival, word)) = open.pop_front() {
            for (input, child) in facts.children(node) {
                let word = [&word[..], &[input]].concat();
                if machine.tells_apart(facts.state(node), rival, &[input]).is_some() {
                    return word;
                }
                open.extend(machine.next(rival, input).map(|next| (child, next, word)));
            }
        }
        unreachable!("an identified node is apart from every other state")
    }
}

impl Iterator for Proof<'_> {
    type Item = Word;

    fn next(&mut self) -> Option<Word> {
        while self.draft.closed.is_empty() {
            let Some((state, input)) = self.agenda.next(&self.draft) else {
                self.draft.close_all();
                break;
            };
            self.verify(state, input);
        }
        self.draft.closed.pop()
    }
}
