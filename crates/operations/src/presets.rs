//! What `pause` and `set` decide for the runs that launches have yet to make.

use std::collections::BTreeSet;
use std::sync::Arc;

use stoker_backend::Result;
use stoker_model::{LaunchKey, Preset};
use stoker_query::Selector;
use stoker_store::Store;

/// The experiments of which a selector means every future run, each with the launch that will make them.
pub fn future_experiments(
    store: &Store,
    selector: &Selector,
) -> Result<BTreeSet<(LaunchKey, Arc<str>)>> {
    let unmade = store.unmade()?;
    let all = unmade.iter().flat_map(|(launch, own)| own.experiments().map(|name| (*launch, name)));
    let meant =
        BTreeSet::from_iter(all).into_iter().filter(|(_, name)| selector.covers_future_runs(name));
    Ok(meant.map(|(launch, name)| (launch, name.into())).collect())
}

/// Returns the experiments whose presets it has changed. Call it before selecting the runs that
/// exist, so that no run which is made meanwhile is missed.
pub fn change_presets(
    store: &Store,
    selector: &Selector,
    change: impl Fn(&mut Preset),
) -> Result<BTreeSet<Arc<str>>> {
    store.write(|store| {
        let future = future_experiments(store, selector)?;
        for (launch, experiment) in &future {
            let mut presets = store.presets(*launch)?;
            change(presets.entry(experiment.clone()).or_default());
            store.set_presets(*launch, &presets)?;
        }
        Ok(future.into_iter().map(|(_, experiment)| experiment).collect())
    })
}
