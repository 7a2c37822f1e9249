//! A file that cannot be taken gets its line and the cause, and never a panic.

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::lang::{self, Overrides, Spec};
use deltick::model::Reading;
use deltick::report::Check;
use deltick::time::Nanos;

use super::{import, list};

#[track_caller]
fn refusal(text: &str, reading: Reading) -> String {
    let Err(errors) = import(text, reading) else { panic!("this was taken: {text:.200}") };
    let first = &errors.diagnostics[0];
    format!("{} {}", first.span().map(|it| errors.sources.locate(it)).unwrap_or_default(), first.message)
}

#[test]
fn each_names_its_line_and_cause() {
    let timed = |edge: &str| format!("digraph {{ p [timers=\"a=1,b=2,c=3\"]\n{edge} }}");
    for (text, expected) in [
        ("", ":1 the file ends where `digraph`"),
        ("\ngraph { p -- q }", ":2 the edges of this graph have no direction"),
        ("digraph {\np -- q }", ":2 this edge has no direction"),
        ("digraph {\n}", ":1 this graph has no states"),
        ("digraph {\np -> q [label=\"a/x\"]\n", ":2 the file ends where a node"),
        ("digraph {\np -> q [label=\"a/x]\n}", ":2 this quote is never closed"),
        ("digraph {\np -> q [label=<a<br/>x]}", ":2 this `<` has no matching"),
        ("digraph {\n/* p }", ":2 this comment is never closed"),
        ("digraph {\np -> q [label=a/x] }", ":2 `/` can stand only within quotes"),
        ("digraph {\np -> [label=a] }", ":2 expected the edge's target"),
        ("digraph { p }\ndigraph { q }", ":2 the graph has ended before this"),
        ("digraph { p -> q [label=\"a/x\"]\nq -> p }", ":2 this edge has no label"),
        ("digraph { p -> q [label=\"a/x\"]\nq -> p [label=b] }", ":2 this label has no `/`"),
        ("digraph {\np -> q [label=\"/x\"] }", ":2 this label is empty"),
        ("digraph {\np -> q [label=\"a/\x1b[2J\"] }", ":2 this label holds a control character"),
        (
            "digraph { p -> p [label=\"a:1.0\"]\np -> q [label=\"b:0.5\"] }",
            ":2 this is a probabilistic model",
        ),
        (
            "digraph { q [shape=doublecircle] p -> q [label=\"push(()\"] p -> p [label=1]\nq -> p [label=\") / pop(()\"] }",
            ":2 this is a pushdown",
        ),
        ("digraph {\np [timers=\"a=0\"] }", ":2 `a=0` sets no timer"),
        ("digraph {\np [timers=\"a=1,a=2\"] }", ":2 this state sets the timer `a` twice"),
        (&timed("p -> p [label=\"to[d]/x\"]"), ":2 the state `p` has no timer `d`"),
        (&timed("p -> p [label=\"to[a]/x\" resets=\"a,b\"]"), ":2 a loop must reset all timers"),
        ("des (0,1)\n(0,a,1)", ":1 an `.aut` file must begin with"),
        ("des (0,many,2)\n(0,a,1)", ":1 the counts of transitions and of states must be numbers"),
        ("des (0,2,2)\n(0,a,1)\n(1,b", ":3 this line is no transition"),
        ("des (0,2,2)\n(0,a,1) (1,b,0)", ":2 this line is no transition"),
        ("des (0,1,3)\n(0,\"a\",1 1/2 2)", ":2 this is a probabilistic model"),
    ] {
        let found = refusal(text, Reading::default());
        assert!(found.contains(expected), "{text}\n{found}");
    }
}

