//! The model language: `.tick` text to a checked [`Model`], or every error found on the way.

mod ast;
mod foreign;
mod literal;
mod load;
mod lower;
mod parse;
mod recipe;
mod rows;
mod secret;
mod token;

use std::fmt;

pub use literal::duration;
pub use load::{BUILT_IN, Spec};
pub use recipe::Recipe;

use self::secret::Secrets;
use crate::model::{Diagnostic, Model, NamedCodec, Origin, Outside, Reading, Severity, Sources};

/// Proof that an error has been recorded, so that callers give up without adding another.
#[derive(Clone, Copy, Debug)]
struct Reported;

/// Compiling stops at this many errors, since each "did you mean" searches all names.
const MOST_ERRORS: usize = 100;

/// What the user sets from outside the model.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// A constant's name, and its value as the model would write it.
    pub constants: Vec<(String, String)>,
    pub weights: Vec<(String, f64)>,
    /// The deviations to accept.
    pub waivers: Vec<String>,
    /// Whether a SHOULD counts as a MUST.
    pub is_strict: bool,
    /// Whether the device must ignore an input wherever the model does not specify it.
    pub completes_inputs: bool,
    /// For a DOT or `.aut` file.
    pub reading: Reading,
}

/// Errors in a model, with the text that they point into.
#[derive(Debug)]
pub struct Errors {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        for diagnostic in self.diagnostics.iter().take(SHOWN) {
            writeln!(f, "{}\n", self.sources.render(diagnostic))?;
        }
        match self.diagnostics.iter().filter(|it| it.severity == Severity::Error).count() {
            1 => write!(f, "the model has 1 error"),
            count if count > SHOWN => write!(f, "the model has more errors than the {SHOWN} shown"),
            count => write!(f, "the model has {count} errors"),
        }
    }
}

impl std::error::Error for Errors {}

pub fn compile(spec: &Spec, overrides: &Overrides) -> Result<Model, Errors> {
    compile_with_codecs(spec, overrides, &[])
}

/// The model can use each of `codecs` by its name, as a form in its layouts.
pub fn compile_with_codecs(
    spec: &Spec,
    overrides: &Overrides,
    codecs: &[NamedCodec],
) -> Result<Model, Errors> {
    compile_with(spec, World { overrides, codecs, stand_ins: &[] }, &mut load::from_disk(spec))
}

/// What a model is given besides its text.
#[derive(Clone, Copy)]
struct World<'a> {
    overrides: &'a Overrides,
    codecs: &'a [NamedCodec],
    /// What is not to be fetched from the environment or the disk.
    stand_ins: &'a [Outside],
}

fn compile_with(spec: &Spec, world: World<'_>, find: &mut load::Find<'_>) -> Result<Model, Errors> {
    let mut model = match spec.format() {
        Some(format) => foreign::compile(spec, format, world.overrides)?,
        None => compile_text(spec, world, find)?,
    };
    if world.overrides.completes_inputs {
        model.complete_inputs();
    }
    Ok(model)
}

fn compile_text(spec: &Spec, world: World<'_>, find: &mut load::Find<'_>) -> Result<Model, Errors> {
    let mut model = Model::default();
    let mut diagnostics = Vec::from_iter(foreign::reject_options(&world.overrides.reading));
    let (items, files) = load::items(spec, find, &mut model.sources, &mut diagnostics);
    // Names that a syntax error swallowed would be reported again as unknown.
    if diagnostics.is_empty() {
        model = lower::model(&items, world, model.sources, &mut diagnostics);
    }
    let Overrides { constants, weights, waivers, is_strict, .. } = world.overrides.clone();
    let secrets_from = std::path::absolute(spec.path()).ok().filter(|_| !model.origin.outside.is_empty());
    model.origin = Origin { files, constants, weights, waivers, is_strict, secrets_from, ..model.origin };
    Secrets::declared(&items, &model.origin).hide(&mut model, &mut diagnostics);
    if diagnostics.is_empty() {
        return Ok(model);
    }
    diagnostics.sort_by(|a, b| (a.span(), &a.message).cmp(&(b.span(), &b.message)));
    // Code under `|` or in a loop is checked more than once.
    diagnostics.dedup_by(|a, b| a.span() == b.span() && (a.span().is_some() || a.message == b.message));
    Err(Errors { sources: model.sources, diagnostics })
}
