//! Feeds libFuzzer's inputs to the reader that `$READER` names. Any may be refused; none may panic, hang or swell.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::jobs::{Control, Options, Run};
use deltick::lang::{self, BUILT_IN, Overrides, Spec};
use deltick::model::Framing;
use deltick::report::Check;
use deltick::time::Nanos;
use deltick::wire::{self, Decoder, framing::Splitter};
use deltick::{suite, trace};
use tempfile::NamedTempFile;

static READER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("READER").as_deref() {
    Ok("tick") => |bytes| model("model.tick", bytes),
    Ok("dot") => |bytes| model("model.dot", bytes),
    Ok("aut") => |bytes| model("model.aut", bytes),
    Ok("layouts") => layouts,
    Ok("framing") => framing,
    Ok("trace") => trace,
    Ok("capture") => capture,
    Ok("suite") => suite,
    _ => panic!("run.sh lists the values of READER"),
});
static GRAPHS: LazyLock<Vec<Graph>> = LazyLock::new(|| {
    BUILT_IN.iter().filter_map(|(name, _)| compile(&Spec::find(name.as_ref()).ok()?)).collect()
});
static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| READER(bytes));

fn compile(spec: &Spec) -> Option<Graph> {
    let model = lang::compile(spec, &Overrides::default()).map_err(|errors| errors.to_string()).ok()?;
    Some(Graph::new(model, DEFAULT_QUIESCENCE))
}

fn model(name: &str, bytes: &[u8]) {
    if let Some(graph) = compile(&Spec::from_text(name, String::from_utf8_lossy(bytes))) {
        Check::new(&graph, Nanos::ZERO).to_string();
    }
}

fn layouts(bytes: &[u8]) {
    static DECODERS: LazyLock<Vec<Decoder<'static>>> = LazyLock::new(|| {
        GRAPHS
            .iter()
            .flat_map(|it| [Decoder::new(&it.model.inputs), Decoder::new(&it.model.outputs)])
            .collect()
    });
    let Some((&which, bytes)) = bytes.split_first() else { return };
    let decoder = &DECODERS[usize::from(which) % DECODERS.len()];
    let mut fields = decoder.blank_fields();
    decoder.show(bytes);
    match decoder.decode(bytes, &mut fields) {
        Some(it) => _ = wire::encode(&decoder.messages()[it.message], it.key, &fields, &mut Vec::new()),
        None => _ = (decoder.misfit(bytes), decoder.key_of_malformed(bytes), decoder.fault(bytes)),
    }
}

/// However the stream is cut into reads, it holds the same frames.
fn framing(bytes: &[u8]) {
    let [which, size, stream @ ..] = bytes else { return };
    let named = ["lines", "length", "stx_etx", "slip", "cobs"].into_iter().filter_map(Framing::named);
    let all: Vec<Framing> =
        named.chain(GRAPHS.iter().filter_map(|it| it.model.transport.framing.clone())).collect();
    let framing = &all[usize::from(*which) % all.len()];
    let messages = |size: usize| {
        let (mut splitter, mut found) = (Splitter::default(), Vec::new());
        for chunk in stream.to_vec().chunks_mut(size) {
            splitter.split(framing, chunk, |it| found.push(it.damage.is_none().then(|| it.bytes.to_vec())));
        }
        // What follows damage may be found again at another place.
        found.into_iter().map_while(|it| it).collect::<Vec<_>>()
    };
    assert_eq!(messages(usize::from(*size) + 1), messages(usize::MAX));
}

fn stored(bytes: &[u8]) -> &'static Path {
    std::fs::write(FILE.path(), bytes).unwrap();
    FILE.path()
}

fn trace(bytes: &[u8]) {
    let path = stored(&with_right_checksums(bytes.to_vec()));
    let Ok(mut reader) = trace::Reader::open(path) else { return };
    let Ok(model) = reader.header.model.compile() else { return };
    let graph = Graph::new(model, reader.header.model.quiescence);
    let _ = trace::write_json_lines(&mut reader, &graph.model, &mut std::io::sink());
    if let Ok(run) = Run::new(&graph, &Options::default()) {
        let _ = run.judge_trace(path, &Control::default()).map(|it| it.to_string());
    }
}

/// Otherwise nearly every change would end at the first check.
fn with_right_checksums(mut bytes: Vec<u8>) -> Vec<u8> {
    let mut at = 16;
    while let Some(&[kind, a, b, c, d, ..]) = bytes.get(at..at + 9) {
        let end = at + 9 + u32::from_le_bytes([a, b, c, d]) as usize;
        let Some(contents) = bytes.get(at + 9..end) else { break };
        let checksum = crc32fast::hash(&[&[kind], contents].concat());
        bytes[at + 5..at + 9].copy_from_slice(&checksum.to_le_bytes());
        at = end;
    }
    bytes
}

fn capture(bytes: &[u8]) {
    static RUN: LazyLock<Run<'static>> = LazyLock::new(|| {
        Run::new(GRAPHS.iter().find(|it| it.model.name == "PaymentBox").unwrap(), &Options::default())
            .unwrap()
    });
    let _ = RUN.judge_capture(stored(bytes), None, false, &Control::default()).map(|it| it.to_string());
}

fn suite(bytes: &[u8]) {
    let Ok(reader) = suite::Reader::new("suite", std::io::Cursor::new(bytes.to_vec())) else { return };
    let Ok(model) = reader.head.recipe.compile() else { return };
    let graph = Graph::new(model, reader.head.recipe.quiescence);
    let _ = reader.into_suite(&graph);
}
