//! Each way to write a model gives the same model.

use std::io::Write;

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::import::Format;
use deltick::lang::{self, Overrides, Recipe, Spec};
use deltick::model::Reading;
use deltick::report::Check;
use deltick::time::Nanos;

use super::{converted, import, list};
use crate::shared::shared;

/// The edges, with the start as state 0, as in `0 a/x 1; 1 b/y 0`.
#[track_caller]
fn edges_with(text: &str, reading: Reading) -> String {
    let edge = |line: &str| {
        let (from, rest) = line.strip_prefix('s')?.split_once(" -> s")?;
        let (to, label) = rest.split_once(" [label=")?;
        Some(format!("{from} {} {to}", label.trim_end_matches("];").trim_matches('"')))
    };
    Vec::from_iter(converted(text, &reading, Format::Dot).lines().filter_map(edge)).join("; ")
}

#[track_caller]
fn edges(text: &str) -> String {
    edges_with(text, Reading::default())
}

#[test]
fn the_whole_grammar_of_dot_is_read() {
    for text in [
        "digraph{p->q[label=\"a/x\"]q->p[label=\"b/y\"]}",
        "\u{feff}STRICT DiGraph \"two words\" {\r\n p -> q [label=\"a / x\"];\r\n q -> p [label=\" b/ y\"];\r\n}\r\n",
        "# 1 \"made.c\"\n/* p -> p */ digraph { // q -> q\r p -> q [label=\"a/x\"] /* ] */ q -> p [label=\"b/y\"] };",
        "digraph { rankdir=LR; graph [size=\"7,10\"] \"p\":e -> \"q\":port:n [color=red; label=\"a/\" + \"x\"][w=1] q -> p [label=\"b/\\\ny\",] }",
        "digraph { edge [label=\"a/x\"] p -> q subgraph cluster_0 { edge [label=\"b/y\"] q -> p } }",
        "digraph { edge [label=\"b/y\"] { edge [label=\"a/x\"] -1.5 -> é } é -> -1.5 }",
        "digraph { subgraph s { p } subgraph s -> { rank=same q } [label=\"a/x\"] q -> p [label=\"b/y\"] p -> q [style=invis] }",
        "digraph { note [shape=plaintext] <<b>p</b>> -> \"q\\\"\" [label=\"a/x\"] \"q\\\"\" -> <<b>p</b>> [label=\"b/y\"] }",
        "digraph { p -> q [label=<<table border=\"0\"><tr><td>a</td><td>/</td><td>x</td></tr></table>>] q -> p [label=<<B>&#98;</B> / y>] }",
        "digraph { p -> q [label=<a<br />x>] q -> p [label=<<TABLE>\n <TR> <TD>b</TD> <TD>y</TD> </TR>\n</TABLE>>] }",
        "digraph { p -> q [label=\"a /\\nx\"] q -> p [label=\"b/y\\l\"] }",
    ] {
        assert_eq!(edges(text), "0 a/x 1; 1 b/y 0", "{text}");
    }
    assert_eq!(edges("digraph { p -> q -> {p r} [label=\"a/x\"] }"), "0 a/x 1; 1 a/x 0; 1 a/x 2");
}

#[test]
fn the_start_is_the_arrow_then_a_mark_then_the_first_source() {
    for (marks, starts_in_q) in [
        ("", false),
        ("q [color=\"red\"]", true),
        ("q [peripheries=2]", true),
        ("p [color=red] q [color=red]", false),
        ("p [color=red] __start0 -> q", true),
        ("p [peripheries=2] init [shape=point] init -> q [label=\"\"]", true),
    ] {
        let found =
            edges(&format!("digraph {{ q; p; p -> q [label=\"a/x\"] q -> p [label=\"b/y\"] {marks} }}"));
        assert_eq!(found, if starts_in_q { "0 b/y 1; 1 a/x 0" } else { "0 a/x 1; 1 b/y 0" }, "{marks}");
    }
}

#[test]
fn labels_stand_as_they_are_written() {
    for (label, expected) in [
        ("\"ACK+PSH(V,V,1) / Alert (a & b) / Closed\"", "0 ACK+PSH(V,V,1)/Alert (a & b) / Closed 0"),
        ("\"|a;b| / |c|\"", "0 |a;b|/|c| 0"),
        ("\"malformed/malformed\"", "0 malformed/malformed 0"),
        ("\"a/\"", "0 a/ 0"),
        ("\"a/x\\nb/y\"", "0 a/x 0; 0 b/y 0"),
        ("<a | b<br />x / y &lt; z>", "0 a/x / y < z 0; 0 b/x / y < z 0"),
    ] {
        assert_eq!(edges(&format!("digraph {{ p -> p [label={label}] }}")), expected);
    }
}

#[test]
fn a_moore_machine_answers_with_the_output_of_its_target() {
    for (p, q) in [("p|x", "q|y"), ("{ p | x }", "{ q | y }"), ("0 / x", "1 / y")] {
        let text =
            format!("digraph {{ p [label=\"{p}\"] q [label=\"{q}\"] p -> q [label=a] q -> p [label=i] }}");
        assert_eq!(edges(&text), "0 a/y 1; 1 i/x 0");
    }
    assert_eq!(
        edges("digraph { p; q [shape=doublecircle] p -> q [label=0] q -> p [label=1] }"),
        "0 0/True 1; 1 1/False 0"
    );
}

