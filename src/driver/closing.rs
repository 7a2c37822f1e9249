//! Judges a link that closes, and bytes that make no frame.

use super::keys::Fate;
use super::linkage::Stage;
use super::session::Phase;
use super::{Cause, Driver, Evidence, SessionId};
use crate::judge::Kind;
use crate::model::{Diagnostic, Emit, InputId, Message, Way};
use crate::time::{Time, Window};
use crate::wire;

#[derive(Clone, Debug)]
pub struct Closure {
    pub manner: Manner,
    /// A sentence, as in "the device closed the connection".
    pub text: String,
    /// The end of a process's standard error.
    pub last_words: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Orderly,
    /// A process exited with an error, which a model can expect as it can any close.
    Failed,
    Killed,
    /// The link gave way, which need not be the device's doing.
    Broken,
}

impl Closure {
    pub fn account(&self) -> String {
        match self.last_words.lines().last() {
            Some(line) => format!("{}, and its last words were \"{line}\"", self.text),
            None => self.text.clone(),
        }
    }
}

impl<'g> Driver<'g> {
    /// Nothing more will come on a session's own link, or on the shared one. Returns whether to open that again.
    #[cold]
    pub fn closed(&mut self, id: SessionId, closure: &Closure, window: Window) -> bool {
        if self.links.own.get(id as usize).is_some_and(|link| link.stage == Stage::Opening) {
            return false;
        }
        // A program that goes wrong may print what it was sent.
        let screened =
            self.graph.model.has_secrets().then(|| Closure { last_words: String::new(), ..closure.clone() });
        let closure = screened.as_ref().unwrap_or(closure);
        let declared = self.graph.model.outputs.iter().find(|it| it.way == Way::Close);
        let is_crash =
            closure.manner == Manner::Killed || closure.manner == Manner::Failed && declared.is_none();
        let may_be_first_output = declared.is_some_and(|it| !it.ignored) && closure.manner == Manner::Orderly;
        let was_never_there = self.tally.outputs == 0
            && closure.manner != Manner::Killed
            && !may_be_first_output
            && !self.links.own.get(id as usize).is_some_and(|link| link.is_finished && !is_crash);
        if closure.manner == Manner::Broken || was_never_there {
            self.refusal = Some(closure.text.clone());
            if self.settings.stops_at_outage && self.tally.outputs > 0 {
                self.stop_for_outage(closure.account(), None);
            } else if self.tally.failures.is_empty() {
                self.unreached(closure.account());
            }
        }
        if self.links.kind.is_own {
            self.own_link_closed(id, closure, is_crash, declared, window);
            return false;
        }
        self.shared_link_closed(closure, is_crash, declared.is_some());
        let wants_another = closure.manner != Manner::Broken && !self.course.has_halted();
        self.links.opening = wants_another.into();
        wants_another
    }

    /// Whether a session is judged, or is only waiting to learn what has become of an overdue output.
    fn is_concerned(&self, id: SessionId) -> bool {
        let session = &self.sessions[id as usize];
        !self.is_done()
            && (session.phase == Phase::Overdue || session.is_judged() && !self.course.has_halted())
    }

    fn own_link_closed(
        &mut self,
        id: SessionId,
        closure: &Closure,
        is_crash: bool,
        declared: Option<&'g Message>,
        window: Window,
    ) {
        let link = self.links.own[id as usize];
        self.links.own[id as usize].stage = Stage::Absent;
        self.discard_undelivered(id);
        if !self.is_concerned(id) {
            if closure.manner == Manner::Killed && !self.course.has_halted() {
                self.fail_for_closure(None, closure, is_crash);
            }
            return self.prolong_limbo(id, self.now);
        }
        let session = &self.sessions[id as usize];
        let is_expected = declared.is_some_and(|it| !it.ignored);
        if closure.manner == Manner::Broken {
            self.overdue.remove(&id);
            self.excuse(id, Cause::LinkClosed);
        } else if is_crash || !is_expected && session.phase == Phase::Overdue {
            self.fail_for_closure(Some(id), closure, is_crash);
        } else if is_expected && (!link.is_shut || session.set.outlook().owes) {
            let mut bytes = Vec::new();
            wire::mark(Way::Close, &mut bytes);
            self.output_on(id, &bytes, window, window.latest);
        } else if declared.is_some_and(|it| it.ignored) && session.is_open && !link.is_finished {
            self.excuse(id, Cause::LinkClosed);
        } else if declared.is_none() && !self.may_be_over(id) {
            self.fail_for_closure(Some(id), closure, is_crash);
        }
        if self.sessions[id as usize].is_judged() {
            self.set_open(id, false);
            self.spend(id);
        }
    }

