//! Judging what was recorded: a trace, or a capture of a real device.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::replay::is_same;
use super::run::Recorded;
use super::{Control, Error, Run};
use crate::capture::{self, Capture, Device, Facts};
use crate::driver::{Cause, Driver, Past, Tally};
use crate::journal::Event;
use crate::lang::Recipe;
use crate::report::{Replayed, counted};
use crate::time::Time;
use crate::trace::{self, Follower, Header, Reader, Restorer, with_bytes};

/// How many events of a capture lie between two looks at the progress.
const LOOK_SPACING: u32 = 1 << 14;
/// Even the shortest packet takes this much of a file.
const PACKET_BYTES: u64 = 40;

impl Run<'_> {
    /// The model may be another than the trace's own.
    pub fn judge_trace(&self, path: &Path, control: &Control) -> Result<Replayed, Error> {
        let (graph, mut reader) = (self.graph(), Reader::open(path)?);
        let recipe = Recipe::of(&graph.model, graph.quiescence);
        let is_same_model = recipe.hash() == reader.header.model.hash();
        let header = Header {
            model: recipe,
            lossy: reader.header.lossy || self.settings().lossy,
            ..reader.header.clone()
        };
        let recorded = reader.failures.first().cloned();
        // What was put in the place of secrets can only confirm a failure that the real values gave.
        let sure = recorded.as_ref().and_then(|it| it.key).filter(|_| is_same_model);
        let mut tally = self.recording(&header, |recorder| {
            let (mut follower, mut restorer) =
                (self.follower(&header, recorder), Restorer::new(&graph.model));
            if !is_same_model {
                follower.driver.doubt_observers();
            }
            while !follower.driver.is_done() && !control.is_interrupted() {
                let has_more = reader.next_events(|event| {
                    follower.prepare(&event);
                    let bytes = restorer.restore(&follower.driver, &event);
                    let (Event::Input(message) | Event::Output(message)) = event else {
                        return follower.driver.witness(&event);
                    };
                    if message.clue.is_empty() {
                        return follower.driver.witness(&event);
                    }
                    let session = message.session.filter(|&id| Some(follower.driver.key(id)) != sure);
                    follower.driver.doubt_values(session);
                    follower.driver.witness(&with_bytes(&event, bytes.as_deref()));
                })?;
                let _ = control.look_in(&mut follower.driver);
                if !has_more {
                    break;
                }
            }
            self.close(follower.driver)
        })?;
        let recorded = recorded.or(reader.failures.into_iter().next());
        let is_recorded = |failure: &_| recorded.as_ref().is_some_and(|it| is_same(graph, it, failure));
        tally.failures.sort_by_key(|failure| !is_recorded(failure));
        let mut judged = self.judged(&header, &tally, reader.cut, control);
        judged.reproduced = recorded.as_ref().map(|_| tally.failures.first().is_some_and(is_recorded));
        judged.recorded = recorded.map(|it| it.message);
        if is_same_model && judged.reproduced == Some(false) {
            judged
                .summary
                .leave_open("the run failed, and the events that were kept do not show why".to_owned());
        }
        Ok(judged)
    }

    /// Unless `is_from_start`, transactions may have been under way when the capture began.
    pub fn judge_capture(
        &self,
        path: &Path,
        device: Option<Device>,
        is_from_start: bool,
        control: &Control,
    ) -> Result<Replayed, Error> {
        let (model, unreadable) = (&self.graph().model, trace::Error::at(path));
        if !model.ports.is_empty() {
            return Err(Error::Usage(
                "a capture does not tell which port of the model a packet is on".to_owned(),
            ));
        }
        let device = device.map_or_else(|| Device::find(path, model), Ok).map_err(&unreadable)?;
        let packets = path.metadata().map_err(&unreadable)?.len() / PACKET_BYTES;
        let sessions = packets.clamp(1, capture::MOST_SESSIONS.into()) as u32;
        let capture = Capture { path, model, device, latency: self.settings().allowance, sessions };
        let mut header = Header {
            sessions,
            epoch_ns: capture.epoch().map_err(&unreadable)?.as_nanos() as u64,
            past: if is_from_start { Past::None } else { Past::Unknown },
            ..Header::new(self.graph(), self.settings(), format!("{device} in {}", path.display()))
        };
        let (mut tally, mut facts) = self.go_through(&capture, &header, None, control)?;
        // What could excuse a failure shows only later in the file. Going through it again also writes the traces.
        if !tally.failures.is_empty() || self.records_fully() {
            header.lossy |= facts.dropped > 0;
            if tally.left_over > 0 || tally.unjudged.contains_key(&Cause::Midway) {
                header.past = if is_from_start { Past::None } else { Past::Busy };
            }
            (tally, facts) =
                self.recording(&header, |recorder| self.go_through(&capture, &header, recorder, control))?;
        }
        let mut judged = self.judged(&header, &tally, facts.cut, control);
        judged.summary.sessions = tally.peak_open;
        if facts.dropped > 0 {
            let dropped = counted(facts.dropped as usize, "packet");
            judged
                .notes
                .push(format!("the capture missed {dropped}, so what a loss would explain is not judged"));
        }
        if tally.unjudged.contains_key(&Cause::Midway) {
            judged.notes.push(
                "if no transaction was under way when the capture began, say so with `--from-start`"
                    .to_owned(),
            );
        }
        Ok(judged)
    }

    fn go_through(
        &self,
        capture: &Capture<'_>,
        header: &Header,
        recorder: Option<Recorded<'_>>,
        control: &Control,
    ) -> Result<(Tally, Facts), Error> {
        let (Follower { mut driver, .. }, mut count) = (self.follower(header, recorder), 0_u32);
        driver.start_of_record(Time::ZERO, header.past);
        let facts: io::Result<Facts> = capture.read(|event| {
            if let Event::Input(message) = event {
                driver.before_recorded_input(message);
            }
            driver.witness(event);
            count = count.wrapping_add(1);
            let is_over = count.is_multiple_of(LOOK_SPACING)
                && (control.look_in(&mut driver).is_break() || control.is_interrupted());
            if is_over || driver.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        Ok((self.close(driver)?, facts.map_err(trace::Error::at(capture.path))?))
    }

    fn follower<'f, 'r: 'f>(&'f self, header: &Header, recorder: Option<Recorded<'r>>) -> Follower<'f> {
        let follower = self.kit().follower(header);
        Follower { driver: follower.driver.recorded_by(recorder.map(|it| it as _)), ..follower }
    }

    fn close(&self, mut driver: Driver<'_>) -> Result<Tally, Error> {
        driver.end_of_record();
        self.unless_model_fault(driver.into_tally())
    }

    fn judged(&self, header: &Header, tally: &Tally, cut: Option<String>, control: &Control) -> Replayed {
        let mut summary = self.summary_with(&self.kit().settings_for(header), header.link.clone(), tally);
        summary.job = "judge".to_owned();
        if control.is_interrupted() {
            summary.leave_open("the file was not read to its end".to_owned());
        }
        Replayed { summary, recorded: None, reproduced: None, notes: cut.into_iter().collect() }
    }
}
