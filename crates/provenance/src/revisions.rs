//! Finding the versions of the code that a sweep compares with the working tree.

use itertools::Itertools;
use stoker_backend::Result;
use stoker_model::{Code, Problem, Recipe, RunId};
use stoker_plan::Sweep;
use stoker_snapshot::{Recorded, Snapshot, make_tree};
use stoker_store::Store;
use stoker_view::Seen;

use crate::recorder::Provenance;

/// Names the newest other code that an experiment has run with.
const LAST: &str = "last";
/// A shorter name would be the start of some run's id by chance.
const SHORTEST_ID: usize = 4;

impl Provenance {
    /// Freezes each compared version to its sources. Call [`Provenance::begin`] first.
    pub(crate) fn freeze_revisions(&mut self, store: &Store, sweep: &mut Sweep) -> Result<()> {
        sweep.freeze_revisions(store.layout().paths(), |experiment, recipe| {
            let present = self.first_snapshot(store, recipe, &[], &[])?;
            let code = self.find_revision(store, experiment, recipe, &present)?;
            let snapshot: Snapshot =
                self.archive.read(code.snapshot.as_deref().unwrap_or_default())?;
            if snapshot.lacking.is_empty() && snapshot.differences(&present.snapshot).is_empty() {
                let name = recipe.revision.as_deref().unwrap_or_default();
                let message = format!("the working tree has the same sources as `{name}`");
                let hint = "edit the code first, or name an earlier commit, such as `HEAD~1`";
                return Err(Problem::new(message, hint).into());
            }
            let tree = self.archive.tree(&code, &self.layout.paths().cwd(recipe));
            tree.iter().try_for_each(|tree| {
                make_tree(&mut self.archive, &snapshot, &present.snapshot, tree)
            })?;
            Ok((code, Seen::frozen(tree.as_ref(), None)))
        })
    }

    /// Refuses a name that can be no version, without recording anything. `runs` are the stored ones.
    pub fn check_revision(
        &mut self,
        recipe: &Recipe,
        runs: impl Iterator<Item = RunId>,
    ) -> Result<()> {
        let Some(name) = recipe.revision.as_deref() else { return Ok(()) };
        self.check_main_branch(recipe, name)?;
        if name != LAST && self.project(recipe)?.0.commit_of(name)?.is_none() {
            named_run(name, runs)?;
        }
        Ok(())
    }

    /// Refuses `main` in a repository that has `master` in its place, and the other way round.
    fn check_main_branch(&mut self, recipe: &Recipe, name: &str) -> Result<()> {
        let other = match name {
            "main" => "master",
            "master" => "main",
            _ => return Ok(()),
        };
        let (project, _) = self.project(recipe)?;
        if project.commit_of(name)?.is_none() && project.commit_of(other)?.is_some() {
            let hint = format!("did you mean `{other}`?");
            return Err(Problem { hint, ..no_such_revision(name) }.into());
        }
        Ok(())
    }

    fn find_revision(
        &mut self,
        store: &Store,
        experiment: &str,
        recipe: &Recipe,
        present: &Recorded,
    ) -> Result<Code> {
        let name = recipe.revision.as_deref().unwrap_or_default();
        self.check_main_branch(recipe, name)?;
        let (project, archive) = self.project(recipe)?;
        if let Some(commit) = project.commit_of(name)? {
            return Ok(project.record_commit(commit, &present.snapshot, archive)?);
        }
        let runs = if name == LAST {
            let mut runs = store.runs_of(experiment, 0)?;
            runs.retain(|own| !own.run.recipe.is_of_other_version());
            runs
        } else {
            let mut runs = store.runs()?;
            let id = named_run(name, runs.iter().map(|own| own.run.id))?;
            runs.retain(|own| own.run.id == id);
            runs
        };
        if runs.is_empty() {
            return Err(no_such_revision(name).into());
        }
        let mut attempts = Vec::new();
        for own in &runs {
            attempts.extend(store.attempts(own.key)?);
        }
        attempts
            .retain(|own| own.outcome.as_ref().is_some_and(|outcome| outcome.verdict.is_finish()));
        attempts.sort_by_key(|own| own.outcome.as_ref().map(|outcome| outcome.ended_ms));
        // The run may have been done again since, with the present code.
        let differs = |code: &Code| {
            let then = code.snapshot.as_ref().and_then(|name| archive.read::<Snapshot>(name).ok());
            then.is_some_and(|then| then.changes(&present.snapshot).next().is_some())
        };
        let Some(earlier) = attempts.into_iter().map(|own| own.code).rfind(differs) else {
            let message =
                format!("`{name}` has no result with other sources than the working tree");
            return Err(Problem::new(message, "edit the code first").into());
        };
        Ok(project.record_earlier(earlier, &present.snapshot, archive)?)
    }
}

fn named_run(name: &str, ids: impl Iterator<Item = RunId>) -> Result<RunId, Problem> {
    let named = ids.filter(|id| name.len() >= SHORTEST_ID && id.as_str().starts_with(name));
    named.exactly_one().map_err(|_| no_such_revision(name))
}

fn no_such_revision(name: &str) -> Problem {
    Problem::new(
        format!("`{name}` is no git revision of this project, and names no earlier run"),
        "give a branch or a commit, one run's id, or `last` for the code that this sweep ran with before",
    )
}
