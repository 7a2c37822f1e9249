//! One mistake gives one error, which says what to do.

use crate::{compile, errors, with_body, without_colours};

#[track_caller]
fn assert_one_error(text: &str, expected: &str) {
    let errors = errors(text);
    assert!(matches!(&errors[..], [only] if only.contains(expected)), "{text}\n{errors:#?}");
}

#[test]
fn an_error_shows_its_place_and_a_suggestion() {
    let text = "input Go;\nmachine M {\n    state Idle { on Go { goto Idel; } }\n}\n";
    let expected = "\
error: unknown state: `Idel`
 --> model.tick:3:31
  |
3 |     state Idle { on Go { goto Idel; } }
  |                               ^^^^
  |
  = help: did you mean `Idle`?

the model has 1 error";
    assert_eq!(without_colours(compile(text).unwrap_err()), expected);
}

#[test]
fn mistakes_in_statements() {
    for (body, expected) in [
        ("emit Otu(1);", "did you mean `Out`?"),
        ("emti Out(1);", "did you mean `emit`?"),
        ("emit Go(1);", "`Go` is an input, not an output"),
        ("emit Out(1, 2);", "`Out` takes 1 value, not 2"),
        ("emit Out(1) emit Out(2);", "expected `;`"),
        ("emit Out(?level);", "cannot hold every value"),
        ("levle = 1;", "did you mean `level`?"),
        ("level = 256;", "the value 256 does not fit in 0..=255"),
        ("level = n.wraping_add(1);", "did you mean `wrapping_add`?"),
        ("level.wrapping_add(1);", "assign the new value"),
        ("level = n << 8;", "`u8` can be shifted by at most 7 bits"),
        ("level = n * 1000;", "1000 does not fit in `u8`"),
        ("level = [1, 2].len;", "write `len()`"),
        ("if n = 3 { }", "compare with `==`"),
        ("if n > 1 and n < 3 { }", "with `&&`"),
        ("level = 1s as u8;", "multiply or divide"),
        ("level = 1 @ 2;", "unexpected character"),
        ("level = \"open;\n", "no closing `\"`"),
        ("n = 1;", "only a `var` or a `let mut` can"),
        ("let level = 1;", "the name `level` is already taken"),
        ("let x: f32 = 1;", "no floating point"),
        ("let x: text in 0..=2 = \"abc\";", "the length 3 does not fit in 0..=2"),
        ("if n { }", "as in `x != 0`"),
        ("if 1 < n < 3 { }", "comparisons do not chain"),
        ("while n > 0 { }", "the language has no `while`"),
        ("for i in 0..3 { break; }", "the language has no `break`"),
        ("start t;", "this timer has no duration"),
        ("start t = 80;", "a duration needs a unit"),
        ("start t = 1s + 80;", "a duration needs a unit"),
        ("start t = 3sec;", "`sec` is not a unit of time"),
        ("start t = 1s ± 1ms;", "with `+-`"),
        ("start t = 2s..1s;", "ends before it begins"),
        ("goto Ready; level = 1;", "can never run"),
        ("any_order { level = 1; }", "`any_order` holds only"),
    ] {
        assert_one_error(&with_body("", "var level: u8; timer t;", body), expected);
    }
}

#[test]
fn mistakes_in_declarations() {
    for (declaration, expected) in [
        ("inptu Ping;", "did you mean `input`?"),
        ("input Ping(n);", "`n` needs a type"),
        ("input Go(n: u8);", "`Go` is declared twice"),
        ("const A = B; const B = A;", "defined in terms of itself"),
        ("fn f(x: u8) -> u8 { f(x) }", "defined in terms of itself"),
        ("fn f(x: u8) -> u8 { if x > 0 { return 1; } }", "can end without a value"),
        ("enum E { A = 1, B = 1 }", "`A` already has the value 1"),
        ("endian big; endian little;", "one byte order"),
        ("key id: i8;", "unsigned"),
        ("weights { rare = 1 }", "no handler is tagged `rare`"),
        ("/* never /* closed */", "no closing `*/`"),
        ("input P(a: u8) = [1];", "must hold the field `a` exactly once"),
        ("input P(a: u4) = [a];", "whole bytes"),
        ("input P = [0x0103];", "give a width"),
        ("input P(d: bytes) = [d, _: until(0)];", "only pieces of fixed size can follow"),
        ("input P(d: bytes) = [d: u16];", "bytes take no width"),
        ("output P(a: u8) = [1, a]; output Q(b: u8) = [b, 1];", "could be `P` or `Q`"),
    ] {
        assert_one_error(&with_body(declaration, "", ""), expected);
    }
}

#[test]
fn a_misspelt_variant_in_a_pattern_does_not_match_everything() {
    let text = "enum Speed { Fast, Slow } input Set(s: Speed); machine M { state S { on Set(Fsat) {} } }";
    assert_one_error(text, "did you mean `Fast`?");
}

#[test]
fn a_forgotten_brace_is_reported_once() {
    assert_one_error("input Go; machine M { state A { on Go {} state B { on Go {} } }", "a `}` is missing");
    assert_one_error("input Go; machine M { state A { on Go { goto A; on Go {} } }", "a `}` is missing");
    assert_one_error("input Go; machine M { state A { on Go { goto A;", "is never closed");
}

#[test]
fn independent_mistakes_are_reported_together_and_in_order() {
    let syntax = errors(&with_body("const A = ;", "var x u8;", "emit Out(; goto ;"));
    assert_eq!(syntax.len(), 4, "{syntax:#?}");
    let meaning = errors(&with_body("", "var x: Nothing;", "x = 1; emit Out(true); goto Nowhere;"));
    assert_eq!(
        meaning,
        ["unknown type: `Nothing`", "expected `i64`, found `bool`", "unknown state: `Nowhere`"]
    );
}

#[test]
fn control_characters_stay_text() {
    let hostile = "\x1b]0;title\x07\u{9b}2J\x08";
    for text in [format!("use \"{hostile}\";"), format!("oops // {hostile}"), hostile.to_owned()] {
        let shown = compile(&text).unwrap_err().to_string().replace("\x1b[", "");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
}
