//! Writing a snapshot out as files: for a user, or for frozen runs.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use stoker_host::Context;
use stoker_view::Tree;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::Result;
use crate::archive::Archive;
use crate::manifest::{Entry, Mode, Role, Snapshot};
use crate::secrets::{with_secrets, without_secrets};
use crate::walk::parent;

/// Writes every file of a snapshot of the project at `root` into an empty folder. Returns the names of
/// those that are masked.
pub fn check_out(
    archive: &Archive,
    snapshot: &Snapshot,
    root: &Path,
    folder: &Path,
) -> Result<Vec<String>> {
    let mut masked_names = Vec::new();
    write_all(snapshot, folder, |name, entry, path| {
        let content = archive.content(entry)?;
        if entry.mode == Mode::Link
            && let Some(target) = target_within(snapshot, root, name, &content)
        {
            return symlink(target, path).at(path);
        }
        // Snapshots of earlier formats have their secrets in them.
        let masked = without_secrets(name, &content);
        masked_names.extend((entry.is_masked || masked.is_some()).then(|| name.to_owned()));
        write(archive, entry, &masked.unwrap_or(content), path)
    })?;
    Ok(masked_names)
}

/// The relative path for a link that names sources by their whole path, and so would lead from a
/// checkout back to the project.
fn target_within(snapshot: &Snapshot, root: &Path, link: &str, target: &[u8]) -> Option<PathBuf> {
    let target = Path::new(OsStr::from_bytes(target));
    let within = target.strip_prefix(root).ok()?;
    let is_code = |(name, entry): (&String, &Entry)| {
        Path::new(name) == within || entry.role == Role::Code && Path::new(name).starts_with(within)
    };
    let relative = pathdiff::diff_paths(target, root.join(parent(link)))?;
    snapshot.files.iter().any(is_code).then(|| Path::new(".").join(relative))
}

/// Makes the frozen copies of a snapshot, unless they are there. `present` is the project as it is
/// now.
pub fn make_tree(
    archive: &mut Archive,
    snapshot: &Snapshot,
    present: &Snapshot,
    tree: &Tree,
) -> Result<()> {
    archive.hold()?;
    if !tree.folder.exists() {
        let draft = Tree { folder: archive.draft(), ..tree.clone() };
        let mut linked = HashSet::new();
        let made = write_all(snapshot, &draft.files(), |_, entry, path| {
            // `cp` refuses to copy a file to another name of itself.
            match linked.insert(entry.digest.clone()) {
                true => link_or_copy(archive, entry, path),
                false => write(archive, entry, &archive.content(entry)?, path),
            }
        })
        .and_then(|()| {
            let mut masked = snapshot
                .files
                .iter()
                .filter(|(_, entry)| entry.is_masked && entry.mode != Mode::Link);
            masked.try_for_each(|(name, _)| mark(&draft.masked().join(name)))
        })
        .and_then(|()| {
            snapshot
                .lacking
                .iter()
                .try_for_each(|name| draft.mark_lacking(name).at(Path::new(name)))
        })
        .and_then(|()| fs::rename(&draft.folder, &tree.folder).at(&tree.folder));
        if made.is_err() {
            _ = fs::remove_dir_all(&draft.folder);
        }
        // Another launcher may have made it meanwhile.
        if !tree.folder.exists() {
            return made;
        }
    }
    // So that a sweep whose runs could not get their secrets is refused now.
    unmask(tree)?;
    show_unrecorded_modules(snapshot, present, tree)
}

/// A run needs its secrets, and the store must not have them. So the copies that have masks are made
/// again in memory, with the project's present secrets, for as long as the folder is kept.
pub fn unmask(tree: &Tree) -> Result<Option<TempDir>> {
    let marks =
        WalkDir::new(tree.masked()).into_iter().flatten().filter(|mark| mark.file_type().is_file());
    let names = Vec::from_iter(
        marks.filter_map(|mark| Some(mark.path().strip_prefix(tree.masked()).ok()?.to_owned())),
    );
    if names.is_empty() {
        return Ok(None);
    }
    let folder = folder_in_memory()?;
    for name in names {
        let (source, copy, target) =
            (tree.project.join(&name), tree.files().join(&name), folder.path().join(&name));
        let content = with_secrets(
            &name.to_string_lossy(),
            &fs::read(&copy).at(&copy)?,
            fs::read(&source).unwrap_or_default(),
        );
        let lack = || {
            io::Error::other(
                "it had secrets, which are not kept, and it now has other ones or none",
            )
        };
        let content = content.ok_or_else(lack).at(&source)?;
        mark(&target)?;
        fs::copy(&copy, &target).and_then(|_| fs::write(&target, content)).at(&target)?;
    }
    Ok(Some(folder))
}

