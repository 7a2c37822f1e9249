//! Testing on the fly.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use super::{Control, Direct, Error, Gateway, Reach, reject};
use crate::driver::{Driver, Ending, Legacy, Pace, Past, Pilot, Recorder, Settings, Share, Tally, Watching};
use crate::explorer::Graph;
use crate::link::Link;
use crate::measure::{Gauge, PairLatency};
use crate::report::{Requirements, Summary};
use crate::steer::{Routes, Wishes, outcomes_outside_forbidden};
use crate::strategy::{self, Atlas, Menus, Rehearsal, forceable_outcomes};
use crate::time::{Nanos, Time};
use crate::trace::{Archive, Header, Kit, Recording};
use crate::wire;

const DEFAULT_SESSIONS: u32 = 64;
const DEFAULT_IN_FLIGHT: u32 = 64;
const DEFAULT_DURATION: Nanos = Nanos::seconds(5);

#[derive(Clone, Debug)]
pub struct Options {
    /// By default 64, or as many as there are keys, or one without a key.
    pub sessions: Option<u32>,
    /// By default 64.
    pub in_flight: Option<u32>,
    /// With neither this nor `steps`, a run lasts 5 s.
    pub duration: Option<Nanos>,
    pub steps: Option<u64>,
    /// By default a new one.
    pub seed: Option<u64>,
    /// By default a new place in the key space, so that what an earlier run left in the device does not matter.
    pub first_key: Option<u64>,
    /// How long a message may take on a direct link, each way.
    pub allowance: Nanos,
    /// Needs the gateway of a simulator. A seed then repeats the run exactly.
    pub virtual_time: bool,
    pub lossy: bool,
    pub keep_going: bool,
    /// By default a test is guided, and a job that measures draws by weight.
    pub strategy: Option<strategy::Kind>,
    /// By default each session sends as soon as it can.
    pub pace: Option<Pace>,
    /// The time over which the sessions begin.
    pub ramp: Nanos,
    /// How long a device may take to accept a connection, or as a process to start.
    pub startup: Nanos,
    /// The largest share of the inputs that may go unjudged in a `pass`, from 0 to 1.
    pub most_unjudged: f64,
    /// The purposes and covers to steer toward, by name. The run ends when they are reached.
    pub purposes: Vec<String>,
    pub covers: Vec<String>,
    /// Where traces go. Without it, none is kept.
    pub archive: Option<Arc<Archive>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sessions: None,
            in_flight: None,
            duration: None,
            steps: None,
            seed: None,
            first_key: None,
            allowance: Nanos::millis(5),
            virtual_time: false,
            lossy: false,
            keep_going: false,
            strategy: None,
            pace: None,
            ramp: Nanos::ZERO,
            startup: Nanos::seconds(10),
            most_unjudged: 0.01,
            purposes: Vec::new(),
            covers: Vec::new(),
            archive: None,
        }
    }
}

pub type Recorded<'r> = &'r RefCell<dyn Recorder + 'r>;

/// A model made ready to test devices with.
pub struct Run<'g> {
    graph: &'g Graph,
    menus: Menus,
    strategy: Option<strategy::Kind>,
    atlas: OnceLock<Option<Atlas>>,
    wishes: Wishes,
    /// Found when a run is first steered.
    routes: OnceLock<Routes>,
    settings: Settings,
    requirements: Requirements,
    archive: Option<Arc<Archive>>,
}

impl<'g> Run<'g> {
    pub fn new(graph: &'g Graph, options: &Options) -> Result<Self, Error> {
        reject(graph, wire::missing_layouts(&graph.model))?;
        let menus = Menus::new(graph);
        let outcomes = forceable_outcomes(graph, &menus, &Rehearsal::new(graph, &menus));
        let wishes = Wishes::named(&graph.model, &options.purposes, &options.covers).map_err(Error::Usage)?;
        let outcomes =
            if wishes.is_empty() { outcomes_outside_forbidden(graph, outcomes) } else { Vec::new() };
        let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        let settings = Settings {
            share: Share::WHOLE,
            sessions: session_count(graph, options.sessions)?,
            in_flight: options.in_flight.unwrap_or(DEFAULT_IN_FLIGHT).max(1),
            duration: options.duration.or(options.steps.is_none().then_some(DEFAULT_DURATION)),
            steps: options.steps,
            seed,
            first_key: options
                .first_key
                .or(options.virtual_time.then_some(seed))
                .unwrap_or_else(|| fastrand::u64(..)),
            allowance: if options.virtual_time { Nanos(1) } else { options.allowance },
            virtual_time: options.virtual_time,
            lossy: options.lossy,
            keep_going: options.keep_going,
            pace: options.pace,
            ramp: options.ramp,
            startup: options.startup,
            audits_at_intervals: true,
            stops_at_outage: false,
        };
        Ok(Self {
            graph,
            menus,
            strategy: options.strategy,
            atlas: OnceLock::new(),
            wishes,
            routes: OnceLock::new(),
            settings,
            requirements: Requirements { outcomes, most_unjudged: options.most_unjudged },
            archive: options.archive.clone().filter(|it| it.recording != Recording::None),
        })
    }

