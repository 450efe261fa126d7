//! File operations that other processes see whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

/// A name beside `path` that no other process, on any host, is using.
pub fn draft_of(path: &Path) -> PathBuf {
    path.with_extension(format!("{:016x}.draft", fastrand::u64(..)))
}

/// Moves `draft` to `path` unless that exists, and tells whether it did. Of any number of racing
/// processes exactly one wins.
pub fn place_once(draft: &Path, path: &Path) -> io::Result<bool> {
    let placed = match rustix::fs::renameat_with(CWD, draft, CWD, path, RenameFlags::NOREPLACE) {
        Ok(()) => return Ok(true),
        Err(Errno::EXIST) => Ok(false),
        // NFS has no such rename, but its links are exclusive.
        Err(_) => link_once(draft, path),
    };
    _ = fs::remove_file(draft);
    placed
}

fn link_once(draft: &Path, path: &Path) -> io::Result<bool> {
    match fs::hard_link(draft, path) {
        Ok(()) => Ok(true),
        // A request that NFS had to send twice reports its own first success as a failure.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Ok(fs::metadata(draft)?.nlink() > 1)
        }
        Err(error) => Err(error),
    }
}

/// Writes `path` unless it exists, and tells whether it did.
pub fn write_once(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let draft = draft_of(path);
    fs::write(&draft, bytes).inspect_err(|_| _ = fs::remove_file(&draft))?;
    place_once(&draft, path)
}

/// Writes `path`, in place of any earlier one.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = draft_of(path);
    fs::write(&draft, bytes)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Adds `.old` to the name of `companion`, if it has outlived the file that it belongs to.
///
/// Whoever makes a new `owner` must call this first. Then no racer moves that one's companion.
pub fn set_aside_orphan(companion: &Path, owner: &Path) -> io::Result<()> {
    // For writing, without which NFS grants no lock.
    let Some(file) = if_present(File::options().write(true).open(companion))? else {
        return Ok(());
    };
    if owner.try_exists()? {
        return Ok(());
    }
    file.lock()?;
    // A racer that had the lock first has moved it.
    if if_present(fs::metadata(companion))?.map(|now| now.ino()) == Some(file.metadata()?.ino()) {
        fs::rename(companion, companion.with_added_extension("old"))?;
    }
    Ok(())
}

/// Turns "not found" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_writer_wins_by_rename_and_by_link() {
        let folder = tempfile::tempdir().unwrap();
        for (name, place) in [("a", place_once as fn(&Path, &Path) -> _), ("b", link_once)] {
            let path = folder.path().join(name);
            let race = |number: u8| {
                let draft = draft_of(&path);
                fs::write(&draft, [number]).unwrap();
                place(&draft, &path).unwrap().then_some(number)
            };
            let winners: Vec<u8> = std::thread::scope(|scope| {
                let racers: Vec<_> =
                    (0..8).map(|number| scope.spawn(move || race(number))).collect();
                racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect()
            });
            assert_eq!(winners, fs::read(&path).unwrap());
        }
    }

    #[test]
    fn racers_set_the_orphan_aside_and_never_its_successor() {
        for _ in 0..200 {
            let folder = tempfile::tempdir().unwrap();
            let [owner, companion, old] =
                ["a", "a-wal", "a-wal.old"].map(|name| folder.path().join(name));
            fs::write(&companion, "orphan").unwrap();
            let start = std::sync::Barrier::new(4);
            let race = || {
                start.wait();
                set_aside_orphan(&companion, &owner).unwrap();
                if write_once(&owner, b"").unwrap() {
                    fs::write(&companion, "successor").unwrap();
                }
            };
            std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(race)));
            assert_eq!(
                [old, companion].map(|path| fs::read_to_string(path).unwrap()),
                ["orphan", "successor"]
            );
        }
    }
}
