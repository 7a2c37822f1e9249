//! What invariants and directives read, and how an event moves a path on.

use crate::model::{Cover, Evaluator, Event, Expr, Model, Path, StateId, Store, Target, Value};
use crate::step::Stepped;

/// The registers that directives read. Set it to a session, then ask.
#[derive(Clone, Debug)]
pub struct Scene<'m> {
    model: &'m Model,
    store: Store,
}

impl<'m> Scene<'m> {
    pub fn new(model: &'m Model) -> Self {
        let least = model.first_field_register().index();
        Self { model, store: Store::zeroed(model.directives.register_count.max(least)) }
    }

    /// `registers` begins with the machines' variables.
    #[inline]
    pub fn set(&mut self, registers: &Store, state: StateId) {
        self.store.copy(0, registers, 0, self.model.machine.variables.len());
        self.store.values[self.model.state_register().index()] = state.0.into();
    }

    pub fn set_counters(&mut self, counters: &[Value]) {
        self.store.values[self.model.first_counter_register().index()..][..counters.len()]
            .copy_from_slice(counters);
    }

    #[inline]
    pub fn holds(&mut self, condition: &Expr) -> Stepped<bool> {
        let mut evaluator = Evaluator::new(&mut self.store);
        let holds = evaluator.holds(condition);
        evaluator.finish().map(|()| holds)
    }

    /// Puts the task into `task`, where a cover's condition holds or its path has just been completed.
    pub fn project(&mut self, cover: &Cover, task: &mut Vec<Value>) -> Stepped<()> {
        let mut evaluator = Evaluator::new(&mut self.store);
        task.clear();
        task.extend(cover.projection.iter().map(|value| evaluator.value(value)));
        evaluator.finish()
    }

    /// Whether an event makes the leg numbered `leg`, given what the leg before it `kept`.
    pub fn advance(
        &mut self,
        path: &Path,
        leg: usize,
        kept: &[Value],
        event: Event,
        fields: &Store,
    ) -> Stepped<bool> {
        for choice in path.legs[leg].choices.iter().filter(|choice| choice.event == event) {
            for (reg, value) in path.legs[..leg].last().into_iter().flat_map(|it| &it.kept).zip(kept) {
                self.store.values[reg.index()] = *value;
            }
            let width = event.message(self.model).map_or(0, |message| message.scalars.len());
            self.store.copy(self.model.first_field_register().index(), fields, 0, width);
            if self.holds(&choice.guard)? {
                let mut evaluator = Evaluator::new(&mut self.store);
                for (reg, value, is_bytes) in &choice.bindings {
                    evaluator.assign(&Target::Reg(*reg), value, *is_bytes);
                }
                return evaluator.finish().map(|()| true);
            }
        }
        Ok(false)
    }

    /// What a leg hands on, after [`Self::advance`] has made it.
    pub fn kept(&self, path: &Path, leg: usize) -> impl Iterator<Item = Value> {
        path.legs[leg].kept.iter().map(|reg| self.store.values[reg.index()])
    }
}

/// Every partial match of one path in one session. Equal sets of them are equal trails.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Trail {
    /// Rows of one length, in order: how many legs have been made, then what the last of them kept.
    pub rows: Vec<Value>,
}

impl Clone for Trail {
    fn clone(&self) -> Self {
        Self { rows: self.rows.clone() }
    }

    fn clone_from(&mut self, other: &Self) {
        self.rows.clone_from(&other.rows);
    }
}

impl Trail {
    fn row_length(path: &Path) -> usize {
        1 + path.legs.iter().map(|leg| leg.kept.len()).max().unwrap_or(0)
    }

    /// The leg that each partial match waits for, and what it has kept. The empty match is the first.
    pub fn matches(&self, path: &Path) -> impl Iterator<Item = (usize, &[Value])> {
        let begun = self.rows.chunks(Self::row_length(path)).map(|row| (row[0] as usize, &row[1..]));
        std::iter::once((0, &[][..])).chain(begun)
    }

    /// Calls `on_complete` for each way in which the event completes the path, and returns whether there was one.
    pub fn step<'m>(
        &mut self,
        path: &Path,
        scene: &mut Scene<'m>,
        event: Event,
        fields: &Store,
        mut on_complete: impl FnMut(&mut Scene<'m>) -> Stepped<()>,
    ) -> Stepped<bool> {
        if !path.heeds(event) {
            return Ok(false);
        }
        let (length, mut is_complete) = (Self::row_length(path), false);
        let mut added = smallvec::SmallVec::<[Value; 16]>::new();
        for (leg, kept) in self.matches(path) {
            if !scene.advance(path, leg, kept, event, fields)? {
                continue;
            }
            if leg + 1 == path.legs.len() {
                is_complete = true;
                on_complete(scene)?;
            } else {
                added.push(leg as Value + 1);
                added.extend(scene.kept(path, leg).chain(std::iter::repeat(0)).take(length - 1));
            }
        }
        for row in added.chunks(length) {
            let at = length * self.rows.chunks(length).take_while(|other| *other < row).count();
            if !self.rows[at..].starts_with(row) {
                self.rows.splice(at..at, row.iter().copied());
            }
        }
        Ok(is_complete)
    }
}
