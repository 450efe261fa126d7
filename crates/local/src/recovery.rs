//! Attempts on this machine that no launcher of this process watches.

use std::collections::HashSet;
use std::mem;
use std::time::Duration;

use rustix::process::Signal;
use stoker_backend::{Result, kill_survivors, presence};
use stoker_host::{now_ms, process};
use stoker_model::{
    Attempt, AttemptEnd, Circumstances, Evidence, Fate, Liveness, Outcome, Presence, RunId,
    Started, Stop, fate,
};
use stoker_store::Store;

const POLL: Duration = Duration::from_millis(20);

/// Records the attempts that have ended while their launcher could not.
pub fn catch_up(store: &Store) -> Result<()> {
    let mut ended = Vec::new();
    for attempt in store.open_attempts()?.into_iter().filter(|own| own.placement.job.is_none()) {
        let folder = store.layout().attempt(attempt.id, attempt.number);
        let outcome = match store.launch(attempt.owner)?.liveness() {
            Liveness::Alive => None,
            // It may be about to begin the attempt, which must not be voided.
            Liveness::Elsewhere => folder.outcome()?,
            Liveness::Dead | Liveness::Suspended => fate(&folder, now_ms(), presence)?.outcome(),
        };
        ended.extend(outcome.map(|outcome| (attempt, outcome)));
    }
    record(store, ended)
}

/// Waits until the attempts have stopped. [`Stop::Now`] also gives up on those of other hosts, which
/// are otherwise returned.
pub fn wait_until_stopped(
    store: &Store,
    attempts: &[Attempt],
    stop: Stop,
) -> Result<Vec<(RunId, String)>> {
    let look = |started: &Started| match presence(started) {
        Presence::Unknown if stop == Stop::Now => Presence::Gone(None),
        known => known,
    };
    let mut left: Vec<&Attempt> =
        attempts.iter().filter(|own| own.placement.job.is_none()).collect();
    let mut unreached = Vec::new();
    let mut woken = HashSet::new();
    while !left.is_empty() {
        let mut ended = Vec::new();
        for attempt in mem::take(&mut left) {
            match fate(&store.layout().attempt(attempt.id, attempt.number), now_ms(), look)? {
                Fate::Ended(outcome) | Fate::Closed(outcome) => {
                    ended.push((attempt.clone(), outcome))
                }
                Fate::Open(Presence::Unknown, started) => {
                    unreached.push((attempt.id, started.supervisor.host))
                }
                Fate::Open(presence, started) => {
                    if presence == Presence::Orphaned {
                        kill_survivors(&started);
                    } else if woken.insert(attempt.run) {
                        process::signal(started.supervisor.process, Signal::CONT);
                    }
                    left.push(attempt);
                }
            }
        }
        record(store, ended)?;
        if !left.is_empty() {
            std::thread::sleep(POLL);
        }
    }
    Ok(unreached)
}

fn record(store: &Store, ended: Vec<(Attempt, Outcome)>) -> Result<()> {
    if ended.is_empty() {
        return Ok(());
    }
    store.write(|store| {
        for (Attempt { run, id, number, placement, .. }, outcome) in ended {
            stoker_booking::release(&placement);
            let Some(stored) = store.runs_with_keys(&[run])?.pop() else { continue };
            let superseded = store.layout().attempt(id, number + 1).path().exists();
            let circumstances = Circumstances { superseded, ..Circumstances::default() };
            let allowed_retries = stored.run.recipe.retries;
            store
                .end_attempt(run, AttemptEnd { number, outcome, circumstances, allowed_retries })?;
        }
        Ok(())
    })
}
