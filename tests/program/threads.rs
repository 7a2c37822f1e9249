//! One run on several threads.

use std::collections::{HashMap, HashSet};
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use crate::rig::*;

/// Echoes to the address that `answer` picks for each sender and message, and gives the keys of each sender.
fn on_echo(
    options: &str,
    mut answer: impl FnMut(SocketAddr, &mut [u8]) -> SocketAddr,
) -> (Outcome, Vec<HashSet<Vec<u8>>>) {
    let (socket, folder) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Folder::new());
    socket.set_read_timeout(Some(Duration::from_millis(5))).unwrap();
    let run =
        format!("run {} --to udp://{} --json {options}", folder.echo_model(), socket.local_addr().unwrap());
    let tester = std::thread::spawn(move || outcome(&run));
    let (mut keys, mut buffer) = (HashMap::<_, HashSet<_>>::new(), [0; 512]);
    while !tester.is_finished() {
        if let Ok((length, from)) = socket.recv_from(&mut buffer) {
            keys.entry(from).or_default().insert(buffer[..4].to_vec());
            let to = answer(from, &mut buffer[..length]);
            socket.send_to(&buffer[..length], to).unwrap();
        }
    }
    (tester.join().unwrap(), keys.into_values().collect())
}

#[test]
fn each_thread_has_its_own_link_and_keys() {
    let (outcome, keys) = on_echo("--threads 3 --sessions 8 --steps 3000", |from, _| from);
    let json = outcome.passes().json;
    assert!((3000..3100).contains(&json["steps"].as_u64().unwrap()) && json["sessions"] == 8, "{json}");
    assert_eq!(keys.len(), 3);
    assert_eq!(
        keys.iter().flatten().collect::<HashSet<_>>().len(),
        keys.iter().map(HashSet::len).sum::<usize>()
    );
}

#[test]
fn one_threads_failure_stops_the_others() {
    let mut is_spoilt = false;
    let (outcome, _) = on_echo("--threads 2 --sessions 8 --for 1h", |from, message| {
        if message.len() > 4 && !std::mem::replace(&mut is_spoilt, true) {
            message[4] ^= 1;
        }
        from
    });
    assert_eq!(outcome.fails("wrong_value").json["stopped_by"], "failure");
}

#[test]
fn a_device_that_answers_one_address_only_is_not_failed() {
    let mut first = None;
    let (outcome, _) = on_echo("--threads 2 --sessions 8 --for 1h", |from, _| *first.get_or_insert(from));
    outcome.expect(3, "run with one thread");
}

#[test]
fn what_threads_cannot_share_is_refused() {
    outcome("run payment-box --threads 2 --to udp://127.0.0.1:9").expect(2, "a counter");
    outcome("run echo --threads 2 --to gateway://127.0.0.1:9").expect(2, "can be opened by each");
    outcome("run echo --threads 2 --sessions 1").expect(2, "raise `--sessions`");
    outcome("run payment-box --threads 2 --virtual --for 1s --sessions 4 --weight wait=1 --seed 1").passes();
}
