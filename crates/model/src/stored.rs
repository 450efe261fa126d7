//! Runs as a store knows them.

use std::borrow::Cow;
use std::sync::Arc;

use crate::keys::RunKey;
use crate::placement::Placement;
use crate::run::Run;
use crate::status::Status;

/// A copy is cheap, and shares all that is large.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredRun {
    pub key: RunKey,
    pub run: Arc<Run>,
    pub status: Status,
}

impl StoredRun {
    /// The run as it was with the result that its rerun has yet to replace. Where versions are
    /// compared, that result is of other code, and must not pass for this one's.
    pub fn earlier(&self) -> Option<Self> {
        let status = self.status.earlier().filter(|_| self.run.recipe.revision.is_none())?;
        Some(Self { status, key: self.key, run: self.run.clone() })
    }

    /// The run with the result that counts for it, which is the earlier one until a rerun has succeeded.
    pub fn standing(&self) -> Cow<'_, Self> {
        self.earlier().map_or(Cow::Borrowed(self), Cow::Owned)
    }

    /// The GPUs that an attempt's time is counted for. A run on the CPU counts as one.
    pub fn gpus_in(&self, placement: &Placement) -> u32 {
        let nodes = self.run.recipe.nodes.filter(|_| placement.job.is_some()).unwrap_or(1);
        (placement.gpus.len() as u32 * nodes).max(1)
    }

    /// Whether it was stopped because it went wrong, rather than for being behind, levelling off or
    /// reaching its aim.
    pub fn has_diverged(&self) -> bool {
        self.status.early_stop().is_some_and(|stop| stop.has_diverged(&self.run.recipe.metrics))
    }
}
