//! Outputs on several ports, whose order means something only within each.
//!
//! A configuration may put off an output that was seen, for as long as it owes one on another port that may have
//! been overtaken. It then waits for that like any configuration that owes an output, until the same deadline.

use smallvec::SmallVec;

use super::clocks::Role;
use super::config::{Config, Place};
use super::explain::{self, Miss};
use super::{Halt, Judge, Judged, MOST_FORKS, Observation, StateSet};
use crate::explorer::Graph;
use crate::model::{Emit, Evaluator, Expr, FieldRule, Op, OutputId, Pc, PortId, Store, Way};
use crate::step;
use crate::time::{Nanos, Time, Window};

/// The most outputs that can overtake one.
const LONGEST_BACKLOG: usize = 8192;
/// The most configurations that are kept to explain a failure.
const MOST_CLOSEST: usize = 64;

/// A bit for each port.
pub(super) type PortSet = u64;

/// The places among the [`Heard`] outputs of those that a configuration has put off, oldest first.
#[derive(Debug, Default)]
#[expect(clippy::box_collection, reason = "every configuration has one, and few use it")]
pub(super) struct Backlog(Option<Box<Vec<u32>>>);

impl Backlog {
    #[inline]
    pub fn places(&self) -> &[u32] {
        self.0.as_ref().map_or(&[], |it| it)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|it| it.clear());
    }

    #[inline]
    pub fn copy_from(&mut self, other: &Self) {
        self.clear();
        if !other.places().is_empty() {
            self.list().extend(other.places());
        }
    }

    fn list(&mut self) -> &mut Vec<u32> {
        self.0.get_or_insert_default()
    }
}

#[derive(Debug, Default)]
struct Output {
    id: OutputId,
    port: PortId,
    fields: Store,
    window: Window,
}

/// A session's latest outputs, from the first that some configuration has put off.
#[derive(Debug, Default)]
pub(super) struct Heard {
    /// Those from `count` on only keep their room.
    outputs: Vec<Output>,
    count: usize,
    latest: Option<Time>,
    /// The configurations that explained the most outputs before one of these stopped them, and which one.
    closest: Vec<(Box<Config>, Miss)>,
    culprit: u32,
    /// How many of these they had explained.
    explained: usize,
}

impl Heard {
    fn add(&mut self, id: OutputId, port: PortId, fields: &Store, window: Window) -> u32 {
        self.outputs.resize_with(self.outputs.len().max(self.count + 1), Output::default);
        let output = &mut self.outputs[self.count];
        (output.id, output.port, output.window) = (id, port, window);
        output.fields.clone_from(fields);
        self.latest = self.latest.max(Some(window.latest));
        self.count += 1;
        self.count as u32 - 1
    }

    fn at(&self, place: u32) -> &Output {
        &self.outputs[place as usize]
    }

    /// The oldest output of each port in a backlog, and those ports.
    fn heads(&self, config: &Config) -> (SmallVec<[u32; 8]>, PortSet) {
        let mut ports: PortSet = 0;
        let is_first = |place: &u32| {
            let before = ports;
            ports |= 1 << self.at(*place).port;
            ports != before
        };
        (config.backlog.places().iter().copied().filter(is_first).collect(), ports)
    }

    /// An output may have been sent as early as one that overtook it, and as late as one that it overtook. So each
    /// is held to its own deadline, and to no order.
    fn observation(&self, config: &Config, place: u32) -> Observation<'_> {
        let (output, oldest) = (self.at(place), config.backlog.places().first().filter(|&&it| it < place));
        let is_overdue = config.place != Place::Idle && config.due < output.window.earliest;
        let sooner = oldest.filter(|_| !is_overdue).map_or(Time::NEVER, |&it| self.at(it).window.earliest);
        let window = Window::new(output.window.earliest.min(sooner), self.latest.unwrap_or(Time::NEVER));
        Observation::Output { output: output.id, fields: &output.fields, window }
    }

    fn explained_by(&self, config: &Config) -> usize {
        self.count - config.backlog.places().len()
    }
}

