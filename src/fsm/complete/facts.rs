//! What the tests so far say about a device that passes them.
//!
//! The first nodes are the *basis*: the device's states after the access words. A *verified* transition is known
//! to lead from basis to basis. On each other transition hangs the tree of the words that have been tried through
//! it. A path from a node is thus a word that the device's state answers as the model does.

use std::cell::Cell;

use crate::fsm::{Access, Input, Mealy, State};

pub type Node = u32;

const NONE: Node = Node::MAX;

/// Where a word ends: in a state of the basis, or in the tree behind one of its inputs.
#[derive(Clone, Copy)]
pub struct Landing {
    pub state: State,
    pub behind: Option<Input>,
}

#[derive(Clone, Copy)]
struct Hanging {
    state: State,
    input: Input,
    first_child: Node,
    sibling: Node,
    is_identified: bool,
}

pub struct Facts<'a> {
    pub machine: &'a Mealy,
    /// The children of the basis.
    rows: Vec<Node>,
    nodes: Vec<Hanging>,
    free: Vec<Node>,
    /// The steps of rivals that have been followed.
    pub work: Cell<u64>,
}

impl<'a> Facts<'a> {
    /// The transitions of the access words are verified by definition.
    pub fn new(machine: &'a Mealy, access: &Access) -> Self {
        let mut rows = vec![NONE; machine.states() * machine.inputs()];
        for state in machine.state_ids() {
            if let Some((parent, input)) = access.parent(state) {
                rows[machine.slot(parent, input)] = state;
            }
        }
        let basis =
            |state| Hanging { state, input: 0, first_child: NONE, sibling: NONE, is_identified: true };
        Self {
            machine,
            rows,
            nodes: machine.state_ids().map(basis).collect(),
            free: Vec::new(),
            work: Cell::new(0),
        }
    }

    /// As if every transition were verified.
    pub fn all_of(machine: &'a Mealy, access: &Access) -> Self {
        let mut facts = Self::new(machine, access);
        for state in machine.state_ids() {
            machine.moves(state).for_each(|(input, next)| facts.rows[machine.slot(state, input)] = next);
        }
        facts
    }

    #[inline]
    pub fn is_basis(&self, node: Node) -> bool {
        (node as usize) < self.machine.states()
    }

    pub fn is_verified(&self, state: State, input: Input) -> bool {
        self.is_basis(self.rows[self.machine.slot(state, input)])
    }

    /// The model's state there.
    #[inline]
    pub fn state(&self, node: Node) -> State {
        if self.is_basis(node) { node } else { self.nodes[node as usize].state }
    }

    /// Whether the node is known to be apart from every state of the basis but its own.
    pub fn is_identified(&self, node: Node) -> bool {
        self.nodes[node as usize].is_identified
    }

    pub fn set_identified(&mut self, node: Node) {
        self.nodes[node as usize].is_identified = true;
    }

    #[inline]
    pub fn child(&self, node: Node, input: Input) -> Option<Node> {
        if self.is_basis(node) {
            return present(self.rows[self.machine.slot(node, input)]);
        }
        self.children(node).find(|child| child.0 == input).map(|child| child.1)
    }

    /// The children of a hanging node.
    #[inline]
    pub fn children(&self, node: Node) -> impl Iterator<Item = (Input, Node)> {
        let first = present(self.nodes[node as usize].first_child);
        std::iter::successors(first, |&child| present(self.nodes[child as usize].sibling))
            .map(|child| (self.nodes[child as usize].input, child))
    }

    pub fn after(&self, node: Node, word: &[Input]) -> Option<Node> {
        word.iter().try_fold(node, |node, &input| self.child(node, input))
    }

    pub fn landing(&self, mut state: State, word: &[Input]) -> Landing {
        for &input in word {
            match self.child(state, input).filter(|&child| self.is_basis(child)) {
                Some(next) => state = next,
                None => return Landing { state, behind: Some(input) },
            }
        }
        Landing { state, behind: None }
    }

    /// Adds a child that is not there yet.
    pub fn grow(&mut self, parent: Node, input: Input) -> Node {
        let state = self.machine.next(self.state(parent), input).expect("tests keep to defined inputs");
        let fresh = Hanging { state, input, first_child: NONE, sibling: NONE, is_identified: false };
        let node = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(fresh);
            self.nodes.len() as Node - 1
        });
        self.nodes[node as usize] = fresh;
        self.attach(parent, node);
        node
    }

    fn attach(&mut self, parent: Node, node: Node) {
        if self.is_basis(parent) {
            self.rows[self.machine.slot(parent, self.nodes[node as usize].input)] = node;
        } else {
            self.nodes[node as usize].sibling =
                std::mem::replace(&mut self.nodes[parent as usize].first_child, node);
        }
    }

    /// Marks a transition as verified, and folds its tree into its target. `moved` is told of each node of that
    /// tree, what stands for it now, and where that is.
    pub fn verify(&mut self, state: State, input: Input, mut moved: impl FnMut(Node, Node, Landing)) {
        let slot = self.machine.slot(state, input);
        let (root, target) = (self.rows[slot], self.state(self.rows[slot]));
        self.rows[slot] = target;
        let mut open = vec![(root, target, Landing { state: target, behind: None })];
        while let Some((old, new, landing)) = open.pop() {
            moved(old, new, landing);
            self.nodes[new as usize].is_identified |= self.nodes[old as usize].is_identified;
            let mut next = self.nodes[old as usize].first_child;
            while let Some(child) = present(next) {
                let Hanging { input, sibling, .. } = self.nodes[child as usize];
                let twin = self.child(new, input).unwrap_or_else(|| self.grow(new, input));
                open.push((
                    child,
                    twin,
                    if self.is_basis(new) { self.landing(new, &[input]) } else { landing },
                ));
                next = sibling;
            }
            self.free.push(old);
        }
    }

    /// Whether some word that has been tried from both nodes shows that they differ. `hanging` is not of the basis.
    pub fn are_apart(&self, hanging: Node, other: Node) -> bool {
        let mut open = vec![(hanging, other)];
        while let Some((a, b)) = open.pop() {
            let (left, right) = (self.state(a), self.state(b));
            for (input, child) in self.children(a).filter(|_| left != right) {
                match self.child(b, input) {
                    Some(_) if self.machine.tells_apart(left, right, &[input]).is_some() => return true,
                    Some(other) => open.push((child, other)),
                    None => {}
                }
            }
        }
        false
    }
}

#[inline]
fn present(node: Node) -> Option<Node> {
    (node != NONE).then_some(node)
}
