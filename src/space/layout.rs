//! Where each part of a state lies in its words.

use std::sync::RwLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use indexmap::IndexSet;

use crate::explorer::{Fact, Graph, NodeId};
use crate::model::{Range, StateId, Store, Type, Value};

/// About what the set and the allocator add to each value of bytes.
const BLOB_OVERHEAD: usize = 64;

/// Some bits of one word, which hold a value's distance from `least`.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub word: usize,
    pub shift: u32,
    pub mask: u64,
    pub least: Value,
}

impl Slot {
    #[inline]
    pub fn get(self, state: &[u64]) -> Value {
        self.least + Value::from(state[self.word] >> self.shift & self.mask)
    }

    #[inline]
    pub fn set(self, state: &mut [u64], value: Value) {
        let word = &mut state[self.word];
        *word = *word & !(self.mask << self.shift) | ((value - self.least) as u64 & self.mask) << self.shift;
    }
}

/// Hands out slots, none of which spans two words.
#[derive(Default)]
struct Shelf {
    word: usize,
    used: u32,
}

impl Shelf {
    fn slot(&mut self, range: Range) -> Slot {
        let bits = Value::BITS - (range.max - range.min).max(0).leading_zeros();
        if self.used + bits > u64::BITS {
            (self.word, self.used) = (self.word + 1, 0);
        }
        let shift = self.used % u64::BITS;
        self.used += bits;
        Slot { word: self.word, shift, mask: ((1_u128 << bits) - 1) as u64, least: range.min }
    }
}

/// A node, and for each word that it knows something of: the word, the bits that it knows, and their values.
type Pattern = (NodeId, Vec<(usize, u64, u64)>);

pub struct Layout {
    pub width: usize,
    pub state: Slot,
    /// A variable of bytes holds its index in `blobs`.
    pub variables: Vec<Slot>,
    pub timers: Vec<Slot>,
    has_bytes: Vec<bool>,
    blobs: RwLock<IndexSet<Box<[u8]>, foldhash::fast::RandomState>>,
    blob_bytes: AtomicUsize,
    /// By state of the machine.
    patterns: Vec<Vec<Pattern>>,
}

impl Layout {
    pub fn new(graph: &Graph) -> Self {
        let (machine, mut shelf) = (&graph.model.machine, Shelf::default());
        let range = |ty: &Type| if ty.is_bytes() { Range::new(0, u32::MAX.into()) } else { ty.range() };
        let mut layout = Self {
            state: shelf.slot(Range::new(0, machine.states.len() as Value - 1)),
            timers: machine.timers.iter().map(|_| shelf.slot(Range::new(0, 1))).collect(),
            variables: machine.variables.iter().map(|ty| shelf.slot(range(ty))).collect(),
            width: shelf.word + 1,
            has_bytes: machine.variables.iter().map(Type::is_bytes).collect(),
            blobs: RwLock::default(),
            blob_bytes: AtomicUsize::new(0),
            patterns: vec![Vec::new(); machine.states.len()],
        };
        for id in graph.node_ids() {
            let pattern = layout.pattern(&graph.node(id).known);
            layout.patterns[graph.node(id).state.index()].push((id, pattern));
        }
        layout
    }

    fn pattern(&self, known: &[(Fact, Value)]) -> Vec<(usize, u64, u64)> {
        let (mut masks, mut values) = (vec![0; self.width], vec![0; self.width]);
        for &(fact, value) in known {
            let slot = match fact {
                Fact::Register(reg) => self.variables[reg.index()],
                Fact::Running(timer) => self.timers[timer.index()],
            };
            masks[slot.word] |= slot.mask << slot.shift;
            slot.set(&mut values, value);
        }
        (0..self.width)
            .filter(|&word| masks[word] != 0)
            .map(|word| (word, masks[word], values[word]))
            .collect()
    }

    pub fn machine_state(&self, state: &[u64]) -> StateId {
        StateId(self.state.get(state) as u32)
    }

    pub fn node(&self, state: &[u64]) -> NodeId {
        let fits =
            |(_, known): &&Pattern| known.iter().all(|&(word, mask, value)| state[word] & mask == value);
        let found = self.patterns[self.machine_state(state).index()].iter().find(fits);
        found.expect("a state fits the node that it was reached in").0
    }

    /// Leaves the timers as they are.
    pub fn pack(&self, machine_state: StateId, store: &Store, state: &mut [u64]) {
        self.state.set(state, machine_state.0.into());
        for (index, (slot, &has_bytes)) in self.variables.iter().zip(&self.has_bytes).enumerate() {
            slot.set(state, if has_bytes { self.intern(store.blob(index)) } else { store.values[index] });
        }
    }

    pub fn unpack(&self, state: &[u64], store: &mut Store) {
        for (index, (slot, &has_bytes)) in self.variables.iter().zip(&self.has_bytes).enumerate() {
            store.values[index] = slot.get(state);
            if has_bytes {
                let blobs = self.blobs.read().expect("no holder of the lock panics");
                store.set_blob(index, &blobs[slot.get(state) as usize]);
            }
        }
    }

    fn intern(&self, bytes: &[u8]) -> Value {
        let known = self.blobs.read().expect("no holder of the lock panics").get_index_of(bytes);
        let add = || {
            self.blob_bytes.fetch_add(bytes.len() + BLOB_OVERHEAD, Ordering::Relaxed);
            self.blobs.write().expect("no holder of the lock panics").insert_full(bytes.into()).0
        };
        known.unwrap_or_else(add) as Value
    }

    pub fn blob_bytes(&self) -> usize {
        self.blob_bytes.load(Ordering::Relaxed)
    }
}
