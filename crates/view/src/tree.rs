//! The frozen copies of a project's sources.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use stoker_host::{has_content, input_files};
use stoker_model::Input;

/// A link to this stands for no file, as in preload/layers.c.
const DELETED_MARK: &str = "/.stoker-deleted";

pub(crate) fn is_deleted_mark(path: &Path) -> bool {
    path.read_link().is_ok_and(|target| target == Path::new(DELETED_MARK))
}

/// The frozen copies of one snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    /// The project that they are laid over. Both paths are absolute and free of links.
    pub project: PathBuf,
    pub folder: PathBuf,
}

impl Tree {
    /// Where the copies are, each under the name that it has in the project.
    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// A run sees no module that the copies lack, unless an empty file of its name is here.
    pub fn unfrozen(&self) -> PathBuf {
        self.folder.join("thawed")
    }

    /// An empty file here says that the copy of that name has masks in place of its secrets.
    pub fn masked(&self) -> PathBuf {
        self.folder.join("masked")
    }

    /// The frozen copy of a file or folder of the project, if there is one.
    pub fn copy_of(&self, path: &Path) -> Option<PathBuf> {
        let place = |path: &Path| Some(self.files().join(path.strip_prefix(&self.project).ok()?));
        let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let named = place(path)?;
        // A link to a folder may be missing from the copies, or lead from them back into the project.
        let behind_link =
            real(&named).or_else(|| real(path)).filter(|own| !own.starts_with(&self.folder));
        let copy = behind_link.and_then(|own| place(&own)).unwrap_or(named);
        copy.symlink_metadata().is_ok().then_some(copy)
    }

    /// Hides a file of the project that the version of these copies does not have.
    pub fn mark_lacking(&self, name: &str) -> io::Result<()> {
        let mark = self.files().join(name);
        fs::create_dir_all(mark.parent().unwrap_or(&mark))?;
        symlink(DELETED_MARK, mark)
    }

    pub fn lacks(&self, path: &Path) -> bool {
        self.copy_of(path).is_some_and(|copy| is_deleted_mark(&copy))
    }

    /// Whether an input is what it was, as a run that starts in `cwd` sees it.
    pub fn has_input(&self, input: &Input, cwd: &Path) -> bool {
        let in_project =
            |copy: PathBuf| Some(self.project.join(copy.strip_prefix(self.files()).ok()?));
        let folder = self.copy_of(cwd);
        let copies = folder.map(|own| input_files(&own, &input.pattern)).unwrap_or_default();
        let copies = copies.into_iter().filter_map(in_project);
        let names = BTreeSet::from_iter(copies.chain(input_files(cwd, &input.pattern)));
        let is_masked = |path: &Path| {
            path.strip_prefix(&self.project).is_ok_and(|name| self.masked().join(name).exists())
        };
        let seen = names.into_iter().map(|path| {
            self.copy_of(&path).filter(|copy| copy.exists() && !is_masked(&path)).unwrap_or(path)
        });
        has_content(input, &Vec::from_iter(seen))
    }
}
