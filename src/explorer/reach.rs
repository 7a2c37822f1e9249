//! What can follow from a place in the graph.

use std::collections::VecDeque;

use foldhash::HashSet;
use smallvec::{SmallVec, smallvec};

use super::{Edge, Graph, NodeId};
use crate::model::{Expr, InputId, Op, Pc, TimerId, Trigger};

/// How many further moves a race is followed for, so that a long chain of timers does not take quadratic time.
const LONGEST_RACE: usize = 128;

/// An input that the device's own move can overtake, to land where the model says nothing about it.
#[derive(Clone, Copy, Debug)]
pub struct Crossing<'a> {
    pub overtaken_by: &'a Edge,
    pub lands_in: NodeId,
}

/// A node where the device can come to rest by itself, after the index of its first move in `spontaneous`.
pub(super) type Drift = (u32, NodeId);

/// An op or a node, and the timer whose expiry leads on from it. Nodes are numbered after the ops.
type Arrow = (usize, Option<TimerId>);

impl Graph {
    /// Every op that one handler can run from `entry` on.
    pub fn ops_from(&self, entry: Pc) -> Vec<&Op> {
        self.places_from(entry).map(|pc| &self.code[pc.index()]).collect()
    }

    /// The places of those ops.
    pub fn places_from(&self, entry: Pc) -> impl Iterator<Item = Pc> {
        // Most handlers are a few ops, for which a hash table would cost more than the walk.
        let (mut first_seen, mut seen): (SmallVec<[Pc; 8]>, HashSet<Pc>) =
            (smallvec![entry], HashSet::default());
        let mut is_new = move |pc: &Pc| match first_seen.len() < first_seen.inline_size() {
            _ if first_seen.contains(pc) => false,
            true => {
                first_seen.push(*pc);
                true
            }
            false => seen.insert(*pc),
        };
        let mut waiting: SmallVec<[Pc; 8]> = smallvec![entry];
        std::iter::from_fn(move || {
            let pc = waiting.pop()?;
            waiting.extend(self.code[pc.index()].successors(pc).into_iter().filter(&mut is_new));
            Some(pc)
        })
    }

    /// The nodes in which the handler that begins at `entry` can end.
    pub fn targets(&self, entry: Pc) -> impl Iterator<Item = NodeId> {
        self.places_from(entry)
            .map(|pc| &self.code[pc.index()])
            .filter_map(|op| if let Op::Goto(node) = op { Some(NodeId(*node)) } else { None })
    }

    /// For each op, whether it `is_goal` or leads to one, through the edges that `leaving` gives for each node.
    pub fn leads_to<'a>(
        &'a self,
        is_goal: impl Fn(&Op) -> bool,
        leaving: impl Fn(NodeId) -> &'a [Edge],
    ) -> Vec<bool> {
        let mut waiting: Vec<usize> =
            (0..self.code.len()).filter(|&index| is_goal(&self.code[index])).collect();
        let before = if waiting.is_empty() { Vec::new() } else { self.arrows_into(leaving) };
        let mut leads = vec![false; self.code.len() + self.nodes.len()];
        while let Some(index) = waiting.pop() {
            if !std::mem::replace(&mut leads[index], true) {
                waiting.extend(before[index].iter().map(|(from, _)| from));
            }
        }
        leads.truncate(self.code.len());
        leads
    }

    pub(super) fn arrows_into<'a>(&'a self, leaving: impl Fn(NodeId) -> &'a [Edge]) -> Vec<Vec<Arrow>> {
        let mut before = vec![Vec::new(); self.code.len() + self.nodes.len()];
        for (index, op) in self.code.iter().enumerate() {
            op.successors(Pc::new(index)).iter().for_each(|next| before[next.index()].push((index, None)));
            if let Op::Goto(node) = op {
                before[self.code.len() + *node as usize].push((index, None));
            }
        }
        for node in self.node_ids() {
            for edge in leaving(node) {
                let expired = if let Trigger::Timer(timer) = edge.trigger { Some(timer) } else { None };
                before[edge.entry.index()].push((self.code.len() + node.index(), expired));
            }
        }
        before
    }

    pub(super) fn find_counter_changes(&mut self) {
        self.changes_after =
            self.leads_to(|op| matches!(op, Op::Change { .. }), |node| self.spontaneous(node));
        self.changes_by_input = vec![false; self.model.inputs.len()];
        for edge in &self.edges {
            if let Trigger::Input(input) = edge.trigger {
                self.changes_by_input[input.index()] |= self.changes_after[edge.entry.index()];
            }
        }
        for node in self.node_ids() {
            let changes = self.spontaneous(node).iter().any(|edge| self.changes_after[edge.entry.index()]);
            self.nodes[node.index()].changes_counters = changes;
            self.changes_counters_unasked |= changes;
        }
    }

    /// A way for a timer or a `may` to leave `input` unspecified after the tester has sent it in `node`.
    pub fn crossing(&self, node: NodeId, input: InputId) -> Option<Crossing<'_>> {
        let guards = |node| self.on_input(node, input).iter().map(|edge| &edge.guard);
        let is_specified = |reached| {
            guards(reached).any(|guard| *guard == Expr::TRUE)
                || guards(node).all(|guard| guards(reached).any(|it| it == guard))
        };
        let drifts = self.drifts[node.index()].get_or_init(|| self.drifts_from(node));
        let &(first, lands_in) = drifts.iter().find(|(_, reached)| !is_specified(*reached))?;
        Some(Crossing { overtaken_by: &self.spontaneous(node)[first as usize], lands_in })
    }

    fn drifts_from(&self, node: NodeId) -> Vec<Drift> {
        let own_moves = self.spontaneous(node).iter().zip(0..).filter(|(it, _)| it.trigger != Trigger::When);
        let mut waiting: VecDeque<(u32, &Edge)> = own_moves.map(|(edge, first)| (first, edge)).collect();
        let (mut seen, mut drifts) = (HashSet::default(), Vec::new());
        for _ in 0..waiting.len() + LONGEST_RACE {
            let Some((first, edge)) = waiting.pop_front() else { break };
            for reached in self.targets(edge.entry).filter(|&reached| seen.insert(reached)) {
                let whens = self.on_when(reached);
                let is_passed_through = whens.iter().any(|edge| edge.guard == Expr::TRUE);
                drifts.extend((!is_passed_through).then_some((first, reached)));
                let next = if is_passed_through { whens } else { self.spontaneous(reached) };
                waiting.extend(next.iter().map(|edge| (first, edge)));
            }
        }
        drifts
    }
}
