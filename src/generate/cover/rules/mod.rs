//! The moves that a test may make, and the tasks that each performs.
//!
//! A state of the search is a state of the space, and after it the number of a [`Mark`].

mod referee;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::draw::Drawer;
use super::idle::{Class, Idlers};
use crate::explorer::Edge;
use crate::model::{
    Cover, Event, Fault, InputId, Model, Path, Pc, Situation, StateId, Store, TimerId, Trigger, Value,
};
use crate::monitor::{Scene, Trail};
use crate::space::{Label, Move, Space, Stepper};
use crate::suite::{Clocks, Freedom};
use crate::time::Nanos;

pub type Task = SmallVec<[Value; 4]>;

#[derive(Clone, Copy)]
pub enum Goal<'m> {
    Cover(&'m Cover),
    /// A task is a handler's number.
    Handlers,
    /// A task is one of the three kinds below, a timer's number, and a handler's.
    Timers,
}

pub const BEFORE: Value = 0;
pub const EXPIRY: Value = 1;
pub const AFTER: Value = 2;

/// What a test has done so far, as far as that matters later.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Mark {
    clocks: Clocks,
    /// One for each forbidden path.
    trails: Vec<Trail>,
    /// One partial match of the goal's path: the leg that it waits for, and what it has kept.
    progress: (usize, Task),
    /// The start that it has come through, if starts are asked for.
    start: Option<Task>,
    /// The timer that has expired since the last input.
    expired: Option<TimerId>,
    /// Whether its key or its link takes no more inputs.
    is_closed: bool,
}

pub struct Successor<'a> {
    pub state: &'a [u64],
    /// `None` for a silence of one quiescence window.
    pub label: Option<&'a Label>,
    /// Each ends with the start that it is performed from.
    pub tasks: &'a [Task],
}

pub struct Rules<'s> {
    pub stepper: Stepper<'s>,
    pub referee: Referee<'s>,
    has_silences: bool,
    idlers: Idlers<'s>,
    drawer: Option<Drawer<'s>>,
}

/// Which moves of a state are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    All,
    /// All but those of idle edges.
    Changing,
    /// Those of the idle edge that begins here.
    Idle(Pc),
    Of(InputId),
}

pub struct Referee<'s> {
    /// The first error of the model that a move came upon. Such moves are left out.
    pub fault: Option<Fault>,
    /// Whether a task has turned on a value that a test cannot fix.
    pub is_unforced: bool,
    space: &'s Space<'s>,
    model: &'s Model,
    freedom: &'s Freedom<'s>,
    goal: Goal<'s>,
    starts: Option<&'s Cover>,
    forbidden: Vec<&'s Path>,
    scene: Scene<'s>,
    marks: Vec<Mark>,
    numbers: HashMap<Mark, u64>,
    /// The state that is being left.
    before: (Store, StateId),
    tasks: Vec<Task>,
    values: Vec<Value>,
    row: Vec<u64>,
}

/// The paths that a search has to follow.
pub fn paths<'m>(model: &'m Model, goal: Goal<'m>) -> impl Iterator<Item = &'m Path> {
    let own = if let Goal::Cover(cover) = goal { Some(&cover.situation) } else { None };
    model.directives.forbidden.iter().chain(own).filter_map(Situation::path)
}

impl<'s> Rules<'s> {
    pub fn new(
        space: &'s Space<'s>,
        freedom: &'s Freedom<'s>,
        goal: Goal<'s>,
        starts: Option<&'s Cover>,
    ) -> Self {
        let model = &space.graph.model;
        let forbidden: Vec<&Path> = model.directives.forbidden.iter().filter_map(Situation::path).collect();
        let first = Mark { trails: vec![Trail::default(); forbidden.len()], ..Mark::default() };
        let reads_free = |cover: &Cover| {
            cover
                .projection
                .iter()
                .any(|it| it.reads(&|reg| freedom.variables.get(reg.index()) == Some(&true)))
        };
        let referee = Referee {
            fault: None,
            is_unforced: matches!(goal, Goal::Cover(cover) if reads_free(cover)),
            space,
            model,
            freedom,
            goal,
            starts,
            forbidden,
            scene: Scene::new(model),
            marks: vec![first.clone()],
            numbers: HashMap::from_iter([(first, 0)]),
            before: (Store::zeroed(model.machine.register_count), StateId(0)),
            tasks: Vec::new(),
            values: Vec::new(),
            row: Vec::new(),
        };
        let mut events = paths(model, goal).flat_map(|it| &it.legs).flat_map(|it| &it.choices);
        let has_silences = events.any(|it| matches!(it.event, Event::Delta | Event::Tick));
        let cover = if let Goal::Cover(cover) = goal { Some(cover) } else { None };
        let (idlers, drawer) =
            (Idlers::new(space.graph, cover), cover.is_none().then(|| Drawer::new(space.graph)));
        Self { stepper: space.stepper(), referee, has_silences, idlers, drawer }
    }

