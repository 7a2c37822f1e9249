//! Co-reachability in the product of the graph and one observer: from where its goal can still come, if every guard
//! may go either way. What this rules out, no values can reach.

use std::collections::VecDeque;

use foldhash::HashSet;

use crate::explorer::{Graph, NodeId};
use crate::model::{Conclusion, Event, Expr, Observer, Op, Pc, Trigger};

const NEVER: u32 = u32::MAX;

#[derive(Debug, Default)]
pub struct Reach {
    states: usize,
    /// For each node and state of the observer, the fewest moves to the goal, and to where one fault would bring it.
    distances: Vec<[u32; 2]>,
    /// For each state, the events that are not the tester's and can violate there.
    fatal: Vec<Vec<Event>>,
}

/// The states in which an event can leave the observer.
fn after(observer: &Observer, state: u32, event: Event) -> Vec<u32> {
    let mut all = Vec::new();
    for rule in
        observer.states[state as usize].rules.iter().filter(|it| it.event == event && it.guard != Expr::FALSE)
    {
        let (mut seen, mut waiting) = (HashSet::default(), vec![rule.entry]);
        while let Some(pc) = waiting.pop() {
            match &observer.code[pc.index()] {
                Op::Goto(next) => all.push(*next),
                Op::Stay => all.push(state),
                op => waiting.extend(op.successors(pc).into_iter().filter(|&it| seen.insert(it))),
            }
        }
        if rule.guard == Expr::TRUE {
            return all;
        }
    }
    all.push(state);
    all
}

impl Reach {
    pub fn new(graph: &Graph, observer: &Observer) -> Self {
        let (states, goal) = (observer.states.len(), |it: u32| {
            matches!(observer.states[it as usize].conclusion, Some(Conclusion::Violate | Conclusion::Accept))
        });
        let is_property = observer.states.iter().any(|it| it.conclusion == Some(Conclusion::Violate));
        let events_of = |state: u32| {
            let mut events: Vec<Event> =
                observer.states[state as usize].rules.iter().map(|it| it.event).collect();
            events.sort_unstable();
            events.dedup();
            events
        };
        let fatal: Vec<Vec<Event>> = (0..states as u32)
            .map(|state| {
                let is_fatal = |&it: &Event| {
                    !matches!(it, Event::Input(_)) && after(observer, state, it).into_iter().any(goal)
                };
                events_of(state).into_iter().filter(|it| is_property && is_fatal(it)).collect()
            })
            .collect();
        // The observer's timers and the silences can come anywhere.
        let drifts: Vec<Vec<u32>> = (0..states as u32)
            .map(|state| {
                let unasked = events_of(state).into_iter().filter(|it| it.message(&graph.model).is_none());
                unasked.flat_map(|event| after(observer, state, event)).collect()
            })
            .collect();
        // Places are the ops, then the nodes.
        let place = |at: usize, state: u32| at * states + state as usize;
        let mut before = vec![Vec::new(); (graph.code.len() + graph.nodes.len()) * states];
        let mut arrow = |from: (usize, u32), to: usize, event: Option<Event>, length: u32| {
            for next in event.map_or_else(|| vec![from.1], |event| after(observer, from.1, event)) {
                before[place(to, next)].push((place(from.0, from.1), length));
            }
        };
        for state in (0..states as u32).filter(|&it| observer.states[it as usize].conclusion.is_none()) {
            for (at, op) in graph.code.iter().enumerate() {
                let event = graph.emit(Pc::new(at)).map(|it| Event::Output(it.output));
                op.successors(Pc::new(at))
                    .into_iter()
                    .for_each(|to| arrow((at, state), to.index(), event, 0));
                if let Op::Goto(node) = op {
                    arrow((at, state), graph.code.len() + *node as usize, None, 0);
                }
            }
            for (node, edge) in
                graph.node_ids().flat_map(|node| graph.edges_of(node).iter().map(move |it| (node, it)))
            {
                let event =
                    if let Trigger::Input(input) = edge.trigger { Some(Event::Input(input)) } else { None };
                arrow((graph.code.len() + node.index(), state), edge.entry.index(), event, 1);
            }
        }
        for at in 0..graph.code.len() + graph.nodes.len() {
            for (state, next) in
                drifts.iter().zip(0..).flat_map(|(all, state)| all.iter().map(move |&it| (state, it)))
            {
                before[place(at, next)].push((place(at, state), 1));
            }
        }
        let to_goal = distances(&before, |at| goal((at % states) as u32));
        let to_brink = distances(&before, |at| goal((at % states) as u32) || !fatal[at % states].is_empty());
        let both = to_goal.into_iter().zip(to_brink).skip(graph.code.len() * states);
        Self { states, distances: both.map(<[u32; 2]>::from).collect(), fatal }
    }

    /// `None` where neither the goal nor its brink can be reached.
    pub fn distance(&self, node: NodeId, state: u32) -> Option<u32> {
        self.distances[node.index() * self.states + state as usize].into_iter().find(|&it| it != NEVER)
    }

    pub fn fatal_events(&self, state: u32) -> &[Event] {
        &self.fatal[state as usize]
    }
}

/// Backward from the goals, over arrows of length zero or one.
fn distances(before: &[Vec<(usize, u32)>], is_goal: impl Fn(usize) -> bool) -> Vec<u32> {
    let mut all: Vec<u32> = (0..before.len()).map(|at| if is_goal(at) { 0 } else { NEVER }).collect();
    let mut waiting: VecDeque<usize> = (0..before.len()).filter(|&at| is_goal(at)).collect();
    while let Some(at) = waiting.pop_front() {
        for &(from, length) in &before[at] {
            if all[at] + length < all[from] {
                all[from] = all[at] + length;
                if length == 0 { waiting.push_front(from) } else { waiting.push_back(from) }
            }
        }
    }
    all
}
