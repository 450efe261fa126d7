//! One attempt, from winning it to writing its outcome.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM};
use stoker_gpu::Ledger;
use stoker_store::{Draft, Outcome, Started, Stop, StoreError, Verdict, now_ms};

use super::job::Job;
use super::terminal::Terminal;
use super::tree::Tree;
use super::{Post, judge};
use crate::Result;

/// A `cancel` on another host cannot signal, so its request is also looked for this often.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);

pub fn run(job: &Job, mut descriptors: Vec<OwnedFd>, post: &mut Post) -> Result<()> {
    let terminal = post.on_terminal.then(|| descriptors.pop()).flatten().map(Terminal::new);
    let finished = carry_out(job, terminal, post);
    // Before the outcome, so that whoever sees that finds the cards free.
    if let Some((ledger, name)) = &job.booking {
        Ledger::at(ledger).release(name);
    }
    drop(descriptors);
    let Some((draft, outcome)) = finished? else { return Ok(()) };
    publish(&draft, &outcome, job, post)?;
    // After the outcome, since a long log takes time, and now, since later runs may overwrite its
    // files. If this fails, whoever wants the numbers reads them then.
    if let Some(sources) = &job.metrics {
        _ = job.folder.keep_harvest(&stoker_metrics::harvest(sources));
    }
    Ok(())
}

/// `None` if the attempt was voided, or is another supervisor's.
fn carry_out(
    job: &Job,
    mut terminal: Option<Terminal>,
    post: &mut Post,
) -> Result<Option<(Draft, Outcome)>> {
    let started = Started {
        supervisor: post.identity.clone(),
        token: post.token.clone(),
        began_ms: now_ms(),
        cwd: job.cwd.clone(),
        argv: job.recorded_argv.clone(),
    };
    if !job.folder.begin(&started)? {
        return Ok(None);
    }
    let draft = job.folder.draft_outcome()?;
    // `cancel` writes its request and then reads `started`, so one of us sees the other.
    if job.folder.requested_stop().is_some() {
        return Ok(Some((draft, Outcome::bare(Verdict::Void))));
    }
    let logs = match prepare(job) {
        Ok(logs) => logs,
        // Every other run would fail on a full disk too, so that stops the launcher.
        Err(source)
            if matches!(
                source.kind(),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
            ) =>
        {
            return Err(StoreError::File { path: job.run_dir.clone(), source }.into());
        }
        Err(error) => {
            let cause = format!("with the folder {}: {error}", job.run_dir.display());
            return Ok(Some((draft, Outcome::bare(Verdict::NotStarted(cause)))));
        }
    };
    let mut watch = Watch {
        job,
        tree: Tree::default(),
        began: Instant::now(),
        ending: None,
        was_interrupted: false,
    };
    watch.start(logs, terminal.as_mut());
    watch.until_gone(post)?;
    terminal.into_iter().for_each(Terminal::finish);
    let took_ms = Some(watch.began.elapsed().as_millis() as u64);
    let outcome =
        judge::judge(job, watch.ending.unwrap_or_else(|| Outcome::bare(Verdict::Succeeded)));
    Ok(Some((draft, Outcome { took_ms, ended_ms: now_ms(), ..outcome })))
}

/// Makes the run's folder and each rank's files, and returns their logs.
fn prepare(job: &Job) -> io::Result<Vec<File>> {
    if let Some((replaced, mark)) = job.replace.as_ref().filter(|(_, mark)| !mark.exists()) {
        for path in [replaced, mark] {
            path.parent().map(fs::create_dir_all).transpose()?;
        }
        if job.run_dir.is_symlink() || job.run_dir.exists() {
            fs::rename(&job.run_dir, replaced)?;
        }
        File::create(mark)?;
    }
    fs::create_dir_all(&job.run_dir)?;
    let files = (0..).zip(&job.processes).map(|(rank, process)| {
        process.files.iter().try_for_each(|(path, content)| fs::write(path, content))?;
        File::options().append(true).create(true).open(job.folder.log(rank))
    });
    files.collect()
}

/// A finished run must not be lost to a full disk or a file server that is away.
fn publish(draft: &Draft, outcome: &Outcome, job: &Job, post: &mut Post) -> Result<()> {
    while let Err(source) = draft.publish(outcome) {
        let is_told_to_end = post.signals.wait(&[], LOOK_INTERVAL)?.signals.contains(&SIGTERM);
        if is_told_to_end || source.kind() == io::ErrorKind::NotFound {
            return Err(StoreError::File { path: job.folder.path().to_owned(), source }.into());
        }
    }
    Ok(())
}

