//! Which attempt held which GPU, and when.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use stoker_host::now_ms;
use stoker_model::{Attempt, StoredRun, Verdict};

use super::sources::{Sources, text};

const MOST_ATTEMPTS: usize = 4000;

#[derive(Serialize)]
pub struct Timeline {
    lanes: Vec<Lane>,
    /// The attempts that are too old to show, or whose end nobody saw.
    left_out: usize,
}

/// A GPU, or the CPU.
#[derive(Serialize)]
struct Lane {
    name: String,
    /// How many attempts were on it at once, at most.
    tracks: usize,
    bars: Vec<Bar>,
    /// The stretches in which none was.
    idle: Vec<[u64; 2]>,
}

#[derive(Clone, Serialize)]
struct Bar {
    span: [u64; 2],
    track: usize,
    label: String,
    end: &'static str,
}

impl Timeline {
    pub(super) fn of(sources: &Sources) -> Self {
        let attempts = sources.attempts.values().flatten();
        let mut timed: Vec<_> =
            attempts.filter_map(|own| Some((span(own, sources.runs[&own.run])?, own))).collect();
        timed.sort_by_key(|&(span, attempt)| Reverse((span, attempt.run)));
        timed.truncate(MOST_ATTEMPTS);
        let is_void =
            |own: &Attempt| own.outcome.as_ref().is_some_and(|own| own.verdict == Verdict::Void);
        let left_out =
            sources.attempts.values().flatten().filter(|own| !is_void(own)).count() - timed.len();
        let whole = [
            timed.last().map_or(0, |(span, _)| span[0]),
            timed.iter().map(|(span, _)| span[1]).max().unwrap_or(0),
        ];

        let mut lanes = BTreeMap::<_, Vec<Bar>>::new();
        for (span, attempt) in timed.into_iter().rev() {
            let label =
                format!("{} {:.100}", attempt.id, sources.label(sources.runs[&attempt.run]));
            let bar = Bar { span, track: 0, label, end: end(attempt) };
            let placement = &attempt.placement;
            let job = placement.job.iter();
            let nodes = String::from_iter(job.map(|job| format!("{} ", text(&job.nodes))));
            for gpu in &placement.gpus {
                let name = format!("GPU {}", text(&gpu.label));
                // GPUs of two hosts can share a number.
                let lane = (nodes.clone(), gpu.index, name, &gpu.uuid[..]);
                lanes.entry(lane).or_default().push(bar.clone());
            }
            if placement.gpus.is_empty() {
                lanes.entry((nodes, u32::MAX, "CPU".into(), "")).or_default().push(bar);
            }
        }
        let lanes = lanes
            .into_iter()
            .map(|((nodes, _, name, _), bars)| Lane::of(nodes + &name, bars, whole));
        Self { lanes: lanes.collect(), left_out }
    }
}

impl Lane {
    /// The bars must be in the order of their starts.
    fn of(name: String, mut bars: Vec<Bar>, [first, last]: [u64; 2]) -> Self {
        let mut free_from = Vec::new();
        let mut idle = Vec::new();
        let mut busy_until = first;
        for Bar { span: [start, end], track, .. } in &mut bars {
            idle.push([busy_until, *start]);
            busy_until = busy_until.max(*end);
            *track = free_from.iter().position(|&free| free <= *start).unwrap_or(free_from.len());
            free_from.resize(free_from.len().max(*track + 1), 0);
            free_from[*track] = *end;
        }
        idle.push([busy_until, last]);
        idle.retain(|[from, to]| from < to);
        Self { name, tracks: free_from.len(), bars, idle }
    }
}

/// None for an attempt that never began, or whose end nobody saw.
fn span(attempt: &Attempt, stored: &StoredRun) -> Option<[u64; 2]> {
    match &attempt.outcome {
        Some(outcome) => {
            Some([outcome.ended_ms.saturating_sub(outcome.took_ms?), outcome.ended_ms])
        }
        None => stored.status.began_ms().map(|began| [began, now_ms().max(began)]),
    }
}

fn end(attempt: &Attempt) -> &'static str {
    use stoker_model::Cause::{Cancelled, Preempted, Requeued};
    match attempt.outcome.as_ref().map(|outcome| &outcome.verdict) {
        None => "running",
        Some(Verdict::Succeeded) => "succeeded",
        Some(
            Verdict::Stopped
            | Verdict::StoppedEarly(_)
            | Verdict::Slurm(Cancelled | Preempted | Requeued),
        ) => "stopped",
        Some(_) => "failed",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_share_a_gpu_get_tracks_and_the_gaps_are_idle() {
        let bar = |span| Bar { span, track: 0, label: String::new(), end: "" };
        let lane =
            Lane::of(String::new(), [[1, 9], [2, 4], [4, 6], [12, 13]].map(bar).into(), [0, 20]);
        assert_eq!(lane.bars.iter().map(|bar| bar.track).collect::<Vec<_>>(), [0, 1, 1, 0]);
        assert_eq!((lane.tracks, lane.idle), (2, vec![[0, 1], [9, 12], [13, 20]]));
    }
}
