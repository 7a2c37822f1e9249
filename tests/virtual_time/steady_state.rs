//! Once its buffers have grown, the loop leaves the heap alone.

use deltick::sim::{Behaviour, Player};

use crate::rig::*;

#[test]
fn five_times_the_steps_take_hardly_more_allocations() {
    let graph = built_in("payment-box", &[]);
    let allocations = |steps| {
        let options = deltick::jobs::Options { steps: Some(steps), ..options(64, ms(600_000), 1) };
        let (mut link, mut summary) = (Some(direct(Till::new(None))), None);
        let counted =
            allocation_counter::measure(|| summary = link.take().map(|link| run(&graph, &options, link)));
        assert_passes(&summary.unwrap());
        counted.count_total
    };
    // Pools still reach a new high-water mark now and then.
    let (short, long) = (allocations(200_000), allocations(1_000_000));
    assert!(long < short + 40, "{short} allocations, then {long}");
}

#[test]
fn observers_forbidden_paths_and_steering_take_none() {
    let graph = model(
        "key id: u32; input Ask(n: u32) = [1, id, n]; input Bye = [2, id];
        output Answer(n: u32) = [3, id, n]; output Gone = [4, id];
        machine M { state S { on Ask(n) { emit Answer(n); } on Bye { emit Gone; end; } } }
        property Prompt { timer late = 40ms;
            state Calm { on Ask(777) { start late; goto Owed; } }
            state Owed { on Answer { stop late; goto Calm; } on late | Gone { violate; } } }
        forbid on Ask(0) then Ask(1);",
        &[],
    );
    let allocations = |steps| {
        let options = deltick::jobs::Options { steps: Some(steps), ..options(4, ms(600_000), 1) };
        let device = || direct(Player::new(&graph, Behaviour::default()));
        allocation_counter::measure(|| assert_passes(&run(&graph, &options, device()))).count_total
    };
    let (short, long) = (allocations(4_000), allocations(20_000));
    assert!(long < short + 40, "{short} allocations, then {long}");
}

#[test]
fn lists_codes_and_macs_take_no_allocations_either() {
    let graph = model(
        r#"key (till: u8, number: u16);
        input Pay(pan: digits in 12..=19, note: Option<text in 0..=300>) = [
            body.len(): u16, body = [till, number, tlv(ber, ber) { 1 => pan: bcd_f, 2 => note: ebcdic }],
            hmac_sha256("key", ..),
        ];
        output Paid(echo: bytes) = [till, number, echo: hex(prefixed(u16)), crc32(..)];
        machine M { state S { on Pay(pan, _) { emit Paid(pan + noise(7, 0, 600)); } } }"#,
        &[],
    );
    let allocations = |steps| {
        let options = deltick::jobs::Options { steps: Some(steps), ..options(4, ms(600_000), 1) };
        let device = || direct(Player::new(&graph, Behaviour::default()));
        allocation_counter::measure(|| assert_passes(&run(&graph, &options, device()))).count_total
    };
    let (short, long) = (allocations(2_000), allocations(10_000));
    assert!(long < short + 40, "{short} allocations, then {long}");
}
