//! The model's messages and their wire formats, as TTCN-3.

use std::fmt::Write;

use crate::explorer::Graph;
use crate::model::{Layout, Message, Model, Op, PieceKind, Store, Type, Value, Way};
use crate::strategy::fields_of;
use crate::suite::freedom::is_background;
use crate::time::Nanos;

/// Text for a string or a comment. Whatever could end either, in TTCN-3 or in the C++ made from it, goes as `%XX`.
pub fn tame(text: &str) -> String {
    let is_tame = |byte: u8| matches!(byte, b' '..=b'~') && !b"\"\\?%*".contains(&byte);
    text.bytes()
        .map(|it| if is_tame(it) { char::from(it).to_string() } else { format!("%{it:02X}") })
        .collect()
}

/// A name that is no plain word gets its index too, so that no two come out alike.
pub fn identifier(prefix: &str, name: &str, index: usize) -> String {
    let word: String =
        name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if word == name { format!("{prefix}_{word}") } else { format!("{prefix}{index}_{word}") }
}

pub fn octets(bytes: &[u8]) -> String {
    format!("'{}'O", hex::encode_upper(bytes))
}

pub fn seconds(length: Nanos) -> String {
    format!("{:.6}", length.as_seconds())
}

pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|it| it.to_string()).collect();
    if items.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", items.join(", ")) }
}

pub fn scalar(message: &Message, values: &Store, at: usize) -> String {
    if message.scalars[at].is_bytes() { octets(values.blob(at)) } else { values.values[at].to_string() }
}

/// The template of an input, with its arguments.
pub fn call(prefix: &str, messages: &[Message], index: usize, arguments: &[String]) -> String {
    let name = identifier(prefix, &messages[index].name, index);
    if arguments.is_empty() { name } else { format!("{name}({})", arguments.join(", ")) }
}

/// Why the exported codec cannot carry a model's messages.
pub fn obstacle(model: &Model) -> Option<String> {
    let is_word = |ty: &Type| matches!(ty, Type::Bool | Type::Int(_) | Type::Enum(_) | Type::Duration);
    model.inputs.iter().chain(&model.outputs).filter(|it| !it.is_stand_in()).find_map(|message| {
        let problem = match &message.layout {
            _ if message.way != Way::Main || !model.key_parts.is_empty() => {
                "needs more than one link and one key"
            }
            Some(layout) if layout.tree.is_some() => "has a layout with pieces that move or are computed",
            None if !message.fields.iter().all(|it| is_word(&it.ty)) => {
                "is a line with more than numbers and words"
            }
            _ => return None,
        };
        Some(format!("`{}` {problem}, which TTCN-3 from deltick cannot do; `deltick exec` can", message.name))
    })
}

fn layout(message: &Message, layout: &Layout) -> String {
    let pieces = layout.pieces.iter().filter(|it| it.bits > 0).filter_map(|piece| {
        let (role, index) = match piece.kind {
            PieceKind::Padding => return None,
            PieceKind::Literal => ("literal", piece.range.min),
            PieceKind::Key => ("key", 0),
            PieceKind::Number(at) => ("number", at as Value),
            PieceKind::Bytes(at) => ("bytes", at as Value),
        };
        Some(format!("{{ {role}, {index}, {}, {}, {} }}", piece.offset_bits, piece.bits, piece.range.min < 0))
    });
    let (size, rest) = (layout.length * 8, layout.rest.map_or(-1, |at| at as i64));
    format!(
        "layout := {{ {size}, {}, {}, {rest}, {} }}",
        list(pieces),
        message.scalars.len(),
        layout.little_endian
    )
}

fn line(message: &Message) -> String {
    let word = |value: Value, text: &str| format!("{{ {value}, {} }}", octets(text.as_bytes()));
    let words = message.scalars.iter().map(|ty| match ty {
        Type::Bool => list([word(0, "false"), word(1, "true")]),
        Type::Enum(it) => list(it.variants.iter().map(|(name, value)| word(*value, name))),
        _ => "{}".to_owned(),
    });
    let name = if message.is_stand_in() { "NoSuchMessage" } else { &message.name };
    format!("line := {{ {}, {} }}", octets(name.as_bytes()), list(words))
}

