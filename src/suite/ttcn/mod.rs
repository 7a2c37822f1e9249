//! A suite as a TTCN-3 module. It imports `Deltick.ttcn`, which holds all that does not depend on the model.

mod declare;
mod follow;

use std::io::{self, Write};

use self::declare::{call, identifier, list, scalar, seconds, tame};
use self::follow::{Followed, Follower};
use super::{Act, Head, Pattern, Response, Statement, Step, Test, Totals, Writer};
use crate::explorer::Graph;
use crate::model::Model;
use crate::time::Nanos;

/// The files that have to be compiled with a module.
pub const SUPPORT: [(&str, &str); 3] = [
    ("Deltick.ttcn", include_str!("Deltick.ttcn")),
    ("DeltickPort.hh", include_str!("DeltickPort.hh")),
    ("DeltickPort.cc", include_str!("DeltickPort.cc")),
];

const BEGIN: &str = "  map(self:link, system:link);\n  f_begin(valueof(t_model));\n";

pub fn module_name(model: &Model) -> String {
    identifier("Suite", &model.name, 0)
}

/// For Titan, to run every test.
pub fn configuration(model: &Model) -> String {
    format!(
        "[TESTPORT_PARAMETERS]\n*.link.link := \"udp://127.0.0.1:9000\"\n\n[MODULE_PARAMETERS]\nlatency := 0.005\n\n\
         [LOGGING]\nFileMask := LOG_NOTHING\nConsoleMask := TESTCASE_FINISH | STATISTICS | ERROR\n\n[EXECUTE]\n{}.control\n",
        module_name(model)
    )
}

pub struct Module<'g, W> {
    graph: &'g Graph,
    out: W,
    statement: Statement,
    /// `None` once it has lost its way.
    follower: Option<Follower<'g>>,
    /// How long the device does nothing by itself after the last step.
    calm: Nanos,
}

impl<'g, W> Module<'g, W> {
    pub fn new(graph: &'g Graph, out: W) -> Self {
        Self { graph, out, statement: Statement::default(), follower: None, calm: Nanos::LONGEST }
    }

    fn output(&self, pattern: &Pattern, known: Option<&[Option<crate::model::Expr>]>) -> String {
        let outputs = &self.graph.model.outputs;
        let argument = |at: usize| match pattern.is_open[at] {
            true => known.and_then(|it| follow::number(it[at].as_ref()?)).unwrap_or("?".to_owned()),
            false => scalar(&outputs[pattern.message], &pattern.values, at),
        };
        call("out", outputs, pattern.message, &(0..pattern.is_open.len()).map(argument).collect::<Vec<_>>())
    }

    fn responses(&self, responses: &[Response], followed: Option<&Followed>) -> String {
        // A value that is bound in this very step is not known yet.
        let followed = followed.filter(|it| it.bindings.is_empty());
        let response = |it: &Response| {
            let known = |index: usize| followed.map(|it| &it.outputs[index].1[..]);
            let outputs: Vec<String> =
                it.outputs.iter().zip(0..).map(|(it, at)| self.output(it, known(at))).collect();
            if it.is_unordered { format!("{{ permutation({}) }}", outputs.join(", ")) } else { list(outputs) }
        };
        match responses {
            [only] => response(only),
            all => format!("({})", all.iter().map(response).collect::<Vec<_>>().join(", ")),
        }
    }

    /// `None` if the input needs values that cannot be put as expressions.
    fn send(&self, input: &Pattern, followed: Option<&Followed>, calm: &str) -> Option<String> {
        let (model, mut text) = (&self.graph.model, String::new());
        let message = Some(&model.inputs[input.message]).filter(|it| !it.is_stand_in())?;
        let argument = |at: usize| match input.is_open[at] {
            true => follow::number(&followed?.input[at]),
            false => Some(scalar(message, &input.values, at)),
        };
        let arguments = (0..input.is_open.len()).map(argument).collect::<Option<Vec<_>>>()?;
        for condition in followed.iter().flat_map(|it| &it.conditions) {
            let condition = follow::condition(condition)?;
            text += &format!(
                "  if (not ({condition})) {{ f_undecided(\"the input would take another handler\") }}\n"
            );
        }
        Some(
            text + &format!(
                "  f_send(valueof({}), {calm});\n",
                call("in", &model.inputs, input.message, &arguments)
            ),
        )
    }

