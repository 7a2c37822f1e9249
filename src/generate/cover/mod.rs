//! A test for each coverage task, from a random representative, as GOTCHA makes them.
//!
//! The tasks are those of a `cover` directive, the model's handlers, or the boundaries of its timers.

mod compose;
mod draw;
mod idle;
mod rules;
mod search;
mod tree;

use clap::{Args, value_parser};

pub(super) use compose::has_choices;
pub(super) use rules::{Choice, Goal, Rules, Successor, split};
pub use tree::Order;

use self::compose::{Composer, Outcome};
use self::search::{Plan, Search};
use self::tree::Tree;
use super::{Error, Request, Sink};
use crate::explorer::Graph;
use crate::model::{Cover, Model, Situation, TransitionId, Trigger, did_you_mean};
use crate::report::{counted, is_to_be_covered, thousands};
use crate::space::{self, Space};
use crate::suite::{Freedom, Statement};

const COVER_STATES: u32 = 5_000_000;
const HANDLER_STATES: u32 = 200_000;
const TESTS_A_HANDLER: u32 = 16;
/// Where a guard leaves more values than this, tests of handlers and timers try those at its boundaries.
const HANDLER_DOMAIN: i128 = 64;
const MOST_LISTED: usize = 10_000;

const FINDS_HANDLERS: &str = "Each handler that the tester can bring about is taken, so one whose outputs are always \
                              wrong, missing, early or late is found.";
const FINDS_TIMERS: &str = "Each timer is let expire, and each input is sent just before and just after that, so a timer \
                            that is always too short or too long, or that an input always fails to start again or to \
                            stop, is found if its expiry shows and misses its window by more than the link hides.";

#[derive(Clone, Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Tasks (cover, handlers and timers)")]
#[group(id = "tasks")]
pub struct Options {
    /// The `cover` directives to make tests for [default: all]
    #[arg(long = "cover", value_name = "NAME", value_delimiter = ',')]
    pub names: Vec<String>,
    /// Test each task from each of the states that this `cover` directive tells apart
    #[arg(long, value_name = "NAME")]
    pub start: Option<String>,
    /// The most tests for each task [default: 1, or 16 for a handler]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub per_task: Option<u32>,
    /// Choose among the nearest representatives of a task, and not among all
    #[arg(long)]
    pub shortest: bool,
    /// Leave out tests that can be finished only if the device makes a certain choice
    #[arg(long)]
    pub forced: bool,
    /// The most inputs in a test
    #[arg(long, value_name = "N")]
    pub max_length: Option<u32>,
    /// Which states the search takes up first [default: breadth for a directive, else coverage]
    #[arg(long, value_enum, ignore_case = true)]
    pub order: Option<Order>,
    /// Write a test as soon as its task is found
    #[arg(long)]
    pub on_the_fly: bool,
    /// Stop the search at so many states [default: 5000000 for a directive, else until no more is found]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000_000))]
    pub max_states: Option<u32>,
}

pub fn directives(graph: &Graph, request: &Request, out: &mut Sink<'_>) -> Result<(), Error> {
    let (model, options) = (&graph.model, &request.cover);
    let mut covers = options.names.iter().map(|name| named(model, name)).collect::<Result<Vec<_>, _>>()?;
    if covers.is_empty() {
        covers.extend(model.directives.covers.iter().filter(|it| Some(&it.name) != options.start.as_ref()));
    }
    if covers.is_empty() {
        return handlers(graph, request, false, out);
    }
    let names = covers.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
    let finds = format!(
        "Each task of {names} that the search reaches is performed, so a fault that shows in the outputs whenever \
         one of them is performed is found."
    );
    generate(graph, request, ("cover", finds), covers.into_iter().map(Goal::Cover).collect(), out)
}

pub fn handlers(
    graph: &Graph,
    request: &Request,
    adds_timers: bool,
    out: &mut Sink<'_>,
) -> Result<(), Error> {
    if adds_timers && has_timers(graph) {
        let statement = ("handlers and timers", format!("{FINDS_HANDLERS} {FINDS_TIMERS}"));
        return generate(graph, request, statement, vec![Goal::Handlers, Goal::Timers], out);
    }
    generate(graph, request, ("handlers", FINDS_HANDLERS.to_owned()), vec![Goal::Handlers], out)
}

