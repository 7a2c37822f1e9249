//! `deltick check`

use std::mem::ManuallyDrop;

use clap::Args;

use super::args::{Allowance, ModelArgs};
use super::output::print;
use crate::jobs::Error;
use crate::report::Check;

#[derive(Debug, Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub allowance: Allowance,
    /// Print one JSON object on standard output
    #[arg(long)]
    pub json: bool,
}

pub fn check(args: &CheckArgs) -> Result<u8, Error> {
    // The process ends next, and freeing a large model piece by piece takes a tenth of the time.
    let graph = ManuallyDrop::new(args.model.load()?);
    print(&Check::new(&graph, args.allowance.latency), args.json).map(|()| 0)
}
