//! What to record next of a run that Slurm has, from its folders and from Slurm's listing.

use stoker_backend::{Result, presence};
use stoker_host::now_ms;
use stoker_metrics::output::last_lines;
use stoker_model::{
    Account, Begun, Cause, Evidence, Presence, Reason, Run, Started, State, Status, Stop,
    StoredRun, Task, Usage, fate,
};
use stoker_store::{Layout, Pool, Store};

use crate::account;
use crate::listing::{Listing, Row};

pub enum Step {
    Begin(Box<Started>),
    Measure(Box<Usage>),
    End(Box<Account>),
    /// Slurm has the run no longer, which may be the end of the run.
    TakeBack {
        is_voided: bool,
        given_up: Option<Reason>,
    },
    /// Slurm gives another reason for not starting it.
    Wait(Task),
}

/// Slurm's word, from when the run's job was surely in its queue if it ever will be.
#[derive(Clone, Copy)]
pub struct QueueSnapshot<'a> {
    pub listing: &'a Listing,
    /// The run's present attempt had begun by then.
    pub is_of_this_attempt: bool,
}

pub fn next(
    store: &Store,
    stored: &StoredRun,
    task: &Task,
    pool: Option<&Pool>,
    snapshot: Option<QueueSnapshot>,
) -> Result<Option<Step>> {
    let layout = store.layout();
    let StoredRun { run, status, .. } = stored;
    let take_back = |is_voided, given_up| Ok(Some(Step::TakeBack { is_voided, given_up }));
    match status.state() {
        State::Running => return progress(layout, stored, snapshot),
        State::Succeeded | State::Stopped => return take_back(false, None),
        _ => {}
    }
    let row = snapshot.map(|snapshot| snapshot.listing.task(task.id.as_ref()?, &task.token));
    let is_over = pool.map_or(row.is_some_and(|row| row.is_none_or(Row::has_ended)), Pool::is_over);
    let has_had_job = pool.map_or(task.id.is_some(), |pool| pool.has_had_jobs);
    let folder = layout.attempt(run.id, status.next());
    let submission = layout.submission(&task.token);
    if is_over && !has_had_job {
        // Should the request reach Slurm after all, its job finds nothing to do.
        submission.revoke(task.index);
    } else if is_over || status.state().has_ended() || is_called_back(status, task) {
        folder.void()?;
    }
    match folder.begun()? {
        Some(Begun::By(started)) => {
            if status.state() == State::Cancelled {
                folder.request_stop(Stop::Gently(None))?;
            }
            Ok(Some(Step::Begin(started)))
        }
        Some(Begun::Void)
            if !is_over || status.state() != State::Queued || is_called_back(status, task) =>
        {
            take_back(true, None)
        }
        Some(Begun::Void) => match pool {
            Some(pool) => {
                let refusal = submission.refusal(task.index, status.next());
                let misfit = refusal.map(|cause| Reason::FitsNoWorker(cause.into()));
                take_back(true, misfit.or_else(|| pool.fault.clone()))
            }
            None if lost_its_parent(store, run, task, row.flatten())? => take_back(true, None),
            None => {
                let said = last_lines(&submission.output(task.index), 1).pop();
                take_back(true, reason_to_give_up(status, task, row.flatten(), said))
            }
        },
        None if is_over => take_back(false, None),
        None => {
            let wait = match pool {
                Some(_) => snapshot.map(|snapshot| wait_for_worker(snapshot.listing, task)),
                None => row.flatten().map(wait),
            };
            let news = wait.filter(|wait| *wait != task.wait);
            Ok(news.map(|wait| Step::Wait(Task { wait, ..task.clone() })))
        }
    }
}

/// A job makes no further attempt of a run that `pause --now` has stopped, even if that is released since.
fn is_called_back(status: &Status, task: &Task) -> bool {
    status.hold().is_some()
        || status.reason() == Some(&Reason::Interrupted) && status.latest() >= task.first
}

fn wait_for_worker(listing: &Listing, task: &Task) -> Option<String> {
    if !listing.workers(&task.token).all(|(_, row)| row.is_waiting()) {
        return None;
    }
    let (job, row) = listing.workers(&task.token).next()?;
    Some(format!("job {job}{}", wait(row).map(|why| format!(" ({why})")).unwrap_or_default()))
}

fn wait(row: &Row) -> Option<String> {
    Some(row.reason.clone()).filter(|reason| row.is_waiting() && reason != "None")
}

/// Whether Slurm ended the job because the one that it depended on ended badly.
fn lost_its_parent(store: &Store, run: &Run, task: &Task, row: Option<&Row>) -> Result<bool> {
    let has_moved_on = |parent: Status| {
        !parent.has_finished() && parent.task().and_then(|own| own.id.clone()) != task.after
    };
    Ok(row.is_some_and(|row| row.reason == "DependencyNeverSatisfied")
        || task.after.is_some() && store.parents_status(run)?.is_some_and(has_moved_on))
}

/// Why a queued run whose job has ended is given up. With no reason, a launcher submits it again.
fn reason_to_give_up(
    status: &Status,
    task: &Task,
    row: Option<&Row>,
    said: Option<String>,
) -> Option<Reason> {
    let job = task.id.as_deref().unwrap_or_default().into();
    match (row.and_then(Row::cause), said) {
        (Some(Cause::NodeFailure | Cause::Preempted), _) => None,
        (Some(Cause::Cancelled), _) => Some(Reason::JobCancelled),
        _ if status.latest() >= task.first => None,
        // A task that is cancelled while it waits in its array leaves no trace.
        (_, None) if row.is_none() => Some(Reason::JobVanished { job }),
        (_, said) => Some(Reason::JobEnded { job, last_line: said.map(Into::into) }),
    }
}

/// The end of the run's open attempt, or else what its worker has measured since the last look.
fn progress(
    layout: &Layout,
    StoredRun { run, status, .. }: &StoredRun,
    snapshot: Option<QueueSnapshot>,
) -> Result<Option<Step>> {
    let folder = layout.attempt(run.id, status.latest());
    let Some(job) = status.placement().and_then(|placement| placement.job.as_ref()) else {
        // A database that was rebuilt has found an attempt that began without Slurm.
        let outcome = fate(&folder, now_ms(), presence)?.outcome();
        return Ok(outcome.map(|outcome| Step::End(account::from_folder(&folder, outcome).into())));
    };
    let listed =
        snapshot.map_or(Presence::Unknown, |own| own.listing.presence(job, own.is_of_this_attempt));
    if let Some(account) = account::settle_by(layout, run.id, status.latest(), job, listed)? {
        return Ok(Some(Step::End(account.into())));
    }
    let usage = job.worker_restarts.and_then(|_| folder.usage());
    Ok(usage.filter(|usage| Some(usage) != status.usage()).map(|usage| Step::Measure(usage.into())))
}
