//! Doing stored runs again, with no file at hand.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use stoker_backend::{Result, frozen_tree};
use stoker_model::{Code, LaunchKey, Options, Plan, Problem, Recipe, Run, RunId, StoredRun};
use stoker_plan::Sweep;
use stoker_query::stored_sweep;
use stoker_store::{Layout, Store};
use stoker_supervisor::changed_input;
use stoker_view::Seen;

use crate::set::Changes;

/// The runs that one launch asked for, to be asked for again in the same way.
pub struct Repeat {
    pub sweep: Sweep,
    pub plan: Plan,
    pub options: Options,
    /// What each run's newest attempt had, if the same code is wanted.
    pub earlier: HashMap<RunId, Code>,
}

/// Takes in the runs that come after the selected ones, whose results would be of models that are gone.
pub fn repeats(
    store: &Store,
    selected: &[StoredRun],
    same_code: bool,
    changes: &Changes,
) -> Result<Vec<Repeat>> {
    let ids: HashSet<RunId> = selected.iter().map(|stored| stored.run.id).collect();
    let mut families: BTreeMap<LaunchKey, Vec<StoredRun>> = BTreeMap::new();
    for stored in
        selected.iter().filter(|own| !own.run.ancestors().any(|parent| ids.contains(&parent.id)))
    {
        let family = families.entry(stored.status.queued_by()).or_default();
        family.push(stored.clone());
        family.extend(store.runs_with_keys(&store.descendants(stored.run.id)?)?);
    }
    families
        .into_iter()
        .map(|(launch, runs)| repeat(store, launch, &runs, same_code, changes))
        .collect()
}

fn repeat(
    store: &Store,
    launch: LaunchKey,
    runs: &[StoredRun],
    same_code: bool,
    changes: &Changes,
) -> Result<Repeat> {
    let sweep = stored_sweep(store, launch)?;
    let mut plan = Plan::default();
    let (mut earlier, mut amended) = (HashMap::new(), HashMap::new());
    let planned: HashSet<RunId> = runs.iter().map(|stored| stored.run.id).collect();
    for stored @ StoredRun { run, .. } in runs {
        check_parent(store, run, &planned)?;
        if same_code {
            earlier.extend(snapshot_of(store, stored)?.map(|code| (run.id, code)));
        }
        plan.unmade.extend(sweep.follow_ups_of(run));
        let mut run = Run::clone(run);
        if !changes.of_runs.is_empty() {
            let amended = amended.entry(Arc::as_ptr(&stored.run.recipe));
            run.recipe = amended
                .or_insert_with(|| Arc::new(changes.of_runs.applied_to(&run.recipe)))
                .clone();
        }
        // It would be stopped again at the same step.
        if stored.status.early_stop().is_some() && !run.recipe.stop_if.conditions.is_empty() {
            Arc::make_mut(&mut run.recipe).stop_if.conditions.clear();
        }
        plan.runs.push(run);
    }
    let options =
        crate::resume::in_this_shell(changes.applied_to(&store.launch(launch)?.options, false));
    Ok(Repeat { sweep, plan, options, earlier })
}

/// The code of a run's result, else of its newest attempt, or none if it has had no attempt.
pub fn snapshot_of(store: &Store, stored: &StoredRun) -> Result<Option<Code>> {
    let StoredRun { key, run, status } = &*stored.standing();
    let attempt = store.attempts(*key)?.into_iter().rfind(|own| own.number <= status.latest());
    let Some(code) = attempt.map(|attempt| attempt.code) else {
        return Ok(None);
    };
    if code.snapshot.is_none() {
        let hint = match &code.commit {
            Some(commit) => format!(
                "it was at commit {commit}; `stoker show {}` names its uncommitted changes",
                run.id
            ),
            None => "it was not in git either".to_owned(),
        };
        let message = format!("run {} is from before stoker kept snapshots of the code", run.id);
        return Err(Problem::new(message, hint).into());
    }
    Ok(Some(code))
}

fn check_parent(store: &Store, run: &Run, planned: &HashSet<RunId>) -> Result<()> {
    let Some(parent) =
        run.parent.as_ref().map(|parent| parent.id).filter(|id| !planned.contains(id))
    else {
        return Ok(());
    };
    let status = store.find(parent)?.map(|(_, status)| status);
    let (fact, hint) = match status {
        Some(status) if status.has_finished() => return Ok(()),
        Some(_) => ("has not succeeded", format!("`stoker rerun {parent}` does both")),
        None => ("has been deleted", "run the sweep's file again".to_owned()),
    };
    Err(Problem::new(format!("run {} comes after {parent}, which {fact}", run.id), hint).into())
}

impl Repeat {
    /// Reads each program again, since it may have changed. Call it once the runs are frozen.
    pub fn rewire(&mut self, layout: &Layout) -> Result<()> {
        let mut recipes = HashMap::new();
        for run in &mut self.plan.runs {
            // The old recipe is kept, so that its address is not given to another.
            let [_, recipe] = match recipes.entry(Arc::as_ptr(&run.recipe)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let files = Seen::frozen(frozen_tree(run, layout).as_ref(), None);
                    let mut recipe = Recipe::clone(&run.recipe);
                    stoker_plan::rewire(&mut recipe, &layout.cwd(run), &files)?;
                    new.insert([run.recipe.clone(), recipe.into()])
                }
            };
            run.recipe = recipe.clone();
        }
        Ok(())
    }

    /// Before a run's folder is moved aside, since its attempt would be refused. Call it once the
    /// runs are frozen.
    pub fn check_inputs(&self, layout: &Layout) -> Result<()> {
        for run in &self.plan.runs {
            let inputs = run.inputs.as_deref().unwrap_or_default();
            if let Some(input) =
                changed_input(inputs, &layout.cwd(run), frozen_tree(run, layout).as_ref())
            {
                let (pattern, id) = (&input.pattern, run.id);
                let message =
                    format!("the input `{pattern}` of run {id} has changed, and is part of its id");
                let hint = "put the old content back, or run the sweep's file for new runs";
                return Err(Problem::new(message, hint).into());
            }
        }
        Ok(())
    }
}
