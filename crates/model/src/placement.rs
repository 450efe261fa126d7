//! The record of what was booked. Stored as JSON: new fields need a default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::demand::Basis;

/// What an attempt was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    #[serde(rename = "cards")]
    pub gpus: Vec<PlacedGpu>,
    /// The ranks of a run on the CPU, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ranks: Option<u32>,
    /// The version of the GPUs' driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<compact_str::CompactString>,
    /// Why it was booked as much as it was.
    pub basis: Option<Basis>,
    /// Its `MASTER_PORT`.
    pub port: Option<u16>,
    /// The ledger that holds its booking, and the booking's name there.
    pub booking: Option<(PathBuf, String)>,
    /// In a job of the run's own, `gpus` are those of its first node, and nothing is booked on them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<SlurmJob>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlurmJob {
    /// Like `12_3`.
    pub id: String,
    /// The token of the job's submission. `index` is the run's place in that submission.
    pub token: String,
    pub index: u32,
    /// Like `node[1-2]`.
    pub nodes: String,
    /// How often the job has been requeued, if it is a worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker_restarts: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlacedGpu {
    pub index: u32,
    /// `2`, or `2:1` for a MIG instance.
    pub label: String,
    pub uuid: String,
    pub name: String,
    pub booked_mib: u64,
}

impl Placement {
    /// How many cores it counts for. A run on GPUs waits for those instead.
    pub fn cores(&self) -> usize {
        if self.gpus.is_empty() { self.cpu_ranks.unwrap_or(1) as usize } else { 0 }
    }

    pub fn is_in_worker(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.worker_restarts.is_some())
    }

    /// Whether stoker has chosen and booked its GPUs. In a job of the run's own, Slurm has.
    pub fn is_packed(&self) -> bool {
        !self.gpus.is_empty() && (self.job.is_none() || self.is_in_worker())
    }

    /// The GPUs as users name them: `0,1`.
    pub fn labels(&self) -> String {
        self.gpus.iter().map(|gpu| gpu.label.as_str()).collect::<Vec<_>>().join(",")
    }
}
