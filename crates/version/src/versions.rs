//! The versions of stored runs, and how they differ from the present.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use stoker_model::{Code, Content, Run, RunKey, Status, StoredRun, Version};
use stoker_snapshot::{Archive, is_code};
use stoker_store::{Result, Store};
use stoker_view::{Claim, Tree};

use crate::data_set::DataSet;
use crate::digests::{Digests, of_bytes};
use crate::variables::variable_digest;

/// Stands for the digest of a source that has been deleted.
const DELETED: &str = "";

/// Reads each record once, and looks at each file once.
pub struct Versions<'a> {
    store: &'a Store,
    digests: Digests,
    /// By the name of the record, or else by the fingerprint of the code.
    known: HashMap<String, Option<Arc<Version>>>,
    present: HashMap<(Viewer, String, Content), Option<Content>>,
    changes: HashMap<(Viewer, *const Version), Arc<Version>>,
}

/// Who looks at the files: an experiment, since each has other rivals, and the snapshot that it is
/// frozen to.
type Viewer = (Arc<str>, Option<String>);

impl<'a> Versions<'a> {
    pub fn new(store: &'a Store) -> Self {
        let (known, present, changes) = Default::default();
        Self { store, digests: Digests::new(store.layout()), known, present, changes }
    }

    /// That of a run's newest attempt. For one that has recorded none, it is the code in its snapshot.
    pub fn of(&mut self, key: RunKey, run: &Run, status: &Status) -> Result<Option<Arc<Version>>> {
        let Some(attempt) = status.attempt() else { return Ok(None) };
        let name = status.version().unwrap_or(&attempt.code_fingerprint);
        if let Some(known) = self.known.get(name) {
            return Ok(known.clone());
        }
        let version = match status.version().and_then(|name| self.digests.shelf.read(name)) {
            Some(recorded) => Some(recorded.into()),
            None => {
                let (code, cwd) = (self.store.code(key, status)?, self.store.layout().cwd(run));
                code.and_then(|code| self.digests.of_snapshot(&code, &cwd))
            }
        };
        self.known.extend((!name.is_empty()).then(|| (name.to_owned(), version.clone())));
        Ok(version)
    }

    /// The data that a version names and that is gone, as if it had changed.
    pub(crate) fn missing(&self, version: &Version) -> Version {
        let is_gone = |(name, content): &(&String, &Content)| {
            let path = self.digests.path_of(name);
            match content {
                Content::File(_) => !path.exists() && !path.starts_with(self.store.layout().root()),
                Content::DataSet(_, depth) => {
                    DataSet::of(&path, *depth).is_some_and(|set| !set.folder.exists())
                }
                _ => false,
            }
        };
        Version(
            version
                .0
                .iter()
                .filter(is_gone)
                .map(|(name, content)| (name.clone(), content.clone()))
                .collect(),
        )
    }

    /// What has changed of all that a stored run has read. `run` is how it would be run now.
    pub fn changes(&mut self, stored: &StoredRun, run: &Run) -> Result<Arc<Version>> {
        let version = self.of(stored.key, &stored.run, &stored.status)?;
        // Until another version has been looked up, it is taken to be what it was.
        let earlier =
            stored.run.recipe.frozen.as_ref().filter(|_| run.recipe.is_of_other_version());
        let frozen = run.recipe.frozen.as_ref().or(earlier).map(AsRef::as_ref);
        Ok(version.map(|own| self.changes_of(&own, run, frozen)).unwrap_or_default())
    }

    /// Whether a run has read something that has changed in the project since.
    pub fn is_stale(&mut self, stored: &StoredRun) -> Result<bool> {
        let StoredRun { key, run, status } = stored;
        let frozen = run.recipe.frozen.as_deref().filter(|_| run.recipe.is_of_other_version());
        let version = self.of(*key, run, status)?;
        Ok(version.is_some_and(|own| !self.changes_of(&own, run, frozen).0.is_empty()))
    }

