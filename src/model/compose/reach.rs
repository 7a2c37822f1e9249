//! What a handler can set off through the signals that it raises.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::model::{Diagnostic, Machine, Op, Pc, SignalId, Transition, Trigger};

/// The most signals that can follow from one another, and the most that can wait at one remove from the trigger.
const LONGEST_CHAIN: usize = 256;
const MOST_WAITING: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// The members that handle those signals, and the members whose registers they read.
    pub changes: BTreeSet<usize>,
    pub reads: BTreeSet<usize>,
    /// Whether the handler or any that follows can emit.
    pub emits: bool,
    /// The signals that the handler itself can raise.
    pub raises: BTreeSet<SignalId>,
    /// The most signals at each remove: its own, those that their handlers raise, and so on.
    pub widths: Vec<usize>,
}

impl Reach {
    /// Adds a handler that runs in the place of these.
    pub fn or(&mut self, other: &Self) {
        self.merge(other, usize::max);
    }

    /// Adds a handler that runs as well.
    pub fn and(&mut self, other: &Self) {
        self.merge(other, usize::saturating_add);
    }

    fn merge(&mut self, other: &Self, combine: fn(usize, usize) -> usize) {
        self.changes.extend(&other.changes);
        self.reads.extend(&other.reads);
        self.raises.extend(&other.raises);
        self.emits |= other.emits;
        merge_widths(&mut self.widths, &other.widths, combine);
    }

    /// Whether the order of the two can matter to any machine's state.
    pub fn meets(&self, other: &Self) -> bool {
        !(self.changes.is_disjoint(&other.changes)
            && self.changes.is_disjoint(&other.reads)
            && self.reads.is_disjoint(&other.changes))
    }
}

fn merge_widths(widths: &mut Vec<usize>, other: &[usize], combine: fn(usize, usize) -> usize) {
    widths.resize(widths.len().max(other.len()), 0);
    widths.iter_mut().zip(other).for_each(|(width, other)| *width = combine(*width, *other));
}

pub struct Reaches<'m> {
    machine: &'m Machine,
    /// The transitions of each trigger, by member and then by priority.
    pub handlers: BTreeMap<Trigger, Vec<usize>>,
    by_entry: HashMap<Pc, Reach>,
    by_signal: HashMap<SignalId, Reach>,
}

impl<'m> Reaches<'m> {
    pub fn new(machine: &'m Machine) -> Result<Self, Diagnostic> {
        let mut all = Self {
            machine,
            handlers: BTreeMap::new(),
            by_entry: HashMap::default(),
            by_signal: HashMap::default(),
        };
        for (index, transition) in machine.transitions.iter().enumerate() {
            all.handlers.entry(transition.trigger).or_default().push(index);
        }
        let entries = machine.transitions.iter().map(|it| (it.entry, it.span));
        for (entry, span) in entries.chain(machine.members.iter().map(|it| (it.init, it.span))) {
            all.follow_handler(entry, &mut Vec::new())?;
            let widths = &all.of(entry).widths;
            if widths.len() > LONGEST_CHAIN {
                return Err(too_long().at(span));
            }
            if widths.iter().any(|&width| width > MOST_WAITING) {
                let text = format!("this can set off more than the limit of {MOST_WAITING} signals at once");
                return Err(Diagnostic::error(text).at(span));
            }
        }
        Ok(all)
    }

    pub fn of(&self, entry: Pc) -> &Reach {
        &self.by_entry[&entry]
    }

    /// `chain` holds the signals that lead here, each with its handler.
    fn follow_handler(
        &mut self,
        entry: Pc,
        chain: &mut Vec<(SignalId, &'m Transition)>,
    ) -> Result<(), Diagnostic> {
        if self.by_entry.contains_key(&entry) {
            return Ok(());
        }
        let (mut reach, mut raises) = (Reach::default(), BTreeSet::new());
        for op in self.machine.ops_from(entry) {
            reach.emits |= matches!(op, Op::Emit(_));
            raises.extend(if let Op::Raise(signal) = op { Some(*signal) } else { None });
        }
        for &signal in &raises {
            self.follow_signal(signal, chain)?;
            reach.or(&self.by_signal[&signal]);
        }
        let widths = if raises.is_empty() { Vec::new() } else { self.widths_from(entry) };
        self.by_entry.insert(entry, Reach { raises, widths, ..reach });
        Ok(())
    }

    fn follow_signal(
        &mut self,
        signal: SignalId,
        chain: &mut Vec<(SignalId, &'m Transition)>,
    ) -> Result<(), Diagnostic> {
        if self.by_signal.contains_key(&signal) {
            return Ok(());
        }
        if let Some(first) = chain.iter().position(|(earlier, _)| *earlier == signal) {
            return Err(self.cycle(&chain[first..]));
        }
        if chain.len() > LONGEST_CHAIN {
            return Err(too_long().at(chain[0].1.span));
        }
        let machine = self.machine;
        let mut by_member: BTreeMap<usize, Reach> = BTreeMap::new();
        for index in self.handlers.get(&Trigger::Signal(signal)).cloned().unwrap_or_default() {
            let handler = &machine.transitions[index];
            chain.push((signal, handler));
            self.follow_handler(handler.entry, chain)?;
            chain.pop();
            let member = machine.member_of(handler.state);
            let reach = by_member.entry(member).or_default();
            reach.or(self.of(handler.entry));
            reach.changes.insert(member);
            let read = machine.variables_read(&handler.guard, handler.entry).into_iter();
            reach.reads.extend(read.map(|reg| machine.owner_of(reg)));
        }
        let reach = self.by_signal.entry(signal).or_default();
        by_member.values().for_each(|it| reach.and(it));
        Ok(())
    }

    /// The most over all ways through a handler, so that the two sides of an `if` do not add up.
    fn widths_from(&self, entry: Pc) -> Vec<usize> {
        let (mut known, mut waiting) = (HashMap::<Pc, Vec<usize>>::default(), vec![entry]);
        while let Some(&pc) = waiting.last() {
            let op = &self.machine.code[pc.index()];
            // The outputs of an `any_order` lead back to it, and raise nothing.
            let ways = if matches!(op, Op::AnyOrder(_)) {
                smallvec::smallvec![pc.next()]
            } else {
                op.successors(pc)
            };
            if let Some(&open) = ways.iter().find(|way| !known.contains_key(way)) {
                waiting.push(open);
                continue;
            }
            let mut widths = Vec::new();
            ways.iter().for_each(|way| merge_widths(&mut widths, &known[way], usize::max));
            if let Op::Raise(signal) = op {
                merge_widths(
                    &mut widths,
                    &[&[1], &self.by_signal[signal].widths[..]].concat(),
                    usize::saturating_add,
                );
            }
            known.insert(pc, widths);
            waiting.pop();
        }
        known.remove(&entry).unwrap_or_default()
    }

    fn cycle(&self, round: &[(SignalId, &Transition)]) -> Diagnostic {
        let name = |at: usize| &self.machine.signals[round[at % round.len()].0.index()];
        let error = Diagnostic::error(format!("the signal `{}` can lead to itself", name(0)));
        let labelled = round.iter().enumerate().fold(error, |error, (at, (_, handler))| {
            error.label(handler.span, format!("this raises `{}`", name(at + 1)))
        });
        labelled.help("to go round, set a variable and let a `when` handler or a timer raise the signal")
    }
}

fn too_long() -> Diagnostic {
    Diagnostic::error(format!("this can set off a chain of more than the limit of {LONGEST_CHAIN} signals"))
}
