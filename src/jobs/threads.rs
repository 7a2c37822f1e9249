//! One run on several threads, each with its own link and its own share of the sessions and keys.

use std::thread::ScopedJoinHandle;
use std::time::Duration;

use super::{Control, Error, Progress, Run, Target};
use crate::driver::{Ending, Settings, Share, Tally};
use crate::report::Summary;

/// How soon one thread's failure, or Ctrl-C, reaches the others.
const RELAY: Duration = Duration::from_millis(4);
const STOPS_ALL: u8 = 3;

impl Run<'_> {
    /// As [`Self::against`]. The device has to answer each session on the link from which it was addressed.
    pub fn on_threads(&self, threads: u32, target: &Target, control: &Control) -> Result<Summary, Error> {
        if threads <= 1 {
            return self.against(target, control);
        }
        if let Some(obstacle) = self.obstacle_to_threads(threads, target) {
            return Err(Error::Usage(format!("this run cannot have {threads} threads: {obstacle}")));
        }
        let controls: Vec<Control> = (0..threads).map(|_| Control::default()).collect();
        let parts = std::thread::scope(|scope| {
            let start = |(index, own): (u32, _)| {
                let (settings, controls) =
                    (shared_out(self.settings(), Share { index, count: threads }), &controls);
                scope.spawn(move || {
                    let part = self.gauged(&settings, &mut &*target, own);
                    if !matches!(&part, Ok((tally, _)) if urgency(tally) < STOPS_ALL) {
                        controls.iter().for_each(Control::interrupt);
                    }
                    part
                })
            };
            let workers: Vec<_> = (0..).zip(&controls).map(start).collect();
            relay(control, &controls, &workers);
            let parts = workers
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            parts.collect::<Result<Vec<_>, Error>>()
        })?;
        let (tallies, mut latencies): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        Ok(Summary {
            latency: latencies.swap_remove(0),
            ..self.summary(target.to_string(), &self.joined(&tallies))
        })
    }

    fn obstacle_to_threads(&self, threads: u32, target: &Target) -> Option<&'static str> {
        let (model, settings) = (&self.graph().model, self.settings());
        let has_few_values = model.series.iter().any(|series| series.size() < threads.into());
        Some(match target {
            _ if settings.sessions.min(settings.in_flight) < threads => {
                "each needs a session and an input in flight; raise `--sessions` and `--in-flight`"
            }
            _ if has_few_values => "a `unique` field has fewer values than that",
            Target::Simulator => return None,
            _ if !model.counters.is_empty() => "a counter can be judged only by one that sees all sessions",
            Target::Link(address) if address.takes_several_testers() => return None,
            _ => "only a UDP, TCP or TLS link that binds no port, or a child process, can be opened by each",
        })
    }

    fn joined(&self, parts: &[Tally]) -> Tally {
        let mut whole = Tally::new(&self.graph().model);
        parts.iter().for_each(|part| whole.absorb(part));
        whole.elapsed = parts.iter().map(|it| it.elapsed).max().unwrap_or_default();
        whole.peak_open = parts.iter().map(|it| it.peak_open).sum();
        let crossed = parts.iter().find(|it| it.has_crossed_links);
        if crossed.is_some() {
            // What one thread missed may have gone to another.
            whole.failures.clear();
        }
        whole.ending = crossed.or(parts.iter().max_by_key(|it| urgency(it))).and_then(|it| it.ending.clone());
        whole
    }
}

fn shared_out(whole: &Settings, share: Share) -> Settings {
    let part = |total: u32| share.of_count(total.into()) as u32;
    let mut pace = whole.pace;
    pace.iter_mut().for_each(|pace| pace.per_second /= f64::from(share.count));
    Settings {
        share,
        sessions: part(whole.sessions),
        in_flight: part(whole.in_flight),
        steps: whole.steps.map(|steps| share.of_count(steps).max(1)),
        seed: whole.seed.wrapping_add(u64::from(share.index) << 32),
        pace,
        ..whole.clone()
    }
}

/// A thread that is stopped for another's sake ends as interrupted, so the cause has to rank above that.
fn urgency(tally: &Tally) -> u8 {
    match tally.ending {
        Some(Ending::Failure | Ending::ModelFault(_)) => STOPS_ALL + 1,
        Some(Ending::Unreached(_)) => STOPS_ALL,
        Some(Ending::Interrupted) => 2,
        Some(Ending::Exhausted) => 1,
        _ => 0,
    }
}

/// Passes an interruption down and the progress up, until all threads have ended.
fn relay<T>(control: &Control, controls: &[Control], workers: &[ScopedJoinHandle<'_, T>]) {
    let mut latest = vec![Progress::default(); controls.len()];
    while !workers.iter().all(ScopedJoinHandle::is_finished) {
        std::thread::sleep(RELAY);
        for (own, latest) in controls.iter().zip(&mut latest) {
            if control.is_interrupted() {
                own.interrupt();
            }
            *latest = own.progress().unwrap_or(*latest);
        }
        control.progress.force_push(latest.iter().fold(Progress::default(), |sum, it| Progress {
            elapsed: sum.elapsed.max(it.elapsed),
            steps: sum.steps + it.steps,
            outputs: sum.outputs + it.outputs,
            open: sum.open + it.open,
            failures: sum.failures + it.failures,
        }));
    }
}