/// One that only its owner can look into.
pub fn folder_in_memory() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("stoker-").permissions(fs::Permissions::from_mode(0o700));
    builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir()).at(&std::env::temp_dir())
}

/// Makes an empty file, and the folders above it.
fn mark(path: &Path) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::create(path))
        .map(drop)
        .at(path)
}

/// A frozen run sees no module that its snapshot lacks, except those that no snapshot would hold,
/// such as a `_version.py` that git ignores.
fn show_unrecorded_modules(snapshot: &Snapshot, present: &Snapshot, tree: &Tree) -> Result<()> {
    const PACKAGE: &str = "__init__.py";
    let names = snapshot.files.keys().map(|name| Path::new(parent(name)));
    let folders: BTreeSet<&Path> = names.flat_map(Path::ancestors).chain([Path::new("")]).collect();
    for folder in folders {
        for entry in fs::read_dir(tree.project.join(folder)).into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            let is_package = entry.path().join(PACKAGE).is_file();
            let path = if is_package { path.join(PACKAGE) } else { path };
            let name = path.to_string_lossy();
            if name.ends_with(".py")
                && [snapshot, present].iter().all(|own| !own.files.contains_key(&*name))
            {
                mark(&tree.unfrozen().join(&path))?;
            }
        }
    }
    Ok(())
}

fn write_all(
    snapshot: &Snapshot,
    folder: &Path,
    mut write: impl FnMut(&str, &Entry, &Path) -> Result<()>,
) -> Result<()> {
    // All folders first, so that nothing is written through a link.
    let folders: BTreeSet<&str> =
        snapshot.files.keys().map(|name| parent(name)).chain([""]).collect();
    let leaves = |name: &&String| {
        !Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
    };
    if let Some(name) = snapshot.files.keys().find(leaves) {
        return Err(io::Error::other("the snapshot names a file outside its project"))
            .at(Path::new(name));
    }
    for path in folders.into_iter().map(|name| folder.join(name)) {
        fs::create_dir_all(&path).at(&path)?;
    }
    // Snapshots of earlier formats may have both a link and files behind it.
    let mut files = snapshot.files.iter().filter(|(name, _)| !folder.join(name).is_dir());
    files.try_for_each(|(name, entry)| write(name, entry, &folder.join(name)))
}

fn write(archive: &Archive, entry: &Entry, content: &[u8], path: &Path) -> Result<()> {
    let widest = match entry.mode {
        Mode::Link => return symlink(OsStr::from_bytes(content), path).at(path),
        Mode::Executable => 0o777,
        Mode::File => 0o666,
    };
    let stored = archive.content_path(entry);
    let of_content = || stored.metadata().at(&stored).map(|kept| kept.permissions().mode() | 0o100);
    let permissions = widest & entry.permissions.map_or_else(of_content, Ok)? | 0o600;
    let file = File::options().write(true).create_new(true).mode(permissions).open(path);
    file.and_then(|mut file| file.write_all(content)).at(path)
}

/// A second name takes no space. The content is still read, so that no run starts from a damaged one.
fn link_or_copy(archive: &Archive, entry: &Entry, path: &Path) -> Result<()> {
    let stored = archive.content_path(entry);
    let is_executable = stored.metadata().at(&stored)?.permissions().mode() & 0o100 != 0;
    let fits = entry.mode == if is_executable { Mode::Executable } else { Mode::File };
    if fits && fs::hard_link(&stored, path).is_ok() {
        return archive.content(entry).map(drop);
    }
    write(archive, entry, &archive.content(entry)?, path)
}
