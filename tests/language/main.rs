//! The model language, from text to behaviour.

mod case_studies;
mod damage;
mod data;
mod diagnostics;
mod expressions;
mod files;
mod forms;
mod handlers;
mod import;
mod layouts;
mod limits;
mod lints;
mod machines;
mod manual;
mod mealy;
mod observers;
mod paths;
mod player;
mod ports;
mod recipes;
mod rooms;
#[path = "../common/shared.rs"]
mod shared;
mod space;
#[path = "../common/systems.rs"]
mod systems;
mod transport;
mod verify;

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::lang::{self, Errors, Overrides, Spec};
use deltick::model::Model;
use deltick::report::Check;
use deltick::time::Nanos;

fn compile(text: &str) -> Result<Model, Errors> {
    lang::compile(&Spec::from_text("model.tick", text), &Overrides::default())
}

#[track_caller]
fn model(text: &str) -> Model {
    compile(text).unwrap_or_else(|errors| panic!("{errors}"))
}

#[track_caller]
fn graph(text: &str) -> Graph {
    Graph::new(model(text), DEFAULT_QUIESCENCE)
}

#[track_caller]
fn check(text: &str) -> Check {
    Check::new(&graph(text), Nanos::millis(1))
}

/// Each error's message, with its help after a dash.
#[track_caller]
fn errors(text: &str) -> Vec<String> {
    let Err(errors) = compile(text) else { panic!("this compiled: {text:.400}") };
    let lines = errors.diagnostics.into_iter().map(|it| match it.help {
        Some(help) => format!("{} - {help}", it.message),
        None => it.message,
    });
    lines.collect()
}

fn without_colours(text: impl ToString) -> String {
    anstream::adapter::strip_str(&text.to_string()).to_string()
}

/// A model whose one handler runs `body`.
fn with_body(declarations: &str, members: &str, body: &str) -> String {
    format!(
        "{declarations}\ninput Go(n: u8);\noutput Out(v: i64);\n\
         machine M {{ {members} state Ready {{ on Go(n) {{ {body} }} }} }}"
    )
}
