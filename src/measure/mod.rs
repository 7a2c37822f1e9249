//! Observers that measure a device while it is judged.

mod answers;
mod figures;
mod gauge;
mod load;
mod probe;
mod readings;
mod threshold;

pub use answers::Answers;
pub use figures::{Delays, PairLatency, Spread, delays, from_text, to_text};
pub use gauge::Gauge;
pub use load::Load;
pub use probe::{Evidence, Probe, Silences};
pub use readings::Readings;
pub use threshold::Threshold;