    pub fn graph(&self) -> &'g Graph {
        self.graph
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn kit(&self) -> Kit<'_> {
        Kit { graph: self.graph, menus: &self.menus, settings: &self.settings }
    }

    /// Gives `job` a recorder for its drivers if traces are kept, and returns once they are written.
    pub fn recording<T>(&self, header: &Header, job: impl FnOnce(Option<Recorded<'_>>) -> T) -> T {
        match &self.archive {
            Some(archive) => archive.attend(self.kit(), header, |clerk| job(Some(clerk))),
            None => job(None),
        }
    }

    pub(super) fn records_fully(&self) -> bool {
        self.archive.as_ref().is_some_and(|it| it.recording == Recording::Full)
    }

    pub(super) fn unless_model_fault(&self, tally: Tally) -> Result<Tally, Error> {
        if let Some(Ending::ModelFault(fault)) = &tally.ending {
            let note = "this is an error in the model, and says nothing of the device";
            reject(self.graph, vec![fault.diagnostic().note(note)])?;
        }
        Ok(tally)
    }

    /// For inputs that are given, which need not reach every outcome.
    pub fn without_required_outcomes(mut self) -> Self {
        self.requirements.outcomes.clear();
        self
    }

    pub fn against(&self, mut device: impl Reach, control: &Control) -> Result<Summary, Error> {
        let (tally, latency) = self.gauged(&self.settings, &mut device, control)?;
        Ok(Summary { latency, ..self.summary(device.name(), &tally) })
    }

    pub(super) fn gauged(
        &self,
        settings: &Settings,
        device: &mut dyn Reach,
        control: &Control,
    ) -> Result<(Tally, Vec<PairLatency>), Error> {
        let gauge = RefCell::new(Gauge::sampling(self.graph, settings.sessions));
        let atlas = self.atlas(strategy::Kind::Guided);
        let tally = Series { atlas, ..self.series(device, control) }.steered().run(settings, &[&gauge])?;
        Ok((tally, gauge.borrow().pairs()))
    }

    /// Tests a device that speaks its own wire format on a link of the caller's.
    pub fn over(&self, link: &mut impl Link, control: &Control) -> Result<Summary, Error> {
        self.against(Direct(link), control)
    }

    /// Tests a device behind a gateway on a link of the caller's.
    pub fn over_gateway(&self, link: &mut impl Link, control: &Control) -> Result<Summary, Error> {
        self.against(Gateway(link), control)
    }

    pub fn series<'s>(&'s self, device: &'s mut dyn Reach, control: &'s Control) -> Series<'s> {
        Series {
            run: self,
            device,
            control,
            atlas: self.atlas(strategy::Kind::Random),
            legacy: None,
            count: 0,
            routes: None,
        }
    }

    /// What the guided strategy needs, if that is the one asked for or the `default`.
    fn atlas(&self, default: strategy::Kind) -> Option<&Atlas> {
        let is_guided = self.strategy.unwrap_or(default) == strategy::Kind::Guided;
        is_guided.then(|| self.atlas.get_or_init(|| Atlas::new(self.graph, &self.menus)).as_ref())?
    }

    pub fn summary(&self, link: String, tally: &Tally) -> Summary {
        self.summary_with(&self.settings, link, tally)
    }

    /// For a job that ran with settings of its own.
    pub fn summary_with(&self, settings: &Settings, link: String, tally: &Tally) -> Summary {
        Summary::new(self.graph, settings, link, tally, &self.requirements)
    }

    pub fn requirements(&self) -> &Requirements {
        &self.requirements
    }

    /// The most sessions that leave enough keys free for a new one to be found quickly.
    pub fn roomy_sessions(&self) -> u32 {
        match self.graph.model.key.as_ref().map(|key| key.ty.range().size().min(u32::MAX.into()) as u32) {
            Some(keys @ ..=256) => keys,
            Some(keys) => keys / 4 * 3,
            None => self.settings.sessions,
        }
    }
}