#[test]
fn a_timed_machine_ignores_what_it_has_no_edge_for() {
    let text =
        "digraph { p; q [timers=\"t=5\"] p -> q [label=\"a / void\"] q -> p [label=\"to[t] / x {t↦5}\"] }";
    assert_eq!(edges(text), "0 a/void\", resets=\"t 1; 1 a/void 1; 1 to[t]/x 0");
}

#[test]
fn transition_systems_mark_directions_in_many_ways() {
    for text in [
        "digraph { p -> q [label=\"?a\"] q -> r [label=tau] r -> p [label=\"!x\"] }",
        "digraph { p [peripheries=2] p -> q [label=\"a?\"] q -> r [label=<&tau;>] r -> p [label=\"x!\"] }",
        "des (0, 3, 3)\n(0, \"?a\", 1)\n(1, \"tau\", 2)\n(2, \"!x\", 0)\n",
        "\u{feff}\r\n  DES(7,9,9)   \r\n\r\n(7,?a,8)\r\n( 8 , i , 1 )\r\n(1,!x,7)",
        "des (Idle,3,3)\n(Idle, a_i, Busy),\n(Busy, i, Done),\n(Done, x_o, Idle)",
    ] {
        assert_eq!(edges(text), "0 ?a 1; 1 tau 2; 2 !x 0", "{text}");
    }
    assert_eq!(
        edges("digraph { p -> p [label=QUIESCENCE] p -> q [label=\"?GET /\"] q -> q [label=Tick] }"),
        "0 ?GET / 1; 0 delta 0; 1 Tick 1"
    );
    assert_eq!(
        edges("digraph { p -> q [label=\"?GET /\"] q -> p [label=\"!200 a/b\"] }"),
        "0 ?GET / 1; 1 !200 a/b 0"
    );
}

#[test]
fn options_name_the_directions_that_a_file_lacks() {
    let text = "des (0,4,3)\n(0,\"COIN !QUARTER\",1)\n(1,\"c(1, 2)\",2)\n(2,\"OUT !TEA\",0)\n(2,i,2)";
    let (internal, expected) = (list(&["c(1, *)"]), "0 ?COIN !QUARTER 1; 1 tau 2; 2 !OUT !TEA 0; 2 tau 2");
    assert_eq!(
        edges_with(
            text,
            Reading { inputs: list(&["COIN*"]), internal: internal.clone(), ..Reading::default() }
        ),
        expected
    );
    assert_eq!(
        edges_with(text, Reading { outputs: list(&["*TEA, OUT*"]), internal, ..Reading::default() }),
        expected
    );
    let undirected = import(text, Reading::default()).unwrap();
    assert!(
        deltick::wire::missing_layouts(&undirected)[0]
            .message
            .contains("whether `COIN !QUARTER` is an input")
    );
    let marked = import("des (0,1,1)\n(0,?a,0)", Reading { keeps_marks: true, ..Reading::default() });
    assert_eq!(marked.unwrap().inputs[0].name, "?a");
}

#[test]
fn packed_and_wide_files_are_read() {
    let (folder, text) = (tempfile::tempdir().unwrap(), "digraph { p -> p [label=\"é/x\"] }");
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [("m.DOT.gz", packed.finish().unwrap()), ("m.gv", wide), ("m.txt", text.into())] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        let model =
            lang::compile(&Spec::find(&folder.path().join(name)).unwrap(), &Overrides::default()).unwrap();
        assert_eq!((&model.name[..], &model.inputs[0].name[..]), ("m", "é"));
    }
}

#[test]
fn a_recipe_holds_the_file_and_how_it_was_read() {
    let reading = Reading { reset: Some("R".to_owned()), inputs: list(&["a"]), ..Reading::default() };
    let text = "des (0,2,2)\n(0,a,1)\n(1,x,0)";
    let recipe = Recipe::of(&import(text, reading).unwrap(), DEFAULT_QUIESCENCE);
    let stored: Recipe = serde_json::from_str(&serde_json::to_string(&recipe).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(stored.compile().unwrap().inputs.into_iter().map(|it| it.name)), ["a", "R"]);
    assert_ne!(
        recipe.hash(),
        Recipe::of(&import(text, Reading::default()).unwrap(), DEFAULT_QUIESCENCE).hash()
    );
}

#[test]
fn public_models_have_the_sizes_that_their_sources_give() {
    let Some(folder) = shared("models") else { return };
    let table = std::fs::read_to_string(folder.join("SOURCES.tsv")).unwrap();
    // The largest is left to the benchmark.
    for row in
        table.lines().skip(1).map(|it| Vec::from_iter(it.split('\t'))).filter(|it| !it[0].starts_with("esm"))
    {
        match lang::compile(&Spec::find(&folder.join(row[0])).unwrap(), &Overrides::default()) {
            Ok(model) => {
                let check = Check::new(&Graph::new(model, DEFAULT_QUIESCENCE), Nanos::ZERO);
                assert_eq!(
                    [check.states, check.transitions].map(|it| it.to_string()),
                    row[6..8],
                    "{}",
                    row[0]
                );
            }
            Err(errors) => {
                assert!(row[0].contains("probab") && errors.to_string().contains("probabilistic"), "{errors}")
            }
        }
    }
}
