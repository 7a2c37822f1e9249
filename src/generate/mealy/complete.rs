//! Suites that find every fault of a device with a bounded number of states.

use super::{Expanded, Subject};
use crate::explorer::Graph;
use crate::fsm::{Convergence, SplittingTree, Traversal};
use crate::generate::{Error, Method, Request, Sink};
use crate::report::counted;

/// A suite of more inputs than this would fill a disk, and no device could be taken through it.
const MOST_INPUTS: f64 = 2e10;
/// Unless it is asked for, a complete suite is made only for a model of so few states.
const STATES_UNASKED: usize = 5_000;

/// The model as a machine, if a complete suite is the best that a request without a method can get. That suite
/// says nothing of how long timers run, and grows fast where states are inseparable.
pub fn if_affordable<'g>(graph: &'g Graph, request: &Request) -> Option<Subject<'g>> {
    let suits = graph.model.machine.timers.is_empty() && graph.model.directives.test_ends.is_empty();
    let is_open = request.length.is_none() && request.cover == Default::default();
    let expanded = (suits && is_open).then(|| Expanded::new(graph, STATES_UNASKED))?.ok()?;
    let subject = Subject::of(expanded, request);
    (subject.machine.is_complete() || subject.separators().ok()?.all_separable()).then_some(subject)
}

pub fn complete(
    subject: &Subject<'_>,
    method: Method,
    request: &Request,
    out: &mut Sink<'_>,
) -> Result<(), Error> {
    let (machine, separators) = (&subject.machine, subject.separators()?);
    let (tree, extra) =
        (SplittingTree::with(machine, &separators, request.seed), request.extra_states.unwrap_or(0));
    let mut plain = Traversal::hsi(machine, &separators, &tree, extra as usize);
    let mut pairs = machine.state_ids().flat_map(|a| (0..a).map(move |b| (b, a)));
    let inseparable =
        (!separators.all_separable()).then(|| pairs.find(|&(a, b)| separators.length(a, b).is_none()));
    let inseparable = inseparable.flatten().map(|(a, b)| {
        let (a, b) = (subject.show_state(a), subject.show_state(b));
        format!("no inputs that both specify tell `{a}` from `{b}`")
    });
    if method == Method::Wp {
        plain = plain.wp().ok_or_else(|| {
            let cause = inseparable.as_deref().unwrap_or_default();
            Error::Unsuited(format!(
                "Wp has to tell all states apart, and {cause}; `--method hsi` suits the model"
            ))
        })?;
    }
    if plain.estimate() > MOST_INPUTS {
        let remedy = match &inseparable {
            Some(cause) => format!(", because {cause}; specify more inputs, or try `--complete-inputs`"),
            None => "; allow fewer extra states".to_owned(),
        };
        return Err(Error::Unsuited(format!(
            "a suite that is complete for {} would have over {} billion inputs{remedy}. `--method partitioned-tour` \
             and `--method tour` give short suites",
            counted(extra as usize, "extra state"),
            MOST_INPUTS / 1e9,
        )));
    }
    let convergence = (method == Method::Complete).then(|| Convergence::new(&plain)).flatten();
    let name = match (&convergence, method) {
        (Some(_), _) => "complete",
        (None, Method::Wp) => "wp",
        (None, _) => "hsi",
    };
    let finds = format!(
        "Every device that answers some specified inputs wrongly fails, if it is deterministic, a reset takes it to \
         its start, and it has at most {}: the {} of the minimal model, and {extra} more.",
        counted(machine.states() + extra as usize, "state"),
        machine.states(),
    );
    let mut pen = subject.begin(name, finds, out)?;
    if let Some(cause) = inseparable {
        pen.out.note(format!("{cause}, so the tests have to be longer; --complete-inputs may shorten them"));
    }
    match convergence {
        Some(convergence) => convergence.tests(&tree, request.seed, |word| pen.test("", word)),
        None => plain.tests(|word| pen.test("", word)),
    }
}
