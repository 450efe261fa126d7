//! Real launchers as the workers of one pool. They share only folders, and may read those as they
//! were some time ago, as on NFS.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::convert::Infallible;

use stoker_launcher::{
    Action, AttemptCommand, Command, Event, Finished, Launcher, SharedQueue, Update, replay,
};
use stoker_model::{
    Account, Begun, Cause, Circumstances, Code, Evidence, Options, Outcome, Placement, RunEvent,
    RunKey, SlurmJob, Started, StartedAttempt, State, Status, Verdict,
};

use crate::host::started;
use crate::orders::{Seen, try_orders};
use crate::process::SLOTS;
use crate::sweep::Sweep;

const SWEEP: Sweep = Sweep::Search;
const TOKEN: &str = "pool";

#[derive(Clone, Copy, Debug, Hash)]
enum Step {
    Work(usize, usize),
    /// A worker reads the folders as they were this many writes ago.
    Look(usize, usize),
    Exit(RunKey, bool),
    /// Its node fails, and Slurm starts it again.
    Kill(usize),
    /// A worker learns from Slurm that a dead worker's attempts are over.
    Settle,
}

#[derive(Default)]
struct Pool {
    folders: BTreeMap<(RunKey, u32), Folder>,
    writes: usize,
    seen: Seen,
}

/// An attempt that some worker has won. Each file has the time at which it was written.
struct Folder {
    begun_at: usize,
    account: Option<(usize, Account)>,
    command: Process,
}

#[derive(Clone, Copy, PartialEq)]
enum Process {
    Running,
    Exited { has_succeeded: bool },
    Killed,
}

/// A folder as it was at some time.
struct View<'a>(Option<&'a Folder>, usize);

impl Evidence for View<'_> {
    type Error = Infallible;

    fn begun(&self) -> Result<Option<Begun>, Infallible> {
        let job = SlurmJob {
            id: String::new(),
            token: TOKEN.into(),
            index: 0,
            nodes: String::new(),
            worker_restarts: None,
        };
        let in_job =
            Some((Placement { job: Some(job.into()), ..Placement::default() }, Code::default()));
        Ok(self
            .0
            .filter(|own| own.begun_at <= self.1)
            .map(|_| Begun::By(Started { in_job, ..started() }.into())))
    }

    fn void(&self) -> Result<bool, Infallible> {
        unreachable!("a replay writes nothing")
    }

    fn outcome(&self) -> Result<Option<Outcome>, Infallible> {
        unreachable!("a replay reads accounts")
    }

    fn close(&self, _: &Outcome) -> Result<bool, Infallible> {
        unreachable!("a replay writes nothing")
    }
}

impl Pool {
    fn read(&self, run: RunKey, status: &mut Status, time: usize) {
        let account = |View(folder, time): &View, _: &Status| {
            let written = folder.and_then(|own| own.account.clone()).filter(|(at, _)| at <= time);
            Ok::<_, Infallible>(written.map(|(_, account)| account))
        };
        let view = |number| View(self.folders.get(&(run, number)), time);
        assert_eq!(replay(&SWEEP.run(run), status, TOKEN, view, account), Ok(true));
    }

    fn attempts(&mut self, run: RunKey) -> impl Iterator<Item = &mut Folder> {
        self.folders.range_mut((run, 0)..(run + 1, 0)).map(|(_, folder)| folder)
    }

    fn give_account(&mut self, attempt: (RunKey, u32), outcome: Outcome) {
        self.writes += 1;
        let account = Account {
            outcome,
            circumstances: Circumstances::default(),
            usage: None,
            retries: None,
        };
        self.folders.get_mut(&attempt).unwrap().account.get_or_insert((self.writes, account));
    }

    fn state(&self, run: RunKey) -> State {
        let mut status = Status::new(0, 0);
        self.read(run, &mut status, self.writes);
        status.state()
    }

    /// Call it before a new attempt of the run gets its folder.
    fn check_may_begin(&mut self, run: RunKey) {
        assert_eq!(self.state(run), State::Queued, "run {run} is doubled or repeated");
        assert!(
            self.attempts(run).all(|own| own.command != Process::Running),
            "run {run} has two live attempts"
        );
    }
}

struct Worker {
    launcher: Launcher,
    queue: SharedQueue,
    board: BTreeMap<RunKey, Status>,
    events: VecDeque<Event>,
    actions: VecDeque<Action>,
    offered: BTreeSet<RunKey>,
    placed: BTreeSet<RunKey>,
    running: BTreeMap<RunKey, u32>,
}

impl Worker {
    fn new() -> Self {
        let options = Options { keep_going: true, ..Options::default() };
        Self {
            launcher: Launcher::default(),
            queue: SharedQueue::default(),
            board: (1..=SWEEP.size()).map(|run| (run, Status::new(0, 0))).collect(),
            events: [Event::Opened { launch: SharedQueue::LAUNCH, options, owns_attempts: true }]
                .into(),
            actions: VecDeque::new(),
            offered: BTreeSet::new(),
            placed: BTreeSet::new(),
            running: BTreeMap::new(),
        }
    }

    fn look(&mut self, pool: &Pool, age: usize) {
        for run in 1..=SWEEP.size() {
            self.read(run, pool, age);
            let status = &self.board[&run];
            if !status.state().has_ended() && self.queue.is_new(run, status) {
                self.events.push_back(self.queue.add(run, SWEEP.run(run), status.clone()));
            }
        }
    }

    fn read(&mut self, run: RunKey, pool: &Pool, age: usize) {
        let status = self.board.get_mut(&run).unwrap();
        pool.read(run, status, pool.writes.saturating_sub(age));
        self.events.extend(
            self.queue.update(run, Some(status.clone()).filter(|own| !own.state().has_ended())),
        );
    }

