//! Results for people and for scripts. Text carries terminal colours, which the printer strips where unwanted.

mod again;
pub mod campaign;
mod check;
mod conformance;
mod deviation;
mod diagram;
mod goals;
mod html;
mod junit;
mod latency;
mod metrics;
mod score;
mod soak;
pub mod stored;
mod stress;
mod subject;
mod suite;
mod summary;
mod table;
mod text;
mod tune;
mod verify;

pub use again::{Listed, Replayed, Shrunk, Size};
pub use check::Check;
pub use conformance::{Conformance, Counterexample};
pub use deviation::DeviationReport;
pub use diagram::Diagram;
pub use goals::{CoverReport, Goals, PropertyReport, PurposeReport};
pub use latency::{ALL, Change, LatencyResult, ThresholdResult};
pub use metrics::METRICS_TYPE;
pub use score::{Counts, Fate, MutantList, MutantReport, Score};
pub use soak::{Drift, Interval, Outage, SoakResult};
pub use stress::{Capacity, Level, LevelResult, Limit, Ramp, SetBy, StressResult};
pub use subject::{Job, Recording, Subject};
pub use suite::{Executed, SuiteReport, TestReport, TestResult};
pub(crate) use summary::is_to_be_covered;
pub use summary::{Coverage, FailureReport, OptionsUsed, Percentiles, Requirements, Summary, Verdict};
pub use text::{counted, inert, one_line, thousands};
pub use tune::{Advice, SweepPoint, TimerResult, TuneResult};
pub use verify::{AnswerReport, EventReport, Standing, TraceReport, Verification};

/// The version of the JSON that commands print. Fields are added without raising it.
pub const JSON_VERSION: u32 = 1;
