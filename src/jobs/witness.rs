//! A run that `verify` has found, as a script for `step` and as a trace for `replay`.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;

use super::{Error, Options, Run};
use crate::explorer::Graph;
use crate::journal::{Event, Message};
use crate::model::{self, Expr, FieldRule, Model, Op, Reg, Store, Transition, Trigger};
use crate::space::{Label, Source};
use crate::time::{Nanos, Time, Window};
use crate::trace::{Header, Masker, SIMULATOR, Writer};
use crate::verify::{Moment, Step, Witness};
use crate::wire::{self, Decoder, Key};

/// The sessions follow one another, since `step` has one at a time.
pub fn script(model: &Model, witness: &Witness) -> String {
    let (mut text, sessions) =
        (String::new(), witness.steps.iter().map(|it| it.session + 1).max().unwrap_or(0));
    for session in 0..sessions {
        text += if session > 0 { "new\n" } else { "" };
        let mut last = None;
        for step in witness.steps.iter().filter(|it| it.session == session) {
            let Some((&(first, _), &(end, _))) = step.events.first().zip(step.events.last()) else {
                continue;
            };
            let gap = first - last.replace(end).unwrap_or(first);
            let _ = write_step(&mut text, model, step, gap);
        }
    }
    text
}

fn write_step(text: &mut String, model: &Model, step: &Step, gap: Nanos) -> std::fmt::Result {
    match step.label.as_ref().and_then(|it| it.trigger) {
        // When it comes is the device's choice.
        Some(Trigger::Timer(_) | Trigger::May) => writeln!(text, "wait")?,
        None | Some(Trigger::Input(_)) if gap > Nanos::ZERO => writeln!(text, "wait {}", exact(gap))?,
        _ => {}
    }
    let Some(label) = &step.label else { return Ok(()) };
    if let Some(message) = label.input().map(|input| model.input(input)) {
        let answers = answering_fields(model, label);
        let scalar = |at: usize| match &message.scalars[at] {
            _ if message.is_unique(at) || answers.contains(&at) => "_".to_owned(),
            ty if ty.is_bytes() => format!("\"{}\"", label.fields.blob(at).escape_ascii()),
            model::Type::Duration => exact(Nanos(label.fields.values[at] as i64)),
            ty => ty.show(label.fields.values[at], &[]),
        };
        writeln!(text, "send {}", message.show_with(scalar).replace(model::HIDDEN, "_"))?;
    }
    label.outputs.iter().try_for_each(|it| writeln!(text, "# {}", crate::report::one_line(&it.show(model))))
}

fn exact(Nanos(nanos): Nanos) -> String {
    let (size, unit) =
        [(1_000_000, "ms"), (1_000, "us")].into_iter().find(|it| nanos % it.0 == 0).unwrap_or((1, "ns"));
    format!("{}{unit}", nanos / size)
}

/// The fields that answer a value of the device's choice, if `step` would pick the same handler when they are open.
fn answering_fields(model: &Model, label: &Label) -> Vec<usize> {
    let (machine, Some(taken)) = (&model.machine, label.transition.map(|it| model.transition(it))) else {
        return Vec::new();
    };
    let binds = |op: &Op, reg: Reg| {
        let binds =
            |rule: &FieldRule| matches!(rule, FieldRule::Bind(target) if target.registers().contains(&reg));
        matches!(op, Op::Emit(emit) if emit.fields.iter().any(binds))
    };
    let is_chosen =
        |reg: Reg| reg.index() < machine.variables.len() && machine.code.iter().any(|op| binds(op, reg));
    let weight = |it: &Transition| it.tags.iter().map(|&tag| model.weight(tag)).product::<f64>();
    let mut rivals =
        machine.transitions.iter().filter(|it| (it.state, it.trigger) == (taken.state, taken.trigger));
    let is_open = taken.guard.reads(&is_chosen)
        && rivals.all(|it| std::ptr::eq(it, taken) || weight(it) < weight(taken));
    let is_read = |guard: &Expr, at: usize| guard.reads(&|reg| reg.index() == machine.variables.len() + at);
    (0..label.fields.values.len()).filter(|&at| is_open && is_read(&taken.guard, at)).collect()
}

/// `graph` is the one that runs use.
pub fn write_trace(graph: &Graph, witness: &Witness, path: &Path) -> Result<(), Error> {
    let (model, sessions) = (&graph.model, witness.steps.iter().map(|it| it.session + 1).max().unwrap_or(1));
    let options =
        Options { sessions: Some(sessions as u32), seed: Some(0), virtual_time: true, ..Options::default() };
    let run = Run::new(graph, &options)?;
    let header = Header::new(graph, run.settings(), SIMULATOR.to_owned());
    let (mut writer, mut masker) = (Writer::create(path, &header)?, Masker::new(run.kit(), &header));
    let mut write = |event: Event<'_>| match &mut masker {
        Some(masker) => masker.mask(&event, |masked| writer.event(masked)),
        None => writer.event(&event),
    };
    let mut counters: Vec<_> = model.counters.iter().map(|it| it.start.clamp(0)).collect();
    witness.counters.iter().for_each(|it| counters[it.id.index()] = it.first);
    let mut moments: Vec<_> =
        witness.steps.iter().flat_map(|step| step.events.iter().map(move |it| (it.0, step, it.1))).collect();
    moments.sort_by_key(|(time, ..)| *time);
    let (mut has_sent, mut before) = (vec![false; sessions], vec![Vec::new(); sessions]);
    for &(time, step, moment) in &moments {
        let (Some(label), window) = (&step.label, Window::at(Time::ZERO + time)) else { continue };
        let key = model.key.as_ref().map_or(0, |it| it.ty.range().min + step.session as model::Value) as Key;
        let (session, message) = (
            step.session as u32,
            Message { session: Some(step.session as u32), window, ..Message::default() },
        );
        if moment == Moment::Trigger {
            before[step.session].clone_from(&counters);
            counters
                .iter_mut()
                .zip(0..)
                .for_each(|(it, id)| *it += label.change_of(model::CounterId(id), usize::MAX));
        }
        match (moment, label.trigger) {
            (Moment::Trigger, None) => write(Event::Open { session, key, window, is_midway: false })?,
            (Moment::Trigger, Some(Trigger::Input(input))) => {
                let bytes = encoded(model, model.input(input), key, &label.fields)?;
                let is_first = !std::mem::replace(&mut has_sent[step.session], true);
                write(Event::Input(Message { bytes: &bytes, is_first, ..message }))?;
            }
            (Moment::Output(at), _) => {
                let (output, mut fields) = (&label.outputs[at], label.outputs[at].fields.clone());
                for (value, source) in fields.values.iter_mut().zip(&output.sources) {
                    if let Source::Counter(id) = *source {
                        *value = before[step.session][id.index()] + label.change_of(id, at);
                    }
                }
                write(Event::Output(Message {
                    bytes: &encoded(model, model.output(output.id), key, &fields)?,
                    ..message
                }))?;
            }
            _ => {}
        }
    }
    write(Event::Quiet { until: Time::ZERO + moments.last().map_or(Nanos::ZERO, |it| it.0) })?;
    Ok(writer.finish()?)
}

fn encoded(model: &Model, message: &model::Message, key: Key, fields: &Store) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let is_written = match message.is_stand_in() {
        true => wire::malformed(&Decoder::new(&model.inputs), key, &mut Rng::with_seed(0), &mut bytes),
        false => wire::encode(message, key, fields, &mut bytes),
    };
    is_written
        .then_some(bytes)
        .ok_or_else(|| Error::Usage(format!("no layout carries {}", message.show(fields))))
}
