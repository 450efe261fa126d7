//! How an attempt in a job has ended, on which its jobs and the database agree.

use stoker_backend::{Result, kill_survivors};
use stoker_host::now_ms;
use stoker_model::{
    Account, Begun, Cause, Circumstances, Evidence, Fate, Outcome, Presence, RunId, SlurmJob,
    Started, Stop, Verdict, fate,
};
use stoker_store::{AttemptFolder, Layout};

use crate::output;

/// The attempt's account, if it has ended. One whose job is gone is closed first.
pub fn settle(
    folder: &AttemptFolder,
    job: &SlurmJob,
    presence: Presence,
) -> Result<Option<Account>> {
    if job.worker_restarts.is_none() {
        return Ok(outcome(folder, |_| presence)?.map(|outcome| from_folder(folder, outcome)));
    }
    if let Presence::Gone(cause) = presence
        && folder.account()?.is_none()
        && let Some(outcome) = outcome(folder, |_| presence)?
    {
        let account = Account { usage: folder.usage(), ..from_folder(folder, outcome) };
        folder.give_account(&blame(account, cause))?;
    }
    Ok(folder.account()?)
}

/// Like [`settle`], by Slurm's listing. The job's own output knows the cause better.
pub fn settle_by(
    layout: &Layout,
    run: RunId,
    number: u32,
    job: &SlurmJob,
    listed: Presence,
) -> Result<Option<Account>> {
    let presence = match listed {
        Presence::Gone(cause) => {
            Presence::Gone(output::cause(&layout.submission(&job.token), job, number).or(cause))
        }
        _ => listed,
    };
    settle(&layout.attempt(run, number), job, presence)
}

pub fn from_folder(folder: &AttemptFolder, outcome: Outcome) -> Account {
    let stopped_unasked = outcome.verdict == Verdict::Stopped && folder.requested_stop().is_none();
    let circumstances = Circumstances { stopped_unasked, ..Circumstances::default() };
    Account { outcome, circumstances, usage: None, retries: None }
}

/// What goes wrong while Slurm ends a worker is not the run's doing.
pub fn blame(mut account: Account, cause: Option<Cause>) -> Account {
    let stands = match account.outcome.verdict {
        Verdict::Succeeded | Verdict::StoppedEarly(_) => true,
        Verdict::Stopped => !account.circumstances.stopped_unasked,
        _ => false,
    };
    if let Some(cause) = cause.filter(|_| !stands) {
        account.outcome = Outcome { verdict: Verdict::Slurm(cause), rank: None, ..account.outcome };
    }
    account
}

/// The [`fate`] of an attempt in a job, if it has ended.
pub fn outcome(
    folder: &AttemptFolder,
    look: impl FnOnce(&Started) -> Presence,
) -> Result<Option<Outcome>> {
    let fate = fate(folder, now_ms(), look)?;
    if let Fate::Closed(_) = fate
        && let Some(Begun::By(started)) = folder.begun()?
    {
        // A node that is only cut off from its controller may still see the file system.
        folder.request_stop(Stop::Now)?;
        kill_survivors(&started);
        // Its supervisor may have had the last word meanwhile, and a success must not be repeated.
        if let Some(own) = folder.outcome()?.filter(|own| own.verdict == Verdict::Succeeded) {
            return Ok(Some(own));
        }
    }
    Ok(fate.outcome())
}
