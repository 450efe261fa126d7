//! What a run asks of a cluster.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Stored as JSON: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Slurm {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub time: Option<Duration>,
    /// The cores for each rank, or for each GPU of a worker.
    pub cpus: Option<u32>,
    /// Host memory on each node.
    pub mem_mib: Option<u64>,
    pub gpu_type: Option<String>,
    /// Shell lines.
    pub setup: Vec<String>,
    pub options: Vec<Flag>,
    /// Its runs are packed into at most this many jobs, in place of having one each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_gpus: Option<u32>,
}

impl Slurm {
    /// Whether a flag among its `options` begins like this.
    pub fn has_option(&self, beginning: &str) -> bool {
        self.options.iter().any(|(name, _)| name.starts_with(beginning))
    }
}

/// An sbatch flag without its dashes, and its value.
pub type Flag = (String, Option<String>);

/// A run's place in a submission. While it has one, only that submission's jobs may begin its attempts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub token: String,
    pub index: u32,
    /// The number of the first attempt that is the job's to make.
    pub first: u32,
    /// The id of the task that it depends on.
    pub after: Option<String>,
    /// Slurm's name for it, like `12_3`, once that is known.
    pub id: Option<String>,
    /// Slurm's last reason for not starting it.
    pub wait: Option<String>,
    /// Any worker of a pool may take it, so it has no `id`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_pooled: bool,
}
