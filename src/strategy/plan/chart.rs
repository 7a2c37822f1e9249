//! The model as a plain table, which is all that planning knows of it.

use crate::fsm::Mealy;

const RARE: f32 = 0.1;

/// A row of the chart. The start is 0.
pub type Place = u32;
/// A column of the chart: something that the tester can do, the same in every place.
pub type Action = u32;

/// What an action does in one place.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub next: Place,
    /// Equal numbers stand for answers that look the same.
    pub output: u32,
    /// How much a fault here matters, from 0 to 1.
    pub weight: f32,
    /// In inputs. It is infinite where the tester may not take the action.
    pub cost: f32,
}

/// The cells are kept field by field, so that a row can be worked on at once.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub width: usize,
    pub next: Vec<Place>,
    pub output: Vec<u32>,
    pub weight: Vec<f32>,
    pub cost: Vec<f32>,
    /// By its first weight. Pairs do not begin with such a cell, or it would not be rare.
    pub is_rare: Vec<bool>,
}

impl Chart {
    /// Takes the cells row by row.
    pub fn new(width: usize, cells: impl IntoIterator<Item = Cell>) -> Self {
        let mut chart = Self { width, ..Self::default() };
        for cell in cells {
            chart.next.push(cell.next);
            chart.output.push(cell.output);
            chart.weight.push(cell.weight);
            chart.cost.push(cell.cost);
            chart.is_rare.push(cell.weight < RARE);
        }
        chart
    }

    pub fn places(&self) -> usize {
        self.next.len() / self.width
    }

    #[inline]
    pub fn cell(&self, place: Place, action: Action) -> usize {
        place as usize * self.width + action as usize
    }

    #[inline]
    pub fn row(&self, place: Place) -> std::ops::Range<usize> {
        self.cell(place, 0)..self.cell(place + 1, 0)
    }

    pub fn is_open(&self, cell: usize) -> bool {
        self.cost[cell].is_finite()
    }

    /// Where a device that is at `suspect` goes when the tester takes `cell`, unless its answer gives it away.
    #[inline]
    pub fn follow(&self, cell: usize, action: Action, suspect: Place) -> Option<Place> {
        let other = self.cell(suspect, action);
        (self.output[other] == self.output[cell]).then(|| self.next[other])
    }

    pub fn machine(&self) -> Mealy {
        let mut machine = Mealy::new(self.width);
        while machine.states() < self.places() {
            machine.add_state();
        }
        for (cell, (&output, &next)) in self.output.iter().zip(&self.next).enumerate() {
            machine.set((cell / self.width) as Place, (cell % self.width) as Action, output, next);
        }
        machine
    }
}
