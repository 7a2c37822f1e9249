//! Whether a session's messages could be the tail of a transaction whose beginning was not recorded.

use foldhash::HashSet;

use super::history::{Direction, Event};
use crate::explorer::{Graph, NodeId};
use crate::model::{Emit, Expr, FieldRule, InputId, Op, Pc, Store};
use crate::wire::Decoder;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Idle(NodeId),
    Running(Pc),
}

/// Since the variables are unknown, any guard may hold, and only constant fields are compared. If `must_rest`, the
/// device has to owe nothing after the last message. If it `may_owe`, it can begin in the middle of a handler.
pub fn explains(graph: &Graph, story: &[Event<'_>], must_rest: bool, may_owe: bool) -> bool {
    let model = &graph.model;
    let (input_decoder, output_decoder) = (Decoder::new(&model.inputs), Decoder::new(&model.outputs));
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for event in story {
        let decoder = if event.direction == Direction::Output { &output_decoder } else { &input_decoder };
        let mut fields = decoder.blank_fields();
        let message = decoder.decode(event.bytes, &mut fields).map(|it| it.message);
        match event.direction {
            Direction::Output => outputs.push((message, fields, inputs.len())),
            _ => inputs.extend(message.map(InputId::new).or(model.malformed)),
        }
    }
    // A place, with the inputs taken and the outputs emitted on the way to it.
    let mut waiting: Vec<_> = midway_nodes(graph).map(|node| (Place::Idle(node), 0, 0)).collect();
    let emits = (0..graph.code.len()).map(Pc::new).filter(|&pc| may_owe && graph.emit(pc).is_some());
    waiting.extend(emits.map(|pc| (Place::Running(pc), 0, 0)));
    let mut seen = HashSet::default();
    while let Some(point @ (place, taken, emitted)) = waiting.pop() {
        let rests = matches!(place, Place::Idle(_)) && taken == inputs.len();
        if emitted == outputs.len() && (rests || !must_rest) {
            return true;
        }
        if !seen.insert(point) {
            continue;
        }
        match place {
            Place::Idle(node) => {
                let by_input = inputs.get(taken).map_or(&[][..], |&input| graph.on_input(node, input));
                waiting.extend(by_input.iter().map(|edge| (Place::Running(edge.entry), taken + 1, emitted)));
                waiting.extend(
                    graph.spontaneous(node).iter().map(|it| (Place::Running(it.entry), taken, emitted)),
                );
            }
            Place::Running(pc) => match (&graph.code[pc.index()], outputs.get(emitted)) {
                (Op::Goto(node), _) => waiting.push((Place::Idle(NodeId(*node)), taken, emitted)),
                (Op::Emit(emit), Some((message, fields, sent_before)))
                    if *message == Some(emit.output.index())
                        && taken <= *sent_before
                        && may_fit(emit, fields) =>
                {
                    waiting.push((Place::Running(pc.next()), taken, emitted + 1));
                }
                (Op::Emit(_), _) => {}
                (op, _) => waiting
                    .extend(op.successors(pc).into_iter().map(|it| (Place::Running(it), taken, emitted))),
            },
        }
    }
    false
}

fn may_fit(emit: &Emit, fields: &Store) -> bool {
    emit.fields.iter().enumerate().all(|(index, rule)| match rule {
        FieldRule::Equal(Expr::Const(value)) => fields.values[index] == *value,
        FieldRule::Equal(Expr::Bytes(bytes)) => fields.blob(index) == &bytes[..],
        _ => true,
    })
}

/// The nodes in which a device can be other than as it starts.
fn midway_nodes(graph: &Graph) -> impl Iterator<Item = NodeId> {
    let variables = graph.model.machine.variables.len();
    let goes_to = |entry: Pc, node: NodeId| {
        graph.ops_from(entry).iter().any(|op| matches!(op, Op::Goto(it) if *it == node.0))
    };
    let is_variable =
        move |target: &crate::model::Target| target.registers().iter().any(|it| it.index() < variables);
    let leaves_mark = move |op: &Op| match op {
        Op::Set { target, .. } => is_variable(target),
        Op::Emit(emit) => {
            emit.fields.iter().any(|rule| matches!(rule, FieldRule::Bind(it) if is_variable(it)))
        }
        _ => false,
    };
    // Variables outlast a return to the first node, unless every such return ends the transaction.
    let remembers = move |start: NodeId| {
        let lasting = graph
            .edges
            .iter()
            .filter(|edge| !graph.ops_from(edge.entry).iter().any(|op| matches!(op, Op::End(_))));
        let returns_from_elsewhere =
            |edge: &crate::explorer::Edge| !graph.edges_of(start).iter().any(|it| std::ptr::eq(it, edge));
        variables > 0
            && lasting.filter(|edge| goes_to(edge.entry, start)).any(|edge| {
                returns_from_elsewhere(edge) || graph.ops_from(edge.entry).iter().any(|op| leaves_mark(op))
            })
    };
    graph.node_ids().filter(move |&node| !goes_to(graph.init, node) || remembers(node))
}
