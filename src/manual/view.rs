//! Shows where a session stands: its state set, the enabled inputs and the expected outputs.

use anstyle::Style;

use super::command::{COMMANDS, Choice};
use super::offer::Offer;
use crate::explorer::{Edge, Graph, NodeId};
use crate::judge::{Config, StateSet};
use crate::model::{Model, Op, Pc, Trigger};
use crate::step;
use crate::time::{Nanos, Time, Window};

/// The most rows under one heading, unless all are asked for.
const MOST_ROWS: usize = 20;
const WIDEST_COLUMN: usize = 56;

pub struct View<'a> {
    pub graph: &'a Graph,
    pub set: &'a StateSet,
    pub now: Time,
    pub is_whole: bool,
}

impl View<'_> {
    pub fn states(&self) -> String {
        self.section("state", self.set.configs().iter().map(|config| self.state(config)).collect())
    }

    pub fn inputs(&self, offers: &[Offer<'_>]) -> String {
        let model = &self.graph.model;
        let text = |Offer { alternative, parts }: &Offer<'_>| {
            let parts: Vec<_> = parts.iter().map(|it| model.input(it.input).show(&it.fields)).collect();
            let name = alternative.refinement.map(|it| format!("{}: ", model.refinements[it].name));
            name.unwrap_or_default() + &parts.join(", ")
        };
        let texts: Vec<_> = offers.iter().map(text).collect();
        let width = texts.iter().map(String::len).filter(|&it| it <= WIDEST_COLUMN).max().unwrap_or(0);
        let row = |(index, offer): (usize, &Offer<'_>)| {
            let effects = self.effects(self.set.configs()[0].node, &offer.alternative.entries);
            format!("{:<3}{:<width$}  {effects}", index + 1, texts[index])
        };
        let rows: Vec<_> = offers.iter().enumerate().map(row).collect();
        let why = if self.set.outlook().owes { "none while an output is owed" } else { "none" };
        self.section("inputs", if rows.is_empty() { vec![why.to_owned()] } else { rows })
    }

    pub fn outputs(&self) -> String {
        let mut rows: Vec<_> = self.set.configs().iter().flat_map(|config| self.expected(config)).collect();
        if rows.is_empty() {
            rows.push("none".to_owned());
        }
        self.section("outputs", rows)
    }

    fn section(&self, heading: &str, rows: Vec<String>) -> String {
        let mut rows = distinct(rows);
        if !self.is_whole && rows.len() > MOST_ROWS {
            let hidden = rows.split_off(MOST_ROWS).len();
            rows.push(format!("and {hidden} more, which `show` lists"));
        }
        let bold = Style::new().bold();
        format!("{bold}{heading:<9}{bold:#}{}\n", rows.join("\n         "))
    }

    fn state(&self, config: &Config) -> String {
        self.graph.model.machine.show(self.graph.node(config.node).state, &config.store)
    }

    fn expected(&self, config: &Config) -> Vec<String> {
        let (graph, node) = (self.graph, config.node);
        let owed = config.owed(graph);
        if !owed.is_empty() {
            return owed.iter().map(|it| format!("{}  is due {}", it.text, self.within(it.window))).collect();
        }
        let row = |edge: &Edge| {
            let when = match edge.trigger {
                Trigger::Timer(timer) => {
                    let expiry =
                        Some(config.expiries()[timer.index()]).filter(|it| it.earliest != Time::NEVER)?;
                    format!(
                        "when {} expires, {}",
                        graph.model.machine.timers[timer.index()].name,
                        self.within(expiry)
                    )
                }
                Trigger::May => "if the device likes, at any time".to_owned(),
                _ => return None,
            };
            let rivals = graph.spontaneous(node).iter().filter(|it| it.trigger == edge.trigger);
            let rivals = rivals.filter(|it| it.trigger != Trigger::May || std::ptr::eq(*it, edge));
            let taken = step::select(rivals, &mut config.store.clone()).ok()??;
            std::ptr::eq(taken, edge).then(|| format!("{}  {when}", self.effects(node, &[edge.entry])))
        };
        graph.spontaneous(node).iter().filter_map(row).collect()
    }

    fn within(&self, window: Window) -> String {
        let [from, to] = [window.earliest, window.latest].map(|time| (time - self.now).max(Nanos::ZERO));
        format!("in {from}..{to}")
    }

    /// The outputs of handlers that run one after another, and where the last one ends.
    fn effects(&self, from: NodeId, entries: &[Pc]) -> String {
        let (graph, model) = (self.graph, &self.graph.model);
        let outputs_of = |&entry: &Pc| {
            let ops = graph.ops_from(entry);
            let names = ops.iter().filter_map(|op| {
                if let Op::Emit(it) = op { Some(&*model.output(it.output).name) } else { None }
            });
            let has_branches = ops.iter().any(|op| matches!(op, Op::Branch { .. } | Op::Either { .. }));
            match distinct(names.collect()).join(", ") {
                names if has_branches && !names.is_empty() => format!("perhaps {names}"),
                names => names,
            }
        };
        let outputs: Vec<_> = entries.iter().map(outputs_of).filter(|it| !it.is_empty()).collect();
        let ops = entries.last().map(|&entry| graph.ops_from(entry)).unwrap_or_default();
        let has_end = ops.iter().any(|op| op.outcome().is_some());
        let place = |op: &&Op| match op {
            Op::End(outcome) | Op::Outcome(outcome) => {
                Some(format!("end {}", model.outcomes[outcome.index()]))
            }
            Op::Goto(node) if model.machine.has_members() => {
                let [before, after] = [from, NodeId(*node)].map(|it| &graph.node(it).member_states);
                let moved = after.iter().filter(|it| !before.contains(it) && !has_end);
                let names: Vec<_> = moved.map(|it| model.machine.states[it.index()].name.as_str()).collect();
                (!names.is_empty()).then(|| format!("goto {}", names.join(", ")))
            }
            Op::Goto(node) => {
                let state = graph.node(NodeId(*node)).state;
                let is_new = state != graph.node(from).state && !(has_end && state.index() == 0);
                is_new.then(|| format!("goto {}", graph.state_name(NodeId(*node))))
            }
            _ => None,
        };
        let outputs = if outputs.is_empty() { "no output".to_owned() } else { outputs.join(", ") };
        match distinct(ops.iter().filter_map(place).collect()).join(" or ") {
            places if places.is_empty() => outputs,
            places => format!("{outputs}; {places}"),
        }
    }
}

pub fn distinct<T: Clone + Eq + std::hash::Hash>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = foldhash::HashSet::default();
    items.retain(|item| seen.insert(item.clone()));
    items
}

pub fn help(model: &Model) -> String {
    let commands = COMMANDS.iter().filter(|(.., meaning)| !meaning.is_empty());
    let commands: String = commands
        .map(|(word, rest, meaning)| format!("  {:<13}{meaning}\n", format!("{word} {rest}")))
        .collect();
    let inputs: String = Choice::all(model).map(|it| format!("  {}\n", it.signature(model))).collect();
    format!(
        "Commands:\n  {:<13}Send the input with this number in the last list.\n{commands}Inputs:\n{inputs}",
        "NUMBER"
    )
}
