//! The result of a campaign: a record of each run, and one verdict on all.

mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{JSON_VERSION, Summary, Verdict, counted, stored};

pub const JOB: &str = "campaign";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Campaign {
    pub version: u32,
    pub job: String,
    pub verdict: Verdict,
    /// What keeps it from `pass`, apart from failures.
    pub reasons: Vec<String>,
    pub name: String,
    /// A hash of all runs and their models, which shards of one campaign have in common.
    pub plan: String,
    /// The number of runs in all shards.
    pub planned: usize,
    pub shard: Option<Shard>,
    pub missing_shards: Vec<usize>,
    /// The results that a merge set aside, because it had another for the same run.
    pub overlaps: usize,
    pub seconds: f64,
    pub steps: u64,
    pub counts: BTreeMap<Status, usize>,
    pub runs: Vec<Record>,
}

/// `2/4`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub number: usize,
    pub count: usize,
}

/// Of two results for one run, the greater stands, so that no repetition hides a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    NotRun,
    Error,
    Inconclusive,
    Pass,
    Violate,
    Fail,
    ViolateFail,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Its place in the whole campaign, from 1.
    pub number: usize,
    pub name: String,
    pub status: Status,
    /// The first failure, or why there is no verdict.
    pub message: Option<String>,
    pub group: Option<String>,
    /// The settings in which it differs from the rest of its group.
    pub varied: Vec<(String, String)>,
    /// The words after `deltick` that do this run, in the folder of the campaign's file.
    pub arguments: Vec<String>,
    /// A hash of what the file and the model say of this run.
    pub fingerprint: String,
    pub model_hash: Option<String>,
    pub tool_version: Option<String>,
    pub device: Option<String>,
    pub device_version: Option<String>,
    /// None for the built-in simulator.
    pub links: Vec<String>,
    pub notes: Vec<String>,
    pub started: Option<String>,
    pub seconds: f64,
    pub seed: Option<u64>,
    pub steps: u64,
    /// The handlers that were covered, and all.
    pub coverage: Option<[usize; 2]>,
    /// Whether an earlier start of the campaign did it.
    pub kept: bool,
    /// Where its files are, from the campaign's folder.
    pub folder: Option<String>,
}

impl Campaign {
    pub fn new(name: &str, plan: &str, planned: usize, shard: Option<Shard>, runs: Vec<Record>) -> Self {
        let mut campaign = Self {
            version: JSON_VERSION,
            job: JOB.to_owned(),
            verdict: Verdict::Inconclusive,
            reasons: Vec::new(),
            name: name.to_owned(),
            plan: plan.to_owned(),
            planned,
            shard,
            missing_shards: Vec::new(),
            overlaps: 0,
            seconds: 0.0,
            steps: 0,
            counts: BTreeMap::new(),
            runs,
        };
        campaign.conclude(0.0);
        campaign
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        match stored::job_of(path)?.as_str() {
            JOB => stored::read(path),
            job => Err(format!("{} holds the result of `deltick {job}`, not of a campaign", path.display())),
        }
    }

    /// Works out the verdict and the totals from the runs.
    pub fn conclude(&mut self, seconds: f64) -> &Self {
        self.seconds = seconds;
        self.steps = self.runs.iter().fold(0, |sum, run| run.steps.saturating_add(sum));
        self.counts = Status::ALL.map(|status| (status, self.with(status).count())).into();
        let unsettled = [
            (Status::Inconclusive, "ended inconclusive"),
            (Status::Error, "ended in an error"),
            (Status::NotRun, "still to do"),
        ];
        let unsettled = unsettled.into_iter().filter(|(status, _)| self.counts[status] > 0);
        let unsettled =
            unsettled.map(|(status, what)| format!("{} {what}", counted(self.counts[&status], "run")));
        self.reasons = self.missing().into_iter().chain(unsettled).chain(self.mixed_devices()).collect();
        self.verdict = match (self.counts[&Status::Fail], self.counts[&Status::Violate], self.reasons.len()) {
            _ if self.counts[&Status::ViolateFail] > 0 => Verdict::ViolateFail,
            (0, 0, 0) => Verdict::Pass,
            (0, 0, _) => Verdict::Inconclusive,
            (0, _, _) => Verdict::Violate,
            _ => Verdict::Fail,
        };
        self
    }

    /// That of the verdict, except that a run's error is the campaign's if nothing failed.
    pub fn exit_code(&self) -> u8 {
        let has_error = self.verdict == Verdict::Inconclusive && self.with(Status::Error).next().is_some();
        if has_error { 2 } else { self.verdict.exit_code() }
    }

