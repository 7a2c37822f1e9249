//! `deltick shrink`

use clap::Args;

use super::again::SendArgs;
use super::args::positive_duration;
use super::run::publish;
use super::watch::watched;
use crate::jobs::{Error, Replay};
use crate::time::Nanos;
use crate::trace::{Archive, Recording};

#[derive(Debug, Args)]
pub struct ShrinkArgs {
    #[command(flatten)]
    send: SendArgs,
    /// Stop searching after this time, and give the best so far
    #[arg(long = "for", value_name = "TIME", value_parser = positive_duration, default_value_t = Nanos::seconds(60))]
    patience: Nanos,
}

pub fn shrink(ShrinkArgs { send, patience }: &ShrinkArgs) -> Result<u8, Error> {
    let (header, graph) = send.load()?;
    let run = send.run(&header, &graph, None)?;
    let (replay, target) = (Replay::new(&run, &send.trace)?, send.device.target());
    let archive =
        Archive::new(send.again.out.clone().or_else(|| send.trace.parent().map(Into::into)), Recording::None);
    let path = archive.reserve("shrunk")?;
    let shrunk = watched(|control| replay.shrink(&target, &path, *patience, control));
    if !shrunk.as_ref().is_ok_and(|it| it.trace.is_some()) {
        // It is empty, and only kept the name free.
        let _ = std::fs::remove_file(&path);
    }
    let shrunk = shrunk?;
    publish(&shrunk, send.again.json, send.again.out.as_deref(), &archive)?;
    Ok(shrunk.exit_code())
}
