//! The ways from the start of a session to all that a run steers toward, found before the run.

use super::{Budget, Chart, Goal, Key, Plan, Quest, Search, VIOLATION};
use crate::explorer::Graph;
use crate::model::{Model, OutcomeId, Value, did_you_mean};
use crate::monitor::Tasks;

/// Every run pays for the first, and only one that asks for a purpose or a cover pays for the second.
const USUAL: Budget = Budget { since_last_find: 30_000, in_all: 100_000, finds: 1024 };
const AMPLE: Budget = Budget { since_last_find: 400_000, in_all: 4_000_000, finds: Tasks::MOST };

/// The purposes and covers that a run is asked for, as indices among the model's.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub purposes: Vec<usize>,
    pub covers: Vec<usize>,
}

/// How much is known of what can be reached, of a purpose or a cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    /// All that can be reached has been found.
    Complete,
    #[default]
    Partial,
    /// There is more than can be listed.
    Endless,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub quest: usize,
    find: usize,
}

#[derive(Debug, Default)]
pub struct Routes {
    pub wishes: Wishes,
    /// For each wish: the purposes, then the covers.
    pub listings: Vec<Listing>,
    pub quests: Vec<Quest>,
    /// One for each quest.
    charts: Vec<Chart>,
    /// In the order in which to try them.
    pub all: Vec<Route>,
    /// To an output of any kind.
    pub answer: Option<Route>,
    pub tasks: Tasks,
}

impl Wishes {
    pub fn named(model: &Model, purposes: &[String], covers: &[String]) -> Result<Self, String> {
        let all = &model.directives;
        Ok(Self {
            purposes: indices("purpose", purposes, all.purposes.iter().map(|it| it.name.as_str()).collect())?,
            covers: indices("cover", covers, all.covers.iter().map(|it| it.name.as_str()).collect())?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.purposes.is_empty() && self.covers.is_empty()
    }
}

fn indices(kind: &str, wanted: &[String], known: Vec<&str>) -> Result<Vec<usize>, String> {
    let mut all = Vec::new();
    for name in wanted {
        let at = known.iter().position(|it| it == name).ok_or_else(|| {
            let listed =
                format!("it has {}", if known.is_empty() { "none".to_owned() } else { known.join(", ") });
            let help = did_you_mean(name, known.iter().copied()).unwrap_or(listed);
            format!("the model has no `{kind} {}`; {help}", name.escape_debug())
        })?;
        all.extend((!all.contains(&at)).then_some(at));
    }
    Ok(all)
}

impl Routes {
    /// Without wishes the routes lead to the violations of the properties, and to their brinks.
    pub fn new(graph: &Graph, wishes: Wishes) -> Self {
        let (mut routes, directives) =
            (Self { wishes: wishes.clone(), ..Self::default() }, &graph.model.directives);
        for property in (0..directives.properties.len()).filter(|_| wishes.is_empty()) {
            routes.search(graph, Quest::new(graph, Goal::Violation(property), false), USUAL, &|_| true);
        }
        let mut all = std::mem::take(&mut routes.all);
        all.sort_by_key(|&route| routes.key(route)[0] != VIOLATION);
        routes.all = all;
        for &purpose in &wishes.purposes {
            routes.fulfil(graph, Goal::Purpose(purpose), 1);
        }
        for &cover in &wishes.covers {
            routes.fulfil(graph, Goal::Cover(cover), directives.covers[cover].valuations());
        }
        let count = routes.all.len();
        routes.search(graph, Quest::new(graph, Goal::Answer, true), Budget { finds: 1, ..USUAL }, &|_| true);
        routes.answer = routes.all.drain(count..).next();
        routes
    }

    /// A way that violates no property is preferred. There can be no more than `most` finds.
    fn fulfil(&mut self, graph: &Graph, goal: Goal, most: Value) {
        let (first, mut listing) = (self.all.len(), Listing::Partial);
        for avoids_violations in [true, false] {
            let known: foldhash::HashSet<Key> =
                self.all[first..].iter().map(|&it| self.key(it).clone()).collect();
            let budget = Budget { finds: most.min(Tasks::MOST as Value) as usize - known.len(), ..AMPLE };
            let quest = Quest::new(graph, goal, avoids_violations);
            let chart = self.search(graph, quest, budget, &|key| !known.contains(key));
            let count = known.len() + chart.finds.len();
            listing = match chart {
                _ if count as Value == most => Listing::Complete,
                _ if count == Tasks::MOST || chart.is_sampled => Listing::Endless,
                Chart { is_exhaustive: true, has_avoided: false, .. } => Listing::Complete,
                _ => Listing::Partial,
            };
            if listing != Listing::Partial || graph.model.directives.properties.is_empty() {
                break;
            }
        }
        self.listings.push(listing);
        if let Goal::Cover(cover) = goal {
            for route in &self.all[first..] {
                self.tasks.intern(cover, &self.charts[route.quest].finds[route.find].0);
            }
            // The way to a far task passes near ones.
            self.all[first..].reverse();
        }
    }

    fn search(
        &mut self,
        graph: &Graph,
        quest: Quest,
        budget: Budget,
        is_wanted: &dyn Fn(&[Value]) -> bool,
    ) -> &Chart {
        let chart = Search::new(graph, &quest, budget, is_wanted).of_new_session();
        self.all.extend((0..chart.finds.len()).map(|find| Route { quest: self.quests.len(), find }));
        self.quests.push(quest);
        self.charts.push(chart);
        &self.charts[self.charts.len() - 1]
    }

    pub fn key(&self, route: Route) -> &Key {
        &self.charts[route.quest].finds[route.find].0
    }

    pub fn plan(&self, route: Route) -> Plan {
        self.charts[route.quest].plan(route.find)
    }
}

/// Those of `outcomes` to which a way is found that keeps out of all that is forbidden.
pub fn outcomes_outside_forbidden(graph: &Graph, mut outcomes: Vec<OutcomeId>) -> Vec<OutcomeId> {
    if !graph.model.directives.forbidden.is_empty() && !outcomes.is_empty() {
        let (quest, budget) =
            (Quest::new(graph, Goal::Outcomes, false), Budget { finds: outcomes.len(), ..USUAL });
        let is_wanted = |key: &[Value]| outcomes.contains(&OutcomeId(key[0] as u32));
        let chart = Search::new(graph, &quest, budget, &is_wanted).of_new_session();
        outcomes.retain(|it| chart.finds.iter().any(|(key, _)| key[0] == it.0.into()));
    }
    outcomes
}
