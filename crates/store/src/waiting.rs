//! Waiting for the database's lock, and telling who holds it.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use rusqlite::Connection;
use stoker_host::process;

/// The longest time between two tries for the lock.
pub const PAUSE: Duration = Duration::from_millis(50);
/// That many tries take about two seconds.
const TRIES_BEFORE_TELLING: i32 = 45;
/// Two minutes, which is enough for another launcher to queue a million runs over NFS.
const MOST_TRIES: i32 = 2400;

static LISTENER: OnceLock<fn(Option<u32>)> = OnceLock::new();

/// `listener` is called in each long wait, with the pid of the lock's holder if that is known.
pub fn on_long_wait(listener: fn(Option<u32>)) {
    _ = LISTENER.set(listener);
}

pub(crate) fn on(connection: &mut Connection, database: &Path) -> rusqlite::Result<()> {
    let database = database.to_owned();
    connection.busy_handler(Some(move |tries| wait(&database, tries)))
}

fn wait(database: &Path, tries: i32) -> bool {
    if let Some(listener) = LISTENER.get().filter(|_| tries == TRIES_BEFORE_TELLING) {
        listener(holder(database));
    }
    std::thread::sleep(PAUSE.min(Duration::from_millis(1 << tries.min(8))));
    tries < MOST_TRIES
}

fn holder(database: &Path) -> Option<u32> {
    // In WAL mode the locks are on the file of shared memory.

    let files = [database.with_extension("db-shm"), database.to_owned()];
    files.iter().find_map(|path| process::lock_holder(&rustix::fs::stat(path).ok()?))
}
