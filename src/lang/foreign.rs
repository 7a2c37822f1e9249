//! Compiles a model that is in another tool's format.

use super::{Errors, Overrides, Spec, lower};
use crate::import::{self, Automaton, Format, Parsed};
use crate::model::{Diagnostic, Model, Origin, OriginFile, Reading, Sources};

impl Spec {
    /// `None` for the model language.
    pub fn format(&self) -> Option<Format> {
        Format::of(self.path(), self.text())
    }

    pub fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        sources.add(&self.path().to_string_lossy(), self.text());
        sources
    }

    /// The file's own graph.
    pub fn automaton(&self, format: Format, reading: &Reading) -> Result<Automaton, Errors> {
        self.placed(format.parse(self.text(), reading))
    }

    /// It has no origin.
    pub fn model_of(&self, automaton: &Automaton, reading: &Reading) -> Result<Model, Errors> {
        Ok(Model { sources: self.sources(), ..self.placed(import::model(automaton, self.path(), reading))? })
    }

    pub fn placed<T>(&self, parsed: Parsed<T>) -> Result<T, Errors> {
        parsed.map_err(|error| Errors { sources: self.sources(), diagnostics: vec![*error] })
    }
}

pub fn compile(spec: &Spec, format: Format, overrides: &Overrides) -> Result<Model, Errors> {
    let Overrides { constants, weights, waivers, is_strict, reading, .. } = overrides.clone();
    let automaton = spec.automaton(format, &reading)?;
    spec.placed(automaton.require_options())?;
    let mut model = spec.model_of(&automaton, &reading)?;
    let unknown = constants
        .iter()
        .map(|(name, _)| ("constant", name))
        .chain(waivers.iter().map(|it| ("deviation", it)));
    let mut diagnostics: Vec<_> =
        unknown.map(|(what, name)| Diagnostic::error(format!("the model has no {what} `{name}`"))).collect();
    diagnostics.extend(
        weights
            .iter()
            .filter_map(|(tag, weight)| lower::set_weight(&mut model.tags, tag, *weight).err().map(|it| *it)),
    );
    if !diagnostics.is_empty() {
        return Err(Errors { sources: model.sources, diagnostics });
    }
    let files =
        vec![OriginFile { path: spec.path().to_string_lossy().into_owned(), text: spec.text().to_owned() }];
    model.origin = Origin { files, weights, is_strict, reading, ..Origin::default() };
    Ok(model)
}

/// The model language has its own words for all that the options of a [`Reading`] say.
pub fn reject_options(reading: &Reading) -> Option<Diagnostic> {
    let others = [
        ("--reset", reading.reset.is_some()),
        ("--keep-marks", reading.keeps_marks),
        ("--time-unit", reading.time_unit.is_some()),
    ];
    let (option, _) = others
        .into_iter()
        .chain(reading.lists().map(|(name, list)| (name, !list.is_empty())))
        .find(|it| it.1)?;
    let error = Diagnostic::error(format!("`{option}` is only for DOT and `.aut` models"));
    Some(if reading.reset.is_some() {
        error.help("name the inputs in the model, as in `reset { Abort; }`")
    } else {
        error
    })
}
