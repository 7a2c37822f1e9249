//! A model as a state diagram, coloured by coverage if a run is known.

mod dot;
mod layout;
mod svg;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub use svg::Picture;

use super::summary::is_to_be_covered;
use super::{counted, one_line, thousands};
use crate::model::{Model, Op, Pc, Transition, TransitionId, Trigger};

/// Past these, a drawing is no longer of use.
const MOST_BOXES: usize = 40;
const MOST_ARROWS: usize = 70;
const MOST_LINES: usize = 8;
const LONGEST_LINE: usize = 44;

/// One handler, in a box or beside an arrow.
#[derive(Clone, Debug)]
struct Line {
    text: String,
    /// All that is known of it, for a tooltip.
    title: String,
    /// How often it was taken, if a run is known.
    count: Option<u64>,
}

/// A state, or an outcome that ends the session.
#[derive(Clone, Debug, Default)]
struct Node {
    name: String,
    is_outcome: bool,
    is_initial: bool,
    /// The handlers that stay in the state.
    lines: Vec<Line>,
    coverage: Covered,
}

#[derive(Clone, Debug)]
struct Arrow {
    from: usize,
    to: usize,
    lines: Vec<Line>,
    coverage: Covered,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Covered {
    #[default]
    Unknown,
    All,
    Some,
    None,
}

#[derive(Clone, Debug)]
pub struct Diagram {
    name: String,
    /// States in the order of their distance from the start, then outcomes.
    nodes: Vec<Node>,
    arrows: Vec<Arrow>,
    /// What has been left out.
    pub note: Option<String>,
}

impl Diagram {
    /// `counts` is how often each handler was taken, and `outcomes` how often each outcome was reached.
    pub fn new(model: &Model, run: Option<(&[u64], &BTreeMap<String, u64>)>) -> Self {
        let states = model.machine.states.iter().map(|it| (&it.name, false));
        let names = states.chain(model.outcomes.iter().map(|name| (name, true)));
        let mut nodes: Vec<_> = names
            .map(|(name, is_outcome)| Node { name: one_line(name), is_outcome, ..Node::default() })
            .collect();
        let (mut arrows, mut own) = (BTreeMap::<_, Vec<Line>>::new(), vec![Vec::new(); nodes.len()]);
        for (index, transition) in model.machine.transitions.iter().enumerate() {
            let (from, count) =
                (transition.state.index(), run.and_then(|(counts, _)| counts.get(index).copied()));
            let count = count.filter(|_| is_to_be_covered(model, index));
            own[from].push(count);
            for (to, outputs) in endings(model, transition.entry, from) {
                let line = Line::new(model, TransitionId::new(index), &outputs, count);
                if to == from {
                    nodes[from].lines.push(line)
                } else {
                    arrows.entry((from, to)).or_default().push(line)
                }
            }
        }
        for (node, own) in nodes.iter_mut().zip(own) {
            let reached = run.map(|(_, outcomes)| outcomes.get(&node.name).copied().unwrap_or(0));
            node.coverage = if node.is_outcome { Covered::of([reached]) } else { Covered::of(own) };
            if let Some(count) = reached.filter(|_| node.is_outcome) {
                node.name = format!("{} × {}", node.name, thousands(count));
            }
        }
        for init in model.machine.inits().into_iter().filter(|_| !model.machine.states.is_empty()) {
            endings(model, init, 0).into_keys().for_each(|it| nodes[it].is_initial = true);
        }
        let arrow = |((from, to), lines): (_, Vec<Line>)| Arrow {
            from,
            to,
            coverage: Covered::of(lines.iter().map(|it| it.count)),
            lines,
        };
        let arrows = arrows.into_iter().map(arrow).collect();
        let mut diagram = Self { name: one_line(&model.name), nodes, arrows, note: None };
        diagram.keep(&diagram.nearest_first());
        diagram
    }

    fn nearest_first(&self) -> Vec<usize> {
        let mut next = vec![Vec::new(); self.nodes.len()];
        self.arrows.iter().for_each(|arrow| next[arrow.from].push(arrow.to));
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.nodes.len()]);
        let all = || 0..self.nodes.len();
        for start in all().filter(|it| self.nodes[*it].is_initial).chain(all()) {
            let mut waiting = VecDeque::from([start]);
            while let Some(node) = waiting.pop_front() {
                if !std::mem::replace(&mut is_seen[node], true) {
                    order.push(node);
                    waiting.extend(&next[node]);
                }
            }
        }
        order.sort_by_key(|it| self.nodes[*it].is_outcome);
        order
    }

    /// Leaves only these nodes, in this order.
    fn keep(&mut self, order: &[usize]) {
        let places: BTreeMap<_, _> = order.iter().enumerate().map(|(new, old)| (*old, new)).collect();
        self.nodes = order.iter().map(|old| std::mem::take(&mut self.nodes[*old])).collect();
        let moved = |it: Arrow| Some(Arrow { from: *places.get(&it.from)?, to: *places.get(&it.to)?, ..it });
        self.arrows = std::mem::take(&mut self.arrows).into_iter().filter_map(moved).collect();
        self.arrows.sort_by_key(|it| (it.from, it.to));
    }

    /// Keeps the states nearest to the start, a way into each, and then first the arrows that were not covered.
    pub fn cut_down(mut self) -> Self {
        let size = |it: &Self| (it.nodes.iter().filter(|it| !it.is_outcome).count(), it.arrows.len());
        let (states, arrows) = size(&self);
        self.keep(&Vec::from_iter(0..self.nodes.len().min(MOST_BOXES)));
        if self.arrows.len() > MOST_ARROWS {
            let mut entered = BTreeSet::from([0]);
            let rank = |it: Arrow| ((!entered.insert(it.to), it.coverage == Covered::All), it);
            let mut ranked: Vec<_> = std::mem::take(&mut self.arrows).into_iter().map(rank).collect();
            ranked.sort_by_key(|(rank, _)| *rank);
            self.arrows = ranked.into_iter().take(MOST_ARROWS).map(|(_, arrow)| arrow).collect();
        }
        let lists = self.nodes.iter_mut().map(|it| &mut it.lines);
        lists.chain(self.arrows.iter_mut().map(|it| &mut it.lines)).for_each(shorten);
        let shown = size(&self);
        self.note = (shown != (states, arrows)).then(|| {
            let (states, arrows) = (counted(states, "state"), counted(arrows, "arrow"));
            let part =
                format!("{} of {states}, those nearest to the start, and {} of {arrows}", shown.0, shown.1);
            format!("This shows {part}. `--format dot` has all of the model.")
        });
        self
    }
}

