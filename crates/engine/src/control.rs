//! Cancelling runs, from any terminal.

use std::collections::HashSet;

use stoker_model::{FollowUp, RunEvent, RunId, RunKey, Stop, StoredRun, Study, Verdict};
use stoker_store::{Selector, Store};

use crate::Result;
use crate::backends::Backends;

#[derive(Debug, Default)]
pub struct Cancelled {
    pub runs: usize,
    /// Runs that will now not be made.
    pub dropped: Vec<FollowUp>,
    /// Runs that may be meant too, and cannot be told apart before they are made.
    pub unmade: Vec<FollowUp>,
    pub ended_searches: Vec<Study>,
    /// Those that go on, and may make more runs like the cancelled ones.
    pub searches: Vec<Study>,
    /// Attempts on other hosts, which have been asked to stop and may not have heard.
    pub unreached: Vec<(stoker_model::RunId, String)>,
}

/// Keeps a sweep that is run again from asking for these runs, or for those after them.
/// Returns how many had ended without a result.
pub fn drop_for_good(store: &Store, runs: &[StoredRun]) -> Result<usize> {
    store.write(|store| {
        let mut dropped = 0;
        for StoredRun { key, run, .. } in runs {
            if store.apply(*key, RunEvent::Dropped)?.is_some() {
                dropped += 1;
                for child in store.descendants(run.id)? {
                    store.apply(child, RunEvent::Dropped)?;
                }
            }
        }
        Ok(dropped)
    })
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
    // A name that is wrong ends no search.
    let mut selected = store.select(selector)??;
    let mut searches = store.searches()?;
    let ended = Vec::from_iter(searches.extract_if(.., |(_, own)| selector.covers_search(own)));
    if !ended.is_empty() {
        store.write(|store| {
            ended.iter().try_for_each(|(launch, own)| store.end_search(*launch, &own.experiment))
        })?;
        // With the runs that they have made meanwhile.
        selected = store.select(selector)?.unwrap_or(selected);
    }
    let ids: HashSet<RunId> = selected.iter().map(|stored| stored.run.id).collect();
    let runs: Vec<RunKey> = selected.into_iter().map(|stored| stored.key).collect();
    searches.retain(|(_, own)| selector.means_search(own));
    let [ended_searches, searches] =
        [ended, searches].map(|all| all.into_iter().map(|(_, own)| own).collect());
    let mut cancelled = Cancelled { ended_searches, searches, ..Cancelled::default() };
    let mut attempts = store.write(|store| {
        for (launch, follow_up) in store.follow_ups()? {
            if selector.covers(&follow_up, |id| ids.contains(&id)) {
                store.close_follow_up(launch, &follow_up)?;
                cancelled.dropped.push(follow_up);
            }
        }
        for &run in &runs {
            let status = store.apply(run, RunEvent::Cancelled)?;
            cancelled.runs += usize::from(status.is_some_and(|status| status.state().has_ended()));
        }
        store.open_attempts()
    })?;

    attempts.retain(|attempt| ids.contains(&attempt.id));
    waiting(attempts.len());
    cancelled.unreached = Backends::new(store.layout()).see_off(store, &runs, &attempts, stop)?;
    for attempt in attempts {
        let ended =
            store.attempts(attempt.run)?.into_iter().find(|own| own.number == attempt.number);
        let verdict = ended.and_then(|ended| ended.outcome).map(|outcome| outcome.verdict);
        cancelled.runs += usize::from(verdict.is_some_and(|verdict| verdict != Verdict::Succeeded));
    }
    let unmade = store.follow_ups()?.into_iter().map(|(_, follow_up)| follow_up);
    cancelled.unmade.extend(unmade.filter(|own| selector.means(own, |id| ids.contains(&id))));
    Ok(cancelled)
}
