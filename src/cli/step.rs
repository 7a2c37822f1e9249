//! `deltick step`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::args::{Allowance, ModelArgs, Trespass};
use super::console::{Script, Terminal};
use super::output::{failed_to, tell};
use super::run::publish;
use super::watch::watched_quietly;
use crate::jobs::{self, Error, Options, Run, Target};
use crate::link::Route;
use crate::manual::{Completions, Console};
use crate::trace::{Archive, Recording};

const HISTORY_FILE: &str = ".deltick_history";

#[derive(Debug, Args)]
pub struct StepArgs {
    /// The device, as for `run` [default: the model alone, whose time stands still between commands]
    #[arg(long, value_name = "LINK")]
    to: Vec<Route>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    allowance: Allowance,
    #[command(flatten)]
    trespass: Trespass,
    /// Repeat the values that the tester, and the model alone, have picked
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The link may lose or swap datagrams: leave unjudged what that would explain
    #[arg(long)]
    lossy: bool,
    /// Keep the commands that are typed at a terminal here [default: ~/.deltick_history]
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// Keep no history file
    #[arg(long, conflicts_with = "history")]
    no_history: bool,
    /// Write result.json and the traces to DIR [default: only traces, among the temporary files]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Which traces to write
    #[arg(long, value_name = "WHAT", value_enum, default_value_t, ignore_case = true, num_args = 0..=1, default_missing_value = "full")]
    record: Recording,
    /// Print the result as one JSON object on standard output, and the rest on standard error
    #[arg(long)]
    json: bool,
}

pub fn step(args: StepArgs) -> Result<u8, Error> {
    let (graph, is_alone) = (args.trespass.applied_to(args.model.load()?), args.to.is_empty());
    args.out.iter().try_for_each(|folder| std::fs::create_dir_all(folder).map_err(Error::writing(folder)))?;
    let archive = Arc::new(Archive::new(args.out.clone(), args.record));
    let options = Options {
        sessions: Some(1),
        seed: args.seed,
        allowance: args.allowance.latency,
        virtual_time: is_alone,
        lossy: args.lossy,
        archive: Some(archive.clone()),
        ..Options::default()
    };
    let (run, target) = (Run::new(&graph, &options)?, Target::of(&args.to));
    if is_alone {
        let seed = run.settings().seed;
        tell(format!("This is the model alone, with seed {seed}. Its time stands still between commands."));
    }
    let summary = watched_quietly(|control| {
        let mut console: Box<dyn Console> = if io::stdin().is_terminal() {
            let home = || std::env::home_dir().map(|home| home.join(HISTORY_FILE));
            let history = args.history.or_else(home).filter(|_| !args.no_history);
            let terminal = Terminal::open(Completions::new(&graph.model), history, args.json, control);
            tell("Type an input or its number, `wait`, `run N`, or `help`. Tab completes, and Ctrl-D ends.");
            Box::new(terminal.map_err(failed_to("use the terminal"))?)
        } else {
            Box::new(Script::open(args.json, control))
        };
        jobs::step(&run, &target, &mut *console, control)
    })?;
    // The model alone shows nothing of any device, so it gets no verdict unless something went wrong.
    let has_verdict = !is_alone || summary.verdict.is_bad();
    if has_verdict || args.json || args.out.is_some() || args.record == Recording::Full {
        publish(&summary, args.json, args.out.as_deref(), &archive)?;
    }
    Ok(if has_verdict { summary.verdict.exit_code() } else { 0 })
}
