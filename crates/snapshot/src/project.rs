//! One project, and its latest snapshot.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stoker_model::{Code, Problem, resolve};

use crate::archive::Archive;
use crate::choice::Choice;
use crate::globs::{self, Globs};
use crate::index::Index;
use crate::manifest::Snapshot;
use crate::patch::Patch;
use crate::walk::{Walk, parent};
use crate::watch::{Allowance, Watch};
use crate::{Result, git, names, revision};

/// Looking at this many files takes well under a millisecond on a local disk.
const FEW_FILES: usize = 200;

pub struct Project {
    root: PathBuf,
    /// The working folder within it.
    folder: String,
    store: PathBuf,
    globs: Globs,
    /// Under which the index is kept. It holds no absolute path, since a project may be moved.
    key: (String, Vec<String>),
    index: Index,
    latest: Option<(Recorded, Watch)>,
    for_files: Allowance,
    for_folders: Allowance,
}

#[derive(Clone)]
pub struct Recorded {
    /// Its `files`, `packages` and final `fingerprint` depend on the command, and are not set.
    pub code: Code,
    pub snapshot: Arc<Snapshot>,
}

/// What only a command that has the database can tell.
pub struct Launch<'a> {
    /// The files that the runs' command lines name.
    pub named: &'a [PathBuf],
    pub sweep_files: &'a [PathBuf],
    pub was_run_active: &'a dyn Fn(u64) -> bool,
}

