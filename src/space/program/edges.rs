//! Compiles the moves of each state, in the order in which a stepper takes them.

use super::handlers::value_in;
use super::values::{Assembler, Mark};
use super::{Cell, Home, Instruction, LINE, Program, Unpacking};
use crate::explorer::{Edge, NodeId};
use crate::model::{Arith, Compare, Expr, InputId, Op, Range, Reg, Trigger, Type, Value};
use crate::solve::Unknown;
use crate::space::Space;
use crate::space::choose::{self, Narrowing};
use crate::space::layout::Slot;
use crate::space::offer::Offer;

/// A handler is written out for each valuation of its fields, if they are no more than this.
const MOST_COPIES: Value = 32;

/// The fields whose values are known in one copy of a handler.
pub type Known<'a> = &'a [(Reg, Expr)];

pub struct Compiler<'s> {
    pub space: &'s Space<'s>,
    pub out: Assembler,
    pub state: Home,
    pub timers: Vec<Home>,
    /// Holds the bits of the running handler's pace, unless that is sure to be timed.
    pub pace: Cell,
    /// The longest that any output must wait, where that is constant. Every deadline must be as long.
    pub floor: Value,
    pub node: NodeId,
}

impl Program {
    /// It also gives a state up in which one of `conditions`, which read a scene, does not hold. `None` unless the
    /// graph is plain and without bytes.
    pub fn new(space: &Space<'_>, conditions: &[Expr]) -> Option<Self> {
        let (graph, machine) = (space.graph, &space.graph.model.machine);
        if machine.variables.iter().any(Type::is_bytes) || graph.nodes.iter().any(|it| !it.known.is_empty()) {
            return None;
        }
        let mut compiler = Compiler::new(space)?;
        compiler.out.program.entries = vec![0; machine.states.len()];
        for node in graph.node_ids() {
            let (state, out) = (graph.node(node).state, &mut compiler.out);
            out.program.entries[state.index()] = out.program.code.len() as u32;
            let in_scene = |reg| (reg == graph.model.state_register()).then_some(Expr::Const(state.0.into()));
            let broken = out.mark();
            conditions.iter().try_for_each(|it| out.branch(&it.substitute(&in_scene), false, broken))?;
            compiler.moves(node)?;
            compiler.out.land(broken);
            compiler.out.give_up()?;
        }
        Some(compiler.out.finish())
    }
}

impl<'s> Compiler<'s> {
    fn new(space: &'s Space<'s>) -> Option<Self> {
        let (layout, mut out) = (&space.layout, Assembler::new(space.width()));
        let mut unpacked = |slot: &Slot| {
            let home = Home { cell: out.cell()?, word: slot.word as Cell, shift: slot.shift as u8 };
            out.program.unpackings.push(Unpacking {
                home,
                mask: slot.mask,
                least: slot.least.try_into().ok()?,
            });
            Some(home)
        };
        let state = unpacked(&layout.state)?;
        let timers = layout.timers.iter().map(&mut unpacked).collect::<Option<_>>()?;
        out.registers = layout.variables.iter().map(unpacked).collect::<Option<_>>()?;
        out.free = out.free.next_multiple_of(LINE);
        (out.program.state_cells, out.nowhere) = (out.free, out.cell()?);
        while out.registers.len() < space.graph.model.machine.register_count {
            let cell = out.cell()?;
            out.registers.push(Home { cell, word: out.nowhere, shift: 0 });
        }
        let pace = out.cell()?;
        out.program.kept_cells = out.free;
        let minimum = |op: &Op| if let Op::Emit(it) = op { it.within.as_ref()?[0].constant() } else { None };
        let floor = space.graph.code.iter().filter_map(minimum).max().unwrap_or(0);
        Some(Self { space, out, state, timers, pace, floor, node: NodeId(0) })
    }

