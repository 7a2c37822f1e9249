//! A device that is a child process, on its standard input and output.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process_group, waitid};

use super::Channel;
use super::dialler::{Dial, Opening, Patience, users_error};
use super::stream::{Medium, Stream};
use crate::driver::{Closure, Manner};

/// How long a process may take to end once its input has, before it is killed.
const TO_LEAVE: Duration = Duration::from_millis(100);
/// How long to wait for the status of a process whose output has ended.
const TO_DIE: Duration = Duration::from_millis(500);
const KEPT_ERROR_BYTES: usize = 2048;

pub struct ProcessDial {
    /// The program and its arguments.
    command: Vec<String>,
    /// Set besides the variables that it inherits.
    pub environment: Vec<(&'static str, String)>,
}

impl ProcessDial {
    pub fn new(command: &[String]) -> Self {
        Self { command: command.to_vec(), environment: Vec::new() }
    }
}

impl Dial for ProcessDial {
    fn dial(&self, _: &Patience<'_>) -> io::Result<Channel> {
        let (program, arguments) =
            self.command.split_first().ok_or_else(|| users_error("the command is empty"))?;
        let mut command = Command::new(program);
        command.envs(self.environment.iter().cloned());
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, Ctrl-C does not look like its crash, and its own children can be ended with it.
        let mut child = command
            .process_group(0)
            .spawn()
            .map_err(|error| users_error(format!("cannot start {program}: {error}")))?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are pipes");
        };
        let process = Process { child, errors, last_errors: Vec::new(), exit_expected_since: None };
        rustix::io::ioctl_fionbio(&process.errors, true)?;
        Stream::new(output, Some(input.into()), Medium::Process(process)).map(Channel::from)
    }

    fn opening(&self) -> Opening {
        Opening::Process
    }
}

pub struct Process {
    child: Child,
    errors: ChildStderr,
    last_errors: Vec<u8>,
    exit_expected_since: Option<Instant>,
}

impl Process {
    pub fn errors(&self) -> BorrowedFd<'_> {
        self.errors.as_fd()
    }

    pub fn read_errors(&mut self, buffer: &mut [u8]) {
        let length = self.errors.read(buffer).unwrap_or(0);
        self.last_errors.extend_from_slice(&buffer[length.saturating_sub(KEPT_ERROR_BYTES)..length]);
        self.last_errors.drain(..self.last_errors.len().saturating_sub(KEPT_ERROR_BYTES));
    }

    pub fn expect_exit(&mut self) -> Instant {
        *self.exit_expected_since.get_or_insert_with(Instant::now)
    }

    /// The process is left unreaped, so that its number cannot pass to another before its group is killed.
    fn status(&self) -> Option<WaitIdStatus> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok()?
    }

    /// For a process that is still starting: how it has ended, if it has.
    pub fn failure(&mut self) -> Option<String> {
        let mut buffer = [0; KEPT_ERROR_BYTES];
        self.read_errors(&mut buffer);
        self.status().and_then(|_| self.closure(&mut buffer)).map(|closure| closure.account())
    }

    /// Why its output has ended, or `None` if that is not known yet.
    pub fn closure(&mut self, buffer: &mut [u8]) -> Option<Closure> {
        const SHOWN_LINES: usize = 8;
        let (manner, text) = match self.status().map(|it| (it.terminating_signal(), it.exit_status())) {
            Some((Some(signal), _)) => {
                (Manner::Killed, format!("was killed by {}", ExitStatus::from_raw(signal)))
            }
            Some((None, Some(0) | None)) => (Manner::Orderly, "exited with status 0".to_owned()),
            Some((None, Some(status))) => (Manner::Failed, format!("exited with status {status}")),
            None if self.expect_exit().elapsed() < TO_DIE => return None,
            None => (Manner::Orderly, "closed its standard output".to_owned()),
        };
        self.read_errors(buffer);
        let errors = String::from_utf8_lossy(&self.last_errors);
        let lines: Vec<String> =
            errors.trim_end().lines().map(|it| it.replace(char::is_control, " ")).collect();
        Some(Closure {
            manner,
            text: format!("the device's process {}", text.replace("signal:", "signal")),
            last_words: lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        while self.status().is_none() && self.expect_exit().elapsed() < TO_LEAVE {
            std::thread::sleep(Duration::from_micros(200));
        }
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
