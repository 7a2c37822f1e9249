//! Declarations at the top of a file, and types.

use super::directive::DIRECTIVES;
use super::{Parsed, Parser};
use crate::lang::ast::{Expr, Field, Function, Item, Message, Name, Part, Range, Refinement, Type, TypeKind};
use crate::lang::token::Kind;
use crate::model::{Diagnostic, Way};

const KEYWORDS: [&str; 25] = [
    "model", "use", "endian", "const", "type", "enum", "struct", "fn", "key", "port", "input", "output",
    "counter", "refine", "reset", "weights", "ignore", "machine", "signal", "framing", "endpoint", "secret",
    "form", "table", "unique",
];

impl Parser<'_> {
    pub(super) fn item(&mut self) -> Parsed<Item> {
        match self.peek().text {
            word if DIRECTIVES.contains(&word) => return self.directive().map(Item::Directive),
            word if !KEYWORDS.contains(&word) => {
                return Err(self.expected_one_of("a declaration", &[&KEYWORDS[..], &DIRECTIVES].concat()));
            }
            _ => {}
        }
        let keyword = self.name()?;
        match keyword.text.as_str() {
            "enum" => self.enumeration(),
            "struct" => {
                let name = self.name()?;
                self.expect("{")?;
                Ok(Item::Struct { name, fields: self.list("}", Self::field)? })
            }
            "fn" => self.function(),
            "refine" => self.name().and_then(|name| self.refinement(name)).map(Item::Refine),
            "reset" => self.refinement(keyword).map(Item::Reset),
            "weights" => {
                self.expect("{")?;
                let weight = |p: &mut Self| Ok((p.name()?, p.expect("=").and_then(|()| p.expr())?));
                self.list("}", weight).map(Item::Weights)
            }
            "machine" => self.machine().map(Item::Machine),
            "framing" => self.framing(),
            "endpoint" => self.settings(keyword).map(Item::Endpoint),
            word => {
                let item = self.item_before_semicolon(word)?;
                self.semicolon()?;
                Ok(item)
            }
        }
    }

    fn item_before_semicolon(&mut self, keyword: &str) -> Parsed<Item> {
        Ok(match keyword {
            "model" => Item::Model(self.name()?),
            "use" if self.peek().kind == Kind::Text => {
                let token = self.bump();
                Item::Use(Name { text: token.text.trim_matches('"').to_owned(), span: token.span })
            }
            "use" => return Err(self.expected("a path in quotes")),
            "endian" if self.sees_any(&["big", "little"]) => Item::Endian(self.name()?),
            "endian" => return Err(self.expected("`big` or `little`")),
            "const" | "secret" => {
                let is_secret = keyword == "secret";
                if is_secret {
                    self.expect("const")?;
                }
                let (name, ty) = (self.name()?, self.after(":", Self::ty)?);
                self.expect("=")?;
                Item::Const { name, ty, value: self.expr()?, is_secret }
            }
            "type" => {
                let name = self.name()?;
                self.expect("=")?;
                Item::Alias { name, ty: self.ty()? }
            }
            "key" | "unique" => {
                let is_unique = keyword == "unique";
                if is_unique {
                    self.expect("key")?;
                }
                let is_joint = self.sees("(") && self.ahead(1).text != ")";
                Item::Key {
                    fields: if is_joint { self.parameters()? } else { vec![self.field()?] },
                    is_unique,
                }
            }
            "form" => {
                let (name, parameters) = (self.name()?, self.after("(", |p| p.list(")", Self::name))?);
                self.expect("=")?;
                Item::Form { name, parameters: parameters.unwrap_or_default(), value: self.piece_kind()? }
            }
            "table" => {
                Item::Table { field: self.field()?, text: self.expect("=").and_then(|()| self.expr())? }
            }
            "signal" => Item::Signals(self.separated(",", Self::signal)?),
            "port" => Item::Port {
                name: self.name()?,
                index: self.after("[", |p| p.ty().and_then(|ty| p.expect("]").map(|()| ty)))?,
            },
            "counter" => Item::Counter { field: self.field()?, start: self.after("=", Self::expr)? },
            "ignore" => Item::Ignore {
                names: self.separated(",", Self::name)?,
                is_after_end: self.after("after", |p| p.expect("end"))?.is_some(),
            },
            _ => Item::Message(self.message(keyword == "input")?),
        })
    }

    fn enumeration(&mut self) -> Parsed<Item> {
        let (name, repr) = (self.name()?, self.after(":", Self::ty)?);
        self.expect("{")?;
        let variants = self.list("}", |p| Ok((p.name()?, p.after("=", Self::expr)?)))?;
        Ok(Item::Enum { name, repr, variants })
    }

    fn function(&mut self) -> Parsed<Item> {
        let (name, parameters) = (self.name()?, self.parameters()?);
        self.expect("->")?;
        Ok(Item::Function(Function { name, parameters, result: self.ty()?, body: self.block()? }))
    }

    fn message(&mut self, is_input: bool) -> Parsed<Message> {
        let name = self.name()?;
        let (marks, fields) =
            self.after("(", |p| p.list(")", Self::message_field))?.into_iter().flatten().unzip();
        let port = self.after("on", Self::name)?;
        if self.closes() {
            return Ok(Message {
                is_input,
                way: Way::Close,
                port,
                name,
                fields,
                marks,
                layout: None,
                lacks_key: false,
            });
        }
        let layout = self.after("=", Self::layout)?;
        let port = if port.is_some() { port } else { self.after("on", Self::name)? };
        let lacks_key = self.after("without", |p| p.expect("key"))?.is_some();
        Ok(Message { is_input, way: self.way()?, port, name, fields, marks, layout, lacks_key })
    }

    fn refinement(&mut self, name: Name) -> Parsed<Refinement> {
        let parameters = self.parameters()?;
        let parts = self.braces(&["machine", "refine"], |p| {
            let part = match p.after("after", Self::expr)? {
                Some(spacing) => Part::After(spacing),
                None => Part::Send(p.name()?, p.arguments()?.unwrap_or_default()),
            };
            p.semicolon()?;
            Ok(part)
        })?;
        Ok(Refinement { name, parameters, parts })
    }

    fn parameters(&mut self) -> Parsed<Vec<Field>> {
        Ok(self.after("(", |p| p.list(")", Self::field))?.unwrap_or_default())
    }

    pub(super) fn field(&mut self) -> Parsed<Field> {
        let name = self.name()?;
        if name.text == "secret" && self.peek().kind == Kind::Word {
            let error = Diagnostic::error("only a message's field or a constant can be `secret`");
            return Err(self.report(error.at(name.span).help("what takes its value from one is secret too")));
        }
        if !self.eat(":") {
            let error = Diagnostic::error(format!("`{}` needs a type", name.text)).at(name.span);
            return Err(self.report(error.help(format!("write it as `{}: u32`", name.text))));
        }
        Ok(Field { name, ty: self.ty()? })
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let start = self.peek().span;
        let kind = self.nested(|p| {
            if p.eat("[") {
                let element = p.ty()?;
                p.expect(";")?;
                let count = p.expr()?;
                p.expect("]")?;
                return Ok(TypeKind::Array(Box::new(element), Box::new(count)));
            }
            let name = p.name()?;
            if ["set", "Option"].contains(&name.text.as_str()) && p.eat("<") {
                let element = Box::new(p.ty()?);
                if p.sees(">>") {
                    // The other half closes the type around this one.
                    p.tokens[p.at].text = ">";
                } else {
                    p.expect(">")?;
                }
                return Ok(if name.text == "set" {
                    TypeKind::Set(element)
                } else {
                    TypeKind::Optional(element)
                });
            }
            Ok(TypeKind::Named(name, p.after("in", Self::range)?.map(Box::new)))
        })?;
        Ok(Type { kind, span: self.since(start) })
    }

    fn range(&mut self) -> Parsed<Range> {
        let from = self.bound()?;
        self.range_from(from)
    }

    pub(super) fn range_from(&mut self, from: Expr) -> Parsed<Range> {
        let inclusive = self.eat("..=");
        if !inclusive && !self.eat("..") {
            return Err(self.expected("`..=` or `..`"));
        }
        Ok(Range { from, to: self.bound()?, inclusive })
    }
}
