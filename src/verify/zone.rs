//! Bounds on the differences between a few instants: a difference-bound matrix, always closed.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::model::TimerId;
use crate::time::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Point {
    /// The last thing that happened.
    Now,
    /// What happens next.
    Next,
    /// The arrival of the running handler's trigger.
    Trigger,
    /// What its deadlines count from.
    Base,
    /// The latest end of a handler that emitted nothing.
    Due,
    /// The expiry of a machine's timer, and of an observer's.
    Timer(TimerId),
    Watch(TimerId),
}

/// Twice the most that a difference can be, and one more if it can be just that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bound(i64);

impl Bound {
    const NONE: Self = Self(i64::MAX);
    const ZERO: Self = Self(1);

    pub fn new(most: Nanos, is_strict: bool) -> Self {
        Self(most.0.saturating_mul(2) + i64::from(!is_strict))
    }

    /// A strict bound is kept by `margin`.
    pub fn most(self, margin: Nanos) -> Nanos {
        Nanos(self.0 >> 1) - margin * (!self.0 & 1)
    }

    fn plus(self, other: Self) -> Self {
        if self == Self::NONE || other == Self::NONE {
            return Self::NONE;
        }
        Self((self.0 & !1).saturating_add(other.0 & !1) | self.0 & other.0 & 1)
    }
}

/// Everything that was required of each instant, also of those that the zone has since forgotten.
#[derive(Clone, Debug, Default)]
pub struct Diary {
    /// The number of each point's instant.
    numbers: Vec<u32>,
    pub count: u32,
    /// The first instant less the second keeps the bound.
    pub bounds: Vec<(u32, u32, Bound)>,
}

#[derive(Clone, Debug, Default)]
pub struct Zone {
    /// In order.
    points: SmallVec<[Point; 6]>,
    /// The row's point less the column's.
    bounds: Vec<Bound>,
    pub diary: Option<Box<Diary>>,
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.points == other.points && self.bounds == other.bounds
    }
}

impl Eq for Zone {}

impl Hash for Zone {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.points, &self.bounds).hash(hasher);
    }
}

impl Zone {
    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.points.iter().copied()
    }

    pub fn has(&self, point: Point) -> bool {
        self.points.contains(&point)
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.bounds[..])
    }

    /// The number of a point's instant in the diary.
    pub fn number(&self, point: Point) -> Option<u32> {
        Some(self.diary.as_ref()?.numbers[self.place(point)])
    }

    fn place(&self, point: Point) -> usize {
        self.points.binary_search(&point).expect("a point is added before it is used")
    }

    fn at(&self, row: usize, column: usize) -> Bound {
        self.bounds[row * self.points.len() + column]
    }

    /// Makes `point` a new instant of which nothing is known.
    pub fn add(&mut self, point: Point) {
        self.put(point, None);
    }

    /// Makes `point` the same instant as `other`.
    pub fn alias(&mut self, point: Point, other: Point) {
        self.put(point, Some(other));
    }

    fn put(&mut self, point: Point, like: Option<Point>) {
        self.remove(point);
        let (at, like) = (self.points.partition_point(|it| *it < point), like.map(|it| self.place(it)));
        let old = |place: usize| if place == at { like } else { Some(place - usize::from(place > at)) };
        let bound = |row, column| match (old(row), old(column)) {
            (Some(row), Some(column)) => self.at(row, column),
            _ if row == column => Bound::ZERO,
            _ => Bound::NONE,
        };
        self.bounds = square(self.points.len() + 1, bound);
        self.points.insert(at, point);
        if let Some(diary) = &mut self.diary {
            diary.numbers.insert(at, like.map_or(diary.count, |like| diary.numbers[like]));
            diary.count += u32::from(like.is_none());
        }
    }

    pub fn remove(&mut self, point: Point) {
        let Ok(at) = self.points.binary_search(&point) else { return };
        let (size, mut index) = (self.points.len(), 0..);
        self.bounds.retain(|_| index.next().is_some_and(|it| it / size != at && it % size != at));
        self.points.remove(at);
        self.diary.iter_mut().for_each(|diary| _ = diary.numbers.remove(at));
    }

    /// Requires `first - second` to keep the bound, and returns whether it can.
    #[must_use]
    pub fn require(&mut self, first: Point, second: Point, bound: Bound) -> bool {
        let (first, second, size) = (self.place(first), self.place(second), self.points.len());
        if let Some(diary) = &mut self.diary {
            diary.bounds.push((diary.numbers[first], diary.numbers[second], bound));
        }
        if bound.plus(self.at(second, first)) < Bound::ZERO {
            return false;
        }
        if bound < self.at(first, second) {
            (0..size).for_each(|row| self.relax(row, self.at(row, first).plus(bound), second));
        }
        true
    }

    /// Tightens a row by way of another, which it lies at most `lead` after.
    fn relax(&mut self, row: usize, lead: Bound, by_way_of: usize) {
        let size = self.points.len();
        for column in (0..size).filter(|_| lead != Bound::NONE) {
            self.bounds[row * size + column] =
                self.at(row, column).min(lead.plus(self.at(by_way_of, column)));
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.points == other.points && self.bounds.iter().zip(&other.bounds).all(|(own, other)| own >= other)
    }

    /// Forgets how far a point lies in the past, beyond `horizon`. That leaves finitely many zones.
    pub fn extrapolate(&mut self, horizon: Nanos) {
        let (now, size) = (self.place(Point::Now), self.points.len());
        let (above, below) = (Bound::new(horizon, false), Bound::new(-horizon, true));
        if (0..size).all(|column| self.at(now, column) <= above) {
            return;
        }
        self.bounds = square(size, |row, column| match self.at(row, column) {
            bound if bound > above && self.at(now, column) > above => Bound::NONE,
            bound if bound < below && self.at(row, now) < below => below,
            bound => bound,
        });
        for middle in 0..size {
            (0..size).for_each(|row| self.relax(row, self.at(row, middle), middle));
        }
    }
}

fn square(size: usize, bound: impl Fn(usize, usize) -> Bound) -> Vec<Bound> {
    (0..size * size).map(|at| bound(at / size, at % size)).collect()
}
