//! A real-time conformance tester for timed embedded devices.
//!
//! [`lang::compile`] turns a model's text into a [`model::Model`], [`explorer::Graph::new`] compiles that, and a
//! [`jobs::Run`] tests a device against it. `docs/architecture.md` describes each module.

mod agenda;
pub mod capture;
pub mod cli;
pub mod conform;
pub mod driver;
pub mod explorer;
pub mod fsm;
pub mod generate;
pub mod import;
pub mod jobs;
pub mod journal;
pub mod judge;
pub mod lang;
pub mod link;
pub mod lint;
pub mod manual;
pub mod measure;
pub mod model;
pub mod monitor;
pub mod mutate;
pub mod report;
pub mod runtime;
pub mod script;
pub mod sim;
pub mod solve;
pub mod space;
pub mod steer;
pub mod step;
pub mod strategy;
pub mod suite;
mod tester;
pub mod time;
pub mod trace;
pub mod unfold;
pub mod verify;
pub mod wire;

pub use jobs::{Error, Options};
pub use report::{Summary, Verdict};
pub use sim::{Device, Peer};
pub use tester::Tester;
pub use time::{Nanos, Time};
