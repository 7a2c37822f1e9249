//! Layouts: the order of a message's pieces, their groups, and where each ends.

use super::body::Body;
use super::form::Written;
use super::names::Binding;
use super::{Lowered, Lowerer};
use crate::lang::ast::{self, ExprKind, Name, PieceKind};
use crate::model::{
    Alphabet, Code, Content, Diagnostic, Extent, Form, Layout, Message, Node, NodeKind, Range, Reach, Scope,
    Size, Source, Span, Style, Type,
};

/// The name of all bytes before a formula.
static ALL_BEFORE: std::sync::LazyLock<Name> =
    std::sync::LazyLock::new(|| Name { text: "..".to_owned(), span: Span::default() });

/// A message's layout under construction.
pub struct Draft<'m> {
    pub message: &'m Message,
    /// How often each scalar has been placed.
    pub uses: Vec<usize>,
    /// The indices of the keys that have been placed.
    pub keys: Vec<usize>,
    pub scope: Scope,
    /// The names of the scope's groups. A field whose length is given is a group too.
    pub groups: Vec<String>,
    /// The bits so far in the scope's last byte.
    pub odd_bits: usize,
}

/// A node, and what its neighbours need to know of it.
pub struct Placed {
    pub node: Node,
    pub extent: Extent,
    pub span: Span,
}

/// Where a piece stands, which decides its form if it names none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Sequence,
    /// The list says where it ends, and numbers in it are decimal text.
    Pair,
    /// The list says where it ends, and numbers in it take as few bytes as they can.
    Delta,
}

pub fn joined(parts: &[Placed]) -> Extent {
    let reach = parts.iter().map(|it| it.extent.reach).max().unwrap_or(Reach::Fixed);
    Extent { least_bits: parts.iter().map(|it| it.extent.least_bits).sum(), reach }
}

impl<'a> Lowerer<'a> {
    pub(super) fn layout(&mut self, message: &Message, written: &'a [ast::Piece]) -> Lowered<Layout> {
        let uses = vec![0; message.scalars.len()];
        let mut draft = Draft {
            message,
            uses,
            keys: Vec::new(),
            scope: Scope::default(),
            groups: Vec::new(),
            odd_bits: 0,
        };
        let (scope, extent) = self.scope(&mut draft, written, true, message.span)?;
        // The link tells a port's index, so the bytes need not.
        if !message.port_indices.is_empty() {
            draft.uses[0] = draft.uses[0].max(1);
        }
        let mut uses = draft.uses.iter();
        for field in &message.fields {
            if uses.by_ref().take(field.ty.width()).filter(|&&count| count != 1).count() > 0 {
                return self.fail(
                    message.span,
                    format!("the layout must hold the field `{}` exactly once", field.name),
                );
            }
        }
        if !message.lacks_key {
            self.require_keys(&draft.keys, message.span)?;
        } else if !draft.keys.is_empty() {
            return self.fail(message.span, "this says `without key`, but its layout holds one");
        }
        Ok(super::head::flattened(scope, extent, !draft.keys.is_empty()))
    }

    /// Only the message's own scope lets formulas read fields, since an inner one may end before they are read.
    pub(super) fn scope(
        &mut self,
        draft: &mut Draft<'_>,
        written: &'a [ast::Piece],
        is_whole: bool,
        span: Span,
    ) -> Lowered<(Scope, Extent)> {
        let (mut named, mut measured) = (Vec::new(), Vec::new());
        find_groups(written, &mut named, &mut measured);
        measured
            .retain(|name| draft.message.fields.iter().any(|it| it.name == name.text && it.ty.is_bytes()));
        let fields = if is_whole { &draft.message.fields[..] } else { &[] };
        let groups: Vec<String> = named.iter().chain(&measured).map(|name| name.text.clone()).collect();
        let scalar_count = fields.iter().map(|field| field.ty.width()).sum();
        let lower = |this: &mut Self| {
            let fresh = Scope { group_count: groups.len(), scalar_count, ..Scope::default() };
            let outer =
                (std::mem::replace(&mut draft.scope, fresh), std::mem::replace(&mut draft.groups, groups));
            this.body.next_register = scalar_count;
            let any_bytes =
                Type::Bytes { alphabet: Alphabet::Any, length: Range::new(0, Type::LONGEST_BYTES) };
            for name in named
                .iter()
                .map(|it| Some(*it))
                .chain(measured.iter().map(|_| None))
                .chain([Some(&*ALL_BEFORE)])
            {
                let place = this.allocate(&any_bytes, span)?;
                name.into_iter().for_each(|name| this.bind(name, Ok(Binding::Value(place.read()))));
            }
            this.body.fields = fields.to_vec();
            let placed = this.sequence(draft, written);
            draft.groups = outer.1;
            let scope = std::mem::replace(&mut draft.scope, outer.0);
            let placed = placed?;
            let extent = joined(&placed);
            if std::mem::take(&mut draft.odd_bits) != 0
                || extent.least_bits / 8 > Type::LONGEST_BYTES as usize
            {
                let bits = extent.least_bits;
                return this.fail(
                    span,
                    format!("a layout must be whole bytes and fit a datagram, but this has {bits} bits"),
                );
            }
            let scope = Scope { nodes: this.ordered(placed)?, ..scope };
            this.require_groups(&scope, span)?;
            Ok((scope, extent))
        };
        self.in_body(Body::default(), lower).0
    }

