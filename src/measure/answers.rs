//! Which outputs answer which inputs in a model.

use super::{PairLatency, Readings, Spread};
use crate::explorer::Graph;
use crate::model::{InputId, OutputId, Pc, Trigger};
use crate::time::Nanos;

#[derive(Clone, Copy)]
struct Pair {
    input: InputId,
    output: OutputId,
    deadline: Option<Nanos>,
}

#[derive(Clone)]
pub struct Answers<'g> {
    graph: &'g Graph,
    /// By input, then by output.
    pairs: Vec<Pair>,
    /// For each `emit` that answers an input, its pair.
    pair_at: Vec<Option<u32>>,
    /// For each output, whether the device can also send it unasked.
    is_spontaneous: Vec<bool>,
}

impl<'g> Answers<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let mut is_spontaneous = vec![false; graph.model.outputs.len()];
        let mut answers = Vec::new();
        for edge in &graph.edges {
            for (pc, emit) in graph.places_from(edge.entry).filter_map(|pc| Some((pc, graph.emit(pc)?))) {
                let deadline = emit.within.as_ref().and_then(|[_, max]| max.constant());
                match edge.trigger {
                    Trigger::Input(input) => answers.push((input, emit.output, deadline, pc)),
                    _ => is_spontaneous[emit.output.index()] = true,
                }
            }
        }
        answers.sort_unstable();
        let (mut pairs, mut pair_at) = (Vec::new(), vec![None; graph.code.len()]);
        for same in answers.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            same.iter().for_each(|(.., pc)| pair_at[pc.index()] = Some(pairs.len() as u32));
            let (input, output, shortest, _) = same[0];
            let deadline = shortest.and(same[same.len() - 1].2).map(|max| Nanos(max as i64));
            pairs.push(Pair { input, output, deadline });
        }
        Self { graph, pairs, pair_at, is_spontaneous }
    }

    /// The pair of an output that was judged to be the `emit` at `pc`, and its input.
    #[inline]
    pub fn at(&self, pc: Pc) -> Option<(usize, InputId)> {
        self.pair_at[pc.index()].map(|pair| (pair as usize, self.pairs[pair as usize].input))
    }

    /// The pair of an output that followed `input`, if nothing else can have made the device send it.
    pub fn after(&self, input: InputId, output: OutputId) -> Option<(usize, InputId)> {
        let pair = self.pairs.binary_search_by_key(&(input, output), |it| (it.input, it.output)).ok()?;
        (!self.is_spontaneous[output.index()]).then_some((pair, input))
    }

    /// Each pair's name, as in `SendB->Challenge`.
    pub fn names(&self) -> Vec<String> {
        self.figures_of(self.pairs.iter().map(|pair| (pair, Spread::default()))).map(|it| it.name()).collect()
    }

    pub fn figures(&self, readings: &Readings) -> Vec<PairLatency> {
        self.figures_of(readings.spreads().map(|(pair, spread)| (&self.pairs[pair], spread))).collect()
    }

    fn figures_of<'a>(
        &'a self,
        pairs: impl Iterator<Item = (&'a Pair, Spread)>,
    ) -> impl Iterator<Item = PairLatency> {
        pairs.map(|(pair, spread)| PairLatency {
            input: self.graph.model.input(pair.input).name.clone(),
            output: self.graph.model.output(pair.output).name.clone(),
            spread,
            deadline_ms: pair.deadline.map(Nanos::as_millis),
            margin_ms: pair.deadline.map(|deadline| deadline.as_millis() - spread.max_ms),
        })
    }
}
