//! Freezing a launch's runs to a snapshot.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stoker_backend::Result;
use stoker_model::{Code, Problem, Recipe, Run, RunId, listed};
use stoker_plan::Sweep;
use stoker_snapshot::{Packages, Snapshot, is_code, make_tree};
use stoker_store::Store;

use crate::launch::Notice;
use crate::named::CommandLine;
use crate::python::{CONTAINERS, base_name};
use crate::recorder::{ProjectKey, Provenance, project_key};

impl Provenance {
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
            if let Some(code) = &frozen {
                by_project.entry(project_key(&run.recipe)).or_insert_with(|| code.clone());
                notices.extend(self.limits(run, code, earlier)?);
            }
            // The old recipe is kept, so that its address is not given to another.
            let recipe = Arc::new(Recipe { frozen, ..Recipe::clone(&run.recipe) });
            recipes.insert(key, [std::mem::replace(&mut run.recipe, recipe.clone()), recipe]);
        }
        for recipe in sweep.recipes_mut() {
            recipe.frozen = match by_project.get(&project_key(recipe)) {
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
        if earlier.is_none() && !recipe.freeze {
            return Ok(None);
        }
        let present = self.first_snapshot(store, recipe, &[], &[])?;
        let Code { commit, diff, snapshot: name, folder, .. } =
            earlier.unwrap_or(&present.code).clone();
        let snapshot: Snapshot = self.archive.read(name.as_deref().unwrap_or_default())?;
        let fingerprint = snapshot.fingerprint();
        let code = Code { commit, diff, snapshot: name, folder, fingerprint, ..Code::default() };
        if let Some(tree) = self.archive.tree(&code, &self.layout.paths().cwd(recipe)) {
            let is_unused = !store.has_unfinished_run_frozen_to(&code)?;
            make_tree(&mut self.archive, &snapshot, &present.snapshot, &tree, is_unused)?;
        }
        Ok(Some(code.into()))
    }

    /// What freezing does not reach, of what this run uses.
    fn limits(&mut self, run: &Run, code: &Code, earlier: Option<&Code>) -> Result<Vec<Notice>> {
        let warning = |message, hint: &str| Notice::Warning(Problem::new(message, hint));
        let command = CommandLine::of(run, &self.layout)?;
        let cwd = self.layout.cwd(run);
        let root = code.root(&cwd);
        let mut notices = Vec::new();
        if let Some(tool) =
            command.words.iter().map(|word| base_name(word)).find(|word| CONTAINERS.contains(word))
        {
            let message = format!(
                "what `{tool}` starts is not frozen, although its runs are recorded as frozen"
            );
            notices.push(warning(
                message,
                "start stoker inside it instead, or leave the sources alone until the sweep ends",
            ));
        }

        if let Some(tool) = command
            .words
            .iter()
            .map(|word| base_name(word))
            .find(|word| ["srun", "mpirun", "mpiexec"].contains(word))
        {
            let message = format!("what `{tool}` starts on other nodes is not frozen");
            notices.push(warning(message, "with the keys `ranks` and `nodes`, stoker starts the ranks itself, and freezes all"));
        }

        let now = self.packages(run, &command, code)?;
        let read = |name: &Option<String>| self.archive.read::<Packages>(name.as_ref()?).ok();
        let editable = read(&now).unwrap_or_default().editable.into_iter();
        let packages =
            editable.filter(|(_, folder)| !folder.starts_with(root)).map(|(name, _)| name);
        let is_outside = |name: &&str| {
            let real = cwd.join(name).canonicalize();
            is_code(name) && real.is_ok_and(|path| path.is_file() && !path.starts_with(root))
        };
        let outside: Vec<String> =
            command.paths().filter(is_outside).map(Into::into).chain(packages).collect();
        if !outside.is_empty() {
            let (root, outside) = (root.display(), listed(outside));
            let message = format!("only {root} is frozen, and these are outside it: {outside}");
            notices
                .push(warning(message, "an edit of them reaches the runs that have yet to start"));
        }
        if let Some((then, now)) =
            earlier.and_then(|earlier| read(&earlier.packages)).zip(read(&now))
            && let changed @ [_, ..] = &now.differences(&then)[..]
        {
            let message = format!(
                "the code is the same, but these packages are not: {}",
                listed(changed.iter().map(|(name, _)| name))
            );
            notices
                .push(warning(message, &format!("`stoker diff {}` gives their versions", run.id)));
        }
        Ok(notices)
    }
}
