//! One round of decisions: resize what runs, serve who is ahead, then place the queue.

use std::cmp::Reverse;

use stoker_model::Basis;

use crate::bin::nearly_all;
use crate::decision::{Decision, HostState};
use crate::demand::{Requirements, largest_mib};
use crate::durations::Durations;
use crate::estimate::{Estimate, estimate};
use crate::queue::Candidate;
use crate::round::{Round, Stage, Turn};
use crate::scheduler::Scheduler;

impl Scheduler {
    pub fn decide(&self, host: &HostState) -> Decision {
        let mut round = Round::new(host);
        for running in self.running.values() {
            round.rebook(running, &self.estimate(&running.candidate, host));
        }

        for turn in self.turns(host) {
            round.place(&turn);
        }
        round.finish()
    }

    fn estimate(&self, candidate: &Candidate, host: &HostState) -> Estimate {
        let shows_load = host.allowed.iter().any(|&gpu| host.states[gpu].gpu.utilization.is_some());
        estimate(&self.measurements, candidate, shows_load)
    }

    /// By priority. Then much longer runs go first, so that none is left to end alone, and then the
    /// largest, so that small runs fill the gaps.
    fn turns(&self, host: &HostState) -> Vec<Turn<'_>> {
        let mut turns = Vec::new();
        for (candidate, runs) in self.queue.lanes() {
            let mut estimate = self.estimate(candidate, host);
            estimate.demand.least_mib =
                attainable(estimate.demand.least_mib, &candidate.needs, host);
            let mut add = |stage| {
                turns.push(Turn {
                    priority: candidate.priority,
                    stage,
                    cores: candidate.needs.cores.max(1),
                    profile: &candidate.profile,
                    estimate: estimate.clone(),
                    runs,
                })
            };
            match (&estimate.basis, estimate.is_probed) {
                (Basis::Unknown, true) => add(Stage::Unknown),
                (Basis::Unknown, false) if candidate.needs.gpus > 0 => {
                    [Stage::Probe, Stage::Unknown].into_iter().for_each(add)
                }
                _ => add(Stage::Known),
            }
        }
        let durations = Durations::of(&turns);
        turns.sort_by_cached_key(|turn @ Turn { priority, stage, estimate, runs, .. }| {
            let demand = estimate.demand;
            (
                Reverse(*priority),
                *stage,
                durations.class(turn),
                Reverse((demand.gpus, demand.mib.unwrap_or(u64::MAX))),
                estimate.seconds.is_some(),
                runs.first(),
            )
        });
        turns
    }
}

/// What was measured, or run out of, on larger GPUs than these must not keep a run off them all.
fn attainable(least_mib: u64, needs: &Requirements, host: &HostState) -> u64 {
    let most = largest_mib(host.allowed.iter().map(|&gpu| &host.states[gpu].gpu), needs.gpus)
        .map_or(u64::MAX, nearly_all);
    least_mib.min(most).max(needs.declared_mib.unwrap_or(0))
}
