//! Taking runs back from Slurm.

use std::time::{Duration, Instant};

use stoker_backend::Result;
use stoker_model::{Cause, Evidence, Presence, RunEvent, RunKey, State, Stop, StoredRun};
use stoker_store::Store;

use crate::commands::SCANCEL_TIMEOUT;
use crate::tracker::Tracker;
use crate::{account, commands};

const POLL: Duration = Duration::from_millis(50);
/// Enough for a job to see a request, and to tell of its end.
const NOTICE: Duration = Duration::from_secs(5);
/// How long `--force` waits for a job to tell of its own end.
const FORCED_PATIENCE: Duration = Duration::from_secs(15);

/// Waits until Slurm has none of these runs, which have been cancelled or paused in the store and in their
/// attempts' folders. `grace` is the longest that any of them was launched with.
pub fn wait_until_stopped(
    store: &Store,
    keys: &[RunKey],
    stop: Stop,
    grace: Duration,
) -> Result<()> {
    let began = Instant::now();
    let mut tracker = Tracker::default();
    let mut keys = keys.to_vec();
    // A job that is suspended cannot see the request, so in the end Slurm is asked too.
    let mut ask_slurm_after = Some(match stop {
        Stop::Gently(own) => own.unwrap_or(grace) + NOTICE,
        Stop::Now => Duration::ZERO,
    });
    loop {
        tracker.step(store, Duration::ZERO)?;
        let mut runs = store.runs_with_keys(&keys)?;
        runs.retain(|StoredRun { status, .. }| {
            status.task().is_some()
                && (status.is_cancelling() || status.state().has_ended() || status.is_paused())
        });
        if runs.is_empty() {
            return Ok(());
        }
        if ask_slurm_after.take_if(|after| began.elapsed() >= *after).is_some() {
            let cancelled =
                runs.iter().filter(|own| own.status.is_cancelling() || !own.status.is_paused());
            let jobs = Vec::from_iter(cancelled.filter_map(|own| own.status.task()?.id.clone()));
            commands::scancel(&[], &jobs, SCANCEL_TIMEOUT);
        }
        if stop == Stop::Now && began.elapsed() > FORCED_PATIENCE {
            for StoredRun { run, status, .. } in
                runs.iter().filter(|own| own.status.is_cancelling())
            {
                let folder = store.layout().attempt(run.id, status.latest());
                let gone = Presence::Gone(Some(Cause::Cancelled));
                match status.placement().and_then(|placement| placement.job.as_ref()) {
                    Some(job) => _ = account::settle(&folder, job, gone)?,
                    None => _ = account::outcome(&folder, |_| gone)?,
                }
            }
        }
        keys = runs.iter().map(|stored| stored.key).collect();
        std::thread::sleep(POLL);
    }
}

/// Takes back those of the runs that have not begun, and leaves them queued.
pub fn withdraw(store: &Store, keys: &[RunKey], scancel_timeout: Duration) -> Result<()> {
    let mut handed =
        if store.submissions()?.is_empty() { Vec::new() } else { store.runs_with_keys(keys)? };
    handed.retain(|stored| stored.status.task().is_some());
    let mut jobs = Vec::new();
    store.write_each(handed, |store, StoredRun { key, run, .. }| -> Result<()> {
        let status = store.status(key)?.filter(|status| status.state() == State::Queued);
        if let Some((task, next)) =
            status.as_ref().and_then(|status| Some((status.task()?, status.next())))
            && store.layout().attempt(run.id, next).void()?
        {
            store.apply(key, RunEvent::TakenBack { is_voided: true })?;
            store.layout().submission(&task.token).revoke(task.index);
            jobs.extend(task.id.clone());
        }
        Ok(())
    })?;
    commands::scancel(&[], &jobs, scancel_timeout);
    Ok(())
}
