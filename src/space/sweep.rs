//! A breadth-first search on all cores, which keeps each state and two more bits.
//!
//! In each round the threads expand their shares of the next states and look the targets up, with nobody writing.
//! One then adds the new ones in order, so the numbering is that of a search on one thread.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::table::{hash, is_same};
use super::{Pace, Table};

/// So many look-ups have their memory fetched together.
const BATCH: usize = 256;
/// Each thread remembers this many words of the targets that it met last, since most come again soon.
const RECENT_WORDS: usize = 1 << 14;
/// A round of fewer states than this is not worth a thread.
const LEAST_SHARE: usize = 128;
/// A round is cut into so many shares for each thread, so that one that is held up keeps nobody waiting.
const SHARES_EACH: usize = 32;
/// What one pass costs by itself, in words of targets. It counts where the states form a chain.
const COST_OF_PASS: u64 = 64;

pub trait Expand: Send {
    type Finding: Send;

    fn expand(&mut self, state: &[u64], harvest: &mut Harvest<Self::Finding>);
}

/// A move that may take no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub from: u32,
    pub to: u32,
    pub pace: Pace,
}

/// What one thread finds in one round.
pub struct Harvest<F> {
    from: u32,
    moves: u64,
    /// The targets, with the source and the pace of each. The first `sifted` have been looked up.
    targets: Vec<u64>,
    sources: Vec<(u32, Pace)>,
    sifted: usize,
    findings: Vec<(usize, F)>,
}

pub struct Sweep {
    /// How many states, from the first on, have been expanded.
    pub expanded: usize,
    pub moves: u64,
    pub links: Vec<Link>,
    table: Table,
    width: usize,
    /// How many states are starts.
    starts: usize,
    /// The sources of states only rise. So each later state is a one, after a zero for each step that its source
    /// lies further on.
    lineage: Vec<u64>,
    last_source: usize,
    round_size: usize,
    /// For each thread, states by their hash. Each is in the table, or will be by the end of the round.
    recent: Vec<Vec<u64>>,
}

impl<F> Harvest<F> {
    #[inline]
    pub fn reach(&mut self, target: impl IntoIterator<Item = u64>, pace: Pace) {
        self.targets.extend(target);
        self.sources.push((self.from, pace));
    }

    /// It is of the state that is being expanded.
    pub fn report(&mut self, finding: F) {
        self.findings.push((self.from as usize, finding));
    }

    /// How many targets it holds, to [`Self::take_back`] those that come after.
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.sources.len()
    }

    pub(super) fn take_back(&mut self, count: usize, width: usize) {
        self.sources.truncate(count);
        self.targets.truncate(count * width);
    }

    /// Drops the targets that are known, unless their links are to be kept.
    #[inline(always)]
    fn sift(&mut self, table: &Table, recent: &mut [u64], width: usize) {
        self.moves += (self.sources.len() - self.sifted) as u64;
        let count = (recent.len() / width) as u64;
        self.retain(width, |target| {
            let kept = &mut recent[(((hash(target) >> 32) * count) >> 32) as usize * width..][..width];
            let is_new = !is_same(kept, target);
            kept.copy_from_slice(target);
            is_new
        });
        table.warm(&self.targets[self.sifted * width..], width);
        self.retain(width, |target| table.find(target).is_none());
        self.sifted = self.count();
    }

    /// Of the targets that are not yet sifted. It has no branch on `is_wanted`, which cannot be guessed.
    #[inline(always)]
    fn retain(&mut self, width: usize, mut is_wanted: impl FnMut(&[u64]) -> bool) {
        let (targets, sources, mut kept) = (&mut self.targets[..], &mut self.sources[..], self.sifted);
        for at in self.sifted..sources.len() {
            let is_kept = is_wanted(&targets[at * width..][..width]) | (sources[at].1 != Pace::TIMED);
            targets.copy_within(at * width..(at + 1) * width, kept * width);
            sources[kept] = sources[at];
            kept += usize::from(is_kept);
        }
        self.take_back(kept, width);
    }
}

impl Sweep {
    pub fn new(width: usize) -> Self {
        let (table, links, lineage) = (Table::new(width), Vec::new(), Vec::new());
        Self {
            expanded: 0,
            moves: 0,
            links,
            table,
            width,
            starts: 0,
            lineage,
            last_source: 0,
            round_size: 1,
            recent: Vec::new(),
        }
    }