pub fn timers(graph: &Graph, request: &Request, out: &mut Sink<'_>) -> Result<(), Error> {
    if !has_timers(graph) {
        return Err(Error::Unsuited(
            "the model has no timer; `--method handlers` suits any model".to_owned(),
        ));
    }
    generate(graph, request, ("timers", FINDS_TIMERS.to_owned()), vec![Goal::Timers], out)
}

fn has_timers(graph: &Graph) -> bool {
    !graph.model.machine.timers.is_empty()
}

fn named<'m>(model: &'m Model, name: &str) -> Result<&'m Cover, Error> {
    let all = &model.directives.covers;
    all.iter().find(|it| it.name == name).ok_or_else(|| {
        let names = all.iter().map(|it| it.name.as_str());
        let listed =
            (!all.is_empty()).then(|| format!("it has {}", names.clone().collect::<Vec<_>>().join(", ")));
        let help = did_you_mean(name, names).or(listed).unwrap_or_else(|| "it has none".to_owned());
        Error::Unsuited(format!("the model has no `cover {name}`; {help}"))
    })
}

fn generate<'g>(
    graph: &'g Graph,
    request: &Request,
    (method, finds): (&str, String),
    goals: Vec<Goal<'g>>,
    out: &mut Sink<'_>,
) -> Result<(), Error> {
    let (model, options) = (&graph.model, &request.cover);
    let starts = options.start.as_deref().map(|name| named(model, name)).transpose()?;
    let lengths = (request.length.unwrap_or(0), options.max_length.unwrap_or(u32::MAX));
    let problem = match starts {
        Some(Cover { situation: Situation::Path(_), .. }) => {
            "`--start` takes a cover of states, and not one of events"
        }
        _ if lengths.0 > lengths.1 => "`--length` is more than `--max-length`",
        _ if request.extra_states.is_some() => "`--extra-states` does not go with a method that covers tasks",
        _ => "",
    };
    if !problem.is_empty() {
        return Err(Error::Unsuited(problem.to_owned()));
    }
    out.begin(Statement { method: method.to_owned(), finds, resets: true, observes_silence: true })?;
    let freedom = Freedom::new(graph);
    for goal in goals {
        let is_directive = matches!(goal, Goal::Cover(_));
        let usual = space::Options::default();
        let largest_domain = if is_directive { usual.largest_domain } else { HANDLER_DOMAIN };
        let keeps_variables_at_outputs = rules::paths(model, goal).next().is_some();
        let space =
            Space::with(graph, space::Options { largest_domain, keeps_variables_at_outputs, ..usual });
        let most_states =
            options.max_states.unwrap_or(if is_directive { COVER_STATES } else { HANDLER_STATES }) as usize;
        let is_handlers = matches!(goal, Goal::Handlers);
        let plan = Plan {
            per_task: options.per_task.unwrap_or(if is_handlers { TESTS_A_HANDLER } else { 1 }) as usize,
            per_chancy_task: if options.forced { 0 } else { options.per_task.unwrap_or(1) as usize },
            is_on_the_fly: options.on_the_fly,
            is_shortest: options.shortest || !is_directive,
            most_states,
            most_inputs: lengths.1,
            is_impatient: !is_directive && options.max_states.is_none(),
            task_count: (is_handlers && starts.is_none()).then(|| wanted_handlers(model).count()),
        };
        let order = options.order.unwrap_or(if is_directive { Order::Breadth } else { Order::Coverage });
        let rules = Rules::new(&space, &freedom, goal, starts);
        let mut search = Search::new(rules, Tree::new(&space, order), plan, request.seed);
        let has_choices = compose::has_choices(graph) || !freedom.tests.is_empty();
        let (rng, memory) = (fastrand::Rng::with_seed(request.seed), Default::default());
        let mut composer = Composer {
            graph,
            goal,
            starts,
            lengths,
            most_states,
            has_choices,
            is_forced: options.forced,
            rng,
            memory,
        };
        search.run(&mut composer, out)?;
        remarks(&search, &composer).into_iter().for_each(|note| out.note(note));
    }
    Ok(())
}

