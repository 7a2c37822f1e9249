//! Several machines in a session: signals, broadcast inputs, and what each sees of the others.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::player::Player;
use crate::{check, errors, graph};

const MESSAGES: &str = "input Go; input Put(n: u8); output Out(v: u8); signal S, T, U;";

fn text(machines: &str) -> String {
    format!("{MESSAGES} {machines}")
}

#[test]
fn guards_and_bodies_see_the_others_as_the_input_found_them() {
    let graph = graph(&text(
        "machine A { var n: u8; state Off { on Put(v) if B in Off { n = v; goto On; } } state On {} }
        machine B { state Off { on Put if A in Off { emit Out(A.n); goto On; } } state On { on Go { emit Out(A.n); } } }",
    ));
    let mut player = Player::new(&graph);
    assert_eq!((player.send("Put", &[7]), player.state()), ("Out(0)".into(), "A.On, B.On".into()));
    assert_eq!(player.send("Go", &[]), "Out(7)");
    assert_eq!(player.send("Put", &[1]), "unspecified");
}

#[test]
fn signals_wait_in_the_order_raised_and_vanish_unhandled() {
    let graph = graph(&text(
        "machine A { state Off { on Go { raise T; raise S; raise T; emit Out(0); goto On; } } state On { on Go { raise S; } } }
        machine B {
            state First { on T if A in On { emit Out(1); raise U; } on S { emit Out(2); } on U { emit Out(3); goto Last; } }
            state Last {}
        }",
    ));
    let mut player = Player::new(&graph);
    assert_eq!(player.send("Go", &[]), "Out(0) Out(1) Out(2) Out(1) Out(3)");
    assert_eq!(player.send("Go", &[]), "");
}

#[test]
fn each_machine_has_its_own_init_and_end() {
    let graph = graph(&text(
        "machine A { var n: u8 = 5; init { raise S; } state Up { on Put(v) { n = v; } on Go { end Over; } } }
        machine B { var n: u8; init { goto Up; } state Down {} state Up { on S { n += 1; emit Out(A.n + n); } } }",
    ));
    let mut player = Player::new(&graph);
    assert_eq!(player.send("Put", &[50]), "Out(6)");
    assert_eq!((player.send("Go", &[]), player.state()), ("Out(7)".into(), "A.Up, B.Up".into()));
}

#[test]
fn mistakes_are_named() {
    let error = |body: &str| {
        errors(&text(&format!("machine A {{ var n: u8; state Idle {{}} }} machine B {{ {body} }}")))
    };
    let cycle = error("state X { on S { raise T; } on T { raise S; } }");
    assert!(cycle[0].starts_with("the signal `T` can lead to itself"), "{cycle:?}");
    assert!(error("init { raise S; } state X { on S { end; } }")[0].contains("can lead to itself"));
    assert_eq!(
        error("state X { on Go if A in Idel {} }"),
        ["unknown state of `A`: `Idel` - did you mean `Idle`?"]
    );
    assert_eq!(error("state X { on Go { goto Idle; } }"), ["unknown state: `Idle`"]);
    assert!(error("state X { on Go { A.n = 1; } }")[0].ends_with("`raise` a signal"));
    assert!(error("state X { on Go { raise Stop; } }")[0].starts_with("unknown signal: `Stop`"));
    assert!(error("state X { on Go { raise S(1); } }")[0].starts_with("a signal has no fields"));
    assert_eq!(error("var m: u8 = A.n; state X {}"), ["`A` cannot be read here"]);
    let flood =
        error("state X { on Go { for i in 0..20 { raise S; } } on S { for i in 0..20 { raise T; } } }");
    assert_eq!(flood, ["this can set off more than the limit of 256 signals at once"]);
}

#[test]
fn check_speaks_of_each_machines_own_states_and_handlers() {
    let check = check(&text(
        "machine A { state Off { on Go { raise S; } on Put { goto On; } } state On {} }
        machine B { state Low { on S if A in On { goto High; } on S { emit Out(1); } } state High {} }",
    ));
    let warnings: Vec<_> = check.warnings.iter().map(|it| it.message.as_str()).collect();
    assert_eq!((check.states, check.transitions), (4, 4));
    assert_eq!(warnings, ["this handler never runs", "the state `B.High` is never reached"]);
}

const MACHINES: usize = 4;
const STATES: usize = 2;
/// The input, and then the signals. A handler raises only later ones than it takes.
const EVENTS: [&str; 4] = ["Go", "S", "T", "U"];

struct Handler {
    needs: Option<(usize, usize)>,
    outputs: usize,
    raises: Vec<usize>,
    target: usize,
}

/// By machine, state and event.
type Handlers = Vec<Vec<Vec<Option<Handler>>>>;

