//! Builds a soak's record from what its runs report, on a thread beside them.

use std::sync::mpsc::Receiver;
use std::time::SystemTime;

use super::Soak;
use super::timeline::Timeline;
use crate::driver::{Ending, Settings, Tally};
use crate::jobs::intervals::Snapshot;
use crate::jobs::{Control, Error, Run};
use crate::measure::{Answers, Readings, Spread, from_text, to_text};
use crate::report::{Interval, Outage, SoakResult, Summary};
use crate::time::Nanos;

const MOST_OUTAGES: usize = 1000;
const REACTION: &str = "reaction";

pub enum Entry {
    Progress(Snapshot),
    LegEnded(Snapshot),
    Gone(String),
    /// For the device, and whether it is back.
    Waited(Nanos, bool),
}

impl From<Snapshot> for Entry {
    fn from(snapshot: Snapshot) -> Self {
        Self::Progress(snapshot)
    }
}

pub struct Journal<'s> {
    run: &'s Run<'s>,
    soak: &'s Soak,
    answers: Answers<'s>,
    link: String,
    started: String,
    /// The runs that have ended, and those with the one under way.
    ended: Tally,
    total: Tally,
    readings: Readings,
    timeline: Timeline,
    outages: Vec<Outage>,
    outage_count: u64,
    outage_s: f64,
    is_up: bool,
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

impl<'s> Journal<'s> {
    pub fn new(run: &'s Run<'s>, soak: &'s Soak, link: String) -> Result<Self, Error> {
        let mut journal = Self {
            run,
            soak,
            answers: Answers::new(run.graph()),
            link,
            started: now(),
            ended: Tally::new(&run.graph().model),
            total: Tally::new(&run.graph().model),
            readings: Readings::default(),
            timeline: Timeline::new(Vec::new()),
            outages: Vec::new(),
            outage_count: 0,
            outage_s: 0.0,
            is_up: true,
        };
        soak.earlier.iter().try_for_each(|earlier| journal.resume(earlier))?;
        Ok(journal)
    }

    fn resume(&mut self, earlier: &SoakResult) -> Result<(), Error> {
        let refuse = |why: &str| Error::Usage(format!("that soak cannot be resumed: {why}"));
        if earlier.summary.model_hash != self.record(false).summary.model_hash {
            return Err(refuse("its model, constants, weights or quiescence were not these"));
        }
        self.ended = earlier.summary.counts(&self.run.graph().model);
        let names = self.answers.names();
        for (name, text) in &earlier.histograms {
            let delays =
                from_text(text).ok_or_else(|| refuse(&format!("its histogram `{name}` is damaged")))?;
            match names.iter().position(|it| it == name) {
                Some(pair) => self.readings.add_to(pair, &delays),
                None => self.ended.reaction += delays,
            }
        }
        self.total = self.ended.clone();
        self.timeline = Timeline::new(earlier.intervals.clone());
        (self.started, self.outages) = (earlier.started.clone(), earlier.outages.clone());
        (self.outage_count, self.outage_s) = (earlier.outage_count, earlier.outage_s);
        Ok(())
    }

    pub fn elapsed(&self) -> Nanos {
        self.total.elapsed
    }

    /// Gives the final record, once the job has hung up.
    pub fn follow(
        mut self,
        entries: Receiver<Entry>,
        mut keep: impl FnMut(&SoakResult, bool) -> bool,
        control: &Control,
    ) -> SoakResult {
        while let Ok(entry) = entries.recv() {
            // One record serves for all that has piled up behind a slow disk.
            std::iter::once(entry).chain(entries.try_iter()).for_each(|entry| self.take(entry));
            if !keep(&self.record(false), self.is_up) {
                control.interrupt();
            }
        }
        self.record(!control.is_interrupted())
    }

    fn take(&mut self, entry: Entry) {
        match entry {
            Entry::Progress(snapshot) => self.advance(snapshot),
            Entry::LegEnded(snapshot) => {
                self.advance(snapshot);
                self.ended = self.total.clone();
            }
            Entry::Gone(reason) => self.begin_outage(reason),
            Entry::Waited(length, is_back) => {
                self.ended.elapsed += length;
                (self.total.elapsed, self.is_up) = (self.ended.elapsed, is_back);
                self.outage_s += length.as_seconds();
                self.outages.last_mut().into_iter().for_each(|outage| outage.seconds += length.as_seconds());
            }
        }
    }

    fn advance(&mut self, Snapshot { tally, readings }: Snapshot) {
        let before = std::mem::replace(&mut self.total, self.ended.clone());
        self.total.absorb(&tally);
        self.total.silent_for = tally.silent_for;
        self.readings.add(&readings);
        let Spread { count, p50_ms, p99_ms, max_ms, .. } = Spread::of(&readings.overall());
        self.timeline.push(Interval {
            at_s: before.elapsed.as_seconds(),
            seconds: (self.total.elapsed - before.elapsed).as_seconds(),
            steps: self.total.steps().saturating_sub(before.steps()),
            failures: self.total.failure_count().saturating_sub(before.failure_count()),
            answers: count,
            p50_ms,
            p99_ms,
            max_ms,
        });
    }

    fn begin_outage(&mut self, reason: String) {
        let seconds = self.total.silent_for.as_seconds();
        let at_s = self.total.elapsed.as_seconds() - seconds;
        if self.outages.len() == MOST_OUTAGES {
            self.outages.remove(0);
        }
        self.outages.push(Outage { at_s, seconds, noticed: now(), reason, cut: self.total.open });
        (self.outage_count, self.outage_s, self.is_up) =
            (self.outage_count + 1, self.outage_s + seconds, false);
    }

    fn record(&self, has_ended: bool) -> SoakResult {
        let mut total = self.total.clone();
        if self.is_up && total.outputs > 0 && matches!(total.ending, Some(Ending::Unreached(_))) {
            total.ending = None;
        }
        let settings =
            Settings { duration: self.soak.duration, keep_going: true, ..self.run.settings().clone() };
        let summary = self.run.summary_with(&settings, self.link.clone(), &total);
        let mut summary =
            Summary { job: "soak".to_owned(), latency: self.answers.figures(&self.readings), ..summary };
        self.soak.earlier.iter().for_each(|earlier| summary.add_findings_of(&earlier.summary));
        if self.outage_count > self.soak.most_outages {
            let count = self.outage_count;
            summary.doubt(format!(
                "an outage can be a crash as well as a broken link; `--max-outages {count}` accepts these"
            ));
        }
        if total.ending == Some(Ending::Exhausted) {
            summary.doubt("the soak could not go on to its end".to_owned());
        }
        let names = self.answers.names();
        let histograms = self.readings.iter().map(|(pair, delays)| (names[pair].clone(), to_text(&delays)));
        SoakResult {
            is_complete: has_ended && total.outputs > 0 && total.ending != Some(Ending::Exhausted),
            summary,
            planned_s: self.soak.duration.map(Nanos::as_seconds),
            started: self.started.clone(),
            written: now(),
            resumptions: self.soak.earlier.as_ref().map_or(0, |earlier| earlier.resumptions + 1),
            outage_count: self.outage_count,
            outage_s: self.outage_s,
            outages: self.outages.clone(),
            intervals: self.timeline.intervals.clone(),
            drift: self.timeline.drift(),
            histograms: histograms.chain([(REACTION.to_owned(), to_text(&total.reaction))]).collect(),
        }
    }
}
