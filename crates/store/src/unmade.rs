//! The runs that launches have yet to make: follow-ups of parents, and the next points of searches.

use rusqlite::{Row, params};
use stoker_model::{LaunchKey, Status, Unmade};

use crate::Result;
use crate::database::{Store, Transaction, json, read_id};

/// Only the status of a stopped parent needs a closer look.
const SELECT: &str = "\
    SELECT launch, position, follow_ups.experiment, later, id, waits_for_siblings, \
        iif(status ->> 'state' = 'stopped', status, NULL) \
    FROM follow_ups CROSS JOIN runs ON runs.key = follow_ups.parent \
    WHERE status ->> 'state' IN ('queued', 'running', 'succeeded', 'stopped') \
    UNION ALL SELECT launch, position, experiment, later, NULL, 0, NULL FROM studies WHERE is_searching";

impl Store {
    /// Without the follow-ups of parents that have ended unfinished. If such a parent is queued
    /// again they count again, since a live launcher may never have seen its failure.
    pub fn unmade(&self) -> Result<Vec<(LaunchKey, Unmade)>> {
        let read = |row: &Row| {
            let unmade = Unmade {
                position: row.get(1)?,
                experiment: row.get(2)?,
                later: json(row, 3)?,
                parent: row.get::<_, Option<String>>(4)?.map(|_| read_id(row, 4)).transpose()?,
                waits_for_siblings: row.get(5)?,
            };
            let may_come =
                json::<Option<Status>>(row, 6)?.is_none_or(|stopped| stopped.has_finished());
            Ok(may_come.then_some((row.get(0)?, unmade)))
        };
        Ok(self.query(SELECT, [], read)?.into_iter().flatten().collect())
    }

    pub fn unmade_by(&self, launch: LaunchKey) -> Result<Vec<Unmade>> {
        let own = self.unmade()?.into_iter().filter(|(maker, _)| *maker == launch);
        Ok(own.map(|(_, unmade)| unmade).collect())
    }
}

impl Transaction<'_> {
    /// A search's study must have been added.
    pub fn add_unmade(&self, launch: LaunchKey, unmade: &Unmade) -> Result<()> {
        let Unmade { position, experiment, later, parent, waits_for_siblings } = unmade;
        let later = serde_json::to_string(later)?;
        let Some(parent) = parent else {
            let sql = "UPDATE studies SET is_searching = 1, later = ? WHERE launch = ? AND experiment = ?";
            return self.execute(sql, params![later, launch, experiment]).map(drop);
        };
        let sql = "INSERT OR IGNORE INTO follow_ups (parent, launch, position, experiment, later, waits_for_siblings) \
                   SELECT key, ?, ?, ?, ?, ? FROM runs WHERE id = ?";
        let row = params![launch, position, experiment, later, waits_for_siblings, parent.as_str()];
        self.execute(sql, row).map(drop)
    }

    /// Tells whether it was still open.
    pub fn close_unmade(&self, launch: LaunchKey, unmade: &Unmade) -> Result<bool> {
        let Some(parent) = unmade.parent else {
            let sql = "UPDATE studies SET is_searching = 0 WHERE launch = ? AND experiment = ? AND is_searching";
            return Ok(self.execute(sql, params![launch, unmade.experiment])? == 1);
        };
        let sql = "DELETE FROM follow_ups \
                   WHERE parent = (SELECT key FROM runs WHERE id = ?) AND launch = ? AND position = ?";
        Ok(self.execute(sql, params![parent.as_str(), launch, unmade.position])? == 1)
    }

    /// Gives what one launch has yet to make to another, or to itself. What can never be made is dropped.
    pub(crate) fn hand_on_unmade(&self, from: LaunchKey, to: LaunchKey) -> Result<()> {
        let left = self.unmade_by(from)?;
        self.execute("DELETE FROM follow_ups WHERE launch = ?", [from])?;
        self.execute("UPDATE studies SET is_searching = 0 WHERE launch = ?", [from])?;
        left.iter().try_for_each(|unmade| self.add_unmade(to, unmade))
    }
}
