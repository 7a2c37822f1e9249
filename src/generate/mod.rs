//! The methods that make a suite from a model. Each says what its tests do, and a [`Sink`] does the rest.

mod communicating;
mod cover;
mod mealy;
mod sink;

use std::fmt::{self, Display};
use std::io;

use clap::{Args, ValueEnum, value_parser};

pub use cover::Order;
pub use mealy::Expanded;
pub use sink::Sink;

use self::mealy::Subject;
use crate::explorer::Graph;
use crate::model::Fault;
use crate::report::{counted, one_line};
use crate::space::{self, Space};
use crate::suite::{Closing, Freedom, Oracle, Statement, Suite, Totals, Writer};

const SHOWN_NOTES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Method {
    /// A small suite that finds every fault of a device with up to --extra-states more states
    Complete,
    /// The same guarantee by the plain HSI method
    Hsi,
    /// The same guarantee by the plain Wp method
    Wp,
    /// The shortest walk through every transition
    #[value(alias = "transition-tour")]
    Tour,
    /// A test for each transition, which checks its target with a UIO sequence
    #[value(alias = "partitioned", alias = "uio")]
    PartitionedTour,
    /// Random sequences of specified inputs
    Random,
    /// A test for each task of the model's `cover` directives, or for each handler if it has none
    Cover,
    /// Tests for each handler, with values at the boundaries of its guard
    Handlers,
    /// Inputs just before and just after each timer expires
    #[value(alias = "boundary", alias = "boundaries")]
    Timers,
    /// All paths of states with one loop; with several machines, those of their product
    #[value(alias = "all-paths", alias = "product")]
    Paths,
    /// All paths of each machine and of their communication, without the product
    #[value(alias = "machines", alias = "condado")]
    Communicating,
}

#[derive(Clone, Debug, Default, Args)]
pub struct Request {
    /// How to make the suite [default: one that suits the model]
    #[arg(long, value_enum, ignore_case = true)]
    pub method: Option<Method>,
    /// Find every fault of a device that has up to K states more than the model
    #[arg(long, value_name = "K", value_parser = value_parser!(u32).range(..=100))]
    pub extra_states: Option<u32>,
    /// Another number gives other random choices
    #[arg(long, value_name = "N", default_value_t)]
    pub seed: u64,
    /// Make each test this many inputs long, at least
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000_000))]
    pub length: Option<u32>,
    #[command(flatten)]
    pub mealy: mealy::Options,
    #[command(flatten)]
    pub cover: cover::Options,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The method does not suit the model or the request. It comes before the suite has begun.
    #[error("{0}")]
    Unsuited(String),
    #[error("the model does not allow step {step} of test {test}, or never comes to rest after it")]
    Unplayable { test: u64, step: usize },
    #[error("{}", .0.message)]
    Fault(Box<Fault>),
    #[error("cannot write the suite: {0}")]
    Io(#[from] io::Error),
}

impl From<Box<Fault>> for Error {
    fn from(fault: Box<Fault>) -> Self {
        Self::Fault(fault)
    }
}

/// What has been written.
#[derive(Clone, Debug)]
pub struct Generated {
    pub statement: Statement,
    pub totals: Totals,
}

pub fn write(graph: &Graph, request: &Request, writer: &mut dyn Writer) -> Result<Generated, Error> {
    // The oracle leaves open what the device chooses, so a few values of that will do.
    let space = Space::with(graph, space::Options { largest_domain: 16, ..Default::default() });
    let freedom = Freedom::new(graph);
    let mut out = Sink::new(graph, Oracle::new(&space, &freedom, request.seed), writer);
    match request.chosen_method()? {
        Some(method) => method.apply(graph, request, &mut out)?,
        None => suitable(graph, request, &mut out)?,
    }
    if out.chancy > 0 {
        let tests = counted(out.chancy as usize, "test");
        out.note(format!("{tests} can be finished only if the device makes a certain choice"));
    }
    out.end()?;
    Ok(Generated { statement: out.statement.unwrap_or_default(), totals: out.totals })
}

pub fn suite(graph: &Graph, request: &Request) -> Result<Suite, Error> {
    let mut keeper = sink::Keeper::default();
    let Generated { statement, totals } = write(graph, request, &mut keeper)?;
    let head = sink::head(graph, statement);
    Ok(Suite { head, tests: keeper.tests, closing: Closing { totals, gap: None, is_edited: false } })
}

impl Request {
    /// The method that is named or that the options imply, if they all go with it.
    fn chosen_method(&self) -> Result<Option<Method>, Error> {
        use Method::{Complete, Hsi, PartitionedTour, Random, Tour, Wp};
        let options: [(&str, bool, &[Method]); 3] = [
            ("--extra-states", self.extra_states.is_some(), &[Complete, Hsi, Wp]),
            ("--tests", self.mealy.tests.is_some(), &[Random]),
            ("--no-reset", self.mealy.no_reset, &[PartitionedTour, Tour, Random]),
        ];
        let mut method = self.method;
        for (option, _, methods) in options.into_iter().filter(|it| it.1) {
            if !methods.contains(method.get_or_insert(methods[0])) {
                let values = methods.iter().filter_map(Method::to_possible_value);
                let names: Vec<String> = values.map(|it| format!("`--method {}`", it.get_name())).collect();
                return Err(Error::Unsuited(format!("`{option}` goes only with {}", names.join(" or "))));
            }
        }
        Ok(method)
    }
}

impl Method {
    fn apply(self, graph: &Graph, request: &Request, out: &mut Sink<'_>) -> Result<(), Error> {
        let subject = || Subject::new(graph, request);
        match self {
            Self::Complete | Self::Hsi | Self::Wp => mealy::complete(&subject()?, self, request, out),
            Self::Tour => mealy::transition_tour(&subject()?, out),
            Self::PartitionedTour => mealy::partitioned_tour(&subject()?, request, out),
            Self::Random => mealy::random(&subject()?, request, out),
            Self::Cover if graph.model.directives.covers.is_empty() && request.cover.names.is_empty() => {
                cover::handlers(graph, request, false, out)
            }
            Self::Cover => cover::directives(graph, request, out),
            Self::Handlers => cover::handlers(graph, request, false, out),
            Self::Timers => cover::timers(graph, request, out),
            Self::Paths => communicating::paths(graph, request, communicating::Scope::Product, out),
            Self::Communicating => communicating::paths(graph, request, communicating::Scope::Parts, out),
        }
    }
}

/// The model's own directives come first, then the strongest method that suits it.
fn suitable(graph: &Graph, request: &Request, out: &mut Sink<'_>) -> Result<(), Error> {
    if !graph.model.directives.covers.is_empty() || !request.cover.names.is_empty() {
        return cover::directives(graph, request, out);
    }
    match mealy::if_affordable(graph, request) {
        Some(subject) => mealy::complete(&subject, Method::Complete, request, out),
        None => cover::handlers(graph, request, true, out),
    }
}

impl Display for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Statement { method, finds, .. }, Totals { tests, inputs, notes }) =
            (&self.statement, &self.totals);
        let (tests, inputs) = (counted(*tests as usize, "test"), counted(*inputs as usize, "input"));
        write!(f, "{tests} with {inputs}, by the method {}.\n{}", one_line(method), one_line(finds))?;
        notes.iter().take(SHOWN_NOTES).try_for_each(|note| write!(f, "\nnote: {}", one_line(note)))?;
        match notes.len().saturating_sub(SHOWN_NOTES) {
            0 => Ok(()),
            more => write!(f, "\nand {}, at the end of the suite", counted(more, "more note")),
        }
    }
}
