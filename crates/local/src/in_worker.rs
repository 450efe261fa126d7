//! What a Slurm worker needs of its node, besides what a launcher does. It has no database.

use std::time::Duration;

use stoker_backend::Result;
use stoker_model::{Code, Problem, Run, RunKey, StoredRun, Verdict};
use stoker_supervisor::AttemptSpec;

use crate::backend::LocalBackend;

impl LocalBackend {
    /// Refuses a run that would not fit even if it were alone here.
    pub fn check_fit(&mut self, run: &Run) -> Result<()> {
        self.survey([&*run.recipe].into_iter().filter(|recipe| recipe.gpu_count(true) > 0))?;
        // Its runs come one by one, and none is to take all the cores.
        self.size = usize::MAX;
        if !self.options.cpu && run.recipe.gpu_count(true) > 0 && !self.admission.has_gpus {
            let hint = "`srun --gres=gpu:1 stoker doctor` shows what a job finds; for runs without a GPU, add `--cpu`";
            return Err(Problem::new("the worker finds no GPU", hint).into());
        }
        self.admission.check(&run.experiment, &run.recipe, &self.options, &self.machine)
    }

    pub fn duration(&self, run: &Run) -> Option<Duration> {
        self.booker.scheduler.duration(run, self.needs(run, None))
    }

    /// The offered runs that have no room yet.
    pub fn waiting(&self) -> impl Iterator<Item = RunKey> {
        self.positions.keys().copied()
    }

    /// Tries to win a placed run's attempt, which its status has as begun. Another worker may be first.
    pub fn claim(&mut self, stored: &StoredRun, code: Code) -> Result<bool> {
        let in_job = stored.status.placement().map(|placement| (placement.clone(), code));
        let spec = AttemptSpec { in_job, ..self.spec(stored)? };
        let placed = self.placed.get_mut(&stored.key).expect("only placed runs are claimed");
        let has_won = placed.supervisor.begin(&spec)?;
        placed.claimed = Some(spec);
        Ok(has_won)
    }

    /// Stops all attempts, which then get this verdict.
    pub fn end_all(&self, verdict: &Verdict) {
        for attempt in self.running.values() {
            // If that fails, Slurm's own TERM follows.
            _ = attempt.folder.request_early_end(verdict);
            attempt.wake();
        }
    }
}
