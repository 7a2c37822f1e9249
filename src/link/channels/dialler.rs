//! Opens and disposes of channels on threads beside the loop, since either can take long.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use mio::Waker;
use rustix::event::PollFlags;

use super::Channel;
use super::bundle::Bundle;
use crate::link::Peer;
use crate::link::clock::Clock;
use crate::link::wait::wait_for;
use crate::time::{Nanos, Time, Window};

const MOST_THREADS: usize = 8;
/// The time between two attempts, and the longest that a thread goes without looking whether it is still wanted.
const SLICE: Nanos = Nanos::millis(10);

/// A way to open channels.
pub trait Dial: Send + Sync + 'static {
    /// An error of the kind `InvalidInput` is the user's. One that the other end may yet mend leads to a new attempt.
    fn dial(&self, patience: &Patience<'_>) -> io::Result<Channel>;

    /// Whether the other end can have opened a channel, and used it, before it was asked for.
    fn is_passive(&self) -> bool {
        false
    }

    fn opening(&self) -> Opening {
        Opening::Meeting
    }

    /// Whether it is known that the other end has no socket yet, though a channel opens without one.
    fn is_unbound(&self) -> bool {
        false
    }
}

/// What it takes to open a channel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    AtOnce,
    Process,
    /// The other end has to be there.
    Meeting,
}

pub struct Patience<'a> {
    clock: Clock,
    until: Time,
    length: Nanos,
    is_over: &'a AtomicBool,
}

impl Patience<'_> {
    pub(super) fn is_unwanted(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    pub(super) fn at_most(&self, length: Nanos) -> Self {
        Self { until: self.until.min(self.clock.now() + length), ..*self }
    }

    pub(super) fn unless<'b>(&self, is_over: &'b AtomicBool) -> Patience<'b> {
        Patience { clock: self.clock, until: self.until, length: self.length, is_over }
    }

    pub(super) fn has_run_out(&self) -> bool {
        self.is_unwanted() || self.clock.now() >= self.until
    }

    /// `lack` is the error if it never becomes ready.
    pub(super) fn wait(&self, descriptor: &impl AsFd, readiness: PollFlags, lack: &str) -> io::Result<()> {
        while !wait_for(descriptor, readiness, SLICE)? {
            if self.has_run_out() {
                return Err(io::Error::new(ErrorKind::TimedOut, lack));
            }
        }
        Ok(())
    }
}

pub struct Dialled {
    pub peer: Peer,
    pub within: Window,
    pub result: io::Result<Vec<Channel>>,
}

/// The number of the first channel to open, and those to dispose of before.
type Job = (Option<Peer>, Vec<Channel>);

struct Shared {
    bundle: Bundle,
    jobs: Mutex<Receiver<Job>>,
    results: Sender<Dialled>,
    waker: Waker,
    clock: Clock,
    patience: Nanos,
    is_over: AtomicBool,
}

pub struct Dialler {
    shared: Arc<Shared>,
    jobs: Option<Sender<Job>>,
    results: Receiver<Dialled>,
    threads: Vec<JoinHandle<()>>,
    under_way: usize,
}

impl Dialler {
    pub fn new(bundle: Bundle, waker: Waker, clock: Clock, patience: Nanos) -> Self {
        let ((job_sender, jobs), (results, result_receiver)) = (channel(), channel());
        let jobs = Mutex::new(jobs);
        Self {
            shared: Arc::new(Shared { bundle, jobs, results, waker, clock, patience, is_over: false.into() }),
            jobs: Some(job_sender),
            results: result_receiver,
            threads: Vec::new(),
            under_way: 0,
        }
    }

    pub fn order(&mut self, peer: Option<Peer>, old: Vec<Channel>) -> io::Result<()> {
        self.under_way += usize::from(peer.is_some());
        // One more than those that may be waiting, so that an old channel is closed at once.
        if self.threads.len() < MOST_THREADS.min(self.under_way + 1) {
            let shared = self.shared.clone();
            self.threads.push(std::thread::Builder::new().spawn(move || shared.work())?);
        }
        if let Some(jobs) = &self.jobs {
            let _ = jobs.send((peer, old));
        }
        Ok(())
    }

    pub fn take(&mut self) -> Option<Dialled> {
        self.results.try_recv().ok().inspect(|_| self.under_way -= 1)
    }
}

impl Drop for Dialler {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::Relaxed);
        self.jobs = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Shared {
    fn work(&self) {
        while let Some((peer, old)) = self.jobs.lock().ok().and_then(|jobs| jobs.recv().ok()) {
            drop(old);
            if let Some(peer) = peer.filter(|_| !self.is_over.load(Ordering::Relaxed)) {
                let _ = self.results.send(self.open(peer));
                let _ = self.waker.wake();
            }
        }
    }

    fn open(&self, peer: Peer) -> Dialled {
        let (clock, length) = (self.clock, self.patience);
        let patience = Patience { clock, until: clock.now() + length, length, is_over: &self.is_over };
        let (began, result) = match self.bundle.open(&patience) {
            Ok((began, channels)) => (began, Ok(channels)),
            Err(error) => (clock.now(), Err(error)),
        };
        Dialled { peer, within: Window::new(began, clock.now()), result }
    }
}

/// Tries until the channel opens, or the error is one that waiting will not mend. Says from when it can
/// have been open.
pub(super) fn persist(dial: &dyn Dial, patience: &Patience<'_>) -> io::Result<(Time, Channel)> {
    use ErrorKind::{AddrNotAvailable, ConnectionRefused, HostUnreachable, NetworkUnreachable, TimedOut};
    loop {
        let began = if dial.is_passive() { Time::ZERO } else { patience.clock.now() };
        let error = match dial.dial(patience) {
            Ok(channel) => return Ok((began, channel)),
            Err(error) => error,
        };
        return Err(match error.kind() {
            ConnectionRefused | HostUnreachable | NetworkUnreachable | AddrNotAvailable | TimedOut => {
                if !patience.has_run_out() {
                    std::thread::sleep(SLICE.to_std());
                    continue;
                }
                io::Error::other(format!("{error} (waited {}; see `--startup`)", patience.length))
            }
            _ if is_out_of_descriptors(&error) => {
                users_error(format!("{error}; run fewer sessions, or raise `ulimit -n`"))
            }
            _ => error,
        });
    }
}

fn is_out_of_descriptors(error: &io::Error) -> bool {
    rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::MFILE)
}

pub fn users_error(text: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, text.to_string())
}