fn shorten(lines: &mut Vec<Line>) {
    if lines.len() > MOST_LINES {
        lines.sort_by_key(|line| line.count != Some(0));
        let rest = lines.split_off(MOST_LINES - 1);
        let count = rest.iter().map(|line| line.count).min().flatten();
        let title = Vec::from_iter(rest.iter().take(30).map(|line| line.text.as_str())).join("\n");
        lines.push(Line { text: format!("and {} more", rest.len()), title, count });
    }
}

/// Cuts a text down to so many characters.
pub(super) fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

impl Line {
    fn new(model: &Model, id: TransitionId, outputs: &[String], count: Option<u64>) -> Self {
        let (trigger, guard) = heading(model, model.transition(id));
        let effect = if outputs.is_empty() { String::new() } else { format!(" / {}", outputs.join(", ")) };
        let room = LONGEST_LINE.saturating_sub(trigger.len() + effect.len() + 3).max(1);
        let with_guard = |room| {
            let guard = guard.as_ref().map(|it| format!(" [{}]", clipped(it, room))).unwrap_or_default();
            one_line(&format!("{trigger}{guard}{effect}"))
        };
        let taken =
            count.map(|count| format!("\ntaken {}", counted(count as usize, "time"))).unwrap_or_default();
        let title = format!("{}\n{}{taken}", with_guard(400), one_line(&model.describe(id)));
        Self { text: clipped(&with_guard(room), LONGEST_LINE + 16), title, count }
    }
}

/// A handler's trigger, and its guard as it was written.
fn heading(model: &Model, transition: &Transition) -> (String, Option<String>) {
    let written = model.sources.text(transition.span).split_whitespace().collect::<Vec<_>>().join(" ");
    let guard = written.split_once(" if ").map(|(_, guard)| guard.to_owned());
    match transition.trigger {
        Trigger::Input(input) => (model.input(input).name.clone(), guard),
        Trigger::Timer(timer) => (format!("after {}", model.machine.timers[timer.index()].name), guard),
        Trigger::When => ("when".to_owned(), written.strip_prefix("when ").map(str::to_owned)),
        Trigger::May => ("may".to_owned(), guard),
        Trigger::Signal(signal) => (model.machine.signals[signal.index()].clone(), guard),
    }
}

/// The nodes at which the code from `entry` can end, each with the outputs and signals that can come on the way.
fn endings(model: &Model, entry: Pc, stays_in: usize) -> BTreeMap<usize, Vec<String>> {
    let (mut before, mut waiting) = (BTreeMap::from([(entry, BTreeSet::new())]), BTreeSet::from([entry]));
    let mut ends = BTreeMap::<_, BTreeSet<_>>::new();
    while let Some(pc) = waiting.pop_first() {
        let (op, mut sent) = (&model.machine.code[pc.index()], before[&pc].clone());
        let end = match op {
            Op::Goto(state) => Some(*state as usize),
            Op::Stay => Some(stays_in),
            Op::End(outcome) => Some(model.machine.states.len() + outcome.index()),
            Op::Emit(emit) => {
                sent.insert((false, emit.output.index()));
                None
            }
            Op::Raise(signal) => {
                sent.insert((true, signal.index()));
                None
            }
            _ => None,
        };
        if let Some(end) = end {
            ends.entry(end).or_default().extend(sent);
            continue;
        }
        for next in op.successors(pc) {
            if before.get(&next).is_none_or(|known| !known.is_superset(&sent)) {
                before.entry(next).or_default().extend(&sent);
                waiting.insert(next);
            }
        }
    }
    let name = |(is_signal, at): (bool, usize)| match is_signal {
        true => format!("raise {}", model.machine.signals[at]),
        false => model.outputs[at].name.clone(),
    };
    let names = |sent: BTreeSet<_>| sent.into_iter().map(name).collect();
    ends.into_iter().map(|(end, sent)| (end, names(sent))).collect()
}

impl Covered {
    fn of(counts: impl IntoIterator<Item = Option<u64>>) -> Self {
        let taken: BTreeSet<bool> = counts.into_iter().flatten().map(|count| count > 0).collect();
        match (taken.contains(&true), taken.contains(&false)) {
            (true, false) => Self::All,
            (true, true) => Self::Some,
            (false, true) => Self::None,
            (false, false) => Self::Unknown,
        }
    }

    /// As a class in the style sheet.
    fn name(self) -> &'static str {
        match self {
            Self::Unknown => "plain",
            Self::All => "all",
            Self::Some => "some",
            Self::None => "none",
        }
    }
}
