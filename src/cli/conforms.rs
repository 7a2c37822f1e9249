//! `deltick conforms`

use std::path::{Path, PathBuf};

use clap::Args;

use super::args::{assignment, positive_duration};
use super::output::print;
use super::reading::ReadingArgs;
use crate::conform::{self, Relation, Subject};
use crate::explorer::{DEFAULT_QUIESCENCE, Graph};
use crate::import::{self, Lts};
use crate::jobs::Error;
use crate::lang::{self, Errors, Overrides, Spec};
use crate::model::{Diagnostic, Reading, Sources};
use crate::report::Conformance;
use crate::time::Nanos;

#[derive(Debug, Args)]
pub struct ConformsArgs {
    /// The model that stands for the device
    #[arg(value_name = "IMPL")]
    implementation: PathBuf,
    /// The model that says what is allowed
    #[arg(value_name = "SPEC")]
    specification: PathBuf,
    /// Which inputs count as specified
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    relation: Relation,
    /// Set a constant of each .tick model
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = assignment)]
    define: Vec<(String, String)>,
    /// Set a constant of IMPL alone
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    impl_define: Vec<(String, String)>,
    /// Pass on the order of events alone, even if the models name different times
    #[arg(long)]
    untimed: bool,
    /// The length of one observed silence
    #[arg(long, value_name = "TIME", value_parser = positive_duration, default_value_t = DEFAULT_QUIESCENCE)]
    quiescence: Nanos,
    /// Print one JSON object on standard output, and the rest on standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadingArgs,
}

enum Loaded {
    Table(Box<Lts>, Sources),
    Graph(Box<Graph>),
}

impl Loaded {
    fn subject(&self) -> Subject<'_> {
        match self {
            Self::Table(lts, _) => Subject::Table(lts),
            Self::Graph(graph) => Subject::Graph(graph),
        }
    }

    fn sources(&self) -> &Sources {
        match self {
            Self::Table(_, sources) => sources,
            Self::Graph(graph) => &graph.model.sources,
        }
    }
}

pub fn conforms(args: &ConformsArgs) -> Result<u8, Error> {
    let reading = Reading { reset: None, ..args.reading.reading() };
    let relation = if reading.is_uioco { Relation::Uioco } else { args.relation };
    let (ours, unused) = args.load(&args.implementation, &args.impl_define, &reading)?;
    let (theirs, also_unused) = args.load(&args.specification, &[], &reading)?;
    // An option need only suit one of the two.
    if let Some(error) =
        unused.into_iter().find(|it| also_unused.iter().any(|other| other.message == it.message))
    {
        return Err(Errors { sources: Sources::default(), diagnostics: vec![error] }.into());
    }
    let found = conform::compare(ours.subject(), theirs.subject(), relation, args.untimed);
    let [our_name, their_name] = [&args.implementation, &args.specification].map(|it| it.to_string_lossy());
    let result =
        Conformance::new(found, relation, [(&our_name, ours.sources()), (&their_name, theirs.sources())]);
    print(&result, args.json).map(|()| result.verdict.exit_code())
}

impl ConformsArgs {
    /// The model, and an error for each option that does not apply to it.
    fn load(
        &self,
        path: &Path,
        own: &[(String, String)],
        reading: &Reading,
    ) -> Result<(Loaded, Vec<Diagnostic>), Error> {
        let spec = Spec::find(path).map_err(Error::Usage)?;
        let Some(format) = spec.format() else {
            let shared = self.define.iter().filter(|(name, _)| own.iter().all(|(it, _)| it != name));
            let overrides =
                Overrides { constants: shared.chain(own).cloned().collect(), ..Overrides::default() };
            let graph = Graph::new(lang::compile(&spec, &overrides)?, self.quiescence);
            return Ok((Loaded::Graph(graph.into()), import::unused_options(reading, &[])));
        };
        if let Some((name, _)) = own.first() {
            return Err(Error::Usage(format!("{} has no constant `{name}`", path.display())));
        }
        let automaton = spec.automaton(format, reading)?;
        spec.placed(automaton.require_directions())?;
        let loaded = if automaton.timers.count() == 0 {
            Loaded::Table(Lts::of(&automaton).into(), spec.sources())
        } else {
            Loaded::Graph(Box::new(Graph::new(spec.model_of(&automaton, reading)?, self.quiescence)))
        };
        Ok((loaded, automaton.unused_options))
    }
}
