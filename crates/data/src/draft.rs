//! An output file that appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::{Builder, TempPath};

use crate::error::{Fault, Result};

pub struct Draft {
    pub file: File,
    target: PathBuf,
    place: Place,
}

enum Place {
    /// With no name, it leaves nothing behind even when the process is killed.
    Unnamed,
    /// On file systems without unnamed files, such as NFS.
    Named(TempPath),
    /// A pipe or a device, which must not be replaced.
    Direct,
}

impl Draft {
    pub fn new(target: &Path) -> Result<Self> {
        Self::open(target).map_err(|error| Fault::Write(error).at(target))
    }

    fn open(target: &Path) -> io::Result<Self> {
        if fs::metadata(target).is_ok_and(|found| !found.is_file()) {
            let file = File::options().write(true).open(target)?;
            return Ok(Self { file, target: target.into(), place: Place::Direct });
        }
        let target = target.canonicalize().or_else(|_| std::path::absolute(target))?;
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

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
