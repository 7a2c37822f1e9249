//! `port`, and the messages on one.

use deltick::model::{Store, Way};
use deltick::wire::{self, Decoder};

use crate::{errors, model};

const PORTS: &str = "enum Peer { B = 3, C = 7 } port Upper; port Lower[Peer];";
const MACHINE: &str = "machine M { state S {} }";

#[test]
fn the_link_gives_the_index_and_bytes_that_hold_one_must_agree() {
    let model = model(&format!(
        "{PORTS} output Line(n: u8) on Upper; output Bare(peer: Peer, n: u8) on Lower = [1, n];
         output Named(peer: Peer) = [2, peer] on Lower; {MACHINE}"
    ));
    assert_eq!(
        model.ports.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["Upper", "Lower[B]", "Lower[C]"]
    );
    assert!(wire::missing_layouts(&model).is_empty());
    let (mut fields, mut bytes) = (Store::zeroed(2), Vec::new());
    fields.values.copy_from_slice(&[7, 9]);
    assert!(wire::encode(&model.outputs[1], 0, &fields, &mut bytes));
    assert_eq!(wire::unmark(&bytes), (Way::Port(2), &[1, 9][..]));
    for (port, bytes, text) in [
        (0, &b" Line( 4 )"[..], "Line(4)"),
        (1, &[1, 9], "Bare(B, 9)"),
        (2, &[1, 9], "Bare(C, 9)"),
        (2, &[2, 7], "Named(C)"),
        (1, &[2, 7], "2 bytes [02 07]"),
        (1, b"Line(4)", "7 bytes [4c 69 6e 65 28 34 29]"),
        (0, &[1, 9], "the line \"\\x01\\t\""),
    ] {
        let mut marked = Vec::new();
        wire::mark(Way::Port(port), &mut marked);
        assert_eq!(Decoder::new(&model.outputs).show(&[&marked, bytes].concat()), text);
    }
}

#[test]
fn only_outputs_of_one_port_have_to_differ() {
    model(&format!("port P; port Q; output A on P = [1]; output B on Q = [1]; {MACHINE}"));
    let errors = errors(&format!("port P; output A on P = [1]; output B on P = [1]; {MACHINE}"));
    assert!(errors[0].contains("could be `A` or `B`"), "{errors:?}");
}

#[test]
fn each_mistake_gives_one_error() {
    for (declaration, expected) in [
        ("input Go;", "`Go` is on no port - add `on Lower` or `on Upper`"),
        ("input Go on Uper;", "did you mean `Upper`?"),
        (
            "input Go on Lower;",
            "first field is the port's index - begin its fields with one of the type `Peer`",
        ),
        ("input Go(n: u8, peer: Peer) on Lower = [n];", "first field is the port's index"),
        ("input Go(secret peer: Peer) on Lower;", "neither `secret` nor `unique`"),
        ("input Go(peer: Peer) on Lower = [peer, peer];", "exactly once"),
        ("output Gone on Upper = close;", "no `close`"),
        ("port Upper;", "`Upper`"),
        ("port Wide[u64];", "the limit of 64 ports"),
        ("port Odd[bytes];", "an enum or a small range"),
    ] {
        let errors = errors(&format!("{PORTS} {declaration} {MACHINE}"));
        assert!(matches!(&errors[..], [only] if only.contains(expected)), "{declaration}\n{errors:#?}");
    }
}
