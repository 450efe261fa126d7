//! File operations that other processes see whole or not at all.

use std::fs;
use std::io::{self, ErrorKind};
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
    use std::os::unix::fs::MetadataExt;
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
}
