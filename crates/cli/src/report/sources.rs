//! What the parts of a report are made from, and how they keep it small.

use std::collections::HashMap;

use stoker_metrics::output;
use stoker_model::{Attempt, RunKey, StoredRun};
use stoker_store::Store;

use crate::ui::{self, Labels};

/// The runs of a report, with what its parts need to know of them.
pub struct Sources<'a> {
    pub store: &'a Store,
    pub runs: HashMap<RunKey, &'a StoredRun>,
    /// Each run's, oldest first.
    pub attempts: HashMap<RunKey, Vec<Attempt>>,
    /// Why each run was asked for.
    pub notes: HashMap<RunKey, Vec<String>>,
    pub labels: Labels,
}

impl Sources<'_> {
    pub fn label(&self, stored: &StoredRun) -> String {
        text(&self.labels.in_full(&stored.run))
    }
}

/// Somebody's text, of bounded length, with what cannot be seen spelt out.
pub fn text(text: &str) -> String {
    output::shorten(&ui::clean(text))
}
