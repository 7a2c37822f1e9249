//! Reads a suite file, one test at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::wording::{Wording, is_act};
use super::{Head, Statement, Step, Suite, Test, Totals, VERSION};
use crate::explorer::Graph;
use crate::report::{counted, thousands};

pub(super) const MAGIC: &str = "deltick suite";
/// The longest line holds the model.
const LONGEST_LINE: u64 = 256 << 20;
const MOST_KNOWN_STEPS: usize = 1 << 17;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// What is known of a suite once all of it has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Closing {
    /// Of the tests that are there.
    pub totals: Totals,
    /// Why some tests seem to be missing.
    pub gap: Option<String>,
    /// Whether it is other than it was generated, so that its statement may not hold.
    pub is_edited: bool,
}

pub struct Reader {
    pub head: Head,
    lines: Lines,
}

/// The lines that are neither empty nor comments, without the space around them.
struct Lines {
    name: String,
    source: Box<dyn BufRead + Send>,
    buffer: String,
    /// Where the line lies in it.
    span: std::ops::Range<usize>,
    number: usize,
    /// Of all before the present line, as far as it has been added.
    checksum: crc32fast::Hasher,
}

impl Lines {
    /// Empty at the end of the file.
    fn line(&self) -> &str {
        &self.buffer[self.span.clone()]
    }

    fn advance(&mut self) -> Result<(), Error> {
        loop {
            let mut bytes = std::mem::take(&mut self.buffer).into_bytes();
            bytes.clear();
            self.number += 1;
            let read = self.source.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes);
            let length = read.map_err(|cause| Error(format!("cannot read {}: {cause}", self.name)))?;
            self.buffer = match String::from_utf8(bytes) {
                _ if length as u64 == LONGEST_LINE => return Err(self.wrong("the line is too long")),
                Ok(text) => text,
                // The file was cut within a character.
                Err(error) if error.utf8_error().error_len().is_none() => String::new(),
                Err(_) => return Err(self.wrong("this is not the UTF-8 text of a suite")),
            };
            let rest = self.buffer.strip_prefix('\u{feff}').unwrap_or(&self.buffer).trim_ascii_start();
            let start = self.buffer.len() - rest.len();
            self.span = start..start + rest.trim_ascii_end().len();
            if length == 0 || !(self.line().is_empty() || self.line().starts_with('#')) {
                return Ok(());
            }
        }
    }

    /// Goes on from a line that counts toward the checksum.
    fn pass(&mut self) -> Result<(), Error> {
        let line = format!("{}\n", self.line());
        self.checksum.update(line.as_bytes());
        self.advance()
    }

    /// The line's first word, and the rest.
    fn split(&self) -> (&str, &str) {
        self.line().split_once(' ').map_or((self.line(), ""), |(word, rest)| (word, rest.trim_start()))
    }

    fn wrong(&self, problem: &str) -> Error {
        self.wrong_at(self.number, problem)
    }

    fn wrong_at(&self, number: usize, problem: &str) -> Error {
        Error(format!("{}:{number}: {problem}", self.name))
    }
}

impl Reader {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path == Path::new("-") {
            return Self::new("standard input", io::stdin());
        }
        let name = path.display().to_string();
        Self::new(&name, File::open(path).map_err(|cause| Error(format!("cannot read {name}: {cause}")))?)
    }

    pub fn is_suite(path: &Path) -> bool {
        let mut start = Vec::new();
        path.is_file()
            && File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
            && String::from_utf8_lossy(&start).trim_start_matches('\u{feff}').starts_with(MAGIC)
    }

    pub fn new(name: &str, source: impl Read + Send + 'static) -> Result<Self, Error> {
        let source = Box::new(BufReader::with_capacity(1 << 16, source));
        let (name, checksum) = (name.to_owned(), crc32fast::Hasher::new());
        let mut lines = Lines { name, source, buffer: String::new(), span: 0..0, number: 0, checksum };
        lines.advance()?;
        match lines.line().strip_prefix(MAGIC).and_then(|it| it.trim().parse::<u32>().ok()) {
            Some(..=VERSION) => {}
            Some(version) => return Err(lines.wrong(&format!("version {version} needs a newer deltick"))),
            None => {
                let help = "`deltick gen SPEC -o FILE`, without `--format`, writes one";
                return Err(Error(format!("{} is not a suite; {help}", lines.name)));
            }
        }
        let (mut statement, mut recipe) = (Statement { resets: true, ..Statement::default() }, None);
        loop {
            lines.pass()?;
            match lines.split() {
                ("method", text) => statement.method = text.to_owned(),
                ("finds", text) => statement.finds = text.to_owned(),
                ("resets", word @ ("yes" | "no")) => statement.resets = word == "yes",
                ("listens", word @ ("yes" | "no")) => statement.observes_silence = word == "yes",
                ("model", json) => {
                    let damaged = |error| lines.wrong(&format!("the model is damaged or cut short: {error}"));
                    recipe = Some(serde_json::from_str(json).map_err(damaged)?);
                }
                ("test" | "note" | "end" | "", _) => break,
                _ if recipe.is_some() && !lines.buffer.ends_with('\n') => break,
                _ => {
                    let known = "`method`, `finds`, `resets yes|no`, `listens yes|no`, `model` or `test`";
                    return Err(lines.wrong(&format!("expected {known}")));
                }
            }
        }
        let recipe = recipe.ok_or_else(|| lines.wrong("the suite has no `model` line before this place"))?;
        Ok(Self { head: Head { statement, recipe }, lines })
    }

    /// Hands over each whole test, until `each` returns false. `graph` is of the suite's model, or of one like it.
    pub fn read(self, graph: &Graph, mut each: impl FnMut(Test) -> bool) -> Result<Option<Closing>, Error> {
        let mut body = Body {
            lines: self.lines,
            wording: Wording::new(&graph.model),
            known: HashMap::default(),
            text: String::new(),
            numbers: Vec::new(),
            whole: String::new(),
        };
        let mut totals = Totals::default();
        loop {
            match body.lines.split() {
                ("test", _) => {
                    let Some(test) = body.test(totals.tests + 1)? else { break };
                    (totals.tests, totals.inputs) = (totals.tests + 1, totals.inputs + test.inputs());
                    if !each(test) {
                        return Ok(None);
                    }
                }
                ("note", text) => {
                    totals.notes.push(text.to_owned());
                    body.lines.pass()?;
                }
                ("end", _) => return body.end(totals).map(Some),
                _ if !body.lines.buffer.ends_with('\n') => break,
                _ => return Err(body.lines.wrong("expected `test`, `note` or `end`")),
            }
        }
        let whole = counted(totals.tests as usize, "whole test");
        let gap = format!("the suite is cut short after {whole}: it has no `end` line");
        Ok(Some(Closing { totals, gap: Some(gap), is_edited: true }))
    }

    pub fn into_suite(self, graph: &Graph) -> Result<Suite, Error> {
        let (head, mut tests) = (self.head.clone(), Vec::new());
        let closing = self.read(graph, |test| {
            tests.push(Arc::new(test));
            true
        })?;
        Ok(Suite { head, tests, closing: closing.unwrap_or_default() })
    }
}

