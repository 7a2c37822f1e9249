//! An observer over ranges. Its registers lie among those of the machine, so its guards tell about those too.

use smallvec::SmallVec;

use super::env::Env;
use super::reason::Reasoner;
use crate::model::{Conclusion, Event, Expr, Fault, Observer, Op, Pc, Range, Reg, Span, Target, TimerId};
use crate::time::{Delay, Nanos};
use crate::verify::course::{Onlooker, Reacted};

/// A handler with more ways than this is taken to be able to break the property.
const MOST_WAYS: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Mind {
    pub state: u32,
    pub env: Env,
}

pub struct Lookout<'m> {
    pub observer: Option<&'m Observer>,
    pub first_register: usize,
    pub quiescence: Delay,
}

impl Onlooker for Lookout<'_> {
    type Mind = Mind;

    fn observer(&self) -> Option<&Observer> {
        self.observer
    }

    fn quiescence(&self) -> Delay {
        self.quiescence
    }

    fn notice(&mut self, mind: &Mind, event: Event) -> Vec<Reacted<Mind>> {
        self.react(mind.clone(), event, &[])
    }
}

/// The least and the most that two bounds of a time can be.
pub fn delay([min, max]: [Range; 2]) -> Delay {
    let [min, max] =
        [min.min, max.max].map(|it| Nanos(Range::new(0, 2 * i128::from(Nanos::LONGEST.0)).clamp(it) as i64));
    Delay { min: min.min(max), max }
}

/// Evaluates both bounds of a time, which must not lie the wrong way round.
pub fn bounds_of(reasoner: &mut Reasoner, bounds: &[Expr; 2], span: Span, env: &Env) -> [Range; 2] {
    let ranges = bounds.each_ref().map(|bound| reasoner.range(bound, env));
    if ranges[0].max > ranges[1].min && !Reasoner::is_at_most(&bounds[0], &bounds[1], env) {
        reasoner.warn(span, || "a range of times that ends before it begins".to_owned());
    }
    ranges
}

impl Lookout<'_> {
    pub fn start(&self, env: Env) -> Vec<Reacted<Mind>> {
        let mind = Mind { state: 0, env };
        self.observer
            .map_or_else(|| vec![unmoved(mind.clone())], |it| self.run(it, Pc(0), it.span, mind.clone(), &[]))
    }

    /// `fields` give each scalar of the event in terms of the registers.
    pub fn react(&self, mind: Mind, event: Event, fields: &[Expr]) -> Vec<Reacted<Mind>> {
        let Some(observer) = self.observer else { return vec![unmoved(mind)] };
        let (Mind { state, env }, mut all) = (mind, Vec::new());
        let mut rest = Some(env);
        for rule in observer.states[state as usize].rules.iter().filter(|rule| rule.event == event) {
            let (Some(env), mut reasoner) = (rest, Reasoner::default()) else { return all };
            let [no, yes] =
                reasoner.split(&rule.guard.substitute(&self.placed(observer, fields)), env.clone());
            all.extend(
                reasoner.alarm.map(|alarm| Reacted { breach: Some(alarm), ..unmoved(Mind { state, env }) }),
            );
            all.extend(
                yes.into_iter()
                    .flat_map(|env| self.run(observer, rule.entry, rule.span, Mind { state, env }, fields)),
            );
            rest = no;
        }
        all.extend(rest.map(|env| unmoved(Mind { state, env })));
        all
    }

    fn placed(&self, observer: &Observer, fields: &[Expr]) -> impl Fn(Reg) -> Option<Expr> {
        move |reg| {
            let field = reg.index().checked_sub(observer.variables.len()).and_then(|at| fields.get(at));
            Some(field.cloned().unwrap_or(Expr::Reg(Reg::new(self.first_register + reg.index()))))
        }
    }

    fn moved(&self, target: &Target) -> Target {
        match target {
            Target::Reg(reg) => Target::Reg(Reg::new(self.first_register + reg.index())),
            Target::Pick(index, items) => {
                Target::Pick(index.clone(), items.iter().map(|it| self.moved(it)).collect())
            }
        }
    }

    fn run(
        &self,
        observer: &Observer,
        entry: Pc,
        span: Span,
        mind: Mind,
        fields: &[Expr],
    ) -> Vec<Reacted<Mind>> {
        let (mut reasoner, before) = (Reasoner::default(), mind.clone());
        let (mut waiting, mut done) = (vec![(entry, unmoved(mind))], Vec::new());
        while let Some((pc, mut way)) = waiting.pop() {
            let with = |env, timer: Option<_>| {
                let timers = way.timers.iter().copied().chain(timer).collect();
                Reacted { mind: Mind { state: way.mind.state, env }, timers, breach: None }
            };
            let op = observer.code[pc.index()].substitute(&self.placed(observer, fields));
            match &op {
                _ if done.len() > MOST_WAYS => {
                    reasoner.warn(span, || "any of the very many ways of this handler".to_owned())
                }
                Op::Branch { condition, otherwise } => {
                    let sides = [*otherwise, pc.next()]
                        .into_iter()
                        .zip(reasoner.split(condition, way.mind.env.clone()));
                    waiting.extend(sides.filter_map(|(pc, env)| Some((pc, with(env?, None)))));
                }
                Op::Start { timer, .. } | Op::Stop { timer } => {
                    for (timer, env) in reasoner.cases(timer, observer.timers.len(), &way.mind.env) {
                        let length = match &op {
                            Op::Start { delay: bounds, span, .. } => {
                                Some(delay(bounds_of(&mut reasoner, bounds, *span, &env)))
                            }
                            _ => None,
                        };
                        waiting.push((pc.next(), with(env, Some((TimerId::new(timer), length)))));
                    }
                }
                Op::Set { target, value, .. } => {
                    reasoner.assign(&self.moved(target), value, &mut way.mind.env);
                    waiting.push((pc.next(), way));
                }
                Op::Goto(state) => {
                    let violates = observer.states[*state as usize].conclusion == Some(Conclusion::Violate);
                    way.breach = violates.then(|| Fault { span, message: "the violation".to_owned() });
                    way.mind.state = *state;
                    done.push(way);
                }
                Op::Stay => done.push(way),
                Op::Jump(to) => waiting.push((*to, way)),
                _ => waiting.push((pc.next(), way)),
            }
        }
        done.extend(reasoner.alarm.map(|alarm| Reacted { breach: Some(alarm), ..unmoved(before) }));
        done
    }
}

fn unmoved(mind: Mind) -> Reacted<Mind> {
    Reacted { mind, timers: SmallVec::new(), breach: None }
}
