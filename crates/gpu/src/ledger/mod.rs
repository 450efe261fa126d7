//! The ledger: who has booked what on this host, for all its users.
//!
//! Each entry is a file that counts for as long as some process holds its lock, so it vanishes with
//! its holders however they end. The folder of entries is itself the lock that makes choosing a
//! GPU and booking it one step: unlike a lock file, it cannot be swapped while it holds entries.

mod entry;
mod folder;
mod port;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::FlockOperation;
use serde::Serialize;
use stoker_host::process;
use stoker_model::{Booking, Entry, Ticket};

use self::entry::Content;
pub use self::entry::Contents;
use self::folder::Found;

/// `/run/lock` is not open to all on every distribution, and `/dev/shm` is emptied at logout.
const DEFAULT_PATH: &str = "/tmp/stoker-ledger";
const ENTRIES: &str = "v1";
/// Holders keep the lock for about a millisecond.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Ledger {
    path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("the ledger is locked by {}", process::describe(*.holder))]
    Busy { holder: Option<u32> },
    #[error("cannot use the ledger in {}: {source}", .path.display())]
    Unusable { path: PathBuf, source: io::Error },
}

impl LedgerError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Busy { .. } => "nothing can be booked until that process goes on or ends",
            Self::Unusable { source, .. } => stoker_host::hint_for(source).unwrap_or(
                "it must be a local folder of mode 1777; its owner can remove what is in the way, \
                 or all users can set STOKER_LEDGER to another",
            ),
        }
    }
}

impl Ledger {
    /// The ledger that `$STOKER_LEDGER` names, or the host's usual one.
    pub fn of_host() -> Self {
        match std::env::var_os("STOKER_LEDGER").filter(|path| !path.is_empty()) {
            // A link that the user named is followed; one planted at the usual place is not.
            Some(path) => {
                let full = std::fs::canonicalize(&path).or_else(|_| std::path::absolute(&path));
                Self::at(full.unwrap_or(path.into()))
            }
            None => Self::at(DEFAULT_PATH),
        }
    }

    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Takes the lock, or names its holder after a short wait. Read the GPUs before this, and
    /// write to the store after: every user of the host waits while it is held.
    pub fn lock(&self) -> Result<Locked<'_>, LedgerError> {
        let (root, entries) = self.open().map_err(|error| self.unusable(error))?;
        let began = Instant::now();
        let exclusive = FlockOperation::NonBlockingLockExclusive;
        while !folder::try_lock(&entries, exclusive).map_err(|error| self.unusable(error))? {
            if began.elapsed() > PATIENCE {
                let folder = rustix::fs::fstat(&entries).ok();
                return Err(LedgerError::Busy {
                    holder: folder.as_ref().and_then(process::lock_holder),
                });
            }
            // `flock` cannot wait with a deadline.
            std::thread::sleep(Duration::from_millis(1));
        }
        let mut locked = Locked { ledger: self, root, entries, contents: Contents::default() };
        locked.contents = read(&locked.entries, true).map_err(|error| self.unusable(error))?;
        Ok(locked)
    }

    /// The contents without the lock: for showing, never for deciding.
    pub fn glance(&self) -> Result<Contents, LedgerError> {
        self.open()
            .and_then(|(_, entries)| read(&entries, false))
            .map_err(|error| self.unusable(error))
    }

    /// Puts a lease's entry back if it has been deleted, as by a cleaner of temporary files.
    pub fn restore(&self, lease: &mut Lease) -> Result<(), LedgerError> {
        if self.path.join(ENTRIES).join(&lease.name).symlink_metadata().is_err() {
            *lease = self.lock()?.copy(lease).map_err(|error| self.unusable(error))?;
        }
        Ok(())
    }

    /// Ends a booking now, whoever still holds its descriptor.
    pub fn release(&self, name: &str) {
        if let Ok((_, entries)) = self.open() {
            folder::remove(&entries, name);
        }
    }

    fn open(&self) -> io::Result<(OwnedFd, OwnedFd)> {
        let (parent, name) =
            self.path.parent().zip(self.path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        std::fs::create_dir_all(parent)?;
        let root = folder::open_shared(File::open(parent)?, name)?;
        let entries = folder::open_shared(&root, ENTRIES.as_ref()).or_else(|_| {
            // Removes only what is not a folder.
            folder::remove(&root, ENTRIES);
            folder::open_shared(&root, ENTRIES.as_ref())
        })?;
        Ok((root, entries))
    }

    fn unusable(&self, source: io::Error) -> LedgerError {
        LedgerError::Unusable { path: self.path.clone(), source }
    }
}

