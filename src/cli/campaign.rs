//! `deltick campaign` and `deltick merge`.

use std::fmt::Write;
use std::io::Read;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory};

use super::ERROR_EXIT;
use super::operator::{Terminal, vouches_for};
use super::output::{failed_to, print, tell};
use super::watch::watched;
use crate::jobs::Error;
use crate::jobs::campaign::{self, Fallback, Grammar, Plan, Schedule, Store, Version};
use crate::link::Route;
use crate::report::campaign::{Campaign, Shard, Status};
use crate::report::{counted, one_line};

const LARGEST_FILE: u64 = 4 << 20;

#[derive(Debug, Args)]
pub struct CampaignArgs {
    /// A TOML file that lists the runs
    file: PathBuf,
    /// The device of the runs for which the file names none [default: a built-in simulator]
    #[arg(long, value_name = "LINK", value_parser = link)]
    to: Vec<String>,
    /// The version of that device, to record; results of another version are not kept
    #[arg(long, value_name = "TEXT", requires = "to")]
    device_version: Option<String>,
    /// Where the results go, and are found again to resume [default: NAME-results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Do only the Ith of N shares of the runs; `deltick merge` joins the results
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// The most runs at once, on different devices [default: what the cores can bear]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Say that the operator's note with these words in it has been carried out
    #[arg(long, value_name = "WORDS", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    confirm: Vec<String>,
    /// Do every run again, whatever results there are
    #[arg(long)]
    fresh: bool,
    /// Start no more runs once one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Check the file and list its runs, without doing any
    #[arg(long)]
    list: bool,
    /// Print one JSON object on standard output, and the rest on standard error
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Args)]
pub struct MergeArgs {
    /// The folders that the shards of one campaign wrote
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// Write the joined result here, with a copy of each run's files
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object on standard output, and the rest on standard error
    #[arg(long)]
    json: bool,
}

fn link(text: &str) -> Result<String, String> {
    text.parse::<Route>().map(|_| text.to_owned())
}

pub fn campaign(args: &CampaignArgs) -> Result<u8, Error> {
    let text = read(&args.file).map_err(failed_to(format!("read {}", args.file.display())))?;
    let program = std::env::current_exe().map_err(failed_to("find the program's own file"))?;
    let began_in = std::env::current_dir().map_err(failed_to("find the current folder"))?;
    // Whatever option holds a path, it then starts from the file, for the runs too.
    let home = began_in.join(&args.file).with_file_name("");
    std::env::set_current_dir(&home).map_err(failed_to(format!("enter {}", home.display())))?;
    let fallback =
        Fallback { links: args.to.clone(), version: args.device_version.clone().map(Version::Stated) };
    let mut plan = match Plan::parse(&args.file, &text, Grammar(super::Cli::command()), &fallback) {
        Ok(plan) => plan,
        Err(mistake) => {
            tell(mistake);
            return Ok(ERROR_EXIT);
        }
    };
    check_options(args, &plan).map_err(Error::Usage)?;
    args.shard.into_iter().try_for_each(|shard| plan.keep_shard(shard)).map_err(Error::Usage)?;
    if let Some([first, second]) = plan.clashing_notes(|note| vouches_for(&args.confirm, note)) {
        let both = format!("`--confirm` fits both \"{first}\" and \"{second}\"");
        return Err(Error::Usage(format!("{both}, but a device has one set-up at a time")));
    }
    if args.list {
        return print(&Listing(plan.unstarted()), args.json).map(|()| 0);
    }
    let out = args.out.clone().unwrap_or_else(|| default_folder(&plan));
    let store = Store::open(&began_in.join(&out), &plan.name)?;
    let simulated = plan.runs.iter().filter(|run| run.record.links.is_empty()).count();
    if simulated > 0 {
        let runs = counted(simulated, "run");
        tell(format!("Without `to` or `--to`, {runs} will test a built-in simulator, and no real device."));
    }
    let CampaignArgs { fresh, fail_fast, .. } = *args;
    let schedule = Schedule { program, jobs: args.jobs.map(usize::from), fresh, fail_fast };
    let terminal = Terminal::new(&args.confirm);
    let result = watched(|control| schedule.run(&plan, &store, &terminal, control))?;
    tell("");
    print(&result, args.json)?;
    if result.with(Status::NotRun).next().is_some() {
        tell(if fresh {
            "The same command without `--fresh` resumes it."
        } else {
            "The same command resumes it."
        });
    }
    point_to(&out);
    Ok(result.exit_code())
}

pub fn merge(args: &MergeArgs) -> Result<u8, Error> {
    let merged = campaign::merge(&args.shards, args.out.as_deref())?;
    print(&merged, args.json)?;
    args.out.iter().for_each(|out| point_to(out));
    Ok(merged.exit_code())
}

fn point_to(out: &Path) {
    tell(format!("The results are in {}.", one_line(&out.to_string_lossy())));
}

fn read(path: &Path) -> std::io::Result<String> {
    let mut text = String::new();
    if std::fs::File::open(path)?.take(LARGEST_FILE + 1).read_to_string(&mut text)? as u64 > LARGEST_FILE {
        return Err(std::io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            LARGEST_FILE >> 20
        )));
    }
    Ok(text)
}

/// An option that has no effect is most likely a mistake.
fn check_options(args: &CampaignArgs, plan: &Plan) -> Result<(), String> {
    let records = || plan.runs.iter().map(|run| &run.record);
    if !args.to.is_empty() && records().all(|record| record.device.is_some()) {
        return Err("`--to` is for runs that name no device, but in this file all do".to_owned());
    }
    let fits_a_note = |words: &&String| {
        records().flat_map(|record| &record.notes).any(|note| vouches_for(std::slice::from_ref(words), note))
    };
    let stray = args.confirm.iter().find(|words| !fits_a_note(words));
    stray.map_or(Ok(()), |words| Err(format!("no note has the words \"{words}\"; `--list` shows the notes")))
}

fn default_folder(plan: &Plan) -> PathBuf {
    let name = plan.name.replace(|c: char| !c.is_alphanumeric(), "-");
    let shard = plan.shard.map(|it| format!("-{}-of-{}", it.number, it.count)).unwrap_or_default();
    format!("{}-results{shard}", name.trim_matches('-')).trim_start_matches('-').into()
}

#[derive(serde::Serialize)]
struct Listing(Campaign);

impl std::fmt::Display for Listing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for runs in self.0.runs.chunk_by(|a, b| (&a.device, &a.notes) == (&b.device, &b.notes)) {
            for note in &runs[0].notes {
                writeln!(f, "Note for {}: {}", one_line(&runs[0].device_name()), one_line(note))?;
            }
            runs.iter().try_for_each(|run| writeln!(f, "{:>5}  {}", run.number, one_line(&run.command())))?;
        }
        write!(f, "{}: {}", one_line(&self.0.title()), counted(self.0.runs.len(), "run"))?;
        f.write_char('\n')
    }
}
