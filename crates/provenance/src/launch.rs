//! The snapshot with which a launch begins.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use stoker_backend::{CommandLine, Result};
use stoker_model::{Problem, Recipe, Run, Value, listed};
use stoker_plan::Sweep;
use stoker_snapshot::{Launch, Omission, Recorded, Snapshot, is_code};
use stoker_store::Store;

use crate::recorder::{ProjectKey, Provenance, project_key};

/// Something that the user should know before runs start.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Note(String),
    Warning(Problem),
}

impl Provenance {
    /// Takes the first snapshot of each project that these runs are in, unless it has one.
    pub fn begin<'a>(
        &mut self,
        store: &Store,
        runs: impl Iterator<Item = &'a Run>,
        sweep: Option<&'a Sweep>,
        sweep_files: &[PathBuf],
    ) -> Result<Vec<Notice>> {
        let mut projects: HashMap<ProjectKey, (&Recipe, BTreeSet<PathBuf>)> = HashMap::new();
        let mut begun = HashMap::new();
        for run in runs {
            let is_first = !begun.contains_key(&Arc::as_ptr(&run.recipe));
            if is_first {
                begun.insert(
                    Arc::as_ptr(&run.recipe),
                    self.project(&run.recipe)?.0.latest().is_some(),
                );
            }
            // Most runs of a large grid differ only in numbers, which name no file.
            let may_name_more =
                is_first || run.params.values().any(|value| !matches!(value, Value::Number(_)));
            if may_name_more && !begun[&Arc::as_ptr(&run.recipe)] {
                let cwd = self.layout.cwd(run);
                let (_, named) = projects
                    .entry(project_key(&run.recipe))
                    .or_insert((&run.recipe, BTreeSet::new()));
                let inputs = CommandLine::of(run, &self.layout)?.inputs().into_iter();
                named.extend(
                    inputs
                        .filter(|own| own.pattern.contains(['.', '/']))
                        .map(|own| cwd.join(own.pattern)),
                );
            }
        }
        // The runs that are yet to be made get the same snapshot.
        for (recipe, words) in sweep.into_iter().flat_map(Sweep::words) {
            let cwd = self.layout.paths().cwd(recipe);
            let (_, named) =
                projects.entry(project_key(recipe)).or_insert((recipe, BTreeSet::new()));
            named.extend(words.iter().filter(|word| is_code(word)).map(|word| cwd.join(word)));
        }
        let mut notices = Vec::new();
        for (recipe, named) in projects.into_values() {
            let Recorded { snapshot, .. } =
                self.first_snapshot(store, recipe, &Vec::from_iter(named), sweep_files)?;
            notices.extend(describe_choice(&snapshot));
            notices.extend(self.project(recipe)?.0.unmatched(&snapshot).into_iter().map(
                |pattern| {
                    let message = format!("in `code`, `{pattern}` matches nothing");
                    Notice::Warning(Problem::new(
                        message,
                        "check its spelling; a `*` takes no file that is named like a secret",
                    ))
                },
            ));
        }
        Ok(notices)
    }

    pub(crate) fn first_snapshot(
        &mut self,
        store: &Store,
        recipe: &Recipe,
        named: &[PathBuf],
        sweep_files: &[PathBuf],
    ) -> Result<Recorded> {
        let (project, archive) = self.project(recipe)?;
        if let Some(latest) = project.latest() {
            return Ok(latest.clone());
        }
        project.check()?;
        let activity = LazyCell::new(|| store.activity());
        let was_run_active = |time| activity.as_ref().is_ok_and(|activity| activity.covers(time));
        Ok(project
            .begin(&Launch { named, sweep_files, was_run_active: &was_run_active }, archive)?)
    }
}

fn describe_choice(snapshot: &Snapshot) -> Option<Notice> {
    let can_be_taken = snapshot.left_out.values().any(|why| *why != Omission::LinkedCode);
    let advice = if can_be_taken { "; the `code` key changes that" } else { "" };
    let names = listed(snapshot.omissions());
    let message = format!("the snapshot of the code leaves out {names}{advice}");
    (!snapshot.left_out.is_empty()).then_some(Notice::Note(message))
}
