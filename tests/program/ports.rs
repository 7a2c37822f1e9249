//! Models with ports, on a link for each.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::rig::*;

/// `Set` is silent, so only the tester's care keeps `Get`, on another port, from overtaking it.
const REGISTER: &str = "
    port Control; port Query; port Log;
    input Set(n: u8 in 0..4) on Control; input Get on Query; output Is(n: u8) on Query; output Read on Log;
    refine SetAndGet(n: u8 in 0..4) { Set(n); Get; }
    weights { wait = 0 }
    machine Register within 400ms {
        var value: u8;
        state Ready { on Set(n) { value = n; } on Get { emit Read; emit Is(value); } }
    }";

fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let link = format!("tcp://{}", listener.local_addr().unwrap());
    (listener, link)
}

fn each_line(stream: &TcpStream, each: impl FnMut(String)) {
    BufReader::new(stream).lines().map_while(Result::ok).for_each(each);
}

/// It reads `Control` late, and writes to `Log` well after its answer. Lines have stray spaces and CRLF.
fn serve_register([control, query, log]: [TcpStream; 3], error: u8) {
    let value = Arc::new(Mutex::new(0));
    let set = value.clone();
    std::thread::spawn(move || {
        each_line(&control, |line| {
            std::thread::sleep(Duration::from_millis(70));
            *set.lock().unwrap() = line.as_bytes()[4] - b'0';
        })
    });
    each_line(&query, |line| {
        if line == "Clear" {
            return *value.lock().unwrap() = 0;
        }
        let _ = write!(&query, "  Is( {} ) \r\n\r\n", *value.lock().unwrap() + error);
        std::thread::sleep(Duration::from_millis(30));
        let _ = write!(&log, "Read\r\n");
    });
}

fn register(error: u8) -> String {
    let [(control, a), (query, b), (log, c)] = [(); 3].map(|()| listener());
    std::thread::spawn(move || serve_register([control, query, log].map(|it| it.accept().unwrap().0), error));
    format!("--to Control={a} --to Query={b} --to Log={c}")
}

#[test]
fn no_order_between_connections_fails_a_device() {
    let passed = run_text(REGISTER, &format!("{} --steps 12 --seed 1", register(0))).passes();
    assert_eq!(passed.json["unjudged"], serde_json::json!({}));
}

#[test]
fn a_reset_neither_overtakes_an_input_nor_is_overtaken() {
    // Each life is one `Get` and one silent `Set`, and the reset's own port is read at once.
    let model = "port Control; port Query; port Log;
        input Set(n: u8 in 1..4) on Control; input Get on Query; input Clear on Query;
        output Is(n: u8) on Query; output Read on Log;
        reset { Clear; } weights { wait = 0 }
        machine M within 400ms {
            state New { on Get { emit Read; emit Is(0); goto Seen; } } state Seen { on Set { goto Used; } } state Used {}
        }";
    let tested = run_text(model, &format!("{} --steps 8 --quiescence 1ms", register(0)));
    assert!(tested.passes().json["outputs"].as_u64() > Some(3));
}

#[test]
fn a_failure_is_replayed_and_shrunk_over_the_ports() {
    let folder = Folder::new();
    let (model, out) = (folder.file("model.tick", REGISTER), folder.path("out"));
    let failed =
        outcome(&format!("run {model} {} --out {out} --json --seed 1", register(1))).fails("wrong_value");
    assert_eq!(failed.text.matches(" --to ").count() % 3, 0, "{}", failed.text);
    let trace = failed.json["failures"][0]["trace"].as_str().unwrap();
    outcome(&format!("judge {trace}")).fails("wrong_value");
    outcome(&format!("replay {trace} {}", register(1))).fails("wrong_value");
    outcome(&format!("replay {trace} {}", register(0))).passes();
    outcome(&format!("replay {trace}")).passes();
    let faulty = folder.file("faulty.tick", REGISTER.replace("Is(value)", "Is(value + 1)"));
    let (_simulator, links) = simulated(&faulty, &["Control=tcp://:0", "Query=tcp://:0", "Log=tcp://:0"], 3);
    outcome(&format!("shrink {trace} {links} --out {out}")).expect(0, "to 1 input");
}

/// Starts a simulator, and gives the `--to` options that it prints.
fn simulated(model: &str, routes: &[&str], ports: usize) -> (Process, String) {
    let mut command = deltick(&format!("sim {model} --for 120s --listen {}", routes.join(" --listen ")));
    let mut child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().take(ports);
    let options: Vec<String> = lines.map(|line| format!("--to '{}'", line.unwrap())).collect();
    (Process::adopt(child), options.join(" "))
}

#[test]
fn the_simulator_serves_each_port_and_any_number_of_sessions_on_connections() {
    let folder = Folder::new();
    let model = folder
        .file("model.tick", REGISTER.replace("300ms", "1s").replace("value = n;", "value = n; emit Read;"));
    let (_simulator, links) = simulated(&model, &["Control=tcp://:0", "Query=tcp://:0", "Log=tcp://:0"], 3);
    outcome(&format!("run {model} {links} --sessions 8 --steps 2000")).passes();
}

