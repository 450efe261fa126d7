//! When a worker ends, and what it sees to first.

use std::fs;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGUSR1, SIGUSR2};
use stoker_backend::Result;
use stoker_model::{Cause, State, Verdict};
use stoker_supervisor::SIGNAL_SPREAD;

use super::{Notice, Worker, say};
use crate::pool::cancel_pending;
use crate::{commands, output};

/// How long an idle worker waits for a search's next run, or for those of a parent's checkpoints.
const LINGER: Duration = Duration::from_secs(30);
/// How long it waits for room while it has no run at all.
const PATIENCE: Duration = Duration::from_secs(120);

impl Worker {
    pub(super) fn hear(&mut self, signal: i32) {
        let stop_at = Some(Instant::now() + SIGNAL_SPREAD);
        if matches!(signal, SIGUSR1 | SIGUSR2) {
            self.notice.get_or_insert(Notice { cause: Cause::Preempted, stop_at, is_final: false });
        } else if self.notice.as_ref().is_none_or(|notice| !notice.is_final) {
            let said = self.has_heading.then(|| output::cause(&self.folder, &self.job, 0));
            let cause = said.flatten().unwrap_or(Cause::Cancelled);
            self.notice = Some(Notice { cause, stop_at, is_final: true });
            // At once, since KILL may come before the runs have ended. A site may not requeue by itself.
            if matches!(cause, Cause::Preempted | Cause::TimeLimit) {
                _ = commands::requeue(&self.job.id);
            }
        }
    }

    pub(super) fn watch_clock(&mut self) {
        if self.notice.is_none() && self.clock.has_run_out() {
            let stop_at = Some(Instant::now());
            self.notice = Some(Notice { cause: Cause::TimeLimit, stop_at, is_final: false });
        }
        if let Some(Notice { cause, stop_at, .. }) = &mut self.notice
            && stop_at.take_if(|time| Instant::now() >= *time).is_some()
        {
            self.node.end_all(&Verdict::Slurm(*cause));
        }
    }

    /// Tells whether the worker is done.
    pub(super) fn tries_to_leave(&mut self) -> Result<bool> {
        if self.launcher.has_attempts() {
            return Ok(false);
        }
        if self.notice.as_ref().is_some_and(|notice| notice.is_final) {
            return Ok(true);
        }
        if self.has_given_up_on_room() {
            // Without a heading before it, this is the line with which the last worker's runs fail.
            let obstacle = self.obstacle.as_deref().unwrap_or("cannot start");
            say(format_args!("it fits no worker: in an empty one it {obstacle}"));
            return Ok(true);
        }
        if self.notice.is_none() && !self.is_out_of_work() {
            return Ok(false);
        }
        // Nobody may be left after this one to take over from a worker that has died.
        self.read_board()?;
        let listing = self.peers.check_now(&self.board.elsewhere());
        self.read_board()?;
        self.handle_events()?;
        if self.notice.is_none() && self.has_waiting_runs() {
            return Ok(false);
        }
        self.write_heading();
        let startable = self.board.ready(&[State::Queued])?;
        if self.has_waiting_runs() || self.deferred.iter().any(|index| startable.contains(index)) {
            // In a new allocation, with the whole of its time.
            commands::requeue(&self.job.id)?;
        } else if self.board.elsewhere().is_empty() && startable.is_empty() {
            let workers = listing.iter().flat_map(|listing| listing.workers(&self.job.token));
            let spare = workers.filter(|(_, row)| row.is_waiting()).map(|(job, _)| job);
            let is_marked = |&job: &u64| fs::write(self.folder.spare_mark(job), "").is_ok();
            cancel_pending(&Vec::from_iter(spare.filter(is_marked)), commands::SCANCEL_TIMEOUT);
        }
        Ok(true)
    }

    /// Whether it has given up on finding room, as where others use its GPUs.
    fn has_given_up_on_room(&self) -> bool {
        let has_had_its_time = !self.has_started_one
            && self.notice.as_ref().is_some_and(|notice| notice.cause == Cause::TimeLimit);
        self.has_waiting_runs() && (has_had_its_time || self.busy_at.elapsed() > PATIENCE)
    }

    fn is_out_of_work(&self) -> bool {
        let may_get_more = self.deferred.is_empty()
            && self.busy_at.elapsed() < LINGER
            && self.folder.open_mark().exists();
        !self.has_waiting_runs() && !may_get_more
    }
}