    /// The sources that these runs have read, and that have been edited since. It looks at no data,
    /// which may take long.
    pub fn edited_sources<'r>(
        &mut self,
        runs: impl Iterator<Item = &'r StoredRun>,
    ) -> Result<BTreeSet<String>> {
        let (mut seen, mut edited) = (HashSet::new(), BTreeSet::new());
        let mut checked = HashSet::new();
        for StoredRun { key, run, status } in
            runs.filter(|own| !own.run.recipe.is_of_other_version())
        {
            let version = self.of(*key, run, status)?;
            let Some(version) = version.filter(|own| seen.insert(Arc::as_ptr(own))) else {
                continue;
            };
            for (name, then) in version.0.iter().filter(|(name, _)| is_code(name)) {
                // A store may have been copied without its project.
                if checked.insert((name.clone(), then.clone()))
                    && self.digests.path_of(name).is_file()
                    && look(&mut self.digests, name, then, run, None)
                        .is_some_and(|now| now != *then)
                {
                    edited.insert(name.clone());
                }
            }
        }
        Ok(edited)
    }

    /// Whether `run` would find all that an attempt with the version of this name has read.
    pub(crate) fn still_holds(&mut self, name: &str, run: &Run) -> bool {
        let read = || self.digests.shelf.read(name).map(Arc::new);
        let version = self.known.entry(name.to_owned()).or_insert_with(read).clone();
        version.is_some_and(|own| {
            self.changes_of(&own, run, run.recipe.frozen.as_deref()).0.is_empty()
        })
    }

    fn changes_of(
        &mut self,
        version: &Arc<Version>,
        run: &Run,
        frozen: Option<&Code>,
    ) -> Arc<Version> {
        let viewer = (run.experiment.clone(), frozen.and_then(|code| code.snapshot.clone()));
        let key = (viewer.clone(), Arc::as_ptr(version));
        if !self.changes.contains_key(&key) {
            let layout = self.store.layout();
            let tree =
                frozen.and_then(|code| Archive::at(layout.code_dir()).tree(code, &layout.cwd(run)));
            let changes = version.0.iter().filter_map(|(name, then)| {
                let now = self
                    .present
                    .entry((viewer.clone(), name.clone(), then.clone()))
                    .or_insert_with(|| look(&mut self.digests, name, then, run, tree.as_ref()));
                Some((name.clone(), now.clone().filter(|now| now != then)?))
            });
            let changes = Version(changes.collect());
            self.changes.insert(key.clone(), changes.into());
        }
        self.changes[&key].clone()
    }
}

/// `None` for data that is gone, since a result is not wrong for that, and could not be made again.
fn look(
    digests: &mut Digests,
    name: &str,
    then: &Content,
    run: &Run,
    tree: Option<&Tree>,
) -> Option<Content> {
    let path = digests.path_of(name);
    Some(match then {
        Content::File(then) | Content::Mixed(then) => {
            // Of a link, only the target's name is frozen.
            let copy = tree.and_then(|tree| tree.copy_of(&path)).filter(|own| !own.is_symlink());
            Content::File(match copy {
                _ if tree.is_some_and(|tree| tree.lacks(&path)) => DELETED.to_owned(),
                Some(copy) => digests.of_file(name, &copy)?,
                None => look_at_file(digests, name, &path, then, run)?,
            })
        }
        Content::DataSet(_, depth) => Content::DataSet(
            DataSet::of(&path, *depth)?.digest(digests, &run.rival_experiments())?,
            *depth,
        ),
        Content::Names(_, depth) => Content::Names(
            DataSet::of(&path, *depth)?.digest_of_names(digests, &run.rival_experiments())?,
            *depth,
        ),
        Content::Variable(_) => Content::Variable(variable_digest(name.trim_start_matches('$'))),
        Content::Bytes(_) => Content::Bytes(of_bytes(&path)?),
    })
}

fn look_at_file(
    digests: &mut Digests,
    name: &str,
    path: &Path,
    then: &str,
    run: &Run,
) -> Option<String> {
    let now = digests.of_file(name, path);
    if now.as_deref() == Some(then) {
        return now;
    }
    // The run would not see what it, or a rival, has written over the file.
    let rivals = run.rival_experiments();
    let claim =
        |path: &Path| Claim::of(digests.layout.root(), path).filter(|own| own.is_of(&rivals));
    if path.ancestors().any(|link| link.is_symlink() && claim(link).is_some()) {
        return None;
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    match claim(&real).and_then(|claim| claim.earlier(&real)) {
        Some(earlier) => digests.of_file(name, &earlier),
        None if is_code(name) => now.or(Some(DELETED.to_owned())),
        None => now,
    }
}
