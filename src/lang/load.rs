//! Finds a model's files and reads them.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;

use super::ast::Item;
use super::parse;
use crate::import::{self, Format};
use crate::model::{Diagnostic, OriginFile, Sources, did_you_mean};

/// The models that work by name, outside the checkout too.
pub const BUILT_IN: [(&str, &str); 11] = [
    ("card-reader", include_str!("../../specs/card-reader/model.tick")),
    ("coap", include_str!("../../specs/coap/model.tick")),
    ("countdown", include_str!("../../specs/countdown/model.tick")),
    ("conference", include_str!("../../specs/conference/model.tick")),
    ("echo", include_str!("../../specs/echo/model.tick")),
    ("iso8583", include_str!("../../specs/iso8583/model.tick")),
    ("payment-box", include_str!("../../specs/payment-box/model.tick")),
    ("pgm", include_str!("../../specs/pgm/model.tick")),
    ("purse", include_str!("../../specs/purse/model.tick")),
    ("tftp", include_str!("../../specs/tftp/model.tick")),
    ("three-machines", include_str!("../../specs/three-machines/model.tick")),
];

const LARGEST_FILE: u64 = 16 << 20;

/// The main file of a model.
#[derive(Clone, Debug)]
pub struct Spec {
    path: PathBuf,
    text: String,
}

impl Spec {
    /// `use` looks for files beside `path`.
    pub fn from_text(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        let mut text: String = text.into();
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        Self { path: path.into(), text }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Takes a file, a folder that holds `model.tick`, or the name of a built-in model.
    pub fn find(name: &Path) -> Result<Self, String> {
        let path = if name.is_dir() { name.join("model.tick") } else { name.to_owned() };
        let built_in = BUILT_IN.iter().find(|(known, _)| name == Path::new(known));
        // A folder or a program that merely shares the name does not hide the built-in model.
        if let Some((known, text)) = built_in.filter(|_| !name.join("model.tick").exists()) {
            return Ok(Self::from_text(format!("{known}.tick"), *text));
        }
        read(&path).map_err(|error| {
            let mut message = format!("cannot read the model {}: {error}", path.display());
            if error.kind() == io::ErrorKind::NotFound {
                let names = BUILT_IN.map(|(known, _)| known);
                let help = did_you_mean(&name.to_string_lossy(), names);
                message +=
                    &format!("; {}", help.unwrap_or_else(|| format!("built in are {}", names.join(", "))));
            }
            message
        })
    }
}

fn read(path: &Path) -> io::Result<Spec> {
    const GZIP: [u8; 2] = [0x1f, 0x8b];
    let limit = if Format::by_name(path).is_some() { import::LARGEST_FILE } else { LARGEST_FILE };
    let (mut file, mut bytes) = (BufReader::new(std::fs::File::open(path)?), Vec::new());
    let length = match file.fill_buf()?.starts_with(&GZIP) {
        true => MultiGzDecoder::new(file).take(limit + 1).read_to_end(&mut bytes)?,
        false => file.take(limit + 1).read_to_end(&mut bytes)?,
    };
    if length as u64 > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    // PowerShell writes a tool's output as UTF-16.
    if let Some((encoding, _)) =
        Encoding::for_bom(&bytes).filter(|it| it.0 != UTF_8 && Format::by_name(path).is_some())
    {
        return Ok(Spec::from_text(path, encoding.decode(&bytes).0));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&it| it == b'\n').count();
        io::Error::other(format!("line {line} is not valid UTF-8; save the file as UTF-8"))
    })?;
    Ok(Spec::from_text(path, text))
}

/// Gives the file at a path that the model names, or `None` if it has given that file before.
pub(super) type Find<'a> = dyn FnMut(&Path) -> Option<io::Result<Spec>> + 'a;

pub(super) fn from_disk(main: &Spec) -> impl FnMut(&Path) -> Option<io::Result<Spec>> + use<> {
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut seen = HashSet::from([identity(&main.path)]);
    move |path| seen.insert(identity(path)).then(|| read(path))
}

/// The declarations of the main file and of all that it uses, and those files, each once.
pub(super) fn items(
    main: &Spec,
    find: &mut Find<'_>,
    sources: &mut Sources,
    errors: &mut Vec<Diagnostic>,
) -> (Vec<Item>, Vec<OriginFile>) {
    let mut waiting = vec![main.clone()];
    let (mut all, mut files) = (Vec::new(), Vec::new());
    while let Some(spec) = waiting.pop() {
        let file = sources.add(&spec.path.to_string_lossy(), &spec.text);
        for item in parse::file(file, &spec.text, errors) {
            if let Item::Use(name) = &item {
                let path = spec.path.with_file_name("").join(&name.text);
                match find(&path) {
                    Some(Ok(used)) => waiting.push(used),
                    Some(Err(error)) => {
                        errors.push(
                            Diagnostic::error(format!("cannot read {}: {error}", path.display()))
                                .at(name.span),
                        );
                    }
                    None => {}
                }
            }
            all.push(item);
        }
        files.push(OriginFile { path: spec.path.to_string_lossy().into_owned(), text: spec.text });
    }
    (all, files)
}
