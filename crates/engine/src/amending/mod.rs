//! Changing a queue, whether its launcher lives or not. What could not take effect is refused.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use stoker_booking::Machine;
use stoker_model::{
    Amendment, Liveness, Options, Problem, RunKey, Selection, State, StoredRun, count,
};
use stoker_store::{Launch, Selector, Store};

use crate::Result;
use crate::backends::Backends;
use crate::holding::{give_orders, unmade};
use crate::local::survey_gpus;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub of_runs: Amendment,
    /// These are of whole launches. An empty list lifts its limit.
    pub jobs: Option<usize>,
    pub devices: Option<Vec<String>>,
    pub exclude: Option<Vec<String>>,
    pub max_gpus: Option<usize>,
}

pub struct Amended {
    pub runs: usize,
    /// Whose runs that are yet to be made have been changed too.
    pub unmade: BTreeSet<Arc<str>>,
    /// Those that the options of a launch hold for, selected or not.
    pub experiments: BTreeSet<Arc<str>>,
    pub notes: Vec<String>,
}

impl Changes {
    fn picks_gpus(&self) -> bool {
        self.devices.is_some() || self.exclude.is_some() || self.max_gpus.is_some()
    }

    fn is_of_launches(&self) -> bool {
        self.picks_gpus() || self.jobs.is_some()
    }

    fn applied_to(&self, launch: &Launch) -> Options {
        let Options { jobs, selection, max_gpus, mask, .. } = launch.options.clone();
        Options {
            jobs: self.jobs.or(jobs),
            max_gpus: self.max_gpus.or(max_gpus),
            selection: Selection {
                devices: self.devices.clone().unwrap_or(selection.devices),
                exclude: self.exclude.clone().unwrap_or(selection.exclude),
            },
            // The mask of a shell that is gone is only a guess at what `--devices` now says.
            mask: mask.filter(|_| self.devices.is_none() || launch.liveness() != Liveness::Dead),
            ..launch.options.clone()
        }
    }
}

pub fn amend(store: &Store, selector: &Selector, changes: &Changes) -> Result<Amended> {
    let mut runs = store.select(selector)??;
    runs.retain(|stored| !stored.status.state().has_ended());
    let meant = HashSet::<RunKey>::from_iter(runs.iter().map(|stored| stored.key));
    let unmade = unmade(store, selector)?;
    let mut launches = store.requests()?;
    launches.retain(|(launch, keys)| {
        keys.iter().any(|key| meant.contains(key))
            || unmade.iter().any(|(own, _)| *own == launch.key)
    });
    if runs.is_empty() && unmade.is_empty() {
        let hint = "a run that has ended gets its options from the next `stoker run`";
        return Err(Problem::new("no run that is meant is queued or running", hint).into());
    }
    let experiments = check(store, &launches, &meant, changes)?;

    let amendment = changes.of_runs;
    let mut amended = Amended { runs: 0, unmade: BTreeSet::new(), experiments, notes: Vec::new() };
    runs = store.write(|store| -> Result<_> {
        for (launch, _) in launches.iter().filter(|_| changes.is_of_launches()) {
            store.set_options(launch.key, &changes.applied_to(&store.launch(launch.key)?))?;
        }
        if amendment.is_empty() {
            return Ok(Vec::new());
        }
        let unmade =
            give_orders(store, selector, |own| own.amendment = amendment.after(own.amendment))?;
        amended.unmade.extend(unmade.into_iter().map(|(_, experiment)| experiment));
        let runs = store.select(selector)??;
        for stored in &runs {
            amended.runs += usize::from(store.amend(stored, amendment)?);
        }
        Ok(runs)
    })?;
    amended.notes.extend(pass_on(store, &runs, amendment)?);
    Ok(amended)
}

