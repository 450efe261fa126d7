//! Asking for runs.

use std::collections::{HashMap, HashSet};

use stoker_backend::Result;
use stoker_engine::Recovery;
use stoker_model::{
    Identity, LaunchKey, Liveness, Options, Plan, Problem, Recipe, Run, RunId, RunKey, StoredRun,
};
use stoker_plan::Sweep;
use stoker_query::refresh_metrics;
use stoker_store::{Launch, Store, Transaction};

use crate::needs::read_by;
use crate::takeover::Takeover;

/// What becomes of the runs of a plan that have already succeeded.
#[derive(Clone, Copy, PartialEq)]
pub enum Rerun {
    No,
    Yes,
    /// They are expected to make the same checkpoints, so each evaluation stays as it is planned.
    WithSameCode,
}

/// Stores a sweep, and queues for `launcher` what is missing of its plan. Catch up with the store first.
pub fn submit(
    store: &Store,
    sweep: &Sweep,
    plan: &Plan,
    options: &Options,
    again: Rerun,
    launcher: &Identity,
) -> Result<LaunchKey> {
    let rerun = again != Rerun::No;
    let replaced =
        if rerun { plan.runs.iter().map(|run| run.id).collect() } else { plan.outdated.clone() };
    let check = |store: &Store| refuse_if_in_use(store, &replaced);
    check(store)?;
    // Their numbers stay to be compared with, and their files may not.
    refresh_metrics(store, &mut store.runs_with_keys(&store.keys_of(replaced.iter().copied())?)?)?;
    let open = |store: &Transaction| -> Result<_> {
        // Again under the lock, since another launcher may be starting runs.
        check(store)?;
        // A job has begun one of them before it could be taken back, or a launcher has handed it over anew.
        if !replaced.is_empty() && !handed_in_vain(store, plan, &replaced)?.is_empty() {
            return Ok(None);
        }
        let launch = store.open_launch(launcher, options)?;
        store.set_sweep(launch, sweep)?;
        let mut keys = store.add(plan, launch, rerun)?;
        if !rerun {
            stoker_version::reuse_results(store, launch, plan)?;
        }
        if again != Rerun::WithSameCode {
            let set_aside = store.set_aside_evaluations(&plan.unmade)?;
            keys.retain(|key| !set_aside.contains(key));
        }
        store.set_request(launch, &keys)?;
        Takeover { store, launch, sweep, plan }.carry_out(&keys)?;
        Ok(Some(launch))
    };
    loop {
        let handed = handed_in_vain(store, plan, &replaced)?;
        if !handed.is_empty() {
            Recovery::default().take_back(store, &handed)?;
        }
        match store.write(open)? {
            Some(launch) => return Ok(launch),
            None => Recovery::default().catch_up(store)?,
        }
    }
}

/// The runs that were handed to jobs which would not do what `plan` now asks: their keys have been
/// edited, or their folder or an ancestor's is to be replaced.
fn handed_in_vain(store: &Store, plan: &Plan, replaced: &HashSet<RunId>) -> Result<Vec<RunKey>> {
    let handed: Vec<RunKey> = store.submissions()?.into_iter().flat_map(|own| own.runs).collect();
    if handed.is_empty() {
        return Ok(handed);
    }
    let planned: HashMap<_, _> = plan.runs.iter().map(|run| (run.id, run)).collect();
    // Metrics can be read again afterwards, and no job notifies: no reason to lose a place in the queue.
    let is_edited = |old: &Run, new: &Run| {
        let (metrics, notify) = (old.recipe.metrics.clone(), old.recipe.notify.clone());
        *old.recipe != Recipe { metrics, notify, ..Recipe::clone(&new.recipe) }
    };
    let is_outdated = |StoredRun { run, status, .. }: &StoredRun| {
        let is_replaced =
            |new: &&Run| is_edited(run, new) || replaced.contains(&run.id) && status.attempts() > 0;
        planned.get(&run.id).is_some_and(is_replaced)
            || run.ancestors().any(|ancestor| replaced.contains(&ancestor.id))
    };
    let outdated = store.runs_with_keys(&handed)?.into_iter().filter(is_outdated);
    let outdated = outdated.filter(|stored| stored.status.task().is_some());
    Ok(outdated.map(|stored| stored.key).collect())
}

/// A running run cannot be done again, and one whose ancestor is replaced under it would report on
/// a model that is gone.
pub fn refuse_if_in_use(store: &Store, planned: &HashSet<RunId>) -> Result<()> {
    if planned.is_empty() {
        return Ok(());
    }
    let running: Vec<RunKey> = store.open_attempts()?.iter().map(|attempt| attempt.run).collect();
    let running = store.runs_with_keys(&running)?;
    for StoredRun { run, .. } in &running {
        let Run { id, experiment: name, .. } = &**run;
        let used = read_by(run).into_iter().find(|other| other != id && planned.contains(other));
        let (what, to_cancel) = match used {
            Some(used) => (format!("{used}, which run {id} of `{name}` is using"), &**name),
            None if planned.contains(id) => {
                (format!("{id} of `{name}`, which is still running"), id.as_str())
            }
            None => continue,
        };
        let hint =
            format!("let it end with `stoker wait`, or stop it with `stoker cancel {to_cancel}`");
        return Err(Problem::new(format!("a rerun would replace run {what}"), hint).into());
    }
    Ok(())
}

/// The other live launches that have some of this one's queued runs, and start them by their own options.
pub fn overlaps(store: &Store, own: LaunchKey) -> Result<Vec<Launch>> {
    let mut others = store.requests()?;
    others.retain(|(launch, _)| launch.key != own && launch.liveness() == Liveness::Alive);
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let runs = store.runs_with_keys(&store.request(own)?)?;
    let queued =
        HashSet::<_>::from_iter(runs.iter().filter(|own| own.status.is_free()).map(|own| own.key));
    others.retain(|(_, keys)| keys.iter().any(|key| queued.contains(key)));
    Ok(others.into_iter().map(|(launch, _)| launch).collect())
}
