//! A report as one page with no script, which loads nothing. Every list on it has a limit, so its size does not
//! depend on how long a run was.

mod campaign;
mod coverage;
mod failure;
mod job;
mod latency;
mod measured;
mod parts;
mod plot;
mod sequence;
mod suite;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::parts::{Section, facts, prose};
use super::campaign::Status;
use super::{Recording, Subject, Verdict, counted, inert, thousands};
use crate::model::Model;

const STYLE: &str = include_str!("style.css");
/// A second line of defence: even markup that slipped through could run nothing and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

struct Page {
    /// `None` where there is no verdict.
    status: Option<Status>,
    title: String,
    subtitle: String,
    /// The sentences that say what came out.
    lead: Vec<String>,
    /// The main figures, each with its name first.
    tiles: Vec<(&'static str, String)>,
    sections: Vec<Option<Section>>,
}

impl Subject {
    pub fn to_html(&self) -> String {
        let page = match self {
            Self::Job(job, folder) => job::page(job, folder),
            Self::Campaign(campaign, folder) => campaign::page(campaign, folder),
            Self::Trace(recording) => trace_page(recording),
            Self::Model(model) => model_page(model),
            Self::Suite(it, model) => suite::page(it, model),
        };
        inert(&page.render().into_string()) + "\n"
    }
}

impl Page {
    fn render(&self) -> Markup {
        let sections = || self.sections.iter().flatten();
        let anchor = |section: &Section| section.title.to_lowercase().replace(' ', "-");
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { @if let Some(status) = self.status { (status.name()) ": " } (self.title) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header class=[self.status.map(parts::class)] {
                        h1 { @if let Some(status) = self.status { span #verdict { (status.name()) } " " } (self.title) }
                        p.quiet { (self.subtitle) }
                        @for line in &self.lead { p.lead { (prose(line)) } }
                        dl.tiles { @for (name, figure) in &self.tiles { div { dt { (name) } dd { (figure) } } } }
                    }
                    nav { @for section in sections() { a href={ "#" (anchor(section)) } { (section.title) } } }
                    main {
                        @for section in sections() {
                            section id=(anchor(section)) { h2 { (section.title) } (section.body) }
                        }
                    }
                    footer.quiet { "Written by deltick " (env!("CARGO_PKG_VERSION")) }
                }
            }
        }
    }
}

fn trace_page(Recording { header, failures, events, cut }: &Recording) -> Page {
    let model = header.model.compile().ok();
    let first = failures
        .first()
        .map_or("This trace records no failure. `deltick judge` gives it a verdict.", |it| &it.message);
    let setting = [
        ("Link", header.link.clone()),
        ("Seed", header.seed.to_string()),
        ("Written by", header.writer.clone()),
    ];
    Page {
        status: Verdict::of_failures(failures.iter().map(|it| it.kind)).map(Status::from),
        title: model.as_ref().map_or("Trace".to_owned(), |model| model.name.clone()),
        subtitle: format!("trace of a run on {}", header.link),
        lead: std::iter::once(first.to_owned()).chain(cut.clone()).collect(),
        tiles: vec![("Events", thousands(*events)), ("Failures", thousands(failures.len() as u64))],
        sections: vec![
            failure::of_trace(failures),
            model.as_ref().map(coverage::of_model),
            Section::new("Set-up", facts(setting.into_iter().chain(job::model_facts(&header.model)))),
        ],
    }
}

fn model_page(model: &Model) -> Page {
    let machine = &model.machine;
    Page {
        status: None,
        title: model.name.clone(),
        subtitle: format!(
            "{}, {}",
            counted(machine.states.len(), "state"),
            counted(machine.transitions.len(), "handler")
        ),
        lead: Vec::new(),
        tiles: Vec::new(),
        sections: vec![Some(coverage::of_model(model))],
    }
}
