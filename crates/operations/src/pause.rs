//! Holding runs in the queue.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use stoker_backend::Result;
use stoker_engine::Recovery;
use stoker_model::{Hold, RunEvent, RunId, State, Stop};
use stoker_query::Selector;
use stoker_store::Store;

use crate::presets::change_presets;

pub struct Paused {
    pub held: usize,
    /// The runs that end by themselves, or are on another host and have yet to stop.
    pub running: usize,
    /// The experiments whose future runs are held too.
    pub unmade: BTreeSet<Arc<str>>,
    pub unreached: Vec<(RunId, String)>,
}

/// Holds the selected runs, with those that their sweeps have yet to make. With `now` it also stops
/// the running ones and waits for that; `waiting` is then told how many there are.
pub fn pause(
    store: &Store,
    selector: &Selector,
    now: bool,
    waiting: impl FnOnce(usize),
) -> Result<Paused> {
    selector.check_names(store)?;
    let unmade = change_presets(store, selector, |preset| preset.is_paused = true)?;
    let runs = selector.runs(store)?.into_iter().filter(|own| !own.status.state().has_ended());
    let keys = Vec::from_iter(runs.map(|stored| stored.key));
    // From the back of the queue, so that a launcher is not driven on to runs that are about to be held.
    store.write_each(keys.iter().rev(), |store, &key| {
        store.apply(key, RunEvent::Held(Hold::Paused)).map(drop)
    })?;
    let mut recovery = Recovery::default();
    recovery.take_back(store, &keys)?;
    let mut unreached = Vec::new();
    if now {
        // A job may have begun one of them just before it could be taken back.
        recovery.catch_up(store)?;
        let mut attempts = store.open_attempts()?;
        let meant = HashSet::<_>::from_iter(&keys);
        attempts.retain(|attempt| meant.contains(&attempt.run));
        waiting(attempts.len());
        unreached = Recovery::stop(store, &keys, &attempts, Stop::Gently(None))?;
    }
    let runs = store.runs_with_keys(&keys)?;
    let count = |state| runs.iter().filter(|own| own.status.state() == state).count();
    Ok(Paused { held: count(State::Queued), running: count(State::Running), unmade, unreached })
}
