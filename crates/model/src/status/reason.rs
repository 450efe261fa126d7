//! Why a run did not succeed, or is back in the queue.

use serde::{Deserialize, Serialize};

use crate::outcome::Outcome;
use crate::state::State;

/// Stored as JSON: variants may be added, and never changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The outcome of its last attempt says it all.
    Outcome,
    Cancelled,
    /// Cancelled, and not to be queued again when its sweep is.
    Dropped,
    Interrupted,
    PartlyRemoved,
    Parent(State),
    /// It evaluated a checkpoint of a training that has been replaced.
    ParentReplaced,
    GpuLost,
    PortTaken,
    HostLimit,
    /// It ran out of GPU memory, and is tried again with more.
    MoreRoom {
        is_certain: bool,
    },
    /// It ran out of GPU memory, and there is no more to give.
    OutOfMemory {
        had_best_gpu: bool,
    },
    /// It ran out of GPU memory, and its command does not keep to the GPUs that are booked for it.
    OutOfMemoryElsewhere,
    OutOfRam,
    /// This and the next two are about a Slurm job that ended before it began the run.
    JobCancelled,
    JobVanished {
        job: Box<str>,
    },
    JobEnded {
        job: Box<str>,
        last_line: Option<Box<str>>,
    },
    /// It was not done when a worker had given it all its time.
    OutlastsWorker,
    /// The text is a worker's reason for refusing the run.
    FitsNoWorker(Box<str>),
    /// A store of format 1 or 2 has only the words.
    Recorded(Box<str>),
}

impl Reason {
    /// `last` is the outcome of the run's last attempt.
    pub(super) fn explain(&self, last: Option<&Outcome>) -> String {
        const UNSHARED: &str = "the nodes do not share the store";
        let outcome = last.map(Outcome::to_string).unwrap_or_default();
        match self {
            Self::Outcome => outcome,
            Self::Cancelled => "cancelled".to_owned(),
            Self::Dropped => "cancelled for good".to_owned(),
            Self::Interrupted => "interrupted".to_owned(),
            Self::PartlyRemoved => "partly removed".to_owned(),
            Self::Parent(State::Failed) => "its parent failed".to_owned(),
            Self::Parent(state) => format!("its parent was {state}"),
            Self::ParentReplaced => {
                "its parent is trained again, and has not made this checkpoint since".to_owned()
            }
            Self::GpuLost => "its GPU was lost".to_owned(),
            Self::PortTaken => "its port was taken".to_owned(),
            Self::HostLimit => format!("met a limit of the host; {outcome}"),
            Self::MoreRoom { is_certain: true } => {
                "ran out of memory, and gets more room".to_owned()
            }
            Self::MoreRoom { is_certain: false } => {
                "may have run out of memory, and gets more room".to_owned()
            }
            Self::OutOfMemory { had_best_gpu: true } => {
                format!("ran out of memory alone on an empty GPU of the largest kind; {outcome}")
            }
            Self::OutOfMemory { had_best_gpu: false } => format!("ran out of memory; {outcome}"),
            Self::OutOfMemoryElsewhere => {
                format!("ran out of memory, and its command picks its own GPU; {outcome}")
            }
            Self::OutOfRam => format!("the host ran out of memory; {outcome}"),
            Self::JobCancelled => "cancelled in Slurm".to_owned(),
            Self::JobVanished { job } => {
                format!("job {job} is gone: it was cancelled in Slurm, or {UNSHARED}")
            }
            Self::JobEnded { job, last_line: Some(line) } => {
                format!("job {job} ended before the run began: {line}")
            }
            Self::JobEnded { job, last_line: None } => format!(
                "job {job} ended before the run began: it wrote nothing, so perhaps {UNSHARED}"
            ),
            Self::OutlastsWorker => {
                "fits no worker: it takes longer than one lasts; raise `time`, or add `resume`"
                    .to_owned()
            }
            Self::FitsNoWorker(cause) => format!("fits no worker: {cause}"),
            Self::Recorded(text) => text.to_string(),
        }
    }
}
