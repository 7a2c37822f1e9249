//! The options that `replay`, `shrink` and `judge` share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, value_parser};

use super::args::{assignment, positive_duration, share};
use super::output::tell;
use super::reading::ReadingArgs;
use crate::explorer::Graph;
use crate::jobs::{Error, Options, Remodel, Run, Target};
use crate::lang::{self, Overrides};
use crate::link::Route;
use crate::time::Nanos;
use crate::trace::{Archive, Header, Reader};

#[derive(Debug, Args)]
pub struct AgainArgs {
    /// A model to go by [default: the one in the trace]
    #[arg(long, visible_alias = "spec", value_name = "SPEC")]
    pub model: Option<PathBuf>,
    /// Set a constant of the model, or give a secret one again
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = assignment)]
    pub define: Vec<(String, String)>,
    /// Accept a deviation that the model marks `must` or `should`, besides those that were waived
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub waive: Vec<String>,
    /// Fail on what the model marks `should`, too [default: as recorded]
    #[arg(long)]
    pub strict: bool,
    /// The deadline of outputs that have no other [default: as recorded]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    pub quiescence: Option<Nanos>,
    /// How long a message may take on a direct link, each way [default: as recorded, or 5ms]
    #[arg(long, value_name = "TIME", value_parser = lang::duration)]
    pub latency: Option<Nanos>,
    /// The link may lose or swap datagrams: leave unjudged what that would explain [default: as recorded]
    #[arg(long)]
    pub lossy: bool,
    /// The share of the inputs that may go unjudged in a pass
    #[arg(long, value_name = "PERCENT", value_parser = share, default_value = "1%")]
    pub max_unjudged: f64,
    /// Write result.json and new traces to DIR
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print one JSON object on standard output, and the rest on standard error
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

#[derive(Debug, Args)]
pub struct SendArgs {
    pub trace: PathBuf,
    #[command(flatten)]
    pub device: DeviceArgs,
    #[command(flatten)]
    pub again: AgainArgs,
}

#[derive(Debug, Args)]
pub struct DeviceArgs {
    /// The device, as for `run` [default: a built-in simulator]
    #[arg(long, value_name = "LINK")]
    pub to: Vec<Route>,
    /// Let a simulator's clock jump to the next deadline
    #[arg(long = "virtual")]
    pub virtual_time: bool,
    /// The most inputs that may be unanswered at once [default: as recorded]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub in_flight: Option<u32>,
    /// How long a device may take to accept a connection, or as a process to start
    #[arg(long, value_name = "TIME", value_parser = positive_duration, default_value_t = Options::default().startup)]
    pub startup: Nanos,
}

impl AgainArgs {
    pub fn remodel(&self) -> Remodel {
        let (constants, waivers) = (self.define.clone(), self.waive.clone());
        let given = Overrides {
            constants,
            weights: Vec::new(),
            waivers,
            is_strict: self.strict,
            completes_inputs: false,
            reading: self.reading.reading(),
        };
        Remodel { spec: self.model.clone(), given, quiescence: self.quiescence }
    }

    pub fn options(&self, archive: Option<&Arc<Archive>>) -> Result<Options, Error> {
        self.out
            .iter()
            .try_for_each(|folder| std::fs::create_dir_all(folder).map_err(Error::writing(folder)))?;
        let usual = Options::default();
        Ok(Options {
            allowance: self.latency.unwrap_or(usual.allowance),
            lossy: self.lossy,
            most_unjudged: self.max_unjudged,
            archive: archive.cloned(),
            ..usual
        })
    }
}

impl DeviceArgs {
    /// The trace's own link is never taken for the device: a trace may come from anyone, and name a program.
    pub fn target(&self) -> Target {
        if self.to.is_empty() {
            tell(
                "No `--to` was given, so this goes to a built-in simulator of the model, and no real device.",
            );
        }
        Target::of(&self.to)
    }
}

impl SendArgs {
    pub fn load(&self) -> Result<(Header, Graph), Error> {
        let header = header_of(&self.trace)?;
        let graph = self.again.remodel().to_send(&header.model)?;
        Ok((header, graph))
    }

    pub fn run<'g>(
        &self,
        header: &Header,
        graph: &'g Graph,
        archive: Option<&Arc<Archive>>,
    ) -> Result<Run<'g>, Error> {
        let given = self.again.options(archive)?;
        let recorded = (!header.virtual_time).then_some(header.latency);
        let options = Options {
            seed: Some(header.seed),
            first_key: Some(fastrand::u64(..)),
            in_flight: self.device.in_flight.or(Some(header.in_flight)),
            allowance: self.again.latency.or(recorded).unwrap_or(given.allowance),
            lossy: given.lossy || header.lossy,
            virtual_time: self.device.virtual_time,
            startup: self.device.startup,
            ..given
        };
        Ok(Run::new(graph, &options)?.without_required_outcomes())
    }
}

/// Says what to do with a file that is easily taken for a trace.
pub fn header_of(path: &Path) -> Result<Header, Error> {
    let instead = |what: &str| Err(Error::Usage(format!("{} is {what}", path.display())));
    if path.is_dir() {
        return instead("a folder; name a `.trace` file in it");
    }
    if crate::capture::is_capture(path).map_err(crate::trace::Error::at(path))? {
        return instead(
            "a capture; `deltick judge` makes a trace of each failure in it, or with `--record` of all of it",
        );
    }
    Ok(Reader::open(path)?.header)
}
