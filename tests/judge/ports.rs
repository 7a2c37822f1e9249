//! On random models, no order between ports fails a trace that is right, and most that are wrong still fail.

use deltick::time::Nanos;
use fastrand::Rng;

use crate::agreement::{judge, seeds};
use crate::device::Message;
use crate::model::{Model, VALUES};
use crate::naive::Verdict;
use crate::random_model::random_model;
use crate::session::compile;
use crate::trace::{Event, random_trace};

const TRACES_PER_MODEL: usize = 3;

/// `O0` has a port to itself, and the others take the port that their field names.
fn with_ports(model: &Model) -> String {
    let place = |line: &str| match line.get(..9) {
        Some("output O0") => line.replace(';', " on Own;"),
        Some(start) if start.starts_with("output") => line.replace(';', " on Indexed;"),
        Some(start) if start.starts_with("input") => line.replace(';', " on In;"),
        _ => line.to_owned(),
    };
    let lines: Vec<String> = model.to_string().lines().map(place).collect();
    format!("port In; port Own; port Indexed[u8 in 0..{VALUES}];\n{}", lines.join("\n"))
}

fn port(output: Message) -> Option<u8> {
    (output.kind > 0).then_some(output.value)
}

#[test]
fn outputs_of_different_ports_can_be_seen_in_any_order() {
    let (mut swaps, mut right, mut given_up, mut wrong, mut still_wrong) = (0, 0, 0, 0, 0);
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let model = random_model(&mut rng);
        let [plain, ported] =
            [model.to_string(), with_ports(&model)].map(|it| compile(&it, Nanos(model.quiescence.into())));
        for _ in 0..TRACES_PER_MODEL {
            let mut trace = random_trace(&mut rng, &model);
            let verdict = judge(&plain, &trace);
            for _ in 0..4 * trace.events.len() {
                let at = rng.usize(..trace.events.len());
                if let [Event::Output(first, _), Event::Output(second, _), ..] = trace.events[at..]
                    && port(first) != port(second)
                {
                    trace.events.swap(at, at + 1);
                    swaps += 1;
                }
            }
            match (verdict, judge(&ported, &trace)) {
                (Some(Verdict::Accepted), Some(Verdict::Rejected(at))) => {
                    panic!("seed {seed}: rejected at {at}\n{}\n{trace}", with_ports(&model))
                }
                (Some(Verdict::Accepted), crossed) => {
                    (right, given_up) = (right + 1, given_up + usize::from(crossed.is_none()))
                }
                (Some(Verdict::Rejected(_)), crossed) => {
                    wrong += 1;
                    still_wrong += usize::from(matches!(crossed, Some(Verdict::Rejected(_))));
                }
                _ => {}
            }
        }
    }
    println!(
        "{swaps} swaps; {given_up} of {right} right given up; {still_wrong} of {wrong} wrong still fail"
    );
    assert!(swaps > right && given_up * 50 < right && still_wrong * 10 > wrong * 7);
}
