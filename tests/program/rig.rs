//! Starts programs and devices, and reads results.

use std::io::{BufRead, BufReader};
use std::net::UdpSocket;
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use payment_box::{Fault, HeapBox, Settings};
use serde_json::Value;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Bounds that outlast any stall of a device on a busy machine, which a direct link cannot tell from a fault.
pub const ROOMY: &str = "-D REPLY=3s --latency 20ms --weight wait=0 --max-unjudged 100%";

/// Arguments are split as by a shell.
pub fn deltick(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_deltick"));
    command.args(shlex::split(arguments).unwrap()).current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

pub struct Outcome {
    pub code: i32,
    pub json: Value,
    pub text: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = String::from_utf8_lossy(&[&output.stderr[..], &output.stdout].concat()).into_owned();
        assert!(!text.contains("panicked"), "{text}");
        Self {
            code: output.status.code().unwrap(),
            json: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            text,
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn expect(self, code: i32, words: &str) -> Self {
        assert!(
            self.code == code && self.text.contains(words),
            "exit {}, and not {code} with `{words}`:\n{}",
            self.code,
            self.text
        );
        self
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        self.expect(0, "pass")
    }

    #[track_caller]
    pub fn fails(self, kind: &str) -> Self {
        self.expect(1, &format!("fail[{kind}]"))
    }
}

pub fn outcome(arguments: &str) -> Outcome {
    deltick(arguments).output().unwrap().into()
}

/// A child that ends with the test.
pub struct Process(Option<Child>);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self::adopt(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    pub fn adopt(child: Child) -> Self {
        Self(Some(child))
    }

    /// Starts a server that prints its address first.
    pub fn serving(command: &mut Command) -> (Self, String) {
        let (mut process, mut line) = (Self::start(command), String::new());
        BufReader::new(process.0.as_mut().unwrap().stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (process, line.trim().to_owned())
    }

    /// Starts a program that first tells something on standard error.
    pub fn announcing(command: &mut Command) -> (Self, String) {
        let (mut process, mut line) = (Self::start(command), String::new());
        BufReader::new(process.0.as_mut().unwrap().stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        (process, line.trim().to_owned())
    }

    pub fn signal(&self, name: &str) {
        signal(self.0.as_ref().unwrap().id(), name);
    }

    pub fn finish(mut self) -> Outcome {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

pub fn signal(child: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {child}")]).status().unwrap().success());
}

pub fn simulator(arguments: &str) -> (Process, String) {
    Process::serving(&mut deltick(&format!("sim {arguments} --for 120s")))
}

pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The hand-written box on a thread. It stops when this is dropped.
pub struct Till {
    pub port: u16,
    has_heard: Arc<AtomicBool>,
}

impl Till {
    pub fn start(host: &str, fault: Option<Fault>) -> Self {
        Self::with(host, Settings { fault, ..Settings::DEFAULT })
    }

    /// For `-D T0=1h`. A timer within `REPLY` may overtake an `Abort`, which only a silence of that length rules out.
    pub fn patient(host: &str, fault: Option<Fault>) -> Self {
        Self::with(host, Settings { fault, timeout_ns: 3_600_000_000_000, ..Settings::DEFAULT })
    }

    pub fn with(host: &str, settings: Settings) -> Self {
        let socket = UdpSocket::bind((host, 0)).unwrap();
        socket.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
        let till = Self { port: socket.local_addr().unwrap().port(), has_heard: Arc::default() };
        let (has_heard, started) = (till.has_heard.clone(), Instant::now());
        std::thread::spawn(move || {
            let (mut device, mut buffer) = (HeapBox::with_capacity(settings, 4096), [0; 64]);
            let send = |peer, bytes: &[u8]| _ = socket.send_to(bytes, peer);
            while Arc::strong_count(&has_heard) > 1 {
                let (received, now) = (socket.recv_from(&mut buffer), started.elapsed().as_nanos() as u64);
                match received {
                    Ok((length, peer)) => {
                        has_heard.store(true, Ordering::Relaxed);
                        device.handle_datagram(now, peer, &buffer[..length], send);
                    }
                    Err(_) => device.handle_time(now, send),
                }
            }
        });
        till
    }

    pub fn link(&self) -> String {
        format!("udp://127.0.0.1:{}", self.port)
    }

    pub fn wait_for_tester(&self) {
        wait_until(|| self.has_heard.load(Ordering::Relaxed));
    }
}

/// A folder for a test's own files.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Writes a model with a key and no framing, and gives its path.
    pub fn echo_model(&self) -> String {
        let model = "key id: u32; input Ping(data: bytes in 0..=300) = [id, data]; output Pong(data: bytes) = [id, data];
            machine Echo within 3s { state Ready { on Ping(data) { emit Pong(data); } } }";
        self.file("echo.tick", model)
    }

    /// Writes a file, and gives its path.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }
}

/// Runs a model that is given as text.
pub fn run_text(model: &str, arguments: &str) -> Outcome {
    let folder = Folder::new();
    outcome(&format!("run {} --json --latency 20ms {arguments}", folder.file("model.tick", model)))
}
