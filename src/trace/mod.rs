//! Traces: what happened in a run, in a file that needs no other.

mod archive;
mod clue;
mod excerpt;
mod export;
mod file;
mod follow;
mod mask;
mod record;

use std::path::{Path, PathBuf};

pub use archive::{Archive, Recording, SIMULATOR, TRACES_PER_GROUP, replay_command};
pub use clue::show;
pub use export::{ExportError, write_json_lines};
pub use file::{Reader, VERSION, Writer, is_trace};
pub use follow::{Follower, Kit};
pub use mask::{Masker, Restorer, with_bytes};
pub use record::{Expected, Failure, Header, Line};

use crate::journal::Events;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    pub path: PathBuf,
    pub cause: std::io::Error,
}

impl Error {
    pub fn at(path: &Path) -> impl Fn(std::io::Error) -> Self {
        |cause| Self { path: path.to_owned(), cause }
    }
}

/// A whole trace in memory. [`Reader`] goes through one of any length.
#[derive(Clone, Debug)]
pub struct Trace {
    pub header: Header,
    pub failures: Vec<Failure>,
    pub events: Events,
    /// Why the file ended before its end, if it did.
    pub cut: Option<String>,
}

impl Trace {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (mut reader, mut events) = (Reader::open(path)?, Events::default());
        while reader.next_events(|event| events.push(&event))? {}
        Ok(Self { header: reader.header, failures: reader.failures, events, cut: reader.cut })
    }

    /// The failures come first, so that a file which is cut short still says what it is about.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let mut writer = Writer::create(path, &self.header)?;
        self.failures.iter().try_for_each(|failure| writer.failure(failure))?;
        self.events.iter().try_for_each(|event| writer.event(&event))?;
        writer.finish()
    }
}
