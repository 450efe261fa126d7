//! Doing what a worker's launcher has decided.

use std::time::{Duration, Instant};

use stoker_backend::{Backend, Executor, Result};
use stoker_host::now_ms;
use stoker_launcher::{Action, Command, Event, Report};
use stoker_model::{
    Account, AttemptEnd, Cause, Code, Placement, RunEvent, RunKey, SlurmJob, StartedAttempt, State,
    Status, StoredRun, Verdict, Wait,
};

use super::{Notice, OwnAttempt, Worker, say};
use crate::task::TaskSpec;
use crate::{account, output};

/// A file server that is away comes back, so an error in starting a run counts only after this long.
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);

impl Worker {
    /// Handles events until none is left. Tells whether they led to any action.
    pub(super) fn handle_events(&mut self) -> Result<bool> {
        let mut has_acted = false;
        while let Some(event) = self.events.pop_front() {
            for action in self.launcher.handle(event) {
                has_acted = true;
                self.act(action)?;
            }
        }
        Ok(has_acted)
    }

    fn act(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Backend(_, Command::Offer { position, run }) => self.node.offer(position, run),
            Action::Backend(_, Command::Retract(run)) => self.node.retract(run),
            Action::Backend(launch, Command::Dispatch { most }) => {
                let updates = self.node.place_offered(most)?;
                self.events
                    .extend(updates.into_iter().map(|update| Event::Backend(launch, update)));
            }
            Action::Executor(_, command) => self.node.execute(command)?,
            Action::Identify(key, run) => match self.provenance.code(&run) {
                Ok(code) => self.events.push_back(Event::Identified(key, code.into())),
                Err(error) => self.fail_to_start(key as u32, &error.to_string()),
            },
            Action::Begin { run, placement, code, .. } => {
                match self.begin(run as u32, *placement, *code) {
                    Ok(status) => {
                        // The status first, so that a run which another worker has won is not offered again.
                        self.tell_status(run as u32);
                        self.events.push_back(Event::Began(run, status));
                    }
                    Err(error) => self.fail_to_start(run as u32, &error.to_string()),
                }
            }
            Action::RecordUsage { run, number, usage } => {
                let own = self
                    .running
                    .get_mut(&(run as u32))
                    .expect("only its own attempts are measured");
                _ = self.layout.attempt(own.run.id, number).keep_usage(&usage);
                own.usage = Some(*usage);
            }
            Action::Record(run, end) => self.record(run as u32, *end),
            Action::RecordWaits(_, waits) => {
                self.obstacle = waits.values().next().map(Wait::to_string)
            }
            // The runs of a dead worker matter only to a worker that has nothing else to start.
            Action::Survey if self.has_waiting_runs() => {}
            Action::Survey => self.peers.check_soon(self.board.elsewhere()),
            Action::Report(Report::Note(text)) => say(format_args!("stoker: {text}")),
            Action::Report(Report::Warning(problem)) => {
                say(format_args!("stoker: {}", problem.message))
            }
            Action::Report(_) => {}
            other => unreachable!("only a launcher with a database decides to {other}"),
        }
        Ok(())
    }

    fn fail_to_start(&mut self, index: u32, error: &str) {
        let since = *self.failing.entry(index).or_insert_with(Instant::now);
        if let Some(spec) = self.board.get(index).filter(|_| since.elapsed() > LONGEST_OUTAGE) {
            self.refuse(index, spec.status.next(), error);
            self.tell_status(index);
        }
        self.is_backing_off = true;
        self.events.push_back(Event::Began(index.into(), None));
    }

    /// The run's status with its new attempt, if this worker has won that.
    fn begin(&mut self, index: u32, placement: Placement, code: Code) -> Result<Option<Status>> {
        self.board.read_one(index)?;
        let spec = self.board.get(index).filter(|spec| spec.status.state() == State::Queued);
        let Some(TaskSpec { run, mut status, .. }) = spec.cloned() else { return Ok(None) };
        // No worker would do better than a fresh one, so a fresh one tries even what seems too long.
        let is_fresh = self.clock.is_fresh() || !self.has_started_one;
        if !is_fresh && !self.has_time_for(index) {
            let waiting = self.node.waiting().map(|key| key as u32);
            for short in
                Vec::from_iter(waiting.filter(|&other| !self.has_time_for(other)).chain([index]))
            {
                self.deferred.insert(short);
                self.events.push_back(self.queue.drop_run(short.into()));
            }
            return Ok(None);
        }
        let job = Some(SlurmJob { index, ..self.job.clone() }.into());
        let attempt = StartedAttempt::new(Placement { job, ..placement }, &code, now_ms());
        status.update(RunEvent::Began(attempt));
        self.write_heading();
        let (key, number) = (RunKey::from(index), status.latest());
        let stored = StoredRun { key, run: run.clone(), status };
        let has_won = self.node.claim(&stored, code)?;
        self.queue.mark_taken(key, number);
        self.failing.remove(&index);
        if has_won {
            self.has_started_one = true;
            let has_whole_worker = self.clock.is_fresh() && run.recipe.resume.is_empty();
            self.running.insert(
                index,
                OwnAttempt { run, number, has_whole_worker, usage: None, unwritten: None },
            );
        }
        Ok(has_won.then_some(stored.status))
    }

    fn has_time_for(&self, index: u32) -> bool {
        self.board.get(index).is_some_and(|TaskSpec { run, status, .. }| {
            self.clock.is_enough_for(run, status, || self.node.duration(run))
        })
    }

    fn record(
        &mut self,
        index: u32,
        AttemptEnd { outcome, mut circumstances, allowed_retries, .. }: AttemptEnd,
    ) {
        let has_succeeded = outcome.verdict == Verdict::Succeeded;
        // Slurm writes its cause before it sends any signal, so a run can end before the worker hears.
        let said = (!has_succeeded).then(|| output::cause(&self.folder, &self.job, 0)).flatten();
        let cause = said.or(self.notice.as_ref().map(|notice| notice.cause));
        let own = self.running.get_mut(&index).expect("only its own attempts end");
        circumstances.had_whole_worker = own.has_whole_worker;
        // A next attempt that is there already has been voided, or begun because this one was closed.
        circumstances.superseded = false;
        let (usage, retries) = (own.usage.take(), Some(allowed_retries));
        let account = account::blame(Account { outcome, circumstances, usage, retries }, cause);
        if let Some(usage) = account.usage.clone() {
            _ = self.sizes.tell(&[(own.run.clone(), usage, account.outcome.clone())]);
        }
        own.unwritten = Some(account);
        self.busy_at = Instant::now();
        self.write_accounts();
        // The run's children may have become ready.
        if !self.has_waiting_runs() {
            self.next_look = Instant::now();
        }
    }

    /// An account that the file system does not take is tried again at the next look.
    pub(super) fn write_accounts(&mut self) {
        let mut is_given_up = false;
        let is_recorded = |_: &u32, OwnAttempt { run, number, unwritten, .. }: &mut OwnAttempt| {
            let folder = self.layout.attempt(run.id, *number);
            let Some(account) = unwritten else { return false };
            let written = folder.give_account(account);
            // `cancel --force` gives up on one attempt, and anybody else on the whole worker.
            let is_forced = |own: Account| own.outcome.verdict == Verdict::Slurm(Cause::Cancelled);
            is_given_up |= matches!(written, Ok(false))
                && !folder.account().ok().flatten().is_some_and(is_forced);
            written.is_ok() || !folder.path().exists()
        };
        for (index, _) in Vec::from_iter(self.running.extract_if(.., is_recorded)) {
            _ = self.board.read_one(index);
            self.tell_status(index);
            self.events.push_back(Event::Recorded(index.into()));
        }
        if is_given_up {
            let stop_at = Some(Instant::now());
            self.notice = Some(Notice { cause: Cause::NodeFailure, stop_at, is_final: true });
        }
    }
}
