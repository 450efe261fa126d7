//! Slurm as a back end. Its jobs begin their own attempts, so a launcher only has to hand runs over.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stoker_backend::{
    Backend, Background, Cluster, Error, Program, Result, Wakeups, check_programs,
};
use stoker_launcher::Update;
use stoker_model::{LaunchKey, Options, Problem, Recipe, Run, RunKey, State, StoredRun, Waits};
use stoker_store::{Layout, Store};

use crate::commands::SCANCEL_TIMEOUT;
use crate::script::job_gpus;
use crate::submitter::{Submitted, Submitter};
use crate::tracker::follow_folders;

/// A large cluster would start a whole search at once, before any run had told anything.
const SEARCH_SLOTS: usize = 8;
/// How often a launcher sees whether its pools lack workers.
const WORKER_CHECK_INTERVAL: Duration = Duration::from_secs(2);

const LAST_SBATCH_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct SlurmBackend {
    options: Options,
    layout: Layout,
    /// The runs that Slurm does not have yet, each with its position and its experiment.
    offered: HashMap<RunKey, (usize, Arc<str>)>,
    /// The background thread has the submitter while it calls sbatch.
    submitter: Option<Submitter>,
    thread: Option<Background<(Submitter, Result<Submitted>)>>,
    /// When to try again to submit what is offered.
    next_try: Option<Instant>,

    /// Some of its runs are for workers.
    has_pools: bool,
}

impl SlurmBackend {
    pub fn new(options: &Options, layout: &Layout) -> Self {
        let submitter = Some(Submitter::new(options.clone()));
        Self { options: options.clone(), layout: layout.clone(), submitter, ..Self::default() }
    }

    fn conclude(&mut self, submitter: Submitter, submitted: Submitted) -> Vec<Update> {
        let mut waits = Waits::new();
        if let Some((until, wait)) = submitter.pause() {
            self.next_try = Some(*until);
            waits.extend(
                self.offered.values().map(|(_, experiment)| (experiment.clone(), wait.clone())),
            );
        } else if submitted.has_more {
            self.next_try = Some(Instant::now());
        }
        if self.has_pools {
            self.next_try.get_or_insert(Instant::now() + WORKER_CHECK_INTERVAL);
        }
        self.submitter = Some(submitter);

        let mut updates: Vec<Update> = submitted.notes().map(Update::Note).collect();
        updates.extend(
            submitted.refusals.into_iter().map(|(problem, runs)| Update::Refused(problem, runs)),
        );
        updates.push(Update::Waiting(waits));
        updates
    }
}

impl Backend for SlurmBackend {
    fn admit(&mut self, runs: &[&Run]) -> Result<Vec<String>> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        self.has_pools |= runs.iter().any(|run| run.recipe.slurm.workers.is_some());
        let sbatch = Program { words: vec!["sbatch".into()], cwd: "/".into(), path: None };
        let hint = "submit from one of the cluster's login nodes";
        sbatch.check().map_err(|problem| Problem::new(problem.message, hint))?;
        if self.layout.runs_dir().contains(|c: char| c == '\\' || c.is_control()) {
            let message = "Slurm cannot write to a path with a backslash or a control character";
            return Err(Problem::new(message, "set STOKER_DIR to another folder").into());
        }
        // `setup` may change where programs are found.
        check_programs(
            runs.iter().copied().filter(|run| run.recipe.slurm.setup.is_empty()),
            &self.layout,
        )?;
        Ok(Vec::new())
    }

    fn slots_for_search(&mut self, recipe: &Recipe) -> Result<usize> {
        // Workers are paid for whether they have runs or not, and two can share each GPU.
        let gpus =
            recipe.slurm.workers.unwrap_or(0) as usize * job_gpus(recipe, &self.options) as usize;
        let room = 2 * gpus / recipe.gpu_count(true).max(1) as usize;
        Ok(self.options.jobs.unwrap_or(SEARCH_SLOTS.max(room)))
    }

    fn offer(&mut self, position: usize, stored: StoredRun) {
        self.offered.insert(stored.key, (position, stored.run.experiment.clone()));
    }

    fn retract(&mut self, run: RunKey) {
        self.offered.remove(&run);
    }

    fn poll(&mut self, _store: &Store) -> Result<Vec<Update>> {
        let mut updates = Vec::new();
        for (submitter, submitted) in
            self.thread.as_mut().map(Background::finished).unwrap_or_default()
        {
            updates.extend(self.conclude(submitter, submitted?));
        }
        if self.submitter.is_some()
            && self.next_try.take_if(|time| *time <= Instant::now()).is_some()
        {
            updates.push(Update::Ready);
        }
        Ok(updates)
    }

    fn wakeups(&self) -> Wakeups<'_> {
        Wakeups {
            descriptors: self.thread.iter().filter_map(Background::descriptor).collect(),
            deadline: self.next_try.filter(|_| self.submitter.is_some()),
        }
    }
}

impl Cluster for SlurmBackend {
    fn submit_first(
        &mut self,
        store: &Store,
        launch: LaunchKey,
        runs: &[StoredRun],
        note: &mut dyn FnMut(String),
    ) -> Result<()> {
        let keys: Vec<RunKey> = runs.iter().map(|stored| stored.key).collect();
        let mut is_under_way = runs
            .iter()
            .any(|own| own.status.task().is_some() || own.status.state() == State::Running);
        let mut submitter = Submitter::new(self.options.clone());
        loop {
            let mut submitted = submitter.submit(store, launch, &keys)?;
            submitted.notes().for_each(&mut *note);
            is_under_way |= !submitted.jobs.is_empty() || !submitted.workers.is_empty();
            match submitted.refusals.pop() {
                Some((problem, _)) if !is_under_way => return Err(problem.into()),
                _ if !submitted.has_more => return Ok(()),
                _ => {}
            }
        }
    }

    fn submit(&mut self, launch: LaunchKey) -> Result<Vec<Update>> {
        if self.offered.is_empty() && !self.has_pools {
            return Ok(vec![Update::Waiting(Waits::new())]);
        }
        let Some(mut submitter) = self.submitter.take() else {
            self.next_try = Some(Instant::now());
            return Ok(Vec::new());
        };
        let mut keys: Vec<RunKey> = self.offered.keys().copied().collect();
        keys.sort_by_key(|key| self.offered[key].0);
        let layout = self.layout.clone();
        let thread = match &mut self.thread {
            Some(thread) => thread,
            none => none.insert(Background::new()?),
        };
        thread.start(move || {
            // A connection serves one thread.
            let store = Store::reopen(&layout);
            let submitted = store
                .map_err(Error::from)
                .and_then(|store| submitter.submit(&store, launch, &keys));
            (submitter, submitted)
        });
        Ok(Vec::new())
    }

    fn leave(&mut self, store: &Store) -> Result<()> {
        // sbatch may be making a job that nobody needs any more. If it is slow, that job finds nothing to do.
        self.thread.as_mut().and_then(|thread| thread.wait(LAST_SBATCH_PATIENCE));
        self.has_pools.then(|| follow_folders(store, SCANCEL_TIMEOUT)).transpose().map(drop)
    }
}
