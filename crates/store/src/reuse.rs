//! Giving a run an attempt that another run has made, with second names for all its files.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use stoker_model::{
    Attempt, AttemptEnd, Circumstances, LaunchKey, Outcome, RunEvent, StartedAttempt, State,
    StoredRun,
};
use stoker_view::Layer;
use walkdir::WalkDir;

use crate::database::Transaction;
use crate::folder::AttemptFolder;
use crate::layout::Layout;
use crate::{Result, files};

impl Transaction<'_> {
    /// Makes a queued run succeed as an attempt of `twin` did. Where the files do not allow that, the
    /// run stays queued, and so is done anew.
    pub fn reuse_attempt(
        &self,
        own: &StoredRun,
        launch: LaunchKey,
        twin: &StoredRun,
        attempt: &Attempt,
    ) -> Result<()> {
        let Some(mut outcome) = attempt.outcome.clone() else { return Ok(()) };
        outcome.reused_from.get_or_insert(twin.run.id);
        outcome.replaced = None;
        if link_attempt(self.layout(), own, twin, attempt.number, &outcome).is_none() {
            return Ok(());
        }
        let began_ms = outcome.ended_ms.saturating_sub(outcome.took_ms.unwrap_or(0));
        let began = StartedAttempt::new(attempt.placement.clone(), &attempt.code, began_ms);
        self.add_attempt(own.key, launch, &attempt.code, RunEvent::Began(began))?;
        let number = own.status.next();
        attempt
            .usage
            .iter()
            .try_for_each(|usage| self.set_usage(own.key, number, usage.clone()))?;
        let circumstances = Circumstances::default();
        self.end_attempt(own.key, AttemptEnd { number, outcome, circumstances, allowed_retries: 0 })
    }
}

fn link_attempt(
    layout: &Layout,
    StoredRun { run, status, .. }: &StoredRun,
    twin: &StoredRun,
    number: u32,
    outcome: &Outcome,
) -> Option<()> {
    let (id, other) = (run.id, twin.run.id);
    // The numbers of an attempt that went on from an earlier one are partly in that one's folder.
    let is_whole = number == 1 || layout.attempt(other, number - 1).replaced_mark().exists();
    let folder = layout.attempt(id, status.next());
    if !is_whole || status.latest() > status.replaced() || folder.path().exists() {
        return None;
    }
    let mark = layout.attempt(id, status.replaced()).replaced_mark();
    if status.replaced() > 0 && !mark.exists() {
        let aside = layout.replaced_dir(id, status.replaced());
        fs::create_dir_all(aside.parent()?).ok()?;
        files::if_present(fs::rename(layout.run_dir(id), aside)).ok()?;
        fs::File::create(mark).ok()?;
    }
    let is_in_place = number == twin.status.latest() && twin.status.state() != State::Running;
    let run_dir = Some(layout.replaced_dir(other, number)).filter(|aside| aside.exists());
    let run_dir = run_dir.or(is_in_place.then(|| layout.run_dir(other)))?;
    let layer = layout.layer(id, status);
    let moves = [
        (run_dir, layout.run_dir(id)),
        (Layer::new(layout.root(), other, number - 1).folder(), layer.folder()),
        (layout.attempt(other, number).path().to_owned(), folder.path().to_owned()),
    ];
    // A crash leaves only these drafts, which `rm` deletes with the rest of its trash.
    let drafts = moves.each_ref().map(|(_, target)| Layout::trash_name(target));
    let link = || -> io::Result<()> {
        for ((source, _), draft) in moves.iter().zip(&drafts).filter(|((own, _), _)| own.exists()) {
            link_folder(source, draft, [layout.run_dir(other), layout.run_dir(id)])?;
        }
        let draft = AttemptFolder::at(drafts[2].clone());
        for mark in [draft.replaced_mark(), draft.kept_mark()] {
            files::if_present(fs::remove_file(mark))?;
        }
        files::replace(&draft.outcome_file(), &serde_json::to_vec(outcome)?)?;
        let mut made = moves.iter().zip(&drafts).filter(|(_, draft)| draft.exists());
        made.try_for_each(|((_, target), draft)| fs::rename(draft, target))?;
        layer.close()
    };
    link().inspect_err(|_| drafts.iter().for_each(|own| _ = fs::remove_dir_all(own))).ok()
}

/// A symbolic link into the first of `run_dirs` comes to lead into the second.
fn link_folder(source: &Path, target: &Path, run_dirs: [PathBuf; 2]) -> io::Result<()> {
    for entry in WalkDir::new(source).follow_root_links(false) {
        let entry = entry?;
        let name = entry.path().strip_prefix(source).map_err(io::Error::other)?;
        let path = PathBuf::from_iter(target.iter().chain(name));
        if entry.file_type().is_dir() {
            fs::create_dir(&path)?;
            fs::set_permissions(&path, entry.metadata()?.permissions())?;
        } else if entry.path_is_symlink() {
            let text = entry.path().read_link()?;
            if Layer::is_elsewhere(&text) {
                return Err(io::Error::other("a part of the layer is on another disk"));
            }
            symlink(
                text.strip_prefix(&run_dirs[0]).map_or(text.clone(), |rest| run_dirs[1].join(rest)),
                path,
            )?;
        } else {
            fs::hard_link(entry.path(), path)?;
        }
    }
    Ok(())
}