fn read(entries: &OwnedFd, tidy: bool) -> io::Result<Contents> {
    let mut contents = Contents::default();
    for name in folder::names(entries)? {
        let extension = name.rsplit('.').next().unwrap_or_default();
        if ![Booking::EXTENSION, Ticket::EXTENSION].contains(&extension) {
            contents.garbage.push(name);
            continue;
        }
        match folder::look(entries, &name)? {
            Found::Live(uid, bytes) => match (parse(&name, uid, &bytes), parse(&name, uid, &bytes))
            {
                (Some(booking), _) => contents.bookings.push(booking),
                (_, Some(ticket)) => contents.tickets.push(ticket),
                _ => contents.garbage.push(name),
            },
            Found::Dead if tidy => folder::remove(entries, &name),
            Found::Dead => {}
            Found::Garbage => contents.garbage.push(name),
        }
    }
    Ok(contents)
}

fn parse<T: Content>(name: &str, uid: u32, bytes: &[u8]) -> Option<Entry<T>> {
    let content = name
        .ends_with(T::EXTENSION)
        .then(|| serde_json::from_slice(bytes).ok())?
        .filter(T::is_sane)?;
    Some(Entry { name: name.to_owned(), uid, content })
}

/// The ledger while its lock is held.
pub struct Locked<'a> {
    ledger: &'a Ledger,
    root: OwnedFd,
    entries: OwnedFd,
    contents: Contents,
}

/// Keeps an entry alive, as does every copy of its descriptors in any process.
#[derive(Debug)]
pub struct Lease {
    pub name: String,
    entry: File,
    /// A shared lock on the ledger's folder, which keeps the cleaning of `/tmp` out of it.
    pin: OwnedFd,
}

impl Lease {
    /// From the [descriptors](Self::descriptors) that another process has sent.
    pub fn received(name: String, [entry, pin]: [OwnedFd; 2]) -> Self {
        Self { name, entry: entry.into(), pin }
    }

    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.entry.as_fd(), self.pin.as_fd()]
    }
}

impl Locked<'_> {
    pub fn path(&self) -> &Path {
        self.ledger.path()
    }

    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    pub fn book(&mut self, booking: Booking) -> Result<Lease, LedgerError> {
        let lease = self.create(&booking).map_err(|error| self.ledger.unusable(error))?;
        let uid = rustix::process::geteuid().as_raw();
        self.contents.bookings.push(Entry { name: lease.name.clone(), uid, content: booking });
        Ok(lease)
    }

    /// Posts, renews or withdraws the ticket that `held` keeps alive.
    pub fn set_ticket(
        &self,
        held: &mut Option<Lease>,
        ticket: Option<&Ticket>,
    ) -> Result<(), LedgerError> {
        let posted = held
            .take()
            .filter(|lease| self.contents.tickets.iter().any(|entry| entry.name == lease.name));
        match (posted, ticket) {
            (Some(lease), Some(ticket)) => write(&held.insert(lease).entry, ticket),
            (None, Some(ticket)) => self.create(ticket).map(|lease| *held = Some(lease)),
            (Some(lease), None) => {
                folder::remove(&self.entries, &lease.name);
                Ok(())
            }
            (None, None) => Ok(()),
        }
        .map_err(|error| self.ledger.unusable(error))
    }

    /// Changes one of this user's bookings. One that has ended is left alone.
    pub fn amend(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut Booking),
    ) -> Result<(), LedgerError> {
        let Some(entry) = self.contents.bookings.iter_mut().find(|entry| entry.name == name) else {
            return Ok(());
        };
        let mut booking = entry.content.clone();
        change(&mut booking);
        if booking != entry.content {
            match folder::open_own(&self.entries, name).and_then(|file| write(&file, &booking)) {
                Ok(()) => entry.content = booking,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(self.ledger.unusable(error)),
            }
        }
        Ok(())
    }

    fn create<T: Content>(&self, content: &T) -> io::Result<Lease> {
        let (name, file) = folder::create_locked(&self.entries, T::EXTENSION)?;
        write(&file, content)?;
        self.pinned(name, file)
    }

    fn copy(&self, lease: &Lease) -> io::Result<Lease> {
        // The deleted file is open only for writing, but /proc opens it anew.
        let content = std::fs::read(format!("/proc/self/fd/{}", lease.entry.as_raw_fd()))?;
        let file =
            folder::create_named(&self.entries, &lease.name)?.ok_or(io::ErrorKind::WouldBlock)?;
        file.write_all_at(&content, 0)
            .inspect_err(|_| folder::remove(&self.entries, &lease.name))?;
        self.pinned(lease.name.clone(), file)
    }

    fn pinned(&self, name: String, file: File) -> io::Result<Lease> {
        let pin = self.root.try_clone()?;
        folder::try_lock(&pin, FlockOperation::NonBlockingLockShared)?;
        Ok(Lease { name, entry: file, pin })
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // Closing is not enough if another thread has forked meanwhile.
        _ = rustix::fs::flock(&self.entries, FlockOperation::Unlock);
    }
}

/// One write that covers the old content, so that a writer killed at any moment leaves whole JSON.
fn write(file: &File, content: &impl Serialize) -> io::Result<()> {
    let mut bytes = serde_json::to_vec(content)?;
    bytes.resize(bytes.len().max(file.metadata()?.len() as usize), b' ');
    file.write_all_at(&bytes, 0)
}

#[cfg(test)]
mod tests;
