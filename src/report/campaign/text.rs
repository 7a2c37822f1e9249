//! A campaign as a person reads it.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};

use super::{Campaign, Record, Status};
use crate::report::{counted, one_line, thousands};

const SHOWN_TROUBLES: usize = 10;
const SHOWN_DEVICES: usize = 10;

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colour = match self {
            Self::Pass => AnsiColor::Green,
            Self::Fail | Self::ViolateFail | Self::Violate | Self::Error => AnsiColor::Red,
            Self::Inconclusive | Self::NotRun => AnsiColor::Yellow,
        };
        let style = Style::new().bold().fg_color(Some(colour.into()));
        write!(f, "{style}{}{style:#}", self.name())
    }
}

impl Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.status, one_line(&self.name))?;
        if self.steps > 0 {
            write!(f, ", {} steps in {:.2}s", thousands(self.steps), self.seconds)?;
        }
        Ok(())
    }
}

impl Display for Campaign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let troubles = self.troubles();
        for runs in troubles.iter().take(SHOWN_TROUBLES) {
            let first = runs[0];
            let others = (runs.len() > 1).then(|| format!(", and {} more like it", runs.len() - 1));
            writeln!(f, "{}: {}{}", first.status, one_line(&first.name), others.unwrap_or_default())?;
            writeln!(f, "  {}", one_line(first.message.as_deref().unwrap_or_default()))?;
            if let Some(folder) = first.folder.as_ref().filter(|_| first.status != Status::NotRun) {
                writeln!(f, "  command   {}\n  files     {}", one_line(&first.command()), one_line(folder))?;
            }
            writeln!(f)?;
        }
        if troubles.len() > SHOWN_TROUBLES {
            writeln!(f, "And {} more, which `--json` lists.\n", troubles.len() - SHOWN_TROUBLES)?;
        }
        writeln!(f, "{}: {}", Status::from(self.verdict), one_line(&self.title()))?;
        self.reasons.iter().try_for_each(|reason| writeln!(f, "  {}", one_line(reason)))?;
        self.facts().iter().try_for_each(|(name, text)| writeln!(f, "  {name:<10}{}", one_line(text)))
    }
}

impl Campaign {
    pub fn title(&self) -> String {
        let shard = self.shard.map(|shard| format!(", shard {shard}")).unwrap_or_default();
        format!("campaign {}{shard}", self.name)
    }

    /// Rows of a name and a text.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let counts = Status::ALL.iter().map(|status| (status, self.with(*status).count()));
        let counts =
            counts.filter(|(_, count)| *count > 0).map(|(it, count)| format!("{} {count}", it.name()));
        let mut rows = vec![("runs", format!("{}: {}", self.runs.len(), Vec::from_iter(counts).join(", ")))];
        let kept: Vec<_> = self.runs.iter().filter(|run| run.kept).collect();
        let time = if kept.is_empty() { format!(" in {:.2}s", self.seconds) } else { String::new() };
        rows.push(("steps", format!("{}{time}", thousands(self.steps))));
        if let Some(oldest) = kept.iter().filter_map(|run| run.started.as_ref()).min() {
            let kept = counted(kept.len(), "earlier result");
            rows.push(("kept", format!("{kept}, the first of {oldest}; `--fresh` does all runs again")));
        }
        if self.overlaps > 0 {
            rows.push((
                "overlap",
                format!("{} set aside; no failure was", counted(self.overlaps, "repeated result")),
            ));
        }
        let device = |run: &Record| match &run.device_version {
            Some(version) => format!("{}, version {version}", run.device_name()),
            None => run.device_name(),
        };
        let devices: BTreeSet<_> = self.runs.iter().filter(|run| run.steps > 0).map(device).collect();
        rows.extend(devices.iter().take(SHOWN_DEVICES).map(|device| ("device", device.clone())));
        if devices.len() > SHOWN_DEVICES {
            rows.push(("", format!("and {} more", devices.len() - SHOWN_DEVICES)));
        }
        rows
    }
}
