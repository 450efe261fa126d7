//! Inside a Slurm job: one worker of a pool, which packs the pool's runs onto the job's GPUs.
//!
//! It is a [`Launcher`] whose queue is the pool's folder. It reads the runs from the [`Board`], and
//! puts all that it has to say into their attempts' folders.

mod act;
mod board;
mod clock;
mod leaving;
mod peers;
mod sizes;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
use stoker_backend::{Backend, Result};
use stoker_host::{Context, Signals, machine, process};
use stoker_launcher::{Event, Launcher, SharedQueue};
use stoker_local::LocalBackend;
use stoker_model::{Account, Cause, Options, Problem, Run, SlurmJob, State, Usage};
use stoker_provenance::Provenance;
use stoker_store::{Layout, SubmissionFolder};

use self::board::Board;
use self::clock::Clock;
use self::peers::Peers;
pub use self::sizes::Sizes;
use crate::job::this_job;
use crate::output;
use crate::task::TaskSpec;

/// The first argument that makes the `stoker` program a worker.
pub const WORKER: &str = "__worker";

const SHORTEST_LOOK: Duration = Duration::from_millis(250);
const LONGEST_LOOK: Duration = Duration::from_secs(30);
/// Reading the board may take this part of the time.
const LOOK_PARTS: u32 = 50;

struct Worker {
    job: SlurmJob,
    layout: Layout,
    folder: SubmissionFolder,
    node: LocalBackend,
    provenance: Provenance,
    board: Board,
    clock: Clock,
    peers: Peers,
    sizes: Sizes,

    launcher: Launcher,
    /// The launcher knows a run by its index in the pool.
    queue: SharedQueue,
    events: VecDeque<Event>,
    running: BTreeMap<u32, OwnAttempt>,
    /// Since when each run has failed to start.
    failing: HashMap<u32, Instant>,
    /// Runs that need more time than this worker has left.
    deferred: HashSet<u32>,
    /// A start has just failed, so the next waits until the next look.
    is_backing_off: bool,
    has_started_one: bool,
    has_heading: bool,
    next_look: Instant,
    /// When it last had an attempt.
    busy_at: Instant,
    /// Why the offered runs do not start.
    obstacle: Option<String>,
    notice: Option<Notice>,
}

struct OwnAttempt {
    run: Arc<Run>,
    number: u32,
    has_whole_worker: bool,
    usage: Option<Usage>,
    /// Its end, while the file system does not take that.
    unwritten: Option<Account>,
}

/// A warning that the job is about to end.
struct Notice {
    cause: Cause,
    /// When to stop the attempts, until that is done.
    stop_at: Option<Instant>,
    /// Slurm is ending the job already, so it is too late to ask for anything.
    is_final: bool,
}

pub fn worker(folder: PathBuf) -> Result<()> {
    let mut signals = Signals::catch(&[SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2])?;
    process::set_own_name("stoker");
    let mut worker = Worker::open(SubmissionFolder(folder))?;
    loop {
        worker.watch_clock();
        let updates = worker.node.updates()?;
        worker
            .events
            .extend(updates.into_iter().map(|update| Event::Backend(SharedQueue::LAUNCH, update)));
        worker.handle_events()?;
        if Instant::now() >= worker.next_look {
            worker.look();
            worker.handle_events()?;
        }
        // A launcher starts runs only when it is told that it is idle.
        let may_start = worker.notice.is_none() && !worker.is_backing_off;
        worker.events.extend(may_start.then_some(Event::Idle));
        let has_acted = worker.handle_events()?;
        if !has_acted && worker.tries_to_leave()? {
            return Ok(());
        }
        let wakeups = worker.node.wakeups();
        let until = wakeups.deadline.unwrap_or(worker.next_look).min(worker.next_look);
        let patience = until.saturating_duration_since(Instant::now()).min(SHORTEST_LOOK);
        let patience = if has_acted { Duration::ZERO } else { patience };
        for signal in signals.wait(&wakeups.descriptors, patience)? {
            worker.hear(signal);
        }
    }
}

