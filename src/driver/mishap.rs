//! What would explain a failure: a message that the link lost or swapped, or a timer that is off.

use super::history::{Direction, Event};
use crate::explorer::Graph;
use crate::judge::{Halt, Judge, Judged, Kind, Mismatch, StateSet};
use crate::model::{InputId, OutputId};
use crate::time::{Nanos, Time, Window};
use crate::wire::Decoder;

/// The search for two mishaps takes time in the cube of this.
const LONGEST_STORY: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Explanation {
    Found(&'static str),
    None,
    /// The history does not reach back to a point at which the session's state was sure.
    Unknown,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Seen(Event<'a>),
    LostOutput,
    /// Every deadline so far is lifted.
    Reprieve,
}

/// The history since the session was last surely at the start, if all of that is kept.
fn whole_story<'a>(events: &[Event<'a>]) -> Option<Vec<Step<'a>>> {
    let events = &events[events.iter().rposition(|event| event.direction == Direction::FirstInput)?..];
    Some(events.iter().copied().map(Step::Seen).collect())
}

/// Where the device can be if the history is right but for a timer that did not expire.
pub fn with_late_timer(graph: &Graph, events: &[Event<'_>]) -> Option<StateSet> {
    let story: Vec<_> = whole_story(events)?.into_iter().flat_map(|step| [Step::Reprieve, step]).collect();
    Replay::new(graph).judge(&story).ok()
}

/// The failure if the last output crossed the inputs before it, and came from a timer that expired too early.
pub fn early_timer(graph: &Graph, events: &[Event<'_>]) -> Option<Mismatch> {
    let mut story = whole_story(events)?;
    let shortest = story.len().saturating_sub(LONGEST_STORY);
    while story.len() > shortest
        && let [.., Step::Seen(Event { direction: Direction::Input, .. }), _] = story[..]
    {
        story.remove(story.len() - 2);
        if let Err(Halt::Mismatch(mismatch)) = Replay::new(graph).judge(&story)
            && mismatch.kind == Kind::Early
        {
            return Some(*mismatch);
        }
    }
    None
}

/// Judges the session's history again with up to `most` mishaps put in. Its last event is the output that failed.
pub fn explain(graph: &Graph, events: &[Event<'_>], most: usize) -> Explanation {
    let Some(story) = whole_story(events).filter(|it| it.len() <= LONGEST_STORY) else {
        return Explanation::Unknown;
    };
    let mut replay = Replay::new(graph);
    let mut stories = vec![("", story)];
    for _ in 0..most {
        stories = stories.iter().flat_map(|(_, story)| with_one_mishap(story)).collect();
        if let Some((mishap, _)) =
            stories.iter().find(|(_, story)| !matches!(replay.judge(story), Err(Halt::Mismatch(_))))
        {
            return Explanation::Found(mishap);
        }
    }
    Explanation::None
}

fn with_one_mishap<'a>(story: &[Step<'a>]) -> Vec<(&'static str, Vec<Step<'a>>)> {
    let input_at = |at: usize| match story.get(at) {
        Some(Step::Seen(event)) if event.direction != Direction::Output => Some(*event),
        _ => None,
    };
    let mut all = Vec::new();
    for at in 0..story.len() {
        let edited = |length: usize, with: &[Step<'a>]| [&story[..at], with, &story[at + length..]].concat();
        let Some(first) = input_at(at) else {
            all.push(("one lost or overtaken output", edited(0, &[Step::LostOutput])));
            continue;
        };
        all.push(("one lost input", edited(1, &[])));
        if let Some(second) = input_at(at + 1) {
            let window = Window::new(first.window.earliest, second.window.latest);
            all.push((
                "two swapped inputs",
                edited(2, &[second, first].map(|event| Step::Seen(Event { window, ..event }))),
            ));
        }
    }
    all
}

struct Replay<'g> {
    graph: &'g Graph,
    judge: Judge<'g>,
    inputs: Decoder<'g>,
    outputs: Decoder<'g>,
}

impl<'g> Replay<'g> {
    fn new(graph: &'g Graph) -> Self {
        let (inputs, outputs) = (Decoder::new(&graph.model.inputs), Decoder::new(&graph.model.outputs));
        Self { graph, judge: Judge::new(graph), inputs, outputs }
    }

    fn judge(&mut self, story: &[Step<'_>]) -> Judged<StateSet> {
        let mut set = StateSet::default();
        let began = story
            .iter()
            .find_map(|step| if let Step::Seen(event) = step { Some(event.window.earliest) } else { None });
        self.judge.open(&mut set, Window::at(began.unwrap_or(Time::ZERO)))?;
        story.iter().try_for_each(|step| match step {
            Step::Reprieve => {
                set.stretch(Nanos::seconds(86_400));
                Ok(())
            }
            Step::LostOutput => self.judge.lose_output(&mut set),
            Step::Seen(event) if event.direction == Direction::Output => {
                let mut fields = self.outputs.blank_fields();
                let decoded = self.outputs.decode(event.bytes, &mut fields).ok_or(Halt::Unspecified)?;
                self.judge.output(&mut set, OutputId::new(decoded.message), &fields, event.window)
            }
            Step::Seen(event) => {
                let mut sent = self.judge.blank_input();
                let decoded =
                    self.inputs.decode(event.bytes, &mut sent.fields).map(|it| InputId::new(it.message));
                (sent.input, sent.arrival) =
                    (decoded.or(self.graph.model.malformed).ok_or(Halt::Unspecified)?, event.window);
                self.judge.input(&mut set, sent)
            }
        })?;
        // An output that was put off for one on another port is not explained by that.
        while !set.explains_all_outputs() {
            let until = set.outlook().deadline + Nanos(1);
            self.judge.silence(&mut set, until)?;
        }
        Ok(set)
    }
}
