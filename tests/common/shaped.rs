//! Models that grow in one direction each.

const GO: &str = "key id: u32; input Go(x: u16) = [1, id, x]; output At(x: u32) = [2, id, x];";

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect::<Vec<_>>().join("\n")
}

pub fn wide(messages: usize) -> String {
    let declared = each(messages, |i| {
        format!("input I{i}(x: u16) = [{i}: u16, id, x]; output O{i}(x: u16) = [{i}: u16, id, x];")
    });
    let handlers = each(messages, |i| format!("on I{i}(x) {{ emit O{i}(x); }}"));
    format!("key id: u32; {declared} machine M within 1s {{ state S {{ {handlers} }} }}")
}

pub fn deep(states: usize) -> String {
    let chain = each(states, |i| {
        format!("state S{i} {{ on Go({i}) {{ emit At({i}); goto S{}; }} on Go {{ emit At({i}); }} }}", i + 1)
    });
    format!("{GO} machine M within 1s {{ {chain} state S{states} {{ on Go {{ emit At(0); end Done; }} }} }}")
}

/// The device picks one of so many values, and shows it only when asked.
pub fn nondeterministic(choices: usize) -> String {
    let others = each(choices - 1, |i| format!("or {{ v = {}; }}", i + 1));
    format!(
        "{GO} input Ask = [3, id]; machine M within 1s {{ var v: u16;
         state A {{ on Go {{ emit At(0); either {{}} {others} goto B; }} }}
         state B {{ on Go {{ emit At(1); }} on Ask {{ emit At(v); end Done; }} }} }}"
    )
}

pub fn payload(bytes: usize) -> String {
    format!(
        "key id: u32; input Put(d: bytes in {bytes}..={bytes}) = [1, id, d]; input Get = [2, id];
         output Kept = [1, id]; output Data(d: bytes) = [2, id, d];
         machine M within 1s {{ var kept: bytes;
         state A {{ on Put(d) {{ kept = d; emit Kept; goto B; }} }}
         state B {{ on Get {{ emit Data(kept); end Done; }} }} }}"
    )
}

pub fn timers(count: usize) -> String {
    format!(
        "key id: u32; input Arm(i: u8 in 0..{count}) = [1, id, i]; output Armed = [1, id]; output Rang(i: u8) = [2, id, i];
         machine M within 5ms {{ timer t[{count}] = 100ms +- 5%;
         state S {{ on Arm(i) {{ emit Armed; start t[i]; }} on t[i] {{ emit Rang(i); }} }} }}"
    )
}
