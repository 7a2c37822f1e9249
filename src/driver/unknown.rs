//! Reports a line that an imported model does not know.

use super::{Driver, SessionId};
use crate::model::Diagnostic;

impl Driver<'_> {
    /// Any line is a label there, so one that the file lacks is a wrong output and not a broken one.
    pub(super) fn unknown_label(&self, id: SessionId, line: &[u8]) -> Diagnostic {
        const SHOWN: usize = 4;
        let configs = self.sessions[id as usize].set.configs();
        let mut owed: Vec<_> = configs.iter().flat_map(|config| config.owed(self.graph)).collect();
        owed.sort_by_key(|it| it.span);
        owed.dedup_by_key(|it| it.output);
        owed.truncate(SHOWN);
        let (seen, due) =
            (self.show_output(Some(id), line), Vec::from_iter(owed.iter().map(|it| &it.text[..])));
        let report = if due.is_empty() {
            let state = self.graph.node(configs[0].node).state;
            Diagnostic::error(format!("{seen} came"))
                .label(self.graph.model.machine.states[state.index()].span, "in this state")
        } else {
            let report = Diagnostic::error(format!("{seen} came where {} was due", due.join(" or ")));
            owed.iter().fold(report, |report, it| report.label(it.span, format!("expected {}", it.text)))
        };
        report.note("the model has no such output in any state")
    }
}