impl Judge<'_> {
    #[inline(never)]
    pub(super) fn output_on_port(
        &mut self,
        set: &mut StateSet,
        output: OutputId,
        fields: &Store,
        window: Window,
    ) -> Judged {
        let Way::Port(port) = self.graph.model.output(output).way_of(fields) else {
            return self.observe(set, Observation::Output { output, fields, window });
        };
        let mut heard = set.heard.take().unwrap_or_default();
        self.forget_explained(set, &mut heard);
        let place = heard.add(output, port, fields, window);
        set.configs.iter_mut().for_each(|config| config.backlog.list().push(place));
        self.marks.clear();
        let mut result = if heard.count > LONGEST_BACKLOG {
            Err(Halt::TooManyStates)
        } else {
            self.catch_up(set, &mut heard)
        };
        if result.is_ok() && set.configs.is_empty() {
            result = Err(self.closest_mismatch(set, &mut heard));
        }
        set.heard = Some(heard);
        result?;
        match &mut set.configs[..] {
            [only] => self.settle_only(only, &mut set.waiting, true),
            _ => self.settle_many(set, true),
        }
        if !self.graph.model.counters.is_empty() {
            self.find_certain_reads(output, fields);
        }
        Ok(())
    }

    /// Lets go of the outputs that every configuration has explained.
    fn forget_explained(&mut self, set: &mut StateSet, heard: &mut Heard) {
        let oldest = set.configs.iter().filter_map(|config| config.backlog.places().first()).min();
        let gone = oldest.copied().unwrap_or(heard.count as u32);
        for config in &mut set.configs {
            config.backlog.list().iter_mut().for_each(|place| *place -= gone);
        }
        heard.outputs[..heard.count].rotate_left(gone as usize);
        heard.count -= gone as usize;
        match heard.culprit.checked_sub(gone).zip(heard.explained.checked_sub(gone as usize)) {
            Some(moved) => (heard.culprit, heard.explained) = moved,
            None => self.spare_configs.extend(heard.closest.drain(..).map(|(config, _)| config)),
        }
    }

    /// Takes every configuration through its backlog, an output a round, in each order that the ports allow.
    fn catch_up(&mut self, set: &mut StateSet, heard: &mut Heard) -> Judged {
        let waiting = std::mem::take(&mut set.waiting);
        let (mut round, mut next) = (StateSet::default(), StateSet::default());
        std::mem::swap(&mut round.configs, &mut set.configs);
        let (mut result, mut steps) = (Ok(()), 0);
        while let Some(mut config) = round.configs.pop() {
            steps += 1;
            result = if steps > 4 * MOST_FORKS {
                self.missed.push((config, Miss::Impossible));
                Err(Halt::TooManyStates)
            } else if config.backlog.places().is_empty() {
                self.admit(set, config)
            } else {
                let (heads, ports) = heard.heads(&config);
                match heads.iter().find(|&&place| is_next_on(self.graph, &mut config, heard.at(place).port)) {
                    Some(&place) => self.explain_output(config, place, heard, &waiting, &mut next),
                    None => {
                        let tried = heads.iter().try_for_each(|&place| {
                            self.forks = 0;
                            let copy = self.copy_of(&config)?;
                            self.explain_output(copy, place, heard, &waiting, &mut next)
                        });
                        let by = heard.at(heads[0]).window.latest;
                        let awaited = Observation::Awaited { ports, by, until: heard.latest.unwrap_or(by) };
                        tried.and_then(|()| self.follow(config, awaited, &waiting, set))
                    }
                }
            };
            if result.is_err() {
                set.configs.extend(self.missed.drain(..).map(|(config, _)| config));
                set.configs
                    .extend(self.work.drain(..).chain(round.configs.drain(..)).chain(next.configs.drain(..)));
            }
            self.spare_configs.extend(self.missed.drain(..).map(|(config, _)| config));
            if round.configs.is_empty() {
                std::mem::swap(&mut round.configs, &mut next.configs);
            }
        }
        (set.waiting, set.has_merged_end) = (waiting, set.has_merged_end || next.has_merged_end);
        result
    }

    fn explain_output(
        &mut self,
        mut config: Box<Config>,
        place: u32,
        heard: &mut Heard,
        waiting: &[Box<super::Sent>],
        survivors: &mut StateSet,
    ) -> Judged {
        let (explained, observation) = (heard.explained_by(&config), heard.observation(&config, place));
        config.backlog.list().retain(|&it| it != place);
        let count = survivors.configs.len();
        self.follow(config, observation, waiting, survivors)?;
        let is_telling = |missed: &[(Box<Config>, Miss)]| {
            missed.iter().any(|(_, miss)| matches!(miss, Miss::Timing(_) | Miss::Value))
        };
        let is_closer = heard.closest.is_empty()
            || (explained, is_telling(&self.missed)) > (heard.explained, is_telling(&heard.closest));
        if survivors.configs.len() == count && !self.missed.is_empty() && is_closer {
            self.spare_configs.extend(heard.closest.drain(..).map(|(config, _)| config));
            (heard.culprit, heard.explained) = (place, explained);
        }
        let is_as_close = (heard.culprit, heard.explained) == (place, explained);
        if survivors.configs.len() == count && is_as_close && heard.closest.len() < MOST_CLOSEST {
            heard.closest.append(&mut self.missed);
        }
        self.spare_configs.extend(self.missed.drain(..).map(|(config, _)| config));
        Ok(())
    }

    /// Advances one configuration and its forks. Those that die are left in `missed`.
    fn follow(
        &mut self,
        config: Box<Config>,
        observation: Observation<'_>,
        waiting: &[Box<super::Sent>],
        survivors: &mut StateSet,
    ) -> Judged {
        let mut result = Ok(());
        self.forks = 0;
        self.work.push(config);
        while let Some(mut config) = self.work.pop_if(|_| result.is_ok()) {
            match self.advance(&mut config, waiting, observation) {
                Ok(Ok(())) => result = self.admit(survivors, config),
                Ok(Err(miss)) => self.missed.push((config, miss)),
                Err(halt) => {
                    self.missed.push((config, Miss::Impossible));
                    result = Err(halt);
                }
            }
        }
        self.spare_configs.append(&mut self.visited);
        result
    }

    /// Whether an output that `config` owes at `pc` can have been overtaken by those on `ports`, which came `by` then.
    #[inline(never)]
    pub(super) fn can_be_overtaken(
        &self,
        config: &mut Config,
        pc: Pc,
        ports: PortSet,
        by: Time,
    ) -> Judged<bool> {
        let owed: SmallVec<[_; 16]> = step::owed(self.graph, pc, &config.store).collect();
        if owed.iter().all(|(_, emit)| ports_of(self.graph, emit, &mut config.store) & !ports == 0) {
            return Ok(false);
        }
        if config.is_supposed() {
            if !config.clocks.triggered_by(by) {
                return Ok(false);
            }
            config.due = config.clocks.window(Role::Base).latest + self.tightest_bound(config, pc)?;
        }
        Ok(true)
    }

    fn closest_mismatch(&mut self, set: &mut StateSet, heard: &mut Heard) -> Halt {
        let Output { id: output, ref fields, window, .. } = heard.outputs[heard.culprit as usize];
        let mut mismatch =
            explain::mismatch(self.graph, &mut heard.closest, Observation::Output { output, fields, window });
        mismatch.later_outputs = heard.count - 1 - heard.culprit as usize;
        set.configs.extend(heard.closest.drain(..).map(|(config, _)| config));
        Halt::Mismatch(Box::new(mismatch))
    }

    /// The last configurations have died of waiting. If others got further, or these only supposed a handler to
    /// have run, the fault lies with an output that they had put off.
    #[cold]
    pub(super) fn blame_backlog(&mut self, set: &mut StateSet, halt: Halt) -> Halt {
        let is_behind = |heard: &mut Box<Heard>| {
            let reach = |config: &Config| heard.explained_by(config) + usize::from(!config.is_supposed());
            !heard.closest.is_empty() && set.configs.iter().all(|config| reach(config) <= heard.explained)
        };
        match (halt, set.heard.take_if(is_behind)) {
            (Halt::Mismatch(_), Some(mut heard)) => self.closest_mismatch(set, &mut heard),
            (halt, _) => halt,
        }
    }

    /// Which `emit` an output is may be decided only later, so a field counts if every `emit` reads the counter there.
    fn find_certain_reads(&mut self, output: OutputId, fields: &Store) {
        let emits = self.graph.code.iter().filter_map(|op| match op {
            Op::Emit(emit) if emit.output == output => Some(&emit.fields),
            _ => None,
        });
        for (index, rule) in emits.clone().next().into_iter().flatten().enumerate() {
            if let FieldRule::Read(counter) = rule
                && emits.clone().all(|rules| rules[index] == *rule)
            {
                self.reads.push((*counter, fields.values[index]));
            }
        }
    }

    pub(super) fn forget_heard(&mut self, heard: &mut Heard) {
        self.spare_configs.extend(heard.closest.drain(..).map(|(config, _)| config));
        (heard.count, heard.latest) = (0, None);
    }
}

