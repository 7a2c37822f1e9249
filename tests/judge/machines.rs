//! What the judge lets several machines do, on both sides of each boundary.

use deltick::judge::Kind::{Early, Late, Missing, Unexpected, WrongValue};

use crate::script::{Ending, Machine};

const PAIR: Machine = Machine(
    "within 10ms { state S { on A { emit X; emit Y; } } }
    machine N within 20ms { state S { on A | B { emit Z; } } }",
);

#[test]
fn outputs_of_different_machines_interleave_and_each_keeps_its_own_order() {
    PAIR.passes("send A 0; see X 1; see Y 2; see Z 3; silence 100");
    PAIR.passes("send A 0; see X 1; see Z 2; see Y 3; silence 100");
    PAIR.passes("send A 0; see Z 1; see X 2; see Y 3; silence 100");
    PAIR.fails("send A 0; see Z 1; see Y 2", Unexpected);
    PAIR.fails("send A 0; see Z 1; see Z 2", Unexpected);
    PAIR.fails("send B 0; see X 1", Unexpected);
    PAIR.ends("send C 0", Ending::Unjudged);
    assert_eq!(PAIR.set_size_after("send A 0; see X 1"), 1);
}

#[test]
fn a_device_may_run_the_machines_one_after_another_and_each_may_take_its_time() {
    PAIR.passes("send A 0; see X 10; see Y 10; see Z 30");
    PAIR.fails("send A 0; see X 10; see Y 10; see Z 31", Late);
    PAIR.passes("send A 0; silence 19; see Z 20; see X 30; see Y 30");
    PAIR.fails("send A 0; see Z 20; see X 31", Late);
    PAIR.fails("send A 0; see X 1; see Y 1; silence 31", Missing);
    PAIR.fails("send B 0; see Z 21", Late);
}

const RELAY: Machine = Machine(
    "within 10ms { state S { on A { emit X; raise Go; } on B { raise Go; } } }
    signal Go;
    machine N { state S { on Go { emit Y within 5ms..8ms; } } }",
);

#[test]
fn a_signals_handler_counts_from_the_last_output() {
    RELAY.fails("send A 0; see Y 6", Unexpected);
    RELAY.fails("send A 0; see X 9; see Y 13", Early);
    RELAY.passes("send A 0; see X 9; see Y 17");
    RELAY.fails("send A 0; see X 2; see Y 11", Late);
    RELAY.passes("send B 0; see Y 8");
    RELAY.fails("send B 0; see Y 9", Late);
}

#[test]
fn signals_come_before_the_next_input() {
    RELAY.passes("send A 0; send A 0; see X 1; see Y 6; see X 7; see Y 12");
    RELAY.fails("send A 0; send A 0; see X 1; see X 2", Unexpected);
}

#[test]
fn what_follows_from_one_machine_need_not_wait_for_an_unrelated_one() {
    let lanes = Machine(
        "within 10ms { state S { on A { emit X; raise Go; } } }
        signal Go;
        machine N within 30ms { state S { on A { emit Z; } } }
        machine O within 10ms { state S { on Go { emit Y; } } }",
    );
    lanes.passes("send A 0; see X 10; see Y 20; see Z 50");
    lanes.passes("send A 0; see Z 1; see X 2; see Y 3");
    lanes.fails("send A 0; see Z 1; see Y 2", Unexpected);
    lanes.fails("send A 0; see Z 30; see X 40; see Y 51", Late);
}

#[test]
fn a_value_that_one_machine_binds_does_not_hold_up_another() {
    let both = Machine(
        "{ var v: u8; state S { on A { emit Value(?v); emit Value(v); } } }
        machine N { state S { on A { any_order { emit X; emit Y; } emit Z; } } }",
    );
    both.passes("send A 0; see Y 1; see Value(7) 1; see X 1; see Z 1; see Value(7) 1; silence 99");
    both.fails("send A 0; see Y 1; see Value(7) 1; see X 1; see Value(8) 1", WrongValue);
    both.fails("send A 0; see Y 1; see Value(7) 1; see Z 1", Unexpected);
}

#[test]
fn an_end_stops_only_its_own_timers() {
    let two = Machine(
        "within 1ms { timer t = 50ms; state S { on A { start t; } on B { end; } on t { emit X; } } }
        machine N within 1ms { timer t = 80ms; state S { on A { start t; } on t { emit Y; } } }",
    );
    two.passes("send A 0; see X 50; see Y 80");
    two.passes("send A 0; send B 10; see Y 80; silence 200");
    two.fails("send A 0; send B 10; see X 50", Unexpected);
    two.fails("send A 0; send B 10; silence 83", Missing);
}

#[test]
fn a_silent_machine_may_start_its_timer_after_anothers_output() {
    let two = Machine(
        "within 10ms { state S { on A { emit X; } } }
        machine N within 10ms { timer t = 50ms; state S { on A { start t; } on t { emit Y within 0ms; } } }",
    );
    two.fails("send A 0; see X 5; see Y 49", Early);
    two.passes("send A 0; see X 5; see Y 50");
    two.passes("send A 0; see X 5; see Y 65");
    two.fails("send A 0; see X 5; see Y 66", Late);
}
