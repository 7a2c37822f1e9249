//! What `check` says of a model that compiles: dead parts, races into the unspecified, and real timer windows.

use foldhash::HashSet;

use crate::explorer::{Edge, Expiry, Graph, NodeId};
use crate::model::{
    Diagnostic, Expr, InputId, Machine, Op, OutputId, Pc, Severity, TimerId, Transition, TransitionId,
    Trigger,
};
use crate::strategy::{Menus, Rehearsal};
use crate::time::{Delay, Nanos};

/// When a timer's output is accepted, counted from the moment that the tester sends what starts the timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerWindow {
    pub timer: TimerId,
    pub started_by: Option<TransitionId>,
    /// `None` if its expiry emits nothing, in which case the window is that of the expiry.
    pub output: Option<OutputId>,
    /// `None` if it depends on the session's data.
    pub window: Option<Delay>,
}

pub fn warnings(graph: &Graph) -> Vec<Diagnostic> {
    if let Some(imported) = &graph.model.imported {
        let undirected =
            imported.undirected.clone().map(|it| Diagnostic { severity: Severity::Warning, ..it });
        return undirected.into_iter().chain(imported.warnings.clone()).collect();
    }
    let menus = Menus::unweighted(graph);
    let (nodes, live) = live_parts(graph, &menus);
    let mut all = dead_parts(graph, &nodes, &live);
    all.extend(idle_timers(graph));
    all.extend(races(graph, &nodes));
    all.extend(hold_ups(graph));
    all.extend(Rehearsal::new(graph, &menus).faults.iter().map(|fault| {
        let warning = Diagnostic::warning(format!("a run can stop here with an error: {}", fault.message));
        warning.at(fault.span).note("this came up when the model was played alone, with random values")
    }));
    all.sort_by_key(Diagnostic::span);
    all.dedup();
    all
}

/// The nodes and transitions that can be reached through inputs for which there are values.
fn live_parts(graph: &Graph, menus: &Menus) -> (Vec<NodeId>, HashSet<TransitionId>) {
    let mut nodes: Vec<NodeId> = Vec::new();
    let (mut seen, mut live) = (HashSet::default(), HashSet::default());
    let mut waiting: Vec<NodeId> = graph.targets(graph.init).collect();
    while let Some(node) = waiting.pop() {
        if !seen.insert(node) {
            continue;
        }
        nodes.push(node);
        let offered: HashSet<TransitionId> =
            menus.of(node).alternatives.iter().map(|it| it.transitions[0]).collect();
        let is_open = |edge: &&Edge| {
            !matches!(edge.trigger, Trigger::Input(_))
                || edge.transition.is_some_and(|it| offered.contains(&it))
        };
        for edge in graph.edges_of(node).iter().filter(is_open) {
            live.extend(graph.handlers_of(edge));
            waiting.extend(graph.targets(edge.entry));
        }
    }
    nodes.sort();
    (nodes, live)
}

fn dead_parts(graph: &Graph, nodes: &[NodeId], live: &HashSet<TransitionId>) -> Vec<Diagnostic> {
    let machine = &graph.model.machine;
    let mut is_reached = vec![false; machine.states.len()];
    for node in nodes.iter().map(|&node| graph.node(node)) {
        node.member_states.iter().chain([&node.state]).for_each(|state| is_reached[state.index()] = true);
    }
    // Where the graph does not know the machines' states, any that a live handler goes to may be reached.
    if machine.has_members() && nodes.iter().any(|&node| graph.node(node).member_states.is_empty()) {
        let entries = live.iter().map(|&id| graph.model.transition(id).entry).chain(machine.inits());
        for op in entries.flat_map(|entry| machine.ops_from(entry)) {
            if let Op::Goto(state) = op {
                is_reached[*state as usize] = true;
            }
        }
    }
    let optional = optional_states(machine);
    let states =
        machine.states.iter().zip(0..).filter(|(_, at)| !is_reached[*at as usize] && !optional.contains(at));
    let mut all: Vec<Diagnostic> = states
        .map(|(state, _)| {
            Diagnostic::warning(format!("the state `{}` is never reached", state.name)).at(state.span)
        })
        .collect();
    // A handler that several states share, or that takes several inputs, is of use if any of them is.
    let used: HashSet<_> = live.iter().map(|&id| graph.model.transition(id).span).collect();
    for dead in
        machine.transitions.iter().filter(|it| is_reached[it.state.index()] && !used.contains(&it.span))
    {
        let cause = match dead.trigger {
            Trigger::Timer(_) => {
                "its timer does not run here, its guard is false, or an earlier handler takes the expiry"
            }
            Trigger::Input(_) => "no values were found that keep its guard and that no earlier handler takes",
            Trigger::Signal(_) => {
                "its signal is not raised here, its guard is false, or an earlier handler takes it"
            }
            Trigger::When | Trigger::May => {
                "its guard is false here, or an earlier handler always comes first"
            }
        };
        all.push(Diagnostic::warning("this handler never runs").at(dead.span).note(cause));
    }
    all
}

