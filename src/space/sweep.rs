//! A breadth-first search on all cores, which keeps each state and two more bits.
//!
//! In each round the threads expand their shares of the next states and look the targets up, with nobody writing.
//! One then adds the new ones in order, so the numbering is that of a search on one thread.

use super::{Pace, Table};

/// So many look-ups have their memory fetched together.
const BATCH: usize = 128;
/// A round of fewer states than this is not worth a thread.
const LEAST_SHARE: usize = 16;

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
    fn sift(&mut self, table: &Table, width: usize) {
        table.warm(&self.targets[self.sifted * width..]);
        self.moves += (self.sources.len() - self.sifted) as u64;
        for at in self.sifted..self.sources.len() {
            let ((from, pace), target) = (self.sources[at], &self.targets[at * width..][..width]);
            if pace != Pace::Timed || table.find(target).is_none() {
                (0..width).for_each(|word| {
                    self.targets[self.sifted * width + word] = self.targets[at * width + word]
                });
                self.sources[self.sifted] = (from, pace);
                self.sifted += 1;
            }
        }
        self.take_back(self.sifted, width);
    }
}

impl Sweep {
    pub fn new(width: usize) -> Self {
        let (table, links, lineage) = (Table::new(width), Vec::new(), Vec::new());
        Self { expanded: 0, moves: 0, links, table, width, starts: 0, lineage, last_source: 0, round_size: 1 }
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
            for harvest in self.gather(workers, count) {
                self.add(&harvest);
                findings.extend(harvest.findings);
            }
            self.expanded += count;
            let cost = (self.moves - moves + count as u64) * self.width as u64;
            self.round_size = (count * 2).min((count as u64 * effort / cost) as usize).max(1);
            spent += 2 * cost;
        }
        findings
    }

    fn gather<E: Expand>(&self, workers: &mut [E], count: usize) -> Vec<Harvest<E::Finding>> {
        let threads = workers.len().min(count.div_ceil(LEAST_SHARE));
        let share =
            |at: usize| self.expanded + count * at / threads..self.expanded + count * (at + 1) / threads;
        let (own, others) = workers[..threads].split_first_mut().expect("there is a worker");
        if others.is_empty() {
            return vec![self.harvest(own, share(0))];
        }
        std::thread::scope(|scope| {
            let spawn = |(worker, at)| scope.spawn(move || self.harvest::<E>(worker, share(at)));
            let threads: Vec<_> = others.iter_mut().zip(1..).map(spawn).collect();
            let join = |it: std::thread::ScopedJoinHandle<'_, _>| {
                it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            std::iter::once(self.harvest(own, share(0))).chain(threads.into_iter().map(join)).collect()
        })
    }

    fn harvest<E: Expand>(&self, worker: &mut E, states: std::ops::Range<usize>) -> Harvest<E::Finding> {
        let (targets, sources, findings) = (Vec::new(), Vec::new(), Vec::new());
        let mut harvest = Harvest { from: 0, moves: 0, targets, sources, sifted: 0, findings };
        for index in states.clone() {
            harvest.from = index as u32;
            worker.expand(self.table.get(index), &mut harvest);
            if harvest.count() >= harvest.sifted + BATCH || index + 1 == states.end {
                // Most states are one word, for which the loops over words fall away.
                if self.width == 1 {
                    harvest.sift(&self.table, 1)
                } else {
                    harvest.sift(&self.table, self.width)
                }
            }
        }
        harvest
    }

    fn add<F>(&mut self, harvest: &Harvest<F>) {
        self.moves += harvest.moves;
        for (targets, sources) in
            harvest.targets.chunks(BATCH * self.width).zip(harvest.sources.chunks(BATCH))
        {
            self.table.warm(targets);
            for (target, &(from, pace)) in targets.chunks_exact(self.width).zip(sources) {
                let (to, is_new) = self.table.insert(target);
                if is_new {
                    let bit = to - self.starts + from as usize;
                    self.lineage.resize(bit / 64 + 1, 0);
                    self.lineage[bit / 64] |= 1 << (bit % 64);
                    self.last_source = from as usize;
                }
                self.links.extend((pace != Pace::Timed).then_some(Link { from, to: to as u32, pace }));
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
