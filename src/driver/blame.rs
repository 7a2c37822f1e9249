//! Decides whose fault a mismatch is, and words the failure if it is the device's.

use super::history::{Direction, Event};
use super::keys::Fate;
use super::mishap::{self, Explanation};
use super::session::Phase;
use super::witness::Doubt;
use super::{Cause, Driver, Evidence, Failure, SessionId};
use crate::journal;
use crate::judge::{Expectation, Kind, Mismatch};
use crate::model::{Diagnostic, Fault, Op, OutputId, Range, Way};
use crate::time::{Nanos, Time, Window};
use crate::wire::{self, Key, Screen};

/// How long to listen for an overdue output before calling it missing.
pub const LISTEN_ON: Nanos = Nanos::millis(500);
const NO_LOSS: &str = "if the link can lose or reorder datagrams, run with `--lossy`";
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
        let session = &self.sessions[id as usize];
        if self.last_loss.0 >= session.calm_at {
            if self.tally.outputs == 0 && self.course.has_tried_for(self.now, LISTEN_ON * 3) {
                return self.never_answered();
            }
            return self.excuse(id, self.last_loss.1);
        }
        if mismatch.kind == Kind::Missing {
            self.suspect_outage(id);
            if self.settings.lossy && self.tally.outputs > 0 {
                return self.excuse(id, Cause::Lossy);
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
            if mishap::late_timer_explains(self.graph, &events) {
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

    fn wrong_output(
        &self,
        id: SessionId,
        mismatch: &Mismatch,
        kind: Kind,
        seen: Window,
        load: &str,
    ) -> Diagnostic {
        let output = culprit(&self.events(id), mismatch).map(|event| self.show(id, event));
        let (output, closest) = (output.unwrap_or_default(), mismatch.expected.first());
        let message = match (kind, closest) {
            (Kind::Early, Some(it)) => {
                format!("{output} came {} too early", it.window.earliest - seen.latest)
            }
            (Kind::Late, Some(it)) => {
                format!("{output} came {} too late", (seen.earliest - it.window.latest).max(Nanos(1)))
            }
            (_, Some(it)) => format!("{output} came where {} was due", it.text),
            (_, None) => format!("{output} came in state {}, where no such output was due", mismatch.state),
        };
        let report = expecting(Diagnostic::error(message), mismatch, self.origin(id));
        if matches!(kind, Kind::Early | Kind::Late) { report.note(load) } else { report }
    }

    #[cold]
    pub(super) fn malformed(&mut self, link: SessionId, bytes: &[u8], window: Window) {
        let is_keyless = self.graph.model.key.is_none();
        let key = if is_keyless { Some(link.into()) } else { self.outputs.key_of_malformed(bytes) };
        let id = key.and_then(|key| self.keys.session(key));
        let is_set_aside = key.is_some_and(|key| self.keys.is_set_aside(key))
            || is_keyless && id.is_none()
            || id.is_some_and(|id| !self.sessions[id as usize].is_judged());
        match id {
            Some(id) if !is_set_aside => self.record(id, Direction::Output, window, bytes),
            _ => self.note_loose(bytes, window, is_set_aside),
        }
        if is_set_aside || self.course.has_halted() {
            return;
        }
        if let Some(fault) = self.outputs.fault(bytes) {
            return self.model_fault(*fault);
        }
        if let Some(id) = id.filter(|_| self.graph.model.imported.is_some()) {
            let evidence = Evidence { key, culprit: Some(window), ..Evidence::default() };
            return self.fail(Some(id), Kind::Unexpected, self.unknown_label(id, bytes), evidence);
        }
        let port = match wire::unmark(bytes) {
            (Way::Port(port), _) => self.graph.model.ports.get(usize::from(port)),
            _ => None,
        };
        let place = port.map_or(String::new(), |port| format!(" on {port}"));
        let mut report =
            Diagnostic::error(format!("{}{place} fit no output's layout", self.show_output(id, bytes)))
                .help("if the device is right to send this, declare it as an output and `ignore` it");
        report.notes.extend(self.outputs.misfit(bytes));
        self.fail(
            id,
            Kind::Malformed,
            report,
            Evidence { key, culprit: Some(window), ..Evidence::default() },
        );
    }

    #[cold]
    pub(super) fn stray(&mut self, output: OutputId, key: Key, bytes: &[u8], window: Window) {
        self.note_loose(bytes, window, self.keys.is_set_aside(key) || self.graph.model.key.is_none());
        if self.is_for_other_thread(key) || self.keys.is_set_aside(key) || self.course.has_halted() {
            return;
        }
        let (model, message) = (&self.graph.model, self.graph.model.output(output));
        if model.key.is_none() {
            // The session has yet to open, or is between two lives.
            return;
        }
        let mut on_timers = self.graph.node_ids().flat_map(|node| self.graph.on_timers(node));
        let follows_timer = on_timers.any(|edge| {
            self.graph.ops_from(edge.entry).iter().any(|op| matches!(op, Op::Emit(it) if it.output == output))
        });
        let was_issued = self.keys.was_issued(key);
        let may_be_left_over =
            !was_issued && self.course.may_be_left_over(self.now - self.tally.paused, follows_timer);
        let text = format!(
            "{} came for {}, which no session has",
            self.show_output(None, bytes),
            model.show_key(key)
        );
        let mut report = Diagnostic::error(text).label(message.span, "this output");
        report = report.note(if was_issued {
            "that key's transaction has ended"
        } else {
            "the tester never gave that key"
        });
        if was_issued && follows_timer && self.links.kind.is_reliable {
            report = report.note("a timer left running would explain this");
        } else if was_issued && follows_timer {
            report = report
                .note("a timer left running would explain this, and so would one lost input")
                .help(NO_LOSS);
        }
        let evidence = Evidence { key: Some(key), culprit: Some(window), ..Evidence::default() };
        if may_be_left_over {
            self.tally.left_over += 1;
            self.left_over.entry(output).or_insert((report, evidence));
        } else {
            self.fail(None, Kind::NoSession, report, evidence);
        }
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

    fn load(&self) -> String {
        format!(
            "at that moment {} sessions were open and {} inputs unanswered",
            self.tally.open,
            self.flight.count()
        )
    }

    fn last_events(&self, id: SessionId) -> Vec<Event<'_>> {
        const SHOWN: usize = 10;
        let mut events = self.events(id);
        events.split_off(events.len().saturating_sub(SHOWN))
    }

    /// The instant from which a session's story is timed.
    fn origin(&self, id: SessionId) -> Time {
        self.last_events(id).first().map_or(Time::ZERO, shown_time)
    }

    pub(super) fn story(&self, id: SessionId) -> String {
        let (session, origin) = (&self.sessions[id as usize], self.origin(id));
        let mut story = match &self.graph.model.key {
            Some(_) => format!("last events of {}:", self.graph.model.show_key(session.key)),
            None => "last events:".to_owned(),
        };
        for event in self.last_events(id) {
            let verb = if event.direction == Direction::Output { "got " } else { "sent" };
            story += &format!(
                "\n{:>10.3}ms  {verb} {}",
                (shown_time(&event) - origin).as_millis(),
                self.show(id, &event)
            );
        }
        story
    }

    fn show(&self, id: SessionId, event: &Event<'_>) -> String {
        match event.direction {
            Direction::Output => self.show_output(Some(id), event.bytes),
            // A captured input that fits no layout may hold anything.
            _ if self.graph.model.has_secrets() => Screen::default().show(&self.inputs, event.bytes),
            _ => self.inputs.show(event.bytes),
        }
    }

    /// A device that has gone wrong may repeat any secret that it has lately been sent.
    pub(super) fn show_output(&self, id: Option<SessionId>, bytes: &[u8]) -> String {
        if !self.graph.model.has_secrets() {
            return self.outputs.show(bytes);
        }
        let own = id.map(|id| self.events(id)).unwrap_or_default();
        let pages = self.journal.iter().flat_map(|it| it.ring.pages().rev().take(2));
        let recent = pages.flat_map(journal::read).filter_map(|event| match event {
            journal::Event::Input(message) => Some((&self.inputs, message.bytes)),
            journal::Event::Output(message) => Some((&self.outputs, message.bytes)),
            _ => None,
        });
        let decoder_of =
            |it: &Event<'_>| if it.direction == Direction::Output { &self.outputs } else { &self.inputs };
        let mut screen = Screen::new(&self.graph.model);
        for (decoder, bytes) in recent.chain(own.iter().map(|event| (decoder_of(event), event.bytes))) {
            screen.learn_from(decoder, bytes);
        }
        screen.show(&self.outputs, bytes)
    }
}

/// The output that failed.
fn culprit<'e, 'b>(events: &'e [Event<'b>], mismatch: &Mismatch) -> Option<&'e Event<'b>> {
    events.iter().filter(|event| event.direction == Direction::Output).nth_back(mismatch.later_outputs)
}

/// When the tester sent or received it, as near as its window tells.
fn shown_time(event: &Event<'_>) -> Time {
    if event.direction == Direction::Output { event.window.latest } else { event.window.earliest }
}

fn expecting(mut report: Diagnostic, mismatch: &Mismatch, origin: Time) -> Diagnostic {
    const SHOWN: usize = 4;
    for Expectation { text, window, span, .. } in mismatch.expected.iter().take(SHOWN) {
        let (from, to) = ((window.earliest - origin).max(Nanos::ZERO), window.latest - origin);
        report = report.label(*span, format!("expected {text} between {from} and {to}"));
    }
    if mismatch.expected.is_empty() {
        report.label(mismatch.state_span, "nothing was owed here")
    } else {
        report
    }
}
