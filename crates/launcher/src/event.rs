//! What a launcher hears. Each event displays as a line for the log.

use std::collections::HashMap;
use std::sync::Arc;

use derive_more::Display;
use stoker_model::{
    Attempt, Circumstances, Code, Identity, LaunchKey, Liveness, Mib, Options, Outcome, Placement,
    Problem, Recipe, RunId, RunKey, SourceKey, Status, StoredRun, Unmade, Usage, Wait, Waits,
};

#[derive(Debug, Display)]
pub enum Event {
    /// A launch begins. `owns_attempts` is false where the back end's own jobs begin them.
    #[display("launch {launch} opens with {options:?}")]
    Opened { launch: LaunchKey, options: Options, owns_attempts: bool },
    #[display("launch {_0} gets {} runs", _1.runs.len())]
    Added(LaunchKey, Batch),
    /// A run's status in the store, whoever changed it. `None` if the run was removed.
    #[display("run {_0} is {}", _1.as_ref().map_or("removed".into(), in_words))]
    Changed(RunKey, Option<Status>),
    /// A run's recipe as it is now in the store.
    #[display("run {_0} was amended")]
    Amended(RunKey, Arc<Recipe>),
    #[display("{_1}")]
    Backend(LaunchKey, Update),
    #[display("run {_0} would have code {}", _1.fingerprint)]
    Identified(RunKey, Box<Code>),
    /// A limit of the host kept the code of a placed run from being read.
    #[display("the code of run {_0} is not known: {}", _1.message)]
    NotIdentified(RunKey, Problem),
    /// The status with the new attempt, or `None` if the store has refused to begin one.
    #[display("run {_0} has got attempt {:?}", _1.as_ref().map(Status::latest))]
    Began(RunKey, Option<Status>),
    #[display("the end of run {_0}'s attempt is recorded")]
    Recorded(RunKey),
    /// All open attempts, and what keeps the back ends from knowing more.
    #[display("the store has {} open attempts", _0.len())]
    Surveyed(Vec<OpenAttempt>, Vec<Wait>),
    #[display("attempt {} of run {} is adopted", _0.number, _0.run)]
    Adopted(Box<Attempt>),
    /// Whether any run of an experiment has ever succeeded.
    #[display("whether `{_0}` has ever succeeded: {_1}")]
    HasSucceeded(Arc<str>, bool),
    /// The sweep has answered `Action::MakeRuns` for the experiment at this position, and any runs are added.
    #[display("the sweep of launch {_0} has answered: {_2:?}")]
    Answered(LaunchKey, SourceKey, Reply),
    /// The run is losing, and its attempt's folder says so.
    #[display("run {_0} is losing")]
    Losing(RunKey),
    #[display("interrupt {_0:?}")]
    Interrupted(Interrupt),
    /// A moment has passed, in which other processes may have done something.
    Tick,
    /// There is no other event for now, so it is time to start what can start.
    Idle,
}

/// Runs for a launch: all that it begins with, or those that its sweep has made since.
#[derive(Debug, Default)]
pub struct Batch {
    pub runs: Vec<StoredRun>,
    pub unmade: Vec<Unmade>,
    /// The parents of the runs and of the follow-ups, unless they have been removed.
    pub parents: HashMap<RunId, (RunKey, Status)>,
    /// The most runs at once of each search, by its position.
    pub slots: HashMap<usize, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    AskAgain,
    /// It has nothing more until another run has ended.
    Wait,
    /// It cannot go on, and stays unfinished.
    Stuck,
    Done,
}

/// What a back end has to tell.
#[derive(Debug, Display)]
pub enum Update {
    /// It is worth asking again for a run to be placed.
    Ready,
    /// An offered run has room, which is kept until it is started or released.
    #[display("run {_0} has room{}", room(_1))]
    Placed(RunKey, Box<Placement>),
    #[display("run {_0} uses {_1:?}")]
    Measured(RunKey, Usage),
    /// Why an attempt's end cannot be seen, or `None` once it can again.
    #[display("run {_0} is held up by {_1:?}")]
    Stalled(RunKey, Option<Wait>),
    /// No process of the attempt is left.
    #[display("run {_0}'s attempt has ended: {}", _1.outcome)]
    Ended(RunKey, Box<Finished>),
    #[display("runs wait: {_0:?}")]
    Waiting(Waits),
    /// The user has changed `--jobs`.
    #[display("{_0} runs may go at once")]
    Jobs(usize),
    /// These runs cannot start here, and stay queued.
    #[display("{} runs are refused: {}", _1.len(), _0.message)]
    Refused(Problem, Vec<RunKey>),
    Note(String),
    Warning(Problem),
}

#[derive(Debug)]
pub struct Finished {
    pub outcome: Outcome,
    pub circumstances: Circumstances,
    pub usage: Option<Usage>,
}

/// An attempt whose end nobody has recorded, with the launcher that owns it.
#[derive(Debug)]
pub struct OpenAttempt {
    pub attempt: Attempt,
    pub liveness: Liveness,
    /// `None` once it has left by itself.
    pub owner: Option<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupt {
    /// SIGINT.
    CtrlC,
    /// SIGTERM.
    Terminate,
    /// SIGHUP.
    HangUp,
}

impl Event {
    /// Whether it comes many times a second, and so is logged only at the finest level.
    pub fn is_routine(&self) -> bool {
        let is_poll = matches!(self, Self::Backend(_, Update::Ready | Update::Waiting(_)));
        is_poll || matches!(self, Self::Tick | Self::Idle | Self::Surveyed(..))
    }
}

fn in_words(status: &Status) -> String {
    let state = status.state();
    status.explanation().map_or(state.to_string(), |reason| format!("{state}: {reason}"))
}

fn room(Placement { gpus, basis, .. }: &Placement) -> String {
    let gpus = gpus.iter().map(|gpu| format!(", {} on GPU {}", Mib(gpu.booked_mib), gpu.label));
    gpus.chain(basis.iter().map(|basis| format!(" ({basis})"))).collect()
}
