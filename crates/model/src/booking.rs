//! What the ledger's files say. Every release that shares a host reads these: fields may be added,
//! with a default, and never changed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::process::Process;

/// A live file of the ledger. Its owner is the file's, whatever it says.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry<T> {
    pub name: String,
    pub uid: u32,
    pub content: T,
}

/// A claim on GPUs and ports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Booking {
    /// Whose descendants use it.
    pub holder: Process,
    pub claims: Vec<Claim>,
    /// Nothing may join it on its GPUs.
    #[serde(default)]
    pub alone: bool,
    /// The percentage of a GPU's time that its run is expected to take.
    #[serde(default)]
    pub load: Option<u32>,
    #[serde(default)]
    pub ports: Vec<u16>,
    /// A hash that stands for the store whose run it is, or 0 for a command without a store.
    #[serde(default)]
    pub queue: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub uuid: String,
    pub mib: u64,
    /// What unlisted other processes held when the claim was made.
    #[serde(default)]
    pub unlisted_mib: u64,
    /// The other processes' load at that time.
    #[serde(default, rename = "stranger_load")]
    pub others_load: u32,
}

/// Somebody who waits for GPUs. Those whose turn comes later leave it room before they start more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// When it began to wait and when it last looked, by the time since boot.
    pub since: Duration,
    pub renewed: Duration,
    /// How many GPUs it needs, out of these.
    #[serde(rename = "cards")]
    pub gpus: u32,
    pub uuids: Vec<String>,
    /// What it would book on each. Failing that, it takes an empty GPU with `least_mib`.
    pub mib: Option<u64>,
    pub least_mib: u64,
    pub alone: bool,
    pub load: Option<u32>,
    /// A waiter with no standing holds no GPU and wants room for one run, as `stoker exec` does.
    #[serde(default)]
    pub standing: Option<Standing>,
}

/// Where a launcher of a store stands in the line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// The hash of its store, as in [`Booking::queue`].
    pub queue: u64,
    /// The priority and the launch of its next run, which order the launchers of one store.
    pub priority: i32,
    pub queued_by: i64,
    /// How many runs it could start.
    pub runs: u32,
    /// When the launcher began to wait, or a run of its store last started or ended.
    pub since: Duration,
    pub renewed: Duration,
}

impl Ticket {
    /// A launcher that has stopped looking, as after Ctrl-Z, must not keep GPUs idle.
    pub const LIFE: Duration = Duration::from_secs(15);

    pub fn is_fresh(&self, now: Duration) -> bool {
        let renewed = self.standing.map_or(self.renewed, |standing| standing.renewed);
        now.checked_sub(renewed).is_some_and(|age| age < Self::LIFE)
    }
}
