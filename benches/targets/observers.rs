//! What steering gains, and what watching costs. The devices are in memory, and time is virtual.

use std::time::Instant;

use deltick::explorer::Graph;
use deltick::jobs::Options;
use deltick::report::{Summary, Verdict};
use deltick::sim::{Behaviour, Player};

use crate::rig::{Till, assert_passes, built_in, direct, model, ms, options, run};
use crate::table::{Table, Target, median};

const COUNTDOWN: &str = include_str!("../../specs/countdown/model.tick");
const BOX: &str = include_str!("../../specs/payment-box/model.tick");
const ANSWERED: &str = "property Answered {
    timer late = 1s;
    state Calm { on output _ { start late; goto Busy; } }
    state Busy { on _ { stop late; goto Calm; } on late { goto Calm; } }
    in _ { on Challenge if false { violate; } }
}";
const SEEDS: u64 = 100;

fn played(graph: &Graph, options: &Options) -> Summary {
    run(graph, options, direct(Player::new(graph, Behaviour::default())))
}

pub fn measure(table: &mut Table) {
    let wide = COUNTDOWN.replace(" in -3..=1000", "");
    let shifted = wide.replace("x == 0", "x == 777").replace("x > 0", "x > 777");
    for (name, text) in [("as written", COUNTDOWN), ("any 32-bit p", &wide), ("stopping at 777", &shifted)] {
        let graph = model(text, &[]);
        let inputs = (0..SEEDS).map(|seed| played(&graph, &options(1, ms(5000), seed))).map(|summary| {
            if summary.verdict == Verdict::Violate { summary.inputs as f64 } else { f64::INFINITY }
        });
        table.row(
            &format!("countdown, {name}: most inputs"),
            inputs.fold(0.0, f64::max),
            "",
            Target::AtMost(3.0),
        );
    }
    for (name, text) in [("no property", BOX.to_owned()), ("a timed property", format!("{BOX} {ANSWERED}"))] {
        let (graph, options) =
            (model(&text, &[]), Options { steps: Some(1_000_000), ..options(64, ms(600_000), 1) });
        let rate = median((0..3).map(|_| {
            let (started, summary) = (Instant::now(), run(&graph, &options, direct(Till::new(None))));
            assert_passes(&summary);
            summary.steps as f64 / started.elapsed().as_secs_f64()
        }));
        table.row(&format!("payment box, {name}"), rate, "steps/s", Target::None);
    }
    for packets in ["20", "1210"] {
        let (graph, started) = (built_in("specs/pgm", &[("PACKETS", packets)]), Instant::now());
        let summary =
            played(&graph, &Options { covers: vec!["Outputs".to_owned()], ..options(64, ms(5000), 1) });
        let (cover, name) = (&summary.goals.covers[0], format!("PGM, {packets} packets: cover"));
        table.row(&format!("{name}, tasks"), cover.total as f64, "", Target::None);
        table.row(&format!("{name}, tasks missed"), cover.not_reached.len() as f64, "", Target::AtMost(0.0));
        table.row(&format!("{name}, inputs"), summary.inputs as f64, "", Target::None);
        table.row(&format!("{name}, search and run"), started.elapsed().as_secs_f64(), "s", Target::None);
    }
}
