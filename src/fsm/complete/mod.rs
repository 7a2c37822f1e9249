//! Small suites that are complete for a number of extra states.
//!
//! Let the minimal model have n states and the device at most n + K. The access words lead the device to n states,
//! the *basis*, and the first tests show that these differ. A node is *identified* once the tests tell it from all
//! states of the basis but its own. To *verify* a transition from s to t, take the two sides: the node after it,
//! and t of the basis. Behind both, identify the node after each word of up to K inputs, and tell it from the nodes
//! before it that have another state in the model.
//!
//! If the sides then differed, their shortest separating word would be longer than K, and would lead through K + 1
//! pairs of differing nodes, each pair with another distance. Among the nodes of one state of the model, r distances
//! need r + 1 states of the device, since distance is an ultrametric. That makes K + 1 extra states. So a device
//! that passes takes the transition as the model does, and later tests may use it like an access word. This is the
//! convergence of the SPY family of methods. When all transitions are verified, the device conforms.
//!
//! `proof` does just this, on the `facts` of a `draft`. The other modules only make it cheap: they choose the order
//! of the transitions, the identifying words, and the open test that each word continues.

mod agenda;
mod draft;
mod facts;
mod place;
mod planner;
mod proof;
mod ride;
mod rivals;
mod roads;
mod search;
mod wish;

use fastrand::Rng;

use self::proof::Proof;
use super::{Access, Input, Mealy, Separators, SplittingTree, State, Traversal, Word};

/// Work is counted in steps of a rival state, so that a seed gives the same suite however busy the computer is.
const WORK_A_NODE: f64 = 40_000.0;
const MOST_WORK: f64 = 100e6;
/// What writing a suite takes for each of its inputs, beside the searches.
const WORK_AN_INPUT: u64 = 30;
/// The facts take about one node for each input of the plain suite, divided by the number of inputs.
const MOST_FACTS: f64 = 30e6;

/// A minimal machine whose states are all separable, and how hard to try.
pub struct Convergence<'a> {
    machine: &'a Mealy,
    separators: &'a Separators,
    extra_states: usize,
    /// About how many nodes have to be identified.
    nodes: f64,
    plain_size: f64,
    /// The share of the usual time to spend on making the suite small.
    pub effort: f64,
}

/// What one attempt works from.
struct Setting<'a> {
    machine: &'a Mealy,
    separators: &'a Separators,
    access: Access,
    extra_states: usize,
    style: Style,
}

/// The guesses that suit one machine better than another. Each attempt draws its own.
#[derive(Clone, Copy)]
struct Style {
    /// How likely it is that a test has to come back to where a word began.
    homing: f32,
    /// The share of a fact's cost that no later word wins back.
    cost_of_fact: f32,
    /// How far a word is trusted to serve a later transition as well.
    trust: f32,
}

impl Setting<'_> {
    fn depth(&self, state: State) -> usize {
        self.access.depth(state).expect("the machine is minimal")
    }
}

impl Style {
    const USUAL: Self = Self { homing: 0.5, cost_of_fact: 0.5, trust: 0.6 };

    fn random(rng: &mut Rng) -> Self {
        Self {
            homing: 0.2 + 0.7 * rng.f32(),
            cost_of_fact: 0.2 + 0.6 * rng.f32(),
            trust: 0.3 + 0.6 * rng.f32(),
        }
    }
}

impl<'a> Convergence<'a> {
    /// `None` if some states are inseparable, or if the facts would take too much memory. The plain suite serves then.
    pub fn new(plain: &Traversal<'a>) -> Option<Self> {
        let (machine, separators, extra_states) = (plain.machine, plain.separators, plain.extra_states);
        let width = (machine.transitions() as f64 / machine.states() as f64).max(1.0);
        let (nodes, plain_size) =
            (machine.transitions() as f64 * width.powf(extra_states as f64), plain.estimate());
        (separators.all_separable() && plain_size / width <= MOST_FACTS).then_some(Self {
            machine,
            separators,
            extra_states,
            nodes,
            plain_size,
            effort: 1.0,
        })
    }

    /// No test is a prefix of another. A small suite is the best of many attempts, and a large one is streamed.
    pub fn tests<E>(
        &self,
        tree: &SplittingTree,
        seed: u64,
        mut emit: impl FnMut(&[Input]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut rng, budget) =
            (Rng::with_seed(seed), (self.nodes * WORK_A_NODE).min(MOST_WORK) * self.effort);
        let first = self.setting(Access::new(self.machine), Style::USUAL);
        if self.plain_size * WORK_AN_INPUT as f64 * 2.0 > budget {
            return Proof::new(&first, tree, budget / 3.0, rng).try_for_each(|test| emit(&test));
        }
        let (mut best, mut work) = attempt(&first, tree, budget / 4.0, rng.fork());
        while (work as f64) < budget {
            let setting = self.setting(Access::random(self.machine, &mut rng), Style::random(&mut rng));
            let tree = SplittingTree::with(self.machine, self.separators, rng.u64(..));
            let (tests, more) = attempt(&setting, &tree, budget / 4.0, rng.fork());
            best = std::cmp::min_by_key(best, tests, |tests| size(tests));
            work += more;
        }
        best.sort_unstable();
        best.iter().try_for_each(|test| emit(test))
    }

    fn setting(&self, access: Access, style: Style) -> Setting<'a> {
        Setting {
            machine: self.machine,
            separators: self.separators,
            access,
            extra_states: self.extra_states,
            style,
        }
    }
}

/// The tests, and the work that they took.
fn attempt(setting: &Setting<'_>, tree: &SplittingTree, budget: f64, rng: Rng) -> (Vec<Word>, u64) {
    let mut proof = Proof::new(setting, tree, budget, rng);
    let tests: Vec<Word> = proof.by_ref().collect();
    let work = proof.work() + WORK_AN_INPUT * (size(&tests) as u64 + 1);
    (tests, work)
}

/// Inputs and resets.
fn size(tests: &[Word]) -> usize {
    tests.iter().map(|test| test.len() + 1).sum()
}
