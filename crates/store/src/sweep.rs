//! Stored sweeps.

use rusqlite::params;
use serde::Serialize;
use stoker_model::LaunchKey;

use crate::Result;
use crate::database::{Store, Transaction};

impl Store {
    /// The sweep of a launch as JSON. Launches from before format 3 have none, and need none.
    pub fn sweep(&self, launch: LaunchKey) -> Result<Option<String>> {
        let sql =
            "SELECT body FROM launches JOIN sweeps ON sweeps.key = sweep WHERE launches.key = ?";
        Ok(self.query(sql, [launch], |row| Ok(row.get(0)?))?.pop())
    }

    /// The other sweeps that have been asked for since this launch began.
    pub fn sweeps_after(&self, launch: LaunchKey) -> Result<Vec<String>> {
        let sql = "SELECT body FROM sweeps WHERE key IN (SELECT sweep FROM launches WHERE key > ?1) \
                   AND key IS NOT (SELECT sweep FROM launches WHERE key = ?1)";
        self.query(sql, [launch], |row| Ok(row.get(0)?))
    }
}

impl Transaction<'_> {
    pub fn set_sweep(&self, launch: LaunchKey, sweep: &impl Serialize) -> Result<()> {
        let body = serde_json::to_string(sweep)?;
        let digest = blake3::hash(body.as_bytes()).to_string();
        self.execute(
            "INSERT OR IGNORE INTO sweeps (digest, body) VALUES (?, ?)",
            [&digest, &body],
        )?;
        let sql =
            "UPDATE launches SET sweep = (SELECT key FROM sweeps WHERE digest = ?) WHERE key = ?";
        self.execute(sql, params![digest, launch]).map(drop)
    }

    /// Gives a launch's sweep, with all that it has yet to make, to the launch that goes on with it.
    pub fn hand_on_sweep(&self, from: LaunchKey, to: LaunchKey) -> Result<()> {
        let sql = "UPDATE launches SET (sweep, orders) = (SELECT sweep, orders FROM launches WHERE key = ?1) \
                   WHERE key = ?2";
        self.execute(sql, [from, to])?;
        // The earlier launch keeps its studies too, which tells that the runs it has queued may be stopped.
        self.studies(from)?.iter().try_for_each(|study| self.add_study(to, study))?;
        self.hand_on_unmade(from, to)
    }
}
