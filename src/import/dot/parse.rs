//! The grammar of DOT: text to nodes and edges, with the attributes that can bear on a model.

use std::borrow::Cow;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::token::{Id, Token, Tokens};
use crate::import::{MOST_STATES, MOST_TRANSITIONS, Parsed, error, error_with_help, over_limit};
use crate::model::{Diagnostic, Span};

const DEEPEST: usize = 64;
/// A subgraph that is an edge's end stands for all its nodes, however often it is named.
const MOST_MENTIONS: usize = 16 * MOST_TRANSITIONS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Label,
    Shape,
    Style,
    Color,
    Peripheries,
    Initial,
    Timers,
    Resets,
}

const KEYS: [(&str, Key); 8] = [
    ("label", Key::Label),
    ("shape", Key::Shape),
    ("style", Key::Style),
    ("color", Key::Color),
    ("peripheries", Key::Peripheries),
    ("initial", Key::Initial),
    ("timers", Key::Timers),
    ("resets", Key::Resets),
];

#[derive(Clone, Debug, Default)]
pub struct Attributes<'a>(SmallVec<[(Key, Id<'a>); 1]>);

impl<'a> Attributes<'a> {
    pub fn get(&self, key: Key) -> Option<Id<'a>> {
        self.0.iter().find(|(it, _)| *it == key).map(|&(_, value)| value)
    }

    /// Empty if it is not set.
    pub fn text(&self, key: Key) -> Cow<'a, str> {
        self.get(key).map(Id::text).unwrap_or_default()
    }

    fn set(&mut self, key: Key, value: Id<'a>) {
        match self.0.iter_mut().find(|(it, _)| *it == key) {
            Some(entry) => entry.1 = value,
            None => self.0.push((key, value)),
        }
    }
}

#[derive(Debug)]
pub struct Node<'a> {
    pub name: Cow<'a, str>,
    pub attributes: Attributes<'a>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Edge<'a> {
    pub from: u32,
    pub to: u32,
    pub attributes: Attributes<'a>,
    pub span: Span,
}

#[derive(Debug, Default)]
pub struct Drawing<'a> {
    pub nodes: Vec<Node<'a>>,
    pub edges: Vec<Edge<'a>>,
    /// The word `digraph`.
    pub span: Span,
}

#[derive(Clone, Default)]
struct Defaults<'a> {
    node: Attributes<'a>,
    edge: Attributes<'a>,
}

/// The nodes at one end of an edge.
type End = SmallVec<[u32; 2]>;

struct Parser<'a> {
    tokens: Tokens<'a>,
    token: Token<'a>,
    span: Span,
    previous: Span,
    drawing: Drawing<'a>,
    numbers: HashMap<Cow<'a, str>, u32>,
    defaults: Defaults<'a>,
    /// The nodes of each subgraph that is open, and of each closed one with a name.
    open: Vec<Vec<u32>>,
    named: HashMap<Cow<'a, str>, Vec<u32>>,
    mentions: usize,
}