#[test]
fn sessions_under_keys_share_a_socket_and_a_connection() {
    let folder = Folder::new();
    let model = "key id: u16; port Up; port Down[bool]; framing length(size = 1); weights { wait = 0 }
        input Ask(n: u8) on Up = [id, n]; output Done on Up = [id];
        input Ack(side: bool) on Down = [id]; output Pass(side: bool, n: u8) on Down = [id, n];
        machine M within 3s {
            state Idle { on Ask(n) { emit Pass(n > 99, n); goto Busy; } }
            state Busy { on Ack { emit Done; end Served; } }
        }";
    let model = folder.file("model.tick", model);
    let (_simulator, links) = simulated(&model, &["Up=tcp://:0", "Down=udp://:0"], 3);
    outcome(&format!("run {model} {links} --steps 5000")).passes();
}

#[test]
fn a_process_gets_no_datagram_before_it_has_its_socket() {
    let sockets = [(); 4].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let [own, b, c, stranger] = sockets.map(|it| it.local_addr().unwrap());
    let lower = [("B", b), ("C", c), ("Stranger", stranger)]
        .map(|(peer, at)| format!("Lower.{peer}=udp://{own}?bind={at}"));
    let (program, model) =
        (env!("CARGO_BIN_EXE_deltick"), "conference -D REPLY=200ms -D STRANGERS=false -D COMPLETE=false");
    let device = format!(
        "sleep 0.7; exec {program} sim {model} --listen Upper=stdio --listen {}",
        lower.join(" --listen ")
    );
    let links = format!("--to \"Upper=exec:sh -fc '{device}'\" --to {}", lower.join(" --to "));
    let tested = outcome(&format!("run {model} {links} --steps 25 --seed 1 --json"));
    assert!(tested.code != 1 && tested.json["outputs"].as_u64() > Some(3), "{}", tested.text);
    outcome(&format!(
        "run conference --to \"Upper=exec:sh -c 'echo no such option >&2; exit 2'\" --to Lower=udp://{own}"
    ))
    .expect(3, "no such option");
}

#[test]
fn an_input_port_and_an_output_port_share_a_link_that_is_given_for_both() {
    let model = "port In; port Out; input Ping(n: u8) on In; output Ping(n: u8) on Out;
        machine M within 3s { state S { on Ping(n) { emit Ping(n); } } } weights { wait = 0 }";
    run_text(model, "--to In=exec:cat --to Out=exec:cat --steps 100").passes();
}

#[test]
fn the_tester_listens_on_one_port_and_connects_on_another() {
    let folder = Folder::new();
    let model = "port In; port Out; input Ping on In; input Quit on In; output Pong on Out; output Bye on Out;
        machine M within 3s { state S { on Ping { emit Pong; } on Quit { emit Bye; goto Gone; } } state Gone {} }";
    let (inputs, link) = listener();
    let model = folder.file("model.tick", model);
    let command = format!("run {model} --to In={link} --to Out=tcp://:0?listen --steps 40 --quiescence 5ms");
    let (tester, announcement) = Process::announcing(&mut deltick(&command));
    let place = announcement.rsplit("//").next().unwrap().to_owned();
    std::thread::spawn(move || {
        for stream in inputs.incoming() {
            let (mut stream, mut line) = (stream.unwrap(), [0; 5]);
            let Ok(mut outputs) = TcpStream::connect(&place) else { return };
            while stream.read_exact(&mut line).is_ok() && &line == b"Ping\n" {
                let _ = outputs.write_all(b"Pong\n");
            }
            // Its closing of one connection overtakes its last word on the other.
            drop(stream);
            std::thread::sleep(Duration::from_millis(20));
            let _ = outputs.write_all(b"Bye\n");
        }
    });
    tester.finish().passes();
}

#[test]
fn links_that_do_not_fit_the_ports_are_refused() {
    for (arguments, words) in [
        ("run conference --to exec:cat", "once for each of Upper, Lower[B], Lower[C], Lower[Stranger]"),
        ("run conference --to Upper=exec:cat --to Lower.B=exec:cat", "`Lower[C]` has no link"),
        ("run conference --to Uper=exec:cat", "did you mean `Upper`?"),
        ("run conference --to Upper=exec:cat --to Upper=exec:cat", "`Upper` is given two links"),
        ("run conference --to Upper=torx:cat --to Lower=exec:cat", "Upper: a port's link is"),
        (
            "run conference --to Upper=exec:cat --to Lower=exec:cat",
            "Lower[B]: nothing shows where a message ends",
        ),
        ("run echo --to Upper=exec:cat", "the model has no ports"),
        ("run echo --to exec:cat --to exec:cat", "takes one `--to LINK`"),
        ("sim conference --listen udp://:0", "give `--listen PORT=LINK`"),
    ] {
        outcome(arguments).expect(2, words);
    }
}
