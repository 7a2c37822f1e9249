//! Joins the results of shards.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::path::{Path, PathBuf};

use super::store::Store;
use crate::jobs::Error;
use crate::report::campaign::{Campaign, Record, Status};
use crate::report::stored;

/// With `out`, copies the runs' files there, so that it stands alone and the campaign can be resumed in it.
pub fn merge(shards: &[PathBuf], out: Option<&Path>) -> Result<Campaign, Error> {
    let shards = shards.iter().map(|path| Ok((stored::folder_of(path), Campaign::read(path)?)));
    let shards = shards.collect::<Result<Vec<_>, _>>().map_err(Error::Usage)?;
    let (first_folder, first) = shards.first().ok_or(Error::Usage("there is nothing to merge".to_owned()))?;
    if let Some((folder, foreign)) =
        shards.iter().find(|(_, it)| (&it.name, &it.plan) != (&first.name, &first.plan))
    {
        let (one, other) = (first_folder.display(), folder.display());
        return Err(Error::Usage(match foreign.name == first.name {
            true => format!(
                "{one} and {other} were run from different versions of the campaign file or of a model"
            ),
            false => {
                format!("{one} holds the campaign `{}`, but {other} holds `{}`", first.name, foreign.name)
            }
        }));
    }
    let (mut runs, mut overlaps) = (BTreeMap::<usize, (&Path, &Record)>::new(), 0);
    for (folder, record) in
        shards.iter().flat_map(|(folder, it)| it.runs.iter().map(move |run| (*folder, run)))
    {
        match runs.entry(record.number) {
            Entry::Vacant(new) => _ = new.insert((folder, record)),
            Entry::Occupied(mut known) => {
                overlaps += usize::from(known.get().1.status.min(record.status) != Status::NotRun);
                if record.status > known.get().1.status {
                    known.insert((folder, record));
                }
            }
        }
    }
    let store = out.map(|out| Store::open(out, &first.name)).transpose()?;
    let gather = |(from, record): (&Path, &Record)| {
        let mut record = Record { kept: false, ..record.clone() };
        let files = record.files(from).filter(|files| files.is_dir());
        record.folder = match (files, &store) {
            (Some(files), Some(store)) => {
                let copied = copy_run(&files, &mut record, store);
                copied.map_err(Error::writing(&store.folder))?;
                record.folder
            }
            (files, _) => files.map(|files| files.to_string_lossy().into_owned()),
        };
        Ok(record)
    };
    let runs = runs.into_values().map(gather).collect::<Result<_, Error>>()?;
    let mut merged = Campaign::new(&first.name, &first.plan, first.planned, None, runs);
    merged.overlaps = overlaps;
    merged.missing_shards = missing_shards(shards.iter().map(|(_, shard)| shard));
    merged.conclude(shards.iter().map(|(_, shard)| shard.seconds).fold(0.0, f64::max));
    store.iter().try_for_each(|store| store.save(&merged))?;
    Ok(merged)
}

/// Which are missing can be told only if the campaign was split in one way.
fn missing_shards<'a>(given: impl Iterator<Item = &'a Campaign>) -> Vec<usize> {
    let given = given.map(|it| it.shard).collect::<Option<Vec<_>>>().unwrap_or_default();
    let count = given.first().map(|it| it.count).filter(|count| given.iter().all(|it| it.count == *count));
    (1..=count.unwrap_or(0)).filter(|number| given.iter().all(|it| it.number != *number)).collect()
}

fn copy_run(files: &Path, record: &mut Record, store: &Store) -> io::Result<()> {
    if !files.canonicalize()?.starts_with(store.folder.join("runs").canonicalize()?) {
        let folder = store.make_room(record)?;
        copy_folder(files, &store.folder.join(&folder))?;
        record.folder = Some(folder);
    }
    store.save_record(record)
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in from.read_dir()? {
        let (entry, kind) = entry.and_then(|it| it.file_type().map(|kind| (it, kind)))?;
        if kind.is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()))?;
        } else if kind.is_file() {
            std::fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
