//! Does a plan's runs: side by side on different devices, and in the file's order on each.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Instant, SystemTime};

use super::file::Version;
use super::place::{self, Lock};
use super::plan::{Bench, Plan, Planned};
use super::store::{Store, identity};
use super::{LOOK_IN, child};
use crate::jobs::{Control, Error};
use crate::report::campaign::{Campaign, Record, Status};

/// The person who watches a campaign.
pub trait Operator: Sync {
    /// Whether what the note asks for has been done to the device.
    fn confirms(&self, device: &str, note: &str, control: &Control) -> bool;
    /// Another process has the device.
    fn waiting_for(&self, device: &str);
    fn ended(&self, record: &Record, ended: usize, of: usize);
}

#[derive(Clone, Debug)]
pub struct Schedule {
    /// The `deltick` that does the runs.
    pub program: PathBuf,
    /// The most runs at once; by default as many as the cores can bear.
    pub jobs: Option<usize>,
    /// Keeps no earlier result.
    pub fresh: bool,
    /// Starts no run after one has failed.
    pub fail_fast: bool,
}

/// Runs that must not overlap.
struct Lane<'p> {
    runs: Vec<(usize, &'p Planned)>,
    has_waited: bool,
}

/// The status of a run that cannot be done, and the reason.
type Obstacle = (Status, String);

/// What is known of a lane's devices while it has them.
#[derive(Default)]
struct SetUp<'p> {
    /// By the device's name.
    versions: HashMap<&'p Option<String>, Result<Option<String>, Obstacle>>,
    /// The latest note of a run, with its device and the answer.
    note: Option<(&'p Option<String>, &'p str, bool)>,
}

struct Work<'p> {
    schedule: &'p Schedule,
    store: &'p Store,
    operator: &'p dyn Operator,
    control: &'p Control,
    earlier: HashMap<String, Record>,
    lanes: Mutex<VecDeque<Lane<'p>>>,
    has_failed: AtomicBool,
}

impl Schedule {
    pub fn run(
        &self,
        plan: &Plan,
        store: &Store,
        operator: &dyn Operator,
        control: &Control,
    ) -> Result<Campaign, Error> {
        let (mut campaign, started) = (plan.unstarted(), Instant::now());
        store.save(&campaign)?;
        let lanes = lanes(plan);
        let workers = self.jobs.unwrap_or_else(|| bearable(plan)).min(lanes.len());
        let earlier = if self.fresh { HashMap::new() } else { store.settled() };
        let (lanes, has_failed) = (Mutex::new(lanes), AtomicBool::new(false));
        let work = &Work { schedule: self, store, operator, control, earlier, lanes, has_failed };
        let (results, inbox) = mpsc::channel();
        std::thread::scope(|scope| {
            let _stops_the_runs_on_an_error = control.interrupt_on_drop();
            for results in vec![results; workers] {
                scope.spawn(move || work.take_lanes(&results).unwrap_or_else(|it| _ = results.send(Err(it))));
            }
            let (mut ended, mut is_saved, mut next_save) = (0, true, Instant::now());
            loop {
                match inbox.recv_timeout(LOOK_IN) {
                    Ok(result) => {
                        let (index, record) = result?;
                        (ended, is_saved) = (ended + 1, false);
                        operator.ended(&record, ended, plan.runs.len());
                        campaign.runs[index] = record;
                    }
                    Err(RecvTimeoutError::Disconnected) => return Ok::<_, Error>(()),
                    Err(RecvTimeoutError::Timeout) => {}
                }
                if !is_saved && Instant::now() >= next_save {
                    let begun = Instant::now();
                    store.save(campaign.conclude(started.elapsed().as_secs_f64()))?;
                    // However long the list, writing it takes a small share of the time.
                    (is_saved, next_save) = (true, Instant::now() + begun.elapsed() * 100);
                }
            }
        })?;
        store.save(campaign.conclude(started.elapsed().as_secs_f64()))?;
        Ok(campaign)
    }
}

impl Plan {
    pub fn unstarted(&self) -> Campaign {
        let runs = self.runs.iter().map(|run| run.record.clone()).collect();
        Campaign::new(&self.name, &self.hash, self.total, self.shard, runs)
    }

    /// The runs of each device.
    fn lanes(&self) -> Vec<Vec<usize>> {
        // Even where runs share no device, a note is asked for once and not by each.
        let only_notes = ["notes".to_owned()];
        let places = self.runs.iter().map(|run| match &run.bench.places[..] {
            [] if !run.record.notes.is_empty() => &only_notes,
            places => places,
        });
        place::sharing(places)
    }

    /// Two notes that `is_done` vouches for, of which the second undoes the first on a device.
    pub fn clashing_notes(&self, is_done: impl Fn(&str) -> bool) -> Option<[&str; 2]> {
        self.lanes().iter().find_map(|lane| {
            let runs = || lane.iter().map(|index| &self.runs[*index]);
            let of_devices: Vec<_> = runs().filter_map(|run| run.bench.note.as_deref()).collect();
            [of_devices, runs().filter_map(Planned::own_note).collect()].into_iter().find_map(|notes| {
                let mut done = notes.into_iter().filter(|note| is_done(note));
                let first = done.next()?;
                done.find(|note| *note != first).map(|second| [first, second])
            })
        })
    }
}

impl Planned {
    fn own_note(&self) -> Option<&str> {
        self.record.notes.get(usize::from(self.bench.note.is_some())).map(String::as_str)
    }
}

