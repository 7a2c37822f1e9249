//! Steps observers and paths on events: the one interpreter of both, for runs, searches and suites.

mod scene;
mod tasks;
mod vigil;
mod watch;

pub use scene::{Scene, Trail};
pub use tasks::{Task, TaskId, Tasks};
pub use vigil::{Hush, Room, Sighting, Vigil};
pub use watch::Watch;
