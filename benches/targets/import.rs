//! Loading and comparing large public models.

use std::path::Path;

use crate::program::deltick;
use crate::shared::shared;
use crate::table::{Table, Target, median_of_three};

pub fn measure(table: &mut Table) {
    let Some(models) = shared("models") else { return };
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap().into_owned();
    let printer = quoted(&models.join("esm/esm_3410.CONVERTED.dot.gz"));
    let bus = quoted(&models.join("aut/vlts/vasy_8_24.aut"));
    let mut time = |measure: &str, arguments: String, target| {
        let seconds = median_of_three(|| {
            let finished = deltick(&arguments);
            assert!(
                finished.json["verdict"] == "pass" || finished.number("/states") > 0.0,
                "{}",
                finished.account()
            );
            finished.seconds
        });
        table.row(measure, seconds, "s", target);
    };
    time("check, 3,410-state Mealy machine", format!("check {printer}"), Target::AtMost(0.5));
    time("run of 100 steps on it", format!("run {printer} --virtual --steps 100"), Target::None);
    time("conforms, against itself", format!("conforms {printer} {printer}"), Target::None);
    time("check, 8,879-state transition system", format!("check {bus} --inputs MIRQ*"), Target::None);
    time("run of 100 steps on it", format!("run {bus} --inputs MIRQ* --virtual --steps 100"), Target::None);
    time("conforms, against itself", format!("conforms {bus} {bus} --outputs '*'"), Target::None);
}
