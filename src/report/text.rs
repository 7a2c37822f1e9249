//! A run's summary as a person reads it.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};

use super::{Summary, Verdict};
use crate::model::Level;
use crate::time::Nanos;

const SHOWN_UNCOVERED: usize = 8;

/// `1,234,567`
pub fn thousands(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// `1 run`, `2 runs`
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(count as u64), if count == 1 { "" } else { "s" })
}

/// Escapes what a terminal would obey, what XML cannot hold, and what turns the direction of the text around.
pub fn inert(text: &str) -> String {
    let is_unruly =
        |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
    let mut tame = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unruly(c) || c.is_control() && c != '\n' {
            tame.extend(c.escape_default())
        } else {
            tame.push(c)
        }
    }
    tame
}

/// Escapes line breaks, and whatever else a terminal would obey.
pub fn one_line(text: &str) -> String {
    inert(text).replace('\n', "\\n")
}

fn counts<'a>(all: impl IntoIterator<Item = (impl Display, &'a u64)>) -> String {
    all.into_iter()
        .map(|(name, count)| format!("{name} {}", thousands(*count)))
        .collect::<Vec<_>>()
        .join(", ")
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut warnings = self.deviations.iter().filter(|it| it.level == Level::Should);
        warnings.try_for_each(|it| writeln!(f, "{}\n", it.details))?;
        for failure in &self.failures {
            // A result that was read back has no colours.
            writeln!(
                f,
                "{}",
                if failure.coloured.is_empty() { &failure.details } else { &failure.coloured }
            )?;
            if failure.count > 1 {
                writeln!(f, "({} failures of this kind at this place)", thousands(failure.count))?;
            }
            writeln!(f)?;
        }
        let (word, colour) = match self.verdict {
            Verdict::Pass => ("pass", AnsiColor::Green),
            Verdict::Fail => ("fail", AnsiColor::Red),
            Verdict::Violate => ("violate", AnsiColor::Red),
            Verdict::ViolateFail => ("violate_fail", AnsiColor::Red),
            Verdict::Inconclusive => ("inconclusive", AnsiColor::Yellow),
        };
        let style = Style::new().bold().fg_color(Some(colour.into()));
        writeln!(f, "{style}{word}{style:#}: {} on {}, seed {}", self.model, self.link, self.seed)?;
        self.reasons.iter().try_for_each(|reason| writeln!(f, "  {reason}"))?;
        if self.outputs > 0 { self.figures(f) } else { Ok(()) }
    }
}

impl Summary {
    fn figures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |name: &str, text: String| {
            if text.is_empty() { Ok(()) } else { writeln!(f, "  {name:<10}{text}") }
        };
        let micros = |micros: f64| Nanos((micros * 1e3) as i64);
        let (rate, reaction) =
            (thousands((self.steps as f64 / self.seconds.max(1e-6)) as u64), self.reaction_us);
        let stopped = match self.stopped_by.as_str() {
            "interrupted" => "on request",
            "exhausted" => "early: no key is left to use, or the device cannot be brought back to its start",
            _ => "",
        };
        let clock = if self.virtual_time { " of virtual time" } else { "" };
        row("steps", format!("{} in {:.2}s{clock}, {rate} a second", thousands(self.steps), self.seconds))?;
        row("stopped", stopped.to_owned())?;
        row(
            "sessions",
            format!(
                "{}, at most {} open at once",
                thousands(self.sessions.into()),
                thousands(self.peak_open.into())
            ),
        )?;
        row("outcomes", counts(&self.outcomes))?;
        row("silences", counts([("tick", &self.ticks), ("delta", &self.deltas)]))?;
        for it in &self.deviations {
            row(if it.level == Level::Waived { "waived" } else { "should" }, it.to_string())?;
        }
        row("unjudged", counts(&self.unjudged))?;
        if self.left_over > 0 {
            row(
                "ignored",
                format!("{} outputs at the start, for keys of an earlier run", thousands(self.left_over)),
            )?;
        }
        if self.pauses > 0 {
            row(
                "pauses",
                format!(
                    "{}, which extended deadlines by {} in all",
                    thousands(self.pauses),
                    micros(self.paused_ms * 1e3)
                ),
            )?;
        }
        if self.repeated_frames > 0 {
            row("link", format!("{} frames sent again", thousands(self.repeated_frames)))?;
        }
        if reaction.max > 0.0 && !self.virtual_time {
            row(
                "reaction",
                format!(
                    "p50 {}, p99 {}, max {}",
                    micros(reaction.p50),
                    micros(reaction.p99),
                    micros(reaction.max)
                ),
            )?;
        }
        self.goals.rows().into_iter().try_for_each(|(name, text)| row(name, text))?;
        row("coverage", format!("{} of {} handlers", self.coverage.covered, self.coverage.total))?;
        if !self.failures.is_empty() || !self.goals.purposes.is_empty() || !self.goals.covers.is_empty() {
            return Ok(());
        }
        if let Some(state) = &self.coverage.dead_end {
            row(
                "",
                format!(
                    "nothing leads back from `{state}`; give the model a `reset`, or an imported one `--reset`"
                ),
            )?;
        }
        self.coverage
            .uncovered
            .iter()
            .take(SHOWN_UNCOVERED)
            .try_for_each(|it| row("", format!("not covered: {it}")))?;
        match self.coverage.uncovered.len().saturating_sub(SHOWN_UNCOVERED) {
            0 => Ok(()),
            more => row("", format!("and {more} more, which `--json` lists")),
        }
    }
}
