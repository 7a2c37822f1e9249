//! On random models and traces, the judge and the naive checker give the same verdict at the same event.

use std::collections::BTreeMap;
use std::ops::Range;

use deltick::explorer::Graph;
use deltick::judge::Halt;
use deltick::time::{Nanos, Time, Window};
use fastrand::Rng;

use crate::model::{Instant, Model, OUTPUTS, Span};
use crate::naive::{self, Verdict};
use crate::random_model::random_model;
use crate::session::{Session, compile};
use crate::trace::{Event, Trace, random_message, random_trace};

const TRACES_PER_MODEL: usize = 4;
const PROBED_AHEAD: Instant = 8;

/// `JUDGE_SEEDS=0..100000` sets the seeds, of which each gives one model.
pub fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("JUDGE_SEEDS") else { return 0..500 };
    let range = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    range.expect("JUDGE_SEEDS is a range such as 0..100")
}

fn window(Span(from, to): Span) -> Window {
    Window::new(Time(from.into()), Time(to.into()))
}

/// `None` if the judge gives up.
pub fn judge(graph: &Graph, trace: &Trace) -> Option<Verdict> {
    let mut session = Session::open(graph, window(trace.start));
    for (&event, seen) in trace.events.iter().zip(1..) {
        let deadline = session.set.outlook().deadline;
        let judged = match event {
            Event::Input(it, at) => session.input(&format!("I{}", it.kind), &[it.value], window(at)),
            Event::Output(it, at) => session.output(&format!("O{}", it.kind), &[it.value], window(at)),
            Event::Silence(until) => session.silence(Time(until.into())),
        };
        if let (Event::Silence(until), Err(_)) = (event, &judged) {
            assert!(deadline < Time(until.into()), "the tester would have slept through {event:?}");
        }
        match judged {
            Ok(()) => {}
            Err(Halt::Mismatch(_)) => return Some(Verdict::Rejected(seen)),
            Err(Halt::Unspecified) => return Some(Verdict::Unspecified(seen)),
            Err(Halt::TooManyStates) => return None,
            Err(Halt::Fault(fault)) => panic!("{}", fault.message),
            Err(Halt::Forbidden) => unreachable!("this judge has no sentry"),
        }
    }
    Some(Verdict::Accepted)
}

/// Collects what the two say, so that a failure can show its shortest case.
#[derive(Default)]
struct Tally {
    classes: BTreeMap<&'static str, usize>,
    disagreements: Vec<String>,
}

struct Case {
    seed: u64,
    model: Model,
    graph: Graph,
}

impl Tally {
    fn of(mut examine: impl FnMut(&mut Self, &mut Rng, &Case, Trace)) -> Self {
        let mut tally = Self::default();
        for seed in seeds() {
            let mut rng = Rng::with_seed(seed);
            let model = random_model(&mut rng);
            let graph = compile(&model.to_string(), Nanos(model.quiescence.into()));
            let case = Case { seed, model, graph };
            for _ in 0..TRACES_PER_MODEL {
                let trace = random_trace(&mut rng, &case.model);
                examine(&mut tally, &mut rng, &case, trace);
            }
        }
        tally
    }

    fn compare(&mut self, Case { seed, model, graph }: &Case, trace: &Trace, checked: Verdict) {
        let judged = judge(graph, trace);
        if let Some(judged) = judged.filter(|&judged| judged != checked) {
            self.disagreements
                .push(format!("seed {seed}: judge {judged:?}, checker {checked:?}\n{model}{trace}"));
        }
        let class = match checked {
            _ if judged.is_none() => "given up",
            Verdict::Accepted => "accepted",
            Verdict::Unspecified(_) => "unspecified",
            Verdict::Rejected(seen) if matches!(trace.events[seen - 1], Event::Silence(_)) => "wrong silence",
            Verdict::Rejected(_) => "wrong output",
        };
        *self.classes.entry(class).or_default() += 1;
    }

    /// The least shares keep the test from passing on traces that are all of one kind.
    fn assert_agreement(&self, least_percents: &[(&str, usize)]) {
        println!("{:?}", self.classes);
        if let Some(shortest) = self.disagreements.iter().min_by_key(|case| case.len()) {
            panic!("{} disagreements, of which the shortest is {shortest}", self.disagreements.len());
        }
        let percent =
            |class| 100 * self.classes.get(class).unwrap_or(&0) / self.classes.values().sum::<usize>();
        for &(class, least) in least_percents {
            assert!(percent(class) >= least, "too few traces are of the class `{class}`");
        }
        assert!(percent("given up") < 1, "the judge gives up too often");
    }
}

#[test]
fn the_judge_agrees_with_the_naive_checker_on_random_traces() {
    Tally::of(|tally, _, case, trace| tally.compare(case, &trace, naive::check(&case.model, &trace)))
        .assert_agreement(&[
            ("accepted", 30),
            ("wrong output", 10),
            ("wrong silence", 8),
            ("unspecified", 3),
        ]);
}

/// A random trace seldom meets a boundary exactly, so this tries each instant after a part of one.
#[test]
fn the_judge_agrees_with_the_naive_checker_on_what_may_come_next() {
    let tally = Tally::of(|tally, rng, case, mut trace| {
        trace.events.truncate(rng.usize(1..=trace.events.len()));
        let until = trace.end() + PROBED_AHEAD;
        let Some(sequels) = naive::sequels(&case.model, &trace, until) else { return };
        let mut messages: Vec<_> = sequels.outputs.iter().map(|&(output, _)| output).collect();
        messages.push(random_message(rng, OUTPUTS));
        messages.sort_by_key(|message| (message.kind, message.value));
        messages.dedup();
        for at in trace.heard_until()..=until {
            let outputs = messages
                .iter()
                .map(|&it| (Event::Output(it, Span(at, at)), sequels.outputs.contains(&(it, at))));
            for (event, is_right) in outputs.chain([(Event::Silence(at), at <= sequels.longest_silence)]) {
                trace.events.push(event);
                let checked = match is_right {
                    false => Verdict::Rejected(trace.events.len()),
                    // The output may let the device go on to a queued input that is unspecified.
                    true if judge(&case.graph, &trace) != Some(Verdict::Accepted) => {
                        naive::check(&case.model, &trace)
                    }
                    true => Verdict::Accepted,
                };
                tally.compare(case, &trace, checked);
                trace.events.pop();
            }
        }
    });
    tally.assert_agreement(&[("accepted", 20), ("wrong output", 20), ("wrong silence", 5)]);
}