    pub fn starts(&mut self, mut visit: impl FnMut(Successor<'_>)) {
        self.stepper
            .starts(|it| self.referee.judge(0, it, self.referee.freedom.heartbeats(it.node), &mut visit));
        self.referee.fault = self.stepper.faults.first().map(|(_, fault)| fault.clone());
    }

    pub fn successors(&mut self, row: &[u64], choice: Choice, mut visit: impl FnMut(Successor<'_>)) {
        let (referee, (state, mark)) = (&mut self.referee, split(row));
        let (space, node) = (referee.space, referee.space.node(state));
        let (heartbeats, quiescence) = (referee.freedom.heartbeats(node), space.graph.node(node).quiescence);
        space.unpack(state, &mut referee.before.0);
        referee.before.1 = space.machine_state(state);
        // An input would race a timer that is due at any moment.
        let Mark { clocks, is_closed, .. } = &referee.marks[mark];
        let is_due =
            clocks.timers(heartbeats).any(|(_, [least, most])| least == Nanos::ZERO && most <= quiescence);
        let (takes_inputs, idle) = (!is_due && !*is_closed, self.idlers.of(node));
        let is_wanted = |edge: &Edge| match choice {
            Choice::All => true,
            Choice::Changing => idle.iter().all(|it| it.entry != edge.entry),
            Choice::Of(input) => edge.trigger == Trigger::Input(input),
            Choice::Idle(entry) => entry == edge.entry,
        };
        let mut drawer = self.drawer.as_mut().filter(|_| takes_inputs).and_then(|it| it.begin(node));
        let mut judge = |step: &Move<'_>| {
            drawer.iter_mut().for_each(|drawer| _ = drawer.is_new(step));
            referee.judge(mark, step, heartbeats, &mut visit)
        };
        let rest = match takes_inputs {
            true => self.stepper.moves_by(state, is_wanted, &mut judge),
            false => self.stepper.own_moves(state, &mut judge),
        };
        if referee.fault.is_none() {
            referee.fault = self.stepper.faults.first().map(|(_, fault)| fault.clone());
        }
        if let Some(drawer) = drawer.filter(|_| !rest.is_urgent && !self.stepper.is_exact) {
            let variables = referee.before.0.clone();
            drawer.draw((state, node, &variables), &mut self.stepper, |it| {
                referee.judge(mark, it, heartbeats, &mut visit)
            });
        }
        let mut next = self.has_silences.then(|| referee.marks[mark].clone());
        if let Some(mut next) =
            next.take_if(|it| it.clocks.timers(heartbeats).all(|(_, left)| left[0] > quiescence))
            && !rest.is_urgent
        {
            next.clocks.pass([quiescence; 2], heartbeats);
            let silence = if rest.is_quiescent { Event::Delta } else { Event::Tick };
            let (store, label) = (referee.before.0.clone(), Label::default());
            let still = Move { label: &label, target: state, node, store: &store, at_outputs: &[] };
            let result = referee.follow((mark, next), &still, Some(silence), &mut visit);
            referee.note(result);
        }
    }

    /// Each idle edge of a state, with the class that the state is in for it.
    pub fn idle_edges(&mut self, row: &[u64], mut visit: impl FnMut(Class)) {
        let (referee, (state, mark)) = (&mut self.referee, split(row));
        for edge in self.idlers.of(referee.space.node(state)).iter() {
            referee.space.unpack(state, &mut referee.before.0);
            visit(edge.class(&mut referee.before.0, [mark as u32, referee.space.machine_state(state).0]));
        }
    }

    /// Whether `test ends` lets a test stop here, and the device waits.
    pub fn is_end(&mut self, row: &[u64]) -> bool {
        let (referee, state) = (&mut self.referee, split(row).0);
        let ends = &referee.model.directives.test_ends;
        referee.space.unpack(state, &mut referee.before.0);
        referee.scene.set(&referee.before.0, referee.space.machine_state(state));
        let has_when = referee.space.graph.node(referee.space.node(state)).has_when;
        (ends.is_empty() || ends.iter().any(|end| referee.scene.holds(&end.holds).unwrap_or(false)))
            && !(has_when && self.stepper.own_moves(state, |_| {}).is_urgent)
    }

    pub fn clocks(&self, row: &[u64]) -> (&Clocks, &[bool]) {
        let (referee, (state, mark)) = (&self.referee, split(row));
        (&referee.marks[mark].clocks, referee.freedom.heartbeats(referee.space.node(state)))
    }
}

pub fn split(row: &[u64]) -> (&[u64], usize) {
    row.split_last().map_or((row, 0), |(mark, state)| (state, *mark as usize))
}
