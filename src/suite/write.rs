//! Writes a suite, one test at a time.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::read::MAGIC;
use super::{Act, Head, Pattern, Response, Step, Test, Totals, VERSION, wording};
use crate::explorer::Graph;
use crate::model::{Message, Model};
use crate::report::one_line;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// What `exec` runs: the model, and each test's inputs, waits and expected outputs
    #[default]
    Suite,
    /// The same as one JSON object
    Json,
    /// One test a line, its inputs separated by tabs
    Lines,
    /// A TTCN-3 module. With `-o`, the files that Eclipse Titan needs besides are written beside it
    #[value(name = "ttcn3", alias = "ttcn", alias = "ttcn-3")]
    Ttcn3,
}

/// Call [`Self::head`], then [`Self::test`] for each, then [`Self::end`].
pub trait Writer {
    fn head(&mut self, head: &Head) -> io::Result<()>;
    fn test(&mut self, test: &Test) -> io::Result<()>;
    fn end(&mut self, totals: &Totals) -> io::Result<()>;

    /// Where a test can be written as its line, if that is all the format needs.
    fn lines(&mut self) -> Option<&mut dyn Write> {
        None
    }
}

impl Format {
    pub fn of_file(path: &std::path::Path) -> Option<Self> {
        clap::ValueEnum::from_str(path.extension()?.to_str()?, true).ok()
    }

    pub fn writer<'a>(self, graph: &'a Graph, out: impl Write + 'a) -> Box<dyn Writer + 'a> {
        let (model, out) = (&graph.model, io::BufWriter::with_capacity(1 << 18, out));
        match self {
            Self::Suite => Box::new(Text { out, checksum: crc32fast::Hasher::new(), text: String::new() }),
            Self::Json => Box::new(Json { model, out, separator: "" }),
            Self::Ttcn3 => Box::new(super::ttcn::Module::new(graph, out)),
            Self::Lines => Box::new(Lines { model, out }),
        }
    }
}

struct Text<W> {
    out: W,
    checksum: crc32fast::Hasher,
    text: String,
}

impl<W: Write> Text<W> {
    fn line(&mut self, word: &str, rest: &str) {
        self.text.extend([format!("{word} {}", one_line(rest)).trim_ascii(), "\n"]);
    }

    /// The checksum leaves out the empty line that follows.
    fn end_paragraph(&mut self) -> io::Result<()> {
        self.checksum.update(self.text.as_bytes());
        self.text.push('\n');
        self.out.write_all(self.text.as_bytes()).map(|()| self.text.clear())
    }
}

impl<W: Write> Writer for Text<W> {
    fn head(&mut self, Head { statement, recipe }: &Head) -> io::Result<()> {
        let word = |is_so| if is_so { "yes" } else { "no" };
        self.line(MAGIC, &VERSION.to_string());
        self.line("method", &statement.method);
        self.line("finds", &statement.finds);
        self.line("resets", word(statement.resets));
        self.line("listens", word(statement.observes_silence));
        self.text.extend(["model ", &serde_json::to_string(recipe)?, "\n"]);
        self.end_paragraph()
    }

    fn test(&mut self, test: &Test) -> io::Result<()> {
        self.line(&format!("test {}", test.number), &test.name);
        self.text.extend(test.steps.iter().map(|step| step.text.as_str()));
        self.end_paragraph()
    }

    fn end(&mut self, Totals { tests, inputs, notes }: &Totals) -> io::Result<()> {
        if !notes.is_empty() {
            notes.iter().for_each(|note| self.line("note", note));
            self.end_paragraph()?;
        }
        let checksum = self.checksum.clone().finalize();
        writeln!(self.out, "end tests {tests} inputs {inputs} checksum {checksum:08x}")?;
        self.out.flush()
    }
}

struct Lines<'m, W> {
    model: &'m Model,
    out: W,
}

impl Act {
    /// Its entry in [`Format::Lines`].
    pub fn entry(&self, model: &Model) -> Option<String> {
        match self {
            Self::Send { input, .. } => Some(one_line(&input.show(&model.inputs))),
            other => wording::wait(model, other),
        }
    }
}

impl<W: Write> Writer for Lines<'_, W> {
    fn head(&mut self, _: &Head) -> io::Result<()> {
        Ok(())
    }

    fn test(&mut self, test: &Test) -> io::Result<()> {
        let entries: Vec<String> = test.steps.iter().filter_map(|step| step.act.entry(self.model)).collect();
        writeln!(self.out, "{}", entries.join("\t"))
    }

    fn end(&mut self, _: &Totals) -> io::Result<()> {
        self.out.flush()
    }

    fn lines(&mut self) -> Option<&mut dyn Write> {
        Some(&mut self.out)
    }
}

struct Json<'m, W> {
    model: &'m Model,
    out: W,
    separator: &'static str,
}

/// Numbers and truth values go as such, an open field as `null`, and the rest as the model writes it.
fn message_json(pattern: &Pattern, messages: &[Message]) -> Value {
    let message = &messages[pattern.message];
    let value = |text: String| {
        let plain = text.parse::<Value>().ok().filter(|it| it.is_number() || it.is_boolean());
        plain.unwrap_or(text.into())
    };
    let values = pattern.arguments(messages).into_iter().map(|it| it.map_or(Value::Null, value));
    let fields: Value = message.fields.iter().map(|it| it.name.clone()).zip(values).collect();
    json!({ "name": message.name, "fields": fields })
}

fn step_json(model: &Model, step: &Step) -> Value {
    let timer = |id: &crate::model::TimerId| &model.machine.timers[id.index()].name;
    let responses = |all: &[Response]| -> Value {
        let outputs = |it: &Response| -> Value {
            it.outputs.iter().map(|output| message_json(output, &model.outputs)).collect()
        };
        all.iter().map(|it| json!({ "outputs": outputs(it), "any_order": it.is_unordered })).collect()
    };
    let mut object = match &step.act {
        Act::Start => json!({}),
        Act::Send { input, handler: None } => json!({ "send": message_json(input, &model.inputs) }),
        Act::Send { input, handler: Some(span) } => {
            json!({ "send": message_json(input, &model.inputs), "handler": model.sources.locate(*span) })
        }
        Act::Wait(length) => json!({ "wait_ms": length.as_millis() }),
        Act::Await(id) => json!({ "wait_for": timer(id) }),
        Act::Before(id) => json!({ "wait_until_just_before": timer(id) }),
    };
    object["expect"] = responses(&step.expected);
    if !step.detours.is_empty() {
        object["undecided"] = responses(&step.detours);
    }
    object
}

impl<W: Write> Writer for Json<'_, W> {
    fn head(&mut self, Head { statement, recipe }: &Head) -> io::Result<()> {
        let head = json!({
            "version": VERSION, "model": self.model.name, "method": statement.method, "finds": statement.finds,
            "resets": statement.resets, "listens": statement.observes_silence, "recipe": recipe,
        });
        let text = head.to_string();
        write!(self.out, "{},\"tests\":[", &text[..text.len() - 1])
    }

    fn test(&mut self, test: &Test) -> io::Result<()> {
        let steps = test.steps.iter().filter(|it| !it.text.is_empty()).map(|it| step_json(self.model, it));
        let test = json!({ "number": test.number, "name": test.name, "steps": steps.collect::<Value>() });
        write!(self.out, "{}\n{test}", std::mem::replace(&mut self.separator, ","))
    }

    fn end(&mut self, totals: &Totals) -> io::Result<()> {
        writeln!(self.out, "\n],\"inputs\":{},\"notes\":{}}}", totals.inputs, json!(totals.notes))?;
        self.out.flush()
    }
}
