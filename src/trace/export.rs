//! A trace as JSON Lines.

use std::io::{self, Write};

use serde_json::{Map, Value as Json, json};

use super::clue::Opened;
use super::{Error, Reader, VERSION};
use crate::journal::{Event, Message};
use crate::model::{HIDDEN, Model, Type};
use crate::wire::{self, Decoder, Key};

/// Beyond this, not every reader of JSON keeps a number exact.
const LARGEST_EXACT: i128 = 1 << 53;

/// Why an export stopped.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Reading(#[from] Error),
    #[error(transparent)]
    Writing(#[from] io::Error),
}

impl Reader {
    /// Calls `each` for every event that is left, until that fails.
    pub fn try_each(&mut self, mut each: impl FnMut(Event<'_>) -> io::Result<()>) -> Result<(), ExportError> {
        let mut result = Ok(());
        while result.is_ok()
            && self.next_events(|event| {
                if result.is_ok() {
                    result = each(event)
                }
            })?
        {}
        Ok(result?)
    }
}

/// The header, then each event, then each failure, and last a line that says whether the trace was whole.
pub fn write_json_lines(reader: &mut Reader, model: &Model, out: &mut impl Write) -> Result<(), ExportError> {
    let mut line = |kind: &str, contents: Json| {
        let rest = contents.to_string();
        writeln!(out, "{{\"type\":\"{kind}\",{}", &rest[1..])
    };
    let mut header = json!(reader.header);
    header["version"] = VERSION.into();
    line("header", header)?;
    let decoders = [Decoder::new(&model.outputs), Decoder::new(&model.inputs)];
    let mut keys = foldhash::HashMap::<u32, Key>::default();
    reader.try_each(|event| match event {
        Event::Open { session, key, is_midway, .. } => {
            keys.insert(session, key);
            line("open", json!({ "session": session, "key": number(key.into()), "midway": is_midway }))
        }
        Event::Input(it) => line("input", message(&decoders[1], &it, &keys, it.window.earliest.0)),
        Event::Output(it) => line("output", message(&decoders[0], &it, &keys, it.window.latest.0)),
        Event::Retire { session } => line("retire", json!({ "session": session })),
        Event::Abandon { session } => line("abandon", json!({ "session": session })),
        Event::Quiet { until } => line("quiet", json!({ "time_ns": until })),
        Event::Pause { at, length } => line("pause", json!({ "time_ns": at, "length_ns": length })),
        Event::Loss { at, is_testers } => {
            line("loss", json!({ "time_ns": at, "by": if is_testers { "tester" } else { "link" } }))
        }
    })?;
    reader.failures.iter().try_for_each(|failure| line("failure", json!(failure)))?;
    Ok(line("end", json!({ "whole": reader.cut.is_none() }))?)
}

fn message(
    decoder: &Decoder<'_>,
    recorded: &Message<'_>,
    keys: &foldhash::HashMap<u32, Key>,
    time: i64,
) -> Json {
    let key = recorded
        .session
        .map_or_else(|| decoder.key_of(recorded.bytes), |session| keys.get(&session).copied());
    let mut all = json!({
        "time_ns": time,
        "window_ns": [recorded.window.earliest, recorded.window.latest],
        "session": recorded.session,
        "key": key.map(|key| number(key.into())),
        "hex": hex::encode(wire::unmark(recorded.bytes).1),
        "masked": !recorded.clue.is_empty(),
    });
    match Opened::new(decoder, recorded) {
        Ok(opened) => {
            let mut next = 0;
            let fields = opened
                .message
                .fields
                .iter()
                .map(|field| (field.name.clone(), value(&opened, &field.ty, &mut next)));
            all["fields"] = fields.collect::<Map<_, _>>().into();
            (all["message"], all["text"]) = (opened.message.name.clone().into(), opened.text().into());
        }
        Err(text) => (all["message"], all["text"]) = (Json::Null, text.into()),
    }
    all
}

fn value(opened: &Opened<'_>, ty: &Type, next: &mut usize) -> Json {
    let (scalar, fields) = (*next, &opened.fields);
    match ty {
        _ if let Some(inner) = ty.as_optional() => {
            *next += 1;
            let inner = value(opened, inner, next);
            if fields.values[scalar] == 0 { Json::Null } else { inner }
        }
        Type::Struct(it) => it
            .fields
            .iter()
            .map(|(name, ty)| (name.clone(), value(opened, ty, next)))
            .collect::<Map<_, _>>()
            .into(),
        Type::Array(element, count) => (0..*count).map(|_| value(opened, element, next)).collect(),
        _ => {
            *next += 1;
            match ty {
                _ if opened.hides(scalar) => HIDDEN.into(),
                Type::Int(_) => number(fields.values[scalar]),
                Type::Bool if ty.admits(fields.values[scalar]) => (fields.values[scalar] == 1).into(),
                _ if ty.is_bytes() => fields.blob(scalar).escape_ascii().to_string().into(),
                _ => ty.show(fields.values[scalar], &[]).into(),
            }
        }
    }
}

fn number(value: i128) -> Json {
    if value.abs() <= LARGEST_EXACT { (value as i64).into() } else { value.to_string().into() }
}
