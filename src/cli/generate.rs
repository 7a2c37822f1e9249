//! `deltick gen`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::args::ModelArgs;
use super::output::tell;
use crate::explorer::Graph;
use crate::generate::{self, Generated, Request};
use crate::jobs::Error;
use crate::lang;
use crate::suite::{Format, ttcn};

#[derive(Debug, Args)]
pub struct GenArgs {
    #[command(flatten)]
    model: ModelArgs,
    /// Write the suite to FILE [default: standard output]
    #[arg(short, long, visible_alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,
    /// The form of the suite [default: by the ending of FILE, else suite]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    request: Request,
}

pub fn generate(args: &GenArgs) -> Result<u8, Error> {
    let graph = args.model.load()?;
    let path = args.output.as_deref().filter(|it| *it != Path::new("-"));
    let format = args.format.or(path.and_then(Format::of_file)).unwrap_or_default();
    // A module has files beside it, so a folder is a natural thing to name.
    let in_folder = path
        .filter(|it| format == Format::Ttcn3 && (it.is_dir() || it.extension().is_none() && !it.exists()));
    in_folder
        .iter()
        .try_for_each(|folder| std::fs::create_dir_all(folder).map_err(Error::writing(folder)))?;
    let module = in_folder.map(|folder| folder.join(ttcn::module_name(&graph.model) + ".ttcn"));
    let generated = match module.as_deref().or(path) {
        None => write(&graph, args, format, io::stdout().lock())?,
        Some(path) if path.canonicalize().is_ok_and(|it| args.model.spec.canonicalize().ok() == Some(it)) => {
            return Err(Error::Usage(format!("{} is the model itself", path.display())));
        }
        Some(path) if path.exists() && !path.is_file() => {
            write(&graph, args, format, std::fs::File::create(path).map_err(Error::writing(path))?)?
        }
        // What was there stays until the new suite is whole.
        Some(path) => {
            let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
            let draft = tempfile::Builder::new().make_in(folder, |it| std::fs::File::create_new(it));
            let draft = draft.map_err(Error::writing(path))?;
            let generated = write(&graph, args, format, draft.as_file())?;
            draft.persist(path).map_err(|it| Error::writing(path)(it.error))?;
            if format == Format::Ttcn3 {
                write_support(&graph, folder, path)?;
            }
            generated
        }
    };
    generated.iter().for_each(tell);
    Ok(0)
}

/// A configuration that is there already names the user's device, and stays.
fn write_support(graph: &Graph, folder: &Path, module: &Path) -> Result<(), Error> {
    let own = Some((module.with_extension("cfg"), ttcn::configuration(&graph.model)))
        .filter(|(path, _)| !path.exists());
    let mut files =
        ttcn::SUPPORT.into_iter().map(|(name, text)| (folder.join(name), text.to_owned())).chain(own);
    files.try_for_each(|(path, text)| std::fs::write(&path, text).map_err(Error::writing(&path)))
}

/// `None` if a reader such as `head` has left early.
fn write(graph: &Graph, args: &GenArgs, format: Format, out: impl Write) -> Result<Option<Generated>, Error> {
    match generate::write(graph, &args.request, &mut *format.writer(graph, out)) {
        Ok(generated) => Ok(Some(generated)),
        Err(generate::Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(None),
        Err(generate::Error::Fault(fault)) => {
            Err(lang::Errors { sources: graph.model.sources.clone(), diagnostics: vec![fault.diagnostic()] }
                .into())
        }
        Err(error) => Err(Error::Usage(error.to_string())),
    }
}
