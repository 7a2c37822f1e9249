//! Which outputs can follow from each start of a timer.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Graph;
use crate::model::{Emit, Expr, Op, OutputId, Pc, TimerId, Trigger, Value};

/// What is seen first when a timer expires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Expiry {
    pub timer: TimerId,
    pub output: Option<OutputId>,
    /// The bounds of the output's delay, unless they depend on data.
    pub within: Option<[Value; 2]>,
}

impl Graph {
    /// For each `Start`, the expiries that can come before its timer is stopped or started again.
    pub fn expiries(&self) -> HashMap<Pc, Vec<Expiry>> {
        let before = self.arrows_into(|node| self.edges_of(node));
        let mut by_start: HashMap<Pc, Vec<Expiry>> = HashMap::default();
        let mut seen_in = vec![usize::MAX; before.len()];
        for (round, (expiry, mut waiting)) in self.nodes_by_expiry().into_iter().enumerate() {
            let mut is_new = |place: usize| std::mem::replace(&mut seen_in[place], round) != round;
            waiting.retain(|&place| is_new(place));
            let is_this = |timer: &Expr| timer.constant() == Some(expiry.timer.0.into());
            while let Some(place) = waiting.pop() {
                match self.code.get(place) {
                    Some(Op::Start { timer, .. }) if is_this(timer) || timer.constant().is_none() => {
                        by_start.entry(Pc::new(place)).or_default().push(expiry);
                        if is_this(timer) {
                            continue;
                        }
                    }
                    Some(Op::Stop { timer }) if is_this(timer) => continue,
                    Some(Op::End(_)) => continue,
                    _ => {}
                }
                let while_running =
                    before[place].iter().filter(|(_, expired)| *expired != Some(expiry.timer));
                waiting.extend(while_running.map(|(from, _)| *from).filter(|&from| is_new(from)));
            }
        }
        by_start
    }

    fn nodes_by_expiry(&self) -> BTreeMap<Expiry, Vec<usize>> {
        let mut all: BTreeMap<Expiry, Vec<usize>> = BTreeMap::new();
        for node in self.node_ids() {
            for edge in self.on_timers(node) {
                let Trigger::Timer(timer) = edge.trigger else { continue };
                for emit in self.first_emits(edge.entry) {
                    let within = emit.map_or(Some([0, 0]), |emit| {
                        let [min, max] = emit.within.as_ref()?;
                        Some([min.constant()?, max.constant()?])
                    });
                    let nodes =
                        all.entry(Expiry { timer, output: emit.map(|it| it.output), within }).or_default();
                    let place = self.code.len() + node.index();
                    nodes.extend((nodes.last() != Some(&place)).then_some(place));
                }
            }
        }
        all
    }

    /// The first output on each way through a handler, or `None` for a way without any.
    pub fn first_emits(&self, entry: Pc) -> Vec<Option<&Emit>> {
        let mut seen = HashSet::from_iter([entry]);
        let (mut waiting, mut found) = (vec![entry], Vec::new());
        while let Some(pc) = waiting.pop() {
            match &self.code[pc.index()] {
                Op::Emit(emit) => found.push(Some(&**emit)),
                Op::Goto(_) => found.push(None),
                op => waiting.extend(op.successors(pc).into_iter().filter(|&next| seen.insert(next))),
            }
        }
        found
    }
}
