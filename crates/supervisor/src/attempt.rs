//! One attempt, from winning it to writing its outcome.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::time::Duration;
use std::{fs, io};

use signal_hook::consts::SIGTERM;
use stoker_gpu::{Lease, Ledger};
use stoker_host::{Context, IoError, now_ms};
use stoker_model::{Outcome, Verdict, Version};
use stoker_store::{Draft, Layout, Result};
use stoker_version::Shelf;

use crate::copies::Copies;
use crate::cut::is_cut;
use crate::follower::Follower;
use crate::prepare::{Obstacle, open_logs, prepare};
use crate::run_lock::RunLock;
use crate::spec::AttemptSpec;
use crate::state::SupervisorState;
use crate::terminal::Terminal;
use crate::viewing::Viewing;
use crate::watch::{LOOK_INTERVAL, Role, Watch, Watched};
use crate::{fail_on, judge, silence};

/// A version, and where it is to be kept.
type Unkept = (Version, Shelf);

/// `explain` adds what only the supervisor's surroundings know of the outcome.
pub fn run_attempt(
    spec: &AttemptSpec,
    role: &Role,
    mut descriptors: Vec<OwnedFd>,
    state: &mut SupervisorState,
    explain: &dyn Fn(Outcome) -> Outcome,
) -> Result<()> {
    let terminal = state.on_terminal.then(|| descriptors.pop()).flatten().map(Terminal::new);
    let ledger = spec.booking.as_ref().map(|(ledger, name)| (Ledger::at(ledger), name));
    let lease = ledger.as_ref().zip(descriptors.try_into().ok());
    let mut lease =
        lease.map(|((ledger, name), pair)| (ledger, Lease::received(name.to_string(), pair)));
    let mut follower = Follower::new(spec);
    let mut upkeep = || {
        // If the ledger is busy or unusable now, the next turn tries again.
        lease.iter_mut().for_each(|(ledger, lease)| _ = ledger.restore(lease));
        follower.start_if_due();
    };
    let finished = carry_out(spec, role, terminal, state, &mut upkeep);
    // Before the outcome, so that whoever sees that finds the GPUs free.
    if let Some((ledger, name)) = &ledger {
        ledger.release(name);
    }
    drop(lease);
    let Some((draft, Watched { mut outcome, was_full, .. }, version)) = finished? else {
        return Ok(());
    };
    // Before the outcome, after which the next run may start and write over the same files.
    let ends = if draft.is_in(&spec.folder) { follower.keep() } else { Vec::new() };
    if let Some(end) =
        ends.iter().find(|end| outcome.verdict == Verdict::Succeeded && is_cut(end, was_full))
    {
        outcome.verdict =
            Verdict::Unwritten(format!("all of {}: the disk was full", end.path.display()));
    }
    let outcome = explain(outcome).at(now_ms());
    publish(&draft, outcome, version, spec, state)
}

