//! A real-time conformance tester for timed embedded devices.
//!
//! A [`Tester`] tests a device against a model, over a link or in memory, and gives a [`Summary`]:
//!
//! ```
//! use deltick::{Device, Peer, Tester, Time, Verdict};
//!
//! struct Mirror;
//!
//! impl Device for Mirror {
//!     fn input(&mut self, bytes: &[u8], from: Peer, _now: Time, emit: &mut impl FnMut(&[u8], Peer)) {
//!         emit(bytes, from);
//!     }
//! }
//!
//! let mut tester = Tester::from_text(
//!     "key id: u16; input Ping(n: u8) = [id, n]; output Pong(n: u8) = [id, n];
//!      machine Echo { state Ready { on Ping(n) { emit Pong(n); } } }",
//! );
//! tester.options.steps = Some(1000);
//! assert_eq!(tester.in_memory(Mirror)?.verdict, Verdict::Pass);
//! # Ok::<(), deltick::Error>(())
//! ```
//!
//! For a codec or a link of your own, [`lang::compile`] turns text into a [`model::Model`], [`explorer::Graph::new`]
//! compiles that, and a [`jobs::Run`] tests with it. The modules that are not listed here may change in any release.

mod agenda;
#[doc(hidden)]
pub mod capture;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod conform;
#[doc(hidden)]
pub mod driver;
pub mod explorer;
#[doc(hidden)]
pub mod fsm;
#[doc(hidden)]
pub mod generate;
#[doc(hidden)]
pub mod import;
pub mod jobs;
#[doc(hidden)]
pub mod journal;
#[doc(hidden)]
pub mod judge;
pub mod lang;
pub mod link;
#[doc(hidden)]
pub mod lint;
#[doc(hidden)]
pub mod manual;
#[doc(hidden)]
pub mod measure;
pub mod model;
#[doc(hidden)]
pub mod monitor;
#[doc(hidden)]
pub mod mutate;
pub mod report;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod script;
pub mod sim;
#[doc(hidden)]
pub mod solve;
#[doc(hidden)]
pub mod space;
#[doc(hidden)]
pub mod steer;
#[doc(hidden)]
pub mod step;
#[doc(hidden)]
pub mod strategy;
#[doc(hidden)]
pub mod suite;
mod tester;
pub mod time;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod unfold;
#[doc(hidden)]
pub mod verify;
pub mod wire;

pub use jobs::{Error, Options};
pub use report::{Summary, Verdict};
pub use sim::{Device, Peer};
pub use tester::Tester;
pub use time::{Nanos, Time};
