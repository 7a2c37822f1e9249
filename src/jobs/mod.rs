//! What users ask for, as short compositions of the other rooms.

pub mod campaign;
#[cfg_attr(not(unix), path = "no_channels.rs")]
mod channels;
mod connect;
mod exec;
mod intervals;
mod latency;
mod mutation;
mod reach;
mod rejudge;
mod remodel;
mod replay;
mod run;
mod shrink;
mod simulate;
mod soak;
mod step;
mod stress;
mod threads;
mod tune;
pub mod witness;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_queue::ArrayQueue;

pub use connect::Target;
pub use exec::{DEFAULT_RETRIES, Exec, list_suite};
pub use latency::Latency;
pub use mutation::Mutation;
pub use reach::{Direct, Gateway, Reach};
pub use remodel::Remodel;
pub use replay::Replay;
pub use run::{Options, Run, Series};
pub use simulate::Simulation;
pub use soak::Soak;
pub use step::step;
pub use stress::{Plan, Stress};
pub use tune::tune;

use crate::driver::Driver;
use crate::explorer::Graph;
use crate::lang;
use crate::model::Diagnostic;
use crate::time::Nanos;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Model(#[from] lang::Errors),
    #[error(transparent)]
    Trace(#[from] crate::trace::Error),
    #[error(transparent)]
    Suite(#[from] crate::suite::Error),
    #[error("{0}")]
    Usage(String),
    #[error("{link}: {cause}")]
    Link { link: String, cause: std::io::Error },
}

impl Error {
    pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| Self::Usage(format!("cannot write to {}: {error}", path.display()))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub elapsed: Nanos,
    pub steps: u64,
    pub outputs: u64,
    pub open: u32,
    pub failures: u64,
}

/// How another thread follows and stops a job, without ever holding up its loop.
#[derive(Debug)]
pub struct Control {
    is_interrupted: AtomicBool,
    progress: ArrayQueue<Progress>,
    announcement: ArrayQueue<String>,
}

impl Default for Control {
    fn default() -> Self {
        Self {
            is_interrupted: AtomicBool::new(false),
            progress: ArrayQueue::new(1),
            announcement: ArrayQueue::new(1),
        }
    }
}

impl Control {
    /// The job winds down and gives its result.
    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Relaxed);
    }

    /// The latest figures, if there are new ones.
    pub fn progress(&self) -> Option<Progress> {
        self.progress.pop()
    }

    /// What the user has to know before the job can go on, if there is something new.
    pub fn announcement(&self) -> Option<String> {
        self.announcement.pop()
    }

    fn announce(&self, text: String) {
        self.announcement.force_push(text);
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    fn look_in(&self, driver: &mut Driver<'_>) -> ControlFlow<()> {
        if self.is_interrupted() {
            driver.interrupt();
        }
        driver.look_in();
        let tally = &driver.tally;
        self.progress.force_push(Progress {
            elapsed: tally.elapsed,
            steps: tally.steps(),
            outputs: tally.outputs,
            open: tally.open,
            failures: tally.failure_count(),
        });
        ControlFlow::Continue(())
    }

    /// For a thread that must end with its scope, also in a panic.
    fn interrupt_on_drop(&self) -> impl Drop {
        struct Guard<'a>(&'a Control);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.interrupt();
            }
        }
        Guard(self)
    }
}

fn reject(graph: &Graph, diagnostics: Vec<Diagnostic>) -> Result<(), lang::Errors> {
    if diagnostics.is_empty() {
        Ok(())
    } else {
        Err(lang::Errors { sources: graph.model.sources.clone(), diagnostics })
    }
}