impl Config {
    /// Whether it runs the handler of a timer or a `may` that no output has shown yet.
    fn is_supposed(&self) -> bool {
        self.is_spontaneous && !self.handler_has_emitted
    }
}

impl StateSet {
    /// Whether some configuration has put off no output.
    pub fn explains_all_outputs(&self) -> bool {
        self.configs.iter().any(|config| config.backlog.places().is_empty())
    }

    /// By when the device has taken every input so far, so that one on another port cannot overtake them.
    pub fn inputs_taken_by(&self, graph: &Graph) -> Time {
        let taken_by = |config: &Config| match config.handler_has_emitted {
            true => Time::LONG_AGO,
            false => config.clocks.taken_by(graph.node(config.node).patience) + Nanos(1),
        };
        let last = self.configs.iter().map(|config| taken_by(config)).max();
        last.filter(|_| self.has_taken_all()).unwrap_or(Time::NEVER)
    }
}

/// The ports on which an owed output can come.
fn ports_of(graph: &Graph, emit: &Emit, store: &mut Store) -> PortSet {
    let message = graph.model.output(emit.output);
    if let Some(FieldRule::Equal(index)) = emit.fields.first().filter(|_| !message.port_indices.is_empty())
        && let Way::Port(port) = message.way_at(Evaluator::new(store).value(index))
    {
        return 1 << port;
    }
    message.ports().fold(0, |set, port| set | 1 << port)
}

/// Whether the next output on `port` can be taken for the very next output, with nothing lost. Without this, the
/// outputs of an `any_order` on N ports would make 2^N configurations.
fn is_next_on(graph: &Graph, config: &mut Config, port: PortId) -> bool {
    let Place::Owing(at) = config.place else { return false };
    let owed: SmallVec<[_; 16]> = step::owed(graph, at, &config.store).collect();
    let is_interchangeable = |&(pc, emit): &(Pc, &Emit)| {
        emit.within == owed[0].1.within
            && emit.condition == Expr::TRUE
            && !emit.fields.iter().any(|rule| matches!(rule, FieldRule::Bind(_)))
            && matches!(graph.code[pc.next().index()..], [Op::Set { .. }, Op::Jump(to), ..] if to == at)
    };
    (owed.len() == 1 || owed.iter().all(is_interchangeable))
        && owed.iter().any(|(_, emit)| ports_of(graph, emit, &mut config.store) == 1 << port)
}
