//! A run of days: it goes on through failures and outages, and keeps its record up to date.

mod journal;
mod timeline;

use std::cell::RefCell;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use self::journal::{Entry, Journal};
use super::intervals::{Intervals, Snapshot};
use super::{Control, Error, Reach, Run, Series};
use crate::driver::{Ending, Settings};
use crate::measure::Gauge;
use crate::report::SoakResult;
use crate::time::Nanos;

/// How often the record is brought up to date, in real time.
const CHECKPOINT: Duration = Duration::from_millis(400);
/// In virtual time it is also brought up to date so many times in all.
const VIRTUAL_CHECKPOINTS: i64 = 240;
/// Between two tries at a device that has gone away.
const RETRY: Nanos = Nanos::millis(200);
const PROBE_STEPS: u64 = 8;
/// The sessions that are timed, which is enough for drift and costs little.
const TIMED_SESSIONS: u32 = 64;

#[derive(Clone, Debug, Default)]
pub struct Soak {
    /// In all, with what was done before. By default it lasts until it is interrupted.
    pub duration: Option<Nanos>,
    /// More outages than this make the verdict `inconclusive`.
    pub most_outages: u64,
    /// The record of the soak that this one resumes.
    pub earlier: Option<SoakResult>,
}

impl Soak {
    /// `keep` is called on another thread with the record so far, and whether the device answers. It can stop the
    /// soak by returning false.
    pub fn against(
        &self,
        run: &Run<'_>,
        mut device: impl Reach,
        keep: impl FnMut(&SoakResult, bool) -> bool + Send,
        control: &Control,
    ) -> Result<SoakResult, Error> {
        let journal = Journal::new(run, self, device.name())?;
        let spent = journal.elapsed();
        let (sender, entries) = mpsc::sync_channel(64);
        std::thread::scope(|scope| {
            let keeper = scope.spawn(|| journal.follow(entries, keep, control));
            let mut series = run.series(&mut device, control).steered();
            if let Some(earlier) = &self.earlier {
                series.follow_unknown_run(earlier.summary.steps);
            }
            let steps = self.earlier.as_ref().map_or(0, |it| it.summary.steps);
            let result = Job { soak: self, run, series, sender, spent, steps }.work();
            let record = keeper.join().expect("the journal's thread does not panic");
            result.map(|()| record)
        })
    }
}

struct Job<'s> {
    soak: &'s Soak,
    run: &'s Run<'s>,
    series: Series<'s>,
    sender: SyncSender<Entry>,
    spent: Nanos,
    steps: u64,
}

impl Job<'_> {
    fn work(mut self) -> Result<(), Error> {
        while !self.is_over() && self.leg()? {
            self.await_device()?;
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.series.control.is_interrupted()
            || self.soak.duration.is_some_and(|duration| self.spent >= duration)
            || self.run.settings().steps.is_some_and(|steps| self.steps >= steps)
    }

    fn tell(&self, entry: Entry) {
        // The journal outlasts the job.
        let _ = self.sender.send(entry);
    }

    /// Runs until the end or the next outage, and says whether it was an outage.
    fn leg(&mut self) -> Result<bool, Error> {
        let base = self.run.settings();
        let settings = Settings {
            duration: self.soak.duration.map(|duration| duration - self.spent),
            steps: base.steps.map(|steps| steps - self.steps),
            keep_going: true,
            stops_at_outage: true,
            ..base.clone()
        };
        let gauge = RefCell::new(Gauge::new(self.run.graph(), base.sessions.min(TIMED_SESSIONS)));
        let period = self
            .soak
            .duration
            .map_or(Nanos::LONGEST, |it| (it / VIRTUAL_CHECKPOINTS).max(Nanos::from(CHECKPOINT)));
        let intervals = RefCell::new(Intervals::new(&gauge, self.sender.clone(), period, CHECKPOINT));
        let tally = match self.series.run(&settings, &[&gauge, &intervals]) {
            Err(Error::Link { cause, .. }) if self.steps > 0 => {
                self.tell(Entry::Gone(cause.to_string()));
                return Ok(true);
            }
            other => other?,
        };
        (self.spent, self.steps) =
            (self.spent + tally.elapsed, self.steps + if tally.outputs > 0 { tally.steps() } else { 0 });
        let reason = match &tally.ending {
            Some(Ending::Unreached(reason)) if self.steps > 0 => Some(reason.clone()),
            _ => None,
        };
        let readings = std::mem::take(&mut gauge.borrow_mut().readings);
        self.tell(Entry::LegEnded(Snapshot { tally, readings }));
        Ok(reason.map(|reason| self.tell(Entry::Gone(reason))).is_some())
    }

    /// The probes are not judged, since the device may come back in the middle of one.
    fn await_device(&mut self) -> Result<(), Error> {
        let base = self.run.settings();
        let probe = Settings {
            sessions: 1,
            duration: None,
            steps: Some(PROBE_STEPS),
            keep_going: false,
            pace: None,
            ..base.clone()
        };
        while !self.is_over() {
            let started = Instant::now();
            self.series.device.rest(RETRY, base.virtual_time, self.series.control);
            let rest = RETRY + self.series.legacy.as_ref().map_or(Nanos::ZERO, |legacy| legacy.rest);
            let tally = match self.series.drive(&probe, &[], None, None) {
                Err(Error::Link { .. }) => None,
                other => Some(other?),
            };
            let is_back =
                tally.as_ref().is_some_and(|it| it.outputs > 0 || it.ending == Some(Ending::Exhausted));
            // A gateway that never answers has no clock to count the wait on.
            let length = tally
                .map(|it| it.elapsed)
                .filter(|&it| it > Nanos::ZERO)
                .map_or(started.elapsed().into(), |it| it + rest);
            self.spent += length;
            self.tell(Entry::Waited(length, is_back));
            if is_back {
                break;
            }
        }
        Ok(())
    }
}