/// `None` if the attempt was voided, or is another supervisor's.
fn carry_out(
    spec: &AttemptSpec,
    role: &Role,
    terminal: Option<Terminal>,
    state: &mut SupervisorState,
    upkeep: &mut dyn FnMut(),
) -> Result<Option<(Draft, Watched, Option<Unkept>)>> {
    // A worker has won it already, so as to know at once whether another worker was first.
    if !matches!(role, Role::Packed(_)) && !spec.begin(&state.identity, &state.token)? {
        return Ok(None);
    }
    let draft = spec.folder.draft_outcome()?;
    let unstarted = |verdict| Watched {
        outcome: Outcome::bare(verdict),
        was_full: false,
        copies: Copies::default(),
    };
    // `cancel` writes its request and then reads `started`, so one of us sees the other.
    let Some(_lock) = lock_run(spec, &draft, state)? else {
        return Ok(Some((draft, unstarted(Verdict::Void), None)));
    };
    let logs = match prepare(spec) {
        Ok(logs) => logs,
        Err(Obstacle::InStore(error)) => return Err(error),
        Err(Obstacle::InRunFolder(error)) => {
            let cause = format!("with the folder {}: {error}", spec.run_dir.display());
            return Ok(Some((draft, unstarted(Verdict::NotStarted(cause)), None)));
        }
    };
    if let Some(input) = spec.changed_input() {
        let cause = format!(
            "with the input `{}`, which has changed since the run was queued",
            input.pattern
        );
        return Ok(Some((draft, unstarted(Verdict::NotStarted(cause)), None)));
    }
    if let Some(cleaned) = spec.cleaned_input() {
        let cause = format!("since {}; {}", cleaned.describe(), cleaned.hint());
        return Ok(Some((draft, unstarted(Verdict::NotStarted(cause)), None)));
    }
    let mut viewing = Viewing::begin(spec).at(&spec.folder.events())?;
    let _watchers = [silence::watch(spec), fail_on::watch(spec)];
    if spec.may_end_early() {
        upkeep();
    }
    // Without its folder nothing says that the attempt is alive, and its run could start again.
    // In a folder that has been moved, it has no view.
    let mut may_go_on = || {
        let is_in_place = !draft.is_deleted() && draft.is_in(&spec.folder);
        if is_in_place {
            upkeep();
            viewing.follow();
        }
        let is_watched = spec.may_end_early() || spec.fail_on.is_some();
        is_in_place && (!is_watched || spec.folder.early_end().is_none())
    };
    let folder = draft.folder();
    let mut watched = Watch::run(spec, &folder, role, logs, terminal, state, &mut may_go_on)?;
    let moved = (!draft.is_in(&spec.folder)).then(|| spec.moved_to(folder));
    let spec = moved.as_ref().unwrap_or(spec);
    if draft.is_deleted() {
        return Ok(Some((draft, watched, None)));
    }
    if moved.is_some() && spec.folder.requested_stop().is_none() {
        watched.outcome.verdict = Verdict::Moved;
    }
    viewing.end(spec, &std::mem::take(&mut watched.copies), &mut watched.outcome);
    watched.outcome = judge::judge(spec, &viewing, watched.outcome);
    let digests = state.digests(&spec.store)?;
    let version = (viewing.version(spec, digests), Shelf::of(digests.layout()));
    Ok(Some((draft, watched, Some(version))))
}

/// Waits for any attempt of the run that a deleted store has left behind, which stops by itself.
/// `None` if this attempt is asked to stop first.
fn lock_run(
    spec: &AttemptSpec,
    draft: &Draft,
    state: &mut SupervisorState,
) -> Result<Option<RunLock>> {
    const PAUSE: Duration = Duration::from_millis(50);
    const TRIES_BEFORE_TELLING: u32 = 20;
    let mut tries = 0;
    while spec.folder.requested_stop().is_none() && !state.is_dismissed && !draft.is_deleted() {
        if let Some(lock) = RunLock::try_take(&spec.run_dir) {
            return Ok(Some(lock));
        }
        tries += 1;
        if tries == TRIES_BEFORE_TELLING {
            _ = fs::write(
                spec.folder.log(0),
                "stoker: waiting for an earlier attempt of this run to stop\n",
            );
        }
        state.is_dismissed |= state.signals.wait(&[], PAUSE)?.contains(&SIGTERM);
    }
    Ok(None)
}

/// Runs some ranks of an attempt that another supervisor has won, and will write the outcome of.
pub fn run_share(spec: &AttemptSpec, ranks: Range<u32>, state: &mut SupervisorState) -> Result<()> {
    let logs = open_logs(spec, ranks.clone()).at(spec.folder.path())?;
    let ending =
        Watch::run(spec, &spec.folder, &Role::Node(ranks), logs, None, state, &mut || true)?
            .outcome;
    // With no word from here, the leader would take the attempt for a success.
    if ending.verdict != Verdict::Succeeded && spec.folder.first_ending().is_none() {
        Err(io::Error::other("this node cannot write there")).at(spec.folder.path())?;
    }
    Ok(())
}

/// A finished run must not be lost to a full disk or a file server that is away.
fn publish(
    draft: &Draft,
    mut outcome: Outcome,
    version: Option<Unkept>,
    spec: &AttemptSpec,
    state: &mut SupervisorState,
) -> Result<()> {
    let mut pause = Duration::from_millis(25);
    let mut write = || {
        if let Some((version, shelf)) = &version {
            let with_reserve =
                |error| match Layout::at(&spec.store).is_ok_and(|own| own.release_reserve()) {
                    true => shelf.keep(version),
                    false => Err(error),
                };
            outcome.version = Some(shelf.keep(version).or_else(with_reserve)?.into());
        }
        draft.publish(&outcome)
    };
    while let Err(source) = write() {
        pause = (pause * 2).min(LOOK_INTERVAL);
        let is_told_to_end = state.signals.wait(&[], pause)?.contains(&SIGTERM);
        if is_told_to_end || source.kind() == io::ErrorKind::NotFound {
            return Err(IoError::File { path: spec.folder.path().to_owned(), source }.into());
        }
    }
    Ok(())
}
