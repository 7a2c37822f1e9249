//! `deltick mutate`

use std::path::PathBuf;

use clap::{Args, value_parser};
use indicatif::ProgressBar;

use super::args::{ModelArgs, share};
use super::output::{print, tell};
use super::watch::watched_quietly;
use crate::jobs::{Error, Mutation, Options};
use crate::report::{MutantList, Verdict};
use crate::suite::Reader;
use crate::{mutate, strategy};

#[derive(Debug, Args)]
pub struct MutateArgs {
    #[command(flatten)]
    model: ModelArgs,
    /// Score this suite of `deltick gen`, and not a strategy
    #[arg(long, value_name = "FILE", conflicts_with_all = ["strategy", "steps", "list"])]
    suite: Option<PathBuf>,
    /// Name the mutants, and try none
    #[arg(long)]
    list: bool,
    /// Only these kinds of mutant
    #[arg(long, value_name = "KIND", value_enum, value_delimiter = ',', ignore_case = true)]
    only: Vec<mutate::Kind>,
    /// Only the mutants with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    fault: Vec<String>,
    /// Try a random sample of at most so many [default: 2000, and fewer of a very large model]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// The strategy to score [default: guided]
    #[arg(long, value_name = "HOW", value_enum, ignore_case = true)]
    strategy: Option<strategy::Kind>,
    /// The messages, sent or received, after which a mutant has survived [default: 200000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    steps: Option<u64>,
    /// Seed of the sample, and of the tester's and the mutants' choices
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Exit with 1 if the score is lower
    #[arg(long, value_name = "PERCENT", value_parser = share, default_value = "0%")]
    min_score: f64,
    /// Print one JSON object on standard output, and the rest on standard error
    #[arg(long)]
    json: bool,
}

pub fn mutate(args: &MutateArgs) -> Result<u8, Error> {
    let graph = args.model.load()?;
    let options =
        Options { steps: args.steps, seed: Some(args.seed), strategy: args.strategy, ..Options::default() };
    let bar = ProgressBar::no_length();
    let progress = |begun, all| {
        bar.set_length(all as u64);
        bar.set_position(begun as u64);
    };
    let mut mutation = Mutation::new(&graph, &options);
    if !args.fault.is_empty() {
        let named = args.fault.iter().map(|name| mutate::find(&mutation.mutants, name).cloned());
        mutation.mutants = named.collect::<Result<_, _>>().map_err(Error::Usage)?;
    }
    mutation.mutants.retain(|it| args.only.is_empty() || args.only.contains(&it.kind));
    if args.list {
        return print(&MutantList::new(&graph.model, &mutation.mutants), args.json).map(|()| 0);
    }
    mutation.sample = args.sample.map_or(mutation.sample, |it| it as usize);
    mutation.progress = &progress;
    let suite = args.suite.as_ref().map(|path| Reader::open(path)?.into_suite(&graph)).transpose()?;
    let score = watched_quietly(|control| match &suite {
        Some(suite) => mutation.of_suite(suite, control),
        None => mutation.on_the_fly(control),
    });
    bar.finish_and_clear();
    let score = score?;
    print(&score, args.json)?;
    let verdict = match score.score {
        _ if score.interrupted => Verdict::Inconclusive,
        Some(it) if it < args.min_score => Verdict::Fail,
        None if args.min_score > 0.0 => Verdict::Inconclusive,
        _ => Verdict::Pass,
    };
    if verdict == Verdict::Fail {
        tell(format!("The score is below {}%.", args.min_score * 100.0));
    }
    Ok(verdict.exit_code())
}
