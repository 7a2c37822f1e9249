//! `deltick exec`

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, value_parser};

use super::again::{AgainArgs, DeviceArgs};
use super::args::MOST_SESSIONS;
use super::run::publish;
use super::watch::watched;
use crate::jobs::{DEFAULT_RETRIES, Error, Exec, Options, Run};
use crate::suite::Reader;
use crate::trace::{Archive, Recording};

#[derive(Debug, Args)]
#[command(mut_arg("max_unjudged", |it| it.hide(true)))]
#[command(mut_arg("model", |it| it.help("A model to go by [default: the one in the suite]")))]
#[command(mut_arg("in_flight", |it| it.help("The most inputs that may be unanswered at once [default: 64]")))]
pub struct ExecArgs {
    /// What `deltick gen` wrote, or `-` for standard input
    suite: PathBuf,
    #[command(flatten)]
    device: DeviceArgs,
    /// Tests that run at once [default: 64, or 1 if the model has no key]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_SESSIONS))]
    sessions: Option<u32>,
    /// How often a test is tried again when it ends undecided
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RETRIES)]
    retries: u32,
    /// Go on after a test has failed
    #[arg(long)]
    keep_going: bool,
    /// Repeat the values that an earlier run gave the open fields
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Which traces to write
    #[arg(long, value_name = "WHAT", value_enum, default_value_t, ignore_case = true, num_args = 0..=1, default_missing_value = "full")]
    record: Recording,
    #[command(flatten)]
    again: AgainArgs,
}

pub fn exec(
    ExecArgs { suite, device, sessions, retries, keep_going, seed, record, again }: &ExecArgs,
) -> Result<u8, Error> {
    let reader = Reader::open(suite)?;
    let graph = again.remodel().to_send(&reader.head.recipe)?;
    let archive = Arc::new(Archive::new(again.out.clone(), *record));
    let options = Options {
        sessions: *sessions,
        in_flight: device.in_flight,
        seed: *seed,
        virtual_time: device.virtual_time,
        startup: device.startup,
        keep_going: *keep_going,
        ..again.options(Some(&archive))?
    };
    let (run, target) = (Run::new(&graph, &options)?, device.target());
    let mut exec = Exec::new(&run);
    exec.retries = *retries;
    let executed = watched(|control| exec.of_file(suite, reader, &target, control))?;
    publish(&executed, again.json, again.out.as_deref(), &archive)?;
    Ok(executed.summary.verdict.exit_code())
}
