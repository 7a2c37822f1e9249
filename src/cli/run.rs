//! `deltick run`, and what every job that takes its options does before and after.

use std::fmt::Display;
use std::path::Path;

use clap::{Args, value_parser};
use serde::Serialize;

use super::args::RunArgs;
use super::output::{print, store, tell};
use super::watch::watched;
use crate::jobs::{Control, Error, Options, Run, Target};
use crate::report::{Summary, one_line};
use crate::trace::Archive;

#[derive(Debug, Args)]
pub struct PlainRunArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Share the sessions out over so many threads, each with a link of its own
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=256))]
    threads: u32,
    /// Steer toward this `purpose` of the model, and pass once it accepts
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    purpose: Vec<String>,
    /// Steer toward each task of this `cover` of the model, and pass once all are reached
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    cover: Vec<String>,
}

pub fn run(PlainRunArgs { run: args, threads, purpose, cover }: &PlainRunArgs) -> Result<u8, Error> {
    let graph = args.model.load()?;
    let run =
        Run::new(&graph, &Options { purposes: purpose.clone(), covers: cover.clone(), ..args.options() })?;
    let summary = perform(args, |target, control| run.on_threads(*threads, target, control))?;
    conclude(args, &summary, &summary)
}

pub fn perform<T>(
    args: &RunArgs,
    job: impl FnOnce(&Target, &Control) -> Result<T, Error>,
) -> Result<T, Error> {
    if let Some(folder) = &args.out {
        std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    }
    if args.to.is_empty() {
        tell("No `--to` was given, so this tests a built-in simulator of the model, and no real device.");
    }
    watched(|control| job(&args.target(), control))
}

/// Prints and stores a result, and gives the exit code.
pub fn conclude(args: &RunArgs, result: &(impl Display + Serialize), summary: &Summary) -> Result<u8, Error> {
    publish(result, args.json, args.out.as_deref(), args.archive())?;
    if !summary.failures.is_empty() {
        tell(format!("To make the same choices again: {}", command_with_seed(args, summary)));
    }
    Ok(summary.verdict.exit_code())
}

/// Prints a result, stores it if there is a folder, and says what became of the traces.
pub fn publish(
    result: &(impl Display + Serialize),
    as_json: bool,
    folder: Option<&Path>,
    archive: &Archive,
) -> Result<(), Error> {
    print(result, as_json)?;
    archive.troubles().iter().for_each(|trouble| tell(format!("warning: {}", one_line(trouble))));
    for path in archive.full_traces().iter().take(1) {
        tell(format!("Every event is in {}", one_line(&path.to_string_lossy())));
    }
    folder.iter().try_for_each(|folder| store(folder, result))
}

fn command_with_seed(args: &RunArgs, summary: &Summary) -> String {
    let is_secret = |name: &&String| summary.recipe.origin.withheld_constants.contains(name);
    let secrets = args.model.define.iter().filter(|(name, _)| is_secret(&name));
    let without_secrets = |word: String| {
        let given = secrets.clone().find_map(|(_, value)| word.strip_suffix(&format!("={value}")));
        given.map_or(word.clone(), |name| format!("{name}=VALUE"))
    };
    let given = std::env::args_os()
        .skip(1)
        .filter(|word| word != "--leashed")
        .map(|word| word.to_string_lossy().into_owned())
        .map(without_secrets);
    let seed = args.seed.is_none().then(|| ["--seed".to_owned(), summary.seed.to_string()]);
    let words: Vec<String> =
        std::iter::once("deltick".to_owned()).chain(given).chain(seed.into_iter().flatten()).collect();
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
