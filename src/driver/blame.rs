//! Decides whose fault a mismatch is.

use super::history::Direction;
use super::keys::Fate;
use super::mishap::{self, Explanation};
use super::session::Phase;
use super::story::{culprit, expecting};
use super::witness::Doubt;
use super::{Cause, Driver, Evidence, Failure, SessionId};
use crate::judge::{Kind, Mismatch};
use crate::model::{Diagnostic, Fault, OutputId, Range};
use crate::time::{Nanos, Window};

/// How long to listen for an overdue output before calling it missing.
pub const LISTEN_ON: Nanos = Nanos::millis(500);
pub const NO_LOSS: &str = "if the link can lose or reorder datagrams, run with `--lossy`";
const NOT_AT_START: &str =
    "this was the key's first input: an earlier run may have left its transaction open";

/// A silence that has failed, and the load under which it did.
pub struct Overdue {
    mismatch: Mismatch,
    load: String,
    events: u32,
    /// The report of an output that came in its place, as if a timer had yet to expire. That may have ended the
    /// transaction, so it falls to other sessions to show whether the timer is late or never expires.
    instead: Option<(Diagnostic, Window)>,
}

impl Driver<'_> {
    pub(super) fn blame(&mut self, id: SessionId, mismatch: Mismatch) {
        if let Some(cause) = self.benefit_of_doubt(id, mismatch.kind) {
            self.excuse(id, cause);
            return self.blind(id);
        }
        if mismatch.kind == Kind::Missing {
            self.suspect_outage(id);
        }
        let session = &self.sessions[id as usize];
        if self.last_loss.0 >= session.calm_at {
            if self.tally.outputs == 0 && self.course.has_tried_for(self.now, LISTEN_ON * 3) {
                return self.never_answered();
            }
            return self.excuse(id, self.last_loss.1);
        }
        if mismatch.kind == Kind::Missing {
            if self.settings.lossy && self.tally.outputs > 0 {
                return self.excuse(id, Cause::Lossy);
            }
            if self.tally.outputs > 0
                && let Some(instead) = self.forestalled(id, &mismatch)
            {
                return self.listen_on(id, mismatch, Some(instead));
            }
            self.listen_on(id, mismatch, None);
            if !self.settings.lossy && !self.tries_for_answer(id) {
                self.on_failure();
            }
            return;
        }
        let events = self.events(id);
        let explanation = mishap::explain(self.graph, &events, if self.settings.lossy { 2 } else { 1 });
        // The replay knows nothing of pauses.
        if self.settings.lossy && (explanation != Explanation::None || self.last_pause >= session.calm_at) {
            return self.excuse(id, Cause::Lossy);
        }
        let window = culprit(&events, &mismatch).map_or_else(Window::default, |event| event.window);
        let mut report = self.wrong_output(id, &mismatch, mismatch.kind, window, &self.load());
        if matches!(mismatch.kind, Kind::Unexpected | Kind::WrongValue) {
            if mishap::with_late_timer(self.graph, &events).is_some() {
                let report =
                    report.note("the device answered as if a timer that was overdue had not expired");
                return self.listen_on(id, mismatch, Some((report.note(self.load()), window)));
            }
            if let Some(early) = mishap::early_timer(self.graph, &events) {
                let report = self.wrong_output(id, &early, Kind::Early, window, &self.load());
                return self.fail_session(id, Kind::Early, report, early, Some(window));
            }
        }
        if let (Explanation::Found(mishap), false) = (explanation, self.links.kind.is_reliable) {
            report = report.note(format!("{mishap} would explain this")).help(NO_LOSS);
        }
        self.fail_session(id, mismatch.kind, report, mismatch, Some(window));
    }

    /// The report of a silence that follows an input which would have stopped a late timer without a word.
    fn forestalled(&self, id: SessionId, mismatch: &Mismatch) -> Option<(Diagnostic, Window)> {
        let (events, owed) = (self.events(id), mismatch.expected.first()?);
        let last = events
            .last()
            .filter(|it| it.direction == Direction::Input && it.window.earliest > owed.window.earliest)?;
        mishap::with_late_timer(self.graph, &events).filter(|set| set.may_owe_nothing())?;
        let report =
            expecting(Diagnostic::error(format!("{} did not come", owed.text)), mismatch, self.origin(id));
        Some((
            report.note("the last input may have stopped a timer that was overdue").note(self.load()),
            last.window,
        ))
    }

    fn listen_on(&mut self, id: SessionId, mismatch: Mismatch, instead: Option<(Diagnostic, Window)>) {
        let events = self.sessions[id as usize].log.count;
        self.overdue.insert(id, Overdue { mismatch, load: self.load(), events, instead });
        self.sessions[id as usize].due = self.quiet + self.listen_on;
        self.set_alarm(id, self.quiet + self.listen_on);
        self.set_phase(id, Phase::Overdue);
    }

    pub(super) fn heard_while_overdue(&mut self, id: SessionId, output: OutputId, window: Window) {
        if self.sessions[id as usize].phase == Phase::Overdue {
            self.watch_failure(id, Some((output, window)));
        }
        let is_owed = |overdue: &&mut Overdue| overdue.mismatch.expected.iter().any(|it| it.output == output);
        let Some(overdue) = self.overdue.get_mut(&id).filter(is_owed) else { return };
        overdue.mismatch.expected.sort_by_key(|it| it.output != output);
        if let Some(Overdue { mismatch, load, .. }) = self.overdue.remove(&id) {
            let report = self.wrong_output(id, &mismatch, Kind::Late, window, &load);
            self.fail_session(id, Kind::Late, report, mismatch, Some(window));
        }
    }

    pub(super) fn give_up_listening(&mut self, id: SessionId) {
        let Some(Overdue { mismatch, load, events, instead }) = self.overdue.remove(&id) else { return };
        if self.sessions[id as usize].doubt == Doubt::Guessed {
            return self.excuse(id, Cause::Secret);
        }
        if self.confirm_outage(id) {
            return;
        }
        if let Some((report, window)) = instead {
            let is_missing = self.tally.failures.iter().any(|it| it.kind == Kind::Missing)
                || self.overdue.values().any(|it| it.instead.is_none());
            let kind = if is_missing { Kind::Missing } else { Kind::Late };
            return self.fail_session(id, kind, report, mismatch, Some(window));
        }
        if self.tries_for_answer(id) {
            return self.give_up_unheard(id);
        }
        if self.tally.outputs == 0
            && !self.links.kind.confirms_inputs
            && (!self.settings.lossy || self.course.has_tried_for(self.now, LISTEN_ON * 3))
        {
            return self.never_answered();
        }
        if self.settings.lossy {
            return self.excuse(id, Cause::Lossy);
        }
        // An output that strayed while the same one went missing was this run's after all.
        if let Some((stray, evidence)) =
            mismatch.expected.first().and_then(|it| self.left_over.remove(&it.output))
        {
            self.fail(None, Kind::NoSession, stray, evidence);
        }
        let origin = self.origin(id);
        let owed = mismatch.expected.first().map_or("an output", |it| &it.text);
        let mut report = expecting(Diagnostic::error(format!("{owed} did not come")), &mismatch, origin);
        if self.sessions[id as usize].log.count == events {
            let unheard = (self.sessions[id as usize].due - self.quiet).max(Nanos::ZERO);
            report = report.note(format!("nothing came in a further {}", self.listen_on - unheard));
        }
        report = match &self.refusal {
            Some(refusal) => report.note(format!("the device may have stopped: {refusal}")),
            None if self.links.kind.is_reliable => report,
            None => report.note("one lost datagram would explain this").help(NO_LOSS),
        };
        report.notes.extend(self.recent_remark());
        self.fail_session(id, Kind::Missing, report.note(load), mismatch, None);
    }

    fn never_answered(&mut self) {
        self.tally.is_mute = !self.is_done();
        let buffering = || "if the program buffers its output, it has to flush each message".to_owned();
        let hint = self.recent_remark().or_else(|| self.links.kind.makes_device.then(buffering));
        let hint = hint.map_or(String::new(), |hint| format!("; {hint}"));
        self.unreached(format!("none of {} inputs was answered{hint}", self.tally.inputs));
    }

    fn recent_remark(&self) -> Option<String> {
        let remark = self.links.remark.as_ref().filter(|(at, _)| self.now - *at <= self.listen_on);
        remark.map(|(_, text)| text.clone())
    }

    #[inline(never)]
    pub(super) fn check_reads(&mut self, id: SessionId, window: Window) {
        while let Some((counter, value)) = self.judge.reads.pop() {
            let Err(allowed) = self.ledger.read(id, counter, value) else { continue };
            let declared = &self.graph.model.counters[counter.index()];
            if !declared.range.covers(allowed) {
                return self.model_fault(*Fault::new(
                    declared.span,
                    format!("`{}` has left its type", declared.name),
                ));
            }
            let off = value - Range::clamp(allowed, value);
            let text =
                format!("`{}` read {value} where {allowed} was right, which is {off:+} off", declared.name);
            let report = Diagnostic::error(text).at(declared.span);
            let note =
                "any session since the last exact read may be at fault, or another client of the device";
            let key = Some(self.sessions[id as usize].key);
            let evidence =
                Evidence { key, culprit: Some(window), counter: Some(counter), expected: Vec::new() };
            self.fail(None, Kind::WrongValue, report.note(note), evidence);
        }
    }

    fn fail_session(
        &mut self,
        id: SessionId,
        kind: Kind,
        report: Diagnostic,
        mismatch: Mismatch,
        culprit: Option<Window>,
    ) {
        let key = Some(self.sessions[id as usize].key);
        self.fail(
            Some(id),
            kind,
            if self.may_meet_earlier_run(id) { report.note(NOT_AT_START) } else { report },
            Evidence { key, culprit, expected: mismatch.expected, counter: None },
        );
    }

    /// Whether a session has failed at its first input, under a key so narrow that two runs can well share it.
    fn may_meet_earlier_run(&self, id: SessionId) -> bool {
        let is_narrow = self.graph.model.key.as_ref().is_some_and(|key| key.ty.range().size() < 1 << 32);
        let events = self.events(id);
        let inputs = events.iter().filter(|it| it.direction != Direction::Output).map(|it| it.direction);
        is_narrow && self.graph.nodes.len() > 1 && inputs.eq([Direction::FirstInput])
    }

    pub(super) fn fail(
        &mut self,
        id: Option<SessionId>,
        kind: Kind,
        mut report: Diagnostic,
        evidence: Evidence,
    ) {
        report.notes.splice(..0, id.map(|id| self.story(id)));
        let traces = self.record_failure(id, kind, &report, &evidence).into_iter().collect();
        let violations = self.violations_beside(id);
        if let Some(id) = id {
            self.enter_limbo(id, Fate::SetAside);
            // A device that has gone wrong may have done anything to the counters.
            self.blind(id);
        }
        let failure = Failure { kind, count: 1, report, evidence, traces };
        self.tell(|it| it.failed(id, &failure));
        self.tally.fail(failure);
        violations.into_iter().for_each(|violation| self.tally.fail(violation));
        self.on_failure();
    }

    /// Leaves a session's transaction unjudged.
    pub(super) fn excuse(&mut self, id: SessionId, cause: Cause) {
        self.tally.leave_unjudged(cause, self.sessions[id as usize].inputs_since_calm);
        self.tell(|it| it.excused(id, cause));
        self.enter_limbo(id, Fate::SetAside);
        if self.sessions[id as usize].has_touched_counters
            || self.graph.changes_counters_unasked
            || matches!(cause, Cause::Unspecified | Cause::Forbidden)
        {
            self.blind(id);
        }
    }
}
