//! Messages to bytes and back.

mod code;
mod decode;
mod derive;
mod encode;
pub mod framing;
mod line;
mod ports;
mod read;
mod read_list;
mod screen;
pub mod torx;
mod unusual;
mod way;
mod write;

pub use decode::{Decoded, Decoder};
pub use encode::{constant, encode, malformed};
pub use line::{line_of, read_line, read_value};
pub use screen::Screen;
pub use way::{mark, marked, unmark};

pub use crate::model::Codec;

use crate::model::{Diagnostic, Message, Model, Way};

/// The value that ties a message to its session. It is zero in a model without a key.
pub type Key = u64;

fn with_bytes(model: &Model) -> impl Iterator<Item = &Message> {
    model.inputs.iter().chain(&model.outputs).filter(|it| it.way != Way::Close && !it.is_stand_in())
}

/// Whether the messages on a link are lines of text, since none has a layout. `way` is that of any of them.
pub fn speaks_lines(model: &Model, way: Way) -> bool {
    with_bytes(model).filter(|it| it.way.shares_link(way)).all(|message| message.layout.is_none())
}

/// An error for each message that has no layout where others on its link have one, or for labels without directions.
pub fn missing_layouts(model: &Model) -> Vec<Diagnostic> {
    if let Some(imported) = &model.imported {
        return Vec::from_iter(imported.undirected.clone());
    }
    let ways = (0..model.ports.len() as u8).map(Way::Port).chain(model.ports.is_empty().then_some(Way::Main));
    let binary: Vec<Way> = ways.filter(|&way| !speaks_lines(model, way)).collect();
    let bare = with_bytes(model)
        .filter(|message| message.layout.is_none() && binary.iter().any(|&way| message.way.shares_link(way)));
    bare.map(|message| {
        let error = Diagnostic::error(format!(
            "`{}` has no layout, so it cannot be sent or recognised",
            message.name
        ));
        error.at(message.span).help("list its bytes after the fields, as in `= [0x01, id, amount]`")
    })
    .collect()
}
