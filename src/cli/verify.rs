//! `deltick verify`

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Args, value_parser};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use super::args::{ModelArgs, positive_duration};
use super::output::{failed_to, print, store};
use super::watch::watched_quietly;
use crate::explorer::Graph;
use crate::jobs::{Error, witness};
use crate::model::{Model, Op, did_you_mean};
use crate::report::{TraceReport, Verification, thousands};
use crate::time::Nanos;
use crate::trace::{SIMULATOR, replay_command};
use crate::verify::{self, Answer, Findings, Options, Progress, Question, Witness};

#[derive(Debug, Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    model: ModelArgs,
    /// Ask only this: errors, deadlock, time-lock, silent-loop, counter, invariant, property, or the name of one
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    only: Vec<String>,
    /// Do not ask this
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    skip: Vec<String>,
    /// How many sessions share the counters
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=16), default_value_t = 1)]
    sessions: u8,
    /// Leave unknown what is not answered in this time
    #[arg(long = "for", value_name = "TIME", value_parser = positive_duration, default_value_t = Options::default().time)]
    time: Nanos,
    /// The most that the states of one search may take, as in 500MB or 8GiB
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "2GiB")]
    memory: usize,
    /// Try all values of a message's fields where a handler takes no more than this, and else their boundaries
    #[arg(long, value_name = "N", default_value_t = Options::default().largest_domain as u32)]
    values: u32,
    /// How many moves to try where only boundaries are tried, so that nothing can be proved that way
    #[arg(long, value_name = "N", default_value_t = Options::default().samples)]
    samples: u64,
    /// Go through all states, even when everything is answered
    #[arg(long)]
    all_states: bool,
    /// [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// Write result.json, and each refutation's trace and script, to DIR [default: only those, among the temporary files]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

fn size(text: &str) -> Result<usize, String> {
    const LEAST: u64 = 1_000_000;
    match parse_size::parse_size(text) {
        Ok(bytes @ LEAST..) => Ok(usize::try_from(bytes).unwrap_or(usize::MAX)),
        _ => Err("give a size of at least 1MB, as in 500MB or 8GiB".to_owned()),
    }
}

pub fn verify(args: &VerifyArgs) -> Result<u8, Error> {
    let began = Instant::now();
    let graph = Graph::plain(args.model.compile(&args.model.overrides())?, args.model.quiescence);
    let (questions, options) = (args.questions(&graph.model)?, args.options());
    args.out.iter().try_for_each(|folder| std::fs::create_dir_all(folder).map_err(Error::writing(folder)))?;
    let findings = watched_quietly(|control| {
        let style =
            ProgressStyle::with_template("{elapsed} {bar:24} {wide_msg}").expect("the template is right");
        let bar = ProgressBar::no_length().with_style(style);
        let findings = verify::verify(&graph, &questions, &options, |progress| {
            show(&bar, progress);
            !control.is_interrupted()
        });
        bar.finish_and_clear();
        Ok(findings)
    })?;
    let mut report = Verification::new(&graph.model, &findings, &options, began.elapsed().as_secs_f64());
    args.write_refutations(&graph, &findings, &mut report)?;
    print(&report, args.json)?;
    args.out.iter().try_for_each(|folder| store(folder, &report))?;
    Ok(report.verdict.exit_code())
}

/// The bar is the share of the states found that have been expanded.
fn show(bar: &ProgressBar, Progress { states, expanded, bytes }: Progress) {
    if !bar.is_hidden() {
        bar.update(|bar| {
            bar.set_len(states.max(1));
            bar.set_pos(expanded);
        });
        let message = format!(
            "{} states, {} waiting, {}",
            thousands(states),
            thousands(states - expanded),
            HumanBytes(bytes as u64)
        );
        bar.set_message(if states == 0 { "intervals".to_owned() } else { message });
    }
}

impl VerifyArgs {
    fn options(&self) -> Options {
        let Self { time, memory, samples, all_states, .. } = *self;
        let threads = self.threads.map_or(Options::default().threads, usize::from);
        Options {
            sessions: self.sessions.into(),
            time,
            memory,
            threads,
            largest_domain: self.values.into(),
            samples,
            all_states,
        }
    }

