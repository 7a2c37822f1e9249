//! `deltick latency`

use std::fs::File;
use std::io::{self, LineWriter, Write};
use std::path::PathBuf;

use clap::Args;

use super::args::RunArgs;
use super::output::read_result;
use super::run::{conclude, perform};
use crate::driver::Spacing;
use crate::jobs::{Error, Latency, Run};
use crate::measure::Threshold;

const DEFAULT_RATE: f64 = 1000.0;

#[derive(Debug, Args)]
#[command(
    mut_arg("rate", |it| it.help("Begin so many transactions a second, whatever the device does [default: 1000]")),
    mut_arg("sessions", |it| it.help("The most transactions open at once [default: enough for 2s of arrivals]")),
    mut_arg("in_flight", |it| it.help("The most inputs that may be unanswered at once [default: no bound]")),
    mut_arg("keep_going", |it| it.hide(true))
)]
pub struct LatencyArgs {
    /// Exit with 1 unless this holds: 'p99 < 10ms', 'SendB->Challenge: max < 25ms', or with --compare 'p50 < 120%'
    #[arg(long, value_name = "BOUND", visible_alias = "require")]
    threshold: Vec<Threshold>,
    /// Compare with the result of an earlier run: its --out folder, or its JSON
    #[arg(long, value_name = "PATH")]
    compare: Option<PathBuf>,
    /// Space the arrivals at random, not evenly
    #[arg(long)]
    poisson: bool,
    /// Write an HdrHistogram interval log [default: DIR/latency.hlog, with --out]
    #[arg(long, value_name = "FILE")]
    hlog: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

pub fn latency(args: &LatencyArgs) -> Result<u8, Error> {
    let graph = args.run.model.load_without_waits()?;
    let run = Run::new(&graph, &args.run.options())?;
    let latency = Latency {
        per_second: args.run.rate.unwrap_or(DEFAULT_RATE),
        spacing: if args.poisson { Spacing::Poisson } else { Spacing::Even },
        sessions: args.run.sessions,
        in_flight: args.run.in_flight,
        thresholds: args.threshold.clone(),
        earlier: args.compare.as_deref().map(|path| read_result(path, "latency")).transpose()?,
    };
    let result = perform(&args.run, |target, control| {
        let log: Box<dyn Write + Send> =
            match args.hlog.clone().or(args.run.out.as_ref().map(|it| it.join("latency.hlog"))) {
                Some(path) => Box::new(LineWriter::new(File::create(&path).map_err(Error::writing(&path))?)),
                None => Box::new(io::sink()),
            };
        latency.against(&run, target, log, control)
    })?;
    conclude(&args.run, &result, &result.summary)
}
