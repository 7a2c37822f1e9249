//! Messages to bytes and back.

mod code;
mod decode;
mod derive;
mod encode;
pub mod framing;
mod line;
mod read;
mod read_list;
mod screen;
mod unusual;
mod way;
mod write;

pub use decode::{Decoded, Decoder};
pub use encode::{constant, encode, malformed};
pub use line::read_value;
pub use screen::Screen;
pub use way::{mark, unmark};

pub use crate::model::Codec;

use crate::model::{Diagnostic, Message, Model, Way};

/// The value that ties a message to its session. It is zero in a model without a key.
pub type Key = u64;

fn with_bytes(model: &Model) -> impl Iterator<Item = &Message> {
    model.inputs.iter().chain(&model.outputs).filter(|it| it.way != Way::Close && !it.is_stand_in())
}

/// Whether the messages are lines of text, since none has a layout.
pub fn speaks_lines(model: &Model) -> bool {
    with_bytes(model).all(|message| message.layout.is_none())
}

/// An error for each message that has no layout where others have one, or for labels without directions.
pub fn missing_layouts(model: &Model) -> Vec<Diagnostic> {
    if let Some(imported) = &model.imported {
        return Vec::from_iter(imported.undirected.clone());
    }
    let speaks_lines = speaks_lines(model);
    let bare = with_bytes(model).filter(|message| message.layout.is_none() && !speaks_lines);
    bare.map(|message| {
        let error = Diagnostic::error(format!(
            "`{}` has no layout, so it cannot be sent or recognised",
            message.name
        ));
        error.at(message.span).help("list its bytes after the fields, as in `= [0x01, id, amount]`")
    })
    .collect()
}