struct Watch<'a> {
    job: &'a Job,
    tree: Tree,
    began: Instant,
    /// The first reason for the attempt to end. What follows from it does not count.
    ending: Option<Outcome>,
    /// Ctrl-C was pressed on the run's terminal. The run decides what that means, as pdb must.
    was_interrupted: bool,
}

impl Watch<'_> {
    fn start(&mut self, logs: Vec<File>, mut terminal: Option<&mut Terminal>) {
        for (rank, (process, log)) in (0..).zip(self.job.processes.iter().zip(logs)) {
            let mut command = Command::new(&process.argv[0]);
            command
                .args(&process.argv[1..])
                .envs(process.env.iter().map(|(name, value)| (name, value)));
            let connected = match &mut terminal {
                Some(terminal) => terminal.connect(&mut command, log),
                // A group of its own, so that a script's `kill 0` does not reach the supervisor.
                None => log.try_clone().map(|copy| {
                    command.stdin(Stdio::null()).stdout(copy).stderr(log).process_group(0);
                }),
            };
            match connected.and_then(|()| command.current_dir(&self.job.cwd).spawn()) {
                Ok(child) => self.tree.add_rank(child.id(), rank),
                Err(error) => {
                    let cause =
                        format!("`{}` in {}: {error}", process.argv[0], self.job.cwd.display());
                    return self.end(Outcome::bare(Verdict::NotStarted(cause)), self.job.grace);
                }
            }
        }
    }

    fn until_gone(&mut self, post: &mut Post) -> io::Result<()> {
        let deadline = self.job.timeout.map(|timeout| self.began + timeout);
        let mut next_look = self.began + LOOK_INTERVAL;
        let mut is_gone = !self.tree.has_ranks();
        while !is_gone {
            let timers = [
                Some(next_look),
                deadline.filter(|_| self.ending.is_none()),
                self.tree.next_kill(),
            ];
            let wake = timers.into_iter().flatten().min().unwrap_or(next_look);
            let signals =
                post.signals.wait(&[], wake.saturating_duration_since(Instant::now()))?.signals;
            // Signals first: at shutdown the ranks get TERM too, and may well exit with 0.
            self.was_interrupted |= post.on_terminal && signals.contains(&SIGINT);
            if signals.iter().any(|&signal| {
                matches!(signal, SIGTERM | SIGHUP) || signal == SIGINT && !post.on_terminal
            }) {
                post.is_dismissed = true;
                self.stop(Stop::Gently(None));
            }
            let (exits, has_children) = self.tree.reap();
            exits.into_iter().for_each(|(rank, status)| self.rank_exited(rank, status));
            is_gone = !has_children;
            let now = Instant::now();
            if signals.contains(&SIGCONT) || now >= next_look {
                next_look = now + LOOK_INTERVAL;
                self.job.folder.requested_stop().into_iter().for_each(|stop| self.stop(stop));
            }
            if self.ending.is_none() && deadline.is_some_and(|deadline| now >= deadline) {
                self.end(Outcome::bare(Verdict::TimedOut), self.job.grace);
            }
            self.tree.kill_if_due();
        }
        Ok(())
    }

    fn rank_exited(&mut self, rank: u32, status: ExitStatus) {
        let verdict = match status.signal() {
            _ if status.success() && self.tree.has_ranks() => return,
            _ if status.success() => Verdict::Succeeded,
            _ if self.was_interrupted => Verdict::Stopped,
            Some(signal) => Verdict::Killed(signal),
            None => Verdict::Exited,
        };
        let exit_code = status.code().or(status.signal().map(|signal| 128 + signal));
        let rank = Some(rank).filter(|_| self.job.has_ranks && !status.success());
        self.end(Outcome { exit_code, rank, ..Outcome::bare(verdict) }, self.job.grace);
    }

    fn stop(&mut self, stop: Stop) {
        let grace = match stop {
            Stop::Gently(grace) => grace.unwrap_or(self.job.grace),
            Stop::Now => Duration::ZERO,
        };
        self.end(Outcome::bare(Verdict::Stopped), grace);
    }

    fn end(&mut self, outcome: Outcome, grace: Duration) {
        self.ending.get_or_insert(outcome);
        self.tree.terminate(grace);
    }
}
