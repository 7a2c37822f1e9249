//! `deltick soak`

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use clap::Args;

use super::args::{RunArgs, positive_duration};
use super::metrics::Metrics;
use super::output::{read_result, store, tell};
use super::run::{perform, publish};
use crate::jobs::{Error, Options, Run, Soak};
use crate::report::{SoakResult, stored};
use crate::time::Nanos;

#[derive(Debug, Args)]
#[command(
    mut_arg("duration", |it| it.help("Stop after this time in all, such as 72h [default: at Ctrl-C]")),
    mut_arg("out", |it| it.help("Where the record and the traces go [default: a new folder soak-DATE-TIME]")),
    mut_arg("keep_going", |it| it.hide(true))
)]
pub struct SoakArgs {
    /// Go on with the soak in the --out folder
    #[arg(long, requires = "out")]
    resume: bool,
    /// Serve OpenMetrics on this port, on loopback unless a host is given
    #[arg(long, value_name = "[HOST:]PORT")]
    metrics: Option<String>,
    /// How often to log a line when there is no terminal
    #[arg(long, value_name = "TIME", value_parser = positive_duration, default_value = "10s")]
    log_every: Nanos,
    /// How many outages a pass may have
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_outages: u64,
    #[command(flatten)]
    run: RunArgs,
}

pub fn soak(mut args: SoakArgs) -> Result<u8, Error> {
    let graph = args.run.model.load()?;
    let folder = args.run.out.get_or_insert_with(new_folder).clone();
    let earlier: Option<SoakResult> = args.resume.then(|| read_result(&folder, "soak")).transpose()?;
    let planned = earlier.as_ref().and_then(|it| it.planned_s).map(|seconds| Nanos((seconds * 1e9) as i64));
    let seed = args.run.seed.or(earlier.as_ref().map(|it| it.summary.seed));
    let run = Run::new(&graph, &Options { seed, ..args.run.options() })?;
    let soak = Soak { duration: args.run.duration.or(planned), most_outages: args.max_outages, earlier };
    let metrics = args.metrics.as_deref().map(Metrics::serve).transpose()?;
    let _lock = claim(&folder, args.resume)?;

    let (mut last_line, mut was_up, mut trouble) = (Instant::now(), true, None);
    let keep = |record: &SoakResult, is_up: bool| {
        metrics.iter().for_each(|metrics| metrics.publish(record.metrics(is_up)));
        match (std::mem::replace(&mut was_up, is_up), is_up, record.outages.last()) {
            (true, false, Some(outage)) => tell(format!("{}  outage: {}", record.written, outage.reason)),
            (false, true, _) => tell(format!("{}  the device is back", record.written)),
            _ => {}
        }
        if last_line.elapsed() >= args.log_every.to_std() && !io::stderr().is_terminal() {
            last_line = Instant::now();
            tell(record.log_line());
        }
        store(&folder, record).map_err(|error| trouble = Some(error)).is_ok()
    };
    tell(format!("The record is kept in {}.", folder.join(stored::RESULT).display()));
    let result = perform(&args.run, |target, control| soak.against(&run, target, keep, control))?;
    let stored = publish(&result, args.run.json, Some(&folder), args.run.archive());
    if !result.is_complete && result.summary.outputs > 0 {
        tell(format!("To go on, give the same command with `--resume --out {}`.", folder.display()));
    }
    trouble.map_or(stored, Err).map(|()| result.summary.verdict.exit_code())
}

fn new_folder() -> PathBuf {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    format!("soak-{}", now.replace(['-', ':', 'Z'], "").replace('T', "-")).into()
}

/// The record of days is not overwritten by a slip, or by two soaks at once.
fn claim(folder: &Path, resumes: bool) -> Result<File, Error> {
    let shown = folder.display();
    let lock = std::fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock")));
    let lock = lock.map_err(Error::writing(folder))?;
    lock.try_lock().map_err(|_| Error::Usage(format!("another soak is running in {shown}")))?;
    let has_record = read_result::<SoakResult>(folder, "soak").is_ok_and(|it| it.summary.outputs > 0);
    if has_record && !resumes {
        return Err(Error::Usage(format!(
            "{shown} holds an earlier soak; give `--resume`, or another `--out`"
        )));
    }
    Ok(lock)
}