fn random_handler(rng: &mut Rng, event: usize) -> Option<Handler> {
    let count = if event + 1 < EVENTS.len() { [0, 0, 1, 1, 2][rng.usize(..5)] } else { 0 };
    let handler = Handler {
        needs: (rng.u8(..4) == 0).then(|| (rng.usize(..MACHINES), rng.usize(..STATES))),
        outputs: rng.usize(..3),
        raises: (0..count).map(|_| rng.usize(event + 1..EVENTS.len())).collect(),
        target: rng.usize(..STATES),
    };
    (rng.u8(..5) < [3, 1, 1, 1][event]).then_some(handler)
}

/// Each output tells its machine, its event, and the state of the next machine.
fn written(all: &Handlers) -> String {
    let mut machines = String::new();
    for (machine, states) in all.iter().enumerate() {
        machines += &format!("machine M{machine} {{");
        for (state, handlers) in states.iter().enumerate() {
            machines += &format!(" state Q{state} {{");
            for (event, it) in handlers.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?))) {
                let guard =
                    it.needs.map(|(other, state)| format!("if M{other} in Q{state}")).unwrap_or_default();
                let emit = format!(
                    "emit Out({machine}{event} + (M{} in Q1) as u8 * 100);",
                    (machine + 1) % MACHINES
                );
                let raises: String = it.raises.iter().map(|&it| format!("raise {};", EVENTS[it])).collect();
                machines += &format!(
                    " on {} {guard} {{ {} {raises} goto Q{}; }}",
                    EVENTS[event],
                    emit.repeat(it.outputs),
                    it.target
                );
            }
            machines += " }";
        }
        machines += " }\n";
    }
    text(&machines)
}

/// The outputs of one input, by a plain queue of events.
fn by_queue(all: &Handlers, states: &mut [usize; MACHINES]) -> Vec<usize> {
    let (mut queue, mut outputs) = (VecDeque::from([0]), Vec::new());
    while let Some(event) = queue.pop_front() {
        let before = *states;
        for machine in 0..MACHINES {
            let handler = all[machine][before[machine]][event].as_ref();
            let Some(it) = handler.filter(|it| it.needs.is_none_or(|(other, state)| before[other] == state))
            else {
                continue;
            };
            outputs
                .extend([before[(machine + 1) % MACHINES] * 100 + machine * 10 + event].repeat(it.outputs));
            queue.extend(&it.raises);
            states[machine] = it.target;
        }
    }
    outputs
}

#[test]
fn however_outputs_interleave_each_machine_does_what_a_plain_queue_gives() {
    let mut compared = 0;
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let mut state = |_| (0..EVENTS.len()).map(|event| random_handler(&mut rng, event)).collect();
        let all: Handlers = (0..MACHINES).map(|_| (0..STATES).map(&mut state).collect()).collect();
        let graph = graph(&written(&all));
        let (mut player, mut states) = (Player::new(&graph), [0; MACHINES]);
        for _ in 0..6 {
            let answer = player.send("Go", &[]);
            let mut played: Vec<usize> = answer.split(['(', ')']).filter_map(|it| it.parse().ok()).collect();
            let mut expected = by_queue(&all, &mut states);
            [&mut played, &mut expected].into_iter().for_each(|it| it.sort_by_key(|value| value % 100 / 10));
            let names: Vec<_> =
                states.iter().enumerate().map(|(at, state)| format!("M{at}.Q{state}")).collect();
            assert_eq!((&played, player.state()), (&expected, names.join(", ")), "{}", written(&all));
            compared += played.len();
        }
    }
    assert!(compared > 300, "{compared}");
}

#[test]
fn a_timers_window_names_the_machine_that_starts_it_and_allows_for_the_outputs_before() {
    let check = check(&text(
        "machine A within 10ms { state Up { on Go { emit Out(1); raise S; } } }
        machine B within 5ms { timer t = 100ms; state Up { on S { emit Out(2); start t; } on t { emit Out(3); } } }",
    ));
    let line = "B.t, after B.Up: on S (model.tick:2): Out is accepted from 100ms to 122ms";
    assert!(check.to_string().contains(line), "{check}");
}

#[test]
fn check_warns_of_a_slow_output_that_holds_up_another_machines_timer() {
    let warnings = |bound: &str| {
        let machines = format!(
            "machine A within 10ms {{ state Up {{ on Go {{ emit Out(1) within {bound}; }} }} }}
            machine B within 10ms {{ timer t = 50ms; init {{ start t; }} state Up {{ on t {{ emit Out(2); }} }} }}"
        );
        Vec::from_iter(check(&text(&machines)).warnings.into_iter().map(|it| it.message))
    };
    assert_eq!(warnings("100ms..200ms"), ["while this output is owed, `B.t` has to wait"]);
    assert_eq!(warnings("5ms"), [""; 0]);
}
