//! What has come of a run's observers and covers, apart from violations.

use crate::model::Model;
use crate::monitor::Tasks;
use crate::steer::{Goal, Listing, Routes};

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// For each property, how often it seemed violated in a session that could not be judged.
    pub doubted: Vec<u64>,
    /// Those that were asked for.
    pub purposes: Vec<Pursued>,
    pub covers: Vec<(usize, Listing)>,
    /// It is filled in when the run ends.
    pub tasks: Tasks,
}

#[derive(Clone, Debug, Default)]
pub struct Pursued {
    /// Among the model's purposes.
    pub index: usize,
    pub listing: Listing,
    pub has_route: bool,
    pub tries: u64,
    /// In how many sessions it came to each end.
    pub accepted: u64,
    pub refused: u64,
}

impl Findings {
    pub(super) fn new(model: &Model) -> Self {
        Self { doubted: vec![0; model.directives.properties.len()], ..Self::default() }
    }

    pub(super) fn expect(&mut self, routes: &Routes) {
        let (wishes, mut listings) = (&routes.wishes, routes.listings.iter().copied());
        let pursued = wishes.purposes.iter().zip(&mut listings).map(|(&index, listing)| {
            let has_route = routes.all.iter().any(|it| routes.quests[it.quest].goal == Goal::Purpose(index));
            Pursued { index, listing, has_route, ..Pursued::default() }
        });
        self.purposes = pursued.collect();
        self.covers = wishes.covers.iter().copied().zip(listings).collect();
    }

    pub fn purpose(&self, index: usize) -> Option<&Pursued> {
        self.purposes.iter().find(|it| it.index == index)
    }

    pub(super) fn count_try(&mut self, goal: Goal) {
        self.purposes.iter_mut().filter(|it| goal == Goal::Purpose(it.index)).for_each(|it| it.tries += 1);
    }

    pub(super) fn absorb(&mut self, later: &Self) {
        self.doubted.iter_mut().zip(&later.doubted).for_each(|(sum, it)| *sum += it);
        for (sum, it) in self.purposes.iter_mut().zip(&later.purposes) {
            (sum.tries, sum.accepted, sum.refused) =
                (sum.tries + it.tries, sum.accepted + it.accepted, sum.refused + it.refused);
        }
        self.purposes.extend(later.purposes.iter().skip(self.purposes.len()).cloned());
        self.covers.clone_from(&later.covers);
        self.tasks.absorb(&later.tasks);
    }
}
