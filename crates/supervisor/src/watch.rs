//! An attempt's processes, from their start until none is left.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, getppid};
use signal_hook::consts::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
use stoker_host::{IoError, is_host_limit};
use stoker_model::{Cause, Outcome, Stop, Symptom, Verdict};
use stoker_store::{AttemptFolder, Layout};
use stoker_view::{Attempt, Library};

use crate::copies::Copies;
use crate::log::Pipes;
use crate::spec::AttemptSpec;
use crate::state::SupervisorState;
use crate::terminal::Terminal;
use crate::tree::ProcessTree;

/// A `cancel` on another host cannot signal, so its request is also looked for this often.
pub const LOOK_INTERVAL: Duration = Duration::from_secs(5);
/// In a job, every request comes that way.
const JOB_LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a deleted booking or folder is noticed.
const UPKEEP_INTERVAL: Duration = Duration::from_millis(500);
/// The longest from the first sign that Slurm is ending a job until all of it has had TERM.
/// A TERM of our own within it could be a second one, which makes many runs quit unsaved.
pub const SIGNAL_SPREAD: Duration = Duration::from_secs(2);
/// What the nodes get beyond their grace, before their leader kills `srun`.
const NODES_DELAY: Duration = Duration::from_secs(10);

/// The kernel flushes within this time by itself.
const WORTH_SYNCING: Duration = Duration::from_secs(30);

/// What a supervisor is to its attempt.
#[derive(PartialEq)]
pub enum Role {
    Local,
    /// As on one machine, but under this worker of a Slurm pool, which it does not outlive.
    Packed(Pid),
    /// All of a Slurm job on one node.
    Batch,
    /// It starts no rank but this `srun`, which starts a supervisor on each node.
    Leader(Vec<String>),
    /// One of those, with its ranks.
    Node(Range<u32>),
}

impl Role {
    /// Then CONT and TERM can be stoker's own, and not only Slurm's.
    fn has_launcher(&self) -> bool {
        matches!(self, Self::Local | Self::Packed(_))
    }
}

/// How an attempt's processes have ended.
pub struct Watched {
    pub outcome: Outcome,
    /// The disk refused some output for a while.
    pub was_full: bool,
    pub copies: Copies,
}

pub struct Watch<'a> {
    spec: &'a AttemptSpec,
    /// The attempt's folder, wherever the store is moved to.
    folder: &'a AttemptFolder,
    role: &'a Role,
    pipes: Pipes,
    tree: ProcessTree,
    began: Instant,
    /// The first reason for the attempt to end. What follows from it does not count.
    ending: Option<Outcome>,
    /// Ctrl-C was pressed on the run's terminal. The run decides what that means, as pdb must.
    was_interrupted: bool,
    /// Until then Slurm's TERM may be on its way, and the supervisor's own would be a second one.
    hold_term_until: Instant,
}

impl<'a> Watch<'a> {
    /// Starts the ranks whose logs are given, and returns how they ended. `may_go_on` is asked
    /// often meanwhile.
    pub fn run(
        spec: &'a AttemptSpec,
        folder: &'a AttemptFolder,
        role: &'a Role,
        logs: Vec<(u32, File)>,
        mut terminal: Option<Terminal>,
        state: &mut SupervisorState,
        may_go_on: &mut dyn FnMut() -> bool,
    ) -> Result<Watched, IoError> {
        let tree = ProcessTree::new(spec.can_resume);
        let began = Instant::now();
        let mut watch = Self {
            spec,
            folder,
            role,
            pipes: Pipes::default(),
            tree,
            began,
            ending: None,
            was_interrupted: false,
            hold_term_until: began,
        };
        let library = spec.view.check().and_then(|()| Library::install(&spec.store));
        let copies = Copies::make(spec);
        match (role, &library, &copies) {
            (_, Err(error), _) => watch.fail_to_start(format!("its view: {error}"), error),
            (.., Err(error)) => {
                watch.fail_to_start(format!("with its sources: {error}"), error.cause())
            }
            (Role::Leader(srun), ..) => watch.start_nodes(srun),
            (_, Ok(library), Ok(copies)) => {
                let (events, journal) = (spec.folder.events(), spec.folder.journal());
                let (unmasked, edited) = (copies.unmasked(), &copies.edited);
                watch.start(
                    logs,
                    terminal.as_mut(),
                    &Attempt { library, events: &events, journal: &journal, unmasked, edited },
                )
            }
        }
        watch.until_gone(state, may_go_on)?;
        let took_ms = Some(began.elapsed().as_millis() as u64);
        let was_full = watch.finish_logs(terminal);
        let first = watch.is_shared().then(|| folder.first_ending()).flatten();
        let outcome = first.or(watch.ending).unwrap_or_else(|| Outcome::bare(Verdict::Succeeded));
        Ok(Watched {
            outcome: Outcome { took_ms, ..outcome },
            was_full,
            copies: copies.unwrap_or_default(),
        })
    }

