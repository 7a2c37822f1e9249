//! `deltick report`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::args::ModelArgs;
use super::output::{failed_to, tell, write_out};
use crate::explorer::Graph;
use crate::jobs::{Error, list_suite};
use crate::report::stored::{self, RESULT};
use crate::report::{Diagram, Subject, inert, one_line};
use crate::suite;
use crate::trace;

#[derive(Debug, Args)]
#[command(mut_arg("spec", |it| it.value_name("SOURCE").help("What a job or a campaign wrote with --out, a trace, a suite or a model")))]
pub struct ReportArgs {
    #[command(flatten)]
    source: ModelArgs,
    /// A file to write, in the format of its ending, or a folder; may be repeated. `-` is standard output [default: report.html beside a result, and standard output with --format]
    #[arg(long, short, value_name = "FILE")]
    out: Vec<PathBuf>,
    /// The format, whatever the ending
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    /// One page that works offline
    Html,
    /// JUnit XML, for a CI server
    Junit,
    /// The model for Graphviz
    Dot,
    /// The model as a picture
    Svg,
}

const ENDINGS: [(&str, Format); 6] = [
    ("html", Format::Html),
    ("htm", Format::Html),
    ("xml", Format::Junit),
    ("dot", Format::Dot),
    ("gv", Format::Dot),
    ("svg", Format::Svg),
];

pub fn report(args: &ReportArgs) -> Result<u8, Error> {
    let subject = read(&args.source)?;
    let by_default =
        [if args.format.is_some() { "-".into() } else { usual_place(&args.source.spec, &subject) }];
    let places = if args.out.is_empty() { &by_default } else { &args.out[..] };
    // Nothing is written unless all can be.
    let render = |place: &PathBuf| {
        let (path, format) = destination(place, args)?;
        Ok((path, render(&subject, format)?))
    };
    for (path, text) in places.iter().map(render).collect::<Result<Vec<_>, Error>>()? {
        if path == Path::new("-") {
            write_out(&text)?;
            continue;
        }
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        made.and_then(|()| std::fs::write(&path, text)).map_err(Error::writing(&path))?;
        tell(format!("Wrote {}", one_line(&path.to_string_lossy())));
    }
    Ok(0)
}

fn read(source: &ModelArgs) -> Result<Subject, Error> {
    let (path, mut start) = (&source.spec, Vec::new());
    if path.is_file() {
        let read = std::fs::File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
        read.map_err(failed_to(format!("read {}", path.display())))?;
    }
    let ends_in = |ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    let is_json = ends_in("json")
        || String::from_utf8_lossy(&start).trim_start_matches(['\u{feff}', ' ', '\r', '\n']).starts_with('{');
    let subject = if is_json || path.join(RESULT).exists() {
        Subject::result(path).map_err(Error::Usage)?
    } else if ends_in("trace") || trace::is_trace(&start) {
        Subject::trace(path).map_err(|error| Error::Usage(error.to_string()))?
    } else if suite::Reader::is_suite(path) {
        let reader = suite::Reader::open(path)?;
        let graph = Graph::new(reader.head.recipe.compile()?, reader.head.recipe.quiescence);
        Subject::Suite(list_suite(&graph, reader)?, graph.model)
    } else {
        return match source.load() {
            Err(Error::Usage(_)) if path.is_dir() => Err(Error::Usage(format!(
                "{} holds no {RESULT} and no model.tick; give the job `--out DIR`",
                path.display()
            ))),
            other => other.map(|graph| Subject::Model(graph.model)),
        };
    };
    if !source.define.is_empty() || !source.weight.is_empty() {
        return Err(Error::Usage("`-D` and `--weight` are for a model; a result has its own".to_owned()));
    }
    Ok(subject)
}

fn usual_place(source: &Path, subject: &Subject) -> PathBuf {
    match subject {
        Subject::Job(..) | Subject::Campaign(..) if source.is_dir() || source.ends_with(RESULT) => {
            stored::folder_of(source).join("report.html")
        }
        Subject::Model(_) => "model.html".into(),
        _ => source.with_extension("html"),
    }
}

fn destination(place: &Path, args: &ReportArgs) -> Result<(PathBuf, Format), Error> {
    let ending = place.extension().map(|it| it.to_string_lossy().to_lowercase());
    let known = ENDINGS.iter().find(|(it, _)| Some(*it) == ending.as_deref()).map(|(_, format)| *format);
    let format = args.format.or(known).unwrap_or(Format::Html);
    let is_source =
        place.canonicalize().is_ok_and(|it| args.source.spec.canonicalize().is_ok_and(|source| it == source));
    match ending {
        _ if place == Path::new("-") => Ok((place.to_owned(), format)),
        _ if place.is_dir() || ending.is_none() && !place.exists() => {
            let usual = ENDINGS.iter().find(|(_, it)| *it == format).map_or("", |(ending, _)| ending);
            Ok((place.join("report").with_extension(usual), format))
        }
        _ if is_source => Err(Error::Usage(format!("{} is the report's own source", place.display()))),
        _ if args.format.or(known).is_none() => Err(Error::Usage(format!(
            "let {} end in .html, .xml, .dot or .svg, or give `--format`",
            place.display()
        ))),
        _ => Ok((place.to_owned(), format)),
    }
}

fn render(subject: &Subject, format: Format) -> Result<String, Error> {
    Ok(match format {
        Format::Html => subject.to_html(),
        Format::Junit => subject
            .to_junit()
            .ok_or(Error::Usage("a model has no verdict for JUnit; give a result".to_owned()))?,
        Format::Dot => inert(&diagram(subject)?.to_dot()),
        Format::Svg => {
            let diagram = diagram(subject)?.cut_down();
            diagram.note.iter().for_each(tell);
            inert(&diagram.to_svg().svg.into_string()) + "\n"
        }
    })
}

fn diagram(subject: &Subject) -> Result<Diagram, Error> {
    match subject {
        Subject::Model(model) | Subject::Suite(_, model) => Ok(Diagram::new(model, None)),
        Subject::Trace(recording) => Ok(Diagram::new(&recording.header.model.compile()?, None)),
        Subject::Job(job, _) => {
            let summary = job.summary();
            Ok(Diagram::new(&summary.recipe.compile()?, Some((&summary.coverage.counts, &summary.outcomes))))
        }
        Subject::Campaign(..) => Err(Error::Usage(
            "a campaign can have several models; give one of the folders under `runs`".to_owned(),
        )),
    }
}
