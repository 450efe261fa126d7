//! Deleting runs, and the code that only they used.

use stoker_backend::{Error, Result};
use stoker_model::{Problem, RunEvent, State, StoredRun};
use stoker_query::settle_shared_files;
use stoker_snapshot::Archive;
use stoker_store::Store;

pub struct Removed {
    pub runs: usize,
    /// False if a launcher or a Slurm job may be about to use a snapshot, so that all were kept.
    pub has_freed_code: bool,
}

/// Refuses a run whose folder others still need: those that come after it, made or not.
pub fn check_removable(store: &Store, runs: &[StoredRun]) -> Result<()> {
    for StoredRun { run, .. } in runs {
        if let Some(name) = store.waiting_experiment(run.id)? {
            let message = format!("`{name}` still needs run {}, so nothing was deleted", run.id);
            let hint =
                format!("let it end with `stoker wait`, or stop it with `stoker cancel {name}`");
            return Err(Problem::new(message, hint).into());
        }
    }
    Ok(())
}

/// Deletes those of the runs that have ended, with their folders.
pub fn remove(store: &Store, runs: &[StoredRun]) -> Result<Removed> {
    settle_shared_files(store, runs.iter().map(|stored| &*stored.run))?;
    check_removable(store, runs)?;
    // First, so that a removal cut short leaves no run that seems finished and has no files.
    let mut to_delete = Vec::new();
    store.write_each(runs, |store, StoredRun { key, run, .. }| -> Result<()> {
        if store.waiting_experiment(run.id)?.is_none()
            && store.apply(*key, RunEvent::Removed)?.is_some()
        {
            to_delete.push((*key, run.id));
        }
        Ok(())
    })?;
    let mut removed = 0;
    // Under the write lock, so that no launcher can queue a run again while its files move.
    store.write_each(to_delete, |store, (key, id)| -> Result<()> {
        if let Some(status) = store.status(key)?.filter(|status| status.state() == State::Cancelled)
        {
            store.layout().move_to_trash(id, status.latest())?;
            store.forget(key)?;
            removed += 1;
        }
        Ok(())
    })?;
    // With no lock held, since a large folder takes long.
    store.layout().empty_trash()?;
    // Jobs record their attempts in folders, where the database does not see them at once.
    let in_use = || -> Result<_, Error> {
        Ok(if store.submissions()?.is_empty() { Some(store.code_in_use()?) } else { None })
    };
    Ok(Removed {
        runs: removed,
        has_freed_code: Archive::at(store.layout().code_dir()).free(in_use)?,
    })
}