struct Body<'m> {
    lines: Lines,
    wording: Wording<'m>,
    /// Most steps of a large suite have been seen before.
    known: HashMap<Box<str>, Arc<Step>>,
    /// The present step's lines, and where each is in the file.
    text: String,
    numbers: Vec<usize>,
    /// The present test's lines so far.
    whole: String,
}

impl Body<'_> {
    /// `None` if the file ends within it.
    fn test(&mut self, position: u64) -> Result<Option<Test>, Error> {
        let title = self.lines.split().1;
        let (word, rest) = title.split_once(' ').unwrap_or((title, ""));
        let (number, name) = word.parse().map_or((position, title), |number| (number, rest));
        let mut test = Test { number, name: name.to_owned(), steps: Vec::new() };
        self.lines.pass()?;
        loop {
            let line = self.lines.line();
            let is_over =
                !line.starts_with(['<', '>']) && matches!(self.lines.split().0, "test" | "note" | "end");
            if !is_over && !self.lines.buffer.ends_with('\n') {
                return Ok(None);
            }
            if is_over || is_act(line) {
                test.steps.push(self.step()?);
            }
            if is_over {
                self.lines.checksum.update(self.whole.as_bytes());
                self.whole.clear();
                return Ok(Some(test));
            }
            self.text.extend([self.lines.line(), "\n"]);
            self.numbers.push(self.lines.number);
            self.lines.advance()?;
        }
    }

    fn step(&mut self) -> Result<Arc<Step>, Error> {
        self.whole.push_str(&self.text);
        let step = match self.known.get(self.text.as_str()) {
            Some(step) => step.clone(),
            None => {
                let wrong =
                    |(index, problem): (usize, String)| self.lines.wrong_at(self.numbers[index], &problem);
                let step = Arc::new(self.wording.read(&self.text).map_err(wrong)?);
                if self.known.len() == MOST_KNOWN_STEPS {
                    self.known.clear();
                }
                self.known.insert(self.text.as_str().into(), step.clone());
                step
            }
        };
        self.text.clear();
        self.numbers.clear();
        Ok(step)
    }

    /// `end tests 19 inputs 55 checksum 0123abcd`. A suite that is written by hand ends with a bare `end`.
    fn end(mut self, totals: Totals) -> Result<Closing, Error> {
        let words: Vec<&str> = self.lines.split().1.split_whitespace().collect();
        let stated = |name| words.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
        let lacks = |(name, found): (&'static str, u64)| {
            let count = stated(name)?.parse::<u64>().ok().filter(|&count| count > found)?;
            let (found, count) = (thousands(found), thousands(count));
            Some(format!("the suite holds {found} of the {count} {name} that its `end` line counts"))
        };
        let gap = [("tests", totals.tests), ("inputs", totals.inputs)].into_iter().find_map(lacks);
        let is_edited =
            stated("checksum") != Some(&format!("{:08x}", self.lines.checksum.clone().finalize()));
        self.lines.advance()?;
        match self.lines.line() {
            "" => Ok(Closing { totals, gap, is_edited }),
            _ => Err(self.lines.wrong("nothing can follow the `end` line")),
        }
    }
}
