//! The coverage tasks that are known, and which of them have been reached.

use foldhash::HashMap;

use crate::model::{Value, ids};

ids!(TaskId);

/// The index of a cover among the model's, and a value of its projection.
pub type Task = (usize, Box<[Value]>);

#[derive(Clone, Debug, Default)]
pub struct Tasks {
    /// For each cover.
    ids: Vec<HashMap<Box<[Value]>, TaskId>>,
    all: Vec<(Task, bool)>,
    /// For each cover, how many.
    reached: Vec<usize>,
}

impl Tasks {
    /// The most tasks of one cover that are told apart.
    pub const MOST: usize = 20_000;

    pub fn find(&self, cover: usize, values: &[Value]) -> Option<TaskId> {
        self.ids.get(cover)?.get(values).copied()
    }

    /// `None` if the cover has too many.
    pub fn intern(&mut self, cover: usize, values: &[Value]) -> Option<TaskId> {
        if let found @ Some(_) = self.find(cover, values) {
            return found;
        }
        if self.is_full(cover) {
            return None;
        }
        let id = TaskId::new(self.all.len());
        self.ids.resize_with(self.ids.len().max(cover + 1), HashMap::default);
        self.reached.resize(self.ids.len(), 0);
        self.ids[cover].insert(values.into(), id);
        self.all.push(((cover, values.into()), false));
        Some(id)
    }

    pub fn count(&self, cover: usize) -> usize {
        self.ids.get(cover).map_or(0, HashMap::len)
    }

    pub fn is_full(&self, cover: usize) -> bool {
        self.count(cover) >= Self::MOST
    }

    pub fn reach(&mut self, id: TaskId) {
        let ((cover, _), is_reached) = &mut self.all[id.index()];
        self.reached[*cover] += usize::from(!std::mem::replace(is_reached, true));
    }

    pub fn is_reached(&self, id: TaskId) -> bool {
        self.all[id.index()].1
    }

    pub fn is_covered(&self, cover: usize) -> bool {
        self.reached.get(cover).is_none_or(|&reached| reached == self.count(cover))
    }

    /// Each, and whether it has been reached.
    pub fn iter(&self) -> impl Iterator<Item = &(Task, bool)> {
        self.all.iter()
    }

    /// Adds what another run has found.
    pub fn absorb(&mut self, other: &Self) {
        for ((cover, values), is_reached) in other.iter() {
            self.intern(*cover, values).filter(|_| *is_reached).into_iter().for_each(|id| self.reach(id));
        }
    }
}