pub fn drawing(text: &str) -> Parsed<Drawing<'_>> {
    let mut tokens = Tokens::new(text);
    let (token, span) = tokens.next()?;
    let mut parser = Parser {
        tokens,
        token,
        span,
        previous: span,
        // Growing step by step would copy a large graph several times.
        drawing: Drawing {
            edges: Vec::with_capacity(
                memchr::memmem::find_iter(text.as_bytes(), b"->").count().min(MOST_TRANSITIONS),
            ),
            ..Drawing::default()
        },
        numbers: HashMap::default(),
        defaults: Defaults::default(),
        open: Vec::new(),
        named: HashMap::default(),
        mentions: 0,
    };
    parser.graph().map(|()| parser.drawing)
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Parsed<Token<'a>> {
        let (token, span) = self.tokens.next()?;
        self.previous = std::mem::replace(&mut self.span, span);
        Ok(std::mem::replace(&mut self.token, token))
    }

    fn is_at(&self, symbol: u8) -> bool {
        matches!(self.token, Token::Symbol(it) if it == symbol)
    }

    fn eat(&mut self, symbol: u8) -> Parsed<bool> {
        if self.is_at(symbol) { self.advance().map(|_| true) } else { Ok(false) }
    }

    fn eat_keyword(&mut self, word: &str) -> Parsed<bool> {
        if self.token.is_keyword(word) { self.advance().map(|_| true) } else { Ok(false) }
    }

    fn expected(&self, what: &str) -> Box<Diagnostic> {
        match self.token {
            Token::End => error(self.previous, format!("the file ends where {what} should follow")),
            _ => error(self.span, format!("expected {what} here")),
        }
    }

    fn id(&mut self, what: &str) -> Parsed<Id<'a>> {
        let Token::Id(id) = self.token else { return Err(self.expected(what)) };
        self.advance().map(|_| id)
    }

    fn optional_name(&mut self) -> Parsed<Option<Cow<'a, str>>> {
        matches!(self.token, Token::Id(_)).then(|| self.id("a name").map(Id::text)).transpose()
    }

    fn graph(&mut self) -> Parsed<()> {
        self.eat_keyword("strict")?;
        self.drawing.span = self.span;
        if self.token.is_keyword("graph") {
            return Err(error_with_help(
                self.span,
                "the edges of this graph have no direction",
                "a model is a `digraph`",
            ));
        }
        if !self.eat_keyword("digraph")? {
            return Err(self.expected("`digraph`"));
        }
        // Some tools write a name of several words without quotes.
        while self.optional_name()?.is_some() {}
        self.block()?;
        self.eat(b';')?;
        match self.token {
            Token::End => Ok(()),
            _ => Err(error_with_help(self.span, "the graph has ended before this", "a file holds one model")),
        }
    }

    fn block(&mut self) -> Parsed<()> {
        if !self.eat(b'{')? {
            return Err(self.expected("`{`"));
        }
        while !self.eat(b'}')? {
            if !self.eat(b';')? && !self.eat(b',')? {
                self.statement()?;
            }
        }
        Ok(())
    }

    fn statement(&mut self) -> Parsed<()> {
        let start = self.span;
        if self.eat_keyword("node")? {
            self.defaults.node = self.attributes(self.defaults.node.clone())?;
        } else if self.eat_keyword("edge")? {
            self.defaults.edge = self.attributes(self.defaults.edge.clone())?;
        } else if self.eat_keyword("graph")? {
            self.attributes(Attributes::default())?;
        } else if self.is_at_subgraph() {
            let nodes = self.subgraph()?;
            self.after_first_end(nodes, start)?;
        } else {
            let id = self.id("a node, an edge or `}`")?;
            if self.eat(b'=')? {
                return self.id("a value").map(drop);
            }
            let nodes = self.nodes(id)?;
            self.after_first_end(nodes, start)?;
        }
        Ok(())
    }

    fn after_first_end(&mut self, first: End, start: Span) -> Parsed<()> {
        let mut ends: SmallVec<[End; 2]> = smallvec![first];
        while matches!(self.token, Token::Arrow | Token::Line) {
            if self.advance()? == Token::Line {
                return Err(error_with_help(self.previous, "this edge has no direction", "write `->`"));
            }
            ends.push(if self.is_at_subgraph() {
                self.subgraph()?
            } else {
                self.id("the edge's target").and_then(|id| self.nodes(id))?
            });
        }
        if let [nodes] = &ends[..] {
            for (key, value) in self.attributes(Attributes::default())?.0 {
                nodes.iter().for_each(|&it| self.drawing.nodes[it as usize].attributes.set(key, value));
            }
            return Ok(());
        }
        let (attributes, span) = (self.attributes(self.defaults.edge.clone())?, start.to(self.previous));
        for [sources, targets] in ends.array_windows() {
            if self.drawing.edges.len() + sources.len() * targets.len() > MOST_TRANSITIONS {
                return Err(over_limit(span, MOST_TRANSITIONS, "transitions"));
            }
            for &from in sources {
                self.drawing.edges.extend(targets.iter().map(|&to| Edge {
                    from,
                    to,
                    attributes: attributes.clone(),
                    span,
                }));
            }
        }
        Ok(())
    }

    fn attributes(&mut self, mut all: Attributes<'a>) -> Parsed<Attributes<'a>> {
        while self.eat(b'[')? {
            while !self.eat(b']')? {
                if self.eat(b',')? || self.eat(b';')? {
                    continue;
                }
                let name = self.id("an attribute or `]`")?.text();
                let value = if self.eat(b'=')? { self.id("a value")? } else { Id("true") };
                if let Some(&(_, key)) = KEYS.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)) {
                    all.set(key, value);
                }
            }
        }
        Ok(all)
    }

    /// `a:port:n, b`, of which the first name has been read. Ports only place an edge in the picture.
    fn nodes(&mut self, mut id: Id<'a>) -> Parsed<End> {
        let mut nodes = End::new();
        loop {
            nodes.push(self.node(id.text())?);
            while self.eat(b':')? {
                self.id("a port")?;
            }
            if !self.eat(b',')? {
                return Ok(nodes);
            }
            id = self.id("a node")?;
        }
    }

    fn node(&mut self, name: Cow<'a, str>) -> Parsed<u32> {
        let next = self.drawing.nodes.len() as u32;
        let number = self.numbers.get(&name).copied().unwrap_or(next);
        if number == next {
            self.numbers.insert(name.clone(), next);
            if self.drawing.nodes.len() > MOST_STATES {
                return Err(over_limit(self.previous, MOST_STATES, "states"));
            }
            self.drawing.nodes.push(Node {
                name,
                attributes: self.defaults.node.clone(),
                span: self.previous,
            });
        }
        self.open.last_mut().into_iter().for_each(|members| members.push(number));
        Ok(number)
    }

    fn is_at_subgraph(&self) -> bool {
        self.is_at(b'{') || self.token.is_keyword("subgraph")
    }

    fn subgraph(&mut self) -> Parsed<End> {
        if self.open.len() == DEEPEST {
            return Err(over_limit(self.span, DEEPEST, "subgraphs within each other"));
        }
        let name = if self.eat_keyword("subgraph")? { self.optional_name()? } else { None };
        self.open.push(name.as_ref().and_then(|name| self.named.remove(name)).unwrap_or_default());
        if name.is_none() || self.is_at(b'{') {
            let outer = self.defaults.clone();
            self.block()?;
            self.defaults = outer;
        }
        let mut members = self.open.pop().unwrap_or_default();
        self.mentions += members.len();
        if self.mentions > MOST_MENTIONS {
            return Err(over_limit(self.previous, MOST_MENTIONS, "nodes in all its subgraphs"));
        }
        members.sort_unstable();
        members.dedup();
        self.open.last_mut().into_iter().for_each(|outer| outer.extend(&members));
        self.named.extend(name.map(|name| (name, members.clone())));
        Ok(members.into())
    }
}