    fn questions(&self, model: &Model) -> Result<Vec<Question>, Error> {
        let mut all = Question::all(model);
        let is_called =
            |it: &Question, word: &String| word.eq_ignore_ascii_case(it.kind()) || *word == it.name(model);
        if let Some(word) =
            self.only.iter().chain(&self.skip).find(|word| !all.iter().any(|it| is_called(it, word)))
        {
            let names: Vec<String> = all.iter().map(|it| it.name(model)).collect();
            let help = did_you_mean(word, names.iter().map(String::as_str))
                .unwrap_or_else(|| format!("there are {}", names.join(", ")));
            return Err(Error::Usage(format!("the model has no question `{word}`; {help}")));
        }
        all.retain(|it| self.only.is_empty() || self.only.iter().any(|word| is_called(it, word)));
        all.retain(|it| !self.skip.iter().any(|word| is_called(it, word)));
        if all.is_empty() { Err(Error::Usage("--skip leaves nothing to ask".to_owned())) } else { Ok(all) }
    }

    fn write_refutations(
        &self,
        plain: &Graph,
        findings: &Findings,
        report: &mut Verification,
    ) -> Result<(), Error> {
        if report.answers.iter().all(|it| it.trace.is_none()) {
            return Ok(());
        }
        let temporary = || tempfile::Builder::new().prefix("deltick-").tempdir().map(|it| it.keep());
        let folder =
            self.out.clone().map_or_else(temporary, Ok).map_err(failed_to("make a folder for the traces"))?;
        let graph = Graph::new(plain.model.clone(), plain.quiescence);
        for ((question, answer), report) in findings.answers.iter().zip(&mut report.answers) {
            let is_named = matches!(question, Question::Counter(_) | Question::Property(_));
            let stem = folder.join(if is_named {
                format!("{}-{}", report.kind, report.name)
            } else {
                report.name.clone()
            });
            if let (Answer::Refuted(found), Some(trace)) = (answer, &mut report.trace) {
                self.write_refutation(&graph, found, &stem, trace);
            }
        }
        Ok(())
    }

    /// A file that cannot be written changes no answer.
    fn write_refutation(&self, graph: &Graph, found: &Witness, stem: &Path, trace: &mut TraceReport) {
        let (script, file) = (stem.with_extension("step"), stem.with_extension("trace"));
        let flag = if graph.model.directives.forbidden.is_empty() { "" } else { " --ignore-forbid" };
        if graph.nodes.iter().any(|it| it.has_may)
            || graph.code.iter().any(|op| matches!(op, Op::Either { .. }))
        {
            trace.notes.push("Where the device has a choice, a simulator may go another way.".to_owned());
        }
        match std::fs::write(&script, witness::script(&graph.model, found)) {
            Ok(()) => {
                trace
                    .notes
                    .push(format!("Step through it: {}", self.step_command(&graph.model, flag, &script)));
                trace.script = Some(script);
            }
            Err(error) => trace.notes.push(Error::writing(&script)(error).to_string()),
        }
        if trace.events.iter().all(|it| it.kind != "input") {
            return;
        }
        match witness::write_trace(graph, found, &file) {
            Ok(()) => {
                trace.notes.push(format!(
                    "Send it again:   {}{flag}",
                    replay_command(&file, SIMULATOR, true, &graph.model.origin.withheld_constants)
                ));
                trace.file = Some(file);
            }
            Err(error) => trace.notes.push(format!("There is no trace for `replay`: {error}")),
        }
    }

    fn step_command(&self, model: &Model, flag: &str, script: &Path) -> String {
        let (spec, withheld) =
            (self.model.spec.to_string_lossy().into_owned(), &model.origin.withheld_constants);
        let value = |name: &String, value: &String| {
            if withheld.contains(name) { "VALUE".to_owned() } else { value.clone() }
        };
        let defines = self
            .model
            .define
            .iter()
            .flat_map(|(name, it)| ["-D".to_owned(), format!("{name}={}", value(name, it))]);
        let is_usual = self.model.quiescence == crate::explorer::DEFAULT_QUIESCENCE;
        let window = (!is_usual).then(|| format!("--quiescence={}", self.model.quiescence));
        let words: Vec<String> = [spec].into_iter().chain(defines).chain(window).collect();
        let script = shlex::try_quote(&script.to_string_lossy()).unwrap_or_default().into_owned();
        format!(
            "deltick step {}{flag} < {script}",
            shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
        )
    }
}