/// Runs against one device, one after another. Each allows for what the one before has left in the device.
pub struct Series<'s> {
    run: &'s Run<'s>,
    pub device: &'s mut dyn Reach,
    pub control: &'s Control,
    atlas: Option<&'s Atlas>,
    pub legacy: Option<Legacy>,
    count: u64,
    routes: Option<&'s Routes>,
}

impl Series<'_> {
    /// Steers toward violations, or toward the purposes and covers that were asked for. A job that measures does not.
    pub fn steered(self) -> Self {
        let Run { graph, wishes, routes, .. } = self.run;
        let has_goals = !wishes.is_empty() || !graph.model.directives.properties.is_empty();
        Self { routes: has_goals.then(|| routes.get_or_init(|| Routes::new(graph, wishes.clone()))), ..self }
    }

    /// Goes on from a run that was killed, and may have left the device anywhere. `salt` sets the choices apart.
    pub fn follow_unknown_run(&mut self, salt: u64) {
        let Run { graph, menus, settings, .. } = self.run;
        let driver = Driver::new(graph, menus, Settings { sessions: 1, ..settings.clone() });
        (self.legacy, self.count) = (driver.into_unknown_legacy(), salt);
    }

    pub fn run(&mut self, settings: &Settings, observers: &[Watching<'_>]) -> Result<Tally, Error> {
        self.piloted(settings, observers, None)
    }

    /// A pilot takes the strategy's place.
    pub fn piloted(
        &mut self,
        settings: &Settings,
        observers: &[Watching<'_>],
        pilot: Option<&RefCell<dyn Pilot + '_>>,
    ) -> Result<Tally, Error> {
        let header = self.header(settings);
        self.run.recording(&header, |recorder| self.drive(settings, observers, pilot, recorder))
    }

    /// The head of a trace of the next run.
    pub fn header(&self, settings: &Settings) -> Header {
        let header = Header::new(self.run.graph, settings, self.device.name());
        Header { past: self.legacy.as_ref().map_or(Past::None, |_| Past::Run(Time::LONG_AGO)), ..header }
    }

    /// Keeps no trace but through `recorder`.
    pub fn drive(
        &mut self,
        settings: &Settings,
        observers: &[Watching<'_>],
        pilot: Option<&RefCell<dyn Pilot + '_>>,
        recorder: Option<Recorded<'_>>,
    ) -> Result<Tally, Error> {
        let Run { graph, menus, .. } = self.run;
        if let Some(legacy) = &self.legacy {
            self.device.rest(legacy.rest, settings.virtual_time, self.control);
        }
        let settings = Settings { seed: settings.seed.wrapping_add(self.count), ..settings.clone() };
        let observers: Vec<Watching<'_>> = observers.iter().map(|&it| it as _).collect();
        let new_driver = || {
            let driver = Driver::new(graph, menus, settings.clone()).after(self.legacy.as_ref());
            driver
                .navigated_by(self.atlas)
                .steered_by(self.routes)
                .observed_by(&observers)
                .piloted_by(pilot.map(|it| it as _))
                .recorded_by(recorder.map(|it| it as _))
        };
        let mut tally = self.run.unless_model_fault(self.device.test(&new_driver, self.control)?)?;
        (self.legacy, self.count) = (tally.legacy.take(), self.count + 1);
        Ok(tally)
    }
}

fn session_count(graph: &Graph, wanted: Option<u32>) -> Result<u32, Error> {
    let key = graph.model.key.as_ref();
    let keys = key.map_or(1, |key| key.ty.range().size().min(u32::MAX.into()) as u32);
    match (wanted, key) {
        (Some(wanted), Some(key)) if wanted > keys => Err(Error::Usage(format!(
            "{wanted} sessions need as many keys, but `{}` has only {keys} values",
            key.name
        ))),
        (Some(wanted), None) => Ok(wanted.max(1)),
        _ => Ok(wanted.unwrap_or(DEFAULT_SESSIONS).clamp(1, keys)),
    }
}
