//! What each stored run is to its search.

use std::collections::HashMap;
use std::sync::Arc;

use stoker_backend::Result;
use stoker_model::{RunKey, StoredRun, Study};
use stoker_plan::Design;
use stoker_results::Searched;
use stoker_store::Store;

use crate::study::stored_sweep;

/// For the experiments of these runs, as each was last asked for.
pub(crate) fn latest_searches(
    store: &Store,
    runs: &[&StoredRun],
) -> Result<HashMap<Arc<str>, HashMap<RunKey, Searched>>> {
    let mut all = HashMap::new();
    for (launch, study) in store.latest_studies()? {
        // A run that has since been asked for without a search counts in any case.
        let own = runs
            .iter()
            .copied()
            .filter(|own| own.run.experiment == study.experiment && own.run.recipe.is_studied);
        if own.clone().next().is_some() {
            let design = stored_sweep(store, launch)?.design(&study)?;
            all.insert(study.experiment.clone(), searched(&design, &study, own));
        }
    }
    Ok(all)
}

pub fn searched<'a>(
    design: &Design,
    study: &Study,
    runs: impl Iterator<Item = &'a StoredRun>,
) -> HashMap<RunKey, Searched> {
    let of_run = |StoredRun { key, run, .. }: &StoredRun| {
        let search = design.search.as_ref()?;
        let (group, point) = design.locate(&study.setup, run)?;
        let (is_outside, is_own_setting) =
            (!design.holds(run, &point), search.is_own_setting(&point));
        Some((
            *key,
            Searched { search: design.group_key_of(run, group), is_outside, is_own_setting },
        ))
    };
    runs.filter_map(of_run).collect()
}
