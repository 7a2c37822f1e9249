//! Manual mode: a person or a script chooses each input of one session, and the driver judges as in any run.

mod command;
mod complete;
mod offer;
mod pilot;
mod transcript;
mod view;

pub(crate) use command::{arguments, read as read_argument};
pub use complete::Completions;
pub use pilot::Manual;
pub use transcript::Transcript;

use crate::driver::SessionId;

const SESSION: SessionId = 0;

/// What has come from the person or the script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Typed {
    Line(String),
    NothingYet,
    End,
}

pub trait Console {
    /// Asks for the next line, unless it has been asked for already. If `may_block`, it waits for that line.
    fn read(&mut self, may_block: bool) -> Typed;

    /// The command that was last read, without any secret.
    fn accepted(&mut self, command: &str);

    /// Whole lines, which may hold terminal colours.
    fn say(&mut self, text: &str);

    /// A script ends at its first mistake or failure, and a person goes on.
    fn is_script(&self) -> bool;
}
