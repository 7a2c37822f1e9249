//! `deltick judge`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::again::{AgainArgs, header_of};
use super::args::ModelArgs;
use super::run::publish;
use super::watch::watched;
use crate::capture::{Device, is_capture};
use crate::explorer::{DEFAULT_QUIESCENCE, Graph};
use crate::jobs::{Error, Run};
use crate::trace::{self, Archive, Recording};

#[derive(Debug, Args)]
pub struct JudgeArgs {
    /// A trace, or a pcap or pcapng capture
    file: PathBuf,
    #[command(flatten)]
    again: AgainArgs,
    /// In a capture: IP:PORT, an IP address or a port [default: the one whose packets fit the model]
    #[arg(long, value_name = "ADDRESS")]
    device: Option<Device>,
    /// The capture begins with the device as the model starts it, and no transaction under way
    #[arg(long)]
    from_start: bool,
    /// Which traces to write
    #[arg(long, value_name = "WHAT", value_enum, default_value_t, ignore_case = true, num_args = 0..=1, default_missing_value = "full")]
    record: Recording,
}

pub fn judge(args: &JudgeArgs) -> Result<u8, Error> {
    let (path, again) = (&args.file, &args.again);
    let is_capture = !path.is_dir() && is_capture(path).map_err(trace::Error::at(path))?;
    let graph = if is_capture { args.model_for_capture()? } else { args.model_for_trace()? };
    let archive = Arc::new(Archive::new(again.out.clone(), args.record));
    let run = Run::new(&graph, &again.options(Some(&archive))?)?.without_required_outcomes();
    let judged = watched(|control| match is_capture {
        true => run.judge_capture(path, args.device, args.from_start, control),
        false => run.judge_trace(path, control),
    })?;
    publish(&judged, again.json, again.out.as_deref(), &archive)?;
    Ok(judged.summary.verdict.exit_code())
}

impl JudgeArgs {
    fn model_for_capture(&self) -> Result<Graph, Error> {
        let AgainArgs { model, define, quiescence, .. } = &self.again;
        let spec = model
            .clone()
            .ok_or_else(|| Error::Usage("a capture holds no model; name one with `--model`".to_owned()))?;
        ModelArgs {
            complete_inputs: false,
            reading: self.again.reading.clone(),
            spec,
            define: define.clone(),
            weight: Vec::new(),
            waive: self.again.waive.clone(),
            strict: self.again.strict,
            quiescence: quiescence.unwrap_or(DEFAULT_QUIESCENCE),
        }
        .load()
    }

    fn model_for_trace(&self) -> Result<Graph, Error> {
        let header = header_of(&self.file)?;
        if self.device.is_some() || self.from_start || self.again.latency.is_some() {
            let text = "`--device`, `--from-start` and `--latency` are for captures; a trace holds what they would say";
            return Err(Error::Usage(text.to_owned()));
        }
        self.again.remodel().to_judge(&header.model)
    }
}
