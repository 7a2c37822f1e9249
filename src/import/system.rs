//! A model of a transition system. Each of its states is a set of the file's, as ioco's `after` gives them.
//!
//! Where a set can only emit, the output is owed. Where it can also take inputs or fall silent, it emits when a
//! timer of up to one quiescence window expires.

use std::rc::Rc;

use foldhash::HashMap;

use super::automaton::Automaton;
use super::code::{Builder, choice};
use super::lts::{Action, Lts, Step};
use super::sets::{Sets, StateSet};
use super::{MOST_TRANSITIONS, Parsed, error_with_help, over_limit};
use crate::model::{
    Diagnostic, Expr, InputId, Model, Op, Reading, Span, StateId, Tag, TagId, TimerId, Trigger,
};

/// A smaller system keeps all of its states, so that reports name those that its author knows.
const LARGEST_UNREDUCED: usize = 100;
/// Sets can be exponentially many. Past this many more than the file has states, the judge keeps them instead.
const EXTRA_SETS: usize = 100_000;
const MOST_WORK: usize = 200_000_000;
/// How many sets a race between an input and the device's outputs is followed through.
const LONGEST_RACE: usize = 128;

/// The timer by which an output or silence comes, and the one that makes each labelled silence last.
const OUTPUT: u32 = 0;
const SILENCE: u32 = 1;

/// Silence is one of the observations of ioco, so the tester waits more often than in other models.
const WAIT: f64 = 0.2;
/// Inputs where an output may be on its way, and those among them that the output would leave unspecified.
const TAGS: [(&str, f64); 2] = [("early", 0.05), ("race", 0.0)];
const EARLY: TagId = TagId(1);
const RACE: TagId = TagId(2);

/// What a set of states can do.
struct Moves {
    set: StateSet,
    inputs: Vec<Move>,
    outputs: Vec<Move>,
    /// Where one window of silence leads, if it can be silent.
    silence: Option<Move>,
    /// Whether that silence is a labelled step to elsewhere, and not just a choice to rest.
    silence_lasts: bool,
    ticks: bool,
}

#[derive(Clone, Copy)]
struct Move {
    label: u32,
    /// Into `Writer::targets`.
    target: usize,
    span: Span,
}

/// The states that one action leads to, before internal steps.
struct Target {
    states: Vec<u32>,
    set: StateSet,
}

#[derive(Clone, Copy)]
enum Way {
    Emit(Move),
    Rest(Move),
    Wait,
}

impl Moves {
    fn only_emits(&self) -> bool {
        self.inputs.is_empty() && !self.outputs.is_empty() && self.silence.is_none()
    }
}

struct Writer<'a> {
    builder: Builder,
    automaton: &'a Automaton,
    sets: Sets<'a>,
    is_uioco: bool,
    targets: Vec<Target>,
    moves: HashMap<StateSet, Rc<Moves>>,
    ids: HashMap<StateSet, StateId>,
    /// The moves of each of the model's states.
    states: Vec<Rc<Moves>>,
    has_split: bool,
}

impl AsMut<Builder> for Writer<'_> {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

pub fn model(automaton: &Automaton, reading: &Reading) -> Parsed<Model> {
    let lts = Lts::of(automaton);
    let is_large = lts.states.len() > LARGEST_UNREDUCED && lts.has_choices();
    let lts = is_large.then(|| lts.reduced()).flatten().unwrap_or(lts);
    let mut writer = Writer {
        builder: Builder::new(automaton, reading),
        automaton,
        sets: Sets::new(&lts),
        is_uioco: reading.is_uioco,
        targets: Vec::new(),
        moves: HashMap::default(),
        ids: HashMap::default(),
        states: Vec::new(),
        has_split: false,
    };
    let at = automaton.states[0].span;
    writer.builder.model.tags[TagId::WAIT.index()].weight = WAIT;
    writer.builder.model.tags.extend(TAGS.map(|(name, weight)| Tag { name: name.to_owned(), weight }));
    let target = writer.target(lts.starts.clone());
    writer.enter(Move { label: 0, target, span: at }, [false; 2], false)?;
    let mut next = 0;
    while let Some(moves) = writer.states.get(next).cloned() {
        writer.handlers(StateId::new(next), &moves)?;
        next += 1;
    }
    let last_timer = writer
        .states
        .iter()
        .flat_map(|it| writer.timers(it).into_iter().zip(1..).filter(|it| it.0))
        .map(|it| it.1)
        .max();
    ["output", "silence"][..last_timer.unwrap_or(0)]
        .iter()
        .for_each(|name| writer.builder.add_timer(name, true, at));
    let mut model = writer.builder.finish();
    if let Some(imported) = model.imported.as_mut().filter(|_| writer.has_split) {
        let warning =
            Diagnostic::warning("this model's traces lead to too many sets of states to list them all");
        imported.warnings.push(
            warning.at(at).note("past those listed, an input is sent only if every possible state takes it"),
        );
    }
    Ok(model)
}

