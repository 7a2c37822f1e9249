//! Evaluates expressions over ranges, and learns from conditions.

use std::collections::BTreeMap;

use super::env::{self, Env, Sum, merged};
use super::range::{self, ANY};
use crate::model::{Arith, Check, Compare, Expr, Fault, Function, Op, Range, Reg, Rule, Span, Target, Value};
use crate::solve::allowed_by;

/// An array's element is worked out under what its index tells, if the array is no longer than this.
const MOST_CASES: usize = 8;

#[derive(Default)]
pub struct Reasoner {
    /// The first check that might fail.
    pub alarm: Option<Fault>,
}

impl Reasoner {
    pub fn warn(&mut self, span: Span, message: impl FnOnce() -> String) {
        self.alarm.get_or_insert_with(|| Fault { span, message: message() });
    }

    /// Holds the value of every evaluation that breaks no check.
    pub fn range(&mut self, expr: &Expr, env: &Env) -> Range {
        let own = match expr {
            Expr::Const(value) => return Range::only(*value),
            Expr::Reg(reg) => env.ranges[reg.index()],
            Expr::Checked(check, inner) => return self.checked(check, inner, env),
            Expr::Compare(..) | Expr::SameBytes(_) | Expr::Not(_) | Expr::And(_) | Expr::Or(_) => {
                let [no, yes] = self.split(expr, env.clone());
                return Range::new(Value::from(no.is_none() && yes.is_some()), yes.is_some().into());
            }
            Expr::Pick(items) => self.pick(&items[0], &items[1..], env),
            Expr::Call { function, result, arguments } => {
                self.call(function, *result as usize, arguments, env)
            }
            _ => range::of_parts(
                expr,
                &expr.children().iter().map(|it| self.range(it, env)).collect::<Vec<_>>(),
            ),
        };
        if own.min == own.max || env.sums.is_empty() && !matches!(expr, Expr::Arith(Arith::Sub, _)) {
            return own;
        }
        // Nothing is in both only where no run comes, and there any range will do.
        Some(own.intersect(env.bound(&Sum::of(expr)))).filter(|it| !it.is_empty()).unwrap_or(own)
    }

    fn checked(&mut self, check: &Check, inner: &Expr, env: &Env) -> Range {
        let range = self.range(inner, env);
        match check.rule {
            Rule::Fits(allowed) if !allowed.covers(range) => {
                self.warn(check.span, || format!("a value outside {allowed}"))
            }
            Rule::Index(allowed) if !allowed.covers(range) => {
                self.warn(check.span, || format!("an index outside {allowed}"))
            }
            Rule::NonZero if range.contains(0) => self.warn(check.span, || "a division by zero".to_owned()),
            Rule::Present(what) if range.contains(0) => {
                self.warn(check.span, || format!("the error \"{what}\""))
            }
            _ => {}
        }
        env::after_check(check.rule, range)
    }

    /// Each index that can be taken, with what is known then.
    pub fn cases(&mut self, index: &Expr, count: usize, env: &Env) -> Vec<(usize, Env)> {
        if count == 2 && Range::new(0, 1).covers(Reasoner::default().range(index, env)) {
            return self
                .split(index, env.clone())
                .into_iter()
                .enumerate()
                .filter_map(|(at, it)| Some((at, it?)))
                .collect();
        }
        let (indices, sum) = (self.indices(index, count, env), Sum::of(index));
        let case = |at: usize| {
            let mut env = env.clone();
            env.assume(&sum, Range::only(at as Value)).then_some((at, env))
        };
        indices.filter_map(case).collect()
    }

    fn indices(&mut self, index: &Expr, count: usize, env: &Env) -> std::ops::RangeInclusive<usize> {
        let (range, all) = (self.range(index, env), Range::new(0, count as Value - 1));
        // The evaluator takes the first item for an index that is none.
        (if all.covers(range) { range.min as usize } else { 0 })..=all.clamp(range.max) as usize
    }

    fn pick(&mut self, index: &Expr, items: &[Expr], env: &Env) -> Range {
        let is_plain =
            items.len() > MOST_CASES || items.len() > 2 && items.iter().all(|it| it.children().is_empty());
        let ranges: Vec<Range> = match is_plain {
            true => self.indices(index, items.len(), env).map(|at| self.range(&items[at], env)).collect(),
            false => self
                .cases(index, items.len(), env)
                .iter()
                .map(|(at, env)| self.range(&items[*at], env))
                .collect(),
        };
        ranges.into_iter().reduce(Range::hull).unwrap_or_default()
    }