    /// Whether the device may owe nothing, and would get no further input on this link.
    fn may_be_over(&mut self, id: SessionId) -> bool {
        let (is_finished, graph) = (self.is_finished(id), self.graph);
        let set = &self.sessions[id as usize].set;
        let is_final = set.configs().iter().any(|config| {
            config.next_expiry().earliest == Time::NEVER
                && (0..graph.model.inputs.len())
                    .all(|it| graph.on_input(config.node, InputId::new(it)).is_empty())
        });
        set.may_owe_nothing() && (is_finished || is_final)
    }

    fn shared_link_closed(&mut self, closure: &Closure, is_crash: bool, is_allowed: bool) {
        let all = 0..self.sessions.len() as SessionId;
        if self.is_done() {
            return;
        }
        if self.settings.stops_at_outage && !is_allowed {
            return self.stop_for_outage(closure.account(), None);
        }
        if closure.manner != Manner::Broken && (is_crash || !is_allowed) {
            // The input that has waited longest is the likeliest cause.
            let owing = all.clone().filter(|&id| self.is_concerned(id) && self.owed(id).is_some());
            let culprit = owing.min_by_key(|&id| self.sessions[id as usize].last_input);
            if culprit.is_some() || !self.course.has_halted() {
                self.fail_for_closure(culprit, closure, is_crash);
            }
        }
        if self.links.kind.makes_device {
            self.ledger.forget_values();
        }
        for id in all {
            self.discard_undelivered(id);
            let session = &self.sessions[id as usize];
            match session.phase {
                Phase::Overdue if is_allowed && !is_crash => self.give_up_listening(id),
                Phase::Limbo => self.prolong_limbo(id, self.now),
                Phase::Vacant | Phase::Over => {}
                _ if session.is_open && !self.course.has_halted() => self.excuse(id, Cause::LinkClosed),
                _ => self.enter_limbo(id, Fate::SetAside),
            }
            self.overdue.remove(&id);
        }
    }

    fn owed(&self, id: SessionId) -> Option<&'g Emit> {
        self.sessions[id as usize].set.owed_at().and_then(|pc| self.graph.emit(pc))
    }

    fn fail_for_closure(&mut self, id: Option<SessionId>, closure: &Closure, is_crash: bool) {
        let mut report = Diagnostic::error(closure.text.clone());
        let overdue = id.and_then(|id| self.overdue.remove(&id));
        if let Some(emit) = id.and_then(|id| self.owed(id)) {
            let name = &self.graph.model.output(emit.output).name;
            report = report
                .label(emit.span, format!("{name} was {}due", if overdue.is_some() { "over" } else { "" }));
        }
        if !closure.last_words.is_empty() {
            report = report.note(format!("its standard error ended with:\n{}", closure.last_words));
        }
        if !is_crash {
            let then = if self.links.kind.is_own { "`emit` that where it may" } else { "`ignore Closed;`" };
            report =
                report.help(format!("if the device may do this, add `output Closed = close;` and {then}"));
        }
        self.fail(id, if is_crash { Kind::Crashed } else { Kind::Closed }, report, self.evidence_of(id));
    }

    fn evidence_of(&self, id: Option<SessionId>) -> Evidence {
        Evidence { key: id.map(|id| self.sessions[id as usize].key), ..Evidence::default() }
    }

    /// Bytes that make no frame have come on a session's own link, or on the shared one. These are the first of them.
    #[cold]
    pub fn damaged(&mut self, id: SessionId, bytes: &[u8], damage: &str) {
        self.tally.outputs += 1;
        let id = Some(id).filter(|_| self.graph.model.key.is_none());
        if self.course.has_halted() || id.is_some_and(|id| !self.sessions[id as usize].is_judged()) {
            return;
        }
        if self.settings.lossy {
            return self.tally.leave_unjudged(Cause::Lossy, 0);
        }
        let mut report = Diagnostic::error(format!("the device sent {damage}"));
        if !self.graph.model.has_secrets() {
            report = report.note(format!("it began with \"{}\"", bytes.escape_ascii()));
        }
        self.fail(
            id,
            Kind::Malformed,
            report.help("check the model's `framing`, and the speed of a serial line"),
            self.evidence_of(id),
        );
    }
}
