//! Opens a model's time bounds, so that a device can be followed where they are wrong.

use foldhash::HashSet;

use crate::measure::PairLatency;
use crate::model::{Expr, InputId, Model, Op, OutputId, Pc, Trigger};
use crate::time::{Delay, Nanos};

const OPEN_TIMER: Nanos = Nanos::seconds(365 * 86_400);
/// A reply may take so many times its deadline, and at least this long.
const REPLY_FACTOR: i64 = 4;
const OPEN_REPLY: Nanos = Nanos::seconds(1);

/// The bounds that the model had.
pub struct Declared {
    /// For each timer, the hull of its windows, unless one depends on data.
    pub timers: Vec<Option<Delay>>,
    deadlines: Vec<(String, String, Option<Nanos>)>,
}

impl Declared {
    pub fn of(model: &Model, quiescence: Nanos) -> Self {
        let window_of = |timer: usize| {
            let starts = model.machine.code.iter().filter_map(|op| match op {
                Op::Start { timer: it, delay, .. } if it.constant().is_none_or(|it| it as usize == timer) => {
                    Some(constant(&delay[0]).zip(constant(&delay[1])).map(|(min, max)| Delay { min, max }))
                }
                _ => None,
            });
            let hull = |a: Delay, b: Delay| Delay { min: a.min.min(b.min), max: a.max.max(b.max) };
            starts.collect::<Option<Vec<_>>>()?.into_iter().reduce(hull)
        };
        let deadlines =
            replies(model, quiescence).into_iter().map(|Reply { input, output, deadline, .. }| {
                (model.input(input).name.clone(), model.output(output).name.clone(), deadline)
            });
        Self {
            timers: (0..model.machine.timers.len()).map(window_of).collect(),
            deadlines: deadlines.collect(),
        }
    }

    pub fn longest_timer(&self) -> Nanos {
        self.timers.iter().flatten().map(|window| window.max).max().unwrap_or_default()
    }

    pub fn restore_deadlines(&self, pairs: &mut [PairLatency]) {
        for pair in pairs {
            let own = self
                .deadlines
                .iter()
                .filter(|(input, output, _)| (input, output) == (&pair.input, &pair.output));
            pair.deadline_ms = own.filter_map(|(.., deadline)| *deadline).max().map(Nanos::as_millis);
            pair.margin_ms = pair.deadline_ms.map(|deadline| deadline - pair.spread.max_ms);
        }
    }
}

pub fn loosen(model: &mut Model, quiescence: Nanos) {
    let until = |max: Nanos| [Expr::Const(0), Expr::Const(max.0.into())];
    for Reply { at, deadline, .. } in replies(model, quiescence) {
        if let (Op::Emit(emit), Some(deadline)) = (&mut model.machine.code[at.index()], deadline) {
            emit.within = Some(until(OPEN_REPLY.max(deadline * REPLY_FACTOR).min(Nanos::LONGEST)));
        }
    }
    for op in &mut model.machine.code {
        if let Op::Start { delay, .. } = op {
            **delay = until(OPEN_TIMER);
        }
    }
}

struct Reply {
    input: InputId,
    output: OutputId,
    at: Pc,
    deadline: Option<Nanos>,
}

/// Each `emit` in the handler of an input.
fn replies(model: &Model, quiescence: Nanos) -> Vec<Reply> {
    let (machine, mut found) = (&model.machine, Vec::new());
    for transition in &machine.transitions {
        let Trigger::Input(input) = transition.trigger else { continue };
        let member = machine.members.get(machine.member_of(transition.state));
        let usual = member
            .map_or(machine.within, |it| it.within)
            .map(|it| it.max)
            .or(machine.states[transition.state.index()].quiescence);
        let (mut seen, mut waiting) = (HashSet::from_iter([transition.entry]), vec![transition.entry]);
        while let Some(at) = waiting.pop() {
            let op = &machine.code[at.index()];
            waiting.extend(op.successors(at).into_iter().filter(|&next| seen.insert(next)));
            if let Op::Emit(emit) = op {
                let deadline =
                    emit.within.as_ref().map_or(usual.or(Some(quiescence)), |[_, max]| constant(max));
                found.push(Reply { input, output: emit.output, at, deadline });
            }
        }
    }
    found
}

fn constant(time: &Expr) -> Option<Nanos> {
    time.constant().map(|nanos| Nanos(nanos as i64))
}
