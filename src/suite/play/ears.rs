//! What each session has heard since its last step, and what has befallen it.

use std::path::PathBuf;

use smallvec::SmallVec;

use crate::driver::{Cause, Failure, Heard, Observer, SessionId};
use crate::explorer::Graph;
use crate::judge::Mark;
use crate::model::{OutputId, Store, TimerId, Trigger};
use crate::suite::freedom::is_background;
use crate::suite::{Pattern, Step};
use crate::wire::{Decoder, Key};

/// A device that never stops talking is not listened to beyond this.
const MOST_OUTPUTS: usize = 1 << 16;
/// A session that has heard this many outputs with no moment between them in which nothing was owed never will.
const RESTLESS: u32 = 10_000;
/// One in the background counts as so many.
const BACKGROUND_WEIGHT: u32 = 100;

/// What an output follows from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Input,
    /// A timer or a `may`.
    Own,
    /// One of those that changes nothing, so that a test need not expect it.
    Background,
}

#[derive(Default)]
struct Ear {
    /// Each with the end of its bytes.
    outputs: SmallVec<[(OutputId, Origin, usize); 2]>,
    bytes: Vec<u8>,
    expired: SmallVec<[TimerId; 4]>,
    unrest: u32,
}

pub enum News {
    Failed { session: Option<SessionId>, key: Option<Key>, message: String, trace: Option<PathBuf> },
    Excused(SessionId, Cause),
}

pub struct Ears<'g> {
    pub news: Vec<News>,
    pub restless: Vec<SessionId>,
    graph: &'g Graph,
    /// For each place in the code.
    origins: Vec<Origin>,
    sessions: Vec<Ear>,
    decoder: Decoder<'g>,
    fields: Store,
}

impl Ear {
    fn bytes_of(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.outputs[before].2)..self.outputs[index].2]
    }
}

impl<'g> Ears<'g> {
    pub fn new(graph: &'g Graph, sessions: u32) -> Self {
        let mut origins = vec![Origin::Input; graph.code.len()];
        for node in graph.node_ids() {
            for edge in graph.spontaneous(node).iter().filter(|edge| edge.trigger != Trigger::When) {
                let origin = if is_background(graph, node, edge) { Origin::Background } else { Origin::Own };
                graph.places_from(edge.entry).for_each(|pc| origins[pc.index()] = origin);
            }
        }
        let (decoder, sessions) =
            (Decoder::new(&graph.model.outputs), (0..sessions).map(|_| Ear::default()).collect());
        Self {
            news: Vec::new(),
            restless: Vec::new(),
            graph,
            origins,
            sessions,
            fields: decoder.blank_fields(),
            decoder,
        }
    }

    #[inline]
    pub fn clear(&mut self, id: SessionId) {
        let ear = &mut self.sessions[id as usize];
        ear.outputs.clear();
        ear.bytes.clear();
        ear.expired.clear();
    }

    #[inline]
    pub fn note_rest(&mut self, id: SessionId) {
        self.sessions[id as usize].unrest = 0;
    }

    pub fn is_silent(&self, id: SessionId) -> bool {
        self.sessions[id as usize].outputs.is_empty()
    }

    /// Whether the timer has expired once more than has been asked.
    pub fn take_expiry(&mut self, id: SessionId, timer: TimerId) -> bool {
        let expired = &mut self.sessions[id as usize].expired;
        expired.iter().position(|&it| it == timer).map(|at| expired.remove(at)).is_some()
    }

    /// Takes the outputs that the step expects. If a wait comes next, what the device has gone on to do by itself may
    /// belong to that.
    #[inline]
    pub fn take_response(&mut self, id: SessionId, step: &Step, wait_follows: bool) -> bool {
        let ear = &mut self.sessions[id as usize];
        let mut fits = |pattern: &Pattern, index: usize| {
            pattern.message == ear.outputs[index].0.index()
                && (pattern.given().next().is_none()
                    || self.decoder.decode(ear.bytes_of(index), &mut self.fields).is_some()
                        && pattern.matches(pattern.message, &self.fields))
        };
        let all = ear.outputs.len();
        let mut counts =
            (0..all).filter(|&at| wait_follows && ear.outputs[at].1 != Origin::Input).chain([all]);
        let is_optional = |index: usize| ear.outputs[index].1 == Origin::Background;
        let found =
            counts.find(|&count| step.expected.iter().any(|it| it.describes(count, &mut fits, is_optional)));
        if let Some(count @ 1..) = found {
            let length = ear.outputs[count - 1].2;
            ear.outputs.drain(..count);
            ear.bytes.drain(..length);
            ear.outputs.iter_mut().for_each(|output| output.2 -= length);
        }
        found.is_some()
    }

    /// Without the values if the model has secrets, which a device may repeat in any field.
    pub fn show(&self, id: SessionId) -> String {
        const SHOWN: usize = 8;
        let (ear, model) = (&self.sessions[id as usize], &self.graph.model);
        let show = |index: usize| match model.has_secrets() {
            true => model.output(ear.outputs[index].0).name.clone(),
            false => self.decoder.show(ear.bytes_of(index)),
        };
        let shown: Vec<String> = (0..ear.outputs.len().min(SHOWN)).map(show).collect();
        if shown.is_empty() { "nothing".to_owned() } else { shown.join(", ") }
    }
}

impl Observer for Ears<'_> {
    fn output(&mut self, heard: Heard<'_>) {
        let Heard { bytes, output: Some(output), session: Some(id), matched: Some(pc), .. } = heard else {
            return;
        };
        let (Some(ear), origin) = (self.sessions.get_mut(id as usize), self.origins[pc.index()]) else {
            return;
        };
        if ear.outputs.len() < MOST_OUTPUTS {
            ear.bytes.extend_from_slice(bytes);
            ear.outputs.push((output, origin, ear.bytes.len()));
        }
        ear.unrest += if origin == Origin::Background { BACKGROUND_WEIGHT } else { 1 };
        if ear.unrest > RESTLESS {
            ear.unrest = 0;
            self.restless.push(id);
        }
    }

    fn marked(&mut self, session: SessionId, marks: &[Mark]) {
        for mark in marks {
            if let Mark::Took(handler) = mark
                && let Trigger::Timer(timer) = self.graph.model.transition(*handler).trigger
                && let Some(ear) =
                    self.sessions.get_mut(session as usize).filter(|it| it.expired.len() < MOST_OUTPUTS)
            {
                ear.expired.push(timer);
            }
        }
    }

    fn failed(&mut self, session: Option<SessionId>, failure: &Failure) {
        let message = format!("{}: {}", <&str>::from(failure.kind), failure.report.message);
        let (key, trace) = (failure.evidence.key, failure.traces.first().cloned());
        self.news.push(News::Failed { session, key, message, trace });
    }

    fn excused(&mut self, session: SessionId, cause: Cause) {
        self.news.push(News::Excused(session, cause));
    }
}