/// The states that other values of the constants could lead to.
fn optional_states(machine: &Machine) -> HashSet<u32> {
    let mut waiting: Vec<u32> =
        machine.states.iter().zip(0..).filter(|it| it.0.is_optional).map(|it| it.1).collect();
    let mut found = HashSet::default();
    while let Some(state) = waiting.pop() {
        if found.insert(state) {
            let first = machine.transitions.partition_point(|it| it.state.0 < state);
            let own = machine.transitions[first..].iter().take_while(|it| it.state.0 == state);
            let ops = own.flat_map(|it| machine.ops_from(it.entry));
            waiting.extend(ops.filter_map(|op| if let Op::Goto(to) = op { Some(*to) } else { None }));
        }
    }
    found
}

fn idle_timers(graph: &Graph) -> Vec<Diagnostic> {
    let machine = &graph.model.machine;
    let timer_of = |it: &Transition| if let Trigger::Timer(timer) = it.trigger { Some(timer) } else { None };
    let handled: HashSet<_> = machine
        .transitions
        .iter()
        .filter_map(timer_of)
        .map(|timer| machine.timers[timer.index()].span)
        .collect();
    let idle = machine.timers.iter().filter(|timer| !handled.contains(&timer.span));
    idle.map(|timer| Diagnostic::warning("no handler takes this timer's expiry").at(timer.span)).collect()
}

/// Outputs that may take so long that a device with a task for each machine would show another's timer meanwhile.
fn hold_ups(graph: &Graph) -> Vec<Diagnostic> {
    let (machine, patience) =
        (&graph.model.machine, graph.nodes.first().map(|it| it.patience).unwrap_or_default());
    let mut all = Vec::new();
    for handler in machine.transitions.iter().filter(|_| machine.members.len() > 1) {
        let own = &machine.members[machine.member_of(handler.state)];
        let Some(timer) = (0..machine.timers.len()).find(|it| !own.timers.contains(it)) else { continue };
        for op in machine.ops_from(handler.entry) {
            if let Op::Emit(emit) = op
                && emit.within.as_ref().and_then(constant).is_some_and(|it| it.max > patience)
            {
                let text = format!("while this output is owed, `{}` has to wait", machine.timers[timer].name);
                let warning =
                    Diagnostic::warning(text).at(emit.span).note("a session handles one trigger at a time");
                all.push(
                    warning.help(
                        "if the other machines go on meanwhile, start a timer and emit when it expires",
                    ),
                );
            }
        }
    }
    all
}

fn races(graph: &Graph, nodes: &[NodeId]) -> Vec<Diagnostic> {
    let model = &graph.model;
    let mut reported = HashSet::default();
    let pairs =
        nodes.iter().flat_map(|&node| (0..model.inputs.len()).map(move |input| (node, InputId::new(input))));
    let race = |(node, input): (NodeId, InputId)| {
        let handler = model.transition(graph.on_input(node, input).first()?.transition?);
        let crossing = graph.crossing(node, input).filter(|_| reported.insert((handler.state, input)))?;
        let (name, from, to) =
            (&model.input(input).name, graph.state_name(node), graph.state_name(crossing.lands_in));
        let text =
            format!("`{name}`, sent in `{from}`, can arrive in `{to}`, which does not say what it does");
        let mut warning = Diagnostic::warning(text).at(handler.span);
        if let Some(first) = crossing.overtaken_by.transition {
            warning = warning.label(model.transition(first).span, "this can overtake it");
        }
        Some(
            warning
                .note("a transaction in which that happens goes unjudged")
                .help(format!("handle `{name}` in `{to}` too")),
        )
    };
    pairs.filter_map(race).collect()
}

/// Tolerance, `within` and the link's `allowance` add up.
pub fn timer_windows(graph: &Graph, allowance: Nanos) -> Vec<TimerWindow> {
    if graph.model.machine.timers.iter().all(|timer| timer.is_window) {
        return Vec::new();
    }
    let expiries = graph.expiries();
    let (mut all, mut listed) = (Vec::new(), HashSet::default());
    let handlers = graph
        .node_ids()
        .flat_map(|node| graph.edges_of(node).iter().map(move |it| (node, Some(it), it.entry)));
    for (node, edge, entry) in std::iter::once((NodeId(0), None, graph.init)).chain(handlers) {
        let places: Vec<Pc> = graph.places_from(entry).collect();
        let bounds = places.iter().filter_map(|&pc| graph.emit(pc)?.within.as_ref());
        let longest: Option<Vec<Nanos>> = bounds.map(|within| Some(constant(within)?.max)).collect();
        let starting = longest.map(|all| all.into_iter().max().unwrap_or(graph.node(node).patience));
        let starting =
            if graph.model.machine.has_members() { graph.longest_time(node, entry) } else { starting };
        for pc in places {
            let Op::Start { delay, span, .. } = &graph.code[pc.index()] else { continue };
            let started_by = edge.and_then(|edge| graph.starter(edge, *span));
            for &Expiry { timer, output, within } in expiries.get(&pc).into_iter().flatten() {
                let link = allowance + if output.is_some() { allowance } else { Nanos::ZERO };
                let window =
                    constant(delay).zip(within).zip(starting).map(|((delay, [min, max]), starting)| Delay {
                        min: delay.min + Nanos(min as i64),
                        max: link + starting + delay.max + Nanos(max as i64),
                    });
                if listed.insert((timer, started_by, output, window.map(|it| (it.min, it.max)))) {
                    all.push(TimerWindow { timer, started_by, output, window });
                }
            }
        }
    }
    all
}

fn constant([min, max]: &[Expr; 2]) -> Option<Delay> {
    Some(Delay { min: Nanos(min.constant()? as i64), max: Nanos(max.constant()? as i64) })
}
