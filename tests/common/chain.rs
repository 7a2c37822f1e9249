//! A line of machines like those of `specs/three-machines`: workers, with a buffer of one place between each two.

/// A chain of `machines`, which alternate. Each worker takes from the buffer before it and fills the one after it.
pub fn chain(machines: usize) -> String {
    let mut text = "model Chain; key id: u16; output Action(worker: u16) = [0x80, id, worker];\n".to_owned();
    for at in 0..machines {
        if at % 2 == 1 {
            // No worker follows the last buffer, so an input empties it.
            text += &if at + 1 < machines {
                format!("signal Get{at};")
            } else {
                format!("input Get{at} = [4, 0: u16, id];")
            };
            text += &format!(
                "signal Put{at};
                machine M{at} within 20ms {{
                    state Empty {{ on Put{at} {{ goto Full; }} }}
                    state Full {{ on Get{at} {{ goto Empty; }} }}
                }}\n"
            );
            continue;
        }
        for (kind, name) in ["Begin", "Finish", "Fail", "Repair"].into_iter().enumerate() {
            text += &format!("input {name}{at} = [{kind}, {at}: u16, id];\n");
        }
        let (mut guard, mut signals) = ("true".to_owned(), String::new());
        if let Some(before) = at.checked_sub(1) {
            guard += &format!(" && M{before} in Full");
            signals += &format!("raise Get{before}; ");
        }
        if let Some(after) = Some(at + 1).filter(|&it| it < machines) {
            guard += &format!(" && M{after} in Empty");
            signals += &format!("raise Put{after}; ");
        }
        text += &format!(
            "machine M{at} within 20ms {{
                state Waiting {{ on Begin{at} if {guard} {{ emit Action({at}); {signals} goto Working; }} }}
                state Working {{ on Finish{at} {{ goto Waiting; }} on Fail{at} {{ goto Broken; }} }}
                state Broken {{ on Repair{at} {{ goto Waiting; }} }}
            }}\n"
        );
    }
    text
}
