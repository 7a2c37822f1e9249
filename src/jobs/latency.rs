//! How long a device takes to answer, at a rate that it cannot slow down.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

use super::intervals::{Intervals, Snapshot};
use super::{Control, Error, Reach, Run};
use crate::driver::{Pace, Settings, Spacing, Tally};
use crate::measure::{Gauge, Readings, Spread, Threshold};
use crate::model::did_you_mean;
use crate::report::{ALL, Change, LatencyResult, Summary, ThresholdResult, Verdict};
use crate::time::Nanos;

const INTERVAL: Nanos = Nanos::seconds(1);
/// A run that ends further behind its schedule than this share of its length has not kept its rate.
const MOST_BEHIND: f64 = 0.05;

#[derive(Clone, Debug)]
pub struct Latency {
    pub per_second: f64,
    pub spacing: Spacing,
    /// By default neither holds back an arrival.
    pub sessions: Option<u32>,
    pub in_flight: Option<u32>,
    pub thresholds: Vec<Threshold>,
    pub earlier: Option<LatencyResult>,
}

impl Latency {
    pub fn at(per_second: f64) -> Self {
        Self {
            per_second,
            spacing: Spacing::Even,
            sessions: None,
            in_flight: None,
            thresholds: Vec::new(),
            earlier: None,
        }
    }

    /// `log` gets an HdrHistogram interval log.
    pub fn against(
        &self,
        run: &Run<'_>,
        mut device: impl Reach,
        mut log: impl Write + Send,
        control: &Control,
    ) -> Result<LatencyResult, Error> {
        let settings = self.settings(run);
        let gauge = RefCell::new(Gauge::new(run.graph(), settings.sessions));
        let names = gauge.borrow().answers.names();
        self.check_thresholds(&names)?;
        let (sender, snapshots) = mpsc::sync_channel(64);
        let (tally, logged) = std::thread::scope(|scope| {
            let logger = scope.spawn(|| write_log(snapshots, &names, &mut log));
            let intervals = RefCell::new(Intervals::new(&gauge, sender.clone(), INTERVAL, Duration::MAX));
            let tally = run.series(&mut device, control).run(&settings, &[&gauge, &intervals]);
            if let Ok(tally) = &tally {
                let _ =
                    sender.send(Snapshot { tally: tally.clone(), readings: gauge.borrow().readings.clone() });
            }
            drop((sender, intervals));
            (tally, logger.join().expect("the log's thread does not panic"))
        });
        let (tally, gauge) = (tally?, gauge.into_inner());
        let readings =
            logged.map_err(|error| Error::Usage(format!("cannot write the interval log: {error}")))?;
        let summary = run.summary_with(&settings, device.name(), &tally);
        let summary =
            Summary { job: "latency".to_owned(), latency: gauge.answers.figures(&readings), ..summary };
        let length = settings.duration.unwrap_or(tally.elapsed).min(tally.elapsed);
        let mut result = LatencyResult {
            per_second: tally.arrivals as f64 / length.as_seconds().max(1e-3),
            overall: Spread::of(&readings.overall()),
            own_delay: Spread::of(&tally.reaction),
            transit: (summary.link.starts_with("gateway") && !settings.virtual_time)
                .then(|| Spread::of(&gauge.transit)),
            thresholds: self.thresholds.iter().map(|it| self.apply(it, &names, &readings)).collect(),
            comparison: Vec::new(),
            summary,
        };
        result.comparison = self.earlier.iter().flat_map(|earlier| changes(earlier, &result)).collect();
        self.settle_verdict(&mut result, &tally, length);
        Ok(result)
    }

    fn settings(&self, run: &Run<'_>) -> Settings {
        let enough = (self.per_second as u32).saturating_mul(2).clamp(64, 50_000).min(run.roomy_sessions());
        Settings {
            sessions: self.sessions.unwrap_or(enough),
            in_flight: self.in_flight.unwrap_or(u32::MAX),
            pace: Some(Pace::new(self.per_second, self.spacing)),
            // The tail is made of the very answers that fail.
            keep_going: true,
            audits_at_intervals: false,
            ..run.settings().clone()
        }
    }

