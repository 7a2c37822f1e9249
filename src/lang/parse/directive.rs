//! Properties, purposes, invariants and the directives for tests.

use super::{Parsed, Parser};
use crate::lang::ast::{Directive, Expr, Name, Situation};
use crate::lang::token::Kind;

pub const DIRECTIVES: [&str; 6] = ["property", "purpose", "invariant", "cover", "forbid", "test"];

impl Parser<'_> {
    pub(super) fn directive(&mut self) -> Parsed<Directive> {
        let directive = match self.bump().text {
            "property" => return self.machine().map(Directive::Property),
            "purpose" => return self.machine().map(Directive::Purpose),
            "invariant" => Directive::Invariant(self.expr()?),
            "forbid" => Directive::Forbid(self.situation()?),
            "cover" => {
                let name = self.name()?;
                self.expect(":")?;
                let (situation, projection) = (self.situation()?, self.after("=>", Self::projection)?);
                Directive::Cover { name, situation, projection: projection.unwrap_or_default() }
            }
            _ => {
                self.expect("ends")?;
                self.expect("if")?;
                Directive::TestEnds(self.expr()?)
            }
        };
        self.semicolon()?;
        Ok(directive)
    }

    fn situation(&mut self) -> Parsed<Situation> {
        let start = self.peek().span;
        if self.eat("if") {
            return self.expr().map(Situation::State);
        }
        if !self.sees("on") {
            return Err(self.expected("`if` and a condition, or `on` and an event"));
        }
        let legs = self.separated("then", |p| {
            p.eat("on");
            Ok((p.separated("|", Self::pattern)?, p.after("if", Self::expr)?))
        })?;
        Ok(Situation::Path(legs, self.since(start)))
    }

    fn projection(&mut self) -> Parsed<Vec<Expr>> {
        self.arguments()?.map_or_else(|| Ok(vec![self.expr()?]), Ok)
    }

    /// The `output` of `on output Ping`.
    pub(super) fn direction(&mut self) -> Parsed<Option<Name>> {
        let next = self.ahead(1);
        let is_given = self.sees_any(&["input", "output"])
            && next.kind == Kind::Word
            && !["if", "then"].contains(&next.text);
        is_given.then(|| self.name()).transpose()
    }
}