/// Tells the attempts and the jobs that have the old values. Returns what the user should know.
fn pass_on(store: &Store, runs: &[StoredRun], amendment: Amendment) -> Result<Vec<String>> {
    let in_state = |state| runs.iter().filter(move |own| own.status.state() == state);
    let mut notes = Vec::new();
    if let Some(timeout) = amendment.timeout {
        for StoredRun { run, status, .. } in in_state(State::Running) {
            store.layout().attempt(run.id, status.latest()).request_timeout(timeout)?;
        }
    }
    let running = in_state(State::Running).count();
    if running > 0 && (amendment.priority.is_some() || amendment.memory_mib.is_some()) {
        notes.push(format!(
            "for the {} now running, priority and memory count from the next attempt",
            count(running, "run")
        ));
    }
    if in_state(State::Running).any(|own| own.status.task().is_some()) {
        notes.push("a Slurm job that is running keeps its own time limit, and the `retries` that it was given".to_owned());
    }
    let handed = Vec::from_iter(
        in_state(State::Queued).filter(|own| own.status.task().is_some()).map(|own| own.key),
    );
    if !handed.is_empty() {
        Backends::new(store.layout()).take_back(store, &handed)?;
        let runs = count(handed.len(), "run");
        notes.push(format!("took {runs} back from Slurm, for a launcher to submit anew; without one, `stoker resume`"));
    }
    Ok(notes)
}

/// Returns the experiments of the launches, if their options are to change.
fn check(
    store: &Store,
    launches: &[(Launch, Vec<RunKey>)],
    meant: &HashSet<RunKey>,
    changes: &Changes,
) -> Result<BTreeSet<Arc<str>>> {
    let refuse = |message: String, hint: &str| Err(Problem::new(message, hint).into());
    let is_of_gpus = changes.picks_gpus() || changes.of_runs.memory_mib.is_some();
    let mut machine = Machine::default();
    let mut experiments = BTreeSet::new();
    let mut has_effect = launches.is_empty();
    for (launch, keys) in launches.iter().filter(|_| is_of_gpus || changes.jobs.is_some()) {
        let all = store.runs_with_keys(keys)?;
        let runs = Vec::from_iter(all.iter().filter(|own| !own.status.state().has_ended()));
        let options = changes.applied_to(launch);
        if options.on_slurm {
            let is_packed = runs.iter().any(|own| own.run.recipe.slurm.workers.is_some());
            has_effect |= is_packed && !changes.is_of_launches();
            continue;
        }
        let recipes = || all.iter().map(|own| &*own.run.recipe);
        if is_of_gpus && launch.liveness() != Liveness::Elsewhere {
            let admission = survey_gpus(recipes(), &options, &mut machine)?;
            let uses_gpus = recipes().any(|recipe| admission.gpu_count(recipe, &options) > 0);
            if !uses_gpus && changes.jobs.is_none() {
                continue;
            }
            let mut checked = HashSet::new();
            for StoredRun { key, run, .. } in runs.iter().copied() {
                if checked.insert((Arc::as_ptr(&run.recipe), meant.contains(key))) {
                    let amendment =
                        if meant.contains(key) { changes.of_runs } else { Amendment::default() };
                    admission.check(
                        &run.experiment,
                        &amendment.applied_to(&run.recipe),
                        &options,
                        &machine,
                    )?;
                }
            }
            let is_allowed = |entry: &&String| {
                let mut named =
                    machine.last_reading().gpus.iter().filter(|gpu| gpu.is_named(entry));
                named.any(|gpu| admission.allowed.uuids.contains(&gpu.uuid))
            };
            if let Some(entry) =
                changes.devices.iter().flatten().find(|entry| uses_gpus && !is_allowed(entry))
            {
                let limits =
                    Vec::from_iter(admission.allowed.limits.iter().map(ToString::to_string));
                let hint = "`--exclude none` lifts an exclusion; for a variable, stop the launcher and `stoker resume --devices`";
                return refuse(
                    format!("the launcher may not use GPU {entry}, for {}", limits.join(" and ")),
                    hint,
                );
            }
            has_effect |= uses_gpus;
        } else {
            has_effect = true;
        }
        experiments.extend(
            all.iter().filter(|_| changes.is_of_launches()).map(|own| own.run.experiment.clone()),
        );
    }
    if !has_effect && (is_of_gpus || changes.jobs.is_some()) {
        let hint = "`--jobs` is for runs on this machine, and the options for GPUs for those that stoker packs";
        return refuse(
            "that would change nothing: these runs use no GPU, or Slurm places them".to_owned(),
            hint,
        );
    }
    Ok(experiments)
}
