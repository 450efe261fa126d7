//! Finding the versions of the code that a sweep compares with the working tree.

use stoker_backend::Result;
use stoker_model::{Code, Problem, Recipe};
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
    pub fn freeze_revisions(&mut self, store: &Store, sweep: &mut Sweep) -> Result<()> {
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

    /// Refuses a name that can be no version, without recording anything.
    pub fn check_revision(&mut self, recipe: &Recipe, is_run: impl Fn(&str) -> bool) -> Result<()> {
        let Some(name) = recipe.revision.as_deref() else { return Ok(()) };
        let is_earlier = name == LAST || name.len() >= SHORTEST_ID && is_run(name);
        if is_earlier || self.project(recipe)?.0.commit_of(name)?.is_some() {
            Ok(())
        } else {
            Err(no_such_revision(name).into())
        }
    }

    fn find_revision(
        &mut self,
        store: &Store,
        experiment: &str,
        recipe: &Recipe,
        present: &Recorded,
    ) -> Result<Code> {
        let name = recipe.revision.as_deref().unwrap_or_default();
        let (project, archive) = self.project(recipe)?;
        if let Some(commit) = project.commit_of(name)? {
            return Ok(project.record_commit(commit, &present.snapshot, archive)?);
        }
        let mut runs = if name == LAST { store.runs_of(experiment, 0)? } else { store.runs()? };
        runs.retain(|own| match name {
            LAST => !own.run.recipe.is_of_other_version(),
            _ => name.len() >= SHORTEST_ID && own.run.id.as_str().starts_with(name),
        });
        if runs.is_empty() || runs.len() > 1 && name != LAST {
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

fn no_such_revision(name: &str) -> Problem {
    Problem::new(
        format!("`{name}` is no git revision of this project, and names no earlier run"),
        "give a branch or a commit, one run's id, or `last` for the code that this sweep ran with before",
    )
}