    fn moves(&mut self, node: NodeId) -> Option<()> {
        let (graph, done) = (self.space.graph, self.out.mark());
        self.node = node;
        self.first_of(graph.on_when(node), done)?;
        for group in graph.edges_of(node).chunk_by(|a, b| a.trigger == b.trigger && a.trigger != Trigger::May)
        {
            let next = self.out.mark();
            match group[0].trigger {
                Trigger::When => {}
                Trigger::Input(input) if !graph.model.input(input).scalars.is_empty() => {
                    (0..group.len()).try_for_each(|last| self.offer(input, &group[last], &group[..last]))?;
                }
                Trigger::Timer(timer) => {
                    let (left, right) = (self.timers[timer.index()].cell, self.out.constant(0)?);
                    self.out.push(Instruction::JumpIf { compare: Compare::Eq, left, right, to: next.0 })?;
                    self.first_of(group, next)?;
                }
                _ => self.first_of(group, next)?,
            }
            self.out.land(next);
        }
        self.out.land(done);
        self.out.push(Instruction::Done)
    }

    /// Goes on at `after` if an edge is taken.
    fn first_of(&mut self, edges: &[Edge], after: Mark) -> Option<()> {
        edges.iter().try_for_each(|edge| self.edge(edge, &[], &[], after))
    }

    fn edge(&mut self, edge: &Edge, earlier: &[Edge], known: Known<'_>, after: Mark) -> Option<()> {
        let (past, value_of) = (self.out.mark(), value_in(known));
        let guard = edge.guard.substitute(&value_of);
        if guard != Expr::FALSE {
            earlier.iter().try_for_each(|it| self.out.branch(&it.guard.substitute(&value_of), true, past))?;
            self.out.branch(&guard, false, past)?;
            self.handler(edge, known, after)?;
        }
        self.out.land(past);
        Some(())
    }

    fn offer(&mut self, input: InputId, edge: &Edge, earlier: &[Edge]) -> Option<()> {
        let (offer, end) = (Offer::new(self.space, input, edge, earlier), self.out.mark());
        let (unknowns, largest) = (&offer.chooser.unknowns, self.space.options.largest_domain);
        if !offer.drawn.is_empty() || unknowns.iter().any(|it| it.ty.is_bytes()) {
            return None;
        }
        let count = unknowns.iter().map(|it| it.ty.range().size()).fold(1, Value::saturating_mul);
        let code = self.space.graph.ops_from(edge.entry).into_iter().flat_map(Op::operands);
        if count > MOST_COPIES.min(largest)
            || code.chain([&edge.guard]).any(|it| may_lose_a_check(it, unknowns))
        {
            self.loops(&offer, edge, earlier, end)?;
        } else {
            for known in valuations(unknowns, offer.pinned.clone()) {
                let next = self.out.mark();
                self.edge(edge, earlier, &known, if offer.one_will_do { end } else { next })?;
                self.out.land(next);
            }
        }
        self.out.land(end);
        Some(())
    }

    /// A loop for each field, over what the guard's first terms leave of it.
    fn loops(&mut self, offer: &Offer, edge: &Edge, earlier: &[Edge], end: Mark) -> Option<()> {
        let (unknowns, free) = (&offer.chooser.unknowns, self.out.free);
        let bounds = self.narrow(offer, end)?;
        let (out, mut tails) = (&mut self.out, Vec::new());
        for (Unknown { reg, ty }, [min, max]) in unknowns.iter().zip(bounds) {
            let (cell, again, next) = (out.registers[reg.index()].cell, out.mark(), out.mark());
            out.push(Instruction::Copy { to: cell, from: min })?;
            out.land(again);
            if is_searched(offer) {
                let tried = out.cell()?;
                out.push(Instruction::Sub { to: tried, left: cell, right: min })?;
                out.check(tried, Range::new(0, self.space.options.largest_domain))?;
            }
            let is = |value| Expr::compare(Compare::Ne, Expr::Reg(*reg), Expr::Const(value));
            match ty {
                Type::Enum(it) => {
                    out.branch(&Expr::all(it.variants.iter().map(|it| is(it.1)).collect()), true, next)?
                }
                Type::Set(_) if !ty.admits(ty.range().max) => return None,
                _ => {}
            }
            tails.push((cell, max, again, next));
        }
        self.edge(edge, earlier, &offer.pinned, if offer.one_will_do { end } else { tails.last()?.3 })?;
        for (cell, max, again, next) in tails.into_iter().rev() {
            self.out.land(next);
            let one = self.out.constant(1)?;
            self.out.push(Instruction::Add { to: cell, left: cell, right: one })?;
            self.out.push(Instruction::JumpIf {
                compare: Compare::Le,
                left: cell,
                right: max,
                to: again.0,
            })?;
        }
        self.out.free = free;
        Some(())
    }

