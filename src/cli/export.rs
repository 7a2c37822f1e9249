//! `deltick export`

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::again::header_of;
use super::args::ModelArgs;
use super::export_model::export_model;
use super::output::tell;
use crate::capture::write_pcapng;
use crate::import;
use crate::jobs::Error;
use crate::lang::Spec;
use crate::report::one_line;
use crate::trace::{ExportError, Reader, write_json_lines};

#[derive(Debug, Args)]
#[command(mut_arg("spec", |it| it.value_name("FILE").help("A trace, or a model as for `run`")))]
pub struct ExportArgs {
    #[command(flatten)]
    source: ModelArgs,
    /// The file to write [default: standard output]
    #[arg(short, long, visible_alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the ending of the file's name, else jsonl for a trace and dot for a model]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    /// JSON Lines
    Jsonl,
    /// For Wireshark and tshark
    Pcapng,
    /// A model for Graphviz, LearnLib and AALpy
    Dot,
    /// A model for mCRL2, CADP and JTorX
    Aut,
}

pub fn export(args: &ExportArgs) -> Result<u8, Error> {
    let (path, output) = (&args.source.spec, args.output.as_deref());
    let is_model = || {
        Spec::find(path)
            .is_ok_and(|it| it.format().is_some() || it.path().extension().is_some_and(|it| it == "tick"))
    };
    let model_format = match args.format {
        Some(Format::Dot) => Some(import::Format::Dot),
        Some(Format::Aut) => Some(import::Format::Aut),
        Some(Format::Jsonl | Format::Pcapng) => None,
        None => {
            output.and_then(import::Format::by_name).or_else(|| is_model().then_some(import::Format::Dot))
        }
    };
    if let Some(path) = output.filter(|it| it.is_file() && Reader::open(it).is_ok()) {
        return Err(Error::Usage(format!("{} is a trace, which this would overwrite", path.display())));
    }
    match model_format {
        Some(format) => export_model(&args.source, format, output).map(|()| 0),
        None => export_trace(args),
    }
}

fn export_trace(args: &ExportArgs) -> Result<u8, Error> {
    let model = header_of(&args.source.spec)?.model.compile()?;
    let mut reader = Reader::open(&args.source.spec)?;
    let ending = args.output.as_ref().and_then(|path| path.extension()).map(|it| it.to_ascii_lowercase());
    let by_name =
        if ending.is_some_and(|it| it == "pcapng" || it == "pcap") { Format::Pcapng } else { Format::Jsonl };
    let format = args.format.unwrap_or(by_name);
    let out: Box<dyn Write> = match &args.output {
        Some(path) => Box::new(std::fs::File::create(path).map_err(Error::writing(path))?),
        None if format == Format::Pcapng && io::stdout().is_terminal() => {
            return Err(Error::Usage(
                "pcapng is not text; name a file with `-o`, or pipe it to `tshark -r -`".to_owned(),
            ));
        }
        None => Box::new(io::stdout().lock()),
    };
    let mut out = BufWriter::new(out);
    let written = match format {
        Format::Pcapng => write_pcapng(&mut reader, &model, &mut out),
        _ => write_json_lines(&mut reader, &model, &mut out),
    };
    match written.and_then(|()| Ok(out.flush()?)) {
        Err(ExportError::Reading(error)) => return Err(error.into()),
        // A reader such as `head` may leave early.
        Err(ExportError::Writing(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            return Err(Error::writing(args.output.as_deref().unwrap_or("standard output".as_ref()))(error));
        }
        _ => reader.cut.iter().for_each(|cut| tell(format!("note: {}", one_line(cut)))),
    }
    Ok(0)
}
