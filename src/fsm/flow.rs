//! A flow of least cost, in a network whose arcs have no limit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

const UNLIMITED: u64 = u64::MAX / 2;

struct Arc {
    to: usize,
    cost: i64,
    room: u64,
}

/// Arcs come in pairs. The second of each goes back, and its room is the flow of the first.
pub struct Network {
    arcs: Vec<Arc>,
    leaving: Vec<Vec<usize>>,
    /// What each node has to send, or if negative to receive.
    pub surplus: Vec<i64>,
    potentials: Vec<i64>,
}

impl Network {
    pub fn new(nodes: usize) -> Self {
        let (surplus, potentials) = (vec![0; nodes], vec![0; nodes]);
        Self { arcs: Vec::new(), leaving: vec![Vec::new(); nodes], surplus, potentials }
    }

    pub fn add_arc(&mut self, from: usize, to: usize, cost: u32) -> usize {
        for (from, to, cost, room) in [(from, to, cost.into(), UNLIMITED), (to, from, -i64::from(cost), 0)] {
            self.leaving[from].push(self.arcs.len());
            self.arcs.push(Arc { to, cost, room });
        }
        self.arcs.len() - 2
    }

    pub fn flow(&self, arc: usize) -> u64 {
        self.arcs[arc + 1].room
    }

    /// Sends every surplus where it is missing, or gives a node that cannot get rid of its own.
    pub fn balance(&mut self) -> Result<(), usize> {
        while let Some(stuck) = self.surplus.iter().position(|&surplus| surplus > 0) {
            if !self.reprice() {
                return Err(stuck);
            }
            while self.send_along_free_arcs() {}
        }
        Ok(())
    }

    /// Raises the potentials by the distances from the surplus, which makes all shortest paths free. Returns whether
    /// one of them ends where something is missing.
    fn reprice(&mut self) -> bool {
        let mut distances = vec![None; self.surplus.len()];
        let sources = (0..self.surplus.len()).filter(|&node| self.surplus[node] > 0);
        let (mut open, mut farthest): (BinaryHeap<_>, _) =
            (sources.map(|node| Reverse((0, node))).collect(), 0);
        while let Some(Reverse((distance, node))) = open.pop() {
            if distances[node].is_none() {
                (distances[node], farthest) = (Some(distance), distance);
                let arcs = self.leaving[node].iter().map(|&arc| &self.arcs[arc]);
                let usable = arcs.filter(|arc| arc.room > 0 && distances[arc.to].is_none());
                open.extend(usable.map(|arc| Reverse((distance + self.price(node, arc), arc.to))));
            }
        }
        self.potentials
            .iter_mut()
            .zip(&distances)
            .for_each(|(it, distance)| *it += distance.unwrap_or(farthest));
        distances.iter().zip(&self.surplus).any(|(distance, &surplus)| distance.is_some() && surplus < 0)
    }

    fn price(&self, from: usize, arc: &Arc) -> i64 {
        arc.cost + self.potentials[from] - self.potentials[arc.to]
    }

    /// One round of depth-first searches, which gives up on each arc once. Returns whether it sent anything.
    fn send_along_free_arcs(&mut self) -> bool {
        let (mut tried, mut is_on_path) = (vec![0; self.surplus.len()], vec![false; self.surplus.len()]);
        let mut has_sent = false;
        for source in 0..self.surplus.len() {
            let mut path: Vec<usize> = Vec::new();
            while self.surplus[source] > 0 {
                let node = path.last().map_or(source, |&arc| self.arcs[arc].to);
                is_on_path[node] = true;
                if self.surplus[node] < 0 {
                    self.send(source, &path, node);
                    path.drain(..).for_each(|arc| is_on_path[self.arcs[arc].to] = false);
                    has_sent = true;
                } else if let Some(&index) = self.leaving[node].get(tried[node]) {
                    let arc = &self.arcs[index];
                    match arc.room > 0 && self.price(node, arc) == 0 && !is_on_path[arc.to] {
                        true => path.push(index),
                        false => tried[node] += 1,
                    }
                } else {
                    is_on_path[node] = false;
                    let Some(arc) = path.pop() else { break };
                    tried[self.arcs[arc ^ 1].to] += 1;
                }
            }
            is_on_path[source] = false;
        }
        has_sent
    }

    fn send(&mut self, source: usize, path: &[usize], sink: usize) {
        let wanted = self.surplus[source].min(-self.surplus[sink]) as u64;
        let amount = path.iter().map(|&arc| self.arcs[arc].room).fold(wanted, u64::min);
        for &arc in path {
            self.arcs[arc].room -= amount;
            self.arcs[arc ^ 1].room += amount;
        }
        self.surplus[source] -= amount as i64;
        self.surplus[sink] += amount as i64;
    }
}
