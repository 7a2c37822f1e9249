//! A model with data as a plain automaton: a state for each valuation, and a label for each message with its values.

use crate::explorer::Graph;
use crate::import::{Arc, Automaton, Cause, MOST_STATES, MOST_TRANSITIONS, Parsed};
use crate::model::{Diagnostic, Span};
use crate::space::{Index, Label, Limits, Lts, Options, Space};
use crate::wire;

/// The most values that the fields of one message may have together.
const LARGEST_DOMAIN: i128 = 4096;

/// It is a Mealy machine if each input has at most one output and nothing else happens. Times are left out.
pub fn automaton(graph: &Graph) -> Parsed<Automaton> {
    let options = Options {
        largest_domain: LARGEST_DOMAIN,
        all_orders: true,
        fills_open_fields: true,
        ..Options::default()
    };
    let space = Space::with(graph, options);
    let lts = explored(&space)?;
    let steps = || lts.ids().flat_map(|from| lts.steps(from));
    let is_reaction = |label: &Label| label.input().is_some() && label.outputs.len() <= 1;
    let is_mealy = steps().all(|it| is_reaction(lts.label(it.label)))
        && lts.starts().iter().all(|it| lts.label(it.label).outputs.is_empty());
    let mut unfolding =
        Unfolding { graph, automaton: Automaton { is_system: !is_mealy, ..Automaton::default() } };
    for index in lts.ids() {
        unfolding.automaton.add_state(&space.show(lts.state(index)), Span::default())?;
    }
    for step in lts.starts() {
        let start = unfolding.outputs(lts.label(step.label), 0, step.to)?;
        unfolding.automaton.starts.push(start);
    }
    lts.ids().try_for_each(|from| unfolding.leave(&lts, from))?;
    unfolding.automaton.finished(&Default::default())
}

fn explored(space: &Space<'_>) -> Parsed<Lts> {
    let model = &space.graph.model;
    let refuse = |cause: String| {
        Err(Diagnostic::error(format!("this model cannot be written out, since {cause}")).into())
    };
    if model.has_secrets() {
        return refuse("its labels would show its secrets".to_owned());
    }
    if let Some(counter) = model.counters.first() {
        return refuse(format!("the counter `{}` belongs to no one session", counter.name));
    }
    let explore = |states, moves| {
        space.explore_with(Limits { states, moves }, |mark, it| {
            (!it.label.breaks_a_must(model)).then_some(mark)
        })
    };
    // A wide field nearly always shows early, which spares the search to the limit.
    let early = explore(1000, 100_000);
    let lts =
        if early.is_complete || !early.is_exact { early } else { explore(MOST_STATES, MOST_TRANSITIONS) };
    match lts.faults.first() {
        Some((.., fault)) => Err(fault.diagnostic().into()),
        None if !lts.is_exact => refuse(format!(
            "a message has more than {LARGEST_DOMAIN} values; narrow its fields, as in `u16 in 0..4`"
        )),
        None if !lts.is_complete => {
            refuse(format!("it has more than {MOST_STATES} states or {MOST_TRANSITIONS} transitions"))
        }
        None => Ok(lts),
    }
}

struct Unfolding<'g> {
    graph: &'g Graph,
    automaton: Automaton,
}

impl Unfolding<'_> {
    fn arc(&mut self, from: u32, meaning: (Cause, Option<u32>), to: u32) -> Parsed<()> {
        self.automaton.add_arc(Arc::new(from, meaning, to, Span::default()))
    }

    fn output(&mut self, label: &Label, index: usize) -> Option<u32> {
        let output = label.outputs.get(index)?;
        Some(
            self.automaton
                .outputs
                .number(&wire::line_of(self.graph.model.output(output.id), &output.fields), output.span),
        )
    }

    /// A chain of states that owe a move's outputs from `first` on. Returns where it begins.
    fn outputs(&mut self, label: &Label, first: usize, to: Index) -> Parsed<u32> {
        (first..label.outputs.len()).rev().try_fold(to.0, |next, index| {
            let (state, output) = (self.automaton.add_state("", Span::default())?, self.output(label, index));
            if label.outputs[index].within.max > self.graph.quiescence {
                self.arc(state, (Cause::Tick, None), state)?;
            }
            self.arc(state, (Cause::Own, output), next).map(|()| state)
        })
    }

    fn leave(&mut self, lts: &Lts, from: Index) -> Parsed<()> {
        for step in lts.steps(from) {
            let label = lts.label(step.label);
            let input = label.input().map(|input| {
                let message = self.graph.model.input(input);
                Cause::Input(
                    self.automaton.inputs.number(&wire::line_of(message, &label.fields), message.span),
                )
            });
            let is_slow = label.outputs.first().is_some_and(|it| it.within.max > self.graph.quiescence);
            let has_first_output = !self.automaton.is_system || input.is_none() && !is_slow;
            let output = if has_first_output { self.output(label, 0) } else { None };
            let to = self.outputs(label, usize::from(has_first_output), step.to)?;
            self.arc(from.0, (input.unwrap_or(Cause::Own), output), to)?;
        }
        let rest = lts.rest(from);
        match (rest.is_urgent || !self.automaton.is_system, rest.is_quiescent) {
            (false, false) => self.arc(from.0, (Cause::Tick, None), from.0),
            (false, true) if rest.has_may => self.arc(from.0, (Cause::Delta, None), from.0),
            _ => Ok(()),
        }
    }
}
