//! Properties, purposes and directives: what they mean, and what is said of mistakes in them.

use deltick::model::{
    Conclusion, Event, InputId, Model, OutputId, Situation, StateId, Store, TimerId, Value,
};
use deltick::monitor::{Scene, Trail, Watch};
use deltick::time::Nanos;

use crate::{errors, model};

const DEVICE: &str = "
    input Put(n: u8); input Get(n: u8); input Name(it: text); output Got(n: u8); output Gone(n: u16); output Debug;
    input Ping; output Ping; ignore Debug; counter stock: u32;
    machine Shelf { var held: u8; timer t = 1s; state Empty { on _ { goto Full; } } state Full {} }";
const PUT: Event = Event::Input(InputId(0));
const GET: Event = Event::Input(InputId(1));
const GOT: Event = Event::Output(OutputId(0));
const GONE: Event = Event::Output(OutputId(1));

fn with(text: &str) -> Model {
    model(&format!("{DEVICE} {text}"))
}

fn one(value: Value) -> Store {
    let mut store = Store::zeroed(1);
    store.values[0] = value;
    store
}

#[test]
fn a_property_keeps_its_variables_and_passes_over_what_it_does_not_mention() {
    let model = with(
        "property Same { var last: u8 = 9; timer late = 20ms;
            state Calm { on Put(n) if n > 0 { last = n; start late; goto Armed; } }
            state Armed { on Got(n) if n == last { stop late; goto Calm; } on late | Got { violate; } } }",
    );
    let (property, mut timers) = (&model.directives.properties[0], Vec::new());
    let mut note = |timer, delay: Option<deltick::time::Delay>| timers.push((timer, delay.map(|it| it.max)));
    let mut watch = Watch::start(property, &mut note).unwrap();
    let events = [(PUT, 0), (GOT, 1), (PUT, 4), (Event::Delta, 0), (GET, 1), (GOT, 4), (PUT, 5)];
    for (event, value) in events {
        watch.step(property, event, &one(value), &mut note).unwrap();
        assert_eq!(watch.conclusion(property), None);
    }
    for last in [GOT, Event::Timer(TimerId(0))] {
        let mut watch = watch.clone();
        watch.step(property, last, &one(4), &mut note).unwrap();
        assert_eq!(watch.conclusion(property), Some(Conclusion::Violate));
    }
    let started = (TimerId(0), Some(Nanos::millis(20)));
    assert_eq!(timers, [started, (TimerId(0), None), started]);
}

#[test]
fn an_invariant_reads_variables_states_and_counters() {
    let model = with("invariant !(Shelf in Full) || held <= stock;");
    let mut scene = Scene::new(&model);
    scene.set_counters(&[3]);
    for (held, state, expected) in [(4, 0, true), (4, 1, false), (3, 1, true)] {
        scene.set(&one(held), StateId(state));
        assert_eq!(scene.holds(&model.directives.invariants[0].holds), Ok(expected));
    }
}

#[test]
fn a_path_remembers_every_way_in_which_it_has_begun() {
    let model = with("cover Back: on Put(a) then Got(b) | Gone(b) if a == b && held > 0 => (a, held == 1);");
    let cover = &model.directives.covers[0];
    let Situation::Path(path) = &cover.situation else { panic!("no path") };
    let (mut scene, mut trail, mut tasks) = (Scene::new(&model), Trail::default(), Vec::new());
    scene.set(&one(1), StateId(0));
    for (event, value) in [(GOT, 1), (PUT, 2), (PUT, 1), (PUT, 2), (GET, 1), (GOT, 3), (GONE, 2), (GOT, 1)] {
        let note = |scene: &mut Scene<'_>| {
            let mut task = Vec::new();
            scene.project(cover, &mut task).map(|()| tasks.push(cover.show(&task)))
        };
        trail.step(path, &mut scene, event, &one(value), note).unwrap();
    }
    assert_eq!(tasks, ["Back(2, true)", "Back(1, true)"]);
    assert_eq!(trail.matches(path).count(), 3);
}

#[test]
fn a_task_never_shows_a_secret() {
    let model = model(
        "input Pin(secret pin: u16, try: u8); machine M { state S { on Pin {} } }
         cover Pins: on Pin(p, _) => (p); cover Tries: on Pin(_, n) => (n);",
    );
    let shown: Vec<String> = model.directives.covers.iter().map(|it| it.show(&[7])).collect();
    assert_eq!(shown, ["Pins(<secret>)", "Tries(7)"]);
}

#[test]
fn mistakes_in_observers_and_directives() {
    let property =
        |handlers: &str| format!("property P {{ state S {{ on Gone {{ violate; }} {handlers} }} }}");
    for (text, expected) in [
        (property("on Gto { }"), "did you mean `Got`?"),
        (property("on Got { emit Got(1); }"), "a property only watches"),
        (property("on Got { accept; }"), "`accept` stands only in a purpose"),
        (property("on Got { goto Full; }"), "unknown state: `Full`"),
        (property("on Got(n) if n == held { }"), "unknown name `held`"),
        (property("when true { }"), "moves only `on` an event"),
        (property("on Ping { }"), "write `input Ping` or `output Ping`"),
        (property("on Debug { }"), "is ignored"),
        (property("on delta(n) { }"), "takes 0 values"),
        ("purpose P { state S { on Got { refuse; } } }".into(), "has no `accept;`"),
        ("property P { }".into(), "at least one state"),
        ("invariant held;".into(), "bool"),
        ("invariant Shelf in Ful;".into(), "did you mean `Full`?"),
        ("forbid if stock > 1;".into(), "cannot be read here"),
        ("forbid held > 1;".into(), "expected `if` and a condition, or `on` and an event"),
        ("forbid on t;".into(), "name the output that it causes"),
        ("forbid on Name(a) then Name(b) if a == b;".into(), "cannot carry bytes"),
        ("cover C: on Put(a) | Get(b) => (a);".into(), "unknown name `a`"),
        ("cover C: on Name(a) => (a);".into(), "take their `len()`"),
        ("cover C: if true; cover C: if false;".into(), "declared twice"),
        ("test end if true;".into(), "expected `ends`"),
    ] {
        let errors = errors(&format!("{DEVICE} {text}"));
        assert!(matches!(&errors[..], [only] if only.contains(expected)), "{text}\n{errors:#?}");
    }
    assert!(errors(&crate::with_body("", "", "violate;"))[0].contains("stands only in a property"));
}
