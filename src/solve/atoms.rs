//! The single tests that a state's handlers put an input's fields to. Values for which each test comes out the same
//! take the same way through the model.

use fastrand::Rng;

use super::{Problem, Unknown};
use crate::model::{Compare, Evaluator, Expr, FieldRule, InputId, Model, Op, Reg, StateId, Store, Trigger};

/// One bit for each atom.
pub type Truths = u64;

#[derive(Debug)]
pub struct Atoms<'m> {
    /// Those of guards come first.
    pub all: Vec<&'m Expr>,
    pub of_guards: Truths,
    /// Those that read a variable, whose value may be the device's choice.
    pub on_variables: Truths,
    /// The registers of the input's fields.
    pub fields: Vec<Unknown>,
}

impl<'m> Atoms<'m> {
    pub fn new(model: &'m Model, state: StateId, input: InputId) -> Self {
        let (machine, first) = (&model.machine, model.machine.variables.len());
        let types = model.input(input).scalars.iter().cloned();
        let fields: Vec<_> = types.zip(first..).map(|(ty, at)| Unknown { reg: Reg::new(at), ty }).collect();
        let mut atoms = Self { all: Vec::new(), of_guards: 0, on_variables: 0, fields };
        let handlers = machine
            .transitions
            .iter()
            .filter(|it| (it.state == state || machine.has_members()) && it.trigger == Trigger::Input(input));
        handlers.clone().for_each(|handler| atoms.collect(&handler.guard, true, first));
        atoms.of_guards = atoms.those(|_| true);
        for op in handlers.flat_map(|handler| machine.ops_from(handler.entry)) {
            match op {
                Op::Branch { condition, .. } => atoms.collect(condition, true, first),
                Op::Set { value, .. } => atoms.collect(value, false, first),
                Op::Emit(emit) => emit.fields.iter().for_each(|rule| {
                    if let FieldRule::Equal(value) = rule {
                        atoms.collect(value, false, first);
                    }
                }),
                _ => {}
            }
        }
        atoms.on_variables = atoms.those(|atom| atom.reads(&|reg| reg.index() < first));
        atoms
    }

    fn collect(&mut self, expr: &'m Expr, is_condition: bool, first: usize) {
        let is_connective = matches!(expr, Expr::And(_) | Expr::Or(_) | Expr::Not(_));
        if is_connective || !is_condition && !matches!(expr, Expr::Compare(..) | Expr::SameBytes(_)) {
            return expr.children().iter().for_each(|child| self.collect(child, is_connective, first));
        }
        let reads_local = expr.reads(&|reg| reg.index() >= first + self.fields.len());
        let is_new = self.all.len() < Truths::BITS as usize && !self.all.contains(&expr);
        if is_new && !reads_local && expr.reads(&|reg| reg.index() >= first) {
            self.all.push(expr);
        }
    }

    pub fn those(&self, mut test: impl FnMut(&Expr) -> bool) -> Truths {
        self.all.iter().zip(0..).map(|(atom, bit)| Truths::from(test(atom)) << bit).sum()
    }

    /// `store` holds the variables and the fields. An atom that breaks one of the model's checks is false.
    pub fn truths(&self, store: &mut Store) -> Truths {
        let mut evaluator = Evaluator::new(store);
        self.those(|atom| evaluator.holds(atom) & evaluator.finish().is_ok())
    }

    /// Changes only the `free` fields in `store`, so that the atoms in `which` come out as in `truths`. Bytes keep
    /// their length if `keeps_lengths`. If it finds no such values, `store` stays as it is.
    pub fn meet(
        &self,
        (truths, which): (Truths, Truths),
        free: &[usize],
        keeps_lengths: bool,
        store: &mut Store,
        rng: &mut Rng,
    ) -> bool {
        const TRIES: usize = 4;
        let unknowns: Vec<Unknown> = free.iter().map(|&field| self.fields[field].clone()).collect();
        let wanted = self.all.iter().zip(0..).filter(|(_, bit)| which >> bit & 1 == 1);
        let wanted = wanted
            .map(|(&atom, bit)| if truths >> bit & 1 == 1 { atom.clone() } else { atom.clone().negated() });
        let lengths = unknowns.iter().filter(|it| keeps_lengths && it.ty.is_bytes()).map(|it| {
            Expr::compare(Compare::Eq, Expr::Reg(it.reg), Expr::Const(store.values[it.reg.index()]))
        });
        let problem = Problem::new(&unknowns, &[Expr::all(wanted.chain(lengths).collect())], &[]);
        let mut solution = store.clone();
        let is_met = (0..TRIES).any(|_| problem.solve(&mut solution, rng));
        if is_met {
            *store = solution;
        }
        is_met
    }
}

/// The atoms of each state and input, worked out when they are first asked for.
pub struct AtomTable<'m> {
    model: &'m Model,
    known: foldhash::HashMap<(StateId, InputId), std::rc::Rc<Atoms<'m>>>,
}

impl<'m> AtomTable<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self { model, known: Default::default() }
    }

    pub fn of(&mut self, state: StateId, input: InputId) -> std::rc::Rc<Atoms<'m>> {
        self.known
            .entry((state, input))
            .or_insert_with(|| Atoms::new(self.model, state, input).into())
            .clone()
    }
}
