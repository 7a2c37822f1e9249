//! The processes of a campaign. Each run is one, so that it is exactly the command that a person would type, and
//! so that its crash costs no other run.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::LOOK_IN;
use super::model::source_hash;
use super::plan::Planned;
use crate::jobs::Control;
use crate::report::Summary;
use crate::report::campaign::{Record, Status};
use crate::report::stored::{self, RESULT};

const LOG: &str = "log.txt";
const VERSION_PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_VERSION: u64 = 200;

/// Does the run, and fills in what came of it.
pub fn run(
    mut command: Command,
    run: &Planned,
    record: &mut Record,
    folder: &Path,
    control: &Control,
) -> io::Result<()> {
    let (log, started) = (File::create(folder.join(LOG))?, Instant::now());
    let mut child = command
        .arg("--out")
        .arg(folder)
        .stdin(Stdio::piped())
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()?;
    let mut leash = child.stdin.take().expect("it was asked for");
    let (ended, end) = mpsc::channel();
    std::thread::spawn(move || ended.send(child.wait()));
    let exit = loop {
        match end.recv_timeout(LOOK_IN) {
            Err(RecvTimeoutError::Timeout) if control.is_interrupted() => _ = leash.write(b"\n"),
            Err(RecvTimeoutError::Timeout) => {}
            other => break other.map_err(io::Error::other)??,
        }
    };
    record.seconds = started.elapsed().as_secs_f64();
    conclude(run, record, exit, folder, control.is_interrupted());
    Ok(())
}

fn conclude(run: &Planned, record: &mut Record, exit: ExitStatus, folder: &Path, is_interrupted: bool) {
    let summary = stored::read::<Summary>(&folder.join(RESULT)).ok();
    // A job that crashed may have left a result of its work so far.
    let summary = summary.filter(|it| exit.code() == Some(it.verdict.exit_code().into()));
    summary.iter().for_each(|summary| record.take_figures(summary));
    let is_cut_short =
        summary.as_ref().map_or(is_interrupted, |it| is_interrupted || it.stopped_by == "interrupted");
    (record.status, record.message) = match summary {
        Some(summary) if source_hash(summary.recipe.origin.clone()) != run.source_hash => {
            (Status::Error, Some("the model changed after the campaign had begun".to_owned()))
        }
        _ if is_cut_short && !record.status.is_failure() => (Status::NotRun, Some("interrupted".to_owned())),
        Some(_) => return,
        None => {
            let log = std::fs::read(folder.join(LOG)).unwrap_or_default();
            let log = String::from_utf8_lossy(&log);
            let said = log.lines().find_map(|line| line.strip_prefix("error: "));
            (Status::Error, Some(said.map_or_else(|| format!("it ended with {exit}"), str::to_owned)))
        }
    };
}

/// The first line that a shell command prints.
pub fn version(command: &str, links: &[String], control: &Control) -> Result<String, String> {
    let failed = |why: String| format!("cannot read the device's version: `{command}` {why}");
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut child = Command::new(shell)
        .args([flag, command])
        .env("DELTICK_LINK", links.join(" "))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| failed(format!("did not start: {error}")))?;
    let (mut output, started) = (child.stdout.take().expect("it was asked for"), Instant::now());
    let reader = std::thread::spawn(move || {
        let mut start = Vec::new();
        output.by_ref().take(LONGEST_VERSION).read_to_end(&mut start)?;
        io::copy(&mut output, &mut io::sink()).map(|_| start)
    });
    let exit = loop {
        match child.try_wait().map_err(|error| failed(error.to_string()))? {
            Some(exit) if reader.is_finished() => break exit,
            _ if control.is_interrupted() || started.elapsed() > VERSION_PATIENCE => {
                let _ = child.kill().and_then(|()| child.wait());
                return Err(failed(format!("did not end within {}s", VERSION_PATIENCE.as_secs())));
            }
            _ => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    let printed = reader.join().ok().and_then(Result::ok).unwrap_or_default();
    match String::from_utf8_lossy(&printed).trim().lines().next() {
        _ if !exit.success() => Err(failed(format!("ended with {exit}"))),
        Some(line) => Ok(line.trim().to_owned()),
        None => Err(failed("printed nothing".to_owned())),
    }
}