    /// The cells of each field's least and greatest value. It gives up where they leave too many valuations.
    fn narrow(&mut self, offer: &Offer, end: Mark) -> Option<Vec<[Cell; 2]>> {
        let (out, mut bounds) = (&mut self.out, Vec::new());
        for range in offer.chooser.unknowns.iter().map(|it| it.ty.range()) {
            let cells = [out.cell()?, out.cell()?];
            out.copy(cells[0], &Expr::Const(range.min))?;
            out.copy(cells[1], &Expr::Const(range.max))?;
            bounds.push(cells);
        }
        for narrowing in &offer.chooser.narrowings {
            let (at, compare, bound) = match narrowing {
                Narrowing::Given(condition) => {
                    out.branch(condition, false, end)?;
                    continue;
                }
                Narrowing::Bound(at, compare, bound) => (*at, *compare, bound),
            };
            let sides: &[(usize, Value)] = match compare {
                Compare::Lt => &[(1, -1)],
                Compare::Le => &[(1, 0)],
                Compare::Gt => &[(0, 1)],
                Compare::Ge => &[(0, 0)],
                Compare::Eq => &[(0, 0), (1, 0)],
                Compare::Ne => &[],
            };
            if sides.is_empty() {
                out.value(bound)?;
            }
            for &(side, by) in sides {
                let (to, right) =
                    (bounds[at][side], out.value(&Expr::arith(Arith::Add, bound.clone(), Expr::Const(by)))?);
                out.push(Instruction::Arith { op: [Arith::Max, Arith::Min][side], to, left: to, right })?;
            }
        }
        let (count, size, one) = (out.cell()?, out.cell()?, out.constant(1)?);
        out.push(Instruction::Copy { to: count, from: one })?;
        for &[min, max] in &bounds {
            out.push(Instruction::JumpIf { compare: Compare::Gt, left: min, right: max, to: end.0 })?;
            out.push(Instruction::Sub { to: size, left: max, right: min })?;
            out.push(Instruction::Add { to: size, left: size, right: one })?;
            out.push(Instruction::Arith { op: Arith::Mul, to: count, left: count, right: size })?;
        }
        let most = if is_searched(offer) { Value::MAX } else { self.space.options.largest_domain.max(1) };
        out.check(count, Range::new(0, most)).map(|()| bounds)
    }
}

/// Whether one field is tried until a value takes the edge, which may be soon however many there are.
fn is_searched(offer: &Offer) -> bool {
    offer.one_will_do && offer.chooser.unknowns.len() == 1
}

/// Whether folding could drop a part that can break, once the fields are constants.
fn may_lose_a_check(expr: &Expr, fields: &[Unknown]) -> bool {
    let reads_fields = |expr: &Expr| expr.reads(&|reg| fields.iter().any(|it| it.reg == reg));
    let is_at_risk = match expr {
        Expr::And(pair) | Expr::Or(pair) => pair[0].can_break() && reads_fields(&pair[1]),
        Expr::Compare(_, pair) => pair.iter().all(Expr::can_break) && reads_fields(expr),
        _ => false,
    };
    is_at_risk || expr.children().iter().any(|child| may_lose_a_check(child, fields))
}

fn valuations(unknowns: &[Unknown], pinned: Vec<(Reg, Expr)>) -> Vec<Vec<(Reg, Expr)>> {
    unknowns.iter().fold(vec![pinned], |all, Unknown { reg, ty }| {
        let with = |known: &Vec<_>, value| [&known[..], &[(*reg, Expr::Const(value))]].concat();
        all.iter()
            .flat_map(|known| choose::values(ty, ty.range()).map(move |value| with(known, value)))
            .collect()
    })
}
