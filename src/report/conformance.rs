//! What `conforms` prints.

use std::fmt;

use serde::Serialize;

use super::{JSON_VERSION, Verdict, counted, one_line};
use crate::conform::{Comparison, Difference, Event, Observation, Relation};
use crate::model::Sources;

const MOST_ALLOWED: usize = 8;
const SILENCE: &str = "delta";

#[derive(Debug, Serialize)]
pub struct Conformance {
    pub version: u32,
    pub verdict: Verdict,
    pub relation: Relation,
    pub implementation: String,
    pub specification: String,
    /// How many pairs of sets of states were looked at.
    pub pairs: usize,
    pub counterexample: Option<Counterexample>,
    /// Why the verdict is inconclusive.
    pub reasons: Vec<String>,
    pub notes: Vec<String>,
}

/// Its steps are written `?input`, `!output` and `delta`.
#[derive(Debug, Serialize)]
pub struct Counterexample {
    pub trace: Vec<String>,
    pub observed: String,
    pub observed_at: Option<String>,
    pub allowed: Vec<String>,
    pub allowed_at: Option<String>,
}

impl Conformance {
    /// Each model comes with its name, the implementation first.
    pub fn new(found: Comparison, relation: Relation, [ours, theirs]: [(&str, &Sources); 2]) -> Self {
        let verdict = match (&found.difference, found.doubts.is_empty()) {
            (_, false) => Verdict::Inconclusive,
            (Some(_), true) => Verdict::Fail,
            (None, true) => Verdict::Pass,
        };
        let mut notes = found.difference.as_ref().map(notes).unwrap_or_default();
        if found.is_timed && found.difference.is_none() {
            notes.push(
                "this compares the order of events and not their times; `run` against `sim` tests those"
                    .to_owned(),
            );
        }
        Self {
            version: JSON_VERSION,
            verdict,
            relation,
            implementation: ours.0.to_owned(),
            specification: theirs.0.to_owned(),
            pairs: found.pairs,
            counterexample: found.difference.map(|it| Counterexample::new(&it, ours.1, theirs.1)),
            reasons: found.doubts,
            notes,
        }
    }
}

fn notes(difference: &Difference) -> Vec<String> {
    let mut notes = Vec::new();
    for event in &difference.trace {
        let Event::Input { line, ignored_in, is_partly_specified } = event else { continue };
        notes.extend(ignored_in.iter().map(|state| {
            format!("the implementation does not say what `{line}` does in `{state}`, so it ignores it there")
        }));
        notes.extend(is_partly_specified.then(|| format!("only some of the specification's possible states take `{line}`; `--uioco` leaves such inputs out")));
    }
    notes.dedup();
    notes
}

impl Counterexample {
    fn new(Difference { trace, observed, allowed }: &Difference, ours: &Sources, theirs: &Sources) -> Self {
        let step = |event: &Event| match event {
            Event::Input { line, .. } => format!("?{line}"),
            Event::Output(line) => format!("!{line}"),
            Event::Silence => SILENCE.to_owned(),
        };
        let shown =
            |it: &Observation| it.output.as_ref().map_or(SILENCE.to_owned(), |line| format!("!{line}"));
        Self {
            trace: trace.iter().map(step).collect(),
            observed: shown(observed),
            observed_at: observed.span.map(|span| ours.locate(span)),
            allowed: allowed.iter().map(shown).collect(),
            allowed_at: allowed.iter().find_map(|it| it.span).map(|span| theirs.locate(span)),
        }
    }
}

impl fmt::Display for Conformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, claim) = match (self.verdict, &self.counterexample) {
            (Verdict::Pass, _) => ("pass", "conforms"),
            (Verdict::Fail, _) => ("fail", "does not conform"),
            (_, Some(_)) => ("inconclusive", "may not conform"),
            (_, None) => ("inconclusive", "may conform"),
        };
        let relation = if self.relation == Relation::Ioco { "ioco" } else { "uioco" };
        let (ours, theirs) = (one_line(&self.implementation), one_line(&self.specification));
        writeln!(f, "{verdict}: {ours} {claim} to {theirs} by {relation}")?;
        let mut row = |title: &str, text: &str| writeln!(f, "  {title:9} {}", one_line(text));
        if let Some(Counterexample { trace, observed, observed_at, allowed, allowed_at }) =
            &self.counterexample
        {
            let word = |step: &String| if step == SILENCE { "silence".to_owned() } else { step.clone() };
            let placed = |text: String, at: &Option<String>| {
                at.iter().fold(text, |text, at| format!("{text}  ({at})"))
            };
            if trace.is_empty() {
                row("after", "the start")?;
            }
            for (index, steps) in trace.chunk_by(|_, next| !next.starts_with('?')).enumerate() {
                row(
                    if index == 0 { "after" } else { "" },
                    &Vec::from_iter(steps.iter().map(word)).join("  "),
                )?;
            }
            let mut shown = Vec::from_iter(allowed.iter().take(MOST_ALLOWED).map(word));
            shown.extend(
                (allowed.len() > MOST_ALLOWED).then(|| format!("{} more", allowed.len() - MOST_ALLOWED)),
            );
            row("it shows", &placed(word(observed), observed_at))?;
            row(
                "allowed",
                &placed(if shown.is_empty() { "nothing".to_owned() } else { shown.join(" or ") }, allowed_at),
            )?;
        } else {
            row("searched", &format!("{} of states, with no difference", counted(self.pairs, "pair")))?;
        }
        self.reasons.iter().try_for_each(|reason| row("doubt", reason))?;
        self.notes.iter().try_for_each(|note| row("note", note))
    }
}
