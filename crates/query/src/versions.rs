//! The versions of the runs in a table.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use stoker_backend::Result;
use stoker_model::{RunId, StoredRun, Version};
use stoker_results::VersionsOfRuns;
use stoker_store::Store;
use stoker_version::Versions;

/// What an ancestor has read counts too, under a name of its own.
pub fn versions_of<'a>(
    store: &Store,
    versions: &mut Versions,
    runs: impl Iterator<Item = &'a StoredRun>,
) -> Result<VersionsOfRuns> {
    let mut ancestors: HashMap<RunId, Option<Arc<Version>>> = HashMap::new();
    let mut joined: HashMap<Vec<Option<*const Version>>, Arc<Version>> = HashMap::new();
    let mut all = VersionsOfRuns::new();
    for StoredRun { key, run, status } in runs.filter(|own| own.status.outcome().is_some()) {
        let mut lineage = vec![versions.of(*key, run, status)?];
        for id in run.ancestors().map(|parent| parent.id) {
            if let Entry::Vacant(unknown) = ancestors.entry(id) {
                let parent = store.runs_with_keys(&store.keys_of([id].into_iter())?)?.pop();
                let parent = parent.map(|own| own.earlier().unwrap_or(own));
                let version = parent.map(|own| versions.of(own.key, &own.run, &own.status));
                unknown.insert(version.transpose()?.flatten());
            }
            lineage.push(ancestors[&id].clone());
        }
        let addresses = lineage.iter().map(|own| own.as_ref().map(Arc::as_ptr)).collect();
        all.insert(*key, joined.entry(addresses).or_insert_with(|| join(&lineage).into()).clone());
    }
    Ok(all)
}

fn join(lineage: &[Option<Arc<Version>>]) -> Version {
    let entries = lineage.iter().enumerate().flat_map(|(generation, version)| {
        let whose = match generation {
            0 => String::new(),
            1 => " (parent)".into(),
            _ => format!(" (ancestor {generation})"),
        };
        let entries = version.iter().flat_map(|own| &own.0);
        entries.map(move |(name, content)| (format!("{name}{whose}"), content.clone()))
    });
    Version(entries.collect())
}