fn lanes(plan: &Plan) -> VecDeque<Lane<'_>> {
    let lane = |runs: Vec<usize>| Lane {
        runs: runs.into_iter().map(|index| (index, &plan.runs[index])).collect(),
        has_waited: false,
    };
    let mut lanes: Vec<_> = plan.lanes().into_iter().map(lane).collect();
    // The longest decides when the campaign ends.
    lanes.sort_by_key(|lane| std::cmp::Reverse(lane.runs.len()));
    lanes.into()
}

/// A tester that waits for a core is late. In real time the built-in simulator takes a second one.
fn bearable(plan: &Plan) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let takes_two = |it: &Record| it.links.is_empty() && !it.arguments.iter().any(|word| word == "--virtual");
    if plan.runs.iter().any(|run| takes_two(&run.record)) { (cores / 2).max(1) } else { cores }
}

impl<'p> Work<'p> {
    fn is_over(&self) -> bool {
        self.control.is_interrupted() || self.schedule.fail_fast && self.has_failed.load(Ordering::Relaxed)
    }

    fn take_lanes(&self, results: &Sender<Result<(usize, Record), Error>>) -> Result<(), Error> {
        let lanes = || self.lanes.lock().expect("nothing panics while it has them");
        while let Some(mut lane) = { lanes().pop_front() } {
            let places: BTreeSet<_> = lane.runs.iter().flat_map(|(_, run)| &run.bench.places).collect();
            let lock = Lock::places(places).map_err(Error::writing(&std::env::temp_dir()))?;
            if lock.is_none() && !self.is_over() {
                if !std::mem::replace(&mut lane.has_waited, true) {
                    self.operator.waiting_for(&lane.runs[0].1.record.device_name());
                }
                lanes().push_back(lane);
                std::thread::sleep(LOOK_IN);
                continue;
            }
            let mut set_up = SetUp::default();
            for (index, run) in lane.runs.into_iter().filter(|_| lock.is_some()) {
                if let Some(record) = self.settle(run, &mut set_up)? {
                    self.has_failed.fetch_or(record.status.is_failure(), Ordering::Relaxed);
                    let _ = results.send(Ok((index, record)));
                }
            }
        }
        Ok(())
    }

    /// Finds the run's earlier result, or does it. `None` if the campaign is over before that.
    fn settle(&self, run: &'p Planned, set_up: &mut SetUp<'p>) -> Result<Option<Record>, Error> {
        let mut record =
            Record { tool_version: Some(env!("CARGO_PKG_VERSION").to_owned()), ..run.record.clone() };
        if let Some(Version::Stated(version)) = &run.bench.version {
            record.device_version = Some(version.clone());
        }
        let needs_asking = matches!(run.bench.version, Some(Version::Asked(_)));
        if let Some(earlier) = self.earlier(&record).filter(|_| !needs_asking) {
            return Ok(Some(earlier));
        }
        let device = &run.bench.name;
        if self.is_over() && !set_up.versions.contains_key(device) {
            return Ok(None);
        }
        let version = set_up.versions.entry(device).or_insert_with(|| self.prepare(&run.bench, &record));
        let mut obstacle = version.clone().map(|version| record.device_version = version).err();
        if let Some(earlier) = self.earlier(&record).filter(|_| obstacle.is_none()) {
            return Ok(Some(earlier));
        }
        if let Some(note) = run.own_note().filter(|_| obstacle.is_none() && !self.is_over()) {
            let answer = set_up.note.filter(|last| (last.0, last.1) == (device, note)).map(|last| last.2);
            let is_done = answer.unwrap_or_else(|| self.confirm(&record, note));
            set_up.note = Some((device, note, is_done));
            obstacle = (!is_done).then(|| unconfirmed(note));
        }
        match obstacle {
            _ if self.is_over() => Ok(None),
            Some((status, why)) => Ok(Some(Record { status, message: Some(why), ..record })),
            None => self.perform(run, record).map(Some).map_err(Error::writing(&self.store.folder)),
        }
    }

    fn earlier(&self, record: &Record) -> Option<Record> {
        let Record { number, name, varied, .. } = record.clone();
        let earlier = self.earlier.get(&identity(record))?.clone();
        Some(Record { number, name, varied, kept: true, ..earlier })
    }

    fn confirm(&self, record: &Record, note: &str) -> bool {
        self.operator.confirms(&record.device_name(), note, self.control)
    }

    /// The note comes first, since it may ask for other firmware.
    fn prepare(&self, bench: &Bench, record: &Record) -> Result<Option<String>, Obstacle> {
        if let Some(note) = bench.note.as_ref().filter(|note| !self.confirm(record, note)) {
            return Err(unconfirmed(note));
        }
        match &bench.version {
            Some(Version::Asked(command)) => child::version(command, &bench.links, self.control)
                .map(Some)
                .map_err(|why| (Status::Error, why)),
            _ => Ok(record.device_version.clone()),
        }
    }

    fn perform(&self, run: &Planned, mut record: Record) -> std::io::Result<Record> {
        let resumes = !self.schedule.fresh && self.store.has_unfinished_soak(&record);
        let folder = if resumes { Store::room(&record) } else { self.store.make_room(&record)? };
        let mut command = Command::new(&self.schedule.program);
        command.arg("--leashed").args(&run.arguments).args(resumes.then_some("--resume"));
        record.started = Some(humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
        child::run(command, run, &mut record, &self.store.folder.join(&folder), self.control)?;
        record.folder = Some(folder);
        self.store.save_record(&record).map(|()| record)
    }
}

fn unconfirmed(note: &str) -> Obstacle {
    (Status::NotRun, format!("nobody confirmed the note \"{note}\""))
}
