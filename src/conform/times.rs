//! Whether two models name the same times. The search leaves time out, so any other times may hide a difference.

use std::collections::{BTreeMap, BTreeSet};

use crate::explorer::Graph;
use crate::model::{Expr, Op};
use crate::time::Nanos;

/// `None` depends on data.
type Bounds = Option<(Nanos, Nanos)>;

/// A time of the implementation that lies in none which the specification has under that name.
pub fn difference(ours: &Graph, theirs: &Graph) -> Option<String> {
    let (ours, theirs) = (times(ours), times(theirs));
    let is_within = |ours: &Bounds, theirs: &Bounds| {
        ours == theirs || ours.zip(*theirs).is_some_and(|(a, b)| b.0 <= a.0 && a.1 <= b.1)
    };
    ours.iter().find_map(|(name, all)| {
        let allowed = theirs.get(name);
        let odd = all.iter().find(|it| !allowed.into_iter().flatten().any(|other| is_within(it, other)))?;
        let other = allowed.and_then(|it| it.first()).map_or("none".to_owned(), show);
        // An output that the specification lacks was never sent, or the search would have failed.
        (allowed.is_some() || name.starts_with("the timer")).then(|| {
            format!("{name} has {} in the implementation and {other} in the specification, and times are not decided", show(odd))
        })
    })
}

fn show(bounds: &Bounds) -> String {
    match bounds {
        Some((min, max)) if min == max => min.to_string(),
        Some((min, max)) => format!("{min}..{max}"),
        None => "a time that depends on data".to_owned(),
    }
}

fn times(graph: &Graph) -> BTreeMap<String, BTreeSet<Bounds>> {
    let bounds =
        |[min, max]: &[Expr; 2]| Some((Nanos(min.constant()? as i64), Nanos(max.constant()? as i64)));
    let mut all = BTreeMap::<String, BTreeSet<Bounds>>::new();
    for op in &graph.code {
        let (name, delay) = match op {
            Op::Emit(emit) => {
                (format!("the output `{}`", graph.model.output(emit.output).name), emit.within.as_ref())
            }
            Op::Start { timer, delay, .. } => {
                let timer = timer.constant().map(|it| &graph.model.machine.timers[it as usize].name[..]);
                (format!("the timer `{}`", timer.unwrap_or("[…]")), Some(&**delay))
            }
            _ => continue,
        };
        all.entry(name).or_default().insert(delay.and_then(bounds));
    }
    all
}
