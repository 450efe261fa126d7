//! The snapshot of another version than the working tree, to be laid over the project as it is now.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use stoker_model::Problem;

use crate::archive::Archive;
use crate::choice::MOST_WANTED_BYTES;
use crate::git::{self, Committed};
use crate::links::Links;
use crate::manifest::{Entry, Mode, Role, Snapshot};
use crate::names::{self, Kind};

/// The present sources, with the files of `commit` wherever git sees a difference. What git does not
/// track is data or local settings, and stays. Only new code is hidden, unless it `is_named`.
pub fn of_commit(
    root: &Path,
    commit: &str,
    present: &Snapshot,
    is_named: &dyn Fn(&str) -> bool,
    archive: &mut Archive,
) -> Result<Snapshot, Problem> {
    archive.hold()?;
    let mut snapshot = present.clone();
    let is_new_code = |name: &String| {
        names::kind(name) == Kind::Code && present.files.contains_key(name) && !is_named(name)
    };
    snapshot.lacking.extend(git::untracked_files(root)?.into_iter().filter(is_new_code));
    snapshot.files.retain(|name, _| !snapshot.lacking.contains(name));
    take_committed(root, "", commit, &mut snapshot, archive)?;
    Ok(without_clashes(snapshot))
}

/// An earlier snapshot, with the code that has come since hidden.
pub fn of_earlier(earlier: Snapshot, present: &Snapshot) -> Snapshot {
    let added = present
        .files
        .iter()
        .filter(|(name, entry)| entry.role == Role::Code && !earlier.files.contains_key(*name));
    without_clashes(Snapshot { lacking: added.map(|(name, _)| name.clone()).collect(), ..earlier })
}

/// `prefix` is the path of a submodule, with its slash.
fn take_committed(
    root: &Path,
    prefix: &str,
    commit: &str,
    snapshot: &mut Snapshot,
    archive: &Archive,
) -> Result<(), Problem> {
    let repository = root.join(prefix);
    let fail = |message: String, hint: &str| Err(Problem::new(message, hint));
    if git::size(&repository, commit)?.is_none() {
        return fail(
            format!("git lacks commit {commit} of {}", repository.display()),
            "run `git fetch` there",
        );
    }
    let mut links = Links::of(root);
    for committed @ Committed { name, mode, object } in &git::changed_entries(&repository, commit)?
    {
        let name = format!("{prefix}{name}");
        let present = snapshot.files.remove(&name);
        let mode = match mode.as_str() {
            "000000" => {
                snapshot.lacking.insert(name);
                continue;
            }
            "160000" => {
                take_committed(root, &format!("{name}/"), object, snapshot, archive)?;
                continue;
            }
            "120000" => Mode::Link,
            "100755" => Mode::Executable,
            _ => Mode::File,
        };
        let size = git::size(&repository, object)?.filter(|size| *size <= MOST_WANTED_BYTES);
        let content =
            if size.is_some() { git::content(&repository, committed)? } else { Vec::new() };
        if content.is_empty() && size != Some(0) {
            return fail(
                format!("the other version of {name} is over 256 MiB, or git cannot give it"),
                "compare with a commit that has the same file as now",
            );
        }
        // A folder such as `data` is often moved to another disk, with an untracked link in its place.
        if links.above(&name).is_some_and(|link| !snapshot.lacking.contains(link)) {
            if names::is_code(&name) && fs::read(root.join(&name)).is_ok_and(|now| now != content) {
                return fail(
                    format!(
                        "{name} differs from the commit, and is behind a link that git does not track"
                    ),
                    "add the link to git",
                );
            }
            continue;
        }
        let role = if names::is_code(&name) { Role::Code } else { Role::Text };
        // Nobody can tell how open a file was that is gone, so it is for its owner alone.
        let (role, permissions) =
            present.map_or((role, Some(0o700)), |own| (own.role, own.permissions));
        let permissions =
            permissions.map(|own| if mode == Mode::Executable { own | 0o100 } else { own });
        let mut entry = Entry { digest: String::new(), mode, role, permissions, is_masked: false };
        archive.keep_content(
            &name,
            content,
            if mode == Mode::Executable { 0o777 } else { 0o666 },
            &mut entry,
        )?;
        snapshot.lacking.remove(&name);
        snapshot.files.insert(name, entry);
    }
    Ok(())
}

/// A name may be a file in one version and a folder in the other. What the version has there hides the rest.
fn without_clashes(mut snapshot: Snapshot) -> Snapshot {
    let names = BTreeSet::from_iter(snapshot.files.keys().cloned());
    let is_below_file =
        |name: &str| name.match_indices('/').any(|(end, _)| names.contains(&name[..end]));
    let is_folder = |name: &str| {
        let folder = format!("{name}/");
        names.range(folder.clone()..).next().is_some_and(|own| own.starts_with(&folder))
    };
    snapshot.files.retain(|name, _| !is_below_file(name));
    snapshot.lacking.retain(|name| !is_folder(name) && !is_below_file(name));
    snapshot
}
