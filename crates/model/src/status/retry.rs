//! Whether a run whose attempt went wrong is tried again, and at whose cost.

use serde::{Deserialize, Serialize};

use super::reason::Reason;
use crate::demand::MoreRoom;
use crate::outcome::{Cause, Outcome, Symptom, Verdict};
use crate::placement::Placement;
use crate::usage::{Conditions, Usage};

/// Retries that are not the run's fault are free, but not endless: a run can be what kills its
/// supervisor, and a script can insist on a port of its own.
const MAX_LOST: u32 = 25;
const MAX_PORTS_TAKEN: u32 = 3;
/// A run whose `resume` finds no checkpoint would start afresh in worker after worker.
const MAX_TIME_LIMITS: u32 = 100;

/// How a run's attempts have gone wrong since it was last asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RetryCounts {
    /// The run's own failures. No other kind spends its `retries`.
    pub failures: u32,
    pub lost: u32,
    pub ports_taken: u32,
    /// How often a worker's time has run out under the run.
    pub time_limits: u32,
    /// What the run gets next, once it has run out of memory.
    pub more_room: Option<MoreRoom>,
}

/// What is known of an attempt besides its outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Circumstances {
    /// One of its GPUs has dropped off the bus.
    pub gpu_lost: bool,
    /// A later attempt is already on disk: the database lost commits, or was rebuilt.
    pub superseded: bool,
    /// Its supervisor was told to end by somebody other than stoker, perhaps by the run itself.
    pub stopped_unasked: bool,
    /// It met a limit of the host, and its launcher answers that by running fewer at once.
    pub throttled: bool,
    /// It had nearly all of its worker's time, and has no `resume` to go on with.
    pub had_whole_worker: bool,
}

pub(super) struct Failure<'a> {
    pub placement: &'a Placement,
    pub usage: Option<&'a Usage>,
    pub outcome: &'a Outcome,
    pub circumstances: Circumstances,
}

pub(super) enum Ruling {
    Retry(Reason),
    Fail(Reason),
}

impl Ruling {
    fn retry_if(is_retried: bool, reason: Reason) -> Self {
        if is_retried { Self::Retry(reason) } else { Self::Fail(reason) }
    }
}

impl RetryCounts {
    pub(super) fn count(&mut self, failure: &Failure, allowed_retries: u32) -> Ruling {
        let Failure { placement, usage, outcome, circumstances } = failure;
        if circumstances.throttled {
            return Ruling::Retry(Reason::HostLimit);
        }
        if outcome.verdict == Verdict::Slurm(Cause::TimeLimit) && placement.is_in_worker() {
            if circumstances.had_whole_worker {
                return Ruling::Fail(Reason::OutlastsWorker);
            }
            self.time_limits += 1;
            return Ruling::retry_if(self.time_limits <= MAX_TIME_LIMITS, Reason::Outcome);
        }
        let is_lost = matches!(
            outcome.verdict,
            Verdict::Lost
                | Verdict::Moved
                | Verdict::Void
                | Verdict::Stopped
                | Verdict::Slurm(Cause::NodeFailure)
        );
        if is_lost || circumstances.gpu_lost {
            self.lost += 1;
            let reason = if circumstances.gpu_lost { Reason::GpuLost } else { Reason::Outcome };
            return Ruling::retry_if(self.lost <= MAX_LOST, reason);
        }

        // In a job of its own the GPUs are the run's alone, so there is no more room to give.
        let is_packed = placement.is_packed();
        let usage = usage.cloned().unwrap_or_else(|| Usage::default().unwatched());
        let has_fragmented = outcome.symptom == Some(Symptom::PoolExhausted);
        let more_room = MoreRoom::after(self.more_room, &usage)
            .or_else(|| MoreRoom::once_alone(self.more_room).filter(|_| has_fragmented))
            .filter(|_| is_packed);
        let Conditions { shared, is_best, picks_own_gpu, .. } = usage.conditions;
        let reason = match outcome.symptom {
            Some(Symptom::PortTaken)
                if placement.port.is_some() && self.ports_taken < MAX_PORTS_TAKEN =>
            {
                self.ports_taken += 1;
                return Ruling::Retry(Reason::PortTaken);
            }
            // More room on a GPU that it does not use would change nothing.
            Some(symptom) if symptom.is_out_of_memory() && picks_own_gpu => {
                Reason::OutOfMemoryElsewhere
            }
            Some(symptom) if symptom.is_out_of_memory() && more_room.is_some() => {
                self.more_room = more_room;
                return Ruling::Retry(Reason::MoreRoom { is_certain: true });
            }
            Some(symptom) if symptom.is_out_of_memory() => {
                Reason::OutOfMemory { had_best_gpu: is_packed && is_best && !shared }
            }
            // A doubtful sign is worth another start, and is not worth waiting for a better GPU.
            Some(Symptom::PerhapsOutOfMemory) if more_room.is_some() && shared => {
                self.more_room = more_room;
                return Ruling::Retry(Reason::MoreRoom { is_certain: false });
            }
            Some(Symptom::OutOfRam) => Reason::OutOfRam,
            _ => Reason::Outcome,
        };
        self.failures += 1;
        Ruling::retry_if(self.failures <= allowed_retries, reason)
    }
}
