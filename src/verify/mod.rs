//! Checks a model by itself: its invariants and properties, and that it neither breaks nor gets stuck.
//!
//! Intervals can only prove. A search of explicit states proves if it has tried every value in every state, first
//! without time and then with zones. What it finds counts as a refutation only once exact clocks have played it.

mod bounds;
mod budget;
mod clocks;
mod course;
mod cycles;
mod question;
mod search;
mod system;
mod watcher;
mod witness;
mod worker;
mod zone;

use std::cell::OnceCell;

pub use budget::{Options, Progress, Stop};
pub use course::Moment;
pub use question::Question;
pub use search::{Doubt, Extent};
pub use witness::{Count, Step, Witness};

use self::budget::Budget;
use self::clocks::Timing;
use self::search::Outcome;
use self::system::Scope;
use crate::explorer::Graph;
use crate::model::{Expr, Fault, Op, Value};
use crate::time::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Intervals,
    States,
}

#[derive(Debug)]
pub enum Answer {
    Proved {
        method: Method,
        needs_zones: bool,
    },
    Refuted(Box<Witness>),
    /// Why the search left it open, and what intervals could not rule out.
    Unknown {
        doubt: Option<Doubt>,
        suspect: Option<Fault>,
    },
}

#[derive(Debug)]
pub struct Findings {
    pub answers: Vec<(Question, Answer)>,
    pub searches: Vec<Extent>,
}

struct Verifier<'a> {
    graph: &'a Graph,
    /// Intervals gain from having small variables in the nodes.
    expanded: OnceCell<Graph>,
    budget: Budget<'a>,
    findings: Findings,
}

/// `graph` is best a [plain](Graph::plain) one. `look_in` is called often, and returns whether to go on.
pub fn verify(
    graph: &Graph,
    questions: &[Question],
    options: &Options,
    mut look_in: impl FnMut(Progress) -> bool,
) -> Findings {
    let answers = questions.iter().map(|&it| (it, Answer::Unknown { doubt: None, suspect: None })).collect();
    let (budget, findings) = (Budget::new(options, &mut look_in), Findings { answers, searches: Vec::new() });
    let mut verifier = Verifier { graph, expanded: OnceCell::new(), budget, findings };
    let scopes = scopes(graph, questions, options.sessions);
    for (done, scope) in scopes.iter().enumerate() {
        verifier.answer(scope, scopes.len() - done);
    }
    verifier.findings
}

/// Counters and observers change nothing in the machines, so each question needs only its own in the product.
fn scopes<'g>(graph: &'g Graph, questions: &[Question], sessions: usize) -> Vec<Scope<'g>> {
    let mut all: Vec<Scope<'_>> = Vec::new();
    for &question in questions {
        let (observer, counters) = (question.observer(&graph.model), question.counters(&graph.model));
        match all.iter_mut().find(|it| it.observer.or(observer).is_none() && it.counters == counters) {
            Some(scope) => scope.questions.push(question),
            None => {
                let sessions = if counters.is_empty() || observer.is_some() { 1 } else { sessions };
                all.push(Scope {
                    questions: vec![question],
                    observer,
                    counters,
                    sessions,
                    timing: Timing::Ignored,
                });
            }
        }
    }
    all
}

impl Verifier<'_> {
    fn answer(&mut self, scope: &Scope<'_>, shares: usize) {
        let is_timed_observer =
            scope.observer.is_some_and(|it| !it.timers.is_empty() || course::silence_timer(it).is_some());
        let has_time = is_timed_observer || !self.graph.model.machine.timers.is_empty();
        let timed = Scope { timing: Timing::Extrapolated(horizon(self.graph, scope)), ..scope.clone() };
        let all_states = self.budget.options.all_states;
        if !all_states {
            self.bound(scope, shares);
        }
        self.budget.share(shares * (1 + usize::from(has_time && !all_states)));
        self.search(scope);
        if all_states {
            self.bound(scope, shares);
        }
        if has_time && !self.open(scope, |_| true).questions.is_empty() {
            self.bound(&timed, shares);
            // Without time there are only more runs, so a sample that shows nothing there will show nothing here.
            let timed = self.open(&timed, |doubt| is_timed_observer || doubt != Some(Doubt::Sampled));
            if !timed.questions.is_empty() {
                self.budget.share(shares);
                self.search(&timed);
            }
        }
    }

    fn open<'s>(&self, scope: &Scope<'s>, is_worth_it: impl Fn(Option<Doubt>) -> bool) -> Scope<'s> {
        let is_open = |(question, answer): &&(Question, Answer)| {
            scope.questions.contains(question)
                && matches!(answer, Answer::Unknown { doubt, .. } if is_worth_it(*doubt))
        };
        Scope {
            questions: self.findings.answers.iter().filter(is_open).map(|it| it.0).collect(),
            ..scope.clone()
        }
    }

    fn answer_to(&mut self, question: Question) -> &mut Answer {
        let found = self.findings.answers.iter_mut().find(|it| it.0 == question);
        &mut found.expect("only what was asked is answered").1
    }

    fn bound(&mut self, scope: &Scope<'_>, shares: usize) {
        let scope = self.open(scope, |_| true);
        if scope.questions.is_empty() {
            return;
        }
        let (model, quiescence) = (&self.graph.model, self.graph.quiescence);
        let graph = match model.machine.variables.is_empty() && model.machine.timers.is_empty() {
            true => self.graph,
            false => self.expanded.get_or_init(|| Graph::new(model.clone(), quiescence)),
        };
        self.budget.share(4 * shares);
        for (question, alarm) in bounds::analyse(graph, &scope, &mut self.budget).into_iter().flatten() {
            match (self.answer_to(question), alarm) {
                (Answer::Unknown { suspect, .. }, Some(alarm)) => *suspect = Some(alarm),
                (answer, _) => {
                    *answer = Answer::Proved {
                        method: Method::Intervals,
                        needs_zones: scope.timing != Timing::Ignored,
                    }
                }
            }
        }
    }

    /// The machines' own states are counted even if nothing is left to ask.
    fn search(&mut self, scope: &Scope<'_>) {
        let scope = self.open(scope, |_| true);
        if scope.questions.is_empty() && (scope.observer.is_some() || !scope.counters.is_empty()) {
            return;
        }
        let (extent, outcomes) = search::search(self.graph, &scope, &mut self.budget);
        for (question, outcome) in outcomes {
            match (self.answer_to(question), outcome) {
                (Answer::Unknown { doubt, .. }, Outcome::Open(new)) => *doubt = Some(new),
                (answer, Outcome::Refuted(witness)) => *answer = Answer::Refuted(witness),
                (answer, _) => {
                    *answer = Answer::Proved { method: Method::States, needs_zones: extent.has_zones }
                }
            }
        }
        self.findings.searches.push(extent);
    }
}

/// Twice the longest time that the model states outright. Any would be sound, and a longer one is only slower.
fn horizon(graph: &Graph, scope: &Scope<'_>) -> Nanos {
    let longest = |op: &Op| match op {
        Op::Start { delay, .. } => delay[1].constant(),
        Op::Emit(emit) => emit.within.as_ref().map(|[_, max]| max).and_then(Expr::constant),
        _ => None,
    };
    let stated = graph.code.iter().chain(scope.observer.iter().flat_map(|it| &it.code)).filter_map(longest);
    let patience = graph.nodes.iter().map(|node| Value::from(node.patience.0));
    Nanos(stated.chain(patience).max().unwrap_or(0) as i64) * 2
}
