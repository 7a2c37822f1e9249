//! Which nodes of a drawing are states, and where the model starts.

use super::label;
use super::parse::{Attributes, Drawing, Edge, Key, Node};
use super::token::Id;
use crate::import::automaton::Automaton;
use crate::import::{Parsed, error, error_with_help};
use crate::model::Span;

/// An edge between two states.
pub struct Link<'d> {
    pub from: u32,
    pub to: u32,
    pub span: Span,
    pub resets: Option<Id<'d>>,
    pub lines: label::Lines<'d>,
}

/// The automaton without its arcs, the node of each state, and the edges that are to become arcs.
pub fn states<'d, 'a>(drawing: &'d Drawing<'a>) -> Parsed<(Automaton, Vec<&'d Node<'a>>, Vec<Link<'a>>)> {
    let link = |edge: &'d Edge<'a>| {
        let lines = edge.attributes.get(Key::Label).map(label::lines).unwrap_or_default();
        Link {
            from: edge.from,
            to: edge.to,
            span: edge.span,
            resets: edge.attributes.get(Key::Resets),
            lines,
        }
    };
    // Invisible edges are there only to place nodes.
    let counts =
        |it: &&Edge<'a>| !is_invisible(&it.attributes) || is_named_start(&drawing.nodes[it.from as usize]);
    let mut links = Vec::with_capacity(drawing.edges.len());
    links.extend(drawing.edges.iter().filter(counts).map(link));
    let (mut automaton, mut nodes) = (Automaton::default(), Vec::new());
    let mut numbers = Vec::new();
    for (node, is_state) in drawing.nodes.iter().zip(which_are_states(drawing, &links)) {
        numbers.push(is_state.then(|| automaton.add_state(&node.name, node.span)).transpose()?);
        nodes.extend(is_state.then_some(node));
    }
    links.retain_mut(|link| {
        let (from, to) = (numbers[link.from as usize], numbers[link.to as usize]);
        automaton.starts.extend(to.filter(|_| from.is_none()));
        from.zip(to).map(|ends| (link.from, link.to) = ends).is_some()
    });
    if nodes.is_empty() {
        return Err(error(drawing.span, "this graph has no states"));
    }
    if let Some(link) = links.iter().find(|it| it.lines.is_empty()) {
        let help = "write `input/output` in a Mealy machine, and `?input`, `!output` or `tau` in a transition system";
        return Err(error_with_help(link.span, "this edge has no label", help));
    }
    if automaton.starts.is_empty() {
        automaton.starts.push(marked_start(&nodes).or(links.first().map(|it| it.from)).unwrap_or(0));
    }
    automaton.written_transitions = links.len();
    automaton.arcs.reserve(links.len());
    Ok((automaton, nodes, links))
}

fn is_invisible(attributes: &Attributes<'_>) -> bool {
    attributes.text(Key::Style).contains("invis")
}

fn is_named_start(node: &Node<'_>) -> bool {
    node.name.starts_with("__start")
}

/// The others are the tails of start arrows, and captions.
fn which_are_states(drawing: &Drawing<'_>, links: &[Link<'_>]) -> Vec<bool> {
    #[derive(Clone, Copy, Default)]
    struct Use {
        is_target: bool,
        has_blank_edge: bool,
        has_labelled_edge: bool,
    }
    let mut uses = vec![Use::default(); drawing.nodes.len()];
    for link in links {
        uses[link.to as usize].is_target = true;
        let source = &mut uses[link.from as usize];
        *(if link.lines.is_empty() { &mut source.has_blank_edge } else { &mut source.has_labelled_edge }) =
            true;
    }
    let is_state = |(node, uses): (&Node<'_>, Use)| {
        let shape = node.attributes.text(Key::Shape);
        let is_caption =
            matches!(&*shape, "none" | "plain" | "plaintext" | "point") || is_invisible(&node.attributes);
        !is_named_start(node)
            && (uses.is_target || uses.has_labelled_edge || !uses.has_blank_edge && !is_caption)
    };
    drawing.nodes.iter().zip(uses).map(is_state).collect()
}

/// A mark counts only if one state alone has it.
fn marked_start(nodes: &[&Node<'_>]) -> Option<u32> {
    [(Key::Initial, "true"), (Key::Color, "red"), (Key::Peripheries, "2")].into_iter().find_map(
        |(key, value)| {
            let mut marked =
                (0..).zip(nodes).filter(|(_, it)| it.attributes.text(key).eq_ignore_ascii_case(value));
            marked.next().filter(|_| marked.next().is_none()).map(|(state, _)| state)
        },
    )
}
