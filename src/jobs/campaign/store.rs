//! A campaign's folder. Files appear whole or not at all, so it can be read after a crash at any moment.
//!
//! `result.json` lists the runs, and `runs/NAME` holds what one run wrote, with its `record.json` and `log.txt`.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::fingerprint;
use super::grammar::SOAK;
use super::place::Lock;
use crate::jobs::Error;
use crate::report::SoakResult;
use crate::report::campaign::{Campaign, Record, Status};
use crate::report::stored::{self, RESULT};

const RECORD: &str = "record.json";
const RUNS: &str = "runs";
const LONGEST_NAME: usize = 60;

pub struct Store {
    pub folder: PathBuf,
    _lock: Lock,
}

impl Store {
    /// Refuses a folder that is in use, or holds the result of something else.
    pub fn open(folder: &Path, campaign: &str) -> Result<Self, Error> {
        let refuse = |why: String| Error::Usage(format!("{} {why}", folder.display()));
        let lock =
            std::fs::create_dir_all(folder.join(RUNS)).and_then(|()| Lock::files([folder.join(".lock")]));
        let lock = lock.map_err(Error::writing(folder))?.ok_or_else(|| {
            refuse("is in use by another campaign or shard; give each an `--out` of its own".to_owned())
        })?;
        if folder.join(RESULT).exists() {
            let earlier =
                Campaign::read(folder).map_err(|why| Error::Usage(why + "; give another `--out`"))?;
            if earlier.name != campaign {
                return Err(refuse(format!("holds the campaign `{}`; give another `--out`", earlier.name)));
            }
        }
        Ok(Self { folder: folder.to_owned(), _lock: lock })
    }

    /// The runs that passed or failed, by [`identity`]. Others are worth another try.
    pub fn settled(&self) -> HashMap<String, Record> {
        let folders = self.folder.join(RUNS).read_dir().into_iter().flatten().flatten();
        let records = folders.filter_map(|it| stored::read::<Record>(&it.path().join(RECORD)).ok());
        let settled = records.filter(|it| it.status >= Status::Pass && !self.has_unfinished_soak(it));
        settled.map(|record| (identity(&record), record)).collect()
    }

    /// A run's folder, from the campaign's. Another model, device or version gives another folder, so what was found
    /// before a change stays.
    pub fn room(record: &Record) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
        let name: String = record.name.chars().map(plain).take(LONGEST_NAME).collect();
        format!("{RUNS}/{}-{}", name.trim_matches(['-', '.']), &identity(record)[..8])
    }

    /// Whether a soak was stopped midway, so that it can go on with what it has found.
    pub fn has_unfinished_soak(&self, record: &Record) -> bool {
        let soak = || stored::read::<SoakResult>(&self.folder.join(Self::room(record)));
        record.arguments.first().is_some_and(|job| job == SOAK)
            && soak().is_ok_and(|it| !it.is_complete && it.summary.outputs > 0)
    }

    /// Makes the run's folder an empty one.
    pub fn make_room(&self, record: &Record) -> io::Result<String> {
        let relative = Self::room(record);
        let path = self.folder.join(&relative);
        if path.exists() {
            std::fs::remove_dir_all(&path)?;
        }
        std::fs::create_dir(path).map(|()| relative)
    }

    pub fn save_record(&self, record: &Record) -> io::Result<()> {
        record
            .folder
            .iter()
            .try_for_each(|folder| stored::save(&self.folder.join(folder).join(RECORD), record))
    }

    pub fn save(&self, campaign: &Campaign) -> Result<(), Error> {
        stored::save(&self.folder.join(RESULT), campaign).map_err(Error::writing(&self.folder))
    }
}

/// All that must be the same for an earlier result to stand for a run.
pub fn identity(record: &Record) -> String {
    fingerprint(&(&record.fingerprint, &record.links, &record.device_version, &record.tool_version))
}