    fn work(&mut self, pool: &mut Pool) {
        if let Some(action) = self.actions.pop_front() {
            return self.act(action, pool);
        }
        for (&run, &number) in &self.running {
            if let Process::Exited { has_succeeded } = pool.folders[&(run, number)].command
                && self.placed.remove(&run)
            {
                let outcome =
                    Outcome::bare(if has_succeeded { Verdict::Succeeded } else { Verdict::Exited });
                let finished =
                    Finished { outcome, circumstances: Circumstances::default(), usage: None };
                self.events.push_back(Event::Backend(
                    SharedQueue::LAUNCH,
                    Update::Ended(run, finished.into()),
                ));
            }
        }
        self.actions.extend(self.launcher.handle(self.events.pop_front().unwrap_or(Event::Idle)));
    }

    fn act(&mut self, action: Action, pool: &mut Pool) {
        match action {
            Action::Backend(_, Command::Offer { run, .. }) => _ = self.offered.insert(run.key),
            Action::Backend(_, Command::Retract(run)) => _ = self.offered.remove(&run),
            Action::Backend(launch, Command::Dispatch { .. }) => {
                while self.placed.len() < SLOTS
                    && let Some(run) = self.offered.pop_first()
                {
                    assert!(self.placed.insert(run), "run {run} is placed twice");
                    self.events
                        .push_back(Event::Backend(launch, Update::Placed(run, Box::default())));
                }
            }
            Action::Executor(_, AttemptCommand::Release(run)) => _ = self.placed.remove(&run),
            Action::Identify(run, _) => {
                self.events.push_back(Event::Identified(run, Box::default()))
            }
            Action::Begin { run, .. } => {
                let status = self.claim(run, pool);
                // By what it knew before the claim, which is the worst that a stale folder can show.
                self.read(run, pool, usize::MAX);
                self.events.push_back(Event::Began(run, status));
            }
            Action::Record(run, end) => {
                pool.give_account((run, self.running.remove(&run).unwrap()), end.outcome);
                self.read(run, pool, 0);
                self.events.push_back(Event::Recorded(run));
            }
            Action::Executor(..) | Action::Report(_) => {}
            other => panic!("a worker cannot {other}"),
        }
    }

    fn claim(&mut self, run: RunKey, pool: &mut Pool) -> Option<Status> {
        let status = self.board[&run].apply(RunEvent::Began(StartedAttempt::default()))?;
        let number = status.latest();
        self.queue.mark_taken(run, number);
        if pool.folders.contains_key(&(run, number)) {
            pool.seen.insert("a lost race");
            return None;
        }
        pool.check_may_begin(run);
        pool.seen.extend((number > 1).then_some("a second attempt"));
        pool.writes += 1;
        pool.folders.insert(
            (run, number),
            Folder { begun_at: pool.writes, account: None, command: Process::Running },
        );
        self.running.insert(run, number);
        Some(status)
    }
}

fn take(step: Step, workers: &mut [Worker], pool: &mut Pool) {
    match step {
        Step::Work(worker, steps) => (0..steps).for_each(|_| workers[worker].work(pool)),
        Step::Look(worker, age) => {
            // A worker looks only between two turns of its loop.
            let worker = &mut workers[worker];
            while !worker.events.is_empty() || !worker.actions.is_empty() {
                worker.work(pool);
            }
            worker.look(pool, age);
        }
        Step::Exit(run, has_succeeded) => {
            let running = pool.attempts(run).filter(|own| own.command == Process::Running);
            running.for_each(|own| own.command = Process::Exited { has_succeeded });
        }
        Step::Kill(worker) => {
            for attempt in std::mem::replace(&mut workers[worker], Worker::new()).running {
                pool.folders.get_mut(&attempt).unwrap().command = Process::Killed;
            }
        }
        Step::Settle => {
            let dead = pool
                .folders
                .iter()
                .filter(|(_, own)| own.command == Process::Killed && own.account.is_none());
            for attempt in Vec::from_iter(dead.map(|(attempt, _)| *attempt)) {
                pool.seen.insert("a dead worker's attempt");
                pool.give_account(attempt, Outcome::bare(Verdict::Slurm(Cause::NodeFailure)));
            }
        }
    }
}

#[test]
fn workers_that_read_stale_folders_double_no_run_and_leave_none() {
    let step = |random: &mut fastrand::Rng| {
        let worker = random.usize(..3);
        match random.u32(..100) {
            ..50 => Step::Work(worker, random.usize(1..16)),
            50..70 => Step::Look(worker, random.usize(..4)),
            70..90 => Step::Exit(random.i64(1..=SWEEP.size()), random.bool()),
            90..94 => Step::Kill(worker),
            _ => Step::Settle,
        }
    };
    let play = |steps: &[Step]| {
        let (mut workers, mut pool) = ([(); 3].map(|()| Worker::new()), Pool::default());
        steps.iter().for_each(|&step| take(step, &mut workers, &mut pool));
        let exits = (1..=SWEEP.size()).map(|run| Step::Exit(run, true));
        let work = (0..3).flat_map(|worker| [Step::Look(worker, 0), Step::Work(worker, 40)]);
        let calm = Vec::from_iter(exits.chain(work).chain([Step::Settle]));
        for _ in 0..20 {
            if (1..=SWEEP.size()).all(|run| pool.state(run).has_ended()) {
                return pool.seen;
            }
            calm.iter().for_each(|&step| take(step, &mut workers, &mut pool));
        }
        panic!("a run is left");
    };
    try_orders(10_000, step, play, &["a lost race", "a second attempt", "a dead worker's attempt"]);
}
