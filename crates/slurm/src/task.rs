//! A run as a job knows it: from its spec and its attempts' folders, by the database's own rules.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stoker_backend::Result;
use stoker_model::{Account, Evidence, Options, Run, Status};
use stoker_store::{AttemptFolder, Layout};

/// What a task is to run. A later release may read it: new fields need a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskSpec {
    pub run: Arc<Run>,
    /// When it was handed over.
    pub status: Status,
    pub options: Options,
    /// The first attempt of its parent's job, if that had yet to succeed.
    pub parents_attempt: Option<u32>,
}

impl TaskSpec {
    /// True also of a run that has no parent.
    pub fn parent_has_finished(&self, layout: &Layout) -> Result<bool> {
        let Some((parent, first)) = self.run.parent.as_ref().zip(self.parents_attempt) else {
            return Ok(true);
        };
        for number in first..=layout.last_attempt(parent.id, first) {
            let outcome = layout.attempt(parent.id, number).outcome()?;
            if outcome.is_some_and(|outcome| outcome.verdict.is_finish()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Brings `status` up to the attempts of the submission with this `token`, and tells whether
    /// the run is still that submission's. `end` gives the end of the newest attempt, if it has one.
    pub fn replay(
        &mut self,
        layout: &Layout,
        token: &str,
        end: impl Fn(&AttemptFolder, &Status) -> Result<Option<Account>>,
    ) -> Result<bool> {
        let Self { run, status, .. } = self;
        stoker_launcher::replay(run, status, token, |number| layout.attempt(run.id, number), end)
    }
}
