//! What a run makes of its observers: when their timers are due, and whom a violation accuses.

use super::observe::Seen;
use super::session::Phase;
use super::witness::Doubt;
use super::{Cause, Driver, Evidence, Failure, SessionId};
use crate::judge::{Kind, Mark};
use crate::model::{Conclusion, Diagnostic, Event, OutputId};
use crate::monitor::Sighting;
use crate::time::{Nanos, Time, Window};

/// What the driver keeps for each session while it has observers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Watched {
    opened_at: Time,
    /// Whether the session has failed, and the observers have seen the last that they can be sure of.
    is_sealed: bool,
}

impl Driver<'_> {
    /// Comes before the judge opens a session whose device was at its start within `start`.
    #[inline(never)]
    pub(super) fn begin_watch(&mut self, id: SessionId, start: Window) {
        let Some(sentry) = &mut self.judge.sentry else { return };
        let is_new_device = self.links.kind.is_own && start.earliest > Time::ZERO - Nanos::LONGEST;
        let earliest = if is_new_device { start.earliest } else { self.now - self.settings.allowance };
        sentry.opening = Window::new(earliest, start.latest.max(self.now));
        self.watched.resize(self.sessions.len(), Watched::default());
        self.watched[id as usize] = Watched { opened_at: self.quiet, is_sealed: false };
        self.open_pursuit(id);
    }

    /// Comes after each observation that the model explains.
    #[inline(never)]
    pub(super) fn keep_watch(&mut self, id: SessionId) {
        let Some(sentry) = &mut self.judge.sentry else { return };
        for mark in &self.judge.marks {
            if let Mark::Reached(task) = mark {
                sentry.tasks.reach(*task);
            }
        }
        if !self.sessions[id as usize].is_judged() {
            return;
        }
        self.set_watch_alarm(id);
        // Where a datagram can vanish, a device that has never been heard may not be there at all.
        let may_be_absent = self.tally.outputs == 0
            && !self.links.kind.is_reliable
            && !self.links.kind.confirms_inputs
            && !self.is_witness;
        if self.violated(id).next().is_none() || may_be_absent {
            return self.note_purposes(id);
        }
        if let Some(cause) = self.doubt_of_violation(id) {
            let doubted: Vec<usize> = self.violated(id).collect();
            doubted.into_iter().for_each(|property| self.tally.findings.doubted[property] += 1);
            return self.excuse(id, cause);
        }
        self.violations(id, true).into_iter().for_each(|violation| self.tally.fail(violation));
        self.abandon(id);
        self.on_failure();
    }

    /// Returns when a silence next means something to the observers.
    pub(super) fn set_watch_alarm(&mut self, id: SessionId) -> Time {
        let Some(sentry) = &self.judge.sentry else { return Time::NEVER };
        let deadline = sentry.await_silence(&mut self.sessions[id as usize].set);
        self.set_alarm(id, deadline + Nanos(1));
        deadline
    }

    /// Returns whether the silence meant something to the observers, and has been judged.
    #[inline(never)]
    pub(super) fn watch_silence(&mut self, id: SessionId, until: Time) -> bool {
        let set = &mut self.sessions[id as usize].set;
        let Some(sentry) = self.judge.sentry.as_mut().filter(|it| it.await_silence(set) < until) else {
            self.set_watch_alarm(id);
            return false;
        };
        let judged = sentry.see_silence(set, until).and_then(|()| self.judge.silence(set, until));
        self.conclude(id, judged, Seen::Silence);
        true
    }

    /// Shows the observers the output that has broken the model, or what has come of one that was overdue.
    #[inline(never)]
    pub(super) fn watch_failure(&mut self, id: SessionId, output: Option<(OutputId, Window)>) {
        let (Some(sentry), session) = (&mut self.judge.sentry, &mut self.sessions[id as usize]) else {
            return;
        };
        if std::mem::replace(&mut self.watched[id as usize].is_sealed, true) {
            return;
        }
        let until =
            (session.phase == Phase::Overdue).then_some(output.map_or(self.quiet, |it| it.1.earliest));
        let sighting = output.map(|(output, window)| Sighting {
            event: Event::Output(output),
            fields: &self.fields,
            window,
        });
        // The observers may not be made for what a faulty device does, and the failure stands without them.
        if sentry.see_failure(&mut session.set, until, sighting).is_err() {
            session.set.blind_observers(0..usize::MAX);
        }
    }

    /// The properties that a failing session has violated as well.
    pub(super) fn violations_beside(&mut self, id: Option<SessionId>) -> Vec<Failure> {
        let Some(id) = id.filter(|_| self.judge.sentry.is_some()) else { return Vec::new() };
        if self.sessions[id as usize].phase == Phase::Overdue {
            self.watch_failure(id, None);
        }
        if self.doubt_of_violation(id).is_some() { Vec::new() } else { self.violations(id, false) }
    }

    fn violated(&self, id: SessionId) -> impl Iterator<Item = usize> {
        let set = &self.sessions[id as usize].set;
        (0..self.graph.model.directives.properties.len())
            .filter(|&it| set.surely(it, Conclusion::Violate).is_some())
    }

    /// An observer remembers its whole session, so any loss since that opened may have misled it.
    pub(super) fn loss_in_session(&self, id: SessionId) -> Option<Cause> {
        (self.last_loss.0 >= self.watched[id as usize].opened_at).then_some(self.last_loss.1)
    }

    fn doubt_of_violation(&self, id: SessionId) -> Option<Cause> {
        let of_record = match self.sessions[id as usize].doubt {
            Doubt::None => None,
            Doubt::Midway | Doubt::MaybeMidway => Some(Cause::Midway),
            Doubt::Guessed => Some(Cause::Secret),
        };
        self.loss_in_session(id).or(self.settings.lossy.then_some(Cause::Lossy)).or(of_record)
    }

    fn violations(&mut self, id: SessionId, keeps_model: bool) -> Vec<Failure> {
        let violated: Vec<usize> = self.violated(id).collect();
        violated.into_iter().filter_map(|property| self.violation(id, property, keeps_model)).collect()
    }

    fn violation(&mut self, id: SessionId, index: usize, keeps_model: bool) -> Option<Failure> {
        let (model, session) = (&self.graph.model, &self.sessions[id as usize]);
        let (property, (span, event)) =
            (&model.directives.properties[index], session.set.surely(index, Conclusion::Violate)?);
        let cause = match event {
            Event::Timer(timer) => format!("its timer `{}` expired", property.timers[timer.index()].name),
            Event::Input(input) => format!("{} was sent", model.input(input).name),
            Event::Output(output) => format!("{} came", model.output(output).name),
            Event::Delta | Event::Tick => "the device stayed silent".to_owned(),
        };
        let mut report = Diagnostic::error(format!("the property {} is violated: {cause}", property.name))
            .label(span, "this concludes `violate`")
            .note(self.story(id));
        if keeps_model {
            report = report
                .note("the model allows all of this, so it violates the property too")
                .help("mend the model or the property; `deltick verify` checks one against the other");
        }
        let last = self.events(id).last().map(|it| it.window);
        let culprit = last.filter(|_| matches!(event, Event::Output(_)));
        let evidence = Evidence { key: Some(session.key), culprit, ..Evidence::default() };
        let traces = self.record_failure(Some(id), Kind::Violation, &report, &evidence).into_iter().collect();
        Some(Failure { kind: Kind::Violation, count: 1, report, evidence, traces })
    }

    /// Whether a record could begin with this session's next input, and be judged alike.
    #[inline(never)]
    pub(super) fn observers_are_at_start(&self, id: SessionId) -> bool {
        let session = &self.sessions[id as usize];
        session.log.count == 0
            || self.judge.sentry.as_ref().is_none_or(|it| it.has_forgotten_all(&session.set))
    }

    /// The record was made with other observers, so it does not say where these are in a session under way.
    pub fn doubt_observers(&mut self) {
        self.has_other_observers = true;
    }
}
