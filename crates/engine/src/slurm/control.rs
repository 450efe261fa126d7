//! Taking runs back from Slurm.

use std::time::{Duration, Instant};

use stoker_store::{Cause, RunKey, State, Status, Stop, Store, StoredRun};

use super::tracker::Tracker;
use super::{commands, step};
use crate::Result;

const POLL: Duration = Duration::from_millis(50);
/// How long `--force` waits for a job to tell of its own end.
const FORCED_PATIENCE: Duration = Duration::from_secs(15);

/// Waits until Slurm has none of these runs, which have been cancelled in the store and in their
/// attempts' folders.
pub fn see_off(store: &Store, keys: &[RunKey], stop: Stop) -> Result<()> {
    let (began, mut tracker, mut keys) = (Instant::now(), Tracker::default(), keys.to_vec());
    loop {
        tracker.step(store, Duration::ZERO)?;
        let mut runs = store.runs_with_keys(&keys)?;
        runs.retain(|StoredRun { status, .. }| {
            status.task.is_some() && (status.cancelling || status.state.has_ended())
        });
        if runs.is_empty() {
            return Ok(());
        }
        if stop == Stop::Now && began.elapsed() > FORCED_PATIENCE {
            for StoredRun { run, status, .. } in runs.iter().filter(|own| own.status.cancelling) {
                step::close(
                    &store.layout().attempt(run.id, status.latest),
                    Some(Cause::Cancelled),
                )?;
            }
        }
        keys = runs.iter().map(|stored| stored.key).collect();
        std::thread::sleep(POLL);
    }
}

/// Takes back those of the runs that have not begun, and leaves them queued.
pub fn withdraw(store: &Store, keys: &[RunKey]) -> Result<()> {
    let withdrawn = store.write(|store| -> Result<_> {
        let mut withdrawn = Vec::new();
        for StoredRun { key, run, mut status } in store.runs_with_keys(keys)? {
            if let Some(task) = status.task.take().filter(|_| status.state == State::Queued)
                && store.layout().attempt(run.id, status.next()).void()?
            {
                store.set_status(key, &Status { voided: status.next(), ..status })?;
                withdrawn.extend(task.id);
            }
        }
        Ok(withdrawn)
    })?;
    commands::scancel(&withdrawn);
    Ok(())
}
