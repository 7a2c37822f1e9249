//! The model to go over a trace with: its own, with its secrets fetched again, or another.

use std::path::{Path, PathBuf};

use super::Error;
use crate::explorer::Graph;
use crate::lang::{self, Overrides, Recipe, Spec};
use crate::model::Model;
use crate::time::Nanos;

/// What the user changes.
#[derive(Clone, Debug, Default)]
pub struct Remodel {
    pub spec: Option<PathBuf>,
    pub given: Overrides,
    pub quiescence: Option<Nanos>,
}

impl Remodel {
    /// For sending to a device, which needs the real secrets.
    pub fn to_send(&self, recipe: &Recipe) -> Result<Graph, Error> {
        let is_given = |name: &&String| self.given.constants.iter().any(|(it, _)| it == *name);
        if let Some(name) = recipe.origin.withheld_constants.iter().find(|name| !is_given(name)) {
            return Err(Error::Usage(format!(
                "`{name}` is secret, so the trace does not hold it; give it again with `-D {name}=VALUE`"
            )));
        }
        self.model(recipe).map(|model| self.graph(model, recipe))
    }

    /// For judging, where the stand-ins of secret constants will do.
    pub fn to_judge(&self, recipe: &Recipe) -> Result<Graph, Error> {
        let model = match self.model(recipe) {
            Err(Error::Usage(_)) if self.spec.is_none() && recipe.origin.outside.is_empty() => {
                recipe.compile_given(&self.given)?
            }
            other => other?,
        };
        Ok(self.graph(model, recipe))
    }

    fn graph(&self, model: Model, recipe: &Recipe) -> Graph {
        Graph::new(model, self.quiescence.unwrap_or(recipe.quiescence))
    }

    fn model(&self, recipe: &Recipe) -> Result<Model, Error> {
        let overrides = recipe.overrides(&self.given);
        if let Some(spec) = &self.spec {
            return self.other_model(&Spec::find(spec).map_err(Error::Usage)?, overrides);
        }
        let Some(path) = &recipe.origin.secrets_from else {
            return Ok(recipe.compile_given(&self.given)?);
        };
        let unusable = |why: &str| {
            let path = path.display();
            Error::Usage(format!(
                "the trace leaves out secrets or data that come with the model {path}, which {why}; name the model with `--model`"
            ))
        };
        let built_in = || Spec::find(Path::new(path.file_stem().unwrap_or_default()));
        let spec = Spec::find(path).or_else(|_| built_in()).map_err(|_| unusable("cannot be read"))?;
        let model = lang::compile(&spec, &overrides)?;
        let texts =
            |it: &crate::model::Origin| it.files.iter().map(|file| file.text.clone()).collect::<Vec<_>>();
        if texts(&model.origin) == texts(&recipe.origin) { Ok(model) } else { Err(unusable("has changed")) }
    }

    /// The recorded constants and waivers hold as far as the other model still has them.
    fn other_model(&self, spec: &Spec, recorded: Overrides) -> Result<Model, Error> {
        if let Ok(model) = lang::compile(spec, &recorded) {
            return Ok(model);
        }
        let reading = if spec.format().is_some() { &recorded.reading } else { &self.given.reading }.clone();
        let Overrides { is_strict, completes_inputs, .. } = recorded;
        let mut kept = Overrides { is_strict, completes_inputs, reading, ..self.given.clone() };
        let mut model = lang::compile(spec, &kept)?;
        let mut keep_if_known = |add: &dyn Fn(&mut Overrides)| {
            let mut more = kept.clone();
            add(&mut more);
            if let Ok(with_it) = lang::compile(spec, &more) {
                (model, kept) = (with_it, more);
            }
        };
        for constant in recorded.constants.iter().filter(|it| !self.given.constants.contains(it)) {
            keep_if_known(&|it| it.constants.push(constant.clone()));
        }
        recorded.waivers.iter().for_each(|waiver| keep_if_known(&|it| it.waivers.push(waiver.clone())));
        Ok(model)
    }
}