impl Project {
    /// The project of runs that start in `cwd`, which is `stored_cwd` as seen from the store.
    pub fn open(
        cwd: &Path,
        stored_cwd: &str,
        code: &[String],
        store: &Path,
        archive: &Archive,
    ) -> Result<Self> {
        let root = find_root(cwd, store)?;
        let folder = cwd.strip_prefix(root).unwrap_or(cwd).to_string_lossy().into_owned();
        let key = (stored_cwd.to_owned(), code.to_vec());
        Ok(Self {
            root: root.to_owned(),
            globs: Globs::new(code, &folder),
            folder,
            store: store.to_owned(),
            index: archive.read_cache(&key).unwrap_or_default(),
            key,
            latest: None,
            for_files: Allowance::default(),
            for_folders: Allowance::default(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Refuses a `code` key that leads out of the project.
    pub fn check(&self) -> std::result::Result<(), Problem> {
        let Some(pattern) = globs::outside(&self.key.1, &self.folder).next() else { return Ok(()) };
        let root = self.root.display();
        let message = format!("`{pattern}` in `code` is outside the project, which is {root}");
        let hint = "a project is one git repository, or else the folder that holds .stoker";
        Err(Problem::new(message, hint))
    }

    /// The patterns of the `code` key that match nothing.
    pub fn unmatched(&self, snapshot: &Snapshot) -> Vec<&str> {
        self.globs.unmatched(snapshot, &self.root, &self.store)
    }

    /// The name that a snapshot has for a path, if that is in the project.
    pub fn name_of(&self, path: &Path) -> Option<String> {
        let path = resolve(PathBuf::new(), path);
        let name = path.strip_prefix(&self.root).ok().filter(|_| !path.starts_with(&self.store))?;
        Some(name.to_str()?.to_owned())
    }

    /// The sources as they are now. Writes nothing.
    pub fn survey(&mut self, was_run_active: &dyn Fn(u64) -> bool) -> Result<Snapshot> {
        Ok(self.choose(was_run_active)?.0)
    }

    /// Takes a snapshot for a new launch, and remembers which files are sources.
    pub fn begin(&mut self, launch: &Launch, archive: &mut Archive) -> Result<Recorded> {
        let before = self.index.clone();
        let names = |paths: &[PathBuf]| -> Vec<String> {
            let files = paths.iter().filter(|path| path.is_file());
            files.filter_map(|path| self.name_of(path)).collect()
        };
        let named = names(launch.named)
            .into_iter()
            .filter(|name| names::kind(name) <= names::widest_kind_in(parent(name)));
        let sweep_files = names(launch.sweep_files);
        self.index.named.extend(named);
        self.index.sweeps.extend(sweep_files);
        let recorded = self.record(launch.was_run_active, archive)?;
        if self.index != before {
            archive.write_cache(&self.key, &self.index)?;
        }
        Ok(recorded)
    }

    /// The latest snapshot, if it takes no time to see that it still holds.
    pub fn at_hand(&mut self) -> Option<Recorded> {
        let is_quick = self.latest.as_ref()?.1.size() <= FEW_FILES || !self.for_files.is_left();
        is_quick.then(|| self.unchanged())?
    }

    /// The snapshot for an attempt that starts now. With `is_edited`, a source is known to have changed.
    pub fn current(&mut self, is_edited: bool, archive: &mut Archive) -> Result<Recorded> {
        if !is_edited && let Some(recorded) = self.unchanged() {
            return Ok(recorded);
        }
        let mut allowance = std::mem::take(&mut self.for_folders);
        // Whatever has come since the launch and may be an output is taken for one.
        let recorded = allowance.spend(|| self.record(&|_| true, archive));
        self.for_folders = allowance;
        recorded
    }

    /// The commit that a branch, a tag or the like stands for.
    pub fn commit_of(&self, name: &str) -> Result<Option<String>> {
        let is_repository = self.root.join(".git").exists() && !is_too_wide(&self.root);
        if is_repository {
            git::resolve(&self.root, &format!("{name}^{{commit}}"))
        } else {
            Ok(None)
        }
    }

    /// Takes a snapshot of a commit, to be laid over the `present` sources.
    pub fn record_commit(
        &self,
        commit: String,
        present: &Snapshot,
        archive: &mut Archive,
    ) -> std::result::Result<Code, Problem> {
        let is_named = |name: &str| self.index.named.contains(name);
        let snapshot = revision::of_commit(&self.root, &commit, present, &is_named, archive)?;
        Ok(self.code_of(&snapshot, Some(commit), None, archive)?)
    }

    /// The same for the code that an attempt has had.
    pub fn record_earlier(
        &self,
        earlier: Code,
        present: &Snapshot,
        archive: &mut Archive,
    ) -> Result<Code> {
        let then = archive.read(earlier.snapshot.as_deref().unwrap_or_default())?;
        self.code_of(&revision::of_earlier(then, present), earlier.commit, earlier.diff, archive)
    }

    fn code_of(
        &self,
        snapshot: &Snapshot,
        commit: Option<String>,
        diff: Option<String>,
        archive: &mut Archive,
    ) -> Result<Code> {
        let (name, fingerprint) = (archive.keep_list(snapshot)?, snapshot.fingerprint());
        Ok(Code {
            commit,
            diff,
            snapshot: Some(name),
            folder: self.folder.clone(),
            fingerprint,
            ..Code::default()
        })
    }

    pub fn latest(&self) -> Option<&Recorded> {
        self.latest.as_ref().map(|(recorded, _)| recorded)
    }

    fn unchanged(&mut self) -> Option<Recorded> {
        let (recorded, watch) = self.latest.as_ref()?;
        let may_look_for_more = self.for_folders.is_left();
        let has_changed = self.for_files.is_left()
            && self.for_files.spend(|| {
                watch.has_changed_file() || may_look_for_more && watch.has_changed_folder()
            });
        (!has_changed).then(|| recorded.clone())
    }

    fn choose(&mut self, was_run_active: &dyn Fn(u64) -> bool) -> Result<(Snapshot, Watch)> {
        let Self { root, store, globs, index, .. } = self;
        let known = std::mem::take(&mut index.large_folders);
        let walk = Walk::of(root, store, &known, !is_too_wide(root))?;
        Choice { root, store, globs, index, was_run_active }.make(walk)
    }

    fn record(
        &mut self,
        was_run_active: &dyn Fn(u64) -> bool,
        archive: &mut Archive,
    ) -> Result<Recorded> {
        let (mut snapshot, watch) = self.choose(was_run_active)?;
        let name = Some(archive.save(&mut snapshot, &self.root)?);
        let commit = self.commit_of("HEAD")?;
        let earlier = self.latest().map(|latest| &latest.code);
        let diff =
            match earlier.filter(|earlier| earlier.snapshot == name && earlier.commit == commit) {
                Some(same) => same.diff.clone(),
                None => self.keep_diff(commit.as_deref(), &snapshot, archive)?,
            };
        let fingerprint = snapshot.fingerprint();
        let folder = self.folder.clone();
        let code = Code { commit, diff, snapshot: name, folder, fingerprint, ..Code::default() };
        let recorded = Recorded { code, snapshot: snapshot.into() };
        self.latest = Some((recorded.clone(), watch));
        Ok(recorded)
    }

    fn keep_diff(
        &self,
        commit: Option<&str>,
        snapshot: &Snapshot,
        archive: &mut Archive,
    ) -> Result<Option<String>> {
        let Some(commit) = commit else { return Ok(None) };
        let Patch { text, is_private } = Patch::of(&self.root, commit, snapshot)?;
        let permissions = if is_private { 0o600 } else { 0o666 };
        (!text.is_empty()).then(|| archive.keep_with(&text, "diff", permissions)).transpose()
    }
}

/// A home folder holds many projects, and much else.
fn is_too_wide(folder: &Path) -> bool {
    folder.parent().is_none()
        || std::env::home_dir()
            .and_then(|home| home.canonicalize().ok())
            .is_some_and(|home| home == folder)
}

/// The outermost repository of which `cwd` is a part, else the folder of the store, else `cwd`.
fn find_root<'a>(cwd: &'a Path, store: &Path) -> Result<&'a Path> {
    let mut above = cwd.ancestors().take_while(|folder| !is_too_wide(folder));
    let beside_store = above.clone().find(|folder| folder.join(".stoker") == store);
    let mut root = None;
    while let Some(repository) = above.find(|folder| folder.join(".git").exists()) {
        let inner = root.unwrap_or(cwd);
        if repository != inner && git::ignores(repository, inner)? {
            break;
        }
        root = Some(repository);
        // Only a submodule, whose `.git` is a file, belongs to a repository further out.
        if !std::fs::read_to_string(repository.join(".git"))
            .is_ok_and(|text| text.contains("/modules/"))
        {
            break;
        }
    }
    Ok(root.or(beside_store).unwrap_or(cwd))
}
