//! Opening the database, its format version, and transactions.

use std::path::Path;
use std::time::{Duration, Instant};

use derive_more::Deref;
use rusqlite::backup::Backup;
use rusqlite::types::Type;
use rusqlite::{Connection, OpenFlags, Row};
use serde::de::DeserializeOwned;
use stoker_host::Context;

use crate::error::StoreError;
use crate::layout::Layout;
use crate::{Result, files, waiting};

/// Entry `n` takes a store from format `n` to `n + 1`. A released entry never changes.
const MIGRATIONS: [&str; 3] =
    [include_str!("schema.sql"), include_str!("slurm.sql"), include_str!("sweeps.sql")];
pub const FORMAT_VERSION: u32 = MIGRATIONS.len() as u32;
/// "stkr"
const APPLICATION_ID: u32 = 0x7374_6b72;

const LONGEST_WRITE: Duration = Duration::from_millis(400);

pub struct Store {
    pub(crate) connection: Connection,
    layout: Layout,
    /// The database is a copy in memory, since the store may not be written.
    is_copy: bool,
    /// The inode of the database, as it was opened.
    inode: Option<u64>,
}

/// The store while this process alone may write to it.
#[derive(Deref)]
#[deref(forward)]
pub struct Transaction<'a>(&'a Store);

impl Store {
    /// Opens the store, making it if there is none.
    pub fn create(layout: &Layout) -> Result<Self> {
        if layout.database().exists() {
            let store = Self::connect(layout, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            return layout.create().map(|()| store);
        }
        layout.create()?;
        // SQLite would play what an earlier database has left into the new one, and ruin it.
        for extension in ["db-wal", "db-shm", "db-journal"] {
            let companion = layout.database().with_extension(extension);
            files::set_aside_orphan(&companion, &layout.database()).at(&companion)?;
        }
        // Built under another name, so that nobody ever sees half of it.
        let draft = files::draft_of(&layout.database());
        let built = build(&draft, is_local(layout.root()));
        built.inspect_err(|_| _ = std::fs::remove_file(&draft))?;
        files::place_once(&draft, &layout.database()).at(&draft)?;
        Self::connect(layout, OpenFlags::SQLITE_OPEN_READ_WRITE)
    }

    /// Opens the store if there is one. Somebody else's can still be read.
    pub fn open(layout: &Layout) -> Result<Option<Self>> {
        let exists = layout.database().try_exists().at(layout.root())?;
        let is_writable = rustix::fs::access(layout.root(), rustix::fs::Access::WRITE_OK).is_ok();
        let mode = if is_writable {
            OpenFlags::SQLITE_OPEN_READ_WRITE
        } else {
            OpenFlags::SQLITE_OPEN_READ_ONLY
        };
        exists.then(|| Self::connect(layout, mode)).transpose()
    }

    /// Opens a store that is in use once more, for another thread.
    pub fn reopen(layout: &Layout) -> Result<Self> {
        Self::open(layout)?.ok_or_else(|| StoreError::Gone(layout.database()))
    }

    /// A store with nothing in it, that leaves nothing on disk.
    pub fn empty(layout: &Layout) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        migrate(&connection)?;
        Ok(Self { connection, layout: layout.clone(), is_copy: false, inode: None })
    }

    fn connect(layout: &Layout, mode: OpenFlags) -> Result<Self> {
        let path = layout.database();
        // Reading in WAL mode means making files beside the database, unless a writer has.
        let is_frozen =
            mode == OpenFlags::SQLITE_OPEN_READ_ONLY && !path.with_extension("db-wal").exists();
        let escaped =
            path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
        let uri = format!("file:{escaped}?immutable={}", u8::from(is_frozen));
        let flags = mode | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(uri, flags)?;
        waiting::on(&mut connection, &path)?;
        connection.set_prepared_statement_cache_capacity(64);
        if pragma(&connection, "application_id")? != APPLICATION_ID {
            return Err(StoreError::Foreign(path));
        }
        let store =
            Self { connection, layout: layout.clone(), is_copy: false, inode: inode(&path) };
        match pragma(&store.connection, "user_version")? {
            found if found > FORMAT_VERSION => {
                return Err(StoreError::Newer { found, known: FORMAT_VERSION });
            }
            FORMAT_VERSION => {}
            // Somebody else's store is read as it is, through a copy.
            _ if store.is_read_only() => return store.migrated_copy(),
            _ => {
                layout.record_place()?;
                store.write(|store| migrate(&store.connection))?;
            }
        }
        if is_local(layout.root()) {
            // A power cut may then lose the last commits, which the attempts' folders make good.
            store.connection.pragma_update(None, "synchronous", "NORMAL")?;
            // Each checkpoint waits for the disk, so short runs get one every 16 MiB instead of 4.
            store.connection.pragma_update(None, "wal_autocheckpoint", 4096)?;
        } else if !store.is_read_only() {
            // For good: a store that two hosts have used never goes back to WAL.
            store.connection.pragma_update(None, "journal_mode", "DELETE")?;
        }
        store.connection.pragma_update(None, "foreign_keys", true)?;
        Ok(store)
    }

