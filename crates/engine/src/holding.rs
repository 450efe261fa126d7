//! Pausing runs and releasing them, from any terminal.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use stoker_model::{Hold, LaunchKey, Order, RunEvent, RunId, State, Stop};
use stoker_store::{Selector, Store, Transaction};

use crate::Result;
use crate::backends::Backends;

/// The experiments that have runs yet to be made, each with the launch that will make them.
pub type Unmade = BTreeSet<(LaunchKey, Arc<str>)>;

pub struct Paused {
    pub held: usize,
    /// They end by themselves, or are on another host and have yet to stop.
    pub running: usize,
    pub unmade: Unmade,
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
    let (keys, unmade) = store.write(|store| -> Result<_> {
        let runs =
            store.select(selector)??.into_iter().filter(|own| !own.status.state().has_ended());
        let keys = Vec::from_iter(runs.map(|stored| stored.key));
        keys.iter()
            .try_for_each(|&key| store.apply(key, RunEvent::Held(Hold::Paused)).map(drop))?;
        let unmade = give_orders(store, selector, |order| order.is_paused = true)?;
        Ok((keys, unmade))
    })?;
    let mut backends = Backends::new(store.layout());
    backends.take_back(store, &keys)?;
    let mut unreached = Vec::new();
    if now {
        // A job may have begun one of them just before it could be taken back.
        backends.catch_up(store)?;
        let mut attempts = store.open_attempts()?;
        let meant = HashSet::<_>::from_iter(&keys);
        attempts.retain(|attempt| meant.contains(&attempt.run));
        waiting(attempts.len());
        let stop = Stop::Gently(None);
        unreached = backends.see_off(store, &keys, &attempts, stop)?;
    }
    let runs = store.runs_with_keys(&keys)?;
    let count = |state| runs.iter().filter(|own| own.status.state() == state).count();
    Ok(Paused { held: count(State::Queued), running: count(State::Running), unmade, unreached })
}

/// Returns how many runs were held.
pub fn release(store: &Store, selector: &Selector) -> Result<usize> {
    store.write(|store| {
        give_orders(store, selector, |order| order.is_paused = false)?;
        let mut released = 0;
        for stored in store.select(selector)?? {
            if stored.status.is_paused() || stored.status.hold().is_some() {
                store.apply(stored.key, RunEvent::Released)?;
                released += usize::from(stored.status.hold().is_some());
            }
        }
        Ok(released)
    })
}

/// Those of which the selector means every run.
pub fn unmade(store: &Store, selector: &Selector) -> Result<Unmade> {
    let searches = store
        .searches()?
        .into_iter()
        .map(|(launch, own)| (launch, own.experiment, own.later.to_vec()));
    let follow_ups = store
        .follow_ups()?
        .into_iter()
        .map(|(launch, own)| (launch, own.experiment, own.later.to_vec()));
    let all = searches.chain(follow_ups).flat_map(|(launch, first, later)| {
        later.into_iter().map(Into::into).chain([first]).map(move |name| (launch, name))
    });
    Ok(all.filter(|(_, name)| selector.covers_unmade(name)).collect())
}

/// Changes what holds for the runs that are yet to be made.
pub fn give_orders(
    store: &Transaction,
    selector: &Selector,
    change: impl Fn(&mut Order),
) -> Result<Unmade> {
    let unmade = unmade(store, selector)?;
    for (launch, experiment) in &unmade {
        let mut orders = store.orders(*launch)?;
        change(orders.entry(experiment.clone()).or_default());
        store.set_orders(*launch, &orders)?;
    }
    Ok(unmade)
}
