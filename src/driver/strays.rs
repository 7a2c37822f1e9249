//! Judges outputs that fit no layout, or belong to no session.

use super::blame::NO_LOSS;
use super::history::Direction;
use super::{Driver, Evidence, SessionId};
use crate::judge::Kind;
use crate::model::{Diagnostic, Op, OutputId, Way};
use crate::time::Window;
use crate::wire::{self, Key};

impl Driver<'_> {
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
}
