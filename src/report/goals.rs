//! What a run has shown of the model's properties, and of the purposes and covers that it was asked for.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{counted, thousands};
use crate::driver::{Findings, Pursued, Tally};
use crate::judge::Kind;
use crate::model::{Cover, Model, Type, Value};
use crate::steer::Listing;

/// The most values of a projection's type among which those are listed that cannot be reached.
const MOST_VALUATIONS: Value = 4096;
const SHOWN: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Goals {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub properties: Vec<PropertyReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub purposes: Vec<PurposeReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<CoverReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PropertyReport {
    pub name: String,
    pub violations: u64,
    /// How often it seemed violated in a session that could not be judged.
    pub unjudged: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurposeReport {
    pub name: String,
    pub accepted: u64,
    pub refused: u64,
    pub tries: u64,
    /// Whether the model has a way to `accept`, if that is known.
    pub reachable: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoverReport {
    pub name: String,
    pub reached: u64,
    /// The tasks that are known.
    pub total: u64,
    /// Whether the model has no others, and whether it has more than can be listed.
    pub complete: bool,
    pub endless: bool,
    pub not_reached: Vec<String>,
    /// The values of the projection's type that no way leads to, if they are known and few.
    pub unreachable: Vec<String>,
}

impl Goals {
    pub fn new(model: &Model, tally: &Tally) -> Self {
        let (all, findings) = (&model.directives, &tally.findings);
        let properties = all.properties.iter().zip(&findings.doubted).map(|(property, &unjudged)| {
            let is_own = |span| {
                property.states.iter().flat_map(|it| &it.rules).any(|it| it.span == span)
                    || property.span == span
            };
            let own = tally
                .failures
                .iter()
                .filter(|it| it.kind == Kind::Violation && it.report.span().is_some_and(is_own));
            PropertyReport { name: property.name.clone(), violations: own.map(|it| it.count).sum(), unjudged }
        });
        let purposes = findings.purposes.iter().map(
            |&Pursued { index, listing, has_route, tries, accepted, refused }| {
                let is_found = has_route || accepted > 0;
                let reachable = (is_found || listing == Listing::Complete).then_some(is_found);
                PurposeReport { name: all.purposes[index].name.clone(), accepted, refused, tries, reachable }
            },
        );
        let covers = findings
            .covers
            .iter()
            .map(|&(at, listing)| CoverReport::new(&all.covers[at], at, listing, findings));
        Self { properties: properties.collect(), purposes: purposes.collect(), covers: covers.collect() }
    }

    /// What was asked for and not reached.
    pub fn shortcomings(&self) -> impl Iterator<Item = String> {
        let purposes = self.purposes.iter().filter(|it| it.accepted == 0).map(|it| {
            let why = match it.reachable {
                Some(false) => {
                    "the model has no way to it, outside what is forbidden or weighs nothing".to_owned()
                }
                None => "no way to it was found, though the model may have one".to_owned(),
                Some(true) => format!(
                    "it was tried {}, and the device went other ways or time ran out",
                    counted(it.tries as usize, "time")
                ),
            };
            format!("the purpose {} was not reached: {why}", it.name)
        });
        let covers = self.covers.iter().filter_map(|it| {
            Some(match it.total - it.reached {
                _ if it.endless => format!(
                    "the cover {} has more tasks than can be listed; project on fewer values",
                    it.name
                ),
                0 if it.total > 0 => return None,
                0 if it.complete => format!("the cover {} has no task that can be reached", it.name),
                0 => format!("no task of the cover {} was found", it.name),
                missed => format!(
                    "the cover {} misses {} of {}",
                    it.name,
                    thousands(missed),
                    counted(it.total as usize, "task")
                ),
            })
        });
        purposes.chain(covers)
    }

    /// The rows of a summary: a heading, which may be empty, and a text.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let mut rows: Vec<_> = self.properties.iter().map(|it| ("property", it.to_string())).collect();
        rows.extend(self.purposes.iter().map(|it| ("purpose", it.to_string())));
        for cover in &self.covers {
            rows.push(("cover", cover.to_string()));
            for (what, tasks) in
                [("not reached", &cover.not_reached), ("cannot be reached", &cover.unreachable)]
            {
                let more = tasks
                    .len()
                    .checked_sub(SHOWN + 1)
                    .map(|it| format!("and {} more, which `--json` lists", it + 1));
                let shown: Vec<String> = tasks.iter().take(SHOWN).cloned().chain(more).collect();
                rows.extend((!tasks.is_empty()).then(|| ("", format!("{what}: {}", shown.join(", ")))));
            }
        }
        rows
    }
}

impl CoverReport {
    fn new(cover: &Cover, index: usize, listing: Listing, findings: &Findings) -> Self {
        let (tasks, complete) = (&findings.tasks, listing == Listing::Complete);
        let mut missed: Vec<_> =
            tasks.iter().filter(|((of, _), is_reached)| *of == index && !is_reached).collect();
        missed.sort();
        let is_listed = complete && cover.valuations() <= MOST_VALUATIONS && !cover.is_secret;
        let all = if is_listed { valuations(cover) } else { Vec::new() };
        Self {
            name: cover.name.clone(),
            reached: (tasks.count(index) - missed.len()) as u64,
            total: tasks.count(index) as u64,
            complete,
            endless: listing == Listing::Endless || tasks.is_full(index) && !complete,
            not_reached: missed.iter().map(|((_, task), _)| cover.show(task)).collect(),
            unreachable: all
                .iter()
                .filter(|it| tasks.find(index, it).is_none())
                .map(|it| cover.show(it))
                .collect(),
        }
    }
}

fn valuations(cover: &Cover) -> Vec<Vec<Value>> {
    cover.types.iter().flat_map(Type::scalars).fold(vec![Vec::new()], |all, ty| {
        all.iter().flat_map(|start| ty.values().map(|value| [&start[..], &[value]].concat())).collect()
    })
}

impl Display for PropertyReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.violations {
            0 => write!(f, "{}: not violated", self.name)?,
            count => write!(f, "{}: violated {}", self.name, counted(count as usize, "time"))?,
        }
        match self.unjudged {
            0 => Ok(()),
            count => write!(f, ", but it seemed so in {}", counted(count as usize, "unjudged session")),
        }
    }
}

impl Display for PurposeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}, tried {}",
            self.name,
            if self.accepted > 0 { "accepted" } else { "not reached" },
            counted(self.tries as usize, "time")
        )?;
        if self.refused > 0 {
            write!(f, ", refused in {}", counted(self.refused as usize, "session"))
        } else {
            Ok(())
        }
    }
}

impl Display for CoverReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = if self.complete { "" } else { " found; the model may have more" };
        write!(
            f,
            "{}: {} of {}{more}",
            self.name,
            thousands(self.reached),
            counted(self.total as usize, "task")
        )
    }
}
