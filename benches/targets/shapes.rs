//! Each command on models of five shapes, at one size and at ten times that.

use std::path::Path;

use crate::program::{Finished, deltick_without_json};
use crate::shaped;
use crate::table::{Table, Target};

type Shape = (&'static str, fn(usize) -> String, usize);

const SHAPES: [Shape; 5] = [
    ("messages", shaped::wide, 500),
    ("states", shaped::deep, 150),
    ("choices", shaped::nondeterministic, 50),
    ("bytes", shaped::payload, 3000),
    ("timers", shaped::timers, 15),
];
/// In the order in which one's files serve the next.
const COMMANDS: [(&str, &str); 9] = [
    ("check", "check MODEL"),
    ("run", "run MODEL --virtual --steps 20000 --sessions 8 --seed 1 --record full --out OUT"),
    ("judge", "judge OUT/run-1.trace"),
    ("export", "export OUT/run-1.trace -o OUT/run.jsonl"),
    ("report", "report OUT"),
    ("verify", "verify MODEL"),
    ("conforms", "conforms MODEL MODEL"),
    ("gen", "gen MODEL -o OUT/suite"),
    ("exec", "exec OUT/suite --virtual"),
];
/// Starting the program takes about this much, and less cannot be compared.
const FLOOR_SECONDS: f64 = 0.05;

pub fn measure(table: &mut Table) {
    for (unit, model, size) in SHAPES {
        let [small, large] = [size, 10 * size].map(|size| all_commands(&model(size)));
        for ((name, _), (small, large)) in COMMANDS.iter().zip(small.iter().zip(&large)) {
            let (seconds, megabytes) = (large.processor_seconds, large.peak_bytes / 1e6);
            let growth = seconds / small.processor_seconds.max(FLOOR_SECONDS);
            let measure = format!("{name}, {} {unit}: {seconds:.2} s, {megabytes:.0} MB", 10 * size);
            // Twice the growth of the model leaves room for sorting and for caches.
            table.row(
                &measure,
                growth.max(large.peak_bytes / small.peak_bytes),
                "times",
                Target::AtMost(20.0),
            );
        }
    }
}

fn all_commands(model: &str) -> [Finished; COMMANDS.len()] {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::fs::write(folder.path().join("model.tick"), model).unwrap();
    let name = Path::new(folder.path().file_name().unwrap()).display().to_string();
    COMMANDS.map(|(_, command)| {
        deltick_without_json(&command.replace("MODEL", &format!("{name}/model.tick")).replace("OUT", &name))
    })
}
