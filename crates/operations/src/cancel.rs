//! Cancelling runs, from any terminal.

use std::collections::HashSet;

use stoker_backend::Result;
use stoker_engine::Recovery;
use stoker_model::{RunEvent, RunId, Stop, StoredRun, Unmade, Verdict};
use stoker_query::Selector;
use stoker_store::Store;

/// These are cancelled in their own order, so that the children of a cancelled parent are skipped.
const RUNS_AT_ONCE: usize = 1000;

#[derive(Debug, Default)]
pub struct Cancelled {
    pub runs: usize,
    /// Runs that will now not be made.
    pub dropped: Vec<Unmade>,
    /// Runs that may be meant too, and cannot be told apart before they are made.
    pub unmade: Vec<Unmade>,
    /// Attempts on other hosts, which have been asked to stop and may not have heard.
    pub unreached: Vec<(RunId, String)>,
}

/// Keeps a sweep that is run again from asking for these runs, or for those after them.
/// Returns how many had ended without a result.
pub fn drop_for_good(store: &Store, runs: &[StoredRun]) -> Result<usize> {
    let mut dropped = 0;
    store.write_each(runs, |store, StoredRun { key, run, .. }| -> Result<()> {
        if store.apply(*key, RunEvent::Dropped)?.is_some() {
            dropped += 1;
            for child in store.descendants(run.id)? {
                store.apply(child, RunEvent::Dropped)?;
            }
        }
        Ok(())
    })?;
    Ok(dropped)
}

/// Cancels the selected runs, with those that their sweeps have yet to make, and waits until their
/// processes are gone. [`Stop::Now`] also gives up on attempts of other hosts. `waiting` is told how
/// many attempts are being stopped.
pub fn cancel(
    store: &Store,
    selector: &Selector,
    stop: Stop,
    waiting: impl FnOnce(usize),
) -> Result<Cancelled> {
    let ids_of =
        |runs: &[StoredRun]| HashSet::<RunId>::from_iter(runs.iter().map(|stored| stored.run.id));
    let mut selected = selector.runs(store)?;
    let mut ids = ids_of(&selected);
    let mut dropped = store.unmade()?;
    dropped.retain(|(_, unmade)| selector.covers(unmade, |id| ids.contains(&id)));
    if !dropped.is_empty() {
        store.write_each(&dropped, |store, (launch, unmade)| {
            store.close_unmade(*launch, unmade).map(drop)
        })?;
        // Runs may have been made meanwhile. If none was, the experiment's name may be unknown now.
        selected = selector.runs(store).unwrap_or(selected);
        ids = ids_of(&selected);
    }
    let runs = Vec::from_iter(selected.iter().map(|stored| stored.key));
    let dropped = dropped.into_iter().map(|(_, own)| own).collect();
    let mut cancelled = Cancelled { dropped, ..Cancelled::default() };
    // From the back of the queue, so that a launcher is not driven on to runs that are about to go.
    store.write_each(runs.rchunks(RUNS_AT_ONCE), |store, some| -> Result<()> {
        for &run in some {
            let status = store.apply(run, RunEvent::Cancelled)?;
            cancelled.runs += usize::from(status.is_some_and(|status| status.state().has_ended()));
        }
        Ok(())
    })?;
    let mut attempts = store.open_attempts()?;
    attempts.retain(|attempt| ids.contains(&attempt.id));
    waiting(attempts.len());
    cancelled.unreached = Recovery::stop(store, &runs, &attempts, stop)?;
    for attempt in attempts {
        let ended =
            store.attempts(attempt.run)?.into_iter().find(|own| own.number == attempt.number);
        let verdict = ended.and_then(|ended| ended.outcome).map(|outcome| outcome.verdict);
        cancelled.runs += usize::from(verdict.is_some_and(|verdict| verdict != Verdict::Succeeded));
    }
    let unmade = store.unmade()?.into_iter().map(|(_, unmade)| unmade);
    cancelled.unmade.extend(unmade.filter(|own| selector.means(own, |id| ids.contains(&id))));
    Ok(cancelled)
}
