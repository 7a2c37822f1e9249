//! A survey laid out as a chart, with what it takes to play each cell on a real session.

use foldhash::HashMap;

use super::Menus;
use super::plan::{Action, Cell, Chart, Place, leads_home};
use super::survey::{Deed, Move, Survey};
use super::trial::{Situation, digest_of};
use crate::explorer::Graph;
use crate::judge::Config;
use crate::model::{Reg, TagId};
use crate::time::Nanos;

const MOST_CELLS: usize = 1 << 21;
/// A wait costs an input for each such time that it lasts, up to a limit.
const TIME_OF_AN_INPUT: Nanos = Nanos::millis(10);
const DEAREST_WAIT: f32 = 12.0;

pub struct Atlas {
    /// Its last action is the restart, which is closed.
    pub chart: Chart,
    /// By cell.
    pub moves: Vec<Option<Move>>,
    /// The cells that run the same statements, and so are likely to share their faults; and for each cell, its kin.
    pub kins: Vec<Vec<u32>>,
    pub kin_of: Vec<u32>,
    /// By place.
    pub leads_home: Vec<bool>,
    pub is_exact: bool,
    /// Whether some moves are meant to be rarer than others.
    pub is_weighted: bool,
    tracked: Vec<Reg>,
    places: HashMap<u64, Place>,
}

impl Atlas {
    /// `None` if the model offers no choice, or is too large to plan in.
    pub fn new(graph: &Graph, menus: &Menus) -> Option<Self> {
        let Survey { tracked, places, moves: rows, is_exact } = Survey::new(graph, menus);
        let columns = columns(&rows);
        let width = columns.len() + 1;
        if rows.len() * width > MOST_CELLS || rows.len() * columns.len() < 2 {
            return None;
        }
        let mut moves = vec![None; rows.len() * width];
        for (row, cells) in rows.iter().zip(moves.chunks_mut(width)) {
            numbered(row)
                .for_each(|(column, it)| cells[columns.partition_point(|other| *other < column)] = Some(*it));
        }
        let heaviest = rows.iter().flatten().map(|it| it.weight).fold(f64::MIN_POSITIVE, f64::max);
        let cells = moves
            .chunks(width)
            .zip(0..)
            .flat_map(|(row, place)| cells(graph, row, place, &columns, heaviest));
        let chart = Chart::new(width, cells);
        let (kins, kin_of) = kins(graph, &moves);
        Some(Self {
            leads_home: leads_home(&chart),
            is_weighted: chart.weight.iter().any(|&weight| 0.0 < weight && weight < 1.0),
            chart,
            moves,
            kins,
            kin_of,
            is_exact,
            tracked,
            places,
        })
    }

    pub fn restart(&self) -> Action {
        self.chart.width as Action - 1
    }

    #[inline]
    pub fn place_of(&self, graph: &Graph, config: &Config) -> Option<Place> {
        self.places.get(&digest_of(graph, config, &self.tracked)).copied()
    }

    pub fn place_after(&self, graph: &Graph, situation: &Situation) -> Option<Place> {
        self.places.get(&situation.digest(graph, &self.tracked)).copied()
    }

    /// Whether the deed of this cell can also go another way.
    pub fn has_rival(&self, cell: usize) -> bool {
        let deed = |cell: usize| self.moves.get(cell).copied().flatten().map(|it| (it.deed, it.transition));
        deed(cell) == deed(cell + 1) || deed(cell) == deed(cell.wrapping_sub(1))
    }
}

/// The ways that one deed can go in a place are numbered, and each is an action of its own.
fn numbered(row: &[Move]) -> impl Iterator<Item = ((Deed, usize), &Move)> {
    row.chunk_by(|a, b| a.deed == b.deed)
        .flat_map(|ways| ways.iter().enumerate().map(|(way, it)| ((it.deed, way), it)))
}

fn columns(rows: &[Vec<Move>]) -> Vec<(Deed, usize)> {
    let all: foldhash::HashSet<_> =
        rows.iter().flat_map(|row| numbered(row).map(|(column, _)| column)).collect();
    let mut columns: Vec<_> = all.into_iter().collect();
    columns.sort_unstable();
    columns
}

fn cells(
    graph: &Graph,
    row: &[Option<Move>],
    place: Place,
    columns: &[(Deed, usize)],
    heaviest: f64,
) -> Vec<Cell> {
    let can_send = row.iter().flatten().any(|it| matches!(it.deed, Deed::Send(..)));
    let closed = |next, output| Cell { next, output, weight: 0.0, cost: f32::INFINITY };
    let open = |it: &Move| {
        let (weight, cost) = match it.deed {
            Deed::Send(..) => (it.weight / heaviest, 1.0),
            // Such a timer only stands for an output that is on its way.
            Deed::Await(timer) if graph.model.machine.timers[timer.index()].is_window => (1.0, 1.0),
            _ if !can_send => (1.0, 1.0),
            _ => (
                graph.model.weight(TagId::WAIT) / heaviest,
                (1.0 + (it.length.0 / TIME_OF_AN_INPUT.0) as f32).min(DEAREST_WAIT),
            ),
        };
        let cell = closed(it.next, it.answer.outputs as u32);
        if weight > 0.0 { Cell { weight: weight.clamp(1e-6, 1.0) as f32, cost, ..cell } } else { cell }
    };
    // Where an action is not offered, a device would take the deed's first way, or else ignore it.
    let cell = |(at, (_, way)): (usize, &(Deed, usize))| match (&row[at], &row[at - way]) {
        (Some(it), _) => open(it),
        (None, Some(first)) => closed(first.next, first.answer.outputs as u32),
        (None, None) => closed(place, 0),
    };
    columns.iter().enumerate().map(cell).chain([closed(0, 0)]).collect()
}

fn kins(graph: &Graph, moves: &[Option<Move>]) -> (Vec<Vec<u32>>, Vec<u32>) {
    let (mut numbers, mut kins) = (HashMap::default(), Vec::<Vec<u32>>::new());
    let mut kin_of = vec![u32::MAX; moves.len()];
    // Without data, each handler is one cell.
    let has_data = !graph.model.machine.variables.is_empty()
        || graph.model.inputs.iter().any(|it| !it.scalars.is_empty());
    for (cell, it) in moves.iter().enumerate().filter(|_| has_data) {
        let Some(Move { transition: Some(handler), answer, .. }) = it else { continue };
        let handler = graph.model.transition(*handler);
        kin_of[cell] = *numbers.entry((handler.span, handler.trigger, answer.shape)).or_insert_with(|| {
            kins.push(Vec::new());
            kins.len() as u32 - 1
        });
        kins[kin_of[cell] as usize].push(cell as u32);
    }
    (kins, kin_of)
}