impl Writer<'_> {
    fn target(&mut self, states: Vec<u32>) -> usize {
        self.targets.push(Target { set: self.sets.closure(states.iter().copied()), states });
        self.targets.len() - 1
    }

    fn span_of(&self, set: &[u32]) -> Span {
        self.automaton.states[set[0] as usize].span
    }

    fn moves_of(&mut self, set: &StateSet) -> Parsed<Rc<Moves>> {
        if let Some(moves) = self.moves.get(set) {
            return Ok(moves.clone());
        }
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for steps in self.sets.visible_steps(set).chunk_by(|a, b| a.action == b.action) {
            let (list, label) = match steps[0].action {
                Action::Input(input) if !self.is_uioco || self.sets.lacking(set, steps).is_empty() => {
                    (&mut inputs, input)
                }
                Action::Output(output) => (&mut outputs, output),
                _ => continue,
            };
            list.push(Move {
                label,
                target: self.target(steps.iter().map(|it| it.to).collect()),
                span: steps[0].span,
            });
            self.check_size(steps[0].span)?;
        }
        let labelled: Vec<Step> = self.sets.silent_steps(set).copied().collect();
        let silent = self.sets.after_silence(set);
        let span = labelled.first().map_or(self.span_of(set), |it| it.span);
        let moves = Rc::new(Moves {
            set: set.clone(),
            inputs,
            outputs,
            silence: (!silent.is_empty()).then(|| Move {
                label: 0,
                target: self.target(silent.to_vec()),
                span,
            }),
            silence_lasts: labelled.iter().any(|it| it.from != it.to),
            ticks: labelled.iter().any(|it| it.action == Action::Tick),
        });
        self.moves.insert(set.clone(), moves.clone());
        Ok(moves)
    }

    fn check_size(&self, at: Span) -> Parsed<()> {
        if self.sets.work > MOST_WORK {
            let text = "following this model's internal steps and choices takes too long";
            return Err(error_with_help(at, text, "make it smaller, or hide fewer of its labels"));
        }
        if self.targets.len().max(self.builder.model.machine.code.len() / 4) > MOST_TRANSITIONS {
            return Err(over_limit(at, MOST_TRANSITIONS, "transitions between sets of states"));
        }
        Ok(())
    }

    /// The silence that leads elsewhere, if there is one.
    fn moving_silence(&self, moves: &Moves) -> Option<Move> {
        moves.silence.filter(|it| self.targets[it.target].set != moves.set)
    }

    /// Whether `OUTPUT` and `SILENCE` run in a state.
    fn timers(&self, moves: &Moves) -> [bool; 2] {
        match self.moving_silence(moves) {
            Some(_) if moves.silence_lasts => [!moves.outputs.is_empty(), true],
            Some(_) => [true, false],
            None => [moves.silence.is_none() && !moves.only_emits(), false],
        }
    }

    /// Ends a handler in the target of a move. An output that is owed there goes into this handler, if it `can_emit`.
    fn enter(&mut self, step: Move, running: [bool; 2], can_emit: bool) -> Parsed<()> {
        self.check_size(step.span)?;
        let Target { states, set } = &self.targets[step.target];
        let has_room =
            self.ids.len() < self.automaton.states.len() + EXTRA_SETS && self.sets.work < MOST_WORK / 8;
        if has_room || self.ids.contains_key(set) {
            return self.enter_set(&set.clone(), running, can_emit);
        }
        let mut states = states.clone();
        states.sort_unstable();
        states.dedup();
        self.has_split |= states.len() > 1;
        choice(self, &states, &|this, &state| {
            let set = this.sets.closure([state]);
            this.enter_set(&set, running, can_emit)
        })
    }

    fn enter_set(&mut self, set: &StateSet, running: [bool; 2], can_emit: bool) -> Parsed<()> {
        let (moves, span) = (self.moves_of(set)?, self.span_of(set));
        if can_emit && moves.only_emits() {
            return self.emit_one(&moves.outputs, running);
        }
        let delays = [[Expr::Const(0), Expr::QUIESCENCE], [Expr::QUIESCENCE, Expr::QUIESCENCE]];
        for (timer, (will_run, delay)) in (0..).zip(self.timers(&moves).into_iter().zip(delays)) {
            match will_run {
                true => self.builder.start(timer, delay, span),
                false if running[timer as usize] => self.builder.stop(timer),
                false => {}
            }
        }
        if !self.ids.contains_key(set) {
            let id = self.builder.add_state(self.sets.name(set), span)?;
            self.builder.model.machine.states[id.index()].ticks = moves.ticks;
            self.ids.insert(set.clone(), id);
            self.states.push(moves);
        }
        self.builder.push(Op::Goto(self.ids[set].0));
        Ok(())
    }

    fn emit_one(&mut self, outputs: &[Move], running: [bool; 2]) -> Parsed<()> {
        choice(self, outputs, &|this, &output| {
            this.builder.emit(output.label, None, output.span);
            this.enter(output, running, false)
        })
    }

    fn handlers(&mut self, state: StateId, moves: &Rc<Moves>) -> Parsed<()> {
        let (running, silence) = (self.timers(moves), self.moving_silence(moves));
        let overtakers = if moves.inputs.is_empty() { Vec::new() } else { self.reached_unasked(moves)? };
        for &input in &moves.inputs {
            let takes_it = |it: &Rc<Moves>| {
                it.only_emits() || it.inputs.binary_search_by_key(&input.label, |it| it.label).is_ok()
            };
            let tag = if overtakers.iter().all(takes_it) { EARLY } else { RACE };
            let tags = Vec::from_iter((!overtakers.is_empty()).then_some(tag));
            self.builder.begin_handler(state, Trigger::Input(InputId(input.label)), tags, input.span);
            self.enter(input, running, true)?;
        }
        if moves.only_emits() {
            self.builder.begin_handler(state, Trigger::When, Vec::new(), moves.outputs[0].span);
            return self.emit_one(&moves.outputs, running);
        }
        if running[OUTPUT as usize] {
            let unheard = silence.map(|it| if moves.silence_lasts { Way::Wait } else { Way::Rest(it) });
            let ways: Vec<Way> = moves.outputs.iter().map(|&it| Way::Emit(it)).chain(unheard).collect();
            let span =
                moves.outputs.first().or(silence.as_ref()).map_or(self.span_of(&moves.set), |it| it.span);
            self.builder.begin_handler(state, Trigger::Timer(TimerId(OUTPUT)), Vec::new(), span);
            choice(self, &ways, &|this, way| this.go(*way, state, running))?;
        } else {
            for &output in &moves.outputs {
                self.builder.begin_handler(state, Trigger::May, Vec::new(), output.span);
                self.go(Way::Emit(output), state, running)?;
            }
        }
        if let Some(silence) = silence.filter(|_| running[SILENCE as usize]) {
            self.builder.begin_handler(state, Trigger::Timer(TimerId(SILENCE)), Vec::new(), silence.span);
            self.enter(silence, running, false)?;
        }
        Ok(())
    }

    /// What the device does at a moment of its own choice, so that an output takes no further time.
    fn go(&mut self, way: Way, state: StateId, running: [bool; 2]) -> Parsed<()> {
        match way {
            Way::Emit(output) => {
                self.builder.emit(output.label, Some([Expr::Const(0), Expr::Const(0)]), output.span);
                self.enter(output, running, false)
            }
            Way::Rest(silence) => self.enter(silence, running, false),
            Way::Wait => {
                self.builder.push(Op::Goto(state.0));
                Ok(())
            }
        }
    }

    /// Where the device can get to while an input is on its way.
    fn reached_unasked(&mut self, from: &Rc<Moves>) -> Parsed<Vec<Rc<Moves>>> {
        let (mut reached, mut at) = (Vec::<Rc<Moves>>::new(), Some(from.clone()));
        let mut next = 0;
        while let Some(moves) = at {
            for step in moves
                .outputs
                .iter()
                .copied()
                .chain(self.moving_silence(&moves))
                .take(LONGEST_RACE - reached.len())
            {
                let after = self.moves_of(&self.targets[step.target].set.clone())?;
                if !reached.iter().any(|it| Rc::ptr_eq(it, &after)) {
                    reached.push(after);
                }
            }
            (at, next) = (reached.get(next).cloned(), next + 1);
        }
        Ok(reached)
    }
}