    /// Only before the first round. Returns whether the state is new.
    pub fn add_start(&mut self, state: &[u64]) -> bool {
        let is_new = self.table.insert(state).1;
        self.starts = self.len();
        is_new
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    pub fn is_complete(&self) -> bool {
        self.expanded == self.len()
    }

    pub fn state(&self, index: usize) -> &[u64] {
        self.table.get(index)
    }

    pub fn bytes(&self) -> usize {
        // Finding a round among the links takes several times their own room.
        self.table.bytes() + size_of_val(&self.lineage[..]) + 8 * size_of_val(&self.links[..])
    }

    /// Expands states until about `effort` words of targets have come of them. Returns the findings in order.
    pub fn round<E: Expand>(&mut self, workers: &mut [E], effort: u64) -> Vec<(usize, E::Finding)> {
        let (mut findings, mut spent) = (Vec::new(), 0);
        while spent < effort && !self.is_complete() && findings.is_empty() {
            let (count, moves) = (self.round_size.min(self.len() - self.expanded), self.moves);
            let mut recent = std::mem::take(&mut self.recent);
            recent.resize_with(workers.len(), || self.state(0).repeat(RECENT_WORDS.div_ceil(self.width)));
            let harvests = self.gather(workers, &mut recent, count);
            self.recent = recent;
            for harvest in harvests {
                if self.width == 1 {
                    self.add(&harvest, 1)
                } else {
                    self.add(&harvest, self.width)
                }
                findings.extend(harvest.findings);
            }
            self.expanded += count;
            let cost = (self.moves - moves + count as u64) * self.width as u64;
            self.round_size = (count * 2).min((count as u64 * effort / cost) as usize).max(1);
            spent += 2 * cost + COST_OF_PASS;
        }
        findings
    }

    fn gather<E: Expand>(
        &self,
        workers: &mut [E],
        recent: &mut [Vec<u64>],
        count: usize,
    ) -> Vec<Harvest<E::Finding>> {
        let (end, next) = (self.expanded + count, AtomicUsize::new(self.expanded));
        let share = (count / (SHARES_EACH * workers.len())).max(LEAST_SHARE);
        let take = || Some(next.fetch_add(share, Ordering::Relaxed)).filter(|&start| start < end);
        let work = |(worker, recent): (&mut E, &mut Vec<u64>)| -> Vec<_> {
            std::iter::from_fn(take)
                .map(|start| self.harvest(worker, recent, start..end.min(start + share)))
                .collect()
        };
        let mut hands = workers.iter_mut().zip(recent).take(count.div_ceil(share));
        let own = hands.next().expect("there is a worker");
        if hands.len() == 0 {
            return work(own);
        }
        std::thread::scope(|scope| {
            let others: Vec<_> = hands.map(|hand| scope.spawn(|| work(hand))).collect();
            let mut all = work(own);
            all.extend(
                others.into_iter().flat_map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic))),
            );
            all.sort_by_key(|harvest| harvest.from);
            all
        })
    }

    fn harvest<E: Expand>(
        &self,
        worker: &mut E,
        recent: &mut [u64],
        states: std::ops::Range<usize>,
    ) -> Harvest<E::Finding> {
        let (targets, sources, findings) = (Vec::new(), Vec::new(), Vec::new());
        let mut harvest = Harvest { from: 0, moves: 0, targets, sources, sifted: 0, findings };
        for index in states.clone() {
            harvest.from = index as u32;
            worker.expand(self.table.get(index), &mut harvest);
            if harvest.count() >= harvest.sifted + BATCH || index + 1 == states.end {
                // Most states are one word, for which the loops over words fall away.
                if self.width == 1 {
                    harvest.sift(&self.table, recent, 1)
                } else {
                    harvest.sift(&self.table, recent, self.width)
                }
            }
        }
        harvest
    }

    #[inline(always)]
    fn add<F>(&mut self, harvest: &Harvest<F>, width: usize) {
        self.moves += harvest.moves;
        for (targets, sources) in harvest.targets.chunks(BATCH * width).zip(harvest.sources.chunks(BATCH)) {
            self.table.warm(targets, width);
            for (target, &(from, pace)) in targets.chunks_exact(width).zip(sources) {
                let (to, is_new) = self.table.insert(target);
                if is_new {
                    let bit = to - self.starts + from as usize;
                    self.lineage.resize(bit / 64 + 1, 0);
                    self.lineage[bit / 64] |= 1 << (bit % 64);
                    self.last_source = from as usize;
                }
                self.links.extend((pace != Pace::TIMED).then_some(Link { from, to: to as u32, pace }));
            }
        }
    }

    /// A shortest path from a start, both ends included.
    pub fn path_to(&self, to: usize) -> Vec<usize> {
        let (mut path, mut state, mut source) = (vec![to], self.len(), self.last_source);
        while path[path.len() - 1] >= self.starts {
            let bit = state - 1 - self.starts + source;
            if self.lineage[bit / 64] >> (bit % 64) & 1 == 0 {
                source -= 1;
                continue;
            }
            state -= 1;
            path.extend((state == path[path.len() - 1]).then_some(source));
        }
        path.reverse();
        path
    }
}
