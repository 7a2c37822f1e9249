//! Reads one line. No error quotes a value, since that may be a secret.

use crate::lang;
use crate::model::{HIDDEN, InputId, Model, Store, Type, did_you_mean};
use crate::time::Nanos;
use crate::wire;

/// The word, its arguments and what it does.
pub const COMMANDS: [(&str, &str, &str); 8] = [
    (
        "send",
        "INPUT",
        "Send an input; `send` can be left out. `_`, or no brackets, lets the tester pick values.",
    ),
    ("wait", "[TIME]", "Wait for so long, or else for the next output, time-out or silence."),
    ("run", "[N]", "Let the tester take N steps, or one."),
    ("new", "", "Leave this transaction, and begin again at the model's start."),
    ("show", "", "Show the state set, every enabled input and the expected outputs."),
    ("help", "", "Show this."),
    ("quit", "", "End, as Ctrl-D does."),
    ("exit", "", ""),
];

#[derive(Debug)]
pub enum Command {
    Send(Request),
    /// The input with this number in the last list.
    Pick(usize),
    Wait(Option<Nanos>),
    Run(u64),
    New,
    Show,
    Help,
    Quit,
}

/// An input, or the refinement with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Input(InputId),
    Refinement(usize),
}

#[derive(Debug)]
pub struct Request {
    pub choice: Choice,
    pub values: Store,
    /// For each scalar, whether it is in `values` or left to the tester.
    pub is_given: Vec<bool>,
}

impl Choice {
    pub fn all(model: &Model) -> impl Iterator<Item = Self> + use<> {
        let inputs = (0..model.inputs.len()).map(|index| Self::Input(InputId::new(index)));
        inputs.chain((0..model.refinements.len()).map(Self::Refinement))
    }

    pub fn name(self, model: &Model) -> &str {
        match self {
            Self::Input(input) => &model.input(input).name,
            Self::Refinement(index) => &model.refinements[index].name,
        }
    }

    /// The name and type of each argument. Those of a refinement are its scalars, which have no names.
    fn parameters(self, model: &Model) -> Vec<(Option<&str>, &Type)> {
        match self {
            Self::Input(input) => {
                model.input(input).fields.iter().map(|it| (Some(&*it.name), &it.ty)).collect()
            }
            Self::Refinement(index) => {
                model.refinements[index].parameters.iter().map(|ty| (None, ty)).collect()
            }
        }
    }

    /// A refinement can pass any of its values on to a secret field.
    fn is_secret(self, model: &Model, scalar: usize) -> bool {
        match self {
            Self::Input(input) => model.input(input).is_secret(scalar),
            Self::Refinement(index) => {
                model.refinements[index].parts.iter().any(|part| model.input(part.input).has_secrets())
            }
        }
    }

    /// `SendB(amount: u32)`
    pub fn signature(self, model: &Model) -> String {
        let show =
            |(name, ty): (Option<&str>, &Type)| name.map_or(ty.to_string(), |name| format!("{name}: {ty}"));
        call(self.name(model), self.parameters(model).into_iter().map(show).collect())
    }
}

fn call(name: &str, arguments: Vec<String>) -> String {
    if arguments.is_empty() { name.to_owned() } else { format!("{name}({})", arguments.join(", ")) }
}

/// Gives the command, and its line with `_` for each secret.
pub fn parse(model: &Model, line: &str) -> Result<(Command, String), String> {
    let (word, rest) = name_and_rest(model, line);
    let keyword = if find(model, word).is_some() { "" } else { &word.to_lowercase() };
    let command = match (keyword, rest) {
        ("send", _) if rest.parse::<usize>().is_err() => return request(model, rest),
        ("send", number) | (number, "") if let Ok(number) = number.parse() => Command::Pick(number),
        ("wait", "") => Command::Wait(None),
        ("wait", time) => {
            Command::Wait(Some(lang::duration(time).map_err(|_| "`wait` takes a time such as 30ms or 2s")?))
        }
        ("run", "") => Command::Run(1),
        ("run", count) => {
            Command::Run(count.replace('_', "").parse().map_err(|_| "`run` takes a number of steps")?)
        }
        ("new", "") => Command::New,
        ("show", "") => Command::Show,
        ("help", "") | ("", "?") => Command::Help,
        ("quit" | "exit", "") => Command::Quit,
        _ if COMMANDS.iter().any(|(it, ..)| *it == keyword) => {
            return Err(format!("nothing can follow `{keyword}`"));
        }
        _ => return request(model, line),
    };
    Ok((command, line.to_owned()))
}

