//! What an attempt was measured to use.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What an attempt was seen to use. Stored: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// On the fullest of its GPUs. Never zero.
    pub peak_mib: Option<u64>,
    /// How long it has computed without its peak growing much.
    pub steady: Duration,
    /// Its mean share of a GPU's time, in percent.
    pub load: Option<u32>,
    /// How long that was measured for, and how long it took before it first computed.
    pub load_time: Duration,
    pub startup: Duration,
    /// It shared a GPU that had no time to spare, which hides its own load.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_crowded: bool,
    /// The time from the first sample to the last.
    pub watched: Duration,
    pub ram_mib: Option<u64>,
    /// The labels of the GPUs that it was seen on without having booked them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unbooked_gpus: Vec<String>,
    /// It was sampled from its start to its end, so its peak is its true one.
    pub complete: bool,
    #[serde(rename = "seat")]
    pub conditions: Conditions,
}

impl Usage {
    /// What can still be said of an attempt that went on while nobody was sampling it.
    pub fn unwatched(self) -> Self {
        Self { complete: false, conditions: Conditions { shared: true, ..self.conditions }, ..self }
    }
}

/// The worst conditions that an attempt had on its GPUs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub booked_mib: u64,
    /// What other processes left of the GPU.
    pub room_mib: u64,
    /// Another booking was there.
    pub shared: bool,
    /// The GPUs were nearly empty, and the machine has none much larger.
    pub is_best: bool,
    /// When it ended, other processes held so much that its own booking was no longer free.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_squeezed: bool,
    /// It, or a run of the same command, was seen on another GPU in place of its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub picks_own_gpu: bool,
}
