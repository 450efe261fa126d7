//! A sweep's file as a name for its runs.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use stoker_model::{RunKey, StoredRun, Unmade};
use stoker_plan::{Overrides, Request, Sweep};
use stoker_query::Selector;
use stoker_store::Store;

use crate::failure::{Result, refuse};

/// A name means a file if there is one, and no experiment is called that.
pub fn selector_of(names: &[String], store: &Store) -> Result<Selector> {
    let mut selector = Selector::default();
    for name in names {
        let file = Path::new(name);
        if file.extension().is_none() || !file.is_file() || !store.runs_of(name, 0)?.is_empty() {
            selector.names.push(name.clone());
            continue;
        }
        let runs = runs_of(file, store)?;
        if runs.is_empty() {
            let hint = "flags such as `--set` and `--seeds` make other runs; select those by their experiment's name";
            return refuse(format!("the store has no run of {name}"), hint);
        }
        for (experiment, key) in runs {
            selector.files.entry(experiment).or_default().insert(key);
        }
    }
    Ok(selector)
}

/// The runs that the file makes as it is now, each with an experiment that the store has it in.
fn runs_of(file: &Path, store: &Store) -> Result<Vec<(Arc<str>, RunKey)>> {
    let layout = store.layout();
    let (files, overrides, here) = ([file.to_owned()], Overrides::default(), super::place::here()?);
    let request =
        Request { files: &files, overrides: &overrides, here: &here, store: layout.root() };
    let sweep = Sweep::read(&request)?;
    let plan = sweep.plan_from(layout.paths(), &|name| Ok(store.runs_of(name, 0)?))?;
    let mut ids = HashSet::<_>::from_iter(plan.runs.iter().map(|run| run.id));
    let planned = HashSet::<&str>::from_iter(plan.runs.iter().map(|run| &*run.experiment));
    let followers =
        plan.unmade.iter().flat_map(|own: &Unmade| own.experiments().skip(own.is_search().into()));
    let followers = HashSet::<&str>::from_iter(followers);
    let shared = store.experiments_of_shared_runs()?;
    let mut runs = Vec::new();
    for StoredRun { key, run, .. } in store.runs()? {
        // A repeat of the best point has that point's parent, and so may have none.
        let has_place = run.parent.as_ref().is_none_or(|parent| ids.contains(&parent.id));
        if ids.contains(&run.id) || has_place && followers.contains(&*run.experiment) {
            ids.insert(run.id);
            let names =
                shared.get(&key).into_iter().flatten().filter(|name| planned.contains(&***name));
            let mut names = Vec::from_iter(names);
            names.extend(names.is_empty().then_some(&run.experiment));
            runs.extend(names.into_iter().map(|name| (name.clone(), key)));
        }
    }
    Ok(runs)
}
