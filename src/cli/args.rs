//! The options that commands share.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use clap::{Args, value_parser};

use super::reading::ReadingArgs;
use crate::driver::{Pace, Spacing};
use crate::explorer::Graph;
use crate::jobs::{self, Error};
use crate::lang::{self, Overrides, Spec};
use crate::link::Route;
use crate::model::Model;
use crate::time::Nanos;
use crate::trace::{Archive, Recording};

pub const MOST_SESSIONS: i64 = 16_000_000;

#[derive(Debug, Args)]
pub struct ModelArgs {
    /// A .tick, .dot or .aut file, a folder that holds model.tick, or a built-in model: payment-box, echo or coap
    pub spec: PathBuf,
    /// Set a constant of the model
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = assignment)]
    pub define: Vec<(String, String)>,
    /// Set the weight of a tag; `wait` is built in
    #[arg(long, value_name = "TAG=W", value_parser = weight)]
    pub weight: Vec<(String, f64)>,
    /// Accept a deviation that the model marks `must` or `should`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub waive: Vec<String>,
    /// Fail on what the model marks `should`, too
    #[arg(long)]
    pub strict: bool,
    /// Require that the device ignores an input wherever the model does not specify it
    #[arg(long)]
    pub complete_inputs: bool,
    /// The deadline of outputs that have no other, and the length of one observed silence
    #[arg(long, value_name = "TIME", value_parser = positive_duration, default_value_t = crate::explorer::DEFAULT_QUIESCENCE)]
    pub quiescence: Nanos,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

#[derive(Debug, Args)]
pub struct Trespass {
    /// Go on judging in the places that the model's `forbid` keeps a tester out of
    #[arg(long)]
    ignore_forbid: bool,
}

impl Trespass {
    pub fn applied_to(&self, mut graph: Graph) -> Graph {
        graph.model.directives.forbidden.retain(|_| !self.ignore_forbid);
        graph
    }
}

#[derive(Debug, Args)]
pub struct Allowance {
    /// How long a message may take on a direct link, each way
    #[arg(long, value_name = "TIME", value_parser = lang::duration, default_value_t = jobs::Options::default().allowance)]
    pub latency: Nanos,
}

#[derive(Debug, Args)]
pub struct RunArgs {
    /// The device: udp://, tcp:// or tls://HOST:PORT, serial:PATH, exec:COMMAND, torx:COMMAND, gateway://HOST:PORT or gateway+serial:PATH; PORT=LINK for each port of a model that has ports [default: a built-in simulator]
    #[arg(long, value_name = "LINK")]
    pub to: Vec<Route>,
    /// Let a simulator's clock jump to the next deadline; a seed then repeats the run exactly
    #[arg(long = "virtual")]
    pub virtual_time: bool,
    /// Sessions kept open at once [default: 64, or 1 if the model has no key]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_SESSIONS))]
    pub sessions: Option<u32>,
    /// Begin the sessions one after another, over this time
    #[arg(long, value_name = "TIME", value_parser = lang::duration, default_value = "0s")]
    pub ramp: Nanos,
    /// How long the device may take to accept a connection, or as a process to start
    #[arg(long, value_name = "TIME", value_parser = positive_duration, default_value_t = jobs::Options::default().startup)]
    pub startup: Nanos,
    /// Stop after this time [default: 5s, unless --steps is given]
    #[arg(long = "for", value_name = "TIME", value_parser = positive_duration)]
    pub duration: Option<Nanos>,
    /// Stop after this many messages, sent or received
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub steps: Option<u64>,
    /// Repeat the choices of an earlier run
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub allowance: Allowance,
    /// The most inputs that may be unanswered at once [default: 64]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_SESSIONS))]
    pub in_flight: Option<u32>,
    /// Begin so many transactions a second, whatever the device does [default: as many as it answers]
    #[arg(long, value_name = "N", value_parser = rate)]
    pub rate: Option<f64>,
    /// The link may lose or swap datagrams: leave unjudged what that would explain
    #[arg(long)]
    pub lossy: bool,
    /// The share of the inputs that may go unjudged in a pass
    #[arg(long, value_name = "PERCENT", value_parser = share, default_value = "1%")]
    pub max_unjudged: f64,
    /// How inputs are chosen [default: guided for `run`, random for the jobs that measure]
    #[arg(long, value_name = "HOW", value_enum, ignore_case = true)]
    pub strategy: Option<crate::strategy::Kind>,
    /// Go on after a failure
    #[arg(long)]
    pub keep_going: bool,
    /// Write result.json and the traces to DIR [default: only traces, among the temporary files]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Which traces to write
    #[arg(long, value_name = "WHAT", value_enum, default_value_t, ignore_case = true, num_args = 0..=1, default_missing_value = "full")]
    pub record: Recording,
    #[arg(skip)]
    archive: OnceLock<Arc<Archive>>,
    /// Print one JSON object on standard output, and the rest on standard error
    #[arg(long)]
    pub json: bool,
}

