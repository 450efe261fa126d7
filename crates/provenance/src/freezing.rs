//! Freezing a launch's runs to a snapshot.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use stoker_backend::{CommandLine, Result};
use stoker_model::{Code, Problem, Recipe, Run, RunId, listed};
use stoker_plan::Sweep;
use stoker_snapshot::{Entry, Packages, Recorded, Role, Snapshot, make_tree};
use stoker_store::Store;
use stoker_version::expanded_variables;

use crate::launch::Notice;
use crate::recorder::{ProjectKey, Provenance, project_key};

impl Provenance {
    /// Takes a new sweep's snapshots, and freezes it and its `runs` to them. One that compares
    /// versions must be planned anew afterwards, since each version may take other commands.
    pub fn freeze_sweep(
        &mut self,
        store: &Store,
        sweep: &mut Sweep,
        runs: &mut [Run],
        sweep_files: &[PathBuf],
    ) -> Result<Vec<Notice>> {
        let mut notices = self.begin(store, runs.iter(), Some(sweep), sweep_files)?;
        self.freeze_revisions(store, sweep)?;
        let lasting = if sweep.compares_versions() { &mut [] } else { runs };
        notices.extend(self.freeze(store, sweep, lasting, &HashMap::new())?);
        Ok(notices)
    }

    /// Sets what each run, and each that the sweep has yet to make, is frozen to: its `earlier`
    /// code, or else the present one if its recipe asks for that. Call [`Provenance::begin`] first.
    pub fn freeze(
        &mut self,
        store: &Store,
        sweep: &mut Sweep,
        runs: &mut [Run],
        earlier: &HashMap<RunId, Code>,
    ) -> Result<Vec<Notice>> {
        let mut recipes: HashMap<_, [Arc<Recipe>; 2]> = HashMap::new();
        let mut by_project: HashMap<ProjectKey, Box<Code>> = HashMap::new();
        let mut notices = Vec::new();
        for run in runs {
            let earlier = earlier.get(&run.id);
            let key = (Arc::as_ptr(&run.recipe), earlier.and_then(|code| code.snapshot.as_ref()));
            if let Some([_, recipe]) = recipes.get(&key) {
                run.recipe = recipe.clone();
                continue;
            }
            let frozen = self.frozen_code(store, &run.recipe, earlier)?;
            if let Some(code) = frozen.as_ref().filter(|_| !run.recipe.is_of_other_version()) {
                by_project.entry(project_key(&run.recipe)).or_insert_with(|| code.clone());
                notices.extend(
                    earlier
                        .map(|earlier| self.other_packages(run, code, earlier))
                        .transpose()?
                        .flatten(),
                );
            }
            // The old recipe is kept, so that its address is not given to another.
            let variables = expanded_variables(&run.recipe);
            let recipe = Arc::new(Recipe { frozen, variables, ..Recipe::clone(&run.recipe) });
            recipes.insert(key, [std::mem::replace(&mut run.recipe, recipe.clone()), recipe]);
        }
        for recipe in sweep.recipes_mut() {
            recipe.variables = expanded_variables(recipe);
            recipe.frozen = match by_project.get(&project_key(recipe)) {
                _ if recipe.is_of_other_version() => recipe.frozen.take(),
                Some(code) if recipe.freeze || !earlier.is_empty() => Some(code.clone()),
                _ => self.frozen_code(store, recipe, None)?,
            };
        }
        let mut told = HashSet::new();
        notices.retain(|notice| told.insert(format!("{notice:?}")));
        Ok(notices)
    }

    /// Makes the frozen copies too.
    fn frozen_code(
        &mut self,
        store: &Store,
        recipe: &Recipe,
        earlier: Option<&Code>,
    ) -> Result<Option<Box<Code>>> {
        let earlier = earlier.or(recipe.frozen.as_deref().filter(|_| recipe.is_of_other_version()));
        if earlier.is_none() && !recipe.freeze {
            return Ok(None);
        }
        let present = self.first_snapshot(store, recipe, &[], &[])?;
        let in_use = if earlier.is_none() { self.code_as_good(store, &present)? } else { None };
        let Code { commit, diff, snapshot: name, folder, .. } =
            earlier.or(in_use.as_ref()).unwrap_or(&present.code).clone();
        let snapshot: Snapshot = self.archive.read(name.as_deref().unwrap_or_default())?;
        let fingerprint = snapshot.fingerprint();
        let code = Code { commit, diff, snapshot: name, folder, fingerprint, ..Code::default() };
        if let Some(tree) = self.archive.tree(&code, &self.layout.paths().cwd(recipe)) {
            make_tree(&mut self.archive, &snapshot, &present.snapshot, &tree)?;
        }
        Ok(Some(code.into()))
    }

    /// What unfinished runs are frozen to, if only files that are no code have been added since. With
    /// another, their Slurm jobs would lose their places in the queue.
    fn code_as_good(&self, store: &Store, present: &Recorded) -> Result<Option<Code>> {
        let is_as_good = |code: &Code| {
            let then =
                code.snapshot.as_ref().and_then(|name| self.archive.read::<Snapshot>(name).ok());
            let is_added = |[then, now]: [Option<&Entry>; 2]| {
                then.is_none() && now.is_some_and(|own| own.role != Role::Code)
            };
            (&code.commit, &code.folder) == (&present.code.commit, &present.code.folder)
                && then.is_some_and(|then| {
                    !then.files.is_empty()
                        && then.lacking.is_empty()
                        && then
                            .differences(&present.snapshot)
                            .into_iter()
                            .all(|(_, sides)| is_added(sides))
                })
        };
        Ok(store.frozen_codes()?.into_iter().find(is_as_good))
    }

    /// Freezing does not reach installed packages.
    fn other_packages(&mut self, run: &Run, code: &Code, earlier: &Code) -> Result<Option<Notice>> {
        let now = self.packages(run, &CommandLine::of(run, &self.layout)?, code)?;
        let read = |name: &Option<String>| self.archive.read::<Packages>(name.as_ref()?).ok();
        let Some((then, now)) = read(&earlier.packages).zip(read(&now)) else { return Ok(None) };
        let changed = now.differences(&then);
        Ok((!changed.is_empty()).then(|| {
            let names = listed(changed.iter().map(|(name, _)| name));
            let message = format!("the code is the same, but these packages are not: {names}");
            Notice::Warning(Problem::new(
                message,
                format!("`stoker diff {}` gives their versions", run.id),
            ))
        }))
    }
}
