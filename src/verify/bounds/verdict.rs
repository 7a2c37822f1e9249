//! What the bounds, once they are stable, say to each question.

use super::env::Env;
use super::exists::unless_satisfiable;
use super::reason::Reasoner;
use super::{Analysis, Place};
use crate::explorer::{Edge, NodeId};
use crate::model::{Expr, Fault, Reg, Trigger, Value};
use crate::space;
use crate::verify::cycles::Rounds;
use crate::verify::question::{self, Question};

impl Analysis<'_> {
    /// `None` if the question is proved.
    pub(super) fn suspect_of(&self, question: Question) -> Option<Fault> {
        let model = &self.graph.model;
        let found = match question {
            Question::Errors => self.reasoner.alarm.clone(),
            Question::Deadlock => {
                let is_meant_to_end = question::is_meant_to_end(model);
                self.places.iter().find_map(|place| self.deadlock(place, &is_meant_to_end))
            }
            Question::SilentLoop | Question::TimeLock => {
                Rounds::new(&self.links, question).first().map(|round| {
                    let edges = self.graph.spontaneous(NodeId(round[0])).iter();
                    let handler = edges
                        .filter_map(|edge| edge.transition)
                        .min_by_key(|&it| model.transition(it).trigger != Trigger::When);
                    let span = handler.map(|it| model.transition(it).span).unwrap_or_default();
                    Fault { span, message: "an endless round of handlers".to_owned() }
                })
            }
            _ => question.condition(model).and_then(|condition| {
                let fault =
                    Fault { span: question.span(model)?, message: "a state that breaks it".to_owned() };
                self.places.iter().any(|place| self.may_break(place, &condition)).then_some(fault)
            }),
        };
        found.or_else(|| self.suspects.get(&question).cloned())
    }

    fn may_break(&self, place: &Place, condition: &Expr) -> bool {
        let (mut env, mut reasoner) = (place.course.mind.env.clone(), Reasoner::default());
        // Other sessions move a counter any distance, in each direction that it can go.
        for &counter in self.scope.counters.iter().filter(|_| self.scope.sessions > 1) {
            let (reg, change) = (self.registers.counter(counter), self.changes[counter.index()]);
            let mut range = env.ranges[reg.index()];
            range.min = if change.min < 0 { Value::MIN } else { range.min };
            range.max = if change.max > 0 { Value::MAX } else { range.max };
            env.set(reg, range, None);
        }
        let [no, _] = reasoner.split(&self.in_node(condition, place.node), env);
        no.is_some() || reasoner.alarm.is_some()
    }

    fn deadlock(&self, place: &Place, is_meant_to_end: &Expr) -> Option<Fault> {
        let (graph, model) = (self.graph, &self.graph.model);
        let running = self.registers.timers().map(|timer| Expr::Reg(self.registers.running(timer)));
        let mut reasons = running.chain([self.in_node(is_meant_to_end, place.node)]);
        let idle =
            reasons.try_fold(place.course.mind.env.clone(), |env, it| Reasoner::unless(&it, Some(env)))?;
        let is_shut = |env: Env, edge: &Edge| match edge.trigger {
            Trigger::Timer(_) => Some(env),
            Trigger::Input(input) => {
                let (message, first) = (model.input(input), model.machine.variables.len());
                let reads_fields = edge.guard.reads(&|reg: Reg| reg.index() >= first);
                match message.drawn {
                    Some(_) if reads_fields => Some(env),
                    _ => unless_satisfiable(&edge.guard, &space::unknowns(&message.scalars, first), env),
                }
            }
            _ => Reasoner::unless(&edge.guard, Some(env)),
        };
        if graph
            .edges_of(place.node)
            .iter()
            .any(|it| it.guard == Expr::TRUE && !matches!(it.trigger, Trigger::Timer(_)))
        {
            return None;
        }
        graph.edges_of(place.node).iter().try_fold(idle, is_shut)?;
        let node = graph.node(place.node);
        let span = model.machine.states[node.member_states.first().unwrap_or(&node.state).index()].span;
        Some(Fault {
            span,
            message: format!("that nothing can happen in `{}`", graph.state_name(place.node)),
        })
    }
}