    fn require_groups(&mut self, scope: &Scope, span: Span) -> Lowered<()> {
        fn has(nodes: &[Node], wanted: usize) -> bool {
            nodes.iter().any(|node| matches!(&node.kind, NodeKind::Group(index, inner) if *index == wanted || has(inner, wanted)))
        }
        let is_lost =
            |source: &Source| matches!(source, Source::Length { group, .. } if !has(&scope.nodes, *group));
        match scope.derived.iter().find(|it| is_lost(&it.source)) {
            Some(lost) => self.fail(
                span,
                format!(
                    "`{}` measures what is not beside it: it cannot look into a list or a group with a form",
                    lost.name
                ),
            ),
            None => Ok(()),
        }
    }

    fn sequence(&mut self, draft: &mut Draft<'_>, written: &'a [ast::Piece]) -> Lowered<Vec<Placed>> {
        let pieces = self.each(written, |this, piece| {
            if !this.is_switched_on(piece)? {
                return Ok(Vec::new());
            }
            let form = piece.form.as_ref().map(|form| this.form(form)).transpose()?;
            this.piece(draft, piece, form, Setting::Sequence)
        })?;
        Ok(pieces.into_iter().flatten().collect())
    }

    pub(super) fn is_switched_on(&mut self, piece: &ast::Piece) -> Lowered<bool> {
        piece.condition.as_ref().map_or(Ok(true), |it| Ok(self.constant_as(it, &Type::Bool)? == 1))
    }

    /// Tells each node that takes the rest how much to leave.
    pub(super) fn ordered(&mut self, mut placed: Vec<Placed>) -> Lowered<Vec<Node>> {
        let mut after = Extent { least_bits: 0, reach: Reach::Fixed };
        for Placed { node, extent, span } in placed.iter_mut().rev() {
            let can_end_early = matches!(&node.kind, NodeKind::List(list) if list.style == Style::Deltas);
            if extent.reach == Reach::Greedy {
                if after.reach != Reach::Fixed && !can_end_early {
                    let error =
                        Diagnostic::error("this takes the rest, so only pieces of fixed size can follow")
                            .at(*span);
                    return Err(self.report(error.help(
                        "end it with `: until(0)` or `: prefixed(u8)`, or give its `.len()` before it",
                    )));
                }
                node.leaves_bytes = after.least_bits / 8;
            }
            after = Extent {
                least_bits: after.least_bits + extent.least_bits,
                reach: after.reach.max(extent.reach),
            };
        }
        Ok(placed.into_iter().map(|it| it.node).collect())
    }

    pub(super) fn piece(
        &mut self,
        draft: &mut Draft<'_>,
        piece: &'a ast::Piece,
        form: Option<Written<'a>>,
        setting: Setting,
    ) -> Lowered<Vec<Placed>> {
        let span = piece.span;
        self.spend(1 + draft.message.fields.len() / 16, span)?;
        match (&piece.kind, form) {
            (PieceKind::Value(item), form) => self.value_piece(draft, item, form, setting),
            (PieceKind::List(style, entries), None) => Ok(vec![self.list(draft, style, entries)?]),
            (PieceKind::Group(None, pieces), None) => self.sequence(draft, pieces),
            (PieceKind::Group(Some(name), pieces), None) => {
                Ok(vec![self.group(draft, name, span, |this, draft| this.sequence(draft, pieces))?])
            }
            (PieceKind::Group(None, pieces), Some(form)) => {
                let form = self.bytes_form(Some(form), None, span)?;
                self.require_whole_byte(draft, span)?;
                let (scope, Extent { least_bits, reach }) = self.scope(draft, pieces, false, span)?;
                let bytes = least_bits / 8;
                if let Some(room) =
                    form.plain_bytes().filter(|&room| room < bytes || room > bytes && reach == Reach::Fixed)
                {
                    return self.fail(span, format!("this takes {bytes} bytes, but its form holds {room}"));
                }
                Ok(vec![self.placed(draft, Content::Scope(scope), form, span)?])
            }
            (_, Some(_)) => {
                let error = Diagnostic::error("a list or a named group takes no form").at(span);
                Err(self.report(error.help("put brackets around it, and give those the form")))
            }
        }
    }

