//! How the code of earlier runs differs from the working tree.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use stoker_backend::Result;
use stoker_model::{Code, Problem, Run, State, StoredRun, count, listed};
use stoker_snapshot::{Packages, Snapshot, is_code};
use stoker_store::Store;

use crate::compare::{Comparer, in_project};
use crate::named::CommandLine;
use crate::recorder::{ProjectKey, Provenance, project_key};

/// Looks at each project once, and writes nothing.
pub struct Staleness<'a> {
    store: &'a Store,
    provenance: &'a mut Provenance,
    comparer: Comparer,
    present: HashMap<ProjectKey, (PathBuf, Arc<Snapshot>)>,
    changes: HashMap<(ProjectKey, [Option<String>; 2]), BTreeSet<String>>,
}

impl<'a> Staleness<'a> {
    pub fn new(store: &'a Store, provenance: &'a mut Provenance) -> Self {
        let comparer = Comparer::new(store.layout());
        Self { store, provenance, comparer, present: HashMap::new(), changes: HashMap::new() }
    }

    /// The top of the run's project, and its sources as they are now.
    pub fn present(&mut self, run: &Run) -> Result<(PathBuf, Arc<Snapshot>)> {
        let key = project_key(&run.recipe);
        if !self.present.contains_key(&key) {
            let (project, _) = self.provenance.project(&run.recipe)?;
            let activity = LazyCell::new(|| self.store.activity());
            let snapshot = match project.latest() {
                Some(latest) => latest.snapshot.clone(),
                None => project
                    .survey(&|time| activity.as_ref().is_ok_and(|own| own.covers(time)))?
                    .into(),
            };
            self.present.insert(key.clone(), (project.root().to_owned(), snapshot));
        }
        Ok(self.present[&key].clone())
    }

    /// The packages that the run would get now.
    pub fn present_packages(&mut self, run: &Run, code: &Code) -> Result<Option<Packages>> {
        let command = CommandLine::of(run, self.store.layout())?;
        let python = self.provenance.python(run, &command, code);
        Ok(python.map(|python| python.packages()).transpose()?.flatten())
    }

    /// The fingerprints of the files that its command line named, as they are now.
    pub fn present_named_files(&mut self, run: &Run, code: &Code) -> BTreeMap<String, String> {
        let cwd = self.store.layout().cwd(run);
        let look =
            |name: &String| Some((name.clone(), self.provenance.fingerprints.of(&cwd.join(name))?));
        code.files.keys().filter_map(look).collect()
    }

    /// What has changed since the run's newest attempt, the data on its command line included.
    fn changes(
        &mut self,
        StoredRun { key, run, status }: &StoredRun,
    ) -> Result<(bool, Vec<String>)> {
        let Some(code) = self.store.code(*key, status)? else { return Ok((false, Vec::new())) };
        let key = (project_key(&run.recipe), [code.snapshot.clone(), code.sources.clone()]);
        if !self.changes.contains_key(&key) {
            let (_, now) = self.present(run)?;
            self.changes.insert(key.clone(), self.comparer.changes_since(&code, &now));
        }
        let now = self.present_named_files(run, &code);
        let named = code.files.iter().filter(|(name, then)| now.get(*name) != Some(then));
        let mut names: Vec<String> = named.map(|(name, _)| in_project(&code, name)).collect();
        let is_stale = !self.changes[&key].is_empty() || names.iter().any(|name| is_code(name));
        names.extend(self.changes[&key].iter().cloned());
        Ok((is_stale, names))
    }

    /// Whether the run's newest attempt had other code than the present one.
    pub fn is_stale(&mut self, stored: &StoredRun) -> Result<bool> {
        Ok(self.changes(stored)?.0)
    }

    /// A warning, if finished runs are about to be skipped although their code is not today's.
    pub fn check_finished<'r>(
        &mut self,
        runs: impl Iterator<Item = &'r StoredRun>,
    ) -> Result<Option<Problem>> {
        let mut outdated = 0;
        let mut changed = BTreeSet::new();
        for stored in runs.filter(|stored| stored.status.state() == State::Succeeded) {
            let (_, names) = self.changes(stored)?;
            outdated += usize::from(!names.is_empty());
            changed.extend(names);
        }
        let runs = count(outdated, "finished run");
        Ok((outdated > 0).then(|| {
            let message =
                format!("skipping {runs}, although these have changed since: {}", listed(&changed));
            Problem::new(
                message,
                "`--rerun` runs them again, and `stoker diff RUN` shows the changes",
            )
        }))
    }
}
