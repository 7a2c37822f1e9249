//! `deltick export`, of a model.

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::args::ModelArgs;
use super::output::{tell, write_out};
use crate::import::{Automaton, DEFAULT_TIME_UNIT, Format};
use crate::jobs::Error;
use crate::lang::{Errors, Spec};
use crate::model::Reading;
use crate::report::one_line;
use crate::unfold;

pub fn export_model(args: &ModelArgs, format: Format, output: Option<&Path>) -> Result<(), Error> {
    let spec = Spec::find(&args.spec).map_err(Error::Usage)?;
    let reading = Reading { keeps_marks: false, ..args.reading.reading() };
    let text =
        format.text(&automaton(args, &spec, &reading)?, reading.time_unit.unwrap_or(DEFAULT_TIME_UNIT));
    let Some(path) = output.filter(|it| *it != Path::new("-")) else { return write_out(&text) };
    if path.canonicalize().is_ok_and(|it| spec.path().canonicalize().is_ok_and(|source| it == source)) {
        return Err(Error::Usage(format!("{} is the model, which this would overwrite", path.display())));
    }
    let packed = || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(text.as_bytes()).and_then(|()| std::fs::write(path, encoder.finish()?))
    };
    let is_packed = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
    if is_packed { packed() } else { std::fs::write(path, &text) }.map_err(Error::writing(path))?;
    tell(format!("Wrote {}", one_line(&path.to_string_lossy())));
    Ok(())
}

/// An imported model keeps its own graph.
fn automaton(args: &ModelArgs, spec: &Spec, reading: &Reading) -> Result<Automaton, Error> {
    let Some(format) = spec.format() else {
        let graph = args.load()?;
        let placed =
            |error: Box<_>| Errors { sources: graph.model.sources.clone(), diagnostics: vec![*error] }.into();
        return unfold::automaton(&graph).map_err(placed);
    };
    let automaton = spec.automaton(format, reading)?;
    spec.placed(automaton.require_options())?;
    // Labels without directions are written as they stand, which would not do beside others that have them.
    if automaton.has_marks || automaton.inputs.count() > 0 {
        spec.placed(automaton.require_directions())?;
    }
    Ok(automaton)
}
