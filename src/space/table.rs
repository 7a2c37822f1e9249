//! A set of states of one width, numbered in the order of their arrival.

use std::hint::black_box;

/// Open addressing over four bytes a slot. The bits of a slot that its number leaves free hold more of the hash,
/// which spares most comparisons with other states.
#[derive(Debug)]
pub struct Table {
    width: usize,
    words: Vec<u64>,
    slots: Vec<u32>,
    count: usize,
}

const EMPTY: u32 = 0;

impl Table {
    /// The most states that slots of 32 bits can number.
    pub const CAPACITY: usize = 3 << 30;

    pub fn new(width: usize) -> Self {
        Self { width, words: Vec::new(), slots: vec![EMPTY; 16], count: 0 }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u64] {
        &self.words[index * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn find(&self, state: &[u64]) -> Option<usize> {
        self.probe(state, hash(state)).ok()
    }

    pub fn bytes(&self) -> usize {
        // Slots that are about to double count as if they had.
        let slots = self.slots.len() << usize::from(self.count * 16 >= self.slots.len() * 13);
        size_of_val(&self.words[..]) + slots * size_of::<u32>()
    }

    /// Reads the memory that a look-up of each of these states will need. The reads do not wait for one another, as
    /// those of look-ups in a row would.
    #[inline(always)]
    pub fn warm(&self, states: &[u64], width: usize) {
        let homes =
            || states.chunks_exact(width).map(hash).map(|it| self.slots[self.home(it)] ^ self.tag(it));
        black_box(homes().fold(0, |all, slot| all ^ slot));
        // A slot that holds another state reads the first word, with no branch to guess wrong.
        let word = |number: u32| (number as usize).wrapping_sub(1).saturating_mul(width);
        let first =
            |at: usize| self.words.get(if at < self.words.len() { at } else { 0 }).copied().unwrap_or(0);
        black_box(homes().fold(0, |all, number| all ^ first(word(number))));
    }

    /// The state's index, and whether it is new.
    #[inline(always)]
    pub fn insert(&mut self, state: &[u64]) -> (usize, bool) {
        if self.count * 8 >= self.slots.len() * 7 {
            self.grow();
        }
        let hash = hash(state);
        let free = match self.probe(state, hash) {
            Ok(index) => return (index, false),
            Err(free) => free,
        };
        self.words.extend_from_slice(state);
        self.count += 1;
        self.slots[free] = self.tag(hash) | self.count as u32;
        (self.count - 1, true)
    }

    /// The state's index, or else the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, state: &[u64], hash: u64) -> Result<usize, usize> {
        let (mut at, tag, mask) = (self.home(hash), self.tag(hash), self.slots.len() - 1);
        loop {
            if self.slots[at] == EMPTY {
                return Err(at);
            }
            let number = (self.slots[at] ^ tag) as usize;
            if number <= mask && is_same(&self.words[(number - 1) * state.len()..], state) {
                return Ok(number - 1);
            }
            at = (at + 1) & mask;
        }
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        (hash >> 32) as usize & (self.slots.len() - 1)
    }

    #[inline]
    fn tag(&self, hash: u64) -> u32 {
        hash as u32 & !((self.slots.len() - 1) as u32)
    }

    /// The old slots are freed first, since the states alone say where the new ones go.
    #[cold]
    fn grow(&mut self) {
        assert!(self.count < Self::CAPACITY, "searches stop before a table is full");
        let size = std::mem::take(&mut self.slots).len() * 2;
        self.slots = vec![EMPTY; size];
        for index in 0..self.count {
            let hash = hash(self.get(index));
            let mut at = self.home(hash);
            while self.slots[at] != EMPTY {
                at = (at + 1) & (size - 1);
            }
            self.slots[at] = self.tag(hash) | (index as u32 + 1);
        }
    }
}

/// Whether `words` begin with the state. Most are too short for a call to be worth it.
#[inline(always)]
pub(super) fn is_same(words: &[u64], state: &[u64]) -> bool {
    words[..state.len()].iter().zip(state).all(|(a, b)| a == b)
}

#[inline(always)]
pub(super) fn hash(state: &[u64]) -> u64 {
    let fold = |value: u64, factor: u64| {
        let product = u128::from(value) * u128::from(factor);
        product as u64 ^ (product >> 64) as u64
    };
    let mixed = state.iter().fold(0x243f_6a88_85a3_08d3, |sum, word| fold(sum ^ word, 0x9e37_79b9_7f4a_7c15));
    fold(mixed, 0xd6e8_feb8_6659_fd93)
}
