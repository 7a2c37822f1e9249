//! Delays as histograms, and as the figures that results hold.

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use serde::{Deserialize, Serialize};

use crate::time::Nanos;

/// In nanoseconds.
pub type Delays = Histogram<u64>;

/// An empty histogram with three significant digits, which reaches to an hour.
pub fn delays() -> Delays {
    Histogram::new_with_max(Nanos::seconds(3600).0 as u64, 3).expect("the bounds are constant and valid")
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub count: u64,
    pub min_ms: f64,
    pub mean_ms: f64,
    pub p50_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub p9999_ms: f64,
    pub max_ms: f64,
}

impl Spread {
    pub fn of(delays: &Delays) -> Self {
        Self::new(delays.len(), delays.min(), delays.mean(), |quantile| delays.value_at_quantile(quantile))
    }

    /// The list must not be empty.
    pub fn of_list(mut list: Vec<u64>) -> Self {
        list.sort_unstable();
        let count = list.len() as f64;
        let mean = list.iter().map(|&it| it as f64).sum::<f64>() / count;
        Self::new(count as u64, list[0], mean, |quantile| list[(quantile * count).ceil() as usize - 1])
    }

    fn new(count: u64, min: u64, mean: f64, nanos_at: impl Fn(f64) -> u64) -> Self {
        let millis = |nanos: u64| Nanos(nanos as i64).as_millis();
        let at = |quantile| millis(nanos_at(quantile));
        Self {
            count,
            min_ms: millis(min),
            mean_ms: millis(mean as u64),
            p50_ms: at(0.5),
            p90_ms: at(0.9),
            p99_ms: at(0.99),
            p999_ms: at(0.999),
            p9999_ms: at(0.9999),
            max_ms: at(1.0),
        }
    }
}

/// How long the device took to answer one input with one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairLatency {
    pub input: String,
    pub output: String,
    #[serde(flatten)]
    pub spread: Spread,
    /// The longest that the model allows, unless that depends on data.
    pub deadline_ms: Option<f64>,
    /// The deadline less the slowest answer.
    pub margin_ms: Option<f64>,
}

impl PairLatency {
    pub fn name(&self) -> String {
        format!("{}->{}", self.input, self.output)
    }
}

/// In the compressed form that HdrHistogram's logs use.
pub fn to_text(delays: &Delays) -> String {
    let mut bytes = Vec::new();
    V2DeflateSerializer::new().serialize(delays, &mut bytes).expect("writing to memory cannot fail");
    BASE64_STANDARD.encode(bytes)
}

pub fn from_text(text: &str) -> Option<Delays> {
    let stored: Delays =
        Deserializer::new().deserialize(&mut &BASE64_STANDARD.decode(text).ok()?[..]).ok()?;
    let mut all = delays();
    all.add(stored).ok().map(|()| all)
}