    /// An attempt whose output is not whole has no result. Tells whether the disk refused any.
    fn finish_logs(&mut self, terminal: Option<Terminal>) -> bool {
        let logs = std::mem::take(&mut self.pipes).into_logs();
        // A finished run is worth more than the room that the store keeps for `clean`.
        let make_room = || Layout::at(&self.spec.store).is_ok_and(|store| store.release_reserve());
        let (mut was_full, mut failure) = (false, None);
        for log in logs.chain(terminal.into_iter().flat_map(Terminal::into_logs)) {
            was_full |= log.has_met_error();
            failure = failure.or(log.finish(self.began.elapsed() > WORTH_SYNCING, make_room).err());
        }
        if let Some(error) =
            failure.filter(|_| self.ending.as_ref().is_none_or(|own| own.verdict.is_finish()))
        {
            self.ending = None;
            self.end(
                Outcome::bare(Verdict::Unwritten(format!("all its output: {error}"))),
                Duration::ZERO,
            );
        }
        was_full
    }

    fn is_shared(&self) -> bool {
        matches!(self.role, Role::Leader(_) | Role::Node(_))
    }

    /// The spec goes through `srun`'s input, since it may hold values that must not reach a disk.
    fn start_nodes(&mut self, srun: &[String]) {
        let started = Command::new(&srun[0]).args(&srun[1..]).stdin(Stdio::piped()).spawn();
        match started {
            Ok(mut child) => {
                self.tree.add_rank(child.id(), 0);
                // If this fails, so does `srun`.
                _ = child
                    .stdin
                    .take()
                    .map(|input| serde_json::to_writer(io::BufWriter::new(input), self.spec));
            }
            Err(error) => self.end(
                Outcome::bare(Verdict::NotStarted(format!("`srun`: {error}"))),
                self.spec.grace,
            ),
        }
    }

    fn start(
        &mut self,
        logs: Vec<(u32, File)>,
        mut terminal: Option<&mut Terminal>,
        attempt: &Attempt,
    ) {
        for (rank, log) in logs {
            let process = &self.spec.ranks[rank as usize];
            let mut command = self.spec.view.command(attempt, &process.argv[0], &process.env);
            command.args(&process.argv[1..]);
            for name in self
                .spec
                .unset
                .iter()
                .filter(|name| process.env.iter().all(|(own, _)| own != *name))
            {
                command.env_remove(name);
            }
            let connected = match &mut terminal {
                Some(terminal) => terminal.connect(&mut command, log),
                // A group of its own, so that a script's `kill 0` does not reach the supervisor.
                None => self.pipes.add(log).and_then(|pipe| {
                    command
                        .stdin(Stdio::null())
                        .stdout(pipe.try_clone()?)
                        .stderr(pipe)
                        .process_group(0);
                    Ok(())
                }),
            };
            match connected.and_then(|()| command.current_dir(&self.spec.cwd).spawn()) {
                Ok(child) => self.tree.add_rank(child.id(), rank),
                Err(error) => {
                    let cause =
                        format!("`{}` in {}: {error}", process.argv[0], self.spec.cwd.display());
                    return self.fail_to_start(cause, &error);
                }
            }
        }
    }

    fn fail_to_start(&mut self, cause: String, error: &io::Error) {
        let symptom = is_host_limit(error).then_some(Symptom::HostLimit);
        self.end(Outcome { symptom, ..Outcome::bare(Verdict::NotStarted(cause)) }, self.spec.grace);
    }

    fn until_gone(
        &mut self,
        state: &mut SupervisorState,
        may_go_on: &mut dyn FnMut() -> bool,
    ) -> Result<(), IoError> {
        let mut deadline = self.spec.timeout.map(|timeout| self.began + timeout);
        let interval = if *self.role == Role::Local { LOOK_INTERVAL } else { JOB_LOOK_INTERVAL };
        let mut next_look = self.began + interval;
        let mut was_continued = false;
        let mut is_gone = !self.tree.has_ranks();
        while !is_gone {
            let timers = [
                Some(next_look.min(Instant::now() + UPKEEP_INTERVAL)),
                deadline.filter(|_| self.ending.is_none()),
                self.tree.next_signal(),
            ];
            let wake = timers.into_iter().flatten().min().unwrap_or(next_look);
            let mut signals = self.pipes.copy_until(wake, &mut state.signals)?;
            let mut exits = Vec::new();
            // A signal that came just before an exit must be known by the time that the exit is judged.
            loop {
                let (new, has_children) = self.tree.reap();
                exits.extend(new);
                is_gone = !has_children;
                let late = state.signals.wait(&[], Duration::ZERO)?;
                signals.extend(&late);
                if !late.contains(&SIGCHLD) {
                    break;
                }
            }
            // Signals first: at shutdown the ranks get TERM too, and may well exit with 0.
            self.was_interrupted |= state.on_terminal && signals.contains(&SIGINT);
            if signals.iter().any(|&signal| {
                matches!(signal, SIGTERM | SIGHUP) || signal == SIGINT && !state.on_terminal
            }) {
                self.dismiss(state);
            }
            for (warning, cause) in [(SIGUSR1, Cause::TimeLimit), (SIGUSR2, Cause::Preempted)] {
                if signals.contains(&warning) {
                    // A preemption with no grace brings either, just before its TERM.
                    self.hold_term();
                    self.end(Outcome::bare(Verdict::Slurm(cause)), self.spec.grace);
                }
            }
            if signals.contains(&SIGCONT) && self.may_be_slurms_cont() {
                was_continued = true;
                self.hold_term();
            }
            exits.into_iter().for_each(|(rank, status)| self.rank_exited(rank, status));
            let now = Instant::now();
            if signals.contains(&SIGCONT) || now >= next_look {
                next_look = now + interval;
                self.folder.requested_stop().into_iter().for_each(|stop| self.stop(stop));
                if matches!(self.role, Role::Node(_)) {
                    self.follow_other_nodes();
                }
            }
            // The job has ended with its worker, so another may take the run at any moment.
            if matches!(*self.role, Role::Packed(worker) if getppid() != Some(worker)) {
                self.end(Outcome::bare(Verdict::Lost), Duration::ZERO);
            }
            if !is_gone && !may_go_on() {
                self.stop(Stop::Gently(None));
            }
            if !is_gone && let Some(timeout) = self.folder.requested_timeout() {
                deadline = Some(self.began + timeout);
            }
            if self.ending.is_none() && deadline.is_some_and(|deadline| now >= deadline) {
                self.end(Outcome::bare(Verdict::TimedOut), self.spec.grace);
            }
            self.tree.signal_if_due();
        }
        if was_continued {
            self.await_dismissal(state)?;
        }
        Ok(())
    }