    pub fn with(&self, status: Status) -> impl Iterator<Item = &Record> {
        self.runs.iter().filter(move |run| run.status == status)
    }

    /// The runs that did not pass, worst first, grouped by what they have to say.
    pub fn troubles(&self) -> Vec<Vec<&Record>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for run in self.runs.iter().filter(|run| run.status != Status::Pass && run.message.is_some()) {
            // Keys, amounts and times differ from one run to the next.
            let gist = run
                .message
                .as_ref()
                .map(|it| it.replace(|c: char| c.is_ascii_digit() || c == '.' || c == ',', ""));
            let gist = if run.status == Status::NotRun { run.message.clone() } else { gist };
            groups.entry((run.status, gist)).or_default().push(run);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|runs| (std::cmp::Reverse(runs[0].status), runs[0].number));
        groups
    }

    fn missing(&self) -> Option<String> {
        let missing = self.planned.saturating_sub(self.runs.len());
        let shards: Vec<_> = self.missing_shards.iter().map(ToString::to_string).collect();
        let shards =
            if shards.is_empty() { String::new() } else { format!(": add shard {}", shards.join(", ")) };
        (self.shard.is_none() && missing > 0)
            .then(|| format!("{missing} of {} in none of the results{shards}", counted(self.planned, "run")))
    }

    /// A pass is about one version of a device, and shards may each have been given another.
    fn mixed_devices(&self) -> Vec<String> {
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        for run in self.runs.iter().filter(|run| run.status > Status::Error) {
            let version = match &run.device_version {
                _ if run.links.is_empty() => "the built-in simulator".to_owned(),
                Some(version) => format!("version {version}"),
                None => "a device of unknown version".to_owned(),
            };
            versions.entry(&run.device).or_default().insert(version);
        }
        let mixed = versions.into_iter().filter(|(_, versions)| versions.len() > 1);
        let reason = |(device, versions): (&Option<String>, BTreeSet<String>)| {
            let device = device.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
            format!("the runs{device} tested different things: {}", Vec::from_iter(versions).join(", "))
        };
        mixed.map(reason).collect()
    }
}

impl Record {
    pub fn take_figures(&mut self, summary: &Summary) {
        self.message = summary.headline();
        self.status = summary.verdict.into();
        self.model_hash = Some(summary.model_hash.clone());
        self.seed = Some(summary.seed);
        self.steps = summary.steps;
        self.coverage = Some([summary.coverage.covered, summary.coverage.total]);
    }

    pub fn device_name(&self) -> String {
        match &self.device {
            Some(name) => name.clone(),
            None if self.links.is_empty() => "the built-in simulator".to_owned(),
            None => self.links.join(" "),
        }
    }

    /// As a shell would take it.
    pub fn command(&self) -> String {
        let seed = self.seed.filter(|_| !self.arguments.iter().any(|word| word == "--seed"));
        let quoted = shlex::try_join(self.arguments.iter().map(String::as_str)).unwrap_or_default();
        format!("deltick {quoted}{}", seed.map(|seed| format!(" --seed {seed}")).unwrap_or_default())
    }

    /// Its folder, if that lies within the campaign's.
    pub fn files(&self, campaign: &Path) -> Option<PathBuf> {
        let folder = Path::new(self.folder.as_ref()?);
        folder.components().all(|part| matches!(part, Component::Normal(_))).then(|| campaign.join(folder))
    }
}

impl Status {
    pub const ALL: [Self; 7] = [
        Self::Pass,
        Self::ViolateFail,
        Self::Fail,
        Self::Violate,
        Self::Inconclusive,
        Self::Error,
        Self::NotRun,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NotRun => "not run",
            Self::Error => "error",
            Self::Inconclusive => "inconclusive",
            Self::Pass => "pass",
            Self::Violate => "violate",
            Self::Fail => "fail",
            Self::ViolateFail => "violate_fail",
        }
    }

    pub fn is_failure(self) -> bool {
        self > Self::Pass
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::Violate => Self::Violate,
            Verdict::ViolateFail => Self::ViolateFail,
            Verdict::Inconclusive => Self::Inconclusive,
        }
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').and_then(|(a, b)| a.trim().parse().ok().zip(b.trim().parse().ok()));
        let shard = parts.map(|(number, count)| Self { number, count });
        let shard = shard.filter(|it| (1..=it.count).contains(&it.number));
        shard.ok_or_else(|| "write it as I/N, with I from 1 to N".to_owned())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}