impl Worker {
    fn open(folder: SubmissionFolder) -> Result<Self> {
        let path = folder.settings();
        let options = std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        let options: Options = options.at(&path).map_err(|error| {
            Problem::new(error.to_string(), "the nodes must share the store with the launcher")
        })?;
        let restarts = machine::slurm_job().map_or(0, |job| job.restarts);
        let job = SlurmJob { worker_restarts: Some(restarts), ..this_job(&folder) };
        let layout = Layout::at(folder.store_root())?;
        // The breaker is the affair of the launcher that has the database.
        let own_options = Options { keep_going: true, ..options.clone() };
        Ok(Self {
            node: LocalBackend::new(&options, &layout),
            provenance: Provenance::new(&layout),
            board: Board::new(&layout, &folder, &job),
            clock: Clock::start(&job.id, options.grace),
            peers: Peers::new(&layout)?,
            sizes: Sizes::new(&folder, &format!("{}.{restarts}", job.id)),
            launcher: Launcher::default(),
            queue: SharedQueue::default(),
            events: [Event::Opened {
                launch: SharedQueue::LAUNCH,
                options: own_options,
                owns_attempts: true,
            }]
            .into(),
            running: BTreeMap::new(),
            failing: HashMap::new(),
            deferred: HashSet::new(),
            is_backing_off: false,
            has_started_one: false,
            has_heading: false,
            next_look: Instant::now(),
            busy_at: Instant::now(),
            obstacle: None,
            notice: None,
            job,
            layout,
            folder,
        })
    }

    /// A file server that is away for a while must not end the runs, so the next look tries again.
    fn look(&mut self) {
        let began = Instant::now();
        for (run, usage, outcome) in self.sizes.news().unwrap_or_default() {
            self.node.learn(&run, usage, &outcome);
        }
        self.write_accounts();
        _ = self.read_board();
        self.is_backing_off = false;
        self.events.push_back(Event::Tick);
        self.next_look = began + (began.elapsed() * LOOK_PARTS).clamp(SHORTEST_LOOK, LONGEST_LOOK);
    }

    /// Tells the launcher how the pool's runs stand, and gives it those that have become ready.
    fn read_board(&mut self) -> Result<()> {
        self.board.read()?.into_iter().for_each(|index| self.tell_status(index));
        for index in self.board.ready(&[State::Queued, State::Running])? {
            let is_new = |spec: &&TaskSpec| self.queue.is_new(index.into(), &spec.status);
            let Some(TaskSpec { run, status, .. }) = self.board.get(index).filter(is_new).cloned()
            else {
                continue;
            };
            match self.node.check_fit(&run) {
                Ok(()) => self.events.push_back(self.queue.add(index.into(), run, status)),
                Err(error) => self.refuse(index, status.next(), &Problem::from(error).message),
            }
        }
        Ok(())
    }

    fn tell_status(&mut self, index: u32) {
        let status = self.board.get(index).map(|spec| spec.status.clone());
        self.events.extend(self.queue.update(index.into(), status));
    }

    /// Another worker may have larger GPUs, so the refusal counts only once no worker is left.
    fn refuse(&mut self, index: u32, number: u32, cause: &str) {
        self.folder.refuse(index, number, cause);
        self.queue.mark_taken(index.into(), number);
    }

    fn has_waiting_runs(&self) -> bool {
        self.node.waiting().next().is_some()
    }

    /// Comes before its first attempt or its leaving, and so shows that such a worker can work.
    fn write_heading(&mut self) {
        if !std::mem::replace(&mut self.has_heading, true) {
            say(format_args!("{} on {}", output::heading(&self.job, 0), self.job.nodes));
        }
    }
}

/// Into the job's output.
fn say(line: impl Display) {
    _ = writeln!(io::stdout(), "{line}");
}
