//! Launches: who asked for which runs, with which options.

use rusqlite::{Row, params};
use stoker_host::process;
use stoker_model::{Identity, LaunchKey, Liveness, Options, Presets, RunKey, Waits};

use crate::Result;
use crate::database::{Store, Transaction, json};

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub key: LaunchKey,
    /// `None` once it has left by itself.
    pub launcher: Option<Identity>,
    pub options: Options,
}

impl Launch {
    pub fn liveness(&self) -> Liveness {
        self.launcher.as_ref().map_or(Liveness::Dead, process::liveness)
    }
}

fn read(row: &Row) -> Result<Launch> {
    Ok(Launch { key: row.get(0)?, launcher: json(row, 1)?, options: json(row, 2)? })
}

impl Store {
    pub fn launch(&self, key: LaunchKey) -> Result<Launch> {
        let found = self
            .query("SELECT key, launcher, options FROM launches WHERE key = ?", [key], read)?
            .pop();
        Ok(found.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// The launches that may have runs left to do or to make, each with those runs, oldest first.
    pub fn requests(&self) -> Result<Vec<(Launch, Vec<RunKey>)>> {
        let sql = "SELECT key, launcher, options, runs FROM requests JOIN launches ON key = launch ORDER BY key";
        self.query(sql, [], |row| Ok((read(row)?, json(row, 3)?)))
    }

    /// The launches whose launcher is inside a Slurm job, and has not left by itself.
    pub fn launches_in_jobs(&self) -> Result<Vec<Launch>> {
        let sql = "SELECT key, launcher, options FROM launches WHERE launcher ->> 'job' NOT NULL";
        self.query(sql, [], read)
    }

    pub fn presets(&self, launch: LaunchKey) -> Result<Presets> {
        let sql = "SELECT orders FROM launches WHERE key = ? AND orders NOT NULL";
        Ok(self.query(sql, [launch], |row| json(row, 0))?.pop().unwrap_or_default())
    }

    /// Why each experiment of a launch is waiting.
    pub fn waits(&self, launch: LaunchKey) -> Result<Waits> {
        let read = |row: &Row| Ok((row.get(0)?, json(row, 1)?));
        let sql = "SELECT experiment, reason FROM waits WHERE launch = ? AND json_valid(reason)";
        Ok(self.query(sql, [launch], read)?.into_iter().collect())
    }

    /// The runs that a launch was asked for, or those of them that it has left undone.
    pub fn request(&self, launch: LaunchKey) -> Result<Vec<RunKey>> {
        let sql = "SELECT runs FROM requests WHERE launch = ?";
        Ok(self.query(sql, [launch], |row| json(row, 0))?.pop().unwrap_or_default())
    }
}

impl Transaction<'_> {
    pub fn open_launch(&self, launcher: &Identity, options: &Options) -> Result<LaunchKey> {
        let columns = [serde_json::to_string(launcher)?, serde_json::to_string(options)?];
        self.execute("INSERT INTO launches (launcher, options) VALUES (?, ?)", columns)?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn set_options(&self, launch: LaunchKey, options: &Options) -> Result<()> {
        let sql = "UPDATE launches SET options = ? WHERE key = ?";
        self.execute(sql, params![serde_json::to_string(options)?, launch]).map(drop)
    }

    pub fn set_presets(&self, launch: LaunchKey, orders: &Presets) -> Result<()> {
        let sql = "UPDATE launches SET orders = ? WHERE key = ?";
        self.execute(sql, params![serde_json::to_string(orders)?, launch]).map(drop)
    }

    /// Replaces the runs that a launch has left to do.
    pub fn set_request(&self, launch: LaunchKey, runs: &[RunKey]) -> Result<()> {
        self.execute("DELETE FROM requests WHERE launch = ?", [launch])?;
        let sql = "SELECT 1 FROM follow_ups WHERE launch = ?1 \
                   UNION ALL SELECT 1 FROM studies WHERE launch = ?1 AND is_searching LIMIT 1";
        if !runs.is_empty() || !self.query(sql, [launch], |_| Ok(()))?.is_empty() {
            let sql = "INSERT INTO requests (launch, runs) VALUES (?, ?)";
            self.execute(sql, params![launch, serde_json::to_string(runs)?])?;
        }
        Ok(())
    }

    pub fn set_waits(&self, launch: LaunchKey, waits: &Waits) -> Result<()> {
        self.execute("DELETE FROM waits WHERE launch = ?", [launch])?;
        let sql = "INSERT INTO waits (launch, experiment, reason) VALUES (?, ?, ?)";
        waits.iter().try_for_each(|(name, reason)| {
            self.execute(sql, params![launch, name, serde_json::to_string(reason)?]).map(drop)
        })
    }

    /// Marks the launcher as gone, and keeps what it leaves undone for `resume`.
    pub fn close_launch(&self, launch: LaunchKey, undone: &[RunKey]) -> Result<()> {
        self.execute("UPDATE launches SET launcher = NULL, front = NULL WHERE key = ?", [launch])?;
        self.set_waits(launch, &Waits::new())?;
        self.hand_on_unmade(launch, launch)?;
        self.set_request(launch, undone)
    }
}
