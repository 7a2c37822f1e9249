//! What `check` prints.

use std::fmt;

use serde::Serialize;

use super::{JSON_VERSION, counted};
use crate::explorer::Graph;
use crate::lint::{self, TimerWindow};
use crate::time::Nanos;

/// Warnings past this many take one line each.
const MOST_EXCERPTS: usize = 50;

#[derive(Debug, Serialize)]
pub struct Check {
    pub version: u32,
    pub model: String,
    pub states: usize,
    pub transitions: usize,
    pub nodes: usize,
    pub edges: usize,
    pub timers: Vec<Timer>,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    allowance: Nanos,
}

#[derive(Debug, Serialize)]
pub struct Timer {
    pub name: String,
    pub started_by: String,
    pub output: Option<String>,
    /// The earliest and the latest, or `None` if they depend on the session's data.
    pub window_ms: Option<[f64; 2]>,
}

#[derive(Debug, Serialize)]
pub struct Warning {
    pub message: String,
    pub at: Option<String>,
    #[serde(skip)]
    pub coloured: String,
}

impl Check {
    pub fn new(graph: &Graph, allowance: Nanos) -> Self {
        let model = &graph.model;
        let timer = |it: TimerWindow| Timer {
            name: model.machine.timers[it.timer.index()].name.clone(),
            started_by: it.started_by.map_or_else(|| "init".to_owned(), |id| model.describe(id)),
            output: it.output.map(|output| model.output(output).name.clone()),
            window_ms: it.window.map(|window| [window.min.as_millis(), window.max.as_millis()]),
        };
        let warnings = lint::warnings(graph).into_iter().enumerate().map(|(index, it)| {
            let at = it.span().map(|span| model.sources.locate(span));
            let coloured = match &at {
                Some(at) if index >= MOST_EXCERPTS => format!("warning: {} ({at})", it.message),
                _ => model.sources.render(&it) + "\n",
            };
            Warning { message: it.message, at, coloured }
        });
        Self {
            version: JSON_VERSION,
            model: model.name.clone(),
            states: model.imported.as_ref().map_or(model.machine.states.len(), |it| it.states),
            transitions: model.imported.as_ref().map_or(model.machine.transitions.len(), |it| it.transitions),
            nodes: graph.nodes.len(),
            edges: graph.edges.len(),
            timers: lint::timer_windows(graph, allowance).into_iter().map(timer).collect(),
            warnings: warnings.collect(),
            allowance,
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.warnings.iter().try_for_each(|warning| writeln!(f, "{}", warning.coloured))?;
        let Self { model, states, transitions, nodes, edges, .. } = self;
        let [states, transitions, nodes, edges] =
            [(states, "state"), (transitions, "transition"), (nodes, "node"), (edges, "edge")]
                .map(|(count, noun)| counted(*count, noun));
        writeln!(f, "{model}: {states}, {transitions}; the graph has {nodes} and {edges}")?;
        if !self.timers.is_empty() {
            writeln!(
                f,
                "Timers, from the trigger that starts them, with {} for the link each way:",
                self.allowance
            )?;
        }
        for Timer { name, started_by, output, window_ms } in &self.timers {
            let what = output
                .as_ref()
                .map_or_else(|| "it expires".to_owned(), |output| format!("{output} is accepted"));
            let when = window_ms.map_or_else(
                || "at a time that depends on data".to_owned(),
                |[from, to]| format!("from {} to {}", exact(from), exact(to)),
            );
            writeln!(f, "  {name}, after {started_by}: {what} {when}")?;
        }
        Ok(())
    }
}

/// To the microsecond, since a long timer's tolerance would vanish in the usual rounding.
fn exact(millis: f64) -> String {
    let micros = (millis * 1e3).round();
    if micros < 1e6 { format!("{}ms", micros / 1e3) } else { format!("{}s", micros / 1e6) }
}
