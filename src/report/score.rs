//! What became of a model's mutants.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::table::table;
use super::{JSON_VERSION, counted, one_line, thousands};
use crate::model::Model;
use crate::mutate::{Kind, Mutant};

/// The text lists no more survivors than this.
const MOST_SHOWN: usize = 40;
const LONGEST_LINE: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Caught,
    /// No test can fail it.
    Equivalent,
    /// It overflowed or the like when it was played.
    Broken,
    /// It may be equivalent too, where that cannot be decided.
    Survived,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MutantReport {
    pub name: String,
    pub kind: Kind,
    pub change: String,
    /// `FILE:LINE`, and the text there.
    pub at: String,
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fate: Option<Fate>,
    /// How many it took to catch it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub tried: usize,
    pub caught: usize,
    pub survived: usize,
    pub equivalent: usize,
    pub broken: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    pub version: u32,
    pub job: String,
    pub model: String,
    /// What was scored, in words.
    pub tester: String,
    pub seed: u64,
    /// Those of which a sample was tried.
    pub total: usize,
    pub interrupted: bool,
    #[serde(flatten)]
    pub counts: Counts,
    /// The share that was caught of those that were caught or survived, from 0 to 1.
    pub score: Option<f64>,
    pub kinds: BTreeMap<Kind, Counts>,
    pub survivors: Vec<MutantReport>,
    /// All that were tried.
    pub mutants: Vec<MutantReport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct MutantList {
    pub version: u32,
    pub mutants: Vec<MutantReport>,
}

impl MutantReport {
    pub fn new(model: &Model, mutant: &Mutant) -> Self {
        Self {
            name: mutant.name.clone(),
            kind: mutant.kind,
            change: mutant.change.clone(),
            at: model.sources.locate(mutant.span),
            source: model.sources.line(mutant.span, LONGEST_LINE).to_owned(),
            fate: None,
            inputs: None,
        }
    }
}

impl Counts {
    fn add(&mut self, fate: Fate) {
        self.tried += 1;
        *match fate {
            Fate::Caught => &mut self.caught,
            Fate::Equivalent => &mut self.equivalent,
            Fate::Broken => &mut self.broken,
            Fate::Survived => &mut self.survived,
        } += 1;
    }
}

impl Score {
    pub fn new(model: &Model, tester: String, seed: u64, total: usize, mutants: Vec<MutantReport>) -> Self {
        let (mut counts, mut kinds) = (Counts::default(), BTreeMap::<Kind, Counts>::new());
        for (kind, fate) in mutants.iter().filter_map(|it| Some((it.kind, it.fate?))) {
            counts.add(fate);
            kinds.entry(kind).or_default().add(fate);
        }
        let counted = counts.caught + counts.survived;
        Self {
            version: JSON_VERSION,
            job: "mutate".to_owned(),
            model: model.name.clone(),
            tester,
            seed,
            total,
            interrupted: false,
            counts,
            score: (counted > 0).then(|| counts.caught as f64 / counted as f64),
            kinds,
            survivors: mutants.iter().filter(|it| it.fate == Some(Fate::Survived)).cloned().collect(),
            mutants,
        }
    }
}

impl MutantList {
    pub fn new(model: &Model, mutants: &[Mutant]) -> Self {
        Self {
            version: JSON_VERSION,
            mutants: mutants.iter().map(|it| MutantReport::new(model, it)).collect(),
        }
    }
}

impl Display for MutantList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.mutants
            .iter()
            .try_for_each(|it| writeln!(f, "{}\t{}\t{}", it.name, one_line(&it.at), one_line(&it.change)))
    }
}

impl Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for it in self.survivors.iter().take(MOST_SHOWN) {
            writeln!(f, "survived {}: {}", it.name, one_line(&it.change))?;
            writeln!(f, "  {}  {}", one_line(&it.at), one_line(&it.source))?;
        }
        if self.survivors.len() > MOST_SHOWN {
            writeln!(f, "and {} more, which `--json` lists", self.survivors.len() - MOST_SHOWN)?;
        }
        if !self.survivors.is_empty() {
            writeln!(f)?;
        }
        let Counts { tried, caught, survived, .. } = self.counts;
        // Rounded down, so that only a perfect score reads 100%.
        let score = self.score.map_or("none".to_owned(), |it| format!("{}%", (it * 1000.0).floor() / 10.0));
        let (model, tester, of) =
            (one_line(&self.model), one_line(&self.tester), counted(caught + survived, "mutant"));
        writeln!(
            f,
            "score {score}: {} of {of} of {model} caught by {tester}, seed {}",
            thousands(caught as u64),
            self.seed
        )?;
        let row = |name: &str, it: &Counts| {
            let cells =
                [it.tried, it.caught, it.survived, it.equivalent, it.broken].map(|it| thousands(it as u64));
            format!("{name}\t{}\t", cells.join("\t"))
        };
        let rows = self.kinds.iter().map(|(kind, it)| row(kind.name(), it)).chain([row("all", &self.counts)]);
        table(f, "kind\ttried\tcaught\tsurvived\tequivalent\tbroken\t", rows)?;
        let mut inputs: Vec<u64> = self.mutants.iter().filter_map(|it| it.inputs).collect();
        inputs.sort_unstable();
        if let Some(&most) = inputs.last() {
            writeln!(
                f,
                "  inputs to catch one: median {}, at most {}",
                thousands(inputs[inputs.len() / 2]),
                thousands(most)
            )?;
        }
        match (self.interrupted, counted(self.total, "mutant")) {
            (true, all) => writeln!(f, "  interrupted, so these are a random sample of {all}"),
            (false, all) if tried < self.total => {
                writeln!(f, "  these are a random sample of {all}; `--sample` sets its size")
            }
            _ => Ok(()),
        }
    }
}
