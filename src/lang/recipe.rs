//! A model in a form that can be stored, and compiled again without its files.

use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Errors, Overrides, Spec};
use crate::model::{Model, Origin};
use crate::time::Nanos;

/// All that a graph is built from, except the values of secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(rename = "quiescence_ns")]
    pub quiescence: Nanos,
}

impl Recipe {
    pub fn of(model: &Model, quiescence: Nanos) -> Self {
        Self { origin: model.origin.clone(), quiescence }
    }

    /// Reads no file. Secrets have stand-ins, so if [`Self::lacks_secrets`], the model serves to show messages
    /// and states but not to test.
    pub fn compile(&self) -> Result<Model, Errors> {
        let mut model = self.compile_given(&Overrides::default())?;
        model.origin = self.origin.clone();
        Ok(model)
    }

    /// The same with some of the options changed.
    pub fn compile_given(&self, given: &Overrides) -> Result<Model, Errors> {
        let mut specs = self.origin.files.iter().map(|file| Spec::from_text(&file.path, &file.text));
        let main = specs.next().unwrap_or_else(|| Spec::from_text("model.tick", ""));
        let mut used: Vec<Spec> = specs.collect();
        // A path that is not listed is another name for a file that is.
        let mut find =
            |path: &Path| Some(Ok(used.swap_remove(used.iter().position(|it| it.path() == path)?)));
        let world =
            super::World { overrides: &self.overrides(given), codecs: &[], stand_ins: &self.origin.outside };
        let mut model = super::compile_with(&main, world, &mut find)?;
        let Origin { files, secrets_from, outside, .. } = self.origin.clone();
        model.origin = Origin { files, secrets_from, outside, ..std::mem::take(&mut model.origin) };
        Ok(model)
    }

    pub fn lacks_secrets(&self) -> bool {
        self.origin.secrets_from.is_some() || !self.origin.withheld_constants.is_empty()
    }

    /// The stored options, with those in `given` added or in the place of their namesakes.
    pub fn overrides(&self, given: &Overrides) -> Overrides {
        let (Origin { mut constants, weights, waivers, is_strict, completes_inputs, reading, .. }, given) =
            (self.origin.clone(), given.clone());
        constants.retain(|(name, _)| given.constants.iter().all(|(it, _)| it != name));
        Overrides {
            constants: [constants, given.constants].concat(),
            weights: [weights, given.weights].concat(),
            waivers: [waivers, given.waivers].concat(),
            is_strict: is_strict || given.is_strict,
            completes_inputs: completes_inputs || given.completes_inputs,
            reading: given.reading.or(reading),
        }
    }

    /// Sixteen hexadecimal digits that tell models apart. Paths, line ends and the order of options do not count.
    pub fn hash(&self) -> String {
        let Origin { files, constants, weights, completes_inputs, reading, .. } = &self.origin;
        let texts: Vec<String> = files.iter().map(|file| file.text.replace("\r\n", "\n")).collect();
        let constants: std::collections::BTreeMap<_, _> = constants.iter().cloned().collect();
        let weights: std::collections::BTreeMap<_, _> = weights.iter().cloned().collect();
        let mut digest = Sha256::new_with_prefix(
            serde_json::json!([texts, constants, weights, self.quiescence]).to_string(),
        );
        if !reading.is_default() {
            digest.update(serde_json::json!(reading).to_string());
        }
        if *completes_inputs {
            digest.update("completed");
        }
        let digest = digest.finalize();
        hex::encode(&digest[..8])
    }
}
