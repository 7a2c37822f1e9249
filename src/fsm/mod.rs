//! Algorithms on deterministic Mealy machines, given as plain tables.
//!
//! A machine may be partial. An input that a state does not define is never sent there, so two states are
//! *separable* only by a word that both define.

mod access;
mod complete;
mod flow;
mod mealy;
mod minimal;
mod partitioned;
mod separators;
mod splitting;
mod tour;
mod traversal;

pub use access::Access;
pub use complete::Convergence;
pub use mealy::{Input, Mealy, Output, State, Word};
pub use minimal::Minimal;
pub use partitioned::{Part, PartitionedTour};
pub use separators::Separators;
pub use splitting::SplittingTree;
pub use tour::{NoWayBack, random_walk, transition_tour};
pub use traversal::Traversal;
