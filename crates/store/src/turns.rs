//! What the launchers of one store tell each other, so that they form one queue.

use std::cmp::Reverse;

use rusqlite::{Row, params};
use stoker_model::{Identity, LaunchKey};

use crate::Result;
use crate::database::{Store, Transaction, json};

/// The priority of a launch's next run, and the launch that queued that. The lowest goes first.
pub type Turn = (Reverse<i32>, LaunchKey);

impl Store {
    /// The other launches that wait for a core, each with its launcher.
    pub fn next_turns(&self, own: LaunchKey) -> Result<Vec<(Turn, LaunchKey, Identity)>> {
        let sql = "SELECT front, key, launcher FROM launches INDEXED BY fronts \
                   WHERE front NOT NULL AND launcher NOT NULL AND key != ?";
        self.query(sql, [own], |row: &Row| Ok((json(row, 0)?, row.get(1)?, json(row, 2)?)))
    }
}

impl Transaction<'_> {
    pub fn set_next_turn(&self, launch: LaunchKey, front: Option<Turn>) -> Result<()> {
        let front = front.as_ref().map(serde_json::to_string).transpose()?;
        self.execute("UPDATE launches SET front = ? WHERE key = ?", params![front, launch])
            .map(drop)
    }
}
