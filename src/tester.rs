//! The short way to test a device from Rust.

use std::path::Path;

use crate::explorer::{DEFAULT_QUIESCENCE, Graph};
use crate::jobs::{Control, Error, Options, Run, Target};
use crate::lang::{self, Overrides, Spec};
use crate::report::Summary;
use crate::runtime::{GatewayHost, MemoryLink};
use crate::sim::Device;
use crate::time::Nanos;

/// A model, and how to test devices against it.
#[derive(Clone, Debug)]
pub struct Tester {
    spec: Spec,
    overrides: Overrides,
    /// As `--quiescence`.
    pub quiescence: Nanos,
    /// The other options of `deltick run`.
    pub options: Options,
}

impl Tester {
    /// Reads a model file, a folder that holds `model.tick`, or a built-in model.
    pub fn open(spec: impl AsRef<Path>) -> Result<Self, Error> {
        Spec::find(spec.as_ref()).map(Self::of).map_err(Error::Usage)
    }

    /// Takes the text of a `.tick` file.
    pub fn from_text(text: &str) -> Self {
        Self::of(Spec::from_text("model.tick", text))
    }

    fn of(spec: Spec) -> Self {
        Self {
            spec,
            overrides: Overrides::default(),
            quiescence: DEFAULT_QUIESCENCE,
            options: Options::default(),
        }
    }

    /// Sets a constant, as `-D NAME=VALUE` does.
    pub fn define(mut self, name: &str, value: impl ToString) -> Self {
        self.overrides.constants.push((name.to_owned(), value.to_string()));
        self
    }

    /// Sets a weight, as `--weight TAG=W` does.
    pub fn weight(mut self, tag: &str, weight: f64) -> Self {
        self.overrides.weights.push((tag.to_owned(), weight));
        self
    }

    /// Tests the device at a link, such as `udp://127.0.0.1:9000`, in real time.
    pub fn at(&self, link: &str) -> Result<Summary, Error> {
        let target = Target::Link(link.parse().map_err(Error::Usage)?);
        Run::new(&self.compile()?, &self.options)?.against(&target, &Control::default())
    }

    /// Tests a device in this thread, on a clock that jumps. Times are exact, and a seed repeats the run.
    pub fn in_memory(&self, device: impl Device) -> Result<Summary, Error> {
        let options = Options { virtual_time: true, ..self.options.clone() };
        let mut link = MemoryLink::new(GatewayHost::new(device, 0));
        Run::new(&self.compile()?, &options)?.over_gateway(&mut link, &Control::default())
    }

    fn compile(&self) -> Result<Graph, Error> {
        Ok(Graph::new(lang::compile(&self.spec, &self.overrides)?, self.quiescence))
    }
}