    pub(super) fn group(
        &mut self,
        draft: &mut Draft<'_>,
        name: &Name,
        span: Span,
        inner: impl FnOnce(&mut Self, &mut Draft<'_>) -> Lowered<Vec<Placed>>,
    ) -> Lowered<Placed> {
        let index = draft.groups.iter().position(|it| *it == name.text).unwrap_or(0);
        let is_announced = draft
            .scope
            .derived
            .iter()
            .any(|it| matches!(it.source, Source::Length { group, .. } if group == index));
        self.require_whole_byte(draft, span)?;
        let placed = inner(self, draft)?;
        self.require_whole_byte(draft, span)?;
        let mut extent = joined(&placed);
        extent.reach = extent.reach.min(if is_announced { Reach::Delimited } else { Reach::Greedy });
        let kind = NodeKind::Group(index, self.ordered(placed)?);
        Ok(Placed { node: Node { name: name.text.clone(), kind, leaves_bytes: 0 }, extent, span })
    }

    pub(super) fn require_whole_byte(&mut self, draft: &Draft<'_>, span: Span) -> Lowered<()> {
        if draft.odd_bits == 0 { Ok(()) } else { self.fail(span, "this must begin and end at a whole byte") }
    }

    pub(super) fn placed(
        &mut self,
        draft: &mut Draft<'_>,
        content: Content,
        form: Form,
        span: Span,
    ) -> Lowered<Placed> {
        self.spend(1, span)?;
        let extent = form.extent();
        match form {
            Form::Bits { bits, .. } => draft.odd_bits = (draft.odd_bits + bits) % 8,
            _ => self.require_whole_byte(draft, span)?,
        }
        let node =
            Node { name: self.piece_name(span), kind: NodeKind::Value(content, form), leaves_bytes: 0 };
        Ok(Placed { node, extent, span })
    }

    /// A literal may be a secret, so it goes by its place.
    pub(super) fn piece_name(&self, span: Span) -> String {
        let text = self.model.sources.text(span);
        let is_plain =
            text.len() <= 60 && text.starts_with(char::is_alphabetic) && !text.contains(['"', '\n']);
        if is_plain {
            text.to_owned()
        } else {
            format!("{}, column {}", self.model.sources.locate(span), self.model.sources.column(span))
        }
    }

    /// `length` is what the value's type allows, where that is known.
    pub(super) fn bytes_form(
        &mut self,
        written: Option<Written<'_>>,
        length: Option<Range>,
        span: Span,
    ) -> Lowered<Form> {
        let only = length.filter(|it| it.size() == 1).map(|it| it.min as usize);
        let form = match written {
            None => Form::Coded(Code::Binary, only.map_or(Size::Rest, Size::Exactly)),
            Some(Written::Size(size)) => Form::Coded(Code::Binary, size),
            Some(Written::Form(Form::Coded(code, Size::Rest)))
                if only.is_some() && !matches!(code, Code::Custom(_)) =>
            {
                let count = only.unwrap_or(0) * if code == Code::Hex { 2 } else { 1 };
                Form::Coded(code, Size::Exactly(count))
            }
            Some(Written::Form(form @ Form::Coded(..))) => form,
            Some(_) => {
                return self.fail(
                    span,
                    "bytes take no width; give them a size, as in `binary(4)` or `prefixed(u8)`",
                );
            }
        };
        match (form.plain_bytes(), length) {
            (Some(room), Some(length)) if length.max > room as _ => {
                let error =
                    Diagnostic::error(format!("a length of {length} does not fit in {room}")).at(span);
                Err(self.report(error.help(format!("bound it, as in `text in 0..={room}`"))))
            }
            _ => Ok(form),
        }
    }
}

/// `name.len() / unit + offset`
pub struct Length<'e> {
    pub name: &'e Name,
    pub unit: Option<&'e ast::Expr>,
    /// With true if it is added, and false if it is subtracted.
    pub offset: Option<(bool, &'e ast::Expr)>,
}

pub fn length_of(item: &ast::Expr) -> Option<Length<'_>> {
    let (scaled, offset) = match &item.kind {
        ExprKind::Binary(op, left, right) if op == "+" || op == "-" => (&**left, Some((op == "+", &**right))),
        _ => (item, None),
    };
    let (length, unit) = match &scaled.kind {
        ExprKind::Binary(op, left, right) if op == "/" => (&**left, Some(&**right)),
        _ => (scaled, None),
    };
    let ExprKind::Method(of, method, arguments) = &length.kind else { return None };
    of.as_name().filter(|_| method.text == "len" && arguments.is_empty()).map(|name| Length {
        name,
        unit,
        offset,
    })
}

/// The named groups of one scope, and the names whose length it gives.
fn find_groups<'p>(pieces: &'p [ast::Piece], named: &mut Vec<&'p Name>, measured: &mut Vec<&'p Name>) {
    for piece in pieces {
        match &piece.kind {
            PieceKind::Value(item) => measured.extend(length_of(item).map(|it| it.name)),
            PieceKind::Group(name, inner) if piece.form.is_none() => {
                named.extend(name);
                find_groups(inner, named, measured);
            }
            _ => {}
        }
    }
}