/// An imported label can be any text.
fn name_and_rest<'a>(model: &Model, line: &'a str) -> (&'a str, &'a str) {
    if find(model, line).is_some() {
        return (line, "");
    }
    let (word, rest) =
        line.split_at(line.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(line.len()));
    (word, rest.trim())
}

fn find(model: &Model, name: &str) -> Option<Choice> {
    Choice::all(model).find(|choice| choice.name(model) == name)
}

fn request(model: &Model, text: &str) -> Result<(Command, String), String> {
    let (name, rest) = name_and_rest(model, text);
    let choice = find(model, name).ok_or_else(|| unknown(model, name))?;
    let (parameters, signature) = (choice.parameters(model), choice.signature(model));
    let arguments = match rest {
        "" => vec!["_"; parameters.len()],
        _ => arguments(rest)
            .filter(|it| it.len() == parameters.len())
            .ok_or(format!("write it as `{signature}`"))?,
    };
    let mut values = Store::zeroed(parameters.iter().map(|(_, ty)| ty.width()).sum());
    let (mut is_given, mut shown) = (Vec::new(), Vec::new());
    for (number, (text, (_, ty))) in (1..).zip(arguments.into_iter().zip(parameters)) {
        let mut scalars = is_given.len()..is_given.len() + ty.width();
        if text != "_" {
            read(text, ty, &mut values, scalars.start)
                .map_err(|problem| format!("argument {number} of `{signature}` {problem}"))?;
        }
        is_given.resize(scalars.end, text != "_");
        shown.push(if scalars.any(|scalar| choice.is_secret(model, scalar)) { "_" } else { text }.to_owned());
    }
    let line = if rest.is_empty() { name.to_owned() } else { call(name, shown) };
    Ok((Command::Send(Request { choice, values, is_given }), line))
}

fn unknown(model: &Model, name: &str) -> String {
    let known = Choice::all(model).map(|it| it.name(model)).chain(COMMANDS.map(|(word, ..)| word));
    let help = did_you_mean(name, known).unwrap_or_else(|| "`help` lists them".to_owned());
    let name = if model.has_secrets() || name.is_empty() { "that".to_owned() } else { format!("`{name}`") };
    format!("{name} is no command and no input; {help}")
}

/// Splits `(1, [2, 3], "4, 5")` at its outer commas.
pub fn arguments(text: &str) -> Option<Vec<&str>> {
    let inner = text.strip_prefix('(')?.strip_suffix(')')?.trim();
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    let is_outer_comma = |c: char| {
        match (c, std::mem::take(&mut is_escaped)) {
            (_, true) => {}
            ('\\', _) => is_escaped = true,
            ('"', _) => is_quoted = !is_quoted,
            ('(' | '[' | '{', _) if !is_quoted => depth += 1,
            (')' | ']' | '}', _) if !is_quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !is_quoted
    };
    Some(inner.split_terminator(is_outer_comma).map(str::trim).collect())
}

pub fn read(text: &str, ty: &Type, values: &mut Store, first: usize) -> Result<(), String> {
    let is_read = match ty {
        Type::Duration => lang::duration(text).map(|it| values.values[first] = it.0.into()).is_ok(),
        Type::Int(_) => wire::read_value(&text.replace('_', ""), ty, values, first),
        _ => wire::read_value(text.strip_prefix("b\"").map_or(text, |_| &text[1..]), ty, values, first),
    };
    let misfit =
        ty.scalars().into_iter().zip(&values.values[first..]).find(|(ty, value)| !ty.admits(**value));
    match (misfit.map(|(ty, _)| ty), ty) {
        (None, _) if is_read => Ok(()),
        _ if text == HIDDEN => Err("is not shown; type its value, or `_`".to_owned()),
        (_, Type::Enum(it)) => Err(format!(
            "must be one of {}",
            it.variants.iter().map(|it| &*it.0).collect::<Vec<_>>().join(", ")
        )),
        (_, Type::Bytes { .. }) if !is_read => Err("must be in double quotes".to_owned()),
        (Some(Type::Bytes { length, .. }), _) if is_read => Err(format!("must be {length} bytes long")),
        (Some(scalar), _) if is_read => Err(format!("must lie in {}", scalar.range())),
        _ => Err(format!("is not written as a value of `{ty}` is")),
    }
}
