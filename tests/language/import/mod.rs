//! DOT and `.aut` files: reading them, writing them, and comparing models.

mod conforms;
mod dialects;
mod export;
mod refusals;

use deltick::import::{DEFAULT_TIME_UNIT, Format};
use deltick::lang::{self, Errors, Overrides, Spec};
use deltick::model::{Model, Reading};

fn import(text: &str, reading: Reading) -> Result<Model, Errors> {
    lang::compile(&Spec::from_text("model.dot", text), &Overrides { reading, ..Overrides::default() })
}

fn list(items: &[&str]) -> Vec<String> {
    items.iter().map(|&it| it.to_owned()).collect()
}

#[track_caller]
fn converted(text: &str, reading: &Reading, format: Format) -> String {
    let spec = Spec::from_text("model.dot", text);
    let automaton =
        spec.automaton(spec.format().unwrap(), reading).unwrap_or_else(|errors| panic!("{errors}"));
    format.text(&automaton, DEFAULT_TIME_UNIT)
}
