//! One tester thread beside two.

use std::time::Duration;

use bench_peers::Echo;

use crate::program::deltick;
use crate::table::{Table, Target, median_of_three};

pub fn measure(table: &mut Table) {
    compare(table, "simulators in memory", "payment-box --virtual --steps 8000000", Target::AtLeast(1.6));
    // The echo spins, so with two cores it takes its time from one of the threads.
    let echo = Echo::start(Duration::from_secs(120)).unwrap();
    let run = format!("echo --to udp://127.0.0.1:{} --weight wait=0 --for 1s", echo.port());
    compare(table, "a UDP echo", &run, Target::None);
}

fn compare(table: &mut Table, device: &str, run: &str, gain: Target) {
    let [one, two] = [1, 2].map(|threads| {
        let sessions = 256 * threads;
        let run = format!("run {run} --threads {threads} --sessions {sessions} --in-flight {sessions}");
        let rate = median_of_three(|| {
            let run = deltick(&run).passed();
            run.number("/steps") / run.seconds
        });
        table.row(&format!("{device}, threads: {threads}"), rate, "steps/s", Target::None);
        rate
    });
    table.row("two against one", two / one, "times", gain);
}