    fn migrated_copy(self) -> Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        let backup = Backup::new(&self.connection, &mut connection);
        backup?.run_to_completion(i32::MAX, Duration::ZERO, None)?;
        migrate(&connection)?;
        connection.pragma_update(None, "query_only", true)?;
        Ok(Self { connection, is_copy: true, ..self })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn is_read_only(&self) -> bool {
        self.is_copy || self.connection.is_readonly(rusqlite::MAIN_DB).unwrap_or(true)
    }

    /// Fails if the database has been deleted, moved or replaced since it was opened.
    pub fn check_in_place(&self) -> Result<()> {
        let path = self.layout.database();
        if self.inode == inode(&path) { Ok(()) } else { Err(StoreError::Gone(path)) }
    }

    /// Whether the store is on a disk of this host, rather than on a network file system.
    pub fn is_local(&self) -> bool {
        is_local(self.layout.root())
    }

    /// What SQLite finds wrong with the database, if anything.
    pub fn damage(&self) -> Result<Option<String>> {
        let report: String =
            self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        Ok((report != "ok").then_some(report))
    }

    /// Runs `change` with no other writer, and keeps all of it or none.
    pub fn write<T, E: From<StoreError>>(
        &self,
        change: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        self.execute("BEGIN IMMEDIATE", [])?;
        let result = change(&Transaction(self)).and_then(|value| {
            self.execute("COMMIT", [])?;
            Ok(value)
        });
        if result.is_err() {
            // It fails only if SQLite has rolled back by itself.
            _ = self.execute("ROLLBACK", []);
        }
        result
    }

    /// Runs `change` for each item, in as many transactions as it takes to hold the lock only briefly.
    pub fn write_each<T, E: From<StoreError>>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut change: impl FnMut(&Transaction, T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut items = items.into_iter().peekable();
        while items.peek().is_some() {
            self.write(|store| -> Result<(), E> {
                let began = Instant::now();
                while let Some(item) = items.next_if(|_| began.elapsed() < LONGEST_WRITE) {
                    change(store, item)?;
                }
                Ok(())
            })?;
            // SQLite keeps no line of waiters, so each must get the time to try again.
            if items.peek().is_some() {
                std::thread::sleep(waiting::PAUSE * 6 / 5);
            }
        }
        Ok(())
    }

    pub(crate) fn execute(&self, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(crate) fn query<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }
}

pub(crate) fn read_id(row: &Row, column: usize) -> Result<stoker_model::RunId> {
    Ok(serde_json::from_value(serde_json::Value::String(row.get(column)?))?)
}

/// A column of JSON. NULL reads as JSON's `null`.
pub(crate) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    let text = row.get_ref(column)?.as_str_or_null();
    let text = text.map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })?;
    Ok(serde_json::from_str(text.unwrap_or("null"))?)
}

fn inode(path: &Path) -> Option<u64> {
    rustix::fs::stat(path).ok().map(|file| file.st_ino)
}

fn pragma(connection: &Connection, name: &str) -> Result<u32> {
    Ok(connection.pragma_query_value(None, name, |row| row.get(0))?)
}

/// WAL needs memory that all users of the database share, which only one host's can.
fn build(path: &Path, with_wal: bool) -> Result<()> {
    let connection = Connection::open(path)?;
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.execute_batch("BEGIN")?;
    migrate(&connection)?;
    connection.execute_batch("COMMIT")?;
    if with_wal {
        connection.pragma_update(None, "journal_mode", "WAL")?;
    }
    connection.close().map_err(|(_, error)| error.into())
}

fn migrate(connection: &Connection) -> Result<()> {
    for migration in MIGRATIONS.iter().skip(pragma(connection, "user_version")? as usize) {
        connection.execute_batch(migration)?;
    }
    Ok(connection.pragma_update(None, "user_version", FORMAT_VERSION)?)
}

/// Only file systems known to be local count: there are too many network ones to list.
fn is_local(path: &Path) -> bool {
    const EXT: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const ZFS: u32 = 0x2fc1_2fc1;
    const F2FS: u32 = 0xf2f5_2010;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    let kind = rustix::fs::statfs(path).map(|stats| stats.f_type as u32);
    matches!(kind, Ok(EXT | XFS | BTRFS | ZFS | F2FS | TMPFS | OVERLAY))
}
