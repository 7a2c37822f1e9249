//! What a model was compiled from, with the values of its secrets taken out.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Reading;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The main file first.
    pub files: Vec<OriginFile>,
    /// A constant's name, and the value that the user gave it.
    pub constants: Vec<(String, String)>,
    pub weights: Vec<(String, f64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_strict: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub completes_inputs: bool,
    #[serde(default, skip_serializing_if = "Reading::is_default")]
    pub reading: Reading,
    /// Where the main file lay, if `files` hold stand-ins in the place of secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secrets_from: Option<PathBuf>,
    /// Those of `constants` whose value is a stand-in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld_constants: Vec<String>,
    /// What the model took from the environment and from data files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<Outside>,
}

/// Enough to make a stand-in that compiles.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outside {
    /// `env NAME`, `file PATH` or `table NAME`.
    pub name: String,
    /// In bytes, or in rows.
    pub length: usize,
    /// How many of the bytes are white space.
    pub blanks: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OriginFile {
    pub path: String,
    pub text: String,
}
