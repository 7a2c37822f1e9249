//! The concrete states of a model, and its moves.

use deltick::explorer::{DEFAULT_QUIESCENCE, Graph};
use deltick::lang::{self, Overrides, Spec};
use deltick::space::{Index, Limits, Lts, Options, Space, Step};

use crate::graph;

fn shown(graph: &Graph, lts: &Lts, steps: &[Step]) -> Vec<String> {
    steps.iter().map(|step| lts.label(step.label).show(&graph.model)).collect()
}

fn first_moves(text: &str, options: Options) -> (Vec<String>, bool) {
    let graph = graph(text);
    let lts = Space::with(&graph, options).explore(Limits::default());
    (shown(&graph, &lts, lts.steps(Index(0))), lts.is_exact)
}

#[test]
fn equal_situations_are_one_state_whatever_their_node() {
    let graph = graph(
        "input Set(i: u8 in 0..3, v: bool); input Clear;
         machine M { var a: [bool; 3]; state S { on Set(i, v) { a[i] = v; } on Clear { a = [false; 3]; } } }",
    );
    let lts = Space::new(&graph).explore(Limits::default());
    assert!(graph.nodes.len() > 1 && lts.is_complete && lts.is_exact);
    assert_eq!((lts.len(), lts.step_count()), (8, 8 * 7));
    assert_eq!(lts.path_to(Index(7)).len(), 4);
    assert_eq!(lts.distances_to(|it| it == Index(7)).iter().max(), Some(&3));
    assert_eq!(lts.path(Index(7), |_, step| step.to == Index(0)).map(|it| it.len()), Some(1));
}

#[test]
fn when_comes_first_and_a_timer_ends_quiescence() {
    let graph = graph(
        "input Go; output A; output B; output C;
         machine M { timer t = 5ms;
           state Idle { on Go { goto Due; } may { emit C; } }
           state Due { when true { emit A; start t; goto Wait; } on Go {} }
           state Wait { on t { either { emit B; } or {} end Done; } } }",
    );
    let lts = Space::new(&graph).explore(Limits::default());
    let all: Vec<_> = lts.ids().map(|it| shown(&graph, &lts, lts.steps(it))).collect();
    assert_eq!(all, [&["Go", "may / C"][..], &["when / A"], &["t expires / B", "t expires"]]);
    let rests: Vec<_> = lts.ids().map(|it| (lts.rest(it).is_quiescent, lts.rest(it).is_urgent)).collect();
    assert_eq!(rests, [(true, false), (false, true), (false, false)]);
}

#[test]
fn a_guard_makes_a_wide_field_exact_and_a_free_one_is_sampled() {
    let model = |handlers| format!("input N(n: u32); output Y; machine M {{ state S {{ {handlers} }} }}");
    let narrow = first_moves(&model("on N(n) if n > 70000 && n <= 70002 { emit Y; }"), Options::default());
    assert_eq!(narrow, (vec!["N(70001) / Y".to_owned(), "N(70002) / Y".to_owned()], true));
    let (moves, is_exact) = first_moves(&model("on N(500) { emit Y; } on N {}"), Options::default());
    assert_eq!(moves, ["N(500) / Y", "N(0)", "N(1)", "N(499)", "N(501)", "N(4294967295)"]);
    assert!(!is_exact);
}

#[test]
fn orders_and_open_fields_are_moves_on_request() {
    let text = "input Go; output A(x: bool); output B; output C(v: u8);
        machine M { var v: u8; state S { on Go { any_order { emit A(_); emit B; } emit C(?v) where v == 9; } } }";
    assert_eq!(first_moves(text, Options::default()).0, ["Go / A(_), B, C(9)"]);
    let all = Options { all_orders: true, fills_open_fields: true, ..Options::default() };
    assert_eq!(first_moves(text, all).0.len(), 4);
    let graph = graph(text);
    let lts = Space::new(&graph).explore(Limits::default());
    let outputs = &lts.label(lts.steps(Index(0))[0].label).outputs;
    assert_eq!(outputs.iter().map(|it| it.group).collect::<Vec<_>>(), [Some(0), Some(0), None]);
}

#[test]
fn a_move_that_breaks_the_model_is_set_aside() {
    let graph = graph("input Up; machine M { var n: u8 in 0..=2; state S { on Up { n += 1; } } }");
    let lts = Space::new(&graph).explore(Limits::default());
    assert_eq!((lts.len(), lts.faults.len(), lts.faults[0].0), (3, 1, Some(Index(2))));
}

#[test]
fn the_built_in_models_are_sampled_within_limits() {
    for name in ["payment-box", "tftp", "coap", "iso8583"] {
        let model = lang::compile(&Spec::find(name.as_ref()).unwrap(), &Overrides::default()).unwrap();
        let graph = Graph::new(model, DEFAULT_QUIESCENCE);
        let lts = Space::new(&graph).explore(Limits { states: 300, moves: 3000 });
        assert!(!lts.is_exact && lts.step_count() > 10, "{name}: {} moves", lts.step_count());
        assert!(lts.is_complete || name != "payment-box");
    }
}
