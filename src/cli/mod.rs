//! The `deltick` command, a file for each of its verbs.

mod again;
mod args;
mod campaign;
mod check;
mod conforms;
mod console;
mod exec;
mod export;
mod export_model;
mod generate;
mod init;
mod judge;
mod latency;
mod metrics;
mod mutate;
mod operator;
mod output;
mod reading;
mod replay;
mod report;
mod run;
mod shell;
mod shrink;
mod sim;
mod soak;
mod step;
mod stress;
mod tune;
mod verify;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::output::tell;
use crate::jobs::Error;
use crate::model::{Diagnostic, Sources};

const ERROR_EXIT: u8 = 2;

/// A real-time conformance tester for timed embedded devices.
#[derive(Debug, Parser)]
#[command(version, after_help = "Exit codes: 0 pass, 1 fail, 2 error, 3 inconclusive.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// For the runs of a campaign: obey standard input as `watch::obey_leash` says
    #[arg(long, hide = true)]
    leashed: bool,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Test a device against a model, on the fly
    #[command(
        after_help = "Example:\n  deltick run payment-box --to udp://127.0.0.1:9000 --sessions 256 --for 30s"
    )]
    Run(run::PlainRunArgs),
    /// Write a small working model to start from
    #[command(after_help = "Example:\n  deltick init my-device")]
    Init(init::InitArgs),
    /// Compile a model, lint it, and show the windows in which its timers are accepted
    #[command(after_help = "Example:\n  deltick check payment-box -D T0=60ms")]
    Check(check::CheckArgs),
    /// Decide whether one model conforms to another, by ioco or uioco
    #[command(after_help = "Example:\n  deltick conforms learned.dot specification.aut --silent TIMEOUT")]
    Conforms(conforms::ConformsArgs),
    /// Check the model itself: its invariants and properties, and that it neither overflows nor gets stuck
    #[command(after_help = "Example:\n  deltick verify payment-box")]
    Verify(verify::VerifyArgs),
    /// Play a model as a device, directly or behind a gateway
    #[command(
        after_help = "Example:\n  deltick sim payment-box --listen gateway://127.0.0.1:9000 -D T0=60ms --loss 5%"
    )]
    Sim(sim::SimArgs),
    /// Score the strategy or a suite against small faults put into the model
    #[command(after_help = "Example:\n  deltick mutate payment-box --only guard,timer")]
    Mutate(mutate::MutateArgs),
    /// Find how much a device can take, and what breaks first
    #[command(
        after_help = "Example:\n  deltick stress payment-box --to udp://127.0.0.1:9000 --only sessions"
    )]
    Stress(stress::StressArgs),
    /// Measure a device's real time-outs, and find the quiescence window to use
    #[command(after_help = "Example:\n  deltick tune payment-box --to udp://127.0.0.1:9000")]
    Tune(tune::TuneArgs),
    /// Measure how long each answer takes, at a set rate
    #[command(
        after_help = "Example:\n  deltick latency payment-box --to udp://127.0.0.1:9000 --rate 2k --threshold 'p99 < 10ms'"
    )]
    Latency(latency::LatencyArgs),
    /// Test for days, through failures and outages
    #[command(
        after_help = "Example:\n  deltick soak payment-box --to udp://127.0.0.1:9000 --for 72h --out weekend"
    )]
    Soak(soak::SoakArgs),
    /// Send a trace's inputs again, at their pace and with what depends on the device worked out anew
    #[command(after_help = "Example:\n  deltick replay out/failure-1.trace --to udp://127.0.0.1:9000")]
    Replay(replay::ReplayArgs),
    /// Cut a failure's trace down to the few inputs that give it
    #[command(after_help = "Example:\n  deltick shrink out/failure-1.trace --to udp://127.0.0.1:9000")]
    Shrink(shrink::ShrinkArgs),
    /// Judge a trace or a packet capture, against its own model or another
    #[command(
        after_help = "Examples:\n  deltick judge out/failure-1.trace -D REPLY=80ms\n  deltick judge gate.pcapng --model payment-box"
    )]
    Judge(judge::JudgeArgs),
    /// Write a trace as JSON Lines or pcapng, or a model as DOT or .aut
    #[command(
        after_help = "Examples:\n  deltick export out/failure-1.trace -o failure.pcapng\n  deltick export learned.dot -o learned.aut"
    )]
    Export(export::ExportArgs),
    /// Drive a device, or the model alone, by hand or from a script
    #[command(after_help = "Example:\n  printf 'SendA(100, 500)\\nwait\\n' | deltick step payment-box")]
    Step(step::StepArgs),
    /// Write a fixed suite of tests, with a statement of what it is sure to find
    #[command(
        after_help = "Examples:\n  deltick gen payment-box -o box.suite\n  deltick gen tls.dot --extra-states 2 --format lines"
    )]
    Gen(generate::GenArgs),
    /// Run a suite against a device, many tests at once
    #[command(after_help = "Example:\n  deltick exec box.suite --to udp://127.0.0.1:9000 --out results")]
    Exec(exec::ExecArgs),
    /// Do many runs from a TOML file: side by side, resumable, and split over machines
    #[command(after_help = "Example:\n  deltick campaign nightly.toml --shard 2/4 --out shard-2")]
    Campaign(campaign::CampaignArgs),
    /// Join the results of a campaign's shards into one verdict
    #[command(after_help = "Example:\n  deltick merge shard-* --out nightly")]
    Merge(campaign::MergeArgs),
    /// Turn a result or a trace into an HTML page or JUnit XML, or draw a model
    #[command(
        after_help = "Examples:\n  deltick report DIR -o report.html -o junit.xml\n  deltick report payment-box -o model.svg"
    )]
    Report(report::ReportArgs),
    /// Print a script that completes commands and options in a shell
    #[command(
        after_help = "Example:\n  deltick completions bash > ~/.local/share/bash-completion/completions/deltick"
    )]
    Completions(shell::CompletionsArgs),
    /// Print or write the man pages
    #[command(after_help = "Example:\n  deltick man --out ~/.local/share/man/man1")]
    Man(shell::ManArgs),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if cli.leashed {
        watch::obey_leash();
    }
    let result = match cli.command {
        Command::Run(args) => run::run(&args),
        Command::Init(args) => init::init(&args),
        Command::Replay(args) => replay::replay(&args),
        Command::Shrink(args) => shrink::shrink(&args),
        Command::Judge(args) => judge::judge(&args),
        Command::Export(args) => export::export(&args),
        Command::Check(args) => check::check(&args),
        Command::Conforms(args) => conforms::conforms(&args),
        Command::Verify(args) => verify::verify(&args),
        Command::Sim(args) => sim::simulate(&args),
        Command::Mutate(args) => mutate::mutate(&args),
        Command::Stress(args) => stress::stress(&args),
        Command::Tune(args) => tune::tune(&args),
        Command::Latency(args) => latency::latency(&args),
        Command::Soak(args) => soak::soak(args),
        Command::Step(args) => step::step(args),
        Command::Gen(args) => generate::generate(&args),
        Command::Exec(args) => exec::exec(&args),
        Command::Campaign(args) => campaign::campaign(&args),
        Command::Merge(args) => campaign::merge(&args),
        Command::Report(args) => report::report(&args),
        Command::Completions(args) => shell::completions(&args),
        Command::Man(args) => shell::man(&args),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        match error {
            Error::Model(errors) => tell(errors),
            other => tell(Sources::default().render(&Diagnostic::error(other.to_string()))),
        }
        ERROR_EXIT
    }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_options_of_a_command_clash() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
