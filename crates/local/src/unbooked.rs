//! Telling of runs that use a GPU which they have not booked.

use std::collections::HashSet;
use std::sync::Arc;

use stoker_launcher::Update;
use stoker_model::{Problem, Usage};

use crate::running::RunningAttempt;

/// The experiments that have been warned of. Their other runs would only say the same.
#[derive(Default)]
pub struct UnbookedGpus(HashSet<Arc<str>>);

impl UnbookedGpus {
    pub fn warn(&mut self, attempt: &RunningAttempt, usage: &Usage) -> Option<Update> {
        if usage.unbooked_gpus.is_empty() || !self.0.insert(attempt.experiment.clone()) {
            return None;
        }
        let RunningAttempt { id, experiment, placement, .. } = attempt;
        let (booked, used) = (placement.labels(), usage.unbooked_gpus.join(","));
        let message = format!(
            "run {id} of `{experiment}` has booked GPU {booked}, but holds memory on GPU {used}, where it is now counted"
        );
        let hint =
            "its command must leave `CUDA_VISIBLE_DEVICES` as it is; `--devices` limits the GPUs";
        Some(Update::Warning(Problem::new(message, hint)))
    }
}
