//! Steps observers and paths on events: the one interpreter of both, for runs, searches and suites.

mod scene;
mod watch;

pub use scene::{Scene, Trail};
pub use watch::Watch;