fn formats(messages: &[Message]) -> String {
    let row = |(index, message): (usize, &Message)| {
        let format = message.layout.as_ref().map_or_else(|| line(message), |it| layout(message, it));
        let comma = if index + 1 < messages.len() { "," } else { "" };
        format!("    {{ {format} }}{comma} // {}\n", tame(&message.name))
    };
    format!("{{\n{}  }}", messages.iter().enumerate().map(row).collect::<String>())
}

fn templates(prefix: &str, kind: &str, messages: &[Message], out: &mut String) {
    for (index, message) in messages.iter().enumerate() {
        let is_flat = message.fields.len() == message.scalars.len();
        let name = |at: usize| identifier("p", if is_flat { &message.fields[at].name } else { "-" }, at);
        let types = message
            .scalars
            .iter()
            .map(|ty| if ty.is_bytes() { ("octetstring", "b") } else { ("integer", "n") });
        let parameters: Vec<String> =
            types.clone().zip(0..).map(|((ty, _), at)| format!("{kind} {ty} {}", name(at))).collect();
        let fields = list(types.zip(0..).map(|((_, tag), at)| format!("{{ {tag} := {} }}", name(at))));
        let _ = writeln!(
            out,
            "{kind} Message {} := {{ {index}, {fields} }};",
            call(prefix, messages, index, &parameters)
        );
    }
}

pub fn model(graph: &Graph) -> String {
    let (model, mut out) = (&graph.model, String::new());
    templates("in", "template (value)", &model.inputs, &mut out);
    templates("out", "template", &model.outputs, &mut out);
    let reset = model.reset.iter().flat_map(|it| &it.parts).map(|part| {
        let (message, index) = (model.input(part.input), part.input.index());
        let mut fields = Store::zeroed(message.scalars.len());
        fields_of(graph, part, &mut Store::default(), &mut fields);
        let arguments: Vec<String> =
            (0..message.scalars.len()).map(|at| scalar(message, &fields, at)).collect();
        format!("valueof({})", call("in", &model.inputs, index, &arguments))
    });
    let has_secrets =
        model.reset.iter().flat_map(|it| &it.parts).any(|it| model.input(it.input).has_secrets());
    let reset =
        if has_secrets { "{} /* It holds a secret, and is left out. */".to_owned() } else { list(reset) };
    let edges = graph
        .node_ids()
        .flat_map(|node| graph.spontaneous(node).iter().filter(move |it| is_background(graph, node, it)));
    let emitted = |op: &Op| if let Op::Emit(emit) = op { Some(emit.output.index()) } else { None };
    let background: std::collections::BTreeSet<usize> =
        edges.flat_map(|it| graph.ops_from(it.entry)).filter_map(emitted).collect();
    let ignored = (0..model.outputs.len()).filter(|&at| model.outputs[at].ignored);
    let keys = model.key.as_ref().map_or([0, 0], |key| [key.ty.range().min, key.ty.range().size()]);
    let patience = graph.nodes.iter().map(|node| node.patience).max().unwrap_or_default();
    let fields = [
        ("inputs", formats(&model.inputs)),
        ("outputs", formats(&model.outputs)),
        ("firstKey", keys[0].to_string()),
        ("keys", keys[1].to_string()),
        ("reset", reset),
        ("ignored", list(ignored)),
        ("background", list(background)),
        ("quiescence", seconds(graph.quiescence)),
        ("patience", seconds(patience)),
    ];
    let fields = fields.map(|(name, value)| format!("  {name} := {value}")).join(",\n");
    out + &format!("\ntemplate (value) Model t_model := {{\n{fields}\n}};\n")
}
