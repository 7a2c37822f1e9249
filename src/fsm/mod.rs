//! Algorithms on deterministic Mealy machines, given as plain tables.
//!
//! A machine may be partial. An input that a state does not define is never sent there, so two states are
//! *separable* only by a word that both define.

mod access;
mod mealy;
mod minimal;
mod separators;
mod splitting;

pub use access::Access;
pub use mealy::{Input, Mealy, Output, State, Word};
pub use minimal::Minimal;
pub use separators::Separators;
pub use splitting::SplittingTree;
