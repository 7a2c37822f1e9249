//! Words a failure: what was expected, what came, and the session's last events.

use super::history::{Direction, Event};
use super::{Driver, SessionId};
use crate::journal;
use crate::judge::{Expectation, Kind, Mismatch};
use crate::model::Diagnostic;
use crate::time::{Nanos, Time, Window};
use crate::wire::Screen;

impl Driver<'_> {
    pub(super) fn wrong_output(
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

    pub(super) fn load(&self) -> String {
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
    pub(super) fn origin(&self, id: SessionId) -> Time {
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
pub fn culprit<'e, 'b>(events: &'e [Event<'b>], mismatch: &Mismatch) -> Option<&'e Event<'b>> {
    events.iter().filter(|event| event.direction == Direction::Output).nth_back(mismatch.later_outputs)
}

/// When the tester sent or received it, as near as its window tells.
fn shown_time(event: &Event<'_>) -> Time {
    if event.direction == Direction::Output { event.window.latest } else { event.window.earliest }
}

pub fn expecting(mut report: Diagnostic, mismatch: &Mismatch, origin: Time) -> Diagnostic {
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