fn wanted_handlers(model: &Model) -> impl Iterator<Item = TransitionId> {
    let is_wanted =
        |&at: &usize| model.machine.transitions[at].trigger != Trigger::May && is_to_be_covered(model, at);
    (0..model.machine.transitions.len()).filter(is_wanted).map(TransitionId::new)
}

/// How far the search got, and each task that has no test.
fn remarks(search: &Search<'_>, composer: &Composer<'_>) -> Vec<String> {
    let (model, referee) = (&composer.graph.model, &search.rules.referee);
    let covered = search.entries.iter().filter(|it| it.tests > 0).count();
    let (subject, all) = match composer.goal {
        Goal::Cover(cover) => (cover.name.as_str(), search.entries.len()),
        Goal::Handlers if composer.starts.is_none() => {
            ("handlers", wanted_handlers(model).count().max(covered))
        }
        Goal::Handlers => ("handlers", search.entries.len()),
        Goal::Timers => ("timers", search.entries.len()),
    };
    let (tasks, states) = (counted(all, "task"), counted(search.tree.len(), "state"));
    let mut notes =
        vec![format!("{subject}: tests for {} of {tasks}, found in {states}", thousands(covered as u64))];
    let is_directive = matches!(composer.goal, Goal::Cover(_));
    let limits = [
        (!search.is_complete, "the search was cut off, so a larger `--max-states` may find more tasks"),
        (
            is_directive && !search.rules.stepper.is_exact,
            "wide fields were sampled, so more tasks may be reachable",
        ),
        (
            referee.is_unforced,
            "the tasks turn on values that the device chooses or that are secret, which no test can fix",
        ),
    ];
    notes.extend(limits.iter().filter(|it| it.0).map(|it| format!("{subject}: {}", it.1)));
    notes.extend(referee.fault.iter().map(|fault| {
        let place = model.sources.locate(fault.span);
        format!(
            "{subject}: moves that are errors in the model were left out, as at {place}: {}",
            fault.message
        )
    }));
    let mut missed: Vec<_> = search.entries.iter().filter(|it| it.tests == 0).collect();
    missed.sort_by_key(|it| &it.task);
    let mut listed: Vec<String> = missed
        .into_iter()
        .map(|entry| {
            let reason = match entry.obstacle {
                Some(Outcome::NoEnd) => "no test can end after it, within `forbid` and `test ends`",
                Some(Outcome::NeedsChoice) => "its test needs a choice of the device",
                Some(Outcome::TooShort) => "no test with it is as long as `--length`",
                Some(Outcome::TooLong) => "its test would be longer than `--max-length`",
                _ => "no test was found that the timers and `--max-states` allow",
            };
            format!("reachable, not covered: {}: {reason}", composer.name(&entry.task))
        })
        .collect();
    if matches!(composer.goal, Goal::Handlers) {
        let found: foldhash::HashSet<usize> = search.entries.iter().map(|it| it.task[0] as usize).collect();
        let unreached = (0..model.machine.transitions.len())
            .filter(|at| !found.contains(at) && is_to_be_covered(model, *at));
        listed.extend(unreached.map(TransitionId::new).map(|id| match model.transition(id).trigger {
            Trigger::May => format!("left to the device: {}", model.describe(id)),
            _ if model.transition(id).tags.iter().any(|&tag| model.weight(tag) == 0.0) => {
                format!("left out by a weight of 0: {}", model.describe(id))
            }
            _ => format!("not reached: {}", model.describe(id)),
        }));
    }
    let unlisted = listed.len().saturating_sub(MOST_LISTED);
    notes.extend(listed.into_iter().take(MOST_LISTED));
    notes.extend((unlisted > 0).then(|| format!("{subject}: {} not listed", counted(unlisted, "more task"))));
    notes
}
