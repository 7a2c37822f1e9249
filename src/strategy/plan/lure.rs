//! For each place, the best that can be gained from it, counted less for every step of the way there.

use std::collections::BinaryHeap;

use super::chart::{Chart, Place};

pub struct Lure {
    /// For each place, those that lead to it, with what is left of a gain after that step.
    ways_in: Vec<Vec<(Place, f64)>>,
    pub of: Vec<f64>,
    /// The work of one update.
    pub size: usize,
    /// The bits of positive numbers are in the same order as they are.
    queue: BinaryHeap<(u64, Place)>,
}

impl Lure {
    pub fn new(chart: &Chart, discounts: &[f32]) -> Self {
        let mut ways_in = vec![Vec::new(); chart.places()];
        for (cell, &discount) in discounts.iter().enumerate() {
            let (from, ways) = ((cell / chart.width) as Place, &mut ways_in[chart.next[cell] as usize]);
            match ways.last_mut() {
                _ if discount == 0.0 || from == chart.next[cell] => {}
                Some((last, best)) if *last == from => *best = f64::max(*best, discount.into()),
                _ => ways.push((from, discount.into())),
            }
        }
        let size = ways_in.iter().map(|ways| ways.len() + 8).sum();
        Self { ways_in, size, of: vec![0.0; chart.places()], queue: BinaryHeap::new() }
    }

    pub fn update(&mut self, gains: &[f32]) {
        self.of.iter_mut().zip(gains).for_each(|(lure, &gain)| *lure = gain.into());
        self.queue
            .extend(self.of.iter().zip(0..).filter(|(it, _)| **it > 0.0).map(|(it, at)| (it.to_bits(), at)));
        while let Some((bits, place)) = self.queue.pop() {
            let lure = f64::from_bits(bits);
            if lure < self.of[place as usize] {
                continue;
            }
            for &(from, discount) in &self.ways_in[place as usize] {
                if lure * discount > self.of[from as usize] {
                    self.of[from as usize] = lure * discount;
                    self.queue.push(((lure * discount).to_bits(), from));
                }
            }
        }
    }
}