#[test]
fn an_option_that_fits_nothing_is_a_slip() {
    let machine = "digraph { p -> p [label=\"a/TIMEOUT\"] }";
    assert!(
        refusal(machine, Reading { silent: list(&["timeout"]), ..Reading::default() })
            .contains("`--silent timeout` fits no")
    );
    assert!(
        refusal(machine, Reading { reset: Some("a".to_owned()), ..Reading::default() })
            .contains("`a` is an input")
    );
    assert!(
        refusal("des (0,1,1)\n(0,a,0)", Reading { inputs: list(&["a,b*"]), ..Reading::default() })
            .contains("`--inputs b*`")
    );
    let overrides = Overrides {
        reading: Reading { reset: Some("R".to_owned()), ..Reading::default() },
        ..Overrides::default()
    };
    let errors = lang::compile(&Spec::find("echo".as_ref()).unwrap(), &overrides).unwrap_err();
    assert_eq!(errors.diagnostics[0].message, "`--reset` is only for DOT and `.aut` models");
}

#[test]
fn limits_are_kept_before_memory_is_taken() {
    let nodes = String::from_iter((0..1500).map(|it| format!("n{it} ")));
    let chain = String::from_iter((0..5000).map(|it| format!("n{it} -> n{} [label=\"i{it}/x\"] ", it + 1)));
    for (text, limit) in [
        (format!("digraph {}", "{".repeat(100_000)), "64 subgraphs"),
        (format!("digraph {{ {{{nodes}}} -> {{{nodes}}} }}"), "2000000 transitions"),
        (format!("digraph {{ {chain} }}"), "20000000 pairs"),
        (format!("des (0,1,1)\n(0,?{},0)", "a".repeat(5000)), "4096 bytes"),
    ] {
        assert!(
            refusal(&text, Reading::default()).contains(&format!("passes the limit of {limit}")),
            "{limit}"
        );
    }
}

#[test]
fn damaged_files_cause_no_panic() {
    const SAMPLES: [&str; 5] = [
        "strict digraph \"g\" { // é\n node [shape=circle] __start0 -> p\n p:n -> {q r} [label=\"a / x\" + \"\\\"\"] /* ü */\n\
         subgraph s { q -> p [label=<a | b<br/>&#233;&lt;>] } r -> r [label=<<table><tr><td>a</td><td>/</td><td>y</td></tr></table>>] }",
        "digraph { p [timers=\"a=2,b=3\"] p -> p [label=\"to[a] / x\" resets=a] p -> q [label=\"to[b] / y {a↦2}\"] q -> p [label=\"i / void\"] }",
        "digraph { p [label=\"{ p | x }\"] q [label=\"q|y\" shape=doublecircle] p -> q [label=a] q -> p [label=\"a\\nb\"] }",
        "digraph { p -> q [label=\"?a\"] q -> q [label=Tick] q -> r [label=τ] r -> p [label=\"x!\"] r -> q [label=delta] q -> p [label=\"?a\"] }",
        "des (0, 5, 3)\r\n(0, \"?a(1, é)\", 1)\n(1, i, 2),\n(2, tau, 1)\n(2, \"!x \\\"\", 0)\n(1, b_i, 0)\n",
    ];
    let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..std::env::var("DELTICK_ROUNDS").map_or(5000, |it| it.parse().unwrap()) {
        let mut text = Vec::from_iter(SAMPLES[round % SAMPLES.len()].chars());
        for _ in 0..rng.usize(1..4) {
            let (other, at) =
                (Vec::from_iter(SAMPLES[rng.usize(..SAMPLES.len())].chars()), rng.usize(..=text.len()));
            let piece = other[rng.usize(..other.len())..].iter().take(rng.usize(..8)).copied();
            text.splice(at..text.len().min(at + rng.usize(..6)), piece);
        }
        match import(&String::from_iter(text), Reading { is_uioco: rng.bool(), ..Reading::default() }) {
            Ok(model) => {
                taken +=
                    usize::from(Check::new(&Graph::new(model, DEFAULT_QUIESCENCE), Nanos::ZERO).nodes > 0)
            }
            Err(errors) => assert!(errors.to_string().contains("model.dot:"), "{errors}"),
        }
    }
    assert!(taken > 500, "{taken}");
}