impl ModelArgs {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            constants: self.define.clone(),
            weights: self.weight.clone(),
            waivers: self.waive.clone(),
            is_strict: self.strict,
            completes_inputs: self.complete_inputs,
            reading: self.reading.reading(),
        }
    }

    pub fn compile(&self, overrides: &Overrides) -> Result<Model, Error> {
        Ok(lang::compile(&Spec::find(&self.spec).map_err(Error::Usage)?, overrides)?)
    }

    pub fn load(&self) -> Result<Graph, Error> {
        Ok(Graph::new(self.compile(&self.overrides())?, self.quiescence))
    }

    /// For jobs that set the load themselves. `--weight wait=W` still counts.
    pub fn load_without_waits(&self) -> Result<Graph, Error> {
        let mut overrides = self.overrides();
        if overrides.weights.iter().all(|(tag, _)| tag != "wait") {
            overrides.weights.push(("wait".to_owned(), 0.0));
        }
        Ok(Graph::new(self.compile(&overrides)?, self.quiescence))
    }
}

impl RunArgs {
    pub fn target(&self) -> jobs::Target {
        jobs::Target::of(&self.to)
    }

    pub fn archive(&self) -> &Arc<Archive> {
        self.archive.get_or_init(|| Archive::new(self.out.clone(), self.record).into())
    }

    pub fn options(&self) -> jobs::Options {
        jobs::Options {
            sessions: self.sessions,
            in_flight: self.in_flight,
            duration: self.duration,
            steps: self.steps,
            seed: self.seed,
            first_key: None,
            allowance: self.allowance.latency,
            virtual_time: self.virtual_time,
            lossy: self.lossy,
            keep_going: self.keep_going,
            strategy: self.strategy,
            pace: self.rate.map(|per_second| Pace::new(per_second, Spacing::Even)),
            ramp: self.ramp,
            startup: self.startup,
            most_unjudged: self.max_unjudged,
            archive: Some(self.archive().clone()),
            ..jobs::Options::default()
        }
    }
}

pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn weight(text: &str) -> Result<(String, f64), String> {
    let (tag, weight) = assignment(text)?;
    Ok((tag, weight.trim().parse().map_err(|_| format!("`{weight}` is not a number"))?))
}

/// From `2500`, `2.5k` or `2500/s`.
pub fn rate(text: &str) -> Result<f64, String> {
    let text = text.trim().trim_end_matches("/s").replace('_', "");
    let (number, factor) = match (text.strip_suffix(['k', 'K']), text.strip_suffix('M')) {
        (Some(number), _) => (number, 1e3),
        (_, Some(number)) => (number, 1e6),
        _ => (&text[..], 1.0),
    };
    let rate =
        number.parse().ok().map(|number: f64| number * factor).filter(|rate| (1e-6..=1e8).contains(rate));
    rate.ok_or_else(|| "give a number a second from 0.000001 to 100M, such as 500 or 20k".to_owned())
}

pub fn positive_duration(text: &str) -> Result<Nanos, String> {
    lang::duration(text)
        .and_then(|it| if it > Nanos::ZERO { Ok(it) } else { Err("it must be longer than zero".to_owned()) })
}

/// From `5%` or `5` to 0.05.
pub fn share(text: &str) -> Result<f64, String> {
    let percent =
        text.trim_end_matches('%').trim().parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or_else(|| "give a percentage from 0% to 100%".to_owned())
}