    fn check_thresholds(&self, names: &[String]) -> Result<(), Error> {
        for it in &self.thresholds {
            if it.is_relative() && self.earlier.is_none() {
                return Err(Error::Usage(format!("`{}` needs an earlier run: give `--compare`", it.text)));
            }
            if let Some(pair) = it.pair.as_ref().filter(|pair| !names.contains(pair)) {
                let help = did_you_mean(pair, names.iter().map(String::as_str));
                let help = help.unwrap_or_else(|| format!("it has {}", names.join(", ")));
                return Err(Error::Usage(format!("the model has no answer `{pair}`; {help}")));
            }
        }
        Ok(())
    }

    fn apply(&self, threshold: &Threshold, names: &[String], readings: &Readings) -> ThresholdResult {
        let name = threshold.pair.as_deref().unwrap_or(ALL);
        let delays = match names.iter().position(|it| it == name) {
            Some(pair) => readings.get(pair),
            None => readings.overall(),
        };
        let earlier = self.earlier.iter().flat_map(spreads).find(|(pair, _)| pair == name);
        let limit_ms = threshold.limit(earlier.as_ref().map(|(_, spread)| spread));
        let met = limit_ms.and_then(|limit| threshold.is_met(&delays, limit));
        ThresholdResult {
            text: threshold.text.clone(),
            measured_ms: threshold.measure(&delays),
            limit_ms,
            met,
        }
    }

    /// Figures that are not those asked for earn no `pass`.
    fn settle_verdict(&self, result: &mut LatencyResult, tally: &Tally, length: Nanos) {
        if result.summary.verdict.is_bad() || tally.outputs == 0 {
            return;
        }
        if result.thresholds.iter().any(|it| it.met == Some(false)) {
            (result.summary.verdict, result.summary.reasons) = (Verdict::Violate, Vec::new());
        }
        if tally.behind.0 as f64 > MOST_BEHIND * length.0 as f64 {
            let (behind, rate) = (tally.behind, self.per_second);
            result.summary.doubt(format!(
                "the run ended {behind} behind its {rate} arrivals a second; `stress` finds the limit"
            ));
        }
        for threshold in result.thresholds.iter().filter(|it| it.met.is_none()) {
            result
                .summary
                .doubt(format!("there were too few answers to show `{}`; run for longer", threshold.text));
        }
    }
}

fn spreads(result: &LatencyResult) -> impl Iterator<Item = (String, Spread)> {
    result
        .summary
        .latency
        .iter()
        .map(|pair| (pair.name(), pair.spread))
        .chain([(ALL.to_owned(), result.overall)])
}

fn changes(earlier: &LatencyResult, later: &LatencyResult) -> Vec<Change> {
    let change = |(pair, now): (String, Spread)| {
        spreads(earlier).find(|(name, _)| *name == pair).map(|(_, before)| Change { pair, before, now })
    };
    spreads(later).filter_map(change).collect()
}

/// All pairs together go untagged, since that is what the standard tools read unless told a tag.
fn write_log(
    snapshots: mpsc::Receiver<Snapshot>,
    names: &[String],
    out: &mut impl Write,
) -> io::Result<Readings> {
    let (mut serializer, mut all, mut from) = (V2DeflateSerializer::new(), Readings::default(), Nanos::ZERO);
    writeln!(out, "#[Histogram log format version 1.3]")?;
    let now = SystemTime::now();
    let mut log = IntervalLogWriterBuilder::new()
        .add_comment("Values are in nanoseconds, and each interval's maximum in milliseconds.")
        .with_start_time(now)
        .with_base_time(now)
        .with_max_value_divisor(1e6)
        .begin_log_with(out, &mut serializer)?;
    for Snapshot { tally, readings } in snapshots {
        let (overall, length) = (readings.overall(), tally.elapsed - from);
        let pairs = readings.iter().map(|(pair, delays)| (Tag::new(&names[pair]), delays));
        for (tag, delays) in std::iter::once((None, Cow::Owned(overall))).chain(pairs) {
            log.write_histogram(&delays, from.to_std(), length.to_std(), tag).map_err(io::Error::other)?;
        }
        all.add(&readings);
        from = tally.elapsed;
    }
    out.flush().map(|()| all)
}
