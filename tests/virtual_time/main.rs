//! Whole runs in memory, on a clock that jumps. They are exact, so a seed that passes once always does.

mod captures;
mod conference;
mod data;
mod deviations;
mod direct;
mod elapsed;
mod false_alarms;
mod gateway;
mod ioco;
mod latency;
mod machines;
mod mutants;
mod ordeal;
mod pgm;
mod played;
mod ports;
mod properties;
mod rig;
mod secrets;
#[path = "../common/shaped.rs"]
mod shaped;
mod shapes;
#[path = "../common/shared.rs"]
mod shared;
mod shelf;
mod shrinking;
mod soak;
mod spells;
mod steady_state;
mod steering;
mod step;
mod strategy;
mod stress;
mod suites;
#[path = "../common/systems.rs"]
mod systems;
mod tasks;
mod till;
mod traces;
mod tune;
