//! Refusing a change that could have no effect, or that would leave a run no GPU to fit on.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use stoker_backend::Result;
use stoker_booking::Machine;
use stoker_local::{Admission, survey_gpus};
use stoker_model::{Amendment, Liveness, Options, Problem, RunKey, StoredRun};
use stoker_store::{Launch, Store};

use super::changes::Changes;

/// Returns the experiments of the launches, if their options are to change.
pub fn effects(
    store: &Store,
    launches: &[(Launch, Vec<RunKey>)],
    meant: &HashSet<RunKey>,
    changes: &Changes,
) -> Result<BTreeSet<Arc<str>>> {
    let sets_memory = changes.of_runs.memory_mib.is_some();
    let mut experiments = BTreeSet::new();
    if launches.is_empty() || !(sets_memory || changes.is_of_launches()) {
        return Ok(experiments);
    }
    let mut machine = Machine::default();
    let (mut has_local, mut has_local_gpus, mut has_workers) = (false, false, false);
    for (launch, keys) in launches {
        let runs = store.runs_with_keys(keys)?;
        let options = changes.options_of(launch);
        if options.on_slurm {
            has_workers |= runs.iter().any(|own| own.run.recipe.slurm.workers.is_some());
            continue;
        }
        // Another host's GPUs cannot be looked at from here.
        let uses_gpus = (sets_memory || changes.picks_gpus())
            && (launch.liveness() == Liveness::Elsewhere
                || check_gpus(&runs, meant, changes, &options, &mut machine)?);
        has_local = true;
        has_local_gpus |= uses_gpus;
        if changes.jobs.is_some() || changes.picks_gpus() && uses_gpus {
            experiments.extend(runs.iter().map(|own| own.run.experiment.clone()));
        }
    }
    let idle = [
        ("`--jobs`", changes.jobs.is_some() && !has_local),
        ("a choice of GPUs", changes.picks_gpus() && !has_local_gpus),
        ("`--memory`", sets_memory && !has_local_gpus && !has_workers),
    ];
    match idle.into_iter().find(|(_, is_idle)| *is_idle) {
        Some((option, _)) => Err(Problem::new(
            format!("{option} would change nothing: these runs use no GPU, or Slurm places them"),
            "`--jobs` is for runs on this machine, and the options for GPUs for those that stoker packs",
        )
        .into()),
        None => Ok(experiments),
    }
}

/// Tells whether the runs of one launch use GPUs.
fn check_gpus(
    runs: &[StoredRun],
    meant: &HashSet<RunKey>,
    changes: &Changes,
    options: &Options,
    machine: &mut Machine,
) -> Result<bool> {
    let recipes = || runs.iter().map(|own| &*own.run.recipe);
    let admission = survey_gpus(recipes(), options, machine)?;
    if recipes().all(|recipe| admission.gpu_count(recipe, options) == 0) {
        return Ok(false);
    }
    let mut checked = HashSet::new();
    for StoredRun { key, run, .. } in runs.iter().filter(|own| !own.status.state().has_ended()) {
        if checked.insert((Arc::as_ptr(&run.recipe), meant.contains(key))) {
            let amendment =
                if meant.contains(key) { changes.of_runs } else { Amendment::default() };
            admission.check(
                &run.experiment,
                &amendment.applied_to(&run.recipe),
                options,
                machine,
            )?;
        }
    }
    for entry in changes.devices.iter().flatten() {
        check_allowed(entry, &admission, machine)?;
    }
    Ok(true)
}

fn check_allowed(entry: &str, admission: &Admission, machine: &Machine) -> Result<()> {
    let mut named = machine.last_reading().gpus.iter().filter(|gpu| gpu.is_named(entry));
    if named.any(|gpu| admission.allowed.uuids.contains(&gpu.uuid)) {
        return Ok(());
    }
    let limits = Vec::from_iter(admission.allowed.limits.iter().map(ToString::to_string));
    Err(Problem::new(
        format!("the launcher may not use GPU {entry}, for {}", limits.join(" and ")),
        "`--exclude none` lifts an exclusion; for a variable, stop the launcher and `stoker resume --devices`",
    )
    .into())
}
