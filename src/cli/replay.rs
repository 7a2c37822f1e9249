//! `deltick replay`

use std::sync::Arc;

use clap::Args;

use super::again::SendArgs;
use super::args::Trespass;
use super::run::publish;
use super::watch::watched;
use crate::jobs::{Error, Replay};
use crate::trace::{Archive, Recording};

#[derive(Debug, Args)]
pub struct ReplayArgs {
    #[command(flatten)]
    send: SendArgs,
    /// Send under the recorded keys, and not fresh ones. The device must have forgotten them
    #[arg(long)]
    recorded_keys: bool,
    #[command(flatten)]
    trespass: Trespass,
}

pub fn replay(ReplayArgs { send, recorded_keys, trespass }: &ReplayArgs) -> Result<u8, Error> {
    let (header, graph) = send.load()?;
    let graph = trespass.applied_to(graph);
    let archive = Arc::new(Archive::new(send.again.out.clone(), Recording::Failures));
    let run = send.run(&header, &graph, Some(&archive))?;
    let (replay, target) = (Replay::new(&run, &send.trace)?, send.device.target());
    let replayed = watched(|control| replay.against(&target, *recorded_keys, control))?;
    publish(&replayed, send.again.json, send.again.out.as_deref(), &archive)?;
    Ok(replayed.summary.verdict.exit_code())
}
