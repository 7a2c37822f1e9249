//! `deltick sim`

use std::io::{self, Write};

use clap::{Args, value_parser};

use super::args::{ModelArgs, positive_duration, share};
use super::output::tell;
use super::watch::watched;
use crate::explorer::Graph;
use crate::jobs::{self, Error};
use crate::link::{Faults, Route};
use crate::sim::Behaviour;
use crate::time::Nanos;
use crate::{lang, mutate};

#[derive(Debug, Args)]
pub struct SimArgs {
    /// Where to serve: udp://, tcp:// or tls://HOST:PORT, serial:PATH, pty, stdio, gateway://HOST:PORT or gateway+serial:PATH; port 0 takes a free one; PORT=LINK for each port of a model that has ports
    #[arg(long, value_name = "LINK", default_value = "gateway://127.0.0.1:0")]
    pub listen: Vec<Route>,
    #[command(flatten)]
    pub model: ModelArgs,
    /// Stop after this time [default: at Ctrl-C]
    #[arg(long = "for", value_name = "TIME", value_parser = positive_duration)]
    pub duration: Option<Nanos>,
    /// Seed of the device's choices and of the link's faults
    #[arg(long, value_name = "N", default_value_t = Behaviour::default().seed)]
    pub seed: u64,
    /// Play this mutant of the model; `deltick mutate SPEC --list` names them
    #[arg(long, value_name = "NAME", help_heading = "Device")]
    pub fault: Option<String>,
    /// How long the device's one processor takes for each input
    #[arg(long, value_name = "TIME", value_parser = lang::duration, default_value = "0ms", help_heading = "Device")]
    pub service: Nanos,
    /// Delay each output by this, without holding up other sessions
    #[arg(long, value_name = "TIME", value_parser = lang::duration, default_value = "0ms", help_heading = "Device")]
    pub delay: Nanos,
    /// Delay each output by up to this much more, evenly spread
    #[arg(long, value_name = "TIME", value_parser = lang::duration, default_value = "0ms", help_heading = "Device")]
    pub jitter: Nanos,
    /// Drop inputs that would open more sessions than this
    #[arg(long, value_name = "N", default_value_t = Behaviour::default().capacity, help_heading = "Device")]
    pub capacity: u32,
    /// Let timers expire anywhere within their tolerance, not in the middle of it
    #[arg(long, help_heading = "Device")]
    pub use_tolerance: bool,
    /// Lose this share of the datagrams, each way
    #[arg(long, value_name = "PERCENT", value_parser = share, default_value = "0%", help_heading = "Link")]
    pub loss: f64,
    /// Deliver this share of the datagrams twice
    #[arg(long, value_name = "PERCENT", value_parser = share, default_value = "0%", help_heading = "Link")]
    pub duplicate: f64,
    /// Hold this share of the datagrams back behind later ones
    #[arg(long, value_name = "PERCENT", value_parser = share, default_value = "0%", help_heading = "Link")]
    pub reorder: f64,
    /// Delay each datagram by up to this, each way
    #[arg(long, value_name = "TIME", value_parser = lang::duration, default_value = "0ms", help_heading = "Link")]
    pub link_jitter: Nanos,
    /// Let the gateway's clock run fast or slow by so many parts per million
    #[arg(long, value_name = "PPM", value_parser = value_parser!(i32).range(-100_000..=100_000), default_value_t = 0)]
    #[arg(allow_negative_numbers = true, help_heading = "Link")]
    pub drift: i32,
}

impl SimArgs {
    pub fn simulation(&self) -> jobs::Simulation {
        let Self { service, delay, jitter, capacity, seed, .. } = *self;
        jobs::Simulation {
            behaviour: Behaviour {
                service,
                delay,
                jitter,
                capacity,
                uses_tolerance: self.use_tolerance,
                seed,
            },
            faults: Faults {
                loss: self.loss,
                duplication: self.duplicate,
                reordering: self.reorder,
                jitter: self.link_jitter,
            },
            drift_ppm: self.drift,
            duration: self.duration,
        }
    }
}

pub fn simulate(args: &SimArgs) -> Result<u8, Error> {
    let mut model = args.model.compile(&args.model.overrides())?;
    if let Some(name) = &args.fault {
        model = mutate::find(&mutate::mutants(&model), name).map_err(Error::Usage)?.applied_to(&model);
    }
    let graph = Graph::new(model, args.model.quiescence);
    let listening = |address| _ = writeln!(io::stdout(), "{address}");
    let foreign = watched(|control| args.simulation().serve_on(&graph, &args.listen, listening, control))?;
    if foreign > 0 {
        tell(format!("Dropped {foreign} frames of other testers and of earlier runs."));
    }
    Ok(0)
}
