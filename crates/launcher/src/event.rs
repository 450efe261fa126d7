//! What a launcher hears.

use std::collections::HashMap;
use std::sync::Arc;

use stoker_model::{
    Attempt, Circumstances, Code, Identity, LaunchKey, Liveness, Options, Outcome, Placement,
    Problem, Recipe, RunId, RunKey, Status, StoredRun, Unmade, Usage, Wait, Waits,
};

#[derive(Debug)]
pub enum Event {
    /// A launch begins. `owns_attempts` is false where the back end's own jobs begin them.
    Opened {
        launch: LaunchKey,
        options: Options,
        owns_attempts: bool,
    },
    Added(LaunchKey, Batch),
    /// A run's status in the store, whoever changed it. `None` if the run was removed.
    Changed(RunKey, Option<Status>),
    /// A run's recipe as it is now in the store.
    Amended(RunKey, Arc<Recipe>),
    Backend(LaunchKey, Update),
    Identified(RunKey, Box<Code>),
    /// A limit of the host kept the code of a placed run from being read.
    NotIdentified(RunKey, Problem),
    /// The status with the new attempt, or `None` if the store has refused to begin one.
    Began(RunKey, Option<Status>),
    Recorded(RunKey),
    /// All open attempts, and what keeps the back ends from knowing more.
    Surveyed(Vec<OpenAttempt>, Vec<Wait>),
    Adopted(Box<Attempt>),
    /// Whether any run of an experiment has ever succeeded.
    HasSucceeded(Arc<str>, bool),
    /// The sweep has answered `Action::MakeRuns` for the experiment at this position, and any runs are added.
    Answered(LaunchKey, usize, Reply),
    /// The run is losing, and its attempt's folder says so.
    Losing(RunKey),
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
#[derive(Debug)]
pub enum Update {
    /// It is worth asking again for a run to be placed.
    Ready,
    /// An offered run has room, which is kept until it is started or released.
    Placed(RunKey, Box<Placement>),
    Measured(RunKey, Usage),
    /// Why an attempt's end cannot be seen, or `None` once it can again.
    Stalled(RunKey, Option<Wait>),
    /// No process of the attempt is left.
    Ended(RunKey, Box<Finished>),
    Waiting(Waits),
    /// The user has changed `--jobs`.
    Jobs(usize),
    /// These runs cannot start here, and stay queued.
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