    fn step(&mut self, step: &Step, is_first: bool) -> Option<String> {
        let followed = self.follower.as_mut().and_then(|it| it.step(step, is_first));
        self.follower.take_if(|_| followed.is_none());
        let (timing, all) = (step.timing, || step.expected.iter().chain(&step.detours));
        let [before, after] = timing.calm.map(|it| if timing.has_may { -Nanos::LONGEST } else { it });
        let expected = self.responses(&step.expected, followed.as_ref());
        let undecided =
            if step.detours.is_empty() { "-".to_owned() } else { self.responses(&step.detours, None) };
        let most = all().map(|it| it.outputs.len()).max().unwrap_or(0);
        let kinds = all().flat_map(|it| &it.outputs).map(|it| it.message);
        let kinds = list(kinds.collect::<std::collections::BTreeSet<_>>());
        let is_heard = most > 0 || self.statement.observes_silence && after == Nanos::LONGEST;
        let within = seconds(if is_heard { timing.patience } else { Nanos::ZERO });
        let expect =
            format!("  f_expect({expected}, {undecided}, {most}, {kinds}, {within}, {});\n", seconds(after));
        let wait = |span: Nanos, is_before: bool| {
            format!(
                "  f_wait({}, {is_before}, {expected}, {undecided}, {kinds}, {});\n",
                seconds(span),
                seconds(before)
            )
        };
        let mut text: String = step.text.lines().map(|line| format!("  // {}\n", tame(line))).collect();
        text += &match &step.act {
            Act::Start if most == 0 => String::new(),
            Act::Start => expect,
            Act::Send { input, .. } => self.send(input, followed.as_ref(), &seconds(before))? + &expect,
            Act::Wait(span) => wait(*span, false),
            Act::Before(_) => wait(timing.wait[0], true),
            Act::Await(_) => {
                let ([least, latest], within) = (timing.wait.map(seconds), seconds(timing.patience));
                let risk = if timing.has_may { "  isAtRisk := true;\n" } else { "" };
                format!(
                    "{risk}  f_await({least}, {latest}, {expected}, {undecided}, {most}, {kinds}, {within});\n"
                )
            }
        };
        for (variable, output, at) in followed.iter().flat_map(|it| &it.bindings) {
            text += &format!("  var integer v{variable} := heard[{output}].fields[{at}].n;\n");
        }
        if is_first || step.act != Act::Start {
            self.calm = after;
        }
        Some(text)
    }
}

impl<W: Write> Writer for Module<'_, W> {
    fn head(&mut self, Head { statement, recipe }: &Head) -> io::Result<()> {
        let model = &self.graph.model;
        declare::obstacle(model).map_or(Ok(()), |it| Err(io::Error::other(it)))?;
        self.statement = statement.clone();
        let (method, finds) = (tame(&statement.method), tame(&statement.finds));
        writeln!(
            self.out,
            "// Written by deltick for the model {}, hash {}.",
            tame(&model.name),
            recipe.hash()
        )?;
        writeln!(self.out, "// Method: {method}. {finds}\nmodule {} {{\n", module_name(model))?;
        writeln!(self.out, "import from Deltick all;\n\n{}", declare::model(self.graph))?;
        if statement.resets {
            Ok(())
        } else {
            write!(self.out, "testcase test_1() runs on Tester {{\n{BEGIN}")
        }
    }

    fn test(&mut self, test: &Test) -> io::Result<()> {
        let (resets, number) = (self.statement.resets, test.number);
        let is_first = resets || number == 1;
        if is_first {
            // An expression could give a secret away.
            self.follower = (!self.graph.model.has_secrets()).then(|| Follower::new(self.graph));
        }
        writeln!(self.out, "// {}", tame(format!("test {number} {}", test.name).trim_end()))?;
        if resets {
            write!(self.out, "testcase test_{number}() runs on Tester {{\n{BEGIN}")?;
        }
        for step in &test.steps {
            let Some(text) = self.step(step, is_first) else {
                writeln!(
                    self.out,
                    "  f_undecided(\"the next input needs values that only `deltick exec` can work out\");"
                )?;
                self.follower = None;
                break;
            };
            self.out.write_all(text.as_bytes())?;
        }
        if resets { writeln!(self.out, "  f_end({});\n}}\n", seconds(self.calm)) } else { Ok(()) }
    }

    fn end(&mut self, totals: &Totals) -> io::Result<()> {
        if !self.statement.resets {
            writeln!(self.out, "  f_end({});\n}}\n", seconds(self.calm))?;
        }
        totals.notes.iter().try_for_each(|note| writeln!(self.out, "// note: {}", tame(note)))?;
        writeln!(self.out, "control {{")?;
        let cases = if self.statement.resets { totals.tests } else { 1 };
        (1..=cases).try_for_each(|number| writeln!(self.out, "  execute(test_{number}());"))?;
        writeln!(self.out, "}}\n\n}}")?;
        self.out.flush()
    }
}
