//! The lines that a tester and a TorX or JTorX adapter exchange: a keyword, then tab-separated `key=value` fields.

pub const ASK_KIND: &[u8] = b"C_IOKIND";
pub const ASK_OUTPUT: &[u8] = b"C_OUTPUT";
pub const QUIT: &[u8] = b"C_QUIT";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer<'a> {
    Kind,
    /// The input was applied, under this label if one is given.
    Input(Option<&'a [u8]>),
    Output(&'a [u8]),
    Quiescence,
    /// The input was not applied.
    InputError,
    Error,
    Quit,
}

/// Where a label has its `?`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marking {
    None,
    Before,
    After,
}

impl Marking {
    /// The next to try on an adapter that refuses this one.
    pub fn next(self) -> Option<Self> {
        match self {
            Self::None => Some(Self::Before),
            Self::Before => Some(Self::After),
            Self::After => None,
        }
    }
}

pub fn write_input(label: &[u8], marking: Marking, out: &mut Vec<u8>) {
    out.clear();
    out.extend_from_slice(b"C_INPUT event=");
    out.extend((marking == Marking::Before).then_some(b'?'));
    out.extend_from_slice(label);
    out.extend((marking == Marking::After).then_some(b'?'));
}

/// A label less its `?` or `!`.
pub fn bare(label: &[u8], mark: u8) -> &[u8] {
    label.strip_prefix(&[mark]).or_else(|| label.strip_suffix(&[mark])).unwrap_or(label).trim_ascii()
}

/// `None` for a line that is no answer, such as a log.
pub fn read(line: &[u8]) -> Option<Answer<'_>> {
    let line = line.trim_ascii();
    let (keyword, fields) =
        line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
    let field = |key: &[u8]| {
        fields
            .split(|&it| it == b'\t')
            .find_map(|it| it.trim_ascii().strip_prefix(key))
            .map(<[u8]>::trim_ascii)
    };
    Some(match (keyword, field(b"event=")) {
        (b"A_IOKIND", _) => Answer::Kind,
        (b"A_INPUT", label) => Answer::Input(label),
        (b"A_OUTPUT", _) if field(b"suspension=") == Some(b"1") => Answer::Quiescence,
        (b"A_OUTPUT", Some(label)) if bare(label, b'!').eq_ignore_ascii_case(b"delta") => Answer::Quiescence,
        (b"A_OUTPUT", Some(label)) => Answer::Output(label),
        (b"A_INPUT_ERROR", _) => Answer::InputError,
        (b"A_QUIT", _) => Answer::Quit,
        _ if keyword.starts_with(b"A_") => Answer::Error,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_read_as_adapters_write_them() {
        for (line, answer) in [
            ("A_IOKIND ", Some(Answer::Kind)),
            ("A_IOKIND iokind=input\tchannel=a\r", Some(Answer::Kind)),
            ("A_INPUT event=?coin 2\tchannel=a ", Some(Answer::Input(Some(b"?coin 2")))),
            ("A_INPUT", Some(Answer::Input(None))),
            ("A_OUTPUT\tchannel=b\tevent=Set(a=1)", Some(Answer::Output(b"Set(a=1)"))),
            ("A_OUTPUT event=!Delta", Some(Answer::Quiescence)),
            ("A_OUTPUT suspension=1 ", Some(Answer::Quiescence)),
            ("A_OUTPUT event=tea\tsuspension=0", Some(Answer::Output(b"tea"))),
            ("A_INPUT_ERROR", Some(Answer::InputError)),
            ("A_ERROR UnknownCommand", Some(Answer::Error)),
            ("A_OUTPUT", Some(Answer::Error)),
            ("starting up", None),
        ] {
            assert_eq!(read(line.as_bytes()), answer, "{line}");
        }
    }
}