    /// A function's code only jumps forward, so one pass over it does.
    fn call(&mut self, function: &Function, result: usize, arguments: &[Expr], env: &Env) -> Range {
        let mut ranges: Vec<Range> = arguments.iter().map(|it| self.range(it, env)).collect();
        ranges.resize(function.register_count.max(ranges.len()), Range::only(0));
        let mut waiting = BTreeMap::from([(0, Env { ranges, sums: Vec::new() })]);
        while let Some((pc, mut env)) = waiting.pop_first() {
            let mut go_to =
                |pc: usize, env| _ = merged(waiting.remove(&pc), env).map(|it| waiting.insert(pc, it));
            match function.code.get(pc) {
                Some(Op::Branch { condition, otherwise }) => {
                    let [no, yes] = self.split(condition, env);
                    go_to(otherwise.index(), no);
                    go_to(pc + 1, yes);
                }
                Some(Op::Jump(to)) => go_to(to.index().min(function.code.len()), Some(env)),
                Some(op) => {
                    if let Op::Set { target, value, .. } = op {
                        self.assign(target, value, &mut env);
                    }
                    go_to(pc + 1, Some(env));
                }
                None => return self.range(&function.results[result].0, &env),
            }
        }
        ANY
    }

    /// What is known where a condition is false, and where it is true. `None` if it cannot be.
    pub fn split(&mut self, condition: &Expr, env: Env) -> [Option<Env>; 2] {
        match condition {
            Expr::Const(0) => [Some(env), None],
            Expr::Const(_) => [None, Some(env)],
            Expr::Not(inner) => {
                let [no, yes] = self.split(inner, env);
                [yes, no]
            }
            Expr::And(pair) => {
                let [no, yes] = self.split(&pair[0], env);
                let [later_no, yes] = yes.map_or([None, None], |env| self.split(&pair[1], env));
                [merged(no, later_no), yes]
            }
            Expr::Or(pair) => {
                let [no, yes] = self.split(&pair[0], env);
                let [no, later_yes] = no.map_or([None, None], |env| self.split(&pair[1], env));
                [no, merged(yes, later_yes)]
            }
            Expr::Compare(compare, pair) => self.compare(*compare, &pair[0], &pair[1], env),
            Expr::SameBytes(pair) => {
                let [_, same_length] = self.compare(Compare::Eq, &pair[0], &pair[1], env.clone());
                [Some(env).filter(|_| pair[0] != pair[1]), same_length]
            }
            _ => self.compare(Compare::Ne, condition, &Expr::Const(0), env),
        }
    }

    fn compare(&mut self, compare: Compare, left: &Expr, right: &Expr, env: Env) -> [Option<Env>; 2] {
        let (by_sides, sum) = (
            range::arith(Arith::Sub, self.range(left, &env), self.range(right, &env)),
            Sum::difference(left, right),
        );
        let difference =
            if by_sides.min == by_sides.max { by_sides } else { by_sides.intersect(env.bound(&sum)) };
        let [no, yes] = [compare.negated(), compare].map(|compare| match compare {
            Compare::Ne if difference.min == 0 => Range::new(1, difference.max),
            Compare::Ne if difference.max == 0 => Range::new(difference.min, -1),
            _ => difference.intersect(allowed_by(compare, 0)),
        });
        let assuming =
            |mut env: Env, range: Range| (range == difference || env.assume(&sum, range)).then_some(env);
        match (no.is_empty(), yes.is_empty()) {
            (true, is_never) => [None, Some(env).filter(|_| !is_never)],
            (false, true) => [Some(env), None],
            (false, false) => [assuming(env.clone(), no), assuming(env, yes)],
        }
    }

    /// What is known where the condition is false, without any alarm for it.
    pub fn unless(condition: &Expr, env: Option<Env>) -> Option<Env> {
        let [no, _] = Self::default().split(condition, env?);
        no
    }

    pub fn is_at_most(left: &Expr, right: &Expr, env: &Env) -> bool {
        match (left, right) {
            (Expr::Arith(Arith::Max, pair), _) => pair.iter().all(|it| Self::is_at_most(it, right, env)),
            (_, Expr::Arith(Arith::Max, pair)) if pair.iter().any(|it| Self::is_at_most(left, it, env)) => {
                true
            }
            (Expr::Arith(Arith::Min, pair), _) if pair.iter().any(|it| Self::is_at_most(it, right, env)) => {
                true
            }
            _ => Self::unless(&Expr::compare(Compare::Le, left.clone(), right.clone()), Some(env.clone()))
                .is_none(),
        }
    }

    pub fn assign(&mut self, target: &Target, value: &Expr, env: &mut Env) {
        let range = self.range(value, env);
        self.write(target, range, Some(&Sum::of(value)), env);
    }

    pub fn write(&mut self, target: &Target, range: Range, source: Option<&Sum>, env: &mut Env) {
        match self.registers(target, env)[..] {
            [only] => env.set(only, range, source),
            ref several => {
                several.iter().for_each(|&reg| env.set(reg, range.hull(env.ranges[reg.index()]), None))
            }
        }
    }

    /// Those that a write can reach.
    pub fn registers(&mut self, target: &Target, env: &Env) -> Vec<Reg> {
        match target {
            Target::Reg(reg) => vec![*reg],
            Target::Pick(index, items) => {
                self.indices(index, items.len(), env).flat_map(|at| self.registers(&items[at], env)).collect()
            }
        }
    }
}
