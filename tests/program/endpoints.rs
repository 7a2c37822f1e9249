//! UDP sockets of a session's own.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::rig::*;

const DESK: &str = "
    endpoint(follow = true, single_use = true, rest = 1h);
    input Open = [1]; input Ask = [2]; input Done = [3]; input Abort = [4]; input Intrude = [2] via second;
    output Opened = [1]; output Told = [2]; output Rebuffed = [2] via second;
    reset { Abort; }
    weights { done = 0.3 }
    machine Desk within 3s {
        state Shut { on Open { emit Opened; goto Serving; } }
        state Serving {
            on Ask { emit Told; }
            on Intrude { emit Rebuffed; }
            #[done] on Done { end Served; }
        }
    }";

/// For each client: when it came, and whether it has left.
type Clients = Arc<Mutex<HashMap<SocketAddr, (Instant, bool)>>>;

/// Answers each client from a new port. If `mistakes_strangers`, the answer to another port goes to the client.
fn desk(mistakes_strangers: bool) -> (String, Clients) {
    let (front, clients) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Clients::default());
    let found = (format!("--to udp://{}", front.local_addr().unwrap()), clients.clone());
    std::thread::spawn(move || {
        while let Ok((_, client)) = front.recv_from(&mut [0]) {
            if clients.lock().unwrap().insert(client, (Instant::now(), false)).is_some() {
                continue;
            }
            let (socket, clients) = (UdpSocket::bind("127.0.0.1:0").unwrap(), clients.clone());
            std::thread::spawn(move || {
                let mut byte = [1];
                socket.set_read_timeout(Some(Duration::from_secs(4))).unwrap();
                socket.send_to(&byte, client).unwrap();
                while let (Ok((_, from)), [2]) = (socket.recv_from(&mut byte), byte) {
                    socket.send_to(&byte, if mistakes_strangers { client } else { from }).unwrap();
                }
                clients.lock().unwrap().get_mut(&client).unwrap().1 = matches!(byte, [3 | 4]);
            });
        }
    });
    found
}

#[test]
fn each_transaction_follows_the_devices_port_and_is_aborted_at_the_end() {
    let (to, clients) = desk(false);
    let json = run_text(DESK, &format!("{to} --sessions 50 --in-flight 50 --steps 600 --weight done=0.03"))
        .passes()
        .json;
    assert!(json["coverage"]["covered"] == 4 && json["peak_open"].as_u64() > Some(10), "{json}");
    wait_until(|| clients.lock().unwrap().values().all(|(_, has_left)| *has_left));
}

#[test]
fn a_port_that_is_resting_is_not_taken_again() {
    // Among a thousand ports that the system picks at random, some would come twice, and get no answer.
    let once = "endpoint(follow = true, single_use = true, rest = 1h); input Open = [1]; output Opened = [1];
        machine Desk within 3s { state Shut { on Open { emit Opened; end Served; } } }";
    run_text(once, &format!("{} --sessions 50 --steps 2000 --rate 200", desk(false).0)).passes();
}

#[test]
fn a_link_is_not_used_again_when_it_is_only_unclear_how_its_transaction_ended() {
    let unclear = DESK.replace("end Served;", "either { end Served; } or { end Dropped; }");
    run_text(&unclear, &format!("{} --sessions 5 --steps 300", desk(false).0)).passes();
}

#[test]
fn an_answer_on_the_wrong_port_fails() {
    run_text(DESK, &desk(true).0).fails("unexpected").expect(1, "Told came where Rebuffed was due");
    run_text(DESK, "--to exec:cat").expect(2, "only UDP has a second port");
}

#[test]
fn sessions_are_ramped_up() {
    let (to, clients) = desk(false);
    run_text(DESK, &format!("{to} --sessions 5 --ramp 2s --for 3s --weight done=0 --strategy random"))
        .passes();
    let came: Vec<Instant> = clients.lock().unwrap().values().map(|(came, _)| *came).collect();
    let spread = *came.iter().max().unwrap() - *came.iter().min().unwrap();
    assert!(came.len() == 5 && spread > Duration::from_millis(800), "{came:?}");
}