    /// A launcher can be inside an allocation too. Its own CONT comes after a request in the folder.
    fn may_be_slurms_cont(&self) -> bool {
        !self.role.has_launcher()
            || std::env::var_os("SLURM_JOB_ID").is_some() && self.folder.requested_stop().is_none()
    }

    fn hold_term(&mut self) {
        self.hold_term_until = Instant::now() + SIGNAL_SPREAD;
    }

    fn follow_other_nodes(&mut self) {
        let Some(first) = self.folder.first_ending() else { return };
        // Slurm may only have reached that node first. After its warning, time is short.
        if first.verdict != Verdict::Slurm(Cause::TimeLimit) {
            self.hold_term();
        }
        self.stop(Stop::Gently(None));
    }

    /// Slurm sends CONT to all and then TERM to all. A rank may have saved and exited with 0 before
    /// the supervisor's turn has come, and that is no success.
    fn await_dismissal(&mut self, state: &mut SupervisorState) -> Result<(), IoError> {
        let until = Instant::now() + SIGNAL_SPREAD;
        while !state.is_dismissed
            && let Some(left) = until.checked_duration_since(Instant::now())
        {
            if state.signals.wait(&[], left)?.contains(&SIGTERM) {
                self.ending = None;
                self.dismiss(state);
            }
        }
        Ok(())
    }

    fn dismiss(&mut self, state: &mut SupervisorState) {
        state.is_dismissed = true;
        if !self.role.has_launcher() || Instant::now() < self.hold_term_until {
            // Slurm has sent every process its TERM, so what has only just ended did so for that.
            if self.tree.is_term_pending() {
                self.ending = None;
            }
            self.tree.kill_after(self.spec.grace);
        }
        self.stop(Stop::Gently(None));
    }

    fn rank_exited(&mut self, rank: u32, status: ExitStatus) {
        let verdict = match status.signal() {
            _ if status.success() && self.tree.has_ranks() => return,
            _ if status.success() => Verdict::Succeeded,
            _ if self.was_interrupted => Verdict::Stopped,
            _ if matches!(self.role, Role::Leader(_)) => {
                let cause = format!("its ranks, or keep them: `srun` ended with {status}");
                return self.end(Outcome::bare(Verdict::NotStarted(cause)), self.spec.grace);
            }
            Some(signal) => Verdict::Killed(signal),
            None => Verdict::Exited,
        };
        let exit_code = status.code().or(status.signal().map(|signal| 128 + signal));
        let rank = Some(rank).filter(|_| self.spec.has_ranks && !status.success());
        self.end(Outcome { exit_code, rank, ..Outcome::bare(verdict) }, self.spec.grace);
    }

    fn stop(&mut self, stop: Stop) {
        let grace = match stop {
            Stop::Gently(grace) => grace.unwrap_or(self.spec.grace),
            Stop::Now => Duration::ZERO,
        };
        self.end(Outcome::bare(self.folder.early_end().unwrap_or(Verdict::Stopped)), grace);
    }

    fn end(&mut self, outcome: Outcome, grace: Duration) {
        if self.ending.is_none() && self.is_shared() && outcome.verdict != Verdict::Succeeded {
            self.folder.offer_ending(&outcome);
        }
        self.ending.get_or_insert(outcome);
        match self.role {
            // `srun` would answer TERM by killing the ranks. The nodes see the ending instead.
            Role::Leader(_) => self.tree.kill_after(grace + NODES_DELAY),
            _ => self.tree.terminate(self.hold_term_until, grace),
        }
    }
}
