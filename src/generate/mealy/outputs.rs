//! Numbers a model's responses as the outputs of a Mealy machine.

use foldhash::HashMap;

use crate::fsm::Output;
use crate::model::Model;
use crate::suite::{Pattern, Response};

pub struct Outputs<'m> {
    model: &'m Model,
    all: Vec<Response>,
    numbers: HashMap<Response, Output>,
}

impl<'m> Outputs<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self { model, all: Vec::new(), numbers: HashMap::default() }
    }

    /// Messages that may come in any order are one multiset.
    pub fn number(&mut self, mut response: Response) -> Output {
        if response.is_unordered {
            response.outputs.sort_by_cached_key(|it| it.show(&self.model.outputs));
        }
        *self.numbers.entry(response).or_insert_with_key(|response| {
            self.all.push(response.clone());
            self.all.len() as Output - 1
        })
    }

    pub fn show(&self, output: Output) -> String {
        let response = &self.all[output as usize];
        let texts: Vec<String> = response.outputs.iter().map(|it| it.show(&self.model.outputs)).collect();
        let order = if response.is_unordered { " in any order" } else { "" };
        if texts.is_empty() { "nothing".to_owned() } else { format!("`{}`{order}", texts.join(", ")) }
    }

    /// Whether the device has some freedom in this output. Only then can it overlap another.
    pub fn is_loose(&self, output: Output) -> bool {
        let response = &self.all[output as usize];
        response.is_unordered || !response.outputs.iter().all(Pattern::is_complete)
    }

    /// Whether what a device sends may fit both. In doubt it may.
    pub fn overlap(&self, a: Output, b: Output) -> bool {
        let (a, b) = (&self.all[a as usize], &self.all[b as usize]);
        let fits_in = |part: &Response, whole: &Response| {
            let count = |all: &[Pattern], like| all.iter().filter(|it| may_be_equal(it, like)).count();
            let copies = |like| part.outputs.iter().filter(|it| *it == like).count();
            part.outputs.iter().all(|it| count(&whole.outputs, it) >= copies(it))
        };
        a.outputs.len() == b.outputs.len()
            && match a.is_unordered || b.is_unordered {
                true => fits_in(a, b) && fits_in(b, a),
                false => a.outputs.iter().zip(&b.outputs).all(|(a, b)| may_be_equal(a, b)),
            }
    }
}

fn may_be_equal(a: &Pattern, b: &Pattern) -> bool {
    let is_same =
        |at: usize| (a.values.values[at], a.values.blob(at)) == (b.values.values[at], b.values.blob(at));
    a.message == b.message && a.given().all(|at| b.is_open[at] || is_same(at))
}
