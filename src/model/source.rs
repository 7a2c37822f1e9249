//! The text that a model came from, and messages that point into it.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// A range of bytes in one source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self { end: last.end.max(self.end), ..self }
    }

    pub fn bytes(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// The first label is the place itself, and the others are context.
    pub labels: Vec<(Span, String)>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity: Severity::Error, message, labels: Vec::new(), notes: Vec::new(), help: None }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub fn at(self, span: Span) -> Self {
        self.label(span, "")
    }

    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push((span, text.into()));
        self
    }

    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    pub fn help(self, text: impl Into<String>) -> Self {
        Self { help: Some(text.into()), ..self }
    }

    /// Adds "did you mean" if one of `known` is close to `name`.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { help: did_you_mean(name, known).or(self.help), ..self }
    }

    pub fn span(&self) -> Option<Span> {
        self.labels.first().map(|(span, _)| *span)
    }
}

pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const LONGEST_NAME: usize = 100;
    let (lower, most_edits) = (name.to_lowercase(), name.len().div_ceil(3));
    let is_near = |other: &&str| name.len() <= LONGEST_NAME && other.len().abs_diff(name.len()) <= most_edits;
    let distance = |other: &str| strsim::osa_distance(&lower, &other.to_lowercase());
    let (edits, closest) = known.into_iter().filter(is_near).map(|other| (distance(other), other)).min()?;
    (edits <= most_edits && edits < name.len() && closest != name)
        .then(|| format!("did you mean `{closest}`?"))
}

#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: String,
    line_ends: Vec<u32>,
}

impl File {
    /// Counted from zero.
    fn line_of(&self, byte: u32) -> usize {
        self.line_ends.partition_point(|&end| end < byte)
    }

    /// The first line and the bytes that show the labels, since rendering takes a pass over all it is given.
    fn excerpt(&self, labels: &[(Span, String)]) -> (usize, std::ops::Range<usize>) {
        const TAIL: usize = 400;
        let line = self.line_of(labels.iter().map(|(span, _)| span.start).min().unwrap_or(0));
        let start = line.checked_sub(1).map_or(0, |before| self.line_ends[before] as usize + 1);
        let end = labels.iter().map(|(span, _)| span.end as usize).max().unwrap_or(start);
        (line, start..self.text.ceil_char_boundary(end + TAIL))
    }
}

/// Escapes what a terminal would obey.
pub fn printable(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() && c != '\n' { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect()
}

impl Sources {
    /// Returns the number by which spans refer to the file.
    pub fn add(&mut self, name: &str, text: &str) -> u32 {
        // Excerpts show the ASCII controls as pictures, but not these. The stand-in is as long, so spans hold.
        let is_unshown = |c: char| c.is_control() && !c.is_ascii();
        let text = if text.is_ascii() { text.to_owned() } else { text.replace(is_unshown, "¿") };
        let line_ends = text.match_indices('\n').map(|(at, _)| at as u32).collect();
        self.files.push(File { name: printable(name), text, line_ends });
        self.files.len() as u32 - 1
    }

    /// Changes the text of each file. `edit` is given its number, and must keep its length.
    pub fn edit(&mut self, edit: impl Fn(usize, &str) -> String) {
        let files = std::mem::take(&mut self.files);
        for (number, file) in files.iter().enumerate() {
            self.add(&file.name, &edit(number, &file.text));
        }
    }

    pub fn name(&self, span: Span) -> &str {
        &self.files[span.file as usize].name
    }

    /// Counted from one.
    pub fn column(&self, span: Span) -> usize {
        let before = &self.files[span.file as usize].text[..span.start as usize];
        before.chars().rev().take(1000).take_while(|&it| it != '\n').count() + 1
    }

    pub fn text(&self, span: Span) -> &str {
        &self.files[span.file as usize].text[span.bytes()]
    }

    /// The line on which a span begins. Of one that is too long, it is the part from there on that fits.
    pub fn line(&self, span: Span, longest: usize) -> &str {
        let file = &self.files[span.file as usize];
        let (line, shown) = file.excerpt(&[(span, String::new())]);
        let end = file.line_ends.get(line).map_or(file.text.len(), |&end| end as usize);
        let start = if end - shown.start > longest { span.start as usize } else { shown.start };
        file.text[start..end.min(file.text.floor_char_boundary(start + longest))].trim()
    }

    /// `FILE:LINE`
    pub fn locate(&self, span: Span) -> String {
        let file = &self.files[span.file as usize];
        format!("{}:{}", file.name, file.line_of(span.start) + 1)
    }

    /// Renders with terminal colours, which the printer strips where they are not wanted.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        self.render_as(level, diagnostic)
    }

    /// Renders under another heading than `error`, such as `fail[late]`.
    pub fn render_titled(&self, heading: &str, diagnostic: &Diagnostic) -> String {
        self.render_as(Level::ERROR.with_name(heading), diagnostic)
    }

    fn render_as(&self, level: Level<'_>, diagnostic: &Diagnostic) -> String {
        let mut group = Group::with_title(level.primary_title(printable(&diagnostic.message)));
        let mut kind = AnnotationKind::Primary;
        for labels in diagnostic.labels.chunk_by(|a, b| a.0.file == b.0.file) {
            let file = &self.files[labels[0].0.file as usize];
            let (line, shown) = file.excerpt(labels);
            let mut snippet =
                Snippet::source(&file.text[shown.clone()]).line_start(line + 1).path(&file.name);
            for (span, text) in labels {
                let label = (!text.is_empty()).then(|| printable(text));
                snippet = snippet.annotation(
                    kind.span(span.start as usize - shown.start..span.end as usize - shown.start)
                        .label(label),
                );
                kind = AnnotationKind::Context;
            }
            group = group.element(snippet);
        }
        let notes = diagnostic.notes.iter().map(|note| Level::NOTE.message(printable(note)));
        let help = diagnostic.help.iter().map(|help| Level::HELP.message(printable(help)));
        Renderer::styled().render(&[group.elements(notes.chain(help))])
    }
}
