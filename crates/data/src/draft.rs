//! An output file that appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::{Builder, TempPath};

use crate::error::{Fault, Result};

/// A file that is being written. Dropped before it is published, it leaves the old one as it was.
pub struct Draft {
    pub(crate) file: File,
    target: PathBuf,
    place: Place,
}

enum Place {
    /// With no name, it leaves nothing behind even when the process is killed.
    Unnamed,
    /// On file systems without unnamed files, such as NFS.
    Named(TempPath),
    /// A pipe, a device or an open descriptor, which must not be replaced.
    Direct,
}

impl Draft {
    /// `-` is standard output.
    pub fn new(target: &Path) -> Result<Self> {
        Self::open(target).map_err(|error| Fault::Write(error).at(target))
    }

    fn open(target: &Path) -> io::Result<Self> {
        if target.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let target =
            follow(if target == Path::new("-") { "/proc/self/fd/1".as_ref() } else { target })?;
        if target.starts_with("/proc") || fs::metadata(&target).is_ok_and(|found| !found.is_file())
        {
            let file = File::options().append(true).open(&target)?;
            return Ok(Self { file, target, place: Place::Direct });
        }
        let folder = folder_of(&target);
        fs::create_dir_all(folder)?;
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let (file, place) = match rustix::fs::open(folder, flags, Mode::from(0o666)) {
            Ok(unnamed) => (unnamed.into(), Place::Unnamed),
            Err(_) => {
                let named = Builder::new()
                    .permissions(Permissions::from_mode(0o666))
                    .tempfile_in(folder)?;
                let (file, path) = named.into_parts();
                (file, Place::Named(path))
            }
        };
        Ok(Self { file, target, place })
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| Fault::Write(error).at(&self.target))
    }

    pub fn publish(self) -> Result<()> {
        let target = self.target.clone();
        self.rename().map_err(|error| Fault::Write(error).at(&target))
    }

    fn rename(self) -> io::Result<()> {
        if let Some(old) = fs::metadata(&self.target).ok().filter(fs::Metadata::is_file) {
            self.file.set_permissions(old.permissions())?;
            // A power cut must not take the old file along with the new.
            self.file.sync_all()?;
        }
        let named = match self.place {
            Place::Direct => return Ok(()),
            // NFS reports a full disk only when it flushes.
            Place::Named(path) => self.file.sync_all().map(|()| path)?,
            Place::Unnamed => {
                let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
                let link = |path: &Path| {
                    Ok(rustix::fs::linkat(CWD, &own, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
                };
                Builder::new().make_in(folder_of(&self.target), link)?.into_temp_path()
            }
        };
        Ok(named.persist(&self.target)?)
    }
}

/// Where links lead, even if nothing is there yet. One in `/proc` stands for an open descriptor, as
/// behind `/dev/stdout`, and is not followed to the file's name.
fn follow(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        if let (Ok(folder), Some(name)) = (folder_of(&path).canonicalize(), path.file_name()) {
            path = folder.join(name);
        }
        match fs::read_link(&path) {
            Ok(next) if !path.starts_with("/proc") => path = folder_of(&path).join(next),
            _ => return Ok(path),
        }
    }
    Err(rustix::io::Errno::LOOP.into())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
