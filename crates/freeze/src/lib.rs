//! Shows a run its project with the sources as they were.
//!
//! The run works in the project itself, so data, outputs and editable installs need no care. A
//! preloaded library, whose source is in `preload/`, turns each read of a source to its frozen copy.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::MemfdFlags;
use serde::{Deserialize, Serialize};
use stoker_host::{Context, IoError, has_content, input_files};
use stoker_model::Input;
use walkdir::WalkDir;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
/// As in preload/view.c.
const WHOLE_FOLDER: &str = ".stoker-whole-folder";
const PRELOAD: &str = "LD_PRELOAD";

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

    /// An empty file here says that the project's own file of that name counts after all.
    pub fn thawed(&self) -> PathBuf {
        self.folder.join("thawed")
    }

    /// The names of the files, and of whole folders, that are no longer frozen.
    pub fn thawed_names(&self) -> HashSet<PathBuf> {
        let strip = |name: PathBuf| {
            if name.ends_with(WHOLE_FOLDER) { name.with_file_name("") } else { name }
        };
        files_under(&self.thawed()).into_iter().map(strip).collect()
    }

    /// The frozen copy that a run sees for a file or folder of the project, if it sees one.
    pub fn copy_of(&self, path: &Path) -> Option<PathBuf> {
        let name = path.strip_prefix(&self.project).ok()?;
        let copy = Some(self.files().join(name)).filter(|copy| copy.symlink_metadata().is_ok())?;
        let marks = name.ancestors().map(|above| above.join(WHOLE_FOLDER)).chain([name.to_owned()]);
        marks.map(|mark| self.thawed().join(mark)).all(|mark| !mark.is_file()).then_some(copy)
    }

    /// Whether an input is what it was, as a run that starts in `cwd` sees it.
    pub fn has_input(&self, input: &Input, cwd: &Path) -> bool {
        let in_project =
            |copy: PathBuf| Some(self.project.join(copy.strip_prefix(self.files()).ok()?));
        let folder = self.copy_of(cwd);
        let copies = folder.map(|own| input_files(&own, &input.pattern)).unwrap_or_default();
        let copies = copies.into_iter().filter_map(in_project);
        let names = BTreeSet::from_iter(copies.chain(input_files(cwd, &input.pattern)));
        let seen = names
            .into_iter()
            .map(|path| self.copy_of(&path).filter(|copy| copy.exists()).unwrap_or(path));
        has_content(input, &Vec::from_iter(seen))
    }

    /// Moves to `folder` the files that the user had changed when a run wrote over them, and tells
    /// whether there were any.
    pub fn rescue_overwritten(&self, folder: &Path) -> bool {
        let saved = self.folder.join("saved");
        let mut has_rescued = false;
        for name in files_under(&saved) {
            if fs::read(saved.join(&name)).ok() == fs::read(self.files().join(&name)).ok() {
                _ = fs::remove_file(saved.join(&name));
            } else {
                let target = folder.join(&name);
                let made = fs::create_dir_all(target.parent().unwrap_or(folder));
                has_rescued |= made.and_then(|()| fs::rename(saved.join(&name), target)).is_ok();
            }
        }
        has_rescued
    }

    /// Fails unless programs can load the library, since they would go on without it.
    pub fn overlay(&self) -> Result<Overlay<'_>, IoError> {
        const ACTION: &str = "load the library that freezes the code";
        self.files().metadata().at(&self.files())?;
        // In memory, since a store may forbid running files, and LD_PRELOAD allows no spaces.
        let memory = rustix::fs::memfd_create("stoker-freeze", MemfdFlags::CLOEXEC);
        let mut file = File::from(memory.doing(ACTION)?);
        file.write_all(LIBRARY).doing(ACTION)?;
        let own_folder = fs::canonicalize("/proc/self").doing(ACTION)?;
        let library = format!("{}/fd/{}", own_folder.display(), file.as_raw_fd());

        let mut trial = Command::new("/bin/sh");
        let said =
            trial.args(["-c", ":"]).env_clear().env(PRELOAD, &library).output().doing(ACTION)?;
        if !said.status.success() || !said.stderr.is_empty() {
            let complaint = String::from_utf8_lossy(&said.stderr);
            return Err(io::Error::other(complaint.trim())).doing(ACTION);
        }
        Ok(Overlay { tree: self, library, _file: file })
    }
}

/// Relative to the folder.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let files =
        WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_owned())).collect()
}

/// Keep it for as long as the run's processes may start others.
pub struct Overlay<'a> {
    tree: &'a Tree,
    library: String,
    _file: File,
}

impl Overlay<'_> {
    /// A command that sees the frozen sources. `env` is over the inherited environment.
    pub fn command(&self, program: &str, cwd: &Path, env: &[(String, String)]) -> Command {
        // A checkout of another branch may have deleted it. If this fails, so does the start.
        _ = fs::create_dir_all(cwd);
        // Only a process that has the library can start a script from its copy.
        let is_frozen = program.contains('/') && self.tree.copy_of(&cwd.join(program)).is_some();
        let mut command = Command::new(if is_frozen { "/usr/bin/env" } else { program });
        command.args(is_frozen.then_some(program));

        let own = env.iter().rfind(|(name, _)| name == PRELOAD).map(|(_, value)| value.clone());
        let others = own.or_else(|| std::env::var(PRELOAD).ok());
        let libraries = Vec::from_iter(others.into_iter().chain([self.library.clone()]));
        command
            .envs(env.iter().cloned())
            .env(PRELOAD, libraries.join(":"))
            .env("STOKER_FROZEN_ROOT", &self.tree.project)
            .env("STOKER_FROZEN_TREE", &self.tree.folder);
        command
    }
}
