//! Runs the programs as a user does, on loopback.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use serde_json::Value;
use wait4::Wait4;

static PAYMENT_BOX: LazyLock<PathBuf> = LazyLock::new(|| built("--package payment-box"));

/// Cargo builds only this package's programs for a benchmark.
pub fn built(selection: &str) -> PathBuf {
    let arguments = format!("build --release --quiet {selection} --message-format json-render-diagnostics");
    let built =
        Command::new(env!("CARGO")).args(arguments.split(' ')).stderr(Stdio::inherit()).output().unwrap();
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().flatten();
    messages.find_map(|it| it["executable"].as_str().map(PathBuf::from)).expect("the program has been built")
}

/// What a command of deltick's has reported and taken.
pub struct Finished {
    pub json: Value,
    /// From its start to its exit.
    pub seconds: f64,
    pub processor_seconds: f64,
    pub peak_bytes: f64,
}

impl Finished {
    /// A number in the JSON, such as `/reaction_us/p99`. Counts of zero are left out there.
    pub fn number(&self, pointer: &str) -> f64 {
        self.json.pointer(pointer).and_then(Value::as_f64).unwrap_or(0.0)
    }

    pub fn steps_a_second(&self) -> f64 {
        self.number("/steps") / self.number("/seconds")
    }

    /// The figures of a run that went wrong mean nothing.
    #[track_caller]
    pub fn passed(self) -> Self {
        assert!(self.json["verdict"] == "pass", "{}", self.account());
        self
    }

    pub fn account(&self) -> String {
        let why =
            self.json["failures"][0]["details"].as_str().map_or(self.json["reasons"].to_string(), Into::into);
        format!("{} with seed {}: {why}", self.json["verdict"], self.json["seed"])
    }
}

/// A child that ends when this is dropped.
pub struct Process {
    child: Option<Child>,
    started: Instant,
}

impl Process {
    pub fn start(program: impl Into<PathBuf>, arguments: &str) -> Self {
        let mut command = Command::new(program.into());
        command.args(shlex::split(arguments).unwrap()).current_dir(env!("CARGO_TARGET_TMPDIR"));
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { child: Some(child), started: Instant::now() }
    }

    /// Starts a command of deltick's, with `--json` added.
    pub fn deltick(arguments: &str) -> Self {
        Self::start(env!("CARGO_BIN_EXE_deltick"), &format!("{arguments} --json"))
    }

    fn with_address(mut self) -> (Self, String) {
        let mut line = String::new();
        BufReader::new(self.child.as_mut().unwrap().stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (self, line.trim().to_owned())
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn finish(self) -> Finished {
        self.finish_with(serde_json::from_reader)
    }

    fn finish_with(
        mut self,
        read: impl FnOnce(BufReader<ChildStdout>) -> serde_json::Result<Value>,
    ) -> Finished {
        let mut child = self.child.take().unwrap();
        let json = read(BufReader::new(child.stdout.take().unwrap()));
        let used = child.wait4().unwrap();
        assert!(matches!(used.status.code(), Some(0 | 1 | 3)), "deltick ended with {}", used.status);
        Finished {
            json: json.unwrap_or_else(|error| panic!("deltick ended with {}: {error}", used.status)),
            seconds: self.started.elapsed().as_secs_f64(),
            processor_seconds: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
            peak_bytes: used.rusage.maxrss as f64,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// Runs a command of deltick's to its end, with `--json` added.
pub fn deltick(arguments: &str) -> Finished {
    Process::deltick(arguments).finish()
}

/// For its time and memory alone.
pub fn deltick_without_json(arguments: &str) -> Finished {
    let process = Process::start(env!("CARGO_BIN_EXE_deltick"), arguments);
    process.finish_with(|output| Ok(output.lines().count().into()))
}

/// Starts the hand-written box, and gives its link.
pub fn payment_box(arguments: &str) -> (Process, String) {
    Process::start(&*PAYMENT_BOX, &format!("{arguments} --for 120s")).with_address()
}

/// Starts `deltick sim`, and gives its link.
pub fn simulator(arguments: &str) -> (Process, String) {
    Process::start(env!("CARGO_BIN_EXE_deltick"), &format!("sim {arguments} --for 120s")).with_address()
}
