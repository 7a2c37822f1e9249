//! The options that say how to read a DOT or `.aut` file.

use clap::Args;

use super::args::positive_duration;
use crate::model::Reading;
use crate::time::Nanos;

const HEADING: &str = "DOT and .aut models";

#[derive(Clone, Debug, Args)]
pub struct ReadingArgs {
    /// The line that resets the device, which does not answer it
    #[arg(long, value_name = "LINE", value_parser = line, help_heading = HEADING)]
    reset: Option<String>,
    /// An output that stands for silence, such as TIMEOUT
    #[arg(long, visible_alias = "silence", value_name = "LABELS", help_heading = HEADING)]
    silent: Vec<String>,
    /// The inputs of a transition system, with commas between and `*` for any text; the other labels are outputs
    #[arg(long, value_name = "LABELS", help_heading = HEADING)]
    inputs: Vec<String>,
    /// The outputs of a transition system; the other labels are inputs
    #[arg(long, value_name = "LABELS", help_heading = HEADING)]
    outputs: Vec<String>,
    /// The labels that are internal steps, besides `tau` and `i`
    #[arg(long, value_name = "LABELS", help_heading = HEADING)]
    internal: Vec<String>,
    /// Send and expect `?a` and `!x`, not `a` and `x`
    #[arg(long, help_heading = HEADING)]
    keep_marks: bool,
    /// Take an input as specified only where every state that the device may be in has it
    #[arg(long, help_heading = HEADING)]
    uioco: bool,
    /// What the timers of a timed machine count [default: 1ms]
    #[arg(long, value_name = "TIME", value_parser = positive_duration, help_heading = HEADING)]
    time_unit: Option<Nanos>,
}

impl ReadingArgs {
    pub fn reading(&self) -> Reading {
        Reading {
            reset: self.reset.clone(),
            silent: self.silent.clone(),
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            internal: self.internal.clone(),
            keeps_marks: self.keep_marks,
            is_uioco: self.uioco,
            time_unit: self.time_unit,
        }
    }
}

fn line(text: &str) -> Result<String, String> {
    let line = Some(text.trim()).filter(|it| !it.is_empty() && !it.contains(['\n', '\r']));
    line.map(str::to_owned).ok_or_else(|| "give one line of text".to_owned())
}
