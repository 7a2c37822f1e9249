//! What a report can be about, read back from its files.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::campaign::{self, Campaign};
use super::{Executed, LatencyResult, SoakResult, StressResult, SuiteReport, Summary, TuneResult, stored};
use crate::model::Model;
use crate::trace::{self, Reader};

/// A recording can hold any number.
const MOST_TRACE_FAILURES: usize = 1000;

pub enum Subject {
    /// With the folder that holds it.
    Job(Job, PathBuf),
    Campaign(Campaign, PathBuf),
    Trace(Recording),
    Model(Model),
    /// One that has not been run.
    Suite(SuiteReport, Model),
}

pub enum Job {
    Run(Summary),
    Stress(StressResult),
    Tune(TuneResult),
    Latency(LatencyResult),
    Soak(SoakResult),
    Exec(Executed),
}

/// A trace without its events.
pub struct Recording {
    pub header: trace::Header,
    pub failures: Vec<trace::Failure>,
    pub events: u64,
    pub cut: Option<String>,
}

impl Subject {
    /// Takes the file or the folder of any result.
    pub fn result(path: &Path) -> Result<Self, String> {
        let folder = stored::folder_of(path).to_owned();
        let job = match stored::job_of(path)?.as_str() {
            campaign::JOB => return Ok(Self::Campaign(stored::read(path)?, folder)),
            "stress" => Job::Stress(stored::read(path)?),
            "tune" => Job::Tune(stored::read(path)?),
            "latency" => Job::Latency(stored::read(path)?),
            "soak" => Job::Soak(stored::read(path)?),
            "exec" => Job::Exec(stored::read(path)?),
            _ => Job::Run(stored::read(path)?),
        };
        Ok(Self::Job(job, folder))
    }

    pub fn trace(path: &Path) -> Result<Self, trace::Error> {
        let (mut reader, mut events) = (Reader::open(path)?, 0);
        while reader.next_events(|_| events += 1)? {
            reader.failures.truncate(MOST_TRACE_FAILURES);
        }
        let Reader { header, failures, cut, .. } = reader;
        Ok(Self::Trace(Recording { header, failures, events, cut }))
    }
}

impl Job {
    pub fn summary(&self) -> &Summary {
        self.parts().0
    }

    /// What the job printed, without colours.
    pub fn text(&self) -> String {
        let printed = self.parts().1.to_string();
        let style = |line: &str| anstream::adapter::strip_str(line).to_string();
        printed.lines().map(style).collect::<Vec<_>>().join("\n")
    }

    /// The plain words with which a job that measures ends its text.
    pub fn answer(&self) -> Vec<String> {
        let (text, has_one) =
            (self.text(), !matches!(self, Self::Run(_) | Self::Exec(_)) && self.summary().outputs > 0);
        let last = text.trim_end().rsplit_once("\n\n").filter(|_| has_one).map(|(_, last)| last);
        last.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    fn parts(&self) -> (&Summary, &dyn Display) {
        match self {
            Self::Run(it) => (it, it),
            Self::Stress(it) => (&it.summary, it),
            Self::Tune(it) => (&it.summary, it),
            Self::Latency(it) => (&it.summary, it),
            Self::Soak(it) => (&it.summary, it),
            Self::Exec(it) => (&it.summary, it),
        }
    }
}
