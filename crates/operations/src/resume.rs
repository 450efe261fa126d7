//! Releasing held runs, and taking up the runs that other launchers have left.

use std::collections::{HashMap, HashSet};

use stoker_backend::Result;
use stoker_local::inherited_mask;
use stoker_model::{Identity, LaunchKey, Liveness, Options, RunEvent, RunKey, StoredRun};
use stoker_query::{Selector, newest_launches};
use stoker_store::{Launch, Store};

use crate::presets::{change_presets, future_experiments};

/// Returns how many runs were held.
pub fn release(store: &Store, selector: &Selector) -> Result<usize> {
    change_presets(store, selector, |preset| preset.is_paused = false)?;
    let mut runs = selector.runs(store)?;
    runs.retain(|stored| stored.status.is_paused() || stored.status.hold().is_some());
    store
        .write_each(&runs, |store, stored| store.apply(stored.key, RunEvent::Released).map(drop))?;
    Ok(runs.iter().filter(|stored| stored.status.hold().is_some()).count())
}

/// Gives `launcher` the selected unfinished runs that no launcher has, each with the options it was last
/// asked for with. Returns a new launch for each set of options. Catch up with the store first.
pub fn take_over(
    store: &Store,
    selector: &Selector,
    launcher: &Identity,
) -> Result<Vec<LaunchKey>> {
    let meant = (!selector.is_empty()).then(|| with_ancestors(store, selector)).transpose()?;
    store.write(|store| {
        let unmade = HashSet::<_>::from_iter(
            future_experiments(store, selector)?.into_iter().map(|(launch, _)| launch),
        );
        let queued_by = HashMap::<RunKey, LaunchKey>::from_iter(store.unfinished()?);
        let is_dead = |(launch, _): &(Launch, _)| launch.liveness() == Liveness::Dead;
        let (dead, live): (Vec<_>, Vec<_>) = store.requests()?.into_iter().partition(is_dead);
        let served = newest_launches(live.iter().map(|(launch, runs)| (launch.key, runs)));
        let mut taken = HashSet::new();
        let mut launches = Vec::new();
        for (launch, runs) in dead.into_iter().rev() {
            let mut own = Vec::new();
            let mut left = Vec::new();
            for key in runs {
                match queued_by.get(&key) {
                    Some(asker) if served.get(&key) >= Some(asker) => left.push(key),
                    Some(_) if meant.as_ref().is_some_and(|meant| !meant.contains(&key)) => {
                        left.push(key)
                    }
                    Some(_) if taken.insert(key) => own.push(key),
                    _ => {}
                }
            }
            if !own.is_empty() || unmade.contains(&launch.key) {
                let successor =
                    store.open_launch(launcher, &in_this_shell(launch.options.clone()))?;
                store.hand_on_sweep(launch.key, successor)?;
                store.hand_on_pools(launch.key, successor)?;
                store.set_request(successor, &own)?;
                launches.push(successor);
            }
            store.set_request(launch.key, &left)?;
        }
        Ok(launches)
    })
}

fn with_ancestors(store: &Store, selector: &Selector) -> Result<HashSet<RunKey>> {
    let mut keys = HashSet::new();
    for StoredRun { key, run, .. } in selector.runs(store)? {
        keys.insert(key);
        for ancestor in run.ancestors() {
            keys.extend(store.find(ancestor.id)?.map(|(key, _)| key));
        }
    }
    Ok(keys)
}

/// A shell that limits the GPUs decides. One that does not keeps to those that the runs were asked for on.
pub(crate) fn in_this_shell(options: Options) -> Options {
    let own = inherited_mask();
    let decides =
        !own.is_empty() || std::env::var_os("SLURM_JOB_ID").is_some() || options.mask.is_none();
    if decides && !options.on_slurm { Options { mask: Some(own), ..options } } else { options }
}
