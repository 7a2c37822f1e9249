//! One tester thread beside two.

use std::time::Duration;

use bench_peers::Echo;

use crate::program::deltick;
use crate::table::{Table, Target, median_of_three};

pub fn measure(table: &mut Table) {
    let echo = Echo::start(Duration::from_secs(120)).unwrap();
    let on_echo = format!("echo --to udp://127.0.0.1:{} --weight wait=0 --for 1s", echo.port());
    // With two cores, the echo takes its time from one of the threads.
    for (name, run, gain) in [
        ("simulators in memory", "payment-box --virtual --steps 8000000", Target::AtLeast(1.6)),
        ("a UDP echo", &on_echo, Target::None),
    ] {
        let [one, two] = [1, 2].map(|threads| {
            let sessions = 256 * threads;
            let run = format!("run {run} --threads {threads} --sessions {sessions} --in-flight {sessions}");
            let rate = median_of_three(|| {
                let run = deltick(&run).passed();
                run.number("/steps") / run.seconds
            });
            table.row(&format!("{name}, threads: {threads}"), rate, "steps/s", Target::None);
            rate
        });
        table.row("two against one", two / one, "times", gain);
    }
}
