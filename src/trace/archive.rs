//! Writes a job's traces while it runs, on a thread beside the hot loop.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Error, Header, Kit, Masker, Trace, Writer};
use crate::driver::{Incident, Recorder};
use crate::journal::Decoder;
use crate::judge::Kind;
use crate::link::Route;
use crate::model::{Diagnostic, Span};

/// The name of the link when there is none.
pub const SIMULATOR: &str = "the built-in simulator";
/// How many failures of one kind at one place get a trace.
pub const TRACES_PER_GROUP: usize = 3;
/// A disk that is this many pages behind holds up the loop, which counts as a pause and loses nothing.
const BACKLOG: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Recording {
    /// No traces
    None,
    /// A trace for each failure
    #[default]
    Failures,
    /// Also one of every event
    Full,
}

/// Where the traces of one job go. It may span many runs.
#[derive(Debug)]
pub struct Archive {
    pub recording: Recording,
    shelf: Mutex<Shelf>,
}

#[derive(Debug, Default)]
struct Shelf {
    folder: Option<PathBuf>,
    groups: HashMap<(Kind, Option<Span>), Vec<PathBuf>>,
    full: Vec<PathBuf>,
    troubles: Vec<String>,
}

enum Work {
    Events(Vec<u8>),
    Failure(Box<Incident>, PathBuf),
    NewRun,
}

/// The hot thread's end.
pub struct Clerk<'a> {
    archive: &'a Archive,
    work: SyncSender<Work>,
    spare: Receiver<Vec<u8>>,
}

impl Archive {
    /// Without a folder, a new one is made among the system's temporary files when it is first needed.
    pub fn new(folder: Option<PathBuf>, recording: Recording) -> Self {
        Self { recording, shelf: Mutex::new(Shelf { folder, ..Shelf::default() }) }
    }

    /// The traces of whole runs.
    pub fn full_traces(&self) -> Vec<PathBuf> {
        self.shelf().full.clone()
    }

    /// Why some trace could not be written. That never changes a verdict.
    pub fn troubles(&self) -> Vec<String> {
        self.shelf().troubles.clone()
    }

    /// Makes an empty file `STEM-N.trace`, with the first N that overwrites nothing.
    pub fn reserve(&self, stem: &str) -> Result<PathBuf, Error> {
        let mut shelf = self.shelf();
        let folder = match &mut shelf.folder {
            Some(folder) => folder,
            none => {
                let made = tempfile::Builder::new().prefix("deltick-").tempdir();
                none.insert(made.map_err(Error::at(&std::env::temp_dir()))?.keep())
            }
        };
        let mut number = 0;
        loop {
            number += 1;
            let path = folder.join(format!("{stem}-{number}.trace"));
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => return made.map_err(Error::at(&path)).map(|_| path),
            }
        }
    }

    /// Gives `job` the recorder for its drivers, and returns once all traces are written.
    pub fn attend<T>(&self, kit: Kit<'_>, header: &Header, job: impl FnOnce(&RefCell<Clerk<'_>>) -> T) -> T {
        let ((work, waiting), (give_back, spare)) =
            (mpsc::sync_channel(BACKLOG), mpsc::sync_channel(BACKLOG));
        std::thread::scope(|scope| {
            scope.spawn(move || self.write_all(kit, header, &waiting, &give_back));
            job(&RefCell::new(Clerk { archive: self, work, spare }))
        })
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn noting<T>(&self, result: Result<T, Error>) -> Option<T> {
        let note = |error| {
            let (mut shelf, trouble) = (self.shelf(), format!("cannot write the trace {error}"));
            if shelf.troubles.len() < TRACES_PER_GROUP && !shelf.troubles.contains(&trouble) {
                shelf.troubles.push(trouble);
            }
        };
        result.map_err(note).ok()
    }

    fn write_all(
        &self,
        kit: Kit<'_>,
        header: &Header,
        waiting: &Receiver<Work>,
        spare: &SyncSender<Vec<u8>>,
    ) {
        // `Some(None)` once the file has failed.
        let mut full: Option<Option<Full<'_>>> = None;
        let finish =
            |full: Option<Option<Full<'_>>>| full.flatten().map(|it| self.noting(it.writer.finish()));
        for work in waiting {
            match work {
                Work::Events(bytes) => {
                    let file = full.get_or_insert_with(|| self.noting(self.begin_full(kit, header)));
                    file.take_if(|file| self.noting(file.add(&bytes)).is_none());
                    let _ = spare.try_send(bytes);
                }
                Work::Failure(incident, path) => {
                    let trace = Trace::of(&incident, kit, header);
                    self.noting(trace.write(&path));
                    if let Some(Some(file)) = &mut full {
                        self.noting(file.writer.failure(&trace.failures[0]));
                    }
                }
                Work::NewRun => _ = finish(full.take()),
            }
        }
        finish(full);
    }

    fn begin_full<'g>(&self, kit: Kit<'g>, header: &Header) -> Result<Full<'g>, Error> {
        let path = self.reserve("run")?;
        let writer = Writer::create(&path, header)?;
        self.shelf().full.push(path);
        Ok(Full { writer, masking: Masker::new(kit, header).map(|masker| (masker, Decoder::default())) })
    }
}

struct Full<'g> {
    writer: Writer,
    masking: Option<(Masker<'g>, Decoder)>,
}

impl Full<'_> {
    fn add(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        let Some((masker, decoder)) = &mut self.masking else { return self.writer.encoded(bytes) };
        while let Some(event) = decoder.read(&mut bytes) {
            masker.mask(&event, |event| self.writer.event(event))?;
        }
        self.writer.flush()
    }
}

impl Recorder for Clerk<'_> {
    fn begin(&mut self) {
        let _ = self.work.send(Work::NewRun);
    }

    fn events(&mut self, bytes: &[u8]) {
        if self.archive.recording == Recording::Full && !bytes.is_empty() {
            let mut page = self.spare.try_recv().unwrap_or_default();
            bytes.clone_into(&mut page);
            let _ = self.work.send(Work::Events(page));
        }
    }

    fn failed(&mut self, kind: Kind, report: &Diagnostic, capture: &dyn Fn() -> Incident) -> Option<PathBuf> {
        let group = (kind, report.span());
        if let Some(traces) =
            self.archive.shelf().groups.get(&group).filter(|it| it.len() >= TRACES_PER_GROUP)
        {
            return traces.first().cloned();
        }
        let path = self.archive.noting(self.archive.reserve("failure"))?;
        self.archive.shelf().groups.entry(group).or_default().push(path.clone());
        self.work.send(Work::Failure(Box::new(capture()), path.clone())).ok().map(|()| path)
    }
}

/// The command that sends a trace's inputs again.
pub fn replay_command(trace: &Path, link: &str, is_virtual: bool, withheld: &[String]) -> String {
    let is_simulated = link == SIMULATOR;
    let mut words = vec!["deltick".to_owned(), "replay".to_owned()];
    let is_like_an_option = trace.to_string_lossy().starts_with('-');
    words
        .push(Path::new(if is_like_an_option { "." } else { "" }).join(trace).to_string_lossy().into_owned());
    let links = Route::split(link).unwrap_or_else(|| vec!["LINK".to_owned()]);
    words.extend(links.into_iter().flat_map(|link| ["--to".to_owned(), link]).filter(|_| !is_simulated));
    words.extend(is_virtual.then(|| "--virtual".to_owned()));
    words.extend(withheld.iter().flat_map(|name| ["-D".to_owned(), format!("{name}=VALUE")]));
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
