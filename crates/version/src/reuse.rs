//! Giving a compared run the result that its version of the code already has.
//!
//! The run of `main` is another run than that of the working tree, which may have been `main` when it
//! was last done. So any attempt of the same command, parameters and seed counts, if all that it has
//! read is the same.

use std::collections::{HashMap, HashSet};

use stoker_model::{Attempt, CODE, LaunchKey, Plan, Run, RunId, StoredRun, Value, Verdict};
use stoker_store::{Result, Transaction};

use crate::source_names::SourceNames;
use crate::versions::Versions;

/// Call it once the plan's runs are in the store, and frozen.
pub fn reuse_results(store: &Transaction, launch: LaunchKey, plan: &Plan) -> Result<()> {
    let mut wanted = Vec::from_iter(plan.runs.iter().filter(|run| run.recipe.revision.is_some()));
    if wanted.is_empty() {
        return Ok(());
    }
    // A later run could follow a path in its parent's files, to the folder of the run that made them.
    let parents = plan.runs.iter().filter_map(|run| Some(run.parent.as_ref()?.id));
    let parents =
        HashSet::<RunId>::from_iter(parents.chain(plan.unmade.iter().filter_map(|own| own.parent)));
    wanted.retain(|run| run.parent.is_none() && !parents.contains(&run.id));

    let mut twins: HashMap<String, Vec<StoredRun>> = HashMap::new();
    for name in HashSet::<&str>::from_iter(wanted.iter().map(|run| &*run.experiment)) {
        for stored in store.runs_of(name, 0)?.into_iter().filter(|own| own.run.parent.is_none()) {
            twins.entry(task(&stored.run)).or_default().push(stored);
        }
    }
    let (mut versions, mut sources) = (Versions::new(store), SourceNames::new(store.layout()));
    for run in wanted {
        let twins = twins.get(&task(run)).map(Vec::as_slice).unwrap_or_default();
        let Some(own) = twins.iter().find(|own| own.run.id == run.id && own.status.is_free())
        else {
            continue;
        };
        let mut attempts = Vec::new();
        for twin in twins {
            attempts.extend(store.attempts(twin.key)?.into_iter().map(|attempt| (twin, attempt)));
        }
        attempts.retain(|(_, attempt @ Attempt { outcome, usage, .. })| {
            let was_disturbed = run.recipe.metrics.timing().is_some()
                && usage.as_ref().is_some_and(|own| own.conditions.shared);
            let version = outcome
                .as_ref()
                .filter(|own| own.verdict == Verdict::Succeeded)
                .and_then(|own| own.version.as_ref());
            !was_disturbed
                && version.is_some_and(|name| versions.still_holds(name, run))
                && sources.are_alike(&attempt.code, run) == Some(true)
        });
        let newest = attempts
            .into_iter()
            .max_by_key(|(_, own)| own.outcome.as_ref().map(|own| own.ended_ms));
        if let Some((twin, attempt)) = newest {
            store.reuse_attempt(own, launch, twin, &attempt)?;
        }
    }
    Ok(())
}

/// Equal for runs that differ only in their version of the code.
fn task(run: &Run) -> String {
    let mut params = run.params.clone();
    params.shift_remove(CODE);
    let hidden = Vec::from_iter(run.recipe.hidden.iter().filter(|key| params.contains_key(*key)));
    let inputs =
        Vec::from_iter(run.inputs.iter().flat_map(|all| all.iter()).map(|own| &own.digest));
    let [params, setup] = [params.clone(), run.setup()].map(|own| Value::canonical_map(&own));
    format!("{params} {setup} {:?} {hidden:?} {inputs:?}", run.seed)
}
